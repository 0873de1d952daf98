//! Learns when the system tends to speak, so that an input can be timed to cross that output.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use rand::{Rng, SeedableRng};
use sparring_model::Random;

const REMEMBERED: usize = 8;

pub struct OutputTiming {
    random: Random,
    /// By location: the latest delays from the last event to an output that nothing asked for.
    delays: HashMap<u32, VecDeque<Duration>>,
}

impl OutputTiming {
    pub fn new(seed: u64) -> OutputTiming {
        OutputTiming { random: Random::seed_from_u64(seed ^ 0xA1A1), delays: HashMap::new() }
    }

    pub fn learn(&mut self, location: u32, delay: Duration) {
        let delays = self.delays.entry(location).or_default();
        delays.push_front(delay);
        delays.truncate(REMEMBERED);
    }

    /// A pause that ends anywhere before the expected output, and often just before it.
    /// For a new location it is `first`, which gives the output one chance to show its timing.
    pub fn pause(&mut self, location: u32, first: Duration) -> Duration {
        let Some(delays) = self.delays.get(&location) else {
            self.delays.insert(location, VecDeque::new());
            return first;
        };
        if delays.is_empty() {
            return Duration::ZERO;
        }
        let delay = delays[self.random.random_range(0..delays.len())];
        self.part_of(delay)
    }

    /// A pause that ends anywhere in `delay`, and often near its end.
    pub fn part_of(&mut self, delay: Duration) -> Duration {
        // The width of the window that a bug needs is unknown, so every scale gets its share.
        let scale =
            if self.random.random_bool(0.4) { 1.0 } else { 0.5f64.powi(self.random.random_range(1..7)) };
        delay.mul_f64(1.0 - scale * self.random.random::<f64>())
    }

    /// A variation on a recorded pause, for another try at a race.
    pub fn vary(&mut self, location: u32, pause: Duration) -> Duration {
        match self.random.random_range(0..4) {
            0 => pause,
            1 => Duration::ZERO,
            2 if self.delays.get(&location).is_some_and(|delays| !delays.is_empty()) => {
                self.pause(location, pause)
            }
            _ => pause.mul_f64(self.random.random_range(0.6..1.2)),
        }
    }
}
