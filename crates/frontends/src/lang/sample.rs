//! Draws a value from a domain too large to list, favouring boundaries and values seen before.

use rand::Rng;
use sparring_model::chooser::Chooser;
use sparring_model::pattern::Pattern;
use sparring_model::types::Type;
use sparring_model::value::{FEW, Value};

use super::builtins::{Builtin, size};
use super::domain::{Domain, Narrowing};
use super::ir::{Expr, Op};
use super::sieve::{Sieve, member, rank};

/// Strings that test quoting. They are only sent where the wire format quotes strings.
const AWKWARD: [&str; 4] = ["", "two words", "é", "a\"b"];

/// Strings that test the escaping of paths, queries and forms.
const AWKWARD_IN_URLS: [&str; 4] = ["a/b", "a?b#c", "a&b=c+d", "%41"];

/// A larger number is only favoured where the model spells it out. Otherwise a sum that is sent back as an
/// input would double until it overflows.
const TAME: u64 = 1 << 40;

/// How many items of a large collection in a guard give hints for one draw.
const SAMPLED_ITEMS: usize = 8;

/// What suggests itself for one name.
#[derive(Default)]
pub struct Hints<'a> {
    /// From the guard itself: where its comparisons tip over.
    guard: Vec<Value>,
    /// From the variables. The model's literals and the run so far go with these.
    context: Vec<Value>,
    literals: &'a [Value],
    patterns: Vec<&'a Pattern>,
    affixes: [String; 2],
    awkward: bool,
    has_urls: bool,
}

