//! What every kind of model can do: a labelled transition system, explored on the fly.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use crate::action::{Action, Alphabet, ChannelSet, Direction};
use crate::automaton::Automaton;
use crate::chooser::Chooser;
use crate::diagnostic::Result;
use crate::lang::compose::Composition;
use crate::plan::{Aim, Found};
use crate::solve::Answer;
use crate::value::{Digest, Value};

/// Numbers the transitions as the file lists them; the unit of coverage.
pub type TransitionId = u32;

/// A row of values whose hash and weight are computed once.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Frame(Option<Arc<(Digest, Vec<Value>)>>);

impl Frame {
    pub fn new(values: Vec<Value>) -> Frame {
        Frame((!values.is_empty()).then(|| Arc::new((Digest::of(&values), values))))
    }

    /// About the words of memory that it takes.
    pub fn weight(&self) -> usize {
        self.0.as_ref().map_or(0, |frame| frame.0.weight as usize)
    }

    #[inline]
    pub fn values(&self) -> &[Value] {
        self.0.as_ref().map_or(&[], |frame| &frame.1)
    }
}

impl Hash for Frame {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(self.0.as_ref().map_or(0, |frame| frame.0.hash));
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct State {
    /// A named state if below [`Model::state_count`], else a point inside a transition.
    pub location: u32,
    pub variables: Frame,
    /// What an unfinished transition has bound.
    pub locals: Frame,
    /// What a watcher of the model has noted. The model itself ignores it, and leaves it 0.
    pub mark: u32,
}

impl State {
    pub fn at(location: u32) -> State {
        State { location, ..State::default() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub target: State,
    /// The transition that this step finishes.
    pub completes: Option<TransitionId>,
    /// Where the file gives one.
    pub probability: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    pub action: Action,
    pub step: Step,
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

/// Methods that take `out` append to it. They fail only for an error in the model or a limit.
pub trait Model: Send + Sync {
    fn alphabet(&self) -> &Alphabet;

    /// `Some` if the model is explicit already.
    fn as_automaton(&self) -> Option<&Automaton> {
        None
    }

    /// `Some` if the model is made of processes.
    fn composition(&self) -> Option<&Composition> {
        None
    }

    /// The action behind an internal step from `state` that completes this transition, if it hides one.
    fn hidden_action(&self, _state: &State, _id: TransitionId) -> Option<Action> {
        None
    }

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

    /// True only if each input is answered by exactly one output, and nothing else is ever said.
    fn is_mealy(&self) -> bool {
        false
    }

    /// Whether `state` meets the condition that the model was loaded with. True without one.
    fn meets_condition(&self, _state: &State) -> Result<bool> {
        Ok(true)
    }

    /// The name of the first invariant that does not hold in `state`.
    fn broken_invariant(&self, _state: &State) -> Result<Option<String>> {
        Ok(None)
    }

    /// Whether [`Model::quiet_after`] can differ from the default.
    fn has_times(&self) -> bool {
        false
    }

    /// How long `state` must be silent for `delta`, given the tester's default.
    fn quiet_after(&self, _state: &State, default: Duration) -> Duration {
        default
    }

    /// The number of named states.
    fn state_count(&self) -> usize;

    /// For a point inside a transition, the name of the transition's source.
    fn location_name(&self, location: u32) -> String;

    /// Like [`Model::location_name`], but a point inside a transition also names the action that began it.
    fn location_label(&self, location: u32) -> String;

    /// [`Model::location_label`], or where each process is.
    fn state_label(&self, state: &State) -> String {
        self.composition().map_or_else(|| self.location_label(state.location), |own| own.label(state))
    }

    /// The state with its variables, for people.
    fn describe(&self, state: &State) -> String {
        self.location_label(state.location)
    }

    fn transition_count(&self) -> usize;

    fn transition(&self, id: TransitionId) -> Transition;

    /// The source and target location of a transition. Cheaper than [`Model::transition`].
    fn endpoints(&self, id: TransitionId) -> (u32, u32);

    fn requirements(&self) -> &[Requirement] {
        &[]
    }

    /// Searches for a path with a solver, as if the system would cooperate. `barred` is sorted.
    fn plan(&self, _from: &State, _aim: Aim, _barred: &[TransitionId], _chooser: &mut Chooser) -> Found {
        Found::Unknown
    }

    /// Whether a run from `state` may give the outputs of `backlog`, with others still in flight. It is only asked
    /// where those have open values.
    fn explains(&self, _state: &State, _backlog: &Backlog) -> Answer<()> {
        Answer::Found(())
    }

    /// The variables of `state` with their values, for people.
    fn valuation(&self, _state: &State) -> Vec<String> {
        Vec::new()
    }

    /// What to tell a person if some guard could not be decided for want of an SMT solver.
    fn solver_hint(&self) -> Option<&'static str> {
        None
    }

    /// Why each transition of `state` that names `action` rejects it.
    fn objections(&self, _state: &State, _action: &Action) -> Vec<Objection> {
        Vec::new()
    }

    /// The outputs of `state` as events, for people, each with its `file:line`. Open values appear by name.
    fn expectations(&self, state: &State) -> Vec<(String, String)>;
}
