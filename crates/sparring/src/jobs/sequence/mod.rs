//! Derives, measures or shortens one word for a machine that has no reset.

mod classical;
pub mod probable;

use std::path::{Path, PathBuf};

use serde::Serialize;
use sparring_engine::fsm::{Fsm, Word};
use sparring_io::{Problem, Result};
use sparring_model::Model;
use sparring_model::diagnostic::nearest;

use crate::context::{Context, refuse_cubes, refuse_time};
use crate::saved::sequences;

#[derive(Debug)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(feature = "cli", command(group(clap::ArgGroup::new("domain").args(["faults", "mutants"]))))]
#[cfg_attr(
    feature = "cli",
    command(after_help = "Examples:
  sparring sequence spec.dot --faults faults/ --certainty 0.9 --out word.txt
  sparring test spec.dot --tests word.txt --start-anywhere --reset none --tcp 127.0.0.1:7000
  sparring sequence spec.dot --kind homing")
)]
pub struct Options {
    /// A Mealy machine, which may be probabilistic
    #[cfg_attr(feature = "cli", arg(value_name = "SPEC"))]
    pub specification: PathBuf,
    /// The faulty machines, or folders of them
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE", num_args = 1..))]
    pub faults: Vec<PathBuf>,
    /// Take this many mutants with a wrong output, and as many with a wrong target, as the faults
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub mutants: Option<usize>,
    /// Measure this word, or with --certainty shorten it
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "INPUTS", requires = "domain", allow_hyphen_values = true)
    )]
    pub word: Option<String>,
    /// Like --word, for a suite in a file; each test starts after a reset
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE", requires = "domain", conflicts_with_all = ["word", "start", "fault_start"]))]
    pub tests: Option<PathBuf>,
    /// How sure the word must make of each fault [default: 1]
    #[cfg_attr(feature = "cli", arg(long, value_name = "P", requires = "domain", value_parser = probability))]
    pub certainty: Option<f64>,
    /// What must reach the certainty
    #[cfg_attr(feature = "cli", arg(long, value_enum, default_value_t = Measure::Separation, requires = "domain"))]
    pub measure: Measure,
    /// Also count the faults that no word separates for certain, where the search can bring them to the certainty
    #[cfg_attr(feature = "cli", arg(long, requires = "domain"))]
    pub by_chance: bool,
    /// Derive the word from the most probable deterministic projection alone
    #[cfg_attr(feature = "cli", arg(long, requires = "domain", conflicts_with_all = ["word", "tests"]))]
    pub projection: bool,
    /// Where the specification starts: `initial`, or as in `s0=0.8,s1=0.2` [default: in any state alike]
    #[cfg_attr(feature = "cli", arg(long = "starts-in", value_name = "STATES", requires = "domain"))]
    pub start: Option<String>,
    /// The same for each fault
    #[cfg_attr(feature = "cli", arg(long = "faults-start-in", value_name = "STATES", requires = "domain"))]
    pub fault_start: Option<String>,
    /// Without faults: which word to derive
    #[cfg_attr(feature = "cli", arg(long, value_enum, default_value_t = Kind::Checking, conflicts_with = "domain"))]
    pub kind: Kind,
    /// The two states of a separating word
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "A,B", value_delimiter = ',', required_if_eq("kind", "separating"))
    )]
    pub states: Vec<String>,
    /// Also write the word here, for `sparring test --tests`
    #[cfg_attr(feature = "cli", arg(long, short, value_name = "FILE"))]
    pub out: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Measure {
    /// The chance that the specification's response is none of the fault's
    Separation,
    /// The chance that one run exposes the fault; P-probable reduction
    #[cfg_attr(feature = "cli", value(alias = "reduction"))]
    Detection,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Kind {
    /// From the initial state, only an equivalent machine passes it, of all with no more states
    Checking,
    /// It ends in one state, from any
    #[cfg_attr(feature = "cli", value(alias = "synchronizing"))]
    Synchronising,
    /// Its outputs tell where it ends
    Homing,
    /// Its outputs tell two states apart
    Separating,
    /// Its outputs tell where it began
    Distinguishing,
    /// The same, where each input may depend on the outputs so far
    Adaptive,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Derived {
    /// The word, or why there is none.
    Preset {
        kind: &'static str,
        sequence: Option<Vec<String>>,
        reason: Option<String>,
        #[serde(skip)]
        is_saved: bool,
        /// A checking sequence that a machine may pass from another state than the initial one.
        #[serde(skip)]
        misses_start: bool,
    },
    Adaptive {
        kind: &'static str,
        states: Vec<Response>,
    },
    Probable(probable::Measured),
}

/// What an adaptive sequence applies in one state, and what that state answers.
#[derive(Serialize)]
pub struct Response {
    pub state: String,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
}

fn probability(text: &str) -> Result<f64, String> {
    let number =
        text.strip_suffix('%').map_or(text.parse(), |percent| percent.parse().map(|n: f64| n / 100.0));
    number
        .ok()
        .filter(|p| (0.0..=1.0).contains(p))
        .ok_or_else(|| "expected a probability from 0 to 1".to_owned())
}

pub fn run(options: &Options, context: &Context) -> Result<Derived> {
    if options.out.as_deref() == Some(Path::new("-")) {
        return Err(Problem::usage("--out needs a file, since the word is printed anyway"));
    }
    context.check_out(options.out.as_deref(), [&options.specification])?;
    let file = context.open(&options.specification)?;
    let (model, _) = context.bind(&file, None)?;
    refuse_time(&*model, "`sequence`")?;
    let fsm = machine(&*model, &options.specification.display().to_string(), context)?;
    if options.faults.is_empty() && options.mutants.is_none() {
        classical::run(options, context, &if model.alphabet().has_cubes { fsm.with_overlaps() } else { fsm })
    } else {
        refuse_cubes(&*model, "--faults")?;
        probable::run(options, context, &file, fsm).map(Derived::Probable)
    }
}

/// `result`, with the file named in its error.
fn in_file<T>(name: &str, result: sparring_model::Result<T>) -> Result<T> {
    result.map_err(|mut error| {
        error.diagnostics.iter_mut().for_each(|each| each.message = format!("{name}: {}", each.message));
        error.into()
    })
}

fn machine(model: &dyn Model, name: &str, context: &Context) -> Result<Fsm> {
    in_file(name, Fsm::of(model, context.limits()).map(|(fsm, _)| fsm))
}

/// The index of `name`, or why there is none.
fn index(names: &[String], noun: &str, name: &str) -> Result<u32, String> {
    names.iter().position(|each| each == name).map(|at| at as u32).ok_or_else(|| {
        let near =
            nearest(name, names.iter().map(String::as_str)).map(|near| format!("; did you mean `{near}`?"));
        format!("the machine has no {noun} `{name}`{}", near.unwrap_or_default())
    })
}

fn state(fsm: &Fsm, name: &str) -> Result<u32> {
    index(&fsm.names, "state", name.trim()).map_err(Problem::usage)
}

fn spell(fsm: &Fsm, word: &[u32]) -> Vec<String> {
    fsm.spell(word).into_iter().map(str::to_owned).collect()
}

fn save(options: &Options, context: &Context, fsm: &Fsm, tests: &[Word]) -> Result<()> {
    let Some(path) = &options.out else { return Ok(()) };
    context.emit(Some(path), |out| tests.iter().try_for_each(|test| sequences::write(out, &fsm.spell(test))))
}
