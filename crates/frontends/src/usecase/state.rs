//! One state of a use case, and whether the system may stay silent in it.

use sparring_model::diagnostic::Place;

use super::flows::{Placed, Step};
use crate::lang::translation::STEP_REMARK;

/// A step that can come next.
#[derive(Clone)]
pub struct Way<'a> {
    pub step: &'a Step,
    /// As a transition.
    pub text: String,
    /// When it can be taken. `None` is always.
    pub enabled: Option<String>,
    /// Whether it begins an alternative flow.
    pub branches: bool,
}

pub struct State<'a> {
    pub place: Place,
    pub ways: Vec<Way<'a>>,
}

impl<'a> State<'a> {
    pub fn new(place: &Place) -> State<'a> {
        State { place: place.clone(), ways: Vec::new() }
    }

    /// An alternative flow that the system begins need not happen while the user can go on, or if the use case
    /// could end here. A step of the system that merely continues a flow is owed.
    fn quiet(&self) -> Option<Placed> {
        let (by_system, by_user): (Vec<&Way>, Vec<&Way>) =
            self.ways.iter().partition(|way| way.step.action.is_empty());
        let first = by_system.first().filter(|_| by_system.iter().all(|way| way.branches))?;
        let guards: Option<Vec<String>> =
            by_user.iter().map(|way| Some(format!("({})", way.enabled.as_ref()?))).collect();
        let goes_on = by_user.iter().any(|way| !way.branches);
        let guard = guards.filter(|_| goes_on).map(|guards| format!(" if {}", guards.join(" || ")));
        Some((format!("quiet{}", guard.unwrap_or_default()), first.step.place.clone()))
    }

    pub fn lines(&self, name: &str) -> Vec<Placed> {
        let steps = self.ways.iter().map(|Way { step, text, .. }| {
            (format!("{text}{STEP_REMARK}{}", step.id.trim_end_matches('.')), step.place.clone())
        });
        let [open, close] =
            [format!("state {name} {{"), "}".to_owned()].map(|text| (text, self.place.clone()));
        [open].into_iter().chain(steps).chain(self.quiet()).chain([close]).collect()
    }
}
