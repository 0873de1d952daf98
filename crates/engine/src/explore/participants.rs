//! Who is behind each slot, and paths told by process.

use sparring_model::diagnostic::{Place, clip};
use sparring_model::partition::Partition;
use sparring_model::{Automaton, Error, Structure};

use super::events::{Events, Label, Meaning};
use super::search::Path;

/// How many of the last steps an error shows.
const SHOWN: usize = 20;

pub enum Member<'m> {
    Automaton(&'m Automaton),
    Program(Box<dyn Partition + 'm>),
}

#[derive(Default)]
pub struct Participants<'m> {
    pub files: Vec<(String, Member<'m>)>,
    /// By slot: its file, and its number there.
    slots: Vec<(usize, u32)>,
    pub invariants: Vec<(String, Place)>,
}

/// A process, a file, a queue or a variable, and its state or value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SlotState {
    pub name: String,
    pub state: String,
    /// False for a queue or a variable.
    pub is_process: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TraceStep {
    pub label: Label,
    /// The processes that took part and the data that changed, as they are afterwards.
    pub parties: Vec<SlotState>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trace {
    pub steps: Vec<TraceStep>,
    /// All of the last state.
    pub end: Vec<SlotState>,
}

impl Trace {
    pub fn events(&self) -> Vec<String> {
        self.steps.iter().map(|step| step.label.to_string()).collect()
    }

    /// `error` was met where this trace ends.
    pub(super) fn blame(&self, error: Error) -> Error {
        let events = self.events();
        let skipped = events.len().saturating_sub(SHOWN);
        let way = format!("{}{}", if skipped > 0 { "… " } else { "" }, events[skipped..].join(" "));
        let end: Vec<String> = self.end.iter().map(SlotState::to_string).collect();
        let when = if events.is_empty() { "at the start".to_owned() } else { format!("after {way}") };
        error.help(format!("this comes up {when}")).help(format!("with {}", clip(&end.join(", "), 400)))
    }
}

impl std::fmt::Display for SlotState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} {}", self.name, if self.is_process { "in" } else { "=" }, self.state)
    }
}

impl<'m> Participants<'m> {
    pub fn add(&mut self, name: &str, member: Member<'m>) {
        let mut count = 1;
        if let Member::Program(partition) = &member {
            count = partition.slot_count() as u32;
            self.invariants.extend(partition.invariants());
        }
        self.slots.extend((0..count).map(|slot| (self.files.len(), slot)));
        self.files.push((name.to_owned(), member));
    }

    pub fn name(&self, slot: u32) -> String {
        let (file, slot) = self.slots[slot as usize];
        let own = match &self.files[file] {
            (_, Member::Program(partition)) => partition.name(slot),
            (_, Member::Automaton(_)) => None,
        };
        own.unwrap_or_else(|| self.files[file].0.clone())
    }

    fn slot_state(&self, slot: u32, value: u32) -> SlotState {
        let (file, own) = self.slots[slot as usize];
        let (state, is_process) = match &self.files[file].1 {
            Member::Program(partition) => (partition.describe(own, value), partition.is_active(own)),
            Member::Automaton(automaton) => (automaton.location_label(value), true),
        };
        SlotState { name: self.name(slot), state, is_process }
    }

    pub fn narrate(&self, events: &Events, initial: &[u32], path: &Path) -> Trace {
        let (mut steps, mut before) = (Vec::new(), initial);
        for (event, after) in path {
            let event = &events.all[*event as usize];
            let Meaning::Step(label) = event.meaning else { continue };
            let parties = event.slots.iter().filter_map(|&slot| {
                let slot_state = self.slot_state(slot, after[slot as usize]);
                (slot_state.is_process || before[slot as usize] != after[slot as usize]).then_some(slot_state)
            });
            steps
                .push(TraceStep { label: events.labels[label as usize].clone(), parties: parties.collect() });
            before = after;
        }
        Trace { steps, end: (0..).zip(before).map(|(slot, value)| self.slot_state(slot, *value)).collect() }
    }
}
