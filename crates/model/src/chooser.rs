//! The seeded source of a tester's choices, and its memory of values.

use std::collections::VecDeque;

use rand::{Rng, SeedableRng};

use crate::action::Action;
use crate::value::Value;

/// Gives the same numbers on every platform.
pub type Random = rand_chacha::ChaCha8Rng;

const REMEMBERED: usize = 32;

#[derive(Clone)]
pub struct Chooser {
    pub random: Random,
    /// A transition with at most this many candidate arguments is listed in full.
    pub list_up_to: usize,
    /// How many actions to draw from a transition that is not.
    pub samples: usize,
    seen: VecDeque<Value>,
}

impl Chooser {
    pub fn new(seed: u64, list_up_to: usize, samples: usize) -> Chooser {
        Chooser { random: Random::seed_from_u64(seed), list_up_to, samples, seen: VecDeque::new() }
    }

    /// Notes the ints and strings of `action`, so that later inputs can reuse them.
    pub fn remember(&mut self, action: &Action) {
        for arg in action.args() {
            arg.for_each_scalar(&mut |value| {
                let is_new = match value {
                    Value::Int(n) => !self.seen.iter().any(|old| matches!(old, Value::Int(own) if own == n)),
                    Value::Str(_) => !self.seen.contains(value),
                    _ => false,
                };
                if is_new {
                    self.seen.push_front(value.clone());
                    self.seen.truncate(REMEMBERED);
                }
            });
        }
    }

    /// The latest first.
    pub fn seen(&self) -> impl Iterator<Item = &Value> {
        self.seen.iter()
    }

    pub fn forget(&mut self) {
        self.seen.clear();
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.random.random_bool(probability)
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        (!items.is_empty()).then(|| &items[self.random.random_range(0..items.len())])
    }

    /// Picks in proportion to `weight`.
    pub fn pick_weighted<'a, T>(&mut self, items: &'a [T], weight: impl Fn(&T) -> f64) -> Option<&'a T> {
        let mut left = self.random.random::<f64>() * items.iter().map(&weight).sum::<f64>();
        let chosen = items.iter().find(|item| {
            left -= weight(item);
            left < 0.0
        });
        chosen.or(items.last())
    }
}
