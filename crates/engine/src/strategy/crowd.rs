//! Keeps many clients busy: now spread over the keys, and now all on one.
//!
//! Requests that only read cost the judge little. Those that may write the same data multiply its orders, so the number
//! of them in flight follows what the judge has lately had to spend.

use rand::Rng;
use sparring_model::action::Route;
use sparring_model::model::{Acceptance, Cell, Footprints};
use sparring_model::{Action, Chooser, Direction, Event, Model, Result, State, Type, Value};

use super::rehearsal::{SHORT_LIST, rehearse};
use super::{Move, Strategy, Timing};
use crate::faults::Tally;
use crate::judge::JudgeView;

/// The inputs of one phase, at least and for each request in flight.
const PHASE: usize = 60;
const PHASE_PER_REQUEST: usize = 6;
/// The moves that the other strategy gets between two phases, while it has something to gain.
const TURN: usize = 150;
/// With pushes or `tau`, only the readings tell it enough. They end with the first crowd, so its turn comes before that.
const LONG_TURN: usize = 1_000;
/// The judge's steps for each input, below which one more writer is allowed, and above which half as many.
const CHEAP: u64 = 30;
const DEAR: u64 = 120;
/// With pushes or `tau`, the judge's cost rises too suddenly to follow, so this many writers are the most.
const MOST_PUSHING: usize = 3;
/// How many inputs may race to add to a longer list, until a reply shows a whole list.
const MOST_UNREAD: usize = 3;
/// The most inputs that are drawn for one move.
const DRAWS: usize = 12;

pub struct Crowd<'m> {
    model: &'m dyn Model,
    footprints: &'m dyn Footprints,
    /// For coverage and faults.
    other: Option<Box<dyn Strategy + 'm>>,
    chooser: Chooser,
    max_unanswered: usize,
    /// The state from which inputs are drawn, and those that are left of the last draw.
    state: State,
    drawn: Vec<Action>,
    /// The requests in flight that this phase aims for, and the writers among them on the same data.
    depth: usize,
    writers: usize,
    /// In a phase on one key: that, once it is chosen.
    hot: Option<Option<Value>>,
    /// The inputs left of this phase, and the moves left of the other's turn.
    left: usize,
    turn: usize,
    /// The inputs of this phase, and the judge's effort at its start.
    sent: u64,
    effort: u64,
    phases: u32,
    /// The inputs that have raced to add to a long list since a reply has shown one.
    unread: usize,
    /// Whether the other strategy keeps getting turns, since it tries what this one does not.
    pub takes_turns: bool,
}

