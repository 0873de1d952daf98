//! Injects faults, and bears with a cluster of which one node may be away.
//!
//! There a request that is not answered in time is given up and recorded as `lost`. It is never taken for silence.

use std::sync::Arc;
use std::time::Duration;

use sparring_engine::strategy::{Strategy, Timing};
use sparring_io::Result;
use sparring_model::action::fault::Node;
use sparring_model::{ChannelId, Event, Fault};

use super::session::{Cause, Progress, Session};
use crate::adapter::Readiness;
use crate::trace::Record;

/// A channel on which all is lost for this many times the time to start makes the test inconclusive.
const MOST_STARTS: u32 = 3;
const LEAST_MUTENESS: Duration = Duration::from_secs(5);

/// All times are those of the run.
#[derive(Default)]
pub(super) struct Upsets {
    /// When the system last crashed, and whether it has yet to be connected to, and to say anything.
    pub crashed_at: Duration,
    pub is_down: bool,
    pub is_unheard: bool,
    /// The nodes that are away, each with when it comes back.
    away: Vec<(Arc<Node>, Duration)>,
    /// By channel: since when it has waited for a reply, and since when all on it has been lost.
    waiting: Vec<Option<Duration>>,
    mute: Vec<Option<Duration>>,
    /// How long the last reply took, and the last recovery. These outlast a run.
    answer_time: Duration,
    recovery_time: Duration,
}

impl Upsets {
    pub fn begin_run(&mut self, channels: usize) {
        let (answer_time, recovery_time) = (self.answer_time, self.recovery_time);
        let (waiting, mute) = (vec![None; channels], vec![None; channels]);
        *self = Upsets { waiting, mute, answer_time, recovery_time, ..Upsets::default() };
    }
}

