//! Where the tester cuts its writes.

use std::time::Duration;

use rand::SeedableRng;
use rand::seq::index::sample;
use sparring_model::diagnostic::clip;
use sparring_model::{ActionId, Random};

const MOST_CUTS: usize = 64;
/// For all but the first input of its name in a run.
const FEW_CUTS: usize = 3;

/// The cuts follow from the seed, the input's name and length, and how many of that name the run has had.
/// So a replay repeats them, and they stay when shrinking drops other inputs.
pub struct Splitter {
    seed: u64,
    /// Between two pieces.
    pub pause: Duration,
    /// By action.
    sent: Vec<u64>,
    last_cuts: Vec<usize>,
}

impl Splitter {
    pub fn new(seed: u64, pause: Duration) -> Splitter {
        Splitter { seed, pause, sent: Vec::new(), last_cuts: Vec::new() }
    }

    pub fn begin_run(&mut self) {
        self.sent.clear();
        self.last_cuts.clear();
    }

    pub fn remark(&self) -> Option<String> {
        let places: Vec<String> = self.last_cuts.iter().map(usize::to_string).collect();
        let places = clip(&places.join(", "), 60);
        (!places.is_empty()).then(|| format!("--split-writes has cut the last input at the offsets {places}"))
    }

    /// The end of each piece. The first input of a name is cut everywhere, so that a short run shows most faults.
    pub fn ends(&mut self, input: ActionId, length: usize) -> Vec<usize> {
        let (index, places) = (input.0 as usize, length.saturating_sub(1));
        self.sent.resize(self.sent.len().max(index + 1), 0);
        let earlier = self.sent[index];
        self.sent[index] += 1;
        let mut random =
            Random::seed_from_u64(self.seed ^ u64::from(input.0).rotate_right(24) ^ earlier << 8);
        let count = if earlier == 0 { MOST_CUTS } else { 1 + earlier as usize % FEW_CUTS };
        // A header is where most readers go wrong.
        let leading = if earlier == 0 { places.min(MOST_CUTS / 2) } else { 0 };
        let drawn = sample(&mut random, places - leading, count.min(places) - leading);
        let mut ends: Vec<usize> = (1..=leading).chain(drawn.iter().map(|at| leading + at + 1)).collect();
        ends.sort_unstable();
        self.last_cuts.clone_from(&ends);
        ends.push(length);
        ends
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn pieces_are_never_empty_and_every_place_gets_its_own_cut() {
        for length in [1, 2, 3, 20, 65, 66, 1_000] {
            let mut splitter = Splitter::new(7, Duration::ZERO);
            let all: Vec<_> = (0..900).map(|_| splitter.ends(ActionId(0), length)).collect();
            assert!(all.iter().all(|ends| ends[0] > 0 && ends.is_sorted_by(|a, b| a < b)));
            assert!(all.iter().all(|ends| ends.last() == Some(&length)));
            assert_eq!(all[0].len(), length.min(MOST_CUTS + 1));
            let single: BTreeSet<_> = all.iter().filter(|ends| ends.len() == 2).collect();
            assert!(length > 20 || single.len() == length - 1);
        }
    }

    #[test]
    fn other_inputs_and_earlier_runs_change_no_cut_and_the_seed_does() {
        let cuts = |splitter: &mut Splitter, others: u32| {
            splitter.begin_run();
            let mut next = |_| (1..=others).chain([0]).map(|id| splitter.ends(ActionId(id), 40)).last();
            (0..9).map(&mut next).collect::<Vec<_>>()
        };
        let mut splitter = Splitter::new(1, Duration::ZERO);
        assert_eq!(cuts(&mut splitter, 3), cuts(&mut splitter, 0));
        assert_ne!(cuts(&mut splitter, 0), cuts(&mut Splitter::new(2, Duration::ZERO), 0));
    }
}
