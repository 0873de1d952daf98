//! What the processes of a composed model never do, in any instance.

use indexmap::IndexMap;
use sparring_model::composition::{Composition, Part};

use crate::finite::Finite;
use crate::reach::Reach;
use crate::semantics::Answer;

/// `No` is a proof, as in [`Reach`].
pub struct Idle {
    /// By `Process.State`: whether some instance gets there.
    pub states: IndexMap<String, Answer>,
    /// The steps that no instance takes, of states that some may reach.
    pub steps: Vec<Part>,
    /// Whether a state was found that is not final and in which nothing can happen.
    pub has_deadlock: bool,
}

impl Idle {
    pub fn of(composition: &Composition, finite: &Finite, reach: &Reach) -> Idle {
        let name = |process: usize, location: u32| {
            let process = &composition.processes[process];
            ((location as usize) < process.state_count)
                .then(|| format!("{}.{}", process.family, process.locations[location as usize]))
        };
        let unseen = if finite.gaps.is_empty() { Answer::No } else { Answer::Unknown };
        let mut reached: Vec<Vec<Answer>> =
            composition.processes.iter().map(|own| vec![unseen; own.locations.len()]).collect();
        let mut has_deadlock = false;
        for number in 0..finite.automaton.location_count() as u32 {
            let state = finite.state(number);
            for (process, reached) in composition.processes.iter().zip(&mut reached) {
                reached[process.location(&state) as usize] = Answer::Yes;
            }
            has_deadlock |= finite.is_whole(number)
                && finite.automaton.edges(number).is_empty()
                && !composition.is_final(&state);
        }
        let mut states: IndexMap<String, Answer> = IndexMap::new();
        for (process, reached) in reached.iter().enumerate() {
            for (name, answer) in (0..).map_while(|location| name(process, location)).zip(reached) {
                let known = states.entry(name).or_insert(Answer::No);
                *known = (*known).max(*answer);
            }
        }
        let mut steps = composition.steps.clone();
        let possible =
            composition.joints.iter().zip(&reach.transitions).filter(|(_, answer)| **answer != Answer::No);
        for part in possible.flat_map(|(joint, _)| &joint.parts) {
            steps.retain(|own| !own.is_written_as(part));
        }
        steps.retain(|own| name(own.process, own.source).is_none_or(|name| states[&name] != Answer::No));
        Idle { states, steps, has_deadlock }
    }
}