impl<'m> Crowd<'m> {
    pub fn new(
        model: &'m dyn Model,
        footprints: &'m dyn Footprints,
        other: Option<Box<dyn Strategy + 'm>>,
        seed: u64,
        max_unanswered: usize,
    ) -> Crowd<'m> {
        Crowd {
            model,
            footprints,
            other,
            chooser: Chooser::new(seed ^ 0xC20D, 1, 1).plain(),
            max_unanswered,
            state: model.initial(),
            drawn: Vec::new(),
            depth: 1,
            writers: 2,
            hot: None,
            left: 0,
            turn: 0,
            sent: 0,
            effort: 0,
            phases: 0,
            unread: 0,
            takes_turns: false,
        }
    }

    fn has_work(&self, judge: &JudgeView) -> bool {
        let (covered, total) = judge.coverage.progress();
        self.other.as_ref().is_some_and(|other| {
            covered < total && !other.is_exhausted() || other.faults().is_some_and(|tally| !tally.done)
        })
    }

    fn next_phase(&mut self, judge: &mut JudgeView) -> Result<()> {
        match (judge.effort() - self.effort).checked_div(std::mem::take(&mut self.sent)) {
            Some(DEAR..) => self.writers = self.writers.div_ceil(2),
            // A phase that is spread over many keys says nothing of what one key can bear.
            Some(..CHEAP) if self.hot.is_some() => {
                let most = self.model.capabilities().requests.map_or(MOST_PUSHING, |_| self.max_unanswered);
                self.writers = (self.writers + 1).min(most);
            }
            _ => {}
        }
        (self.effort, self.phases) = (judge.effort(), self.phases + 1);
        let is_full = self.phases <= 2 || self.chooser.chance(0.75);
        self.depth = if is_full {
            self.max_unanswered
        } else {
            self.chooser.random.random_range(1..=self.max_unanswered)
        };
        self.hot = self.phases.is_multiple_of(2).then_some(None);
        self.left = PHASE + PHASE_PER_REQUEST * self.depth;
        let has_work = self.has_work(judge) || self.takes_turns && self.phases.is_multiple_of(3);
        self.turn = match (self.model.capabilities().requests, judge.is_searching()) {
            (Some(_), _) if has_work && self.phases > 1 => TURN,
            (None, false) if has_work => LONG_TURN,
            _ => 0,
        };
        self.state = judge.outlook()?.ahead.pop().unwrap_or_else(|| self.model.initial());
        Ok(())
    }

    /// The length of the list that `input` adds to, or 0. Only then is the present state worth looking up.
    fn appended(&mut self, input: &Action, judge: &mut JudgeView) -> Result<usize> {
        let rehearsed = |own: &mut Self| {
            rehearse(own.model, &own.state, input, &mut own.chooser)
                .ok()
                .flatten()
                .map_or(0, |own| own.appended)
        };
        if rehearsed(self) == 0 {
            return Ok(0);
        }
        if let Some(state) = judge.outlook()?.ahead.pop() {
            self.state = state;
        }
        Ok(rehearsed(self))
    }

    /// Whether the judge can afford this write beside those in flight. If so, it is counted as sent.
    fn affords(&mut self, input: &Action, judge: &mut JudgeView) -> Result<bool> {
        let beside = judge.writers_beside(input);
        if beside == 0 || beside >= self.writers {
            return Ok(beside < self.writers);
        }
        let appended = self.appended(input, judge)?;
        let is_long = appended > 0 && appended + beside > SHORT_LIST;
        self.unread += usize::from(is_long);
        Ok(!is_long || self.unread <= MOST_UNREAD)
    }

    /// It gives an input another key and client, so the model may not specify the result.
    fn draw(&mut self, judge: &JudgeView) -> Result<Option<Action>> {
        if self.drawn.is_empty() {
            let mut offers = Vec::new();
            self.model.offers(&self.state, Direction::Input, &mut self.chooser, &mut offers)?;
            let heaviest = offers.iter().map(|offer| offer.step.weight).fold(0.0, f32::max);
            offers.retain(|own| {
                own.step.weight == heaviest || self.chooser.chance((own.step.weight / heaviest).into())
            });
            self.drawn.extend(offers.into_iter().map(|offer| offer.action));
        }
        if self.drawn.is_empty() {
            return Ok(None);
        }
        let at = self.chooser.random.random_range(0..self.drawn.len());
        let input = self.drawn.swap_remove(at);
        let (signature, mut args) = (self.model.alphabet().signature(input.id), input.args().to_vec());
        let uses = self.footprints.of_input(&input).uses;
        let route =
            if let Route::Parameter(index, table) = &signature.route { Some((*index, table)) } else { None };
        let is_key = |at: &usize| {
            route.is_none_or(|(index, _)| index != *at)
                && uses.iter().any(|own| matches!(&own.cell, Cell::Entry(_, key) if *key == args[*at]))
        };
        if let Some(at) = (0..args.len()).find(is_key) {
            args[at] = match (&mut self.hot, &signature.params[at].1) {
                (Some(hot), ty) => {
                    Some(hot.get_or_insert_with(|| args[at].clone()).clone()).filter(|key| ty.contains(key))
                }
                (None, Type::Int(low, high)) if high.abs_diff(*low) < 1 << 20 => Some(Value::int(
                    low + i128::from(self.chooser.random.random_range(0..=(high - low) as i64)),
                )),
                _ => None,
            }
            .unwrap_or_else(|| args[at].clone());
        }
        if let Some((index, table)) = route {
            let first = self.chooser.random.random_range(0..table.len());
            let idle =
                table[first..].iter().chain(&table[..first]).find(|(_, channel)| judge.is_idle(*channel));
            args[index] = idle.unwrap_or(&table[first]).0.clone();
        }
        Ok(Some(Action::new(input.id, &args)))
    }
}

impl Strategy for Crowd<'_> {
    fn choose(&mut self, judge: &mut JudgeView) -> Result<Move> {
        if self.left == 0 {
            self.next_phase(judge)?;
        }
        let unanswered = judge.unanswered()?;
        if let Some(other) = self.other.as_mut().filter(|_| self.turn > 0) {
            self.turn -= 1;
            return other.choose(judge);
        }
        for _ in 0..if unanswered < self.depth { DRAWS } else { 0 } {
            let Some(input) = self.draw(judge)? else { break };
            // A request behind another on its channel is judged together with that.
            let is_queued = !judge.is_idle(self.model.alphabet().channel(&input));
            let may_queue = unanswered < self.model.alphabet().channels().len() + self.writers;
            let footprint = self.footprints.of_input(&input);
            if footprint.acceptance == Acceptance::Always
                && (!is_queued || may_queue)
                && (footprint.written().next().is_none() || self.affords(&input, judge)?)
            {
                (self.left, self.sent) = (self.left - 1, self.sent + 1);
                return Ok(Move::Send(input, Timing::Now));
            }
        }
        Ok(if unanswered > 0 { Move::Observe(1) } else { Move::Reset })
    }

    fn observed(&mut self, event: &Event) {
        event.action().into_iter().for_each(|(_, action)| self.chooser.remember(action));
        let is_long_list = |own: &Value| matches!(own, Value::List(items) if items.len() > SHORT_LIST);
        if matches!(event, Event::Output(meanings) if meanings[0].args().iter().any(is_long_list)) {
            self.unread = 0;
        }
        let has_work =
            self.turn > 0 || self.faults().is_some_and(|tally| !tally.done) || !self.is_exhausted();
        self.other.iter_mut().filter(|_| has_work).for_each(|other| other.observed(event));
    }

    fn restarted(&mut self) {
        self.chooser.forget();
        (self.state, self.unread) = (self.model.initial(), 0);
        if self.model.capabilities().requests.is_none() {
            self.left = 0;
        }
        self.other.iter_mut().for_each(|other| other.restarted());
    }

    fn faults(&self) -> Option<Tally> {
        self.other.as_ref()?.faults()
    }

    fn is_exhausted(&self) -> bool {
        self.other.as_ref().map_or(self.phases > 40, |other| other.is_exhausted())
    }
}
