//! The least expected number of steps to a goal, where the tester may also reset.
//!
//! Value iteration crawls when success is rare and failure leads back to the start. So each node keeps two
//! numbers instead: the steps until the goal or the start, and the chance that it is the goal. Their ratio at
//! the start is its value, however rare success is.
//!
//! The stopping rule does not rest on that. If one Bellman step changes no value by less than `low` or more
//! than `high`, and every step costs at least 1, then the true value lies between `value / (1 - low)` and
//! `value / (1 - high)`, and the greedy strategy achieves the latter.

use super::Proposal;
use crate::graph::{Graph, UNREACHED};
use crate::prefetch::{AHEAD, fetch};
use crate::suspension::Node;

/// The target of a branch that reaches the goal.
pub const DONE: Node = Node::MAX;
/// Stands for the value of a start from which the goal is out of reach.
const HOPELESS: f64 = 1e9;
/// Past about this many nodes their values leave the cache.
const CACHED: usize = 50_000;

/// A Markov decision process that starts in node 0.
#[derive(Clone, Debug)]
pub struct Process {
    reset_cost: f64,
    /// By node: where its choices end.
    ends: Vec<u32>,
    /// The proposal, its expected steps, and where its branches end.
    choices: Vec<(Proposal, f64, u32)>,
    branches: Vec<(f64, Node)>,
}

#[derive(Clone, Debug)]
pub struct Plan {
    /// By node. `None` is a reset.
    pub proposals: Vec<Option<Proposal>>,
    /// The expected steps from the start, and bounds that are proved. All are infinite if there is no way.
    pub steps: f64,
    pub bounds: [f64; 2],
    /// By node: whether the goal can be reached without a reset.
    pub has_way: Vec<bool>,
}

impl Process {
    /// `reset_cost` is at least 1.
    pub fn new(reset_cost: f64) -> Process {
        Process { reset_cost, ends: Vec::new(), choices: Vec::new(), branches: Vec::new() }
    }

    /// Adds a choice to the next node. Each branch has a weight, its steps (at least 1) and its target.
    pub fn choice(&mut self, proposal: Proposal, branches: &[(f64, f64, Node)]) {
        let total: f64 = branches.iter().map(|(weight, ..)| weight).sum();
        if total > 0.0 {
            let possible = branches.iter().filter(|(weight, ..)| *weight > 0.0);
            self.branches.extend(possible.map(|(weight, _, target)| (weight / total, *target)));
            let steps = branches.iter().map(|(weight, steps, _)| weight * steps).sum::<f64>() / total;
            self.choices.push((proposal, steps, self.branches.len() as u32));
        }
    }

    pub fn end_node(&mut self) {
        self.ends.push(self.choices.len() as u32);
    }

    pub fn choices(&self, node: Node) -> impl Iterator<Item = (Proposal, f64, &[(f64, Node)])> {
        let first = node.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        (first as usize..self.ends[node as usize] as usize).map(|at| {
            let (proposal, steps, end) = self.choices[at];
            let start = at.checked_sub(1).map_or(0, |before| self.choices[before].2);
            (proposal, steps, &self.branches[start as usize..end as usize])
        })
    }

    /// The choices of `nodes` in that order, so that a sweep reads memory in a row. Targets keep their numbers.
    fn arranged(&self, nodes: &[Node]) -> Process {
        let mut copy = Process::new(self.reset_cost);
        for &node in nodes {
            for (proposal, steps, branches) in self.choices(node) {
                copy.branches.extend_from_slice(branches);
                copy.choices.push((proposal, steps, copy.branches.len() as u32));
            }
            copy.end_node();
        }
        copy
    }

    /// By node: whether some strategy reaches the goal with probability 1, without a reset (de Alfaro 1997).
    ///
    /// A node that is lost takes with it the choices that risk it, and so the nodes that have no other. Each round
    /// is linear; only end components that cannot be left safely make for another.
    pub fn almost_sure(&self) -> Vec<bool> {
        let nodes = self.ends.len();
        let index = |target: Node| target.min(nodes as Node);
        let backwards = Graph::build(nodes + 1, |edge| {
            let mut choice = 0;
            for node in 0..nodes as Node {
                for (.., branches) in self.choices(node) {
                    branches.iter().for_each(|(_, target)| edge(index(*target), (node, choice)));
                    choice += 1;
                }
            }
        });
        let mut is_safe = vec![true; self.choices.len()];
        let mut left: Vec<u32> = (0..nodes as Node).map(|node| self.choices(node).count() as u32).collect();
        let mut is_sure = vec![true; nodes];
        loop {
            let (mut has_way, mut queue, mut next) = (vec![false; nodes], vec![nodes as Node], 0);
            while let Some(&target) = queue.get(next) {
                for &(node, choice) in backwards.successors(target) {
                    if !has_way[node as usize] && is_safe[choice as usize] && is_sure[node as usize] {
                        has_way[node as usize] = true;
                        queue.push(node);
                    }
                }
                next += 1;
            }
            let is_lost = |node: &Node| is_sure[*node as usize] && !has_way[*node as usize];
            let mut lost: Vec<Node> = (0..nodes as Node).filter(is_lost).collect();
            if lost.is_empty() {
                return is_sure;
            }
            is_sure = has_way;
            while let Some(target) = lost.pop() {
                for &(node, choice) in backwards.successors(target) {
                    if is_sure[node as usize] && std::mem::take(&mut is_safe[choice as usize]) {
                        left[node as usize] -= 1;
                        is_sure[node as usize] = left[node as usize] > 0;
                        lost.extend((!is_sure[node as usize]).then_some(node));
                    }
                }
            }
        }
    }

