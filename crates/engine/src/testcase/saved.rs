//! A suite that can do without its model.
//!
//! A test case has the branches of one race at a time. On real channels any number of messages can cross, so the
//! suite also keeps the part of the model that its inputs can reach in any order. The test cases choose the
//! inputs, and the judge decides on that part exactly as it would in a live test.

use std::collections::VecDeque;
use std::time::Duration;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};
use sparring_model::automaton::{DELTA, Label, TAU};
use sparring_model::table::{Row, Table};
use sparring_model::{Direction, Event, Model};

use super::{Builder, Suite};
use crate::assumption::Assumption;
use crate::finite::Finite;
use crate::game::Proposal;

#[derive(Clone, Debug)]
pub struct SavedSuite {
    pub suite: Suite,
    /// By label.
    pub events: Vec<Event>,
    pub oracle: Table,
    /// The states of the oracle that the tests head for, sorted. `None` if they only follow their paths.
    pub goal: Option<Vec<u32>>,
    pub assumption: Assumption,
}

impl SavedSuite {
    /// `goals` is by state of `finite`.
    pub fn new(
        builder: Builder,
        finite: &Finite,
        goals: Option<&[bool]>,
        assumption: Assumption,
    ) -> SavedSuite {
        let (automaton, model, suspension) = (&finite.automaton, finite.model, builder.arena.suspension);
        let events: Vec<Event> = (automaton.alphabet().signatures())
            .map(|(label, signature)| Event::new(signature.direction, finite.action(label)))
            .collect();
        // Without races, an input is only ever read where the test proposes it.
        let is_calm = !builder.can_race() && model.alphabet().channels().len() == 1;
        let mut inputs: FxHashSet<(Option<u32>, Label)> = FxHashSet::default();
        for (node, input) in builder.played.iter().filter_map(|(node, proposal)| Some((*node, (*proposal)?)))
        {
            inputs.extend(suspension.members(node).iter().map(|state| (is_calm.then_some(*state), input)));
        }
        let suite = builder.finish();
        let depth = suite.depth();

        // Breadth first by the number of inputs. Each state gets the edges that it keeps.
        let mut states: IndexMap<u32, Vec<(Label, u32)>, FxBuildHasher> = IndexMap::default();
        let mut work = VecDeque::from([(finite.initial(), 0)]);
        while let Some((state, read)) = work.pop_front() {
            if states.contains_key(&state) {
                continue;
            }
            let mut kept = Vec::new();
            for edge in automaton.edges(state).iter().filter(|_| finite.is_whole(state)) {
                if automaton.direction(edge.label) != Some(Direction::Input) {
                    work.push_front((edge.target, read));
                } else if read < depth && inputs.contains(&(is_calm.then_some(state), edge.label)) {
                    work.push_back((edge.target, read + 1));
                } else {
                    continue;
                }
                kept.push((edge.label, edge.target));
            }
            states.insert(state, kept);
        }
        let number = |state: u32| states.get_index_of(&state).expect("every target is visited") as u32;
        let event = |label: Label| match label {
            TAU => None,
            DELTA => Some(Event::Delta),
            _ => Some(events[label.0 as usize].clone()),
        };
        let rows = states.iter().map(|(state, edges)| Row {
            name: model.explain().describe(&finite.state(*state)),
            within: (model.capabilities().timing)
                .map(|own| own.quiet_after(&finite.state(*state), Duration::ZERO))
                .filter(|time| !time.is_zero()),
            is_cut: !finite.is_whole(*state),
            steps: edges.iter().map(|(label, target)| (event(*label), number(*target))).collect(),
        });
        let oracle = Table::new(String::new(), model.alphabet().clone(), rows.collect());
        let goal = goals.map(|goals| {
            states.keys().filter(|state| goals[**state as usize]).map(|state| number(*state)).collect()
        });
        SavedSuite { suite, events, oracle, goal, assumption }
    }

    pub fn event(&self, label: Label) -> &Event {
        if label == DELTA { &Event::Delta } else { &self.events[label.0 as usize] }
    }

    /// Whether an output without a branch leads to Fail, at a point with this proposal.
    pub fn can_fail(&self, proposal: Proposal) -> bool {
        proposal.is_none() || self.assumption != Assumption::InputEager
    }

    pub fn text(&self, label: Label) -> String {
        self.oracle.alphabet().event_text(self.event(label))
    }
}
