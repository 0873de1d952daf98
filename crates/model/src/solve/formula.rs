//! Terms as and-or formulas over linear constraints and tests of strings.
//!
//! What fits neither becomes a free unknown. That only adds solutions, so "none" stays a proof, and values are
//! checked against the terms afterwards.

use rustc_hash::FxHashMap;

use super::omega::Linear;
use super::strings::Test;
use super::terms::{Function, Node, Sort, Term, Terms};
use crate::value::Value;

pub type Id = usize;

#[derive(Clone, Debug)]
pub enum Formula {
    All(Vec<Id>),
    Any(Vec<Id>),
    Zero(Linear),
    NotNegative(Linear),
    /// A bool, which is an int that is true above 0, with the value that it must have.
    Flag(Term, bool),
}

/// What a flag says about strings.
#[derive(Clone, Debug)]
pub enum Fact {
    Passes(Term, Test),
    Same(Term, Term),
}

/// The unknown for a term has the term's number; for a string, that is its length.
pub struct Formulas<'a> {
    terms: &'a mut Terms,
    pub all: Vec<Formula>,
    /// What must hold for the unknowns that stand for terms.
    pub definitions: Vec<Id>,
    pub facts: FxHashMap<Term, Fact>,
    formulas: FxHashMap<(Term, bool), Id>,
    sums: FxHashMap<Term, Linear>,
}

