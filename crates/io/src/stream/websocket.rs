//! WebSocket (RFC 6455) on one connection.

use std::io::{self, ErrorKind, Read, Write};

use sparring_model::diagnostic::clip;
use sparring_model::wire::escape;
use tungstenite::handshake::machine::TryParse;
use tungstenite::handshake::{client, derive_accept_key, server};
use tungstenite::http::header::{SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_PROTOCOL};
use tungstenite::http::{HeaderMap, HeaderValue, StatusCode};
use tungstenite::protocol::frame::Frame;
use tungstenite::protocol::frame::coding::{CloseCode, Data, OpCode};
use tungstenite::protocol::{CloseFrame, Role, WebSocketConfig, WebSocketContext};
use tungstenite::{Error, Message};

use super::layer::{Layer, Received, Stage};
use crate::problem::Problem;

const MAX_MESSAGE: usize = 16 << 20;
const MAX_HEAD: usize = 64 << 10;

/// How actions lie in what a transport carries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Framing {
    /// In bytes, which may be cut anywhere.
    #[default]
    Stream,
    /// One in each message.
    Binary,
    /// The same, as text without a line end.
    Text,
}

/// The handshake that is awaited.
enum Awaited {
    Request,
    Response { key: String },
}

pub struct WebSocket {
    context: WebSocketContext,
    /// The address, for messages.
    place: String,
    framing: Framing,
    /// Those that a client has offered, or that a server prefers.
    protocols: Vec<String>,
    awaited: Option<Awaited>,
    head: Vec<u8>,
    outgoing: Vec<u8>,
    /// The bytes of those reads since the last whole message that have finished none.
    midway: usize,
    is_fragmenting: bool,
    has_closed: bool,
    is_done: bool,
}

/// What the library takes for its socket.
struct Buffers<'a> {
    incoming: &'a [u8],
    outgoing: &'a mut Vec<u8>,
}

impl Read for Buffers<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.incoming.is_empty() { Err(ErrorKind::WouldBlock.into()) } else { self.incoming.read(buffer) }
    }
}

impl Write for Buffers<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.outgoing.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn protocols(headers: &HeaderMap) -> Vec<String> {
    let lists = headers.get_all(SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|value| value.to_str().ok());
    lists.flat_map(|list| list.split(',')).map(|name| name.trim().to_owned()).collect()
}

impl WebSocket {
    fn new(role: Role, awaited: Awaited, place: &str, framing: Framing, protocols: Vec<String>) -> WebSocket {
        let config = WebSocketConfig::default().read_buffer_size(4 << 10).write_buffer_size(0);
        let config = config.max_message_size(Some(MAX_MESSAGE)).max_frame_size(Some(MAX_MESSAGE));
        WebSocket {
            context: WebSocketContext::new(role, Some(config)),
            place: place.to_owned(),
            framing,
            protocols,
            awaited: Some(awaited),
            head: Vec::new(),
            outgoing: Vec::new(),
            midway: 0,
            is_fragmenting: false,
            has_closed: false,
            is_done: false,
        }
    }

    pub fn client(request: client::Request, framing: Framing) -> Result<WebSocket, Error> {
        let (place, offered) = (request.uri().to_string(), protocols(request.headers()));
        let (outgoing, key) = client::generate_request(request)?;
        let awaited = Awaited::Response { key };
        Ok(WebSocket { outgoing, ..WebSocket::new(Role::Client, awaited, &place, framing, offered) })
    }

    /// Without `protocols`, it agrees to the first that a client offers.
    pub fn server(place: &str, protocols: Vec<String>, framing: Framing) -> WebSocket {
        WebSocket::new(Role::Server, Awaited::Request, place, framing, protocols)
    }

    fn refusal(&self, cause: impl std::fmt::Display) -> Problem {
        let problem =
            Problem::unreachable(format!("the WebSocket handshake at {} failed: {cause}", self.place));
        match self.awaited {
            Some(Awaited::Response { .. }) => {
                problem.help("check ws:// or wss://, the path, --ws-protocol and --ws-header")
            }
            _ => problem,
        }
    }

