//! Plans over several transitions, so that an early input can be chosen for a later guard.
//!
//! It searches paths of whole transitions with their values left open, nearest to the aim first. A solver then
//! gives all values at once, and the path is run on the machine to check them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;
use sparring_model::action::{Action, Direction};
use sparring_model::chooser::Random;
use sparring_model::model::Model;
use sparring_model::model::Variables;
use sparring_model::plan::{Aim, Leg, Via};
use sparring_model::solve::Answer;
use sparring_model::solve::terms::{Assignment, FALSE, Function, Node, Sort, TRUE, Term};
use sparring_model::state::State;
use sparring_model::value::Value;

use super::execute::{Executor, FUEL};
use super::outline::{Control, Outline, target};
use super::{Entry, ITEMS, Sym};
use crate::lang::ir::{Argument, Stage, Trigger};
use crate::lang::machine::Machine;
use crate::lang::purpose::REJECT;

/// The most steps that one search takes, the most constraints that it hands to the solver in all, and at once.
const MAX_STEPS: usize = 60_000;
const MAX_SOLVED: usize = 60_000;
const MAX_CONSTRAINTS: usize = 400;
/// The most memory for the values of its steps.
const MAX_BYTES: usize = 128 << 20;
/// It gives up after this many questions that the solver leaves open.
const MAX_UNKNOWN: usize = 30;
/// Counted in constraints: what a question to the SMT solver costs, and how many terms make one.
const SMT_QUESTION: usize = 600;
const TERMS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// The embedded tier alone, for a fifth of the questions.
    Quick,
    Full,
}

/// One stage of a transition, which happens if `when` holds.
#[derive(Clone)]
pub struct Occurrence {
    position: (usize, usize),
    when: Term,
    /// The values of its action, or those that it chooses.
    args: Vec<Sym>,
}

struct Step {
    parent: Option<usize>,
    control: Control,
    variables: Vec<Sym>,
    occurrences: Vec<Occurrence>,
    /// Its own constraints, and those so far that can still matter to a later one.
    constraints: Vec<Term>,
    live: Vec<Term>,
    length: u32,
}

pub struct Planner<'a> {
    pub executor: Executor<'a>,
    outline: &'a Outline<'a>,
    effort: Effort,
    random: &'a mut Random,
    steps: Vec<Step>,
    solved: usize,
    unknowns: usize,
    bytes: usize,
}

impl Executor<'_> {
    fn stage(&mut self, stage: &Stage, position: (usize, usize), when: Term, out: &mut Vec<Occurrence>) {
        let signature = if let Trigger::Action(_, id) = stage.trigger {
            Some(self.program.alphabet.signature(id))
        } else {
            None
        };
        let typed = || stage.args.iter().zip(signature.iter().flat_map(|signature| signature.types()));
        self.update_under(when, |this| {
            for (arg, ty) in typed() {
                if let Argument::Bind(slot) = arg {
                    let value = this.fresh(ty, Some(ITEMS));
                    this.bind(*slot, value);
                }
            }
            let chosen = this.make_choices(stage, &this.program.main.rules[position.0].locals);
            this.assume(stage.guard.as_ref());
            let args = typed().map(|(arg, ty)| match arg {
                Argument::Bind(slot) => this.locals[*slot].clone(),
                Argument::Equal(expr) => {
                    let value = this.eval(expr);
                    let inside = this.inside(ty, &value);
                    this.require(inside);
                    value
                }
            });
            out.push(Occurrence { position, when, args: args.chain(chosen).collect() });
            this.run(&stage.body);
        });
    }

    pub fn rule(&mut self, index: usize) -> Vec<Occurrence> {
        let (rule, mut occurrences) = (&self.program.main.rules[index], Vec::new());
        (self.locals, self.fuel) = (Vec::new(), FUEL);
        for (at, stage) in rule.stages.iter().enumerate() {
            if self.constraints.contains(&FALSE) {
                break;
            }
            let once = vec![Entry { when: TRUE, key: Sym::Known(Value::Bool(true)), value: None }];
            let Some(items) = stage.each.as_ref().map_or(Some(once), |each| self.items(&each.source)) else {
                self.forget(&stage.body);
                continue;
            };
            for item in items {
                stage.each.iter().for_each(|each| self.bind(each.item, item.key.clone()));
                let holds =
                    stage.when.as_ref().and_then(|when| self.under(item.when, |this| this.condition(when)));
                let when = self.terms.and(item.when, holds.unwrap_or(TRUE));
                self.stage(stage, (index, at), when, &mut occurrences);
            }
        }
        self.run(&rule.finally);
        occurrences
    }

    /// The purpose's state must be known.
    pub fn control(&mut self, location: u32) -> Control {
        (location, self.purpose_states().first().map_or(0, |(state, _)| *state))
    }

    /// The states that the purpose may be in, each with its condition.
    pub fn purpose_states(&mut self) -> Vec<(i64, Term)> {
        let Some(state) = self.program.purpose_state.map(|index| self.variables[index].clone()) else {
            return vec![(0, TRUE)];
        };
        let term = self.term(&state, Sort::Int);
        let (mut work, mut seen, mut states) = (vec![term], FxHashSet::default(), Vec::new());
        while let Some(part) = work.pop() {
            match self.terms.node(part).clone() {
                _ if !seen.insert(part) => {}
                Node::Constant(Value::Int(state)) => states.push(state),
                Node::Apply(Function::If, parts, _) => work.extend(&parts[1..]),
                _ => {
                    work.extend((REJECT..self.program.purpose_size as i64).map(|state| self.terms.int(state)))
                }
            }
        }
        let condition = |state: i64| {
            let own = self.terms.int(state);
            (state, self.terms.apply(Function::Equal, &[term, own]))
        };
        states.into_iter().map(condition).collect()
    }
}

