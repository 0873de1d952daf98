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
    /// One key of a variable that is a map, or one item of a set, whether it has that or not.
    Entry(usize, Value),
}

impl Cell {
    pub fn variable(&self) -> Option<usize> {
        match self {
            Cell::Location => None,
            Cell::Variable(variable) | Cell::Entry(variable, _) => Some(*variable),
        }
    }

    /// `None` for a key that the map lacks, or an item that the set does.
    pub fn value(&self, location: u32, variables: &[Value]) -> Option<Value> {
        match self {
            Cell::Location => Some(Value::Int(location.into())),
            Cell::Variable(variable) => Some(variables[*variable].clone()),
            Cell::Entry(variable, key) => match &variables[*variable] {
                Value::Map(map) => map.get(key).cloned(),
                Value::Set(items) => items.search(key).ok().map(|_| Value::Bool(true)),
                _ => None,
            },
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
    /// Whether the value that names its channel does nothing else, so that all clients get the same replies.
    pub is_anonymous: bool,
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

    /// No state has a say in that.
    fn specifies(&self, input: &Action) -> bool;
}
