//! Makes a failing run short and plain, by trying smaller runs on the real system.
//!
//! A replay is neither cheap nor sure to repeat. So each candidate is judged live, the run that it really
//! produced is what is kept, and candidates get more tries the less often the failure recurs.

mod values;

use std::collections::HashMap;
use std::mem::replace;
use std::time::{Duration, Instant};

use sparring_engine::strategy::path::{Appraisal, Found, PathSearch, Via};
use sparring_engine::strategy::script::{Cue, Ending, Line, Script, transcribe};
use sparring_model::{Action, Chooser, Event, State, Value};

use crate::outcome::{Problem, Result};
use crate::runner::{Progress, Session};
use crate::trace::Record;

/// The most runs in all, and for one candidate.
const MAX_RUNS: usize = 6_000;
const MAX_TRIES: usize = 256;
/// The tries to begin with if the failure does not simply repeat.
const FIRST_TRIES: usize = 12;
/// Up to this many inputs, a candidate gets all its tries.
const SHORT: usize = 6;
/// How often the result is replayed, and the time after which three replays will do.
const REPLAYS: usize = 10;
const REPLAY_TIME: Duration = Duration::from_secs(2);
/// Up to this many inputs, every stretch of them is tried for removal.
const SMALL: usize = 12;
/// A shorter pause is noise rather than timing.
const TIMED: Duration = Duration::from_micros(500);

/// A failing run, and what the system had to say right after it.
#[derive(Clone, Debug)]
pub struct Failure {
    pub records: Vec<Record>,
    pub remarks: Vec<String>,
}

impl Failure {
    /// Takes the run that `session` has just failed.
    pub fn of(session: &mut Session) -> Failure {
        Failure { records: session.records.clone(), remarks: session.remarks() }
    }
}

pub struct Shrunk {
    pub failure: Failure,
    /// How many replays failed, of how many.
    pub reproduces: Option<(usize, usize)>,
    /// What stopped the shrinking early.
    pub problem: Option<Problem>,
}

/// The inputs of a run, and how to end a replay of them.
pub struct Replay {
    pub lines: Vec<Line>,
    most_outputs: usize,
    /// How long to listen at the end for an output that the model does not allow.
    linger: Duration,
}

impl Replay {
    pub fn of(session: &Session, records: &[Record]) -> Result<Replay> {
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
        Ok(Replay { lines, most_outputs: longest.unwrap_or(0) + 8, linger })
    }

    pub fn has_race(&self) -> bool {
        self.lines.iter().any(|line| matches!(line.cue, Cue::Race { .. }))
    }

    /// Plays `lines` in place of its own.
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

struct Shrinker<'a, 'm> {
    session: &'a mut Session<'m>,
    best: Failure,
    replay: Replay,
    tries: usize,
    /// How often each candidate has been tried in vain.
    tried: HashMap<Vec<(Action, Cue)>, usize>,
    runs: usize,
    deadline: Instant,
    reproduces: Option<(usize, usize)>,
    watch: &'a mut dyn FnMut(&Failure),
}

/// `watch` is told of each smaller failure.
pub fn shrink(
    session: &mut Session,
    original: Failure,
    budget: Duration,
    watch: &mut dyn FnMut(&Failure),
) -> Shrunk {
    let replay = match Replay::of(session, &original.records) {
        Ok(replay) => replay,
        Err(problem) => return Shrunk { failure: original, reproduces: None, problem: Some(problem) },
    };
    // The last part of the time is for measuring how often the result fails.
    let deadline = Instant::now() + budget - (budget / 10).min(REPLAY_TIME);
    session.deadline = Some(Instant::now() + budget);
    let mut shrinker = Shrinker {
        session,
        best: original,
        replay,
        tries: 1,
        tried: HashMap::new(),
        runs: 0,
        deadline,
        reproduces: None,
        watch,
    };
    let mut problem = shrinker.run().err();
    if problem.is_none() && Instant::now() >= deadline {
        problem = Some(Problem::usage("its time was up; --shrink-time gives it more"));
    }
    shrinker.session.deadline = None;
    Shrunk { failure: shrinker.best, reproduces: shrinker.reproduces, problem }
}

/// Fewer inputs first, then fewer that overtake an answer, then smaller values, then fewer events.
fn size(lines: &[Line], records: &[Record]) -> (usize, usize, u128, usize) {
    let values = lines.iter().flat_map(|line| line.input.args()).map(values::weight).sum();
    (lines.len(), lines.iter().filter(|line| is_hasty(line)).count(), values, records.len())
}

/// What makes two candidates the same. A race that was missed at one moment may be hit at another, so pauses
/// count, each to a power of two.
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

impl Shrinker<'_, '_> {
    fn run(&mut self) -> Result<()> {
        let lines = self.replay.lines.clone();
        if !(self.fails(&lines, false)? && !self.is_spent() && self.fails(&lines, false)?) {
            self.tries = FIRST_TRIES;
        }
        loop {
            while self.shorten()? || self.calm()? || self.simplify()? {}
            let (failed, replays) = self.steady()?;
            // Enough tries that a candidate which fails as often as this one is missed once in fifty.
            let needed = match failed {
                0 => MAX_TRIES,
                _ if failed == replays && self.best.records.iter().all(|record| !record.raced) => 1,
                _ => (4 * replays).div_ceil(failed),
            };
            if self.tries >= needed || self.is_spent() {
                return Ok(());
            }
            self.tries = needed.min(6 * self.tries);
        }
    }

