//! The product of a model and a purpose, with one action on each edge.
//!
//! An action's values are the first local names. What a transition binds for a later `then` moves into a
//! variable, and the variables that weaving added become part of the location.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use sparring_model::action::Direction;
use sparring_model::diagnostic::{Diagnostic, Error, Result};
use sparring_model::types::Type;
use sparring_model::value::Value;

use crate::lang::builtins::Builtin;
use crate::lang::ir::{
    Argument, Binary, Collection, Expr, MAX_SLOTS, Op, Program, Section, Slot, Slots, Statement, Target,
    Trigger, Variable,
};
use crate::lang::print::{fresh_name, used_names};
use crate::lang::purpose::{ACCEPT, REJECT, Sight};
use crate::lang::rewrite::{Renaming, all, assign, equal, filler, int, node, not, truth, variable};
use crate::lang::source::Span;

pub const MAX_LOCATIONS: usize = 20_000;

#[derive(Clone)]
pub struct Edge {
    pub trigger: Trigger,
    pub guard: Vec<Expr>,
    pub body: Vec<Statement>,
    pub target: usize,
    pub span: Span,
}

pub struct Location {
    pub name: String,
    /// The purpose's state.
    pub purpose: i64,
    /// With a `quiet` edge for quiescence.
    pub edges: Vec<Edge>,
}

pub struct Product {
    pub variables: Vec<Variable>,
    pub locations: Vec<Location>,
    /// No edge uses this slot or a later one.
    pub free_slot: Slot,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Spot {
    State(u32),
    /// Before this stage of this rule, and between two outputs of its `for`.
    Before(usize, usize),
    Loop(usize, usize),
    /// Where the purpose sees that the rule has resumed.
    Resumed(usize),
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    spot: Spot,
    purpose: i64,
    /// The control variables that are not 0.
    controls: BTreeMap<usize, i64>,
}

#[derive(Clone)]
struct Draft {
    trigger: Trigger,
    guard: Vec<Expr>,
    body: Vec<Statement>,
    target: Key,
    span: Span,
}

struct Builder<'a> {
    program: &'a Program,
    purpose: &'a Section,
    variables: Vec<Variable>,
    registers: Vec<((Slot, String, Type), usize)>,
    keys: IndexSet<Key>,
    /// The most values of an action, and the first slot of the purpose.
    arity: usize,
    purpose_slot: Slot,
}

pub fn too_large(what: &str, limit: usize) -> Error {
    Error::limit(Diagnostic::error(format!("the symbolic test needs more than the limit of {limit} {what}")))
}

pub fn build(program: &Program, purpose: &Section) -> Result<Product> {
    let arity = program.alphabet.signatures().map(|(_, each)| each.params.len()).max().unwrap_or(0);
    let purpose_slot = arity + program.main.slots();
    let free_slot = purpose_slot + purpose.slots();
    if free_slot > MAX_SLOTS {
        return Err(too_large("names in one transition", MAX_SLOTS));
    }
    let mut variables = program.main.variables.clone();
    for mut own in purpose.variables.iter().cloned() {
        if variables.iter().any(|other| other.name == own.name) {
            own.name = fresh_name(&used_names(program), &own.name);
        }
        variables.push(own);
    }
    let keys = IndexSet::from([Key { spot: Spot::State(0), purpose: 0, controls: BTreeMap::new() }]);
    let mut builder =
        Builder { program, purpose, variables, registers: Vec::new(), keys, arity, purpose_slot };
    let mut locations = Vec::new();
    while let Some(key) = builder.keys.get_index(locations.len()).cloned() {
        if locations.len() >= MAX_LOCATIONS {
            return Err(too_large("locations", MAX_LOCATIONS));
        }
        let edges = builder.edges(&key)?.into_iter().map(|Draft { trigger, guard, body, target, span }| {
            Edge { trigger, guard, body, target: builder.keys.insert_full(target).0, span }
        });
        let edges = edges.collect();
        locations.push(Location { name: builder.name(&key), purpose: key.purpose, edges });
    }
    Ok(Product { variables: builder.variables, locations, free_slot })
}

