//! Test cases as acyclic automata with verdicts (Roelofs, Definitions 2.7 and 3.6), with shared suffixes.

mod execution;
mod generate;
pub mod parts;
mod saved;
mod symbolic;
pub mod traces;

use std::hash::Hash;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use sparring_model::automaton::DELTA;
use sparring_model::{Diagnostic, Error, Result};

pub use execution::Execution;
pub use generate::{cover, reach};
pub use saved::SavedSuite;
pub use symbolic::SymbolicExecution;

use crate::assumption::Assumption;
use crate::game::{Arena, Mark, Proposal, Round};
use crate::judge::Verdict;
use crate::suspension::Node;

pub const PASS: u32 = 0;
pub const INCONCLUSIVE: u32 = 1;
pub const FAIL: u32 = 2;

/// A state of a test case.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Point {
    Verdict(Verdict),
    /// The targets of the branches are points. An output without a branch leads to Fail, except that an input
    /// under `input-eager` admits no output at all.
    Play(Proposal, Vec<Round>),
}

/// What a strategy does in one situation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    Propose(Proposal),
    /// With Pass or Inconclusive.
    Stop(Verdict),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Test {
    pub name: String,
    pub start: u32,
}

/// Test cases that share their points. A branch always leads to a lower number.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suite {
    pub points: Vec<Point>,
    pub tests: Vec<Test>,
}

impl Suite {
    /// The points that `start` reaches, itself included, from the highest number down.
    pub fn reachable(&self, start: u32) -> Vec<u32> {
        let mut found = IndexSet::<u32, FxBuildHasher>::from_iter([start]);
        let mut next = 0;
        while let Some(&point) = found.get_index(next) {
            found.extend(self.branches(point).iter().map(|branch| branch.target));
            next += 1;
        }
        found.sort_unstable();
        found.into_iter().rev().collect()
    }

    pub fn branches(&self, point: u32) -> &[Round] {
        match &self.points[point as usize] {
            Point::Play(_, branches) => branches,
            Point::Verdict(_) => &[],
        }
    }

    /// The most inputs on any path.
    pub fn depth(&self) -> u32 {
        let mut depths: Vec<u32> = Vec::new();
        for point in 0..self.points.len() as u32 {
            let length =
                |branch: &Round| depths[branch.target as usize] + u32::from(branch.mark != Mark::Output);
            depths.push(self.branches(point).iter().map(length).max().unwrap_or(0));
        }
        depths.into_iter().max().unwrap_or(0)
    }
}

/// The transitions of a test case for one proposal: its single steps, and the double steps of the arena.
pub fn branches(arena: Arena, node: Node, proposal: Proposal) -> Vec<Round> {
    let input = arena.choice(node, proposal);
    if input.is_none() || arena.assumption == Assumption::InputEager {
        return arena.rounds(node, input);
    }
    let mut branches = Arena::new(arena.suspension, Assumption::Nondeterministic).rounds(node, input);
    branches.extend(arena.rounds(node, input).into_iter().filter(|round| round.second.is_some()));
    branches
}

/// Turns strategies into test cases.
pub struct Builder<'a> {
    pub arena: Arena<'a>,
    limit: usize,
    points: IndexSet<Point, FxBuildHasher>,
    tests: Vec<Test>,
    /// Where the tests propose what.
    played: FxHashSet<(Node, Proposal)>,
}

impl<'a> Builder<'a> {
    pub fn new(arena: Arena<'a>, limit: usize) -> Builder<'a> {
        let points =
            [Verdict::Pass, Verdict::Inconclusive, Verdict::Fail].map(Point::Verdict).into_iter().collect();
        Builder { arena, limit, points, tests: Vec::new(), played: FxHashSet::default() }
    }

    /// Adds the test of a strategy with memory, which must stop on every path. It gives up where the arena is cut.
    pub fn add<M: Clone + Eq + Hash>(
        &mut self,
        name: String,
        memory: M,
        mut decide: impl FnMut(Node, &M) -> Result<Decision>,
        remember: impl Fn(Node, &M, &Round) -> M,
    ) -> Result<()> {
        let mut done: FxHashMap<(Node, M), u32> = FxHashMap::default();
        let mut work = vec![((0, memory.clone()), None)];
        while let Some((situation, proposed)) = work.pop() {
            if done.len() + work.len() > self.limit.saturating_mul(4) {
                let message = format!("the test grows past the limit of {} states", self.limit);
                return Err(Error::limit(
                    Diagnostic::error(message).help("lower --retries, or raise --max-states"),
                ));
            }
            let (node, memory) = &situation;
            let next = |branch: &Round| (branch.target, remember(*node, memory, branch));
            let point = match proposed {
                _ if done.contains_key(&situation) => continue,
                Some(proposal) => {
                    let linked = |branch: Round| Round { target: done[&next(&branch)], ..branch };
                    self.played.insert((*node, proposal));
                    Point::Play(
                        proposal,
                        branches(self.arena, *node, proposal).into_iter().map(linked).collect(),
                    )
                }
                None => match decide(*node, memory)? {
                    Decision::Stop(verdict) => Point::Verdict(verdict),
                    Decision::Propose(_) if self.arena.suspension.is_cut(*node) => {
                        Point::Verdict(Verdict::Inconclusive)
                    }
                    Decision::Propose(proposal) => {
                        work.push((situation.clone(), Some(proposal)));
                        work.extend(
                            branches(self.arena, *node, proposal).iter().map(|branch| (next(branch), None)),
                        );
                        continue;
                    }
                },
            };
            done.insert(situation, self.points.insert_full(point).0 as u32);
        }
        self.tests.push(Test { name, start: done[&(0, memory)] });
        Ok(())
    }

    /// Whether a message can cross another, or come after a silence, while these tests run on one channel.
    fn can_race(&self) -> bool {
        let suspension = self.arena.suspension;
        self.played.iter().any(|(node, proposal)| {
            suspension.speaks(*node)
                && (proposal.is_some() || suspension.after_output(*node, DELTA).is_some())
        })
    }

    pub fn finish(self) -> Suite {
        Suite { points: self.points.into_iter().collect(), tests: self.tests }
    }
}
