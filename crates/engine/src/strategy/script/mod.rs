//! A recorded run as a strategy: the same inputs, each sent under the same circumstances.

mod causes;
mod effect;
mod kinship;
mod pace;
mod quotes;
mod renaming;
mod strikes;
mod transcript;

use std::sync::Arc;
use std::time::Duration;

use sparring_model::{Action, ChannelId, Event, Fault, Model, Result, State};

pub use self::kinship::Kinship;
use self::pace::Pace;
use self::quotes::Quotes;
pub use self::strikes::Strike;
use self::strikes::Strikes;
pub use self::transcript::{keeping, transcribe};
use super::{Move, Strategy, Timing};
use crate::judge::{JudgeView, Risk};

/// What comes before an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cue {
    /// Every answer that the model owes.
    Answered,
    /// Silence.
    Silence,
    /// Until only this many inputs are unanswered, and this many outputs have come of the system's own accord.
    Race { unanswered: usize, interjections: usize, pause: Duration },
}

#[derive(Clone, Debug)]
pub struct Line {
    pub cue: Cue,
    pub input: Action,
    /// The faults right before it and right after it.
    pub before: Vec<Strike>,
    pub after: Vec<Strike>,
    /// The state that the input was meant for, where the model left no doubt.
    pub state: Option<State>,
    /// One that it may have been meant for.
    pub likely: Option<State>,
    /// From the input to the last event before the next one.
    pub answer_time: Duration,
    /// The outputs with values that answered it, or that came unasked before the next input.
    pub heard: Arc<[Heard]>,
    /// The serials of the outputs that first had one of its values.
    pub sources: Arc<[usize]>,
    /// For a model with time: when it was sent, and whether it was the first of its run.
    pub at: Option<Duration>,
    pub opens_run: bool,
}

/// A recorded output.
#[derive(Clone, Debug)]
pub struct Heard {
    /// Its place in its run.
    pub serial: usize,
    pub output: Action,
    pub is_answer: bool,
}

impl Line {
    /// One that no run has had.
    pub fn new(cue: Cue, input: Action) -> Line {
        let (state, likely, answer_time, heard, sources) = Default::default();
        let (before, after, at, opens_run) = Default::default();
        Line { cue, input, before, after, state, likely, answer_time, heard, sources, at, opens_run }
    }
}

/// How a script ends, once every owed answer has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Wait for silence.
    Silence,
    /// Wait for silence only where the model allows an output.
    Answers,
}

pub struct Script<'a> {
    lines: &'a [Line],
    strikes: Strikes<'a>,
    next: usize,
    ending: Ending,
    /// Bounds the outputs awaited in a row, for systems that never fall silent.
    most_outputs: usize,
    outputs: usize,
    interjections: usize,
    was_unanswered: bool,
    is_silent: bool,
    quotes: Option<Quotes<'a>>,
    /// For the input that was chosen last: the model's state, and the channels of its replies.
    outset: (Option<State>, Vec<ChannelId>),
    pace: Pace,
    /// Whether the answers to the last input are still to be timed.
    is_timing: bool,
    /// The recorded time until which it waits after its last line.
    pub lasts_until: Option<Duration>,
}

