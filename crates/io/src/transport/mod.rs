//! Ways to open a stream to a system.

mod certificates;
mod layered;
mod listen;
mod pipe;
mod serial;
mod tcp;
mod udp;
mod unix;
mod websocket;

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use sparring_model::Error;

pub use self::certificates::Certificates;
pub use self::listen::{Door, Listen};
pub use self::pipe::{Pipe, StandardStreams};
pub use self::serial::Serial;
pub use self::tcp::{Tcp, resolve};
pub use self::udp::Udp;
pub use self::unix::Unix;
pub use self::websocket::{Upgrade, Url};
use crate::platform::Handle;
pub use crate::platform::LineSettings;
use crate::problem::{Problem, Result};
use crate::stream::Stream;
pub use crate::stream::websocket::Framing;
use crate::supervisor::Supervisor;

#[derive(Clone, Copy, Debug, Default)]
pub struct Nature {
    /// Whether opening starts the system.
    pub is_child: bool,
    /// Whether it has one stream only, for all channels.
    pub is_shared: bool,
    pub is_udp: bool,
    /// How long a byte may take to reach the system, where that can matter.
    pub byte_time: Duration,
    /// What to ask a person if the other side says nothing at all.
    pub if_mute: Option<&'static str>,
    pub framing: Framing,
}

pub trait Transport {
    /// A new stream, whose handshakes may be under way. `system` tells how long to try.
    fn open(&mut self, system: &mut Supervisor) -> Result<Stream>;

    fn nature(&self) -> Nature {
        Nature::default()
    }

    /// Where the other side connects to this one, if it does.
    fn door(&self) -> Option<Arc<Handle>> {
        None
    }

    /// Whoever is at the door, without waiting.
    fn accept(&mut self) -> Result<Option<Stream>> {
        Ok(None)
    }

    /// Drops what the last run has left behind.
    fn discard(&mut self, _system: &Supervisor) -> Result<()> {
        Ok(())
    }

    /// Waits until a server that has just been started serves, if that can be told without taking a stream from it.
    fn await_server(&mut self, _system: &mut Supervisor) -> Result<()> {
        Ok(())
    }
}

fn cannot_connect(place: impl std::fmt::Display, cause: &io::Error) -> Problem {
    let error = Error::new(format!("cannot connect to {place}: {cause}"));
    match cause.kind() {
        ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset | ErrorKind::NotFound => {
            Problem::Refused(error)
        }
        _ => Problem::Unreachable(error),
    }
}
