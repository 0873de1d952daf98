//! The entries of a run, indexed for the search, and a place among them.

use std::collections::VecDeque;
use std::sync::Arc;

use smallvec::SmallVec;
use sparring_model::model::{Acceptance, Footprint};
use sparring_model::{Action, ChannelId};

/// The number of an entry, from 0.
pub type At = u32;

pub struct Input {
    pub action: Action,
    pub channel: ChannelId,
    pub footprint: Footprint,
    /// Its neighbours on the same connection.
    pub previous: Option<At>,
    pub next: Option<At>,
    /// How many losses its channel had had.
    connection: usize,
}

pub enum Item {
    Input(Box<Input>),
    Output { channel: ChannelId, meanings: Arc<[Action]>, is_pushed: bool },
    Delta,
    Loss(ChannelId),
}

#[derive(Clone, Default)]
struct Channel {
    /// Its outputs and losses.
    heard: VecDeque<At>,
    losses: Vec<At>,
    last_input: Option<At>,
}

pub struct Log {
    items: VecDeque<Item>,
    /// The entries before this one are forgotten.
    pub first: At,
    channels: Vec<Channel>,
    deltas: VecDeque<At>,
}

/// How far a trace of the model has got through the log.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// The first output, silence or loss that it has not accounted for. Only the inputs before it can be read.
    pub horizon: At,
    /// The inputs before the horizon that it has not read, sorted.
    pub unread: Vec<At>,
    /// The outputs after the horizon that it has given, sorted.
    pub early: SmallVec<[At; 4]>,
    /// It is only a trace for the entries before this one.
    pub cut: At,
}

impl Place {
    pub fn start() -> Place {
        Place { horizon: 0, unread: Vec::new(), early: SmallVec::new(), cut: At::MAX }
    }

    pub fn has_unread(&self, input: At) -> bool {
        self.unread.binary_search(&input).is_ok()
    }
}

impl Log {
    pub fn new(channels: usize) -> Log {
        Log {
            items: VecDeque::new(),
            first: 0,
            channels: vec![Channel::default(); channels],
            deltas: VecDeque::new(),
        }
    }

    pub fn end(&self) -> At {
        self.first + self.items.len() as At
    }

    pub fn item(&self, at: At) -> &Item {
        &self.items[(at - self.first) as usize]
    }

    pub fn input(&self, at: At) -> &Input {
        let Item::Input(input) = self.item(at) else { unreachable!("only inputs are unread") };
        input
    }

    pub fn send(&mut self, action: Action, channel: ChannelId, footprint: Footprint) {
        let (at, own) = (self.end(), &mut self.channels[channel]);
        let (previous, connection) = (own.last_input.replace(at), own.losses.len());
        let before = previous.and_then(|own| self.items.get_mut(own.checked_sub(self.first)? as usize));
        if let Some(Item::Input(before)) = before {
            before.next = Some(at);
        }
        self.items.push_back(Item::Input(Box::new(Input {
            action,
            channel,
            footprint,
            previous,
            next: None,
            connection,
        })));
    }

    /// For all but an input.
    pub fn push(&mut self, item: Item) {
        let at = self.end();
        match item {
            Item::Output { channel, .. } => self.channels[channel].heard.push_back(at),
            Item::Loss(channel) => {
                let own = &mut self.channels[channel];
                own.heard.push_back(at);
                own.losses.push(at);
                own.last_input = None;
            }
            _ => self.deltas.push_back(at),
        }
        self.items.push_back(item);
    }

    /// Takes back a silence that was the last entry.
    pub fn recall_delta(&mut self) {
        self.deltas.pop_back();
        self.items.pop_back();
    }

    pub fn forget_before(&mut self, first: At) {
        self.items.drain(..(first - self.first) as usize);
        self.first = first;
        for places in self.channels.iter_mut().map(|own| &mut own.heard).chain([&mut self.deltas]) {
            places.drain(..places.partition_point(|at| *at < first));
        }
    }

    /// Where the connection of `input` is lost.
    pub fn loss_of(&self, input: &Input) -> Option<At> {
        self.channels[input.channel].losses.get(input.connection).copied()
    }

    /// Whether `place` is past the loss of its connection. It may then be read at any time or never.
    pub fn is_orphan(&self, input: &Input, place: &Place) -> bool {
        self.loss_of(input).is_some_and(|loss| loss < place.horizon)
    }

    /// What the next output on `channel` meets before `end`: a received one, a loss or a silence.
    pub fn next_on(&self, channel: ChannelId, place: &Place, end: At) -> Option<At> {
        let heard = &self.channels[channel].heard;
        let mut later = heard.range(heard.partition_point(|at| *at < place.horizon)..);
        let own = later.find(|at| place.early.binary_search(at).is_err());
        let delta = self.deltas.get(self.deltas.partition_point(|at| *at < place.horizon));
        own.into_iter().chain(delta).min().copied().filter(|at| *at < end)
    }

    /// The first unread input on the connection of `input`.
    pub fn head(&self, mut input: At, place: &Place) -> At {
        while let Some(previous) = self.input(input).previous.filter(|own| place.has_unread(*own)) {
            input = previous;
        }
        input
    }

    /// Moves the horizon past inputs, and past outputs that were given early.
    pub fn advance(&self, place: &mut Place, end: At) {
        while place.horizon < end.min(place.cut) {
            match self.item(place.horizon) {
                Item::Input(_) => place.unread.push(place.horizon),
                _ if place.early.first() == Some(&place.horizon) => _ = place.early.remove(0),
                _ => break,
            }
            place.horizon += 1;
        }
    }

    /// Accounts for the output at `at`, or for the silence or loss at the horizon.
    pub fn pass(&self, place: &mut Place, at: At, end: At) {
        if at != place.horizon {
            return place.early.insert(place.early.partition_point(|own| *own < at), at);
        }
        place.horizon += 1;
        if let Item::Loss(channel) = self.item(at) {
            // An orphan that can do nothing, and has none behind it that can, is as good as never read.
            let (mut is_needed, mut idle) = (false, SmallVec::<[At; 4]>::new());
            for own in place.unread.iter().rev() {
                let input = self.input(*own);
                if input.channel == *channel && self.loss_of(input) == Some(at) {
                    let Footprint { acceptance, pushes, .. } = input.footprint;
                    is_needed |= pushes
                        || acceptance != Acceptance::Always
                        || input.footprint.written().next().is_some();
                    idle.extend((!is_needed).then_some(*own));
                }
            }
            place.unread.retain(|own| !idle.contains(own));
        }
        self.advance(place, end);
    }
}
