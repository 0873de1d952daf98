//! Bytes as a list of ints that knows what it is, so that it equals known bytes and never a known list.

use sparring_model::solve::terms::Sort;
use sparring_model::types::Type;
use sparring_model::value::Value;

use super::Sym;
use super::execute::Executor;
use crate::lang::builtins::Builtin;
use crate::lang::bytewise::Bytewise;
use crate::lang::ir::Binary;

impl Sym {
    /// False for opaque bytes.
    pub(super) fn is_bytes(&self) -> bool {
        matches!(self.inner(), Sym::Known(Value::Bytes(_)) | Sym::Bytes(_))
    }
}

pub fn list_of_bytes() -> Type {
    Type::List(Type::BYTE.into())
}

impl Executor<'_> {
    /// The bytes with the ints of `list`, which must all be bytes.
    pub fn bytes_of(&mut self, list: Sym) -> Sym {
        match list {
            Sym::Known(list) => Bytewise::ToBytes.apply(&[list]).map_or_else(|_| self.fault(), Sym::Known),
            Sym::Many(..) => Sym::Bytes(list.into()),
            other => other,
        }
    }

    /// `result` of an operation that keeps the type of its `operands`, and has worked on their items.
    pub fn like(&mut self, operands: &[&Sym], result: Sym) -> Sym {
        if operands.iter().any(|own| own.is_bytes()) { self.bytes_of(result) } else { result }
    }

    /// `None` means that the result is opaque.
    pub fn bytewise(&mut self, function: Bytewise, operands: &[Sym]) -> Option<Sym> {
        match (function, operands) {
            (Bytewise::ToBytes, [same]) if same.is_bytes() => Some(same.clone()),
            (Bytewise::ToBytes, [list @ (Sym::Many(..) | Sym::Known(Value::List(_)))]) => {
                let inside = self.inside(&list_of_bytes(), list);
                self.require(inside);
                Some(self.bytes_of(list.clone()))
            }
            (Bytewise::StartsWith, [whole, part]) => self.starts_with(whole, part),
            (Bytewise::EndsWith, [whole, part]) => {
                let [whole, part] =
                    [whole, part].map(|own| self.builtin(Builtin::Reversed, std::slice::from_ref(own)));
                self.starts_with(&whole?, &part?)
            }
            (Bytewise::Contains, [whole, part]) => {
                let Sym::Many(_, entries) = whole.opened() else { return None };
                let mut found = Vec::new();
                for at in 0..=entries.len() {
                    let rest =
                        self.builtin(Builtin::Drop, &[whole.clone(), Sym::Known(Value::Int(at as i64))])?;
                    let starts = self.starts_with(&rest, part)?;
                    found.push(self.term(&starts, Sort::Bool));
                }
                let is_found = self.any(found);
                Some(self.scalar(is_found))
            }
            _ => None,
        }
    }

    fn starts_with(&mut self, whole: &Sym, part: &Sym) -> Option<Sym> {
        let length = self.builtin(Builtin::Len, std::slice::from_ref(part))?;
        let front = self.builtin(Builtin::Take, &[whole.clone(), length])?;
        Some(self.binary(Binary::Eq, &front, part))
    }
}
