//! Model-based testing for reactive and concurrent systems, from `cargo test`.
//!
//! Implement [`System`] for the thing to test, and run a [`Test`] of it against a model file.
//!
//! ```
//! use sparring::{Input, Outputs, System, Test, Verdict};
//!
//! struct Stack {
//!     items: Vec<i64>,
//!     room: usize,
//!     outputs: Outputs,
//! }
//!
//! impl System for Stack {
//!     fn input(&mut self, input: &Input) {
//!         match input.name() {
//!             "push" if self.items.len() == self.room => self.outputs.send("full"),
//!             "push" => {
//!                 self.items.push(input.arg(0));
//!                 self.outputs.send("ok");
//!             }
//!             _ => match self.items.pop() {
//!                 Some(top) => self.outputs.send(format_args!("top({top})")),
//!                 None => self.outputs.send("empty"),
//!             },
//!         }
//!     }
//! }
//!
//! let test = Test::new("../../examples/stack/stack.spar").synchronous();
//! test.run(|outputs| Stack { items: Vec::new(), room: 3, outputs })?.assert_passed();
//!
//! let report = test.run(|outputs| Stack { items: Vec::new(), room: 2, outputs })?;
//! assert_eq!(report.verdict, Verdict::Fail);
//! assert!(report.to_string().contains("the model does not allow !full here"));
//! # Ok::<(), sparring::Error>(())
//! ```

#![warn(missing_docs)]

mod adapter;
mod cli;
mod commands;
mod destination;
mod draw;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzz;
mod interrupt;
mod library;
mod obligations;
mod outcome;
mod project;
mod report;
mod runner;
mod schedule;
mod shrink;
mod smt;
mod spread;
mod store;
mod suite;
mod trace;
mod words;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches};

use cli::Cli;
pub use library::{Error, Input, Outputs, Report, System, Test, Verdict};
use outcome::{Problem, Status};

/// Room for the deepest evaluation that the language's limits allow, also in a build without optimisation.
const STACK: usize = 128 << 20;

/// A bad command line must not leave an earlier result in its `--out` either.
fn void_results(arguments: &[OsString], cause: &str) {
    let mut words = arguments.to_vec();
    let out = spread::jobs::take(&mut words, "out").pop().map(std::path::PathBuf::from);
    let names: Vec<String> = Cli::command().get_subcommands().map(|own| own.get_name().to_owned()).collect();
    let command =
        words.iter().filter_map(|word| word.to_str()).find(|word| names.iter().any(|own| own == word));
    if let (Some(folder), Some(command @ ("test" | "run" | "force"))) = (out, command)
        && folder.join(report::page::RESULT).is_file()
    {
        report::page::void(&folder, command, command.as_ref(), cause);
    }
}

/// A command line that lacks something gets it from the project's file. One that is still bad ends the program.
fn parse(mut arguments: Vec<OsString>, json: bool) -> Result<Cli, Problem> {
    let mut parsed = Cli::command().try_get_matches_from(&arguments);
    if parsed
        .as_ref()
        .map_or_else(|error| error.kind() == ErrorKind::MissingRequiredArgument, project::starts_with_log)
        && let Some(completed) = project::complete(project::FILE.as_ref(), Cli::command(), &arguments)?
    {
        (parsed, arguments) = (Cli::command().try_get_matches_from(&completed), completed);
    }
    let mut cli = parsed.and_then(|matches| Cli::from_arg_matches(&matches)).unwrap_or_else(|error| {
        let text = error.to_string();
        let first = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        if error.use_stderr() {
            void_results(&arguments, first);
            json.then(|| report::json(&serde_json::json!({ "error": first, "at": null })));
        }
        error.exit()
    });
    cli.common.arguments = arguments.into();
    Ok(cli)
}

fn work(cli: Cli) -> Result<Status, Problem> {
    let worker = std::thread::Builder::new().stack_size(STACK).spawn(move || commands::run(cli));
    match worker.map(std::thread::JoinHandle::join) {
        Ok(Ok(result)) => result,
        // Unwinding has ended the children, and the panic has printed itself.
        Ok(Err(_)) => Err(Problem::usage("Sparring itself has failed; this says nothing about the system")),
        Err(error) => Err(Problem::usage(format!("cannot start a thread: {error}"))),
    }
}

/// The command line.
#[doc(hidden)]
pub fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    let mut json = arguments.iter().any(|word| word == "--json");
    let ended = parse(arguments, json).inspect(|cli| json = cli.common.json).and_then(work);
    // A result that nobody can read must not look like success.
    let ended = ended.and_then(|status| match report::lost_output() {
        Some(cause) if status == Status::Done => Err(Problem::usage(cause)),
        lost => Ok((lost.into_iter().for_each(report::note), status).1),
    });
    ExitCode::from(ended.unwrap_or_else(|problem| (report::problem(&problem, json), problem.status()).1) as u8)
}
