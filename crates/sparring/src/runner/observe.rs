//! Waits for an output until its absence counts as silence.

use sparring_engine::strategy::Strategy;
use sparring_io::Result;
use sparring_model::Event;

use super::session::{Cause, MAX_BACKLOG, Progress, Session};
use crate::adapter::{Activity, Arrival, Signs, Wait};
use crate::trace::Record;

impl Session<'_> {
    /// Waits for an output, and records `delta` if none comes.
    pub fn observe(&mut self, stretch: u32, strategy: &mut dyn Strategy) -> Result<Progress> {
        if let Some(progress) = self.endure(strategy)? {
            return Ok(progress);
        } else if let Some(progress) = self.audit(strategy)? {
            return Ok(progress);
        }
        let quiet = self.judge.quiet_after(self.waits.quiet)?;
        self.adapter.expect(&mut || Ok(self.judge.next_outputs()?))?;
        let patience = self.waits.patience(quiet);
        let buffered = self.adapter.receive(Wait::Buffered)?;
        if let Some(progress) = self.take(buffered, strategy)? {
            return Ok(progress);
        }
        let asked = self.now();
        let (mut since, mut was_behind, mut begun) = (asked, false, 0);
        let mut wait = quiet.saturating_mul(stretch).min(patience);
        loop {
            if let Some(progress) = self.listen_until(since + wait, strategy)? {
                return Ok(progress);
            }
            let (now, Signs { activity, midway }) = (self.now(), self.adapter.signs());
            let backlog = self.busy_until.saturating_sub(since + quiet).min(MAX_BACKLOG);
            self.tell_time(since)?;
            let is_behind = match activity {
                Activity::Starting => now < (self.upsets.crashed_at + self.waits.start).max(asked + patience),
                Activity::Behind => now < asked + patience,
                _ => false,
            };
            // Silence only begins once the system has read its input.
            if std::mem::replace(&mut was_behind, is_behind) && activity == Activity::None || is_behind {
                since = now;
            } else if midway > 0
                && std::mem::replace(&mut begun, midway) != midway
                && now < asked + MAX_BACKLOG
            {
                // A message that is still growing is no silence.
                (since, wait) = (now, patience);
            } else if wait < patience + backlog && !self.judge.allows_silence()? {
                wait = patience + backlog;
            } else if let Some(until) = self.loading_until()
                && !self.judge.allows_silence()?
            {
                wait = until.saturating_sub(since);
            } else if let Some(due) = self.last_deadline()?.filter(|due| *due > since + wait)
                && !self.judge.allows_silence()?
            {
                wait = due - since;
            } else {
                break;
            }
        }
        let now = self.now();
        if self.adapter.is_tolerant()
            && !self.judge.allows_silence()?
            && let Some(progress) = self.excuse_silence(strategy)?
        {
            return Ok(progress);
        }
        if let Arrival::Message(message) = self.adapter.receive(Wait::Silence)? {
            return self.record(
                Record { bytes: message.bytes, ..Record::new(Event::Output(message.actions), now) },
                strategy,
            );
        }
        self.tell_time(since)?;
        let is_allowed = self.judge.allows_silence()?;
        if !is_allowed || self.has_unread() {
            self.stop_waiting_for_start();
        }
        if is_allowed && self.has_unread() {
            let cause = format!("the system has not read its input for {}", crate::text::time(now - asked));
            return Ok(self.give_up(Cause::Owed(cause)));
        }
        self.note_doubt()?;
        let firm =
            self.waits.is_firm(wait, quiet) && now >= self.busy_until && self.loading_until().is_none();
        let since = self.judge.has_time().then_some(since);
        self.record(Record { firm, since, ..Record::new(Event::Delta, now) }, strategy)
    }
}
