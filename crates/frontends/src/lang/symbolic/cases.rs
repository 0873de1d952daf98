//! Symbolic optionals, and variants that carry values.

use sparring_model::solve::terms::{FALSE, Function, Sort, TRUE, Term};
use sparring_model::types::{Type, UnionType};
use sparring_model::value::Value;

use super::execute::Executor;
use super::values::Size;
use super::{Alternative, Sym};
use crate::lang::ir::{Choice, Expr};

impl Sym {
    /// What it is unless it is `none`.
    pub(super) fn inner(&self) -> &Sym {
        if let Sym::Maybe(_, inner) = self { inner } else { self }
    }

    pub(super) fn alternatives(&self) -> Option<Vec<Alternative>> {
        match self {
            Sym::Cases(all) => Some(all.to_vec()),
            Sym::Known(Value::Tagged(own)) => {
                let values = own.values().iter().cloned().map(Sym::Known).collect();
                Some(vec![Alternative { when: TRUE, index: own.tag.index, values }])
            }
            _ => None,
        }
    }
}

impl Executor<'_> {
    /// The condition that `value` is not `none`. The type of an opaque one is not known, so it may be.
    pub fn presence(&mut self, value: &Sym) -> Term {
        match value {
            Sym::Known(Value::Null) => FALSE,
            Sym::Maybe(is_there, _) => *is_there,
            Sym::Opaque(_) if self.program.has_optionals => self.test("is_some", value),
            _ => TRUE,
        }
    }

    /// A condition of which nothing is known but what it is about.
    fn test(&mut self, name: &str, value: &Sym) -> Term {
        let unknown = self.function(name, std::slice::from_ref(value));
        self.term(&unknown, Sort::Bool)
    }

    pub fn maybe(&mut self, is_there: Term, value: Sym) -> Sym {
        match is_there {
            TRUE => value,
            FALSE => Sym::Known(Value::Null),
            _ => Sym::Maybe(is_there, value.inner().clone().into()),
        }
    }

    pub fn equal(&mut self, a: &Sym, b: &Sym) -> Term {
        if a == b {
            return TRUE;
        }
        let (has_a, has_b) = (self.presence(a), self.presence(b));
        let same = if has_a == FALSE || has_b == FALSE { FALSE } else { self.same(a.inner(), b.inner()) };
        if (has_a, has_b) == (TRUE, TRUE) {
            return same;
        }
        let (both, lacks_b) = (self.terms.and(has_b, same), self.terms.not(has_b));
        self.terms.apply(Function::If, &[has_a, both, lacks_b])
    }

    pub fn choose(&mut self, condition: Term, yes: &Sym, no: &Sym) -> Sym {
        if condition == FALSE || condition == TRUE || yes == no {
            return if condition == FALSE { no } else { yes }.clone();
        }
        let (has_yes, has_no) = (self.presence(yes), self.presence(no));
        let value = match (has_yes, has_no) {
            (TRUE, TRUE) => return self.merge(condition, yes, no),
            (FALSE, _) => no.clone(),
            (_, FALSE) => yes.clone(),
            _ => self.merge(condition, yes.inner(), no.inner()),
        };
        let is_there = self.terms.apply(Function::If, &[condition, has_yes, has_no]);
        self.maybe(is_there, value)
    }

    pub fn unwrap(&mut self, value: &Sym) -> Sym {
        let is_there = self.presence(value);
        self.require(is_there);
        if is_there == FALSE { self.opaque() } else { value.inner().clone() }
    }

    pub fn or(&mut self, value: &Expr, default: &Expr) -> Sym {
        let value = self.eval(value);
        let is_there = self.presence(&value);
        let is_missing = self.terms.not(is_there);
        match self.under(is_missing, |this| this.eval(default)) {
            Some(default) => self.choose(is_there, value.inner(), &default),
            None if is_there == FALSE => self.opaque(),
            None => value.inner().clone(),
        }
    }

    /// Where `size` ends, it is opaque if collections are, and else the simplest value.
    pub fn fresh_variant(&mut self, ty: &Type, union: &UnionType, size: Size) -> Sym {
        let parts: usize = union.cases().map(|case| 1 + case.types.len()).sum();
        let (Some(levels), Some(room)) =
            (size.levels.checked_sub(1), size.room.checked_div(parts).filter(|room| *room > 0))
        else {
            let Some(simplest) = ty.simplest().filter(|_| size.items.is_some()) else { return self.opaque() };
            self.is_exact = false;
            return Sym::Known(simplest);
        };
        let tag = self.fresh(&Type::Int(0, union.case_count() as i128 - 1), None);
        let alternatives = union.cases().map(|case| Alternative {
            when: self.equal(&tag, &Sym::Known(Value::Int(case.tag.index.into()))),
            index: case.tag.index,
            values: case
                .types
                .iter()
                .map(|ty| self.fresh_within(ty, Size { levels, room, ..size }))
                .collect(),
        });
        Sym::Cases(alternatives.collect())
    }

    pub fn is_variant(&mut self, choice: &Choice, value: &Sym) -> Term {
        match value.inner().alternatives() {
            Some(all) => all.iter().find(|own| own.index == choice.index).map_or(FALSE, |own| own.when),
            None => self.test(&format!("is {choice:?}"), value.inner()),
        }
    }

    pub fn part(&mut self, choice: &Choice, at: usize, value: &Sym) -> Option<Sym> {
        let own = value.inner().alternatives()?.into_iter().find(|own| own.index == choice.index)?;
        own.values.into_iter().nth(at)
    }

    pub fn same_variant(&mut self, a: &[Alternative], b: &[Alternative]) -> Term {
        let pairs = a.iter().filter_map(|a| Some((a, b.iter().find(|b| b.index == a.index)?)));
        let ways = pairs.map(|(a, b)| {
            let values: Vec<Term> = a.values.iter().zip(&b.values).map(|(a, b)| self.equal(a, b)).collect();
            self.all([vec![a.when, b.when], values].concat())
        });
        let ways = ways.collect();
        self.any(ways)
    }

    pub fn merge_variants(
        &mut self,
        condition: Term,
        yes: Vec<Alternative>,
        mut no: Vec<Alternative>,
    ) -> Sym {
        let mut all = Vec::new();
        for mut own in yes {
            let other = no.iter().position(|other| other.index == own.index).map(|at| no.remove(at));
            for (value, other) in own.values.iter_mut().zip(other.iter().flat_map(|other| &other.values)) {
                *value = self.choose(condition, value, other);
            }
            own.when = self
                .terms
                .apply(Function::If, &[condition, own.when, other.map_or(FALSE, |other| other.when)]);
            all.push(own);
        }
        let otherwise = self.terms.not(condition);
        all.extend(
            no.into_iter().map(|own| Alternative { when: self.terms.and(otherwise, own.when), ..own }),
        );
        Sym::Cases(all.into())
    }
}
