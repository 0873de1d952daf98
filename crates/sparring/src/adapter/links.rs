//! The connections of a model's channels, as either side sees them: opened, awaited, decoded and closed.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use sparring_io::endpoint::Endpoint;
use sparring_io::stream::Stream;
use sparring_io::supervisor::Phase;
use sparring_io::transport::{Framing, Nature};
use sparring_io::{Problem, Result};
use sparring_model::action::{Signature, Wire};
use sparring_model::text::MAX_LINE;
use sparring_model::wire::{Decoder, Message};
use sparring_model::{Action, Alphabet, Direction};

/// How often it looks whether a handshake is over.
const GLANCE: Duration = Duration::from_millis(5);

/// One channel, or all if they share a stream.
pub struct Lane<'m> {
    pub decoder: Decoder<'m>,
    pub nature: Nature,
    /// What it means that the other side connects, if the model has an action for that.
    pub opening: Option<Message>,
    pub starts_closed: bool,
    /// Whether the next connection is the one that the model takes for granted.
    is_awaited: bool,
    /// Whether it has had a connection in this run.
    is_reached: bool,
    /// Whether the end of its stream has been passed on.
    pub is_reported: bool,
    /// Whether it waits for its node to take a new connection.
    is_severed: bool,
}

pub struct Links<'m> {
    pub alphabet: &'m Alphabet,
    pub endpoint: Endpoint,
    pub lanes: Vec<Lane<'m>>,
    /// By lane, once connected.
    pub streams: Vec<Stream>,
    pub arrived: VecDeque<Message>,
    /// The lanes whose connection a node has taken with it. They come before all that has arrived.
    pub dropped: VecDeque<usize>,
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
            "the channels cannot share one pipe or line, since the bytes of `{}` do not tell its channel",
            signature.name
        ))),
        None => Ok(vec![Decoder::new(alphabet, direction, None)]),
    }
}

