//! Sets of values, as a guard leaves them for one name.

use sparring_model::types::Type;
use sparring_model::value::{FEW, Value};

use super::builtins::size;
use super::sieve::{Interval, Sieve, member, rank};

/// Every int that a type can hold, and the [`ordinal`] of every finite float.
pub const WHOLE: Interval = (i64::MIN as i128, u64::MAX as i128);

/// The finite floats, by their ordinals.
pub const FINITE: Interval = (-(f64::MAX.to_bits() as i128), f64::MAX.to_bits() as i128);

/// Numbers the floats in their order, with both zeros at 0. An int is its own ordinal.
pub fn ordinal(number: &Value) -> Option<i128> {
    let Value::Float(x) = number else { return number.as_int() };
    Some(i128::from(x.0.abs().to_bits()) * if x.0 < 0.0 { -1 } else { 1 })
}

/// The inverse of [`ordinal`].
pub fn float_at(ordinal: i128) -> f64 {
    f64::from_bits(ordinal.unsigned_abs() as u64).copysign(ordinal as f64)
}

#[derive(Clone, Debug, PartialEq)]
pub enum Domain {
    /// Every value of the type.
    All,
    /// Numbers by their [`ordinal`]: intervals that are sorted and disjoint.
    Ints(Vec<Interval>),
    /// Sorted.
    Among(Vec<Value>),
    /// More than [`FEW`] ints, which depend on a large set or map.
    Sieved(Sieve),
    /// What a large set or map holds, where that is not ints.
    Members(Value),
}

impl Domain {
    pub const EMPTY: Domain = Domain::Among(Vec::new());

    pub fn between(low: i128, high: i128) -> Domain {
        let (low, high) = (low.max(WHOLE.0), high.min(WHOLE.1));
        if low <= high { Domain::Ints(vec![(low, high)]) } else { Domain::EMPTY }
    }

    /// Numbers become intervals if `is_number` says that the name cannot be anything else.
    pub fn among(values: Vec<Value>, is_number: bool) -> Domain {
        if !is_number {
            return Domain::Among(Value::set(values).items().to_vec());
        }
        let points = values.iter().filter_map(ordinal).filter(|n| (WHOLE.0..=WHOLE.1).contains(n));
        match points.map(|n| (n, n)).collect::<Vec<_>>() {
            points if points.is_empty() => Domain::EMPTY,
            points => Domain::Ints(points).or(Domain::Ints(Vec::new())),
        }
    }

    /// At least the members of a collection, or if `wanted` is false the other values.
    pub fn of_collection(collection: Value, wanted: bool, ty: &Type) -> Domain {
        let is_number = matches!(ty, Type::Int(..) | Type::Float);
        match (member(&collection, FEW), ty) {
            (Some(Value::Int(_) | Value::Big(_)), Type::Int(..)) if !is_null(member(&collection, 0)) => {
                Domain::Sieved(Sieve { within: vec![WHOLE], collection, members: wanted })
            }
            (Some(_), _) if !wanted => Domain::All,
            (Some(_), _) if !is_number => Domain::Members(collection),
            _ if wanted => Domain::among(collection.items().to_vec(), is_number),
            _ if is_number => Domain::among(collection.items().to_vec(), true).complement(),
            _ => Domain::All,
        }
    }

