//! A system that speaks the model's wire format itself, over pipes or TCP.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use sparring_io::endpoint::Endpoint;
use sparring_io::stream::Stream;
use sparring_io::{Problem, Result};
use sparring_model::action::Wire;
use sparring_model::text::MAX_LINE;
use sparring_model::wire::{self, Decoder, Message};
use sparring_model::{Action, Alphabet, Direction};

use super::{Adapter, Arrival, Readiness, Signs, Wait};

/// Inputs and looks that follow a message this closely belong to its burst, and share system calls.
const BURST: Duration = Duration::from_micros(20);

/// A reset that keeps the connections.
pub struct ResetLine {
    pub line: String,
    /// The line that confirms it. Without one, the tester waits for `settle` of silence before it sends its own.
    pub reply: Option<String>,
    pub settle: Duration,
    /// Without a reply, how long the other channels wait for the line to take effect.
    pub patience: Duration,
}

pub struct Wired<'m> {
    alphabet: &'m Alphabet,
    endpoint: Endpoint,
    reset_line: Option<ResetLine>,
    /// One for each channel, or one for all.
    streams: Vec<Stream>,
    decoders: Vec<Decoder<'m>>,
    /// By stream: whether its end has been passed on.
    reported: Vec<bool>,
    arrived: VecDeque<Message>,
    epoch: Instant,
    allows_bursts: bool,
    /// Until when the burst of the last read lasts.
    burst_end: Option<Instant>,
}

impl<'m> Wired<'m> {
    /// With `allows_bursts`, the judge allows for any delay, so inputs in a burst may leave together.
    pub fn new(
        alphabet: &'m Alphabet,
        endpoint: Endpoint,
        reset_line: Option<ResetLine>,
        allows_bursts: bool,
    ) -> Result<Wired<'m>> {
        let decoders = decoders(alphabet, Direction::Output, endpoint.is_child())
            .map_err(|problem| problem.help("use --tcp, or an adapter program with --protocol jsonl"))?;
        let (streams, reported, arrived) = Default::default();
        Ok(Wired {
            alphabet,
            endpoint,
            reset_line,
            streams,
            decoders,
            reported,
            arrived,
            epoch: Instant::now(),
            allows_bursts,
            burst_end: None,
        })
    }

    /// Decodes what stream `index` has read.
    fn collect(&mut self, index: usize) -> Result<()> {
        let (stream, decoder) = (&mut self.streams[index], &mut self.decoders[index]);
        if stream.inbox.is_empty() && !stream.has_ended() {
            return Ok(());
        }
        decoder.push(&stream.inbox);
        stream.inbox.clear();
        while let Some(message) = decoder.next_message(stream.has_ended())? {
            self.arrived.push_back(message);
        }
        if stream.has_ended() && !std::mem::replace(&mut self.reported[index], true) {
            self.endpoint.check_started(stream)?;
            let closing = decoder.closing();
            // Closing in answer to the tester's own closing is only an event if the model has one for it.
            if !(stream.is_closed() && closing.actions[0].is_foreign()) {
                self.arrived.push_back(closing);
            }
        }
        Ok(())
    }

    /// The old connection ends first, so that a channel stays in order across the two.
    fn reopen(&mut self, index: usize) -> Result<()> {
        self.streams[index].close();
        self.endpoint.drain(&mut self.streams[index..=index], Duration::ZERO, |stream| {
            stream.inbox.truncate(16 * MAX_LINE)
        })?;
        self.collect(index)?;
        self.decoders[index].clear();
        self.streams[index] = self.endpoint.open(index)?;
        self.reported[index] = false;
        Ok(())
    }

    /// Discards output for `least`, and until there has been none for `settle`.
    fn settle(&mut self, least: Duration, settle: Duration) -> Result<()> {
        let earliest = Instant::now() + least;
        let deadline = earliest + self.endpoint.supervisor.start_timeout().max(2 * settle);
        while self.endpoint.pump(&mut self.streams, earliest.max(Instant::now() + settle))?
            && !self.streams.iter().any(Stream::has_ended)
        {
            self.streams.iter_mut().for_each(|stream| stream.inbox.clear());
            if Instant::now() >= deadline {
                return Err(Problem::unreachable("the system does not fall silent before its reset")
                    .help("pass --reset-reply"));
            }
        }
        Ok(())
    }

    /// Discards output up to and including the line `reply`.
    fn await_reply(&mut self, reply: &str) -> Result<()> {
        let deadline = Instant::now() + self.endpoint.supervisor.start_timeout();
        loop {
            self.streams[1..].iter_mut().for_each(|stream| stream.inbox.clear());
            let inbox = &mut self.streams[0].inbox;
            while let Some(end) = inbox.iter().position(|byte| *byte == b'\n') {
                if inbox.drain(..=end).as_slice().trim_ascii() == reply.trim().as_bytes() {
                    return Ok(());
                }
            }
            inbox.truncate(MAX_LINE);
            if self.streams[0].has_ended() || Instant::now() >= deadline {
                self.endpoint.check_started(&self.streams[0])?;
                let problem =
                    Problem::unreachable(format!("the system did not confirm its reset with `{reply}`"));
                return Err(self.endpoint.supervisor.blame(problem));
            }
            self.endpoint.pump(&mut self.streams, deadline)?;
        }
    }
}

