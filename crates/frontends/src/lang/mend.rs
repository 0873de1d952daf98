//! Changes drawn bytes where they break a guard, so that `data[0] == 0x7e` holds without luck.
//!
//! It goes through the guard's conditions, and mends each on its own. The result is only a good guess: the caller
//! runs the guard on it, and what is left is the solver's work.

use rand::Rng;
use rand::seq::SliceRandom;
use smallvec::SmallVec;
use sparring_model::chooser::Random;
use sparring_model::value::Value;

use super::builtins::{Builtin, MAX_SIZE};
use super::bytewise::Bytewise;
use super::eval::Env;
use super::ir::{Binary, Expr, Op, Slot, Slots};

/// Mending one condition may break an earlier one.
const ROUNDS: usize = 3;
/// How many functions inside each other are looked into.
const CALLS: usize = 4;
/// The bytes of one condition for which all values are tried.
const PLACES: usize = 3;
/// The further lengths that are tried for one condition, upwards and from 0.
const LONGER: usize = 65;
/// The most bytes in the fields of one value that are mended.
const FIELDS: usize = 4;

struct Mender<'a, 'e> {
    env: &'a mut Env<'e>,
    /// The bytes are in this slot of `env`, and then in these fields. The names in `later` have no value yet.
    slot: Slot,
    path: &'a [usize],
    later: Slots,
    is_binary: bool,
    random: &'a mut Random,
    /// What has been written from the start ends here.
    front: usize,
    calls: usize,
    has_changed: bool,
}

/// The paths to the bytes that `value` is, or has in its fields.
pub fn fields_of_bytes(value: &Value) -> Vec<Vec<usize>> {
    match value {
        Value::Bytes(_) => vec![Vec::new()],
        Value::Record(_) | Value::Tagged(_) => {
            let inside = |(at, part): (usize, Value)| {
                fields_of_bytes(&part).into_iter().map(move |path| [vec![at], path].concat())
            };
            value.parts().into_iter().enumerate().flat_map(inside).take(FIELDS).collect()
        }
        _ => Vec::new(),
    }
}

/// Mends the bytes at `path` in the value of `slot`, which is among the `open` names. Unless `is_binary`, letters
/// are tried first.
pub fn mend(
    env: &mut Env,
    (slot, open): (Slot, Slots),
    path: &[usize],
    guard: &Expr,
    is_binary: bool,
    random: &mut Random,
) {
    let later = open & !(1 << slot);
    let mut own =
        Mender { env, slot, path, later, is_binary, random, front: 0, calls: 0, has_changed: false };
    for _ in 0..ROUNDS {
        own.mend(guard, true);
        if !std::mem::take(&mut own.has_changed) {
            break;
        }
    }
}

fn replaced(whole: &Value, path: &[usize], new: Value) -> Value {
    let Some((at, rest)) = path.split_first() else { return new };
    let mut parts = whole.parts();
    parts[*at] = replaced(&parts[*at], rest, new);
    whole.with_parts(parts)
}

