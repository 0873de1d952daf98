//! Runs a threaded program under the schedules that its tests miss.

mod program;
mod search;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Serialize, Serializer};
use sparring_engine::Verdict;
use sparring_engine::induction::Induction;
use sparring_io::Result;
use sparring_model::Event;

use self::program::{Halt, Program};
use crate::config::ShrinkOptions;
use crate::context::{Context, Loaded};
use crate::findings::{self, Failure};
use crate::saved::obligations::{self, Gains, Ledger, Listed};
use crate::saved::trace::load;
use crate::shrink::Reproduces;
use crate::text::quote;
use crate::trace::{Header, Judging, Trace};

#[derive(Debug)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(feature = "cli", command(after_help = EXAMPLES))]
pub struct Options {
    /// A .spar model with processes
    pub model: PathBuf,
    /// A shell command that runs one test of the program; repeat it for each
    #[cfg_attr(feature = "cli", arg(long, value_name = "COMMAND", required = true))]
    run: Vec<String>,
    /// Stop after this many forced runs; 0 only records
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", default_value_t = 500))]
    runs: usize,
    /// Start no forced run after this long
    #[cfg_attr(feature = "cli", arg(long, value_name = "TIME", value_parser = crate::config::parse::positive_duration))]
    time: Option<Duration>,
    #[cfg_attr(feature = "cli", command(flatten))]
    wanted: obligations::Options,
    /// Force this saved schedule, and nothing else
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE", conflicts_with_all = ["runs", "time", "cover", "obligations"]))]
    replay: Option<PathBuf>,
    /// How often to replay it
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", default_value_t = 1, requires = "replay", value_parser = clap::value_parser!(u32).range(1..)))]
    times: u32,
    /// End a run after this many events
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", default_value_t = 10_000))]
    run_length: usize,
    /// How long a thread may take to come to its turn, or to finish its step
    #[cfg_attr(feature = "cli", arg(long, value_name = "TIME", default_value = "500ms", value_parser = crate::config::parse::positive_duration))]
    patience: Duration,
    /// How long nothing at all may happen before the program counts as hung
    #[cfg_attr(feature = "cli", arg(long, value_name = "TIME", default_value = "10s", value_parser = crate::config::parse::positive_duration))]
    timeout: Duration,
    /// How long the program may take to come to its first turn
    #[cfg_attr(feature = "cli", arg(long, value_name = "TIME", default_value = "60s", value_parser = crate::config::parse::positive_duration))]
    start_timeout: Duration,
    #[cfg_attr(feature = "cli", command(flatten))]
    shrinking: ShrinkOptions,
    /// Write report.html, junit.xml and the log of every run here [default: only a failure, in a new folder in sparring-out]
    #[cfg_attr(feature = "cli", arg(long, short, value_name = "DIR"))]
    pub out: Option<PathBuf>,
}

const EXAMPLES: &str =
    "It runs each test once, and then forces the schedules that have not happened, until none is left.

Examples:
  sparring force model.spar --run 'target/debug/app --case 1' --run 'target/debug/app --case 2'
  sparring force model.spar --run target/debug/app --replay sparring-out/model-0/failure.jsonl --times 20";

#[derive(Serialize)]
pub struct Forced {
    pub verdict: Verdict,
    /// Why it is inconclusive.
    pub reason: Option<String>,
    #[serde(flatten)]
    pub mode: Mode,
    pub trace: Option<Trace>,
    pub failure: Option<ScheduleFailure>,
    #[serde(skip)]
    pub elapsed: Duration,
    /// The command that forces the failure's schedule.
    #[serde(skip)]
    pub again: Option<String>,
    #[serde(skip)]
    pub model: (Loaded, Judging),
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Mode {
    Search(Search),
    Replay {
        reproduces: Reproduces,
        /// Why the schedule could not be followed.
        infeasible: Option<String>,
    },
}

#[derive(Serialize)]
pub struct Search {
    pub tests: usize,
    pub forced: usize,
    pub discharged: usize,
    pub infeasible: Vec<Infeasible>,
    /// Those that are still open.
    pub obligations: Vec<Listed>,
    pub inconclusive_runs: usize,
    pub coverage: Gains,
    /// The failure's schedule.
    pub file: Option<PathBuf>,
    #[serde(skip)]
    pub first_inconclusive: Option<String>,
    /// What `coverage` counts.
    #[serde(skip)]
    pub noun: &'static str,
    /// Only with a folder to write to.
    #[serde(skip)]
    pub runs: Vec<Vec<Event>>,
}

#[derive(Serialize)]
pub struct Infeasible {
    pub obligation: Listed,
    pub cause: String,
}

pub struct ScheduleFailure {
    pub kind: &'static str,
    pub command: String,
    pub failure: Failure,
}

impl Serialize for ScheduleFailure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;
        let (Failure { trace, diagnosis, reproduces, .. }, mut map) =
            (&self.failure, serializer.serialize_map(None)?);
        map.serialize_entry("kind", self.kind)?;
        map.serialize_entry("headline", &diagnosis.headline)?;
        map.serialize_entry("command", &self.command)?;
        map.serialize_entry(
            "processes",
            &Vec::from_iter(trace.records.iter().map(|record| &record.process)),
        )?;
        map.serialize_entry("reproduces", reproduces)?;
        map.serialize_entry("explanation", diagnosis)?;
        map.end()
    }
}

