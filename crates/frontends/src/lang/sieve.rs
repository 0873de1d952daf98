//! The ints that are in a large set or map, or those that are not, counted and found without listing them.

use std::ops::Range;

use sparring_model::value::Value;

/// Inclusive bounds.
pub type Interval = (i128, i128);

#[derive(Clone, Debug, PartialEq)]
pub struct Sieve {
    /// Only ints in these can pass. Sorted and disjoint.
    pub within: Vec<Interval>,
    /// A set of ints, or a map with such keys.
    pub collection: Value,
    /// Whether its members pass, or the others.
    pub members: bool,
}

/// Where a set or map has `key`, or else where it would go.
pub fn rank(collection: &Value, key: &Value) -> Result<usize, usize> {
    match collection {
        Value::Set(items) => items.search(key),
        Value::Map(map) => map.search(key),
        _ => Err(0),
    }
}

/// The item of a set, or the key of a map, at a position.
pub fn member(collection: &Value, at: usize) -> Option<&Value> {
    match collection {
        Value::Set(items) => items.get(at),
        Value::Map(map) => map.entries().get(at).map(|[key, _]| key),
        _ => None,
    }
}

impl Sieve {
    /// Where the collection has its members that lie in an interval.
    fn positions(&self, (low, high): Interval) -> Range<usize> {
        let start = rank(&self.collection, &Value::int(low)).unwrap_or_else(|at| at);
        start..rank(&self.collection, &Value::int(high)).map_or_else(|at| at, |at| at + 1)
    }

    /// How many ints pass.
    pub fn count(&self) -> u128 {
        let count = |&(low, high): &Interval| {
            let held = self.positions((low, high)).len() as u128;
            if self.members { held } else { high.abs_diff(low) + 1 - held }
        };
        self.within.iter().map(count).sum()
    }

    /// The first stretch of ints in `interval` that pass, or a first part of it.
    fn first_in(&self, (low, high): Interval) -> Option<Interval> {
        let Range { start, end } = self.positions((low, high));
        let int_at = |at: usize| member(&self.collection, at)?.as_int().filter(|n| *n <= high);
        if self.members {
            return int_at(start).map(|n| (n, n));
        }
        // The members from `low` on have no gap for as long as each is as far from `low` as its position says.
        let follows = |ahead: usize| int_at(start + ahead).is_some_and(|n| n.abs_diff(low) == ahead as u128);
        let (mut run, mut most) = (0, end - start);
        while run < most {
            let middle = (run + most) / 2;
            if follows(middle) { run = middle + 1 } else { most = middle }
        }
        let first = Some(low + run as i128).filter(|first| *first <= high)?;
        Some((first, int_at(start + run).map_or(high, |next| next - 1)))
    }

    /// The stretches of ints from `start` on that pass, in order. Two may touch. Each takes logarithmic time.
    pub fn stretches(&self, start: i128) -> impl Iterator<Item = Interval> {
        self.within.iter().filter(move |(_, high)| start <= *high).flat_map(move |&(low, high)| {
            std::iter::successors(self.first_in((low.max(start), high)), move |&(_, end)| {
                (end < high).then(|| self.first_in((end + 1, high)))?
            })
        })
    }

    /// The member in `within` that has `skipped` others before it there.
    pub fn nth_member(&self, mut skipped: usize) -> Option<&Value> {
        let at = self.within.iter().find_map(|interval| {
            let mut positions = self.positions(*interval);
            let count = positions.len();
            positions.nth(skipped).or_else(|| (skipped -= count, None).1)
        });
        member(&self.collection, at?)
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use sparring_model::Random;

    use super::*;

    #[test]
    fn a_sieve_agrees_with_a_filter() {
        let mut random = Random::seed_from_u64(1);
        for round in 0..400 {
            let base = [0, i128::from(i64::MIN), i128::from(i64::MAX) - 99][round % 3];
            let density = [0.0, 0.3, 0.9, 1.0][round % 4];
            let held: Vec<i128> = (base..=base + 199).filter(|_| random.random_bool(density)).collect();
            let cut = base + random.random_range(1..150);
            let sieve = Sieve {
                within: vec![(base, cut), (cut + random.random_range(1..40), base + 199)],
                collection: Value::set(held.iter().copied().map(Value::int).collect()),
                members: random.random(),
            };
            let all = sieve.within.iter().flat_map(|&(low, high)| low..=high);
            let passing: Vec<i128> = all.filter(|n| held.contains(n) == sieve.members).collect();
            assert_eq!(sieve.count(), passing.len() as u128);
            let start = base + random.random_range(0..200);
            let found: Vec<i128> = sieve.stretches(start).flat_map(|(low, high)| low..=high).collect();
            assert_eq!(found, passing[passing.partition_point(|n| *n < start)..]);
            if sieve.members {
                let found = (0..).map_while(|skipped| sieve.nth_member(skipped).cloned());
                assert!(found.eq(passing.into_iter().map(Value::int)));
            }
        }
    }
}
