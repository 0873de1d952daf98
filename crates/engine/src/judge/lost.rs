//! `lost`: the tester has given up on a connection, and goes on with a new one under the same name.
//!
//! Each reading *switches* to the new connection at a step of its own: after the outputs that were received before the
//! loss, and before the inputs that were sent after it. Until then, what it says on that channel is not seen. The inputs
//! that it has not read by then become its *orphans*, which it may read at any time or never, and whose replies are not
//! seen either.

use std::sync::Arc;
use std::time::Duration;

use sparring_model::log::Entry;
use sparring_model::model::clock::Timestamp;
use sparring_model::{Action, ChannelId, Diagnostic, Error, Event, Result};

use super::memo::{Edge, StateId};
use super::queued::Intake;
use super::reading::{Reading, extended};
use super::{Judge, Verdict};

/// An unread input of a lost connection, and when it was sent.
type Orphan = (Action, Duration);

/// Only a judge that expects losses keeps this.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Losses {
    /// How many of the log's losses it has switched.
    switched: usize,
    /// Inside a transition: the channel of its input, and whether that was of an earlier connection.
    chain: Option<(ChannelId, bool)>,
    /// Of each connection, in their order. Sorted, so that equal readings are equal.
    orphans: Vec<(ChannelId, Arc<[Orphan]>)>,
}

impl Losses {
    pub fn switched(&self) -> usize {
        self.switched
    }

    /// Whether an output on `channel` belongs to a connection that is gone.
    pub fn is_muted(&self, channel: ChannelId) -> bool {
        self.chain == Some((channel, true))
    }
}

pub(super) fn undecided() -> Error {
    let error = Diagnostic::error("cannot tell whether an output that was lost would explain the others");
    Error::limit(error.help("its values are open and too many to list; give them smaller ranges"))
}

impl Judge<'_> {
    /// Prepares for [`Judge::lose`], and forgets the events of this run. It costs some readings, which otherwise
    /// live on in their successors.
    pub fn expect_losses(&mut self) -> Result<()> {
        self.expects_losses = true;
        self.rewind()
    }

    pub fn can_lose(&self) -> bool {
        self.expects_losses || self.orders.is_some()
    }

    /// Only under `queued`, and if [`Judge::can_lose`].
    pub fn lose(&mut self, channel: ChannelId) -> Result<Verdict> {
        if self.verdict != Verdict::Pass {
            return Ok(self.verdict);
        }
        self.note_recent(|| Entry::Lost(channel));
        if self.orders.is_some() {
            return self.ask_orders(|orders, coverage| orders.lose(channel, coverage));
        } else if !self.expects_losses || self.assumption != crate::Assumption::Queued {
            return Err(Error::new("`lost` is only judged under `queued`"));
        }
        self.fall_back()?;
        self.estimates = Default::default();
        self.position.traffic.lose(channel);
        self.verdict = self.catch_up_queued(true, false).or_else(|error| self.hand_over_at(error))?;
        Ok(self.verdict)
    }

    /// `reading` in `state`, where it has got by reading an input of `channel` if that is given.
    pub(super) fn in_chain(&self, mut reading: Reading, began: Option<(ChannelId, bool)>) -> Reading {
        let is_named =
            (self.memo.state(reading.state).location as usize) < self.model().structure().state_count();
        if let Some(losses) = &mut reading.losses {
            let chain = began.or(losses.chain).filter(|_| !is_named);
            if chain != losses.chain {
                Arc::make_mut(losses).chain = chain;
            }
        }
        reading
    }

    /// The steps of `reading` that a loss adds, each with the reading that it leads to.
    pub(super) fn lost_moves(&mut self, reading: &Reading, out: &mut Vec<(Reading, Edge)>) -> Result<Intake> {
        let Some(losses) = reading.losses.as_ref().filter(|_| !self.position.traffic.losses.is_empty())
        else {
            return Ok(Intake::Fine);
        };
        let (state, traffic, mut intake) = (reading.state, &self.position.traffic, Intake::Fine);
        let stay = Edge { target: state, completes: None };
        let moved = |target: StateId| Reading { state: target, ..reading.clone() };
        if let Some(&(at, channel)) = traffic.losses.get(losses.switched)
            && traffic.next_outputs(reading).all(|(_, (own, _))| *own > at)
        {
            let (mut next, mut losses) = (reading.clone(), Losses::clone(losses));
            let unread = traffic.unread_before(reading, channel, at);
            let orphans: Arc<[_]> = unread
                .map(|input| (self.memo.actions(input)[0].clone(), self.memo.timestamp(input).at))
                .collect();
            next.lags[channel].unread -= orphans.len() as u32;
            losses.orphans.extend((!orphans.is_empty()).then_some((channel, orphans)));
            losses.orphans.sort();
            losses.chain = losses.chain.map(|(own, is_old)| (own, is_old || own == channel));
            losses.switched += 1;
            out.push((Reading { losses: Some(losses.into()), ..next }, stay));
        }

        let is_unseen = |channel: ChannelId| {
            let loss = traffic.losses[losses.switched..].iter().find(|(_, own)| *own == channel);
            let mut received = traffic.next_outputs(reading).filter(|(own, _)| *own == channel);
            losses.is_muted(channel) || loss.is_some_and(|(at, _)| received.all(|(_, (own, _))| own > at))
        };
        let later = traffic.losses[losses.switched..].iter().map(|(_, channel)| *channel);
        let unseen: Vec<ChannelId> =
            later.chain(losses.chain.map(|(own, _)| own)).filter(|own| is_unseen(*own)).collect();
        if !unseen.is_empty() {
            let (outputs, unlisted) = self.memo.outputs(state)?;
            let steps: Vec<Edge> = outputs
                .iter()
                .filter(|(own, _)| unseen.contains(&(*own).into()))
                .map(|(_, own)| *own)
                .collect();
            self.position.is_sampled |= unseen.iter().any(|channel| unlisted.contains(*channel));
            out.extend(steps.into_iter().map(|step| (self.in_chain(moved(step.target), None), step)));
        }

        for (at, (channel, inputs)) in losses.orphans.iter().enumerate() {
            let input = self.memo.stamped_letter(
                &Event::Input(inputs[0].0.clone()),
                Timestamp { at: inputs[0].1, since: None },
            );
            let steps = self.memo.after(state, input)?.to_vec();
            if steps.is_empty()
                && self.may_refuse()
                && self.memo.refuses(state, input)?
                && self.memo.may_rest(state)?
            {
                (self.refusal, intake) = (Some((reading.clone(), input)), Intake::Unspecified);
            }
            for step in steps {
                let mut losses = Losses::clone(losses);
                losses.orphans[at].1 = inputs[1..].into();
                losses.orphans.retain(|(_, inputs)| !inputs.is_empty());
                losses.orphans.sort();
                let next = Reading { losses: Some(losses.into()), ..moved(step.target) };
                out.push((self.in_chain(next, Some((*channel, true))), step));
            }
        }
        Ok(intake)
    }

    /// Adds those steps to the search, for the reading with this index in it.
    pub(super) fn follow_losses(&mut self, index: usize, reading: &Reading) -> Result<Intake> {
        let mut moves = Vec::new();
        let intake = self.lost_moves(reading, &mut moves)?;
        for (next, step) in moves {
            let trail = extended(&self.search.found[index], step.completes, &self.coverage);
            self.search.add(next, trail, false);
        }
        Ok(intake)
    }
}
