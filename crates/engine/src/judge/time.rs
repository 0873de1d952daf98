//! A model with time. The states of its readings are uncertain ones, and each letter has the tester's time stamp.
//!
//! A reading only takes steps up to the latest stamp, so it never forks over boundaries that have not come yet. It is
//! therefore kept beside its successors, and tried again at the next event; what that gives twice is joined.

use std::time::Duration;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use sparring_model::model::clock::{self, Deadline, LATEST, Micros, Side, Timestamp, Window};
use sparring_model::{Diagnostic, Error, Event, Result, State};

use super::reading::{Reading, Trail};
use super::{Judge, Verdict};

/// It is added to every deadline, unless the user says otherwise.
pub const SLACK: Duration = Duration::from_millis(50);
/// A reading is tried for a union with this many others.
const RIVALS: usize = 16;

/// An event, with its time stamp if it has one.
pub trait Observation {
    fn event(&self) -> &Event;

    fn timestamp(&self) -> Option<Timestamp>;
}

impl Observation for &Event {
    fn event(&self) -> &Event {
        self
    }

    fn timestamp(&self) -> Option<Timestamp> {
        None
    }
}

impl Observation for &(Event, Timestamp) {
    fn event(&self) -> &Event {
        &self.0
    }

    fn timestamp(&self) -> Option<Timestamp> {
        Some(self.1)
    }
}

/// The tester's clock, as the judge knows it.
#[derive(Clone, Copy, Default)]
pub struct Watch {
    /// That of the event at hand.
    pub stamp: Option<Timestamp>,
    /// The latest of any event.
    pub now: Micros,
    pub slack: Micros,
    /// Whether an output may go unseen, so that its absence proves nothing.
    pub may_lose: bool,
    /// Whether the run may have begun later than the clock.
    pub is_open: bool,
}

impl Watch {
    /// For a step on `event`, or else for one that no event shows.
    pub fn window(&self, event: Option<(&Event, Timestamp)>) -> Window {
        let any = Window { earliest: 0, latest: self.now, missing_at: 0, slack: self.slack };
        let heard_until = |stamp: Timestamp| clock::micros(stamp.heard_until());
        match event {
            Some((Event::Input(_), stamp)) => Window { earliest: clock::micros(stamp.at), ..any },
            Some((Event::Output(_), stamp)) => {
                Window { latest: clock::micros(stamp.at), missing_at: heard_until(stamp), ..any }
            }
            Some((_, stamp)) => {
                Window { earliest: heard_until(stamp), latest: clock::micros(stamp.at), ..any }
            }
            None if self.may_lose => any,
            None => Window { missing_at: self.stamp.map_or(0, heard_until), ..any },
        }
    }
}

impl<'m> Judge<'m> {
    pub fn has_time(&self) -> bool {
        self.memo.clock.is_some()
    }

