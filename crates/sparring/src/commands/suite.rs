//! `sparring suite`.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde_json::json;
use sparring_engine::fsm::Fsm;
use sparring_engine::fsm::complete::{Method, complete_suite};
use sparring_model::Diagnostic;
use sparring_model::diagnostic::count;

use crate::cli::Common;
use crate::destination::Destination;
use crate::outcome::{Result, Status};
use crate::{report, store, words};

#[derive(Args, Debug)]
#[command(after_help = "It prints one test a line, with tabs between the inputs, the most telling first.

Example:
  sparring suite spec.dot --extra-states 1 | sparring test spec.dot --tests - --run ./server")]
pub struct Options {
    /// A Mealy machine, or a finite model that only speaks to answer
    model: PathBuf,
    /// How many more states than the minimal machine an implementation may have
    #[arg(long, value_name = "K", default_value_t = 0)]
    extra_states: usize,
    /// How to build it [default: the one that gives the smallest suite in reasonable time]
    #[arg(long, value_enum)]
    method: Option<Wanted>,
    #[command(flatten)]
    out: Destination,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Wanted {
    /// By convergence; the smallest suites
    Spyh,
    /// By harmonised identifiers; it streams at any size
    Hsi,
    /// The plain reference
    Wp,
    /// For nondeterministic machines
    StateCounting,
}

fn name(method: Method) -> &'static str {
    match method {
        Method::Spyh => "spyh",
        Method::Hsi => "hsi",
        Method::Wp => "wp",
        Method::StateCounting => "state-counting",
    }
}

pub fn run(options: &Options, common: &Common) -> Result<Status> {
    options.out.spare(&[&options.model])?;
    let model = common.load(&options.model)?;
    let (fsm, _) = Fsm::of(&*model, common.limits())?;
    if fsm.inputs.is_empty() {
        return Err(Diagnostic::error("the model has no inputs, so there is no test to write").into());
    }
    let wanted = options.method.map(|wanted| match wanted {
        Wanted::Spyh => Method::Spyh,
        Wanted::Hsi => Method::Hsi,
        Wanted::Wp => Method::Wp,
        Wanted::StateCounting => Method::StateCounting,
    });
    let complete = |fsm: &Fsm| complete_suite(fsm, options.extra_states, wanted, common.limits().states);
    let suite = match model.alphabet().has_cubes.then(|| complete(&fsm.with_overlaps())) {
        Some(Ok(suite)) => suite,
        Some(Err(error)) => {
            let warning =
                Diagnostic::warning("the suite takes outputs that differ only in `-` bits for different");
            report::warn(
                &warning
                    .help(format!("otherwise {}", error.summary()))
                    .help("so it may miss a fault that those bits hide"),
            );
            complete(&fsm)?
        }
        None => complete(&fsm)?,
    };
    let (mut tests, mut inputs, mut is_whole) = (0u64, 0u64, false);
    let summary = |tests: u64, inputs: u64| json!({ "method": name(suite.method), "states": suite.states(), "extra_states": options.extra_states, "count": tests, "inputs": inputs });
    let lists_json = common.json && options.out.path().is_none();
    store::emit(options.out.path(), |out| {
        if lists_json {
            write!(out, "{{\"tests\":[")?;
        }
        let mut write = |word: &[&str], out: &mut dyn Write| -> io::Result<()> {
            (tests, inputs) = (tests + 1, inputs + word.len() as u64);
            if lists_json {
                write!(out, "{}{}", if tests > 1 { "," } else { "" }, json!(word))
            } else {
                words::write(out, word)
            }
        };
        let written = suite.try_for_each(&mut |test| {
            write(&fsm.spell(test), out).map_or_else(ControlFlow::Break, ControlFlow::Continue)
        });
        written.break_value().map_or(Ok(()), Err)?;
        is_whole = true;
        if lists_json { writeln!(out, "],{}", &summary(tests, inputs).to_string()[1..]) } else { Ok(()) }
    })?;
    if common.json && !lists_json {
        report::json(&summary(tests, inputs));
    } else if is_whole && !common.json {
        let bound = count(suite.states().saturating_add(options.extra_states), "state");
        report::note(format_args!(
            "{} with {}, by {}: complete for implementations with at most {bound}",
            count(tests, "test"),
            count(inputs, "input"),
            name(suite.method)
        ));
    }
    if !fsm.is_deterministic() {
        report::note(report::labelled(
            "note",
            "the machine has choices, so each test must be repeated until the system has shown every\nresponse that it has: `sparring test --tests FILE --times N`",
        ));
    }
    Ok(Status::Done)
}
