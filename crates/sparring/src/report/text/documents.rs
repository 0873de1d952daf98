//! The jobs whose document says nearly all.

use sparring_model::diagnostic::count;

use super::Text;
use crate::findings::Written;
use crate::jobs::convert::{Converted, Size};
use crate::jobs::draw::Drawn;
use crate::jobs::weave::Woven;
use crate::report::Outcome;

impl Outcome for Written {
    fn tell(&self, _: &mut Text) {}

    fn has_json(&self) -> bool {
        self.file.is_some()
    }
}

impl Outcome for Converted {
    fn tell(&self, text: &mut Text) {
        if let (Some(file), Some(Size { states, transitions })) = (&self.written.file, &self.size) {
            text.line(format_args!(
                "{file}: {}, {}",
                count(*states, "state"),
                count(*transitions, "transition")
            ));
        }
    }

    fn has_json(&self) -> bool {
        self.written.has_json()
    }
}

impl Outcome for Drawn {
    fn tell(&self, text: &mut Text) {
        if let Some(file) = &self.file {
            text.line(format_args!("{file}: {}, {}", count(self.states, "state"), count(self.edges, "edge")));
        }
    }
}

impl Outcome for Woven {
    fn tell(&self, _: &mut Text) {}
}
