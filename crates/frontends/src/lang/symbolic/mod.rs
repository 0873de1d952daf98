//! Runs expressions and updates on values that are not known yet, and asks a solver for them.

mod bounds;
mod bytes;
mod cases;
mod collections;
mod distance;
mod execute;
mod in_flight;
mod numbers;
mod outline;
mod paths;
mod plan;
mod procedures;
mod steer;
mod values;

use std::sync::Arc;

pub use in_flight::explains;
pub use plan::{plan, plan_parameters};

use sparring_model::chooser::Random;
use sparring_model::solve::Answer;
use sparring_model::solve::terms::Term;
use sparring_model::types::Type;
use sparring_model::value::Value;

use super::eval::Env;
use super::ir::{Expr, Op, Program, Slot};
use execute::Executor;

/// How many items an unknown collection gets, unless a number in the guard asks for more.
const ITEMS: usize = 4;
const MOST_ITEMS: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Sym {
    Known(Value),
    /// A variant is its index.
    Scalar(Term),
    /// The term is its place in the order of all floats.
    Float(Term),
    /// `none`, unless the term holds.
    Maybe(Term, Arc<Sym>),
    /// Of these variants, exactly one has a condition that holds.
    Cases(Arc<[Alternative]>),
    Record(Arc<[Sym]>),
    Many(super::ir::Collection, Arc<[Entry]>),
    /// Always around a [`Sym::Many`] that is a list.
    Bytes(Arc<Sym>),
    /// Nothing is known of it, except that it equals what has the same number.
    Opaque(u32),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Alternative {
    when: Term,
    index: u32,
    values: Vec<Sym>,
}

/// An item that is only there if `when` holds. Of the keys of a set or map, no two equal ones are there.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Entry {
    when: Term,
    key: Sym,
    value: Option<Sym>,
}

/// Values for `unknowns` that make `guard` true in `env`, checked by the evaluator.
pub(super) fn solve_guard(
    env: &mut Env,
    unknowns: &[(Slot, &Type)],
    guard: Option<&Expr>,
    random: &mut Random,
) -> Answer<Vec<Value>> {
    let mut stated = ITEMS;
    guard.inspect(|guard| {
        guard.walk(&mut |part| {
            if let Op::Const(Value::Int(n @ 0..)) = part.op {
                stated = stated.max(Some(n as usize + 1).filter(|n| *n <= MOST_ITEMS).unwrap_or(0));
            }
        })
    });
    // An opaque collection allows a proof that there is none, and a bounded one allows values.
    let has_collection = unknowns.iter().any(|(_, ty)| {
        ty.any(&mut |part| part.item().is_some() || matches!(part, Type::Union(_) | Type::Float))
    });
    let mut sizes = if has_collection { vec![None, Some(ITEMS), Some(stated)] } else { vec![None] };
    sizes.dedup();
    for size in sizes {
        let mut executor =
            Executor::new(env.program, env.parameters.iter().cloned().map(Sym::Known).collect());
        executor.variables = env.variables.iter().cloned().map(Sym::Known).collect();
        executor.locals = env.locals.iter().cloned().map(Sym::Known).collect();
        let fresh: Vec<Sym> = unknowns.iter().map(|(_, ty)| executor.fresh(ty, size)).collect();
        unknowns.iter().zip(&fresh).for_each(|((slot, _), value)| executor.bind(*slot, value.clone()));
        executor.assume(guard);
        match executor.solve(random) {
            Answer::None if executor.is_exact => return Answer::None,
            Answer::Found(assignment) => {
                let row: Option<Vec<Value>> = unknowns
                    .iter()
                    .zip(&fresh)
                    .map(|((_, ty), value)| executor.concrete(value, ty, &assignment))
                    .collect();
                let Some(row) = row else { continue };
                unknowns.iter().zip(&row).for_each(|((slot, _), value)| env.bind(*slot, value.clone()));
                env.refuel();
                if env.holds(guard).unwrap_or(false) {
                    return Answer::Found(row);
                }
            }
            _ => {}
        }
    }
    Answer::Unknown
}

/// Whether it is proved that `conditions` hold for no parameters, variables and first local names of these types.
pub(super) fn is_contradiction(
    program: &Program,
    variables: &[Type],
    locals: &[Type],
    conditions: &Expr,
    random: &mut Random,
) -> bool {
    let mut executor = Executor::open(program, &[], None);
    executor.variables = vec![executor.opaque(); variables.len()];
    let mut read = std::collections::BTreeSet::new();
    conditions
        .walk(&mut |part| read.extend(if let Op::Variable(index) = part.op { Some(index) } else { None }));
    read.into_iter().for_each(|index| executor.variables[index] = executor.fresh(&variables[index], None));
    executor.locals = locals.iter().map(|ty| executor.fresh(ty, None)).collect();
    executor.assume(Some(conditions));
    executor.solve(random).is_none() && executor.is_exact
}

/// Solves the guard of the first transition of `program` with its solver alone, for comparing solvers.
pub fn solve_first_guard(program: &Program, random: &mut Random) -> Answer<Vec<Value>> {
    let rule = &program.main.rules[0];
    let unknowns: Vec<(Slot, &Type)> =
        rule.locals.iter().map(|(_, ty)| ty).take(rule.stages[0].args.len()).enumerate().collect();
    solve_guard(&mut Env::new(program, &[], &[]), &unknowns, rule.stages[0].guard.as_ref(), random)
}
