//! What runs of a concurrent program can cover, after Taylor, Levine and Kelly (1992).

use rustc_hash::FxHashSet;
use sparring_model::TransitionId;

use super::paths::{Paths, Step};
use crate::subsets::Subset;

/// How far back a step looks for its partners.
const WINDOW: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Criterion {
    Transitions,
    /// A step, with the latest step of another process that it depends on. Without processes, two in a row.
    Pairs,
    /// Where all processes are at one time, without their data.
    States,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    Transition(TransitionId),
    Pair(TransitionId, TransitionId),
    State(Vec<u32>),
}

fn state(paths: &Paths, set: Subset) -> Item {
    let mut places: Vec<Vec<u32>> = Vec::new();
    for state in paths.states(set) {
        let processes = paths
            .model()
            .capabilities()
            .composition
            .map(|all| all.processes.iter().map(|process| process.location(state)).collect());
        places.push(processes.unwrap_or_else(|| vec![state.location]));
    }
    places.sort_unstable();
    places.dedup();
    Item::State(places.concat())
}

impl Criterion {
    /// What is covered before any step.
    pub(super) fn start(self, paths: &Paths) -> Option<Item> {
        (self == Criterion::States).then(|| state(paths, paths.initial))
    }

    /// What `steps` cover when they follow `before`.
    pub(super) fn items(self, paths: &Paths, before: &[Step], steps: &[Step]) -> FxHashSet<Item> {
        let mut items = FxHashSet::default();
        for (at, step) in steps.iter().enumerate() {
            match self {
                Criterion::Transitions => {
                    items.extend(step.transitions.iter().copied().map(Item::Transition))
                }
                Criterion::States => drop(items.insert(state(paths, step.target))),
                Criterion::Pairs => {
                    let mut paired = vec![step.actor; usize::from(step.actor.is_some())];
                    for other in before
                        .iter()
                        .chain(&steps[..at])
                        .rev()
                        .take(WINDOW)
                        .filter(|other| !other.transitions.is_empty())
                    {
                        if !paired.contains(&other.actor) && paths.are_dependent(other, step) {
                            paired.push(other.actor);
                            items.extend(
                                other
                                    .transitions
                                    .iter()
                                    .flat_map(|a| step.transitions.iter().map(|b| Item::Pair(*a, *b))),
                            );
                        }
                        if paired.len()
                            >= paths.model().capabilities().composition.map_or(1, |all| all.processes.len())
                        {
                            break;
                        }
                    }
                }
            }
        }
        items
    }
}