    /// Iterates until the bounds are within the relative `tolerance`, or `effort` branches have been visited.
    pub fn solve(&self, tolerance: f64, effort: usize) -> Plan {
        let nodes = self.ends.len();
        let index = |target: Node| if target == DONE { nodes } else { target as usize };
        let backwards = Graph::build(nodes + 1, |edge| {
            for node in 0..nodes as Node {
                let branches = self.choices(node).flat_map(|(.., branches)| branches);
                branches.for_each(|(_, target)| edge(index(*target) as u32, node));
            }
        });
        let distances = backwards.distances([nodes as u32]);
        let has_way: Vec<bool> = distances[..nodes].iter().map(|distance| *distance != UNREACHED).collect();
        let mut order: Vec<Node> = (0..nodes as Node).filter(|node| has_way[*node as usize]).collect();
        order.sort_by_key(|node| distances[*node as usize]);

        // Steps and chance. They begin as those of a reset; the start's own stay 0, since getting there ends the count.
        let mut values = vec![(self.reset_cost, 0.0); nodes + 1];
        (values[0], values[nodes]) = ((0.0, 0.0), (0.0, 1.0));
        let mut steps = if has_way[0] { f64::MAX } else { HOPELESS };
        let mut plan = Plan {
            proposals: vec![None; nodes],
            steps: f64::INFINITY,
            bounds: [0.0, f64::INFINITY],
            has_way,
        };
        let arranged = self.arranged(&order);
        let best = |position: u32, values: &[(f64, f64)], steps: f64| {
            let options = arranged.choices(position).map(|(proposal, cost, branches)| {
                let add = |(cost, chance): (f64, f64), (p, target): &(f64, Node)| {
                    (cost + p * values[index(*target)].0, chance + p * values[index(*target)].1)
                };
                (Some(proposal), branches.iter().fold((cost, 0.0), add))
            });
            options.fold((None, (self.reset_cost, 0.0)), |best, other| {
                if other.1.0 - best.1.0 < (other.1.1 - best.1.1) * steps { other } else { best }
            })
        };
        let sweeps = effort / (self.branches.len() + 1) + 2;
        for sweep in 1..=sweeps {
            let mut change = 0f64;
            for (&node, position) in order.iter().zip(0..) {
                if position % AHEAD as u32 == 0 && nodes > CACHED {
                    let next = (position..order.len() as u32).take(AHEAD).flat_map(|at| arranged.choices(at));
                    fetch(
                        next.flat_map(|(.., branches)| branches)
                            .map(|(_, to)| values[index(*to)].0.to_bits()),
                    );
                }
                let (_, value) = best(position, &values, steps);
                let old = values[node as usize];
                change = change.max(((value.0 - old.0) - (value.1 - old.1) * steps).abs());
                match node {
                    0 => steps = steps.min(value.0 / value.1),
                    _ => values[node as usize] = value,
                }
            }
            if change > tolerance && sweep < sweeps {
                continue;
            }
            let (mut low, mut high) = (0f64, 0f64);
            for (&node, position) in order.iter().zip(0..) {
                let ((proposal, value), old) = (best(position, &values, steps), values[node as usize]);
                let residual = (value.0 - old.0) - (value.1 - old.1) * steps;
                (low, high) = (low.min(residual), high.max(residual));
                plan.proposals[node as usize] = proposal;
            }
            // Rounding can hide a residual of about this size.
            let noise = 16.0 * f64::EPSILON * steps;
            (plan.steps, plan.bounds) =
                (steps, [steps / (1.0 - low + noise), steps / (1.0 - high - noise).max(0.0)]);
            if high - low <= tolerance {
                break;
            }
        }
        if !plan.has_way[0] {
            (plan.steps, plan.bounds) = (f64::INFINITY, [f64::INFINITY; 2]);
        }
        plan
    }
}