impl<'a> Script<'a> {
    /// It sends the inputs as they are.
    pub fn new(lines: &'a [Line], ending: Ending, most_outputs: usize) -> Script<'a> {
        Script {
            lines,
            strikes: Strikes::of(lines),
            next: 0,
            ending,
            most_outputs,
            outputs: 0,
            interjections: 0,
            was_unanswered: false,
            is_silent: false,
            quotes: None,
            outset: Default::default(),
            pace: Pace::default(),
            is_timing: false,
            lasts_until: None,
        }
    }

    /// Where an input had a value from an output, it gets the value that this output has now. If `model` cannot tell
    /// whether two values were equal by chance, it is guessed; `is_contrary` takes the less likely guess.
    pub fn quoting(self, model: &'a dyn Model, is_contrary: bool) -> Script<'a> {
        let mut quotes = Quotes::new(model, self.lines);
        quotes.iter_mut().for_each(|own| own.is_contrary = is_contrary);
        Script { quotes, ..self }
    }

    /// For a run that had faults, and no input to keep them.
    pub fn striking(mut self, strikes: &'a [Strike]) -> Script<'a> {
        self.strikes.add(strikes);
        self
    }

    /// Whether `cue` has yet to come, and the timing once it has.
    fn awaits(&self, cue: Cue, unanswered: usize, may_speak: bool) -> (bool, Timing) {
        match cue {
            Cue::Silence => (true, Timing::Now),
            Cue::Answered => (unanswered > 0, Timing::Now),
            Cue::Race { unanswered: most, interjections, pause } => (
                unanswered > most || self.interjections < interjections && may_speak,
                Timing::AfterEvent(pause),
            ),
        }
    }

    /// The move for a fault that is due before the next line.
    fn strike(&mut self, judge: &mut JudgeView, may_wait: bool, may_speak: bool) -> Result<Option<Move>> {
        while let Some(Strike { cue, fault }) = self.strikes.due(self.next) {
            let (waits, timing) = self.awaits(*cue, judge.unanswered()?, may_speak);
            if may_wait && waits || self.strikes.must_wait(fault) {
                return Ok(Some(Move::Observe(1)));
            } else if *fault != Fault::Crash || judge.may_crash()? {
                return Ok(Some(Move::Inject(fault.clone(), timing)));
            }
            self.strikes.skip();
        }
        Ok(None)
    }

    pub fn has_guessed(&self) -> bool {
        self.quotes.as_ref().is_some_and(|own| own.has_guessed)
    }

    /// `None` if the system has chosen otherwise than before, so that the input no longer applies.
    fn input(&mut self, line: &Line, state: Option<&State>, judge: &mut JudgeView) -> Result<Option<Action>> {
        let Some(quotes) = &mut self.quotes else {
            return Ok((judge.risk(&line.input)? != Risk::Unspecified).then(|| line.input.clone()));
        };
        let inputs = quotes.inputs(line, state);
        for input in inputs.into_iter().chain(state.into_iter().filter_map(|own| quotes.forced(line, own))) {
            if judge.risk(&input)? != Risk::Unspecified {
                self.outset = (state.cloned(), causes::replies(judge, state, &input));
                return Ok(Some(input));
            }
        }
        Ok(None)
    }
}

impl Strategy for Script<'_> {
    fn choose(&mut self, judge: &mut JudgeView) -> Result<Move> {
        let unanswered = judge.unanswered()?;
        self.was_unanswered = unanswered > 0;
        self.quotes.iter_mut().for_each(|own| own.causes.catch_up(judge.model(), unanswered));
        let may_wait = !self.is_silent && self.outputs < self.most_outputs;
        let outlook = judge.outlook()?;
        let (may_speak, now) = (outlook.may_speak, judge.now());
        if unanswered == 0
            && std::mem::take(&mut self.is_timing)
            && let Some(Line { at: Some(at), answer_time, .. }) =
                self.next.checked_sub(1).map(|last| &self.lines[last])
        {
            self.pace.note(*at + *answer_time, now);
        }
        loop {
            if let Some(chosen) = self.strike(judge, may_wait, may_speak)? {
                return Ok(chosen);
            }
            let Some(line) = self.lines.get(self.next) else { break };
            let (waits, timing) = self.awaits(line.cue, unanswered, may_speak);
            if may_wait && (waits || self.quotes.as_ref().is_some_and(|own| own.awaits(line, may_speak))) {
                return Ok(Move::Observe(1));
            }
            if let Some(due) = self.pace.before(line, now) {
                return Ok(Move::Wait(due));
            }
            if let Some(input) = self.input(line, outlook.ahead.first(), judge)? {
                line.at.into_iter().for_each(|at| self.pace.note(at, now));
                self.is_timing = line.at.is_some();
                return Ok(Move::Send(input, if self.is_timing { Timing::Now } else { timing }));
            }
            self.next += 1;
        }
        if let Some(until) = self.lasts_until.filter(|_| unanswered == 0) {
            if self.lines.is_empty() {
                self.pace.note(Duration::ZERO, Duration::ZERO);
            }
            if let Some(due) = self.pace.due(until, now) {
                self.is_silent = false;
                return Ok(Move::Wait(due));
            }
        }
        Ok(if may_wait && (self.ending == Ending::Silence || may_speak) {
            Move::Observe(1)
        } else {
            Move::Stop
        })
    }

    fn observed(&mut self, event: &Event) {
        self.is_silent = *event == Event::Delta;
        match event {
            Event::Input(input) => {
                if let Some(quotes) = &mut self.quotes {
                    let (state, replies) = std::mem::take(&mut self.outset);
                    quotes.sent(self.next, input, state, replies);
                }
                (self.next, self.outputs, self.interjections) = (self.next + 1, 0, 0);
            }
            Event::Output(_) => {
                self.quotes.iter_mut().for_each(|own| own.hear(event));
                self.outputs += 1;
                self.interjections += usize::from(!self.was_unanswered);
            }
            Event::Fault(fault) => {
                self.strikes.observed(fault);
                (self.outputs, self.interjections) = (0, 0);
            }
            Event::Delta => {}
        }
    }
}