/// One decoder for each channel, or one for all if they share a stream.
pub fn decoders(alphabet: &Alphabet, direction: Direction, shared: bool) -> Result<Vec<Decoder<'_>>> {
    if !shared {
        return Ok((0..alphabet.channels().len())
            .map(|channel| Decoder::new(alphabet, direction, Some(channel)))
            .collect());
    }
    match Decoder::needs_own_stream(alphabet) {
        Some(signature) => Err(Problem::usage(format!(
            "the channels cannot share one pipe, since the bytes of `{}` do not tell its channel",
            signature.name
        ))),
        None => Ok(vec![Decoder::new(alphabet, direction, None)]),
    }
}

impl Adapter for Wired<'_> {
    fn now(&self) -> Duration {
        self.epoch.elapsed()
    }

    fn reset(&mut self, under_way: Duration) -> Result<Readiness> {
        let mut readiness = Readiness::Ready;
        self.burst_end = None;
        self.streams.iter_mut().for_each(Stream::flush);
        let (line, reply, settle) = match &self.reset_line {
            Some(reset) => (Some(format!("{}\n", reset.line)), reset.reply.clone(), reset.settle),
            None => (None, None, Duration::ZERO),
        };
        // Only the first channel confirms the reset, so the others could still deliver something old.
        if line.is_some() && !self.streams.is_empty() && (reply.is_none() || self.streams.len() > 1) {
            self.settle(under_way, settle)?;
        }
        if line.is_none()
            || self.streams.is_empty()
            || self.streams.iter().any(|stream| stream.has_ended() || stream.is_closed())
        {
            readiness = self.endpoint.reset(&mut self.streams, self.decoders.len(), under_way)?;
            // A process that has just been started needs no line, and might greet twice.
            if self.endpoint.is_child() {
                return self.forget().map(|()| readiness);
            }
        }
        if let Some(line) = line {
            self.streams[0].write(line.as_bytes());
            match (reply, &self.reset_line) {
                (Some(reply), _) => self.await_reply(&reply)?,
                (None, Some(reset)) if self.streams.len() > 1 => {
                    let end = Instant::now() + reset.patience;
                    while Instant::now() < end && self.streams.iter().all(|own| own.inbox.len() < MAX_LINE) {
                        self.endpoint.pump(&mut self.streams, end)?;
                    }
                }
                (None, _) => {}
            }
        }
        self.forget().map(|()| readiness)
    }

    fn send(&mut self, input: &Action) -> Result<Vec<u8>> {
        let index = self.alphabet.channel(input).min(self.streams.len() - 1);
        let bytes = wire::encode(self.alphabet, input)?;
        // Inputs leave in the order in which they were sent, also on different channels.
        self.streams
            .iter_mut()
            .enumerate()
            .filter(|(at, _)| *at != index)
            .for_each(|(_, other)| other.flush());
        match self.alphabet.signature(input.id).wire {
            Wire::Open => self.reopen(index)?,
            Wire::Close => self.streams[index].close(),
            _ if self.streams[index].is_closed() => {
                let message = format!(
                    "the model allows `?{}` on a channel that the tester has closed",
                    self.alphabet.text(input)
                );
                return Err(
                    Problem::usage(message).help("allow it only after an input that is declared `as open`")
                );
            }
            _ if self.burst_end.is_some_and(|end| Instant::now() < end) => self.streams[index].queue(&bytes),
            _ => self.streams[index].write(&bytes),
        }
        Ok(bytes)
    }

    fn receive(&mut self, wait: Wait) -> Result<Arrival> {
        if let Some(message) = self.arrived.pop_front() {
            return Ok(Arrival::Message(message));
        }
        let Some(timeout) = wait.timeout() else {
            let stalled =
                self.decoders.iter_mut().find(|decoder| wait == Wait::Silence && decoder.midway() > 0);
            let message = stalled.map(|decoder| decoder.next_message(true)).transpose()?.flatten();
            return Ok(message.map_or(Arrival::Nothing, Arrival::Message));
        };
        let mut now = Instant::now();
        if timeout.is_zero() && self.burst_end.is_some_and(|end| now < end) {
            return Ok(Arrival::Nothing);
        }
        let deadline = now + timeout;
        while self.arrived.is_empty() {
            let has_read = self.endpoint.pump(&mut self.streams, deadline)?;
            // It may have said its last words since the look just now.
            if !has_read
                && !timeout.is_zero()
                && self.endpoint.child_has_exited()
                && !self.endpoint.pump(&mut self.streams, deadline)?
            {
                self.streams[0].end();
            }
            (0..self.streams.len()).try_for_each(|index| self.collect(index))?;
            now = Instant::now();
            if now >= deadline {
                break;
            }
        }
        self.burst_end = (self.allows_bursts && !self.arrived.is_empty()).then(|| now + BURST);
        Ok(self.arrived.pop_front().map_or(Arrival::Nothing, Arrival::Message))
    }

    fn signs(&self) -> Signs {
        let midway = self.decoders.iter().map(Decoder::midway).sum();
        Signs { activity: self.endpoint.activity(&self.streams), midway }
    }

    fn remarks(&mut self) -> Vec<String> {
        self.endpoint.supervisor.remarks()
    }
}

impl Wired<'_> {
    /// Drops what is left of the last run, and decodes what has come of the new one.
    fn forget(&mut self) -> Result<()> {
        self.arrived.clear();
        self.decoders.iter_mut().for_each(Decoder::clear);
        self.reported = vec![false; self.streams.len()];
        (0..self.streams.len()).try_for_each(|index| self.collect(index))
    }
}
