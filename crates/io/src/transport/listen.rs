//! A client that connects once for each channel, in their order.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::time::{Duration, Instant};

use super::{Transport, resolve};
use crate::cancel::Cancel;
use crate::platform::Interest;
use crate::problem::{Problem, Result};
use crate::stream::{self, Stream};
use crate::supervisor::{Phase, Supervisor};

/// How long a person gets to start the system by hand.
const BY_HAND: Duration = Duration::from_secs(60);
/// How often it looks whether the system has died.
const GLANCE: Duration = Duration::from_millis(50);

pub struct Listen(pub TcpListener);

impl Transport for Listen {
    fn open(&mut self, _: usize, system: &mut Supervisor) -> Result<Stream> {
        let least = if system.phase == Phase::Unknown { BY_HAND } else { Duration::ZERO };
        accept(&self.0, Some(system.start_timeout().max(least)), &system.cancel, || system.has_failed())
    }

    /// The client may have connected again before it ended.
    fn discard(&mut self, system: &Supervisor) {
        while accept(&self.0, Some(Duration::ZERO), &system.cancel, || false).is_ok() {}
    }
}

/// Also gives the address with its port, which `address` may leave open.
pub fn bind(address: &str) -> Result<(TcpListener, SocketAddr)> {
    let failed = |error: io::Error| Problem::unreachable(format!("cannot listen on {address}: {error}"));
    let first: Vec<SocketAddr> = resolve(address)?.into_iter().take(1).collect();
    let listener = TcpListener::bind(&*first).map_err(failed)?;
    listener.local_addr().map(|bound| (listener, bound)).map_err(failed)
}

pub fn accept(
    listener: &TcpListener,
    timeout: Option<Duration>,
    cancel: &Cancel,
    give_up: impl Fn() -> bool,
) -> Result<Stream> {
    let start = Instant::now();
    let failed = |error: io::Error| Problem::unreachable(format!("cannot accept a connection: {error}"));
    listener.set_nonblocking(true).map_err(failed)?;
    let handle = listener.try_clone().map_err(failed)?.into();
    loop {
        match listener.accept() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            result => return result.and_then(|(socket, _)| Stream::over_tcp(socket)).map_err(failed),
        }
        if timeout.is_some_and(|timeout| start.elapsed() >= timeout) || give_up() {
            let address = listener.local_addr().map_err(failed)?;
            return Err(Problem::unreachable(format!("nothing connected to {address}")));
        }
        stream::poll(&mut smallvec::smallvec![(&handle, Interest::Read, ())], GLANCE, cancel)?;
    }
}
