//! Removes internal steps and overlapping guards: the subset construction, on symbols.
//!
//! A location of the result lists the locations that the product may be in. Where they have run different
//! updates, each has a copy of the variables of its own. A model that needs ever more copies has no deterministic form.

use indexmap::IndexMap;
use rand::SeedableRng;
use rustc_hash::{FxHashMap, FxHashSet};
use sparring_model::action::Direction;
use sparring_model::chooser::Random;
use sparring_model::diagnostic::{Diagnostic, Error, Result};
use sparring_model::types::Type;

use super::product::{self, MAX_LOCATIONS, Product, too_large};
use crate::lang::ir::{Expr, MAX_SLOTS, Op, Program, Statement, Trigger, Variable};
use crate::lang::print::{Printer, fresh_name, used_names};
use crate::lang::purpose::{ACCEPT, REJECT};
use crate::lang::rewrite::{Renaming, all, any, assign, filler, node, not, truth, variable};
use crate::lang::source::Span;
use crate::lang::symbolic::is_contradiction;

const MAX_COPIES: usize = 4;
/// The most ways in which the guards on one action overlap, and the most members of a location.
const MAX_CASES: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Location(usize),
    Pass,
    Inconclusive,
}

pub struct Edge {
    pub trigger: Trigger,
    pub guard: Vec<Expr>,
    pub body: Vec<Statement>,
    pub goal: Goal,
}

pub struct Automaton {
    /// All copies. Only the first `declared` are used, and of those not the ones marked as control variables.
    pub variables: Vec<Variable>,
    pub declared: usize,
    pub locations: Vec<(String, Vec<Edge>)>,
}

/// The product may be in `location` if `condition` holds. The condition is written for the first copy.
#[derive(Clone)]
struct Member {
    location: usize,
    copy: usize,
    condition: Vec<Expr>,
}

/// A member whose variables are those of its copy after `updates`.
type Successor = (Member, Vec<Statement>);

struct Builder<'a> {
    program: &'a Program,
    product: &'a Product,
    variables: &'a [Variable],
    types: Vec<Type>,
    /// The variables of one copy. The last says whether the copy counts.
    width: usize,
    printer: Printer<'a>,
    random: Random,
    answers: FxHashMap<String, bool>,
    subsets: IndexMap<Vec<(usize, usize, String)>, Vec<Member>>,
    copies: usize,
    uses_flags: bool,
}

pub fn build(program: &Program, product: &Product) -> Result<Automaton> {
    let mut used = used_names(program);
    used.extend(product.variables.iter().map(|each| each.name.clone()));
    let flag = Variable {
        name: fresh_name(&used, "possible"),
        ty: Type::Bool,
        initial: filler(&Type::Bool),
        is_control: false,
    };
    let mut variables: Vec<Variable> = product.variables.iter().cloned().chain([flag]).collect();
    let width = variables.len();
    for at in width..MAX_COPIES * width {
        let first = variables[at % width].clone();
        used.insert(variables[at - 1].name.clone());
        variables.push(Variable {
            name: fresh_name(&used, &format!("{}_{}", first.name, at / width + 1)),
            initial: filler(&first.ty),
            ..first
        });
    }
    let (types, printer) = (
        variables.iter().map(|each| each.ty.clone()).collect(),
        Printer::new(program, &variables, &FxHashSet::default(), []),
    );
    let (random, subsets) = (Random::seed_from_u64(0), IndexMap::new());
    let mut builder = Builder {
        program,
        product,
        variables: &variables,
        types,
        width,
        printer,
        random,
        answers: FxHashMap::default(),
        subsets,
        copies: 1,
        uses_flags: false,
    };

    // Only an edge can carry an update, and none leads to the first location.
    let start = builder.close(vec![(Member { location: 0, copy: 0, condition: Vec::new() }, Vec::new())])?;
    if let Some((_, updates)) = start.iter().find(|(_, updates)| !updates.is_empty()) {
        let span = updates
            .iter()
            .find_map(|each| if let Statement::Change { span, .. } = each { Some(*span) } else { None });
        let message = "an internal step with an update at the very start cannot be removed symbolically";
        return Err(builder
            .refuse(message.to_owned(), span.unwrap_or_default())
            .help("give the variable that value when it is declared"));
    }
    builder.arrive(start, &Trigger::Tau, Span::default())?;
    let mut locations = Vec::new();
    while let Some((_, members)) = builder.subsets.get_index(locations.len()) {
        let members = members.clone();
        if locations.len() >= MAX_LOCATIONS {
            return Err(too_large("locations", MAX_LOCATIONS));
        }
        let names: indexmap::IndexSet<&str> =
            members.iter().map(|member| product.locations[member.location].name.as_str()).collect();
        locations
            .push((names.into_iter().take(3).collect::<Vec<_>>().join("_or_"), builder.edges(&members)?));
    }
    if let Some(span) = stateful_call(product).filter(|_| builder.copies > 1) {
        let message = "the model cannot be determinised symbolically: this procedure would have to run on one of several possible sets of values";
        return Err(builder.refuse(message.to_owned(), span));
    }
    let (declared, uses_flags) = (builder.copies * width, builder.uses_flags);
    variables.iter_mut().skip(width - 1).step_by(width).for_each(|flag| flag.is_control = !uses_flags);
    Ok(Automaton { variables, declared, locations })
}

