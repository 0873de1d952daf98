//! What the transitions of any model with variables can touch, and where their outputs can go.
//!
//! Every answer holds in all states. A judge uses them to leave out orders that cannot matter.

use smallvec::SmallVec;

use super::Cell;
use crate::action::Action;
use crate::state::TransitionId;
use crate::value::Value;

/// Whether the model specifies an input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Acceptance {
    /// In every state that does not have to speak first.
    #[default]
    Always,
    Never,
    /// Neither is proved.
    Depends,
}

/// A cell that a transition may touch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Use {
    pub cell: Cell,
    /// In a map of sets: the only item of those that it asks for, adds or removes.
    pub item: Option<Value>,
    /// Whether anything but the cell itself may depend on its value.
    pub reads: bool,
    pub writes: bool,
    /// Whether it may decide how many outputs there are, or on which channels.
    pub shapes: bool,
    /// Whether it may decide that the input is not specified.
    pub guards: bool,
}

impl Use {
    pub fn overlaps(&self, other: &Use) -> bool {
        self.cell.overlaps(&other.cell)
            && self.item.as_ref().zip(other.item.as_ref()).is_none_or(|(own, theirs)| own == theirs)
    }
}

/// Of all the transitions for one input, each with its `then`s.
#[derive(Clone, Debug, Default)]
pub struct Footprint {
    pub uses: SmallVec<[Use; 2]>,
    pub acceptance: Acceptance,
    /// Whether each gives exactly one output, on the channel of the input.
    pub is_request: bool,
    /// Whether each gives some output there, and whether each gives one there that is never a push.
    pub always_replies: bool,
    pub replies_apart: bool,
    /// Whether one may speak on another channel, or for a spontaneous one at all.
    pub pushes: bool,
    /// Whether anything later may depend on a value that the system is free to choose in an output.
    pub keeps_choice: bool,
}

impl Footprint {
    pub fn written(&self) -> impl Iterator<Item = &Cell> {
        self.uses.iter().filter(|own| own.writes).map(|own| &own.cell)
    }
}

pub trait Footprints {
    fn of_input(&self, input: &Action) -> Footprint;

    /// Of all the transitions that begin with an output, `tau` or `quiet`, if there are any.
    fn spontaneous(&self) -> Option<&Footprint>;

    /// Whether the acceptance of some input is [`Acceptance::Depends`].
    fn has_state_guards(&self) -> bool;

    /// False only if no transition for `input`, or with `None` no spontaneous one, gives `output`.
    fn may_give(&self, input: Option<&Action>, output: &Action) -> bool;

    /// False only if all that give `output` have read an input on its channel.
    fn is_pushed(&self, output: &Action) -> bool;

    /// For a request: false only if it leaves every state as it is when it gives `reply`.
    fn may_write(&self, input: &Action, reply: &[Action]) -> bool;

    /// The transition that gives `output`, if no other can.
    fn only_giver(&self, output: &Action) -> Option<TransitionId>;

    /// The name of a variable, for people.
    fn variable_name(&self, variable: usize) -> &str;
}
