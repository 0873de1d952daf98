//! WebSocket inside another transport.

use tungstenite::client::IntoClientRequest;
use tungstenite::http::header::SEC_WEBSOCKET_PROTOCOL;
use tungstenite::http::{HeaderMap, HeaderName, HeaderValue, Uri};

use super::layered::Layered;
use super::{Framing, Nature, Transport};
use crate::problem::{Problem, Result};
use crate::stream::layer::Layer;
use crate::stream::websocket::WebSocket;

pub struct Url {
    uri: Uri,
    /// `HOST:PORT`, or a port on the loopback address.
    pub address: String,
    pub is_tls: bool,
}

impl Url {
    /// From `ws://HOST:PORT/PATH`, of which all but the host or the port may be missing.
    pub fn parse(url: &str) -> Result<Url> {
        let bad = || {
            Problem::usage(format!("`{url}` is not the address of a WebSocket"))
                .help("write it as in ws://127.0.0.1:8080/path or wss://…, with no user; --ws-header adds credentials")
        };
        let (scheme, rest) = url.split_once("://").unwrap_or(("ws", url));
        let (scheme, port) = match scheme.to_ascii_lowercase().as_str() {
            "ws" | "http" => ("ws", 80),
            "wss" | "https" => ("wss", 443),
            _ => return Err(bad()),
        };
        let (host, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (address, host) = match host.trim_start_matches(':').parse::<u16>() {
            _ if host.is_empty() || host.contains('@') => return Err(bad()),
            Ok(port) => (port.to_string(), format!("localhost:{port}")),
            Err(_) if host.ends_with(']') || !host.contains(':') => {
                (format!("{host}:{port}"), host.to_owned())
            }
            Err(_) => (host.to_owned(), host.to_owned()),
        };
        let uri = format!("{scheme}://{host}/{}", path.strip_prefix('/').unwrap_or(path));
        Ok(Url { uri: uri.parse().map_err(|_| bad())?, address, is_tls: scheme == "wss" })
    }
}

/// What the handshake says, and what the messages after it hold.
pub struct Upgrade<'a> {
    pub protocols: Vec<String>,
    /// Each as `Name: value`.
    pub headers: &'a [String],
    pub framing: Framing,
}

impl Upgrade<'_> {
    pub fn client(self, outer: Box<dyn Transport>, url: Url) -> Result<Box<dyn Transport>> {
        let protocols = format!("{SEC_WEBSOCKET_PROTOCOL}: {}", self.protocols.join(", "));
        let mut headers = HeaderMap::new();
        for header in self.headers.iter().chain(Some(&protocols).filter(|_| !self.protocols.is_empty())) {
            let parsed = header.split_once([':', '=']).and_then(|(name, value)| {
                HeaderName::try_from(name.trim()).ok().zip(HeaderValue::try_from(value.trim()).ok())
            });
            let (name, value) = parsed.ok_or_else(|| {
                Problem::usage(format!("{header:?} is not a header"))
                    .help("write it as in 'Origin: http://localhost'")
            })?;
            headers.append(name, value);
        }
        let framing = self.framing;
        let layer = move || {
            let socket = (&url.uri).into_client_request().and_then(|mut request| {
                request.headers_mut().extend(headers.clone());
                WebSocket::client(request, framing)
            });
            let socket =
                socket.map_err(|error| Problem::usage(format!("cannot ask for {}: {error}", url.uri)))?;
            Ok(Box::new(socket) as Box<dyn Layer>)
        };
        let if_mute = Some("the server has said nothing; are --ws-protocol and --ws-framing what it needs?");
        Ok(Box::new(Layered { outer, nature: Nature { framing, if_mute, ..Nature::default() }, layer }))
    }

    /// It serves every path.
    pub fn server(self, outer: Box<dyn Transport>, place: &str) -> Box<dyn Transport> {
        let (Upgrade { protocols, framing, .. }, place) = (self, place.to_owned());
        let layer =
            move || Ok(Box::new(WebSocket::server(&place, protocols.clone(), framing)) as Box<dyn Layer>);
        Box::new(Layered { outer, nature: Nature { framing, ..Nature::default() }, layer })
    }
}
