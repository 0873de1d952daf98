//! The report of `sparring run`: one case for each test.

use serde_json::Value as Json;
use sparring_engine::Verdict;

use super::{Options, Outcome, again};
use crate::cli::Common;
use crate::report::page::{self, Case, Page, plain};

/// `outcomes` are those of the first of the `chosen` tests.
pub fn publish(
    options: &Options,
    common: &Common,
    verdict: Verdict,
    result: &Json,
    chosen: &[usize],
    outcomes: Vec<Outcome>,
) {
    page::publish(options.out.as_deref(), common, || {
        let headline = format!(
            "{} passed, {} failed, {} inconclusive",
            result["passed"], result["failed"], result["inconclusive"]
        );
        let mut page = Page::new("run", &options.file, verdict, headline, result);
        let not_run = chosen[outcomes.len()..].iter().map(|number| Case {
            name: format!("test {number}"),
            message: "not run".to_owned(),
            ..Case::default()
        });
        page.cases =
            outcomes.into_iter().map(|outcome| case(options, common, outcome)).chain(not_run).collect();
        page
    });
}

fn case(options: &Options, common: &Common, outcome: Outcome) -> Case {
    let mut case = Case {
        name: format!("test {}: {}", outcome.number, outcome.name),
        verdict: Some(outcome.verdict),
        message: outcome.reason.unwrap_or_default(),
        story: outcome.story,
        seconds: Some(outcome.seconds),
        ..Case::default()
    };
    if let Some((failure, diagnosis)) = outcome.failure {
        case.details = plain(&diagnosis.details());
        case.message = diagnosis.headline;
        case.remarks = failure.remarks.into_iter().map(|remark| ("system".to_owned(), remark)).collect();
        case.replay = Some(again(options, common, outcome.number));
    }
    case
}
