use sparring_engine::Verdict;
use sparring_model::diagnostic::clip;

use super::Text;
use crate::jobs::conforms::Conformance;
use crate::report::{Outcome, Status};
use crate::text::RED;

impl Outcome for Conformance {
    fn status(&self) -> Status {
        if self.conforms { Status::Done } else { Status::Fail }
    }

    fn tell(&self, text: &mut Text) {
        let Conformance { files: [own, wanted], relation, .. } = self;
        let (Some(trace), Some(actual), Some(expected), Some(allowed)) =
            (&self.trace, &self.implementation_state, &self.specification_state, &self.allowed)
        else {
            return text.verdict(Verdict::Pass, format_args!("{own} conforms to {wanted} by {relation}"));
        };
        text.verdict(Verdict::Fail, format_args!("{own} does not conform to {wanted} by {relation}\n"));
        let (before, wrong) = trace.split_at(trace.len() - self.wrong);
        before.iter().for_each(|event| text.line(format_args!("  {event}")));
        text.line(format_args!("  {}  {RED}<- wrong{RED:#}\n", wrong.join(" ")));
        text.labelled("implementation", format_args!("in state {actual}"));
        let allowed = clip(&allowed.join(", "), 400);
        text.labelled("specification", format_args!("in state {expected}, which allows {allowed}"));
    }
}
