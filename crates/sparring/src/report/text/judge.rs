use sparring_engine::Verdict;
use sparring_model::diagnostic::{clip, count};
use sparring_model::wire::escape_controls;

use super::{Text, failure};
use crate::jobs::judge::Judged;
use crate::report::{Outcome, Status};
use crate::text::{DIM, RED};

impl Outcome for Judged {
    fn status(&self) -> Status {
        self.verdict.into()
    }

    fn tell(&self, text: &mut Text) {
        let Judged { verdict, log, assumption, .. } = self;
        let Some((diagnosis, line)) = self.explanation.as_ref().zip(self.line) else {
            return text.verdict(
                *verdict,
                match self.events {
                    0 => format!("{log} has no event, so nothing was judged"),
                    events => format!("the model allows the {} under `{assumption}`", count(events, "event")),
                },
            );
        };
        text.verdict(*verdict, format_args!("{log}:{line}: {}\n", diagnosis.headline));
        let width = line.to_string().len();
        for (number, event) in &self.recent {
            let is_wrong = *number == line && *verdict == Verdict::Fail;
            let mark = if is_wrong { format!("  {RED}<- wrong{RED:#}") } else { String::new() };
            text.line(format_args!(
                "  {DIM}{number:>width$}{DIM:#}  {}{mark}",
                escape_controls(&clip(event, 100))
            ));
        }
        text.line(format_args!("\n{}", failure::details(diagnosis).trim_end()));
    }
}
