//! A crash among many clients: each request without a reply has taken effect by now, or never will.
//!
//! Where the model keeps everything across a crash, the groups stay apart. Otherwise they are joined first.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use sparring_model::model::{Cell, Crashes};
use sparring_model::{Error, Result, State};

use super::cells::GroupId;
use super::group::Group;
use super::history::{History, Index, Reply};
use super::search::{Outcome, Seed, Taken};
use super::{Clients, SLICE, limit};
use crate::coverage::Coverage;
use crate::judge::Verdict;
use crate::judge::orders::Orders;

type States = IndexSet<State, FxBuildHasher>;

impl Clients<'_> {
    /// `Pass` also if an earlier reply turns out to be wrong.
    pub(super) fn crash(&mut self, coverage: &mut Coverage) -> Result<Verdict> {
        let Some(crashes) = self.rules.model.capabilities().crashes else { return Ok(Verdict::Inconclusive) };
        (0..self.pending.len()).try_for_each(|channel| self.lose(channel, coverage))?;
        let ids = match self.settled {
            Some(_) => return Ok(Verdict::Pass),
            None if crashes.keeps_all() => Vec::from_iter(
                (0..self.groups.len()).filter(|id| !self.groups[*id].history.requests.is_empty()),
            ),
            None => vec![self.join_all(coverage)?],
        };
        let (mut steps, mut taken) = (Vec::new(), IndexSet::<_, FxBuildHasher>::default());
        if crashes.keeps_all() {
            crashes.after_crash(&self.rules.model.initial(), &mut steps)?;
            taken.extend(steps.drain(..).filter_map(|step| step.completes));
        }
        for id in ids {
            let mut states = self.outcomes(id, crashes, coverage)?;
            if !crashes.keeps_all() {
                for state in std::mem::take(&mut states) {
                    crashes.after_crash(&state, &mut steps)?;
                    if steps.is_empty() {
                        return Ok(Verdict::Inconclusive);
                    }
                    taken.extend(steps.iter().filter_map(|step| step.completes));
                    states.extend(steps.drain(..).map(|step| step.target));
                }
            }
            self.restart(id, states);
        }
        match Vec::from_iter(taken)[..] {
            _ if coverage.total() == 0 => {}
            [only] => coverage.credit(only),
            ref several => several.iter().for_each(|id| coverage.suspect(*id)),
        }
        Ok(Verdict::Pass)
    }

    /// One group with all cells.
    fn join_all(&mut self, coverage: &mut Coverage) -> Result<GroupId> {
        let variables = self.requests.changing().iter().copied().map(Cell::Variable);
        let location = (self.rules.model.structure().state_count() > 1).then_some(Cell::Location);
        let free = variables.chain(location).filter(|cell| self.cells.owner(cell).is_none()).collect();
        let ids = Vec::from_iter((0..self.groups.len()).filter(|id| !self.groups[*id].cells.is_empty()));
        self.join(&ids, free, coverage)
    }

    /// The states in which a group without pending requests may be, if any of its lost ones take effect.
    fn outcomes(&mut self, id: GroupId, crashes: &dyn Crashes, coverage: &mut Coverage) -> Result<States> {
        self.restore(id, coverage)?;
        loop {
            match self.advance(id, true, SLICE)? {
                Outcome::Crowded(rank) => return Err(self.too_many(id, rank)),
                Outcome::OutOfSteps => self.watch.iter().try_for_each(|watch| watch(self.now))?,
                Outcome::Found | Outcome::Exhausted => break,
            }
        }
        self.forget(id, coverage);
        let (rules, may_tear) = (self.rules, !crashes.keeps_all());
        let Group { history, search, .. } = &mut self.groups[id];
        let seeds = search.seeds(history, search.best);
        let (mut effects, replies) = (search.effects.clone(), history.len());
        let number = |seed: Seed| (effects.states.insert_full(seed.state).0 as u32, seed.early);
        let mut found: IndexSet<(u32, Taken), FxBuildHasher> = seeds.into_iter().map(number).collect();
        let is_lost =
            |history: &History, index: Index| matches!(history.requests[index as usize].reply, Reply::Lost);
        let lost = Vec::from_iter((0..history.requests.len() as Index).filter(|own| is_lost(history, *own)));
        let (mut states, mut begun, mut next) = (States::default(), Vec::new(), 0);
        while let Some((state, taken)) = found.get_index(next).cloned() {
            next += 1;
            effects.trim();
            states.insert(effects.states[state as usize].clone());
            for &index in &lost {
                let request = &history.requests[index as usize];
                let waits =
                    request.previous.is_some_and(|own| is_lost(history, own) && !taken.contains(&own));
                let Some(at) = taken.binary_search(&index).err().filter(|_| !waits) else { continue };
                if may_tear {
                    rules.model.after(&effects.states[state as usize], &request.input, &mut begun)?;
                    states.extend(begun.drain(..).map(|step| step.target));
                }
                let mut taken = taken.clone();
                taken.insert(at, index);
                let targets =
                    effects.results_of(state, index, &mut rules.scope(history, replies, replies))?;
                found.extend(effects.targets[targets].iter().map(|target| (*target, taken.clone())));
            }
            if found.len() > rules.limit {
                return Err(Error::limit(
                    limit(rules.limit).help("that many may have been cut short by this crash"),
                ));
            }
        }
        search.effects.is_sampled = effects.is_sampled;
        Ok(states)
    }

    /// Gives a group these states, and no requests.
    fn restart(&mut self, id: GroupId, states: States) {
        let old = self.remove(id);
        let seeds = states.into_iter().map(|state| Seed { horizon: 0, state, early: SmallVec::new() });
        let mut group = Group::new(old.cells, History::default(), seeds, self.rules);
        group.search.effects.is_sampled = old.search.effects.is_sampled;
        let id = self.add(group);
        if !old.search.effects.is_sampled {
            self.split(id);
        }
    }
}
