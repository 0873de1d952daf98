//! Draws conclusions from what has been read: undoes operations, puts records and variants together, and compares.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use sparring_model::types::Type;
use sparring_model::value::Value;

use super::facts::{Id, Nodes};
use super::steps::{Do, Step};
use super::{slices, table, terms};
use crate::lang::builtins::Builtin;
use crate::lang::bytewise::Bytewise;
use crate::lang::ir::{Binary, Collection, Expr, Op, Program};
use crate::lang::library::Library;
use crate::lang::rewrite::{int, node, variable};

/// Bounds the work of planning one frame, in nodes visited and rows tabulated.
pub const MAX_WORK: usize = 3_000_000;

pub struct Solver<'r> {
    pub nodes: Nodes<'r>,
    program: &'r Program,
    /// Of the block at hand.
    pub steps: Vec<Step>,
    /// Of the piece at hand.
    pub label: Arc<str>,
    /// The groups of open nodes that have been tabulated in vain, each with the places that were unknown.
    in_vain: FxHashSet<(Vec<Id>, Vec<Id>)>,
}

impl<'r> Solver<'r> {
    pub fn new(nodes: Nodes<'r>, program: &'r Program) -> Solver<'r> {
        Solver { nodes, program, steps: Vec::new(), label: "".into(), in_vain: FxHashSet::default() }
    }

    pub fn emit(&mut self, op: Do) {
        self.steps.push(Step { op, label: self.label.clone() });
    }

    /// The slot into which a step is to read `id`. [`Solver::filled`] follows that step.
    pub fn target(&mut self, id: Id, ty: &Type) -> usize {
        if self.nodes.value(id).is_some() { self.nodes.spare_slot(id, ty) } else { self.nodes.slot(id, ty) }
    }

    pub fn filled(&mut self, id: Id, slot: usize) {
        match self.nodes.value(id) {
            Some(value) if matches!(value.op, Op::Variable(own) if own == slot) => {}
            Some(value) => self.emit(Do::Check { slot, value }),
            None => self.learn(id),
        }
    }

    fn learn(&mut self, id: Id) {
        self.nodes.facts.known.insert(id);
        if !matches!(self.nodes[id].op, Op::Variable(_)) {
            self.nodes.facts.open.push(id);
        }
    }

    /// Gives `id` a value, unless it has one. Says whether it did.
    pub fn set(&mut self, id: Id, ty: &Type, value: Expr, from: Option<usize>) -> bool {
        let is_new = self.nodes.value(id).is_none();
        if is_new {
            let slot = self.nodes.slot(id, ty);
            self.emit(Do::Let { slot, value, from });
            self.learn(id);
        }
        is_new
    }

    /// Concludes all that can be.
    pub fn settle(&mut self) {
        while self.nodes.work < MAX_WORK {
            let mut has_learnt = false;
            for id in self.nodes.facts.open.clone() {
                if self.nodes.facts.open.contains(&id) {
                    has_learnt |= self.close(id) || self.invert(id);
                }
            }
            for (place, _) in self.nodes.facts.variants.clone() {
                has_learnt |= self.assemble(place);
            }
            if let Some((place, ty, value, from)) = slices::joined(&self.nodes) {
                has_learnt |= self.set(place, &ty, value, Some(from));
            }
            if !has_learnt && !self.tabulate() {
                return;
            }
        }
    }

    fn close(&mut self, id: Id) -> bool {
        let Some(value) = self.nodes.by_operands(id) else { return false };
        self.emit(Do::Check { slot: self.nodes.held(id), value });
        self.nodes.facts.open.retain(|own| *own != id);
        true
    }

    /// Builds a record or a variant whose parts are all known.
    fn assemble(&mut self, place: Id) -> bool {
        let Some(ty) = self.nodes[place].ty.clone().filter(|_| !self.nodes.is_known(place)) else {
            return false;
        };
        let variant =
            self.nodes.facts.variants.iter().find(|(own, _)| *own == place).map(|(_, own)| own.clone());
        let (whole, parts): (Op, Vec<Op>) = match (ty.required(), variant) {
            (Type::Record(record), _) => {
                let fields =
                    record.fields.iter().enumerate().map(|(at, (name, _))| Op::Field(at, name.clone()));
                (Op::Record(record.clone()), fields.collect())
            }
            (_, Some(choice)) => {
                let parts = (0..choice.case().types.len()).map(|at| Op::Part(choice.clone(), at));
                (Op::Variant(choice.clone()), parts.collect())
            }
            _ => return false,
        };
        let (mut ids, mut values) = (Vec::new(), Vec::new());
        for part in parts {
            ids.push(self.nodes.make(part, vec![place]));
            let Some(value) = self.nodes.value(ids[ids.len() - 1]) else { return false };
            values.push(value);
        }
        self.nodes.facts.open.retain(|own| !ids.contains(own));
        self.set(place, &ty, node(whole, values), None)
    }

    /// Gives values to the operands of an open node. What that takes for granted is checked when the node is closed.
    fn invert(&mut self, id: Id) -> bool {
        let (op, args, slot) = (self.nodes[id].op.clone(), self.nodes[id].args.clone(), self.nodes.held(id));
        let (own, ty) = (variable(slot), self.nodes.slots[slot].ty.required().clone());
        let known = Vec::from_iter(args.iter().map(|arg| self.nodes.value(*arg)));
        let binary =
            |operator, left: &Expr, right: &Expr| node(Op::Binary(operator), [left.clone(), right.clone()]);
        let call = |builtin, args: Vec<Expr>| node(Op::Builtin(builtin), args);
        // Each with the index of its operand.
        let values: Vec<(usize, Type, Expr)> = match (&op, &known[..], &ty) {
            (Op::Field(..), ..) => return self.assemble(args[0]),
            (Op::Not, ..) => vec![(0, ty, node(Op::Not, [own]))],
            (Op::Binary(Binary::Sub), [Some(left), None], Type::Int(..)) => {
                vec![(1, ty, binary(Binary::Sub, left, &own))]
            }
            (Op::Binary(operator), [None, Some(other)] | [Some(other), None], Type::Int(..)) => {
                let at = usize::from(known[0].is_some());
                let inverse = match (operator, &other.op) {
                    (Binary::Add, _) => Binary::Sub,
                    (Binary::Sub, _) => Binary::Add,
                    (Binary::BitXor, _) => Binary::BitXor,
                    (Binary::Mul, Op::Const(factor)) if *factor != Value::Int(0) => Binary::Div,
                    (Binary::Shl, _) if at == 0 => Binary::Shr,
                    _ => return false,
                };
                vec![(at, ty, binary(inverse, &own, other))]
            }
            (Op::Binary(Binary::Add), _, Type::Str | Type::Bytes | Type::List(_)) => {
                let from_end = |right| binary(Binary::Sub, &terms::items_in(own.clone()), &right);
                let Some(seam) = self.length(args[0]).or_else(|| self.length(args[1]).map(from_end)) else {
                    return false;
                };
                let side = |(at, builtin)| (at, ty.clone(), call(builtin, vec![own.clone(), seam.clone()]));
                [(0, Builtin::Take), (1, Builtin::Drop)].map(side).into()
            }
            (Op::Literal(Collection::List), _, Type::List(item)) => {
                let index =
                    |at: usize| (at, (**item).clone(), node(Op::Index, [own.clone(), int(at as i64)]));
                (0..args.len()).map(index).collect()
            }
            (Op::Record(record), ..) => (record.fields.iter().enumerate())
                .map(|(at, (name, ty))| (at, ty.clone(), node(Op::Field(at, name.clone()), [own.clone()])))
                .collect(),
            (Op::Variant(choice), ..) => (choice.case().types.iter().enumerate())
                .map(|(at, ty)| (at, ty.clone(), node(Op::Part(choice.clone(), at), [own.clone()])))
                .collect(),
            (Op::Builtin(Builtin::Library(Library::Split)), [None, Some(separator)], _) => {
                vec![(0, Type::Str, call(Builtin::Library(Library::Join), vec![own, separator.clone()]))]
            }
            (Op::Builtin(Builtin::ToStr), [None], _) => return self.parse(args[0], slot),
            (Op::Builtin(Builtin::Bytewise(Bytewise::ToStr)), ..) => {
                vec![(0, Type::Bytes, call(Builtin::Bytewise(Bytewise::ToBytes), vec![own]))]
            }
            (Op::Builtin(Builtin::Bytewise(Bytewise::ToBytes)), ..) => match self.nodes[args[0]].ty.clone() {
                Some(Type::Str) => vec![(0, Type::Str, call(Builtin::Bytewise(Bytewise::ToStr), vec![own]))],
                Some(list @ Type::List(_)) => vec![(0, list, call(Builtin::ToList, vec![own]))],
                _ => return false,
            },
            _ => return false,
        };
        values
            .into_iter()
            .fold(false, |is_new, (at, ty, value)| self.set(args[at], &ty, value, Some(slot)) | is_new)
    }

    /// The number of items of `id`, if that is known.
    pub fn length(&mut self, id: Id) -> Option<Expr> {
        let length = self.nodes.make(Op::Builtin(Builtin::Len), vec![id]);
        match (&self.nodes[id].op, &self.nodes[id].args[..]) {
            (Op::Literal(Collection::List), items) => Some(int(items.len() as i64)),
            _ => self.nodes.value(length),
        }
    }

    /// `id` is what the string in `from` spells.
    fn parse(&mut self, id: Id, from: usize) -> bool {
        let is_sum = matches!(self.nodes[id].op, Op::Binary(Binary::Add | Binary::Sub | Binary::Mul));
        let Some(ty) = self.nodes[id].ty.clone().or(is_sum.then_some(Type::INT)) else { return false };
        let slot = self.nodes.slot(id, &ty);
        self.emit(Do::Parse { slot, from });
        self.learn(id);
        true
    }

    /// Finds places with few values that the open nodes determine together.
    fn tabulate(&mut self) -> bool {
        for group in table::groups(&mut self.nodes) {
            if self.in_vain.contains(&group.key()) {
                continue;
            }
            let Some(row) = group.lookup(&mut self.nodes, self.program) else {
                self.in_vain.insert(group.key());
                continue;
            };
            let from = Some(self.nodes.held(group.open[0]));
            for (at, (place, ty)) in group.unknown.iter().enumerate() {
                self.set(*place, ty, node(Op::Index, [row.clone(), int(at as i64)]), from);
            }
            return true;
        }
        false
    }

    /// Takes in what follows where the condition `id` has this value.
    pub fn assume(&mut self, id: Id, holds: bool) {
        let (op, args) = (self.nodes[id].op.clone(), self.nodes[id].args.clone());
        let constant = |value| node(Op::Const(value), []);
        match (op, holds, self.nodes.presence(id)) {
            (_, true, Some(place)) => self.nodes.facts.present.push(place),
            (_, false, Some(place)) => self.set_place(place, constant(Value::Null)),
            (Op::Not, ..) => self.assume(args[0], !holds),
            (Op::Binary(Binary::And), true, _) | (Op::Binary(Binary::Or), false, _) => {
                args.into_iter().for_each(|arg| self.assume(arg, holds));
            }
            (Op::Is(choice), true, _) => self.nodes.facts.variants.push((args[0], choice)),
            (Op::Binary(Binary::Eq), true, _) | (Op::Binary(Binary::Ne), false, _) => {
                for (place, other) in [(args[0], args[1]), (args[1], args[0])] {
                    if let Some(value) = self.nodes.value(other) {
                        self.set_place(place, value);
                    }
                }
            }
            _ => self.set_place(id, constant(Value::Bool(holds))),
        }
    }

    /// Does nothing unless `id` is a place without a value.
    pub fn set_place(&mut self, id: Id, value: Expr) {
        if let Some(ty) = self.nodes[id].ty.clone() {
            self.set(id, &ty, value, None);
        }
    }
}
