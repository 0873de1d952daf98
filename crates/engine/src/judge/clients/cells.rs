//! Which group owns which part of the state, and the values of the parts that none does.
//!
//! The states of a group hold only its own cells. Its other maps and sets are empty, and its other variables mean nothing.

use rustc_hash::FxHashMap;
use sparring_model::model::{Cell, Requests};
use sparring_model::state::Frame;
use sparring_model::{State, Value};

pub type GroupId = usize;

#[derive(Clone)]
pub struct Cells {
    /// A cell that a group owns has some value here that it has had.
    pub known: Parts,
    blank: Parts,
    /// All but the entries.
    wholes: FxHashMap<Cell, GroupId>,
    /// By variable.
    entries: Vec<FxHashMap<Value, GroupId>>,
}

/// A state that is being put together.
#[derive(Clone)]
pub struct Parts {
    location: u32,
    values: Vec<Value>,
}

impl Parts {
    pub fn of(state: &State) -> Parts {
        Parts { location: state.location, values: state.variables.values().to_vec() }
    }

    pub fn get(&self, cell: &Cell) -> Option<Value> {
        cell.value(self.location, &self.values)
    }

    pub fn set(&mut self, cell: &Cell, value: Option<Value>) {
        match (cell, value) {
            (Cell::Location, Some(Value::Int(location))) => self.location = location as u32,
            (Cell::Variable(variable), Some(value)) => self.values[*variable] = value,
            (Cell::Entry(variable, key), value) => match (&mut self.values[*variable], value) {
                (Value::Map(map), Some(value)) => map.insert(key.clone(), value),
                (Value::Map(map), None) => map.remove(key),
                (Value::Set(items), value) => match (items.search(key), value) {
                    (Err(at), Some(_)) => items.insert(at, key.clone()),
                    (Ok(at), None) => items.remove(at..at + 1),
                    _ => {}
                },
                _ => {}
            },
            _ => {}
        }
    }

    pub fn copy<'c>(&mut self, cells: impl IntoIterator<Item = &'c Cell>, from: &State) {
        cells.into_iter().for_each(|cell| self.set(cell, cell.value(from.location, from.variables.values())));
    }

    pub fn into_state(self) -> State {
        State { location: self.location, variables: Frame::new(self.values), ..State::default() }
    }
}

impl Cells {
    pub fn new(requests: &dyn Requests, start: &State) -> Cells {
        let (known, mut blank) = (Parts::of(start), Parts::of(start));
        for variable in requests.changing() {
            match &mut blank.values[*variable] {
                Value::Map(map) => *map = Default::default(),
                Value::Set(items) => *items = Default::default(),
                _ => {}
            }
        }
        Cells {
            entries: vec![FxHashMap::default(); known.values.len()],
            known,
            blank,
            wholes: FxHashMap::default(),
        }
    }

    /// A state that has the known values of `cells`.
    pub fn with<'c>(&self, cells: impl IntoIterator<Item = &'c Cell>) -> Parts {
        let mut parts = self.blank.clone();
        cells.into_iter().for_each(|cell| parts.set(cell, self.known.get(cell)));
        parts
    }

    /// Takes `cell` out of a group's state.
    pub fn clear(&self, parts: &mut Parts, cell: &Cell) {
        parts.set(cell, self.blank.get(cell));
    }

    /// The group that has all of `cell`.
    pub fn owner(&self, cell: &Cell) -> Option<GroupId> {
        match cell {
            Cell::Entry(variable, key) => {
                self.entries[*variable].get(key).or_else(|| self.wholes.get(&Cell::Variable(*variable)))
            }
            whole => self.wholes.get(whole),
        }
        .copied()
    }

    /// The groups that have any of `cell`, perhaps more than once.
    pub fn owners(&self, cell: &Cell) -> impl Iterator<Item = GroupId> {
        let entries =
            if let Cell::Variable(variable) = cell { Some(self.entries[*variable].values()) } else { None };
        self.owner(cell).into_iter().chain(entries.into_iter().flatten().copied())
    }

    pub fn assign(&mut self, cell: &Cell, owner: Option<GroupId>) {
        match (cell, owner) {
            (Cell::Entry(variable, key), Some(owner)) => self.entries[*variable].insert(key.clone(), owner),
            (Cell::Entry(variable, key), None) => self.entries[*variable].remove(key),
            (whole, Some(owner)) => self.wholes.insert(whole.clone(), owner),
            (whole, None) => self.wholes.remove(whole),
        };
    }
}
