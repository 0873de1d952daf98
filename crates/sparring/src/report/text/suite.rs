use sparring_model::diagnostic::count;

use super::Text;
use crate::jobs::suite::SuiteSummary;
use crate::report::Outcome;

impl Outcome for SuiteSummary {
    fn tell(&self, _: &mut Text) {}

    fn remark(&self, text: &mut Text, is_json: bool) {
        if self.is_whole && !is_json {
            let (tests, inputs) = (count(self.count, "test"), count(self.inputs, "input"));
            let (method, bound) =
                (self.method, count(self.states.saturating_add(self.extra_states), "state"));
            text.line(format_args!(
                "{tests} with {inputs}, by {method}: complete for implementations with at most {bound}"
            ));
        }
        if !self.is_deterministic {
            text.labelled("note", "the machine has choices, so each test must be repeated until the system has shown every\nresponse that it has: `sparring test --tests FILE --times N`");
        }
    }

    fn has_json(&self) -> bool {
        !self.is_in_document
    }
}
