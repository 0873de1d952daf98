use sparring_engine::Verdict;

use super::Text;
use crate::jobs::run::Ran;
use crate::report::{Outcome, Status};

const SHOWN: usize = 20;

pub fn tally(ran: &Ran) -> String {
    format!("{} passed, {} failed, {} inconclusive", ran.passed, ran.failed, ran.inconclusive)
}

impl Outcome for Ran {
    fn status(&self) -> Status {
        self.verdict.into()
    }

    fn tell(&self, text: &mut Text) {
        for test in self.tests.iter().filter(|test| test.verdict != Verdict::Pass).take(SHOWN) {
            text.verdict(test.verdict, format_args!("test {}: {}", test.number, test.name));
            test.reason.iter().for_each(|reason| text.line(format_args!("  {reason}\n")));
            if let Some(failure) = &test.failure {
                text.line(format_args!("  {}\n", failure.diagnosis.headline));
                text.failure(failure);
                text.labelled("again", self.again(test.number));
                text.line("");
            }
        }
        let skipped = if self.not_run > 0 { format!(", {} not run", self.not_run) } else { String::new() };
        let reason = self.reason.as_ref().map(|reason| format!("; {reason}")).unwrap_or_default();
        text.verdict(self.verdict, format_args!("{}{skipped}{reason}", tally(self)));
        text.actions(&self.actions);
        self.files.iter().take(SHOWN).for_each(|path| text.labelled("saved", path.display()));
    }
}
