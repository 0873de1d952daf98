//! A server on UDP, with one socket for each channel.

use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::Arc;

use super::{Framing, Nature, Transport, cannot_connect, resolve};
use crate::platform::{self, Handle};
use crate::problem::{Problem, Result};
use crate::stream::Stream;
use crate::stream::datagrams::{Datagrams, Peering};
use crate::supervisor::Supervisor;

/// How many old sockets stay bound, so that a late datagram cannot reach a new one with the same port.
const RETIRED: usize = 128;

pub(super) fn nature() -> Nature {
    Nature { is_udp: true, framing: Framing::Binary, ..Nature::default() }
}

pub struct Udp {
    address: SocketAddr,
    peering: Peering,
    sockets: VecDeque<Arc<Handle>>,
}

impl Udp {
    /// With `follows`, each datagram goes to the port that has answered last.
    pub fn new(address: &str, follows: bool) -> Result<Udp> {
        let first = resolve(address)?.into_iter().min_by_key(SocketAddr::is_ipv6);
        let address = first.ok_or_else(|| Problem::unreachable("the host has no address"))?;
        let peering = if follows { Peering::Following } else { Peering::Fixed };
        Ok(Udp { address, peering, sockets: VecDeque::new() })
    }

    /// The socket is not connected, since that would drop an answer from another port.
    fn bind(&self) -> io::Result<Datagrams> {
        let own: IpAddr = match self.address.ip() {
            IpAddr::V4(peer) if peer.is_loopback() || peer.is_unspecified() => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(peer) if peer.is_loopback() || peer.is_unspecified() => Ipv6Addr::LOCALHOST.into(),
            IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        let socket = UdpSocket::bind((own, 0))?;
        // It must not take the port of a server that is about to start.
        let is_clash = socket.local_addr()?.port() == self.address.port();
        let socket = if is_clash { UdpSocket::bind((own, 0))? } else { socket };
        platform::widen(&socket);
        platform::report_undelivered(&socket)?;
        let home =
            if self.address.ip().is_unspecified() { (own, self.address.port()).into() } else { self.address };
        Datagrams::new(socket, home, self.peering)
    }
}

impl Transport for Udp {
    fn open(&mut self, _: &mut Supervisor) -> Result<Stream> {
        let datagrams = self.bind().map_err(|cause| cannot_connect(self.address, &cause))?;
        self.sockets.truncate(RETIRED);
        self.sockets.push_front(datagrams.handle());
        Ok(Stream::over_datagrams(datagrams))
    }

    fn nature(&self) -> Nature {
        nature()
    }
}
