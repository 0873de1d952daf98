//! `sparring force`.

mod page;
mod verdict;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::Args;
use serde_json::json;
use sparring_engine::Verdict;
use sparring_engine::induction::{Induction, Selection};
use sparring_model::diagnostic::count;
use sparring_model::{Event, Model};

use super::induce::actions;
use crate::adapter::watchdog::Watchdog;
use crate::cli::{Common, positive_duration};
use crate::obligations::{self, Ledger, Listed, Observed};
use crate::outcome::{Problem, Result, Status};
use crate::report::progress::ProgressLine;
use crate::report::{self, labelled};
use crate::schedule::{self, Bounds, End, Line, Run};
use crate::trace::{self, Archive, Header};
use crate::{interrupt, spread};
use verdict::Failure;

const SHOWN: usize = 5;

#[derive(Args, Debug)]
#[command(
    after_help = "It runs each test once, and then forces the schedules that have not happened, until none is left.

Examples:
  sparring force model.spar --run 'target/debug/app --case 1' --run 'target/debug/app --case 2'
  sparring force model.spar --run target/debug/app --replay sparring-out/model-0/failure.jsonl --times 20"
)]
pub struct Options {
    /// A .spar model with processes
    pub model: PathBuf,
    /// A shell command that runs one test of the program; repeat it for each
    #[arg(long, value_name = "COMMAND", required = true)]
    run: Vec<String>,
    /// Stop after this many forced runs; 0 only records
    #[arg(long, value_name = "N", default_value_t = 500)]
    runs: usize,
    /// Start no forced run after this long
    #[arg(long, value_name = "TIME", value_parser = positive_duration)]
    time: Option<Duration>,
    #[command(flatten)]
    wanted: obligations::Options,
    /// Force this saved schedule, and nothing else
    #[arg(long, value_name = "FILE", conflicts_with_all = ["runs", "time", "cover", "obligations"])]
    replay: Option<PathBuf>,
    /// How often to replay it
    #[arg(long, value_name = "N", default_value_t = 1, requires = "replay", value_parser = clap::value_parser!(u32).range(1..))]
    times: u32,
    /// End a run after this many events
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    run_length: usize,
    /// How long a thread may take to come to its turn, or to finish its step
    #[arg(long, value_name = "TIME", default_value = "500ms", value_parser = positive_duration)]
    patience: Duration,
    /// How long nothing at all may happen before the program counts as hung
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = positive_duration)]
    timeout: Duration,
    /// How long the program may take to come to its first turn
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = positive_duration)]
    start_timeout: Duration,
    /// Write report.html, junit.xml and the log of every run here [default: only a failure, in a new folder in sparring-out]
    #[arg(long, short, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

struct Campaign<'a> {
    options: &'a Options,
    common: &'a Common,
    induction: Induction<'a>,
    ledger: Ledger,
    archive: Archive<'a>,
    forced: usize,
    discharged: usize,
    /// Each with its cause.
    infeasible: Vec<(Listed, String)>,
    /// The first cause of a run that settled nothing, and how many there were.
    inconclusive: Option<(String, usize)>,
    /// Why it is no pass, if nothing has failed.
    shortfall: Option<String>,
    watchdog: Arc<Watchdog>,
    start: Instant,
}

/// What ends a campaign early.
enum Stop {
    Failure(Box<Failure>),
    /// The model must be loaded again, with this hidden action as an output.
    Reveal(String),
}

pub fn run(options: &Options, common: &Common) -> Result<Status> {
    let header = options.replay.as_deref().map(Header::read).transpose()?.unwrap_or_default();
    let common = &common.or_saved(&header)?;
    interrupt::catch()?;
    let mut revealed = actions(&Ledger::read(options.wanted.obligations.as_deref())?.runs);
    loop {
        let model = common.load_revealing(&options.model, revealed.clone())?;
        let mut campaign = Campaign {
            options,
            common,
            induction: Induction::new(&*model, common.limits().states)?,
            ledger: Ledger::read(options.wanted.obligations.as_deref())?,
            archive: Archive::new(
                options.out.as_deref(),
                &options.model,
                common.header(&options.model),
                model.alphabet(),
            ),
            forced: 0,
            discharged: 0,
            infeasible: Vec::new(),
            inconclusive: None,
            shortfall: None,
            watchdog: Watchdog::new(),
            start: Instant::now(),
        };
        let outcome = match &options.replay {
            Some(path) => campaign.replay(
                path,
                options
                    .run
                    .iter()
                    .find(|own| header.command.as_ref() == Some(own))
                    .unwrap_or(&options.run[0]),
            )?,
            None => campaign.explore()?,
        };
        match outcome {
            Ok(status) => return Ok(status),
            Err(name) => revealed.push(name),
        }
    }
}

