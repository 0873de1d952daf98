//! A reading of the log so far, and the work list that searches over readings.

use std::collections::VecDeque;
use std::sync::Arc;

use indexmap::IndexMap;
use indexmap::map::Entry;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use sparring_model::{ChannelId, ChannelSet, Diagnostic, Error, TransitionId};

use super::lags::Lags;
use super::lost::Losses;
use super::memo::{Edge, StateId};
use crate::coverage::Coverage;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reading {
    pub state: StateId,
    /// Empty under the game assumptions.
    pub lags: Lags,
    /// `None` unless the judge expects losses.
    pub losses: Option<Arc<Losses>>,
}

impl Reading {
    #[inline]
    pub fn unread(&self) -> usize {
        self.lags.fold(0, |sum, lag| sum + lag.unread as usize)
    }

    #[inline]
    pub fn unexplained(&self) -> usize {
        self.lags.fold(0, |sum, lag| sum + lag.unexplained as usize)
    }

    /// Whether it accounts for every output received.
    #[inline]
    pub fn is_current(&self) -> bool {
        self.unexplained() == 0
    }

    /// At least the channels whose next output has not been received yet.
    #[inline]
    pub fn drained(&self) -> ChannelSet {
        ChannelSet(
            self.lags
                .iter()
                .enumerate()
                .fold(0, |set, (channel, lag)| set | u64::from(lag.unexplained == 0) << (channel % 64)),
        )
    }

    #[inline]
    pub fn moved(&self, via: Via, state: StateId) -> Reading {
        let mut lags = self.lags.clone();
        match via {
            Via::Read(channel) => lags[channel].unread -= 1,
            Via::Explain(channel) => lags[channel].unexplained -= 1,
            Via::Unseen | Via::InFlight => {}
        }
        Reading { state, lags, losses: self.losses.clone() }
    }
}

/// What a step of a reading does to the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Via {
    Unseen,
    Read(ChannelId),
    Explain(ChannelId),
    /// An output that has not been received yet.
    InFlight,
}

/// The wanted transitions that a reading has taken, sorted. Usually empty.
pub type Trail = SmallVec<[TransitionId; 4]>;

/// The readings found so far, and those still to expand.
#[derive(Clone, Default)]
pub struct Search {
    pub found: IndexMap<Reading, Trail, FxBuildHasher>,
    work: VecDeque<usize>,
}

impl Search {
    pub fn restart(&mut self, from: impl IntoIterator<Item = (Reading, Trail)>) {
        self.found.clear();
        self.work.clear();
        for (reading, trail) in from {
            self.add(reading, trail, true);
        }
    }

    /// A reading is expanded again if its trail grows. Those added `last` wait until all others are done.
    #[inline]
    pub fn add(&mut self, reading: Reading, trail: Trail, last: bool) -> usize {
        let entry = self.found.entry(reading);
        let index = entry.index();
        match entry {
            Entry::Vacant(vacant) => drop(vacant.insert(trail)),
            Entry::Occupied(known) if trail.iter().all(|id| known.get().binary_search(id).is_ok()) => {
                return index;
            }
            Entry::Occupied(known) => {
                let known = known.into_mut();
                known.extend(trail);
                known.sort_unstable();
                known.dedup();
            }
        }
        if last {
            self.work.push_back(index)
        } else {
            self.work.push_front(index)
        }
        index
    }

    /// Adds the successor of the reading with index `from`.
    #[inline]
    pub fn follow(&mut self, from: usize, via: Via, step: Edge, coverage: &Coverage) -> usize {
        let (reading, trail) = self.found.get_index(from).expect("indices come from `add`");
        let (reading, trail) = (reading.moved(via, step.target), extended(trail, step.completes, coverage));
        self.add(reading, trail, via == Via::InFlight)
    }

    #[inline]
    pub fn pop(&mut self) -> Option<(usize, Reading)> {
        self.work.pop_front().and_then(|index| Some((index, self.found.get_index(index)?.0.clone())))
    }

    /// Gives up on the readings still to expand, and names them.
    pub fn abandon(&mut self) -> Vec<usize> {
        self.work.drain(..).collect()
    }
}

#[inline]
pub fn extended(trail: &Trail, taken: Option<TransitionId>, coverage: &Coverage) -> Trail {
    let mut trail = copied(trail);
    if let Some(id) = taken.filter(|id| coverage.is_wanted(*id))
        && let Err(at) = trail.binary_search(&id)
    {
        trail.insert(at, id);
    }
    trail
}

/// Several times as fast as `clone` for the usual, empty trail.
#[inline]
pub fn copied(trail: &Trail) -> Trail {
    if trail.is_empty() { Trail::new() } else { Trail::from_slice(trail) }
}

pub fn too_many(limit: usize) -> Error {
    let error = Diagnostic::error(format!("the events allow more than the limit of {limit} readings"));
    Error::limit(error.help(
        "keep fewer inputs unanswered, put `delta` in the log where all was quiet, or raise --max-readings",
    ))
}