impl<'a> Mender<'a, '_> {
    fn bytes(&self) -> Vec<u8> {
        match self
            .path
            .iter()
            .fold(self.env.locals[self.slot].clone(), |own, at| own.parts().swap_remove(*at))
        {
            Value::Bytes(bytes) => bytes.to_vec(),
            _ => Vec::new(),
        }
    }

    fn put(&mut self, bytes: &[u8]) {
        self.env.locals[self.slot] = replaced(&self.env.locals[self.slot], self.path, Value::bytes(bytes));
    }

    /// The way from the value of `expr` to the bytes, if it holds them.
    fn way_from(&self, expr: &Expr) -> Option<&'a [usize]> {
        match expr.op {
            Op::Local(slot) if slot == self.slot => Some(self.path),
            Op::Builtin(Builtin::Unwrap) => self.way_from(&expr.args[0]),
            Op::Field(at, _) | Op::Part(_, at) => self.way_from(&expr.args[0])?.strip_prefix(&[at]),
            _ => None,
        }
    }

    fn is_subject(&self, expr: &Expr) -> bool {
        self.way_from(expr).is_some_and(<[usize]>::is_empty)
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
        let mut bytes = self.bytes();
        bytes.resize(bytes.len().max(at + part.len()), b'a');
        bytes[at..at + part.len()].copy_from_slice(part);
        self.put(&bytes);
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
            (Op::If, [condition, yes, no]) => {
                let is_first = self.is(condition, true);
                self.mend(if is_first { yes } else { no }, wanted)
            }
            (Op::Call(index), args) if self.call(*index, args, wanted).is_some() => {}
            (Op::Builtin(Builtin::Bytewise(Bytewise::IsUtf8)), [whole]) if self.is_subject(whole) => {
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

    /// Mends the body of a function that is given the bytes, or what holds them.
    fn call(&mut self, index: usize, args: &[Expr], wanted: bool) -> Option<()> {
        let program = self.env.program;
        let body = program.functions[index].body.as_ref().filter(|_| self.calls < CALLS)?;
        let (inner, path) = args.iter().enumerate().find_map(|(at, arg)| Some((at, self.way_from(arg)?)))?;
        let locals = args.iter().map(|arg| self.value(arg)).collect::<Option<SmallVec<_>>>()?;
        let caller = std::mem::replace(&mut self.env.locals, locals);
        let outer = (self.slot, self.path, self.later, self.calls);
        (self.slot, self.path, self.later, self.calls) = (inner, path, 0, self.calls + 1);
        self.mend(body, wanted);
        let bytes = self.bytes();
        (self.slot, self.path, self.later, self.calls) = outer;
        self.env.locals = caller;
        self.put(&bytes);
        Some(())
    }

    /// Where a slice of the bytes starts.
    fn start(&mut self, slice: &Expr) -> Option<usize> {
        match (&slice.op, &slice.args[..]) {
            _ if self.is_subject(slice) => Some(0),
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

    /// Keeps the first of `candidates` with which `expr` is as wanted, or else the bytes as they are.
    fn try_each(&mut self, candidates: impl Iterator<Item = Vec<u8>>, expr: &Expr, wanted: bool) -> bool {
        let old = self.env.locals[self.slot].clone();
        for bytes in candidates {
            self.put(&bytes);
            if self.is(expr, wanted) {
                self.has_changed = true;
                return true;
            }
        }
        self.env.locals[self.slot] = old;
        false
    }

    /// Makes the bytes that `expr` reads exist, and then tries all values for one of them.
    fn try_bytes(&mut self, expr: &Expr, wanted: bool) {
        let mut places = Vec::new();
        self.places(expr, &mut places);
        places.sort_unstable();
        places.dedup();
        let Some(&last) = places.last() else { return self.try_lengths(expr, wanted) };
        if last >= self.bytes().len() {
            self.write(last, b"a");
        }
        self.front = self.front.max(last + 1);
        let bytes = self.bytes();
        for at in places.into_iter().rev().take(PLACES) {
            // From either end, the first value that passes is a bound.
            let (first, step): (u8, u8) = match self.random.random_range(0..4) {
                _ if !self.is_binary => (b'a', 1),
                0 => (0, 1),
                1 => (255, 255),
                _ => (self.random.random(), 157),
            };
            let with = |n: u8| {
                [&bytes[..at], &[first.wrapping_add(n.wrapping_mul(step))], &bytes[at + 1..]].concat()
            };
            if self.try_each((0..=255).map(with), expr, wanted) {
                return;
            }
        }
    }

    /// For a condition on the length: next to what that is compared with, or else the next that passes.
    fn try_lengths(&mut self, expr: &Expr, wanted: bool) {
        let mut is_measured = false;
        expr.walk(&mut |part| {
            is_measured |= matches!(part.op, Op::Builtin(Builtin::Len | Builtin::IsEmpty))
                && self.is_subject(&part.args[0])
        });
        if !is_measured {
            return;
        }
        let mut stated = Vec::from_iter(expr.args.iter().filter_map(|arg| self.position(arg)));
        stated.shuffle(self.random);
        let bytes = self.bytes();
        let near = stated.into_iter().flat_map(|own| [own, own + 1, own.saturating_sub(1)]);
        let lengths = near.chain((bytes.len()..).take(LONGER)).chain(0..bytes.len().min(LONGER));
        let resized = |length| bytes.iter().copied().chain(std::iter::repeat(b'a')).take(length).collect();
        self.try_each(lengths.map(resized), expr, wanted);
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
            (Op::Builtin(Builtin::Last), [whole]) if self.is_subject(whole) => {
                Some(self.bytes().len().saturating_sub(1))
            }
            _ => None,
        };
        out.extend(place);
        expr.args.iter().for_each(|arg| self.places(arg, out));
    }
}
