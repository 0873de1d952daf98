//! Turns addresses into transports, for the tester and for a simulated system.

use std::time::Duration;

use sparring_io::endpoint::Endpoint;
use sparring_io::supervisor::Supervisor;
use sparring_io::transport::{
    Certificates, Door, Framing, LineSettings, Listen, Serial, Tcp, Transport, Udp, Unix, Upgrade, Url,
    resolve,
};
use sparring_io::{Problem, Result};
use sparring_model::action::Wire;
use sparring_model::wire::clashes;
use sparring_model::{Alphabet, Diagnostic, Direction};

use crate::adapter::http::Site;
use crate::config::addresses::{Address, Way, by_channel};
use crate::config::{Parity, TransportOptions, WsFraming, rules};
use crate::context::Context;

const BAUD: u32 = 115_200;
const SCHEMES: &str = "write HOST:PORT, udp://HOST:PORT, tls://HOST:PORT, ws://HOST:PORT, wss://HOST:PORT, \
                       unix:PATH or serial:PATH";

pub struct Router<'a> {
    pub options: &'a TransportOptions,
    pub alphabet: &'a Alphabet,
    pub context: &'a Context,
    /// The silence that shows a serial line to be at rest.
    pub quiet: Duration,
    /// Whether a reset closes a serial port.
    pub reopens: bool,
    /// Whether this side plays the system.
    pub serves: bool,
}

/// The scheme of `address` in lower case, and the rest.
fn scheme(address: &str) -> Option<(String, &str)> {
    let (scheme, rest) = address.split_once(':')?;
    let scheme = scheme.to_ascii_lowercase();
    let is_path = ["unix", "serial"].contains(&scheme.as_str());
    match rest.strip_prefix("//") {
        Some(rest) if !is_path => Some((scheme, rest.split('/').next().unwrap_or(rest))),
        stripped => Some((scheme, stripped.unwrap_or(rest))).filter(|_| is_path),
    }
}

/// The transport that an option is for.
fn owner(option: &str) -> &'static str {
    match option {
        "baud" | "parity" | "data-bits" | "stop-bits" => "a serial port",
        "udp-follow" => "UDP",
        _ if option.starts_with("ws-") => "a WebSocket",
        _ => "TLS",
    }
}

/// Whether an input is a CONNECT packet. MQTT 3.1.1, section 6, demands its subprotocol, and a broker may accept the
/// handshake without it and then stay mute.
fn speaks_mqtt(alphabet: &Alphabet) -> bool {
    let frames = alphabet.directed(Direction::Input).filter(|(_, own)| matches!(own.wire, Wire::Frame(_)));
    frames.flat_map(|(id, _)| clashes::examples(alphabet, id)).any(|bytes| {
        let after_length =
            bytes.iter().skip(1).position(|byte| *byte < 0x80).map_or(&[][..], |at| &bytes[at + 2..]);
        bytes.starts_with(&[0x10])
            && [&b"\0\x04MQTT"[..], b"\0\x06MQIsdp"].iter().any(|name| after_length.starts_with(name))
    })
}

