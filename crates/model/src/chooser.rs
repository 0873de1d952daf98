//! The seeded source of a tester's choices, and its memory of values.

use std::collections::VecDeque;

use rand::{Rng, SeedableRng};

use crate::action::Action;
use crate::value::Value;

/// Gives the same numbers on every platform.
pub type Random = rand_chacha::ChaCha8Rng;

const REMEMBERED: usize = 32;

/// Bytes of data. With hundreds of keys or a long string, one question to a solver can take minutes.
pub const SOLVABLE_BULK: usize = 600;

/// Which values a chooser draws where the model leaves them open.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Palette {
    /// Plain values, and now and then a string that tests quoting.
    Modest,
    /// Short words and modest numbers, unless a guard asks for more.
    Plain,
    /// Also what breaks programs, as far as the wire can carry it.
    Mixed(Mix),
}

/// The chances of each way to come by a value. The rest are plain.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mix {
    /// That it is one which the model holds already.
    pub reuse: f64,
    /// That such a value is changed into a near twin.
    pub twins: f64,
    /// That a new value is hard.
    pub hard: f64,
    /// A bit for each family of hard values that is favoured.
    pub families: u32,
    /// The largest magnitude of a hard int, and the most bytes of a hard string.
    pub largest: u64,
    pub longest: usize,
}

impl Mix {
    /// Only new and plain values.
    pub const FRESH: Mix = Mix { reuse: 0.0, twins: 0.0, hard: 0.0, families: !0, largest: 0, longest: 0 };
}

/// Earlier actions that the next input is to be about.
#[derive(Clone, Debug)]
pub struct Focus {
    pub actions: Vec<Action>,
    /// For the values by which the model looks something up, and for the others.
    pub keys: Stance,
    pub others: Stance,
    /// Whether an argument that is a variant with values is the same variant as in the first action.
    pub keeps_variants: bool,
}

/// How a value is to relate to the one of its kind in a [`Focus`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stance {
    Free,
    Same,
    /// Only the first such value is the same.
    FirstSame,
    Twin,
    /// Of two strings, the first or the second gets a further piece on the side of the other. With this separator
    /// between them, both pairs then make one text.
    Seam {
        extends_first: bool,
        separator: &'static str,
    },
}

#[derive(Clone)]
pub struct Chooser {
    pub random: Random,
    /// A transition with at most this many candidate arguments is listed in full.
    pub list_up_to: usize,
    /// How many actions to draw from a transition that is not.
    pub samples: usize,
    pub palette: Palette,
    /// Only a mixed palette heeds it.
    pub focus: Option<Focus>,
    /// The work that has been done with it, where trying one candidate is 1. No clock is involved, so a strategy may
    /// budget by it.
    pub effort: u64,
    /// From this effort on, offers rest on a few samples, and no solver is asked.
    pub allowance: u64,
    /// Whether no solver is asked for an input whose guard reads more than [`SOLVABLE_BULK`].
    pub is_wary: bool,
    seen: VecDeque<Value>,
}

impl Chooser {
    pub fn new(seed: u64, list_up_to: usize, samples: usize) -> Chooser {
        let (random, palette) = (Random::seed_from_u64(seed), Palette::Modest);
        Chooser {
            random,
            list_up_to,
            samples,
            palette,
            focus: None,
            effort: 0,
            allowance: u64::MAX,
            is_wary: false,
            seen: VecDeque::new(),
        }
    }

    /// The same with [`Palette::Plain`].
    pub fn plain(self) -> Chooser {
        Chooser { palette: Palette::Plain, ..self }
    }

    /// Notes the numbers and strings of `action`, so that later inputs can reuse them.
    pub fn remember(&mut self, action: &Action) {
        for arg in action.args() {
            arg.for_each_scalar(&mut |value| {
                let is_new = match value {
                    Value::Int(n) => !self.seen.iter().any(|old| matches!(old, Value::Int(own) if own == n)),
                    Value::Str(_) | Value::Bytes(_) | Value::Float(_) | Value::Big(_) => {
                        !self.seen.contains(value)
                    }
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
