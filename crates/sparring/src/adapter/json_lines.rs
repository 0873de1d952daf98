//! An adapter program that speaks JSON Lines, as docs/adapters.md describes.
//!
//! The program is not the system, so whatever goes wrong with it is a problem and never a verdict.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde_json::{Map, Value as Json, json};
use sparring_io::endpoint::Endpoint;
use sparring_io::stream::Stream;
use sparring_io::{Problem, Result};
use sparring_model::action::Wire;
use sparring_model::diagnostic::clip;
use sparring_model::notation::BytePlaces;
use sparring_model::text::MAX_LINE;
use sparring_model::wire::{self, Decoder, Message};
use sparring_model::{Action, Alphabet, Direction, Fault, Type, Value, log, notation};

use super::{Adapter, Arrival, Readiness, Signs, Wait, decoders};

pub struct JsonLines<'m> {
    alphabet: &'m Alphabet,
    endpoint: Endpoint,
    /// Whether a reset starts the program again, besides telling it.
    restarts: bool,
    streams: Vec<Stream>,
    /// By channel, for programs that pass on raw text.
    decoders: Vec<Decoder<'m>>,
    /// By channel: whether the tester has closed it.
    closed: Vec<bool>,
    arrived: VecDeque<Message>,
    is_ready: bool,
    epoch: Instant,
}

impl<'m> JsonLines<'m> {
    pub fn new(alphabet: &'m Alphabet, endpoint: Endpoint, restarts: bool) -> Result<JsonLines<'m>> {
        let decoders = decoders(alphabet, Direction::Output, false)?;
        let (streams, closed, arrived) = Default::default();
        Ok(JsonLines {
            alphabet,
            endpoint,
            restarts,
            streams,
            decoders,
            closed,
            arrived,
            is_ready: false,
            epoch: Instant::now(),
        })
    }

    fn is_started(&self) -> bool {
        self.endpoint.supervisor.process().is_some()
    }

    /// Sends a message of this type, and drops all outputs until the program is ready.
    fn greet(&mut self, kind: &str, has_crashed: bool) -> Result<Readiness> {
        self.is_ready = false;
        self.arrived.clear();
        self.decoders.iter_mut().for_each(Decoder::clear);
        self.closed = (0..self.decoders.len()).map(|channel| self.alphabet.starts_closed(channel)).collect();
        let channels = self.alphabet.channels();
        let mut reset = json!({ "type": kind, "version": 1, "channels": channels });
        if has_crashed {
            reset["crashed"] = true.into();
        }
        if self.closed.contains(&true) {
            let closed = channels.iter().zip(&self.closed).filter(|(_, is_closed)| **is_closed);
            reset["closed"] = closed.map(|(name, _)| name.as_str()).collect();
        }
        self.tell(&reset);
        let deadline = Instant::now() + self.endpoint.supervisor.start_timeout();
        while !self.is_ready {
            if !self.advance(deadline)? || Instant::now() >= deadline && !self.is_ready {
                return Err(self
                    .blame(format!("the adapter did not answer the {kind} with {{\"type\": \"ready\"}}"))
                    .help("does it flush its output?"));
            }
        }
        Ok(Readiness::Ready)
    }

    fn tell(&mut self, message: &Json) -> Vec<u8> {
        let line = format!("{message}\n").into_bytes();
        self.streams[0].write(&line);
        line
    }

    fn blame(&self, message: impl Into<String>) -> Problem {
        self.endpoint.supervisor.blame(Problem::unreachable(message))
    }

    /// Handles the next whole line, or waits for more bytes. False at the deadline.
    fn advance(&mut self, deadline: Instant) -> Result<bool> {
        let stream = &mut self.streams[0];
        if let Some(end) = stream.inbox.iter().position(|byte| *byte == b'\n') {
            let line: Vec<u8> = stream.inbox.drain(..=end).collect();
            if !line.trim_ascii().is_empty() {
                self.handle(line)?;
            }
            return Ok(true);
        }
        if stream.inbox.len() > MAX_LINE {
            return Err(Problem::usage("the adapter sent a line that is longer than the limit of 1 MiB"));
        }
        if stream.has_ended() {
            stream.check()?;
            self.endpoint.check_started(stream)?;
            return Err(self.blame("the adapter has stopped"));
        }
        self.endpoint.pump(&mut self.streams, deadline)
    }

    fn handle(&mut self, line: Vec<u8>) -> Result<()> {
        let bad = |reason: String| {
            Problem::usage(format!("the adapter sent a bad line: {reason}"))
                .help(format!("it was: {}", clip(&wire::escape(line.trim_ascii()), 200)))
        };
        let object: Map<String, Json> = std::str::from_utf8(&line)
            .map_err(|error| error.to_string())
            .and_then(notation::parse_loose_json)
            .map_err(bad)?;
        let string = |key: &str| object.get(key).and_then(Json::as_str);
        let stated = log::stated_channel(self.alphabet, &object).map_err(bad)?;
        let channel = || {
            stated
                .or((self.decoders.len() == 1).then_some(0))
                .ok_or_else(|| bad("expected a \"channel\"".to_owned()))
        };
        let raw = match object.get("base64").map(|own| notation::from_json(own, &Type::Bytes)).transpose() {
            Ok(Some(Value::Bytes(bytes))) => Some(bytes.to_vec()),
            Ok(_) => string("text").map(Vec::from),
            Err(reason) => return Err(bad(reason)),
        };
        match (string("type"), raw) {
            (Some("error"), _) => {
                return Err(self.blame(format!(
                    "the adapter reports: {}",
                    clip(string("message").unwrap_or("an error"), 400)
                )));
            }
            (Some("ready"), _) if !self.is_ready => self.is_ready = true,
            (Some("output" | "closed"), _) if !self.is_ready => {}
            (Some("output"), Some(bytes)) if !object.contains_key("name") => {
                let channel = channel()?;
                self.decoders[channel].push(&bytes);
                self.decode(channel, false)?;
            }
            (Some("output"), _) => {
                let action = log::action_from_json(self.alphabet, Direction::Output, &object).map_err(bad)?;
                let action = log::on_stated_channel(self.alphabet, action, &object).map_err(bad)?;
                self.arrived.push_back(Message { actions: [action].into(), bytes: line.clone() });
            }
            (Some("closed"), _) => {
                let channel = channel()?;
                self.decode(channel, true)?;
                let closing = self.decoders[channel].closing();
                self.arrived.extend(
                    Some(closing)
                        .filter(|closing| !(self.closed[channel] && closing.actions[0].is_foreign())),
                );
            }
            (Some("ready"), _) => return Err(bad("`ready` without a reset".to_owned())),
            _ => return Err(bad("expected a \"type\" of output, closed, ready or error".to_owned())),
        }
        Ok(())
    }

    fn cut_short(&mut self) -> Result<Arrival> {
        if !self.streams[0].inbox.trim_ascii().is_empty() {
            return Err(Problem::usage("the adapter did not finish a line")
                .help("end each message with a line break, and flush"));
        }
        (0..self.decoders.len()).try_for_each(|channel| self.decode(channel, true))?;
        Ok(self.arrived.pop_front().map_or(Arrival::Nothing, Arrival::Message))
    }

    fn decode(&mut self, channel: usize, last: bool) -> Result<()> {
        while let Some(message) = self.decoders[channel].next_message(last)? {
            self.arrived.push_back(message);
        }
        Ok(())
    }
}

impl Adapter for JsonLines<'_> {
    fn now(&self) -> Duration {
        self.epoch.elapsed()
    }

