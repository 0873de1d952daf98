//! Why a part of the search has failed, and the memory of that.
//!
//! A *nogood* is a place with the values of some cells. It says that the goal cannot be reached from there, even if all
//! other cells could change at will between any two steps.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use sparring_model::model::Cell;
use sparring_model::{State, Value};

use super::log::{At, Place};

/// Sorted.
type Cells = Rc<Vec<Cell>>;

#[derive(Clone, Debug, Default)]
pub struct Reason {
    cells: Option<Cells>,
    /// The last entry of the log on which it rests.
    pub latest: At,
    /// Whether some values of an unseen output were only sampled, so that it is no proof.
    pub is_sampled: bool,
}

impl Reason {
    pub fn cells(&self) -> &[Cell] {
        self.cells.as_ref().map_or(&[], |own| own)
    }

    fn has(&self, cell: &Cell) -> bool {
        self.cells().binary_search(cell).is_ok()
    }

    fn covers(&self, cell: &Cell) -> bool {
        self.has(cell) || matches!(cell, Cell::Entry(variable, _) if self.has(&Cell::Variable(*variable)))
    }

    pub fn overlaps(&self, cell: &Cell) -> bool {
        let Cell::Variable(variable) = cell else { return self.covers(cell) };
        let cells = self.cells();
        let first = cells.partition_point(|own| !matches!(own, Cell::Entry(other, _) if other >= variable));
        self.has(cell) || cells.get(first).is_some_and(|own| own.overlaps(cell))
    }

    pub fn add(&mut self, cell: &Cell) {
        if !self.covers(cell) {
            let cells = Rc::make_mut(self.cells.get_or_insert_default());
            if matches!(cell, Cell::Variable(_)) {
                cells.retain(|own| !own.overlaps(cell));
            }
            cells.insert(cells.partition_point(|own| own < cell), cell.clone());
        }
    }

    /// It costs a look at each cell of the smaller one.
    pub fn merge(&mut self, mut other: Reason) {
        (self.latest, self.is_sampled) = (self.latest.max(other.latest), self.is_sampled | other.is_sampled);
        if other.cells().len() > self.cells().len() {
            std::mem::swap(&mut self.cells, &mut other.cells);
        }
        other.cells().iter().for_each(|cell| self.add(cell));
    }
}

/// The sets of cells at one place, each with a number.
type Sets = SmallVec<[(Option<Cells>, u32); 1]>;
type Values = SmallVec<[Option<Value>; 2]>;

fn values(cells: &[Cell], state: &State) -> Values {
    cells.iter().map(|cell| cell.value(state.location, state.variables.values())).collect()
}

#[derive(Default)]
struct Generation {
    places: FxHashMap<Rc<Place>, Sets>,
    sets: u32,
    known: FxHashMap<(u32, Values), (At, bool)>,
    /// About its memory, in nogoods of one cell.
    weight: usize,
}

/// It forgets the older half when it is full, which only costs time.
#[derive(Default)]
pub struct Nogoods([Generation; 2]);

impl Nogoods {
    pub fn learn(&mut self, place: &Rc<Place>, state: &State, reason: &Reason, capacity: usize) {
        if self.0[0].weight > capacity / 2 {
            self.0[1] = std::mem::take(&mut self.0[0]);
        }
        let young = &mut self.0[0];
        let sets = young.places.entry(place.clone()).or_default();
        let set = sets.iter().find(|(cells, _)| *cells == reason.cells).map(|(_, set)| *set);
        let set = set.unwrap_or_else(|| {
            young.sets += 1;
            sets.push((reason.cells.clone(), young.sets));
            young.sets
        });
        young.known.insert((set, values(reason.cells(), state)), (reason.latest, reason.is_sampled));
        young.weight += 1 + reason.cells().len() / 8 + place.unread.len() / 128;
    }

    /// One that holds if the log ends before `end`.
    pub fn find(&self, place: &Place, state: &State, end: At) -> Option<Reason> {
        self.0.iter().filter(|own| own.weight > 0).find_map(|generation| {
            generation.places.get(place)?.iter().find_map(|(cells, set)| {
                let own = values(cells.as_ref().map_or(&[], |own| own), state);
                let (latest, is_sampled) = *generation.known.get(&(*set, own))?;
                (latest < end).then(|| Reason { cells: cells.clone(), latest, is_sampled })
            })
        })
    }
}
