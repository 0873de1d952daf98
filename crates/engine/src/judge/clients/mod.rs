//! Judges many clients of a server that answers each request once: a check of linearizability.
//!
//! It gives the verdicts of `queued` without listing the readings. Requests that share no cell of the state, and do
//! not wait for each other on a channel, are judged apart, each group by a search for one order that fits. Groups are
//! joined when a request needs it, and fall apart again as their requests are settled.

mod cells;
pub mod conflict;
mod crash;
mod effects;
mod group;
mod history;
mod orders;
mod scope;
mod search;

use std::cell::RefCell;
use std::collections::VecDeque;

use cells::{Cells, GroupId, Parts};
use group::{Group, Rules, Wrong};
use history::{History, Moment, Rank, Reply, Request};
use rustc_hash::FxHashSet;
use search::{Outcome, Seed};
use smallvec::SmallVec;
use sparring_model::diagnostic::count;
use sparring_model::model::{Cell, Requests};
use sparring_model::{Action, ChannelId, Diagnostic, Error, Model, Result, State};

use super::Verdict;
use super::orders::{Settled, Watch};
use crate::coverage::Coverage;

/// Past this weight of all searches, the past is settled whatever that costs.
const MAX_WEIGHT: usize = 500_000;
/// The steps between two looks at that weight.
const SLICE: u64 = 100_000;
/// A search that needs more steps for one reply gets a rival.
const FIRST_SLICE: u64 = 4_000;
/// A search that has come no further in this many steps has probably met a wrong reply, and so must be complete.
const STUCK: u64 = 250_000;
const STUCK_PER_REPLY: u64 = 30;
/// Otherwise, settling may take this many steps for each reply. Coverage needs it, and so gets more.
const SWEEP_STEPS: u64 = 8;
const COVERING_SWEEP_STEPS: u64 = 200;
/// A group with this many replies that wait for a pending request is searched without waiting.
const FIRST_PROBE: Rank = 512;
/// A search with pending requests may take this many steps for each reading that the limit allows.
const STEPS_PER_READING: u64 = 30;

/// A request with a wrong reply, the cells of its group, and some states that it may have met.
type Culprit = (Action, Vec<Cell>, Vec<State>);

pub struct Clients<'m> {
    rules: Rules<'m>,
    requests: &'m dyn Requests,
    cells: Cells,
    groups: Vec<Group>,
    vacant: Vec<GroupId>,
    /// By channel: the pending requests, each as its group and the moment at which it was sent.
    pending: Vec<VecDeque<(GroupId, Moment)>>,
    unanswered: usize,
    now: Moment,
    /// Of all searches; and past which they make room.
    weight: usize,
    max_weight: usize,
    /// The steps of all searches so far.
    effort: u64,
    settled: Option<(Settled, Option<Culprit>)>,
    watch: Option<Watch>,
    /// Once a tester has asked for the state: that, and the cells whose groups have moved since.
    shown: RefCell<Option<(Parts, FxHashSet<Cell>)>>,
}

