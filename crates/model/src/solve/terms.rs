//! Conditions over bools, unbounded ints and strings, as a graph in which equal terms are one.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::pattern::Pattern;
use crate::value::Value;

/// An operand always has a lower number than its term.
pub type Term = u32;
/// By the term of each unknown.
pub type Assignment = FxHashMap<Term, Value>;

pub const FALSE: Term = 0;
pub const TRUE: Term = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sort {
    Bool,
    Int,
    Str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Not,
    And,
    If,
    Equal,
    /// On ints, or on strings.
    AtMost,
    Add,
    Mul,
    /// Towards zero, and 0 for a divisor of 0.
    Div,
    Concat,
    Length,
    /// With the index of its pattern.
    Matches(u32),
    StartsWith,
    EndsWith,
    Contains,
    /// A string, a start and a length, neither negative.
    Substring,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Constant(Value),
    Unknown(u32, Sort),
    Apply(Function, SmallVec<[Term; 3]>, Sort),
}

pub struct Terms {
    nodes: IndexSet<Node, FxBuildHasher>,
    pub patterns: Vec<Arc<Pattern>>,
    wide: FxHashSet<Term>,
}

impl Default for Terms {
    fn default() -> Terms {
        Terms {
            nodes: [false, true].map(|value| Node::Constant(Value::Bool(value))).into_iter().collect(),
            patterns: Vec::new(),
            wide: FxHashSet::default(),
        }
    }
}

impl Terms {
    pub fn node(&self, term: Term) -> &Node {
        &self.nodes[term as usize]
    }

    fn intern(&mut self, node: Node) -> Term {
        self.nodes.insert_full(node).0 as Term
    }

    /// A bool, an int or a string.
    pub fn constant(&mut self, value: Value) -> Term {
        self.intern(Node::Constant(value))
    }

    pub fn int(&mut self, n: i64) -> Term {
        self.constant(Value::Int(n))
    }

    /// An int among these is an `i64`.
    pub fn unknown(&mut self, sort: Sort) -> Term {
        self.intern(Node::Unknown(self.nodes.len() as u32, sort))
    }

    /// An int of any size.
    pub fn wide_unknown(&mut self) -> Term {
        let unknown = self.unknown(Sort::Int);
        self.wide.insert(unknown);
        unknown
    }

    pub fn is_wide(&self, unknown: Term) -> bool {
        self.wide.contains(&unknown)
    }

    pub fn value(&self, term: Term) -> Option<&Value> {
        if let Node::Constant(value) = self.node(term) { Some(value) } else { None }
    }

    pub fn sort(&self, term: Term) -> Sort {
        match self.node(term) {
            Node::Constant(Value::Bool(_)) => Sort::Bool,
            Node::Constant(Value::Str(_)) => Sort::Str,
            Node::Constant(_) => Sort::Int,
            Node::Unknown(_, sort) | Node::Apply(.., sort) => *sort,
        }
    }

    /// The operands of `term`, if it applies `function`.
    pub fn operands(&self, term: Term, function: Function) -> Option<&[Term]> {
        match self.node(term) {
            Node::Apply(own, operands, _) if *own == function => Some(operands),
            _ => None,
        }
    }

    pub fn matches(&mut self, pattern: &Arc<Pattern>) -> Function {
        let known = self.patterns.iter().position(|each| each.source == pattern.source);
        Function::Matches(
            known.unwrap_or_else(|| (self.patterns.len(), self.patterns.push(pattern.clone())).0) as u32,
        )
    }

    pub fn not(&mut self, term: Term) -> Term {
        self.apply(Function::Not, &[term])
    }

    pub fn and(&mut self, a: Term, b: Term) -> Term {
        self.apply(Function::And, &[a, b])
    }

    pub fn or(&mut self, a: Term, b: Term) -> Term {
        let not_a = self.not(a);
        self.implies(not_a, b)
    }

    pub fn implies(&mut self, a: Term, b: Term) -> Term {
        let not_b = self.not(b);
        let broken = self.and(a, not_b);
        self.not(broken)
    }

    pub fn sub(&mut self, a: Term, b: Term) -> Term {
        let minus_one = self.int(-1);
        let negated = self.apply(Function::Mul, &[minus_one, b]);
        self.apply(Function::Add, &[a, negated])
    }

