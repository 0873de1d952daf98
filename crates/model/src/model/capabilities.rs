//! What only some models can do.

use std::time::Duration;

use crate::action::Action;
use crate::automaton::Automaton;
use crate::chooser::Chooser;
use crate::composition::Composition;
use crate::diagnostic::Result;
use crate::plan::{Aim, Found};
use crate::solve::Answer;
use crate::state::{State, Step, TransitionId};

/// It has no `Default`, so a model names every field. A wrapper starts from those of the model that it wraps and
/// names what it takes away, so it passes on a new one by itself.
#[derive(Clone, Copy)]
pub struct Capabilities<'m> {
    /// The model itself, if it is explicit already.
    pub automaton: Option<&'m Automaton>,
    /// The processes that it is made of.
    pub composition: Option<&'m Composition>,
    pub variables: Option<&'m dyn Variables>,
    pub symbolic: Option<&'m dyn Symbolic>,
    pub inputs: Option<&'m dyn super::Inputs>,
    /// `None` if the tester's default holds in every state.
    pub timing: Option<&'m dyn Timing>,
    /// `Some` if it has times or deadlines.
    pub clock: Option<&'m dyn super::clock::Clock>,
    /// `Some` if every input is a request with one reply.
    pub requests: Option<&'m dyn super::Requests>,
    /// `Some` for one state machine with variables.
    pub footprints: Option<&'m dyn super::Footprints>,
    /// `Some` if it says what a crash does.
    pub crashes: Option<&'m dyn Crashes>,
    pub requirements: &'m [Requirement],
}

/// A model with data and guards. Without them, every state meets the condition and breaks no invariant.
pub trait Variables {
    /// Whether `state` meets the condition that the model was loaded with. True without one.
    fn meets_condition(&self, state: &State) -> Result<bool>;

    /// The name of the first invariant that does not hold in `state`.
    fn broken_invariant(&self, state: &State) -> Result<Option<String>>;

    /// The variables of `state` with their values, for people.
    fn valuation(&self, state: &State) -> Vec<String>;

    /// True only if every state that takes any input takes this one, and the others must speak.
    fn always_takes(&self, input: &Action) -> bool;

    /// Why each transition of `state` that names `action` rejects it.
    fn objections(&self, state: &State, action: &Action) -> Vec<Objection>;
}

/// A model that asks a solver about values that are too many to list.
pub trait Symbolic {
    /// Searches for a path, as if the system would cooperate. `barred` is sorted.
    fn plan(&self, from: &State, aim: Aim, barred: &[TransitionId], chooser: &mut Chooser) -> Found;

    /// Whether a run from `state` may give the outputs of `backlog`, with others still in flight. It is only asked
    /// where those have open values.
    fn explains(&self, state: &State, backlog: &Backlog) -> Answer<()>;

    /// What to tell a person if some guard could not be decided for want of an SMT solver.
    fn solver_hint(&self) -> Option<&'static str>;
}

/// A model that says how long its outputs may take.
pub trait Timing {
    /// How long `state` must be silent for `delta`, given the tester's default.
    fn quiet_after(&self, state: &State, default: Duration) -> Duration;
}

/// A model with `crash` declarations.
pub trait Crashes {
    /// Appends the steps of those that apply in `state`, which may be in the middle of a transition.
    fn after_crash(&self, state: &State, out: &mut Vec<Step>) -> Result<()>;

    /// Their transitions, which are the last. Each is listed as leaving the initial state.
    fn transitions(&self) -> std::ops::Range<TransitionId>;

    /// True only if some declaration applies in every state.
    fn is_total(&self) -> bool;

    /// True only if it is total, changes nothing, and finds each request's update either done or not begun.
    fn keeps_all(&self) -> bool;

    /// False only if nothing depends on the values that the system is free to choose in an output of `state`.
    fn keeps_output(&self, state: &State) -> bool;
}

/// Why a transition that names an action does not allow it with these values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Objection {
    pub file: String,
    pub line: usize,
    pub transition: String,
    pub reason: String,
    /// The process whose transition it is.
    pub process: Option<String>,
}

/// Something that the model's author wants tested. Each of its transitions covers it.
#[derive(Clone, Debug)]
pub struct Requirement {
    pub name: String,
    pub transitions: Vec<TransitionId>,
}

/// By channel: the inputs that a system has yet to read and the outputs that it has yet to give, each with its
/// place in the log. An input comes after every output with an earlier place.
#[derive(Clone, Debug, Default)]
pub struct Backlog {
    pub inputs: Vec<Vec<(u64, Action)>>,
    /// Each with all that it can mean.
    pub outputs: Vec<Vec<(u64, Vec<Action>)>>,
}
