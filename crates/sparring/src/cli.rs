//! The command line, and the options that several commands share.

use std::ffi::OsString;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use sparring_engine::coverage::{Coverage, Share};
use sparring_engine::finite::{Finite, Limits};
use sparring_engine::judge::MAX_READINGS;
use sparring_engine::{Assumption, Judge};
use sparring_frontends::lang;
use sparring_frontends::load::ModelFile;
use sparring_frontends::reader::Directions;
use sparring_model::solve::Solver;
use sparring_model::{Diagnostic, Model};

use crate::commands;
use crate::outcome::Result;
use crate::spread::{self, Spread};
use crate::trace::Header;
use crate::{report, smt};

const MAX_STATES: usize = 1_000_000;
/// The most values of one transition in one state that are unfolded.
const MAX_VALUES: usize = 100_000;

pub type Loaded = Arc<dyn Model>;

/// Model-based testing for reactive and concurrent systems.
///
/// Write a short model, and Sparring plays against the real thing: it races inputs against outputs on
/// purpose, never takes a legal crossing for a fault, and shrinks what fails.
#[derive(Parser)]
#[command(name = "sparring", version, max_term_width = 100, after_help = EXIT_STATUSES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

const EXIT_STATUSES: &str = "Exit status:
  0  pass, holds, or done
  1  fail
  2  bad usage, a bad file, a limit passed, or an error in the model
  3  inconclusive
  4  the system could not be started or reached";

#[derive(Subcommand)]
pub enum Command {
    /// Write a starter model and a system that passes it
    Init(commands::init::Options),
    /// Load a model, and report unreachable states, dead ends and races
    Check(commands::check::Options),
    /// Test a running system against a model
    Test(Box<Spread<commands::test::Options>>),
    /// Join the results of shards
    Merge(spread::merge::Options),
    /// Run a saved trace again
    Replay(Box<commands::replay::Options>),
    /// Decide whether the tester can force a goal, and how
    Solve(commands::solve::Options),
    /// Print the game arena of a model, as DOT or JSON
    Arena(commands::arena::Options),
    /// Draw a model, an arena, a strategy or test cases, as SVG, DOT or Mermaid
    Draw(commands::draw::Options),
    /// Write test cases for a goal, or a suite that covers the model
    Generate(commands::generate::Options),
    /// Run saved test cases, without their model
    Run(Box<Spread<commands::run::Options>>),
    /// Write a suite that catches every wrong implementation with few extra states
    Suite(commands::suite::Options),
    /// Derive, measure or shorten one word for a machine that has no reset
    Sequence(commands::sequence::Options),
    /// Make faulty variants of a model, and score a strategy or a suite on them
    Mutate(commands::mutate::Options),
    /// Explore the state space of processes or parallel models, for deadlocks and broken invariants
    Explore(commands::explore::Options),
    /// Write saved test cases in another form, or a model's state space as .aut or DOT
    Convert(commands::convert::Options),
    /// Print a model with its interruptions woven in
    Weave(commands::weave::Options),
    /// Decide whether one model conforms to another
    Conforms(commands::conforms::Options),
    /// List the branches and schedules that observed runs never took
    Induce(commands::induce::Options),
    /// Run a threaded program under the schedules that its tests miss
    Force(commands::force::Options),
    /// Judge a log of events
    Judge(commands::judge::Options),
    /// Play a model as if it were the system
    Simulate(commands::simulate::Options),
    /// Print the script that completes commands in a shell
    Completions(commands::completions::Options),
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// Print one JSON object, and nothing else, on standard output
    #[arg(long, global = true)]
    pub json: bool,
    /// Fix all random choices [default: a new seed each time]
    #[arg(long, global = true, value_name = "N")]
    pub seed: Option<u64>,
    /// Bind a parameter of the model
    #[arg(long, global = true, value_name = "NAME=VALUE", value_parser = setting)]
    pub set: Vec<(String, String)>,
    /// What may happen when an input crosses an output [default: queued]
    #[arg(long, global = true, value_name = "ASSUMPTION", value_parser = assumptions())]
    pub assume: Option<Assumption>,
    /// In .aut and DOT files, the labels that are inputs
    #[arg(long, global = true, value_name = "REGEX")]
    pub inputs: Option<String>,
    /// In .aut and DOT files, the labels that are outputs
    #[arg(long, global = true, value_name = "REGEX")]
    pub outputs: Option<String>,
    /// The SMT solver for what the embedded one cannot decide: z3, cvc5, a command, or none [default: the first on PATH]
    #[arg(long, global = true, value_name = "SOLVER")]
    pub solver: Option<String>,
    /// How long the SMT solver may take for one question
    #[arg(long, global = true, value_name = "TIME", default_value = "2s", value_parser = positive_duration, hide_short_help = true)]
    pub solver_timeout: Duration,
    #[arg(skip)]
    pub shard: Option<Share>,
    /// The whole command line, with what the project's file adds.
    #[arg(skip)]
    pub arguments: Arc<[OsString]>,
    #[arg(skip)]
    pub started_solver: Arc<OnceLock<Arc<Solver>>>,
    /// Let the system begin each run in any state of the model
    #[arg(long, global = true, hide_short_help = true)]
    pub start_anywhere: bool,
    /// The most readings of the events that the judge keeps
    #[arg(long, global = true, value_name = "N", default_value_t = MAX_READINGS, hide_short_help = true)]
    pub max_readings: usize,
    /// The most states that an analysis unfolds or determinises
    #[arg(long, global = true, value_name = "N", hide_short_help = true)]
    pub max_states: Option<usize>,
}

