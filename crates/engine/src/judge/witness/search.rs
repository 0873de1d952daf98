//! Depth first, with conflict-directed backjumping.
//!
//! Each dead end names the cells that caused it. Backing up, a node tries another move only if that bears on those
//! cells, so a wrong order of two writes is mended without trying the orders of all the unrelated ones since.

use std::collections::VecDeque;
use std::rc::Rc;

use sparring_model::model::{Cell, Footprint};
use sparring_model::{ChannelId, Diagnostic, Error, Result, State};

use super::log::{At, Item, Place};
use super::movers::Movers;
use super::nogoods::{Nogoods, Reason};
use super::trial::{Goal, Mismatch, Mover, Node, Scope, Trial};
use crate::semantics::StateSet;

/// How many mismatches are kept for an explanation.
const MISMATCHES: usize = 64;

struct Frame {
    place: Rc<Place>,
    state: State,
    movers: Movers,
    /// How many of them have been begun.
    begun: usize,
    attempt: Option<Attempt>,
    reason: Reason,
    /// Whether it has had more than one child, and whether it has looked for a read that fits.
    has_branched: bool,
    has_read: bool,
    /// How many frames below it are at the same place, which only spontaneous moves allow. The lowest of those
    /// stands for all, and has the states that they have met.
    above: usize,
    met: Option<Box<StateSet>>,
}

/// The move that a frame is trying.
struct Attempt {
    mover: Mover,
    trial: Box<Trial>,
    reason: Reason,
    /// Whether no other move can succeed where this one fails.
    is_dominant: bool,
}

/// What outlasts a search, for the next one on the same log.
#[derive(Default)]
pub struct Lessons {
    nogoods: Nogoods,
    /// The latest.
    pub mismatches: VecDeque<Mismatch>,
    pub steps: u64,
}

pub enum Outcome {
    Found,
    /// A trace of the entries before `end` meets this input in this state.
    Refused {
        input: At,
        state: State,
        end: At,
    },
    Exhausted(Reason),
    OutOfSteps,
}

pub struct Search {
    roots: Vec<Node>,
    stack: VecDeque<Frame>,
    /// How many frames were dropped from the bottom. It then proves nothing but a witness.
    pub shed: usize,
    /// The lowest frame that has spoken on each channel past the end of the log, by height.
    peeks: Vec<(usize, ChannelId)>,
    /// Why the roots so far have failed.
    reason: Reason,
    /// The node that has come furthest.
    pub best: (Rc<Place>, State),
    /// The most nogoods, and states at one place.
    capacity: usize,
}

/// What a transition does can only depend on what it reads.
fn blame(reason: &mut Reason, footprint: Option<&Footprint>) {
    footprint
        .into_iter()
        .flat_map(|own| &own.uses)
        .filter(|own| own.reads)
        .for_each(|own| reason.add(&own.cell));
}

fn is_involved(footprint: Option<&Footprint>, reason: &Reason) -> bool {
    footprint.is_some_and(|own| own.written().any(|cell| reason.overlaps(cell)))
}

impl Search {
    /// `roots` must not be empty.
    pub fn new(roots: Vec<Node>, capacity: usize) -> Search {
        let best = (Rc::new(roots[0].place.clone()), roots[0].state.clone());
        Search {
            roots,
            stack: VecDeque::new(),
            shed: 0,
            peeks: Vec::new(),
            reason: Reason::default(),
            best,
            capacity,
        }
    }

    pub fn height(&self) -> usize {
        self.stack.len()
    }

    /// The node from which it goes on.
    pub fn tip(&self) -> (&Place, &State) {
        self.stack.back().map_or((&self.best.0, &self.best.1), |own| (&own.place, &own.state))
    }

    /// Whether it may have outputs in flight.
    pub fn has_peeked(&self) -> bool {
        !self.peeks.is_empty()
    }

