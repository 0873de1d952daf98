//! Keeps the distances in time between the lines of a script, for a model with time.

use std::time::Duration;

use sparring_model::model::clock::{self, Micros};

use super::Line;

/// A replay that is later than this takes all that follows along. Less would add up over a long run.
const TOLERANCE: Micros = 2_000;

#[derive(Default)]
pub struct Pace {
    /// How much later than in the recorded run everything is.
    offset: Option<Micros>,
}

impl Pace {
    /// When something is due that was recorded at `at`. `None` if that is now.
    pub fn due(&self, at: Duration, now: Duration) -> Option<Duration> {
        Some(clock::duration(clock::micros(at) + self.offset?)).filter(|due| *due > now)
    }

    /// The wait before the first line of a run is kept, since a model may count from its start.
    pub fn before(&mut self, line: &Line, now: Duration) -> Option<Duration> {
        self.offset = self.offset.or(line.opens_run.then_some(0));
        self.due(line.at?, now)
    }

    /// Notes that what was recorded at `at` has happened by `now`.
    pub fn note(&mut self, at: Duration, now: Duration) {
        let offset = clock::micros(now) - clock::micros(at);
        if self.offset.is_none_or(|own| offset > own + TOLERANCE) {
            self.offset = Some(offset);
        }
    }
}
