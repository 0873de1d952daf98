//! Narrows the values that one bound name can take under a guard.
//!
//! The result is a superset of the solutions, so an empty domain proves that there is none.

use sparring_model::types::Type;
use sparring_model::value::{FEW, Value};

use super::builtins::{Builtin, size};
use super::eval::Env;
use super::ir::{Binary, Expr, Op, Slot, Slots};
use super::sieve::{Sieve, member, rank};

#[derive(Clone, Debug, PartialEq)]
pub enum Domain {
    /// Every value of the type.
    All,
    /// Inclusive intervals, sorted and disjoint.
    Ints(Vec<(i64, i64)>),
    Among(Vec<Value>),
    /// More than [`FEW`] ints, which depend on a large set or map.
    Sieved(Sieve),
    /// What a large set or map holds, where that is not ints.
    Members(Value),
}

impl Domain {
    const EMPTY: Domain = Domain::Among(Vec::new());

    fn between(low: i128, high: i128) -> Domain {
        let (low, high) = (low.max(i64::MIN.into()), high.min(i64::MAX.into()));
        if low <= high { Domain::Ints(vec![(low as i64, high as i64)]) } else { Domain::EMPTY }
    }

    fn among(values: &[Value]) -> Domain {
        let points: Option<Vec<_>> = values
            .iter()
            .map(|value| if let Value::Int(n) = value { Some((*n, *n)) } else { None })
            .collect();
        match points {
            Some(points) if !points.is_empty() => Domain::Ints(points).or(Domain::Ints(Vec::new())),
            _ => Domain::Among(Value::set(values.to_vec()).items().to_vec()),
        }
    }

    /// The members of a collection, or if `wanted` is false the other values.
    fn of_collection(collection: Value, wanted: bool) -> Domain {
        match member(&collection, FEW) {
            Some(Value::Int(_)) => {
                Domain::Sieved(Sieve { within: vec![(i64::MIN, i64::MAX)], collection, members: wanted })
            }
            Some(_) if wanted => Domain::Members(collection),
            Some(_) => Domain::All,
            None if wanted => Domain::among(&collection.items().to_vec()),
            None => Domain::among(&collection.items().to_vec()).complement(),
        }
    }

