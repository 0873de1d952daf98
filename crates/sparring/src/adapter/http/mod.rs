//! HTTP servers, with one client for each channel.
//!
//! A client has one request under way, and its later ones wait, so a channel stays in order however
//! often the server closes a connection. A stream is under way until it ends. No request is ever sent twice.

mod coding;
mod faults;
mod framing;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod items;
mod pool;
mod site;
#[cfg(test)]
mod stream_tests;
mod turns;

use std::collections::{HashSet, VecDeque};
use std::time::{Duration, Instant};

use sparring_io::endpoint::Endpoint;
use sparring_io::stream::Stream;
use sparring_io::{Problem, Result};
use sparring_model::action::Wire;
use sparring_model::action::http::Part;
use sparring_model::diagnostic::clip;
use sparring_model::wire::http::Request;
use sparring_model::wire::{Decoder, Message, escape};
use sparring_model::{Action, ActionId, Alphabet, ChannelId, Direction};

use self::framing::{Fault, Framed};
use self::pool::{CLOSING, Exchange, News, Pool};
pub use self::site::Site;
use self::turns::Turn;
use super::{Activity, Adapter, Arrival, REDIAL, Readiness, Signs, Wait};

/// How long a reset waits for the requests under way.
const SETTLE: Duration = Duration::from_secs(2);

pub struct Client<'m> {
    alphabet: &'m Alphabet,
    endpoint: Endpoint,
    /// By channel.
    sites: Vec<Site>,
    reset: Option<Request>,
    pool: Pool,
    /// By channel.
    waiting: Vec<VecDeque<Turn>>,
    /// The channels that send nothing more until they are given up, since a node could not serve them.
    halted: HashSet<ChannelId>,
    /// The inputs whose response a reset has waited for in vain, such as a long poll.
    endless: Vec<ActionId>,
    /// Each with what a person should know about it.
    arrived: VecDeque<(Arrival, Option<String>)>,
    /// The last such remark that was passed on in this run.
    remark: Option<String>,
    /// Whether a closing was passed on in this run.
    has_closed: bool,
    /// While a request waits behind a stream: the channels on which the model lets a stream go on or end.
    speaking: Vec<ChannelId>,
    epoch: Instant,
}

fn foreign(text: &str, bytes: Vec<u8>, channel: ChannelId) -> Message {
    Message { actions: [Action::foreign(&format!("<{text}>"), channel)].into(), bytes }
}

/// Bytes that are no response to a request.
fn stray(what: &str, bytes: Vec<u8>, channel: ChannelId) -> Message {
    foreign(&format!("{what}: {}", clip(&escape(&bytes), 100)), bytes, channel)
}

