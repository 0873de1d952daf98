//! Floats and bit operators as terms over ints. Floats can be compared, and their arithmetic is opaque.

use num_bigint::BigInt;
use num_traits::Signed;
use sparring_model::solve::terms::{Function, Sort, Term};
use sparring_model::types::Type;
use sparring_model::value::{Float, Value};

use super::Sym;
use super::execute::Executor;
use crate::lang::ir::Binary;

/// The place of infinity. NaN comes next.
const INFINITY: i64 = f64::INFINITY.to_bits() as i64;
/// A longer shift or mask is opaque.
const MAX_BITS: u64 = 128;

/// Where a float stands among all, counted from zero.
fn place(x: Float) -> i64 {
    let distance = if x.0.is_nan() { INFINITY + 1 } else { x.0.abs().to_bits() as i64 };
    if x.0 < 0.0 { -distance } else { distance }
}

/// The float at a place, if it is finite, since the tester sends no other.
pub fn float_at(place: &Value) -> Option<Value> {
    let Value::Int(place) = *place else { return None };
    let x = f64::from_bits(place.unsigned_abs()).copysign(place as f64);
    x.is_finite().then(|| Value::float(x))
}

impl Sym {
    pub(super) fn is_float(&self) -> bool {
        matches!(self, Sym::Float(_) | Sym::Known(Value::Float(_)))
    }
}

impl Executor<'_> {
    /// Only a finite one can be sent, but a proof has to cover all.
    pub fn fresh_float(&mut self, is_finite: bool) -> Sym {
        self.is_exact &= !is_finite;
        let (low, high) = if is_finite { (1 - INFINITY, INFINITY - 1) } else { (-INFINITY, INFINITY + 1) };
        let place = self.fresh(&Type::Int(low.into(), high.into()), None);
        Sym::Float(self.term(&place, Sort::Int))
    }

    pub fn place(&mut self, float: &Sym) -> Term {
        match float {
            Sym::Float(term) => *term,
            Sym::Known(Value::Float(x)) => self.terms.int(place(*x)),
            other => self.term(other, Sort::Int),
        }
    }

    /// `a < b` or `a <= b`, which are false for NaN.
    pub fn floats_in_order(&mut self, a: &Sym, b: &Sym, is_strict: bool) -> Sym {
        let (a, b, last) = (self.place(a), self.place(b), self.terms.int(INFINITY));
        let gap = self.terms.int(is_strict.into());
        let least = self.terms.apply(Function::Add, &[a, gap]);
        let parts = [[least, b], [b, last]].map(|pair| self.terms.apply(Function::AtMost, &pair));
        let holds = self.all(parts.into());
        self.scalar(holds)
    }

    /// Linear, if the shift or one of the operands is known.
    pub fn bitwise(&mut self, operator: Binary, left: &Sym, right: &Sym) -> Option<Sym> {
        let known = |side: &Sym| if let Sym::Known(value) = side { value.as_big() } else { None };
        if let Binary::Shl | Binary::Shr = operator {
            let places = u64::try_from(known(right)?).ok().filter(|places| *places <= MAX_BITS)?;
            return Some(match operator {
                Binary::Shl => self.binary(Binary::Mul, left, &power_of_two(places)),
                _ => self.shifted_right(left, places),
            });
        }
        let (mask, other) = known(right).map(|mask| (mask, left)).or(known(left).map(|mask| (mask, right)))?;
        if mask.bits() > MAX_BITS {
            return None;
        }
        let common = self.masked(other, &mask);
        if operator == Binary::BitAnd {
            return Some(common);
        }
        let sum = self.binary(Binary::Add, other, &Sym::Known(mask.into()));
        let union = self.binary(Binary::Sub, &sum, &common);
        Some(if operator == Binary::BitOr { union } else { self.binary(Binary::Sub, &union, &common) })
    }

    /// Rounds down, where division rounds towards zero.
    fn shifted_right(&mut self, n: &Sym, places: u64) -> Sym {
        let (zero, divisor) = (Sym::Known(Value::Int(0)), power_of_two(places));
        let is_negative = self.apply(Function::AtMost, &[n, &Sym::Known(Value::Int(-1))], Sort::Int);
        let is_negative = self.term(&is_negative, Sort::Bool);
        let below = self.binary(Binary::Sub, &divisor, &Sym::Known(Value::Int(1)));
        let bias = self.choose(is_negative, &below, &zero);
        let biased = self.binary(Binary::Sub, n, &bias);
        self.binary(Binary::Div, &biased, &divisor)
    }

    /// Where a run of ones starts, all bits from there up are added, and where it ends they are taken away.
    fn masked(&mut self, n: &Sym, mask: &BigInt) -> Sym {
        let mut sum = Sym::Known(Value::Int(0));
        for at in 0..=mask.bits() + u64::from(mask.is_negative()) {
            if mask.bit(at) != (at > 0 && mask.bit(at - 1)) {
                let high = if at == 0 { n.clone() } else { self.shifted_right(n, at) };
                let high = self.binary(Binary::Mul, &high, &power_of_two(at));
                sum = self.binary(if mask.bit(at) { Binary::Add } else { Binary::Sub }, &sum, &high);
            }
        }
        sum
    }
}

fn power_of_two(exponent: u64) -> Sym {
    Sym::Known((BigInt::from(1) << exponent).into())
}