    /// The same values without a collection behind them. This takes time for each.
    pub fn listed(self) -> Domain {
        match self {
            Domain::Sieved(sieve) => {
                let stretches: Vec<_> = sieve.stretches(WHOLE.0).collect();
                if stretches.is_empty() {
                    Domain::EMPTY
                } else {
                    Domain::Ints(stretches).or(Domain::Ints(Vec::new()))
                }
            }
            Domain::Members(collection) => Domain::Among(collection.items().to_vec()),
            other => other,
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Domain::EMPTY
    }

    pub fn and(self, other: Domain) -> Domain {
        match (self, other) {
            (Domain::All, other) | (other, Domain::All) => other,
            (Domain::Ints(a), Domain::Ints(b)) => {
                let overlaps = |&(low, high): &Interval| {
                    let first = b.partition_point(|other| other.1 < low);
                    b[first..]
                        .iter()
                        .take_while(move |other| other.0 <= high)
                        .map(move |other| (low.max(other.0), high.min(other.1)))
                };
                let both: Vec<_> = a.iter().flat_map(overlaps).collect();
                if both.is_empty() { Domain::EMPTY } else { Domain::Ints(both) }
            }
            (Domain::Among(a), Domain::Among(b)) => {
                Domain::Among(a.into_iter().filter(|value| b.binary_search(value).is_ok()).collect())
            }
            (Domain::Sieved(mut sieve), ints @ Domain::Ints(_))
            | (ints @ Domain::Ints(_), Domain::Sieved(mut sieve)) => {
                let Domain::Ints(within) = Domain::Ints(sieve.within).and(ints) else { return Domain::EMPTY };
                sieve.within = within;
                if sieve.count() > FEW as u128 {
                    Domain::Sieved(sieve)
                } else {
                    Domain::Sieved(sieve).listed()
                }
            }
            (Domain::Members(collection), Domain::Among(mut values))
            | (Domain::Among(mut values), Domain::Members(collection)) => {
                values.retain(|value| rank(&collection, value).is_ok());
                Domain::Among(values)
            }
            (Domain::Sieved(a), Domain::Sieved(b)) => {
                let (small, large) = if size(&a.collection) <= size(&b.collection) { (a, b) } else { (b, a) };
                Domain::Sieved(small).listed().and(Domain::Sieved(large))
            }
            (Domain::Members(a), Domain::Members(b)) => {
                let (small, large) = if size(&a) <= size(&b) { (a, b) } else { (b, a) };
                Domain::Members(small).listed().and(Domain::Members(large))
            }
            _ => Domain::EMPTY,
        }
    }

    pub fn or(self, other: Domain) -> Domain {
        match (self, other) {
            (Domain::All, _) | (_, Domain::All) => Domain::All,
            (Domain::Among(none), other) | (other, Domain::Among(none))
                if none.is_empty() && matches!(other, Domain::Sieved(_) | Domain::Members(_)) =>
            {
                other
            }
            (large @ (Domain::Sieved(_) | Domain::Members(_)), other)
            | (other, large @ (Domain::Sieved(_) | Domain::Members(_))) => large.listed().or(other),
            (Domain::Ints(mut all), Domain::Ints(more)) => {
                all.extend(more);
                all.sort_unstable();
                all.dedup_by(|next, kept| {
                    let touches = next.0 <= kept.1 + 1;
                    if touches {
                        kept.1 = kept.1.max(next.1);
                    }
                    touches
                });
                Domain::Ints(all)
            }
            (Domain::Among(a), Domain::Among(b)) => Domain::among([a, b].concat(), false),
            (ints @ Domain::Ints(_), _) | (_, ints) => ints,
        }
    }

    fn complement(self) -> Domain {
        let Domain::Ints(intervals) = self else { return Domain::All };
        let starts = std::iter::once(i128::MIN).chain(intervals.iter().map(|(_, high)| high + 1));
        let ends = intervals.iter().map(|(low, _)| low - 1).chain([i128::MAX]);
        let gaps = starts.zip(ends).filter_map(|(low, high)| match Domain::between(low, high) {
            Domain::Ints(gap) => Some(gap[0]),
            _ => None,
        });
        Domain::Ints(gaps.collect()).and(Domain::between(i128::MIN, i128::MAX))
    }

    /// For a value of the right type.
    pub fn contains(&self, value: &Value) -> bool {
        let is_in = |intervals: &[Interval]| {
            ordinal(value).is_some_and(|n| {
                intervals
                    .get(intervals.partition_point(|(_, high)| *high < n))
                    .is_some_and(|(low, _)| *low <= n)
            })
        };
        match self {
            Domain::All => true,
            Domain::Ints(intervals) => is_in(intervals),
            Domain::Among(values) => values.binary_search(value).is_ok(),
            Domain::Sieved(sieve) => {
                is_in(&sieve.within) && rank(&sieve.collection, value).is_ok() == sieve.members
            }
            Domain::Members(collection) => rank(collection, value).is_ok(),
        }
    }

    /// Every value, if there are at most `most`.
    pub fn values(&self, ty: &Type, most: usize) -> Option<Vec<Value>> {
        match self {
            Domain::All => ty.values(most),
            Domain::Among(values) => (values.len() <= most).then(|| values.clone()),
            Domain::Members(collection) => (size(collection) <= most).then(|| collection.items().to_vec()),
            Domain::Sieved(sieve) => (sieve.count() <= most as u128).then(|| {
                sieve.stretches(WHOLE.0).flat_map(|(low, high)| low..=high).map(Value::int).collect()
            }),
            Domain::Ints(intervals) => {
                let size: u128 = intervals.iter().map(|(low, high)| high.abs_diff(*low) + 1).sum();
                let number = |n| if *ty == Type::Float { Value::float(float_at(n)) } else { Value::int(n) };
                (size <= most as u128)
                    .then(|| intervals.iter().flat_map(|&(low, high)| low..=high).map(number).collect())
            }
        }
    }
}

fn is_null(value: Option<&Value>) -> bool {
    matches!(value, Some(Value::Null))
}
