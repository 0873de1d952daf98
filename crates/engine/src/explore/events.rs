//! What the moves of a space mean.

use std::fmt;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use sparring_model::partition::{Effect, Partition};
use sparring_model::{Direction, Error};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub name: String,
    pub direction: Option<Direction>,
    /// It has a name for people, but is `tau` to the outside.
    pub is_hidden: bool,
}

impl Label {
    pub fn plain(name: &str) -> Label {
        Label { name: name.to_owned(), direction: None, is_hidden: false }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.direction.iter().try_for_each(|direction| write!(f, "{}", direction.mark()))?;
        f.write_str(&self.name)
    }
}

/// The first two labels.
pub const TAU: u32 = 0;
pub const DELTA: u32 = 1;

/// All but a step are loops that only tell something about their state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Meaning {
    /// With its label.
    Step(u32),
    /// A stated `delta` loop. It is a transition, but no way out of a deadlock.
    Rest,
    Final,
    /// This invariant does not hold.
    Broken(u32),
    /// An error in the model, met in a transition or else in this invariant.
    Fault(Option<u32>),
}

#[derive(Clone, Debug)]
pub struct Event {
    pub meaning: Meaning,
    /// The slots that take part.
    pub slots: SmallVec<[u32; 4]>,
    pub error: Option<Box<Error>>,
}

pub struct Events {
    pub all: Vec<Event>,
    pub labels: IndexSet<Label, FxBuildHasher>,
    /// Of the labels' names.
    text: usize,
}

impl Events {
    pub fn new() -> Events {
        let labels = [Label { is_hidden: true, ..Label::plain("tau") }, Label::plain("delta")];
        Events { all: Vec::new(), labels: labels.into_iter().collect(), text: 0 }
    }

    /// With the same labels.
    pub fn without_events(&self) -> Events {
        Events { all: Vec::new(), labels: self.labels.clone(), text: self.text }
    }

    pub fn add(
        &mut self,
        meaning: Meaning,
        slots: impl IntoIterator<Item = u32>,
        error: Option<Error>,
    ) -> u32 {
        self.all.push(Event { meaning, slots: slots.into_iter().collect(), error: error.map(Box::new) });
        self.all.len() as u32 - 1
    }

    pub fn meaning(&self, event: u32) -> Meaning {
        self.all[event as usize].meaning
    }

    /// Of an event that means a fault.
    pub fn error(&self, event: u32) -> Error {
        *self.all[event as usize].error.clone().expect("a fault has its error")
    }

    pub fn step(&mut self, label: Label) -> Meaning {
        let (index, is_new) = self.labels.insert_full(label);
        self.text += if is_new { self.labels[index].name.capacity() } else { 0 };
        Meaning::Step(index as u32)
    }

    /// About what it takes, with the tables that lead to its events.
    pub fn bytes(&self) -> usize {
        self.text + 128 * (self.labels.len() + self.all.len())
    }

    /// The label that the outside sees. `None` if the event is no transition.
    pub fn seen(&self, event: u32) -> Option<u32> {
        match self.meaning(event) {
            Meaning::Step(label) => Some(if self.labels[label as usize].is_hidden { TAU } else { label }),
            Meaning::Rest => Some(DELTA),
            _ => None,
        }
    }

    pub fn of_effect(
        &mut self,
        partition: &dyn Partition,
        group: usize,
        effect: &Effect,
        is_loop: bool,
    ) -> Meaning {
        let mut step = |direction, action, is_hidden| {
            self.step(Label {
                name: partition.alphabet().text(action),
                direction: Some(direction),
                is_hidden,
            })
        };
        match effect {
            Effect::Seen(direction, action) => step(*direction, action, false),
            Effect::Hidden(action) => step(Direction::Output, action, true),
            Effect::Tau => Meaning::Step(TAU),
            Effect::Delta if is_loop => Meaning::Rest,
            Effect::Delta => Meaning::Step(DELTA),
            Effect::Broken => Meaning::Broken(partition.groups()[group].invariant.unwrap_or_default() as u32),
        }
    }
}

/// The meaning of an error in this group.
pub fn fault_in(partition: &dyn Partition, group: usize) -> Meaning {
    Meaning::Fault(partition.groups()[group].invariant.map(|own| own as u32))
}
