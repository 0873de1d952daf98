//! Hands a run over from the readings to a [`Witness`] once many channels are busy, and back if that gives up.
//!
//! Readings are cheap while few inputs are in flight, and tell a tester more. Both give the same verdicts, except that
//! the search counts an unspecified input as soon as outputs in flight could lead to it.

use sparring_model::log::Entry;
use sparring_model::{Error, Event, Result, State};

use super::orders::Orders;
use super::witness::Witness;
use super::{Judge, Verdict};

/// With more channels than this busy, the readings hand over.
pub const BUSY_CHANNELS: usize = 6;
/// The most entries that are kept for a handover.
const MOST_ENTRIES: usize = 100_000;
/// It is checked once in this many entries whether they can be dropped.
const CHECK_EVERY: usize = 64;

/// The last moment at which nothing was in flight, and what has happened since.
pub struct Recent {
    states: Vec<State>,
    events: u64,
    entries: Vec<Entry>,
}

impl Recent {
    pub fn start(states: &[State]) -> Recent {
        Recent::after(0, states)
    }

    pub fn after(events: u64, states: &[State]) -> Recent {
        Recent { states: states.to_vec(), events, entries: Vec::new() }
    }

    pub fn first_event(&self) -> u64 {
        self.events
    }
}

impl Judge<'_> {
    /// Notes an entry before it is judged.
    pub(super) fn note_recent(&mut self, entry: impl FnOnce() -> Entry) {
        self.recent.take_if(|own| own.entries.len() >= MOST_ENTRIES);
        self.recent.iter_mut().zip([entry]).for_each(|(own, entry)| own.entries.push(entry()));
    }

    /// After the readings have judged `event`.
    pub(super) fn consider_handover(&mut self, event: &Event) -> Result<()> {
        if let Event::Input(_) = event {
            let is_busy = self.recent.is_some() && self.position.traffic.busy_channels() > self.busy_channels;
            return if is_busy && self.unanswered()? > self.busy_channels {
                self.hand_over()
            } else {
                Ok(())
            };
        }
        let named = self.model().structure().state_count();
        let is_due =
            *event == Event::Delta || self.recent.as_ref().is_none_or(|own| own.entries.len() >= CHECK_EVERY);
        let is_at_rest = || {
            self.position.readings.iter().all(|(own, _)| {
                own.unread() + own.unexplained() == 0
                    && (self.memo.state(own.state).location as usize) < named
            })
        };
        if is_due && self.fallback.is_none() && self.position.traffic.losses.is_empty() && is_at_rest() {
            self.recent = Some(Recent {
                states: self.states().cloned().collect(),
                events: self.events,
                entries: Vec::new(),
            });
        }
        Ok(())
    }

    pub(super) fn hand_over(&mut self) -> Result<()> {
        let (Some(recent), Some(footprints)) = (&self.recent, self.model().capabilities().footprints) else {
            return Ok(());
        };
        let mut witness =
            Witness::new(self.model(), footprints, (recent.states.clone(), recent.events), self.limit);
        recent.entries.iter().for_each(|entry| witness.note(entry));
        witness.watch(self.watch.clone());
        self.orders = Some(Box::new(witness));
        (self.verdict, self.may_hand_over) = (Verdict::Pass, false);
        Ok(())
    }

    /// `error` has ended the readings' work on the last entry.
    pub(super) fn hand_over_at(&mut self, error: Error) -> Result<Verdict> {
        if !error.is_limit() || !self.may_hand_over || self.recent.is_none() {
            return Err(error);
        }
        self.hand_over()?;
        self.recent = None;
        self.ask_orders(|orders, _| orders.catch_up())
    }

    /// `error` has ended a search. It stands unless the readings can judge all that the search has been given.
    pub(super) fn hand_back_at(&mut self, error: Error) -> Result<Verdict> {
        let Some(recent) = self.recent.take().filter(|_| error.is_limit()) else { return Err(error) };
        self.start_in(&recent.states)?;
        (self.events, self.may_hand_over, self.recent) = (recent.events, false, None);
        for entry in &recent.entries {
            let verdict = match entry {
                Entry::Event(event) => self.observe_lazily(event),
                Entry::Lost(channel) if self.expects_losses => self.lose(*channel),
                _ => return Err(error),
            };
            verdict.map_err(|own| if own.is_limit() { error.clone() } else { own })?;
        }
        Ok(self.verdict)
    }
}
