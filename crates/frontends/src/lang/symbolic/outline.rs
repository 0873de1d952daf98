//! What a planner knows before it looks at values: the control states, and what it aims at among them.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use sparring_model::plan::Aim;
use sparring_model::solve::terms::TRUE;
use sparring_model::state::TransitionId;
use sparring_model::value::Value;

use super::Sym;
use super::execute::Executor;
use crate::lang::ir::{Program, Rule, Target};
use crate::lang::purpose::{ACCEPT, REJECT};

/// A named state, and the state of the purpose.
pub type Control = (u32, i64);

pub struct Outline<'a> {
    pub program: &'a Program,
    pub aim: Aim<'a>,
    /// The rule of each transition, sorted.
    transitions: &'a [usize],
    barred: &'a [TransitionId],
    /// From each control state that may be reached, the start first: a rule, and where it may lead.
    pub edges: IndexMap<Control, Vec<(usize, Control)>, FxBuildHasher>,
    /// The fewest transitions to the aim, if any values were possible.
    pub distances: FxHashMap<Control, u32>,
}

pub fn target(rule: &Rule) -> u32 {
    if let Target::State(target) = rule.target { target } else { rule.source }
}

/// The control state that goes with these values of the variables.
pub fn control(program: &Program, location: u32, variables: &[Value]) -> Control {
    match program.purpose_state.map(|index| &variables[index]) {
        Some(Value::Int(purpose)) => (location, *purpose),
        _ => (location, 0),
    }
}

impl<'a> Outline<'a> {
    pub fn new(
        program: &'a Program,
        start: Control,
        aim: Aim<'a>,
        transitions: &'a [usize],
        barred: &'a [TransitionId],
    ) -> Outline<'a> {
        let (edges, distances) = Default::default();
        let mut outline = Outline { program, aim, transitions, barred, edges, distances };
        outline.explore(start);
        outline.measure();
        outline
    }

    fn id(&self, rule: usize) -> Option<TransitionId> {
        self.transitions.binary_search(&rule).ok().map(|id| id as TransitionId)
    }

    pub fn is_open(&self, rule: usize) -> bool {
        self.id(rule).is_none_or(|id| self.barred.binary_search(&id).is_err())
    }

    pub fn rules(&self, location: u32) -> impl Iterator<Item = usize> {
        self.program.main.states[location as usize].rules.clone().filter(|rule| self.is_open(*rule))
    }

    pub fn aims_at_rule(&self, rule: usize) -> bool {
        let Aim::Transitions(ids) = self.aim else { return false };
        self.id(rule).is_some_and(|id| ids.binary_search(&id).is_ok())
    }

    /// The model's condition must hold there too.
    pub fn aims_at(&self, (location, purpose): Control) -> bool {
        let Aim::States(locations) = self.aim else { return false };
        locations.is_none_or(|locations| locations.binary_search(&location).is_ok())
            && (self.program.purpose_state.is_none() || purpose == ACCEPT)
    }

    /// Whether the aim is a condition that might hold just in the middle of a transition.
    pub fn aims_between_states(&self) -> bool {
        let is_settled_at_once = |rule: &Rule| {
            rule.finally.is_empty()
                && rule.stages[1..].iter().all(|stage| stage.body.is_empty() && stage.guard.is_none())
        };
        self.program.condition.is_some()
            && self.program.purpose_state.is_none()
            && matches!(self.aim, Aim::States(None))
            && !self.program.main.rules.iter().all(is_settled_at_once)
    }

    fn explore(&mut self, start: Control) {
        let program = self.program;
        let mut scout = Executor::new(program, Vec::new());
        scout.parameters =
            program.parameters.iter().map(|parameter| scout.fresh(&parameter.ty, None)).collect();
        let anything: Vec<Sym> =
            program.main.variables.iter().map(|variable| scout.fresh(&variable.ty, None)).collect();
        self.edges.insert(start, Vec::new());
        let mut next = 0;
        while let Some((&(location, purpose), _)) = self.edges.get_index(next) {
            let mut edges = Vec::new();
            for rule in self.rules(location).filter(|_| ![ACCEPT, REJECT].contains(&purpose)) {
                let mut purposes = vec![(0, TRUE)];
                if let Some(index) = program.purpose_state {
                    (scout.variables, scout.constraints) = (anything.clone(), Vec::new());
                    scout.variables[index] = Sym::Known(Value::Int(purpose));
                    scout.rule(rule);
                    purposes = scout.purpose_states();
                }
                let location = target(&program.main.rules[rule]);
                edges.extend(purposes.into_iter().map(|(purpose, _)| (rule, (location, purpose))));
            }
            for (_, control) in &edges {
                self.edges.entry(*control).or_default();
            }
            self.edges[next] = edges;
            next += 1;
        }
    }

    fn measure(&mut self) {
        let mut sources: FxHashMap<Control, Vec<Control>> = FxHashMap::default();
        let mut queue = VecDeque::new();
        for (control, edges) in &self.edges {
            edges.iter().for_each(|(_, next)| sources.entry(*next).or_default().push(*control));
            if self.aims_at(*control) || edges.iter().any(|(rule, _)| self.aims_at_rule(*rule)) {
                queue.push_back((*control, 0));
            }
        }
        while let Some((control, distance)) = queue.pop_front() {
            if let Entry::Vacant(vacant) = self.distances.entry(control) {
                vacant.insert(distance);
                queue.extend(sources.get(&control).into_iter().flatten().map(|each| (*each, distance + 1)));
            }
        }
    }
}
