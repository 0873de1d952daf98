//! What a person should know of a test besides its verdict.

use sparring_model::diagnostic::count;

use super::tau_hint;
use crate::runner::Session;
use crate::runner::campaign::Summary;
use crate::text::time;

pub fn notes(summary: &Summary, session: &Session) -> Vec<String> {
    let late = session.lates.iter().map(|late| {
        let [delay, raised] = [late.delay, late.raised_to].map(time);
        let cause = match late.was_late {
            true => format!("{} came late, {delay} after the event before", late.event),
            false => {
                format!("{} shows that the system was not at rest during an earlier silence", late.event)
            }
        };
        let hint = late.forced_tau.as_deref().map(|state| format!("\n{}", tau_hint(state)));
        format!("{cause}; silence now takes {raised}{}", hint.unwrap_or_default())
    });
    let overrun = session.overrun.iter().map(|worst| {
        let [took, within] = [worst.took, worst.within].map(time);
        format!(
            "{} took {took}, past its `within` of {within}. That is no deadline: it only says how long silence must last",
            worst.event
        )
    });
    let inconclusive = summary.first_inconclusive.iter().map(|why| {
        format!(
            "{} of {} ended inconclusive. In the first, {why}",
            summary.inconclusive_runs,
            count(summary.runs, "run")
        )
    });
    late.chain(overrun).chain(inconclusive).collect()
}
