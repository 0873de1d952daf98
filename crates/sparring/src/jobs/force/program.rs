//! One run of a scheduled program, and what it comes to.

use std::time::{Duration, Instant};

use sparring_engine::induction::{Induction, Paths};
use sparring_engine::{Assumption, Judge};
use sparring_io::platform::Exit;
use sparring_io::process::Launcher;
use sparring_io::{Problem, Result};
use sparring_model::{Event, Model};

use super::{Options, ScheduleFailure};
use crate::adapter::scheduler::{self, Bounds, End, Line, Scheduler};
use crate::context::{Context, Loaded};
use crate::findings::{Diagnosis, Failure};
use crate::host::ProgressLine;
use crate::runner::{Progress, Session, Waits};
use crate::shrink::{FailingRun, Reproduces, Schedules, shrink};
use crate::trace::{Judging, Record, Trace};

/// What ends a job early.
pub enum Halt {
    Problem(Problem),
    /// The model must be loaded again, with this hidden action as an output.
    Reveal(String),
}

impl<E: Into<Problem>> From<E> for Halt {
    fn from(problem: E) -> Halt {
        Halt::Problem(problem.into())
    }
}

pub struct Program<'a> {
    pub options: &'a Options,
    pub context: &'a Context,
    pub model: &'a Loaded,
    pub induction: Induction<'a>,
    pub launcher: Launcher,
}

pub struct Run {
    pub records: Vec<Record>,
    pub remarks: Vec<String>,
    /// With its kind.
    pub fault: Option<(&'static str, Diagnosis)>,
    /// Whether its fault cannot be owed to timing.
    pub is_certain: bool,
    /// What the program still owes, if it has no fault.
    pub debt: Option<String>,
    pub is_unspecified: bool,
    /// Why the schedule could not be followed.
    pub obstacle: Option<String>,
    pub was_forced: bool,
}

impl Run {
    /// Why it settles nothing.
    pub fn doubt(&self) -> Option<String> {
        let unspecified = || "the program took an input that the model does not specify".to_owned();
        self.debt.clone().or_else(|| self.is_unspecified.then(unspecified))
    }
}

/// The schedule that repeats a run.
pub fn schedule_of(model: &dyn Model, records: &[Record]) -> Result<Vec<Line>> {
    let line = |record: &Record| {
        let (name, all) = record.process.as_ref().zip(model.capabilities().composition).ok_or_else(|| {
            Problem::usage("a schedule needs a model with processes, and a `process` for each event")
        })?;
        Ok((scheduler::process_named(all, name)?, Some(record.event.clone())))
    };
    records.iter().filter(|record| record.event != Event::Delta).map(line).collect()
}

impl Program<'_> {
    /// A scheduled program takes one step at a time, so nothing crosses.
    pub fn judging(&self) -> Judging {
        Judging { assumption: Assumption::InputEager, anywhere: None, ..self.context.judging() }
    }

    pub fn trace(&self, records: Vec<Record>) -> Trace {
        Trace { model: self.model.clone(), judging: self.judging(), records }
    }

    pub fn run(&mut self, command: &str, schedule: &[Line], deadline: Option<Instant>) -> Result<Run, Halt> {
        let Options { patience, timeout, start_timeout: start, run_length: steps, .. } = *self.options;
        let (bounds, cancel) = (Bounds { patience, timeout, start, steps }, &self.context.cancel);
        let [judge, like] = [(); 2].map(|()| self.judging().judge(&**self.model, Default::default()));
        let paths = &mut self.induction.paths;
        let mut scheduler =
            Scheduler::start(command, paths, schedule, bounds, &self.launcher, cancel.clone())?;
        let waits = Waits::new(patience, Some(timeout), Duration::ZERO);
        let mut session = Session::new(Box::new(&mut scheduler), judge?, waits, 0, cancel.clone());
        session.deadline = deadline;
        let progress = session.follow()?;
        let broken =
            session.broken_invariant()?.filter(|_| session.judge.verdict() == sparring_engine::Verdict::Pass);
        let state = session.judge.states().next().map(|state| self.model.explain().describe(state));
        let FailingRun { records, remarks } = FailingRun::of(&mut session);
        drop(session);
        let run = scheduler.finish()?;

        let in_state = |kind, headline: &str| Some((kind, Diagnosis::in_state(headline, state.clone())));
        let fault = match (progress, broken, &run.end) {
            (Progress::Failed, Some(name), _) => {
                in_state("invariant", &format!("the run breaks the invariant {name}"))
            }
            (Progress::Failed, ..) => Some(forbidden(&like?, &records)?),
            (Progress::Finished, _, Some(End::Hidden(action))) => return Err(Halt::Reveal(action.clone())),
            (Progress::Finished, _, Some(End::Deadlock)) => {
                in_state("deadlock", &self.deadlock(&run.blocked))
            }
            (Progress::Finished, _, Some(End::Exited(exit))) if *exit != Exit::Status(0) => {
                in_state("exit", "the program's own test fails under this schedule")
            }
            _ => None,
        };
        let is_timed = matches!(fault, Some(("hang" | "deadlock", _)));
        Ok(Run {
            debt: fault
                .is_none()
                .then(|| debt(&run, &records, &mut self.induction.paths))
                .transpose()?
                .flatten(),
            is_certain: !run.has_overlap && !is_timed,
            is_unspecified: progress == Progress::Inconclusive,
            records,
            remarks,
            fault,
            obstacle: run.obstacle,
            was_forced: run.was_forced,
        })
    }

