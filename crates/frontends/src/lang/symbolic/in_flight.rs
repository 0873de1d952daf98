//! Whether the outputs that have arrived can follow others, with open values, that are still in flight.
//!
//! It runs the model one stage at a time with those values left unknown. Each shortcut only adds runs, so a
//! "no" is a proof.

use std::collections::VecDeque;

use rand::SeedableRng;
use rustc_hash::FxHashMap;
use sparring_model::action::{Action, ActionId, ChannelId, Direction, Route};
use sparring_model::chooser::Random;
use sparring_model::model::{Backlog, Model};
use sparring_model::solve::Answer;
use sparring_model::solve::terms::{FALSE, TRUE, Term};
use sparring_model::state::State;
use sparring_model::value::Value;

use super::execute::{Executor, FUEL};
use super::{Entry, Sym};
use crate::lang::ir::{Argument, Stage, Target, Trigger};
use crate::lang::machine::{Machine, Position};

const MAX_NODES: usize = 5_000;
/// After this many visits to one point, the variables that keep changing there may be anything.
const EXACT_VISITS: usize = 12;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Place {
    State(u32),
    /// Before a `then`, with the items that its `for` has left.
    Then(Position, Vec<Entry>),
}

/// A place, and by channel how many inputs are read and how many outputs explained.
type Point = (Place, Vec<(usize, usize)>);

#[derive(Clone)]
struct Node {
    point: Point,
    variables: Vec<Sym>,
    locals: Vec<Sym>,
    constraints: Vec<Term>,
}

/// The nodes at one point, each with the variables that it leaves free.
type Visits = Vec<(Node, Vec<bool>)>;

struct Search<'a> {
    machine: &'a Machine,
    backlog: &'a Backlog,
    executor: Executor<'a>,
    random: Random,
    work: VecDeque<Node>,
    seen: FxHashMap<Point, Visits>,
    /// Whether some run may explain all, or may meet an input that the model does not specify.
    is_possible: bool,
}

/// See [`Model::explains`].
pub fn explains(machine: &Machine, state: &State, backlog: &Backlog) -> Answer<()> {
    let known = |values: &[Value]| values.iter().cloned().map(Sym::Known).collect::<Vec<_>>();
    let locals = known(state.locals.values());
    let place = match machine.stages(state).next() {
        Some((position, stage)) if position.1 > 0 => {
            let rest = stage.each.as_ref().and_then(|each| Some(locals.get(each.rest)?.opened()));
            Place::Then(position, if let Some(Sym::Many(_, items)) = rest { items.to_vec() } else { vec![] })
        }
        _ => Place::State(state.location),
    };
    let mut search = Search {
        machine,
        backlog,
        executor: Executor::new(&machine.program, known(&machine.parameters)),
        random: Random::seed_from_u64(0),
        work: VecDeque::from([Node {
            point: (place, vec![(0, 0); backlog.inputs.len()]),
            variables: known(state.variables.values()),
            locals,
            constraints: Vec::new(),
        }]),
        seen: FxHashMap::default(),
        is_possible: false,
    };
    for _ in 0..MAX_NODES {
        match search.work.pop_front() {
            _ if search.is_possible || !search.executor.is_exact => return Answer::Found(()),
            Some(node) => search.expand(&node),
            None => return Answer::None,
        }
    }
    Answer::Unknown
}

impl<'a> Search<'a> {
    fn expand(&mut self, node: &Node) {
        let (machine, backlog, (place, done)) = (self.machine, self.backlog, &node.point);
        let next_output = |channel: ChannelId| backlog.outputs[channel].get(done[channel].1);
        let channels = || 0..done.len();
        let Some(horizon) = channels().filter_map(next_output).map(|(at, _)| *at).min() else {
            self.is_possible = true;
            return;
        };
        let positions: Vec<Position> = match place {
            Place::State(at) => {
                machine.program.main.states[*at as usize].rules.clone().map(|rule| (rule, 0)).collect()
            }
            Place::Then(position, _) => vec![*position],
        };
        let stages = || positions.iter().map(|position| (*position, machine.stage(*position)));
        let naming = |direction: Direction, id: ActionId| {
            stages().filter(move |(_, stage)| stage.trigger == Trigger::Action(direction, id))
        };
        let must_speak = matches!(place, Place::Then(..))
            || stages().all(|(_, stage)| stage.trigger != Trigger::Quiet)
                && stages().any(|(_, stage)| {
                    matches!(stage.trigger, Trigger::Action(Direction::Output, _)) && stage.guard.is_none()
                });
        for channel in channels() {
            let input = backlog.inputs[channel].get(done[channel].0).filter(|(at, _)| *at < horizon);
            if let Some((_, input)) = input {
                let mut done = done.clone();
                done[channel].0 += 1;
                let mut is_taken = false;
                for (position, _) in naming(Direction::Input, input.id) {
                    is_taken |= self.take(node, position, Some(input), &done);
                }
                self.is_possible |= !is_taken && !must_speak;
            }
            for output in next_output(channel).iter().flat_map(|(_, meanings)| meanings) {
                let mut done = done.clone();
                done[channel].1 += 1;
                for (position, _) in naming(Direction::Output, output.id) {
                    self.take(node, position, Some(output), &done);
                }
            }
        }
        for (position, stage) in stages() {
            if matches!(stage.trigger, Trigger::Tau | Trigger::Action(Direction::Output, _)) {
                self.take(node, position, None, done);
            }
        }
    }

    fn load(&mut self, node: &Node) {
        let executor = &mut self.executor;
        (executor.variables, executor.locals) = (node.variables.clone(), node.locals.clone());
        (executor.constraints, executor.fuel) = (node.constraints.clone(), FUEL);
    }

