//! Reads back any expression of values that are few, such as `code(kind)` or `qos << 1 | flag`, by listing them.

use rustc_hash::FxHashMap;
use sparring_model::types::Type;
use sparring_model::value::Value;

use super::facts::{Id, Nodes};
use super::terms;
use crate::lang::ir::{Collection, Expr, Op, Program};
use crate::lang::rewrite::{node, variable};

const MAX_ROWS: usize = 65_536;

/// Open nodes that share unknown places.
#[derive(Default)]
pub struct Group {
    pub open: Vec<Id>,
    pub unknown: Vec<(Id, Type)>,
    known: Vec<(Id, Type)>,
}

/// Adds the places in `id`, where whether one is `none` counts as a place of its own.
fn places(nodes: &Nodes, id: Id, out: &mut Vec<(Id, Type)>) {
    match nodes[id]
        .ty
        .clone()
        .or(nodes.presence(id).filter(|own| nodes[*own].ty.is_some()).map(|_| Type::Bool))
    {
        Some(_) if out.iter().any(|(own, _)| *own == id) => {}
        Some(ty) => out.push((id, ty)),
        None => nodes[id].args.iter().for_each(|arg| places(nodes, *arg, out)),
    }
}

pub fn groups(nodes: &mut Nodes) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    for id in nodes.facts.open.clone() {
        let mut all = Vec::new();
        places(nodes, id, &mut all);
        nodes.work += all.len() + groups.len();
        if all.iter().any(|(own, _)| *own == id) {
            continue;
        }
        let (known, unknown) = all.into_iter().partition(|(own, _)| nodes.value(*own).is_some());
        let mut group = Group { open: vec![id], unknown, known };
        let own = group.unknown.clone();
        for other in groups.extract_if(.., |other| other.unknown.iter().any(|place| own.contains(place))) {
            group.open.extend(other.open);
            for (all, more) in [(&mut group.unknown, other.unknown), (&mut group.known, other.known)] {
                all.extend(more);
                all.sort_by_key(|(id, _)| *id);
                all.dedup();
            }
        }
        groups.push(group);
    }
    groups
}

impl Group {
    pub fn key(&self) -> (Vec<Id>, Vec<Id>) {
        (self.open.clone(), self.unknown.iter().map(|(id, _)| *id).collect())
    }

    fn places(&self) -> impl Iterator<Item = &(Id, Type)> {
        self.unknown.iter().chain(&self.known)
    }

    /// `id` in terms of the places, which are numbered in their order.
    fn formula(&self, nodes: &Nodes, id: Id) -> Expr {
        match self.places().position(|(own, _)| *own == id) {
            Some(at) => variable(at),
            None => node(
                nodes[id].op.clone(),
                Vec::from_iter(nodes[id].args.iter().map(|arg| self.formula(nodes, *arg))),
            ),
        }
    }

    /// An expression that gives the list of the unknown places' values. `None` if there are too many, or if two of them
    /// would look the same.
    pub fn lookup(&self, nodes: &mut Nodes, program: &Program) -> Option<Expr> {
        let (mut columns, mut rows) = (Vec::new(), 1);
        for (_, ty) in self.places() {
            let values = ty.values(MAX_ROWS / rows).filter(|own| !own.is_empty())?;
            rows *= values.len();
            nodes.work += values.len() / 8;
            columns.push(values);
        }
        let picked =
            |id: &Id| nodes.facts.picked.iter().find(|(own, _)| own == id).map(|(_, value)| value.clone());
        let formulas = Vec::from_iter(self.open.iter().map(|id| (self.formula(nodes, *id), picked(id))));
        let mut table = FxHashMap::default();
        for number in 0..rows {
            nodes.work += formulas.len();
            let digit = |rest: &mut usize, column: &Vec<Value>| {
                let at = std::mem::replace(rest, *rest / column.len()) % column.len();
                Some(column[at].clone())
            };
            let mut row = Vec::from_iter(columns.iter().scan(number, digit));
            // A row that cannot be written, or that takes another arm, is never read here.
            let result = |(formula, picked): &(Expr, Option<Value>)| {
                terms::eval(program, formula, &row)
                    .ok()
                    .filter(|own| picked.as_ref().is_none_or(|only| only == own))
            };
            let Some(mut key) = formulas.iter().map(result).collect::<Option<Vec<_>>>() else { continue };
            key.extend(row.drain(self.unknown.len()..));
            if table.insert(Value::list(key), Value::list(row)).is_some() {
                return None;
            }
        }
        let given = self.open.iter().chain(self.known.iter().map(|(id, _)| id));
        let key = node(
            Op::Literal(Collection::List),
            given.map(|id| nodes.value(*id)).collect::<Option<Vec<_>>>()?,
        );
        let table = node(Op::Const(Value::map(table.into_iter().collect())), []);
        Some(node(Op::Index, [table, key])).filter(|_| !self.unknown.is_empty())
    }
}