    /// From the next run on, this much is added to every deadline.
    pub fn with_slack(mut self, slack: Duration) -> Result<Judge<'m>> {
        self.slack = slack;
        self.rewind().map(|()| self)
    }

    pub fn slack(&self) -> Duration {
        self.slack
    }

    /// The latest time that it has been told.
    pub fn now(&self) -> Duration {
        clock::duration(self.memo.watch.now)
    }

    /// Tells it the time of the next event, or that none has come until then. Only a model with time needs that.
    pub fn at(&mut self, stamp: Timestamp) -> Result<()> {
        if !self.has_time() || self.verdict != Verdict::Pass || self.memo.watch.stamp == Some(stamp) {
            return Ok(());
        }
        if self.memo.watch.stamp.is_none() && self.memo.watch.is_open != stamp.since.is_some() {
            self.memo.watch.is_open = stamp.since.is_some();
            self.rewind()?;
        }
        self.clear_memo();
        self.estimates = Default::default();
        let watch = &mut self.memo.watch;
        (watch.stamp, watch.now) = (Some(stamp), watch.now.max(clock::micros(stamp.at)));
        Ok(())
    }

    /// The system has been held up for this long, so no deadline of this run is missed by as much.
    pub(super) fn excuse_pause(&mut self, length: Duration) {
        self.memo.watch.slack = (self.memo.watch.slack + clock::micros(length)).min(LATEST);
    }

    /// The state in which a run begins in `state`, with the clock set back.
    pub(super) fn timed_start(&mut self, state: &State) -> State {
        let Some(clock) = self.memo.clock else { return state.clone() };
        let (is_open, slack) = (self.memo.watch.is_open, clock::micros(self.slack));
        self.memo.watch = Watch { stamp: None, now: 0, slack, may_lose: self.expects_losses, is_open };
        clock.start(state, is_open)
    }

    pub(super) fn require_stamp(&self) -> Result<()> {
        match self.memo.watch.stamp {
            None if self.has_time() => {
                Err(Error::new("the model has time, so each event needs its time stamp"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn require_queued(&self) -> Result<()> {
        let error = || {
            Diagnostic::error(format!(
                "a model with time is only judged under `queued`, and not under `{}`",
                self.assumption
            ))
        };
        if self.has_time() && self.assumption != crate::Assumption::Queued {
            Err(error().into())
        } else {
            Ok(())
        }
    }

    /// A definite state that `state` may be now.
    pub(super) fn estimate(&self, state: &State, side: Side) -> State {
        self.memo.estimate(state, side)
    }

    /// One state in which the system may be listening now, with each of its times at this end of what is possible.
    pub fn likely_state(&mut self, side: Side) -> Result<Option<State>> {
        let mut found = None;
        self.look_ahead(|memo, reading, _, _| {
            if found.is_none()
                && reading.unread() == 0
                && reading.is_current()
                && memo.is_named(reading.state)
            {
                found = Some(memo.estimate(memo.state(reading.state), side));
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// The deadlines that may be pending now.
    pub fn deadlines(&mut self) -> Result<Vec<Deadline>> {
        let (Some(clock), mut found) = (self.memo.clock, Vec::new()) else { return Ok(Vec::new()) };
        let now = self.memo.watch.now;
        self.look_ahead(|memo, reading, _, _| {
            let earliest = if memo.is_named(reading.state) { now } else { 0 };
            let window = Window { earliest, latest: now, missing_at: 0, slack: LATEST };
            clock.deadlines(&clock.within(memo.state(reading.state), window)).map(|own| found.extend(own))
        })?;
        Ok(found)
    }

    /// Joins the readings that differ only in their constraints, where that loses nothing.
    pub(super) fn join_readings(&mut self) {
        let Some(clock) = self.memo.clock.filter(|_| self.readings() > 1) else { return };
        let mut groups: IndexMap<_, Vec<(Reading, Trail, State)>, FxBuildHasher> = IndexMap::default();
        for (reading, mut trail) in std::mem::take(&mut self.position.readings) {
            let mut state = self.memo.state(reading.state).clone();
            let group =
                groups.entry((clock.outline(&state), Reading { state: 0, ..reading.clone() })).or_default();
            let union = |group: &[(Reading, Trail, State)], state: &State| {
                group
                    .iter()
                    .enumerate()
                    .rev()
                    .take(RIVALS)
                    .find_map(|(at, own)| Some((at, clock.join(&own.2, state)?)))
            };
            while let Some((at, joined)) = union(group, &state) {
                trail.extend(group.remove(at).1);
                state = joined;
            }
            trail.sort_unstable();
            trail.dedup();
            group.push((reading, trail, state));
        }
        for (reading, trail, state) in groups.into_values().flatten() {
            let state = self.memo.number_like(state, reading.state);
            self.position.readings.push((Reading { state, ..reading }, trail));
        }
    }

    /// Fails unless some reading can get to the time of the last event without missing a deadline.
    pub(super) fn keep_deadlines(&mut self) -> Result<Verdict> {
        let watch = self.memo.watch;
        let Some((clock, stamp)) = self.memo.clock.zip(watch.stamp) else { return Ok(Verdict::Pass) };
        let window = Window {
            earliest: clock::micros(stamp.heard_until()),
            latest: watch.now,
            missing_at: 0,
            slack: watch.slack,
        };
        self.search
            .restart(self.position.readings.iter().map(|(reading, _)| (reading.clone(), Trail::new())));
        let mut moves = Vec::new();
        while let Some((_, reading)) = self.search.pop() {
            let (state, is_named) = (self.memo.state(reading.state), self.memo.is_named(reading.state));
            if reading.is_current() && is_named && clock.may_idle(&clock.within(state, window))? {
                return Ok(Verdict::Pass);
            }
            self.known_moves(&reading, &mut moves)?;
            // What a lost channel or a sample has hidden may have been the step that was due.
            if self.guessed_moves(&reading, &mut moves)?
                || !self.position.traffic.losses.is_empty()
                || reading.is_current() && !is_named && moves.is_empty()
            {
                return Ok(Verdict::Pass);
            }
            moves.drain(..).for_each(|(via, step)| {
                _ = self.search.add(reading.moved(via, step.target), Trail::new(), true)
            });
            self.check_limit()?;
        }
        Ok(Verdict::Fail)
    }
}