impl<'m> Client<'m> {
    pub fn new(
        alphabet: &'m Alphabet,
        endpoint: Endpoint,
        sites: Vec<Site>,
        reset: Option<Request>,
    ) -> Result<Client<'m>> {
        let unmapped = alphabet
            .signatures()
            .map(|(_, signature)| signature)
            .find(|signature| !matches!(signature.wire, Wire::Http(_) | Wire::Close));
        if let Some(signature) = unmapped {
            let example = if signature.direction == Direction::Input { "\"GET /path\"" } else { "200" };
            let message =
                format!("the {} `{}` is no HTTP message", signature.direction.noun(), signature.name);
            return Err(Problem::usage(message).help(format!("declare it as in `as http {example}`")));
        }
        Ok(Client {
            alphabet,
            pool: Pool::new(endpoint.supervisor.cancel.clone()),
            endpoint,
            sites,
            reset,
            waiting: vec![VecDeque::new(); alphabet.channels().len()],
            halted: HashSet::new(),
            endless: Vec::new(),
            arrived: VecDeque::new(),
            remark: None,
            has_closed: false,
            speaking: Vec::new(),
            epoch: Instant::now(),
        })
    }

    /// The first channel at each base address.
    fn one_for_each_site(&self) -> Vec<ChannelId> {
        let mut seen = HashSet::new();
        (0..self.sites.len()).filter(|channel| seen.insert(&self.sites[*channel])).collect()
    }

    fn pass_on(&mut self, message: Message, remark: Option<String>) {
        self.arrived.push_back((Arrival::Message(message), remark));
    }

    fn closing(&mut self, channel: ChannelId) -> Message {
        self.has_closed = true;
        Decoder::new(self.alphabet, Direction::Output, Some(channel)).closing()
    }

    /// A new connection, or `None` if the server has gone. The reset before this run reached it.
    ///
    /// Its handshake goes on in the pool, where idle connections can make way for it.
    fn connect(&mut self, channel: ChannelId) -> Result<Option<Stream>> {
        match self.endpoint.dial(channel) {
            Err(Problem::Refused(_)) => Ok(None),
            opened => opened.map(Some),
        }
    }

    /// Reads until `deadline` at most, passes on what is whole, and sends what can follow.
    fn advance(&mut self, deadline: Instant) -> Result<()> {
        self.pool.is_tolerant = self.is_tolerant();
        let is_redialling =
            (0..self.waiting.len()).any(|at| !self.waiting[at].is_empty() && !self.pool.is_busy(at));
        let deadline = if is_redialling { deadline.min(Instant::now() + REDIAL) } else { deadline };
        for (channel, news) in self.pool.pump(deadline)? {
            match news {
                News::Broken { .. } if self.is_tolerant() => {
                    self.arrived.push_back((Arrival::Dropped(channel), None))
                }
                News::Response { exchange, framed, may_be_farewell } => {
                    self.interpret(channel, &exchange, framed, may_be_farewell)?
                }
                News::Broken { breach: Some(cause), .. } => {
                    self.pass_on(foreign(&cause, Vec::new(), channel), None)
                }
                News::Broken { exchange, was_idle, .. } => self.broken(channel, &exchange, was_idle)?,
                News::Fault(fault, bytes) => self.faulty(channel, fault, bytes)?,
                News::Unasked(bytes) => self.pass_on(stray("unasked", bytes, channel), None),
            }
        }
        self.dispatch()
    }

    fn interpret(
        &mut self,
        channel: ChannelId,
        exchange: &Exchange,
        framed: Framed,
        may_be_farewell: bool,
    ) -> Result<()> {
        let Framed { mut response, codings, start: bytes, .. } = framed;
        if let Err(fault) = coding::decode(&mut response, &codings) {
            return self.faulty(channel, fault, bytes);
        }
        let (part, title) = (response.part, &exchange.request.title);
        if matches!(part, Part::Head | Part::End) && !self.has_output(channel, part) {
            if part == Part::End {
                let remark =
                    format!("the stream of {title} has ended, and no output is `{}`", part.declaration());
                let closing = self.closing(channel);
                self.pass_on(closing, Some(remark));
            }
            return Ok(());
        }
        let outputs = response.outputs(self.alphabet, channel)?;
        if !outputs.is_empty() {
            self.pass_on(Message { actions: outputs.into(), bytes }, None);
        } else if matches!(response.status, 408 | 429 | 500..) && self.is_tolerant() {
            self.halted.insert(channel);
        } else if may_be_farewell && self.pool.is_closed_by(channel, Instant::now() + CLOSING)? {
            self.broken(channel, exchange, true)?;
        } else {
            let nearest =
                response.nearest(self.alphabet, channel).map(|text| format!("; {text}")).unwrap_or_default();
            let message = foreign(&(response.summary(self.alphabet, channel) + &nearest), bytes, channel);
            let what = match part {
                Part::Item(_) => "an item in the stream of",
                Part::Head => "the head of the stream of",
                _ => "the response to",
            };
            self.pass_on(message, Some(format!("{what} {title} fits no output{nearest}")));
        }
        Ok(())
    }

    fn faulty(&mut self, channel: ChannelId, fault: Fault, bytes: Vec<u8>) -> Result<()> {
        match fault {
            Fault::Malformed(cause) => {
                self.pass_on(stray(&format!("no HTTP, for {cause}"), bytes, channel), None)
            }
            Fault::Unreadable(cause) => {
                return Err(Problem::usage(format!("cannot read a response with {cause}")));
            }
        }
        Ok(())
    }

    /// A request has lost its connection. If that `was_idle` before, the server may never have read it.
    fn broken(&mut self, channel: ChannelId, exchange: &Exchange, was_idle: bool) -> Result<()> {
        let title = &exchange.request.title;
        if was_idle && self.connect(channel)?.is_some() {
            self.pool.stop_reusing();
            self.waiting.iter_mut().for_each(VecDeque::clear);
            let cause = format!(
                "the server closed a kept connection as {title} was sent; since then, each request has its own"
            );
            self.arrived.push_back((Arrival::Lost(cause), None));
        } else {
            let remark = format!("the connection ended before the response to {title} was whole");
            let closing = self.closing(channel);
            self.pass_on(closing, Some(remark));
        }
        Ok(())
    }

    /// Waits for the requests under way, which could else take effect in the next run, and ends all connections
    /// and streams.
    ///
    /// Only a response shows that a request is over: a server may close in answer to a half-close, and work on.
    fn settle(&mut self, under_way: Duration) -> Result<()> {
        let deadline =
            Instant::now() + if self.endpoint.restarts() { Duration::ZERO } else { SETTLE.max(under_way) };
        loop {
            self.pool.close_idle();
            let awaited: Vec<ActionId> =
                self.pool.inputs().filter(|input| !self.endless.contains(input)).collect();
            if awaited.is_empty() || Instant::now() >= deadline {
                self.endless.extend(awaited);
                return self.pool.close_all(Instant::now() + CLOSING);
            }
            self.pool.pump(deadline)?;
        }
    }

    fn before_silence(&mut self) -> Result<Arrival> {
        if let Some((channel, bytes, remark)) = self.pool.give_up_stalled() {
            self.remark = remark.or(self.remark.take());
            return Ok(Arrival::Message(stray("unfinished", bytes, channel)));
        }
        self.check_held_up().map(|()| Arrival::Nothing)
    }

    fn ask_to_reset(&mut self, channel: ChannelId, request: Request) -> Result<()> {
        let (request, deadline) =
            (self.sites[channel].prepare(request), Instant::now() + self.endpoint.supervisor.start_timeout());
        let title = request.title.clone();
        self.pool.add(channel, self.endpoint.open(channel)?);
        self.pool.send(channel, Exchange { request: request.into(), input: None });
        let outcome = loop {
            let is_last = Instant::now() >= deadline;
            match self.pool.pump(deadline)?.into_iter().next() {
                Some((_, News::Response { framed, .. })) if (200..300).contains(&framed.response.status) => {
                    self.pool.close_idle();
                    return Ok(());
                }
                Some((_, News::Response { framed, .. })) => {
                    break format!("the status {}", framed.response.status);
                }
                None if !is_last => {}
                _ => break "no whole response".to_owned(),
            }
        };
        let problem = Problem::unreachable(format!(
            "the reset request {title} got {outcome} from {}",
            self.sites[channel].address
        ));
        Err(self.endpoint.supervisor.blame(problem))
    }
}

