//! Proves that no path of any length reaches the aim, because some ints never pass their present values.
//!
//! It assumes that of every int in both directions, and drops the bounds that a transition can break until the
//! rest is inductive.

use indexmap::IndexSet;
use sparring_model::chooser::Random;
use sparring_model::solve::terms::{Sort, TRUE, Term};
use sparring_model::value::Value;

use super::Sym;
use super::execute::{Executor, FUEL};
use super::outline::Outline;
use crate::lang::ir::Binary;

const MAX_QUESTIONS: usize = 2_000;

/// A variable, and how it compares with its present value.
type Bound = (usize, Binary);

struct Prover<'a> {
    executor: Executor<'a>,
    random: &'a mut Random,
    present: &'a [Value],
    anything: Vec<Sym>,
    /// The ranges of the variables.
    typed: Vec<Term>,
    questions: usize,
}

pub fn rule_out(outline: &Outline, parameters: &[Value], present: &[Value], random: &mut Random) -> bool {
    let program = outline.program;
    if outline.aims_between_states() {
        return false;
    }
    let mut executor = Executor::new(program, parameters.iter().cloned().map(Sym::Known).collect());
    let anything = program.main.variables.iter().map(|each| executor.fresh(&each.ty, None)).collect();
    let typed = std::mem::take(&mut executor.constraints);
    let mut prover = Prover { executor, random, present, anything, typed, questions: 0 };
    let bounds = prover.inductive(outline);

    let (mut reached, mut next) = (outline.edges.keys().take(1).copied().collect::<IndexSet<_>>(), 0);
    while let Some(&control) = reached.get_index(next) {
        if outline.aims_at(control) {
            prover.assume(&bounds, Some(control.1));
            prover.executor.assume(program.condition.as_ref());
            if prover.is_possible(TRUE) {
                return false;
            }
        }
        for &(rule, to) in &outline.edges[&control] {
            prover.assume(&bounds, Some(control.1));
            prover.executor.rule(rule);
            let purposes = prover.executor.purpose_states();
            if purposes.into_iter().any(|(purpose, when)| purpose == to.1 && prover.is_possible(when)) {
                if outline.aims_at_rule(rule) {
                    return false;
                }
                reached.insert(to);
            }
        }
        next += 1;
    }
    prover.executor.is_exact
}

impl Prover<'_> {
    fn holds(&mut self, (index, comparison): Bound) -> Term {
        let (now, present) = (self.executor.variables[index].clone(), self.present[index].clone());
        let holds = self.executor.binary(comparison, &now, &Sym::Known(present));
        self.executor.term(&holds, Sort::Bool)
    }

    /// Starts afresh from any values within `bounds`.
    fn assume(&mut self, bounds: &[Bound], purpose: Option<i64>) {
        self.executor.fuel = FUEL;
        (self.executor.variables, self.executor.constraints) = (self.anything.clone(), self.typed.clone());
        for bound in bounds {
            let holds = self.holds(*bound);
            self.executor.constraints.push(holds);
        }
        if let Some((index, purpose)) = self.executor.program.purpose_state.zip(purpose) {
            self.executor.variables[index] = Sym::Known(Value::Int(purpose));
        }
    }

    /// False only if that is proved.
    fn is_possible(&mut self, condition: Term) -> bool {
        let (all, solver) =
            ([&self.executor.constraints[..], &[condition]].concat(), &self.executor.program.solver);
        self.questions += 1;
        self.questions > MAX_QUESTIONS
            || solver.must_stop()
            || !solver.embedded(&mut self.executor.terms, &all, self.random).is_none()
    }

    fn inductive(&mut self, outline: &Outline) -> Vec<Bound> {
        let variables = &outline.program.main.variables;
        let mut bounds: Vec<Bound> = (0..variables.len())
            .filter(|index| !variables[*index].is_control && matches!(self.present[*index], Value::Int(_)))
            .flat_map(|index| [(index, Binary::Ge), (index, Binary::Le)])
            .collect();
        let rules: IndexSet<usize> = outline.edges.values().flatten().map(|(rule, _)| *rule).collect();
        loop {
            let before = bounds.len();
            for rule in &rules {
                self.assume(&bounds, None);
                self.executor.rule(*rule);
                bounds.retain(|bound| {
                    let holds = self.holds(*bound);
                    let broken = self.executor.terms.not(holds);
                    self.executor.variables[bound.0] == self.anything[bound.0] || !self.is_possible(broken)
                });
            }
            if bounds.len() == before {
                return bounds;
            }
        }
    }
}
