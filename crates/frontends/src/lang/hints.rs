//! The values that a model suggests for one name: those in its guard, its literals and its variables.

use rand::Rng;
use sparring_model::chooser::{Chooser, Palette};
use sparring_model::pattern::Pattern;
use sparring_model::value::{FEW, Value};

use super::builtins::Builtin;
use super::domain::Domain;
use super::ir::{Choice, Expr, Op};
use super::narrowing::Narrowing;

/// How many items of a large collection in a guard give hints for one draw.
const SAMPLED_ITEMS: usize = 8;

/// What suggests itself for one name.
#[derive(Default)]
pub struct Hints<'a> {
    /// From the guard itself: where its comparisons tip over.
    pub guard: Vec<Value>,
    /// From the variables. The model's literals and the run so far go with these.
    context: Vec<Value>,
    pub literals: &'a [Value],
    pub patterns: Vec<&'a Pattern>,
    /// The variants that the guard tests it for.
    pub variants: Vec<&'a Choice>,
    /// What the guard wants at the start of a string, and at its end.
    pub affixes: [String; 2],
    /// For bytes or a collection whose length the guard bounds.
    pub lengths: Option<Domain>,
}

impl<'a> Hints<'a> {
    pub fn gather<'e: 'a>(
        narrowing: &mut Narrowing<'_, 'e>,
        guard: Option<&'a Expr>,
        chooser: &mut Chooser,
    ) -> Hints<'a> {
        let mut hints = Hints { literals: &narrowing.env.program.literals, ..Hints::default() };
        // A mixed palette finds what the variables hold by its kind.
        let is_mixed = matches!(chooser.palette, Palette::Mixed(_));
        for variable in narrowing.env.variables.iter().filter(|_| !is_mixed) {
            let most = hints.context.len() + 16;
            variable.all_scalars(&mut |value| {
                hints.context.push(value.clone());
                hints.context.len() < most
            });
        }
        if let Some(guard) = guard {
            hints.read(narrowing, guard, chooser);
            hints.lengths = narrowing.lengths(guard);
        }
        hints
    }

    /// Notes the scalars of a value in the guard. Of a large collection, a few random items stand for all.
    fn note(&mut self, value: &Value, chooser: &mut Chooser) {
        let positions = |length: usize, chooser: &mut Chooser| -> Vec<usize> {
            if length <= if chooser.palette == Palette::Modest { FEW } else { SAMPLED_ITEMS } {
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
            Value::Tagged(own) => own.values().iter().for_each(|part| self.note(part, chooser)),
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
            (Op::Is(choice), [subject]) if narrowing.is_subject(subject) => self.variants.push(choice),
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
                let tipping = narrowing.difference(left, right).and_then(|(a, b)| (-b).checked_div(a));
                self.guard.extend(tipping.map(Value::int));
            }
            _ => {}
        }
        expr.args.iter().for_each(|arg| self.read(narrowing, arg, chooser));
    }

    /// A hinted value that `convert` accepts.
    pub fn hinted<T: Clone>(
        &self,
        chooser: &mut Chooser,
        convert: impl Fn(&Value) -> Option<T>,
    ) -> Option<T> {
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
}