    fn is_spent(&self) -> bool {
        self.runs >= MAX_RUNS || Instant::now() >= self.deadline
    }

    fn is_over(&self) -> bool {
        self.session.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn fails(&mut self, lines: &[Line], varies: bool) -> Result<bool> {
        if self.is_over() {
            return Ok(false);
        }
        self.runs += 1;
        self.session.varies = varies;
        Ok(self.replay.play(self.session, lines, Ending::Answers)? == Progress::Failed)
    }

    /// Replays the best run, unless that has been done since it last changed.
    fn measure(&mut self) -> Result<(usize, usize)> {
        if let Some(known) = self.reproduces {
            return Ok(known);
        }
        let (lines, start) = (self.replay.lines.clone(), Instant::now());
        let (mut failed, mut replays) = (0, 0);
        while replays < 3 || replays < REPLAYS && start.elapsed() < REPLAY_TIME {
            let fails = self.fails(&lines, false)?;
            // A replay that was cut short says nothing.
            if !fails && self.is_over() {
                break;
            }
            (failed, replays) = (failed + usize::from(fails), replays + 1);
        }
        self.reproduces = (replays > 0).then_some((failed, replays));
        Ok((failed, replays))
    }

    /// The best run may have hit the very edge of a race's window, so other timings are tried too.
    fn steady(&mut self) -> Result<(usize, usize)> {
        let lines = self.replay.lines.clone();
        let is_timed = |line: &Line| matches!(line.cue, Cue::Race { pause, .. } if pause >= TIMED);
        for factor in [0.85, 0.7, 0.95, 1.15] {
            let (failed, replays) = self.measure()?;
            if failed == replays || !lines.iter().any(is_timed) || self.is_spent() {
                break;
            }
            let mut retimed = lines.clone();
            for line in &mut retimed {
                if let Cue::Race { pause, .. } = &mut line.cue {
                    *pause = pause.mul_f64(factor);
                }
            }
            if self.fails(&retimed, false)? {
                let (failure, replay) =
                    (Failure::of(self.session), Replay::of(self.session, &self.session.records)?);
                if size(&replay.lines, &failure.records) <= size(&self.replay.lines, &self.best.records) {
                    let before = (
                        replace(&mut self.best, failure),
                        replace(&mut self.replay, replay),
                        self.reproduces.take(),
                    );
                    let (now_failed, now_replays) = self.measure()?;
                    if now_replays == 0 || now_failed * replays < failed * now_replays {
                        (self.best, self.replay, self.reproduces) = before;
                    }
                }
            }
        }
        self.measure()
    }

    /// Keeps the run of `lines` if it fails and is smaller.
    fn attempt(&mut self, lines: &[Line]) -> Result<bool> {
        let key = gist(lines);
        // A long candidate costs more to try, and gains less.
        let tries = (self.tries * SHORT / lines.len().max(SHORT)).max(1);
        for attempt in self.tried.get(&key).copied().unwrap_or(0)..tries {
            if self.is_spent() {
                return Ok(false);
            }
            let slowed = (attempt % 4 == 3).then(|| unhurried(lines));
            if self.fails(slowed.as_deref().unwrap_or(lines), attempt > 0)? {
                let replay = Replay::of(self.session, &self.session.records)?;
                if size(&replay.lines, &self.session.records) >= size(&self.replay.lines, &self.best.records)
                {
                    break;
                }
                (self.best, self.replay, self.reproduces) = (Failure::of(self.session), replay, None);
                (self.watch)(&self.best);
                return Ok(true);
            }
        }
        if lines.len() <= 8 * SMALL {
            self.tried.insert(key, tries);
        }
        Ok(false)
    }

    fn first_of(&mut self, candidates: impl IntoIterator<Item = Vec<Line>>) -> Result<bool> {
        for lines in candidates {
            if self.is_spent() {
                break;
            }
            if self.attempt(&lines)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Tries to do without some inputs.
    fn shorten(&mut self) -> Result<bool> {
        let lines = self.replay.lines.clone();
        let n = lines.len();
        // The cause is usually near the end: keep only that, after the model's shortest way to where it began.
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
        let mut has_shrunk = false;
        let mut width = n.div_ceil(2).max(1);
        loop {
            let mut start = 0;
            while start < self.replay.lines.len() && !self.is_spent() {
                let candidate =
                    without(&self.replay.lines, start..(start + width).min(self.replay.lines.len()));
                if self.attempt(&candidate)? { has_shrunk = true } else { start += width }
            }
            if width == 1 {
                break;
            }
            width = width.div_ceil(2);
        }
        // Halving misses a stretch that straddles its cuts, such as a loop of the model.
        let is_loop = |from: usize, to: usize| {
            to < n && lines[from].state.is_some() && lines[from].state == lines[to].state
        };
        let stretches =
            (2..n.min(8 * SMALL)).rev().flat_map(|width| (0..=n - width).map(move |from| from..from + width));
        let stretches = stretches.filter(|stretch| n <= SMALL || is_loop(stretch.start, stretch.end));
        Ok(has_shrunk || self.first_of(stretches.map(|stretch| without(&lines, stretch)))?)
    }

    fn way_to(&self, state: &State) -> Option<Vec<Line>> {
        let model = self.session.judge.model();
        let mut chooser = Chooser::new(self.runs as u64, 16, 3);
        self.replay.lines.iter().rev().take(16).rev().for_each(|line| chooser.remember(&line.input));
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
        let lines = self.replay.lines.clone();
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
        let alphabet = self.session.judge.model().alphabet();
        let lines = self.replay.lines.clone();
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