impl<'m> Links<'m> {
    /// The other side's actions have the direction `incoming`. `help` tells how to give each channel a stream.
    pub fn new(
        alphabet: &'m Alphabet,
        incoming: Direction,
        endpoint: Endpoint,
        help: &str,
    ) -> Result<Links<'m>> {
        let decoders =
            decoders(alphabet, incoming, endpoint.is_shared()).map_err(|problem| problem.help(help))?;
        let lane = |(channel, decoder): (usize, Decoder<'m>)| {
            let nature = endpoint.nature(channel);
            if let Some(signature) = decoder.needs_datagrams().filter(|_| nature.framing == Framing::Stream) {
                let message = format!(
                    "`{}` ends where its datagram ends, which a stream of bytes does not show",
                    signature.name
                );
                return Err(Problem::usage(message).help("use --udp or --ws, or give the frame a length"));
            }
            let opening = decoder.control(|wire| matches!(wire, Wire::Open));
            let starts_closed = alphabet.starts_closed(channel);
            Ok(Lane {
                decoder,
                nature,
                opening,
                starts_closed,
                is_awaited: false,
                is_reached: false,
                is_reported: true,
                is_severed: false,
            })
        };
        let lanes = decoders.into_iter().enumerate().map(lane).collect::<Result<_>>()?;
        Ok(Links {
            alphabet,
            endpoint,
            lanes,
            streams: Vec::new(),
            arrived: VecDeque::new(),
            dropped: VecDeque::new(),
        })
    }

    /// An action for the other side's connecting, on a channel for which this side does not listen.
    pub fn unheard_opening(&self) -> Option<(usize, &Signature)> {
        let deaf = self.lanes.iter().enumerate().filter(|(index, _)| self.endpoint.door(*index).is_none());
        deaf.filter_map(|(index, lane)| {
            Some((index, self.alphabet.signature(lane.opening.as_ref()?.actions[0].id)))
        })
        .next()
    }

    pub fn lane_of(&self, action: &Action) -> usize {
        self.alphabet.channel(action).min(self.lanes.len() - 1)
    }

    /// Whether this run has had a connection at the address of lane `index`.
    pub fn has_reached(&self, index: usize) -> bool {
        let mut lanes = self.lanes.iter().enumerate();
        lanes.any(|(at, lane)| lane.is_reached && self.endpoint.route(at) == self.endpoint.route(index))
    }

    /// Leaves every lane without a connection. Those that the other side may open are watched.
    pub fn vacate(&mut self) {
        self.forget();
        self.streams = self.lanes.iter().map(|_| Stream::default()).collect();
        for (index, (lane, stream)) in self.lanes.iter_mut().zip(&mut self.streams).enumerate() {
            (lane.is_awaited, lane.is_reached, lane.is_reported) = (false, false, true);
            lane.is_severed = false;
            match (lane.starts_closed, &lane.opening) {
                (true, None) => stream.close(),
                (true, Some(_)) => stream.watch(self.endpoint.door(index)),
                (false, _) => {}
            }
        }
    }

    /// Drops what has been decoded, in whole or in part.
    pub fn forget(&mut self) {
        self.arrived.clear();
        self.dropped.clear();
        self.lanes.iter_mut().for_each(|lane| lane.decoder.clear());
    }

    /// Takes the other side's next connection for lane `index`, whenever that comes.
    pub fn expect(&mut self, index: usize) {
        self.streams[index] = Stream::default();
        self.streams[index].watch(self.endpoint.door(index));
        (self.lanes[index].is_awaited, self.lanes[index].is_reported) = (true, true);
    }

    /// Connects lane `index` now. A proxy may need a connection of its own to finish the handshake.
    pub fn open(&mut self, index: usize) -> Result<()> {
        (self.streams[index], self.lanes[index].is_reported) = (Stream::default(), true);
        let (stream, since) = (self.endpoint.dial(index)?, Instant::now());
        self.install(index, stream);
        while !self.endpoint.is_ready(&mut self.streams[index], since)? {
            self.pump(Instant::now() + GLANCE)?;
            self.admit_all()?;
        }
        Ok(())
    }

    fn install(&mut self, index: usize, stream: Stream) {
        let lane = &mut self.lanes[index];
        self.streams[index].replace(stream);
        self.streams[index].watch(lane.opening.as_ref().and_then(|_| self.endpoint.door(index)));
        lane.decoder.clear();
        (lane.is_awaited, lane.is_reached, lane.is_reported) = (false, true, false);
    }

    /// Ends the connection of lane `index` before another is made, so that a channel stays in order across the two.
    pub fn hang_up(&mut self, index: usize) -> Result<()> {
        self.streams[index].watch(None);
        self.streams[index].close();
        self.endpoint.drain(&mut self.streams[index..=index], |stream| {
            stream.inbox.truncate(16 * MAX_LINE);
            stream.messages.truncate(MAX_LINE);
        })?;
        self.collect(index)
    }

    /// Drops the connection of lane `index` without a word, and all that has come on it. What is written to the lane
    /// then waits for the next.
    pub fn sever(&mut self, index: usize) {
        self.arrived.retain(|own| self.alphabet.channel(&own.actions[0]) != index);
        self.dropped.retain(|own| *own != index);
        self.lanes[index].decoder.clear();
        self.expect(index);
        self.lanes[index].is_severed = self.endpoint.door(index).is_none();
    }

    /// Tries to connect the lanes that are severed. False if some still are.
    pub fn mend(&mut self) -> Result<bool> {
        for index in 0..self.lanes.len() {
            if !self.lanes[index].is_severed {
                continue;
            } else if let Some(stream) = self.endpoint.try_dial(index)? {
                self.install(index, stream);
            } else if self.endpoint.supervisor.is_tolerant() {
                continue;
            } else {
                self.arrived.push_back(self.lanes[index].decoder.closing());
            }
            self.lanes[index].is_severed = false;
        }
        Ok(self.lanes.iter().all(|own| !own.is_severed))
    }

    pub fn pump(&mut self, deadline: Instant) -> Result<bool> {
        self.endpoint.pump(&mut self.streams, deadline)
    }

    /// Waits until the other side is at some door.
    pub fn await_visitor(&mut self) -> Result<()> {
        let deadline = Instant::now() + self.endpoint.supervisor.visit_timeout();
        while !self.pump(Instant::now() + GLANCE)? {
            let supervisor = &self.endpoint.supervisor;
            if Instant::now() >= deadline || supervisor.has_failed() {
                return Err(
                    supervisor.blame(Problem::unreachable("nothing connected to the address of --listen"))
                );
            }
        }
        self.endpoint.supervisor.phase = Phase::Reached;
        Ok(())
    }

    /// The lanes that could take the first visitor at any door, in their order.
    pub fn candidates(&self) -> Vec<usize> {
        let Some(seen) = self.streams.iter().position(Stream::has_visitor) else { return Vec::new() };
        let is_free =
            |index: &usize| self.streams[*index].has_ended() && self.streams[*index].door().is_some();
        let same_door = |index: &usize| self.endpoint.route(*index) == self.endpoint.route(seen);
        (0..self.streams.len()).filter(is_free).filter(same_door).collect()
    }

    /// The action that a connection for lane `index` would be.
    pub fn announcement(&self, index: usize) -> Option<&Message> {
        self.lanes[index].opening.as_ref().filter(|_| !self.lanes[index].is_awaited)
    }

    /// Gives lane `index` the visitor at its door, if that is still there.
    pub fn admit(&mut self, index: usize) -> Result<()> {
        for other in self.candidates() {
            self.streams[other].watch(self.endpoint.door(other));
        }
        let Some(stream) = self.endpoint.accept(index)? else { return Ok(()) };
        self.collect(index)?;
        self.arrived.extend(self.announcement(index).cloned());
        self.install(index, stream);
        Ok(())
    }

    pub fn admit_all(&mut self) -> Result<()> {
        while let Some(&first) = self.candidates().first() {
            self.admit(first)?;
        }
        Ok(())
    }

    /// The part of an action's `bytes` that lane `index` carries.
    pub fn payload<'b>(&self, index: usize, bytes: &'b [u8]) -> Result<&'b [u8]> {
        if self.lanes[index].nature.framing != Framing::Text {
            return Ok(bytes);
        }
        let text = std::str::from_utf8(bytes).map_err(|_| {
            Problem::usage("a text message of a WebSocket must be UTF-8").help("pass --ws-framing binary")
        })?;
        Ok(text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text).as_bytes())
    }

    pub fn write(&mut self, index: usize, bytes: &[u8]) -> Result<()> {
        let payload = self.payload(index, bytes)?;
        self.endpoint.deliver(index, &mut self.streams[index], payload)
    }

    pub fn collect_all(&mut self) -> Result<()> {
        (0..self.streams.len()).try_for_each(|index| self.collect(index))
    }

    /// Decodes what lane `index` has read.
    fn collect(&mut self, index: usize) -> Result<()> {
        let (stream, lane) = (&mut self.streams[index], &mut self.lanes[index]);
        let is_ending = stream.has_ended() && !lane.is_reported;
        if stream.inbox.is_empty() && stream.messages.is_empty() && !is_ending {
            return Ok(());
        }
        if is_ending && self.endpoint.supervisor.is_tolerant() {
            stream.discard();
            lane.is_reported = true;
            self.dropped.push_back(index);
            return Ok(());
        }
        stream.check().map_err(|own| self.endpoint.supervisor.blame(own))?;
        for message in stream.messages.drain(..) {
            self.arrived.push_back(lane.decoder.datagram(&message)?);
        }
        lane.decoder.push(&stream.inbox);
        stream.inbox.clear();
        while let Some(message) = lane.decoder.next_message(stream.has_ended())? {
            self.arrived.push_back(message);
        }
        if is_ending {
            lane.is_reported = true;
            self.endpoint.check_started(stream)?;
            let foreign = |breach| Action::foreign(&format!("<{breach}>"), index);
            let closing = lane.decoder.closing();
            match stream.breach.as_ref().map(foreign) {
                Some(breach) => {
                    self.arrived.push_back(Message { actions: [breach].into(), bytes: Vec::new() })
                }
                // Closing in answer to this side's own closing is only an event if the model has one for it.
                None if stream.is_closed() && closing.actions[0].is_foreign() => {}
                None => self.arrived.push_back(closing),
            }
        }
        Ok(())
    }
}
