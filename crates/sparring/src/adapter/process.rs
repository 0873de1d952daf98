//! A shell command in a process group of its own, which ends with it.

use std::io::{self, Read};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};
use sparring_model::diagnostic::clip;
use sparring_model::wire::escape;

use super::stream::Stream;
use super::watchdog::{Mark, Watchdog};
use crate::outcome::{Problem, Result};

/// How long a process may take to obey SIGTERM.
const GRACE: Duration = Duration::from_millis(200);
/// How much of its standard error is kept, in bytes and in lines shown.
const TAIL: usize = 8 << 10;
const TAIL_LINES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Status(i32),
    Signal(i32),
}

pub struct Process {
    command: String,
    child: Child,
    tail: Arc<Mutex<Vec<u8>>>,
    drain: JoinHandle<()>,
    /// `None` for a command whose daemon may be the system, and so must outlive it.
    mark: Option<Mark>,
    watchdog: Arc<Watchdog>,
}

impl Process {
    /// With a stream to its standard input and output.
    pub fn piped(command: &str, watchdog: &Arc<Watchdog>) -> Result<(Process, Stream)> {
        let attempt = || -> io::Result<(Process, Stream)> {
            let ((their_input, writer), (reader, their_output)) = (io::pipe()?, io::pipe()?);
            rustix::io::ioctl_fionbio(&writer, true)?;
            let process =
                Process::spawn(command, their_input.into(), Some(their_output.into()), None, watchdog)?;
            Ok((process, Stream::new(reader.into(), writer.into())))
        };
        attempt().map_err(|error| cannot_start(command, &error))
    }

    /// All that it prints goes to its tail.
    pub fn detached(command: &str, watchdog: &Arc<Watchdog>) -> Result<Process> {
        Process::spawn(command, Stdio::null(), None, None, watchdog)
            .map_err(|error| cannot_start(command, &error))
    }

    /// Like [`Process::detached`], with one more variable in its environment.
    pub fn with_variable(
        command: &str,
        name: &str,
        value: &str,
        watchdog: &Arc<Watchdog>,
    ) -> Result<Process> {
        Process::spawn(command, Stdio::null(), None, Some((name, value)), watchdog)
            .map_err(|error| cannot_start(command, &error))
    }

    fn spawn(
        command: &str,
        input: Stdio,
        output: Option<Stdio>,
        variable: Option<(&str, &str)>,
        watchdog: &Arc<Watchdog>,
    ) -> io::Result<Process> {
        let (mut errors, their_errors) = io::pipe()?;
        let is_system = output.is_some() || variable.is_some();
        let output = output.map_or_else(|| their_errors.try_clone().map(Stdio::from), Ok)?;
        let tail = Arc::new(Mutex::new(Vec::new()));
        let shared = tail.clone();
        let drain = thread::Builder::new().spawn(move || {
            let mut chunk = [0; TAIL];
            while let Ok(length @ 1..) = errors.read(&mut chunk) {
                let mut tail = shared.lock().unwrap_or_else(PoisonError::into_inner);
                let excess = tail.len().saturating_sub(TAIL);
                tail.drain(..excess);
                tail.extend_from_slice(&chunk[..length]);
            }
        })?;
        let mut shell = Command::new("/bin/sh");
        let mark = Some(watchdog.mark(&mut shell)).filter(|_| is_system);
        shell.args(["-c", command]).envs(variable).stdin(input).stdout(output).stderr(their_errors);
        let child = watchdog.spawn(&mut shell, true)?;
        Ok(Process { command: command.to_owned(), child, tail, drain, mark, watchdog: watchdog.clone() })
    }

    /// How it ended, waiting at most `timeout`. It is not reaped, so its id cannot pass to another process.
    pub fn exit(&self, timeout: Duration) -> Option<Exit> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        wait_for(timeout, || {
            let status =
                rustix::process::waitid(WaitId::Pid(Pid::from_child(&self.child)), options).ok()??;
            status.exit_status().map(Exit::Status).or(status.terminating_signal().map(Exit::Signal))
        })
    }

    pub fn printed(&self) -> Vec<u8> {
        self.tail.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Its exit and the last lines that it printed on standard error.
    pub fn remarks(&self) -> Vec<String> {
        let exit = self.exit(Duration::from_millis(2));
        if exit.is_some() {
            wait_for(GRACE, || self.drain.is_finished().then_some(()));
        }
        let command = clip(&self.command, 60);
        let mut remarks = Vec::from_iter(exit.map(|exit| match exit {
            Exit::Status(status) => format!("`{command}` exited with status {status}"),
            Exit::Signal(signal) => format!("`{command}` was ended by signal {signal}"),
        }));
        let printed = self.printed();
        let lines =
            printed.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_end).filter(|line| !line.is_empty());
        let mut last: Vec<String> =
            lines.rev().take(TAIL_LINES).map(|line| clip(&escape(line), 200)).collect();
        last.reverse();
        remarks.extend((!last.is_empty()).then(|| format!("`{command}` last printed:\n{}", last.join("\n"))));
        remarks
    }

    /// A problem that says what the process printed.
    pub fn blame(&self, message: impl Into<String>) -> Problem {
        self.remarks().into_iter().fold(Problem::unreachable(message), Problem::help)
    }
}

fn cannot_start(command: &str, error: &io::Error) -> Problem {
    Problem::unreachable(format!("cannot start `{command}`: {error}"))
}

/// Asks `probe` at growing intervals until it answers or `timeout` has passed.
fn wait_for<T>(timeout: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let answer = probe();
        if answer.is_some() || start.elapsed() >= timeout {
            return answer;
        }
        thread::sleep((start.elapsed() / 4).clamp(Duration::from_micros(50), Duration::from_millis(10)));
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Signals fail only for a group that is gone already.
        let group = Pid::from_child(&self.child);
        let _ = rustix::process::kill_process_group(group, Signal::TERM);
        // Standard error closes when the last of the group has gone, not just the shell.
        wait_for(GRACE, || self.drain.is_finished().then_some(()));
        let _ = rustix::process::kill_process_group(group, Signal::KILL);
        let _ = self.child.kill();
        self.watchdog.release(&self.child);
        let _ = self.child.wait();
        if wait_for(GRACE / 4, || self.drain.is_finished().then_some(())).is_none() {
            self.mark.iter().for_each(|mark| self.watchdog.end_strays(*mark));
        }
    }
}