/// The schedule that repeats a run.
fn schedule_of(model: &dyn Model, records: &[trace::Record]) -> Result<Vec<Line>> {
    let line = |record: &trace::Record| {
        let (name, all) = record.process.as_ref().zip(model.capabilities().composition).ok_or_else(|| {
            Problem::usage("a schedule needs a model with processes, and a `process` for each event")
        })?;
        Ok((schedule::process_named(all, name)?, record.event.clone()))
    };
    records.iter().filter(|record| record.event != Event::Delta).map(line).collect()
}

/// An exit status, or else a hidden action to reveal before starting again.
type Outcome = Result<Result<Status, String>>;

impl Campaign<'_> {
    fn execute(&mut self, command: &str, schedule: &[Line]) -> Result<Run> {
        let Options { patience, timeout, start_timeout: start, run_length: steps, .. } = *self.options;
        schedule::run(
            command,
            &mut self.induction.paths,
            schedule,
            Bounds { patience, timeout, start, steps },
            &self.watchdog,
        )
    }

    /// Judges a run, and learns from it. A failure is forced once more, to see whether it repeats.
    fn digest(&mut self, command: &str, run: Run) -> Result<Option<Stop>> {
        let model = self.induction.paths.model();
        let name = format!("run-{}", self.ledger.runs.len() + 1);
        self.archive.header.command = Some(command.to_owned());
        let cause = match (Failure::of(&run, command, &self.induction.paths, self.common)?, &run.end) {
            (_, End::Hidden(action)) => return Ok(Some(Stop::Reveal(action.clone()))),
            (Some(mut failure), _) => {
                let again = self.execute(command, &schedule_of(model, &run.records)?)?;
                let repeats = Failure::of(&again, command, &self.induction.paths, self.common)?.is_some();
                failure.reproduces = (repeats.into(), 1);
                if repeats
                    || !run.has_overlap && matches!(run.end, End::Exited(_) | End::Forbidden | End::Broken(_))
                {
                    return Ok(Some(Stop::Failure(failure.into())));
                }
                Some(format!("{}, but that hung on its timing and did not repeat", failure.headline))
            }
            (_, End::Unspecified) => Some(verdict::UNSPECIFIED.to_owned()),
            _ => verdict::debt(&run, &mut self.induction.paths)?
                .inspect(|debt| _ = self.shortfall.get_or_insert_with(|| debt.clone())),
        };
        if let Some(cause) = cause {
            self.inconclusive.get_or_insert((cause, 0)).1 += 1;
        }
        self.options.out.iter().for_each(|_| self.archive.save(&format!("{name}.jsonl"), &run.records));
        self.induction.observe(trace::events(&run.records))?;
        self.ledger.runs.push(Observed {
            name,
            command: Some(command.to_owned()),
            forced: run.was_forced,
            events: trace::texts(model.alphabet(), &run.records),
        });
        Ok(None)
    }

    fn explore(&mut self) -> Outcome {
        let (options, model, start) = (self.options, self.induction.paths.model(), Instant::now());
        for run in &self.ledger.runs {
            self.induction.observe(&obligations::events(model.alphabet(), &run.events)?)?;
        }
        let (mut line, mut tried, mut tests) =
            (ProgressLine::unless(false), HashSet::default(), options.run.iter());
        let selection = options.wanted.selection().unwrap_or(Selection::Distinct);
        let (stop, induced) = loop {
            let induced = self.induction.induce(selection, &tried)?;
            line.update(|| {
                format!(
                    "{}, {} open",
                    count(self.forced, "forced run"),
                    count(induced.obligations.len(), "obligation")
                )
            });
            let is_spent =
                self.forced >= options.runs || options.time.is_some_and(|time| start.elapsed() >= time);
            let next = induced
                .obligations
                .iter()
                .find(|each| each.is_certain)
                .or(induced.obligations.first())
                .filter(|_| !is_spent);
            let stop = match (tests.next(), next) {
                (Some(command), _) => self.execute(command, &[]).and_then(|run| self.digest(command, run))?,
                (_, Some(obligation)) => {
                    let listed = self.ledger.describe(&self.induction, obligation);
                    let command = listed
                        .command
                        .as_ref()
                        .filter(|own| options.run.contains(own))
                        .unwrap_or(&options.run[0])
                        .clone();
                    let steps = self.induction.runs[obligation.run][..obligation.length]
                        .iter()
                        .chain(&obligation.steps)
                        .filter(|step| step.event != Event::Delta);
                    let schedule: Vec<Line> = steps
                        .filter_map(|step| {
                            Some((
                                model
                                    .capabilities()
                                    .composition?
                                    .joint(*step.transitions.first()?)
                                    .processes()
                                    .next()?,
                                step.event.clone(),
                            ))
                        })
                        .collect();
                    let run = self.execute(&command, &schedule)?;
                    let obstacle = run.obstacle.clone();
                    self.forced += 1;
                    tried.insert(obligation.branch());
                    let stop = self.digest(&command, run)?;
                    match obstacle
                        .filter(|_| stop.is_none() && !self.induction.is_taken(&obligation.branch()))
                    {
                        Some(cause) => self.infeasible.push((listed, cause)),
                        None => self.discharged += 1,
                    }
                    stop
                }
                _ => break (None, induced),
            };
            match stop {
                Some(Stop::Reveal(name)) => return Ok(Err(name)),
                Some(Stop::Failure(failure)) => break (Some(*failure), induced),
                None => {}
            }
        };
        drop(line);
        self.ledger.obligations =
            induced.obligations.iter().map(|each| self.ledger.describe(&self.induction, each)).collect();
        options.wanted.obligations.iter().try_for_each(|path| self.ledger.write(path))?;
        if self.forced == 0 && !self.ledger.runs.iter().any(|run| run.forced) && stop.is_none() {
            let why = match () {
                () if !self.ledger.obligations.is_empty() => "the budget allowed none",
                () if self.induction.induce(Selection::All, &tried)?.obligations.is_empty() => {
                    "the model has no other order of these runs"
                }
                () => {
                    "every other order only swaps steps that are independent in the model.\n\
                     Give it the variables that the processes share"
                }
            };
            self.shortfall.get_or_insert(format!("no schedule was forced: {why}"));
        }
        if let Some((cause, _)) =
            self.inconclusive.as_ref().filter(|(_, runs)| *runs == options.run.len() + self.forced)
        {
            self.shortfall.get_or_insert(format!("no run has settled anything. In the first, {cause}"));
        }
        self.shortfall.take_if(|_| stop.is_some());
        let verdict = match &self.shortfall {
            _ if stop.is_some() => Verdict::Fail,
            Some(_) => Verdict::Inconclusive,
            None => Verdict::Pass,
        };
        let file = stop.as_ref().and_then(|failure| self.save(failure));
        let open = &self.ledger.obligations;
        let mut result = {
            let infeasible: Vec<_> = self
                .infeasible
                .iter()
                .map(|(obligation, cause)| json!({ "obligation": obligation, "cause": cause }))
                .collect();
            json!({
                "verdict": verdict,
                "reason": self.shortfall,
                "tests": options.run.len(),
                "forced": self.forced,
                "discharged": self.discharged,
                "infeasible": infeasible,
                "obligations": open,
                "inconclusive_runs": self.inconclusive.as_ref().map_or(0, |(_, runs)| *runs),
                "coverage": options.wanted.coverage(&induced),
                "trace": stop.as_ref().map(|failure| trace::texts(model.alphabet(), &failure.records)),
                "failure": stop.as_ref().map(Failure::to_json),
                "file": file,
            })
        };
        spread::keep(&mut result, None, options.out.as_deref());
        if self.common.json {
            report::json(&result);
            self.publish(verdict, stop.as_ref(), file.as_deref());
            return Ok(Ok(verdict.into()));
        }
        match &stop {
            Some(failure) => failure.print(model.alphabet()),
            None if self.shortfall.is_some() => report::say(format_args!(
                "{}  {}\n",
                report::verdict(verdict),
                self.shortfall.as_deref().unwrap_or_default()
            )),
            None if open.is_empty() => report::say(format_args!(
                "{}  no fault found; no obligation is left\n",
                report::verdict(verdict)
            )),
            None => report::say(format_args!(
                "{}  no fault found; the budget ended with {} open\n",
                report::verdict(verdict),
                count(open.len(), "obligation")
            )),
        }
        report::say(labelled(
            "played",
            &format!(
                "{} and {} in {}",
                count(options.run.len(), "test"),
                count(self.forced, "forced run"),
                report::time(start.elapsed())
            ),
        ));
        if stop.is_none() {
            report::say(labelled(
                "obligations",
                &format!("{} discharged, {} infeasible", self.discharged, self.infeasible.len()),
            ));
            report::say(labelled(
                "covered",
                &format!(
                    "{} of a potential {}",
                    count(induced.covered, options.wanted.noun()),
                    induced.potential
                ),
            ));
            self.infeasible.iter().take(SHOWN).for_each(|(obligation, cause)| {
                report::say(labelled("infeasible", &format!("{}\n{cause}", obligation.text())))
            });
        }
        if stop.is_none() && self.forced > 0 && self.discharged == 0 {
            report::say(labelled("note", "the program could follow no schedule but its own"));
        }
        self.inconclusive.iter().for_each(|(cause, runs)| {
            report::say(labelled(
                "note",
                &format!("{} settled nothing. In the first, {cause}", count(*runs, "run")),
            ))
        });
        if let Some((file, failure)) = file.as_ref().zip(stop.as_ref()) {
            report::say(labelled("saved", &file.display().to_string()));
            report::say(labelled("replay", &self.again(failure, file)));
        }
        self.publish(verdict, stop.as_ref(), file.as_deref());
        Ok(Ok(verdict.into()))
    }

    fn save(&mut self, failure: &Failure) -> Option<PathBuf> {
        self.archive.header.verdict = Some(Verdict::Fail);
        self.archive.files.clear();
        self.archive.save("failure.jsonl", &failure.records);
        self.archive.files.pop()
    }

    fn replay(&mut self, path: &Path, command: &str) -> Outcome {
        let model = self.induction.paths.model();

        let schedule = schedule_of(model, &trace::load(path, model.alphabet())?)?;
        let (mut first, mut failed, mut obstacles) = (None, 0, Vec::new());
        for _ in 0..self.options.times {
            let run = self.execute(command, &schedule)?;
            if let End::Hidden(name) = run.end {
                return Ok(Err(name));
            }
            let failure = Failure::of(&run, command, &self.induction.paths, self.common)?;
            failed += u32::from(failure.is_some());
            first = first.or(failure);
            let debt = verdict::debt(&run, &mut self.induction.paths)?;
            let unspecified = (run.end == End::Unspecified).then(|| verdict::UNSPECIFIED.to_owned());
            self.shortfall = self.shortfall.take().or(debt).or(unspecified);
            obstacles.extend(run.obstacle);
        }
        if obstacles.len() == self.options.times as usize {
            self.shortfall = Some(format!("the schedule is infeasible: {}", obstacles[0]));
        } else if schedule.is_empty() {
            self.shortfall = Some("no schedule was forced: the file has no step".to_owned());
        }
        self.shortfall.take_if(|_| first.is_some());
        let verdict = match (&first, &self.shortfall) {
            (Some(_), _) => Verdict::Fail,
            (None, Some(_)) => Verdict::Inconclusive,
            (None, None) => Verdict::Pass,
        };
        let failure = first.map(|failure| Failure { reproduces: (failed, self.options.times), ..failure });
        let mut result = json!({
            "verdict": verdict,
            "reason": self.shortfall,
            "reproduces": { "failed": failed, "of": self.options.times },
            "trace": failure.as_ref().map(|failure| trace::texts(model.alphabet(), &failure.records)),
            "failure": failure.as_ref().map(Failure::to_json),
            "infeasible": obstacles.first(),
        });
        spread::keep(&mut result, None, self.options.out.as_deref());
        match &failure {
            _ if self.common.json => report::json(&result),
            Some(failure) => failure.print(model.alphabet()),
            None => report::say(format_args!(
                "{}  {}",
                report::verdict(verdict),
                self.shortfall
                    .as_deref()
                    .unwrap_or("the program followed the schedule, and nothing went wrong")
            )),
        }
        self.publish(verdict, failure.as_ref(), Some(path));
        Ok(Ok(verdict.into()))
    }
}
