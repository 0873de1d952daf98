//! `match` and `is`. A pattern becomes a condition, and each name in it stands for a path into the value, so the
//! rest of Sparring sees only `if`.

use sparring_model::diagnostic::count;
use sparring_model::types::Type;
use sparring_model::value::Value;

use super::coverage::{Coverage, Head, Shape, TooComplex};
use super::expr::{Typed, broken, is_built_in_value};
use super::globals::Global;
use super::{Checker, Local};
use crate::lang::ast::{self, ExprKind, Name, Pattern, PatternKind};
use crate::lang::builtins::Builtin;
use crate::lang::ir::{Binary, Expr, Op, Slot, Statement};
use crate::lang::rewrite::truth;
use crate::lang::source::Span;

/// A longer path gets a slot, so that paths into paths stay short.
const MAX_PATH: usize = 64;

/// A name that a pattern binds.
struct Binding {
    name: Name,
    path: Expr,
    ty: Type,
}

/// What one pattern has gathered so far.
#[derive(Default)]
struct Gathered {
    /// Each protects those after it.
    tests: Vec<Expr>,
    bindings: Vec<Binding>,
    /// The name of the value that is matched, which the pattern may use again.
    subject: Option<String>,
}

/// A `match` whose patterns have been checked.
pub(super) struct Branches<T> {
    /// The value that is matched, unless it is read where it is.
    pub held: Option<(Slot, Expr)>,
    /// The first whose condition holds is taken. The last one needs no test.
    pub arms: Vec<(Expr, T)>,
}

/// Halves, so that its depth is logarithmic.
pub(super) fn joined(operator: Binary, mut parts: Vec<Expr>, span: Span) -> Expr {
    if parts.len() < 2 {
        return parts.pop().unwrap_or_else(|| Expr::constant(Value::Bool(operator == Binary::And), span));
    }
    let later = parts.split_off(parts.len() / 2);
    Expr::new(Op::Binary(operator), [parts, later].map(|half| joined(operator, half, span)).into(), span)
}

fn compared(operator: Binary, path: &Expr, value: Value, span: Span) -> Expr {
    Expr::new(Op::Binary(operator), vec![path.clone(), Expr::constant(value, span)], span)
}

fn applied(op: Op, path: &Expr) -> Expr {
    Expr::new(op, vec![path.clone()], path.span)
}

fn is_short_path(expr: &Expr) -> bool {
    let steps = std::iter::successors(Some(expr), |own| match own.op {
        Op::Part(..) | Op::Field(..) | Op::Builtin(Builtin::Unwrap) => own.args.first(),
        _ => None,
    });
    steps.take(MAX_PATH).any(|own| matches!(own.op, Op::Local(_)))
}

impl<'a> Checker<'a> {
    pub(super) fn match_value(
        &mut self,
        own: &ast::Match<ast::Expr>,
        expected: Option<&Type>,
        span: Span,
    ) -> Typed {
        let mut ty = Type::Unknown;
        let Branches { held, arms } = self.branches(own, false, |checker, body| {
            let hint = expected.or(Some(&ty).filter(|ty| **ty != Type::Unknown)).cloned();
            let (value, found) = checker.expr(body, hint.as_ref());
            ty = checker.common(&ty, &found, body.span);
            (value, found)
        });
        let arms = arms.into_iter().rev().map(|(test, value)| (test, self.promoted(value, &ty).0));
        let chain =
            arms.reduce(|(_, no), (test, yes)| (test.clone(), Expr::new(Op::If, vec![test, yes, no], span)));
        match (chain, held) {
            (None, _) => broken(span),
            (Some((_, chain)), None) => (Expr { span, ..chain }, ty),
            (Some((_, chain)), Some((slot, value))) => {
                (Expr::new(Op::Let(slot), vec![value, chain], span), ty)
            }
        }
    }

    pub(super) fn match_statement<Body>(
        &mut self,
        own: &ast::Match<Body>,
        body: impl FnMut(&mut Self, &Body) -> Vec<Statement>,
    ) -> Statement {
        let Branches { held, mut arms } = self.branches(own, true, body);
        let last = arms.pop().map(|(_, body)| body).unwrap_or_default();
        let chain = arms.into_iter().rev().fold(last, |no, (test, yes)| vec![Statement::If(test, yes, no)]);
        let hold = held.map(|(slot, value)| Statement::Let(slot, value, None));
        let always = Expr::constant(Value::Bool(true), own.subject.span);
        Statement::If(always, hold.into_iter().chain(chain).collect(), Vec::new())
    }

