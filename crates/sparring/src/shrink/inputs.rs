//! Shrinks the inputs of a run: fewer, calmer, and with smaller values.

use std::mem::replace;
use std::time::{Duration, Instant};

use sparring_engine::strategy::path::{Appraisal, Found, PathSearch, Via};
use sparring_engine::strategy::script::{Cue, Ending, Line, Script, transcribe};
use sparring_io::Result;
use sparring_model::{Action, Chooser, Event, State, Value};

use super::{Example, FailingRun, Shrinker, Subject, values};
use crate::runner::{Progress, Session};
use crate::trace::Record;

/// A shorter pause is noise rather than timing.
const TIMED: Duration = Duration::from_micros(500);

impl FailingRun {
    /// Takes the run that `session` has just played.
    pub fn of(session: &mut Session) -> FailingRun {
        FailingRun { records: session.records.clone(), remarks: session.remarks() }
    }
}

/// How to end a replay of a run's inputs.
pub struct Replay {
    most_outputs: usize,
    /// How long to listen at the end for an output that the model does not allow.
    linger: Duration,
}

impl Replay {
    /// Also gives those inputs.
    pub fn of(session: &Session, records: &[Record]) -> Result<(Replay, Vec<Line>)> {
        let mut judge = session.judge.fresh(session.judge.assumption())?;
        let lines = transcribe(&mut judge, records.iter().map(|record| (&record.event, record.at)))?;
        let longest =
            records.split(|record| matches!(record.event, Event::Input(_))).map(<[Record]>::len).max();
        let before_last =
            records.iter().rev().skip(1).find(|record| record.event != Event::Delta).map(|record| record.at);
        let linger = match records.last() {
            Some(last) if last.event != Event::Delta => {
                2 * last.at.saturating_sub(before_last.unwrap_or_default()) + Duration::from_millis(2)
            }
            _ => Duration::ZERO,
        };
        Ok((Replay { most_outputs: longest.unwrap_or(0) + 8, linger }, lines))
    }

    pub fn has_race(lines: &[Line]) -> bool {
        lines.iter().any(|line| matches!(line.cue, Cue::Race { .. }))
    }

    pub fn play(&self, session: &mut Session, lines: &[Line], ending: Ending) -> Result<Progress> {
        let mut script = Script::new(lines, ending, self.most_outputs);
        match session.play(&mut script)? {
            Progress::Finished if !self.linger.is_zero() => {
                // The system may have been slower to start or to answer than in the recorded run.
                let linger =
                    if session.records.last().is_none_or(|last| !matches!(last.event, Event::Output(_))) {
                        self.linger.max(session.waits.quiet)
                    } else {
                        self.linger
                    };
                Ok(session
                    .listen(linger, &mut script)?
                    .filter(|progress| *progress != Progress::Going)
                    .unwrap_or(Progress::Finished))
            }
            progress => Ok(progress),
        }
    }
}

pub struct Inputs<'a, 'm> {
    pub session: &'a mut Session<'m>,
    /// Whether a run that the judge fails is no failure after all.
    pub is_excused: &'a dyn Fn(&Session) -> Result<bool>,
    pub keeps_values: bool,
}

impl Inputs<'_, '_> {
    /// Fewer inputs first, then fewer that overtake an answer, then smaller values, then fewer events.
    pub fn example_of(session: &Session, run: FailingRun) -> Result<Example<Self>> {
        let (detail, lines) = Replay::of(session, &run.records)?;
        let values = lines.iter().flat_map(|line| line.input.args()).map(values::weight).sum();
        let hasty = lines.iter().filter(|line| is_hasty(line)).count();
        Ok(Example {
            size: [lines.len() as u128, hasty as u128, values, run.records.len() as u128],
            run,
            lines,
            detail,
        })
    }
}

impl Subject for Inputs<'_, '_> {
    type Line = Line;
    type Detail = Replay;
    type Gist = Vec<(Action, Cue)>;

    fn gist(lines: &[Line]) -> Self::Gist {
        gist(lines)
    }

    fn fails(
        &mut self,
        like: &Example<Self>,
        lines: &[Line],
        attempt: usize,
        deadline: Instant,
    ) -> Result<bool> {
        let slowed = (attempt % 4 == 3).then(|| unhurried(lines));
        (self.session.varies, self.session.deadline) = (attempt > 0, Some(deadline));
        let progress = like.detail.play(self.session, slowed.as_deref().unwrap_or(lines), Ending::Answers);
        (self.session.varies, self.session.deadline) = (false, None);
        Ok(progress? == Progress::Failed && !(self.is_excused)(self.session)?)
    }

