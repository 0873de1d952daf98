//! Writes a suite that catches every wrong implementation with few extra states.

use std::io;
use std::ops::ControlFlow;
use std::path::PathBuf;

use serde::Serialize;
use sparring_engine::fsm::Fsm;
use sparring_engine::fsm::complete::{Method, complete_suite};
use sparring_io::Result;
use sparring_model::Diagnostic;

use crate::config::destination::Destination;
use crate::context::{Context, refuse_time};
use crate::saved::sequences;

#[derive(Debug)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(
    feature = "cli",
    command(after_help = "It prints one test a line, with tabs between the inputs, the most telling first.

Example:
  sparring suite spec.dot --extra-states 1 | sparring test spec.dot --tests - --run ./server")
)]
pub struct Options {
    /// A Mealy machine, or a finite model that only speaks to answer
    pub model: PathBuf,
    /// How many more states than the minimal machine an implementation may have
    #[cfg_attr(feature = "cli", arg(long, value_name = "K", default_value_t = 0))]
    pub extra_states: usize,
    /// How to build it [default: the one that gives the smallest suite in reasonable time]
    #[cfg_attr(feature = "cli", arg(long, value_enum))]
    pub method: Option<MethodName>,
    #[cfg_attr(feature = "cli", command(flatten))]
    pub out: Destination,
}

#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum MethodName {
    /// By convergence; the smallest suites
    Spyh,
    /// By harmonised identifiers; it streams at any size
    Hsi,
    /// The plain reference
    Wp,
    /// For nondeterministic machines
    StateCounting,
}

#[derive(Serialize)]
pub struct SuiteSummary {
    pub method: &'static str,
    /// Of the minimal machine.
    pub states: usize,
    pub extra_states: usize,
    pub count: u64,
    pub inputs: u64,
    /// False if the reader went away.
    #[serde(skip)]
    pub is_whole: bool,
    /// Whether the document is JSON, which holds the fields above after its tests.
    #[serde(skip)]
    pub is_in_document: bool,
    #[serde(skip)]
    pub is_deterministic: bool,
}

fn name(method: Method) -> &'static str {
    match method {
        Method::Spyh => "spyh",
        Method::Hsi => "hsi",
        Method::Wp => "wp",
        Method::StateCounting => "state-counting",
    }
}

pub fn run(options: &Options, context: &Context) -> Result<SuiteSummary> {
    context.check_out(options.out.path(), [&options.model])?;
    let model = context.load(&options.model)?;
    refuse_time(&*model, "`suite`")?;
    let (fsm, _) = Fsm::of(&*model, context.limits())?;
    if fsm.inputs.is_empty() {
        return Err(Diagnostic::error("the model has no inputs, so there is no test to write").into());
    }
    let wanted = options.method.map(|wanted| match wanted {
        MethodName::Spyh => Method::Spyh,
        MethodName::Hsi => Method::Hsi,
        MethodName::Wp => Method::Wp,
        MethodName::StateCounting => Method::StateCounting,
    });
    let complete = |fsm: &Fsm| complete_suite(fsm, options.extra_states, wanted, context.limits().states);
    let suite = match model.alphabet().has_cubes.then(|| complete(&fsm.with_overlaps())) {
        Some(Ok(suite)) => suite,
        Some(Err(error)) => {
            let warning =
                Diagnostic::warning("the suite takes outputs that differ only in `-` bits for different");
            context.warn(
                &warning
                    .help(format!("otherwise {}", error.summary()))
                    .help("so it may miss a fault that those bits hide"),
            );
            complete(&fsm)?
        }
        None => complete(&fsm)?,
    };
    let is_json = context.json && options.out.path().is_none();
    let mut summary = SuiteSummary {
        method: name(suite.method),
        states: suite.states(),
        extra_states: options.extra_states,
        count: 0,
        inputs: 0,
        is_whole: false,
        is_in_document: is_json,
        is_deterministic: fsm.is_deterministic(),
    };
    context.emit(options.out.path(), |out| {
        if is_json {
            write!(out, "{{\"tests\":[")?;
        }
        let mut write = |word: &[&str]| -> io::Result<()> {
            summary.count += 1;
            summary.inputs += word.len() as u64;
            if is_json {
                write!(out, "{}{}", if summary.count > 1 { "," } else { "" }, serde_json::to_string(word)?)
            } else {
                sequences::write(out, word)
            }
        };
        let written = suite.try_for_each(&mut |test| {
            write(&fsm.spell(test)).map_or_else(ControlFlow::Break, ControlFlow::Continue)
        });
        written.break_value().map_or(Ok(()), Err)?;
        summary.is_whole = true;
        if is_json { writeln!(out, "],{}", &serde_json::to_string(&summary)?[1..]) } else { Ok(()) }
    })?;
    Ok(summary)
}
