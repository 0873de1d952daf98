//! Symbolic values: making, comparing, merging, and reading them back.

use std::slice::from_ref;
use std::sync::Arc;

use sparring_model::solve::terms::{Assignment, FALSE, Function, Sort, TRUE, Term};
use sparring_model::types::Type;
use sparring_model::value::{Value, fresh_bytes};

use super::bytes::list_of_bytes;
use super::execute::Executor;
use super::numbers::float_at;
use super::{Alternative, Entry, Sym};
use crate::lang::bytewise::Bytewise;
use crate::lang::ir::Collection;

/// The terms of an unknown collection double with each level.
const MAX_NESTING: usize = 6;
/// About the most parts of an unknown variant, with all that lie inside it.
const ROOM: usize = 600;

/// How large an unknown value may be.
#[derive(Clone, Copy)]
pub struct Size {
    /// Of a collection. `None` leaves out no value, so collections are opaque and floats need not be finite.
    pub items: Option<usize>,
    /// Of variants inside each other.
    pub levels: usize,
    pub room: usize,
}

impl Sym {
    pub(super) fn terms(&self, out: &mut Vec<Term>) {
        match self {
            Sym::Scalar(term) | Sym::Float(term) => out.push(*term),
            Sym::Maybe(is_there, inner) => (out.push(*is_there), inner.terms(out)).1,
            Sym::Cases(all) => all.iter().for_each(|own| {
                out.push(own.when);
                own.values.iter().for_each(|value| value.terms(out));
            }),
            Sym::Record(fields) => fields.iter().for_each(|field| field.terms(out)),
            Sym::Many(_, entries) => entries.iter().for_each(|entry| {
                out.push(entry.when);
                [&entry.key].into_iter().chain(&entry.value).for_each(|part| part.terms(out));
            }),
            Sym::Bytes(list) => list.terms(out),
            Sym::Known(_) | Sym::Opaque(_) => {}
        }
    }

    /// About the bytes that it does not share with `before`.
    pub(super) fn fresh_bytes(&self, before: Option<&Sym>) -> usize {
        match (self, before) {
            (Sym::Known(new), Some(Sym::Known(old))) => fresh_bytes(from_ref(new), from_ref(old)),
            (Sym::Known(new), _) => fresh_bytes(from_ref(new), &[]),
            (Sym::Many(_, new), Some(Sym::Many(_, old))) if Arc::ptr_eq(new, old) => 0,
            (Sym::Many(_, entries), _) => size_of_val(&entries[..]),
            (Sym::Record(new), Some(Sym::Record(old))) => {
                new.iter().zip(&old[..]).map(|(new, old)| new.fresh_bytes(Some(old))).sum()
            }
            (Sym::Record(fields), _) => fields.iter().map(|field| field.fresh_bytes(None)).sum(),
            (Sym::Bytes(new), Some(Sym::Bytes(old))) => new.fresh_bytes(Some(old)),
            (Sym::Bytes(list), _) => list.fresh_bytes(None),
            (Sym::Maybe(_, inner), _) => inner.fresh_bytes(before.map(Sym::inner)),
            (Sym::Cases(new), Some(Sym::Cases(old))) if Arc::ptr_eq(new, old) => 0,
            (Sym::Cases(all), _) => {
                all.iter().map(|own| size_of_val(own) + size_of_val(&own.values[..])).sum()
            }
            (Sym::Scalar(_) | Sym::Float(_) | Sym::Opaque(_), _) => 0,
        }
    }

    /// The same value, with a known record or collection taken apart.
    pub(super) fn opened(&self) -> Sym {
        let entry = |key: &Value, value: Option<&Value>| Entry {
            when: TRUE,
            key: Sym::Known(key.clone()),
            value: value.cloned().map(Sym::Known),
        };
        match self {
            Sym::Known(Value::Record(fields)) => {
                Sym::Record(fields.iter().map(|(_, value)| Sym::Known(value.clone())).collect())
            }
            Sym::Known(Value::List(items)) => {
                Sym::Many(Collection::List, items.iter().map(|item| entry(item, None)).collect())
            }
            Sym::Known(Value::Set(items)) => {
                Sym::Many(Collection::Set, items.iter().map(|item| entry(item, None)).collect())
            }
            Sym::Known(Value::Map(pairs)) => {
                Sym::Many(Collection::Map, pairs.iter().map(|(key, value)| entry(key, Some(value))).collect())
            }
            Sym::Known(bytes @ Value::Bytes(_)) => Sym::Known(Value::List(bytes.items())).opened(),
            Sym::Bytes(list) => Sym::clone(list),
            other => other.clone(),
        }
    }
}