impl<'a> Planner<'a> {
    pub fn new(
        executor: Executor<'a>,
        outline: &'a Outline<'a>,
        effort: Effort,
        random: &'a mut Random,
    ) -> Planner<'a> {
        Planner { executor, outline, effort, random, steps: Vec::new(), solved: 0, unknowns: 0, bytes: 0 }
    }

    fn is_spent(&self) -> bool {
        let share = if self.effort == Effort::Quick { 5 } else { 1 };
        self.steps.len() > MAX_STEPS
            || self.bytes > MAX_BYTES
            || self.solved > MAX_SOLVED / share
            || self.unknowns > MAX_UNKNOWN / share
            || self.executor.program.solver.must_stop()
    }

    /// Those of `constraints` that are linked to `roots` through shared unknowns.
    fn linked(&self, constraints: &[Term], roots: &[Term]) -> Vec<Term> {
        let terms = &self.executor.terms;
        let mut unknowns: FxHashSet<Term> = terms.unknowns(roots).into_iter().collect();
        let mut rest: Vec<(Term, Vec<Term>)> =
            constraints.iter().map(|each| (*each, terms.unknowns(&[*each]))).collect();
        let mut linked = Vec::new();
        while let Some(at) =
            rest.iter().position(|(_, own)| own.iter().any(|unknown| unknowns.contains(unknown)))
        {
            let (constraint, own) = rest.swap_remove(at);
            unknowns.extend(own);
            linked.push(constraint);
        }
        linked.sort_unstable();
        linked.dedup();
        linked
    }

    fn solve(&mut self, constraints: &[Term]) -> Answer<Assignment> {
        self.solved += 10 + constraints.len().max(self.executor.terms.below(constraints).len() / TERMS);
        let (solver, terms) = (&self.executor.program.solver, &mut self.executor.terms);
        let mut answer = solver.embedded(terms, constraints, self.random);
        if answer == Answer::Unknown && self.effort == Effort::Full && !solver.must_stop() {
            self.solved += SMT_QUESTION;
            answer = solver.smt(terms, constraints, self.random);
        }
        self.unknowns += usize::from(answer == Answer::Unknown);
        answer
    }

    /// Whether the new constraints may hold together with the earlier ones.
    fn is_feasible(&mut self, live: &[Term], new: &[Term]) -> bool {
        let all = [&self.linked(live, new)[..], new].concat();
        !new.contains(&FALSE) && (new.is_empty() || !self.solve(&all).is_none())
    }

    fn path(&self, last: usize) -> Vec<&Step> {
        let back = std::iter::successors(Some(&self.steps[last]), |step| {
            step.parent.map(|parent| &self.steps[parent])
        });
        back.collect::<Vec<_>>().into_iter().rev().collect()
    }

    /// `accept` checks a solution for the path that ends in a step.
    pub fn search<T>(
        &mut self,
        location: u32,
        accept: impl Fn(&Self, usize, &Assignment) -> Option<T>,
    ) -> Answer<T> {
        let (program, outline, control) =
            (self.executor.program, self.outline, self.executor.control(location));
        let guide = &outline.distances;
        // Only the ends of transitions are looked at.
        self.executor.is_exact &= !outline.aims_between_states();
        let (variables, constraints) =
            (self.executor.variables.clone(), std::mem::take(&mut self.executor.constraints));
        self.steps.push(Step {
            parent: None,
            control,
            variables,
            occurrences: Vec::new(),
            live: constraints.clone(),
            constraints,
            length: 0,
        });
        let mut queue = BinaryHeap::from([Reverse((0, 0, 0usize))]);
        let mut seen = FxHashSet::default();
        while let Some(Reverse((_, _, index))) = queue.pop() {
            if self.is_spent() {
                return Answer::Unknown;
            }
            let (control, rule) = (
                self.steps[index].control,
                self.steps[index].occurrences.first().map(|first| first.position.0),
            );
            if outline.aims_at(control) || rule.is_some_and(|rule| outline.aims_at_rule(rule)) {
                (self.executor.variables, self.executor.fuel) = (self.steps[index].variables.clone(), FUEL);
                self.executor.assume(
                    program.condition.as_ref().filter(|_| matches!(self.outline.aim, Aim::States(_))),
                );
                let wanted = std::mem::take(&mut self.executor.constraints);
                if self.is_feasible(&self.steps[index].live.clone(), &wanted) {
                    let all: Vec<Term> = self
                        .path(index)
                        .iter()
                        .flat_map(|step| &step.constraints)
                        .chain(&wanted)
                        .copied()
                        .collect();
                    for _ in 0..3 {
                        let Answer::Found(values) = self.solve(&all) else { break };
                        if let Some(result) = accept(self, index, &values) {
                            return Answer::Found(result);
                        }
                    }
                    (self.executor.is_exact, self.unknowns) = (false, self.unknowns + 1);
                }
            }
            for rule in outline.rules(control.0).filter(|_| guide.contains_key(&control)) {
                self.executor.variables = self.steps[index].variables.clone();
                let occurrences = self.executor.rule(rule);
                let (own, length) =
                    (std::mem::take(&mut self.executor.constraints), self.steps[index].length + 1);
                for (purpose, condition) in self.executor.purpose_states() {
                    let control = (target(&program.main.rules[rule]), purpose);
                    let is_last = outline.aims_at_rule(rule);
                    let distance =
                        if is_last { Some(0) } else { guide.get(&control).map(|distance| distance + 1) };
                    let Some(distance) = distance else { continue };
                    let constraints: Vec<Term> =
                        own.iter().copied().chain([condition]).filter(|each| *each != TRUE).collect();
                    let earlier = self.steps[index].live.clone();
                    if self.is_spent() {
                        return Answer::Unknown;
                    } else if !self.is_feasible(&earlier, &constraints) {
                        continue;
                    }
                    let mut variables = self.executor.variables.clone();
                    program.purpose_state.inspect(|at| variables[*at] = Sym::Known(Value::Int(purpose)));
                    let mut roots: Vec<Term> = self.executor.stand_ins.values().copied().collect();
                    variables
                        .iter()
                        .chain(&self.executor.parameters)
                        .for_each(|value| value.terms(&mut roots));
                    let live = self.linked(&[&earlier[..], &constraints].concat(), &roots);
                    if live.len() > MAX_CONSTRAINTS {
                        self.executor.is_exact = false;
                    } else if seen.insert((control, variables.clone(), live.clone())) || is_last {
                        self.solved += roots.len() + live.len();
                        let kept = variables.iter().zip(self.steps[index].variables.iter().map(Some));
                        let args = occurrences.iter().flat_map(|each| &each.args).map(|arg| (arg, None));
                        self.bytes += kept.chain(args).map(|(new, old)| new.fresh_bytes(old)).sum::<usize>();
                        queue.push(Reverse((length + distance, distance, self.steps.len())));
                        self.steps.push(Step {
                            parent: Some(index),
                            control,
                            variables,
                            occurrences: occurrences.clone(),
                            constraints,
                            live,
                            length,
                        });
                    }
                }
            }
        }
        if self.executor.is_exact { Answer::None } else { Answer::Unknown }
    }

    /// Runs a path with these values on the machine. `None` unless that reaches the aim.
    pub fn replay(
        &self,
        machine: &Machine,
        mut state: State,
        last: usize,
        values: &Assignment,
    ) -> Option<Vec<Leg>> {
        let mut legs = Vec::new();
        for Occurrence { position, when, args } in
            self.path(last).into_iter().flat_map(|step| &step.occurrences)
        {
            if !self.executor.terms.all_hold(&[*when], values) {
                continue;
            }
            machine.stages(&state).find(|(own, _)| own == position)?;
            let via = match machine.stage(*position).trigger {
                Trigger::Action(direction, id) => {
                    let typed = args.iter().zip(machine.alphabet().signature(id).types());
                    let args = typed.map(|(arg, ty)| {
                        self.executor.concrete(arg, ty, values).filter(|value| ty.contains(value))
                    });
                    let action = match args.collect::<Option<Vec<_>>>() {
                        Some(args) => Action::new(id, &args),
                        None => machine.fixed_action(&state, *position)?,
                    };
                    if direction == Direction::Input { Via::Input(action) } else { Via::Output(action) }
                }
                Trigger::Quiet => Via::Silence,
                _ => Via::Unseen,
            };
            let action =
                if let Via::Input(action) | Via::Output(action) = &via { Some(action) } else { None };
            let (choices, locals) =
                (&machine.stage(*position).choices, &machine.program.main.rules[position.0].locals);
            let step = if choices.is_empty() {
                machine.take(&state, *position, action)
            } else {
                let chosen = choices
                    .iter()
                    .zip(args)
                    .map(|((slot, _), own)| self.executor.concrete(own, &locals[*slot].1, values));
                machine.take_choosing(&state, *position, &chosen.collect::<Option<Vec<_>>>()?)
            };
            let step = step.ok()??;
            legs.push(Leg {
                from: std::mem::replace(&mut state, step.target),
                via,
                completes: step.completes,
            });
        }
        let is_whole = state.location == self.steps[last].control.0;
        (is_whole
            && (matches!(self.outline.aim, Aim::Transitions(_)) || machine.meets_condition(&state).ok()?))
        .then_some(legs)
    }
}
