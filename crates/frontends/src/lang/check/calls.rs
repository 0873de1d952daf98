//! Calls of functions and methods.

use sparring_model::diagnostic::count;
use sparring_model::pattern::Pattern;
use sparring_model::types::Type;
use sparring_model::value::Value;

use super::Checker;
use super::expr::{Typed, broken};
use super::globals::Global;
use super::time::is_temporal;
use crate::lang::ast::{self, Name};
use crate::lang::builtins::{Builtin, Mutator};
use crate::lang::bytewise::Bytewise;
use crate::lang::ir::{Binary, Expr, Op};
use crate::lang::library::Library;
use crate::lang::numbers::Numeric;
use crate::lang::source::Span;

impl Checker<'_> {
    /// `None` if the number of arguments is wrong.
    pub(super) fn arguments(&mut self, name: &Name, args: &[ast::Expr], types: &[Type]) -> Option<Vec<Expr>> {
        if args.len() != types.len() {
            self.error(
                name.span,
                format!(
                    "`{}` takes {}, but has {} here",
                    name.text,
                    count(types.len(), "argument"),
                    args.len()
                ),
            );
            return None;
        }
        Some(args.iter().zip(types).map(|(arg, ty)| self.typed(arg, ty)).collect())
    }

    pub(super) fn call(
        &mut self,
        name: &Name,
        args: &[ast::Expr],
        expected: Option<&Type>,
        span: Span,
    ) -> Typed {
        let receiver = args.first().filter(|first| first.span.start < name.span.start);
        if let Some(ty @ Type::Union(_)) = receiver.and_then(|own| self.as_type(own)) {
            return self.construct(&ty, name, &args[1..], span);
        }
        if let Some(ty) = (receiver.is_none() && !self.is_function(name))
            .then(|| self.constructor(name, expected))
            .flatten()
        {
            return self.construct(&ty, name, args, span);
        }
        let checked = match (
            self.is_function(name).then(|| self.global(name)).flatten(),
            Builtin::named(&name.text)
                .or(Numeric::named(&name.text).map(Builtin::Numeric))
                .or(Library::named(&name.text).map(Builtin::Library))
                .or(Bytewise::named(&name.text).map(Builtin::Bytewise)),
        ) {
            (Some(Global::Function(index)), _) => {
                let function = &self.program.functions[index];
                let (params, result) = (function.params.clone(), function.result.clone());
                self.arguments(name, args, &params)
                    .map(|args| (Expr::new(Op::Call(index), args, span), result))
            }
            (Some(_), _) => None,
            (None, Some(Builtin::Or)) if args.len() == 2 => Some(self.or(&args[0], &args[1], span)),
            (None, None) if ["is_none", "is_some"].contains(&name.text.as_str()) => {
                self.presence(name, args, span)
            }
            (None, None) if name.text.eq_ignore_ascii_case("some") => {
                self.explain(name.span, format!("unknown function `{}`", name.text), |error| {
                    error.help("write the value alone; a `T` is accepted wherever a `T?` is expected")
                });
                None
            }
            (None, Some(builtin)) => self.builtin(builtin, name, args, span),
            (None, None) if name.text == "matches" => self.matches(name, args, span),
            (None, None) if Mutator::named(&name.text).is_some() => {
                let help = "call it as a statement of its own; `first()` and `last()` read an item";
                self.explain(
                    name.span,
                    format!("`{}` changes a variable and has no value", name.text),
                    |error| error.help(help),
                );
                None
            }
            (None, None) => {
                let known = self
                    .globals
                    .keys()
                    .chain(Builtin::NAMES)
                    .chain(Numeric::NAMES)
                    .chain(Library::NAMES)
                    .chain(Bytewise::NAMES)
                    .chain(self.procedures.keys())
                    .chain(self.constructors.keys());
                let known = known.chain(&["matches", "is_none", "is_some"]).copied();
                self.unknown("function", name, known.collect::<Vec<_>>());
                None
            }
        };
        checked.unwrap_or_else(|| broken(span))
    }

    pub(super) fn is_function(&self, name: &Name) -> bool {
        self.globals
            .get(name.text.as_str())
            .is_some_and(|(item, _)| matches!(item.kind, ast::ItemKind::Function { .. }))
    }

    fn builtin(&mut self, builtin: Builtin, name: &Name, args: &[ast::Expr], span: Span) -> Option<Typed> {
        let Some((receiver, rest)) = args.split_first() else {
            self.error(name.span, format!("`{}` needs an argument", name.text));
            return None;
        };
        let (receiver, ty) = self.expr(receiver, None);
        if let Some(own) = is_temporal(&ty)
            .then(|| self.temporal_call(builtin, &(receiver.clone(), ty.clone()), rest, span))
            .flatten()
        {
            return Some(own);
        }
        if self.has_clock {
            self.review_temporal_call(builtin, name, &ty, rest);
        }
        let numeric = Numeric::named(&name.text);
        if let (Some(own @ (Numeric::Min | Numeric::Max | Numeric::Pow)), Type::Int(..), [other]) =
            (numeric, &ty, rest)
        {
            return Some(self.on_two_numbers(builtin, own, (receiver, ty), other, span));
        }
        if let (Builtin::Contains, Type::Bytes, [part]) = (builtin, &ty, rest) {
            return Some((self.in_bytes(part, receiver, span), Type::Bool));
        }
        let bytewise = Bytewise::named(&name.text).filter(|own| own.signature(&ty).is_some());
        let builtin = bytewise.map_or(builtin, Builtin::Bytewise);
        let applies = |own: &Numeric| own.signature(&ty, args.len()).is_some();
        let builtin = numeric.filter(applies).map_or(builtin, Builtin::Numeric);
        let Some((types, result)) = builtin.signature(&ty, args.len()) else {
            self.refuse(name.span, format!("`{}` does not apply to `{ty}`", name.text), &ty);
            return None;
        };
        let args = std::iter::once(receiver).chain(self.arguments(name, rest, &types)?).collect();
        Some((Expr::new(Op::Builtin(builtin), args, span), result))
    }

    /// `on_ints`, unless the second is a float.
    fn on_two_numbers(
        &mut self,
        on_ints: Builtin,
        on_floats: Numeric,
        first: Typed,
        second: &ast::Expr,
        span: Span,
    ) -> Typed {
        let second = self.expr(second, None);
        let ty = self.common(&first.1, &second.1, second.0.span).widened();
        if matches!(ty, Type::Optional(_)) {
            self.refuse(second.0.span, format!("`{}` does not apply to `{ty}`", on_floats.name()), &ty);
        }
        let builtin = if ty == Type::Float { Builtin::Numeric(on_floats) } else { on_ints };
        let args = [first, second].map(|side| self.promoted(side, &ty).0);
        (Expr::new(Op::Builtin(builtin), args.into(), span), ty)
    }

    /// The result is only optional if the default is.
    fn or(&mut self, value: &ast::Expr, default: &ast::Expr, span: Span) -> Typed {
        let value = self.expr(value, None);
        let default = self.expr(default, Some(&value.1));
        let ty = self.common(value.1.required(), &default.1, default.0.span);
        let args = [value, default].map(|side| self.promoted(side, &ty).0);
        (Expr::new(Op::Builtin(Builtin::Or), args.into(), span), ty)
    }

    fn presence(&mut self, name: &Name, args: &[ast::Expr], span: Span) -> Option<Typed> {
        let mut sides = self.arguments(name, args, &[Type::Unknown])?;
        sides.push(Expr::constant(Value::Null, span));
        let operator = if name.text == "is_none" { Binary::Eq } else { Binary::Ne };
        Some((Expr::new(Op::Binary(operator), sides, span), Type::Bool))
    }

    fn matches(&mut self, name: &Name, args: &[ast::Expr], span: Span) -> Option<Typed> {
        let [subject, pattern] = args else {
            self.explain(name.span, "`matches` takes one pattern", |error| {
                error.help("write `text.matches(\"[a-z]+\")`")
            });
            return None;
        };
        let subject = self.typed(subject, &Type::Str);
        let Op::Const(Value::Str(text)) = self.typed(pattern, &Type::Str).op else {
            self.error(pattern.span, "a pattern must be a string literal or a constant");
            return None;
        };
        let pattern = Pattern::new(&text)
            .map_err(|reason| self.error(pattern.span, format!("bad pattern: {reason}")))
            .ok()?;
        Some((Expr::new(Op::Matches(pattern.into()), vec![subject], span), Type::Bool))
    }
}