impl Router<'_> {
    /// Channels at one address share a transport.
    pub fn endpoint(&self, entries: &[Address], supervisor: Supervisor) -> Result<Endpoint> {
        let (mut addresses, mut transports, mut routes, mut used) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for address in by_channel(entries, self.alphabet)? {
            let known = addresses.iter().position(|known| *known == address);
            routes.push(known.unwrap_or(addresses.len()));
            if known.is_none() {
                addresses.push(address);
                transports.push(self.transport(address, &mut used)?);
            }
        }
        for (route, (address, transport)) in addresses.iter().zip(&transports).enumerate() {
            let (nature, text) = (transport.nature(), address.text);
            let is_single =
                nature.is_shared && addresses.len() > 1 || nature.is_udp && transport.door().is_some();
            if is_single && routes.iter().filter(|own| **own == route).count() > 1 {
                return Err(Problem::usage(format!("several channels cannot be told apart at {text}"))
                    .help(format!("give each its own, with {} CHANNEL=ADDRESS", address.way.option())));
            }
        }
        for (name, _) in rules::given(self.options).iter().filter(|(name, _)| !used.contains(&owner(name))) {
            let warning = format!("--{name} has no effect, since no channel uses {}", owner(name));
            self.context.warn(&Diagnostic::warning(warning));
        }
        Ok(Endpoint::routed(transports, routes, supervisor))
    }

    /// Adds to `used` what [`owner`] calls it.
    fn transport(&self, Address { way, text }: Address, used: &mut Vec<&str>) -> Result<Box<dyn Transport>> {
        let plain = || match scheme(text) {
            Some((own, rest)) if way.option() == format!("--{own}") => Ok(rest),
            Some((own, _)) => Err(Problem::usage(format!("{} takes no {own} address", way.option()))),
            None => Ok(text),
        };
        Ok(match way {
            Way::Tcp => self.server(plain()?, false, used)?,
            Way::Tls => self.server(plain()?, true, used)?,
            Way::Http => Site::parse(text).and_then(|site| self.server(&site.address, site.is_tls, used))?,
            Way::Ws => {
                let url = Url::parse(text)?;
                let outer = self.server(&url.address, url.is_tls, used)?;
                self.upgrade(used).client(outer, url)?
            }
            Way::Udp => {
                used.push(owner("udp-follow"));
                Box::new(Udp::new(plain()?, self.options.udp_follow)?)
            }
            Way::Unix => Box::new(Unix(plain()?.into())),
            Way::Serial => Box::new(self.serial(plain()?, used)?),
            Way::Listen => self.listen(text, used)?,
        })
    }

    fn server(&self, address: &str, is_tls: bool, used: &mut Vec<&str>) -> Result<Box<dyn Transport>> {
        let tcp = Box::new(Tcp(resolve(address)?));
        if is_tls { self.certificates(used).client(tcp, address) } else { Ok(tcp) }
    }

    /// Also tells the host the address, whose port may have been left open.
    fn listen(&self, text: &str, used: &mut Vec<&str>) -> Result<Box<dyn Transport>> {
        let usual = if text.contains('/') { "unix" } else { "tcp" };
        let (scheme, address) = scheme(text).unwrap_or((usual.to_owned(), text));
        let announce = |place: &str| self.context.host.note(&format!("listening on {place}"));
        let (door, prefix) = match scheme.as_str() {
            "tcp" => (Door::Tcp, String::new()),
            "tls" | "ws" | "wss" => (Door::Tcp, format!("{scheme}://")),
            "udp" => (Door::Udp, "udp://".to_owned()),
            "unix" => (Door::Unix, "unix:".to_owned()),
            "serial" => {
                let terminal = self.serial(address, used)?.create()?;
                announce(&format!("serial:{address}"));
                return Ok(Box::new(terminal));
            }
            _ => return Err(Problem::usage(format!("--listen takes no {scheme} address")).help(SCHEMES)),
        };
        let listen = Listen::bind(door, address, self.serves)?;
        let place = prefix + &listen.address;
        let mut transport: Box<dyn Transport> = Box::new(listen);
        if ["tls", "wss"].contains(&scheme.as_str()) {
            transport = self.certificates(used).server(transport, &place)?;
        }
        if scheme.starts_with("ws") {
            transport = self.upgrade(used).server(transport, &place);
        }
        announce(&place);
        Ok(transport)
    }

    fn certificates(&self, used: &mut Vec<&str>) -> Certificates<'_> {
        used.push(owner("ca"));
        let options = self.options;
        Certificates {
            roots: options.ca.as_deref(),
            own: options.cert.as_deref(),
            key: options.key.as_deref(),
            server_name: options.server_name.as_deref(),
            verifies_server: !options.insecure,
            verifies_client: options.verify_client,
        }
    }

    fn upgrade(&self, used: &mut Vec<&str>) -> Upgrade<'_> {
        used.push(owner("ws-protocol"));
        let framing = match self.options.ws_framing {
            Some(WsFraming::Stream) => Framing::Stream,
            Some(WsFraming::Binary) => Framing::Binary,
            None if self
                .alphabet
                .signatures()
                .any(|(_, own)| matches!(&own.wire, Wire::Frame(frame) if frame.ends_with_datagram)) =>
            {
                Framing::Binary
            }
            None if self.alphabet.has_frames() => Framing::Stream,
            Some(WsFraming::Text) | None => Framing::Text,
        };
        let named = self.options.ws_protocol.iter().flat_map(|list| list.split(','));
        let mut protocols: Vec<String> =
            named.map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect();
        if self.options.ws_protocol.is_empty() && !self.serves && speaks_mqtt(self.alphabet) {
            protocols.push("mqtt".to_owned());
        }
        Upgrade { protocols, headers: &self.options.ws_header, framing }
    }

    fn serial(&self, path: &str, used: &mut Vec<&str>) -> Result<Serial> {
        used.push(owner("baud"));
        let TransportOptions { baud, parity, data_bits, stop_bits, .. } = *self.options;
        let (baud, data_bits, stop_bits) =
            (baud.unwrap_or(BAUD), data_bits.unwrap_or(8), stop_bits.unwrap_or(1));
        let checks = [
            (baud > 0, "--baud must be at least 1"),
            ((5..=8).contains(&data_bits), "--data-bits must be 5, 6, 7 or 8"),
            ((1..=2).contains(&stop_bits), "--stop-bits must be 1 or 2"),
        ];
        checks
            .iter()
            .find(|(holds, _)| !holds)
            .map_or(Ok(()), |(_, message)| Err(Problem::usage(*message)))?;
        let settings = LineSettings {
            baud,
            data_bits,
            has_parity: parity.is_some_and(|parity| parity != Parity::None),
            is_odd: parity == Some(Parity::Odd),
            has_two_stop_bits: stop_bits == 2,
        };
        Ok(Serial::new(path.into(), settings, self.quiet, self.reopens))
    }
}
