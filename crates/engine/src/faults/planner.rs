//! Plans the next branches: those that rule out the most faults for each step.
//!
//! A beam search follows the model, and the strays as one weight for each state. Where it sees nothing to
//! gain, an exact search takes the nearest fault, or finds that nothing can expose it.

use super::suspects::{Context, RESET, START, Stray, Suspects, WRONG_OUTPUT, fate};
use super::view::MealyView;
use crate::fsm::search;

/// The share of the strays that the beam counts as good as ruled out.
const PROMISE: f32 = 0.9;
/// Added to the cost of each plan, so that a slightly worse but longer one saves planning again.
const OVERHEAD: f32 = 2.0;
/// The search ends this many levels after its best plan, and keeps this many plans for each state.
const LOOKAHEAD: usize = 6;
const PER_STATE: u8 = 2;
const MAX_DEPTH: usize = 40;
/// The places that an exact search visits, unless it is for single faults.
const EXACT_BUDGET: usize = 200_000;
/// What waiting for a silence costs, in steps.
const SILENCE_COST: f32 = 3.0;

/// Branches by their index, and resets.
pub type Plan = Vec<u32>;

pub struct Planner<'a, 'v> {
    pub view: &'a MealyView<'v>,
    pub suspects: &'a mut Suspects,
    /// By branch: how likely the system is to take it. 0 keeps it out of all plans.
    pub chances: &'a [f32],
    pub reset_cost: Option<f32>,
    pub state: u32,
}

#[derive(Clone, Copy)]
struct Node {
    parent: usize,
    letter: u32,
    branch: u32,
    state: u32,
    context: Context,
    /// Whether the site's faults stray here.
    is_first_visit: bool,
    /// The chance that the system goes this way. Gain and cost are expected values.
    chance: f32,
    gain: f32,
    cost: f32,
    /// The weight of the strays.
    pending: f32,
}

type Weights = Vec<(u32, f32)>;

impl Planner<'_, '_> {
    fn branches(&self, state: u32) -> impl Iterator<Item = (u32, u32)> {
        let fsm = &self.view.fsm;
        let all = fsm
            .letters()
            .flat_map(move |letter| fsm.range(state, letter).map(move |index| (letter, index as u32)));
        all.filter(|(_, index)| self.chances[*index as usize] > 0.0)
    }

    /// Each level of the search may weigh about `effort` strays. `salt` breaks ties.
    pub fn greedy(&mut self, effort: usize, salt: u32) -> Option<Plan> {
        let (mut scratch, mut taken) =
            (vec![0.0; self.view.fsm.names.len()], vec![0u8; self.view.fsm.names.len()]);
        let strays =
            merged(self.suspects.strays.iter().map(|stray| (stray.state, stray.fault.weight)), &mut scratch);
        let root = Node {
            parent: 0,
            letter: 0,
            branch: RESET,
            state: self.state,
            context: self.suspects.context,
            is_first_visit: false,
            chance: 1.0,
            gain: 0.0,
            cost: 0.0,
            pending: 0.0,
        };
        let (mut nodes, mut beam) = (vec![root], vec![(0, strays)]);
        let mut best: Option<(f32, usize, Node)> = None;
        let mut children = Vec::new();
        for depth in 1..=MAX_DEPTH {
            children.clear();
            for (at, (index, strays)) in beam.iter().enumerate() {
                self.expand(&nodes, *index, strays, |child| children.push((0.0, at, child)));
            }
            for (promise, _, child) in &mut children {
                let tie = 1.0 + (child.branch ^ salt).wrapping_mul(0x9E37_79B9) as f32 * 1e-14;
                let worth = tie * child.gain / (child.cost + OVERHEAD);
                if child.gain > 0.0 && best.is_none_or(|(known, ..)| worth > known) {
                    best = Some((worth, depth, *child));
                }
                *promise = tie * (child.gain + PROMISE * child.pending * child.chance + 1e-3 * child.chance)
                    / (child.cost + OVERHEAD);
            }
            if best.is_some_and(|(_, found, _)| depth >= found + LOOKAHEAD) {
                break;
            }
            // Few for each state, so that the search also gets to faults that are far away.
            children.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
            let (mut next, mut work) = (Vec::new(), 0);
            for (_, at, child) in &children {
                if taken[child.state as usize] < PER_STATE && (work < effort || next.len() < 2) {
                    taken[child.state as usize] += 1;
                    let strays = self.strays_after(&nodes[child.parent], &beam[*at].1, child, &mut scratch);
                    work += (strays.len() + 8) * self.view.fsm.inputs.len();
                    next.push((nodes.len(), strays));
                    nodes.push(*child);
                }
            }
            next.iter().for_each(|(index, _)| taken[nodes[*index].state as usize] = 0);
            beam = next;
        }
        let (_, depth, last) = best?;
        let mut plan: Plan = std::iter::successors(Some(last), |node| Some(nodes[node.parent]))
            .take(depth)
            .map(|node| node.branch)
            .collect();
        plan.reverse();
        Some(plan)
    }

