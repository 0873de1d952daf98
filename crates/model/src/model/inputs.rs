//! Inputs one transition at a time, for a tester that picks the transition first and only then its values.

use crate::action::{Action, ActionId};
use crate::chooser::Chooser;
use crate::diagnostic::Result;
use crate::state::{State, TransitionId};

pub trait Inputs {
    /// The transitions that begin with an input at this location, enabled or not.
    fn openings(&self, location: u32) -> &[Opening];

    /// An input that `opening` takes in `state`. A few samples are tried; if `insists`, then many, and a solver.
    fn draw(
        &self,
        state: &State,
        opening: &Opening,
        insists: bool,
        chooser: &mut Chooser,
    ) -> Result<Option<Action>>;

    /// Whether some input has more values than can be tried, or some variable can hold ever more items.
    fn has_open_data(&self) -> bool;

    /// What finding inputs has cost so far, for each transition that has cost anything.
    fn costs(&self) -> Vec<Cost>;
}

/// Values that can meet in the model are of one *kind*. Sets of kinds and of variables are bit masks in which those
/// that are 64 apart share a bit.
#[derive(Clone, Debug)]
pub struct Opening {
    pub transition: TransitionId,
    pub action: ActionId,
    pub weight: f64,
    /// The variables that the transition mentions.
    pub variables: u64,
    /// The kinds of its input's values, and those of its outputs' values.
    pub takes: u64,
    pub shows: u64,
    /// The kinds among those by which the model looks something up.
    pub keys: u64,
    /// How many of the input's values are strings of such a kind.
    pub string_keys: usize,
    /// Whether a variant among those may decide what the transition does.
    pub has_variants: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Cost {
    pub transition: TransitionId,
    /// As in [`Chooser::effort`].
    pub effort: u64,
    /// How often sampling found no values for its guard, so that a solver was asked.
    pub solver_calls: u64,
}
