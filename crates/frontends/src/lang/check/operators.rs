//! The operators between two expressions.

use sparring_model::types::Type;
use sparring_model::value::Value;

use super::Checker;
use super::expr::Typed;
use super::time::is_temporal;
use crate::lang::ast::{self, ExprKind, Name};
use crate::lang::builtins::Builtin;
use crate::lang::bytewise::Bytewise;
use crate::lang::ir::{Binary, Expr, Op};
use crate::lang::source::Span;

impl Checker<'_> {
    /// Two expressions of one type. One that needs an expectation is checked second.
    pub(super) fn alike(
        &mut self,
        left: &ast::Expr,
        right: &ast::Expr,
        expected: Option<&Type>,
    ) -> ([Expr; 2], Type) {
        let operands = self.operands(left, right, expected);
        self.unified(operands)
    }

    /// With whether the right one was checked first.
    fn operands(
        &mut self,
        left: &ast::Expr,
        right: &ast::Expr,
        expected: Option<&Type>,
    ) -> ([Typed; 2], bool) {
        let swap = match &left.kind {
            ExprKind::Literal(_, parts) => parts.is_empty(),
            ExprKind::Name(name) => {
                name == "none" || self.variants.get(name.as_str()).is_some_and(|enums| enums.len() > 1)
            }
            ExprKind::Call(name, _) => {
                self.constructors.get(name.text.as_str()).is_some_and(|all| all.len() > 1)
            }
            _ => false,
        };
        let (first, second) = if swap { (right, left) } else { (left, right) };
        let a = self.expr(first, expected);
        let hint = expected.and_then(|own| own.unify(&a.1)).unwrap_or_else(|| a.1.clone());
        let b = self.expr(second, Some(&hint));
        (if swap { [b, a] } else { [a, b] }, swap)
    }

    fn unified(&mut self, (operands, swap): ([Typed; 2], bool)) -> ([Expr; 2], Type) {
        let (first, second) = (&operands[usize::from(swap)], &operands[usize::from(!swap)]);
        let ty = self.common(&first.1, &second.1, second.0.span);
        (operands.map(|side| self.promoted(side, &ty).0), ty)
    }

    /// Both ends, inclusive.
    pub(super) fn bounds(&mut self, [low, high]: &[ast::Expr; 2], inclusive: bool) -> [Expr; 2] {
        let (low, high) = (self.typed(low, &Type::INT), self.typed(high, &Type::INT));
        let span = high.span;
        [
            low,
            if inclusive {
                high
            } else {
                Expr::new(Op::Binary(Binary::Sub), vec![high, Expr::constant(Value::Int(1), span)], span)
            },
        ]
    }

    /// Reports an arithmetic operator that `ty` lacks.
    pub(super) fn arithmetic(&mut self, operator: Binary, ty: &Type, span: Span) {
        let applies = match ty {
            Type::Int(..) | Type::Unknown => true,
            Type::Float => !operator.is_bitwise(),
            Type::Str | Type::Bytes | Type::List(_) => operator == Binary::Add,
            Type::Set(_) => matches!(operator, Binary::Add | Binary::Sub | Binary::Mul),
            _ => false,
        };
        let message = || format!("this operator does not apply to `{ty}`");
        match (operator, ty) {
            _ if applies => {}
            (Binary::BitAnd, Type::Bool) => {
                self.explain(span, message(), |error| error.help("write `&&` for and"))
            }
            (Binary::BitOr, Type::Bool) => {
                self.explain(span, message(), |error| error.help("write `||` for or"))
            }
            _ => self.refuse(span, message(), ty),
        }
    }

    pub(super) fn binary(
        &mut self,
        operator: Binary,
        [left, right]: &[ast::Expr; 2],
        expected: Option<&Type>,
        span: Span,
    ) -> Typed {
        let (operands, ty) = match operator {
            Binary::And | Binary::Or => ([left, right].map(|side| self.typed(side, &Type::Bool)), Type::Bool),
            Binary::In => return (self.membership(left, right, span), Type::Bool),
            _ => {
                let operands = self.operands(left, right, expected.filter(|_| !operator.is_comparison()));
                if operands.0.iter().any(|(_, ty)| is_temporal(ty)) {
                    return self.temporal_binary(operator, operands.0, span);
                }
                let (operands, ty) = self.unified(operands);
                let ty = self.result(operator, &operands, ty, span);
                (operands, ty)
            }
        };
        (Expr::new(Op::Binary(operator), operands.into(), span), ty)
    }

    /// The type of an operation on two values of `ty`.
    fn result(&mut self, operator: Binary, operands: &[Expr; 2], ty: Type, span: Span) -> Type {
        if !operator.is_comparison() {
            self.arithmetic(operator, &ty, span);
            return ty.widened();
        }
        if ty.holds_times()
            && !operands
                .iter()
                .any(|own| matches!(own.op, Op::Const(_) | Op::Literal(_)) && own.args.is_empty())
        {
            self.inexact(span, format_args!("a comparison of values of `{ty}`"));
        }
        let is_ordered = matches!(
            ty,
            Type::Int(..) | Type::Float | Type::Str | Type::Bytes | Type::Enum(_) | Type::Unknown
        );
        if !is_ordered && !matches!(operator, Binary::Eq | Binary::Ne) {
            self.refuse(span, format!("values of `{ty}` have no order"), &ty);
        }
        for operand in operands {
            if let Op::Const(value) = &operand.op {
                self.note_literal(value);
            }
        }
        Type::Bool
    }

    fn membership(&mut self, item: &ast::Expr, collection: &ast::Expr, span: Span) -> Expr {
        let bounds = match (&collection.kind, self.as_type(collection)) {
            (ExprKind::Range { bounds, inclusive }, _) => {
                return self.between(item, bounds, *inclusive, span);
            }
            (_, Some(Type::Int(low, high))) => {
                [low, high].map(|end| Expr::constant(Value::int(end), collection.span))
            }
            (_, named) => {
                let (checked, ty) =
                    if named.is_some() { self.source(collection) } else { self.expr(collection, None) };
                if named.is_none() && ty == Type::Bytes {
                    return self.in_bytes(item, checked, span);
                }
                let item_type = named.or(ty.item()).unwrap_or_else(|| {
                    if ty != Type::Str {
                        self.error(
                            collection.span,
                            format!("expected a collection, a range or a string, found `{ty}`"),
                        );
                    }
                    ty
                });
                if item_type.holds_times() {
                    self.inexact(span, "a search for a time");
                }
                return Expr::new(Op::Binary(Binary::In), vec![self.typed(item, &item_type), checked], span);
            }
        };
        Expr::new(Op::Between, std::iter::once(self.typed(item, &Type::INT)).chain(bounds).collect(), span)
    }

    /// Whether `whole` holds a byte, or a run of bytes.
    pub(super) fn in_bytes(&mut self, item: &ast::Expr, whole: Expr, span: Span) -> Expr {
        let (part, ty) = self.expr(item, None);
        if Type::INT.accepts(&ty) {
            return Expr::new(Op::Binary(Binary::In), vec![part, whole], span);
        }
        if ty != Type::Bytes {
            self.mismatch(&Type::Bytes, &ty, item.span);
        }
        Expr::new(Op::Builtin(Builtin::Bytewise(Bytewise::Contains)), vec![whole, part], span)
    }

    /// `item in low..high`, for an int, a float, a time or a duration.
    fn between(&mut self, item: &ast::Expr, bounds: &[ast::Expr; 2], inclusive: bool, span: Span) -> Expr {
        let (value, ty) = self.expr(item, None);
        if ty != Type::Float && !is_temporal(&ty) {
            if !Type::INT.accepts(&ty) {
                self.mismatch(&Type::INT, &ty, item.span);
            }
            return Expr::new(
                Op::Between,
                [value].into_iter().chain(self.bounds(bounds, inclusive)).collect(),
                span,
            );
        }
        let is_name = value.args.is_empty();
        let slot = (!is_name)
            .then(|| self.scoped(|own| own.declare(&Name { text: String::new(), span }, ty.clone())));
        let subject =
            slot.map_or_else(|| value.clone(), |slot| Expr::new(Op::Local(slot), Vec::new(), item.span));
        let operators = [Binary::Ge, if inclusive { Binary::Le } else { Binary::Lt }];
        let side = |(operator, end)| {
            if is_temporal(&ty) {
                let end = self.expr(end, None);
                return self.temporal_binary(operator, [(subject.clone(), ty.clone()), end], span).0;
            }
            Expr::new(Op::Binary(operator), vec![subject.clone(), self.typed(end, &Type::Float)], span)
        };
        let both =
            Expr::new(Op::Binary(Binary::And), operators.into_iter().zip(bounds).map(side).collect(), span);
        match slot {
            Some(slot) => Expr::new(Op::Let(slot), vec![value, both], span),
            None => both,
        }
    }
}
