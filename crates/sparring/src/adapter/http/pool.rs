//! The open connections, at most one for each channel, and when each is kept or closed (RFC 9112, section 9).

use std::rc::Rc;
use std::time::{Duration, Instant};

use sparring_io::stream::{self, Stream};
use sparring_io::{Cancel, Result};
use sparring_model::action::http::Items;
use sparring_model::diagnostic::clip;
use sparring_model::wire::escape_controls;
use sparring_model::{ActionId, ChannelId};

use super::framing::{Fault, Framed, Reader};
use super::site::Outgoing;

/// A connection that has been idle this long is closed, since the server may be about to do so.
const IDLE: Duration = Duration::from_millis(500);
/// If a new connection is not served for this long, the idle ones are closed: each may hold one of few workers.
const STARVED: Duration = Duration::from_millis(10);
/// How long a server takes to close a connection, once it has a reason.
pub const CLOSING: Duration = Duration::from_millis(100);

#[derive(Clone, Debug)]
pub struct Exchange {
    pub request: Rc<Outgoing>,
    /// `None` for the reset request.
    pub input: Option<ActionId>,
}

pub enum News {
    /// A server may send 408 as it closes an idle connection, so such a response may answer no request.
    Response {
        exchange: Exchange,
        framed: Framed,
        may_be_farewell: bool,
    },
    /// The connection ended first. It `was_idle` if it had been kept, and nothing has come on it since.
    Broken {
        exchange: Exchange,
        was_idle: bool,
        /// Of the rules of TLS.
        breach: Option<String>,
    },
    Fault(Fault, Vec<u8>),
    Unasked(Vec<u8>),
}

struct Connection {
    channel: ChannelId,
    reader: Reader,
    /// The request that awaits its response.
    exchange: Option<Exchange>,
    /// When it was opened, or when its last response came, or when it was abandoned.
    since: Instant,
    /// Whether it has carried a response, and whether anything has come since.
    is_kept: bool,
    has_news: bool,
    /// The tester has closed its side, and only waits for the server to notice.
    is_abandoned: bool,
}

pub struct Pool {
    connections: Vec<Connection>,
    /// By connection.
    streams: Vec<Stream>,
    is_single_use: bool,
    /// Whether a handshake that fails is just a broken connection.
    pub is_tolerant: bool,
    cancel: Cancel,
}

impl Connection {
    fn remark(&self) -> Option<String> {
        let (request, head) = (&self.exchange.as_ref()?.request, self.reader.head_of_whole());
        let (title, is_events) = (&request.title, request.asked.opens == Some(Items::Events));
        match head {
            Some(head) if is_events && head.status < 300 => {
                let found = escape_controls(&clip(&head.media_type().unwrap_or("missing".to_owned()), 60));
                Some(format!(
                    "the response to {title} is no stream: its type is {found}, not text/event-stream"
                ))
            }
            Some(_) => self
                .reader
                .awaits_body()
                .then(|| format!("the response to {title} has a head, but no body yet")),
            None if self.reader.is_streaming() && self.reader.midway() > 0 => {
                let end = if is_events { "an empty line" } else { "a line break" };
                Some(format!("the last item of {title} has not been ended by {end}"))
            }
            None => None,
        }
    }