    fn reset(&mut self, under_way: Duration) -> Result<Readiness> {
        if self.restarts || self.streams.is_empty() {
            self.endpoint.reset(&mut self.streams, 1, under_way)?;
        }
        self.greet("reset", false)
    }

    /// A program that the tester has not started is asked to crash its system.
    fn inject(&mut self, fault: &Fault) -> Result<()> {
        match fault {
            Fault::Crash if !self.is_started() => Ok(()),
            Fault::Crash => {
                self.endpoint.inject(fault)?;
                // Only then does the next run get an empty folder.
                self.restarts = true;
                self.streams =
                    Vec::from_iter(self.endpoint.is_child().then(|| self.endpoint.open(0)).transpose()?);
                Ok(())
            }
            Fault::Pause(_) => self.endpoint.inject(fault),
            _ => Err(Problem::usage("the system behind an adapter program can only crash and pause")),
        }
    }

    fn needs_recovery(&self) -> bool {
        true
    }

    fn recover(&mut self) -> Result<Readiness> {
        if self.streams.is_empty() {
            self.endpoint.supervisor.await_ready()?;
            self.streams.push(self.endpoint.open(0)?);
        }
        if self.is_started() { self.greet("reset", true) } else { self.greet("crash", false) }
    }

    fn send(&mut self, input: &Action) -> Result<Vec<u8>> {
        let (signature, channel) = (self.alphabet.signature(input.id), self.alphabet.channel(input));
        let kind = match signature.wire {
            Wire::Open => "open",
            Wire::Close => "close",
            _ => "input",
        };
        if kind != "input" {
            self.closed[channel] = kind == "close";
        }
        let args: Vec<Json> = input.args().iter().map(notation::to_json).collect();
        let bytes = wire::encode(self.alphabet, input)?;
        let (text, channel) = (String::from_utf8_lossy(&bytes), &self.alphabet.channels()[channel]);
        let mut message =
            json!({ "type": kind, "channel": channel, "name": signature.name, "args": args, "text": text });
        if text.as_bytes() != bytes {
            message["base64"] = notation::to_json(&Value::bytes(&bytes));
        }
        if signature.types().any(|ty| ty.any(&mut |part| *part == Type::Bytes)) {
            let BytePlaces { values, keys } = BytePlaces::of(input.args());
            (message["bytes"], message["byte_keys"]) = (values.into(), keys.into());
        }
        Ok(self.tell(&message))
    }

    fn receive(&mut self, wait: Wait) -> Result<Arrival> {
        let timeout = match wait.timeout() {
            Some(timeout) => timeout,
            None if wait == Wait::Silence => return self.cut_short(),
            None => return Ok(Arrival::Nothing),
        };
        let deadline = Instant::now() + timeout;
        // Past the deadline, what has been read already is still handled.
        while self.arrived.is_empty()
            && self.advance(deadline)?
            && (Instant::now() < deadline || self.streams[0].inbox.contains(&b'\n'))
        {}
        Ok(self.arrived.pop_front().map_or(Arrival::Nothing, Arrival::Message))
    }

    fn signs(&self) -> Signs {
        let unfinished = self.streams.iter().map(|stream| stream.inbox.len());
        let midway = self.decoders.iter().map(Decoder::midway).chain(unfinished).sum();
        Signs { activity: self.endpoint.activity(&self.streams), midway }
    }

    fn remarks(&mut self) -> Vec<String> {
        self.endpoint.supervisor.remarks()
    }
}