impl Builder<'_> {
    fn name(&self, key: &Key) -> String {
        let main = &self.program.main;
        let state = |state: u32| main.states[state as usize].name.replace('.', "_");
        let place = match key.spot {
            Spot::State(own) => state(own),
            Spot::Before(rule, _) | Spot::Loop(rule, _) | Spot::Resumed(rule) => {
                match main.rules[rule].stages[0].trigger {
                    Trigger::Action(_, id) => format!(
                        "{}_after_{}",
                        state(main.rules[rule].source),
                        self.program.alphabet.signature(id).name
                    ),
                    _ => state(main.rules[rule].source),
                }
            }
        };
        let own = usize::try_from(key.purpose).ok().filter(|_| self.purpose.states.len() > 1);
        own.map_or(place.clone(), |own| format!("{place}_{}", self.purpose.states[own].name))
    }

    fn edges(&mut self, key: &Key) -> Result<Vec<Draft>> {
        let main = &self.program.main;
        let plain = |trigger, guard, target| Draft {
            trigger,
            guard,
            body: Vec::new(),
            target,
            span: Span::default(),
        };
        let stages: Vec<(usize, usize)> = match key.spot {
            Spot::State(state) => main.states[state as usize].rules.clone().map(|rule| (rule, 0)).collect(),
            Spot::Before(rule, at) | Spot::Loop(rule, at) => vec![(rule, at)],
            Spot::Resumed(rule) => {
                let Target::State(state) = main.rules[rule].target else {
                    unreachable!("weaving leaves only states as targets")
                };
                return Ok(self.watched(
                    plain(Trigger::Tau, Vec::new(), Key { spot: Spot::State(state), ..key.clone() }),
                    &Sight::Resume,
                ));
            }
        };
        let mut drafts = Vec::new();
        for (rule, at) in stages {
            drafts.extend(self.stage(key, rule, at)?.into_iter().map(|draft| {
                (draft, main.rules[rule].starts.filter(|_| at == 0).zip(Some(main.rules[rule].source)))
            }));
        }
        let others =
            drafts.iter().filter(|(draft, _)| !matches!(draft.trigger, Trigger::Action(Direction::Input, _)));
        let values: Slots = (1 << self.arity) - 1;
        let quiescent = others
            .map(|(draft, _)| not(all(draft.guard.iter().filter(|part| part.reads & values == 0).cloned())));
        drafts.push((plain(Trigger::Quiet, quiescent.collect(), key.clone()), None));

        let values: Vec<Expr> = (0..self.arity).map(|slot| node(Op::Local(slot), [])).collect();
        let mut edges = Vec::new();
        for (draft, start) in
            drafts.into_iter().filter(|(draft, _)| truth(&all(draft.guard.clone())) != Some(false))
        {
            let own_body = draft.body.clone();
            let bare = Draft { body: Vec::new(), ..draft };
            for started in start
                .map_or(vec![bare.clone()], |(index, point)| self.watched(bare, &Sight::Start(index, point)))
            {
                let watched = self.watched(started.clone(), &Sight::Stage(&started.trigger, &values));
                if !started.body.is_empty()
                    && watched.iter().any(|each| each.guard.len() > started.guard.len())
                {
                    let message = "the purpose has an update for the start of this interruption, and a guard on its first action";
                    return Err(self
                        .program
                        .sources
                        .error(started.span, message)
                        .help("a symbolic test cannot put the two on one edge")
                        .into());
                }
                edges.extend(
                    watched
                        .into_iter()
                        .map(|draft| Draft { body: [draft.body, own_body.clone()].concat(), ..draft }),
                );
            }
        }
        Ok(edges)
    }

    /// One edge for each rule of the purpose that can be the first to match, and one for none.
    fn watched(&self, draft: Draft, sight: &Sight) -> Vec<Draft> {
        let (mut edges, mut rest) = (Vec::new(), draft);
        let state = rest.target.purpose;
        for reaction in
            self.purpose.reactions(sight, self.purpose_slot).into_iter().filter(|each| each.source == state)
        {
            let mut edge = rest.clone();
            edge.guard
                .extend(reaction.guard.conjuncts().into_iter().filter(|part| truth(part).is_none()).cloned());
            edge.body.extend(reaction.body);
            edge.target.purpose = reaction.target;
            match truth(&reaction.guard) {
                Some(true) => return [edges, vec![edge]].concat(),
                Some(false) => {}
                None => {
                    edges.push(edge);
                    rest.guard.push(not(reaction.guard));
                }
            }
        }
        [edges, vec![rest]].concat()
    }

    fn register(&mut self, rule: usize, slot: Slot) -> usize {
        let (name, ty) = self.program.main.rules[rule].locals[slot].clone();
        let key = (slot, name.clone(), ty.clone());
        if let Some((_, known)) = self.registers.iter().find(|(own, _)| *own == key) {
            return *known;
        }
        let mut used = used_names(self.program);
        used.extend(self.variables.iter().map(|each| each.name.clone()));
        let name =
            fresh_name(&used, &if name.is_empty() { "pending".to_owned() } else { format!("saved_{name}") });
        self.variables.push(Variable { name, initial: filler(&ty), ty, is_control: false });
        self.registers.push((key, self.variables.len() - 1));
        self.variables.len() - 1
    }

    /// Takes the updates of control variables out of `body`.
    fn absorb(&self, body: &[Statement], key: &mut Key) -> Vec<Statement> {
        let is_kept = |statement: &&Statement| match statement {
            Statement::Change { variable, args, .. } if self.variables[*variable].is_control => {
                key.controls.remove(variable);
                key.controls.extend(if let Op::Const(Value::Int(value @ 1..)) = args[0].op {
                    Some((*variable, value))
                } else {
                    None
                });
                false
            }
            _ => true,
        };
        body.iter().filter(is_kept).cloned().collect()
    }

    /// `part`, with its tests of control variables decided.
    fn settled(&self, part: &Expr, key: &Key) -> Expr {
        match (&part.op, part.args.iter().map(|arg| &arg.op).collect::<Vec<_>>().as_slice()) {
            (Op::Binary(operator), [Op::Variable(index), Op::Const(Value::Int(value))])
                if self.variables[*index].is_control =>
            {
                node(
                    Op::Const(Value::Bool(
                        (key.controls.get(index).unwrap_or(&0) == value) == (*operator == Binary::Eq),
                    )),
                    [],
                )
            }
            (Op::Binary(Binary::And), _) => all(part.args.iter().map(|arg| self.settled(arg, key))),
            (Op::Not, _) => not(self.settled(&part.args[0], key)),
            _ => part.clone(),
        }
    }

    fn after(&self, mut key: Key, index: usize, at: usize) -> Key {
        let rule = &self.program.main.rules[index];
        let sees_resume = rule.resumes.is_some()
            && self.purpose.rules.iter().any(|each| each.stages[0].trigger == Trigger::Resume);
        key.spot = match rule.target {
            _ if at + 1 < rule.stages.len() => return Key { spot: Spot::Before(index, at + 1), ..key },
            Target::State(state) if !sees_resume || [ACCEPT, REJECT].contains(&key.purpose) => {
                Spot::State(state)
            }
            _ => Spot::Resumed(index),
        };
        self.absorb(&rule.finally, &mut key);
        key
    }

    fn stage(&mut self, key: &Key, index: usize, at: usize) -> Result<Vec<Draft>> {
        let rule = &self.program.main.rules[index];
        let stage = &rule.stages[at];
        if !stage.choices.is_empty() {
            let error =
                self.program.sources.error(stage.span, "an internal choice cannot be removed symbolically");
            return Err(error.help("`sparring test --purpose` works all the same").into());
        }
        let bound = |at: usize| {
            let lets = rule.stages[at]
                .body
                .iter()
                .filter_map(|each| if let Statement::Let(slot, ..) = each { Some(1 << slot) } else { None });
            lets.fold(rule.stages[at].binds, |slots: Slots, slot: Slots| slots | slot)
        };
        let read_from = |at: usize| {
            rule.stages[at..].iter().fold(0, |slots, each| {
                slots | each.live | each.each.as_ref().map_or(0, |each| each.source.reads)
            })
        };
        let mut registers = |slots: Slots| -> Vec<(Slot, usize)> {
            (0..MAX_SLOTS)
                .filter(|slot| slots & 1 << slot != 0)
                .map(|slot| (slot, self.register(index, slot)))
                .collect()
        };
        let carried = registers((0..at).map(bound).fold(0, |a, b| a | b) & read_from(at));
        let saved = registers(bound(at) & read_from(at + 1));
        let pending = stage.each.as_ref().map(|each| (each, registers(1 << each.rest)[0].1));
        let is_looping = matches!(key.spot, Spot::Loop(..));
        let call = |builtin: Builtin, args: Vec<Expr>| node(Op::Builtin(builtin), args);
        let replace = |slot: Slot| match pending {
            Some((each, list)) if is_looping && each.item == slot => {
                Some(call(Builtin::First, vec![variable(list)]))
            }
            _ => (stage
                .args
                .iter()
                .position(|arg| matches!(arg, Argument::Bind(own) if *own == slot))
                .map(|at| node(Op::Local(at), [])))
            .or_else(|| {
                carried.iter().find(|(own, _)| *own == slot).map(|(_, register)| variable(*register))
            }),
        };
        let renaming =
            Renaming { replace: &replace, slot: &|slot| self.arity + slot, variable: &|index| index };
        let unseen =
            |guard, body, target| Draft { trigger: Trigger::Tau, guard, body, target, span: stage.span };
        let when = match pending {
            Some((_, list)) if is_looping => Some(not(call(Builtin::IsEmpty, vec![variable(list)]))),
            Some((each, list)) => {
                let mut reads_variables = false;
                stage.when.iter().for_each(|when| {
                    when.walk(&mut |part| reads_variables |= matches!(part.op, Op::Variable(_)))
                });
                if reads_variables && stage.body.iter().any(|each| !matches!(each, Statement::Change { variable, .. } if self.variables[*variable].is_control)) {
                    let message = "the internal steps of this `for` cannot be removed symbolically: its update may change its own condition";
                    return Err(self.program.sources.error(stage.span, message).help("`sparring test --purpose` works all the same").into());
                }
                let item = node(Op::Yield, [node(Op::Local(each.item), [])]);
                let filtered =
                    stage.when.iter().fold(item, |inner, when| node(Op::Filter, [when.clone(), inner]));
                let items = renaming.expr(&node(
                    Op::Collect(Collection::List),
                    [node(Op::For(each.item), [each.source.clone(), filtered])],
                ));
                return Ok(vec![unseen(
                    Vec::new(),
                    vec![assign(list, items)],
                    Key { spot: Spot::Loop(index, at), ..key.clone() },
                )]);
            }
            None => stage.when.as_ref().map(|when| renaming.expr(when)),
        };
        let own = stage.guard.iter().map(|guard| renaming.expr(&self.settled(guard, key)));
        let equalities = stage.args.iter().enumerate().filter_map(|(slot, arg)| match arg {
            Argument::Equal(expr) => Some(equal(node(Op::Local(slot), []), renaming.expr(expr))),
            Argument::Bind(_) => None,
        });
        let guard = all(when.iter().cloned().chain(own).chain(equalities));
        let guard = guard.conjuncts().into_iter().filter(|part| truth(part) != Some(true)).cloned().collect();
        let mut target = key.clone();
        let mut body = renaming.statements(&self.absorb(&stage.body, &mut target));
        body.extend(
            saved
                .iter()
                .map(|(slot, register)| assign(*register, renaming.expr(&node(Op::Local(*slot), [])))),
        );
        body.extend(pending.map(|(_, list)| assign(list, call(Builtin::Drop, vec![variable(list), int(1)]))));
        let target = if is_looping { target } else { self.after(target, index, at) };
        let skip = when.map(|when| unseen(vec![not(when)], Vec::new(), self.after(key.clone(), index, at)));
        Ok([Draft { trigger: stage.trigger.clone(), guard, body, target, span: stage.span }]
            .into_iter()
            .chain(skip)
            .collect())
    }
}