    /// The highest node that no later entry can take back, less `margin` frames.
    pub fn firm(&self, margin: usize) -> Option<Node> {
        let height =
            self.peeks.first().map_or(self.stack.len().checked_sub(1)?, |(height, _)| height - self.shed);
        let frame = &self.stack[height.saturating_sub(margin)];
        Some(Node { place: Place::clone(&frame.place), state: frame.state.clone() })
    }

    /// Takes back what has rested on `channel`, or with `None` on any, having no further entry.
    pub fn hear(&mut self, channel: Option<ChannelId>) {
        if let Some((height, _)) =
            self.peeks.iter().find(|(_, own)| channel.is_none_or(|channel| channel == *own))
        {
            let height = height - self.shed;
            self.reopen(height - self.stack[height].above);
        }
    }

    fn reopen(&mut self, height: usize) {
        self.stack.truncate(height + 1);
        self.peeks.retain(|(own, _)| own - self.shed < height);
        let frame = &mut self.stack[height];
        (frame.begun, frame.attempt, frame.reason, frame.has_read, frame.met) = Default::default();
        frame.movers.clear();
    }

    /// Drops the lowest frames, down to `kept` if no later entry can take them back. Gives the first entry still needed.
    pub fn shed(&mut self, kept: usize) -> At {
        let firm = self.peeks.first().map_or(usize::MAX, |(height, _)| height - self.shed);
        let count = self.stack.len().saturating_sub(kept.max(1)).min(firm);
        let count = count - self.stack[count].above;
        self.stack.drain(..count);
        self.shed += count;
        if count > 0 {
            self.roots.clear();
        }
        let place = &self.stack[0].place;
        place.unread.first().copied().unwrap_or(place.horizon)
    }

    /// Goes on until a horizon has reached `goal`, or `lessons` has counted up to `until_step`.
    pub fn run(
        &mut self,
        scope: &Scope,
        goal: At,
        until_step: u64,
        lessons: &mut Lessons,
    ) -> Result<Outcome> {
        loop {
            let Some(frame) = self.stack.back_mut() else {
                let Some(mut root) = self.roots.pop() else {
                    return Ok(Outcome::Exhausted(self.reason.clone()));
                };
                scope.log.advance(&mut root.place, scope.end);
                match self.enter(root, scope, lessons)? {
                    Some(outcome) => return Ok(outcome),
                    None => continue,
                }
            };
            if frame.begun == 0 && frame.attempt.is_none() && frame.movers.is_empty() {
                // The log may have grown since it was made.
                let horizon = frame.place.horizon;
                if horizon < scope.end_for(&frame.place) && matches!(scope.log.item(horizon), Item::Input(_))
                {
                    scope.log.advance(Rc::make_mut(&mut frame.place), scope.end);
                }
                if scope.goal == Goal::Witness && frame.place.horizon >= goal {
                    return Ok(Outcome::Found);
                }
                frame.reason.latest = frame.place.horizon.min(scope.end.saturating_sub(1));
                frame.movers = scope.first_movers(&frame.place);
                if scope.goal != Goal::Witness {
                    scope.add_suspects(&mut frame.movers, &frame.place, &frame.state, &mut frame.reason)?;
                }
                if frame.movers.is_empty() {
                    self.retreat(scope, lessons);
                    continue;
                }
            }
            if lessons.steps >= until_step {
                return Ok(Outcome::OutOfSteps);
            }
            if let Some(child) = frame.attempt.as_mut().and_then(|own| own.trial.children.pop()) {
                if let Some(outcome) = self.enter(child, scope, lessons)? {
                    return Ok(outcome);
                }
                continue;
            }
            if let Some(attempt) = frame.attempt.take() {
                frame.conclude(attempt, scope);
            }
            if frame.begun < frame.movers.len() {
                self.begin(scope, lessons)?;
            } else {
                self.retreat(scope, lessons);
            }
        }
    }