    /// The length of the other side's head, once it is whole. A server need not choose a subprotocol.
    fn shake_hands(&mut self) -> Result<Option<usize>, String> {
        let garbled =
            |_| format!("the other side sent `{}`, which is no HTTP", clip(&escape(&self.head), 60));
        if let Some(Awaited::Response { key }) = &self.awaited {
            let Some((length, response)) = client::Response::try_parse(&self.head).map_err(garbled)? else {
                return Ok(None);
            };
            let (headers, proof) = (response.headers(), derive_accept_key(key.as_bytes()));
            return match protocols(headers).iter().find(|chosen| !self.protocols.contains(chosen)) {
                _ if response.status() != StatusCode::SWITCHING_PROTOCOLS => {
                    Err(format!("the server answered {}", response.status()))
                }
                _ if headers.get(SEC_WEBSOCKET_ACCEPT).is_none_or(|own| *own != proof) => {
                    Err("the server's Sec-WebSocket-Accept is wrong".to_owned())
                }
                Some(chosen) => {
                    Err(format!("the server chose the subprotocol `{chosen}`, which was not offered"))
                }
                None => Ok(Some(length)),
            };
        }
        let Some((length, request)) = server::Request::try_parse(&self.head).map_err(garbled)? else {
            return Ok(None);
        };
        let mut response = server::create_response(&request).map_err(|error| error.to_string())?;
        let is_welcome = |name: &String| self.protocols.is_empty() || self.protocols.contains(name);
        let chosen = protocols(request.headers()).into_iter().find(is_welcome);
        let chosen = chosen.and_then(|name| HeaderValue::try_from(name).ok());
        response.headers_mut().extend(chosen.map(|value| (SEC_WEBSOCKET_PROTOCOL, value)));
        server::write_response(&mut self.outgoing, &response).map_err(|error| error.to_string())?;
        Ok(Some(length))
    }

    /// The library answers pings and a closing as it reads.
    fn read(&mut self, incoming: &[u8], up: &mut Received) {
        let mut buffers = Buffers { incoming, outgoing: &mut self.outgoing };
        self.midway += if self.is_done { 0 } else { incoming.len() };
        while !self.is_done {
            match self.context.read(&mut buffers).inspect(|_| self.midway = 0) {
                Ok(message @ (Message::Text(_) | Message::Binary(_))) => match self.framing {
                    Framing::Stream => up.bytes.extend_from_slice(&message.into_data()),
                    _ => up.messages.push(message.into_data().into()),
                },
                Ok(Message::Close(frame)) => {
                    let _ = self.context.flush(&mut buffers);
                    self.is_done = true;
                    // After an answer, only the end of the connection shows that the other side has let go.
                    up.has_ended |= !self.has_closed;
                    up.remark = frame.filter(|_| !self.has_closed).map(|CloseFrame { code, reason }| {
                        let reason = escape(reason.as_bytes());
                        format!("the WebSocket was closed with code {code} {reason}").trim_end().to_owned()
                    });
                }
                Ok(_) => {}
                Err(Error::Io(_)) => return,
                Err(Error::Capacity(_)) => {
                    up.problem =
                        Some(Problem::usage("a WebSocket message is longer than the limit of 16 MiB"));
                    return;
                }
                Err(error) => {
                    up.breach = Some(error.to_string());
                    return;
                }
            }
        }
    }
}

impl Layer for WebSocket {
    fn stage(&self) -> Stage {
        if self.awaited.is_some() { Stage::Handshake } else { Stage::Open }
    }

    fn receive(&mut self, bytes: &[u8], up: &mut Received) {
        if self.awaited.is_none() {
            self.read(bytes, up);
        } else {
            self.head.extend_from_slice(bytes);
            match self.shake_hands() {
                Ok(Some(length)) => {
                    self.awaited = None;
                    let head = std::mem::take(&mut self.head);
                    self.read(&head[length..], up);
                }
                Ok(None) if up.has_ended => {
                    up.problem = Some(self.refusal("the other side closed the connection"))
                }
                Ok(None) if self.head.len() > MAX_HEAD => {
                    up.problem = Some(self.refusal("its head is past 64 KiB"))
                }
                Ok(None) => {}
                Err(cause) => up.problem = Some(self.refusal(cause)),
            }
        }
    }

    fn midway(&self) -> usize {
        self.midway
    }

    fn send(&mut self, bytes: &[u8], is_last: bool) {
        let is_final = is_last || self.framing == Framing::Stream;
        let data = match (std::mem::replace(&mut self.is_fragmenting, !is_final), self.framing) {
            (true, _) => Data::Continue,
            (_, Framing::Text) => Data::Text,
            _ => Data::Binary,
        };
        let frame = Frame::message(bytes.to_vec(), OpCode::Data(data), is_final);
        // It fails only after a closing, which is what the judge sees.
        let _ = self
            .context
            .write(&mut Buffers { incoming: &[], outgoing: &mut self.outgoing }, Message::Frame(frame));
    }

    fn close(&mut self) {
        if !std::mem::replace(&mut self.has_closed, true) {
            let frame = CloseFrame { code: CloseCode::Normal, reason: "".into() };
            let _ =
                self.context.close(&mut Buffers { incoming: &[], outgoing: &mut self.outgoing }, Some(frame));
        }
    }

    fn is_done(&self) -> bool {
        self.is_done
    }

    fn output(&mut self, down: &mut Vec<u8>) {
        down.append(&mut self.outgoing);
    }
}