    fn example(&mut self) -> Result<Example<Self>> {
        let run = FailingRun::of(self.session);
        Self::example_of(self.session, run)
    }

    fn reduce(shrinker: &mut Shrinker<Self>) -> Result<bool> {
        let is_loop = |from: &Line, to: &Line| from.state.is_some() && from.state == to.state;
        Ok(shrinker.keep_end()?
            || shrinker.remove_stretches(without, is_loop)?
            || shrinker.calm()?
            || !shrinker.subject.keeps_values && shrinker.simplify()?)
    }

    /// The best run may have hit the very edge of a race's window, so other timings are tried too.
    fn steady(shrinker: &mut Shrinker<Self>) -> Result<()> {
        let lines = shrinker.best.lines.clone();
        let is_timed = |line: &Line| matches!(line.cue, Cue::Race { pause, .. } if pause >= TIMED);
        for factor in [0.85, 0.7, 0.95, 1.15] {
            let before = shrinker.measure()?;
            if before.failed == before.of || !lines.iter().any(is_timed) || shrinker.is_spent() {
                break;
            }
            let mut retimed = lines.clone();
            for line in &mut retimed {
                if let Cue::Race { pause, .. } = &mut line.cue {
                    *pause = pause.mul_f64(factor);
                }
            }
            if shrinker.fails(&retimed, 0)?
                && let example = shrinker.subject.example()?
                && example.size <= shrinker.best.size
            {
                let former = (replace(&mut shrinker.best, example), shrinker.reproduces.take());
                let now = shrinker.measure()?;
                if now.of == 0 || now.failed * before.of < before.failed * now.of {
                    (shrinker.best, shrinker.reproduces) = former;
                }
            }
        }
        Ok(())
    }
}

/// A race that was missed at one moment may be hit at another, so pauses count, each to a power of two.
fn gist(lines: &[Line]) -> Vec<(Action, Cue)> {
    let rough = |cue: Cue| match cue {
        Cue::Race { pause, .. } => {
            let scale = (pause.as_micros() / TIMED.as_micros()).checked_ilog2();
            let pause = scale.map_or(Duration::ZERO, |scale| TIMED * (1 << scale.min(31)));
            Cue::Race { unanswered: 0, interjections: 0, pause }
        }
        _ => cue,
    };
    lines.iter().map(|line| (line.input.clone(), rough(line.cue))).collect()
}

/// Each race after the answers. A stalled system may have read a hasty input just as it was about to speak,
/// and only aiming at that output repeats this.
fn unhurried(lines: &[Line]) -> Vec<Line> {
    let mut lines = lines.to_vec();
    for line in &mut lines {
        if let Cue::Race { unanswered, .. } = &mut line.cue {
            *unanswered = 0;
        }
    }
    lines
}

fn is_hasty(line: &Line) -> bool {
    matches!(line.cue, Cue::Race { unanswered: 1.., .. })
}

