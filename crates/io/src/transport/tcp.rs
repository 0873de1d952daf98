//! A server, with one connection for each channel.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use sparring_model::Error;

use super::Transport;
use crate::cancel::Cancel;
use crate::problem::{Problem, Result};
use crate::stream::Stream;
use crate::supervisor::{Phase, RECONNECT, Supervisor};

/// By channel: the addresses of one host.
pub struct Tcp(pub Vec<Vec<SocketAddr>>);

impl Transport for Tcp {
    fn open(&mut self, channel: usize, system: &mut Supervisor) -> Result<Stream> {
        let timeout = system.start_timeout();
        let retry_for = match system.phase {
            Phase::Started => timeout,
            Phase::Reached => RECONNECT,
            Phase::Unknown => Duration::ZERO,
        };
        connect(&self.0[channel], retry_for, timeout, &system.cancel, || system.has_failed())
    }

    fn await_server(&mut self, system: &mut Supervisor) -> Result<()> {
        self.open(0, system).map(|_| system.phase = Phase::Reached)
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

fn connect_once(address: &SocketAddr, timeout: Duration) -> Result<Stream> {
    let socket = TcpStream::connect_timeout(address, timeout);
    // Retrying a free port can connect a socket to itself.
    if socket.as_ref().is_ok_and(|socket| socket.local_addr().is_ok_and(|own| own == *address)) {
        return Err(Problem::Refused(Error::new(format!("nothing listens on {address}"))));
    }
    socket.and_then(Stream::over_tcp).map_err(|cause| {
        let error = Error::new(format!("cannot connect to {address}: {cause}"));
        match cause.kind() {
            ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset => Problem::Refused(error),
            _ => Problem::Unreachable(error),
        }
    })
}

pub fn connect(
    addresses: &[SocketAddr],
    retry_for: Duration,
    timeout: Duration,
    cancel: &Cancel,
    give_up: impl Fn() -> bool,
) -> Result<Stream> {
    let deadline = Instant::now() + retry_for;
    loop {
        let mut failures = Vec::new();
        for address in addresses {
            cancel.check()?;
            match connect_once(address, timeout) {
                Ok(stream) => return Ok(stream),
                Err(problem) => failures.push(problem),
            }
        }
        if Instant::now() >= deadline || give_up() {
            let joined = failures.into_iter().reduce(|first, other| first.help(other.error().summary()));
            return Err(joined.unwrap_or_else(|| Problem::unreachable("the host has no address")));
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}
