//! A UDP socket and its peer.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;

use super::layer::Received;
use crate::platform::{self, Handle};
use crate::problem::{Problem, Result};

/// What fits in one IPv4 packet.
const MAX_DATAGRAM: usize = 65_507;
/// The most that are read at once, so that a flood cannot starve other streams.
const BATCH: usize = 256;

/// Whose datagrams count, and where the next one goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peering {
    /// Any port of the peer's host may answer.
    Fixed,
    /// The same, and the port that has answered last is sent to.
    Following,
    /// Whoever has sent last is the peer.
    Anyone,
    /// Another sender ends the stream, and its datagram is left for the next one.
    Exclusive,
}

pub struct Datagrams {
    socket: UdpSocket,
    handle: Arc<Handle>,
    /// The first peer.
    pub home: SocketAddr,
    peer: SocketAddr,
    pub peering: Peering,
    unsent: VecDeque<Vec<u8>>,
    buffer: Vec<u8>,
    /// Why a datagram did not reach `home`.
    pub refusal: Option<io::Error>,
    /// Whether one has reached it, so that a refusal is its end.
    pub is_reached: bool,
}

impl Datagrams {
    pub fn new(socket: UdpSocket, home: SocketAddr, peering: Peering) -> io::Result<Datagrams> {
        socket.set_nonblocking(true)?;
        Ok(Datagrams {
            handle: Arc::new(socket.try_clone()?.into()),
            socket,
            home,
            peer: home,
            peering,
            unsent: VecDeque::new(),
            buffer: vec![0; 1 << 16],
            refusal: None,
            is_reached: matches!(peering, Peering::Anyone | Peering::Exclusive),
        })
    }

    pub fn handle(&self) -> Arc<Handle> {
        self.handle.clone()
    }

    pub fn is_gone(&self) -> bool {
        self.is_reached && self.refusal.is_some()
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    pub fn queue(&mut self, bytes: &[u8]) {
        self.unsent.push_back(bytes.to_vec());
    }

    pub fn flush(&mut self) -> Result<()> {
        while let Some(datagram) = self.unsent.pop_front() {
            if datagram.len() > MAX_DATAGRAM {
                let length = datagram.len();
                let message =
                    format!("a message of {length} bytes is past the limit of {MAX_DATAGRAM} for UDP");
                return Err(Problem::usage(message).help("bound its values in the model"));
            }
            let Err(error) = self.socket.send_to(&datagram, self.peer) else { continue };
            self.unsent.push_front(datagram);
            if error.kind() == ErrorKind::WouldBlock {
                break;
            }
            let message = format!("cannot send to {}: {error}", self.peer);
            if !self.note(error) {
                self.unsent.clear();
                return Err(Problem::unreachable(message));
            }
        }
        Ok(())
    }

    /// False unless `error` tells of an earlier datagram. A port that was followed may close at any time.
    fn note(&mut self, error: io::Error) -> bool {
        use ErrorKind::{ConnectionRefused, HostUnreachable, NetworkUnreachable};
        let undelivered = platform::undelivered(&self.handle);
        if !matches!(error.kind(), ConnectionRefused | HostUnreachable | NetworkUnreachable) {
            return false;
        }
        if undelivered.contains(&self.home) {
            self.refusal = Some(error);
        }
        !undelivered.is_empty()
    }

    pub fn receive(&mut self, up: &mut Received) {
        for _ in 0..BATCH {
            if self.peering == Peering::Exclusive
                && self.socket.peek_from(&mut []).is_ok_and(|(_, sender)| sender != self.peer)
            {
                up.has_ended = true;
                return;
            }
            match self.socket.recv_from(&mut self.buffer) {
                Ok((length, sender)) => self.take(length, sender, up),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => drop(self.note(error)),
            }
        }
        if let Some(refusal) = self.refusal.as_ref().filter(|_| self.is_reached) {
            up.remark = Some(format!("a datagram did not reach {}: {refusal}", self.home));
            up.has_ended = true;
        }
    }

    fn take(&mut self, length: usize, sender: SocketAddr, up: &mut Received) {
        let (own, home) = (sender.ip(), self.home.ip());
        // A server that is bound to all addresses answers from the first one for loopback.
        let is_host = own == home || own.is_loopback() && home.is_loopback();
        if !is_host && self.peering != Peering::Anyone {
            up.remark = Some(format!("a datagram from {sender} was dropped, since the system is at {home}"));
            return;
        }
        if self.peering != Peering::Fixed {
            self.peer = sender;
        } else if sender.port() != self.home.port() {
            up.remark =
                Some("an answer came from another port; --udp-follow sends the next input there".to_owned());
        }
        self.is_reached = true;
        up.messages.push(self.buffer[..length].to_vec());
    }
}
