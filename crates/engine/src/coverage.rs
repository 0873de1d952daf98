//! Which transitions a test has taken.
//!
//! A transition counts once every reading has taken it. Readings that merge pool what they have taken,
//! since no later event can tell them apart.

use sparring_model::{Model, TransitionId};

/// One of several testers' part of the work: every `of`-th item, from `index` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    pub index: u32,
    pub of: u32,
}

impl Default for Share {
    fn default() -> Share {
        Share { index: 0, of: 1 }
    }
}

impl Share {
    pub fn has(self, item: usize) -> bool {
        item % self.of as usize == self.index as usize
    }
}

#[derive(Clone, Debug, Default)]
pub struct Coverage {
    covered: Vec<bool>,
    /// Taken by some reading that was never refuted.
    possible: Vec<bool>,
    /// The transitions that readings keep track of.
    wanted: Vec<bool>,
    count: usize,
    /// By transition.
    targets: Vec<u32>,
    /// By named state: whether it is the initial one, or the target of a covered transition.
    visited: Vec<bool>,
    visited_count: usize,
    counts_states: bool,
    /// Where requirements are the criterion: the transitions of each that is not yet covered, and their number.
    requirements: Option<(Vec<Vec<TransitionId>>, usize)>,
    /// The transitions that this tester is to cover, and how many of those it has.
    share: Share,
    share_count: usize,
}

impl Coverage {
    pub fn new(model: &dyn Model) -> Coverage {
        let transitions = model.structure().transition_count();
        Coverage {
            targets: (0..transitions as TransitionId).map(|id| model.structure().endpoints(id).1).collect(),
            visited: (0..model.structure().state_count() as u32)
                .map(|state| state == model.initial().location)
                .collect(),
            visited_count: 1,
            counts_states: false,
            requirements: None,
            share: Share::default(),
            share_count: 0,
            covered: vec![false; transitions],
            possible: vec![false; transitions],
            wanted: vec![true; transitions],
            count: 0,
        }
    }

    /// Makes states the criterion.
    pub fn of_states(self) -> Coverage {
        Coverage { counts_states: true, ..self }
    }

    pub fn of_requirements(self, model: &dyn Model) -> Coverage {
        let open: Vec<_> =
            model.capabilities().requirements.iter().map(|each| each.transitions.clone()).collect();
        Coverage { requirements: Some((open, model.capabilities().requirements.len())), ..self }
    }

    /// Makes a share of the transitions the criterion, unless states or requirements are.
    pub fn of_share(self, share: Share) -> Coverage {
        Coverage {
            share: if self.counts_states || self.requirements.is_some() { self.share } else { share },
            ..self
        }
    }

    /// How much of the criterion is covered, and of how much.
    pub fn progress(&self) -> (usize, usize) {
        if let Some((open, total)) = &self.requirements {
            return (total - open.len(), *total);
        }
        let total = self.total().saturating_sub(self.share.index as usize).div_ceil(self.share.of as usize);
        if self.counts_states { self.states() } else { (self.share_count, total) }
    }

    /// Whether other testers have the rest of the work.
    pub fn is_shared(&self) -> bool {
        self.share.of > 1
    }

    pub fn states(&self) -> (usize, usize) {
        (self.visited_count, self.visited.len())
    }

    /// Whether taking this transition would add to the criterion.
    pub fn adds(&self, id: TransitionId) -> bool {
        if let Some((open, _)) = &self.requirements {
            return open.iter().any(|each| each.binary_search(&id).is_ok());
        }
        self.share.has(id as usize)
            && !(self.is_covered(id)
                || self.counts_states && self.visited[self.targets[id as usize] as usize])
    }

    pub fn covered(&self) -> usize {
        self.count
    }

    pub fn total(&self) -> usize {
        self.covered.len()
    }

    pub fn is_covered(&self, id: TransitionId) -> bool {
        self.covered[id as usize]
    }

    /// Covered, or taken by a reading that nothing told apart from the others.
    pub fn is_possible(&self, id: TransitionId) -> bool {
        self.possible[id as usize]
    }

    pub fn is_wanted(&self, id: TransitionId) -> bool {
        self.wanted.get(id as usize) == Some(&true)
    }

    /// Of this tester's share.
    pub fn uncovered(&self) -> impl Iterator<Item = TransitionId> {
        (0..self.total() as TransitionId).filter(|id| !self.is_covered(*id) && self.share.has(*id as usize))
    }

    /// Tracks every transition again, for another tour.
    pub fn want_all(&mut self) {
        self.wanted.fill(true);
    }

    pub(crate) fn credit(&mut self, id: TransitionId) {
        let is_new = !std::mem::replace(&mut self.covered[id as usize], true);
        self.count += usize::from(is_new);
        if let Some((open, _)) = self.requirements.as_mut().filter(|_| is_new) {
            open.retain(|each| each.binary_search(&id).is_err());
        }
        self.share_count += usize::from(is_new && self.share.has(id as usize));
        self.possible[id as usize] = true;
        self.wanted[id as usize] = false;
        let target = self.targets[id as usize] as usize;
        self.visited_count += usize::from(!std::mem::replace(&mut self.visited[target], true));
    }

    pub(crate) fn suspect(&mut self, id: TransitionId) {
        self.possible[id as usize] = true;
    }
}
