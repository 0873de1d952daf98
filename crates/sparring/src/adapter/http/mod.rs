//! An HTTP server, with one client for each channel.
//!
//! A client has one request under way, and its later ones wait, so a channel stays in order however
//! often the server closes a connection. No request is ever sent twice.

mod framing;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use framing::Framed;
pub use framing::Site;
use sparring_model::action::Wire;
use sparring_model::diagnostic::clip;
use sparring_model::wire::http::Request;
use sparring_model::wire::{Decoder, Message, escape};
use sparring_model::{Action, Alphabet, ChannelId, Direction};

use super::stream::{self, Stream};
use super::{Activity, Adapter, Arrival, Endpoint};
use crate::outcome::{Problem, Result};

const MAX_RESPONSE: usize = 8 << 20;
/// How much of a response a trace keeps.
const KEPT: usize = 4 << 10;
/// A connection that has been idle this long is not used again, since the server may be about to close it.
const IDLE: Duration = Duration::from_millis(500);

struct Connection {
    channel: ChannelId,
    /// The request that awaits its response.
    request: Option<Vec<u8>>,
    /// When its last response came.
    answered: Option<Instant>,
}

pub struct Client<'m> {
    alphabet: &'m Alphabet,
    endpoint: Endpoint,
    site: Site,
    reset: Option<Request>,
    /// Opened when a request needs one, since a plain server serves nobody else while one is open.
    connections: Vec<Connection>,
    /// By connection.
    streams: Vec<Stream>,
    /// By channel.
    waiting: Vec<VecDeque<Vec<u8>>>,
    /// False once the server has closed a connection just as it was used again.
    reuses: bool,
    arrived: VecDeque<Arrival>,
    epoch: Instant,
}

/// `GET /path`.
fn title(request: &[u8]) -> String {
    let words: Vec<_> =
        request.splitn(3, |byte| *byte == b' ').take(2).map(String::from_utf8_lossy).collect();
    clip(&words.join(" "), 120)
}

fn foreign(what: &str, bytes: &[u8], channel: ChannelId) -> Message {
    let start = clip(&escape(&bytes[..bytes.len().min(400)]), 100);
    let actions = [Action::foreign(&format!("<{what}: {start}>"), channel)].into();
    Message { actions, bytes: bytes[..bytes.len().min(KEPT)].to_vec() }
}

