//! Where a value of one type meets another: an int becomes a float, and any other difference is reported.

use sparring_model::diagnostic::Diagnostic;
use sparring_model::types::Type;

use super::Checker;
use super::expr::Typed;
use crate::lang::builtins::Builtin;
use crate::lang::eval::Env;
use crate::lang::ir::{Expr, Op};
use crate::lang::numbers::Numeric;
use crate::lang::source::Span;

const MAY_BE_NONE: &str = "this may be `none`; use `.or(default)`, `.unwrap()` or `match`";

/// Whether an int has to become a float to be a value of `wanted`.
fn needs_promotion(found: &Type, wanted: &Type) -> bool {
    matches!((found.required(), wanted.required()), (Type::Int(..), Type::Float))
}

impl Checker<'_> {
    pub(super) fn mismatch(&mut self, expected: &Type, found: &Type, span: Span) {
        let shown = |ty: &Type| match ty.widened().to_string().replace(&Type::WIDEST.to_string(), "int") {
            own if own == "_?" => "none".to_owned(),
            own => own,
        };
        let label = format!("expected `{}`, found `{}`", shown(expected), shown(found));
        let help = match (expected.required(), found) {
            (_, Type::Optional(inner)) if **inner != Type::Unknown && expected.accepts(inner) => {
                Some(MAY_BE_NONE)
            }
            (Type::Int(..), Type::Float) => {
                Some("`round`, `floor`, `ceil` or `trunc` makes an int of a float")
            }
            (Type::Bytes, Type::Str) | (Type::Str, Type::Bytes) => {
                Some("for bytes, write b\"…\" or `text.to_bytes()`; `to_str` gives their text")
            }
            _ => None,
        };
        self.explain(span, "mismatched types", |error| {
            help.into_iter().fold(error.label(label), Diagnostic::help)
        });
    }

    /// The type that holds the values of both, where an int may become a float.
    pub(super) fn common(&mut self, first: &Type, second: &Type, span: Span) -> Type {
        if needs_promotion(first, second) || needs_promotion(second, first) {
            let is_optional = matches!(first, Type::Optional(_)) || matches!(second, Type::Optional(_));
            return if is_optional { Type::Float.optional() } else { Type::Float };
        }
        first.unify(second).unwrap_or_else(|| {
            self.mismatch(first, second, span);
            Type::Unknown
        })
    }

    /// Makes a float of an int where `wanted` asks for one.
    pub(super) fn promoted(&mut self, (expr, found): Typed, wanted: &Type) -> Typed {
        if !needs_promotion(&found, wanted) {
            return (expr, found);
        }
        let span = expr.span;
        let ty = if matches!(found, Type::Optional(_)) { Type::Float.optional() } else { Type::Float };
        (self.folded(Expr::new(Op::Builtin(Builtin::Numeric(Numeric::ToFloat)), vec![expr], span)), ty)
    }

    /// The value of an operation on constants, so that a number stays a literal with its sign or as a float.
    pub(super) fn folded(&self, expr: Expr) -> Expr {
        let is_constant = expr.args.iter().all(|arg| matches!(arg.op, Op::Const(_)));
        match is_constant.then(|| Env::new(&self.program, &[], &[]).eval(&expr)) {
            Some(Ok(value)) => Expr::constant(value, expr.span),
            _ => expr,
        }
    }

    /// Reports that a value of `ty` cannot be used so, and if it is optional, how to get at it.
    pub(super) fn refuse(&mut self, span: Span, message: String, ty: &Type) {
        let help = matches!(ty, Type::Optional(_)).then_some(MAY_BE_NONE);
        self.explain(span, message, |error| help.into_iter().fold(error, Diagnostic::help));
    }
}
