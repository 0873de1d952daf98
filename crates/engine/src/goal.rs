//! What the tester wants to reach.

use sparring_model::plan::Aim;
use sparring_model::{Model, Result, State, TransitionId};

use crate::finite::{Finite, Limits};
use crate::judge::Judge;
use crate::suspension::{Node, Suspension};
use crate::watch::Watched;

/// The lists are sorted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Goal {
    /// A state that meets the model's condition, in one of these locations or else in any.
    States(Option<Vec<u32>>),
    /// Having taken one of these.
    Transitions(Vec<TransitionId>),
}

impl Goal {
    pub fn aim(&self) -> Aim<'_> {
        match self {
            Goal::States(locations) => Aim::States(locations.as_deref()),
            Goal::Transitions(ids) => Aim::Transitions(ids),
        }
    }

    pub fn holds_in(&self, model: &dyn Model, state: &State) -> Result<bool> {
        match self {
            Goal::States(Some(locations)) if locations.binary_search(&state.location).is_err() => Ok(false),
            Goal::States(_) => {
                model.capabilities().variables.map_or(Ok(true), |own| own.meets_condition(state))
            }
            Goal::Transitions(_) => Ok(false),
        }
    }

    /// `model` with a mark on every state from the goal on.
    pub fn watch<'m>(&'m self, model: &'m dyn Model) -> Result<Watched<'m>> {
        Ok(Watched::new(model, self.holds_in(model, &model.initial())?.into(), move |_, step| {
            Ok(u32::from(match self {
                Goal::Transitions(ids) => step.completes.is_some_and(|id| ids.binary_search(&id).is_ok()),
                Goal::States(_) => self.holds_in(model, &step.target)?,
            }))
        }))
    }
}

/// Whether every reading of a judge of a watched model has passed through the goal.
pub fn is_reached(judge: &Judge) -> bool {
    judge.readings() > 0 && judge.states().all(|state| state.mark != 0)
}

/// A finite model, and which of its states are goals.
pub struct GoalAutomaton<'m> {
    pub finite: Finite<'m>,
    pub goals: Vec<bool>,
}

impl<'m> GoalAutomaton<'m> {
    /// For games, in which only the state at the end of a round counts. `watched` is from [`Goal::watch`].
    pub fn new(
        model: &'m dyn Model,
        watched: &'m Watched,
        goal: &Goal,
        limits: Limits,
    ) -> Result<GoalAutomaton<'m>> {
        match goal {
            Goal::States(_) => {
                GoalAutomaton::with(Finite::exact(model, limits)?, |state| goal.holds_in(model, state))
            }
            Goal::Transitions(_) => GoalAutomaton::marked(watched, limits),
        }
    }

    /// For live tests, in which passing through the goal counts too.
    pub fn marked(watched: &'m Watched, limits: Limits) -> Result<GoalAutomaton<'m>> {
        GoalAutomaton::with(Finite::exact(watched, limits)?, |state| Ok(state.mark != 0))
    }

    pub fn with(finite: Finite<'m>, is_goal: impl Fn(&State) -> Result<bool>) -> Result<GoalAutomaton<'m>> {
        let states = 0..finite.automaton.location_count() as u32;
        Ok(GoalAutomaton {
            goals: states.map(|state| is_goal(&finite.state(state))).collect::<Result<_>>()?,
            finite,
        })
    }

    /// By node: whether all its members are goals.
    pub fn goal_nodes(&self, suspension: &Suspension) -> Vec<bool> {
        (0..suspension.nodes() as Node).map(|node| self.is_goal(suspension, node)).collect()
    }

    pub fn is_goal(&self, suspension: &Suspension, node: Node) -> bool {
        !suspension.is_cut(node) && suspension.members(node).iter().all(|state| self.goals[*state as usize])
    }
}
