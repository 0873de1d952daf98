//! What every kind of model can do: a labelled transition system, explored on the fly.
//!
//! No trait here has a default method, so a model or a wrapper that leaves something out does not compile.

mod automaton;
mod capabilities;
pub mod clock;
mod footprints;
mod inputs;
mod requests;

pub use capabilities::{Backlog, Capabilities, Crashes, Objection, Requirement, Symbolic, Timing, Variables};
pub use footprints::{Acceptance, Footprint, Footprints, Use};
pub use inputs::{Cost, Inputs, Opening};
pub use requests::{Cell, Effect, Requests};

use crate::action::{Action, Alphabet, ChannelSet, Direction};
use crate::chooser::Chooser;
use crate::diagnostic::Result;
use crate::state::{Offer, State, Step, TransitionId};

/// Methods that take `out` append to it. They fail only for an error in the model or a limit.
pub trait Model: Send + Sync {
    fn alphabet(&self) -> &Alphabet;

    fn initial(&self) -> State;

    /// The steps on `action`.
    fn after(&self, state: &State, action: &Action, out: &mut Vec<Step>) -> Result<()>;

    /// The `tau` steps.
    fn internal(&self, state: &State, out: &mut Vec<Step>) -> Result<()>;

    /// The `delta` steps that the file gives. Quiescence adds more.
    fn stated_silence(&self, state: &State, out: &mut Vec<Step>) -> Result<()>;

    /// The inputs or outputs of `state`. Where values are too many to list, `chooser` samples them.
    /// Returns the channels on which the list may be incomplete.
    fn offers(
        &self,
        state: &State,
        direction: Direction,
        chooser: &mut Chooser,
        out: &mut Vec<Offer>,
    ) -> Result<ChannelSet>;

    /// At least the channels on which `state` has an output. Cheaper than [`Model::offers`].
    fn output_channels(&self, state: &State) -> Result<ChannelSet>;

    /// Whether the file gives this state's location any input, enabled or not.
    fn listens(&self, state: &State) -> bool;

    /// True only if every state specifies all inputs of the alphabet, or else has none and must speak.
    fn never_refuses(&self) -> bool;

    fn structure(&self) -> &dyn Structure;

    fn explain(&self) -> &dyn Explain;

    /// What only some models have. It is cheap to ask.
    fn capabilities(&self) -> Capabilities<'_>;
}

/// A transition as the file lists it.
#[derive(Clone, Debug)]
pub struct Transition {
    pub source: u32,
    pub target: u32,
    pub text: String,
    pub file: String,
    pub line: usize,
}

/// The named states and the transitions that the file lists: what coverage counts and a drawing shows.
pub trait Structure {
    /// The number of named states.
    fn state_count(&self) -> usize;

    /// For a point inside a transition, the name of the transition's source.
    fn location_name(&self, location: u32) -> String;

    /// Like [`Structure::location_name`], but a point inside a transition also names the action that began it.
    fn location_label(&self, location: u32) -> String;

    fn transition_count(&self) -> usize;

    fn transition(&self, id: TransitionId) -> Transition;

    /// The source and target location of a transition. Cheaper than [`Structure::transition`].
    fn endpoints(&self, id: TransitionId) -> (u32, u32);

    /// The [`Step::weight`] of a transition's first step.
    fn weight(&self, id: TransitionId) -> f32;

    /// True only if each input is answered by exactly one output, and nothing else is ever said.
    fn is_mealy(&self) -> bool;
}

/// States in words, for people.
pub trait Explain {
    /// [`Structure::location_label`], or where each process is.
    fn state_label(&self, state: &State) -> String;

    /// The state with its variables.
    fn describe(&self, state: &State) -> String;

    /// The outputs of `state` as events, each with its `file:line`. Open values appear by name.
    fn expectations(&self, state: &State) -> Vec<(String, String)>;
}