impl<'m> Clients<'m> {
    pub fn new(model: &'m dyn Model, requests: &'m dyn Requests, start: &State, limit: usize) -> Clients<'m> {
        Clients {
            rules: Rules { model, limit },
            requests,
            cells: Cells::new(requests, start),
            groups: Vec::new(),
            vacant: Vec::new(),
            pending: vec![VecDeque::new(); model.alphabet().channels().len()],
            unanswered: 0,
            now: 0,
            weight: 0,
            max_weight: MAX_WEIGHT,
            effort: 0,
            settled: None,
            watch: None,
            shown: RefCell::default(),
        }
    }

    fn outdate(shown: &mut RefCell<Option<(Parts, FxHashSet<Cell>)>>, cells: &[Cell]) {
        shown.get_mut().iter_mut().for_each(|(_, stale)| stale.extend(cells.iter().cloned()));
    }

    /// The pending requests, the oldest first.
    fn pending(&self) -> Vec<&Action> {
        let request = |(group, sent): &(GroupId, Moment)| {
            let history = &self.groups[*group].history;
            &history.requests[history.index_of(*sent) as usize]
        };
        let mut all: Vec<&Request> = self.pending.iter().flatten().map(request).collect();
        all.sort_by_key(|own| own.sent);
        all.into_iter().map(|own| &own.input).collect()
    }

    fn footprint(&self, input: &Action) -> (Vec<Cell>, SmallVec<[GroupId; 2]>) {
        let mut cells = Vec::new();
        self.requests.cells(input, &mut cells);
        let mut groups: SmallVec<[GroupId; 2]> =
            cells.iter().flat_map(|cell| self.cells.owners(cell)).collect();
        groups.sort_unstable();
        groups.dedup();
        (cells, groups)
    }

    fn send(&mut self, channel: ChannelId, input: &Action, coverage: &mut Coverage) -> Result<()> {
        let (cells, mut groups) = self.footprint(input);
        let previous = self.pending[channel].back().copied();
        groups.extend(previous.map(|(group, _)| group).filter(|group| !groups.contains(group)));
        let is_covered = |cell: &Cell| matches!(cell, Cell::Entry(variable, _) if cells.contains(&Cell::Variable(*variable)));
        let new: Vec<Cell> = cells
            .iter()
            .filter(|cell| self.cells.owner(cell).is_none() && !is_covered(cell))
            .cloned()
            .collect();
        let id = match groups[..] {
            [only] if new.is_empty() => only,
            [only] if new.iter().all(|cell| self.cells.owners(cell).next().is_none()) => {
                self.adopt(only, new)
            }
            _ => self.join(&groups, new, coverage)?,
        };
        if self.settled.is_some() {
            return Ok(());
        }
        let (group, effect) = (&mut self.groups[id], self.requests.effect(input, None));
        let previous = previous.map(|(_, sent)| group.history.index_of(sent));
        group.history.push(input, self.now, cells, effect, previous);
        group.writers += usize::from(effect.may_write);
        self.pending[channel].push_back((id, self.now));
        self.unanswered += 1;
        Ok(())
    }

    /// Gives a group cells that none has. Its search goes on as it is.
    fn adopt(&mut self, id: GroupId, cells: Vec<Cell>) -> GroupId {
        self.groups[id].search.change_states(|state| {
            let mut parts = Parts::of(&state);
            cells.iter().for_each(|cell| parts.set(cell, self.cells.known.get(cell)));
            parts.into_state()
        });
        cells.iter().for_each(|cell| self.cells.assign(cell, Some(id)));
        self.groups[id].cells.extend(cells);
        id
    }

    fn remove(&mut self, id: GroupId) -> Group {
        let group = std::mem::take(&mut self.groups[id]);
        group.cells.iter().for_each(|cell| self.cells.assign(cell, None));
        self.weight -= group.search.weight();
        self.vacant.push(id);
        group
    }

    fn add(&mut self, group: Group) -> GroupId {
        let id = self.vacant.pop().unwrap_or(self.groups.len());
        self.groups.resize_with(self.groups.len().max(id + 1), Group::default);
        group.cells.iter().for_each(|cell| self.cells.assign(cell, Some(id)));
        Clients::outdate(&mut self.shown, &group.cells);
        self.weight += group.search.weight();
        self.groups[id] = group;
        id
    }

    fn join(&mut self, ids: &[GroupId], cells: Vec<Cell>, coverage: &mut Coverage) -> Result<GroupId> {
        // The orders of the joined group are all combinations of those that are open, so these should be few.
        for id in ids {
            self.restore(*id, coverage)?;
            if self.settled.is_some() {
                return Ok(*id);
            }
            if let Outcome::Crowded(rank) = self.advance(*id, true, SLICE)? {
                return Err(self.too_many(*id, rank));
            }
        }
        let groups = ids.iter().map(|id| self.remove(*id)).collect();
        let Some(group) = Group::join(groups, cells, &self.cells, coverage, self.rules) else {
            let cause = format!(
                "this request joins {} whose orders are still open",
                count(ids.len(), "group of requests")
            );
            return Err(Error::limit(limit(self.rules.limit).label(cause)));
        };
        let (id, old) = (self.add(group), FxHashSet::from_iter(ids));
        if !ids.is_empty() {
            self.pending
                .iter_mut()
                .flatten()
                .filter(|(own, _)| old.contains(own))
                .for_each(|(own, _)| *own = id);
        }
        Ok(id)
    }

    fn answer(&mut self, (id, sent): (GroupId, Moment), reply: Reply, coverage: &mut Coverage) -> Result<()> {
        let Group { history, writers, .. } = &mut self.groups[id];
        let (index, rank) = (history.index_of(sent), history.len());
        let request = &mut history.requests[index as usize];
        if let Reply::Given(_, meanings) = &reply {
            (request.rank, request.effect) = (rank, self.requests.effect(&request.input, Some(meanings)));
            history.answered.push(index);
        }
        Clients::outdate(&mut self.shown, &request.cells);
        *writers -= usize::from(request.blind_effect.may_write);
        (request.reply, self.unanswered) = (reply, self.unanswered - 1);
        self.explain(id, coverage)?;
        if self.settled.is_none() { self.tidy(id, coverage) } else { Ok(()) }
    }

    /// Makes the search of a group complete again, if it has shed.
    fn restore(&mut self, id: GroupId, coverage: &mut Coverage) -> Result<()> {
        let weight = self.groups[id].search.weight();
        if !self.groups[id].restore(self.rules) {
            return Ok(());
        }
        self.weight = self.weight - weight + self.groups[id].search.weight();
        self.explain(id, coverage)
    }

    fn advance(&mut self, id: GroupId, sweeps: bool, steps: u64) -> Result<Outcome> {
        let group = &mut self.groups[id];
        let before = (group.search.weight(), group.search.steps);
        let outcome = group.advance(sweeps, steps, self.rules);
        self.weight += group.search.weight() - before.0;
        self.effort += group.search.steps - before.1;
        outcome
    }

    /// Finds a witness for all the replies of a group on which no pending request bears.
    fn explain(&mut self, id: GroupId, coverage: &mut Coverage) -> Result<()> {
        let (mut steps, mut stuck, mut best, mut rival) = (FIRST_SLICE, 0, self.groups[id].search.best, None);
        let mut is_sweeping = false;
        loop {
            let slice = steps.min(self.max_weight as u64);
            let outcome = self.advance(id, false, if is_sweeping { 1 } else { slice })?;
            let group = &mut self.groups[id];
            match outcome {
                Outcome::Exhausted | Outcome::Crowded(_) if group.search.reserve.is_some() => {
                    return self.restore(id, coverage);
                }
                Outcome::Exhausted if group.search.effects.is_sampled => return Err(sampled()),
                Outcome::Exhausted => return self.fail(id, self.groups[id].history.len()),
                Outcome::Crowded(rank) => return Err(self.too_many(id, rank)),
                Outcome::Found => group.credit(coverage),
                Outcome::OutOfSteps => {}
            }
            let (is_found, weight) = (outcome == Outcome::Found, group.search.weight());
            let is_heavy = self.weight > self.max_weight && 16 * weight > self.max_weight;
            if is_found && !is_heavy {
                return Ok(());
            }
            (steps, stuck) =
                (SLICE.min(2 * steps), if is_found || group.search.best > best { 0 } else { stuck + slice });
            best = best.max(group.search.best);
            let explained = group.moment_near(group.search.best);
            self.watch.iter().try_for_each(|watch| watch(explained))?;
            // Where orders commute, ruling all out takes a number of steps for each reply that is known to be modest.
            let commutes = is_sweeping || group.search.commutes();
            let replies = u64::from(group.history.len());
            let patience = if commutes { (STUCK_PER_REPLY * replies).clamp(STUCK / 5, STUCK) } else { STUCK };
            let has_hope = group.may_shed() && !is_sweeping && stuck < patience.min(self.max_weight as u64);
            if has_hope {
                if !is_found && !commutes {
                    group.compete(&mut rival, slice, self.rules)?;
                }
                if is_heavy {
                    group.shed(self.rules);
                }
                self.weight = self.weight - weight + group.search.weight();
                if is_found {
                    return Ok(());
                }
            } else if group.search.reserve.is_some() {
                return self.restore(id, coverage);
            } else if is_heavy || is_sweeping || commutes && stuck >= patience {
                is_sweeping |= commutes && stuck >= patience;
                self.settle(id, coverage)?;
                if is_found && self.groups[id].search.best >= self.groups[id].history.decidable() {
                    return Ok(());
                }
            }
        }
    }

    /// Sweeps until it has half the most weight again, and some reply is settled, and forgets those that are closed.
    fn settle(&mut self, id: GroupId, coverage: &mut Coverage) -> Result<()> {
        let (most, slice) =
            (self.groups[id].search.weight() + self.max_weight / 2, SLICE.min(self.max_weight as u64));
        while self.groups[id].search.weight() < most || !self.groups[id].would_forget() {
            match self.advance(id, true, slice)? {
                Outcome::Crowded(rank) => return Err(self.too_many(id, rank)),
                Outcome::OutOfSteps => {}
                _ => break,
            }
        }
        // Otherwise it would begin again at the same place, for ever.
        if self.groups[id].would_forget() {
            self.forget(id, coverage);
        }
        Ok(())
    }

    /// Drops the closed nodes and the settled requests of a group, which keeps its number.
    fn forget(&mut self, id: GroupId, coverage: &mut Coverage) {
        let group = std::mem::take(&mut self.groups[id]);
        let (weight, is_sampled, is_thorough) =
            (group.search.weight(), group.search.effects.is_sampled, group.is_thorough);
        self.groups[id] =
            Group::join(vec![group], Vec::new(), &self.cells, coverage, self.rules).unwrap_or_default();
        (self.groups[id].search.effects.is_sampled, self.groups[id].is_thorough) = (is_sampled, is_thorough);
        self.weight = self.weight - weight + self.groups[id].search.weight();
    }

    /// What a group does now and then, at doubling intervals.
    fn tidy(&mut self, id: GroupId, coverage: &mut Coverage) -> Result<()> {
        let group = &mut self.groups[id];
        let (replies, waiting) = (group.history.len(), group.history.len().saturating_sub(group.search.best));
        if waiting >= FIRST_PROBE.max(group.next_probe) {
            group.next_probe = 2 * waiting;
            let (outcome, search) =
                group.probe(replies, COVERING_SWEEP_STEPS * u64::from(waiting), self.rules)?;
            if outcome == Outcome::Exhausted && search.is_complete() && group.search.is_complete() {
                return self.fail(id, replies);
            }
        }
        let is_drained = replies as usize == group.history.requests.len() && group.search.weight() < 64;
        if replies < group.next_sweep && !is_drained || group.search.reserve.is_some() {
            return Ok(());
        }
        group.next_sweep = 2 * replies;
        let steps = if coverage.total() > 0 { COVERING_SWEEP_STEPS } else { SWEEP_STEPS };
        if self.advance(id, true, steps * (u64::from(replies) + 8))? != Outcome::Found {
            return Ok(());
        }
        self.forget(id, coverage);
        let group = &self.groups[id];
        if !group.search.effects.is_sampled && !matches!(group.cells[..], [Cell::Entry(..)]) {
            self.split(id);
        }
        Ok(())
    }

    fn split(&mut self, id: GroupId) {
        let group = &mut self.groups[id];
        let weight = group.search.weight();
        Clients::outdate(&mut self.shown, &group.cells);
        let free = group.split(&self.cells, self.rules);
        self.weight = self.weight - weight + group.search.weight();
        for (cell, states) in free {
            self.cells.assign(&cell, None);
            self.cells.known.copy([&cell], &states[0]);
            if states.len() > 1 {
                let seeds =
                    states.into_iter().map(|state| Seed { horizon: 0, state, early: SmallVec::new() });
                self.add(Group::new(vec![cell], History::default(), seeds, self.rules));
            }
        }
        if self.groups[id].cells.is_empty() && self.groups[id].history.requests.is_empty() {
            self.remove(id);
        }
    }

    /// No order explains the first `failing` replies of a group.
    fn fail(&mut self, id: GroupId, failing: Rank) -> Result<()> {
        let group = &mut self.groups[id];
        let Wrong { rank, is_exact } = group.first_wrong(failing, self.rules)?;
        let probed =
            (rank > group.search.best).then(|| group.probe(rank + 1, SLICE, self.rules)).transpose()?;
        let search = probed.as_ref().map_or(&group.search, |(_, search)| search);
        let states: indexmap::IndexSet<&State> = search.foremost().take(1_000).collect();
        let request = (
            group.history.at(rank).input.clone(),
            group.cells.clone(),
            states.into_iter().cloned().collect(),
        );
        let moment = group.history.moment(rank);
        self.settled = Some((Settled { verdict: Verdict::Fail, moment, is_exact }, Some(request)));
        Ok(())
    }

    fn too_many(&self, id: GroupId, rank: Rank) -> Error {
        let (moment, in_flight) = self.groups[id].in_flight_at(rank);
        let busiest = format!(
            "the busiest moment is event {} of its run, with {} in flight that bear on each other",
            moment + 1,
            count(in_flight, "request")
        );
        Error::limit(limit(self.rules.limit).help(busiest))
    }
}

fn limit(limit: usize) -> Diagnostic {
    Diagnostic::error(format!("the requests allow more than the limit of {limit} readings"))
        .help("keep fewer requests on the same data unanswered, or raise --max-readings")
}

fn sampled() -> Error {
    let error = Diagnostic::error("cannot tell whether a reply that was not seen would explain the others");
    Error::limit(
        error.help(
            "its values are open and too many to list, and the model keeps them; give them smaller ranges",
        ),
    )
}
