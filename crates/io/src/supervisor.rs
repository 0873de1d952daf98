//! Starts, watches and ends the processes of a system.

use std::time::{Duration, Instant};

use regex::bytes::Regex;
use tempfile::TempDir;

use crate::cancel::Cancel;
use crate::platform::Exit;
use crate::problem::{Problem, Result};
use crate::process::{Launcher, Process};
use crate::stream::Stream;

/// How long a server that was reached before may refuse connections, or take to close one.
pub const RECONNECT: Duration = Duration::from_secs(2);
/// How long a person gets to start the system by hand.
const BY_HAND: Duration = Duration::from_secs(60);

/// The commands that run beside a test over a network.
pub struct Server {
    /// Each after its name.
    pub commands: Vec<(String, String)>,
    /// Whether single ones are going to be killed or paused.
    pub expects_outages: bool,
    /// Each is ready once it has printed this, rather than once it accepts a connection.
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
    /// By command. One that is killed on purpose is `None`.
    pub(crate) processes: Vec<Option<Process>>,
    /// It holds their `SPARRING_DIR`, and goes after them.
    folder: Option<TempDir>,
    /// Whether one has ever been killed on purpose, so that none needs a warning.
    pub(crate) bears_killing: bool,
    /// What has been done to them in this run, and which is starting again until when.
    pub(crate) has_crashed: bool,
    pub(crate) has_had_outage: bool,
    pub(crate) returning: Option<(usize, Instant)>,
    /// Of the address that is being opened.
    pub phase: Phase,
    pub cancel: Cancel,
}

fn no_folder(cause: std::io::Error) -> Problem {
    Problem::unreachable(format!("cannot make a folder for the system: {cause}"))
        .help("set TMPDIR to another place")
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
            processes: Vec::new(),
            folder: None,
            bears_killing: false,
            has_crashed: false,
            has_had_outage: false,
            returning: None,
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
        self.processes.first()?.as_ref()
    }

    /// Waits a moment. A command that exits with 0 may have left a daemon behind, so that is no failure.
    pub fn has_failed(&self) -> bool {
        std::thread::sleep(Duration::from_millis(1));
        self.has_died()
    }

    /// Whether a process has failed by itself.
    pub fn has_died(&self) -> bool {
        let mut exits = self.processes.iter().flatten().filter_map(|own| own.exit(Duration::ZERO));
        exits.any(|exit| exit != Exit::Status(0))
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
        let is_missing = self.processes.is_empty() || self.processes.iter().any(Option::is_none);
        self.server.is_some() && (is_missing || self.has_died())
    }

    /// Ends every process. Those that follow get an empty folder.
    pub fn stop(&mut self) -> Result<()> {
        self.processes
            .iter()
            .flatten()
            .filter(|_| self.bears_killing)
            .for_each(|own| _ = own.kill(Duration::ZERO));
        // Each gets the same moment to end in good order.
        std::thread::scope(|scope| {
            self.processes.drain(1.min(self.processes.len())..).for_each(|own| _ = scope.spawn(|| drop(own)));
            self.processes.clear();
        });
        self.folder = None;
        self.folder = Some(TempDir::with_prefix("sparring-").map_err(no_folder)?);
        Ok(())
    }

    /// Forgets the faults of the last run, and lets a process that is paused go on.
    pub fn begin_run(&mut self) {
        self.processes.iter().flatten().filter(|_| self.has_had_outage).for_each(Process::resume);
        (self.has_crashed, self.has_had_outage, self.returning) = (false, false, None);
    }

    /// For the only process, or else for the one with this name.
    fn launcher(&self, name: Option<&str>) -> Result<Launcher> {
        let Some(folder) = &self.folder else { return Ok(self.launcher.clone()) };
        let path = name.map_or_else(|| folder.path().to_owned(), |name| folder.path().join(name));
        std::fs::create_dir_all(&path).map_err(no_folder)?;
        let launcher = self.launcher.clone().with("SPARRING_DIR", path.to_string_lossy().into_owned());
        Ok(name.into_iter().fold(launcher, |own, name| own.with("SPARRING_NODE", name.to_owned())))
    }

    pub(crate) fn launch(&mut self, index: usize) -> Result<()> {
        let Some(Server { commands, .. }) = &self.server else { return Ok(()) };
        let (name, command) = &commands[index];
        let process = self.launcher((commands.len() > 1).then_some(name))?.detached(command)?;
        self.processes.resize_with(commands.len(), || None);
        self.processes[index] = Some(process);
        Ok(())
    }

    pub(crate) fn launch_all(&mut self) -> Result<()> {
        (0..self.server.as_ref().map_or(0, |own| own.commands.len())).try_for_each(|index| self.launch(index))
    }

    /// True also if it is not to say so.
    pub(crate) fn is_ready(&self, index: usize) -> bool {
        let ready = self.server.as_ref().and_then(|own| own.ready.as_ref());
        ready.zip(self.processes[index].as_ref()).is_none_or(|(ready, own)| ready.is_match(&own.printed()))
    }

    /// Starts the servers, and waits until they say that they are ready, if they do say so.
    pub fn start(&mut self) -> Result<()> {
        self.phase = Phase::Started;
        self.launch_all().and_then(|()| self.await_ready())
    }

    pub fn await_ready(&self) -> Result<()> {
        let Some(ready) = self.server.as_ref().and_then(|own| own.ready.as_ref()) else { return Ok(()) };
        let (deadline, mut awaited) =
            (Instant::now() + self.start_timeout, Vec::from_iter(0..self.processes.len()));
        loop {
            awaited.retain(|index| !self.is_ready(*index));
            if awaited.is_empty() {
                return Ok(());
            }
            self.cancel.check()?;
            if self.has_failed() || Instant::now() >= deadline {
                return Err(self.blame(Problem::unreachable(format!("the system did not print `{ready}`"))));
            }
        }
    }

    /// Starts `command` in place of the last, with a stream to its standard input and output.
    pub fn start_piped(&mut self, command: &str) -> Result<Stream> {
        self.processes.clear();
        let (process, stream) = self.launcher(None)?.piped(command)?;
        self.processes.push(Some(process));
        Ok(stream)
    }

    pub fn has_reset_command(&self) -> bool {
        self.reset_command.is_some()
    }

    pub fn run_reset_command(&self) -> Result<()> {
        let Some(command) = &self.reset_command else { return Ok(()) };
        let process = self.launcher(None)?.detached(command)?;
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

    /// The system's exit and last words. Of several processes, only those that have ended have any.
    pub fn remarks(&self) -> Vec<String> {
        let has_say = |own: &&Process| self.processes.len() == 1 || own.exit(Duration::ZERO).is_some();
        self.processes.iter().flatten().filter(has_say).flat_map(Process::remarks).collect()
    }

    /// `problem` with those.
    pub fn blame(&self, problem: Problem) -> Problem {
        self.remarks().into_iter().fold(problem, Problem::help)
    }
}