    fn expand(&mut self, nodes: &[Node], parent: usize, strays: &Weights, mut emit: impl FnMut(Node)) {
        let (view, from) = (self.view, nodes[parent]);
        let fsm = &view.fsm;
        let earlier =
            std::iter::successors(Some(parent), |at| Some(nodes[*at].parent)).take_while(|at| *at > 0);
        let visited: smallvec::SmallVec<[Context; 8]> = earlier
            .filter(|at| nodes[nodes[*at].parent].state == from.state)
            .map(|at| nodes[at].context)
            .collect();
        for letter in fsm.letters() {
            let own = fsm.branches(from.state, letter);
            for (index, branch) in
                fsm.range(from.state, letter).zip(own).filter(|(index, _)| self.chances[*index] > 0.0)
            {
                let (mut gain, mut pending) = (0.0, 0.0);
                for (other, weight) in strays {
                    let fate = fate(fsm, own, letter, branch, *other);
                    gain += weight * fate.exposed;
                    pending += if fate.next.is_some_and(|next| next != branch.target) {
                        weight * (1.0 - fate.exposed)
                    } else {
                        0.0
                    };
                }
                let context = self.suspects.after(from.context, index as u32);
                let is_first_visit = !visited.contains(&context);
                for fault in self.suspects.site(view, context).iter().filter(|_| is_first_visit) {
                    *if fault.target == WRONG_OUTPUT { &mut gain } else { &mut pending } += fault.weight;
                }
                let chance = from.chance * self.chances[index];
                let cost = from.cost + from.chance * if view.is_silence(branch) { SILENCE_COST } else { 1.0 };
                emit(Node {
                    parent,
                    letter,
                    branch: index as u32,
                    state: branch.target,
                    context,
                    is_first_visit,
                    chance,
                    gain: from.gain + chance * gain,
                    cost,
                    pending,
                });
            }
        }
        if let Some(cost) = self.reset_cost.filter(|_| from.state != fsm.initial) {
            emit(Node {
                parent,
                branch: RESET,
                state: fsm.initial,
                context: START,
                cost: from.cost + from.chance * cost,
                pending: 0.0,
                ..from
            });
        }
    }

    fn strays_after(&mut self, from: &Node, strays: &Weights, node: &Node, scratch: &mut [f32]) -> Weights {
        let fsm = &self.view.fsm;
        let Some(branch) = fsm.all_branches().get(node.branch as usize) else { return Weights::new() };
        let moved = strays.iter().filter_map(|(other, weight)| {
            let fate = fate(fsm, fsm.branches(from.state, node.letter), node.letter, branch, *other);
            Some((fate.next.filter(|next| *next != branch.target)?, weight * (1.0 - fate.exposed)))
        });
        let arriving = self
            .suspects
            .site(self.view, node.context)
            .iter()
            .filter(|fault| node.is_first_visit && fault.target != WRONG_OUTPUT);
        merged(moved.chain(arriving.map(|fault| (fault.target, fault.weight))), scratch)
    }