fn assumptions() -> impl TypedValueParser<Value = Assumption> {
    PossibleValuesParser::new(Assumption::all().map(Assumption::name)).try_map(|name| name.parse())
}

fn setting(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

/// Such as `50ms`, `1.5s` or `2min`.
pub fn duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(time) if time <= Duration::from_secs(365 * 86_400) => Ok(time),
        Ok(_) => Err("expected at most a year".to_owned()),
        Err(_) => Err("expected a time with its unit, such as 50ms, 2s or 5min".to_owned()),
    }
}

pub fn positive_duration(text: &str) -> Result<Duration, String> {
    duration(text)
        .and_then(|time| if time.is_zero() { Err("expected more than no time".to_owned()) } else { Ok(time) })
}

impl Common {
    /// A fresh seed is short, so that it is easy to type again.
    pub fn seed(&self) -> u64 {
        use std::hash::BuildHasher;
        self.seed.unwrap_or_else(|| std::hash::RandomState::new().hash_one(0) % 1_000_000)
    }

    pub fn assumption(&self) -> Assumption {
        self.assume.unwrap_or_default()
    }

    /// Reads a model file, and prints its warnings.
    pub fn open(&self, path: &Path) -> Result<ModelFile> {
        self.open_with(path, &self.language()?)
    }

    /// The options for compiling a model. All models of one command share its solver.
    pub fn language(&self) -> Result<lang::Options> {
        let solver = match self.started_solver.get() {
            Some(solver) => solver,
            None => {
                let solver = smt::solver(self.solver.as_deref(), self.solver_timeout)?;
                self.started_solver.get_or_init(|| Arc::new(solver))
            }
        };
        Ok(lang::Options { solver: solver.clone(), settings: self.set.clone(), ..lang::Options::default() })
    }

    pub fn open_with(&self, path: &Path, options: &lang::Options) -> Result<ModelFile> {
        let directions = Directions::new(self.inputs.as_deref(), self.outputs.as_deref())?;
        let file = ModelFile::open_with(path, &directions, options)?;
        file.warnings().iter().for_each(report::warn);
        Ok(file)
    }

    /// Refuses a `--set` that names a parameter of none of `files`.
    pub fn check_settings(&self, files: &[&ModelFile]) -> Result<()> {
        let known: Vec<&str> = files.iter().flat_map(|file| file.parameters()).collect();
        match self.set.iter().find(|(name, _)| !known.contains(&name.as_str())) {
            Some((name, _)) => {
                Err(Diagnostic::error(format!("--set {name}: the model has no such parameter"))
                    .suggest(name, known)
                    .into())
            }
            None => Ok(()),
        }
    }

