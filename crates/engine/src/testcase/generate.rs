//! Test cases for a goal, and suites that cover a model.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use sparring_model::automaton::{DELTA, TAU};
use sparring_model::{Result, TransitionId};

use super::{Builder, Decision};
use crate::finite::Finite;
use crate::game::{Arena, Mark, Proposal, Round, Solution};
use crate::judge::Verdict;
use crate::suspension::{Arc, Node};

/// A round that needs the system's help weighs as much as this many that do not.
const HOPE: u64 = 1 << 20;
/// A test of a covering suite takes on nothing more once it has this many rounds.
const LENGTH: usize = 100;
/// A test also ends if nothing new is among this many nearest legs, so the last few need no search of the whole model.
const ONWARD: usize = 4_000;
/// How many rounds back a test may rejoin its path.
const REJOIN: usize = 8;

/// Plays the solution's strategy. It gives up after `retries` rounds that did not go as planned.
pub fn reach(builder: &mut Builder, solution: &Solution, name: String, retries: u32) -> Result<()> {
    let decide = |node: Node, left: &Option<u32>| {
        Ok(match (solution.distance(node), left) {
            (Some(0), _) => Decision::Stop(Verdict::Pass),
            (Some(_), Some(_)) => Decision::Propose(solution.proposal(node)),
            _ => Decision::Stop(Verdict::Inconclusive),
        })
    };
    builder.add(name, Some(retries), decide, |node, left, round| {
        left.and_then(|left| {
            left.checked_sub(u32::from(solution.distance(round.target) >= solution.distance(node)))
        })
    })
}

/// A planned round.
#[derive(Clone, Copy)]
struct Leg {
    from: Node,
    proposal: Proposal,
    arc: Arc,
    is_hope: bool,
}

/// Adds tests until each transition, or with `by_state` each state, is on the planned path of one.
/// Gives the transitions that would still add something, and that no play within the arena takes.
pub fn cover(
    builder: &mut Builder,
    finite: &Finite,
    by_state: bool,
    retries: u32,
) -> Result<Vec<TransitionId>> {
    let (arena, model) = (builder.arena, finite.model);
    let item = |id: TransitionId| if by_state { model.structure().endpoints(id).1 } else { id } as usize;
    let mut is_done = vec![false; model.structure().transition_count().max(model.structure().state_count())];
    if by_state {
        is_done[model.initial().location as usize] = true;
    }
    finite.finished_by(arena.suspension.members(0), TAU).for_each(|id| is_done[item(id)] = true);
    // What is done stays done, so each test's search from the start can go on where the last one stopped.
    let mut from_start = Nearest::new(arena, 0, usize::MAX);
    loop {
        let (mut path, mut last): (Vec<Leg>, _) = (Vec::new(), None);
        while path.len() < LENGTH {
            let news = |leg: &Leg| {
                finite.transitions_on(arena.suspension, leg.from, leg.arc).find(|id| !is_done[item(*id)])
            };
            let mut onward = path.last().map(|leg| Nearest::new(arena, leg.arc.target, ONWARD));
            let Some(legs) = onward.as_mut().unwrap_or(&mut from_start).find(|leg| news(leg).is_some())
            else {
                break;
            };
            // Each hope lowers the chance that a run gets to the end, so a test has only those of its first goal.
            if !path.is_empty() && legs.iter().any(|leg| leg.is_hope) {
                break;
            }
            last = legs.last().and_then(news);
            for leg in &legs {
                finite
                    .transitions_on(arena.suspension, leg.from, leg.arc)
                    .for_each(|id| is_done[item(id)] = true);
            }
            path.extend(legs);
        }
        let Some(last) = last else { break };
        let last = model.structure().transition(last);
        let name = format!(
            "up to {}: {} (#{})",
            model.structure().location_name(last.source),
            last.text,
            builder.tests.len() + 1
        );
        add_path(builder, name, &path, retries, !model.structure().is_mealy())?;
    }
    if builder.tests.is_empty() {
        add_path(builder, "the initial state".to_owned(), &[], retries, true)?;
    }
    Ok((0..model.structure().transition_count() as TransitionId).filter(|id| !is_done[item(*id)]).collect())
}

