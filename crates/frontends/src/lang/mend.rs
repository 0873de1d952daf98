//! Changes drawn bytes where they break a guard, so that `data[0] == 0x7e` holds without luck.
//!
//! It goes through the guard's conditions, and mends each on its own. The result is only a good guess: the caller
//! runs the guard on it, and what is left is the solver's work.

use rand::Rng;
use smallvec::SmallVec;
use sparring_model::chooser::Random;
use sparring_model::value::Value;

use super::builtins::{Builtin, MAX_SIZE};
use super::bytewise::{self, Bytewise};
use super::eval::Env;
use super::ir::{Binary, Expr, Op, Slot, Slots};
use super::narrowing::is_local;

/// Mending one condition may break an earlier one.
const ROUNDS: usize = 3;
/// How many functions inside each other are looked into.
const CALLS: usize = 4;
/// The bytes of one condition for which all values are tried.
const PLACES: usize = 3;

struct Mender<'a, 'e> {
    env: &'a mut Env<'e>,
    /// The bytes are in this slot of `env`. The names in `later` have no value yet.
    slot: Slot,
    later: Slots,
    is_binary: bool,
    random: &'a mut Random,
    /// What has been written from the start ends here.
    front: usize,
    calls: usize,
    has_changed: bool,
}

/// `value` for the name in `slot`, which is among the `open` ones. Unless `is_binary`, letters are tried first.
pub fn mended(
    env: &mut Env,
    (slot, open): (Slot, Slots),
    guard: &Expr,
    value: Value,
    is_binary: bool,
    random: &mut Random,
) -> Value {
    env.bind(slot, value);
    let later = open & !(1 << slot);
    let mut own = Mender { env, slot, later, is_binary, random, front: 0, calls: 0, has_changed: false };
    for _ in 0..ROUNDS {
        own.mend(guard, true);
        if !std::mem::take(&mut own.has_changed) {
            break;
        }
    }
    own.env.locals[slot].clone()
}

impl Mender<'_, '_> {
    fn bytes(&self) -> &[u8] {
        if let Value::Bytes(bytes) = &self.env.locals[self.slot] { bytes } else { &[] }
    }

    /// `None` if it needs a later name, or is an error.
    fn value(&mut self, expr: &Expr) -> Option<Value> {
        (expr.reads & self.later == 0).then(|| self.env.eval(expr).ok())?
    }

    fn position(&mut self, expr: &Expr) -> Option<usize> {
        usize::try_from(self.value(expr)?.as_int()?).ok().filter(|at| *at < MAX_SIZE)
    }

    fn is(&mut self, expr: &Expr, wanted: bool) -> bool {
        self.value(expr) == Some(Value::Bool(wanted))
    }

    /// Puts `part` at `at`, after as much padding as that takes.
    fn write(&mut self, at: usize, part: &[u8]) {
        let mut bytes = self.bytes().to_vec();
        bytes.resize(bytes.len().max(at + part.len()), b'a');
        bytes[at..at + part.len()].copy_from_slice(part);
        self.env.locals[self.slot] = Value::bytes(&bytes);
        self.has_changed = true;
    }

    fn mend(&mut self, expr: &Expr, wanted: bool) {
        if expr.reads & 1 << self.slot == 0 {
            return;
        }
        match (&expr.op, &expr.args[..]) {
            (Op::Not, [inner]) => self.mend(inner, !wanted),
            (Op::Binary(own @ (Binary::And | Binary::Or)), sides) if (*own == Binary::And) == wanted => {
                sides.iter().for_each(|side| self.mend(side, wanted))
            }
            _ if expr.reads & self.later != 0 || self.is(expr, wanted) => {}
            (Op::Binary(Binary::And | Binary::Or), [left, right]) => {
                let has_bytes = |side: &Expr| side.reads & 1 << self.slot != 0;
                let is_left = has_bytes(left) && (!has_bytes(right) || self.random.random_bool(0.5));
                self.mend(if is_left { left } else { right }, wanted)
            }
            (Op::Call(index), args) if self.call(*index, args, wanted).is_some() => {}
            (Op::Builtin(Builtin::Bytewise(Bytewise::IsUtf8)), [whole]) if is_local(whole, self.slot) => {
                let mut bytes = Vec::from_iter(self.bytes().iter().map(|byte| byte & 0x7f));
                if !wanted {
                    bytes.pop();
                    bytes.push(0xff);
                }
                self.write(0, &bytes);
            }
            _ if self.place_part(expr, wanted).is_some() => {}
            _ => self.try_bytes(expr, wanted),
        }
    }

