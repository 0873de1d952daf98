//! The order of each client's requests and closings, and those that a stream holds up.

use std::collections::VecDeque;

use sparring_io::{Problem, Result};
use sparring_model::action::http::Part;
use sparring_model::action::{Signature, Wire};
use sparring_model::wire::http::declared;
use sparring_model::{Action, ChannelId, Direction};

use super::Client;
use super::pool::Exchange;

/// What a client has yet to do.
#[derive(Clone)]
pub enum Turn {
    Send(Exchange),
    Close,
}

impl Turn {
    fn exchange(&self) -> Option<&Exchange> {
        if let Turn::Send(exchange) = self { Some(exchange) } else { None }
    }
}

/// The model's fault, and so no verdict.
fn never_sent(cause: String) -> Problem {
    Problem::usage(format!("{cause}, and the model does not let it end"))
        .help("give the stream a channel of its own, or first end it with an input `as close`")
}

impl Client<'_> {
    /// Sends the next request of each client that has none under way.
    pub(super) fn dispatch(&mut self) -> Result<()> {
        for channel in 0..self.waiting.len() {
            while let Some(turn) = self.waiting[channel].pop_front() {
                match turn {
                    Turn::Close => self.pool.abandon(channel),
                    Turn::Send(exchange) if !self.pool.is_busy(channel) && self.may_send(channel)? => {
                        self.start(channel, exchange)?
                    }
                    Turn::Send(_) => {
                        self.waiting[channel].push_front(turn);
                        break;
                    }
                }
            }
            if let Some(cause) = self.held_up(channel).filter(|_| !self.may_end(channel)) {
                return Err(never_sent(cause));
            }
        }
        Ok(())
    }

    fn start(&mut self, channel: ChannelId, exchange: Exchange) -> Result<()> {
        if !self.pool.has_idle(channel) {
            let Some(stream) = self.connect(channel)? else {
                let later = std::mem::take(&mut self.waiting[channel]);
                for own in [&exchange].into_iter().chain(later.iter().filter_map(Turn::exchange)) {
                    let remark = format!("the server refused the connection for {}", own.request.title);
                    let closing = self.closing(channel);
                    self.pass_on(closing, Some(remark));
                }
                return Ok(());
            };
            self.pool.add(channel, stream);
        }
        self.pool.send(channel, exchange);
        Ok(())
    }

    /// Says so if a request on `channel` waits for an open stream.
    pub(super) fn held_up(&self, channel: ChannelId) -> Option<String> {
        let next = self.waiting[channel].front()?.exchange()?;
        let (stream, _) = self.pool.stream_request(channel).filter(|(_, is_open)| *is_open)?;
        let (title, name) = (&next.request.title, &self.alphabet.channels()[channel]);
        Some(format!("{title} waits on channel {name} for the stream of {} to end", stream.title))
    }

    pub(super) fn has_output(&self, channel: ChannelId, part: Part) -> bool {
        declared(self.alphabet, channel, part).next().is_some()
    }

    /// Whether the model has an output for the end of a stream on `channel`.
    fn may_end(&self, channel: ChannelId) -> bool {
        let is_closing = |own: &Signature| matches!(own.wire, Wire::Close) && own.uses(channel);
        self.has_output(channel, Part::End)
            || self.alphabet.directed(Direction::Output).any(|(_, own)| is_closing(own))
    }

    /// Before a wait. The `allowed` outputs are only asked for if a request may be held up in it.
    pub(super) fn note_speaking(&mut self, allowed: &mut dyn FnMut() -> Result<Vec<Action>>) -> Result<()> {
        let opens = |turn: &Turn| turn.exchange().is_some_and(|own| own.request.asked.opens.is_some());
        let may_be_held_up = |(channel, turns): (usize, &VecDeque<Turn>)| {
            !turns.is_empty() && self.pool.stream_request(channel).is_some()
                || turns.iter().rev().skip(1).any(opens)
        };
        if self.waiting.iter().enumerate().any(may_be_held_up) {
            let goes_on = |output: &&Action| match &self.alphabet.signature(output.id).wire {
                Wire::Http(http) => matches!(http.part, Part::Item(_) | Part::End),
                _ => true,
            };
            self.speaking = allowed()?.iter().filter(goes_on).map(|own| self.alphabet.channel(own)).collect();
        }
        Ok(())
    }

    /// After a silent wait. Fails if a request waits for a stream of which the model expects no more.
    pub(super) fn check_held_up(&self) -> Result<()> {
        let mut mute = (0..self.waiting.len()).filter(|channel| !self.speaking.contains(channel));
        mute.find_map(|channel| self.held_up(channel)).map_or(Ok(()), |own| Err(never_sent(own)))
    }
}
