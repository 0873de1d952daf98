//! Joins the step of a sender with that of a receiver.

use super::Cause;
use super::fold::{fold, fold_statements};
use super::pieces::Piece;
use crate::lang::eval::{Eval, fault};
use crate::lang::ir::{Argument, Expr, MAX_SLOTS, Op, Program, Slot, Statement};
use crate::lang::purpose::values;
use crate::lang::rewrite::{Renaming, equal, truth};
use crate::lang::source::Span;

/// `None` if it can never happen.
pub fn folded(program: &Program, mut piece: Piece) -> Option<Piece> {
    for (condition, _) in &mut piece.conditions {
        *condition = Some(fold(program, condition)).filter(|own| truth(own) != Some(false))?;
    }
    piece.conditions.retain(|(condition, _)| truth(condition).is_none());
    for arg in &mut piece.args {
        if let Argument::Equal(expr) = arg {
            *expr = fold(program, expr);
        }
    }
    piece.body = fold_statements(program, &piece.body);
    Some(piece)
}

/// Both as one step. Guards and values see the variables as they were, and then the sender's update runs first.
pub fn meet(program: &Program, sender: &Piece, receiver: &Piece) -> Eval<Option<Piece>> {
    let differ = |pair: (&Argument, &Argument)| match pair {
        (Argument::Equal(Expr { op: Op::Const(a), .. }), Argument::Equal(Expr { op: Op::Const(b), .. })) => {
            a != b
        }
        _ => false,
    };
    let is_alone = sender.parts.iter().zip(&receiver.parts).any(|(a, b)| a.process == b.process);
    if is_alone || sender.args.iter().zip(&receiver.args).any(differ) {
        return Ok(None);
    }
    let mut both = sender.clone();
    both.parts.extend(&receiver.parts);
    both.weight = both.weight.or_else(|| receiver.weight.clone());
    let first_slot = sender.locals.len();
    both.locals.extend(receiver.locals.iter().cloned());
    if both.locals.len() > MAX_SLOTS {
        let message =
            format!("this step and its partner have more than the limit of {MAX_SLOTS} names together");
        return Err(fault(both.parts[0].span, message));
    }
    let sent = values(&sender.args);
    let pairs = || receiver.args.iter().zip(&sent);
    let received = |slot: Slot| {
        pairs()
            .find(|(arg, _)| matches!(arg, Argument::Bind(own) if *own == slot))
            .map(|(_, value)| value.clone())
    };
    let before = Renaming { replace: &received, slot: &|slot| first_slot + slot, variable: &|index| index };
    both.conditions.extend(receiver.conditions.iter().map(|(expr, cause)| (before.expr(expr), *cause)));

    // The sender's update may change what a value was computed from, so the receiver's gets a copy.
    let stable = |slot: Slot| received(slot).filter(|value| matches!(value.op, Op::Const(_) | Op::Local(_)));
    let reads = receiver.body.iter().fold(0, |slots, statement| slots | statement.reads());
    for (arg, value) in pairs() {
        match arg {
            Argument::Bind(slot) if reads & 1 << slot != 0 && stable(*slot).is_none() => {
                both.body.insert(0, Statement::Let(first_slot + slot, value.clone(), None));
            }
            Argument::Bind(_) => {}
            Argument::Equal(wanted) => {
                let cause =
                    receiver.parts.first().map_or(Cause::Addressed, |own| Cause::Accepts(*own, wanted.span));
                let wanted = Expr { span: Span::default(), ..before.expr(wanted) };
                both.conditions.push((equal(value.clone(), wanted), cause));
            }
        }
    }
    both.body.extend(Renaming { replace: &stable, ..before }.statements(&receiver.body));
    Ok(folded(program, both))
}