    /// Mends the body of a function that is given the bytes themselves.
    fn call(&mut self, index: usize, args: &[Expr], wanted: bool) -> Option<()> {
        let program = self.env.program;
        let body = program.functions[index].body.as_ref().filter(|_| self.calls < CALLS)?;
        let inner = args.iter().position(|arg| is_local(arg, self.slot))?;
        let locals = args.iter().map(|arg| self.value(arg)).collect::<Option<SmallVec<_>>>()?;
        let mut caller = std::mem::replace(&mut self.env.locals, locals);
        let outer = (self.slot, self.later, self.calls);
        (self.slot, self.later, self.calls) = (inner, 0, self.calls + 1);
        self.mend(body, wanted);
        (self.slot, self.later, self.calls) = outer;
        caller[self.slot] = self.env.locals[inner].clone();
        self.env.locals = caller;
        Some(())
    }

    /// Where a slice of the bytes starts.
    fn start(&mut self, slice: &Expr) -> Option<usize> {
        match (&slice.op, &slice.args[..]) {
            _ if is_local(slice, self.slot) => Some(0),
            (Op::Builtin(Builtin::Take), [whole, _]) => self.start(whole),
            (Op::Builtin(Builtin::Drop), [whole, count]) => Some(self.start(whole)? + self.position(count)?),
            _ => None,
        }
    }

    /// For a condition that wants a run of bytes at some place.
    fn place_part(&mut self, expr: &Expr, wanted: bool) -> Option<()> {
        let (function, mut sides) = match (&expr.op, &expr.args[..], wanted) {
            (Op::Builtin(Builtin::Bytewise(own)), [slice, part], true) => (*own, [slice, part]),
            (Op::Binary(Binary::In), [part, slice], true) => (Bytewise::Contains, [slice, part]),
            (Op::Binary(Binary::Eq), [a, b], true) | (Op::Binary(Binary::Ne), [a, b], false) => {
                (Bytewise::StartsWith, [a, b])
            }
            _ => return None,
        };
        if matches!(expr.op, Op::Binary(Binary::Eq | Binary::Ne)) && self.start(sides[0]).is_none() {
            sides.reverse();
        }
        let start = self.start(sides[0])?;
        let part = match self.value(sides[1])? {
            Value::Bytes(part) => part.to_vec(),
            byte => vec![u8::try_from(byte.as_int()?).ok()?],
        };
        let first = start.max(self.front);
        let last = self.bytes().len().saturating_sub(part.len()).max(first);
        let at = match function {
            Bytewise::StartsWith => start,
            Bytewise::EndsWith => last,
            _ => self.random.random_range(first..=last),
        };
        self.write(at, &part);
        if function != Bytewise::EndsWith {
            self.front = self.front.max(at + part.len());
        }
        Some(())
    }

    /// Makes the bytes that `expr` reads exist, and then tries all values for one of them.
    fn try_bytes(&mut self, expr: &Expr, wanted: bool) {
        let mut places = Vec::new();
        self.places(expr, &mut places);
        places.sort_unstable();
        places.dedup();
        let Some(&last) = places.last() else { return };
        if last >= self.bytes().len() {
            self.write(last, b"a");
        }
        self.front = self.front.max(last + 1);
        for at in places.into_iter().rev().take(PLACES) {
            let old = self.bytes()[at];
            // From either end, the first value that passes is a bound.
            let (first, step): (u8, u8) = match self.random.random_range(0..4) {
                _ if !self.is_binary => (b'a', 1),
                0 => (0, 1),
                1 => (255, 255),
                _ => (self.random.random(), 157),
            };
            for byte in (0..=255u8).map(|n| first.wrapping_add(n.wrapping_mul(step))).chain([old]) {
                let Value::Bytes(bytes) = &mut self.env.locals[self.slot] else { return };
                if bytewise::set(bytes, &Value::Int(at as i64), &Value::Int(byte.into())).is_ok()
                    && self.is(expr, wanted)
                {
                    self.has_changed = true;
                    return;
                }
            }
        }
    }

    /// The positions of the single bytes that `expr` reads.
    fn places(&mut self, expr: &Expr, out: &mut Vec<usize>) {
        let place = match (&expr.op, &expr.args[..]) {
            // Names bound inside have no value here.
            (Op::Let(_) | Op::For(_), [source, _]) => return self.places(source, out),
            (Op::Index | Op::Builtin(Builtin::Get), [slice, at, ..]) => {
                self.start(slice).and_then(|start| Some(start + self.position(at)?))
            }
            (Op::Builtin(Builtin::First), [slice]) => self.start(slice),
            (Op::Builtin(Builtin::Last), [whole]) if is_local(whole, self.slot) => {
                Some(self.bytes().len().saturating_sub(1))
            }
            _ => None,
        };
        out.extend(place);
        expr.args.iter().for_each(|arg| self.places(arg, out));
    }
}
