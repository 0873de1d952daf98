//! Where a system is, and how it is started, reached and reset.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use regex::bytes::Regex;
use rustix::event::{PollFd, PollFlags};
use sparring_model::ChannelId;

use super::Activity;
use super::process::{Exit, Process};
use super::stream::{self, Stream};
use super::watchdog::Watchdog;
use crate::interrupt;
use crate::outcome::{Problem, Result};

/// How long a server that was reached before may refuse connections, or take to close one.
const RECONNECT: Duration = Duration::from_secs(2);
/// How long a person gets to start the system by hand.
const BY_HAND: Duration = Duration::from_secs(60);

pub enum Address {
    /// A command, over its standard input and output.
    Child(String),
    /// By channel.
    Connect(Vec<Vec<SocketAddr>>),
    /// The system connects once for each channel, in their order.
    Listen(TcpListener),
}

/// A command that the tester runs beside a TCP test.
pub struct Server {
    pub command: String,
    /// It is ready once it has printed this, rather than once it accepts a connection.
    pub ready: Option<Regex>,
    pub restarts: bool,
}

pub struct Endpoint {
    address: Address,
    server: Option<Server>,
    reset_command: Option<String>,
    start_timeout: Duration,
    /// How long the system may take to close its side.
    drain_timeout: Duration,
    process: Option<Process>,
    watchdog: Arc<Watchdog>,
    /// How often it has started a server that does not say when it is ready.
    pub starts: u64,
    was_reached: bool,
    /// Whether the process has been started and not yet reached.
    is_fresh: bool,
}

impl Endpoint {
    pub fn new(
        address: Address,
        server: Option<Server>,
        reset_command: Option<String>,
        start_timeout: Duration,
    ) -> Endpoint {
        let drain_timeout = start_timeout.min(RECONNECT);
        Endpoint {
            address,
            server,
            reset_command,
            start_timeout,
            drain_timeout,
            process: None,
            watchdog: Watchdog::new(),
            starts: 0,
            was_reached: false,
            is_fresh: false,
        }
    }

    /// Whether one stream carries all channels.
    pub fn is_child(&self) -> bool {
        matches!(self.address, Address::Child(_))
    }

    /// Whether a reset ends the system and starts it again.
    pub fn restarts(&self) -> bool {
        self.is_child() || self.server.as_ref().is_some_and(|server| server.restarts)
    }

    pub fn start_timeout(&self) -> Duration {
        self.start_timeout
    }