    /// Folds constants, and simplifies what is plain.
    pub fn apply(&mut self, function: Function, operands: &[Term]) -> Term {
        use Function::*;
        let values: Option<SmallVec<[Value; 3]>> =
            operands.iter().map(|term| self.value(*term).cloned()).collect();
        if let Some(value) = values.and_then(|values| self.compute(function, &values)) {
            return self.constant(value);
        }
        let is = |term: Term, n: i64| self.value(term) == Some(&Value::Int(n));
        let has_constant_branches = |term: Term| {
            self.operands(term, If)
                .is_some_and(|parts| parts[1..].iter().any(|part| self.value(*part).is_some()))
        };
        match (function, operands) {
            (Not, &[inner]) if self.operands(inner, Not).is_some() => {
                self.operands(inner, Not).map_or(FALSE, |inner| inner[0])
            }
            (And, [FALSE, _] | [_, FALSE]) => FALSE,
            (And, &[TRUE, other] | &[other, TRUE]) | (If, &[TRUE, other, _] | &[FALSE, _, other]) => other,
            (And | If, &[.., a, b]) if a == b => a,
            (And, &[a, b]) if self.operands(a, Not) == Some(&[b]) || self.operands(b, Not) == Some(&[a]) => {
                FALSE
            }
            (If, &[condition, a, b]) if self.sort(a) == Sort::Bool => {
                let (yes, no) = (self.implies(condition, a), self.or(condition, b));
                self.and(yes, no)
            }
            (Equal | AtMost, &[a, b]) if a == b => TRUE,
            (Equal, &[a, b]) if self.sort(a) == Sort::Bool => {
                let not_b = self.not(b);
                self.apply(If, &[a, b, not_b])
            }
            (Equal, &[a, b]) if self.value(a).is_some() => self.apply(Equal, &[b, a]),
            (Equal, &[a, b]) if self.value(b).is_some() && has_constant_branches(a) => {
                let [condition, yes, no] =
                    [0, 1, 2].map(|at| self.operands(a, If).map_or(FALSE, |parts| parts[at]));
                let [yes, no] = [yes, no].map(|branch| self.apply(Equal, &[branch, b]));
                self.apply(If, &[condition, yes, no])
            }
            (Add, &[a, b] | &[b, a]) if is(a, 0) => b,
            (Mul, &[a, b] | &[b, a]) if is(a, 1) => b,
            _ => {
                let sort = match function {
                    If => self.sort(operands[1]),
                    Add | Mul | Div | Length => Sort::Int,
                    Concat | Substring => Sort::Str,
                    _ => Sort::Bool,
                };
                self.intern(Node::Apply(function, operands.into(), sort))
            }
        }
    }

    /// `None` past 128 bits.
    fn compute(&self, function: Function, operands: &[Value]) -> Option<Value> {
        use {Function::*, Value::*};
        Some(match (function, operands) {
            (Not, [Bool(a)]) => Bool(!a),
            (Equal, [a, b]) => Bool(a == b),
            (AtMost, [a, b]) => Bool(a <= b),
            (Add, [a, b]) => Value::int(a.as_int()?.checked_add(b.as_int()?)?),
            (Mul, [a, b]) => Value::int(a.as_int()?.checked_mul(b.as_int()?)?),
            (Div, [_, Int(0)]) => Int(0),
            (Div, [a, b]) => Value::int(a.as_int()?.checked_div(b.as_int()?)?),
            (Concat, [Str(a), Str(b)]) => Value::str(&format!("{a}{b}")),
            (Length, [Str(a)]) => Int(a.chars().count() as i64),
            (Matches(index), [Str(a)]) => Bool(self.patterns[index as usize].matches(a)),
            (StartsWith, [Str(a), Str(b)]) => Bool(a.starts_with(&**b)),
            (EndsWith, [Str(a), Str(b)]) => Bool(a.ends_with(&**b)),
            (Contains, [Str(a), Str(b)]) => Bool(a.contains(&**b)),
            (Substring, [Str(a), Int(start @ 0..), Int(length)]) => Value::str(
                &a.chars().skip(*start as usize).take(*length.max(&0) as usize).collect::<String>(),
            ),

            _ => return None,
        })
    }

    /// All terms in `roots`, operands first.
    pub fn below(&self, roots: &[Term]) -> Vec<Term> {
        let mut found: IndexSet<Term, FxBuildHasher> = roots.iter().copied().collect();
        let mut next = 0;
        while let Some(&term) = found.get_index(next) {
            if let Node::Apply(_, operands, _) = self.node(term) {
                found.extend(operands.iter().copied());
            }
            next += 1;
        }
        found.sort_unstable();
        found.into_iter().collect()
    }

    pub fn unknowns(&self, roots: &[Term]) -> Vec<Term> {
        self.below(roots).into_iter().filter(|term| matches!(self.node(*term), Node::Unknown(..))).collect()
    }

    /// The value of each term in `roots` and below, where it has one. An unknown without a value is 0, false or "a".
    pub fn evaluate(&self, roots: &[Term], assignment: &Assignment) -> Assignment {
        let mut values = Assignment::default();
        for term in self.below(roots) {
            let operand = |term: &Term| values.get(term).cloned();
            let value = match self.node(term) {
                Node::Constant(value) => Some(value.clone()),
                Node::Unknown(_, sort) => Some(assignment.get(&term).cloned().unwrap_or(match sort {
                    Sort::Bool => Value::Bool(false),
                    Sort::Int => Value::Int(0),
                    Sort::Str => Value::str("a"),
                })),
                Node::Apply(Function::If, parts, _) => operand(&parts[0])
                    .and_then(|condition| operand(&parts[2 - usize::from(condition.is_true())])),
                Node::Apply(Function::And, parts, _) => {
                    let is_false = |part: &Term| operand(part) == Some(Value::Bool(false));
                    if parts.iter().any(is_false) {
                        Some(Value::Bool(false))
                    } else {
                        operand(&parts[0]).and(operand(&parts[1]))
                    }
                }
                Node::Apply(function, parts, _) => parts
                    .iter()
                    .map(operand)
                    .collect::<Option<Vec<_>>>()
                    .and_then(|all| self.compute(*function, &all)),
            };
            values.extend(value.map(|value| (term, value)));
        }
        values
    }

    pub fn all_hold(&self, conditions: &[Term], assignment: &Assignment) -> bool {
        let values = self.evaluate(conditions, assignment);
        conditions.iter().all(|condition| values.get(condition).is_some_and(Value::is_true))
    }
}
