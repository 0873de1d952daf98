//! Whether the values of an input alone decide that the model specifies it.
//!
//! The parts of a guard that read no variable are *demands*. Transitions with the same demands form a family, and a
//! family whose other conditions leave no gap takes every input that meets its demands.

use indexmap::IndexMap;
use sparring_model::Action;
use sparring_model::model::Acceptance;

use crate::lang::Machine;
use crate::lang::conditions::{Conditions, spelling};
use crate::lang::eval::Env;
use crate::lang::fallback::{leave_no_gap, own_conjuncts};
use crate::lang::ir::{Argument, Expr, Slot, Stage};
use crate::lang::machine::Position;

struct Family {
    /// One of its transitions.
    position: Position,
    has_gap: bool,
}

/// For one input: the families of each state that may rest, by their demands. States that take it always are left out.
#[derive(Default)]
pub struct Intake {
    states: Vec<IndexMap<String, Family>>,
    is_sometimes_free: bool,
}

fn demanded_value(arg: &Argument) -> Option<&Expr> {
    if let Argument::Equal(expr) = arg { Some(expr).filter(|own| !own.reads_variables()) } else { None }
}

fn demands(stage: &Stage) -> impl Iterator<Item = &Expr> {
    own_conjuncts(stage).filter(|own| !own.reads_variables())
}

fn has_gap(stages: &[&Stage]) -> bool {
    let mut conditions = Conditions::default();
    for stage in stages {
        let free =
            |arg: &Argument| demanded_value(arg).map_or_else(|| arg.clone(), |_| Argument::Bind(Slot::MAX));
        let args: Vec<Argument> = stage.args.iter().map(free).collect();
        conditions.add_intake(&args, own_conjuncts(stage).filter(|own| own.reads_variables()));
    }
    !conditions.always(|holding| holding > 0)
}

impl Intake {
    /// `positions` are all that one state has for the input.
    pub fn add_state(&mut self, machine: &Machine, positions: &[Position]) {
        let stages = Vec::from_iter(positions.iter().map(|own| machine.stage(*own)));
        if leave_no_gap(&stages) {
            self.is_sometimes_free = true;
            return;
        }
        let mut families = IndexMap::<String, (Position, Vec<&Stage>)>::new();
        for (position, stage) in positions.iter().zip(stages) {
            let values =
                stage.args.iter().map(|arg| demanded_value(arg).map(|own| spelling(own, &stage.args)));
            let mut parts = Vec::from_iter(demands(stage).map(|own| spelling(own, &stage.args)));
            parts.sort();
            let name = format!("{:?} {parts:?}", Vec::from_iter(values));
            families.entry(name).or_insert((*position, Vec::new())).1.push(stage);
        }
        let family = |(name, (position, stages)): (_, (_, Vec<_>))| {
            (name, Family { position, has_gap: has_gap(&stages) })
        };
        self.states.push(families.into_iter().map(family).collect());
    }

    pub fn is_free(&self) -> bool {
        self.states.is_empty()
    }

    /// False only if [`Intake::of`] never gives [`Acceptance::Depends`].
    pub fn may_depend(&self) -> bool {
        let is_like_first = |own: &IndexMap<String, Family>| {
            own.len() == self.states[0].len()
                && own.iter().all(|(name, family)| !family.has_gap && self.states[0].contains_key(name))
        };
        !self.is_free() && (self.is_sometimes_free || !self.states.iter().all(is_like_first))
    }

    pub fn of(&self, machine: &Machine, input: &Action) -> Acceptance {
        // A demand that cannot be evaluated is an error in the model, which is reported when the input is read.
        let is_met = |family: &&Family| {
            let (stage, mut env) =
                (machine.stage(family.position), Env::new(&machine.program, &machine.parameters, &[]));
            Machine::bind_arguments(&mut env, stage, input);
            demands(stage).all(|own| env.holds(Some(own)).unwrap_or(true))
                && (stage.args.iter().zip(input.args())).all(|(arg, value)| {
                    demanded_value(arg).is_none_or(|own| env.eval(own).ok().is_none_or(|own| own == *value))
                })
        };
        let mut states = self.states.iter().map(|families| {
            match families.values().filter(is_met).map(|own| own.has_gap).min() {
                None => Acceptance::Never,
                Some(true) => Acceptance::Depends,
                Some(false) => Acceptance::Always,
            }
        });
        let first = if self.is_sometimes_free { None } else { states.next() }.unwrap_or_default();
        if states.all(|own| own == first) { first } else { Acceptance::Depends }
    }
}
