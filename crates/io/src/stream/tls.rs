//! TLS on one connection.

use std::io::{Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rustls::{CertificateError, Connection, Error, ProtocolVersion};

use super::layer::{Layer, Received, Stage};
use crate::problem::Problem;

/// How long a server that has asked for a certificate and sends no ticket gets to refuse it.
const DOUBT: Duration = Duration::from_millis(500);
const CLIENT_CERTIFICATE: &str =
    "the server asks for a client certificate; pass one that it trusts, with --cert and --key";

/// What the connections to one server have found out about its check of clients.
#[derive(Debug, Default)]
pub struct Admission {
    pub is_checked: AtomicBool,
    is_granted: AtomicBool,
}

pub struct Tls {
    connection: Connection,
    /// The address, for messages.
    place: String,
    admission: Arc<Admission>,
    /// Under TLS 1.3, the client's handshake ends before the server has seen its certificate.
    doubt_until: Option<Instant>,
    has_data: bool,
    is_closed: bool,
}

impl Tls {
    pub fn new(mut connection: Connection, place: &str, admission: Arc<Admission>) -> Tls {
        connection.set_buffer_limit(None);
        Tls {
            connection,
            place: place.to_owned(),
            admission,
            doubt_until: None,
            has_data: false,
            is_closed: false,
        }
    }

    fn is_checked(&self) -> bool {
        self.admission.is_checked.load(Relaxed)
    }

    fn decrypt(&mut self, mut bytes: &[u8], up: &mut Received) -> Result<(), Error> {
        while !bytes.is_empty() {
            self.connection.read_tls(&mut bytes).map_err(|error| Error::General(error.to_string()))?;
            let was_shaking = self.connection.is_handshaking();
            let state = self.connection.process_new_packets();
            // It stops with an error once there is no more.
            let _ = self.connection.reader().read_to_end(&mut up.bytes);
            self.has_data |= !up.bytes.is_empty();
            if was_shaking && self.is_checked() && !self.admission.is_granted.load(Relaxed) {
                let is_late = self.connection.protocol_version() == Some(ProtocolVersion::TLSv1_3);
                self.doubt_until = is_late.then(|| Instant::now() + DOUBT);
            }
            if state?.peer_has_closed() {
                up.has_ended = true;
                break;
            }
        }
        let has_ticket =
            matches!(&self.connection, Connection::Client(own) if own.tls13_tickets_received() > 0);
        if self.has_data || has_ticket {
            self.doubt_until = None;
        }
        Ok(())
    }

    fn refusal(&self, cause: impl std::fmt::Display) -> Problem {
        Problem::unreachable(format!("the TLS handshake at {} failed: {cause}", self.place))
    }

    fn explain(&self, error: &Error) -> Problem {
        let help = match error {
            Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::BadSignature) => {
                let cause = "the certificate is not signed by a trusted root (unknown issuer)";
                return self.refusal(cause).help("pass --ca FILE with the root that has signed it");
            }
            Error::InvalidCertificate(CertificateError::NotValidForNameContext { .. }) => {
                "--server-name NAME checks for another name; only those in its subjectAltName count"
            }
            Error::InvalidCertificate(CertificateError::Other(_)) => {
                "a certificate must be of X.509 version 3, with a subjectAltName"
            }
            Error::AlertReceived(_) if self.is_checked() => CLIENT_CERTIFICATE,
            Error::InvalidMessage(_) => "does the other side speak TLS on this port?",
            _ => return self.refusal(error),
        };
        self.refusal(error).help(help)
    }
}

impl Layer for Tls {
    fn stage(&self) -> Stage {
        match self.doubt_until {
            _ if self.connection.is_handshaking() => Stage::Handshake,
            Some(until) if Instant::now() < until => Stage::Doubt,
            _ => {
                self.admission.is_granted.store(true, Relaxed);
                Stage::Open
            }
        }
    }

    fn receive(&mut self, bytes: &[u8], up: &mut Received) {
        match self.decrypt(bytes, up) {
            Err(error @ Error::AlertReceived(_)) if self.is_checked() && !self.has_data => {
                up.problem = Some(self.explain(&error));
            }
            Err(error) if self.stage() < Stage::Open => up.problem = Some(self.explain(&error)),
            Err(error) => up.breach = Some(format!("TLS: {error}")),
            Ok(()) if up.has_ended && self.stage() < Stage::Open => {
                let help =
                    if self.is_checked() { CLIENT_CERTIFICATE } else { "does the other side speak TLS?" };
                up.problem = Some(self.refusal("the other side closed the connection").help(help));
            }
            Ok(()) => {}
        }
    }

    fn send(&mut self, bytes: &[u8], _: bool) {
        // Its buffer has no limit.
        let _ = self.connection.writer().write_all(bytes);
    }

    fn close(&mut self) {
        self.connection.send_close_notify();
        self.is_closed = true;
    }

    fn is_done(&self) -> bool {
        self.is_closed
    }

    fn output(&mut self, down: &mut Vec<u8>) {
        while self.connection.wants_write() && self.connection.write_tls(down).is_ok() {}
    }
}