impl<'a> Formulas<'a> {
    pub fn new(terms: &'a mut Terms) -> Formulas<'a> {
        let (all, definitions, facts, formulas, sums) = Default::default();
        Formulas { terms, all, definitions, facts, formulas, sums }
    }

    pub fn add(&mut self, formula: Formula) -> Id {
        self.all.push(formula);
        self.all.len() - 1
    }

    /// The formulas that an int is an `i64`, unless it may be any.
    pub fn narrowness(&mut self, unknown: Term) -> Vec<Id> {
        let own = Linear::unknown(unknown);
        let ends = [own.plus(-i128::from(i64::MIN)), own.negated().plus(i64::MAX.into())];
        if self.terms.is_wide(unknown) {
            Vec::new()
        } else {
            ends.map(|end| self.add(Formula::NotNegative(end))).into()
        }
    }

    /// Whether the length of this string matters.
    pub fn has_length(&self, string: Term) -> bool {
        self.sums.contains_key(&string)
    }

    /// The formula that `term` is `wanted`.
    pub fn of(&mut self, term: Term, wanted: bool) -> Id {
        if let Some(known) = self.formulas.get(&(term, wanted)) {
            return *known;
        }
        let id = self.translate(term, wanted).unwrap_or_else(|| self.add(Formula::Flag(term, wanted)));
        self.formulas.insert((term, wanted), id);
        id
    }

    fn translate(&mut self, term: Term, wanted: bool) -> Option<Id> {
        let junction = |is_all: bool, parts| if is_all { Formula::All(parts) } else { Formula::Any(parts) };
        let formula = match self.terms.node(term).clone() {
            Node::Constant(value) => junction(value.is_true() == wanted, Vec::new()),
            Node::Unknown(..) => return None,
            Node::Apply(Function::Not, inner, _) => return Some(self.of(inner[0], !wanted)),
            Node::Apply(Function::And, parts, _) => {
                junction(wanted, parts.iter().map(|part| self.of(*part, wanted)).collect())
            }
            Node::Apply(function, parts, _) if self.terms.sort(parts[0]) == Sort::Str => {
                return self.about_strings(term, function, &parts, wanted);
            }
            Node::Apply(function, parts, _) => {
                let slack = self.sum(parts[1]).combined(1, -1, &self.sum(parts[0]))?;
                match (function, wanted) {
                    (Function::Equal, true) => Formula::Zero(slack),
                    (Function::Equal, false) => Formula::Any(
                        [slack.negated(), slack]
                            .map(|side| self.add(Formula::NotNegative(side.plus(-1))))
                            .into(),
                    ),
                    (_, true) => Formula::NotNegative(slack),
                    (_, false) => Formula::NotNegative(slack.negated().plus(-1)),
                }
            }
        };
        Some(self.add(formula))
    }

    /// `None` leaves it a flag, whose meaning is noted if the embedded tier knows it.
    fn about_strings(&mut self, term: Term, function: Function, parts: &[Term], wanted: bool) -> Option<Id> {
        if let Some((at, choice)) = parts
            .iter()
            .enumerate()
            .find_map(|(at, part)| Some((at, self.terms.operands(*part, Function::If)?.to_vec())))
        {
            let [yes, no] = [choice[1], choice[2]].map(|branch| {
                self.terms.apply(function, &[&parts[..at], &[branch], &parts[at + 1..]].concat())
            });
            let lifted = self.terms.apply(Function::If, &[choice[0], yes, no]);
            return Some(self.of(lifted, wanted));
        }
        let text = |term: Term| self.terms.value(term).map(Value::to_text);
        if let (Function::Equal, Some(&[left, right]), Some(whole)) = (
            function,
            self.terms.operands(parts[0], Function::Concat),
            parts.get(1).and_then(|part| text(*part)),
        ) {
            let (inner, rest) = match (text(left), text(right)) {
                (Some(prefix), _) => (right, whole.strip_prefix(&prefix)),
                (_, suffix) => (left, whole.strip_suffix(&suffix?)),
            };
            let rest = rest.map(|rest| self.terms.constant(Value::str(rest)));
            let equal =
                rest.map_or(super::terms::FALSE, |rest| self.terms.apply(Function::Equal, &[inner, rest]));
            return Some(self.of(equal, wanted));
        }
        let is_unknown = |term: &Term| matches!(self.terms.node(*term), Node::Unknown(..));
        let subject = Some(parts[0]).filter(is_unknown)?;
        let test = match (function, parts.get(1).and_then(|part| text(*part))) {
            (Function::Matches(index), _) => Test::of(&self.terms.patterns[index as usize].syntax),
            (Function::Equal, Some(text)) => Test::around(false, &text, false),
            (Function::StartsWith, Some(text)) => Test::around(false, &text, true),
            (Function::EndsWith, Some(text)) => Test::around(true, &text, false),
            (Function::Contains, Some(text)) => Test::around(true, &text, true),
            (Function::Equal, None) if is_unknown(&parts[1]) => {
                let same_length = Formula::Zero(self.sum(subject).combined(1, -1, &self.sum(parts[1]))?);
                let either = Formula::Any(vec![self.add(Formula::Flag(term, false)), self.add(same_length)]);
                self.define(either);
                self.facts.insert(term, Fact::Same(subject, parts[1]));
                return None;
            }
            _ => return None,
        };
        self.facts.insert(term, Fact::Passes(subject, test));
        None
    }

    fn define(&mut self, formula: Formula) {
        let id = self.add(formula);
        self.definitions.push(id);
    }

    /// An int, or the length of a string.
    fn sum(&mut self, term: Term) -> Linear {
        if let Some(known) = self.sums.get(&term) {
            return known.clone();
        }
        let sum = self.linear(term).unwrap_or_else(|| Linear::unknown(term));
        if self.terms.sort(term) == Sort::Str {
            self.define(Formula::NotNegative(sum.clone()));
        }
        self.sums.insert(term, sum.clone());
        sum
    }

    fn linear(&mut self, term: Term) -> Option<Linear> {
        let (function, parts) = match self.terms.node(term).clone() {
            Node::Constant(Value::Int(n)) => return Some(Linear::constant(n.into())),
            Node::Constant(Value::Big(n)) if n.bits() > 100 => return None,
            Node::Constant(n @ Value::Big(_)) => return n.as_int().map(Linear::constant),
            Node::Constant(text) => return Some(Linear::constant(text.to_text().chars().count() as i128)),
            Node::Unknown(..) => return None,
            Node::Apply(function, parts, _) => (function, parts),
        };
        let own = Linear::unknown(term);
        let fixed = |sum: &Linear| sum.coefficients.is_empty().then_some(sum.constant);
        let cases = match function {
            Function::Length => return Some(self.sum(parts[0])),
            Function::Add | Function::Concat => {
                return self.sum(parts[0]).combined(1, 1, &self.sum(parts[1]));
            }
            Function::Mul => {
                let (a, b) = (self.sum(parts[0]), self.sum(parts[1]));
                return fixed(&a)
                    .map(|factor| (factor, &b))
                    .or(fixed(&b).zip(Some(&a)))
                    .and_then(|(factor, other)| other.combined(factor, 0, other));
            }
            Function::If => {
                let [yes, no] = [parts[1], parts[2]].map(|branch| own.combined(1, -1, &self.sum(branch)));
                [(true, yes?), (false, no?)]
                    .map(|(holds, zero)| vec![self.of(parts[0], holds), self.add(Formula::Zero(zero))])
            }
            // The remainder has the sign of the dividend, and is smaller than the divisor.
            Function::Div => {
                let (dividend, divisor) =
                    (self.sum(parts[0]), fixed(&self.sum(parts[1])).filter(|divisor| *divisor != 0)?);
                let remainder = dividend.combined(1, -divisor, &own)?;
                [(dividend.negated(), remainder.negated()), (dividend, remainder)].map(
                    |(dividend, remainder)| {
                        [dividend, remainder.negated().plus(divisor.abs() - 1), remainder]
                            .map(|bound| self.add(Formula::NotNegative(bound)))
                            .into()
                    },
                )
            }
            _ => return None,
        };
        let either = Formula::Any(cases.map(|parts| self.add(Formula::All(parts))).into());
        self.define(either);
        None
    }
}
