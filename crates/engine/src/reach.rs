//! Which states and transitions of a model can be reached, and where it stops.

use std::collections::VecDeque;

use sparring_model::automaton::DELTA;
use sparring_model::{Model, TransitionId};

use crate::finite::{Finite, Limits};
use crate::graph::{Graph, UNREACHED};
use crate::semantics::Answer;
use crate::watch::Watched;

/// The named states and transitions, with guards and data ignored.
pub fn control_graph(model: &dyn Model) -> Graph {
    let ends: Vec<(u32, u32)> = (0..model.structure().transition_count() as TransitionId)
        .map(|id| model.structure().endpoints(id))
        .collect();
    Graph::build(model.structure().state_count(), |edge| {
        ends.iter().for_each(|(source, target)| edge(*source, *target))
    })
}

/// The `crash` declarations, and the transitions of the states to which nothing else leads. Sorted.
pub fn behind_crash(model: &dyn Model) -> Vec<TransitionId> {
    let Some(crashes) = model.capabilities().crashes.map(|own| own.transitions()) else { return Vec::new() };
    let ends = |id: TransitionId| model.structure().endpoints(id);
    let graph = Graph::build(model.structure().state_count(), |edge| {
        (0..crashes.start).map(ends).for_each(|(source, target)| edge(source, target))
    });
    let distances = graph.distances([model.initial().location]);
    (0..crashes.start)
        .filter(|id| distances[ends(*id).0 as usize] == UNREACHED)
        .chain(crashes.clone())
        .collect()
}

/// `No` is a proof: from the control graph, or from a complete unfolding.
pub struct Reach {
    /// By named state.
    pub states: Vec<Answer>,
    pub transitions: Vec<Answer>,
    /// The named states in which, for some values, nothing can happen but silence.
    pub dead_ends: Vec<u32>,
}

impl Reach {
    /// Like [`Reach::of`], but what only a crash leads to counts too.
    pub fn with_crashes(finite: &Finite, limits: Limits) -> Reach {
        let plain = Reach::of(finite);
        if finite.model.capabilities().crashes.is_none() {
            return plain;
        }
        let crashing = Watched::crashing(finite.model);
        Reach { dead_ends: plain.dead_ends, ..Reach::of(&Finite::partial(&crashing, limits)) }
    }

    pub fn of(finite: &Finite) -> Reach {
        let (model, automaton) = (finite.model, &finite.automaton);
        let mut states = vec![Answer::No; model.structure().state_count()];
        if !finite.gaps.is_empty() {
            let distances = control_graph(model).distances([model.initial().location]);
            let linked = states.iter_mut().zip(distances).filter(|(_, distance)| *distance != UNREACHED);
            linked.for_each(|(state, _)| *state = Answer::Unknown);
        }
        let mut transitions: Vec<Answer> = match finite.gaps.is_empty() {
            true => vec![Answer::No; model.structure().transition_count()],
            false => (0..model.structure().transition_count())
                .map(|id| states[model.structure().endpoints(id as TransitionId).0 as usize])
                .collect(),
        };
        let mut dead_ends = Vec::new();
        let mut seen = vec![false; automaton.location_count()];
        let mut work = VecDeque::from([finite.initial()]);
        seen[finite.initial() as usize] = true;
        // Breadth first, since the processor can then fetch several states at once.
        while let Some(state) = work.pop_front() {
            work.extend(
                automaton
                    .edges(state)
                    .iter()
                    .map(|edge| edge.target)
                    .filter(|target| !std::mem::replace(&mut seen[*target as usize], true)),
            );
        }
        for state in (0..automaton.location_count() as u32).filter(|state| seen[*state as usize]) {
            let location = finite.state(state).location;
            let edges = automaton.edges(state);
            if let Some(named) = states.get_mut(location as usize) {
                *named = Answer::Yes;
                if finite.is_whole(state)
                    && edges.iter().all(|edge| edge.label == DELTA && edge.target == state)
                {
                    dead_ends.push(location);
                }
            }
            let finished = automaton.range(state).filter_map(|index| finite.completes(index));
            finished.for_each(|id| transitions[id as usize] = Answer::Yes);
        }
        dead_ends.sort_unstable();
        dead_ends.dedup();
        Reach { states, transitions, dead_ends }
    }
}
