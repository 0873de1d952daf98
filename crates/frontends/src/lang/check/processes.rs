//! Processes, their instances, and the expressions that look into them.

use sparring_model::action::{ActionId, Direction};
use sparring_model::composition::Process;
use sparring_model::types::Type;
use sparring_model::value::Value;

use super::Checker;
use super::expr::{Typed, broken};
use super::rules::Role;
use crate::lang::ast::{self, ExprKind, Item, ItemKind, Name};
use crate::lang::compose::{self, Composer, Instance};
use crate::lang::ir::{Collection, Expr, Invariant, Op};
use crate::lang::rewrite::{equal, int, node, variable};
use crate::lang::source::Span;

const MAX_INSTANCES: usize = 4_096;

/// The instances of one declaration. They follow each other, with the last parameter changing fastest.
#[derive(Clone)]
pub(super) struct Family {
    params: Vec<(Type, Vec<Value>)>,
    first: usize,
}

pub(super) fn has_processes(items: &[Item]) -> bool {
    items.iter().any(|item| matches!(item.kind, ItemKind::Process { .. }))
}

/// The states among `items` that are marked final.
pub(super) fn finals(items: &[Item]) -> Vec<u32> {
    let marks = items.iter().filter(|own| matches!(own.kind, ItemKind::Final));
    let names: rustc_hash::FxHashSet<&String> = marks.map(|own| &own.name.text).collect();
    let states = items.iter().filter(|item| matches!(item.kind, ItemKind::State { .. }));
    states.zip(0..).filter(|(state, _)| names.contains(&state.name.text)).map(|(_, index)| index).collect()
}

impl<'a> Checker<'a> {
    /// Composes the processes into `program.main`, which has only the shared variables so far.
    pub(super) fn check_processes(&mut self, items: &'a [Item]) {
        self.refuse_misplaced(items);
        if !self.is_composed {
            return;
        }
        let declared = || {
            items.iter().filter_map(|item| match &item.kind {
                ItemKind::Process { params, items } => Some((&item.name, params, items)),
                _ => None,
            })
        };
        self.distinct(declared().map(|(name, ..)| name), "process");
        self.families.extend(declared().map(|(name, ..)| (name.text.as_str(), None)));
        let mut composer = Composer::new(&self.program);
        let families: Vec<_> =
            declared().map(|(name, params, items)| self.family(&mut composer, name, params, items)).collect();
        composer.composition.hidden = self.hidden(items);
        let is_unseen =
            |id: &&ActionId| !self.options.reveal.contains(&self.program.alphabet.signature(**id).name);
        self.unseen = composer.composition.hidden.iter().filter(is_unseen).copied().collect();
        if self.errors.is_empty()
            && let Err(fault) = composer.finish(&mut self.program, &self.links, &self.unseen)
        {
            self.error(fault.span, fault.message);
        }
        self.scope.variables.resize(self.program.main.variables.len(), (String::new(), Type::Unknown));
        self.families.extend(declared().map(|(name, ..)| name.text.as_str()).zip(families));
        self.program.composition = Some(composer.composition);
    }

    fn refuse_misplaced(&mut self, items: &[Item]) {
        for item in items {
            let (message, help) = match (&item.kind, self.is_composed) {
                (ItemKind::State { .. }, true) => {
                    ("a model with processes has no states outside them", "put it in a `process` of its own")
                }
                (ItemKind::Interrupt { .. }, true) => {
                    ("a model with processes has no interruptions", "write it as a further `process`")
                }
                (ItemKind::Crash(_), true) => (
                    "a model with processes has no `crash`",
                    "describe the system as one machine with variables",
                ),
                (ItemKind::Link(..) | ItemKind::Hide, false) => {
                    ("this needs processes, and the model has none", "put the states in `process Name { … }`")
                }
                _ => continue,
            };
            self.explain(item.name.span, message, |error| error.help(help));
        }
    }

    /// `None` after an error.
    fn family(
        &mut self,
        composer: &mut Composer,
        name: &Name,
        params: &[(Name, ast::Type)],
        items: &[Item],
    ) -> Option<Family> {
        let before = self.errors.len();
        self.distinct(params.iter().map(|(param, _)| param), "parameter");
        if self.is_known(&name.text) {
            self.error(name.span, format!("the name `{}` is declared twice", name.text));
        }
        let mut family = Family { params: Vec::new(), first: composer.composition.processes.len() };
        let mut rows: Vec<Vec<(String, Value, Type)>> = vec![Vec::new()];
        for (param, ty) in params {
            if self.is_known(&param.text) {
                self.error(param.span, format!("the name `{}` is declared twice", param.text));
            }
            let ty = Some(self.ty(ty)).filter(|ty| *ty != Type::Unknown)?;
            let is_scalar = matches!(ty, Type::Bool | Type::Int(..) | Type::Enum(_));
            let room = MAX_INSTANCES.saturating_sub(family.first) / rows.len();
            let Some(values) = ty.values(room).filter(|_| is_scalar) else {
                let help =
                    format!("use a range, an enum or `bool`, for at most {MAX_INSTANCES} instances in all");
                let message = format!("there cannot be an instance for each value of `{ty}`");
                self.explain(param.span, message, |error| error.help(help));
                return None;
            };
            let extended =
                |row: &[_], value: &Value| [row, &[(param.text.clone(), value.clone(), ty.clone())]].concat();
            rows = rows.iter().flat_map(|row| values.iter().map(|value| extended(row, value))).collect();
            family.params.push((ty, values));
        }
        for row in rows {
            self.scope.constants = row;
            let instance = self.instance(composer, name, items);
            self.scope.constants.clear();
            // The other instances would only repeat the errors.
            if self.errors.len() > before {
                return None;
            }
            composer.add(&mut self.program, instance);
        }
        Some(family)
    }

