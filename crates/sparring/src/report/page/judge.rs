use sparring_engine::Verdict;

use super::{Case, Page, Paged};
use crate::host::Host;
use crate::jobs::judge::Judged;
use crate::report::text::{failure, judge};
use crate::text::plain;

impl Paged for Judged {
    fn head(&self) -> (Verdict, String) {
        (self.verdict, judge::headline(self))
    }

    fn fill(&self, page: &mut Page, _: &dyn Host) {
        let details = self
            .explanation
            .iter()
            .map(|own| plain(&(judge::context(self) + "\n" + &failure::details(own))))
            .collect();
        let conflict = self.explanation.as_ref().and_then(|own| own.conflict.clone());
        let timing = self.explanation.as_ref().and_then(|own| own.timing.clone());
        page.counts.push(("events".to_owned(), self.events.to_string()));
        page.cases.push(Case { details, conflict, timing, ..page.case("conforms") });
    }
}