    /// Replaces `streams` by `count` new ones to a system in its initial state. See [`super::Adapter::reset`].
    pub fn reset(&mut self, streams: &mut Vec<Stream>, count: usize, under_way: Duration) -> Result<()> {
        streams.iter_mut().for_each(Stream::close);
        if self.restarts() {
            self.process = None;
        } else {
            self.drain(streams, under_way, |stream| stream.inbox.clear())?;
        }
        streams.clear();
        let has_died = self
            .process
            .as_ref()
            .is_some_and(|process| process.exit(Duration::ZERO).is_some_and(|exit| exit != Exit::Status(0)));
        if self.process.is_none() || has_died {
            self.start_server()?;
        }
        // The command may need the server, which is ready once it accepts a connection.
        if self.reset_command.is_some() && self.is_fresh && matches!(self.address, Address::Connect(_)) {
            self.open(0)?;
        }
        self.run_reset_command()?;
        for channel in 0..count {
            streams.push(self.open(channel)?);
        }
        Ok(())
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
            if !stream::pump(streams, deadline)? || Instant::now() >= deadline {
                // A system that does not close gets less time from now on.
                self.drain_timeout = self.drain_timeout.min(Duration::from_millis(100));
                break;
            }
            streams.iter_mut().for_each(&mut each_time);
        }
        Ok(())
    }

    fn start_server(&mut self) -> Result<()> {
        let Some(server) = &self.server else { return Ok(()) };
        self.process = None;
        if let Address::Listen(listener) = &self.address {
            // The client that was just ended may have connected again first.
            while accept(listener, Some(Duration::ZERO), || false).is_ok() {}
        }
        let process = self.process.insert(Process::detached(&server.command, &self.watchdog)?);
        self.starts += u64::from(server.ready.is_none());
        self.is_fresh = true;
        let deadline = Instant::now() + self.start_timeout;
        while let Some(ready) = server.ready.as_ref().filter(|ready| !ready.is_match(&process.printed())) {
            interrupt::check()?;
            if has_failed(process) || Instant::now() >= deadline {
                return Err(process.blame(format!("the system did not print `{ready}`")));
            }
        }
        Ok(())
    }

    fn run_reset_command(&self) -> Result<()> {
        let Some(command) = &self.reset_command else { return Ok(()) };
        let process = Process::detached(command, &self.watchdog)?;
        let deadline = Instant::now() + self.start_timeout;
        loop {
            interrupt::check()?;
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

    pub fn open(&mut self, channel: ChannelId) -> Result<Stream> {
        let process = self.process.as_ref();
        let is_dead = || process.is_some_and(has_failed);
        let socket = match &self.address {
            Address::Child(command) => {
                self.process = None;
                let (process, stream) = Process::piped(command, &self.watchdog)?;
                self.process = Some(process);
                return Ok(stream);
            }
            Address::Connect(addresses) => {
                let retry_for = match (self.is_fresh, self.was_reached) {
                    (true, _) => self.start_timeout,
                    (_, true) => RECONNECT,
                    _ => Duration::ZERO,
                };
                connect(&addresses[channel], retry_for, self.start_timeout, is_dead)
            }
            Address::Listen(listener) => {
                let by_hand = self.server.is_none() && !self.was_reached;
                accept(
                    listener,
                    Some(if by_hand { self.start_timeout.max(BY_HAND) } else { self.start_timeout }),
                    is_dead,
                )
            }
        };
        let remarks = || process.map(Process::remarks).unwrap_or_default();
        let stream = socket.map_err(|problem| remarks().into_iter().fold(problem, Problem::help))?;
        (self.was_reached, self.is_fresh) = (true, false);
        Ok(stream)
    }

    /// Fails if `stream` has ended because the command did not get started.
    pub fn check_started(&self, stream: &Stream) -> Result<()> {
        let Some(child) = self.process.as_ref().filter(|_| self.is_child() && !stream.has_spoken()) else {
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
        self.is_child() && self.process.as_ref().is_some_and(|process| process.exit(Duration::ZERO).is_some())
    }

    pub fn activity(&self, streams: &[Stream]) -> Activity {
        let activity = |stream: &Stream| match stream.backlog() {
            (0, _) if self.is_child() && !stream.has_spoken() => Activity::Unheard,
            (_, 0) => Activity::None,
            (sent, unread) if self.is_child() && sent == unread => Activity::Starting,
            _ => Activity::Behind,
        };
        streams
            .iter()
            .filter(|stream| !stream.has_ended())
            .map(activity)
            .find(|each| *each != Activity::None)
            .unwrap_or(Activity::None)
    }

    pub fn remarks(&self) -> Vec<String> {
        self.process.as_ref().map(Process::remarks).unwrap_or_default()
    }
}

/// Waits a moment. A command that exits with 0 may have left a daemon behind, so that is no failure.
fn has_failed(process: &Process) -> bool {
    let exit = process.exit(Duration::ZERO);
    std::thread::sleep(Duration::from_millis(1));
    exit.is_some_and(|exit| exit != Exit::Status(0))
}

/// `HOST:PORT`, or a port on either loopback address.
pub fn resolve(address: &str) -> Result<Vec<SocketAddr>> {
    if let Ok(port) = address.trim_start_matches(':').parse::<u16>() {
        return Ok(vec![(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]);
    }
    if address.rsplit_once(':').is_none_or(|(_, port)| port.parse::<u16>().is_err()) {
        return Err(Problem::usage(format!("`{address}` is not an address"))
            .help("write HOST:PORT, as in 127.0.0.1:6379"));
    }
    let found = address
        .to_socket_addrs()
        .map_err(|error| Problem::unreachable(format!("cannot resolve {address}: {error}")))?;
    Ok(found.collect())
}

pub fn connect(
    addresses: &[SocketAddr],
    retry_for: Duration,
    timeout: Duration,
    give_up: impl Fn() -> bool,
) -> Result<Stream> {
    let deadline = Instant::now() + retry_for;
    loop {
        let mut failures = Vec::new();
        for address in addresses {
            interrupt::check()?;
            // Retrying a free port can connect a socket to itself.
            match TcpStream::connect_timeout(address, timeout) {
                Ok(socket) if socket.local_addr().is_ok_and(|own| own == *address) => {
                    failures.push(format!("nothing listens on {address}"))
                }
                result => match result.and_then(Stream::over_tcp) {
                    Ok(stream) => return Ok(stream),
                    Err(error) => failures.push(format!("cannot connect to {address}: {error}")),
                },
            }
        }
        if Instant::now() >= deadline || give_up() {
            let mut failures = failures.into_iter();
            let first = failures.next().unwrap_or_else(|| "the host has no address".to_owned());
            return Err(failures.fold(Problem::unreachable(first), Problem::help));
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

pub fn accept(
    listener: &TcpListener,
    timeout: Option<Duration>,
    give_up: impl Fn() -> bool,
) -> Result<Stream> {
    let start = Instant::now();
    let failed = |error: std::io::Error| Problem::unreachable(format!("cannot accept a connection: {error}"));
    listener.set_nonblocking(true).map_err(failed)?;
    loop {
        match listener.accept() {
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {}
            result => return result.and_then(|(socket, _)| Stream::over_tcp(socket)).map_err(failed),
        }
        if timeout.is_some_and(|timeout| start.elapsed() >= timeout) || give_up() {
            return Err(Problem::unreachable(format!(
                "nothing connected to {}",
                listener.local_addr().map_err(failed)?
            )));
        }
        stream::poll(
            &mut [PollFd::new(listener, PollFlags::IN)],
            Instant::now() + Duration::from_millis(50),
        )?;
    }
}