    pub(super) fn is_like(&mut self, subject: &ast::Expr, pattern: &Pattern, span: Span) -> Typed {
        self.scoped(|checker| {
            let (held, path, ty) = checker.subject(subject, false);
            let mut gathered = Gathered::default();
            checker.pattern(pattern, &path, &ty, &mut gathered);
            if let Some(Binding { name, .. }) = gathered.bindings.first() {
                let known = checker.variant_names();
                checker.explain(
                    name.span,
                    format!("`is` only tests, so it cannot bind `{}`", name.text),
                    |error| error.suggest(&name.text, known).help("write `_` for any value, or use `match`"),
                );
            }
            let test = Expr { span, ..joined(Binary::And, gathered.tests, span) };
            match held {
                Some((slot, value)) => (Expr::new(Op::Let(slot), vec![value, test], span), Type::Bool),
                None => (test, Type::Bool),
            }
        })
    }

    /// Gives the slot that has to hold it, how to read it, and its type.
    fn subject(&mut self, subject: &ast::Expr, may_change: bool) -> (Option<(Slot, Expr)>, Expr, Type) {
        let (value, ty) = self.expr(subject, None);
        let ty = if self.complete(&ty, subject.span) { ty } else { Type::Unknown };
        if !may_change && is_short_path(&value) {
            return (None, value, ty);
        }
        let slot = self.declare(&Name { text: String::new(), span: subject.span }, ty.clone());
        (Some((slot, value)), Expr::new(Op::Local(slot), Vec::new(), subject.span), ty)
    }

    /// `body` checks each arm with the names of its pattern in scope. `may_change` says that it can store values.
    pub(super) fn branches<Body, T>(
        &mut self,
        own: &ast::Match<Body>,
        may_change: bool,
        mut body: impl FnMut(&mut Self, &Body) -> T,
    ) -> Branches<T> {
        let (outer, before) = (self.scope.locals.len(), self.errors.len());
        let (held, path, ty) = self.subject(&own.subject, may_change);
        let subject = if let ExprKind::Name(name) = &own.subject.kind { Some(name.clone()) } else { None };
        let (mut arms, mut shapes, mut has_none) = (Vec::new(), Vec::new(), false);
        for arm in &own.arms {
            let mut gathered = Gathered { subject: subject.clone(), ..Gathered::default() };
            let shape = self.pattern(&arm.pattern, &path, &ty, &mut gathered);
            if let (true, Shape::Any, [whole]) = (has_none, &shape, &mut gathered.bindings[..]) {
                (whole.path, whole.ty) =
                    (applied(Op::Builtin(Builtin::Unwrap), &path), ty.required().clone());
            }
            has_none |= arm.guard.is_none() && matches!(shape, Shape::Is(Head::Exactly(Value::Null), _));
            shapes.push(shape);
            arms.push(self.scoped(|checker| {
                let first = checker.bring_in(&gathered.bindings);
                gathered.tests.extend(arm.guard.as_ref().map(|guard| checker.typed(guard, &Type::Bool)));
                let checked = body(checker, &arm.body);
                checker.review_bindings(&gathered.bindings, first, before);
                (joined(Binary::And, gathered.tests, arm.pattern.span), checked)
            }));
        }
        self.scope.locals.truncate(outer);
        if self.errors.len() == before && ty != Type::Unknown && self.review_arms(own, shapes, &ty).is_err() {
            self.explain(
                own.subject.span,
                "the patterns of this `match` are past the limit of what is checked",
                |error| error.help("match on the parts of the value one after the other"),
            );
        }
        arms.truncate(
            arms.iter().position(|(test, _)| truth(test) == Some(true)).map_or(arms.len(), |at| at + 1),
        );
        Branches { held, arms }
    }

    /// Gives the place of the first in the scope.
    fn bring_in(&mut self, bindings: &[Binding]) -> usize {
        self.distinct(bindings.iter().map(|binding| &binding.name), "name");
        let first = self.scope.locals.len();
        self.scope.locals.extend(bindings.iter().map(|Binding { name, path, ty }| Local {
            name: name.text.clone(),
            slot: 0,
            ty: ty.clone(),
            used: false,
            alias: Some(path.clone()),
        }));
        first
    }