    /// A shortest way to expose a stray while the model starts in `state`, if the system cooperates.
    fn expose(&self, state: u32, stray: Stray) -> Option<Plan> {
        let fsm = &self.view.fsm;
        let steps = |pair: &Option<(u32, u32)>| {
            let (state, other) = pair.unwrap_or_default();
            let step = |(letter, index): (u32, u32)| {
                let branch = &fsm.all_branches()[index as usize];
                let fate =
                    self.suspects.follow(fsm, &Stray { state: other, ..stray }, (state, letter), branch);
                Some((
                    index,
                    if fate.exposed > 0.0 {
                        None
                    } else {
                        Some((branch.target, fate.next.filter(|next| *next != branch.target)?))
                    },
                ))
            };
            self.branches(state).filter_map(step).collect()
        };
        search(Some((state, stray.state)), usize::MAX, steps, Option::is_none).ok()?.map(|(plan, _)| plan)
    }

    /// The way to the nearest site that has faults.
    fn nearest(&self) -> Option<(Plan, Context)> {
        let (fsm, suspects) = (&self.view.fsm, &*self.suspects);
        let steps = |(state, context, _): &(u32, Context, bool)| {
            let step = |(_, index): (u32, u32)| {
                let mut site = suspects.after(*context, index);
                let has_faults = suspects.has_faults(self.view, site);
                site[suspects.order - 1] = if has_faults { site[suspects.order - 1] } else { RESET };
                (index, (fsm.all_branches()[index as usize].target, site, has_faults))
            };
            self.branches(*state)
                .map(step)
                .chain(self.reset_cost.map(|_| (RESET, (fsm.initial, START, false))))
                .collect()
        };
        let budget = if suspects.order == 1 { usize::MAX } else { EXACT_BUDGET };
        let (plan, (_, site, _)) =
            search((self.state, suspects.context, false), budget, steps, |(.., found)| *found).ok()??;
        Some((plan, site))
    }

    /// `None` if no fault is left within reach.
    pub fn exact(&mut self) -> Option<Plan> {
        let after_site = |planner: &Self, site: Context, fault| {
            let stray = Stray { site, fault, state: fault.target };
            if fault.target == WRONG_OUTPUT {
                Some(Plan::new())
            } else {
                planner.expose(planner.view.fsm.all_branches()[site[0] as usize].target, stray)
            }
        };
        if let Some(plan) =
            self.suspects.strays.iter().take(8).find_map(|stray| self.expose(self.state, *stray))
        {
            return Some(plan);
        }
        while let Some((way, site)) = self.nearest() {
            while let Some(fault) = self.suspects.site(self.view, site).last().copied() {
                if let Some(rest) = after_site(self, site, fault) {
                    return Some([way, rest].concat());
                }
                self.suspects.site(self.view, site).pop();
                self.suspects.dismiss();
            }
        }
        let strays = || self.suspects.strays.iter();
        match self.reset_cost {
            Some(_) => strays().next().map(|_| vec![RESET]),
            None => strays().find_map(|stray| self.expose(self.state, *stray)),
        }
    }
}

/// One entry for each state. `scratch` is all zeros, before and after.
fn merged(weights: impl Iterator<Item = (u32, f32)>, scratch: &mut [f32]) -> Weights {
    let mut merged = Weights::new();
    for (state, weight) in weights.filter(|(_, weight)| *weight > 0.0) {
        merged.extend((scratch[state as usize] == 0.0).then_some((state, 0.0)));
        scratch[state as usize] += weight;
    }
    merged.iter_mut().for_each(|(state, weight)| *weight = std::mem::take(&mut scratch[*state as usize]));
    merged
}
