//! How far concrete values are from the aim: the branch distances of the guards on the best way there, summed.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use sparring_model::value::Value;

use super::outline::{Control, Outline};
use crate::lang::eval::Env;
use crate::lang::ir::{Binary, Expr, Op, Rule, Slots, Statement};

/// What a guard's gap of one weighs, where a transition weighs one.
const GAP: u64 = 16;

/// Zero where `condition` has the value `wanted`, or reads a name outside `bound`, or has an error.
fn gap(env: &mut Env, bound: Slots, condition: &Expr, wanted: bool) -> u64 {
    let is_known = condition.reads & !bound == 0;
    match (&condition.op, &condition.args[..]) {
        (Op::Not, [inner]) => return gap(env, bound, inner, !wanted),
        (Op::Binary(operator @ (Binary::And | Binary::Or)), [left, right]) => {
            let [left, right] = [left, right].map(|side| gap(env, bound, side, wanted));
            let needs_both = (*operator == Binary::And) == wanted;
            return if needs_both { left.saturating_add(right) } else { left.min(right) };
        }
        _ if !is_known || env.holds(Some(condition)).unwrap_or(wanted) == wanted => return 0,
        _ => {}
    }
    let mut apart = |a: &Expr, b: &Expr| match (env.eval(a), env.eval(b)) {
        (Ok(Value::Int(a)), Ok(Value::Int(b))) => a.abs_diff(b),
        _ => 0,
    };
    1u64.saturating_add(match (&condition.op, &condition.args[..]) {
        (Op::Binary(operator), [left, right]) if operator.is_comparison() => apart(left, right),
        (Op::Between, [n, low, high]) => apart(n, low).min(apart(n, high)),
        _ => 0,
    })
}

/// The conditions in `body` under which the variable `state` goes from one value to another.
fn reactions<'e>(body: &'e [Statement], state: usize, (from, to): (i64, i64), out: &mut Vec<&'e Expr>) {
    let is = |expr: &Expr, n: i64| matches!(expr.op, Op::Const(Value::Int(own)) if own == n);
    for statement in body {
        let Statement::If(condition, yes, no) = statement else { continue };
        let leaves = matches!(&condition.conjuncts()[0].args[..], [own, value]
            if matches!(own.op, Op::Variable(index) if index == state) && is(value, from));
        let arrives = matches!(yes.last(), Some(Statement::Change { variable, args, .. })
            if *variable == state && is(&args[0], to));
        out.extend((leaves && arrives).then_some(condition));
        reactions(no, state, (from, to), out);
    }
}

/// The gap of a rule's guards, and of the purpose's if that changes its state.
fn rule_gap(env: &mut Env, rule: &Rule, purposes: (i64, i64)) -> u64 {
    let (mut total, mut reacts, mut bound) = (0u64, None::<u64>, 0);
    env.refuel();
    for stage in &rule.stages {
        // A guard such as `n == sum` tells the value of a name.
        for part in stage.guard.iter().flat_map(Expr::conjuncts) {
            if let (Op::Binary(Binary::Eq), [name, value]) = (&part.op, &part.args[..])
                && let (Op::Local(slot), 0) = (&name.op, value.reads)
                && let (0, Ok(value)) = (bound & 1 << slot, env.eval(value))
            {
                env.bind(*slot, value);
                bound |= 1 << slot;
            }
        }
        total = stage.guard.iter().fold(total, |sum, guard| sum.saturating_add(gap(env, bound, guard, true)));
        let mut conditions = Vec::new();
        if let Some(state) = env.program.purpose_state.filter(|_| purposes.0 != purposes.1) {
            reactions(&stage.body, state, purposes, &mut conditions);
        }
        reacts = conditions.into_iter().map(|each| gap(env, bound, each, true)).chain(reacts).min();
    }
    total.saturating_add(reacts.unwrap_or(0))
}

/// From `start`, as if the variables kept the values of `env`. Counts the rules that it looks at in `work`.
pub fn to_aim(outline: &Outline, env: &mut Env, start: Control, work: &mut usize) -> Option<u64> {
    let program = outline.program;
    let mut is_seen = vec![false; outline.edges.len()];
    // `None` is the aim.
    let mut queue = BinaryHeap::from([Reverse((0u64, Some(start)))]);
    while let Some(Reverse((distance, control))) = queue.pop() {
        let Some(control) = control else { return Some(distance) };
        let (index, _, edges) = outline.edges.get_full(&control)?;
        if std::mem::replace(&mut is_seen[index], true) {
            continue;
        }
        let further = |gap: u64| distance.saturating_add(gap.saturating_mul(GAP)).saturating_add(1);
        if outline.aims_at(control) {
            let own = program.condition.as_ref().filter(|_| program.purpose_state.is_none());
            queue.push(Reverse((further(own.map_or(0, |own| gap(env, 0, own, true))), None)));
        }
        for &(rule, next) in edges {
            let onward = Some(next).filter(|_| !outline.aims_at_rule(rule));
            if onward.is_none_or(|next| outline.distances.contains_key(&next)) {
                *work += 1;
                let gap = rule_gap(env, &program.main.rules[rule], (control.1, next.1));
                queue.push(Reverse((further(gap), onward)));
            }
        }
    }
    None
}
