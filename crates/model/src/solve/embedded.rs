//! The embedded tier: linear ints, bools, and strings by regex.
//!
//! It solves the constraints that must hold, and only splits a disjunction that those values break. It learns
//! nothing from a failure, so hard cases run out of budget and are left to an SMT solver.

use std::collections::BTreeMap;

use rand::seq::SliceRandom;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Answer;
use super::formula::{Fact, Formula, Formulas, Id};
use super::omega::{Linear, Omega, Values};
use super::strings::{self, Word};
use super::terms::{Assignment, Sort, Term, Terms};
use crate::chooser::Random;
use crate::value::Value;

const BUDGET: usize = 150_000;
/// What one look at the strings costs of that.
const STRINGS: usize = 3_000;

pub fn solve(terms: &mut Terms, conditions: &[Term], random: &mut Random) -> Answer<Assignment> {
    let unknowns: Vec<(Term, Sort)> =
        terms.unknowns(conditions).into_iter().map(|term| (term, terms.sort(term))).collect();
    let mut formulas = Formulas::new(terms);
    let mut roots: Vec<Id> = conditions.iter().map(|condition| formulas.of(*condition, true)).collect();
    roots.extend(&formulas.definitions);
    let mut search =
        Search { formulas, omega: Omega { random, budget: BUDGET }, roots: roots.clone(), unknowns };
    search.run(Branch::default(), roots)
}

#[derive(Clone, Default)]
struct Branch {
    zeros: Vec<Linear>,
    bounds: Vec<Linear>,
    flags: BTreeMap<Term, bool>,
    open: Vec<Id>,
    taken: FxHashSet<Id>,
}

/// Values for everything, and which formulas they make true.
struct Trial {
    values: Values,
    flags: BTreeMap<Term, bool>,
    truths: FxHashMap<Id, bool>,
}

struct Search<'a> {
    formulas: Formulas<'a>,
    omega: Omega<'a>,
    roots: Vec<Id>,
    unknowns: Vec<(Term, Sort)>,
}

