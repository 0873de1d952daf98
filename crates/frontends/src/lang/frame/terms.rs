//! The expressions in frames: they name [`super::piece::Root`]s as variables.

use sparring_model::types::Type;
use sparring_model::value::Value;

use crate::lang::builtins::Builtin;
use crate::lang::eval::{Env, Eval};
use crate::lang::ir::{Binary, Collection, Expr, Op, Program};
use crate::lang::library::Library;
use crate::lang::rewrite::{node, truth};

/// The type of a length or a count.
pub const SIZE: Type = Type::Int(0, i64::MAX as i128);

#[inline]
pub fn eval(program: &Program, expr: &Expr, values: &[Value]) -> Eval {
    match &expr.op {
        Op::Variable(index) => Ok(values[*index].clone()),
        _ => Env::new(program, &[], values).eval(expr),
    }
}

pub fn items_in(expr: Expr) -> Expr {
    node(Op::Builtin(Builtin::Len), [expr])
}

/// The number of bytes in the text of a value of `ty`.
pub fn bytes_in(expr: Expr, ty: &Type) -> Expr {
    let byte_len = |text| node(Op::Builtin(Builtin::Library(Library::ByteLen)), [text]);
    match ty {
        Type::Bytes => items_in(expr),
        Type::Str => byte_len(expr),
        _ => byte_len(node(Op::Builtin(Builtin::ToStr), [expr])),
    }
}

/// The root that `expr` is, or is a part of.
pub fn root_of(expr: &Expr) -> Option<usize> {
    match expr.op {
        Op::Variable(root) => Some(root),
        Op::Field(..) | Op::Part(..) | Op::Builtin(Builtin::Unwrap) => root_of(&expr.args[0]),
        _ => None,
    }
}

/// The root that `expr` is, whole.
pub fn as_root(expr: &Expr) -> Option<usize> {
    match expr.op {
        Op::Variable(root) => Some(root),
        Op::Builtin(Builtin::Unwrap) => as_root(&expr.args[0]),
        _ => None,
    }
}

/// Works out what is constant, and takes apart what has just been put together, as when a format is given `[a, b]`.
pub fn simplified(program: &Program, expr: Expr) -> Expr {
    let span = expr.span;
    if expr.reads == 0
        && !expr.reads_variables()
        && let Ok(value) = eval(program, &expr, &[])
    {
        return Expr::constant(value, span);
    }
    let mut args = Vec::from_iter(expr.args.into_iter().map(|arg| simplified(program, arg)));
    let constant = |value: Value| Expr::constant(value, span);
    let Some(first) = args.first() else { return Expr::new(expr.op, args, span) };
    match (&expr.op, &first.op, truth(first)) {
        (Op::Builtin(Builtin::Len), Op::Literal(Collection::List), _) => {
            constant(Value::Int(first.args.len() as i64))
        }
        (Op::Field(at, _), Op::Record(_), _) => first.args[*at].clone(),
        (Op::Is(asked), Op::Variant(own), _) => constant(Value::Bool(asked.index == own.index)),
        (Op::Part(asked, at), Op::Variant(own), _) if asked.index == own.index => first.args[*at].clone(),
        (Op::Not, _, Some(holds)) => constant(Value::Bool(!holds)),
        (Op::If, _, Some(holds)) => args.swap_remove(if holds { 1 } else { 2 }),
        (Op::Binary(own @ (Binary::And | Binary::Or)), _, Some(holds)) => {
            args.swap_remove(usize::from(holds == (*own == Binary::And)))
        }
        _ => Expr::new(expr.op, args, span),
    }
}

/// `expr` with `values` for its roots.
pub fn substituted(expr: &Expr, values: &[Expr]) -> Expr {
    match expr.op {
        Op::Variable(root) => values[root].clone(),
        _ => node(expr.op.clone(), Vec::from_iter(expr.args.iter().map(|arg| substituted(arg, values)))),
    }
}
