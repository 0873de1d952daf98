//! Which moves a node has to try: a stubborn set, in the sense of Valmari, that grows only as its members fail.
//!
//! Any trace to the goal contains a member. Each move before the first such one commutes with it on the cells that
//! made that member fail, so the trace could as well begin with the member.

use smallvec::SmallVec;
use sparring_model::model::{Acceptance, Footprint, Use};
use sparring_model::{ChannelId, Result, State};

use super::log::{At, Input, Item, Place};
use super::nogoods::Reason;
use super::trial::{Goal, Mover, Scope};
use crate::semantics::Semantics;

pub type Movers = SmallVec<[Mover; 2]>;

/// Whether the order of two transitions can make a difference to a cell that `matters`.
fn conflict(one: &Footprint, other: &Footprint, matters: impl Fn(&Use) -> bool) -> bool {
    one.uses.iter().any(|own| {
        let clashes = |theirs: &Use| (own.writes || theirs.writes) && own.overlaps(theirs);
        other.uses.iter().any(|theirs| clashes(theirs) && matters(own) && matters(theirs))
    })
}

fn writes_guard(writer: &Footprint, input: &Footprint) -> bool {
    input
        .uses
        .iter()
        .any(|own| own.guards && writer.uses.iter().any(|theirs| theirs.writes && theirs.overlaps(own)))
}

