use sparring_engine::Verdict;

use super::story::Story;
use super::{Case, Page, Paged};
use crate::host::Host;
use crate::jobs::replay::Replayed;
use crate::report::text::replay::headline;
use crate::report::text::replay_command;

impl Paged for Replayed {
    fn head(&self) -> (Verdict, String) {
        (self.verdict, headline(self).to_owned())
    }

    fn fill(&self, page: &mut Page, host: &dyn Host) {
        let mut case = Case { replay: replay_command(&self.files, &self.flags), ..page.case("replays") };
        match &self.failure {
            Some(failure) => case.explain(failure, host),
            None => case.story = Story::of(&self.trace, false, host),
        }
        case.remarks.push(("replayed".to_owned(), self.reproduces.to_string()));
        page.cases.push(case);
    }
}