    /// Tries the next move of the top frame, or instead a read that it might spoil.
    fn begin(&mut self, scope: &Scope, lessons: &mut Lessons) -> Result<()> {
        let height = self.shed + self.stack.len() - 1;
        let Some(frame) = self.stack.back_mut() else { return Ok(()) };
        let (mut mover, place) = (frame.movers[frame.begun], &*frame.place);
        let mut is_dominant = matches!(mover, Mover::Input(at) if scope.only_reads(at, place));
        let mut try_move = |mover| {
            lessons.steps += 1;
            scope.try_move(mover, place, &frame.state)
        };
        let mut trial = None;
        // It is rare for a later writer to have other readers than the first.
        if let Some(footprint) = scope.footprint(mover, place).filter(|_| !is_dominant && !frame.has_read) {
            for reader in scope.readers(place, footprint).into_iter().map(Mover::Input) {
                frame.has_read = true;
                let own = try_move(reader)?;
                if own.children.iter().any(|child| child.place.cut == place.cut) {
                    (mover, is_dominant, trial) = (reader, true, Some(own));
                    break;
                }
            }
        }
        let mut trial = trial.map_or_else(|| try_move(mover), Ok)?;
        is_dominant &= trial.children.iter().any(|child| child.place.cut == place.cut);
        if mover == Mover::Spontaneous && trial.children.len() > 1 {
            // The last is tried first: one that gets further, or after which the move that was stuck succeeds.
            let mut keyed = Vec::new();
            for child in trial.children.drain(..) {
                let stuck =
                    Some(frame.movers[0]).filter(|own| *own != mover && child.place.horizon == place.horizon);
                let trial = stuck.map(|own| scope.try_move(own, &child.place, &child.state)).transpose()?;
                lessons.steps += 1;
                keyed.push(((child.place.horizon, trial.is_some_and(|own| !own.children.is_empty())), child));
            }
            keyed.sort_by_key(|(key, _)| *key);
            trial.children.extend(keyed.into_iter().map(|(_, child)| child));
        }

        let mut reason = Reason::default();
        (reason.latest, reason.is_sampled) = (trial.latest, trial.is_sampled);
        let footprint = scope.footprint(mover, place);
        if !is_dominant && (trial.has_failed || !matches!(mover, Mover::Input(_))) {
            blame(&mut reason, footprint);
        }
        for used in footprint.into_iter().flat_map(|own| &own.uses).filter(|own| own.shapes) {
            // Such a table, say of subscribers, seldom differs between two orders. Naming it whole keeps reasons short.
            let is_table = |variable| {
                footprint.is_some_and(|own| own.written().all(|cell| cell.variable() != Some(variable)))
            };
            match used.cell {
                Cell::Entry(variable, _) if is_table(variable) => reason.add(&Cell::Variable(variable)),
                ref cell => reason.add(cell),
            }
        }
        for channel in &trial.peeked {
            if self.peeks.iter().all(|(_, own)| own != channel) {
                self.peeks.push((height, *channel));
            }
        }
        if let Some(mismatch) = trial.mismatch.take().filter(|own| own.at >= self.best.0.horizon) {
            lessons.mismatches.truncate(MISMATCHES);
            lessons.mismatches.push_front(mismatch);
        }
        frame.has_branched |= frame.begun > 0 || trial.children.len() > 1;
        frame.begun += 1;
        frame.attempt = Some(Attempt { mover, trial: Box::new(trial), reason, is_dominant });
        Ok(())
    }

