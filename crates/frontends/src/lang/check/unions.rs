//! Enums whose variants carry values: their declarations, and the calls that build them.

use std::sync::Arc;

use sparring_model::types::{Type, UnionType};
use sparring_model::value::MAX_NESTING;

use super::Checker;
use super::expr::{Typed, broken};
use super::globals::Global;
use crate::lang::ast::{self, ItemKind, Name};
use crate::lang::eval::SMALL_BULK;
use crate::lang::ir::{Choice, Expr, Op};
use crate::lang::source::Span;

/// Bounds the time to work out what each one holds.
const MAX_UNIONS: usize = 256;

impl Checker<'_> {
    /// Gives their variants to all enums that `ty` reaches. That waits until it is needed, so that the records and
    /// aliases through which an enum holds itself are whole by then. False after an error.
    pub(super) fn complete(&mut self, ty: &Type, span: Span) -> bool {
        let mut is_whole = true;
        while is_whole && self.program.unions.iter().any(|union| !union.is_defined()) {
            let mut open = Vec::new();
            ty.any(&mut |part| {
                open.extend(
                    if let Type::Union(own) = part { Some(own.clone()) } else { None }
                        .filter(|own| !own.is_defined()),
                );
                false
            });
            if open.is_empty() {
                break;
            }
            is_whole = open.iter().all(|union| union.is_defined() || self.define_union(union, span));
        }
        is_whole
    }

    fn define_union(&mut self, union: &UnionType, span: Span) -> bool {
        let Some((&name, &(item, _))) = self.globals.get_key_value(&*union.name) else { return false };
        let ItemKind::Union(variants) = &item.kind else { return false };
        if self.defining.contains(&name) {
            self.error(span, format!("`{name}` is defined in terms of itself"));
            return false;
        }
        if self.program.unions.len() > MAX_UNIONS {
            self.error(span, format!("more than the limit of {MAX_UNIONS} enums carry values"));
            return false;
        }
        self.distinct(variants.iter().map(|variant| &variant.name), "variant");
        self.defining.push(name);
        let outer = std::mem::take(&mut self.scope);
        let cases: Vec<_> = variants.iter().map(|variant| self.case(variant)).collect();
        self.scope = outer;
        self.defining.pop();
        union.define(cases);
        true
    }

    fn case(&mut self, variant: &ast::Variant) -> (String, Vec<Arc<str>>, Vec<Type>) {
        let names: Vec<&Name> = variant.values.iter().filter_map(|(name, _)| name.as_ref()).collect();
        if !names.is_empty() && names.len() < variant.values.len() {
            self.error(variant.name.span, "give a name to all values of this variant, or to none");
        }
        self.distinct(names.iter().copied(), "field");
        let types = variant.values.iter().map(|(_, ty)| self.ty(ty)).collect();
        (variant.name.text.clone(), names.iter().map(|name| name.text.as_str().into()).collect(), types)
    }

    /// Refuses those of which no value could be written.
    pub(super) fn review_unions(&mut self) {
        for union in self.program.unions.clone() {
            let span = self.globals[&*union.name].0.name.span;
            let is_small = |value: sparring_model::Value| value.bulk() <= SMALL_BULK;
            if self.errors.is_empty() && !Type::Union(union.clone()).simplest().is_some_and(is_small) {
                let message = format!(
                    "`{}` has no value within the limits of {MAX_NESTING} levels and {} KiB",
                    union.name,
                    SMALL_BULK >> 10
                );
                self.explain(span, message, |error| {
                    error.help("add a variant that does not hold the enum again")
                });
            }
        }
    }

    /// The enum that has a variant `name` with values: the one that is expected, or else the only one.
    pub(super) fn constructor(&mut self, name: &Name, expected: Option<&Type>) -> Option<Type> {
        let owners = self.constructors.get(name.text.as_str())?.clone();
        let is_expected =
            |owner: &&Name| matches!(expected, Some(Type::Union(own)) if *own.name == owner.text);
        let owner = owners.iter().copied().find(is_expected);
        if owner.is_none() && owners.len() > 1 {
            let help = format!("write `{}.{}(…)`", owners[0].text, name.text);
            self.explain(name.span, format!("several enums have a variant `{}`", name.text), |error| {
                error.help(help)
            });
            return Some(Type::Unknown);
        }
        Some(if let Some(Global::Type(ty)) = self.global(owner.unwrap_or(owners[0])) {
            ty
        } else {
            Type::Unknown
        })
    }

    pub(super) fn choice(&mut self, union: &Arc<UnionType>, name: &Name) -> Option<Choice> {
        if !self.complete(&Type::Union(union.clone()), name.span) {
            return None;
        }
        let index = union.named(&name.text).map(|case| case.tag.index);
        if index.is_none() {
            self.unknown("variant", name, union.cases().map(|case| case.tag.name.as_str()));
        }
        Some(Choice { union: union.clone(), index: index? })
    }

    /// The variant `name` of `ty`, around `args`.
    pub(super) fn construct(&mut self, ty: &Type, name: &Name, args: &[ast::Expr], span: Span) -> Typed {
        let Type::Union(union) = ty else { return broken(span) };
        let Some(choice) = self.choice(union, name) else { return broken(span) };
        match self.arguments(name, args, &choice.case().types) {
            Some(args) if args.is_empty() => (Expr::constant(choice.case().build([]), span), ty.clone()),
            Some(args) => (Expr::new(Op::Variant(choice), args, span), ty.clone()),
            None => broken(span),
        }
    }
}
