//! The states of a model, and the steps between them.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::action::Action;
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
    /// A named state if below the number of those, else a point inside a transition.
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
