//! What a reader knows at each point of a frame, worked out as the model loads.
//!
//! Equal expressions are one node. A node is *known* once a step has put its value into a slot, and *open* until that
//! value has been compared with the one that its operands give.

use rustc_hash::{FxHashMap, FxHashSet};
use sparring_model::types::Type;
use sparring_model::value::Value;

use super::piece::Root;
use super::steps::Slot;
use super::terms::SIZE;
use crate::lang::builtins::Builtin;
use crate::lang::ir::{Binary, Choice, Expr, Op};
use crate::lang::library::Library;
use crate::lang::rewrite::node;

pub type Id = usize;

pub struct Node {
    pub op: Op,
    pub args: Vec<Id>,
    /// Only for a *place*: a root, or a part of one.
    pub ty: Option<Type>,
    slot: Option<usize>,
}

#[derive(Clone, Default)]
pub struct Facts {
    pub known: FxHashSet<Id>,
    pub open: Vec<Id>,
    /// What the arms around this point imply: the variants of places, the places that are not `none`, and the values
    /// of the nodes that pick an arm.
    pub variants: Vec<(Id, Choice)>,
    pub present: Vec<Id>,
    pub picked: Vec<(Id, Value)>,
}

pub struct Nodes<'r> {
    pub roots: &'r [Root],
    all: Vec<Node>,
    ids: FxHashMap<(String, Vec<Id>), Id>,
    pub slots: Vec<Slot>,
    pub facts: Facts,
    /// Nodes visited so far.
    pub work: usize,
}

impl std::ops::Index<Id> for Nodes<'_> {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.all[id]
    }
}