    fn instance(&mut self, composer: &mut Composer, family: &Name, items: &[Item]) -> Instance {
        let values: Vec<String> =
            self.scope.constants.iter().map(|(_, value, _)| value.to_string()).collect();
        let name = if values.is_empty() {
            family.text.clone()
        } else {
            format!("{}({})", family.text, values.join(", "))
        };
        let location = composer.add_variable(&mut self.program, &name, Type::INT, int(0));
        self.program.main.variables[location].is_control = true;
        // Nameless, the variables of the other processes are out of reach.
        self.scope.variables.resize(location + 1, (String::new(), Type::Unknown));
        let section = self.section(family, items, Role::Process);
        self.scope.variables.truncate(location);
        for own in &section.variables {
            let name = format!("{name}_{}", own.name);
            composer.add_variable(&mut self.program, &name, own.ty.clone(), own.initial.clone());
        }
        let process = Process {
            name,
            family: family.text.clone(),
            locations: section.states.iter().map(|state| state.name.clone()).collect(),
            state_count: section.states.len(),
            finals: finals(items),
            variables: location..location,
            variable_names: section.variables.iter().map(|own| own.name.clone()).collect(),
        };
        Instance { process, section }
    }

    fn hidden(&mut self, items: &[Item]) -> Vec<ActionId> {
        let mut hidden = Vec::new();
        for Item { name, .. } in items.iter().filter(|item| matches!(item.kind, ItemKind::Hide)) {
            let alphabet = &self.program.alphabet;
            match (self.queue(&name.text), alphabet.find(Direction::Output, &name.text)) {
                (Some(both), _) => hidden.extend(both),
                (_, Some(id)) => hidden.push(id),
                _ if alphabet.find(Direction::Input, &name.text).is_some() => {
                    self.error(name.span, "the tester sends an input, so it cannot be hidden");
                }
                _ => {
                    let known: Vec<String> = alphabet.signatures().map(|(_, own)| own.name.clone()).collect();
                    self.unknown("action", name, known.iter().map(String::as_str));
                }
            }
        }
        hidden.sort_unstable();
        hidden.dedup();
        hidden
    }

    pub(super) fn check_invariants(&mut self, items: &[Item]) {
        let mut names = Vec::new();
        for Item { name, kind } in items {
            let ItemKind::Invariant(condition) = kind else { continue };
            self.scope.slots.clear();
            let condition = self.typed(condition, &Type::Bool);
            if self.errors.is_empty() {
                let clauses = compose::clauses(&self.program, &condition);
                self.program.invariants.push(Invariant { name: name.text.clone(), clauses, span: name.span });
            }
            names.push(name);
        }
        self.distinct(names, "invariant");
    }

    /// `Sender.bit`, or `Fork(i).Free` for whether it is in that state. `None` if `owner` is no process.
    pub(super) fn process_member(&mut self, owner: &ast::Expr, member: &Name, span: Span) -> Option<Typed> {
        let (name, args) = match &owner.kind {
            ExprKind::Name(text) => (Name { text: text.clone(), span: owner.span }, &[][..]),
            ExprKind::Call(name, args) => (name.clone(), &args[..]),
            _ => return None,
        };
        let family = self.families.get(name.text.as_str()).filter(|_| !self.is_known(&name.text))?.clone();
        if self.program.composition.is_none() {
            self.explain(span, "a process cannot look into a process", |error| {
                error.help("use a shared variable; only invariants, purposes and --when see inside")
            });
        }
        Some(
            family.and_then(|family| self.member(&family, &name, args, member, span)).unwrap_or(broken(span)),
        )
    }

    fn member(
        &mut self,
        family: &Family,
        name: &Name,
        args: &[ast::Expr],
        member: &Name,
        span: Span,
    ) -> Option<Typed> {
        let types: Vec<Type> = family.params.iter().map(|(ty, _)| ty.clone()).collect();
        let keys = self.arguments(name, args, &types)?;
        let count = family.params.iter().map(|(_, values)| values.len()).product();
        let processes = &self.program.composition.as_ref()?.processes[family.first..][..count];
        let first = &processes[0];
        let states = &first.locations[..first.state_count];
        let state = states.iter().position(|own| *own == member.text);
        let offset = first.variable_names.iter().position(|own| *own == member.text).map(|at| at + 1);
        let Some(offset) = state.map(|_| 0).or(offset) else {
            let known = [states, &first.variable_names].concat();
            self.unknown("state or variable", member, known.iter().map(String::as_str));
            return None;
        };
        let ty = self.program.main.variables[first.variables.start + offset].ty.widened();
        let mut table: Vec<Expr> =
            processes.iter().map(|own| variable(own.variables.start + offset)).collect();
        for (_, values) in family.params.iter().rev() {
            let entry = |(key, value): (&Value, &Expr)| [node(Op::Const(key.clone()), []), value.clone()];
            let map = |row: &[Expr]| values.iter().zip(row).flat_map(entry).collect::<Vec<_>>();
            table =
                table.chunks(values.len()).map(|row| node(Op::Literal(Collection::Map), map(row))).collect();
        }
        let value =
            keys.into_iter().fold(table.remove(0), |map, key| Expr::new(Op::Index, vec![map, key], span));
        self.sees_locations |= state.is_some();
        Some(match state {
            Some(state) => (Expr { span, ..equal(value, int(state as i64)) }, Type::Bool),
            None => (Expr { span, ..value }, ty),
        })
    }
}
