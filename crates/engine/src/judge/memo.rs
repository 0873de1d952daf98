//! Numbers for the states and events that the judge meets, and what the model has said about them.
//!
//! Many readings share a state, and each event tries them again, so most questions come more than once.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use sparring_model::model::clock::{Clock, Side, Timestamp};
use sparring_model::{Action, ChannelSet, Event, Model, Result, State, Step, TransitionId};

use super::time::Watch;
use crate::semantics::{Answer, Budget, Semantics};

/// The weight at which it is cleared, in about words of memory. A memo that fits the cache is the fastest.
const CAPACITY: usize = 1 << 16;
const ENTRY: usize = 8;
/// Past this weight, which counts small shared parts each time, new states are measured against the budget.
const HEAVY: usize = 1 << 20;
/// The budget is that of a search with this many states.
const BUDGETED_STATES: usize = 1_000_000;

pub type StateId = u32;
/// An input, or the meanings of an output.
pub type Letter = u32;

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub target: StateId,
    pub completes: Option<TransitionId>,
}

type Span = (u32, u32);

fn range((start, end): Span) -> Range<usize> {
    start as usize..end as usize
}

#[derive(Clone, Default)]
struct Facts {
    listens: Cell<Option<bool>>,
    channels: Cell<Option<ChannelSet>>,
    may_rest: Option<bool>,
    /// The state from which a step has last led here.
    came_from: Option<StateId>,
    internal: Option<Span>,
    /// With the channels on which they are only a sample.
    outputs: Option<(Span, ChannelSet)>,
}

pub struct Memo<'m> {
    pub semantics: Semantics<'m>,
    states: IndexSet<State, FxBuildHasher>,
    facts: Vec<Facts>,
    letters: IndexSet<Event, FxBuildHasher>,
    /// With time, the letters instead. All that the model has said holds for one time of the watch.
    stamped: IndexSet<(Event, Timestamp), FxBuildHasher>,
    pub clock: Option<&'m dyn Clock>,
    pub watch: Watch,
    after: FxHashMap<(StateId, Letter), Span>,
    edges: Vec<Edge>,
    /// Each with its channel.
    outputs: Vec<(u16, Edge)>,
    steps: Vec<Step>,
    weight: usize,
    capacity: usize,
    budget: Budget,
}

/// What the numbers of a memo meant before it was cleared.
pub struct Former {
    states: Vec<State>,
    facts: Vec<Facts>,
    letters: Vec<Event>,
    stamped: Vec<(Event, Timestamp)>,
}

/// Where the transition began that `id` is in the middle of.
fn origin(facts: &[Facts], id: StateId, is_named: impl Fn(StateId) -> bool) -> Option<StateId> {
    let earlier = std::iter::successors(Some(id), |id| facts[*id as usize].came_from);
    earlier.take(facts.len()).find(|id| is_named(*id)).filter(|origin| *origin != id)
}

impl<'m> Memo<'m> {
    pub fn new(model: &'m dyn Model) -> Memo<'m> {
        let (states, facts, letters, after, edges, outputs, steps) = Default::default();
        let semantics = Semantics::new(model);
        Memo {
            semantics,
            states,
            facts,
            letters,
            stamped: IndexSet::default(),
            clock: model.capabilities().clock,
            watch: Watch::default(),
            after,
            edges,
            outputs,
            steps,
            weight: 0,
            capacity: CAPACITY,
            budget: Budget::for_states(BUDGETED_STATES),
        }
    }

    pub fn model(&self) -> &'m dyn Model {
        self.semantics.model
    }

    pub fn is_full(&self) -> bool {
        self.weight + self.edges.len() + 2 * self.after.len() > self.capacity || self.budget.is_half_spent()
    }

    /// Forgets everything. `keep` must give each number that is still in use a new one.
    pub fn clear(&mut self, keep: impl FnOnce(&mut Memo, &Former)) {
        let former = Former {
            states: self.states.drain(..).collect(),
            facts: self.facts.drain(..).collect(),
            letters: self.letters.drain(..).collect(),
            stamped: self.stamped.drain(..).collect(),
        };
        self.after.clear();
        self.edges.clear();
        self.outputs.clear();
        (self.weight, self.budget) = (0, Budget::for_states(BUDGETED_STATES));
        keep(self, &former);
        self.capacity = CAPACITY + 4 * self.weight;
    }

    pub fn keep_state(&mut self, former: &Former, id: &mut StateId) {
        let named = self.model().structure().state_count();
        let origin = origin(&former.facts, *id, |id| (former.states[id as usize].location as usize) < named);
        let origin = origin.map(|origin| self.number(former.states[origin as usize].clone()));
        *id = self.number(former.states[*id as usize].clone());
        self.facts[*id as usize].came_from = origin;
    }

