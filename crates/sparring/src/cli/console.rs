//! The terminal as a job's host. Results go to standard output, and all else to standard error.

use std::fmt::Display;
use std::io::{self, BufRead, BufWriter, Write};
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish};
use serde::Serialize;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use sparring_io::{Cancel, Problem, Result};
use sparring_model::Diagnostic;

use crate::host::{Document, Host, ProgressSink};

const TICK: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Console {
    /// Ctrl-C and its kin raise it, once a system has been started. Until then they end the program.
    pub cancel: Cancel,
    signals: OnceLock<Result<(), String>>,
}

pub fn note(text: impl Display) {
    let _ = writeln!(anstream::stderr().lock(), "{text}");
}

/// A reader that has gone away is no problem.
fn written(result: io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Problem::usage(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Colours only reach a terminal.
pub fn print(text: impl Display) -> Result<()> {
    let mut out = anstream::stdout().lock();
    written(write!(out, "{text}").and_then(|()| out.flush()))
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let json = serde_json::to_writer(&mut out, value).map_err(io::Error::from);
    written(json.and_then(|()| writeln!(out)).and_then(|()| out.flush()))
}

impl Host for Console {
    fn warn(&self, warning: &Diagnostic) {
        note(format_args!("{}\n", warning.render(true)));
    }

    fn note(&self, text: &str) {
        note(text);
    }

    fn progress(&self) -> Option<ProgressSink> {
        let bar = Some(ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear))
            .filter(|bar| !bar.is_hidden())?;
        bar.enable_steady_tick(TICK);
        Some(Box::new(move |text| bar.set_message(text)))
    }

    fn before_system(&self) -> Result<()> {
        let catch = |signal| signal_hook::flag::register(signal, self.cancel.flag()).map(drop);
        let caught = self.signals.get_or_init(|| {
            [SIGINT, SIGTERM, SIGHUP, SIGQUIT]
                .into_iter()
                .try_for_each(catch)
                .map_err(|error| error.to_string())
        });
        caught.clone().map_err(|cause| Problem::usage(format!("cannot catch signals: {cause}")))
    }

    /// The end of the input ends the test like Ctrl-C.
    fn ask(&self, question: &str) -> Result<String> {
        let _ = write!(anstream::stderr(), "{question} ");
        let mut line = Vec::new();
        match io::stdin().lock().read_until(b'\n', &mut line) {
            Ok(1..) => Ok(String::from_utf8_lossy(&line).trim().to_owned()),
            _ => Err(Problem::Interrupted),
        }
    }

    fn output(&self, fill: Document) -> Result<()> {
        let mut out = BufWriter::new(io::stdout().lock());
        written(fill(&mut out).and_then(|()| out.flush()))
    }

    fn trace_folder(&self) -> Option<&Path> {
        Some(Path::new("sparring-out"))
    }
}
