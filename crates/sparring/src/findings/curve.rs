//! Coverage over time, in bounded space.

use serde::{Deserialize, Serialize};

const POINTS: usize = 400;

/// How many transitions were covered after how many events.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Curve {
    /// Where it rose.
    pub points: Vec<(u64, usize)>,
    /// Each thinning doubles the least rise from one point to the next.
    thinnings: u32,
    pub end: (u64, usize),
}

impl Curve {
    pub fn note(&mut self, events: u64, covered: usize) {
        self.end = (events, covered);
        if covered >= self.points.last().map_or(0, |(_, last)| *last) + (1 << self.thinnings) {
            self.points.push(self.end);
        }
        if self.points.len() > POINTS {
            self.points = self.points.iter().copied().step_by(2).collect();
            self.thinnings += 1;
        }
    }
}

#[test]
fn a_long_rise_is_thinned_evenly_and_keeps_its_end() {
    let mut curve = Curve::default();
    (1..=1_000_001).for_each(|events| curve.note(events, events as usize / 2));
    assert!((POINTS / 2..=POINTS).contains(&curve.points.len()));
    assert!(curve.points.windows(2).all(|pair| pair[1].0 - pair[0].0 < 10_000));
    assert_eq!(curve.end, (1_000_001, 500_000));
}
