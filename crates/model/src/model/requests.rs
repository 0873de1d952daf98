//! Models of servers that take every input as a request, and give one reply to it on its own channel.
//!
//! A request and its reply are then one step, and judging under `queued` is checking linearizability.

use crate::action::Action;
use crate::state::TransitionId;
use crate::value::Value;

/// A part of a state that requests read and write apart from the others.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Cell {
    /// Which named state it is.
    Location,
    Variable(usize),
    /// One key of a variable that is a map, whether it has that key or not.
    Entry(usize, Value),
}

impl Cell {
    pub fn variable(&self) -> Option<usize> {
        match self {
            Cell::Location => None,
            Cell::Variable(variable) | Cell::Entry(variable, _) => Some(*variable),
        }
    }

    pub fn overlaps(&self, other: &Cell) -> bool {
        match (self, other) {
            (Cell::Entry(..), Cell::Entry(..)) => self == other,
            _ => self.variable() == other.variable(),
        }
    }
}

/// What holds of a request in every state.
#[derive(Clone, Copy, Debug)]
pub struct Effect {
    /// False only if it leaves every state as it is.
    pub may_write: bool,
    /// Whether the next state may depend on a value that the system is free to choose in its reply.
    pub keeps_choice: bool,
    /// The transition, if only one can be meant.
    pub transition: Option<TransitionId>,
}

pub trait Requests {
    /// The variables that some request may write. The others are constants, and no cells.
    fn changing(&self) -> &[usize];

    /// Appends at least the cells that `input` and its reply read or write, in any state.
    fn cells(&self, input: &Action, out: &mut Vec<Cell>);

    /// `reply` is all that the reply can mean, if it is known.
    fn effect(&self, input: &Action, reply: Option<&[Action]>) -> Effect;

    /// The name of a variable, for people.
    fn variable_name(&self, variable: usize) -> &str;
}