impl<'a> Hints<'a> {
    pub fn gather<'e: 'a>(
        narrowing: &mut Narrowing<'_, 'e>,
        guard: Option<&'a Expr>,
        chooser: &mut Chooser,
    ) -> Hints<'a> {
        let program = narrowing.env.program;
        let mut hints = Hints {
            awkward: !program.alphabet.has_templates(),
            has_urls: program.alphabet.has_http(),
            literals: &program.literals,
            ..Hints::default()
        };
        for variable in narrowing.env.variables.iter() {
            let most = hints.context.len() + 16;
            variable.all_scalars(&mut |value| {
                hints.context.push(value.clone());
                hints.context.len() < most
            });
        }
        if let Some(guard) = guard {
            hints.read(narrowing, guard, chooser);
        }
        hints
    }

    /// Notes the scalars of a value in the guard. Of a large collection, a few random items stand for all.
    fn note(&mut self, value: &Value, chooser: &mut Chooser) {
        let positions = |length: usize, chooser: &mut Chooser| -> Vec<usize> {
            if length <= FEW {
                return (0..length).collect();
            }
            (0..SAMPLED_ITEMS).map(|_| chooser.random.random_range(0..length)).collect()
        };
        match value {
            Value::List(items) | Value::Set(items) => {
                positions(items.len(), chooser).into_iter().for_each(|at| self.note(&items[at], chooser))
            }
            Value::Map(map) => {
                let parts = positions(map.len(), chooser).into_iter().flat_map(|at| &map.entries()[at]);
                parts.for_each(|part| self.note(part, chooser))
            }
            Value::Record(fields) => fields.iter().for_each(|(_, field)| self.note(field, chooser)),
            scalar => self.guard.push(scalar.clone()),
        }
    }

    fn read(&mut self, narrowing: &mut Narrowing, expr: &'a Expr, chooser: &mut Chooser) {
        if let Some(value) = narrowing.known(expr) {
            return self.note(&value, chooser);
        }
        match (&expr.op, &expr.args[..]) {
            // Names bound inside the guard have no value here.
            (Op::Let(_) | Op::For(_), [source, _]) => return self.read(narrowing, source, chooser),
            (Op::Matches(pattern), [subject]) if subject.reads & 1 << narrowing.slot != 0 => {
                self.patterns.push(pattern)
            }
            (
                Op::Builtin(builtin @ (Builtin::StartsWith | Builtin::EndsWith | Builtin::Contains)),
                [subject, part],
            ) => {
                if let (true, Some(Value::Str(part))) = (narrowing.is_subject(subject), narrowing.known(part))
                {
                    self.affixes[usize::from(*builtin == Builtin::EndsWith)].push_str(&part);
                }
            }
            (Op::Binary(operator), [left, right]) if operator.is_comparison() => {
                let tipping = narrowing
                    .difference(left, right)
                    .and_then(|(a, b)| i64::try_from((-b).checked_div(a)?).ok());
                self.guard.extend(tipping.map(Value::Int));
            }
            _ => {}
        }
        expr.args.iter().for_each(|arg| self.read(narrowing, arg, chooser));
    }

    /// A hinted value that `convert` accepts.
    fn hinted<T: Clone>(&self, chooser: &mut Chooser, convert: impl Fn(&Value) -> Option<T>) -> Option<T> {
        let fitting: Vec<T> = if !self.guard.is_empty() && chooser.chance(0.5) {
            self.guard.iter().filter_map(convert).collect()
        } else {
            let mut fitting = Vec::with_capacity(64);
            let all = chooser.seen().chain(self.literals.iter().take(64)).chain(&self.context);
            all.filter_map(convert).for_each(|value| fitting.push(value));
            fitting
        };
        chooser.pick(&fitting).cloned()
    }

    /// `None` if the domain is empty.
    pub fn draw(&self, ty: &Type, domain: &Domain, chooser: &mut Chooser) -> Option<Value> {
        match domain {
            Domain::All => Some(self.any(ty, chooser, 4)),
            Domain::Among(values) => chooser.pick(values).cloned(),
            Domain::Ints(intervals) => {
                let &(low, high) = chooser.pick(intervals)?;
                Some(Value::Int(self.int(ty, low, high, chooser)))
            }
            Domain::Sieved(sieve) => self.sieved(ty, sieve, chooser),
            Domain::Members(collection) => {
                let held = |value: &Value| rank(collection, value).ok();
                let hinted = if chooser.chance(0.4) { self.hinted(chooser, held) } else { None };
                let at = hinted.unwrap_or_else(|| chooser.random.random_range(0..size(collection)));
                member(collection, at).cloned()
            }
        }
    }

    /// An int is drawn as if there were no sieve, and moves on to the next that passes. Since that favours what
    /// follows a gap, half of the members are picked evenly.
    fn sieved(&self, ty: &Type, sieve: &Sieve, chooser: &mut Chooser) -> Option<Value> {
        if sieve.members && chooser.chance(0.5) {
            return sieve.nth_member(chooser.random.random_range(0..sieve.count() as usize)).cloned();
        }
        let &(low, high) = chooser.pick(&sieve.within)?;
        let start = self.int(ty, low, high, chooser);
        Some(Value::Int(match sieve.stretches(start).next() {
            Some((next, _)) => next,
            None => sieve.stretches(i64::MIN).next().map(|(low, high)| self.int(ty, low, high, chooser))?,
        }))
    }

    /// The ends of `int` itself are no boundary to test: nearly all arithmetic overflows there.
    fn int(&self, ty: &Type, low: i64, high: i64, chooser: &mut Chooser) -> i64 {
        let is_tame = |n: i64| {
            let is_stated = |literal: &Value| matches!(literal, Value::Int(own) if own.abs_diff(n) <= 1);
            n.unsigned_abs() <= TAME || *ty != Type::INT || self.literals.iter().any(is_stated)
        };
        let ends: Vec<i64> = [low, high]
            .into_iter()
            .filter(|end| ![i64::MIN, i64::MAX].contains(end) && is_tame(*end))
            .collect();
        let offset = [0, 0, 0, 1, -1][chooser.random.random_range(0..5)];
        let favoured = match chooser.random.random_range(0..10) {
            0..=1 => chooser.pick(&ends).copied(),
            2..=5 => self.hinted(chooser, |value| match value {
                Value::Int(n) if (low..=high).contains(&n.saturating_add(offset)) && is_tame(*n) => Some(*n),
                _ => None,
            }),
            _ => None,
        };
        if let Some(n) = favoured {
            return n.saturating_add(offset).clamp(low, high);
        }
        if ends.len() == 2 && chooser.chance(0.7) {
            return chooser.random.random_range(low..=high);
        }
        let centre = 0.clamp(low, high);
        let reach = [3, 10, 10, 100, 100, 1_000, 10_000, 1_000_000][chooser.random.random_range(0..8)];
        chooser
            .random
            .random_range(centre.saturating_sub(reach).max(low)..=centre.saturating_add(reach).min(high))
    }

    /// A length that is usually small, and sometimes near a number in the guard.
    fn length(&self, usual: std::ops::RangeInclusive<usize>, chooser: &mut Chooser) -> usize {
        let stated =
            |value: &Value| if let Value::Int(n @ 0..=4096) = value { Some(*n as usize) } else { None };
        let stated: Vec<usize> = self.guard.iter().filter_map(stated).collect();
        match chooser.pick(&stated).copied().filter(|_| chooser.chance(0.5)) {
            Some(length) => (length + chooser.random.random_range(0..3)).saturating_sub(1),
            None => chooser.random.random_range(usual),
        }
    }

    fn string(&self, chooser: &mut Chooser) -> String {
        let known = |value: &Value| if let Value::Str(text) = value { Some(text.to_string()) } else { None };
        // On an unquoted wire, only the guard itself may ask for an empty string or a space.
        let is_safe = |text: &String| {
            self.awkward
                || !text.is_empty() && !text.contains(char::is_whitespace)
                || self.guard.contains(&Value::str(text))
        };
        if chooser.chance(0.4)
            && let Some(text) = self.hinted(chooser, |value| known(value).filter(is_safe))
        {
            return text;
        }
        if let Some(pattern) = chooser.pick(&self.patterns).filter(|_| chooser.chance(0.8)) {
            return pattern.sample(&mut chooser.random);
        }
        if self.has_urls && chooser.chance(0.1) {
            return AWKWARD_IN_URLS[chooser.random.random_range(0..AWKWARD_IN_URLS.len())].to_owned();
        }
        if self.awkward && chooser.chance(0.05) {
            return AWKWARD[chooser.random.random_range(0..AWKWARD.len())].to_owned();
        }
        let length = self.length(1..=6, chooser).max(usize::from(!self.awkward));
        let word: String = (0..length).map(|_| chooser.random.random_range('a'..='z')).collect();
        if chooser.chance(0.7) { format!("{}{word}{}", self.affixes[0], self.affixes[1]) } else { word }
    }

    /// `levels` is how many more variants may lie inside each other.
    fn any(&self, ty: &Type, chooser: &mut Chooser, levels: usize) -> Value {
        // Only the outermost collection may be long, so that nesting does not multiply sizes.
        let length = |item: &Type, chooser: &mut Chooser| match item.any(&mut |part| part.item().is_some()) {
            true => chooser.random.random_range(0..=2),
            false => self.length(0..=4, chooser),
        };
        match ty {
            Type::Bool | Type::Unknown => Value::Bool(chooser.chance(0.5)),
            Type::Int(low, high) => match (i64::try_from(*low), i64::try_from(*high)) {
                (Ok(low), Ok(high)) => Value::Int(self.int(ty, low, high, chooser)),
                _ => Value::int(chooser.random.random_range(*low..=*high)),
            },
            Type::Float => Value::float(f64::from(chooser.random.random_range(-400..=400)) / 4.0),
            Type::Optional(_) if chooser.chance(0.25) => Value::Null,
            Type::Optional(inner) => self.any(inner, chooser, levels),
            Type::Union(union) => match union.case(chooser.random.random_range(0..union.case_count())) {
                Some(case) if levels > 0 => {
                    case.build(case.types.iter().map(|ty| self.any(ty, chooser, levels - 1)))
                }
                _ => ty.simplest().unwrap_or(Value::Null),
            },
            Type::Enum(enumeration) => {
                enumeration.variants[chooser.random.random_range(0..enumeration.variants.len())].clone()
            }
            Type::Str => Value::str(&self.string(chooser)),
            Type::List(item) => {
                Value::list((0..length(item, chooser)).map(|_| self.any(item, chooser, levels)).collect())
            }
            Type::Set(item) => {
                Value::set((0..length(item, chooser)).map(|_| self.any(item, chooser, levels)).collect())
            }
            Type::Map(key, value) => Value::map(
                (0..length(value, chooser))
                    .map(|_| (self.any(key, chooser, levels), self.any(value, chooser, levels)))
                    .collect(),
            ),
            Type::Record(record) => {
                record.build(record.fields.iter().map(|(_, ty)| self.any(ty, chooser, levels)))
            }
        }
    }
}
