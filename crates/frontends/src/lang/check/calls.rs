//! Calls of functions and methods.

use sparring_model::diagnostic::count;
use sparring_model::pattern::Pattern;
use sparring_model::types::Type;
use sparring_model::value::Value;

use super::Checker;
use super::expr::{Typed, broken};
use super::globals::Global;
use crate::lang::ast::{self, Name};
use crate::lang::builtins::{Builtin, Mutator};
use crate::lang::ir::{Expr, Op};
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

    pub(super) fn call(&mut self, name: &Name, args: &[ast::Expr], span: Span) -> Typed {
        let checked =
            match (self.is_function(name).then(|| self.global(name)).flatten(), Builtin::named(&name.text)) {
                (Some(Global::Function(index)), _) => {
                    let function = &self.program.functions[index];
                    let (params, result) = (function.params.clone(), function.result.clone());
                    self.arguments(name, args, &params)
                        .map(|args| (Expr::new(Op::Call(index), args, span), result))
                }
                (Some(_), _) => None,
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
                    let known = self.globals.keys().chain(Builtin::NAMES).chain(&["matches"]).copied();
                    self.unknown("function", name, known.collect::<Vec<_>>());
                    None
                }
            };
        checked.unwrap_or_else(|| broken(span))
    }

    fn is_function(&self, name: &Name) -> bool {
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
        let Some((types, result)) = builtin.signature(&ty, args.len()) else {
            self.error(name.span, format!("`{}` does not apply to `{ty}`", name.text));
            return None;
        };
        let args = std::iter::once(receiver).chain(self.arguments(name, rest, &types)?).collect();
        Some((Expr::new(Op::Builtin(builtin), args, span), result))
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