impl Executor<'_> {
    /// Any value of `ty`. A collection has at most `items`, or is opaque.
    pub fn fresh(&mut self, ty: &Type, items: Option<usize>) -> Sym {
        self.fresh_within(ty, Size { items, levels: MAX_NESTING, room: ROOM })
    }

    pub fn fresh_within(&mut self, ty: &Type, size: Size) -> Sym {
        let (kind, key, value) = match ty {
            Type::Record(record) => {
                return Sym::Record(
                    record.fields.iter().map(|(_, ty)| self.fresh_within(ty, size)).collect(),
                );
            }
            Type::Float => return self.fresh_float(size.items.is_some()),
            Type::Union(union) => return self.fresh_variant(ty, union, size),
            Type::Optional(inner) => {
                let (is_there, value) = (self.terms.unknown(Sort::Bool), self.fresh_within(inner, size));
                return self.maybe(is_there, value);
            }
            Type::Bytes => {
                let list = self.fresh_within(&list_of_bytes(), size);
                return self.bytes_of(list);
            }
            Type::List(item) => (Collection::List, item, None),
            Type::Set(item) => (Collection::Set, item, None),
            Type::Map(key, value) => (Collection::Map, key, Some(value)),
            Type::Unknown => return self.opaque(),
            _ => {
                let sort =
                    [(Type::Bool, Sort::Bool), (Type::Str, Sort::Str)].into_iter().find(|(own, _)| own == ty);
                let fresh = Sym::Scalar(match ty.widened() == Type::WIDEST {
                    true => self.terms.wide_unknown(),
                    false => self.terms.unknown(sort.map_or(Sort::Int, |(_, sort)| sort)),
                });
                let inside = self.inside(ty, &fresh);
                self.constraints.push(inside);
                return fresh;
            }
        };
        let Some(items) = size.items.filter(|_| ty.nesting() <= MAX_NESTING) else { return self.opaque() };
        self.is_exact = false;
        let length = self.terms.unknown(Sort::Int);
        let inner = Size { items: Some(items.min(2)), room: size.room / items.clamp(1, 4), ..size };
        let entries = (1..=items as i64).map(|position| {
            let position = self.terms.int(position);
            let when = self.terms.apply(Function::AtMost, &[position, length]);
            Entry {
                when,
                key: self.fresh_within(key, inner),
                value: value.map(|ty| self.fresh_within(ty, inner)),
            }
        });
        let entries = entries.collect();
        self.collection(kind, entries)
    }

    /// The condition that `value` keeps the ranges of `ty`.
    pub fn inside(&mut self, ty: &Type, value: &Sym) -> Term {
        let parts: Vec<Term> = match (ty, value) {
            (_, Sym::Known(known)) => return if ty.contains(known) { TRUE } else { FALSE },
            (_, Sym::Maybe(is_there, inner)) => {
                let inside = self.inside(ty, inner);
                return self.terms.implies(*is_there, inside);
            }
            (Type::Optional(inner), _) => return self.inside(inner, value),
            (Type::Union(union), Sym::Cases(all)) if ty.has_bounds() => {
                let keeps = |own: &Alternative| {
                    let types = union.case(own.index as usize).into_iter().flat_map(|case| &case.types);
                    let parts = types.zip(&own.values).map(|(ty, value)| self.inside(ty, value)).collect();
                    let all = self.all(parts);
                    self.terms.implies(own.when, all)
                };
                all.iter().map(keeps).collect()
            }
            (Type::Enum(each), Sym::Scalar(_)) => {
                return self.inside(&Type::Int(0, each.variants.len() as i128 - 1), value);
            }
            (Type::Int(low, high), Sym::Scalar(term)) => {
                let ends = [
                    (*low != i64::MIN.into() || *high > i64::MAX.into())
                        .then(|| [self.terms.constant(Value::int(*low)), *term]),
                    (*high != i64::MAX.into()).then(|| [*term, self.terms.constant(Value::int(*high))]),
                ];
                ends.into_iter().flatten().map(|pair| self.terms.apply(Function::AtMost, &pair)).collect()
            }
            (Type::Record(record), Sym::Record(fields)) => {
                record.fields.iter().zip(&**fields).map(|((_, ty), field)| self.inside(ty, field)).collect()
            }
            (Type::List(key) | Type::Set(key) | Type::Map(key, _), Sym::Many(_, entries)) => {
                let keeps = |entry: &Entry| {
                    let own = self.inside(key, &entry.key);
                    let value = if let (Type::Map(_, ty), Some(value)) = (ty, &entry.value) {
                        self.inside(ty, value)
                    } else {
                        TRUE
                    };
                    let both = self.terms.and(own, value);
                    self.terms.implies(entry.when, both)
                };
                entries.iter().map(keeps).collect()
            }
            _ => Vec::new(),
        };
        self.all(parts)
    }

    pub fn all(&mut self, parts: Vec<Term>) -> Term {
        parts.into_iter().fold(TRUE, |so_far, part| self.terms.and(so_far, part))
    }

    pub fn any(&mut self, parts: Vec<Term>) -> Term {
        parts.into_iter().fold(FALSE, |so_far, part| self.terms.or(so_far, part))
    }

    /// A bool, an int or a string. Never a variant, which would come back as an int.
    pub fn scalar(&self, term: Term) -> Sym {
        self.terms.value(term).cloned().map_or(Sym::Scalar(term), Sym::Known)
    }

    pub fn sort(&self, value: &Sym) -> Option<Sort> {
        match value {
            Sym::Scalar(term) => Some(self.terms.sort(*term)),
            Sym::Known(Value::Bool(_)) => Some(Sort::Bool),
            Sym::Known(Value::Int(_) | Value::Big(_) | Value::Enum(_)) => Some(Sort::Int),
            Sym::Known(Value::Str(_)) => Some(Sort::Str),
            _ => None,
        }
    }

    /// `sort` is that of the value, as the type checker has made sure.
    pub fn term(&mut self, value: &Sym, sort: Sort) -> Term {
        match value {
            Sym::Scalar(term) => *term,
            Sym::Known(Value::Enum(variant)) => self.terms.int(variant.index.into()),
            Sym::Maybe(_, inner) => self.term(inner, sort),
            Sym::Known(known) if *known != Value::Null => self.terms.constant(known.clone()),
            other => *self.stand_ins.entry((other.clone(), sort)).or_insert_with(|| match sort {
                Sort::Int => self.terms.wide_unknown(),
                _ => self.terms.unknown(sort),
            }),
        }
    }

    /// [`Executor::equal`] for two that are not `none`.
    pub fn same(&mut self, a: &Sym, b: &Sym) -> Term {
        match (a, b) {
            _ if a == b => return TRUE,
            (Sym::Known(_), Sym::Known(_)) => return FALSE,
            _ if a.is_float() || b.is_float() => {
                let pair = [a, b].map(|side| self.place(side));
                return self.terms.apply(Function::Equal, &pair);
            }
            _ => {}
        }
        if let Some((a, b)) =
            a.alternatives().zip(b.alternatives()).filter(|(a, b)| self.afford(a.len() * b.len()))
        {
            return self.same_variant(&a, &b);
        }
        if let Some(sort) = self.sort(a).or(self.sort(b)) {
            let pair = [a, b].map(|side| self.term(side, sort));
            return self.terms.apply(Function::Equal, &pair);
        }
        match (a.opened(), b.opened()) {
            (Sym::Record(a), Sym::Record(b)) => {
                let parts = a.iter().zip(&*b).map(|(a, b)| self.equal(a, b)).collect();
                self.all(parts)
            }
            (Sym::Many(kind, a), Sym::Many(_, b)) if self.afford(a.len() * b.len()) => {
                self.same_entries(kind, &a, &b)
            }
            _ => {
                let unknown = self.function("==", &[a.clone(), b.clone()]);
                self.term(&unknown, Sort::Bool)
            }
        }
    }

    /// [`Executor::choose`] for two that are not `none`.
    pub fn merge(&mut self, condition: Term, yes: &Sym, no: &Sym) -> Sym {
        if yes == no {
            return yes.clone();
        }
        if yes.is_float() || no.is_float() {
            let [yes, no] = [yes, no].map(|branch| self.place(branch));
            return Sym::Float(self.terms.apply(Function::If, &[condition, yes, no]));
        }
        if let Some((yes, no)) =
            yes.alternatives().zip(no.alternatives()).filter(|(a, b)| self.afford(a.len() * b.len()))
        {
            return self.merge_variants(condition, yes, no);
        }
        if let Some(sort) = self.sort(yes).or(self.sort(no)) {
            let [yes, no] = [yes, no].map(|branch| self.term(branch, sort));
            return Sym::Scalar(self.terms.apply(Function::If, &[condition, yes, no]));
        }
        let sides = [yes, no];
        match (yes.opened(), no.opened()) {
            (Sym::Record(yes), Sym::Record(no)) => {
                Sym::Record(yes.iter().zip(&*no).map(|(yes, no)| self.choose(condition, yes, no)).collect())
            }
            (Sym::Many(kind, yes), Sym::Many(_, no)) if self.afford(yes.len() + no.len()) => {
                // Entries with the same key are merged; the rest belong to one side only.
                let shared = yes.iter().zip(&*no).take_while(|(yes, no)| yes.key == no.key).count();
                let mut entries = Vec::new();
                for (yes, no) in yes.iter().zip(&*no).take(shared) {
                    let value = yes
                        .value
                        .as_ref()
                        .zip(no.value.as_ref())
                        .map(|(yes, no)| self.choose(condition, yes, no));
                    entries.push(Entry {
                        when: self.terms.apply(Function::If, &[condition, yes.when, no.when]),
                        key: yes.key.clone(),
                        value,
                    });
                }
                for (side, rest) in [(condition, &yes[shared..]), (self.terms.not(condition), &no[shared..])]
                {
                    entries.extend(
                        rest.iter()
                            .map(|entry| Entry { when: self.terms.and(side, entry.when), ..entry.clone() }),
                    );
                }
                self.like(&sides, Sym::Many(kind, entries.into()))
            }
            _ => self.function("if", &[Sym::Scalar(condition), yes.clone(), no.clone()]),
        }
    }

    /// The value under `assignment`. `None` if it is opaque, or overflows.
    pub fn concrete(&self, value: &Sym, ty: &Type, assignment: &Assignment) -> Option<Value> {
        let evaluate = |term: Term| self.terms.evaluate(&[term], assignment).remove(&term);
        let value = match (value, ty) {
            (Sym::Known(known), _) => known.clone(),
            (Sym::Maybe(is_there, _), Type::Optional(_)) if !evaluate(*is_there)?.is_true() => Value::Null,
            (Sym::Maybe(..), _) | (_, Type::Optional(_)) => {
                self.concrete(value.inner(), ty.required(), assignment)?
            }
            (Sym::Float(place), _) => float_at(&evaluate(*place)?)?,
            (Sym::Cases(all), Type::Union(union)) => {
                let own = all.iter().find(|own| evaluate(own.when).is_some_and(|when| when.is_true()))?;
                let case = union.case(own.index as usize)?;
                let values =
                    own.values.iter().zip(&case.types).map(|(own, ty)| self.concrete(own, ty, assignment));
                Some(case.build(values.collect::<Option<Vec<_>>>()?))
                    .filter(|own| own.depth() <= sparring_model::value::MAX_NESTING)?
            }
            (Sym::Scalar(term), _) => match (evaluate(*term)?, ty) {
                (Value::Int(index), Type::Enum(each)) => {
                    each.variants.get(usize::try_from(index).ok()?)?.clone()
                }
                (value, _) => Some(value).filter(|own| !own.is_wide() || ty.contains(own))?,
            },
            (Sym::Record(fields), Type::Record(record)) => record.build(
                fields
                    .iter()
                    .zip(&record.fields)
                    .map(|(field, (_, ty))| self.concrete(field, ty, assignment))
                    .collect::<Option<Vec<_>>>()?,
            ),
            (Sym::Bytes(list), _) => {
                Bytewise::ToBytes.apply(&[self.concrete(list, &list_of_bytes(), assignment)?]).ok()?
            }
            (Sym::Many(_, entries), _) => {
                let present: Vec<&Entry> = entries
                    .iter()
                    .filter(|entry| evaluate(entry.when).is_some_and(|when| when.is_true()))
                    .collect();
                let keys = present
                    .iter()
                    .map(|entry| self.concrete(&entry.key, &ty.item()?, assignment))
                    .collect::<Option<Vec<_>>>()?;
                match ty {
                    Type::Map(_, ty) => {
                        let values =
                            present.iter().map(|entry| self.concrete(entry.value.as_ref()?, ty, assignment));
                        Value::map(keys.into_iter().zip(values.collect::<Option<Vec<_>>>()?).collect())
                    }
                    Type::Set(_) => Value::set(keys),
                    _ => Value::list(keys),
                }
            }
            _ => return None,
        };
        Some(value)
    }
}