    fn variant_names(&self) -> Vec<&'a str> {
        self.variants.keys().chain(self.constructors.keys()).copied().chain(["none"]).collect()
    }

    /// A misspelt variant would be a new name, and fit every value.
    fn review_bindings(&mut self, bindings: &[Binding], first: usize, errors_before: usize) {
        for (at, Binding { name, ty, .. }) in bindings.iter().enumerate() {
            let is_suspect = matches!(ty, Type::Enum(_) | Type::Union(_) | Type::Optional(_) | Type::Bool);
            let is_meant = self.scope.locals[first + at].used || name.text.starts_with('_');
            if is_suspect && !is_meant && self.errors.len() == errors_before {
                let known = self.variant_names();
                self.explain(name.span, format!("`{}` is bound but never used", name.text), |error| {
                    let error = error.label("a new name, so it fits every value");
                    error.suggest(&name.text, known).help("write `_` to accept every value")
                });
            }
        }
    }

    fn review_arms<Body>(
        &mut self,
        own: &ast::Match<Body>,
        shapes: Vec<Shape>,
        ty: &Type,
    ) -> Result<(), TooComplex> {
        let (mut coverage, mut certain) = (Coverage::new(), Vec::new());
        for (arm, shape) in own.arms.iter().zip(shapes) {
            if coverage.gap(&certain, &shape, ty)?.is_none() {
                self.warn(
                    arm.pattern.span,
                    "no value reaches this arm",
                    "an earlier arm takes all that it fits",
                );
            }
            certain.extend(arm.guard.is_none().then_some(shape));
        }
        if let Some(gap) = coverage.gap(&certain, &Shape::Any, ty)? {
            let has_guards = own.arms.iter().any(|arm| arm.guard.is_some());
            let (message, help) = match gap.as_str() {
                "_" => (
                    format!("this `match` does not cover every `{ty}`"),
                    "add `_ => …` for the rest".to_owned(),
                ),
                _ => (
                    format!("this `match` does not cover `{gap}`"),
                    format!("add `{gap} => …`, or `_ => …` for the rest"),
                ),
            };
            let note = if has_guards { "; an arm with `if` does not count" } else { "" };
            self.explain(own.subject.span, message, |error| error.help(help + note));
        }
        Ok(())
    }

    /// Holds `pattern` against the value at `path`.
    fn pattern(&mut self, pattern: &Pattern, path: &Expr, ty: &Type, out: &mut Gathered) -> Shape {
        let span = pattern.span;
        let constant = match &pattern.kind {
            PatternKind::Or(all) => return self.alternatives(all, path, ty, out),
            PatternKind::Name(name) if !self.is_constant(name, ty) => return self.bind(name, path, ty, out),
            PatternKind::Name(name) => {
                let kind =
                    name.text.parse().map_or_else(|_| ExprKind::Name(name.text.clone()), ExprKind::Bool);
                Some(self.exact_constant(&ast::Expr { kind, span, depth: 1 }, Some(ty)))
            }
            PatternKind::Literal(literal) => Some(self.exact_constant(literal, Some(ty))),
            _ => None,
        };
        match constant {
            Some(Some((value, _))) => {
                self.note_literal(&value);
                out.tests.push(compared(Binary::Eq, path, value.clone(), span));
                self.shape_of(value, ty, span)
            }
            Some(None) => Shape::Any,
            None if matches!(ty, Type::Optional(_)) => {
                out.tests.push(compared(Binary::Ne, path, Value::Null, span));
                let (path, ty) = (applied(Op::Builtin(Builtin::Unwrap), path), ty.required());
                let is_variant = matches!(ty, Type::Union(own) if own.named("some").is_some());
                let inner = match &pattern.kind {
                    PatternKind::Variant { owner: None, name, parts }
                        if name.text == "some" && !is_variant =>
                    {
                        self.parts(name, parts, [(path, ty.clone())].into(), out)
                    }
                    _ => vec![self.structure(pattern, &path, ty, out)],
                };
                Shape::Is(Head::Present, inner)
            }
            None => self.structure(pattern, path, ty, out),
        }
    }

    /// Whether a bare name stands for a value.
    fn is_constant(&mut self, name: &Name, ty: &Type) -> bool {
        let is_own = match ty.required() {
            Type::Enum(own) => own.variant(&name.text).is_some(),
            Type::Union(own) => own.named(&name.text).is_some(),
            _ => false,
        };
        is_own
            || ["true", "false", "none"].contains(&name.text.as_str())
            || is_built_in_value(&name.text, ty)
            || self.scope.constants.iter().any(|(own, ..)| *own == name.text)
            || matches!(self.global(name), Some(Global::Value(Op::Const(_), _)))
    }

    fn bind(&mut self, name: &Name, path: &Expr, ty: &Type, out: &mut Gathered) -> Shape {
        let text = &name.text;
        let is_taken = self.scope.locals.iter().any(|local| local.name == *text)
            || self.scope.variables.iter().any(|(variable, _)| variable == text)
            || matches!(self.global(name), Some(Global::Value(..)));
        if text != "_" {
            if is_taken && out.subject.as_ref() != Some(text) {
                self.explain(name.span, format!("`{text}` already has a value"), |error| {
                    error.help(format!("take a new name; to compare, write `… x … if x == {text} =>`"))
                });
            }
            out.bindings.push(Binding { name: name.clone(), path: path.clone(), ty: ty.clone() });
        }
        Shape::Any
    }

    fn shape_of(&mut self, value: Value, ty: &Type, span: Span) -> Shape {
        let head = match &value {
            Value::Null => return Shape::Is(Head::Exactly(value), Vec::new()),
            Value::Bool(_) | Value::Str(_) | Value::Float(_) => Head::Exactly(value),
            Value::Enum(variant) => Head::Variant(variant.index as usize),
            Value::Tagged(own) if own.values().is_empty() => Head::Variant(own.tag.index as usize),
            _ => {
                let Some(n) = value.as_int() else {
                    self.explain(span, "this constant is too large for a pattern", |error| {
                        error.help("compare with it in a guard")
                    });
                    return Shape::Any;
                };
                Head::Ints(n, n)
            }
        };
        let shape = Shape::Is(head, Vec::new());
        if matches!(ty, Type::Optional(_)) { Shape::Is(Head::Present, vec![shape]) } else { shape }
    }

    /// Each binds the same names, which then stand for a part of whichever fits first.
    fn alternatives(&mut self, all: &[Pattern], path: &Expr, ty: &Type, out: &mut Gathered) -> Shape {
        let (mut shapes, mut ways, span) = (Vec::new(), Vec::new(), all[0].span.to(all[all.len() - 1].span));
        for pattern in all {
            let mut own = Gathered { subject: out.subject.clone(), ..Gathered::default() };
            shapes.push(self.pattern(pattern, path, ty, &mut own));
            own.bindings.sort_by(|a, b| a.name.text.cmp(&b.name.text));
            ways.push((joined(Binary::And, own.tests, pattern.span), own.bindings));
        }
        let is_alike = |own: &[Binding], first: &[Binding]| {
            own.len() == first.len()
                && own
                    .iter()
                    .zip(first)
                    .all(|(a, b)| a.name.text == b.name.text && a.ty.unify(&b.ty).is_some())
        };
        if ways.iter().any(|(_, own)| !is_alike(own, &ways[0].1)) {
            let known = self.variant_names();
            let stray = ways.iter().flat_map(|(_, own)| own).next().map_or("", |own| &own.name.text);
            self.explain(
                span,
                "these alternatives must bind the same names, to values of the same types",
                |error| error.suggest(stray, known),
            );
        } else {
            for (at, first) in ways[0].1.iter().enumerate() {
                let ty = ways.iter().fold(Type::Unknown, |ty, (_, own)| ty.unify(&own[at].ty).unwrap_or(ty));
                out.bindings.push(Binding { name: first.name.clone(), path: first_fitting(&ways, at), ty });
            }
        }
        out.tests.push(joined(Binary::Or, ways.into_iter().map(|(test, _)| test).collect(), span));
        Shape::Or(shapes)
    }

    /// The patterns in the parentheses after `name`.
    fn parts(
        &mut self,
        name: &Name,
        given: &[Pattern],
        places: Vec<(Expr, Type)>,
        out: &mut Gathered,
    ) -> Vec<Shape> {
        if given.len() != places.len() {
            let carried = count(places.len(), "value");
            self.explain(
                name.span,
                format!("`{}` carries {carried}, but has {} here", name.text, given.len()),
                |error| error.help("write `_` for a value that does not matter"),
            );
            return self.unchecked(given, name.span, out);
        }
        given.iter().zip(places).map(|(part, (path, ty))| self.pattern(part, &path, &ty, out)).collect()
    }

    /// After an error, the names are still bound, so that their uses are not reported too.
    fn unchecked<'p>(
        &mut self,
        parts: impl IntoIterator<Item = &'p Pattern>,
        span: Span,
        out: &mut Gathered,
    ) -> Vec<Shape> {
        parts.into_iter().map(|part| self.pattern(part, &broken(span).0, &Type::Unknown, out)).collect()
    }

    /// A pattern that is no name and no constant, for a value that is not optional.
    fn structure(&mut self, pattern: &Pattern, path: &Expr, ty: &Type, out: &mut Gathered) -> Shape {
        let span = pattern.span;
        let written = match &pattern.kind {
            PatternKind::Variant { owner: Some(name), .. } | PatternKind::Record(name, _) => {
                self.ty(&ast::Type::Named(name.clone(), Vec::new()))
            }
            _ => Type::Unknown,
        };
        match (&pattern.kind, ty) {
            _ if !ty.accepts(&written) => {}
            (PatternKind::Range { bounds, inclusive }, Type::Int(..)) => {
                let ends = [0, 1]
                    .map(|at| self.exact_constant(&bounds[at], Some(ty)).and_then(|(end, _)| end.as_int()));
                let [Some(low), Some(high)] = ends else { return Shape::Any };
                let high = high.saturating_sub((!inclusive).into());
                if low > high {
                    self.error(span, "this range is empty");
                }
                let ends = [low, high].map(|end| Expr::constant(Value::int(end), span));
                out.tests.push(Expr::new(
                    Op::Between,
                    [path.clone()].into_iter().chain(ends).collect(),
                    span,
                ));
                return Shape::Is(Head::Ints(low, high), Vec::new());
            }
            (PatternKind::Variant { name, parts, .. }, Type::Enum(_)) => {
                let (Expr { op: Op::Const(value), .. }, _) = self.variant(ty.clone(), name, span) else {
                    return Shape::Or(self.unchecked(parts, span, out));
                };
                self.parts(name, parts, Vec::new(), out);
                out.tests.push(compared(Binary::Eq, path, value.clone(), span));
                return self.shape_of(value, ty, span);
            }
            (PatternKind::Variant { name, parts, .. }, Type::Union(union)) => {
                let Some(choice) = self.choice(union, name) else {
                    return Shape::Or(self.unchecked(parts, span, out));
                };
                out.tests.push(Expr { span, ..applied(Op::Is(choice.clone()), path) });
                let place =
                    |(at, ty): (usize, &Type)| (applied(Op::Part(choice.clone(), at), path), ty.clone());
                let places = choice.case().types.iter().enumerate().map(place).collect();
                return Shape::Is(Head::Variant(choice.index as usize), self.parts(name, parts, places, out));
            }
            (PatternKind::Record(_, given), Type::Record(record)) => {
                self.distinct(given.iter().map(|(field, _)| field), "field");
                let mut parts = vec![Shape::Any; record.fields.len()];
                for (field, part) in given {
                    let Some(at) = record.fields.iter().position(|(own, _)| **own == field.text) else {
                        self.unknown("field", field, record.fields.iter().map(|(own, _)| &**own));
                        self.unchecked([part], span, out);
                        continue;
                    };
                    let (name, ty) = &record.fields[at];
                    parts[at] = self.pattern(part, &applied(Op::Field(at, name.clone()), path), ty, out);
                }
                return Shape::Is(Head::Record, parts);
            }
            (PatternKind::List { items, is_open }, Type::List(item)) => {
                let (length, int) =
                    (applied(Op::Builtin(Builtin::Len), path), |n: usize| Value::Int(n as i64));
                out.tests.push(compared(
                    if *is_open { Binary::Ge } else { Binary::Eq },
                    &length,
                    int(items.len()),
                    span,
                ));
                let part = |(at, part)| {
                    let index = vec![path.clone(), Expr::constant(int(at), span)];
                    self.pattern(part, &Expr::new(Op::Index, index, path.span), item, out)
                };
                let parts = items.iter().enumerate().map(part).collect();
                return Shape::Is(Head::List { length: items.len(), is_open: *is_open }, parts);
            }
            _ => {}
        }
        if *ty != Type::Unknown || self.errors.is_empty() {
            self.error(span, format!("this pattern cannot fit a value of type `{ty}`"));
        }
        Shape::Or(match &pattern.kind {
            PatternKind::Variant { parts, .. } | PatternKind::List { items: parts, .. } => {
                self.unchecked(parts, span, out)
            }
            PatternKind::Record(_, given) => self.unchecked(given.iter().map(|(_, part)| part), span, out),
            _ => Vec::new(),
        })
    }
}

/// The path of the binding at `at`, in the first of `ways` whose test holds.
fn first_fitting(ways: &[(Expr, Vec<Binding>)], at: usize) -> Expr {
    let (earlier, later) = ways.split_at(ways.len() / 2);
    if earlier.is_empty() {
        return later[0].1[at].path.clone();
    }
    let span = earlier[0].0.span;
    let test = joined(Binary::Or, earlier.iter().map(|(test, _)| test.clone()).collect(), span);
    Expr::new(Op::If, vec![test, first_fitting(earlier, at), first_fitting(later, at)], span)
}
