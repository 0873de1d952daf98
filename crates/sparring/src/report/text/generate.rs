use sparring_model::diagnostic::count;

use super::Text;
use crate::jobs::generate::Generated;
use crate::jobs::generate::offline::OfflinePath;
use crate::report::{Outcome, Status};

impl Outcome for Generated {
    fn status(&self) -> Status {
        match self {
            Generated::Path(path) if !path.complete => Status::Inconclusive,
            _ => Status::Done,
        }
    }

    fn tell(&self, text: &mut Text) {
        if let Generated::Tests { file: Some(file), tests, nodes, .. } = self {
            text.labelled(
                "saved",
                format_args!("{} with {} in {file}", count(*tests, "test"), count(*nodes, "node")),
            );
        }
    }

    fn remark(&self, text: &mut Text, is_json: bool) {
        if let (Generated::Path(OfflinePath { length, coverage, seed, .. }), false) = (self, is_json) {
            let (length, edges) = (count(*length, "element"), count(coverage.total, "edge"));
            text.labelled(
                "path",
                format_args!("{length}, over {} of {edges}, with --seed {seed}", coverage.covered),
            );
            coverage.requirements.iter().for_each(|all| text.labelled("requirements", all));
        }
    }

    fn has_json(&self) -> bool {
        !matches!(self, Generated::Tests { file: None, .. })
    }
}