impl Search<'_> {
    fn run(&mut self, mut branch: Branch, mut work: Vec<Id>) -> Answer<Assignment> {
        while let Some(id) = work.pop() {
            match &self.formulas.all[id] {
                _ if !branch.taken.insert(id) => {}
                Formula::All(parts) => work.extend(parts),
                Formula::Any(_) => branch.open.push(id),
                Formula::Zero(zero) => branch.zeros.push(zero.clone()),
                Formula::NotNegative(bound) => branch.bounds.push(bound.clone()),
                Formula::Flag(term, wanted) if branch.flags.insert(*term, *wanted) == Some(!wanted) => {
                    return Answer::None;
                }
                Formula::Flag(..) => {}
            }
        }
        self.omega.budget = self.omega.budget.saturating_sub(branch.open.len());
        self.omega.solve(branch.zeros.clone(), branch.bounds.clone()).and_then(|values| {
            let mut trial = Trial { values, flags: branch.flags.clone(), truths: FxHashMap::default() };
            let broken = branch.open.iter().position(|id| !self.holds(*id, &mut trial));
            let split = match broken.map(|at| branch.open.remove(at)) {
                Some(id) => id,
                None => match self.complete(&mut trial, &branch) {
                    Ok(answer) => return answer,
                    Err(lemma) => lemma,
                },
            };
            let Formula::Any(mut cases) = self.formulas.all[split].clone() else {
                unreachable!("only disjunctions are open")
            };
            cases.shuffle(self.omega.random);
            let mut so_far = Answer::None;
            for case in cases {
                match self.run(branch.clone(), vec![case]) {
                    Answer::None => {}
                    Answer::Unknown if self.omega.budget > 0 => so_far = Answer::Unknown,
                    last => return last,
                }
            }
            so_far
        })
    }

    fn holds(&mut self, id: Id, trial: &mut Trial) -> bool {
        if let Some(known) = trial.truths.get(&id) {
            return *known;
        }
        let truth = match &self.formulas.all[id] {
            Formula::All(parts) => parts.clone().into_iter().all(|part| self.holds(part, trial)),
            Formula::Any(parts) => parts.clone().into_iter().any(|part| self.holds(part, trial)),
            Formula::Zero(zero) => zero.value(&mut trial.values, self.omega.random) == Some(0),
            Formula::NotNegative(bound) => bound.value(&mut trial.values, self.omega.random) >= Some(0),
            Formula::Flag(term, wanted) => {
                trial.flags.entry(*term).or_insert_with(|| rand::Rng::random(self.omega.random)) == wanted
            }
        };
        trial.truths.insert(id, truth);
        truth
    }

    /// The facts about strings that the trial rests on.
    fn needed(&mut self, trial: &mut Trial, branch: &Branch) -> Vec<(Term, bool, Fact)> {
        let (mut seen, mut needed) = (FxHashSet::default(), BTreeMap::new());
        let mut work = [&self.roots[..], &branch.open].concat();
        while let Some(id) = work.pop() {
            match self.formulas.all[id].clone() {
                _ if !seen.insert(id) => {}
                Formula::All(parts) => work.extend(parts),
                Formula::Any(parts) => work.extend(parts.into_iter().find(|part| self.holds(*part, trial))),
                Formula::Flag(term, wanted) => {
                    needed.extend(self.formulas.facts.get(&term).map(|fact| (term, (wanted, fact.clone()))))
                }
                _ => {}
            }
        }
        needed.into_iter().map(|(term, (wanted, fact))| (term, wanted, fact)).collect()
    }

    /// Finds the strings, or gives a disjunction that the trial breaks and that every solution keeps.
    fn complete(&mut self, trial: &mut Trial, branch: &Branch) -> Result<Answer<Assignment>, Id> {
        let mut assignment = Assignment::default();
        let needed = self.needed(trial, branch);
        for (unknown, sort) in self.unknowns.clone() {
            let int = Linear::unknown(unknown).value(&mut trial.values, self.omega.random);
            match (sort, int) {
                (Sort::Bool, _) => {
                    drop(assignment.insert(unknown, Value::Bool(trial.flags.get(&unknown) == Some(&true))))
                }
                (Sort::Int, Some(n)) => {
                    // These bounds seldom matter, so they only join in once they are broken.
                    let ends =
                        if i64::try_from(n).is_ok() { Vec::new() } else { self.formulas.narrowness(unknown) };
                    if !ends.is_empty() {
                        let both = self.formulas.add(Formula::All(ends));
                        return Err(self.formulas.add(Formula::Any(vec![both])));
                    }
                    assignment.insert(unknown, Value::int(n));
                }
                (Sort::Str, _) if assignment.contains_key(&unknown) => {}
                (Sort::Str, Some(length))
                    if self.omega.budget >= STRINGS && i64::try_from(length).is_ok() =>
                {
                    self.omega.budget -= STRINGS;
                    let length = self.formulas.has_length(unknown).then_some(length as usize);
                    if !self.string(unknown, length, &needed, &mut assignment)? {
                        return Ok(Answer::Unknown);
                    }
                }
                _ => return Ok(Answer::Unknown),
            }
        }
        Ok(Answer::Found(assignment))
    }

    /// Gives `unknown` and all that must equal it a value. False if it cannot tell.
    fn string(
        &mut self,
        unknown: Term,
        length: Option<usize>,
        needed: &[(Term, bool, Fact)],
        assignment: &mut Assignment,
    ) -> Result<bool, Id> {
        let mut class = vec![unknown];
        let joins = |class: &[Term], (_, wanted, fact): &(Term, bool, Fact)| match *fact {
            Fact::Same(a, b) if *wanted && class.contains(&a) != class.contains(&b) => {
                Some(if class.contains(&a) { b } else { a })
            }
            _ => None,
        };
        while let Some(other) = needed.iter().find_map(|each| joins(&class, each)) {
            class.push(other);
        }
        let (mut reasons, mut tests, mut avoided, mut is_contrary) =
            (Vec::new(), Vec::new(), Vec::new(), false);
        for (term, wanted, fact) in needed {
            match *fact {
                Fact::Passes(subject, ref test) if class.contains(&subject) => {
                    tests.push((test.clone(), *wanted))
                }
                Fact::Same(a, b) if class.contains(&a) && class.contains(&b) => is_contrary |= !wanted,
                Fact::Same(a, b) if class.contains(&a) || class.contains(&b) => {
                    avoided.extend([a, b].iter().filter_map(|each| assignment.get(each)).map(Value::to_text));
                    continue;
                }
                _ => continue,
            }
            reasons.push(Formula::Flag(*term, !wanted));
        }
        match if is_contrary {
            Word::Lengths(Vec::new())
        } else {
            strings::find(&tests, length, &avoided, self.omega.random)
        } {
            Word::Found(text) => assignment.extend(class.into_iter().map(|each| (each, Value::str(&text)))),
            Word::Unknown => return Ok(false),
            Word::Lengths(possible) => {
                let own = Linear::unknown(unknown);
                for (least, most) in possible {
                    let bounds = [own.plus(-(least as i128))]
                        .into_iter()
                        .chain(most.map(|most| own.negated().plus(most as i128)));
                    reasons.push(Formula::All(
                        bounds.map(|bound| self.formulas.add(Formula::NotNegative(bound))).collect(),
                    ));
                }
                let cases = reasons.into_iter().map(|reason| self.formulas.add(reason)).collect();
                return Err(self.formulas.add(Formula::Any(cases)));
            }
        }
        Ok(true)
    }
}