impl Session<'_> {
    /// Makes the judge ready for the losses of a replay of `records`. If it was not, it forgets this run.
    pub fn expect(&mut self, records: &[Record]) -> Result<()> {
        Ok(self.judge.expect(records.iter().map(|record| &record.event))?)
    }

    /// If an output arrives before the time has come, nothing is injected.
    pub(super) fn inject(
        &mut self,
        fault: Fault,
        timing: Timing,
        strategy: &mut dyn Strategy,
    ) -> Result<Progress> {
        let is_relapse = self.upsets.is_down && fault == Fault::Crash;
        let usual = if is_relapse { self.upsets.recovery_time } else { self.upsets.answer_time };
        let delay = match timing {
            Timing::AtOutput => self.timing.part_of(usual),
            Timing::AfterEvent(pause) if self.varies => self.timing.vary(self.judge.location(), pause),
            Timing::AfterEvent(pause) => pause,
            Timing::Now => Duration::ZERO,
        };
        if is_relapse {
            let due = self.last_event_at() + delay;
            std::thread::sleep(due.saturating_sub(self.now()).min(self.waits.start));
        } else {
            self.recover()?;
            if let Some(progress) = self.listen_through(delay, strategy)? {
                return Ok(progress);
            }
        }
        self.strike(fault, strategy)
    }

    /// Does it now, and records it.
    pub(super) fn strike(&mut self, mut fault: Fault, strategy: &mut dyn Strategy) -> Result<Progress> {
        let (at, raced) =
            (self.now(), !matches!(fault, Fault::Lost(_) | Fault::Back(_)) && self.judge.unanswered()? > 0);
        if let Fault::Pause(length) = &mut fault {
            // It is recorded as no shorter than it was, and should not grow with each replay.
            self.adapter.inject(&Fault::Pause(length.mul_f64(0.9)))?;
            *length =
                Duration::from_millis((self.now() - at).max(*length).as_micros().div_ceil(1_000) as u64);
        } else {
            self.adapter.inject(&fault)?;
        }
        let now = self.now();
        match &fault {
            Fault::Crash => {
                self.upsets.begin_run(self.upsets.waiting.len());
                (self.upsets.crashed_at, self.upsets.is_unheard) = (now, true);
                self.cool_down(true);
                self.upsets.is_down = self.adapter.needs_recovery();
                (self.busy_until, self.arriving_until, self.waiting_since, self.overdue_since) =
                    Default::default();
            }
            Fault::Cut(channel) | Fault::Lost(channel) => {
                self.upsets.waiting[*channel] = None;
                self.upsets.mute[*channel] =
                    self.upsets.mute[*channel].or(Some(now).filter(|_| fault == Fault::Lost(*channel)));
                self.doubtful_until = now + self.waits.patience(self.waits.quiet);
            }
            Fault::Pause(length) => {
                let times = self.upsets.waiting.iter_mut().flatten().chain(&mut self.waiting_since);
                times
                    .chain([&mut self.busy_until])
                    .for_each(|own| *own = (*own + *length).min(now.max(*own)));
                self.overdue_since = None;
            }
            Fault::Away(node, length) => self.upsets.away.push((node.clone(), now + *length)),
            Fault::Back(node) => self.upsets.away.retain(|(own, _)| own.name != node.name),
        }
        // Nothing that the system did before a crash may be later than its stamp.
        let at = if fault == Fault::Crash && self.judge.has_time() { now } else { at };
        self.record(Record { raced, ..Record::new(Event::Fault(fault), at) }, strategy)
    }

    /// Connects to a system that has crashed. Call it before a time is taken for anything else.
    pub(super) fn recover(&mut self) -> Result<()> {
        if std::mem::take(&mut self.upsets.is_down) && self.adapter.recover()? == Readiness::Loading {
            self.loading_since = Some(self.adapter.now());
        }
        Ok(())
    }

    /// Told of an input or an output that the judge has seen, and how long after the event before it came.
    pub(super) fn note_traffic(&mut self, event: &Event, at: Duration, took: Duration) {
        let (upsets, Some((_, action))) = (&mut self.upsets, event.action()) else { return };
        let channel = self.judge.model().alphabet().channel(action);
        if let Event::Input(_) = event {
            upsets.waiting[channel].get_or_insert(at);
            return;
        }
        (upsets.waiting[channel], upsets.mute[channel]) =
            ((!self.judge.is_idle(channel)).then_some(at), None);
        match std::mem::take(&mut upsets.is_unheard) {
            true => upsets.recovery_time = at.saturating_sub(upsets.crashed_at),
            false => upsets.answer_time = took.min(self.waits.quiet),
        }
    }

    /// Stands in for a wait for silence while a node is away or a reply is owed. `None` if neither is so.
    pub(super) fn endure(&mut self, strategy: &mut dyn Strategy) -> Result<Option<Progress>> {
        self.recover()?;
        if !self.adapter.is_tolerant() {
            // Where a node has died by itself, the others still come back.
            let node = self.upsets.away.first().map(|(node, _)| Fault::Back(node.clone()));
            return node.map(|back| self.strike(back, strategy)).transpose();
        }
        let (patience, loading) = (self.patience()?, self.loading_until().unwrap_or_default());
        let losses = self.upsets.waiting.iter().zip(0..);
        let loss = losses
            .filter_map(|(since, channel)| {
                Some(((*since)?.max(loading.saturating_sub(patience)) + patience, channel))
            })
            .min();
        let back = self.upsets.away.iter().min_by_key(|(_, until)| *until).cloned();
        let (due, fault) = match (loss, back) {
            (Some((due, channel)), back) if back.as_ref().is_none_or(|(_, until)| due < *until) => {
                (due, Fault::Lost(channel))
            }
            (_, Some((node, until))) => (until, Fault::Back(node)),
            (_, None) => return Ok(None),
        };
        // With no reply to wait for, the others have more to do than to sit out the outage.
        let until = if loss.is_none() { due.min(self.now() + self.waits.quiet) } else { due };
        if self.now() < due {
            return Ok(self.listen_until(until, strategy)?.or(Some(Progress::Going)));
        }
        match fault {
            Fault::Lost(channel) => self.lose(channel, strategy),
            back => self.strike(back, strategy),
        }
        .map(Some)
    }

    /// In place of a silence that would fail: gives up on a channel that owes something, unless that was just done.
    pub(super) fn excuse_silence(&mut self, strategy: &mut dyn Strategy) -> Result<Option<Progress>> {
        let losses = self.records.iter().rev().map_while(|own| own.event.fault()).filter_map(Fault::channel);
        let (lost, alphabet) = (Vec::from_iter(losses), self.judge.model().alphabet());
        let owing = self
            .judge
            .next_outputs()?
            .iter()
            .map(|own| alphabet.channel(own))
            .find(|own| !lost.contains(own));
        owing.map(|channel| self.lose(channel, strategy)).transpose()
    }

    pub(super) fn lose(&mut self, channel: ChannelId, strategy: &mut dyn Strategy) -> Result<Progress> {
        let progress = self.strike(Fault::Lost(channel), strategy)?;
        let muteness = self.upsets.mute[channel].map_or(Duration::ZERO, |since| self.now() - since);
        if progress == Progress::Going && muteness > LEAST_MUTENESS.max(MOST_STARTS * self.waits.start) {
            let (name, time) =
                (&self.judge.model().alphabet().channels()[channel], crate::text::time(muteness));
            return Ok(self
                .give_up(Cause::Owed(format!("every request on channel {name} has been lost for {time}"))));
        }
        Ok(progress)
    }
}
