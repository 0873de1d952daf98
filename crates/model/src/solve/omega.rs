//! Conjunctions of linear constraints over the integers: the Omega test (Pugh 1991), with values.
//!
//! It works on the coefficients alone, so its time does not depend on how wide the ranges are.

use std::collections::{BTreeMap, BTreeSet};

use rand::Rng;

use super::Answer;
use crate::chooser::Random;

pub type Values = BTreeMap<u32, i128>;

/// Coefficients stay below this, so that one more product cannot overflow.
const MOST: u128 = 1 << 62;

/// A sum of unknowns with coefficients, and a constant.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Linear {
    pub coefficients: BTreeMap<u32, i128>,
    pub constant: i128,
}

impl Linear {
    pub fn constant(constant: i128) -> Linear {
        Linear { constant, ..Linear::default() }
    }

    pub fn unknown(unknown: u32) -> Linear {
        Linear { coefficients: [(unknown, 1)].into(), constant: 0 }
    }

    /// `a * self + b * other`, unless that grows too large.
    pub fn combined(&self, a: i128, b: i128, other: &Linear) -> Option<Linear> {
        let mix = |own: i128, theirs: i128| own.checked_mul(a)?.checked_add(theirs.checked_mul(b)?);
        let mut sum =
            Linear::constant(mix(self.constant, other.constant).filter(|sum| sum.unsigned_abs() < 1 << 120)?);
        for unknown in self.coefficients.keys().chain(other.coefficients.keys()) {
            let coefficient =
                mix(self.of(*unknown), other.of(*unknown)).filter(|each| each.unsigned_abs() < MOST)?;
            sum.coefficients.extend((coefficient != 0).then_some((*unknown, coefficient)));
        }
        Some(sum)
    }

    pub fn plus(&self, constant: i128) -> Linear {
        Linear { constant: self.constant + constant, ..self.clone() }
    }

    pub fn negated(&self) -> Linear {
        Linear {
            coefficients: self.coefficients.iter().map(|(unknown, a)| (*unknown, -a)).collect(),
            constant: -self.constant,
        }
    }

    fn of(&self, unknown: u32) -> i128 {
        self.coefficients.get(&unknown).copied().unwrap_or(0)
    }

    /// An unknown without a value is free, and gets a small one now.
    pub fn value(&self, values: &mut Values, random: &mut Random) -> Option<i128> {
        self.coefficients.iter().try_fold(self.constant, |sum, (unknown, a)| {
            sum.checked_add(
                a.checked_mul(*values.entry(*unknown).or_insert_with(|| random.random_range(-2..10)))?,
            )
        })
    }

    /// Divided by the gcd of its coefficients and rounded down, and whether that was exact.
    fn reduced(mut self) -> (Linear, bool) {
        let gcd = |mut a: i128, mut b: i128| {
            while b != 0 {
                (a, b) = (b, a % b);
            }
            a.abs()
        };
        let divisor = self.coefficients.values().fold(0, |so_far, a| gcd(so_far, *a)).max(1);
        let is_exact = self.constant % divisor == 0;
        self.coefficients.values_mut().for_each(|a| *a /= divisor);
        (Linear { constant: self.constant.div_euclid(divisor), ..self }, is_exact)
    }
}

/// The least and the greatest value of some unknowns.
type Ends = BTreeMap<u32, [Option<i128>; 2]>;

/// Takes out the unknowns that have a range and nothing else, if they are many, as the parts of an unknown variant are.
/// Eliminating them one by one would take quadratic time.
fn set_apart(zeros: &[Linear], bounds: Vec<Linear>) -> (Ends, Vec<Linear>) {
    const MANY: usize = 64;
    if bounds.len() < MANY {
        return (Ends::new(), bounds);
    }
    let is_end = |bound: &Linear| bound.coefficients.values().map(|a| a.abs()).eq([1]);
    let tying = zeros.iter().chain(bounds.iter().filter(|bound| !is_end(bound)));
    let tied: BTreeSet<u32> = tying.flat_map(|each| each.coefficients.keys().copied()).collect();
    let (mut apart, mut rest) = (Ends::new(), Vec::new());
    for bound in bounds {
        match bound.coefficients.first_key_value().filter(|(unknown, _)| !tied.contains(unknown)) {
            Some((&unknown, &a)) => {
                let (end, known) =
                    (-a * bound.constant, &mut apart.entry(unknown).or_default()[usize::from(a < 0)]);
                *known = Some(known.map_or(end, |known| if a < 0 { known.min(end) } else { known.max(end) }));
            }
            None => rest.push(bound),
        }
    }
    (apart, rest)
}

