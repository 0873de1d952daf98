//! A client that connects once for each channel, in their order.

use std::io::{self, ErrorKind};
use std::net::{TcpListener, UdpSocket};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Nature, Transport, resolve, udp};
use crate::platform::{self, Handle, Interest};
use crate::problem::{Problem, Result};
use crate::stream::datagrams::{Datagrams, Peering};
use crate::stream::{self, Stream};
use crate::supervisor::Supervisor;

/// How often it looks whether the system has died.
const GLANCE: Duration = Duration::from_millis(50);
/// The most visitors that are turned away at once, since they may keep coming.
const MAX_TURNED_AWAY: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Door {
    Tcp,
    Udp,
    Unix,
}

enum Socket {
    Tcp(TcpListener),
    Udp(UdpSocket),
    Unix(PathBuf),
}

pub struct Listen {
    socket: Socket,
    handle: Arc<Handle>,
    /// With its port, which may have been left open.
    pub address: String,
    serves: bool,
}

impl Listen {
    /// One that `serves` waits for ever, and takes each new sender of datagrams for a new client.
    pub fn bind(door: Door, address: &str, serves: bool) -> Result<Listen> {
        let mut addresses = if door == Door::Unix { Vec::new() } else { resolve(address)? };
        addresses.truncate(1);
        let bind = || {
            let (handle, address, socket): (Handle, _, _) = match door {
                Door::Tcp => {
                    let own = TcpListener::bind(&*addresses)?;
                    (own.try_clone()?.into(), own.local_addr()?.to_string(), Socket::Tcp(own))
                }
                Door::Udp => {
                    let own = UdpSocket::bind(&*addresses)?;
                    platform::widen(&own);
                    (own.try_clone()?.into(), own.local_addr()?.to_string(), Socket::Udp(own))
                }
                Door::Unix => (
                    platform::bind_socket(Path::new(address))?,
                    address.to_owned(),
                    Socket::Unix(address.into()),
                ),
            };
            platform::set_nonblocking(&handle)?;
            Ok(Listen { socket, handle: handle.into(), address, serves })
        };
        bind()
            .map_err(|error: io::Error| Problem::unreachable(format!("cannot listen on {address}: {error}")))
    }

    fn take(&self) -> io::Result<Stream> {
        match &self.socket {
            Socket::Tcp(listener) => Stream::over_tcp(listener.accept()?.0),
            Socket::Unix(_) => Stream::over_socket(platform::accept_socket(&self.handle)?),
            Socket::Udp(socket) => {
                let (_, sender) = socket.peek_from(&mut [])?;
                let peering = if self.serves { Peering::Exclusive } else { Peering::Anyone };
                Datagrams::new(socket.try_clone()?, sender, peering).map(Stream::over_datagrams)
            }
        }
    }
}

impl Transport for Listen {
    fn open(&mut self, system: &mut Supervisor) -> Result<Stream> {
        let deadline = Instant::now() + system.visit_timeout();
        loop {
            if let Some(stream) = self.accept()? {
                return Ok(stream);
            }
            if !self.serves && Instant::now() >= deadline || system.has_failed() {
                return Err(Problem::unreachable(format!("nothing connected to {}", self.address)));
            }
            stream::poll(
                &mut smallvec::smallvec![(&*self.handle, Interest::Read, ())],
                GLANCE,
                &system.cancel,
            )?;
        }
    }

    fn nature(&self) -> Nature {
        if matches!(self.socket, Socket::Udp(_)) { udp::nature() } else { Nature::default() }
    }

    fn door(&self) -> Option<Arc<Handle>> {
        Some(self.handle.clone())
    }

    fn accept(&mut self) -> Result<Option<Stream>> {
        match self.take() {
            Ok(stream) => Ok(Some(stream)),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::ConnectionAborted) => {
                Ok(None)
            }
            Err(error) => Err(Problem::unreachable(format!("cannot accept a connection: {error}"))),
        }
    }

    fn discard(&mut self, _: &Supervisor) -> Result<()> {
        let turn_away = || match &self.socket {
            Socket::Udp(socket) => socket.recv(&mut []).is_ok(),
            _ => self.take().is_ok(),
        };
        (0..MAX_TURNED_AWAY).find(|_| !turn_away());
        Ok(())
    }
}

impl Drop for Listen {
    fn drop(&mut self) {
        if let Socket::Unix(path) = &self.socket {
            // The next one takes the place of a file that is left.
            let _ = std::fs::remove_file(path);
        }
    }
}
