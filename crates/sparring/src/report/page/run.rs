use sparring_engine::Verdict;

use super::{Case, Page, Paged};
use crate::host::Host;
use crate::jobs::run::Ran;
use crate::report::text::run::tally;

impl Paged for Ran {
    fn head(&self) -> (Verdict, String) {
        (self.verdict, tally(self))
    }

    fn fill(&self, page: &mut Page, host: &dyn Host) {
        for test in &self.tests {
            let mut case = Case {
                name: format!("test {}: {}", test.number, test.name),
                verdict: Some(test.verdict),
                message: test.reason.clone().unwrap_or_default(),
                replay: test.failure.as_ref().map(|_| self.again(test.number)),
                seconds: Some(test.elapsed.as_secs_f64()),
                ..Case::default()
            };
            test.failure.iter().for_each(|failure| case.explain(failure, host));
            page.cases.push(case);
        }
        let not_run = |number| Case {
            name: format!("test {number}"),
            message: "not run".to_owned(),
            ..Case::default()
        };
        page.cases.extend(self.chosen[self.tests.len()..].iter().map(not_run));
    }
}