    /// Adds what `stream` has brought to `news`. False if the connection is of no more use.
    fn collect(&mut self, stream: &mut Stream, news: &mut Vec<(ChannelId, News)>) -> bool {
        let (inbox, mut stays_open) = (std::mem::take(&mut stream.inbox), !stream.has_ended());
        if self.is_abandoned {
            return stays_open;
        }
        let (mut rest, channel) = (&inbox[..], self.channel);
        let mut tell = |item| news.push((channel, item));
        loop {
            self.has_news |= !rest.trim_ascii_start().is_empty();
            let asked = self.exchange.as_ref().map(|exchange| exchange.request.asked);
            let read = self.reader.read(&mut rest, asked.unwrap_or_default());
            let read =
                read.map(|whole| whole.or_else(|| stream.has_ended().then(|| self.reader.finish())?));
            match (read, self.exchange.take()) {
                (Ok(Some(framed)), Some(exchange)) if !framed.is_last() => {
                    self.exchange = Some(exchange.clone());
                    tell(News::Response { exchange, framed, may_be_farewell: false });
                    continue;
                }
                (Ok(Some(framed)), Some(exchange)) => {
                    // The rest of a request that was answered early would come before the next.
                    stays_open &= framed.stays_open && !exchange.request.closes && stream.backlog().1 == 0;
                    let may_be_farewell = self.is_kept && framed.response.status == 408;
                    (self.since, self.is_kept, self.has_news) = (Instant::now(), true, false);
                    tell(News::Response { exchange, framed, may_be_farewell });
                    continue;
                }
                (Ok(Some(framed)), None) if framed.response.status == 408 => {}
                (Ok(Some(framed)), None) => tell(News::Unasked(framed.start)),
                (Ok(None), Some(exchange)) if stream.has_ended() => {
                    let was_idle = self.is_kept && !self.has_news;
                    tell(News::Broken { exchange, was_idle, breach: stream.breach.take() })
                }
                (Ok(None), exchange) => {
                    self.exchange = exchange;
                    return stays_open;
                }
                (Err(fault), Some(_)) => tell(News::Fault(fault, self.reader.start())),
                (Err(_), None) => tell(News::Unasked(self.reader.start())),
            }
            return false;
        }
    }
}

impl Pool {
    pub fn new(cancel: Cancel) -> Pool {
        Pool {
            connections: Vec::new(),
            streams: Vec::new(),
            is_single_use: false,
            is_tolerant: false,
            cancel,
        }
    }

    pub fn streams(&self) -> &[Stream] {
        &self.streams
    }

    fn find(&self, channel: ChannelId) -> Option<usize> {
        self.connections.iter().position(|connection| connection.channel == channel)
    }

    fn get(&self, channel: ChannelId) -> Option<&Connection> {
        self.find(channel).map(|at| &self.connections[at])
    }

    pub fn is_busy(&self, channel: ChannelId) -> bool {
        self.get(channel).is_some_and(|own| own.exchange.is_some() || own.is_abandoned)
    }

    pub fn is_abandoned(&self, channel: ChannelId) -> bool {
        self.get(channel).is_some_and(|own| own.is_abandoned)
    }

    /// The request on `channel` that asks for a stream, and whether that is open.
    pub fn stream_request(&self, channel: ChannelId) -> Option<(&Outgoing, bool)> {
        let connection = self.get(channel)?;
        let request = &connection.exchange.as_ref()?.request;
        request.asked.opens.map(|_| (&**request, connection.reader.is_streaming()))
    }

    /// Closes the connection of `channel`, and drops all that still comes on it.
    pub fn abandon(&mut self, channel: ChannelId) {
        let Some(at) = self.find(channel).filter(|at| !self.connections[*at].is_abandoned) else { return };
        let connection = &mut self.connections[at];
        (connection.reader, connection.exchange) = Default::default();
        (connection.is_abandoned, connection.since) = (true, Instant::now());
        self.streams[at].close();
    }

    /// Drops the connection of `channel` at once.
    pub fn sever(&mut self, channel: ChannelId) {
        self.find(channel).into_iter().for_each(|at| drop(self.close(at)));
    }

    pub fn has_idle(&self, channel: ChannelId) -> bool {
        self.find(channel).is_some() && !self.is_busy(channel)
    }

    /// The inputs that are under way, but for those whose stream is open.
    pub fn inputs(&self) -> impl Iterator<Item = ActionId> {
        let awaited = self.connections.iter().filter(|connection| !connection.reader.is_streaming());
        awaited.filter_map(|connection| connection.exchange.as_ref()?.input)
    }

    /// How many bytes of unfinished responses have come.
    pub fn midway(&self) -> usize {
        self.connections.iter().map(|connection| connection.reader.midway()).sum()
    }

    /// What a person should know about the responses that have begun.
    pub fn remarks(&self) -> impl Iterator<Item = String> {
        self.connections.iter().filter_map(Connection::remark)
    }

