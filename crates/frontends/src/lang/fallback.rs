//! Transitions for when no other applies. Each gets the opposite of the others' guards as a part of its own.

use indexmap::IndexSet;
use sparring_model::action::{ActionId, Direction};

use super::conditions::Conditions;
use super::eval::{Eval, fault};
use super::ir::{Argument, Binary, Expr, MAX_SLOTS, Op, Rule, Slot, Stage, Trigger};
use super::purpose::values;
use super::rewrite::{self, Renaming, all, equal, has_choice, node};

/// With more transitions for one input, it is not checked whether their guards leave a gap.
const MAX_GUARDS: usize = 256;

pub fn input_of(stage: &Stage) -> Option<ActionId> {
    if let Trigger::Action(Direction::Input, id) = stage.trigger { Some(id) } else { None }
}

/// The parts of a guard, without those that only leave room for other transitions.
fn own_conjuncts(stage: &Stage) -> impl Iterator<Item = &Expr> {
    stage.guard.iter().flat_map(Expr::conjuncts).filter(|part| Some(part.span) != stage.otherwise)
}

/// True only if `stages`, which are all that a state has for one input, take it with any values.
pub fn leave_no_gap(stages: &[&Stage]) -> bool {
    cover(stages, None)
}

/// The same for the values with which `wanted` would take it, if that is given.
pub fn cover(stages: &[&Stage], wanted: Option<&Stage>) -> bool {
    let is_free = |stage: &&Stage| {
        own_conjuncts(stage).next().is_none() && stage.args.iter().all(|arg| matches!(arg, Argument::Bind(_)))
    };
    stages.iter().any(is_free)
        || stages.len() <= MAX_GUARDS && {
            let mut conditions = Conditions::default();
            stages.iter().for_each(|stage| conditions.add_intake(&stage.args, own_conjuncts(stage)));
            if let Some(wanted) = wanted {
                conditions.add_intake(&wanted.args, own_conjuncts(wanted));
                conditions.negate_last();
            }
            conditions.always(|holding| holding > 0)
        }
}

/// That `rival` applies where `rule` would. Its inner names get the slots from `first` on.
fn applies(rule: &mut Rule, rival: &Rule, first: Slot) -> Eval<Expr> {
    let (other, given) = (&rival.stages[0], values(&rule.stages[0].args));
    let pairs = || other.args.iter().zip(&given).filter(|_| input_of(other).is_some());
    let guard = if other.choices.is_empty() { all(other.guard.clone()) } else { has_choice(other) };
    let mut inner = IndexSet::new();
    for expr in other.exprs().chain([&guard]) {
        expr.walk(&mut |part| {
            if let Op::Let(slot) | Op::For(slot) = part.op {
                inner.insert(slot);
            }
        });
    }
    if first + inner.len() > MAX_SLOTS {
        let message =
            format!("this transition and another have more than the limit of {MAX_SLOTS} names together");
        return Err(fault(rule.stages[0].span, message));
    }
    let added = inner.iter().skip(rule.locals.len() - first);
    rule.locals.extend(added.map(|slot| rival.locals[*slot].clone()));
    let mut replaced = Vec::new();
    for (arg, value) in pairs() {
        let Argument::Bind(slot) = arg else { continue };
        // A value that was `_` needs a name where a failed guard is explained.
        if let Op::Local(own) = value.op
            && rule.locals[own].0 == "_"
        {
            rule.locals[own].0.clone_from(&rival.locals[*slot].0);
        }
        replaced.push((*slot, value));
    }
    let replace =
        |slot: Slot| replaced.iter().find(|(own, _)| *own == slot).map(|(_, value)| (*value).clone());
    let moved = |slot: Slot| first + inner.get_index_of(&slot).unwrap_or(0);
    let renaming = Renaming { replace: &replace, slot: &moved, variable: &|index| index };
    let matches = pairs().filter_map(|(arg, value)| match arg {
        Argument::Equal(wanted) => Some(equal(value.clone(), renaming.expr(wanted))),
        Argument::Bind(_) => None,
    });
    Ok(all([renaming.expr(&guard)].into_iter().chain(matches)))
}

/// All of `parts` in their order, as a tree of the least height.
fn balanced(mut parts: Vec<Expr>) -> Expr {
    if parts.len() < 3 {
        return all(parts);
    }
    let later = parts.split_off(parts.len() / 2);
    node(Op::Binary(Binary::And), [balanced(parts), balanced(later)])
}

/// Keeps `rule` from applying where one of `rivals` does. Those that are outputs must not constrain their values.
pub fn give_way(rule: &mut Rule, rivals: &[&Rule]) -> Eval<()> {
    let (first, span) = (rule.locals.len(), rule.stages[0].otherwise.unwrap_or_default());
    let refusals =
        rivals.iter().map(|rival| Ok(Expr::new(Op::Not, vec![applies(rule, rival, first)?], span)));
    let none = balanced(refusals.collect::<Eval<_>>()?);
    let stage = &mut rule.stages[0];
    let own = all(stage.guard.take());
    // The guard may protect an argument, and else may count on the others' not applying.
    let computes = stage.args.iter().any(|arg| matches!(arg, Argument::Equal(own) if !own.args.is_empty()));
    stage.guard =
        rewrite::guard(if computes && input_of(stage).is_some() { [own, none] } else { [none, own] });
    Ok(())
}

/// In the rules of one woven state, an input that starts an interruption is not one that no transition takes.
pub fn yield_to_interruptions(rules: &mut Vec<Rule>) -> Eval<()> {
    let (own, entries) = {
        let count = rules.partition_point(|rule| rule.starts.is_none());
        rules.split_at_mut(count)
    };
    let mut is_dead = Vec::new();
    for rule in own {
        let input = input_of(&rule.stages[0]).filter(|_| rule.stages[0].otherwise.is_some());
        let takes = |entry: &&Rule| input_of(&entry.stages[0]) == input;
        let rivals: Vec<&Rule> = input.iter().flat_map(|_| entries.iter().filter(takes)).collect();
        if !rivals.is_empty() {
            give_way(rule, &rivals)?;
        }
        is_dead.push(
            !rivals.is_empty() && leave_no_gap(&Vec::from_iter(rivals.iter().map(|own| &own.stages[0]))),
        );
    }
    let mut is_dead = is_dead.into_iter();
    rules.retain(|_| is_dead.next() != Some(true));
    Ok(())
}