    /// One model, and perhaps a second that shares its settings.
    pub fn load_with(&self, path: &Path, other: Option<&Path>) -> Result<(Loaded, Option<Loaded>)> {
        self.bind(&self.open(path)?, other)
    }

    pub fn bind(&self, file: &ModelFile, other: Option<&Path>) -> Result<(Loaded, Option<Loaded>)> {
        let other = other.map(|other| self.open(other)).transpose()?;
        self.check_settings(&[file].into_iter().chain(&other).collect::<Vec<_>>())?;
        Ok((file.instantiate(&self.set)?, other.map(|other| other.instantiate(&self.set)).transpose()?))
    }

    pub fn load(&self, path: &Path) -> Result<Loaded> {
        Ok(self.load_with(path, None)?.0)
    }

    /// With those hidden actions as outputs that are among `reveal`.
    pub fn load_revealing(&self, path: &Path, reveal: Vec<String>) -> Result<Loaded> {
        Ok(self.bind(&self.open_with(path, &lang::Options { reveal, ..self.language()? })?, None)?.0)
    }

    /// For the analyses that need all of a model.
    pub fn limits(&self) -> Limits {
        let states = self.max_states.unwrap_or(MAX_STATES);
        Limits { states, values: states.min(MAX_VALUES) }
    }

    pub fn judge<'m>(&self, model: &'m dyn Model) -> Result<Judge<'m>> {
        self.judge_with(model, Coverage::default())
    }

    pub fn judge_with<'m>(&self, model: &'m dyn Model, coverage: Coverage) -> Result<Judge<'m>> {
        let coverage = coverage.of_share(self.shard.unwrap_or_default());
        let judge = Judge::with_coverage(model, self.assumption(), self.max_readings, coverage)?;
        if !self.start_anywhere {
            return Ok(judge);
        }
        let finite = Finite::exact(model, self.limits())?;
        let states = (0..finite.automaton.location_count() as u32).map(|state| finite.state(state));
        Ok(judge.starting_in(
            states.filter(|state| (state.location as usize) < model.structure().state_count()).collect(),
        )?)
    }

    /// What a saved trace needs to know of these options.
    pub fn header(&self, model: &Path) -> Header {
        Header {
            model: Some(model.to_owned()),
            assume: Some(self.assumption().to_string()),
            set: self.set.iter().map(|(name, value)| format!("{name}={value}")).collect(),
            inputs: self.inputs.clone(),
            outputs: self.outputs.clone(),
            anywhere: self.start_anywhere.then_some(true),

            ..Header::default()
        }
    }

    /// These options, with those of a saved trace where the command line gives none.
    pub fn or_saved(&self, header: &Header) -> Result<Common> {
        let bad = |reason: String| Diagnostic::error(format!("the trace has a bad header: {reason}"));
        let saved: Vec<(String, String)> =
            header.set.iter().map(|text| setting(text)).collect::<Result<_, _>>().map_err(bad)?;
        Ok(Common {
            assume: self.assume.or(header.assume.as_deref().map(str::parse).transpose().map_err(bad)?),
            set: [saved, self.set.clone()].concat(),
            inputs: self.inputs.clone().or(header.inputs.clone()),
            outputs: self.outputs.clone().or(header.outputs.clone()),
            seed: self.seed.or(header.seed),
            start_anywhere: self.start_anywhere || header.anywhere == Some(true),
            ..self.clone()
        })
    }
}

/// For what compares outputs by their names.
pub fn refuse_cubes(model: &dyn Model, what: &str) -> Result<()> {
    let error = || {
        Diagnostic::error(format!("{what} takes no KISS2 file whose outputs have `-` bits"))
            .help("`test`, `judge` and `suite` do")
    };
    if model.alphabet().has_cubes { Err(error().into()) } else { Ok(()) }
}
