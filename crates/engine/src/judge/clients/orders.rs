//! What the judge can ask of [`Clients`].

use rustc_hash::FxHashSet;
use sparring_model::model::Cell;
use sparring_model::{Action, ChannelId, Direction, Event, Result, State};

use super::cells::GroupId;
use super::history::{Moment, Reply};
use super::search::Outcome;
use super::{Clients, SLICE, STEPS_PER_READING, sampled};
use crate::coverage::Coverage;
use crate::judge::explain::{SHOWN, objections};
use crate::judge::many::possibility;
use crate::judge::orders::{Orders, Settled, Watch};
use crate::judge::{Debt, Explanation, Possibility, Verdict};

impl Orders for Clients<'_> {
    fn observe(&mut self, event: &Event, coverage: &mut Coverage) -> Result<()> {
        let alphabet = self.rules.model.alphabet();
        let verdict = match event {
            Event::Input(input) if !self.requests.specifies(input) => Verdict::Inconclusive,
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
            Event::Fault(_) => self.crash(coverage)?,
        };
        if verdict != Verdict::Pass {
            self.settled = Some((Settled { verdict, moment: self.now, is_exact: true }, None));
        }
        self.now += 1;
        // An earlier reply may have been wrong already.
        if self.settled.is_some() { self.catch_up() } else { Ok(()) }
    }

    fn lose(&mut self, channel: ChannelId, coverage: &mut Coverage) -> Result<()> {
        while self.settled.is_none()
            && let Some(request) = self.pending[channel].pop_front()
        {
            self.answer(request, Reply::Lost, coverage)?;
        }
        if self.settled.is_some() { self.catch_up() } else { Ok(()) }
    }

    fn catch_up(&mut self) -> Result<()> {
        let mut busy: Vec<GroupId> = self.pending.iter().flatten().map(|(group, _)| *group).collect();
        busy.sort_unstable();
        busy.dedup();
        let steps = STEPS_PER_READING.saturating_mul(self.rules.limit as u64);
        while let Some(id) = busy.pop() {
            let (settled, group) = (self.settled(), &mut self.groups[id]);
            let visible = group.history.replies_before(settled.map_or(self.now, |own| own.moment));
            if group.search.best >= visible {
                continue;
            }
            // A failure stands, even if it stays open whether an earlier reply was wrong too.
            let has_failed = settled.is_some_and(|own| own.verdict == Verdict::Fail);
            match group.probe(visible, if has_failed { SLICE } else { steps }, self.rules)? {
                (Outcome::Found, _) => {}
                _ if group.search.reserve.is_some() => {
                    let later = self.settled.take();
                    self.restore(id, &mut Coverage::default())?;
                    self.settled =
                        self.settled.take().into_iter().chain(later).min_by_key(|(own, _)| own.moment);
                    busy.push(id);
                }
                (Outcome::Exhausted, search) if !search.effects.is_sampled => self.fail(id, visible)?,
                _ if has_failed => self.settled.iter_mut().for_each(|(own, _)| own.is_exact = false),
                (Outcome::Exhausted, _) => return Err(sampled()),
                (_, search) => return Err(self.too_many(id, search.best)),
            }
        }
        Ok(())
    }

    /// It costs a look at each group that has moved since the last time.
    fn state(&self) -> State {
        let (mut parts, moved) = match self.shown.take() {
            None => (self.cells.known.clone(), FxHashSet::from_iter(0..self.groups.len())),
            Some((mut parts, stale)) => {
                stale.iter().for_each(|cell| parts.set(cell, self.cells.known.get(cell)));
                (parts, stale.iter().flat_map(|cell| self.cells.owners(cell)).collect())
            }
        };
        for own in moved.into_iter().map(|id| &self.groups[id]) {
            own.search.foremost().take(1).for_each(|state| parts.copy(&own.cells, state));
        }
        self.shown.replace(Some((parts.clone(), FxHashSet::default())));
        parts.into_state()
    }

    /// It costs a look at each pending request.
    fn first_open(&self) -> Moment {
        let groups = self.pending.iter().flatten().map(|(group, _)| &self.groups[*group]);
        let open = groups
            .filter(|own| own.search.best < own.history.len())
            .map(|own| own.history.moment(own.search.best));
        open.chain(self.settled().map(|own| own.moment)).min().unwrap_or(self.now)
    }

    fn is_idle(&self, channel: ChannelId) -> bool {
        self.pending[channel].is_empty()
    }

    fn writers_beside(&self, input: &Action) -> usize {
        let (_, groups) = self.footprint(input);
        groups.into_iter().map(|id| self.groups[id].writers).sum()
    }

    fn settled(&self) -> Option<Settled> {
        self.settled.as_ref().map(|(settled, _)| *settled)
    }

    fn explain(&self, event: &Event, explanation: &mut Explanation) -> Result<()> {
        let Some((Settled { verdict, .. }, culprit)) = &self.settled else { return Ok(()) };
        let (model, alphabet) = (self.rules.model, self.rules.model.alphabet());
        let Some((input, cells, states)) = culprit else {
            let (state, has_failed) = (self.state(), *verdict == Verdict::Fail);
            let unread = self.pending().into_iter().map(|own| alphabet.marked(Direction::Input, own));
            let unread: Vec<String> = unread.filter(|_| has_failed).collect();
            let refused = event.meanings().iter().filter(|_| !has_failed);
            explanation.unspecified = (!has_failed).then(|| alphabet.event_text(event));
            explanation.possibilities.push(Possibility {
                state: model.explain().describe(&state),
                updated: Vec::new(),
                allows_silence: unread.is_empty() && has_failed,
                unread,
                allowed: Vec::new(),
                objections: refused.flat_map(|input| objections(model, &state, input)).collect(),
            });
            return Ok(());
        };
        explanation.omitted = states.len().saturating_sub(SHOWN);
        for state in states.iter().take(SHOWN) {
            let mut steps = Vec::new();
            model.after(state, input, &mut steps)?;
            explanation
                .possibilities
                .extend(steps.iter().map(|own| possibility(model, state, &own.target, cells, event)));
        }
        Ok(())
    }

    fn failing_cells(&self) -> Option<&[Cell]> {
        Some(&self.settled.as_ref()?.1.as_ref()?.1)
    }

    fn allows_silence(&mut self) -> Result<bool> {
        Ok(self.unanswered == 0)
    }

    fn unanswered(&self) -> usize {
        self.unanswered
    }

    fn may_speak(&self) -> bool {
        self.unanswered > 0
    }

    fn debt(&mut self) -> Result<Option<Debt>> {
        let input = self
            .pending()
            .first()
            .map(|own| self.rules.model.alphabet().brief(&Event::Input((*own).clone())));
        Ok(input.map(|own| Debt { input: Some(own), output: Some("a reply".to_owned()) }))
    }

    fn presume_read(&mut self) {}

    fn effort(&self) -> u64 {
        self.effort
    }

    fn watch(&mut self, watch: Option<Watch>) {
        self.watch = watch;
    }

    fn limit_weight(&mut self, nodes: usize) {
        self.max_weight = nodes;
    }
}
