//! Computes what is constant in an instance, which rules out most pairs of senders and receivers, and shows
//! which item of a shared list a transition touches.

use sparring_model::value::Value;

use crate::lang::builtins::Builtin;
use crate::lang::eval::Env;
use crate::lang::ir::{Binary, Collection, Expr, Op, Program, Slot, Statement};
use crate::lang::rewrite::{Renaming, any, not, truth};

/// An `all` over more items than this stays whole.
const MAX_UNROLLED: usize = 100_000;
/// The most items that are looked at for one invariant, those that a filter drops included.
const MAX_VISITED: usize = 2_000_000;

/// The value of an expression that reads nothing. An error is left for run time, which may never meet it.
fn value_of(program: &Program, expr: &Expr) -> Option<Value> {
    let mut is_closed = expr.reads == 0 && !matches!(expr.op, Op::For(_) | Op::Filter | Op::Yield);
    expr.walk(&mut |part| is_closed &= !matches!(part.op, Op::Variable(_)));
    is_closed.then(|| Env::new(program, &[], &[]).eval(expr).ok())?
}

/// Only scalars become constants, since the printer can write no others.
pub fn fold(program: &Program, expr: &Expr) -> Expr {
    if expr.args.is_empty() {
        return expr.clone();
    }
    let mut args: Vec<Expr> = expr.args.iter().map(|arg| fold(program, arg)).collect();
    let chosen = match (&expr.op, truth(&args[0])) {
        (Op::Binary(Binary::And), Some(left)) => Some(usize::from(left)),
        (Op::Binary(Binary::Or), Some(left)) => Some(usize::from(!left)),
        (Op::If, Some(condition)) => Some(if condition { 1 } else { 2 }),
        _ => None,
    };
    if let Some(chosen) = chosen {
        return args.swap_remove(chosen);
    }
    if let (Op::Index, [map, Expr { op: Op::Const(key), .. }]) = (&expr.op, &args[..])
        && let Some(value) = entry(map, key)
    {
        return Expr { span: expr.span, ..value.clone() };
    }
    let folded = Expr::new(expr.op.clone(), args, expr.span);
    match value_of(program, &folded) {
        Some(
            value @ (Value::Bool(_)
            | Value::Int(_)
            | Value::Enum(_)
            | Value::Str(_)
            | Value::Bytes(_)
            | Value::Big(_)),
        ) => Expr::constant(value, expr.span),
        _ => folded,
    }
}

/// What a map literal with constant keys has at `key`.
fn entry<'e>(map: &'e Expr, key: &Value) -> Option<&'e Expr> {
    let entries = || map.args.chunks(2);
    let is_table = matches!(map.op, Op::Literal(Collection::Map))
        && entries().all(|entry| matches!(entry[0].op, Op::Const(_)));
    let has_key = |entry: &&[Expr]| matches!(&entry[0].op, Op::Const(own) if own == key);
    is_table.then(|| entries().rfind(has_key).map(|entry| &entry[1]))?
}

pub fn fold_statements(program: &Program, body: &[Statement]) -> Vec<Statement> {
    let mut folded = body.to_vec();
    Statement::edit(&mut folded, &mut |expr| *expr = fold(program, expr));
    folded
}

/// A renaming that only replaces local names.
pub fn substitution<'a>(replace: &'a dyn Fn(Slot) -> Option<Expr>) -> Renaming<'a> {
    Renaming { replace, slot: &|slot| slot, variable: &|index| index }
}

/// Conditions that all hold exactly if `expr` does, split at `&&` and `all`, so that each reads few processes.
pub fn clauses(program: &Program, expr: &Expr) -> Vec<Expr> {
    split(program, expr, &mut MAX_VISITED.clone())
}

fn split(program: &Program, expr: &Expr, budget: &mut usize) -> Vec<Expr> {
    let expr = fold(program, expr);
    let mut found = Vec::new();
    match (&expr.op, &expr.args[..]) {
        (Op::Binary(Binary::And), sides) => {
            found.extend(sides.iter().flat_map(|side| split(program, side, budget)))
        }
        (Op::Builtin(Builtin::All), [Expr { op: Op::Collect(_), args, .. }]) => {
            if unroll(program, &args[0], &mut found, budget).is_none() {
                return vec![expr];
            }
        }
        _ => found.push(expr),
    }
    found.retain(|clause| truth(clause) != Some(true));
    found
}

/// `None` if the comprehension runs over something that is not constant, or too large.
fn unroll(program: &Program, nest: &Expr, out: &mut Vec<Expr>, budget: &mut usize) -> Option<()> {
    match nest.op {
        Op::For(slot) => {
            let items =
                Some(value_of(program, &nest.args[0])?.items()).filter(|all| all.len() <= MAX_UNROLLED)?;
            *budget = budget.checked_sub(items.len())?;
            for item in items.iter() {
                let replace = |own| (own == slot).then(|| Expr::constant(item.clone(), nest.span));
                unroll(program, &substitution(&replace).expr(&nest.args[1]), out, budget)?;
            }
        }
        Op::Filter => {
            let (condition, mut inner) = (fold(program, &nest.args[0]), Vec::new());
            if truth(&condition) != Some(false) {
                unroll(program, &nest.args[1], &mut inner, budget)?;
            }
            out.extend(inner.into_iter().map(|clause| any([not(condition.clone()), clause])));
        }
        _ => out.extend(split(program, &nest.args[0], budget)),
    }
    (out.len() <= MAX_UNROLLED).then_some(())
}