    fn save(&self, point: Point) -> Node {
        let Executor { variables, locals, constraints, .. } = &self.executor;
        Node { point, variables: variables.clone(), locals: locals.clone(), constraints: constraints.clone() }
    }

    /// Takes a stage as `action`, or else unseen or in flight. True if no unknown value can keep it from that.
    fn take(
        &mut self,
        node: &Node,
        position: Position,
        action: Option<&Action>,
        done: &[(usize, usize)],
    ) -> bool {
        self.load(node);
        let stage = self.machine.stage(position);
        if let Trigger::Action(_, id) = stage.trigger {
            self.act(stage, id, action, done);
        } else {
            self.executor.make_choices(stage, &self.machine.program.main.rules[position.0].locals);
            self.executor.assume(stage.guard.as_ref());
        }
        let is_certain = self.executor.constraints.len() == node.constraints.len();
        if !self.executor.constraints.contains(&FALSE) {
            self.executor.run(&stage.body);
            let rest = if let Place::Then(_, rest) = &node.point.0 { rest.clone() } else { Vec::new() };
            self.go_on(position, rest, done);
        }
        is_certain
    }

    fn act(&mut self, stage: &Stage, id: ActionId, action: Option<&Action>, done: &[(usize, usize)]) {
        let (executor, signature) = (&mut self.executor, self.machine.alphabet().signature(id));
        let given = |index: usize| action.map(|action| Sym::Known(action.args()[index].clone()));
        for (index, (arg, ty)) in stage.args.iter().zip(signature.types()).enumerate() {
            if let Argument::Bind(slot) = arg {
                let value = given(index).unwrap_or_else(|| executor.fresh(ty, None));
                executor.bind(*slot, value);
            }
        }
        executor.assume(stage.guard.as_ref());
        let mut values = Vec::new();
        for (index, arg) in stage.args.iter().enumerate() {
            values.push(match arg {
                Argument::Bind(slot) => executor.locals[*slot].clone(),
                Argument::Equal(expr) => executor.eval(expr),
            });
            if let Some(given) = given(index) {
                let is_equal = executor.equal(&values[index], &given);
                executor.require(is_equal);
            }
        }
        if action.is_some() {
            return;
        }
        // An output cannot be in flight behind one of its channel that has arrived.
        let is_drained = |channel: ChannelId| done[channel].1 == self.backlog.outputs[channel].len();
        let in_flight = match &signature.route {
            Route::Fixed(channel) if is_drained(*channel) => TRUE,
            Route::Fixed(_) => FALSE,
            Route::Parameter(index, table) => {
                let drained = table.iter().filter(|(_, channel)| is_drained(*channel));
                let ways = drained.map(|(own, _)| executor.equal(&values[*index], &Sym::Known(own.clone())));
                let ways = ways.collect();
                executor.any(ways)
            }
        };
        executor.require(in_flight);
    }

    /// Queues each `then` that can come next after the stage at this position, and the end of the transition.
    fn go_on(&mut self, (index, fired): Position, rest: Vec<Entry>, done: &[(usize, usize)]) {
        let rule = &self.machine.program.main.rules[index];
        for (at, stage) in rule.stages.iter().enumerate().skip(fired.max(1)) {
            let items = match &stage.each {
                _ if at == fired => rest.clone(),
                Some(each) => self.executor.items(&each.source).unwrap_or_else(|| {
                    self.is_possible = true;
                    Vec::new()
                }),
                None => vec![Entry { when: TRUE, key: Sym::Known(Value::Bool(true)), value: None }],
            };
            for (taken, item) in items.iter().enumerate() {
                let executor = &mut self.executor;
                stage.each.iter().for_each(|each| executor.bind(each.item, item.key.clone()));
                let holds =
                    stage.when.as_ref().and_then(|when| executor.under(item.when, |own| own.condition(when)));
                let comes = executor.terms.and(item.when, holds.unwrap_or(TRUE));
                let mut node =
                    self.save((Place::Then((index, at), items[taken + 1..].to_vec()), done.into()));
                node.constraints.push(comes);
                self.add(node);
                if comes == TRUE {
                    return;
                }
                let is_skipped = self.executor.terms.not(comes);
                self.executor.require(is_skipped);
            }
        }
        self.executor.run(&rule.finally);
        let target = if let Target::State(target) = rule.target { target } else { rule.source };
        self.add(Node { locals: Vec::new(), ..self.save((Place::State(target), done.into())) });
    }

    fn add(&mut self, mut node: Node) {
        node.constraints.retain(|each| *each != TRUE);
        let visits = self.seen.entry(node.point.clone()).or_default();
        let covers = |(known, free): &(Node, Vec<bool>)| {
            (0..free.len()).all(|at| free[at] || known.variables[at] == node.variables[at])
                && known.locals == node.locals
                && known.constraints.iter().all(|each| node.constraints.contains(each))
        };
        let Executor { program, terms, .. } = &mut self.executor;
        if node.constraints.contains(&FALSE)
            || visits.iter().any(covers)
            || program.solver.solve(terms, &node.constraints, &mut self.random).is_none()
        {
            return;
        }
        let mut free = vec![false; node.variables.len()];
        if visits.len() >= EXACT_VISITS {
            self.executor.constraints.clear();
            for (at, variable) in self.machine.program.main.variables.iter().enumerate() {
                free[at] = visits.iter().any(|(known, _)| known.variables[at] != node.variables[at]);
                if free[at] {
                    node.variables[at] = self.executor.fresh(&variable.ty, None);
                }
            }
            node.constraints.clear();
        }
        visits.push((node.clone(), free));
        self.work.push_back(node);
    }
}