    fn deadlock(&self, blocked: &[usize]) -> String {
        let processes = self.model.capabilities().composition.map_or(&[][..], |all| &all.processes);
        match &blocked.iter().map(|at| processes[*at].name.as_str()).collect::<Vec<_>>()[..] {
            [] => "deadlock: the program hangs, and so does the model".to_owned(),
            names => format!("deadlock: {} cannot go on", names.join(" and ")),
        }
    }

    /// `None` unless `run` has a fault.
    pub fn failure(&self, command: &str, run: Run, reproduces: Reproduces) -> Option<ScheduleFailure> {
        let (kind, diagnosis) = run.fault?;
        let failure = Failure {
            trace: self.trace(run.records),
            diagnosis,
            remarks: run.remarks,
            shrunk_from: None,
            reproduces: Some(reproduces),
            shrinking_stopped: None,
        };
        Some(ScheduleFailure { kind, command: command.to_owned(), failure })
    }

    /// Looks for a shorter run with the same kind of fault.
    pub fn shrink(&mut self, found: ScheduleFailure, line: &mut ProgressLine) -> Result<ScheduleFailure> {
        let Some(budget) = self.options.shrinking.budget() else { return Ok(found) };
        let (ScheduleFailure { kind, command, failure }, model) = (found, self.model);
        let order = |records: &[Record]| {
            schedule_of(&**model, records)
                .map(|lines| lines.into_iter().map(|(process, _)| process).collect())
        };
        let force = |processes: &[usize], deadline| {
            let schedule: Vec<Line> = processes.iter().map(|process| (*process, None)).collect();
            match self.run(&command, &schedule, Some(deadline)) {
                Ok(Run { fault: Some((own, diagnosis)), records, remarks, .. }) if own == kind => {
                    order(&records).map(|order| Some((FailingRun { records, remarks }, order, diagnosis)))
                }
                Err(Halt::Problem(problem)) => Err(problem),
                _ => Ok(None),
            }
        };
        let (events, first) = (failure.trace.records.len(), order(&failure.trace.records)?);
        let run = FailingRun { records: failure.trace.records, remarks: failure.remarks };
        let original = Schedules::example_of((run, first, failure.diagnosis));
        let shrunk = shrink(Schedules::new(Box::new(force)), original, budget, line);
        let failure = Failure {
            trace: Trace { records: shrunk.run.records, ..failure.trace },
            diagnosis: shrunk.detail,
            remarks: shrunk.run.remarks,
            shrunk_from: Some(events),
            reproduces: shrunk.reproduces.or(failure.reproduces),
            shrinking_stopped: shrunk.problem.map(|problem| problem.error().summary().to_owned()),
        };
        Ok(ScheduleFailure { kind, command, failure })
    }
}

fn forbidden(like: &Judge, records: &[Record]) -> Result<(&'static str, Diagnosis)> {
    let mut diagnosis = Diagnosis::of(like, records)?;
    if records.last().is_some_and(|last| last.event != Event::Delta) {
        return Ok(("event", diagnosis));
    }
    diagnosis.hints.push("if the program is just slow here, raise --timeout".to_owned());
    Ok(("hang", diagnosis))
}

fn debt(run: &scheduler::Run, records: &[Record], paths: &mut Paths) -> Result<Option<String>> {
    let Some(composition) = paths.model().capabilities().composition else { return Ok(None) };
    if run.end == Some(End::Lingers) {
        return Ok(Some("the model was at rest, and the program did not exit within --timeout".to_owned()));
    }
    let has_exited = run.end == Some(End::Exited(Exit::Status(0)));
    for (index, process) in composition.processes.iter().enumerate().filter(|_| has_exited) {
        let has_begun = records.iter().any(|record| record.process.as_ref() == Some(&process.name));
        let may_end = process.finals.is_empty()
            || paths.states(run.set).iter().any(|state| process.finals.contains(&process.location(state)));
        if has_begun && !may_end && !paths.moves_of(run.set, index)?.is_empty() {
            let state = process.location_name(&paths.states(run.set)[0]);
            return Ok(Some(format!(
                "the program exited while {} still owed a step in state {state}",
                process.name
            )));
        }
    }
    Ok(None)
}
