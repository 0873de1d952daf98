//! A server, with one connection for each channel.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use sparring_model::Error;

use super::{Transport, cannot_connect};
use crate::problem::{Problem, Result};
use crate::stream::Stream;
use crate::supervisor::Supervisor;

/// The addresses of one host.
pub struct Tcp(pub Vec<SocketAddr>);

impl Transport for Tcp {
    fn open(&mut self, system: &mut Supervisor) -> Result<Stream> {
        system.persist(|| {
            let mut failures = Vec::new();
            for address in &self.0 {
                system.cancel.check()?;
                match connect(address, system.start_timeout()) {
                    Ok(stream) => return Ok(stream),
                    Err(problem) => failures.push(problem),
                }
            }
            let joined = failures.into_iter().reduce(|first, other| first.help(other.error().summary()));
            Err(joined.unwrap_or_else(|| Problem::unreachable("the host has no address")))
        })
    }

    fn await_server(&mut self, system: &mut Supervisor) -> Result<()> {
        self.open(system).map(drop)
    }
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

fn connect(address: &SocketAddr, timeout: Duration) -> Result<Stream> {
    let socket = TcpStream::connect_timeout(address, timeout);
    // Retrying a free port can connect a socket to itself.
    if socket.as_ref().is_ok_and(|socket| socket.local_addr().is_ok_and(|own| own == *address)) {
        return Err(Problem::Refused(Error::new(format!("nothing listens on {address}"))));
    }
    socket.and_then(Stream::over_tcp).map_err(|cause| cannot_connect(address, &cause))
}
