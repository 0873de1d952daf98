//! What a session does for a model with time: it notes when it last found nothing to read, and it waits.

use std::time::{Duration, Instant};

use sparring_engine::strategy::Strategy;
use sparring_io::Result;
use sparring_model::model::clock::{self, Timestamp};

use super::session::{Progress, Session};
use crate::adapter::{Arrival, Wait};

/// A wait is cut into pieces this long, since only one that ends empty shows that an output is late.
const SLICE: Duration = Duration::from_millis(2);
/// A long wait returns this often, to see whether the test is over.
const STRETCH: Duration = Duration::from_millis(100);

impl Session<'_> {
    /// Tells the judge that no event has come from `since` until now.
    pub(super) fn tell_time(&mut self, since: Duration) -> Result<()> {
        if self.judge.has_time() {
            self.judge.at(Timestamp { at: self.now(), since: Some(since) })?;
        }
        Ok(())
    }

    /// No deadline counts until the system, if it is starting, has caught up with its inputs.
    pub(super) fn cool_down(&mut self, is_starting: bool) {
        (self.is_warm, self.was_loading) = (false, is_starting);
    }

    /// The first arrival within `timeout`.
    pub(super) fn keep_watch(&mut self, timeout: Duration) -> Result<Arrival> {
        if self.adapter.is_simulated() {
            let arrival = self.adapter.receive(Wait::For(timeout))?;
            self.heard_until = if timeout.is_zero() { self.heard_until } else { self.now() };
            return Ok(arrival);
        }
        // The time that a system takes to start counts against no input that was sent meanwhile.
        self.is_warm = self.is_warm
            || self.loading_until().is_none() && (!self.was_loading || self.judge.unanswered()? == 0);
        let end = self.now().saturating_add(timeout);
        loop {
            let before = self.now();
            let slice = end.saturating_sub(before).min(SLICE);
            let arrival = self.adapter.receive(Wait::For(slice))?;
            if arrival != Arrival::Nothing {
                return Ok(arrival);
            }
            // The tester may have been held up since it looked.
            if self.is_warm {
                self.heard_until = self.now().min(before + slice);
            }
            if before + slice >= end {
                return Ok(arrival);
            }
        }
    }

    /// Records an output if one comes before `until`. If none does, that is no silence.
    pub(super) fn wait_until(&mut self, until: Duration, strategy: &mut dyn Strategy) -> Result<Progress> {
        let mut heard = None;
        while heard.is_none() && self.now() < until && self.deadline.is_none_or(|own| Instant::now() < own) {
            let left = until.saturating_sub(self.now());
            heard =
                self.listen(if self.adapter.is_simulated() { left } else { left.min(STRETCH) }, strategy)?;
        }
        // What has only just come due has all its patience.
        self.waiting_since = self.waiting_since.map(|_| self.now());
        Ok(heard.unwrap_or(Progress::Going))
    }

    /// When the last pending deadline is surely missed. The tester's patience lasts until then.
    pub(super) fn last_deadline(&mut self) -> Result<Option<Duration>> {
        let due = self.judge.deadlines()?.iter().map(|own| own.due).max();
        Ok(due.map(|due| clock::duration(due) + self.judge.slack() + SLICE))
    }
}
