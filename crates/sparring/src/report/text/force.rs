use sparring_model::diagnostic::count;

use super::Text;
use crate::jobs::force::{Forced, Mode};
use crate::report::{Outcome, Status};
use crate::text::time;

const SHOWN: usize = 5;

impl Outcome for Forced {
    fn status(&self) -> Status {
        self.verdict.into()
    }

    fn tell(&self, text: &mut Text) {
        let headline = match (&self.failure, &self.reason, &self.mode) {
            (Some(own), ..) => &own.failure.diagnosis.headline,
            (_, Some(reason), _) => reason,
            (.., Mode::Replay { .. }) => "the program followed the schedule, and nothing went wrong",
            (.., Mode::Search(search)) => match search.obligations.len() {
                0 => "no fault found; no obligation is left",
                open => &format!("no fault found; the budget ended with {} open", count(open, "obligation")),
            },
        };
        text.verdict(self.verdict, headline);
        if let Some(own) = &self.failure {
            text.line("");
            text.failure(&own.failure);
        }
        let Mode::Search(search) = &self.mode else { return };
        if self.failure.is_none() {
            text.line("");
        }
        let (tests, forced) = (count(search.tests, "test"), count(search.forced, "forced run"));
        text.labelled("played", format_args!("{tests} and {forced} in {}", time(self.elapsed)));
        if self.failure.is_none() {
            let (discharged, gains) = (search.discharged, &search.coverage);
            text.labelled(
                "obligations",
                format_args!("{discharged} discharged, {} infeasible", search.infeasible.len()),
            );
            text.labelled(
                "covered",
                format_args!("{} of a potential {}", count(gains.covered, search.noun), gains.potential),
            );
            for own in search.infeasible.iter().take(SHOWN) {
                text.labelled("infeasible", format_args!("{}\n{}", own.obligation.text(), own.cause));
            }
            if search.forced > 0 && discharged == 0 {
                text.labelled("note", "the program could follow no schedule but its own");
            }
        }
        if let Some(cause) = &search.first_inconclusive {
            let runs = count(search.inconclusive_runs, "run");
            text.labelled("note", format_args!("{runs} settled nothing. In the first, {cause}"));
        }
        if let Some((file, again)) = search.file.as_ref().zip(self.again.as_ref()) {
            text.labelled("saved", file.display());
            text.labelled("replay", again);
        }
    }
}
