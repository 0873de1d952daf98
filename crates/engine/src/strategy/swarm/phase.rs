//! The phases of a swarm, and the mix of values in each.

use rand::Rng;
use sparring_model::chooser::Mix;
use sparring_model::{ActionId, Chooser};

use crate::strategy::ledger::MODEST;

/// The sizes of the first campaigns, each a little past a power of two. Later ones are drawn from all.
const CAMPAIGNS: [(Shape, usize); 11] = [
    (Shape::Grow, 20),
    (Shape::Grow, 140),
    (Shape::Churn, 160),
    (Shape::Grow, 280),
    (Shape::Hammer, 270),
    (Shape::Grow, 540),
    (Shape::Churn, 600),
    (Shape::Grow, 70),
    (Shape::Grow, 1_060),
    (Shape::Hammer, 1_060),
    (Shape::Grow, 280),
];

#[derive(Clone, Copy)]
enum Shape {
    Grow,
    Churn,
    Hammer,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    /// Plain values, and each transition as its weight says.
    Plain,
    /// Some of the actions, and errands after those that store something.
    Roam,
    /// The same, but nothing that wipes out a collection.
    Linger,
    /// Adds items.
    Fill,
    /// Reads each of those back.
    Audit,
    /// Adds and removes items in turn.
    Churn,
    /// Removes items until none is left.
    Drain,
    /// Changes one thing again and again.
    Hammer,
}

#[derive(Clone, Copy, Debug)]
pub struct Phase {
    pub work: Work,
    /// The most inputs that are left of it, without its errands.
    pub left: usize,
}

/// What the phases of one campaign work on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Target {
    pub action: Option<ActionId>,
    /// The variables that the action has changed.
    pub variables: u64,
    /// The visits of the fill.
    pub first: usize,
    pub end: usize,
    /// Whether all goes under one key, into the collection that is there.
    pub is_pinned: bool,
    /// Whether items are removed in the order in which they came, in the reverse, or else at random.
    pub is_oldest_first: Option<bool>,
    /// The inputs of the present phase, and those that could not be found since the last that could.
    pub done: usize,
    pub misses: usize,
}

/// The phases of the campaign with this number.
pub fn campaign(number: usize, chooser: &mut Chooser) -> Vec<Phase> {
    let drawn = CAMPAIGNS[chooser.random.random_range(0..CAMPAIGNS.len())];
    let (shape, size) = CAMPAIGNS.get(number).copied().unwrap_or(drawn);
    let phases = match shape {
        Shape::Grow => {
            let drained = if size < 300 || chooser.chance(0.6) { 3 * size + 200 } else { size / 8 };
            let lingers = (Work::Linger, 10 + size / 16);
            vec![(Work::Fill, size), (Work::Audit, size), lingers, (Work::Drain, drained), (Work::Linger, 10)]
        }
        Shape::Churn => {
            vec![(Work::Fill, chooser.random.random_range(2..20)), (Work::Churn, size), (Work::Linger, 10)]
        }
        Shape::Hammer => vec![(Work::Hammer, size), (Work::Linger, 5)],
    };
    phases.into_iter().map(|(work, left)| Phase { work, left }).collect()
}

/// `largest` is `None` where all values are to be plain.
pub fn mix(work: Work, largest: Option<u64>, chooser: &mut Chooser) -> Mix {
    let mut any = |choices: &[f64]| choices[chooser.random.random_range(0..choices.len())];
    let (reuse, hard, longest) = match work {
        Work::Roam | Work::Linger => (
            any(&[0.1, 0.3, 0.3, 0.6]),
            any(&[0.0, 0.3, 0.6, 0.6, 0.9, 0.9, 0.9, 1.0, 1.0, 1.0]),
            any(&[300.0, 1e5, 1e5, 1e5]),
        ),
        Work::Drain | Work::Audit => (0.9, 0.5, 300.0),
        Work::Hammer => (0.1, any(&[0.1, 0.5, 0.9]), any(&[300.0, 5e3])),
        _ => (any(&[0.0, 0.1]), any(&[0.1, 0.5, 0.5, 0.8]), any(&[300.0, 5e3])),
    };
    let twins = any(&[0.1, 0.3, 0.5]);
    let Some(largest) = largest else { return Mix { reuse, largest: MODEST, ..Mix::FRESH } };
    let width = if matches!(work, Work::Roam | Work::Linger) {
        any(&[34.0, 54.0, 64.0, 64.0])
    } else {
        any(&[34.0, 54.0])
    };
    Mix {
        reuse,
        twins: if hard > 0.0 { twins } else { 0.0 },
        hard,
        families: if chooser.chance(0.4) { !0 } else { chooser.random.random() },
        largest: largest.min(u64::MAX >> (64 - width as u32)),
        longest: longest as usize,
    }
}
