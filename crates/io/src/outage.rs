//! Kills and pauses the processes of a system, all at once or one by one.

use std::time::{Duration, Instant};

use sparring_model::Diagnostic;
use sparring_model::action::fault::Node;

use crate::platform::Exit;
use crate::problem::{Problem, Result};
use crate::process::Process;
use crate::supervisor::Supervisor;

/// How often a pause looks whether the test is interrupted.
const GLANCE: Duration = Duration::from_millis(20);
/// How long a server that does not say when it is ready may stay busy after a crash.
const LOADING: Duration = Duration::from_secs(2);

impl Supervisor {
    /// Whether a request may go unanswered through no fault of the system: it has several processes, one is or will be
    /// taken away, and none has died by itself.
    pub fn is_tolerant(&self) -> bool {
        (self.has_had_outage || self.server().is_some_and(|own| own.expects_outages)) && !self.has_died()
    }

    /// Whether a process has been taken away in this run.
    pub fn has_outage(&self) -> bool {
        self.has_had_outage
    }

    /// Whether a process that has been started again has yet to print that it is ready, and still has time for that.
    pub fn is_returning(&mut self) -> bool {
        self.returning.take_if(|(_, deadline)| Instant::now() >= *deadline);
        let is_ready = self.returning.is_some_and(|(index, _)| self.is_ready(index));
        self.returning.take_if(|_| is_ready);
        self.returning.is_some()
    }

    /// Fails unless `process` is all that its command has started.
    fn reachable<'p>(&self, process: Option<&'p Process>) -> Result<&'p Process> {
        let process = process.ok_or_else(|| {
            Problem::usage("only a system that the tester starts can be killed or paused")
                .help("pass --run or --start")
        })?;
        let is_daemon = self.server().is_some() && process.exit(Duration::ZERO) == Some(Exit::Status(0));
        if is_daemon { Err(stray()) } else { Ok(process) }
    }

    fn kill(&mut self, index: usize) -> Result<()> {
        let is_gone = self.reachable(self.processes[index].as_ref())?.kill(self.start_timeout());
        (self.processes[index], self.bears_killing) = (None, true);
        if is_gone { Ok(()) } else { Err(stray()) }
    }

    /// Kills every process without warning.
    pub fn crash(&mut self) -> Result<()> {
        self.reachable(self.processes.iter().flatten().next())?;
        let running = Vec::from_iter((0..self.processes.len()).filter(|at| self.processes[*at].is_some()));
        running.into_iter().try_for_each(|index| self.kill(index))?;
        self.has_crashed = true;
        Ok(())
    }

    /// `reached` is the attempt to connect after a crash. False if the system has died instead, which is its own fault.
    pub fn has_recovered(&self, reached: Result<()>) -> Result<bool> {
        match reached {
            Err(Problem::Refused(_) | Problem::Unreachable(_)) if self.has_died() => Ok(false),
            Err(problem) => Err(problem.help("that was after a crash")),
            Ok(()) => {
                // A server may take connections while it still loads its data, and turn their requests down.
                let is_mute = self.server().is_some_and(|own| own.ready.is_none());
                self.processes.iter().flatten().filter(|_| is_mute).for_each(|own| own.await_rest(LOADING));
                Ok(true)
            }
        }
    }

    /// Stops every process for about `length`.
    pub fn pause(&self, length: Duration) -> Result<()> {
        self.reachable(self.processes.iter().flatten().next())?;
        let end = Instant::now() + length;
        self.processes.iter().flatten().for_each(Process::suspend);
        while Instant::now() < end && self.cancel.check().is_ok() {
            std::thread::sleep(end.saturating_duration_since(Instant::now()).min(GLANCE));
        }
        self.processes.iter().flatten().for_each(Process::resume);
        self.cancel.check()
    }

    fn index_of(&self, node: &Node) -> Result<usize> {
        let names = || self.server().into_iter().flat_map(|own| &own.commands).map(|(name, _)| name.as_str());
        names().position(|name| name == node.name).ok_or_else(|| {
            let error = Diagnostic::error(format!("no process is named `{}`", node.name));
            error.suggest(&node.name, names()).help("pass --start NAME=COMMAND for each").into()
        })
    }

    pub fn take_away(&mut self, node: &Node) -> Result<()> {
        let index = self.index_of(node)?;
        self.has_had_outage = true;
        self.returning.take_if(|(own, _)| *own == index);
        match self.processes[index].as_ref() {
            // A process that has died by itself must stay dead, for the judge to see.
            Some(own) if own.exit(Duration::ZERO).is_some_and(|exit| exit != Exit::Status(0)) => Ok(()),
            _ if node.is_killed => self.kill(index),
            own => self.reachable(own).map(Process::suspend),
        }
    }

    /// It does not wait until the process serves.
    pub fn bring_back(&mut self, node: &Node) -> Result<()> {
        let index = self.index_of(node)?;
        if let Some(process) = &self.processes[index] {
            process.resume();
            return Ok(());
        }
        self.returning = Some((index, Instant::now() + self.start_timeout()));
        self.launch(index)
    }
}

fn stray() -> Problem {
    Problem::usage("the system has left the process group of its command, so it cannot be killed or paused")
        .help("run it in the foreground, and not as a daemon")
}
