//! Searches on sampled values, always from the state that is nearest to the aim. That goes deeper than a solver,
//! and through what a solver cannot express.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use sparring_model::action::{Action, Direction};
use sparring_model::chooser::Chooser;
use sparring_model::model::Model;
use sparring_model::model::Variables;
use sparring_model::plan::{Aim, Found, Leg, Via};
use sparring_model::state::{State, Step, TransitionId};
use sparring_model::value::fresh_bytes;

use super::distance;
use super::outline::{Outline, control, target};
use crate::lang::eval::Eval;
use crate::lang::ir::{Argument, Trigger};
use crate::lang::machine::{Machine, Position};
use crate::lang::purpose::REJECT;
use crate::lang::search::Search;

/// The most states, the most of them since it last came nearer, and the most guards that it weighs.
const MAX_STATES: usize = 400_000;
const PATIENCE: usize = 6_000;
const MAX_WORK: usize = 4_000_000;
const MAX_BYTES: usize = 256 << 20;
/// The values that it draws for a transition while it comes nearer, and otherwise.
const MANY: usize = 32;
const FEW: usize = 3;
/// For guards that defeat sampling: a solver's answer costs one of this, and an unknown a quarter.
const SOLVER_BUDGET: usize = 200;

/// The index of a state's parent, and the step from there.
type Link = (usize, Via, Option<TransitionId>);

pub struct Steering<'a> {
    machine: &'a Machine,
    outline: &'a Outline<'a>,
    states: IndexMap<State, Option<Link>, FxBuildHasher>,
    /// The index of the nearest named state.
    nearest: usize,
    solver_budget: usize,
    /// Whether no step has been left out.
    is_exact: bool,
}

impl<'a> Steering<'a> {
    pub fn new(machine: &'a Machine, outline: &'a Outline<'a>, from: &State) -> Steering<'a> {
        let states = IndexMap::from_iter([(State { mark: 0, ..from.clone() }, None)]);
        Steering { machine, outline, states, nearest: 0, solver_budget: SOLVER_BUDGET, is_exact: true }
    }

    pub fn search(&mut self, chooser: &mut Chooser) -> Found {
        let samples = chooser.samples;
        let found = self.best_first(chooser);
        chooser.samples = samples;
        found
    }

    /// The path to the nearest state that the search has seen.
    pub fn approach(&self) -> Vec<Leg> {
        self.path(self.states[self.nearest].clone())
    }

    fn state(&self, index: usize) -> &State {
        self.states.get_index(index).expect("the index is of a state").0
    }

    fn path(&self, last: Option<Link>) -> Vec<Leg> {
        let links = std::iter::successors(last, |(index, ..)| self.states[*index].clone());
        let mut legs: Vec<Leg> = links
            .map(|(index, via, completes)| Leg { from: self.state(index).clone(), via, completes })
            .collect();
        legs.reverse();
        legs
    }

    fn is_goal(&self, rule: usize, Step { target, completes, .. }: &Step) -> bool {
        match self.outline.aim {
            Aim::Transitions(_) => completes.is_some() && self.outline.aims_at_rule(rule),
            Aim::States(locations) => {
                locations.is_none_or(|locations| locations.binary_search(&target.location).is_ok())
                    && self.machine.meets_condition(target).unwrap_or(false)
            }
        }
    }

    fn best_first(&mut self, chooser: &mut Chooser) -> Found {
        let (machine, program) = (self.machine, self.outline.program);
        let (mut least, mut improved_at, mut work, mut bytes) = (u64::MAX, 0, 0, 0);
        // A transition that has begun is finished first, so only named states have a distance.
        let mut queue = BinaryHeap::from([Reverse((Some(u64::MAX), 0usize))]);
        while let Some(Reverse((distance, index))) = queue.pop() {
            if let Some(distance) = distance.filter(|distance| *distance < least) {
                (least, improved_at, self.nearest) = (distance, self.states.len(), index);
            }
            let is_spent = self.states.len() > MAX_STATES.min(improved_at + PATIENCE) || work > MAX_WORK;
            if is_spent || bytes > MAX_BYTES || program.solver.must_stop() {
                return Found::Unknown;
            }
            chooser.samples = if index == self.nearest { MANY } else { FEW };
            let state = self.state(index).clone();
            for (position, _) in machine.stages(&state).filter(|((rule, _), _)| self.outline.is_open(*rule)) {
                // An error in the model is left for a real run to meet.
                let steps = self.steps(&state, position, chooser);
                self.is_exact &= steps.is_ok();
                for (via, step) in steps.unwrap_or_default() {
                    let link = Some((index, via, step.completes));
                    if self.is_goal(position.0, &step) {
                        return Found::Path(self.path(link));
                    }
                    let location = target(&program.main.rules[position.0]);
                    let control = control(program, location, step.target.variables.values());
                    if control.1 == REJECT || self.states.contains_key(&step.target) {
                        continue;
                    }
                    let distance = (step.target.location == location).then(|| {
                        let mut env = machine.env(&step.target);
                        distance::to_aim(self.outline, &mut env, control, &mut work).unwrap_or(u64::MAX)
                    });
                    queue.push(Reverse((distance, self.states.len())));
                    bytes += fresh_bytes(step.target.variables.values(), state.variables.values());
                    bytes += fresh_bytes(step.target.locals.values(), state.locals.values());
                    self.states.insert(step.target, link);
                }
            }
        }
        if self.is_exact { Found::Nothing } else { Found::Unknown }
    }

    fn steps(&mut self, state: &State, position: Position, chooser: &mut Chooser) -> Eval<Vec<(Via, Step)>> {
        let (machine, stage) = (self.machine, self.machine.stage(position));
        let Trigger::Action(direction, id) = stage.trigger else {
            let via = if stage.trigger == Trigger::Quiet { Via::Silence } else { Via::Unseen };
            let mut steps = Vec::new();
            machine.take_unlabelled(state, position, &mut steps)?;
            return Ok(steps.into_iter().map(|step| (via.clone(), step)).collect());
        };
        let typed = || stage.args.iter().zip(machine.alphabet().signature(id).types());
        let unknowns: Vec<_> = typed()
            .filter_map(|(arg, ty)| if let Argument::Bind(slot) = arg { Some((*slot, ty)) } else { None })
            .collect();
        let mut env = machine.env(state);
        let mut search =
            Search { env: &mut env, unknowns: &unknowns, guard: stage.guard.as_ref(), stage: Some(stage) };
        let mut solutions = search.sample(chooser)?;
        if solutions.is_unknown() && self.solver_budget > 0 {
            solutions = search.decide(chooser)?;
            let cost = if solutions.is_unknown() { SOLVER_BUDGET / 4 } else { 1 };
            self.solver_budget = self.solver_budget.saturating_sub(cost);
        }
        self.is_exact &= solutions.complete;
        let mut steps = Vec::new();
        for row in solutions.rows {
            unknowns.iter().zip(row).for_each(|((slot, _), value)| env.bind(*slot, value));
            let args = stage.args.iter().map(|arg| match arg {
                Argument::Bind(slot) => Ok(env.locals[*slot].clone()),
                Argument::Equal(expr) => env.eval(expr),
            });
            let action = Action::new(id, &args.collect::<Eval<Vec<_>>>()?);
            if let Some(step) = machine.take(state, position, Some(&action))? {
                let is_input = direction == Direction::Input;
                steps.push((if is_input { Via::Input(action) } else { Via::Output(action) }, step));
            }
        }
        Ok(steps)
    }
}