pub struct Omega<'a> {
    pub random: &'a mut Random,
    /// How many more constraints it may look at.
    pub budget: usize,
}

impl Omega<'_> {
    /// Values for which each of `zeros` is 0, and none of `bounds` is negative.
    pub fn solve(&mut self, zeros: Vec<Linear>, bounds: Vec<Linear>) -> Answer<Values> {
        let (apart, bounds) = set_apart(&zeros, bounds);
        if apart.values().any(|ends| matches!(ends, [Some(low), Some(high)] if low > high)) {
            return Answer::None;
        }
        self.budget = self.budget.saturating_sub(apart.len());
        self.attempt(zeros, bounds).unwrap_or(Answer::Unknown).and_then(|mut values| {
            values.extend(apart.into_iter().map(|(unknown, [low, high])| (unknown, self.pick(low, high))));
            Answer::Found(values)
        })
    }

    /// `None` when it runs out of budget or of bits.
    fn attempt(&mut self, zeros: Vec<Linear>, bounds: Vec<Linear>) -> Option<Answer<Values>> {
        self.budget = self.budget.checked_sub(1 + zeros.len() + bounds.len())?;
        let mut equations = Vec::new();
        for (zero, is_exact) in zeros.into_iter().map(Linear::reduced) {
            match zero.coefficients.is_empty() {
                true if zero.constant == 0 => {}
                false if is_exact => equations.push(zero),
                _ => return Some(Answer::None),
            }
        }
        let mut tightest: BTreeMap<BTreeMap<u32, i128>, i128> = BTreeMap::new();
        for (bound, _) in bounds.into_iter().map(Linear::reduced) {
            tightest
                .entry(bound.coefficients)
                .and_modify(|known| *known = bound.constant.min(*known))
                .or_insert(bound.constant);
        }
        let mut bounds = Vec::new();
        for (coefficients, constant) in &tightest {
            let bound = Linear { coefficients: coefficients.clone(), constant: *constant };
            match tightest.get(&bound.negated().coefficients).map(|other| other + constant) {
                Some(..0) => return Some(Answer::None),
                _ if coefficients.is_empty() => {}
                Some(0) => equations.push(bound),
                _ => bounds.push(bound),
            }
        }
        if equations.is_empty() { self.project(bounds) } else { self.substitute(equations, bounds) }
    }

    /// Removes an unknown of the last equation, or shrinks its other coefficients as Euclid's algorithm does.
    fn substitute(&mut self, zeros: Vec<Linear>, bounds: Vec<Linear>) -> Option<Answer<Values>> {
        let equation = zeros.last()?;
        let (&unknown, &a) = equation.coefficients.iter().min_by_key(|(_, a)| a.abs())?;
        let quotients = equation
            .coefficients
            .iter()
            .map(|(other, b)| (*other, -(b / a)))
            .filter(|(other, b)| *b != 0 && (*other != unknown || a.abs() == 1));
        // The unknown becomes itself plus this.
        let shift = Linear { coefficients: quotients.collect(), constant: -(equation.constant / a) };
        let shifted = |all: &[Linear]| {
            all.iter().map(|each| each.combined(1, each.of(unknown), &shift)).collect::<Option<Vec<_>>>()
        };
        let mut values = match self.attempt(shifted(&zeros)?, shifted(&bounds)?)? {
            Answer::Found(values) => values,
            other => return Some(other),
        };
        let value = Linear::unknown(unknown).combined(1, 1, &shift)?.value(&mut values, self.random)?;
        values.insert(unknown, value);
        Some(Answer::Found(values))
    }

    /// Eliminates one unknown from inequalities, and then picks its value between its bounds.
    fn project(&mut self, bounds: Vec<Linear>) -> Option<Answer<Values>> {
        // By unknown: how many lower and upper bounds it has, and the largest coefficient among each.
        let mut sides: BTreeMap<u32, [(usize, i128); 2]> = BTreeMap::new();
        for (unknown, a) in bounds.iter().flat_map(|bound| &bound.coefficients) {
            let side = &mut sides.entry(*unknown).or_default()[usize::from(*a < 0)];
            *side = (side.0 + 1, side.1.max(a.abs()));
        }
        let cost = |[lower, upper]: &[(usize, i128); 2]| {
            (lower.1.min(upper.1) > 1, lower.0 * upper.0, lower.1.max(upper.1))
        };
        let Some((&unknown, &[_, (_, steepest)])) = sides.iter().min_by_key(|(_, sides)| cost(sides)) else {
            return Some(Answer::Found(Values::new()));
        };
        let with = |sign: i128| bounds.iter().filter(move |bound| bound.of(unknown).signum() == sign);
        // The real shadow holds every solution, and each point of the dark shadow has one above it.
        for is_dark in [false, true] {
            self.budget = self.budget.checked_sub(with(1).count() * with(-1).count())?;
            let pairs =
                with(1).flat_map(|lower| with(-1).map(move |upper| (lower, upper))).map(|(lower, upper)| {
                    let (a, b) = (lower.of(unknown), -upper.of(unknown));
                    Some(lower.combined(b, a, upper)?.plus(if is_dark { -(a - 1) * (b - 1) } else { 0 }))
                });
            let mut values = match self
                .attempt(Vec::new(), pairs.chain(with(0).cloned().map(Some)).collect::<Option<_>>()?)?
            {
                Answer::Found(values) => values,
                _ if is_dark => break,
                other => return Some(other),
            };
            values.insert(unknown, 0);
            let mut ends = |sign: i128| {
                with(sign)
                    .map(|bound| {
                        Some(bound.value(&mut values, self.random)?.div_euclid(bound.of(unknown).abs()))
                    })
                    .collect::<Option<Vec<_>>>()
            };
            let (low, high) = (ends(1)?.into_iter().map(|end| -end).max(), ends(-1)?.into_iter().min());
            if low.zip(high).is_none_or(|(low, high)| low <= high) {
                values.insert(unknown, self.pick(low, high));
                return Some(Answer::Found(values));
            }
        }
        // Any other solution lies close to a lower bound.
        for lower in with(1) {
            let a = lower.of(unknown);
            for offset in 0..=(a * steepest - a - steepest).div_euclid(steepest) {
                if let found @ Answer::Found(_) = self.attempt(vec![lower.plus(-offset)], bounds.clone())? {
                    return Some(found);
                }
            }
        }
        Some(Answer::None)
    }

    /// Mostly a bound, since that is where faults are.
    fn pick(&mut self, low: Option<i128>, high: Option<i128>) -> i128 {
        let step =
            if self.random.random_bool(0.5) { 0 } else { [3, 10, 100][self.random.random_range(0..3)] };
        let step = self.random.random_range(0..=step);
        match (low, high) {
            (Some(low), Some(high)) => {
                [low, high, self.random.random_range(low..=high)][self.random.random_range(0..3)]
            }
            (Some(low), None) => low + step,
            (None, high) => high.unwrap_or(0) - step,
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn setting_ranges_apart_changes_no_answer() {
        let (mut random, mut found) = (Random::seed_from_u64(1), 0);
        for _ in 0..60 {
            let mut bounds = Vec::new();
            for own in (0..40).map(Linear::unknown) {
                let (low, width) = (random.random_range(-5..5), random.random_range(-1..90));
                bounds.extend([own.plus(-low), own.negated().plus(low + width), own.plus(7)]);
            }
            let tie = Linear::unknown(0).combined(2, -3, &Linear::unknown(1)).unwrap();
            bounds.push(tie.plus(random.random_range(-99..0)));
            let mut omega = Omega { random: &mut random, budget: usize::MAX };
            let plain = omega.attempt(Vec::new(), bounds.clone()).unwrap();
            match omega.solve(Vec::new(), bounds.clone()) {
                Answer::Found(mut values) => {
                    assert!(bounds.iter().all(|bound| bound.value(&mut values, &mut random) >= Some(0)));
                    found += 1;
                }
                other => assert_eq!(other, plain),
            }
        }
        assert!((10..50).contains(&found), "{found}");
    }
}
