//! Explicit automata as flat arrays: build, then freeze.

mod builder;
mod origins;

use std::ops::Range;

pub use builder::Builder;
use origins::Origins;
use rustc_hash::FxHashSet;

use crate::action::{ActionId, Alphabet, Direction};
use crate::state::{State, Step, TransitionId};

/// An action, or one of two reserved values that sort after all actions.
pub type Label = ActionId;
pub const TAU: Label = ActionId(u32::MAX - 2);
pub const DELTA: Label = ActionId(u32::MAX - 1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub label: Label,
    pub target: u32,
}

/// The names of the states, without a string for each where they are just numbered.
#[derive(Clone, Debug)]
pub enum Names {
    Numbered(u32),
    Listed(Vec<String>),
}

impl Names {
    pub(crate) fn len(&self) -> usize {
        match self {
            Names::Numbered(count) => *count as usize,
            Names::Listed(names) => names.len(),
        }
    }
}

/// A labelled transition system. A Mealy machine has an unnamed state between each input and its outputs.
#[derive(Clone, Debug)]
pub struct Automaton {
    pub(crate) file: String,
    pub(crate) alphabet: Alphabet,
    pub(crate) names: Names,
    pub(crate) initial: u32,
    /// The edges of state `s` are `offsets[s]..offsets[s + 1]`, sorted by label.
    offsets: Vec<u32>,
    pub(crate) edges: Vec<Edge>,
    pub(crate) origins: Origins,
    /// By transition, or empty.
    probabilities: Vec<f64>,
    /// The source and input of each unnamed state.
    pub(crate) asked: Vec<(u32, Label)>,
    pub(crate) never_refuses: bool,
    unmarked: FxHashSet<Label>,
}

impl Automaton {
    /// Named and unnamed states together.
    pub fn location_count(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The indices of a state's edges among all edges.
    #[inline]
    pub fn range(&self, state: u32) -> Range<usize> {
        self.offsets[state as usize] as usize..self.offsets[state as usize + 1] as usize
    }

    /// Sorted by label.
    #[inline]
    pub fn edges(&self, state: u32) -> &[Edge] {
        &self.edges[self.range(state)]
    }

    /// `None` for `tau` and `delta`.
    #[inline]
    pub fn direction(&self, label: Label) -> Option<Direction> {
        (label < TAU).then(|| self.alphabet.signature(label).direction)
    }

    /// False for a label that stands as an output only because the file gives it no direction.
    pub fn is_marked(&self, label: Label) -> bool {
        !self.unmarked.contains(&label)
    }

    pub fn has_probabilities(&self) -> bool {
        !self.probabilities.is_empty()
    }

    pub fn label_text(&self, label: Label) -> String {
        match self.direction(label) {
            Some(direction) => format!("{}{}", direction.mark(), self.alphabet.signature(label).name),
            None if label == TAU => "tau".to_owned(),
            None => "delta".to_owned(),
        }
    }

    fn share_probabilities(&mut self) {
        let unnamed = if self.has_probabilities() { self.names.len()..self.location_count() } else { 0..0 };
        for state in unnamed {
            let range = self.range(state as u32);
            let cell = &mut self.probabilities[range.start - self.asked.len()..range.end - self.asked.len()];
            let given: f64 = cell.iter().filter(|each| !each.is_nan()).sum();
            let share = (1.0 - given).max(0.0) / cell.iter().filter(|each| each.is_nan()).count() as f64;
            cell.iter_mut().filter(|each| each.is_nan()).for_each(|each| *each = share);
        }
    }

    pub(crate) fn has(&self, state: u32, direction: Direction) -> bool {
        self.edges(state).iter().any(|edge| self.direction(edge.label) == Some(direction))
    }

    fn speaks_or_takes_all(&self) -> bool {
        let inputs = self.alphabet.directed(Direction::Input).count();
        (0..self.location_count() as u32).all(|state| {
            let edges = self.edges(state);
            let must_speak =
                self.has(state, Direction::Output) && edges.last().is_some_and(|edge| edge.label != DELTA);
            let labels = edges.chunk_by(|a, b| a.label == b.label);
            let taken = labels.filter(|same| self.direction(same[0].label) == Some(Direction::Input)).count();
            taken == inputs || taken == 0 && must_speak
        })
    }

    /// The transition that the edge with this index finishes.
    #[inline]
    pub fn completes(&self, edge: usize) -> Option<TransitionId> {
        edge.checked_sub(self.asked.len()).map(|id| id as TransitionId)
    }

    /// The edge with this index, as a step.
    pub fn step(&self, edge: usize) -> Step {
        let completes = self.completes(edge);
        Step {
            completes,
            probability: completes.and_then(|id| self.probabilities.get(id as usize).copied()),
            ..Step::to(State::at(self.edges[edge].target))
        }
    }

    pub(crate) fn source_of(&self, edge: usize) -> u32 {
        self.offsets.partition_point(|offset| *offset as usize <= edge) as u32 - 1
    }

    pub(crate) fn question(&self, location: u32) -> Option<(u32, Label)> {
        (location as usize).checked_sub(self.names.len()).map(|i| self.asked[i])
    }
}