    /// For a point inside a transition: the state that its guard saw.
    pub fn origin(&self, id: StateId) -> Option<&State> {
        let named = self.model().structure().state_count();
        origin(&self.facts, id, |id| (self.state(id).location as usize) < named).map(|id| self.state(id))
    }

    pub fn keep_letter(&mut self, former: &Former, letter: &mut Letter) {
        *letter = match former.stamped.get(*letter as usize) {
            Some((event, stamp)) => self.stamped_letter(event, *stamp),
            None => self.letter(&former.letters[*letter as usize]),
        };
    }

    pub fn is_named(&self, id: StateId) -> bool {
        (self.state(id).location as usize) < self.model().structure().state_count()
    }

    /// For a state that has come about as `like` has.
    pub fn number_like(&mut self, state: State, like: StateId) -> StateId {
        let id = self.number(state);
        self.facts[id as usize].came_from = self.facts[like as usize].came_from.filter(|own| *own != id);
        id
    }

    /// With time, a definite state that `state` may be now.
    pub fn estimate(&self, state: &State, side: Side) -> State {
        self.clock.map_or_else(|| state.clone(), |clock| clock.estimate(state, side, self.watch.now))
    }

    /// With time, the state is given the window of `event`, or else that of a step which no event shows.
    #[inline]
    fn ready(&self, id: StateId, event: Option<(&Event, Timestamp)>) -> Cow<'_, State> {
        match self.clock {
            Some(clock) => Cow::Owned(clock.within(self.state(id), self.watch.window(event))),
            None => Cow::Borrowed(self.state(id)),
        }
    }

    fn ready_for(&self, id: StateId, letter: Letter) -> Cow<'_, State> {
        self.ready(id, self.stamped.get_index(letter as usize).map(|(event, stamp)| (event, *stamp)))
    }

    /// Without time, every letter has the same.
    pub fn timestamp(&self, letter: Letter) -> Timestamp {
        self.stamped.get_index(letter as usize).map(|(_, stamp)| *stamp).unwrap_or_default()
    }

    pub fn stamped_letter(&mut self, event: &Event, stamp: Timestamp) -> Letter {
        match self.clock {
            Some(_) => self.stamped.insert_full((event.clone(), stamp)).0 as Letter,
            None => self.letter(event),
        }
    }

    pub fn number(&mut self, state: State) -> StateId {
        let weight = ENTRY + state.variables.weight() + state.locals.weight();
        let (id, is_new) = self.states.insert_full(state);
        if is_new {
            self.facts.push(Facts::default());
            self.weight += weight;
        }
        id as StateId
    }

    pub fn letter(&mut self, event: &Event) -> Letter {
        if self.clock.is_some() {
            return self.stamped_letter(event, self.watch.stamp.unwrap_or_default());
        }
        let (letter, is_new) = self.letters.insert_full(event.clone());
        if is_new {
            self.weight += ENTRY + event.action().map_or(0, |(_, action)| action.weight());
        }
        letter as Letter
    }

    pub fn state(&self, id: StateId) -> &State {
        &self.states[id as usize]
    }

    pub fn event(&self, letter: Letter) -> &Event {
        self.letters.get_index(letter as usize).unwrap_or_else(|| &self.stamped[letter as usize].0)
    }

    pub fn actions(&self, letter: Letter) -> &[Action] {
        self.event(letter).meanings()
    }

    pub fn listens(&self, id: StateId) -> bool {
        let known = &self.facts[id as usize].listens;
        known.get().unwrap_or_else(|| {
            known.set(Some(self.model().listens(self.state(id))));
            self.listens(id)
        })
    }

    /// See [`Model::output_channels`].
    pub fn channels(&self, id: StateId) -> Result<ChannelSet> {
        let known = &self.facts[id as usize].channels;
        if let Some(channels) = known.get() {
            return Ok(channels);
        }
        self.model().output_channels(self.state(id)).inspect(|channels| known.set(Some(*channels)))
    }

    pub fn edge(&mut self, from: StateId, step: Step) -> Result<Edge> {
        let known = self.states.len();
        let target = self.number(step.target);
        if self.weight > HEAVY && self.states.len() > known {
            self.budget.keep(&self.states[target as usize], &self.states[from as usize]);
            self.budget.check(|| "the states that the model may be in".to_owned())?;
        }
        Ok(Edge { target, completes: step.completes })
    }

    /// Stores the steps that `list` gives.
    fn store(
        &mut self,
        from: StateId,
        list: impl FnOnce(&Self, &mut Vec<Step>) -> Result<()>,
    ) -> Result<Span> {
        let (start, mut steps) = (self.edges.len() as u32, std::mem::take(&mut self.steps));
        list(self, &mut steps)?;
        for step in steps.drain(..) {
            let edge = self.edge(from, step)?;
            self.edges.push(edge);
        }
        self.steps = steps;
        Ok((start, self.edges.len() as u32))
    }

    pub fn internal(&mut self, id: StateId) -> Result<&[Edge]> {
        let span = match self.facts[id as usize].internal {
            Some(span) => span,
            None => {
                let span =
                    self.store(id, |memo, steps| memo.model().internal(&memo.ready(id, None), steps))?;
                *self.facts[id as usize].internal.insert(span)
            }
        };
        let edges = &self.edges[range(span)];
        edges.iter().for_each(|edge| self.facts[edge.target as usize].came_from = Some(id));
        Ok(edges)
    }

    pub fn after(&mut self, id: StateId, letter: Letter) -> Result<&[Edge]> {
        let span = match self.after.get(&(id, letter)) {
            Some(span) => *span,
            None => {
                let span = self.store(id, |memo, steps| {
                    let (state, mut actions) = (memo.ready_for(id, letter), memo.actions(letter).iter());
                    actions.try_for_each(|action| memo.model().after(&state, action, steps))
                })?;
                self.after.insert((id, letter), span);
                span
            }
        };
        let edges = &self.edges[range(span)];
        edges.iter().for_each(|edge| self.facts[edge.target as usize].came_from = Some(id));
        Ok(edges)
    }

    /// See [`Semantics::outputs`].
    pub fn outputs(&mut self, id: StateId) -> Result<(&[(u16, Edge)], ChannelSet)> {
        let (span, unlisted) = match self.facts[id as usize].outputs {
            Some(known) => known,
            None => {
                let timed = self.clock.map(|_| self.ready(id, None).into_owned());
                let (offers, unlisted) =
                    self.semantics.outputs(timed.as_ref().unwrap_or(&self.states[id as usize]))?;
                let start = self.outputs.len() as u32;
                self.weight += 2 * offers.len();
                for offer in offers {
                    let output =
                        (self.model().alphabet().channel(&offer.action) as u16, self.edge(id, offer.step)?);
                    self.facts[output.1.target as usize].came_from = Some(id);
                    self.outputs.push(output);
                }
                *self.facts[id as usize].outputs.insert(((start, self.outputs.len() as u32), unlisted))
            }
        };
        Ok((&self.outputs[range(span)], unlisted))
    }

    /// See [`Semantics::refuses`]. With time, whether it does so at some moment at which it may rest.
    pub fn refuses(&mut self, id: StateId, input: Letter) -> Result<bool> {
        if let Some(clock) = self.clock {
            return clock.strands(&self.ready_for(id, input), &self.actions(input)[0]);
        }
        if self.listens(id) && !self.after(id, input)?.is_empty() {
            return Ok(false);
        }
        Ok(self.internal(id)?.is_empty()
            || self
                .semantics
                .refuses(&self.states[id as usize], &self.letters[input as usize].meanings()[0])?)
    }

    /// See [`Semantics::may_rest`].
    pub fn may_rest(&mut self, id: StateId) -> Result<bool> {
        if let Some(known) = self.facts[id as usize].may_rest {
            return Ok(known);
        }
        let may_rest = match self.clock {
            Some(clock) => self.timed_silence(clock, &self.ready(id, None), &mut Vec::new())? != Answer::No,
            None => self.semantics.may_rest(&self.states[id as usize])?,
        };
        Ok(*self.facts[id as usize].may_rest.insert(may_rest))
    }

    fn timed_silence(&self, clock: &dyn Clock, state: &State, out: &mut Vec<Step>) -> Result<Answer> {
        self.model().stated_silence(state, out)?;
        let is_certain = !out.is_empty() | clock.rest(state, out)?;
        Ok(match (out.is_empty(), is_certain) {
            (true, _) => Answer::No,
            (false, true) => Answer::Yes,
            (false, false) => Answer::Unknown,
        })
    }

    /// See [`Semantics::silence`].
    pub fn silence(&mut self, id: StateId) -> Result<(Answer, Vec<Edge>)> {
        let mut steps = Vec::new();
        let answer = match self.clock.zip(self.watch.stamp) {
            Some((clock, stamp)) => {
                self.timed_silence(clock, &self.ready(id, Some((&Event::Delta, stamp))), &mut steps)?
            }
            None => self.semantics.silence(&self.states[id as usize], &mut steps)?,
        };
        Ok((answer, steps.into_iter().map(|step| self.edge(id, step)).collect::<Result<_>>()?))
    }
}
