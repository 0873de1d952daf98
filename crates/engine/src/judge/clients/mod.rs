//! Judges many clients of a server that answers each request once: a check of linearizability.
//!
//! It gives the verdicts of `queued` without listing the readings. Requests that share no cell of the state, and do
//! not wait for each other on a channel, are judged apart, each group by a search for one order that fits. Groups are
//! joined when a request needs it, and fall apart again as their requests are settled.

mod cells;
pub mod conflict;
mod effects;
mod group;
mod history;
mod scope;
mod search;

use std::collections::VecDeque;

use cells::{Cells, GroupId, Parts};
use group::{Group, Rules, Wrong};
use history::{History, Moment, Rank, Reply, Request, UNANSWERED};
use rustc_hash::FxHashSet;
use search::{Outcome, Seed};
use smallvec::SmallVec;
use sparring_model::diagnostic::count;
use sparring_model::model::{Cell, Requests};
use sparring_model::{Action, ChannelId, Diagnostic, Error, Event, Model, Result, State};

use super::Verdict;
use crate::coverage::Coverage;

/// Past this weight of all searches, the past is settled whatever that costs.
const MAX_WEIGHT: usize = 500_000;
/// The steps between two looks at that weight.
const SLICE: u64 = 100_000;
/// A search that needs more steps for one reply gets a rival.
const FIRST_SLICE: u64 = 4_000;
/// A search that has come no further in this many steps has probably met a wrong reply, and so must be complete.
const STUCK: u64 = 250_000;
/// Otherwise, settling may take this many steps for each reply. Coverage needs it, and so gets more.
const SWEEP_STEPS: u64 = 8;
const COVERING_SWEEP_STEPS: u64 = 200;
/// A group with this many replies that wait for a pending request is searched without waiting.
const FIRST_PROBE: Rank = 512;
/// A search with pending requests may take this many steps for each reading that the limit allows.
const STEPS_PER_READING: u64 = 30;

/// Why a run has failed.
#[derive(Clone)]
pub struct Settled {
    pub verdict: Verdict,
    pub moment: Moment,
    /// See [`Wrong`].
    pub is_exact: bool,
    /// For a wrong reply: its request, the cells of its group, and some states that the request may have met.
    pub request: Option<(Action, Vec<Cell>, Vec<State>)>,
}

/// Told how many events have been explained, during a long search.
pub type Watch = std::rc::Rc<dyn Fn(u64) -> Result<()>>;

