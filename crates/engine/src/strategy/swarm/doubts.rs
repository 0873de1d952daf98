//! Reads back what racing writes have left open.
//!
//! Two writes to one key that race leave two possible states until that key is read. With many keys that may take
//! long, and each such key doubles the judge's work meanwhile.

use sparring_model::{Action, Result, State, Value};

use super::errand::{Errand, Task, Visit};
use crate::strategy::dealer::{Deal, Dealer, Table};

/// The most writes that are remembered.
const MAX_WRITES: usize = 256;
/// The most states that are compared with the first, and the most keys that are then read.
const STATES: usize = 8;
const MAX_KEYS: usize = 16;

#[derive(Default)]
pub struct Doubts {
    /// Those since all was last answered, and whether any input has raced since.
    writes: Vec<Visit>,
    has_raced: bool,
    /// The writes to read back.
    open: Vec<Visit>,
}

impl Doubts {
    /// Told of each input that is sent.
    pub fn sent(&mut self, Deal { input, opening, rehearsal }: &Deal, is_racing: bool) {
        self.has_raced |= is_racing;
        if rehearsal.changed != 0 && self.writes.len() < MAX_WRITES {
            let (actions, opening) = (vec![input.clone()], opening.clone());
            self.writes.push(Visit { actions, opening, changed: rehearsal.changed });
        }
    }

    /// All is answered, and the system is in one of `states`.
    pub fn at_rest(&mut self, states: &[State]) {
        if let (true, [first, others @ ..]) = (std::mem::take(&mut self.has_raced), states) {
            let mut keys = Vec::new();
            for other in others.iter().take(STATES) {
                let pairs = first.variables.values().iter().zip(other.variables.values());
                pairs.for_each(|(own, theirs)| disputed(own, theirs, &mut keys));
            }
            for key in keys {
                let latest = self.writes.iter().rposition(|own| names(&own.actions[0], &key));
                self.open.extend(latest.map(|at| self.writes.remove(at)));
            }
        }
        self.writes.clear();
    }

    /// An input that shows what one of the writes has come to.
    pub fn deal(&mut self, table: Table, dealer: &mut Dealer) -> Result<Option<Deal>> {
        while let Some(write) = self.open.pop() {
            if let Some(deal) = Errand::new(Task::Check, 0).run(&write, table, dealer)? {
                return Ok(Some(deal));
            }
        }
        Ok(None)
    }
}

/// Whether each scalar of `key` is among the values of `input`.
fn names(input: &Action, key: &Value) -> bool {
    key.all_scalars(&mut |part| input.args().iter().any(|arg| !arg.all_scalars(&mut |own| own != part)))
}

/// Adds the keys under which two maps differ, or the items that only one of two sets has.
fn disputed(own: &Value, theirs: &Value, keys: &mut Vec<Value>) {
    let mut note = |key: &Value| {
        if keys.len() < MAX_KEYS && !keys.contains(key) {
            keys.push(key.clone());
        }
    };
    match (own, theirs) {
        _ if own == theirs => {}
        (Value::Map(own), Value::Map(theirs)) => {
            unshared(own.entries().iter(), theirs.entries().iter(), |[key, _]| note(key))
        }
        (Value::Set(own), Value::Set(theirs)) => unshared(own.iter(), theirs.iter(), note),
        (Value::Record(own), Value::Record(theirs)) => {
            own.iter().zip(theirs.iter()).for_each(|((_, own), (_, theirs))| disputed(own, theirs, keys))
        }
        _ => {}
    }
}

/// Visits the items that only one of two sorted rows has.
fn unshared<T: Ord>(own: impl Iterator<Item = T>, theirs: impl Iterator<Item = T>, mut visit: impl FnMut(T)) {
    let mut theirs = theirs.peekable();
    for item in own {
        std::iter::from_fn(|| theirs.next_if(|other| *other < item)).for_each(&mut visit);
        if theirs.next_if_eq(&item).is_none() {
            visit(item);
        }
    }
    theirs.for_each(visit);
}
