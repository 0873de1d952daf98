use sparring_engine::Verdict;
use sparring_model::abridge::abridge;
use sparring_model::diagnostic::count;

use super::{Text, failure};
use crate::jobs::judge::Judged;
use crate::report::{Outcome, Status};
use crate::text::{DIM, RED};

pub fn headline(judged: &Judged) -> String {
    let Judged { log, assumption, .. } = judged;
    match (judged.explanation.as_ref().zip(judged.line), judged.events) {
        (Some((diagnosis, line)), _) => format!("{log}:{line}: {}", diagnosis.headline),
        (None, 0) => format!("{log} has no event, so nothing was judged"),
        (None, events) => format!("the model allows the {} under `{assumption}`", count(events, "event")),
    }
}

/// The requests that cannot be ordered, or else the last events.
pub fn context(judged: &Judged) -> String {
    if let Some(conflict) = judged.explanation.as_ref().and_then(|own| own.conflict.as_ref()) {
        return failure::conflict(conflict);
    }
    let width = judged.line.unwrap_or(0).to_string().len();
    let row = |(number, event): &(usize, String)| {
        let is_wrong = Some(*number) == judged.line && judged.verdict == Verdict::Fail;
        let mark = if is_wrong { format!("  {RED}<- wrong{RED:#}") } else { String::new() };
        format!("  {DIM}{number:>width$}{DIM:#}  {}{mark}\n", abridge(event, 100))
    };
    judged.recent.iter().map(row).collect()
}

impl Outcome for Judged {
    fn status(&self) -> Status {
        self.verdict.into()
    }

    fn tell(&self, text: &mut Text) {
        text.verdict(self.verdict, headline(self));
        if let Some(diagnosis) = &self.explanation {
            text.line(format_args!("\n{}\n{}", context(self), failure::details(diagnosis).trim_end()));
        }
        self.files.iter().for_each(|path| text.labelled("saved", path.display()));
    }
}
