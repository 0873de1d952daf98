//! Breadth-first search. It keeps no parent pointers: a way back is found by expanding each level once more.

use std::ops::ControlFlow;

use super::packed::{MAX_STATES, PackedStates, hash};

/// How many successors are looked up together.
const BATCH: usize = 256;
/// What the states may take: this for each that the limit allows, and at least that.
const BYTES: (usize, usize) = (40, 768 << 20);

/// Events, each with the slots that it changes and their new values.
#[derive(Default)]
pub struct Moves {
    /// With the end of its changes.
    events: Vec<(u32, u32)>,
    changes: Vec<(u32, u32)>,
}

impl Moves {
    pub fn push(&mut self, event: u32, changes: impl IntoIterator<Item = (u32, u32)>) {
        changes.into_iter().for_each(|change| self.changes.push(change));
        self.events.push((event, self.changes.len() as u32));
    }

    pub fn len(&self) -> usize {
        self.events.len()
    }

    pub fn clear(&mut self) {
        self.events.clear();
        self.changes.clear();
    }

    pub fn get(&self, index: usize) -> (u32, &[(u32, u32)]) {
        let start = index.checked_sub(1).map_or(0, |before| self.events[before].1);
        let (event, end) = self.events[index];
        (event, &self.changes[start as usize..end as usize])
    }
}

/// States that are one number for each slot.
pub trait Space {
    fn initial(&self) -> Vec<u32>;

    /// Appends to `out`, and gives the same for the same state each time.
    fn moves(&mut self, state: &[u32], out: &mut Moves);

    /// Whether the values behind its numbers have used up their memory.
    fn is_full(&self) -> bool {
        false
    }
}

/// Each event, with the state after it.
pub type Path = Vec<(u32, Vec<u32>)>;

pub struct Search {
    pub store: PackedStates,
    /// The first state at each depth.
    levels: Vec<u32>,
    /// The states below this number have been visited.
    pub visited: usize,
    /// The limit in MiB, if the memory of the states has ended the search.
    pub filled: Option<usize>,
}

impl Search {
    /// Calls `visit` for the states in the order of their numbers, with their events and targets, until it
    /// breaks, more than `limit` states are known, or they or the space are full.
    pub fn run<S: Space>(
        space: &mut S,
        limit: usize,
        mut visit: impl FnMut(&S, u32, &mut [(u32, u32)]) -> ControlFlow<()>,
    ) -> Search {
        let mut search =
            Search { store: PackedStates::new(&space.initial()), levels: vec![0], visited: 0, filled: None };
        let most_bytes = limit.saturating_mul(BYTES.0).max(BYTES.1);
        let (mut moves, mut values, mut ends) = (Moves::default(), Vec::new(), Vec::new());
        let (mut packed, mut hashes, mut edges) = (Vec::new(), Vec::new(), Vec::new());
        let mut level_end = 1;
        while search.visited < search.store.len() {
            if search.visited == level_end {
                search.levels.push(level_end as u32);
                level_end = search.store.len();
            }
            let (store, first) = (&mut search.store, search.visited);
            moves.clear();
            ends.clear();
            while first + ends.len() < level_end && moves.len() < BATCH {
                store.unpack((first + ends.len()) as u32, &mut values);
                space.moves(&values, &mut moves);
                ends.push(moves.len());
                if space.is_full() {
                    break;
                }
            }
            store.fit(&moves.changes);
            packed.clear();
            let mut start = 0;
            for (state, end) in (first as u32..).zip(&ends) {
                (start..*end).for_each(|index| store.pack(state, moves.get(index).1, &mut packed));
                start = *end;
            }
            let width = store.width();
            hashes.clear();
            hashes.extend(packed.chunks_exact(width).map(hash));
            store.warm(&hashes);
            start = 0;
            for (state, end) in (first as u32..).zip(&ends) {
                edges.clear();
                for index in start..*end {
                    let target = search.store.insert(&packed[index * width..][..width], hashes[index]);
                    edges.push((moves.events[index].0, target));
                }
                start = *end;
                search.visited += 1;
                if visit(space, state, &mut edges).is_break() || search.store.len() > limit.min(MAX_STATES) {
                    return search;
                }
            }
            search.filled = (search.store.bytes() > most_bytes).then_some(most_bytes >> 20);
            if search.filled.is_some() || space.is_full() {
                break;
            }
        }
        search
    }

    pub fn is_complete(&self) -> bool {
        self.visited == self.store.len()
    }

    /// Of a state that was visited.
    pub fn depth(&self, state: u32) -> usize {
        self.levels.partition_point(|first| *first <= state) - 1
    }

    /// A shortest path to a state that was visited. It costs at most the search up to there.
    pub fn path_to(&self, space: &mut impl Space, state: u32) -> Path {
        let (mut path, mut moves, mut source, mut target) =
            (Path::new(), Moves::default(), Vec::new(), Vec::new());
        self.store.unpack(state, &mut target);
        for level in self.levels[..=self.depth(state)].windows(2).rev() {
            let event = (level[0]..level[1]).find_map(|candidate| {
                self.store.unpack(candidate, &mut source);
                moves.clear();
                space.moves(&source, &mut moves);
                let differences = source.iter().zip(&target).filter(|(a, b)| a != b).count();
                let leads_there = |(_, changes): &(u32, &[(u32, u32)])| {
                    changes.iter().all(|(slot, value)| target[*slot as usize] == *value)
                        && changes.iter().filter(|(slot, value)| source[*slot as usize] != *value).count()
                            == differences
                };
                (0..moves.len()).map(|index| moves.get(index)).find(leads_there).map(|(event, _)| event)
            });
            let event = event.expect("a state was found from the level before it");
            path.push((event, std::mem::replace(&mut target, source.clone())));
        }
        path.reverse();
        path
    }
}
