//! What a composed model remembers of its processes.

use std::ops::Range;

use crate::abridge::abridge;
use crate::action::ActionId;
use crate::diagnostic::{Span, clip};
use crate::state::{State, TransitionId};
use crate::value::Value;

/// The one named state of a composed model.
pub const STATE: &str = "Running";
const VALUE_WIDTH: usize = 80;

/// Every step of a composed model is one whole transition, so `Step::completes` names its [`Joint`].
#[derive(Clone, Debug, Default)]
pub struct Composition {
    pub processes: Vec<Process>,
    pub queues: Vec<Queue>,
    /// By transition.
    pub joints: Vec<Joint>,
    /// Each step that the file has, for the first instance of its process. One without a partner is in no joint.
    pub steps: Vec<Part>,
    /// What the file hides, also where it was made visible again on loading.
    pub hidden: Vec<ActionId>,
    /// The first so many variables are the shared ones.
    pub shared: usize,
}

/// One instance.
#[derive(Clone, Debug)]
pub struct Process {
    /// `Sender`, or `Fork(2)`.
    pub name: String,
    /// The name of its declaration.
    pub family: String,
    /// Its states, and after them the points before each `then`.
    pub locations: Vec<String>,
    pub state_count: usize,
    pub finals: Vec<u32>,
    /// Its location, its own variables, and what it keeps for a `then`.
    pub variables: Range<usize>,
    pub variable_names: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Queue {
    /// `jobs`, or `inbox(2)`.
    pub name: String,
    /// One list for each value of a message.
    pub columns: Range<usize>,
    pub has_data: bool,
}

/// A transition of the composed model: a step of one process, or a rendezvous of two.
#[derive(Clone, Debug)]
pub struct Joint {
    /// The sender comes first.
    pub parts: Vec<Part>,
    /// Also if it is hidden. `None` for `tau`.
    pub action: Option<ActionId>,
    pub reads: Vec<Shared>,
    pub writes: Vec<Shared>,
    /// Whether it has an action, and yet is an internal step.
    pub is_hidden: bool,
}

/// What one process does in a [`Joint`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub process: usize,
    pub source: u32,
    /// Where it goes unless a `then` is skipped or repeated.
    pub target: u32,
    pub span: Span,
}

/// A shared variable or a queue. With a key, only that item of a list or map.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shared {
    pub variable: usize,
    pub key: Option<Value>,
}

impl Part {
    /// Whether both are the same text of the file, perhaps in different instances.
    pub fn is_written_as(&self, other: &Part) -> bool {
        self.span == other.span
    }
}

impl Shared {
    pub fn overlaps(&self, other: &Shared) -> bool {
        self.variable == other.variable
            && (self.key.is_none() || other.key.is_none() || self.key == other.key)
    }
}

impl Joint {
    pub fn processes(&self) -> impl Iterator<Item = usize> {
        self.parts.iter().map(|part| part.process)
    }

    fn disturbs(&self, other: &Joint) -> bool {
        let touched = || other.reads.iter().chain(&other.writes);
        self.writes.iter().any(|written| touched().any(|each| each.overlaps(written)))
    }
}

impl Process {
    /// An index into [`Process::locations`].
    #[inline]
    pub fn location(&self, state: &State) -> u32 {
        location_of(&state.variables.values()[self.variables.start])
    }

    pub fn location_name(&self, state: &State) -> &str {
        &self.locations[self.location(state) as usize]
    }

    /// `Waiting (bit = true)`, from the values of its variables.
    pub fn describe(&self, values: &[Value]) -> String {
        let location = &self.locations[location_of(&values[0]) as usize];
        let own = self.variable_names.iter().zip(&values[1..]);
        let own: Vec<String> = own.map(|(name, value)| format!("{name} = {}", shown(value))).collect();
        if own.is_empty() { location.clone() } else { format!("{location} ({})", own.join(", ")) }
    }
}

/// A value for people, cut to a line.
pub fn shown(value: &Value) -> String {
    abridge(&value.to_string(), VALUE_WIDTH)
}

impl Queue {
    /// Its messages, the oldest first.
    pub fn describe(&self, columns: &[Value]) -> String {
        let message = |at: usize| {
            let values: Vec<String> = columns.iter().map(|column| column.items()[at].to_string()).collect();
            match &values[..] {
                _ if !self.has_data => "()".to_owned(),
                [only] => only.clone(),
                _ => format!("({})", values.join(", ")),
            }
        };
        let messages: Vec<String> = (0..columns[0].items().len()).map(message).collect();
        clip(&format!("[{}]", messages.join(", ")), VALUE_WIDTH)
    }
}

/// The location that the first variable of a process holds.
#[inline]
pub fn location_of(value: &Value) -> u32 {
    if let Value::Int(location) = value { *location as u32 } else { 0 }
}

impl Composition {
    pub fn joint(&self, id: TransitionId) -> &Joint {
        &self.joints[id as usize]
    }

    /// Whether each process of `joint` is where that starts.
    #[inline]
    pub fn is_at(&self, joint: &Joint, state: &State) -> bool {
        joint.parts.iter().all(|part| self.processes[part.process].location(state) == part.source)
    }

    pub fn is_hidden(&self, action: ActionId) -> bool {
        self.hidden.contains(&action)
    }

    /// Whether the two share no process, and neither writes what the other touches. Then neither enables or
    /// disables the other, and both orders end in the same state.
    pub fn are_independent(&self, a: TransitionId, b: TransitionId) -> bool {
        let (a, b) = (self.joint(a), self.joint(b));
        a.processes().all(|own| b.processes().all(|other| own != other)) && !a.disturbs(b) && !b.disturbs(a)
    }

    /// Whether every process is in a final state.
    pub fn is_final(&self, state: &State) -> bool {
        self.processes.iter().all(|process| process.finals.contains(&process.location(state)))
    }

    /// The name of a process's own variable, as its file has it.
    pub fn variable_name(&self, variable: usize) -> Option<&str> {
        let owner = self.processes.iter().find(|process| process.variables.contains(&variable))?;
        let own = owner.variable_names.get((variable - owner.variables.start).checked_sub(1)?);
        own.map(String::as_str)
    }

    /// `Sender.Idle Receiver.Waiting`, without the processes that have only one place to be.
    pub fn label(&self, state: &State) -> String {
        let moving = self.processes.iter().filter(|own| own.locations.len() > 1);
        let places: Vec<String> =
            moving.map(|own| format!("{}.{}", own.name, own.location_name(state))).collect();
        if places.is_empty() { STATE.to_owned() } else { clip(&places.join(" "), 2 * VALUE_WIDTH) }
    }

    pub fn names(&self, joint: &Joint) -> String {
        joint.processes().map(|own| self.processes[own].name.as_str()).collect::<Vec<_>>().join(" with ")
    }
}
