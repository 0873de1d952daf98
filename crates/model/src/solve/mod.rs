//! Finds values that make conditions true: with the embedded tier, and else with an SMT solver.

mod embedded;
mod formula;
mod omega;
mod reply;
mod smtlib;
mod strings;
pub mod terms;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use crate::chooser::Random;
use terms::{Assignment, Term, Terms};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer<T> {
    Found(T),
    /// Proved.
    None,
    Unknown,
}

impl<T> Answer<T> {
    pub fn and_then<U>(self, next: impl FnOnce(T) -> Answer<U>) -> Answer<U> {
        match self {
            Answer::Found(found) => next(found),
            Answer::None => Answer::None,
            Answer::Unknown => Answer::Unknown,
        }
    }

    pub fn is_none(&self) -> bool {
        matches!(self, Answer::None)
    }
}

/// A process that speaks SMT-LIB.
pub trait Smt: Send {
    /// All that it prints for `commands`. `None` if it cannot be started, hangs or dies; it then starts afresh.
    fn ask(&mut self, commands: &str) -> Option<String>;

    /// Told why a reply counts as unknown, in words that follow "the SMT solver".
    fn reject(&mut self, cause: &str);
}

/// The effort of a question to the SMT solver, and of one that it gives up on, which often takes all its time.
const SMT_EFFORT: u64 = 5_000;
const SMT_UNKNOWN_EFFORT: u64 = 1_000_000;

#[derive(Default)]
pub struct Solver {
    smt: Option<Mutex<Box<dyn Smt>>>,
    skips_embedded: bool,
    missed_smt: AtomicBool,
    effort: AtomicU64,
    stop: Option<Box<dyn Fn() -> bool + Send + Sync>>,
}

impl std::fmt::Debug for Solver {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Solver")
    }
}

impl Solver {
    pub fn with(smt: Box<dyn Smt>) -> Solver {
        Solver { smt: Some(Mutex::new(smt)), ..Solver::default() }
    }

    /// Asks only the SMT solver, so that the tiers can be compared.
    pub fn only(smt: Box<dyn Smt>) -> Solver {
        Solver { skips_embedded: true, ..Solver::with(smt) }
    }

    /// Planners ask `stop` often, and give up with "unknown" once it holds. Single questions are still answered,
    /// since verdicts hang on them.
    pub fn planning_until(self, stop: impl Fn() -> bool + Send + Sync + 'static) -> Solver {
        Solver { stop: Some(Box::new(stop)), ..self }
    }

    pub fn must_stop(&self) -> bool {
        self.stop.as_ref().is_some_and(|stop| stop())
    }

    /// What the SMT solver has cost so far, as in [`crate::Chooser::effort`].
    pub fn effort(&self) -> u64 {
        self.effort.load(Ordering::Relaxed)
    }

    pub fn hint(&self) -> Option<&'static str> {
        let hint = "some guard needs an SMT solver: install z3 or cvc5 (`apt install z3`, or `pip install z3-solver`), or name one with --solver";
        self.missed_smt.load(Ordering::Relaxed).then_some(hint)
    }

    /// Values that are found have been checked against `conditions`. Unknowns that do not occur get none.
    pub fn solve(&self, terms: &mut Terms, conditions: &[Term], random: &mut Random) -> Answer<Assignment> {
        match self.embedded(terms, conditions, random) {
            Answer::Unknown => self.smt(terms, conditions, random),
            answer => answer,
        }
    }

    pub fn embedded(
        &self,
        terms: &mut Terms,
        conditions: &[Term],
        random: &mut Random,
    ) -> Answer<Assignment> {
        if !self.skips_embedded {
            // A check can fail by chance, as when a value overflows.
            for _ in 0..3 {
                match embedded::solve(terms, conditions, random) {
                    Answer::Found(values) if !terms.all_hold(conditions, &values) => {}
                    answer => return answer,
                }
            }
        }
        Answer::Unknown
    }

    pub fn smt(&self, terms: &Terms, conditions: &[Term], random: &mut Random) -> Answer<Assignment> {
        let Some(mut smt) = self.smt.as_ref().map(|smt| smt.lock().unwrap_or_else(PoisonError::into_inner))
        else {
            self.missed_smt.store(true, Ordering::Relaxed);
            return Answer::Unknown;
        };
        let answer = smtlib::solve(&mut **smt, terms, conditions, random);
        let effort = if matches!(answer, Answer::Unknown) { SMT_UNKNOWN_EFFORT } else { SMT_EFFORT };
        self.effort.fetch_add(effort, Ordering::Relaxed);
        answer
    }
}
