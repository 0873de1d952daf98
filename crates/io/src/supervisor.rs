//! Starts, watches and ends the processes of a system.

use std::time::{Duration, Instant};

use regex::bytes::Regex;

use crate::cancel::Cancel;
use crate::platform::Exit;
use crate::problem::{Problem, Result};
use crate::process::{Launcher, Process};
use crate::stream::Stream;

/// How long a server that was reached before may refuse connections, or take to close one.
pub const RECONNECT: Duration = Duration::from_secs(2);
/// How long a person gets to start the system by hand.
const BY_HAND: Duration = Duration::from_secs(60);

/// A command that runs beside a test over a network.
pub struct Server {
    pub command: String,
    /// It is ready once it has printed this, rather than once it accepts a connection.
    pub ready: Option<Regex>,
    /// Whether a reset ends it and starts it again.
    pub restarts: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Somebody else starts the system, and it has not been reached.
    Unknown,
    /// It has been started here, and not been reached since.
    Started,
    Reached,
}

pub struct Supervisor {
    launcher: Launcher,
    server: Option<Server>,
    reset_command: Option<String>,
    start_timeout: Duration,
    process: Option<Process>,
    /// Of the address that is being opened.
    pub phase: Phase,
    pub cancel: Cancel,
}

impl Supervisor {
    pub fn new(
        launcher: Launcher,
        server: Option<Server>,
        reset_command: Option<String>,
        start_timeout: Duration,
        cancel: Cancel,
    ) -> Supervisor {
        Supervisor {
            launcher,
            server,
            reset_command,
            start_timeout,
            process: None,
            phase: Phase::Unknown,
            cancel,
        }
    }

    pub fn start_timeout(&self) -> Duration {
        self.start_timeout
    }

    pub fn server(&self) -> Option<&Server> {
        self.server.as_ref()
    }

    pub fn process(&self) -> Option<&Process> {
        self.process.as_ref()
    }

    /// Waits a moment. A command that exits with 0 may have left a daemon behind, so that is no failure.
    pub fn has_failed(&self) -> bool {
        let exit = self.process.as_ref().and_then(|process| process.exit(Duration::from_millis(1)));
        exit.inspect(|_| std::thread::sleep(Duration::from_millis(1)))
            .is_some_and(|exit| exit != Exit::Status(0))
    }

    /// How long the system may take to connect.
    pub fn visit_timeout(&self) -> Duration {
        self.start_timeout.max(if self.phase == Phase::Unknown { BY_HAND } else { Duration::ZERO })
    }

    /// Repeats an `attempt` to reach the system for as long as that may still be starting or recovering.
    pub fn persist<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let deadline = Instant::now()
            + match self.phase {
                Phase::Started => self.start_timeout,
                Phase::Reached => RECONNECT,
                Phase::Unknown => Duration::ZERO,
            };
        loop {
            self.cancel.check()?;
            match attempt() {
                Err(_) if Instant::now() < deadline && !self.has_failed() => {}
                done => return done,
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    /// Whether there is a server to start: for the first time, or because it has been stopped or has died.
    pub fn needs_start(&self) -> bool {
        let has_died =
            |process: &Process| process.exit(Duration::ZERO).is_some_and(|exit| exit != Exit::Status(0));
        self.server.is_some() && self.process.as_ref().is_none_or(has_died)
    }

    pub fn stop(&mut self) {
        self.process = None;
    }

    /// Starts the server, and waits until it says that it is ready, if it does say so.
    pub fn start(&mut self) -> Result<()> {
        let Some(server) = &self.server else { return Ok(()) };
        self.process = None;
        (self.process, self.phase) = (Some(self.launcher.detached(&server.command)?), Phase::Started);
        let deadline = Instant::now() + self.start_timeout;
        let printed = || self.process.iter().flat_map(Process::printed).collect::<Vec<u8>>();
        while let Some(ready) = server.ready.as_ref().filter(|ready| !ready.is_match(&printed())) {
            self.cancel.check()?;
            if self.has_failed() || Instant::now() >= deadline {
                return Err(self.blame(Problem::unreachable(format!("the system did not print `{ready}`"))));
            }
        }
        Ok(())
    }

    /// Starts `command` in place of the last, with a stream to its standard input and output.
    pub fn start_piped(&mut self, command: &str) -> Result<Stream> {
        self.process = None;
        let (process, stream) = self.launcher.piped(command)?;
        self.process = Some(process);
        Ok(stream)
    }

    pub fn has_reset_command(&self) -> bool {
        self.reset_command.is_some()
    }

    pub fn run_reset_command(&self) -> Result<()> {
        let Some(command) = &self.reset_command else { return Ok(()) };
        let process = self.launcher.detached(command)?;
        let deadline = Instant::now() + self.start_timeout;
        loop {
            self.cancel.check()?;
            match process.exit(Duration::from_millis(50)) {
                Some(Exit::Status(0)) => return Ok(()),
                Some(_) => return Err(process.blame("the reset command failed")),
                None if Instant::now() >= deadline => {
                    return Err(process
                        .blame("the reset command did not finish")
                        .help("raise --start-timeout"));
                }
                None => {}
            }
        }
    }

    /// The system's exit and last words.
    pub fn remarks(&self) -> Vec<String> {
        self.process.as_ref().map(Process::remarks).unwrap_or_default()
    }

    /// `problem` with those.
    pub fn blame(&self, problem: Problem) -> Problem {
        self.remarks().into_iter().fold(problem, Problem::help)
    }
}
