//! A serial port, which carries all channels and stays open from one run to the next unless told otherwise.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Nature, Transport};
use crate::platform::{self, Handle, LineSettings};
use crate::problem::{Problem, Result};
use crate::stream::{self, Stream};
use crate::supervisor::{Phase, Supervisor};

/// Of one byte on the line, with its start, parity and stop bits.
const MOST_BITS: u64 = 12;

pub struct Serial {
    path: PathBuf,
    settings: LineSettings,
    /// The silence after which nothing of the last run is under way.
    quiet: Duration,
    /// Whether a reset closes the port for that long, which restarts some boards and hangs up on a pseudo-terminal.
    reopens: bool,
    port: Option<Arc<Handle>>,
    /// The other end of a pseudo-terminal that was made here. While it is open, the system may come and go.
    far_end: Option<Handle>,
}

impl Serial {
    pub fn new(path: PathBuf, settings: LineSettings, quiet: Duration, reopens: bool) -> Serial {
        Serial { path, settings, quiet, reopens, port: None, far_end: None }
    }

    /// Makes a pseudo-terminal, which the other side opens at the path.
    pub fn create(mut self) -> Result<Serial> {
        let (port, far_end) = platform::create_terminal(&self.path, self.settings).map_err(|error| {
            Problem::unreachable(format!("cannot make a pseudo-terminal at {}: {error}", self.path.display()))
        })?;
        (self.port, self.far_end) = (Some(port.into()), Some(far_end));
        Ok(self)
    }

    fn connect(&self, system: &Supervisor) -> Result<Arc<Handle>> {
        let port = match system.server().is_some() && platform::is_stale_link(&self.path) {
            true => {
                Err(io::Error::other("the link is older than the terminal that it names, so it is stale"))
            }
            false => platform::open_port(&self.path, self.settings),
        };
        port.map(Arc::new).map_err(|error| {
            Problem::unreachable(format!("cannot open the serial port {}: {error}", self.path.display()))
        })
    }
}

impl Transport for Serial {
    fn open(&mut self, system: &mut Supervisor) -> Result<Stream> {
        if let Some(port) = self.port.as_ref().filter(|port| !platform::has_hung_up(port)) {
            return Ok(Stream::over_line(port.clone()));
        }
        // A device must get its old name back, and a link must not lead to a stranger's terminal of that name.
        let _kept = self.port.take().filter(|_| platform::is_link_to_terminal(&self.path));
        if system.has_reset_command() {
            system.phase = Phase::Started;
        }
        let port = system.persist(|| self.connect(system))?;
        Ok(Stream::over_line(self.port.insert(port).clone()))
    }

    fn nature(&self) -> Nature {
        let if_mute =
            "the device has said nothing; are --baud and --parity right, and does --start need --ready?";
        let byte_time = Duration::from_secs(MOST_BITS) / self.settings.baud.max(1);
        Nature { is_shared: true, byte_time, if_mute: Some(if_mute), ..Nature::default() }
    }

    /// Reads until the line is silent. With a device that keeps talking, a short gap has to do.
    fn discard(&mut self, system: &Supervisor) -> Result<()> {
        let was_open = self.port.is_some();
        // A port that is missing may yet be made.
        self.port = self.port.take().or_else(|| self.connect(system).ok());
        let Some(port) = &self.port else { return Ok(()) };
        self.far_end.iter().for_each(platform::purge);
        let (mut line, start) = ([Stream::over_line(port.clone())], Instant::now());
        let gap = || if start.elapsed() < 10 * self.quiet { self.quiet } else { self.quiet / 20 };
        while !line[0].has_ended() && stream::pump(&mut line, Instant::now() + gap(), &system.cancel)? {
            line[0].discard();
            if start.elapsed() > 10 * self.quiet + system.start_timeout() {
                let message = format!("{} never falls silent, so no run can begin", self.path.display());
                return Err(Problem::unreachable(message));
            }
        }
        if self.reopens && was_open && self.far_end.is_none() && !line[0].has_ended() {
            drop((line, self.port.take()));
            std::thread::sleep(self.quiet);
        }
        Ok(())
    }

    fn await_server(&mut self, system: &mut Supervisor) -> Result<()> {
        self.open(system).map(drop)
    }
}

impl Drop for Serial {
    fn drop(&mut self) {
        if self.far_end.is_some() {
            // The next one takes the place of a link that is left.
            let _ = std::fs::remove_file(&self.path);
        }
    }
}
