//! Paths through a model, as planners give them.

use crate::action::Action;
use crate::state::{State, TransitionId};

/// The lists are sorted.
#[derive(Clone, Copy, Debug)]
pub enum Aim<'a> {
    /// A state that meets the model's condition, in one of these locations or else in any.
    States(Option<&'a [u32]>),
    Transitions(&'a [TransitionId]),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Via {
    Input(Action),
    Output(Action),
    Unseen,
    Silence,
}

#[derive(Clone, Debug)]
pub struct Leg {
    pub from: State,
    pub via: Via,
    pub completes: Option<TransitionId>,
}

#[derive(Debug)]
pub enum Found {
    Path(Vec<Leg>),
    /// There is none.
    Nothing,
    /// The search gave up, or could not decide some guard.
    Unknown,
}
