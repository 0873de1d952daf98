use super::{Text, failure};
use crate::jobs::replay::Replayed;
use crate::report::{Outcome, Status};

pub fn headline(replayed: &Replayed) -> &str {
    let headline = replayed.failure.as_ref().map(|own| &own.diagnosis.headline).or(replayed.reason.as_ref());
    headline.map_or("the model allows what the system did", String::as_str)
}

impl Outcome for Replayed {
    fn status(&self) -> Status {
        self.verdict.into()
    }

    fn tell(&self, text: &mut Text) {
        text.verdict(self.verdict, format_args!("{}\n", headline(self)));
        match &self.failure {
            Some(failure) => text.failure(failure),
            None => text.line(failure::table(&self.trace, false)),
        }
        text.labelled("replayed", self.reproduces);
        text.saved(&self.files, &self.flags);
    }
}