/// A failure, or else why it is no pass.
type Found = (Option<ScheduleFailure>, Option<String>, Mode);

impl Options {
    /// The files that it reads, besides the model.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.replay.iter().chain(&self.wanted.obligations)
    }

    /// A command from a file is only run if it is one of the user's.
    fn command(&self, saved: Option<&String>) -> &str {
        self.run.iter().find(|own| saved == Some(own)).unwrap_or(&self.run[0])
    }
}

pub fn run(options: &Options, context: &Context) -> Result<Forced> {
    let header = options.replay.as_deref().map(Header::read).transpose()?.unwrap_or_default();
    let (context, ledger) =
        (&context.or_saved(&header)?, || Ledger::read(options.wanted.obligations.as_deref()));
    context.host.before_system()?;
    let mut revealed = obligations::actions(&ledger()?.runs);
    loop {
        let (model, start) = (&context.load_revealing(&options.model, revealed.clone())?, Instant::now());
        let induction = Induction::new(&**model, context.limits().states)?;
        let mut program = Program { options, context, model, induction, launcher: context.launcher() };
        let found = match &options.replay {
            Some(path) => replay(&mut program, path, options.command(header.command.as_ref())),
            None => search::run(&mut program, ledger()?),
        };
        let (failure, shortfall, mode) = match found {
            Ok(found) => found,
            Err(Halt::Problem(problem)) => return Err(problem),
            Err(Halt::Reveal(action)) => {
                revealed.push(action);
                continue;
            }
        };
        let file = if let Mode::Search(search) = &mode { &search.file } else { &options.replay };
        let again = failure.as_ref().zip(file.as_ref()).map(|(failure, file)| {
            let [model, file] = [&options.model, file].map(|path| quote(&path.display().to_string()));
            format!("sparring force {model} --run {} --replay {file}", quote(&failure.command))
        });
        return Ok(Forced {
            verdict: findings::verdict(failure.is_some(), shortfall.is_some()),
            reason: shortfall.filter(|_| failure.is_none()),
            mode,
            trace: failure.as_ref().map(|own| own.failure.trace.clone()),
            failure,
            elapsed: start.elapsed(),
            again,
            model: (model.clone(), program.judging()),
        });
    }
}

fn replay(program: &mut Program, path: &Path, command: &str) -> Result<Found, Halt> {
    let schedule = program::schedule_of(&**program.model, &load(path, program.model.alphabet())?)?;
    let (of, mut failed) = (program.options.times as usize, 0);
    let (mut first, mut shortfall, mut obstacles) = (None, None, Vec::new());
    for _ in 0..of {
        let mut run = program.run(command, &schedule, None)?;
        failed += usize::from(run.fault.is_some());
        shortfall = shortfall.or(run.doubt());
        obstacles.extend(run.obstacle.take());
        first = first.or(Some(run).filter(|run| run.fault.is_some()));
    }
    if obstacles.len() == of {
        shortfall = Some(format!("the schedule is infeasible: {}", obstacles[0]));
    } else if schedule.is_empty() {
        shortfall = Some("no schedule was forced: the file has no step".to_owned());
    }
    let reproduces = Reproduces { failed, of };
    let failure = first.and_then(|run| program.failure(command, run, reproduces));
    Ok((failure, shortfall, Mode::Replay { reproduces, infeasible: obstacles.into_iter().next() }))
}
