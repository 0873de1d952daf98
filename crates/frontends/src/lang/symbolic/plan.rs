//! Finds a path to an aim, by the cheapest means first.

use std::sync::Arc;

use sparring_model::Structure;
use sparring_model::chooser::{Chooser, Random};
use sparring_model::diagnostic::Result;
use sparring_model::model::Model;
use sparring_model::plan::{Aim, Found, Leg};
use sparring_model::solve::Answer;
use sparring_model::state::{State, TransitionId};
use sparring_model::value::Value;

use super::execute::Executor;
use super::outline::{Outline, control};
use super::paths::{Effort, Planner};
use super::steer::Steering;
use super::{ITEMS, Sym, bounds};
use crate::lang::eval::Env;
use crate::lang::ir::Program;
use crate::lang::machine::Machine;
use crate::lang::parameters::{bind, given};

/// Where steering ends short of the aim, the solver takes over this many transitions earlier.
const RUN_UPS: [usize; 3] = [1, 4, 12];

type Settings = Vec<(String, String)>;

pub fn plan(
    machine: &Machine,
    from: &State,
    aim: Aim,
    barred: &[TransitionId],
    chooser: &mut Chooser,
) -> Found {
    let (program, variables) = (&*machine.program, from.variables.values());
    if from.location as usize >= machine.state_count() || program.solver.must_stop() {
        return Found::Unknown;
    }
    let start = control(program, from.location, variables);
    let outline = Outline::new(program, start, aim, &machine.transitions, barred);
    let mut found = solved(machine, &outline, from, Effort::Quick, &mut chooser.random);
    if matches!(found, Found::Unknown) {
        if bounds::rule_out(&outline, &machine.parameters, variables, &mut chooser.random) {
            return Found::Nothing;
        }
        found = steered(machine, &outline, from, chooser);
    }
    if matches!(found, Found::Unknown) {
        found = solved(machine, &outline, from, Effort::Full, &mut chooser.random);
    }
    found
}

fn solved(machine: &Machine, outline: &Outline, from: &State, effort: Effort, random: &mut Random) -> Found {
    let known = |values: &[Value]| values.iter().cloned().map(Sym::Known).collect();
    let mut executor = Executor::new(&machine.program, known(&machine.parameters));
    executor.variables = known(from.variables.values());
    match Planner::new(executor, outline, effort, random)
        .search(from.location, |planner, last, values| planner.replay(machine, from.clone(), last, values))
    {
        Answer::Found(legs) => Found::Path(legs),
        Answer::None => Found::Nothing,
        Answer::Unknown => Found::Unknown,
    }
}

/// Sampled values come near, and the solver finds the exact ones for the last steps.
fn steered(machine: &Machine, outline: &Outline, from: &State, chooser: &mut Chooser) -> Found {
    let mut steering = Steering::new(machine, outline, from);
    let found = steering.search(chooser);
    if !matches!(found, Found::Unknown) {
        return found;
    }
    let mut legs = steering.approach();
    let starts: Vec<usize> = (1..legs.len())
        .rev()
        .filter(|at| (legs[*at].from.location as usize) < machine.state_count())
        .collect();
    for &at in RUN_UPS.iter().filter_map(|back| starts.get(back - 1)) {
        if let Found::Path(rest) =
            solved(machine, outline, &legs[at].from, Effort::Quick, &mut chooser.random)
        {
            legs.splice(at.., rest);
            return Found::Path(legs);
        }
    }
    Found::Unknown
}

/// Settings for all parameters, and a path to the aim under them. It keeps `settings`, and the defaults if it can.
pub fn plan_parameters(
    program: &Arc<Program>,
    settings: &[(String, String)],
    aim: Aim,
    chooser: &mut Chooser,
) -> Result<Option<(Settings, Vec<Leg>)>> {
    let path_of = |machine: Machine, chooser: &mut Chooser| {
        let Found::Path(legs) = plan(&machine, &machine.initial(), aim, &[], chooser) else { return None };
        let names = program.parameter_names().map(str::to_owned);
        Some((names.zip(machine.parameters.iter().map(Value::to_string)).collect(), legs))
    };
    let is_set = |name: &str| given(settings, name).is_some();
    if program.parameter_names().all(is_set) {
        return Ok(path_of(Machine::new(program.clone(), settings)?, chooser));
    }
    let has_defaults = program.parameters.iter().all(|each| each.default.is_some() || is_set(&each.name));
    let mut found = match has_defaults {
        true => path_of(Machine::new(program.clone(), settings)?, chooser),
        false => with_open_parameters(program, settings, true, aim, &mut chooser.random)?,
    };
    if found.is_none() {
        found = with_open_parameters(program, settings, false, aim, &mut chooser.random)?;
    }
    let sampled = || Machine::with_samples(program.clone(), settings).ok().filter(|_| !has_defaults);
    Ok(found.or_else(|| path_of(sampled()?.0, chooser)))
}

fn with_open_parameters(
    program: &Arc<Program>,
    settings: &[(String, String)],
    keeps_defaults: bool,
    aim: Aim,
    random: &mut Random,
) -> Result<Option<(Settings, Vec<Leg>)>> {
    let mut fixed: Vec<Option<Value>> = Vec::new();
    for parameter in &program.parameters {
        let (text, so_far) =
            (given(settings, &parameter.name), fixed.iter().map_while(Clone::clone).collect::<Vec<_>>());
        fixed.push(match bind(Env::new(program, &so_far, &[]), parameter, text, None) {
            Err(error) if text.is_some() && so_far.len() == fixed.len() => return Err(error),
            value => value.ok().filter(|_| text.is_some() || keeps_defaults),
        });
    }
    let mut executor = Executor::open(program, &fixed, Some(ITEMS));
    for variable in &program.main.variables {
        let value = executor.eval(&variable.initial);
        executor.variables.push(value);
    }
    let outline = Outline::new(program, executor.control(0), aim, &[], &[]);
    let found = Planner::new(executor, &outline, Effort::Full, random).search(0, |planner, last, values| {
        let chosen = program.parameters.iter().zip(&planner.executor.parameters).map(|(parameter, value)| {
            Some((
                parameter.name.clone(),
                planner.executor.concrete(value, &parameter.ty, values)?.to_string(),
            ))
        });
        let chosen: Settings = chosen.collect::<Option<_>>()?;
        let machine = Machine::new(program.clone(), &chosen).ok()?;
        Some((chosen, planner.replay(&machine, machine.initial(), last, values)?))
    });
    Ok(if let Answer::Found(found) = found { Some(found) } else { None })
}