impl Scope<'_> {
    /// Adds what must move before the unread inputs that pass `test` can, and the spontaneous transitions if they
    /// do. Those whose channel speaks first are the likeliest to have come first.
    fn enlist(&self, movers: &mut Movers, place: &Place, test: impl Fn(Option<&Input>, &Footprint) -> bool) {
        let known = movers.len();
        let inputs = place.unread.iter().filter(|at| {
            let input = self.log.input(**at);
            test(Some(input), &input.footprint)
        });
        let spontaneous = self.footprints.spontaneous().filter(|own| test(None, own));
        for mover in inputs
            .map(|at| Mover::Input(self.log.head(*at, place)))
            .chain(spontaneous.map(|_| Mover::Spontaneous))
        {
            if !movers.contains(&mover) {
                movers.push(mover);
            }
        }
        movers[known..].sort_by_cached_key(|mover| match mover {
            Mover::Input(at) if self.log.is_orphan(self.log.input(*at), place) => (At::MAX, At::MAX - at),
            Mover::Input(at) => {
                (self.log.next_on(self.log.input(*at).channel, place, self.end).unwrap_or(At::MAX), 0)
            }
            _ => (0, 0),
        });
    }

    /// Adds all that may give the output at `at`.
    pub fn add_givers(&self, movers: &mut Movers, place: &Place, at: At) {
        let Item::Output { channel, meanings, is_pushed } = self.log.item(at) else { return };
        self.enlist(movers, place, |input, footprint| {
            let may_give =
                || meanings.iter().any(|own| self.footprints.may_give(input.map(|own| &own.action), own));
            match input.filter(|own| own.channel == *channel) {
                Some(own) => !self.log.is_orphan(own, place) && (!is_pushed || may_give()),
                None => *is_pushed && footprint.pushes && may_give(),
            }
        });
    }

    /// Adds all that may say something on `channel` which is only lost if they do so before its loss.
    pub fn add_pushers(&self, movers: &mut Movers, place: &Place, channel: ChannelId) {
        self.enlist(movers, place, |input, footprint| {
            footprint.pushes && input.is_none_or(|own| own.channel != channel)
        });
    }

    /// Adds all that could change the outcome of a move with `footprint`, which has failed for `reason`.
    pub fn add_rivals(&self, movers: &mut Movers, place: &Place, footprint: &Footprint, reason: &Reason) {
        if footprint.uses.iter().any(|own| reason.overlaps(&own.cell)) {
            self.enlist(movers, place, |_, other| {
                conflict(footprint, other, |own| reason.overlaps(&own.cell))
            });
        }
    }

    /// One of these is in every trace that gets past the horizon.
    pub fn first_movers(&self, place: &Place) -> Movers {
        let mut movers = Movers::new();
        if place.horizon >= self.end_for(place) {
            return movers;
        }
        match self.log.item(place.horizon) {
            Item::Output { .. } => self.add_givers(&mut movers, place, place.horizon),
            Item::Delta => {
                let owed = place.unread.iter().find(|own| !self.log.is_orphan(self.log.input(**own), place));
                movers.push(owed.map_or(Mover::Barrier, |at| Mover::Input(*at)));
            }
            _ => movers.push(Mover::Barrier),
        }
        movers
    }

    /// Whether `input` can be read next, and in any witness gives the next output on its channel and changes nothing.
    /// If that output fits now, nothing is lost by taking it now.
    pub fn only_reads(&self, at: At, place: &Place) -> bool {
        let input = self.log.input(at);
        let reply = || match self.log.item(self.log.next_on(input.channel, place, self.end_for(place))?) {
            Item::Output { meanings, is_pushed: false, .. } => Some(meanings),
            _ => None,
        };
        input.footprint.is_request
            && !input.previous.is_some_and(|own| place.has_unread(own))
            && !self.log.is_orphan(input, place)
            && match self.goal {
                Goal::Witness => {
                    reply().is_some_and(|reply| !self.footprints.may_write(&input.action, reply))
                }
                _ => {
                    let is_plain = input.footprint.acceptance == Acceptance::Always
                        && input.footprint.written().next().is_none();
                    is_plain && reply().is_some()
                }
            }
    }

    /// The inputs that only read, and that a move with `footprint` could spoil.
    pub fn readers(&self, place: &Place, footprint: &Footprint) -> SmallVec<[At; 8]> {
        let is_reader = |at: &At| {
            conflict(footprint, &self.log.input(*at).footprint, |_| true) && self.only_reads(*at, place)
        };
        let unread = footprint.written().next().map_or(&[][..], |_| &place.unread);
        unread.iter().copied().filter(is_reader).collect()
    }

    fn doubtful<'p>(&'p self, place: &'p Place) -> impl Iterator<Item = (At, &'p Input)> {
        let unread = place.unread.iter().map(|at| (*at, self.log.input(*at)));
        unread.filter(|(_, input)| input.footprint.acceptance != Acceptance::Always)
    }

    fn refuses(&self, input: &Input, state: &State, reason: &mut Reason) -> Result<bool> {
        input.footprint.uses.iter().filter(|own| own.guards).for_each(|own| reason.add(&own.cell));
        let semantics = &mut Semantics::new(self.model);
        Ok(semantics.refuses(state, &input.action)? && semantics.may_rest(state)?)
    }

    /// An input that could be read next and is not specified, if the move from `before` may have made it so.
    /// `reason` gets the cells that it has looked at.
    pub fn refused(
        &self,
        place: &Place,
        state: &State,
        before: Option<(&Place, Option<&Footprint>)>,
        reason: &mut Reason,
    ) -> Result<Option<At>> {
        for (at, input) in self.doubtful(place) {
            let waits = |place: &Place| input.previous.is_some_and(|own| place.has_unread(own));
            let is_new = before.is_none_or(|(before, moved)| {
                at >= before.horizon
                    || waits(before)
                    || moved.is_some_and(|own| writes_guard(own, &input.footprint))
            });
            if is_new && !waits(place) && self.refuses(input, state, reason)? {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }

    /// Adds moves of which one is in every trace that leads to a refusal and does not get past the horizon.
    pub fn add_suspects(
        &self,
        movers: &mut Movers,
        place: &Place,
        state: &State,
        reason: &mut Reason,
    ) -> Result<()> {
        let mut doubtful = Vec::new();
        for (at, input) in self.doubtful(place) {
            let head = self.log.head(at, place);
            if head != at && self.refuses(input, state, reason)? && !movers.contains(&Mover::Input(head)) {
                movers.push(Mover::Input(head));
            }
            doubtful.push((at, input));
        }
        if !doubtful.is_empty() {
            self.enlist(movers, place, |writer, footprint| {
                // An input cannot spoil itself, or one that is read before it.
                let is_earlier = |at: At, input: &Input| {
                    writer.is_some_and(|writer| {
                        writer.channel == input.channel
                            && self.log.loss_of(writer) == self.log.loss_of(input)
                            && writer.next.is_none_or(|next| next > at)
                    })
                };
                footprint.written().next().is_some()
                    && doubtful.iter().any(|(at, input)| {
                        writes_guard(footprint, &input.footprint) && !is_earlier(*at, input)
                    })
            });
        }
        Ok(())
    }
}