impl Adapter for Client<'_> {
    fn now(&self) -> Duration {
        self.epoch.elapsed()
    }

    fn reset(&mut self, under_way: Duration) -> Result<Readiness> {
        self.waiting.iter_mut().for_each(VecDeque::clear);
        self.arrived.clear();
        self.halted.clear();
        (self.remark, self.has_closed) = (None, false);
        self.settle(under_way)?;
        let readiness = self.endpoint.restore(&mut Vec::new(), under_way)?;
        for channel in self.one_for_each_site() {
            match self.reset.clone() {
                Some(request) => self.ask_to_reset(channel, request)?,
                // A new connection shows that the server is there.
                None => drop(self.endpoint.open(channel)?),
            }
        }
        Ok(readiness)
    }

    fn discards(&self, input: &Action) -> bool {
        matches!(self.alphabet.signature(input.id).wire, Wire::Close)
    }

    /// A closing may take [`CLOSING`], so they must not pile up.
    fn must_wait(&self, input: &Action) -> bool {
        self.discards(input) && !self.waiting[self.alphabet.channel(input)].is_empty()
    }

    fn send(&mut self, input: &Action) -> Result<Vec<u8>> {
        let (alphabet, channel) = (self.alphabet, self.alphabet.channel(input));
        if self.discards(input) {
            // The judge has made sure that nothing is owed, and one more output might owe the next.
            self.arrived.retain(|(arrival, _)| {
                !matches!(arrival, Arrival::Message(own) if alphabet.channel(&own.actions[0]) == channel)
            });
            self.waiting[channel].push_back(Turn::Close);
            return self.dispatch().map(|()| Vec::new());
        }
        let request = self.sites[channel].prepare(Request::of(alphabet, input)?);
        let bytes = request.bytes.clone();
        self.waiting[channel]
            .push_back(Turn::Send(Exchange { request: request.into(), input: Some(input.id) }));
        // The look shows whether the server has closed the connection in the meantime.
        self.advance(Instant::now()).map(|()| bytes)
    }

    fn expect(&mut self, allowed: &mut dyn FnMut() -> Result<Vec<Action>>) -> Result<()> {
        self.note_speaking(allowed)
    }

    fn receive(&mut self, wait: Wait) -> Result<Arrival> {
        let Some(timeout) = wait.timeout() else {
            return if wait == Wait::Silence { self.before_silence() } else { Ok(Arrival::Nothing) };
        };
        // No connection may be open to show that the server has died.
        for channel in
            if wait == Wait::Last && !self.is_tolerant() { self.one_for_each_site() } else { Vec::new() }
        {
            if self.arrived.is_empty() && !self.has_closed && self.connect(channel)?.is_none() {
                let closing = self.closing(channel);
                self.pass_on(closing, Some("the server no longer accepts connections".to_owned()));
            }
        }
        let deadline = Instant::now() + timeout;
        let mut is_last = false;
        while self.arrived.is_empty() && !is_last {
            // The last look comes after the deadline, so a tester that was held up never takes that for silence.
            is_last = Instant::now() >= deadline;
            self.advance(deadline)?;
        }
        let (arrival, remark) = self.arrived.pop_front().unwrap_or((Arrival::Nothing, None));
        self.remark = remark.or(self.remark.take());
        Ok(arrival)
    }

    fn inject(&mut self, fault: &sparring_model::Fault) -> Result<()> {
        self.endpoint.inject(fault)?;
        let is_ended =
            |own: &ChannelId| *fault == sparring_model::Fault::Crash || fault.channel() == Some(*own);
        (0..self.waiting.len()).filter(is_ended).for_each(|channel| self.sever(channel));
        Ok(())
    }

    fn needs_recovery(&self) -> bool {
        true
    }

    fn recover(&mut self) -> Result<Readiness> {
        self.await_recovery().map(|()| self.endpoint.readiness())
    }

    fn is_tolerant(&self) -> bool {
        self.endpoint.supervisor.is_tolerant()
    }

    fn signs(&self) -> Signs {
        let is_delayed = |at: usize| !self.waiting[at].is_empty() && self.pool.is_abandoned(at);
        let activity = match (0..self.waiting.len()).any(is_delayed) {
            true => Activity::Behind,
            false => self.endpoint.activity(self.pool.streams()),
        };
        Signs { activity, midway: self.pool.midway() }
    }

    fn remarks(&mut self) -> Vec<String> {
        let held_up = (0..self.waiting.len()).filter_map(|channel| self.held_up(channel));
        let own = self.remark.iter().cloned().chain(self.pool.remarks()).chain(held_up);
        own.chain(self.endpoint.supervisor.remarks()).collect()
    }
}