    /// `channel` has no connection yet.
    pub fn add(&mut self, channel: ChannelId, stream: Stream) {
        let (reader, since) = (Reader::default(), Instant::now());
        self.connections.push(Connection {
            channel,
            reader,
            exchange: None,
            since,
            is_kept: false,
            has_news: false,
            is_abandoned: false,
        });
        self.streams.push(stream);
    }

    /// Panics unless `channel` has a connection.
    pub fn send(&mut self, channel: ChannelId, exchange: Exchange) {
        let at = self.find(channel).expect("the channel has a connection");
        self.streams[at].write(&exchange.request.bytes);
        self.connections[at].exchange = Some(exchange);
    }

    /// Waits for bytes, but may return before `deadline` without any.
    pub fn pump(&mut self, deadline: Instant) -> Result<Vec<(ChannelId, News)>> {
        let expiries = self.connections.iter().filter_map(|connection| self.expiry(connection));
        let until = expiries.fold(deadline, Instant::min);
        stream::pump(&mut self.streams, until, &self.cancel)?;
        let mut news = Vec::new();
        for at in (0..self.connections.len()).rev() {
            self.streams[at].check().or_else(|own| if self.is_tolerant { Ok(()) } else { Err(own) })?;
            let stays_open = self.connections[at].collect(&mut self.streams[at], &mut news);
            if !stays_open {
                self.close(at);
            }
        }
        for at in (0..self.connections.len()).rev() {
            if self.expiry(&self.connections[at]).is_some_and(|expiry| expiry <= Instant::now()) {
                self.close(at);
            }
        }
        Ok(news)
    }

    /// When `connection` is to be closed, if it is idle.
    fn expiry(&self, connection: &Connection) -> Option<Instant> {
        if connection.is_abandoned {
            return Some(connection.since + CLOSING);
        }
        let all = self.connections.iter().zip(&self.streams);
        let starving = all.filter(|(_, stream)| !stream.has_spoken()).map(|(other, _)| other.since + STARVED);
        let own = connection.since + if self.is_single_use { Duration::ZERO } else { IDLE };
        connection.exchange.is_none().then(|| starving.fold(own, Instant::min))
    }

    /// Whether the connection of `channel` is gone, or the server closes it by `deadline`.
    pub fn is_closed_by(&mut self, channel: ChannelId, deadline: Instant) -> Result<bool> {
        let Some(at) = self.find(channel) else { return Ok(true) };
        stream::pump(&mut self.streams[at..=at], deadline, &self.cancel)?;
        let has_ended = self.streams[at].has_ended();
        self.close(at);
        Ok(has_ended)
    }

    /// Closes a connection that has stopped in mid-response, and gives its channel, the first bytes and a remark.
    ///
    /// A head alone is no stall, since a long poll may send it ahead.
    pub fn give_up_stalled(&mut self) -> Option<(ChannelId, Vec<u8>, Option<String>)> {
        let is_stalled =
            |connection: &Connection| connection.reader.midway() > 0 && !connection.reader.awaits_body();
        let connection = self.close(self.connections.iter().position(is_stalled)?);
        Some((connection.channel, connection.reader.start(), connection.remark()))
    }

    /// From now on, each request has a connection of its own.
    pub fn stop_reusing(&mut self) {
        self.is_single_use = true;
        self.close_idle();
    }

    fn close(&mut self, at: usize) -> Connection {
        self.streams.remove(at);
        self.connections.remove(at)
    }

    pub fn close_idle(&mut self) {
        while let Some(at) = self.connections.iter().position(|connection| connection.exchange.is_none()) {
            self.close(at);
        }
    }

    /// Gives the server until `deadline` to close its side too, since a client can stay in effect until then.
    pub fn close_all(&mut self, deadline: Instant) -> Result<()> {
        self.streams.iter_mut().for_each(Stream::close);
        while !self.streams.iter().all(Stream::has_ended) && Instant::now() < deadline {
            stream::pump(&mut self.streams, deadline, &self.cancel)?;
            self.streams.iter_mut().for_each(|stream| stream.inbox.clear());
        }
        self.connections.clear();
        self.streams.clear();
        Ok(())
    }
}