/// A call of a procedure that touches variables. Its text can only name the first copy of them.
fn stateful_call(product: &Product) -> Option<Span> {
    let mut found = None;
    let mut look = |expr: &Expr| {
        expr.walk(&mut |part| {
            if matches!(part.op, Op::Perform(_)) && part.args.last().is_some_and(Expr::reads_variables) {
                found = Some(part.span);
            }
        });
    };
    for edge in product.locations.iter().flat_map(|location| &location.edges) {
        edge.guard.iter().for_each(&mut look);
        Statement::walk(&edge.body, &mut |statement| statement.exprs().for_each(&mut look));
    }
    found
}

impl Builder<'_> {
    fn refuse(&self, message: String, span: Span) -> Error {
        if span == Span::default() {
            Diagnostic::error(message)
        } else {
            self.program.sources.error(span, message)
        }
        .into()
    }

    fn in_copy(&self, copy: usize, parts: &[Expr]) -> Vec<Expr> {
        parts
            .iter()
            .map(|part| Renaming::of_variables(&|index| copy * self.width + index).expr(part))
            .collect()
    }

    fn is_impossible(&mut self, trigger: &Trigger, parts: &[Expr]) -> bool {
        let whole = all(parts.iter().cloned());
        let values: Vec<Type> = if let Trigger::Action(_, id) = trigger {
            self.program.alphabet.signature(*id).types().cloned().collect()
        } else {
            Vec::new()
        };
        let question = format!("{values:?} {}", self.printer.expr(&whole));
        let ask = || is_contradiction(self.program, &self.types, &values, &whole, &mut self.random);
        truth(&whole).map_or_else(|| *self.answers.entry(question).or_insert_with(ask), |holds| !holds)
    }

    /// Adds all that internal steps reach, and drops the members that can only go on by one.
    fn close(&mut self, successors: Vec<Successor>) -> Result<Vec<Successor>> {
        let mut work: Vec<(Successor, Vec<usize>)> =
            successors.into_iter().rev().map(|each| (each, Vec::new())).collect();
        let mut closed = Vec::new();
        while let Some(((member, updates), mut trail)) = work.pop() {
            trail.push(member.location);
            let mut is_visible = false;
            for edge in self.product.locations[member.location].edges.iter().rev() {
                let condition = [&member.condition[..], &edge.guard].concat();
                match edge.trigger {
                    _ if is_visible && edge.trigger != Trigger::Tau
                        || self.is_impossible(&edge.trigger, &condition) => {}
                    Trigger::Tau if trail.contains(&edge.target) || work.len() + closed.len() > MAX_CASES => {
                        let name = &self.product.locations[edge.target].name;
                        return Err(self.refuse(format!("the internal steps through {name} form a cycle, or too many paths, to be removed symbolically"), edge.span));
                    }
                    Trigger::Tau => {
                        let (mut next, mut updates) =
                            (Member { location: edge.target, copy: member.copy, condition }, updates.clone());
                        if next.condition.is_empty() {
                            updates.extend(edge.body.iter().cloned());
                        } else if !edge.body.is_empty() {
                            let flag = self.width - 1;
                            let condition = std::mem::replace(&mut next.condition, vec![variable(flag)]);
                            updates.extend([
                                assign(flag, all(condition)),
                                Statement::If(variable(flag), edge.body.clone(), Vec::new()),
                            ]);
                            self.uses_flags = true;
                        }
                        work.push(((next, updates), trail.clone()));
                    }
                    _ => is_visible = true,
                }
            }
            closed.extend(is_visible.then_some((member, updates)));
        }
        Ok(closed)
    }

    /// The location for closed successors, and the update that gives each its copy.
    fn arrive(
        &mut self,
        mut successors: Vec<Successor>,
        trigger: &Trigger,
        span: Span,
    ) -> Result<(Goal, Vec<Statement>)> {
        let purposes =
            || successors.iter().map(|(member, _)| self.product.locations[member.location].purpose);
        if !self.subsets.is_empty() && purposes().all(|state| state == ACCEPT) && !successors.is_empty() {
            return Ok((Goal::Pass, Vec::new()));
        } else if !self.subsets.is_empty() && purposes().all(|state| state == REJECT) {
            return Ok((Goal::Inconclusive, Vec::new()));
        }
        successors.sort_by_key(|(member, _)| (member.location, member.copy));
        let mut copies: IndexMap<(usize, String), Vec<Statement>> = IndexMap::new();
        let mut members: IndexMap<(usize, usize, String), Member> = IndexMap::new();
        for (member, updates) in successors {
            let copy = copies.insert_full((member.copy, self.printer.statements(&updates)), updates).0;
            members.insert(
                (member.location, copy, self.printer.expr(&all(member.condition.clone()))),
                Member { copy, ..member },
            );
        }
        members.sort_keys();
        if copies.len() > MAX_COPIES {
            let action = if let Trigger::Action(direction, id) = trigger {
                format!("{}{}", self.program.alphabet.signature(*id).name, direction.mark())
            } else {
                "quiet".to_owned()
            };
            let name =
                members.first().map_or("", |(_, member)| &self.product.locations[member.location].name);
            let message = format!(
                "the model cannot be determinised symbolically: `{action}` into {name} can run different updates, and no later action tells which in time"
            );
            return Err(self
                .refuse(message, span)
                .help(format!("the limit is {MAX_COPIES} possible sets of values at once")));
        }
        self.copies = self.copies.max(copies.len());
        let sources: Vec<usize> = copies.keys().map(|(source, _)| *source).collect();
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        for (copy, &source) in sources.iter().enumerate().filter(|(copy, source)| copy != *source) {
            for index in (0..self.width).filter(|index| {
                !self.variables[*index].is_control && (self.uses_flags || index + 1 < self.width)
            }) {
                let mut value = variable(source * self.width + index);
                // A copy that is itself overwritten is read first.
                if sources.get(source).is_some_and(|own| *own != source) {
                    let slot = self.product.free_slot + reads.len();
                    if slot >= MAX_SLOTS {
                        return Err(too_large("names in one transition", MAX_SLOTS));
                    }
                    reads.push(Statement::Let(
                        slot,
                        std::mem::replace(&mut value, node(Op::Local(slot), [])),
                        None,
                    ));
                }
                writes.push(assign(copy * self.width + index, value));
            }
        }
        let updates = copies.values().enumerate().flat_map(|(copy, updates)| {
            Renaming::of_variables(&|index| copy * self.width + index).statements(updates)
        });
        let body = reads.into_iter().chain(writes).chain(updates).collect();
        let (key, members): (Vec<_>, Vec<_>) = members.into_iter().unzip();
        Ok((Goal::Location(self.subsets.insert_full(key, members).0), body))
    }

    fn edges(&mut self, members: &[Member]) -> Result<Vec<Edge>> {
        let own = |member: &Member| &self.product.locations[member.location].edges;
        let mut triggers: Vec<&Trigger> = Vec::new();
        for edge in members.iter().flat_map(own).filter(|edge| edge.trigger != Trigger::Tau) {
            triggers.extend((!triggers.contains(&&edge.trigger)).then_some(&edge.trigger));
        }
        let mut edges = Vec::new();
        for trigger in triggers {
            let guard = |member: &Member, edge: &product::Edge| {
                self.in_copy(member.copy, &[&member.condition[..], &edge.guard].concat())
            };
            let enabled = |member: &Member, trigger: &Trigger| {
                any(own(member)
                    .iter()
                    .filter(|edge| edge.trigger == *trigger)
                    .map(|edge| all(self.in_copy(member.copy, &edge.guard))))
            };
            // An input is only sent if no possible state refuses it.
            let takes = |member: &Member| {
                any([
                    not(all(self.in_copy(member.copy, &member.condition))),
                    enabled(member, trigger),
                    enabled(member, &Trigger::Tau),
                ])
            };
            let is_input = matches!(trigger, Trigger::Action(Direction::Input, _)) && members.len() > 1;
            let required: Vec<Expr> = members.iter().filter(|_| is_input).map(takes).collect();
            let options = members.iter().flat_map(|member| {
                own(member).iter().filter(|edge| edge.trigger == *trigger).map(move |edge| (member, edge))
            });
            let options: Vec<_> = options.map(|(member, edge)| (guard(member, edge), member, edge)).collect();

            // Each case is a set of options that are enabled, and what else must hold for it.
            let mut cases: Vec<(Vec<usize>, Vec<Expr>, Vec<Expr>)> = vec![(Vec::new(), Vec::new(), required)];
            for (index, (guard, _, edge)) in options.iter().enumerate() {
                let split = |(chosen, holds, also): (Vec<usize>, Vec<Expr>, Vec<Expr>)| {
                    let with = ([&chosen[..], &[index]].concat(), [&holds[..], guard].concat(), also.clone());
                    [with, (chosen, holds, [also, vec![not(all(guard.clone()))]].concat())]
                };
                cases = cases
                    .into_iter()
                    .flat_map(split)
                    .filter(|(_, holds, also)| !self.is_impossible(trigger, &[&holds[..], also].concat()))
                    .collect();
                if cases.len() > MAX_CASES {
                    return Err(self.refuse(format!("the model cannot be determinised symbolically: the guards on this action overlap in more than the limit of {MAX_CASES} ways"), edge.span));
                }
            }
            for (chosen, holds, also) in cases.into_iter().filter(|(chosen, ..)| !chosen.is_empty()) {
                let mut guard: Vec<Expr> = Vec::new();
                for (part, is_own) in holds
                    .into_iter()
                    .map(|part| (part, true))
                    .chain(also.into_iter().map(|part| (part, false)))
                {
                    let is_repeated =
                        guard.iter().any(|known| self.printer.expr(known) == self.printer.expr(&part));
                    if !is_repeated
                        && (is_own
                            || !self.is_impossible(trigger, &[&guard[..], &[not(part.clone())]].concat()))
                    {
                        guard.push(part);
                    }
                }
                let successor = |index: &usize| {
                    (
                        Member {
                            location: options[*index].2.target,
                            copy: options[*index].1.copy,
                            condition: Vec::new(),
                        },
                        options[*index].2.body.clone(),
                    )
                };
                let successors = self.close(chosen.iter().map(successor).collect())?;
                let (goal, body) = self.arrive(successors, trigger, options[chosen[0]].2.span)?;
                edges.push(Edge { trigger: trigger.clone(), guard, body, goal });
            }
        }
        Ok(edges)
    }
}
