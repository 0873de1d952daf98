//! How many of some conditions can hold at once, by their form alone.
//!
//! A comparison of two expressions comes out less, equal or greater; any other operand of `!`, `&&` and `||` is true or
//! false. Expressions that are not written alike are taken to be unrelated, so a proof here is a proof.

use std::fmt::Write;

use indexmap::IndexMap;
use sparring_model::Value;

use super::ir::{Argument, Binary, Expr, Op, Slot};

/// With more cases than this, nothing is proved.
const MAX_CASES: usize = 20_000;
/// Nor with more atoms than this in one case.
const MAX_DEPTH: usize = 300;

enum Formula {
    Const(bool),
    /// An atom, and a bit for each of its outcomes that makes this true.
    Atom(usize, u8),
    Not(Box<Formula>),
    All(Vec<Formula>),
    Any(Vec<Formula>),
}

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;

#[derive(Default)]
pub struct Conditions {
    /// Each with its number of outcomes.
    atoms: IndexMap<String, usize>,
    formulas: Vec<Formula>,
}

/// `arguments` gives the slots of an action's values, so that transitions may name them differently.
fn text(expr: &Expr, arguments: &[Option<Slot>], out: &mut String) {
    let _ = match expr.op {
        Op::Local(slot) if arguments.contains(&Some(slot)) => {
            return out.push_str(&argument(arguments.iter().take_while(|own| **own != Some(slot)).count()));
        }
        ref op => write!(out, "{op:?}("),
    };
    expr.args.iter().for_each(|arg| text(arg, arguments, out));
    out.push(')');
}

fn argument(index: usize) -> String {
    format!("#{index};")
}

impl Conditions {
    fn atom(&mut self, name: String, outcomes: usize, true_for: u8) -> Formula {
        Formula::Atom(self.atoms.insert_full(name, outcomes).0, true_for)
    }

    fn comparison(&mut self, left: String, right: String, true_for: u8) -> Formula {
        let mirrored = true_for & EQUAL | (true_for & LESS) << 2 | (true_for & GREATER) >> 2;
        match left <= right {
            true => self.atom(format!("{left} ~ {right}"), 3, true_for),
            false => self.atom(format!("{right} ~ {left}"), 3, mirrored),
        }
    }

    fn formula(&mut self, expr: &Expr, arguments: &[Option<Slot>]) -> Formula {
        let name = |expr: &Expr| {
            let mut name = String::new();
            text(expr, arguments, &mut name);
            name
        };
        let mut parts = || expr.args.iter().map(|arg| self.formula(arg, arguments)).collect::<Vec<_>>();
        let true_for = match expr.op {
            Op::Const(Value::Bool(value)) => return Formula::Const(value),
            Op::Not => return Formula::Not(Box::new(Formula::All(parts()))),
            Op::Binary(Binary::And) => return Formula::All(parts()),
            Op::Binary(Binary::Or) => return Formula::Any(parts()),
            Op::Binary(Binary::Eq) => EQUAL,
            Op::Binary(Binary::Ne) => LESS | GREATER,
            Op::Binary(Binary::Lt) => LESS,
            Op::Binary(Binary::Le) => LESS | EQUAL,
            Op::Binary(Binary::Gt) => GREATER,
            Op::Binary(Binary::Ge) => GREATER | EQUAL,
            _ => return self.atom(name(expr), 2, 1),
        };
        self.comparison(name(&expr.args[0]), name(&expr.args[1]), true_for)
    }

    /// `None` always holds.
    pub fn add(&mut self, condition: Option<&Expr>) {
        let formula = condition.map_or(Formula::Const(true), |own| self.formula(own, &[]));
        self.formulas.push(formula);
    }