impl<'m> Client<'m> {
    pub fn new(
        alphabet: &'m Alphabet,
        endpoint: Endpoint,
        site: Site,
        reset: Option<Request>,
    ) -> Result<Client<'m>> {
        let unmapped = alphabet.signatures().map(|(_, signature)| signature).find(|signature| {
            !matches!(
                (&signature.wire, signature.direction),
                (Wire::Http(_), _) | (Wire::Close, Direction::Output)
            )
        });
        if let Some(signature) = unmapped {
            let example = if signature.direction == Direction::Input { "\"GET /path\"" } else { "200" };
            let message =
                format!("the {} `{}` is no HTTP message", signature.direction.noun(), signature.name);
            return Err(Problem::usage(message).help(format!("declare it as in `as http {example}`")));
        }
        let (connections, streams, arrived) = Default::default();
        let waiting = vec![VecDeque::new(); alphabet.channels().len()];
        let epoch = Instant::now();
        Ok(Client {
            alphabet,
            endpoint,
            site,
            reset,
            connections,
            streams,
            waiting,
            reuses: true,
            arrived,
            epoch,
        })
    }

    fn blame(&self, message: String) -> Problem {
        self.endpoint.remarks().into_iter().fold(Problem::unreachable(message), Problem::help)
    }

    fn hang_up(&mut self, at: usize) {
        self.connections.remove(at);
        self.streams.remove(at);
    }

    /// Sends the next request of each client that has none under way.
    fn dispatch(&mut self) -> Result<()> {
        for channel in 0..self.waiting.len() {
            let mut own = self.connections.iter().position(|each| each.channel == channel);
            if own.is_some_and(|at| self.connections[at].request.is_some()) {
                continue;
            }
            let Some(request) = self.waiting[channel].pop_front() else { continue };
            let is_stale =
                |at: &mut usize| self.connections[*at].answered.is_some_and(|when| when.elapsed() > IDLE);
            own.take_if(is_stale).into_iter().for_each(|at| self.hang_up(at));
            if own.is_none() {
                self.streams.push(self.endpoint.open(0)?);
                self.connections.push(Connection { channel, request: None, answered: None });
            }
            let at = own.unwrap_or(self.streams.len() - 1);
            self.streams[at].write(&request);
            self.connections[at].request = Some(request);
        }
        Ok(())
    }

    /// Reads until `deadline` or the first bytes, passes on what is whole, and sends what can follow.
    fn advance(&mut self, deadline: Instant) -> Result<()> {
        stream::pump(&mut self.streams, deadline)?;
        for at in (0..self.connections.len()).rev() {
            if !self.collect(at)? {
                self.hang_up(at);
            }
        }
        self.dispatch()
    }

    /// False if the connection is of no more use.
    fn collect(&mut self, at: usize) -> Result<bool> {
        let (connection, stream) = (&mut self.connections[at], &mut self.streams[at]);
        let (channel, has_ended) = (connection.channel, stream.has_ended());
        if stream.inbox.trim_ascii().is_empty() {
            stream.inbox.clear();
        }
        let is_head = connection.request.as_ref().is_some_and(|request| request.starts_with(b"HEAD "));
        let framed = framing::response(&stream.inbox, is_head, has_ended);
        let message = match (framed, connection.request.is_some()) {
            // A server may say this as it closes an idle connection.
            (Framed::Whole(response, ..), is_asked)
                if response.status == 408 && connection.answered.is_some() =>
            {
                return if is_asked { self.broken(at, true) } else { Ok(false) };
            }
            (Framed::Whole(response, length, stays_open), true) => {
                let bytes = stream.inbox.drain(..length).take(KEPT).collect();
                let actions = response.outputs(self.alphabet, channel).into();
                self.arrived.push_back(Arrival::Message(Message { actions, bytes }));
                (connection.request, connection.answered) = (None, Some(Instant::now()));
                return Ok(self.collect(at)? && stays_open && self.reuses);
            }
            (Framed::Partial, _) if stream.inbox.len() > MAX_RESPONSE => {
                return Err(Problem::usage("a response is longer than the limit of 8 MiB"));
            }
            (Framed::Partial, true) if has_ended => {
                let was_idle = stream.inbox.is_empty() && connection.answered.is_some();
                return self.broken(at, was_idle);
            }
            (Framed::Partial, _) => return Ok(!has_ended),
            (Framed::Unreadable(cause), _) => {
                return Err(Problem::usage(format!("cannot read a response with {cause}")));
            }
            (Framed::Malformed(cause), true) => {
                foreign(&format!("no HTTP, for {cause}"), &stream.inbox, channel)
            }
            (_, false) => foreign("unasked", &stream.inbox, channel),
        };
        self.arrived.push_back(Arrival::Message(message));
        Ok(false)
    }

    /// A request has lost its connection. If that `was_idle` before, the server may never have read it.
    fn broken(&mut self, at: usize, was_idle: bool) -> Result<bool> {
        let connection = &self.connections[at];
        let request = title(connection.request.as_deref().unwrap_or_default());
        let closing = Decoder::new(self.alphabet, Direction::Output, Some(connection.channel)).closing();
        if was_idle && self.endpoint.open(0).is_ok() {
            self.reuses = false;
            self.waiting.iter_mut().for_each(VecDeque::clear);
            self.arrived.push_back(Arrival::Lost(format!(
                "the server closed a kept connection as {request} was sent; since then, each request has its own"
            )));
        } else {
            self.arrived.push_back(Arrival::Message(closing));
        }
        Ok(false)
    }

    fn ask_to_reset(&mut self, request: Request) -> Result<()> {
        let (bytes, is_head) = (self.site.bytes(request.clone()), request.method == "HEAD");
        let (mut streams, deadline) =
            ([self.endpoint.open(0)?], Instant::now() + self.endpoint.start_timeout());
        streams[0].write(&bytes);
        let outcome = loop {
            let is_over = streams[0].has_ended() || streams[0].inbox.len() > MAX_RESPONSE;
            match framing::response(&streams[0].inbox, is_head, streams[0].has_ended()) {
                Framed::Whole(response, ..) if response.status < 300 => return Ok(()),
                Framed::Whole(response, ..) => break format!("the status {}", response.status),
                Framed::Partial if !is_over && Instant::now() < deadline => {
                    stream::pump(&mut streams, deadline)?
                }
                _ => break "no whole response".to_owned(),
            };
        };
        Err(self.blame(format!("the reset request {} got {outcome}", title(&bytes))))
    }
}

impl Adapter for Client<'_> {
    fn now(&self) -> Duration {
        self.epoch.elapsed()
    }

    fn reset(&mut self, under_way: Duration) -> Result<()> {
        self.waiting.iter_mut().for_each(VecDeque::clear);
        self.arrived.clear();
        // Only a request that is under way could still take effect in the next run.
        let mut is_busy = self.connections.drain(..).map(|each| each.request.is_some());
        self.streams.retain(|_| is_busy.next() == Some(true));
        drop(is_busy);
        // The one new connection shows that the server is there.
        let outcome = self.endpoint.reset(&mut self.streams, 1, under_way);
        self.streams.clear();
        outcome?;
        self.reset.clone().map_or(Ok(()), |request| self.ask_to_reset(request))
    }

    fn send(&mut self, input: &Action) -> Result<Vec<u8>> {
        let bytes = self.site.bytes(Request::of(self.alphabet, input)?);
        self.waiting[self.alphabet.channel(input)].push_back(bytes.clone());
        // The look shows whether the server has closed the connection in the meantime.
        self.advance(Instant::now()).map(|()| bytes)
    }

    fn receive(&mut self, timeout: Duration) -> Result<Arrival> {
        let deadline = Instant::now() + timeout;
        while self.arrived.is_empty() {
            self.advance(deadline)?;
            if Instant::now() >= deadline {
                break;
            }
        }
        Ok(self.arrived.pop_front().unwrap_or(Arrival::Nothing))
    }

    fn activity(&self) -> Activity {
        match self.streams.iter().map(|stream| stream.inbox.len()).sum() {
            0 => self.endpoint.activity(&self.streams),
            bytes => Activity::Midway(bytes),
        }
    }

    fn cut_short(&mut self) -> Result<Option<Message>> {
        let Some(at) = self.streams.iter().position(|stream| !stream.inbox.is_empty()) else {
            return Ok(None);
        };
        let message = foreign("unfinished", &self.streams[at].inbox, self.connections[at].channel);
        self.hang_up(at);
        Ok(Some(message))
    }

    fn remarks(&mut self) -> Vec<String> {
        self.endpoint.remarks()
    }
}
