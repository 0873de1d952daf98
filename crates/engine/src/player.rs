//! Plays a model as if it were the system, resolving its choices at random.

use std::collections::VecDeque;
use std::time::Duration;

use sparring_model::model::clock::{self, Micros};
use sparring_model::{Action, Chooser, Diagnostic, Direction, Error, Model, Result, State, Step};

use crate::semantics::{Answer, Semantics, undecided_silence};

/// The weight of staying silent, where a step without a weight of its own weighs 1.
const SILENCE: f64 = 0.25;
/// The most steps in a row that nobody sees.
const MAX_UNSEEN: usize = 1_000_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Turn {
    Said(Action),
    /// It has read everything, and chooses silence. [`Player::rest`] takes that `delta` step.
    Silent,
    /// It does not specify this input, which is dropped.
    Refused(Action),
}

enum Choice {
    Unseen(Step),
    Read(usize, Step),
    Say(Action, Step),
    Rest(Step),
}

pub struct Player<'m> {
    semantics: Semantics<'m>,
    pub chooser: Chooser,
    state: State,
    /// By channel, each with when it came.
    waiting: Vec<VecDeque<(Action, Micros)>>,
    resting: Option<Step>,
    now: Micros,
}

impl<'m> Player<'m> {
    pub fn new(model: &'m dyn Model, seed: u64) -> Player<'m> {
        Player {
            semantics: Semantics::new(model),
            chooser: Chooser::new(seed, 1, 1),
            state: model.initial(),
            waiting: vec![VecDeque::new(); model.alphabet().channels().len()],
            resting: None,
            now: 0,
        }
    }

    pub fn model(&self) -> &'m dyn Model {
        self.semantics.model
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn reset(&mut self) {
        self.state = self.model().initial();
        self.waiting.iter_mut().for_each(VecDeque::clear);
        (self.resting, self.now) = (None, 0);
        self.chooser.forget();
    }

    /// Tells it the time since its reset. Only a model with time needs that.
    pub fn set_time(&mut self, now: Duration) {
        if let Some(clock) = self.model().capabilities().clock {
            (self.now, self.resting) = (clock::micros(now), None);
            self.state = clock.at(&self.state, self.now, self.now);
        }
    }

    /// The next time at which it may do something that it cannot do now, without an input.
    pub fn wakes_at(&self) -> Result<Option<Duration>> {
        let Some(clock) = self.model().capabilities().clock else { return Ok(None) };
        Ok(clock.boundaries(&self.state, None)?.first().map(|own| clock::duration(*own)))
    }

    /// The state at hand, about to take a step now, or to read an input that came at `sent`.
    fn current(&self, sent: Micros) -> State {
        let clock = self.model().capabilities().clock;
        clock.map_or_else(|| self.state.clone(), |clock| clock.at(&self.state, self.now, sent))
    }

    /// Whether a deadline is pending, so that `quiet` must not put it off.
    fn is_urged(&self, state: &State) -> Result<bool> {
        let Some(clock) = self.model().capabilities().clock else { return Ok(false) };
        Ok(!clock.deadlines_at(state, self.now)?.is_empty())
    }

    /// Drops the inputs that it has not read, and takes a `crash` declaration. False if none applies.
    pub fn crash(&mut self) -> Result<bool> {
        let (crashes, mut steps) = (self.model().capabilities().crashes, Vec::new());
        crashes.map_or(Ok(()), |own| own.after_crash(&self.state, &mut steps))?;
        self.waiting.iter_mut().for_each(VecDeque::clear);
        self.resting = None;
        Ok(self.chooser.pick(&steps).map(|step| self.state = step.target.clone()).is_some())
    }

    /// Queues `input` on its channel.
    pub fn give(&mut self, input: Action) {
        self.resting = None;
        self.chooser.remember(&input);
        self.waiting[self.semantics.model.alphabet().channel(&input)].push_back((input, self.now));
    }

    pub fn is_waiting(&self) -> bool {
        self.waiting.iter().any(|queue| !queue.is_empty())
    }

    /// Takes the `delta` step that the last turn chose, so that the next turn chooses anew.
    pub fn rest(&mut self) {
        if let Some(step) = self.resting.take() {
            self.state = step.target;
        }
    }

    /// Whether that step leads to another state.
    pub fn rest_moves_on(&self) -> bool {
        self.resting.as_ref().is_some_and(|step| step.target != self.state)
    }

    /// Takes `input` at once, after internal steps if need be. False if the state refuses it.
    pub fn take(&mut self, input: &Action) -> Result<bool> {
        if self.semantics.refuses(&self.state, input)? {
            return Ok(false);
        }
        self.resting = None;
        self.chooser.remember(input);
        for _ in 0..MAX_UNSEEN {
            let (mut steps, mut unseen) = (Vec::new(), Vec::new());
            self.model().after(&self.state, input, &mut steps)?;
            let taken = steps.len();
            self.model().internal(&self.state, &mut unseen)?;
            for step in unseen {
                if !self.semantics.refuses(&step.target, input)? {
                    steps.push(step);
                }
            }
            let indices: Vec<usize> = (0..steps.len()).collect();
            let chosen = match steps.iter().all(|step| step.weight == 1.0) {
                true => self.chooser.pick(&indices),
                false => self.chooser.pick_weighted(&indices, |at| steps[*at].weight.into()),
            };
            let Some(&chosen) = chosen else { break };
            self.state = steps.swap_remove(chosen).target;
            if chosen < taken {
                return Ok(true);
            }
        }
        Err(self.spinning())
    }

    fn spinning(&self) -> Error {
        let name = self.model().structure().location_name(self.state.location);
        Error::limit(Diagnostic::error(format!(
            "the simulated model took {MAX_UNSEEN} internal steps in a row, near state {name}"
        )))
    }

    /// Runs until the next output or silence. It stays silent until it gets an input or rests.
    pub fn turn(&mut self) -> Result<Turn> {
        for _ in 0..MAX_UNSEEN {
            if self.resting.is_some() {
                return Ok(Turn::Silent);
            }
            let (model, state) = (self.model(), self.current(self.now));
            let (mut choices, mut steps, mut rests) = (Vec::new(), Vec::new(), Vec::new());
            let silence = self.semantics.silence(&state, &mut rests)?;
            for channel in 0..self.waiting.len() {
                let Some((input, sent)) = self.waiting[channel].front() else { continue };
                model.after(&self.current(*sent), input, &mut steps)?;
                if steps.is_empty() && silence != Answer::No && self.semantics.refuses(&state, input)? {
                    return Ok(Turn::Refused(self.waiting[channel].pop_front().expect("it has a front").0));
                }
                choices.extend(steps.drain(..).map(|step| Choice::Read(channel, step)));
            }
            let mut offers = Vec::new();
            model.offers(&state, Direction::Output, &mut self.chooser, &mut offers)?;
            choices.extend(offers.into_iter().map(|offer| Choice::Say(offer.action, offer.step)));
            model.internal(&state, &mut steps)?;
            choices.extend(steps.into_iter().map(Choice::Unseen));
            if silence == Answer::Yes
                && !self.is_waiting()
                && (choices.is_empty() || !self.is_urged(&state)?)
            {
                choices.extend(rests.into_iter().map(Choice::Rest));
            }
            let weight = |choice: &Choice| match choice {
                Choice::Say(_, step) => step.probability.unwrap_or(step.weight.into()),
                Choice::Rest(step) => SILENCE * f64::from(step.weight),
                Choice::Unseen(step) | Choice::Read(_, step) => step.weight.into(),
            };
            match self
                .chooser
                .pick_weighted(&choices, weight)
                .ok_or_else(|| undecided_silence(model, &state))?
            {
                Choice::Unseen(step) => self.state = step.target.clone(),
                Choice::Read(channel, step) => {
                    self.waiting[*channel].pop_front();
                    self.state = step.target.clone();
                }
                Choice::Say(action, step) => {
                    self.state = step.target.clone();
                    return Ok(Turn::Said(action.clone()));
                }
                Choice::Rest(step) => self.resting = Some(step.clone()),
            }
        }
        Err(self.spinning())
    }
}