    /// Adds that a transition with these arguments and these parts of a guard takes an input.
    pub fn add_intake<'e>(&mut self, args: &[Argument], guard: impl Iterator<Item = &'e Expr>) {
        let slot = |arg: &Argument| if let Argument::Bind(slot) = arg { Some(*slot) } else { None };
        let arguments: Vec<Option<Slot>> = args.iter().map(slot).collect();
        let mut parts = Vec::from_iter(guard.map(|part| self.formula(part, &arguments)));
        for (index, arg) in args.iter().enumerate() {
            if let Argument::Equal(expr) = arg {
                let mut name = String::new();
                text(expr, &arguments, &mut name);
                parts.push(self.comparison(argument(index), name, EQUAL));
            }
        }
        self.formulas.push(Formula::All(parts));
    }

    /// Turns the condition that was added last into its opposite.
    pub fn negate_last(&mut self) {
        let last = self.formulas.pop();
        self.formulas.extend(last.map(|own| Formula::Not(own.into())));
    }

    /// Whether the number of conditions that hold is always one that `is_fine` accepts.
    pub fn always(&self, is_fine: impl Fn(usize) -> bool) -> bool {
        let open: Vec<&Formula> = self.formulas.iter().collect();
        self.split(&open, 0, &mut vec![0; self.atoms.len()], &is_fine, &mut MAX_CASES.clone())
    }

    /// Tries each outcome of an atom that still matters. `holding` formulas besides `open` are true already.
    fn split(
        &self,
        open: &[&Formula],
        mut holding: usize,
        outcomes: &mut Outcomes,
        is_fine: &impl Fn(usize) -> bool,
        budget: &mut usize,
    ) -> bool {
        let (mut still_open, mut next) = (Vec::new(), None);
        for formula in open {
            match formula.holds(outcomes) {
                Ok(holds) => holding += usize::from(holds),
                Err(atom) => {
                    still_open.push(*formula);
                    next = next.or(Some(atom));
                }
            }
        }
        if (holding..=holding + still_open.len()).all(is_fine) {
            return true;
        }
        let depth = outcomes.iter().filter(|outcome| **outcome != 0).count();
        let Some(atom) = next.filter(|_| *budget > 0 && depth < MAX_DEPTH) else { return false };
        *budget -= 1;
        let is_proved = (0..self.atoms[atom]).all(|outcome| {
            outcomes[atom] = 1 << outcome;
            self.split(&still_open, holding, outcomes, is_fine, budget)
        });
        outcomes[atom] = 0;
        is_proved
    }
}

/// By atom: the bit of its outcome, or 0 while that is open.
type Outcomes = [u8];

impl Formula {
    /// The error is an open atom on which it may depend.
    fn holds(&self, outcomes: &Outcomes) -> Result<bool, usize> {
        let (parts, decisive) = match self {
            Formula::Const(value) => return Ok(*value),
            Formula::Atom(atom, _) if outcomes[*atom] == 0 => return Err(*atom),
            Formula::Atom(atom, true_for) => return Ok(outcomes[*atom] & true_for != 0),
            Formula::Not(inner) => return inner.holds(outcomes).map(|holds| !holds),
            Formula::All(parts) => (parts, false),
            Formula::Any(parts) => (parts, true),
        };
        let mut whole = Ok(!decisive);
        for part in parts {
            match part.holds(outcomes) {
                Ok(holds) if holds == decisive => return Ok(decisive),
                own => whole = whole.and_then(|so_far| own.map(|_| so_far)),
            }
        }
        whole
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use sparring_model::Random;

    use super::*;

    fn formula(random: &mut Random, depth: usize) -> Formula {
        let parts = |random: &mut Random| Vec::from_iter((0..2).map(|_| formula(random, depth - 1)));
        match random.random_range(0..if depth == 0 { 1 } else { 5 }) {
            0 | 1 => Formula::Atom(random.random_range(0..3), random.random_range(1..7)),
            2 => Formula::Not(formula(random, depth - 1).into()),
            3 => Formula::All(parts(random)),
            _ => Formula::Any(parts(random)),
        }
    }

    #[test]
    fn splitting_cases_agrees_with_listing_them() {
        let (random, mut proofs) = (&mut Random::seed_from_u64(1), 0);
        for round in 0..3_000 {
            let conditions = Conditions {
                atoms: (0..3).map(|atom| (atom.to_string(), 3)).collect(),
                formulas: (0..random.random_range(1..5)).map(|_| formula(random, 2)).collect(),
            };
            let is_fine = |holding: usize| if round % 2 == 0 { holding > 0 } else { holding <= 1 };
            let listed = (0..27).all(|case| {
                let outcomes = [1, 3, 9].map(|unit| 1 << (case / unit % 3));
                is_fine(conditions.formulas.iter().filter(|own| own.holds(&outcomes) == Ok(true)).count())
            });
            assert_eq!(conditions.always(is_fine), listed, "round {round}");
            proofs += usize::from(listed);
        }
        assert!((500..2_500).contains(&proofs), "{proofs}");
    }
}
