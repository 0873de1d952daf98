//! A transport and a supervisor together: the order of a reset, and the signs of life of a system.

use std::time::{Duration, Instant};

use crate::platform::Exit;
use crate::problem::Result;
use crate::stream::{self, Stream};
use crate::supervisor::{Phase, RECONNECT, Supervisor};
use crate::transport::Transport;

/// Signs that a silent system is not at rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Activity {
    #[default]
    None,
    /// It has done nothing since it was started, and has been sent nothing.
    Unheard,
    /// It has read nothing of what it was sent since it was started.
    Starting,
    /// It has not read all that it was sent.
    Behind,
}

/// What a reset leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    /// A server has been started that may take connections before it can serve them.
    Loading,
}

pub struct Endpoint {
    transport: Box<dyn Transport>,
    pub supervisor: Supervisor,
    /// How long the system may take to close its side.
    drain_timeout: Duration,
}

impl Endpoint {
    pub fn new(transport: Box<dyn Transport>, supervisor: Supervisor) -> Endpoint {
        Endpoint { transport, drain_timeout: supervisor.start_timeout().min(RECONNECT), supervisor }
    }

    /// Whether one stream carries all channels.
    pub fn is_child(&self) -> bool {
        self.transport.is_child()
    }

    /// Whether a reset ends the system and starts it again.
    pub fn restarts(&self) -> bool {
        self.is_child() || self.supervisor.server().is_some_and(|server| server.restarts)
    }

    pub fn open(&mut self, channel: usize) -> Result<Stream> {
        let opened = self.transport.open(channel, &mut self.supervisor);
        opened.inspect(|_| self.supervisor.phase = Phase::Reached).map_err(|own| self.supervisor.blame(own))
    }

    /// See [`stream::pump`].
    pub fn pump(&self, streams: &mut [Stream], deadline: Instant) -> Result<bool> {
        stream::pump(streams, deadline, &self.supervisor.cancel)
    }

    /// Replaces `streams` by `count` new ones to a system in its initial state.
    ///
    /// For `under_way`, an input of the last run may still take effect.
    pub fn reset(
        &mut self,
        streams: &mut Vec<Stream>,
        count: usize,
        under_way: Duration,
    ) -> Result<Readiness> {
        streams.iter_mut().for_each(Stream::close);
        if self.restarts() {
            self.supervisor.stop();
        } else {
            self.drain(streams, under_way, |stream| stream.inbox.clear())?;
        }
        streams.clear();
        let starts = self.supervisor.needs_start();
        if starts {
            self.supervisor.stop();
            self.transport.discard(&self.supervisor);
            self.supervisor.start()?;
        }
        // The command may need the server.
        if starts && self.supervisor.has_reset_command() {
            self.transport.await_server(&mut self.supervisor).map_err(|own| self.supervisor.blame(own))?;
        }
        self.supervisor.run_reset_command()?;
        for channel in 0..count {
            streams.push(self.open(channel)?);
        }
        let is_mute = self.supervisor.server().is_some_and(|server| server.ready.is_none());
        Ok(if starts && is_mute { Readiness::Loading } else { Readiness::Ready })
    }

    /// Waits until the system has closed its side too, since a closed client can stay in effect until then.
    /// One that does not close gets `least`, or more.
    pub fn drain(
        &mut self,
        streams: &mut [Stream],
        least: Duration,
        mut each_time: impl FnMut(&mut Stream),
    ) -> Result<()> {
        let deadline = Instant::now() + self.drain_timeout.max(least);
        while !streams.iter().all(Stream::has_ended) {
            if !self.pump(streams, deadline)? || Instant::now() >= deadline {
                // A system that does not close gets less time from now on.
                self.drain_timeout = self.drain_timeout.min(Duration::from_millis(100));
                break;
            }
            streams.iter_mut().for_each(&mut each_time);
        }
        Ok(())
    }

    /// Fails if `stream` has ended because the command did not get started.
    pub fn check_started(&self, stream: &Stream) -> Result<()> {
        let Some(child) = self.supervisor.process().filter(|_| self.is_child() && !stream.has_spoken())
        else {
            return Ok(());
        };
        match child.exit(Duration::from_millis(500)) {
            Some(Exit::Status(126 | 127)) => Err(child.blame("the command could not be found or executed")),
            // Such as an interpreter that misses its script. The remarks wait for its last words.
            Some(Exit::Status(1..)) if stream.is_unread() && child.remarks().len() > 1 => {
                Err(child.blame("the command gave up before it read or wrote anything"))
            }
            _ => Ok(()),
        }
    }

    /// Whether a child has exited, even though some process that it left behind still holds its output open.
    pub fn child_has_exited(&self) -> bool {
        self.is_child() && self.supervisor.process().is_some_and(|child| child.exit(Duration::ZERO).is_some())
    }

    pub fn activity(&self, streams: &[Stream]) -> Activity {
        let activity = |stream: &Stream| match stream.backlog() {
            (0, _) if self.is_child() && !stream.has_spoken() => Activity::Unheard,
            (_, 0) => Activity::None,
            (sent, unread) if self.is_child() && sent == unread => Activity::Starting,
            _ => Activity::Behind,
        };
        let open = streams.iter().filter(|stream| !stream.has_ended());
        open.map(activity).find(|each| *each != Activity::None).unwrap_or_default()
    }
}
