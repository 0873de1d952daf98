//! `sparring sequence`.

mod classical;
mod probable;

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args, ValueEnum};
use sparring_engine::fsm::{Fsm, Word};
use sparring_model::Model;
use sparring_model::diagnostic::nearest;

use crate::context::{Context, refuse_cubes};
use crate::report::Status;
use crate::saved::sequences as words;
use sparring_io::{Problem, Result};

#[derive(Args, Debug)]
#[command(group(ArgGroup::new("domain").args(["faults", "mutants"])))]
#[command(after_help = "Examples:
  sparring sequence spec.dot --faults faults/ --certainty 0.9 --out word.txt
  sparring test spec.dot --tests word.txt --start-anywhere --reset none --tcp 127.0.0.1:7000
  sparring sequence spec.dot --kind homing")]
pub struct Options {
    /// A Mealy machine, which may be probabilistic
    #[arg(value_name = "SPEC")]
    specification: PathBuf,
    /// The faulty machines, or folders of them
    #[arg(long, value_name = "FILE", num_args = 1..)]
    faults: Vec<PathBuf>,
    /// Take this many mutants with a wrong output, and as many with a wrong target, as the faults
    #[arg(long, value_name = "N")]
    mutants: Option<usize>,
    /// Measure this word, or with --certainty shorten it
    #[arg(long, value_name = "INPUTS", requires = "domain", allow_hyphen_values = true)]
    word: Option<String>,
    /// Like --word, for a suite in a file; each test starts after a reset
    #[arg(long, value_name = "FILE", requires = "domain", conflicts_with_all = ["word", "start", "fault_start"])]
    tests: Option<PathBuf>,
    /// How sure the word must make of each fault [default: 1]
    #[arg(long, value_name = "P", requires = "domain", value_parser = probability)]
    certainty: Option<f64>,
    /// What must reach the certainty
    #[arg(long, value_enum, default_value_t = Measure::Separation, requires = "domain")]
    measure: Measure,
    /// Also count the faults that no word separates for certain, where the search can bring them to the certainty
    #[arg(long, requires = "domain")]
    by_chance: bool,
    /// Derive the word from the most probable deterministic projection alone
    #[arg(long, requires = "domain", conflicts_with_all = ["word", "tests"])]
    projection: bool,
    /// Where the specification starts: `initial`, or as in `s0=0.8,s1=0.2` [default: in any state alike]
    #[arg(long = "starts-in", value_name = "STATES", requires = "domain")]
    start: Option<String>,
    /// The same for each fault
    #[arg(long = "faults-start-in", value_name = "STATES", requires = "domain")]
    fault_start: Option<String>,
    /// Without faults: which word to derive
    #[arg(long, value_enum, default_value_t = Kind::Checking, conflicts_with = "domain")]
    kind: Kind,
    /// The two states of a separating word
    #[arg(long, value_name = "A,B", value_delimiter = ',', required_if_eq("kind", "separating"))]
    states: Vec<String>,
    /// Also write the word here, for `sparring test --tests`
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Measure {
    /// The chance that the specification's response is none of the fault's
    Separation,
    /// The chance that one run exposes the fault; P-probable reduction
    #[value(alias = "reduction")]
    Detection,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Kind {
    /// From the initial state, only an equivalent machine passes it, of all with no more states
    Checking,
    /// It ends in one state, from any
    #[value(alias = "synchronizing")]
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

fn probability(text: &str) -> Result<f64, String> {
    let number =
        text.strip_suffix('%').map_or(text.parse(), |percent| percent.parse().map(|n: f64| n / 100.0));
    number
        .ok()
        .filter(|p| (0.0..=1.0).contains(p))
        .ok_or_else(|| "expected a probability from 0 to 1".to_owned())
}

pub fn run(options: &Options, context: &Context) -> Result<Status> {
    if options.out.as_deref() == Some(Path::new("-")) {
        return Err(Problem::usage("--out needs a file, since the word is printed anyway"));
    }
    let file = context.open(&options.specification)?;
    let (model, _) = context.bind(&file, None)?;
    let fsm = machine(&*model, &options.specification.display().to_string(), context)?;
    if options.faults.is_empty() && options.mutants.is_none() {
        classical::run(options, context, &if model.alphabet().has_cubes { fsm.with_overlaps() } else { fsm })
    } else {
        refuse_cubes(&*model, "--faults")?;
        probable::run(options, context, &file, fsm)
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

fn save(path: Option<&Path>, fsm: &Fsm, tests: &[Word]) -> Result<()> {
    path.map_or(Ok(()), |path| {
        sparring_io::file::write(path, |out| {
            tests.iter().try_for_each(|test| words::write(out, &fsm.spell(test)))
        })
    })
}
