//! What the clients do when the server crashes, or a node is away.

use sparring_io::Result;
use sparring_model::ChannelId;

use super::Client;
use crate::adapter::{Adapter, Arrival};

impl Client<'_> {
    /// For a channel with no request under way. Where a node may be away, the next waits until it can be connected to.
    pub(super) fn may_send(&mut self, channel: ChannelId) -> Result<bool> {
        if self.halted.contains(&channel) {
            return Ok(false);
        } else if self.pool.has_idle(channel) || !self.is_tolerant() {
            return Ok(true);
        }
        Ok(self.endpoint.try_dial(channel)?.map(|stream| self.pool.add(channel, stream)).is_some())
    }

    /// Drops the connection of `channel`, its requests, and all that has come on it.
    pub(super) fn sever(&mut self, channel: ChannelId) {
        self.pool.sever(channel);
        self.waiting[channel].clear();
        self.halted.remove(&channel);
        self.arrived.retain(|(arrival, _)| match arrival {
            Arrival::Message(own) => self.alphabet.channel(&own.actions[0]) != channel,
            other => *other != Arrival::Dropped(channel),
        });
    }

    pub(super) fn await_recovery(&mut self) -> Result<()> {
        let mut sites = self.one_for_each_site().into_iter();
        let ready = self.endpoint.supervisor.await_ready();
        let reached =
            ready.and_then(|()| sites.try_for_each(|channel| self.endpoint.open(channel).map(drop)));
        if !self.endpoint.supervisor.has_recovered(reached)? {
            let closing = self.closing(0);
            self.pass_on(closing, None);
        }
        Ok(())
    }
}
