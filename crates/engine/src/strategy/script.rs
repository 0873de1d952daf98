//! A recorded run as a strategy: the same inputs, each sent under the same circumstances.

use std::time::Duration;

use sparring_model::{Action, Event, Result, State};

use super::{Move, Strategy, Timing};
use crate::judge::{Judge, JudgeView, Risk};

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

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Line {
    pub cue: Cue,
    pub input: Action,
    /// The state that the input was meant for, where the model left no doubt.
    pub state: Option<State>,
    /// From the input to the last event before the next one.
    pub answer_time: Duration,
}

/// How a script ends, once every owed answer has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Wait for silence.
    Silence,
    /// Wait for silence only where the model allows an output.
    Answers,
}

/// The script that repeats the tester's side of `events`, which come with their times.
pub fn transcribe<'e>(
    judge: &mut Judge,
    events: impl IntoIterator<Item = (&'e Event, Duration)>,
) -> Result<Vec<Line>> {
    let (mut lines, mut sent) = (Vec::<Line>::new(), Duration::ZERO);
    let (mut interjections, mut last) = (0, (Duration::ZERO, false));
    for (event, at) in events {
        let unanswered = judge.unanswered()?;
        match event {
            Event::Input(input) => {
                // Among many clients, the state is dear to work out and only a guess.
                let is_crowded = judge.is_searching();
                let outlook = if is_crowded { Default::default() } else { judge.outlook()? };
                let pause = at.saturating_sub(last.0);
                let cue = match last.1 {
                    true if interjections == 0 => Cue::Silence,
                    _ if unanswered == 0 && interjections == 0 && !outlook.may_speak => Cue::Answered,
                    _ => Cue::Race { unanswered, interjections, pause },
                };
                let state = outlook.ahead.first().filter(|_| outlook.ahead.len() == 1).cloned();
                lines
                    .last_mut()
                    .into_iter()
                    .for_each(|before| before.answer_time = last.0.saturating_sub(sent));
                lines.push(Line { cue, input: input.clone(), state, answer_time: Duration::ZERO });
                (interjections, sent) = (0, at);
            }
            Event::Output(_) => interjections += usize::from(unanswered == 0),
            Event::Delta => {}
        }
        last = (at, *event == Event::Delta);
        judge.observe_lazily(event)?;
    }
    Ok(lines)
}

pub struct Script<'a> {
    lines: &'a [Line],
    ending: Ending,
    /// Bounds the outputs awaited in a row, for systems that never fall silent.
    most_outputs: usize,
    outputs: usize,
    interjections: usize,
    was_unanswered: bool,
    is_silent: bool,
}

impl<'a> Script<'a> {
    pub fn new(lines: &'a [Line], ending: Ending, most_outputs: usize) -> Script<'a> {
        Script {
            lines,
            ending,
            most_outputs,
            outputs: 0,
            interjections: 0,
            was_unanswered: false,
            is_silent: false,
        }
    }
}

impl Strategy for Script<'_> {
    fn choose(&mut self, judge: &mut JudgeView) -> Result<Move> {
        let unanswered = judge.unanswered()?;
        self.was_unanswered = unanswered > 0;
        let may_wait = !self.is_silent && self.outputs < self.most_outputs;
        let may_speak = judge.outlook()?.may_speak;
        while let Some((line, later)) = self.lines.split_first() {
            let (waits, timing) = match line.cue {
                Cue::Silence => (true, Timing::Now),
                Cue::Answered => (unanswered > 0, Timing::Now),
                Cue::Race { unanswered: most, interjections, pause } => (
                    unanswered > most || self.interjections < interjections && may_speak,
                    Timing::AfterEvent(pause),
                ),
            };
            if waits && may_wait {
                return Ok(Move::Observe(1));
            }
            // The system may have chosen otherwise than before, so that an input no longer applies.
            if judge.risk(&line.input)? != Risk::Unspecified {
                return Ok(Move::Send(line.input.clone(), timing));
            }
            self.lines = later;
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
            Event::Input(_) => (self.lines, self.outputs, self.interjections) = (&self.lines[1..], 0, 0),
            Event::Output(_) => {
                self.outputs += 1;
                self.interjections += usize::from(!self.was_unanswered);
            }
            Event::Delta => {}
        }
    }
}