impl<'r> Nodes<'r> {
    /// The first nodes are the roots, and the first slots those of the parameters.
    pub fn new(roots: &'r [Root], params: usize) -> Nodes<'r> {
        let (all, ids, slots, facts) = Default::default();
        let mut nodes = Nodes { roots, all, ids, slots, facts, work: 0 };
        for (index, root) in roots.iter().enumerate() {
            nodes.make(Op::Variable(index), Vec::new());
            if index < params {
                nodes.slot(index, &root.ty);
            }
        }
        nodes
    }

    pub fn make(&mut self, op: Op, args: Vec<Id>) -> Id {
        let name = match &op {
            Op::Const(value) => format!("{:?} {value}", std::mem::discriminant(value)),
            Op::Record(record) => record.name.clone(),
            other => format!("{other:?}"),
        };
        self.work += 1 + name.len() / 64;
        let next = self.all.len();
        let id = *self.ids.entry((name, args.clone())).or_insert(next);
        if id == next {
            let whole = args.first().and_then(|first| self.all[*first].ty.as_ref()).map(Type::required);
            let is_item = |key: Id| matches!(self.all[key].op, Op::Variable(_));
            let ty = match (&op, whole) {
                (Op::Variable(index), _) => Some(self.roots[*index].ty.clone()),
                (Op::Field(at, _), Some(Type::Record(record))) => Some(record.fields[*at].1.clone()),
                (Op::Part(choice, at), Some(_)) => Some(choice.case().types[*at].clone()),
                (Op::Index, Some(Type::Map(_, value))) if is_item(args[1]) => Some((**value).clone()),
                _ => None,
            };
            self.all.push(Node { op, args, ty, slot: None });
        }
        id
    }

    /// A `T?` is the `T` itself or `none`, so `unwrap` is left out, and there is one way to ask for `none`.
    pub fn of(&mut self, expr: &Expr) -> Id {
        let mut args = Vec::from_iter(expr.args.iter().map(|arg| self.of(arg)));
        match (&expr.op, args.iter().position(|arg| matches!(self[*arg].op, Op::Const(Value::Null)))) {
            (Op::Builtin(Builtin::Unwrap), _) => args[0],
            (Op::Binary(own @ (Binary::Eq | Binary::Ne)), Some(at)) => {
                args.swap(at, 1);
                let presence = self.make(Op::Binary(Binary::Ne), args);
                if *own == Binary::Ne { presence } else { self.make(Op::Not, vec![presence]) }
            }
            (op, _) => self.make(op.clone(), args),
        }
    }

    /// What `id` compares with `none`.
    pub fn presence(&self, id: Id) -> Option<Id> {
        match (&self[id].op, &self[id].args[..]) {
            (Op::Binary(Binary::Ne), &[own, other]) if matches!(self[other].op, Op::Const(Value::Null)) => {
                Some(own)
            }
            _ => None,
        }
    }

    pub fn is_known(&self, id: Id) -> bool {
        self.facts.known.contains(&id)
    }

    /// The roots that `id` names.
    pub fn roots_in(&self, id: Id, out: &mut Vec<usize>) {
        match self[id].op {
            Op::Variable(root) => out.push(root),
            _ => self[id].args.iter().for_each(|arg| self.roots_in(*arg, out)),
        }
    }

    /// For people. Empty unless it is a place or its length.
    pub fn name(&self, id: Id) -> String {
        let Node { op, args, .. } = &self[id];
        let whole = args.first().map(|first| self.name(*first)).unwrap_or_default();
        match op {
            Op::Variable(root) => self.roots[*root].name.clone(),
            _ if whole.is_empty() => whole,
            Op::Field(_, field) => format!("{whole}.{field}"),
            Op::Index => format!("{whole}[{}]", self.name(args[1])),
            Op::Builtin(Builtin::Len) => format!("{whole}.len()"),
            Op::Part(choice, at) => {
                let tag = &choice.case().tag;
                tag.fields.get(*at).map_or_else(|| format!("{}(…)", tag.name), |field| field.to_string())
            }
            _ => String::new(),
        }
    }

    /// The values that `id` can have, where it is an expression of type `ty`.
    pub fn type_of(&self, id: Id, ty: &Type) -> Type {
        match (&self[id].ty, &self[id].op, ty.required()) {
            (Some(own), ..) => own.clone(),
            (_, Op::Builtin(Builtin::Len | Builtin::Library(Library::ByteLen)), _) => SIZE,
            (.., Type::Int(..)) => Type::Int(i128::MIN, i128::MAX),
            _ => ty.clone(),
        }
    }

    /// A slot of its own, for a further value of `id`.
    pub fn spare_slot(&mut self, id: Id, ty: &Type) -> usize {
        self.slots.push(Slot { ty: self.type_of(id, ty), name: self.name(id) });
        self.slots.len() - 1
    }

    pub fn slot(&mut self, id: Id, ty: &Type) -> usize {
        let slot = self[id].slot.unwrap_or_else(|| self.spare_slot(id, ty));
        self.all[id].slot = Some(slot);
        slot
    }

    /// That of a node that is known.
    pub fn held(&self, id: Id) -> usize {
        self[id].slot.expect("a step has filled it")
    }

    /// How to get the value of `id` from the slots, if that can be done here.
    pub fn value(&mut self, id: Id) -> Option<Expr> {
        if self.is_known(id) { Some(node(Op::Variable(self.held(id)), [])) } else { self.by_operands(id) }
    }

    /// The same, without its own slot.
    pub fn by_operands(&mut self, id: Id) -> Option<Expr> {
        self.work += 1;
        let (op, args) = (self[id].op.clone(), self[id].args.clone());
        let holds = |holds: bool| Some(node(Op::Const(Value::Bool(holds)), []));
        match &op {
            Op::Variable(_) => return None,
            Op::Is(asked) => {
                if let Some((_, own)) = self.facts.variants.iter().find(|(place, _)| *place == args[0]) {
                    return holds(own.index == asked.index);
                }
            }
            _ if self.presence(id).is_some_and(|place| self.facts.present.contains(&place)) => {
                return holds(true);
            }
            _ => {}
        }
        Some(node(op, args.into_iter().map(|arg| self.value(arg)).collect::<Option<Vec<_>>>()?))
    }
}
