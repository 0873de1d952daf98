//! Slices, and records with some fields changed. Both become operations that the rest of Sparring knows.

use sparring_model::types::Type;

use super::Checker;
use super::expr::{Typed, broken};
use crate::lang::ast::{self, Name};
use crate::lang::builtins::Builtin;
use crate::lang::ir::{Binary, Expr, Op};
use crate::lang::rewrite::{int, node};
use crate::lang::source::Span;

impl Checker<'_> {
    pub(super) fn slice(
        &mut self,
        (mut part, ty): Typed,
        ends: [Option<&ast::Expr>; 2],
        inclusive: bool,
        span: Span,
    ) -> Typed {
        if !matches!(ty, Type::List(_) | Type::Str | Type::Bytes | Type::Unknown) {
            self.refuse(part.span, format!("only a list or a string has slices, but this is `{ty}`"), &ty);
            return broken(span);
        }
        let [from, to] = ends.map(|end| end.map(|end| self.typed(end, &Type::INT)));
        let to =
            to.map(
                |to| if inclusive { Expr::new(Op::Binary(Binary::Add), vec![to, int(1)], span) } else { to },
            );
        for (builtin, count) in [(Builtin::Take, to), (Builtin::Drop, from)] {
            if let Some(count) = count {
                part = Expr::new(Op::Builtin(builtin), vec![part, count], span);
            }
        }
        (part, ty)
    }

    pub(super) fn with(&mut self, old: &ast::Expr, given: &[(Name, ast::Expr)], span: Span) -> Typed {
        let (value, ty) = self.expr(old, None);
        let Type::Record(record) = &ty else {
            if ty != Type::Unknown || self.errors.is_empty() {
                self.refuse(old.span, format!("`with` needs a record, but this is `{ty}`"), &ty);
            }
            return broken(span);
        };
        let names = || record.fields.iter().map(|(name, _)| &**name);
        self.distinct(given.iter().map(|(field, _)| field), "field");
        for (field, _) in given.iter().filter(|(field, _)| names().all(|name| name != field.text)) {
            self.unknown("field", field, names());
        }
        let slot = match value.op {
            Op::Local(slot) => slot,
            _ => self.scoped(|checker| checker.declare(&Name { text: String::new(), span }, ty.clone())),
        };
        let fields = record.fields.iter().enumerate().map(|(at, (name, ty))| {
            match given.iter().find(|(field, _)| field.text == **name) {
                Some((_, new)) => self.typed(new, ty),
                None => node(Op::Field(at, name.clone()), [node(Op::Local(slot), [])]),
            }
        });
        let new = Expr::new(Op::Record(record.clone()), fields.collect(), span);
        (if let Op::Local(_) = value.op { new } else { Expr::new(Op::Let(slot), vec![value, new], span) }, ty)
    }
}
