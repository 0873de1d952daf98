//! Keeps many clients busy: now spread over the keys, and now all on one.
//!
//! Requests that only read cost the judge little. Those that may write the same data multiply its orders, so the number
//! of them in flight follows what the judge has lately had to spend.

use rand::Rng;
use sparring_model::action::Route;
use sparring_model::model::{Cell, Requests};
use sparring_model::{Action, Chooser, Direction, Event, Model, Result, State, Type, Value};

use super::{Move, Strategy, Timing};
use crate::faults::Tally;
use crate::judge::JudgeView;

/// The inputs of one phase, at least and for each request in flight.
const PHASE: usize = 60;
const PHASE_PER_REQUEST: usize = 6;
/// The moves that the other strategy gets between two phases, while it has something to gain.
const TURN: usize = 150;
/// The judge's steps for each input, below which one more writer is allowed, and above which half as many.
const CHEAP: u64 = 30;
const DEAR: u64 = 120;
/// The most inputs that are drawn for one move.
const DRAWS: usize = 12;

pub struct Crowd<'m> {
    model: &'m dyn Model,
    requests: &'m dyn Requests,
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
    /// Whether the other strategy keeps getting turns, since it tries what this one does not.
    pub takes_turns: bool,
}

impl<'m> Crowd<'m> {
    pub fn new(
        model: &'m dyn Model,
        requests: &'m dyn Requests,
        other: Option<Box<dyn Strategy + 'm>>,
        seed: u64,
        max_unanswered: usize,
    ) -> Crowd<'m> {
        Crowd {
            model,
            requests,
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
            takes_turns: false,
        }
    }

    fn next_phase(&mut self, judge: &mut JudgeView) -> Result<()> {
        match (judge.effort() - self.effort).checked_div(std::mem::take(&mut self.sent)) {
            Some(DEAR..) => self.writers = self.writers.div_ceil(2),
            // A phase that is spread over many keys says nothing of what one key can bear.
            Some(..CHEAP) if self.hot.is_some() => self.writers = (self.writers + 1).min(self.max_unanswered),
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
        let (covered, total) = judge.coverage.progress();
        let has_work = self.other.as_ref().is_some_and(|other| {
            covered < total && !other.is_exhausted() || other.faults().is_some_and(|tally| !tally.done)
        });
        let has_work = has_work || self.takes_turns && self.phases.is_multiple_of(3);
        self.turn = if has_work && self.phases > 1 { TURN } else { 0 };
        self.state = judge.outlook()?.ahead.pop().unwrap_or_else(|| self.model.initial());
        Ok(())
    }

    /// Every input is accepted, so any value of the right type may take another's place.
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
        let (input, mut cells) = (self.drawn.swap_remove(at), Vec::new());
        let (signature, mut args) = (self.model.alphabet().signature(input.id), input.args().to_vec());
        self.requests.cells(&input, &mut cells);
        let route =
            if let Route::Parameter(index, table) = &signature.route { Some((*index, table)) } else { None };
        let is_key = |at: &usize| {
            route.is_none_or(|(index, _)| index != *at)
                && cells.iter().any(|own| matches!(own, Cell::Entry(_, key) if *key == args[*at]))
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
            let is_affordable =
                !self.requests.effect(&input, None).may_write || judge.writers_beside(&input) < self.writers;
            if is_affordable && (!is_queued || may_queue) {
                (self.left, self.sent) = (self.left - 1, self.sent + 1);
                return Ok(Move::Send(input, Timing::Now));
            }
        }
        Ok(if unanswered > 0 { Move::Observe(1) } else { Move::Reset })
    }

    fn observed(&mut self, event: &Event) {
        event.action().into_iter().for_each(|(_, action)| self.chooser.remember(action));
        let has_work =
            self.turn > 0 || self.faults().is_some_and(|tally| !tally.done) || !self.is_exhausted();
        self.other.iter_mut().filter(|_| has_work).for_each(|other| other.observed(event));
    }

    fn restarted(&mut self) {
        self.chooser.forget();
        self.state = self.model.initial();
        self.other.iter_mut().for_each(|other| other.restarted());
    }

    fn faults(&self) -> Option<Tally> {
        self.other.as_ref()?.faults()
    }

    fn is_exhausted(&self) -> bool {
        self.other.as_ref().map_or(self.phases > 40, |other| other.is_exhausted())
    }
}