    /// Makes `node` the top frame, unless it is known to fail. `Some` if that ends the search.
    fn enter(&mut self, node: Node, scope: &Scope, lessons: &mut Lessons) -> Result<Option<Outcome>> {
        let Node { place, state } = node;
        if scope.goal != Goal::Witness {
            let (parent, mut reason) = (self.stack.back(), Reason::default());
            let before = parent.map(|own| {
                (
                    &*own.place,
                    own.attempt.as_ref().and_then(|attempt| scope.footprint(attempt.mover, &own.place)),
                )
            });
            if let Some(input) = scope.refused(&place, &state, before, &mut reason)? {
                return Ok(Some(Outcome::Refused { input, state, end: self.last_needed().max(input) + 1 }));
            }
            self.absorb(reason, scope);
        }
        let above = self.stack.back().filter(|own| *own.place == place).map_or(0, |own| own.above + 1);
        if above > 0 {
            let lowest = self.stack.len() - above;
            let lowest = &mut self.stack[lowest];
            let met = lowest.met.get_or_insert_with(|| Box::new(StateSet::from_iter([lowest.state.clone()])));
            if !met.insert(state.clone()) {
                return Ok(None);
            } else if met.len() > self.capacity {
                return Err(Error::limit(Diagnostic::error(format!(
                    "steps that need no input reach more than the limit of {} states",
                    self.capacity
                ))));
            }
        }
        // Only the search for a witness shares its lessons with those on other lengths of the log.
        let end = if scope.goal == Goal::Witness { scope.end } else { At::MAX };
        if let Some(reason) = lessons.nogoods.find(&place, &state, end) {
            self.absorb(reason, scope);
            return Ok(None);
        }
        let place = Rc::new(place);
        if place.horizon >= self.best.0.horizon {
            self.best = (place.clone(), state.clone());
        }
        let (movers, begun, attempt, reason, has_branched, has_read, met) = Default::default();
        self.stack.push_back(Frame {
            place,
            state,
            movers,
            begun,
            attempt,
            reason,
            has_branched,
            has_read,
            above,
            met,
        });
        Ok(None)
    }

    /// The last input, silence or loss that the present trace has taken. Its later outputs could be in flight.
    fn last_needed(&self) -> At {
        let taken = self.stack.iter().filter_map(|frame| match frame.attempt.as_ref()?.mover {
            Mover::Input(at) => Some(at),
            Mover::Barrier => Some(frame.place.horizon),
            Mover::Spontaneous => None,
        });
        taken.max().unwrap_or(0)
    }

    /// Notes why a child of the top frame has failed.
    fn absorb(&mut self, mut reason: Reason, scope: &Scope) {
        let Some(Frame { attempt: Some(attempt), place, .. }) = self.stack.back_mut() else {
            return self.reason.merge(reason);
        };
        let footprint = scope.footprint(attempt.mover, place).filter(|_| !attempt.is_dominant);
        if is_involved(footprint, &reason) {
            blame(&mut reason, footprint);
        }
        attempt.reason.merge(reason);
    }

    /// Drops the top frame, which has failed.
    fn retreat(&mut self, scope: &Scope, lessons: &mut Lessons) {
        let Some(Frame { place, state, reason, has_branched, above, .. }) = self.stack.pop_back() else {
            return;
        };
        let height = self.shed + self.stack.len();
        while self.peeks.pop_if(|(own, _)| *own >= height).is_some() {}
        // A node with one child fails as fast as that does, so most need not be remembered.
        let parent = self.stack.back().and_then(|own| Some((own.attempt.as_ref()?.mover, &own.place)));
        let footprint = parent.and_then(|(mover, place)| scope.footprint(mover, place));
        if above == 0 && (has_branched || is_involved(footprint, &reason)) {
            lessons.nogoods.learn(&place, &state, &reason, self.capacity);
        }
        self.absorb(reason, scope);
    }
}

impl Frame {
    /// After a move has failed: enlists those that could have made a difference to it.
    fn conclude(&mut self, Attempt { mover, trial, reason, is_dominant }: Attempt, scope: &Scope) {
        let (movers, place) = (&mut self.movers, &*self.place);
        if is_dominant {
            self.begun = movers.len();
        } else {
            if let Some(footprint) = scope.footprint(mover, place) {
                scope.add_rivals(movers, place, footprint, &reason);
            }
            trial.looked.iter().for_each(|at| scope.add_givers(movers, place, *at));
            trial.switched.iter().for_each(|channel| scope.add_pushers(movers, place, *channel));
        }
        self.reason.merge(reason);
    }
}
