//! An SMT solver as a process, which is started when it is first needed, and again after it hangs or dies.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sparring_io::platform::find_program;
use sparring_io::process::{Launcher, Process};
use sparring_io::stream::{self, Stream};
use sparring_io::{Cancel, Problem, Result};
use sparring_model::Diagnostic;
use sparring_model::diagnostic::clip;
use sparring_model::solve::{Smt, Solver};
use sparring_model::wire::escape_controls;

use crate::host::Host;
use crate::text::{self, quote};

/// Ends each reply.
const MARK: &str = "sparring-done";
const MAX_REPLY: usize = 16 << 20;
/// After this many failures in a row, the solver is left alone. As many causes of rejected replies are told.
const MAX_FAILURES: u32 = 5;

pub struct SmtProcess {
    command: String,
    timeout: Duration,
    running: Option<(Process, Stream)>,
    failures: u32,
    /// The questions that it has failed on, so that none costs the timeout twice.
    hopeless: HashSet<String>,
    told: HashSet<String>,
    host: Arc<dyn Host>,
    cancel: Cancel,
}

/// The standard has `echo` keep the quotes, and z3 drops them.
fn line_of_mark(text: &[u8]) -> Option<Range<usize>> {
    let mut end = 0;
    text.split_inclusive(|byte| *byte == b'\n').find_map(|line| {
        end += line.len();
        let word = str::from_utf8(line.strip_suffix(b"\n")?).ok()?.trim_end().trim_end_matches('"');
        // A prompt may come first. A value that holds the mark is followed by a bracket.
        word.ends_with(MARK).then(|| end - line.len()..end)
    })
}

/// `name` is that of `--solver`.
pub fn find(name: Option<&str>, timeout: Duration, host: &Arc<dyn Host>, cancel: &Cancel) -> Result<Solver> {
    let process = match name {
        Some("none" | "embedded") => None,
        Some(name) => Some(SmtProcess::new(name, timeout, host, cancel).ok_or_else(|| {
            Problem::usage(format!("--solver: cannot find `{name}`"))
                .help("install it with `apt install z3` or `apt install cvc5`, or pass --solver none")
        })?),
        None => ["z3", "cvc5"].into_iter().find_map(|name| SmtProcess::new(name, timeout, host, cancel)),
    };
    Ok(process.map_or_else(Solver::default, |process| Solver::with(Box::new(process))))
}

impl SmtProcess {
    /// z3 and cvc5 get the options that make them read SMT-LIB from a pipe. Any other command is run as it is.
    pub fn new(name: &str, timeout: Duration, host: &Arc<dyn Host>, cancel: &Cancel) -> Option<SmtProcess> {
        // Its own limit comes a little sooner, which saves the restart.
        let own = timeout.as_millis() * 3 / 4 + 1;
        let command = match find_program(name) {
            Some(path) => {
                let options = match Path::new(name).file_name()?.to_string_lossy() {
                    file if file.starts_with("z3") => format!(" -in -smt2 -t:{own}"),
                    file if file.starts_with("cvc") => {
                        format!(" --lang smt2 --incremental --strings-exp --tlimit-per={own}")
                    }
                    _ => String::new(),
                };
                format!("exec {}{options}", quote(&path.to_string_lossy()))
            }
            None => find_program(name.split_whitespace().next()?).map(|_| name.to_owned())?,
        };
        Some(SmtProcess {
            command,
            timeout,
            running: None,
            failures: 0,
            hopeless: HashSet::new(),
            told: HashSet::new(),
            host: host.clone(),
            cancel: cancel.clone(),
        })
    }

    /// The reply, or what went wrong.
    fn exchange(&mut self, commands: &str) -> Result<String, String> {
        let (_, stream) = match &mut self.running {
            Some(running) => running,
            none => none.insert(
                Launcher::default()
                    .piped(&self.command)
                    .map_err(|problem| problem.error().summary().to_owned())?,
            ),
        };
        stream.write(format!("{commands}(echo \"{MARK}\")\n").as_bytes());
        let deadline = Instant::now() + self.timeout;
        loop {
            if let Some(mark) = line_of_mark(&stream.inbox) {
                let reply = String::from_utf8_lossy(&stream.inbox[..mark.start]).into_owned();
                stream.inbox.drain(..mark.end);
                return Ok(reply);
            } else if stream.has_ended() {
                let text = String::from_utf8_lossy(&stream.inbox);
                let last = text.lines().find(|line| !["", "success"].contains(&line.trim()));
                let last = last.map(|line| format!(" after `{}`", escape_controls(&clip(line, 200))));
                return Err(format!("has stopped{}", last.unwrap_or_default()));
            } else if stream.inbox.len() > MAX_REPLY {
                return Err(format!("says more than the limit of {} MiB", MAX_REPLY >> 20));
            } else if Instant::now() >= deadline {
                return Err(format!("did not answer within {}", text::time(self.timeout)));
            }
            stream::pump(std::slice::from_mut(stream), deadline, &self.cancel)
                .map_err(|_| "was interrupted")?;
        }
    }
}

impl Smt for SmtProcess {
    fn ask(&mut self, commands: &str) -> Option<String> {
        if self.failures >= MAX_FAILURES || self.hopeless.contains(commands) || self.cancel.check().is_err() {
            return None;
        }
        let reply = self.exchange(commands);
        self.cancel.check().ok()?;
        if let Err(cause) = &reply {
            self.running = None;
            let next = if self.failures + 1 < MAX_FAILURES {
                "it is started again"
            } else {
                "it is not asked again"
            };
            self.host.warn(&Diagnostic::warning(format!(
                "the SMT solver {cause}; the answer counts as unknown, and {next}"
            )));
        }
        let is_unknown = reply.as_ref().is_ok_and(|reply| reply.lines().any(|line| line.trim() == "unknown"));
        if is_unknown && self.failures + 1 == MAX_FAILURES {
            let message = format!(
                "the SMT solver has answered unknown {MAX_FAILURES} times in a row, and is not asked again"
            );
            self.host.warn(&Diagnostic::warning(message).help("--solver-timeout gives it more time"));
        }
        let reply = reply.ok().filter(|_| !is_unknown);
        self.failures = if reply.is_some() { 0 } else { self.failures + 1 };
        self.hopeless.extend(reply.is_none().then(|| commands.to_owned()));
        reply
    }

    fn reject(&mut self, cause: &str) {
        if self.told.len() < MAX_FAILURES as usize && self.told.insert(cause.to_owned()) {
            self.host
                .warn(&Diagnostic::warning(format!("the SMT solver {cause}; the answer counts as unknown")));
        }
    }
}

#[cfg(test)]
mod tests;