/// Visits the legs from one node by the fewest hopes, then the fewest rounds. It has single steps only, since a
/// double step finishes nothing that two single ones do not.
struct Nearest<'a> {
    arena: Arena<'a>,
    from: Node,
    /// How many more legs it may visit.
    budget: usize,
    arrivals: FxHashMap<Node, Option<usize>>,
    legs: Vec<Leg>,
    queue: BinaryHeap<Reverse<(u64, Option<usize>)>>,
}

impl<'a> Nearest<'a> {
    fn new(arena: Arena<'a>, from: Node, budget: usize) -> Nearest<'a> {
        let queue = BinaryHeap::from([Reverse((0, None))]);
        Nearest { arena, from, budget, arrivals: FxHashMap::default(), legs: Vec::new(), queue }
    }

    /// The path to the next leg that `is_new`.
    fn find(&mut self, is_new: impl Fn(&Leg) -> bool) -> Option<Vec<Leg>> {
        let Nearest { arena, from, budget, arrivals, legs, queue } = self;
        let suspension = arena.suspension;
        while let Some(&Reverse((cost, index))) = queue.peek() {
            if index.is_some_and(|index: usize| is_new(&legs[index])) {
                let back = std::iter::successors(index, |index| arrivals[&legs[*index].from]);
                return Some(back.map(|index| legs[index]).collect::<Vec<_>>().into_iter().rev().collect());
            }
            *budget = budget.checked_sub(1)?;
            queue.pop();
            let node = index.map_or(*from, |index| legs[index].arc.target);
            if arrivals.contains_key(&node) {
                continue;
            }
            arrivals.insert(node, index);
            let inputs = suspension.proposable(node).iter().filter_map(|arc| {
                let rounds = arena.rounds(node, Some(*arc));
                let can_come_first = rounds.iter().any(|round| round.first == arc.label);
                can_come_first.then_some(Leg {
                    from: node,
                    proposal: Some(arc.label),
                    arc: *arc,
                    is_hope: rounds.len() > 1,
                })
            });
            let outputs = suspension.outputs(node);
            for leg in inputs.chain(outputs.iter().map(|arc| Leg {
                from: node,
                proposal: None,
                arc: *arc,
                is_hope: outputs.len() > 1,
            })) {
                if suspension.is_cut(leg.arc.target) {
                    continue;
                }
                queue.push(Reverse((cost + if leg.is_hope { HOPE } else { 1 }, Some(legs.len()))));
                legs.push(leg);
            }
        }
        None
    }
}

/// With `listens`, the test ends with one more observation, unless its path ends in silence.
fn add_path(builder: &mut Builder, name: String, path: &[Leg], retries: u32, listens: bool) -> Result<()> {
    let end = path.len() + usize::from(listens && path.last().is_none_or(|leg| leg.arc.label != DELTA));
    let decide = |_, memory: &Option<(usize, u32)>| {
        Ok(match memory {
            None => Decision::Stop(Verdict::Inconclusive),
            Some((at, _)) if *at >= end => Decision::Stop(Verdict::Pass),
            Some((at, _)) => Decision::Propose(path.get(*at).and_then(|leg| leg.proposal)),
        })
    };
    builder.add(name, Some((0, retries)), decide, |_, memory, round: &Round| {
        let (at, left) = (*memory)?;
        let is_planned = |(label, at): (_, usize)| {
            path.get(at).map_or(at < end && round.mark != Mark::OutputInput, |leg| leg.arc.label == label)
        };
        if round.labels().zip(at..).all(is_planned) {
            return Some((at + round.labels().count(), left));
        }
        let rejoined =
            (at.saturating_sub(REJOIN)..=at).rev().find(|earlier| path[*earlier].from == round.target)?;
        Some((rejoined, left.checked_sub(1)?))
    })
}