#[derive(Clone)]
pub struct Clients<'m> {
    rules: Rules<'m>,
    requests: &'m dyn Requests,
    cells: Cells,
    groups: Vec<Group>,
    vacant: Vec<GroupId>,
    /// By channel: the pending requests, each as its group and the moment at which it was sent.
    pending: Vec<VecDeque<(GroupId, Moment)>>,
    pub unanswered: usize,
    now: Moment,
    /// Of all searches; and past which they make room.
    weight: usize,
    pub max_weight: usize,
    /// The steps of all searches so far.
    pub effort: u64,
    pub settled: Option<Settled>,
    pub watch: Option<Watch>,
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
        }
    }

    /// A failure may only show once the requests around it are answered, or in [`Clients::catch_up`].
    pub fn observe(&mut self, event: &Event, coverage: &mut Coverage) -> Result<()> {
        let alphabet = self.rules.model.alphabet();
        let verdict = match event {
            Event::Input(input) if input.is_foreign() => Verdict::Inconclusive,
            Event::Input(input) => {
                self.send(alphabet.channel(input), input, coverage).map(|()| Verdict::Pass)?
            }
            Event::Output(meanings) => match self.pending[alphabet.channel(&meanings[0])].pop_front() {
                Some(request) => self
                    .answer(request, Reply::Given(self.now, meanings.clone()), coverage)
                    .map(|()| Verdict::Pass)?,
                None => Verdict::Fail,
            },
            Event::Delta if self.unanswered > 0 => Verdict::Fail,
            Event::Delta => Verdict::Pass,
        };
        if verdict != Verdict::Pass {
            self.settled = Some(Settled { verdict, moment: self.now, is_exact: true, request: None });
        }
        self.now += 1;
        // An earlier reply may have been wrong already.
        if self.settled.is_some() { self.catch_up() } else { Ok(()) }
    }

    pub fn lose(&mut self, channel: ChannelId, coverage: &mut Coverage) -> Result<()> {
        while self.settled.is_none()
            && let Some(request) = self.pending[channel].pop_front()
        {
            self.answer(request, Reply::Lost, coverage)?;
        }
        if self.settled.is_some() { self.catch_up() } else { Ok(()) }
    }

    /// Settles the verdict on the events so far, without waiting for the replies that are pending.
    pub fn catch_up(&mut self) -> Result<()> {
        let mut busy: Vec<GroupId> = self.pending.iter().flatten().map(|(group, _)| *group).collect();
        busy.sort_unstable();
        busy.dedup();
        let steps = STEPS_PER_READING.saturating_mul(self.rules.limit as u64);
        while let Some(id) = busy.pop() {
            let group = &mut self.groups[id];
            let visible =
                group.history.replies_before(self.settled.as_ref().map_or(self.now, |own| own.moment));
            if group.search.best >= visible {
                continue;
            }
            // A failure stands, even if it stays open whether an earlier reply was wrong too.
            let has_failed = self.settled.as_ref().is_some_and(|own| own.verdict == Verdict::Fail);
            match group.probe(visible, if has_failed { SLICE } else { steps }, self.rules)? {
                (Outcome::Found, _) => {}
                _ if group.search.reserve.is_some() => {
                    let later = self.settled.take();
                    self.restore(id, &mut Coverage::default())?;
                    self.settled = self.settled.take().into_iter().chain(later).min_by_key(|own| own.moment);
                    busy.push(id);
                }
                (Outcome::Exhausted, search) if !search.effects.is_sampled => self.fail(id, visible)?,
                _ if has_failed => self.settled.iter_mut().for_each(|own| own.is_exact = false),
                (Outcome::Exhausted, _) => return Err(sampled()),
                (_, search) => return Err(self.too_many(id, search.best)),
            }
        }
        Ok(())
    }

    /// A state that the answered requests may have led to. It costs a look at every group.
    pub fn state(&self) -> State {
        let mut parts = self.cells.known.clone();
        self.groups
            .iter()
            .for_each(|own| own.search.foremost().take(1).for_each(|state| parts.copy(&own.cells, state)));
        parts.into_state()
    }

    /// No event before this one can still turn out to be the first wrong one. It costs a look at each pending request.
    pub fn first_open(&self) -> Moment {
        let groups = self.pending.iter().flatten().map(|(group, _)| &self.groups[*group]);
        let open = groups
            .filter(|own| own.search.best < own.history.len())
            .map(|own| own.history.moment(own.search.best));
        open.chain(self.settled.as_ref().map(|own| own.moment)).min().unwrap_or(self.now)
    }

    pub fn is_idle(&self, channel: ChannelId) -> bool {
        self.pending[channel].is_empty()
    }

    /// The pending requests, the oldest first.
    pub fn pending(&self) -> Vec<&Action> {
        let request = |(group, sent): &(GroupId, Moment)| {
            let history = &self.groups[*group].history;
            &history.requests[history.index_of(*sent) as usize]
        };
        let mut all: Vec<&Request> = self.pending.iter().flatten().map(request).collect();
        all.sort_by_key(|own| own.sent);
        all.into_iter().map(|own| &own.input).collect()
    }

    /// How many pending requests that may write would be judged together with `input`.
    pub fn writers_beside(&self, input: &Action) -> usize {
        let (_, groups) = self.footprint(input);
        groups.into_iter().map(|id| self.groups[id].writers).sum()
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
        let history = &mut group.history;
        let (index, previous) =
            (history.requests.len() as u32, previous.map(|(_, sent)| history.index_of(sent)));
        previous.into_iter().for_each(|previous| history.requests[previous as usize].next = Some(index));
        history.requests.push(Request {
            input: input.clone(),
            sent: self.now,
            reply: Reply::Pending,
            rank: UNANSWERED,
            cells: cells.into(),
            effect,
            blind_effect: effect,
            previous,
            next: None,
            taken: SmallVec::new(),
        });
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
        loop {
            let slice = steps.min(self.max_weight as u64);
            let outcome = self.advance(id, false, slice)?;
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
            let has_hope = group.may_shed() && stuck < STUCK.min(self.max_weight as u64);
            if has_hope {
                if !is_found && !group.search.commutes() {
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
            } else if is_heavy {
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
        self.settled = Some(Settled { verdict: Verdict::Fail, moment, is_exact, request: Some(request) });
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