impl Shrinker<'_, Inputs<'_, '_>> {
    /// The cause is usually near the end: keeps only that, after the model's shortest way to where it began.
    fn keep_end(&mut self) -> Result<bool> {
        let lines = self.best.lines.clone();
        let n = lines.len();
        for kept in
            std::iter::successors(Some(1), |kept| Some(kept + 1 + kept / 3)).take_while(|kept| *kept < n)
        {
            let tail = &lines[n - kept..];
            let way =
                tail[0].state.as_ref().filter(|_| !self.is_spent()).and_then(|state| self.way_to(state));
            let shortcut = way.filter(|way| way.len() + kept < n).map(|way| [&way[..], tail].concat());
            if self.first_of([tail.to_vec()].into_iter().chain(shortcut))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn way_to(&self, state: &State) -> Option<Vec<Line>> {
        let model = self.subject.session.judge.model();
        let mut chooser = Chooser::new(self.runs as u64, 16, 3);
        self.best.lines.iter().rev().take(16).rev().for_each(|line| chooser.remember(&line.input));
        let limit = if model.capabilities().automaton.is_some() { usize::MAX } else { 2_000 };
        let mut search = PathSearch { model, chooser: &mut chooser, limit, guide: &[] };
        let Found::Path(legs) = search.find(&[model.initial()], |step| {
            if step.target == *state { Appraisal::Goal } else { Appraisal::Open }
        }) else {
            return None;
        };
        let (mut lines, mut interjections) = (Vec::new(), 0);
        for leg in legs {
            match leg.via {
                Via::Input(input) => {
                    let cue = if interjections == 0 {
                        Cue::Answered
                    } else {
                        Cue::Race { unanswered: 0, interjections, pause: Duration::ZERO }
                    };
                    lines.push(Line { cue, input, state: None, answer_time: Duration::ZERO });
                    interjections = 0;
                }
                Via::Output(_) => interjections += usize::from(model.listens(&leg.from)),
                _ => {}
            }
        }
        Some(lines)
    }

    /// Tries to wait for the answers, so that a race only stays in the trace if the failure needs it.
    fn calm(&mut self) -> Result<bool> {
        let lines = self.best.lines.clone();
        let restless: Vec<usize> =
            (0..lines.len()).filter(|at| is_hasty(&lines[*at]) || lines[*at].cue == Cue::Silence).collect();
        let calmed = |chosen: &[usize]| {
            let mut lines = lines.clone();
            chosen.iter().for_each(|at| lines[*at].cue = Cue::Answered);
            lines
        };
        let groups = Some(&restless[..]).filter(|all| all.len() > 1).into_iter().chain(restless.chunks(1));
        self.first_of(groups.map(calmed))
    }

    /// Tries smaller values: first in every place where a value occurs, since its uses often belong together.
    fn simplify(&mut self) -> Result<bool> {
        let alphabet = self.subject.session.judge.model().alphabet();
        let lines = self.best.lines.clone();
        for (at, line) in lines.iter().enumerate() {
            for (index, (old, ty)) in
                line.input.args().iter().zip(alphabet.signature(line.input.id).types()).enumerate()
            {
                let replaced = |new: &Value, everywhere: bool| -> Vec<Line> {
                    let rewrite = |(i, line): (usize, &Line)| {
                        let typed = line
                            .input
                            .args()
                            .iter()
                            .zip(alphabet.signature(line.input.id).types())
                            .enumerate();
                        let chosen = |j: usize, arg: &Value, own: &sparring_model::Type| {
                            (i, j) == (at, index) || everywhere && arg == old && own == ty
                        };
                        let args: Vec<Value> = typed
                            .map(|(j, (arg, own))| if chosen(j, arg, own) { new } else { arg }.clone())
                            .collect();
                        Line { input: Action::new(line.input.id, &args), ..line.clone() }
                    };
                    lines.iter().enumerate().map(rewrite).collect()
                };
                let simpler = values::simpler(old, ty);
                if self
                    .first_of(simpler.iter().flat_map(|new| [replaced(new, true), replaced(new, false)]))?
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

/// The next input after the gap is sent as long after the last as it was before. On a busy machine, most of that
/// time went into waiting for answers.
fn without(lines: &[Line], gap: std::ops::Range<usize>) -> Vec<Line> {
    let mut rest = [&lines[..gap.start], &lines[gap.end..]].concat();
    if let (Some(Line { cue: Cue::Race { pause, interjections, .. }, .. }), 1..=3) =
        (rest.get_mut(gap.start), gap.len())
    {
        let own_pause = |line: &Line| {
            if let Cue::Race { pause, interjections: 0, .. } = line.cue { pause } else { Duration::ZERO }
        };
        let gap = &lines[gap];
        // An output of the system's own accord starts the clock anew.
        let is_unbroken = *interjections == 0
            && gap.iter().all(|line| matches!(line.cue, Cue::Race { interjections: 0, .. }));
        *pause += gap.iter().map(|line| own_pause(line) + line.answer_time * u32::from(is_unbroken)).sum();
    }
    rest
}

#[cfg(test)]
mod tests {
    use sparring_model::ActionId;

    use super::*;

    #[test]
    fn the_same_inputs_at_another_moment_are_another_candidate() {
        let after = |micros| {
            let cue = Cue::Race { unanswered: 0, interjections: 0, pause: Duration::from_micros(micros) };
            gist(&[Line {
                cue,
                input: Action::new(ActionId(0), &[]),
                state: None,
                answer_time: Duration::ZERO,
            }])
        };
        assert_ne!(after(20), after(6_000));
        assert_ne!(after(1_500), after(6_000));
        assert_eq!(after(5_000), after(6_000));
        assert_eq!(after(20), after(400));
    }

    #[test]
    fn dropping_inputs_keeps_the_moment_of_the_next() {
        let race =
            |millis| Cue::Race { unanswered: 0, interjections: 0, pause: Duration::from_millis(millis) };
        let line = |cue, answer| Line {
            cue,
            input: Action::new(ActionId(0), &[]),
            state: None,
            answer_time: Duration::from_millis(answer),
        };
        let lines = [line(Cue::Answered, 100), line(race(1), 2), line(race(4), 8), line(race(16), 0)];
        assert_eq!(without(&lines, 1..3)[1].cue, race(31));
        assert_eq!(without(&lines, 0..1)[0].cue, race(1));
    }
}