    /// The same values without a collection behind them. This takes time for each.
    fn listed(self) -> Domain {
        match self {
            Domain::Sieved(sieve) => {
                let stretches: Vec<_> = sieve.stretches(i64::MIN).collect();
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

    fn and(self, other: Domain) -> Domain {
        match (self, other) {
            (Domain::All, other) | (other, Domain::All) => other,
            (Domain::Ints(a), Domain::Ints(b)) => {
                let overlaps = |&(low, high): &(i64, i64)| {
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

    fn or(self, other: Domain) -> Domain {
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
                    let touches = next.0 <= kept.1.saturating_add(1);
                    if touches {
                        kept.1 = kept.1.max(next.1);
                    }
                    touches
                });
                Domain::Ints(all)
            }
            (Domain::Among(a), Domain::Among(b)) => Domain::among(&[a, b].concat()),
            (ints @ Domain::Ints(_), _) | (_, ints) => ints,
        }
    }

    fn complement(self) -> Domain {
        let Domain::Ints(intervals) = self else { return Domain::All };
        let starts =
            std::iter::once(i128::MIN).chain(intervals.iter().map(|(_, high)| i128::from(*high) + 1));
        let ends = intervals.iter().map(|(low, _)| i128::from(*low) - 1).chain([i128::MAX]);
        let gaps = starts.zip(ends).filter_map(|(low, high)| match Domain::between(low, high) {
            Domain::Ints(gap) => Some(gap[0]),
            _ => None,
        });
        Domain::Ints(gaps.collect()).and(Domain::between(i128::MIN, i128::MAX))
    }

    /// Every value, if there are at most `most`.
    pub fn values(&self, ty: &Type, most: usize) -> Option<Vec<Value>> {
        match self {
            Domain::All => ty.values(most),
            Domain::Among(values) => (values.len() <= most).then(|| values.clone()),
            Domain::Members(collection) => (size(collection) <= most).then(|| collection.items().to_vec()),
            Domain::Sieved(sieve) => (sieve.count() <= most as u128).then(|| {
                sieve.stretches(i64::MIN).flat_map(|(low, high)| low..=high).map(Value::Int).collect()
            }),
            Domain::Ints(intervals) => {
                let size: u128 =
                    intervals.iter().map(|(low, high)| u128::from(high.abs_diff(*low)) + 1).sum();
                (size <= most as u128)
                    .then(|| intervals.iter().flat_map(|&(low, high)| low..=high).map(Value::Int).collect())
            }
        }
    }
}

/// Looks at a guard from the side of one name.
pub struct Narrowing<'a, 'e> {
    pub env: &'a mut Env<'e>,
    pub slot: Slot,
    /// The names without a value yet, `slot` among them.
    pub open: Slots,
}

impl Narrowing<'_, '_> {
    pub fn domain(&mut self, ty: &Type, guard: Option<&Expr>) -> Domain {
        let by_guard = guard.map_or(Domain::All, |guard| self.allowed(guard, true));
        let by_guard = match by_guard {
            Domain::Members(_) if ty.has_bounds() => by_guard.listed(),
            _ => by_guard,
        };
        match (ty, by_guard) {
            (Type::Int(low, high), by_guard) if *high <= i64::MAX.into() => {
                by_guard.and(Domain::Ints(vec![(*low as i64, *high as i64)]))
            }
            (Type::Int(..), _) => Domain::All,
            (_, Domain::Among(values)) => {
                Domain::Among(values.into_iter().filter(|value| ty.contains(value)).collect())
            }
            (_, other) => other,
        }
    }

    /// The value of an expression that needs no open name. An error counts as unknown here.
    pub fn known(&mut self, expr: &Expr) -> Option<Value> {
        (expr.reads & self.open == 0).then(|| self.env.eval(expr).ok())?
    }

    pub fn is_subject(&self, expr: &Expr) -> bool {
        matches!(expr.op, Op::Local(slot) if slot == self.slot)
    }

    /// The values for which `expr` may come out as `wanted`.
    fn allowed(&mut self, expr: &Expr, wanted: bool) -> Domain {
        if let Some(value) = self.known(expr) {
            return if value.is_true() == wanted { Domain::All } else { Domain::EMPTY };
        }
        match (&expr.op, &expr.args[..]) {
            (Op::Not, [inner]) => self.allowed(inner, !wanted),
            (Op::Binary(operator @ (Binary::And | Binary::Or)), [left, right]) => {
                let (left, right) = (self.allowed(left, wanted), self.allowed(right, wanted));
                if (*operator == Binary::And) == wanted { left.and(right) } else { left.or(right) }
            }
            (Op::Between, [n, low, high]) if wanted => {
                self.compared(Binary::Ge, n, low).and(self.compared(Binary::Le, n, high))
            }
            (Op::Between, [n, low, high]) => {
                self.compared(Binary::Lt, n, low).or(self.compared(Binary::Gt, n, high))
            }
            (Op::Binary(Binary::In), [item, collection])
            | (Op::Builtin(Builtin::Contains), [collection, item])
                if self.is_subject(item) =>
            {
                match self.known(collection) {
                    None | Some(Value::Str(_)) => Domain::All,
                    Some(collection) => Domain::of_collection(collection, wanted),
                }
            }
            (Op::Binary(operator), [left, right]) if operator.is_comparison() => {
                let opposites =
                    [(Binary::Eq, Binary::Ne), (Binary::Lt, Binary::Ge), (Binary::Gt, Binary::Le)];
                let opposite =
                    opposites.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).find(|(a, _)| a == operator);
                self.compared(opposite.filter(|_| !wanted).map_or(*operator, |(_, b)| b), left, right)
            }
            _ => Domain::All,
        }
    }

    fn compared(&mut self, operator: Binary, left: &Expr, right: &Expr) -> Domain {
        let Some((a, b)) = self.difference(left, right) else {
            let other =
                [(left, right), (right, left)].into_iter().find(|(subject, _)| self.is_subject(subject));
            let value = other.filter(|_| operator == Binary::Eq).and_then(|(_, other)| self.known(other));
            return value.map_or(Domain::All, |value| Domain::among(&[value]));
        };
        // The solutions of a·x + b ≤ 0.
        let at_most_zero = |a: i128, b: i128| match a.signum() {
            0 if b <= 0 => Domain::All,
            0 => Domain::EMPTY,
            1 => Domain::between(i128::MIN, (-b).div_euclid(a)),
            _ => Domain::between(-(-b).div_euclid(-a), i128::MAX),
        };
        match operator {
            Binary::Le => at_most_zero(a, b),
            Binary::Lt => at_most_zero(a, b + 1),
            Binary::Ge => at_most_zero(-a, -b),
            Binary::Gt => at_most_zero(-a, 1 - b),
            Binary::Eq => at_most_zero(a, b).and(at_most_zero(-a, -b)),
            _ => at_most_zero(a, b + 1).or(at_most_zero(-a, 1 - b)),
        }
    }

    /// `left - right` as a·x + b, if both are linear in this name alone.
    pub fn difference(&mut self, left: &Expr, right: &Expr) -> Option<(i128, i128)> {
        let ((a, b), (c, d)) = (self.linear(left)?, self.linear(right)?);
        Some((a - c, b - d))
    }

    fn linear(&mut self, expr: &Expr) -> Option<(i128, i128)> {
        if expr.reads & self.open == 0 {
            return if let Value::Int(n) = self.known(expr)? { Some((0, n.into())) } else { None };
        }
        let (a, b) = match (&expr.op, &expr.args[..]) {
            _ if self.is_subject(expr) => (1, 0),
            (Op::Binary(Binary::Sub), [left, right]) => self.difference(left, right)?,
            (Op::Binary(operator), [left, right]) => {
                match (operator, self.linear(left)?, self.linear(right)?) {
                    (Binary::Add, (a, b), (c, d)) => (a + c, b + d),
                    (Binary::Mul, (0, k), (a, b)) | (Binary::Mul, (a, b), (0, k)) => {
                        (a.checked_mul(k)?, b.checked_mul(k)?)
                    }
                    _ => return None,
                }
            }
            _ => return None,
        };
        (a.unsigned_abs() < 1 << 100 && b.unsigned_abs() < 1 << 100).then_some((a, b))
    }
}
