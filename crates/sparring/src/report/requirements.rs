//! Which of a model's requirements are covered.

use std::fmt;

use serde::Serialize;
use sparring_model::wire::escape_controls;
use sparring_model::{Model, TransitionId};

const SHOWN: usize = 8;

#[derive(Clone, Debug, Serialize)]
pub struct Requirements {
    pub covered: usize,
    pub total: usize,
    pub uncovered: Vec<String>,
}

impl Requirements {
    /// `None` if the model names none.
    pub fn of(model: &dyn Model, is_covered: impl Fn(TransitionId) -> bool) -> Option<Requirements> {
        let all = model.capabilities().requirements;
        let open = all.iter().filter(|each| !each.transitions.iter().any(|id| is_covered(*id)));
        let uncovered: Vec<String> = open.map(|each| each.name.clone()).collect();
        (!all.is_empty()).then(|| Requirements {
            covered: all.len() - uncovered.len(),
            total: all.len(),
            uncovered,
        })
    }
}

impl fmt::Display for Requirements {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} covered", self.covered, self.total)?;
        let (shown, more) = self.uncovered.split_at(self.uncovered.len().min(SHOWN));
        if !shown.is_empty() {
            write!(f, "; not {}", escape_controls(&shown.join(", ")))?;
        }
        if more.is_empty() { Ok(()) } else { write!(f, ", and {} more", more.len()) }
    }
}
