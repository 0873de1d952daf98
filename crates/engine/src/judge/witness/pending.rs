//! Which inputs seem unanswered, by the outputs' names alone. It paces the tester and the search, and proves nothing.

use std::collections::VecDeque;

use sparring_model::model::{Footprint, Footprints};
use sparring_model::{Action, ChannelId};

use super::log::At;

struct Entry {
    at: At,
    action: Action,
    footprint: Footprint,
}

pub struct Pending {
    by_channel: Vec<VecDeque<Entry>>,
    pub count: usize,
}

impl Pending {
    pub fn new(channels: usize) -> Pending {
        Pending { by_channel: (0..channels).map(|_| VecDeque::new()).collect(), count: 0 }
    }

    pub fn send(&mut self, at: At, channel: ChannelId, input: &Action, footprint: &Footprint) {
        self.by_channel[channel].push_back(Entry { at, action: input.clone(), footprint: footprint.clone() });
        self.count += 1;
    }

    /// The first input that may have given `output` is answered, and so are all before it. Gives that one.
    pub fn receive(
        &mut self,
        channel: ChannelId,
        output: &[Action],
        footprints: &dyn Footprints,
    ) -> Option<At> {
        let queue = &mut self.by_channel[channel];
        let gives = |entry: &Entry| output.iter().any(|own| footprints.may_give(Some(&entry.action), own));
        let is_pushed = output.iter().any(|own| footprints.is_pushed(own));
        // A client may hear of its own write before the reply.
        let is_reply = |entry: &Entry| gives(entry) && !(is_pushed && entry.footprint.replies_apart);
        // A reply that none can give is a wrong one to the first that needs any.
        let unfit = || queue.iter().position(|own| own.footprint.is_request && !is_pushed);
        let first = queue.iter().position(is_reply).or_else(unfit)?;
        self.count -= first + 1;
        queue.drain(..=first).next_back().map(|entry| entry.at)
    }

    /// For one channel, or for all.
    pub fn clear(&mut self, channel: Option<ChannelId>) {
        let queues = match channel {
            Some(channel) => &mut self.by_channel[channel..=channel],
            None => &mut self.by_channel[..],
        };
        self.count -= queues.iter_mut().map(|own| own.drain(..).count()).sum::<usize>();
    }

    pub fn keep_only_owed(&mut self) {
        self.by_channel.iter_mut().for_each(|own| own.retain(|entry| entry.footprint.always_replies));
        self.count = self.by_channel.iter().map(VecDeque::len).sum();
    }

    pub fn is_idle(&self, channel: ChannelId) -> bool {
        self.by_channel[channel].is_empty()
    }

    /// The oldest that must get a reply.
    pub fn first_owed(&self) -> Option<(At, &Action)> {
        let owed =
            self.by_channel.iter().filter_map(|own| own.iter().find(|entry| entry.footprint.always_replies));
        owed.map(|entry| (entry.at, &entry.action)).min_by_key(|(at, _)| *at)
    }

    pub fn footprints(&self) -> impl Iterator<Item = &Footprint> {
        self.by_channel.iter().flatten().map(|entry| &entry.footprint)
    }
}
