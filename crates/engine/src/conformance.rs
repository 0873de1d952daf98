//! Whether one model conforms to another: ioco, uioco, and alternating trace inclusion.
//!
//! Both searches go breadth first over pairs and determinise on demand, so they stop at a shortest counterexample.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Range;

use indexmap::IndexMap;
use indexmap::map::Entry;
use rustc_hash::FxBuildHasher;
use sparring_model::automaton::{DELTA, Label, TAU};
use sparring_model::{Automaton, Diagnostic, Direction, Error, Model, Result};

use crate::assumption::Assumption;
use crate::finite::{Finite, Gap, Limits};
use crate::game::{Arena, Round};
use crate::prefetch::{AHEAD, fetch};
use crate::races::node_text;
use crate::suspension::{Arc, Node, Suspension, fetch_edges, internal_targets};

/// The pairs that a search may hold, for each state of the limit.
const PAIRS_PER_STATE: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Ioco,
    Uioco,
    /// Between the two arenas under this assumption.
    Alternating(Assumption),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counterexample {
    /// The wrong output or move included.
    pub trace: Vec<String>,
    /// How many of the last events are that output or move.
    pub wrong: usize,
    pub implementation_state: String,
    pub specification_state: String,
    /// What the specification has in its place.
    pub allowed: Vec<String>,
}

/// Models with data are unfolded bit by bit, so a counterexample is found even where they are not finite.
pub fn check(
    implementation: &dyn Model,
    specification: &dyn Model,
    relation: Relation,
    limits: Limits,
) -> Result<Option<Counterexample>> {
    let mut states = limits.states.min(32);
    loop {
        let [own, wanted] =
            [implementation, specification].map(|model| Finite::nearest(model, Limits { states, ..limits }));
        let mut search = Search::new(&own, &wanted, limits.states);
        let (found, gap) = match relation {
            Relation::Alternating(assumption) => {
                let gaps = own.gaps.iter().chain(&wanted.gaps);
                match gaps.min_by_key(|gap| matches!(gap, Gap::TooManyStates(_) | Gap::TooLarge(_))) {
                    None => (search.alternating(assumption)?, None),
                    gap => (None, gap.cloned()),
                }
            }
            _ => (search.ioco(relation == Relation::Uioco)?, search.gap(Limits { states, ..limits })),
        };
        match gap {
            None => return Ok(found),
            Some(Gap::TooManyStates(_)) if states < limits.states => states = limits.states.min(32 * states),
            Some(Gap::TooLarge(_)) if states < limits.states => states = limits.states,
            Some(gap) => return Err(gap.into_error()),
        }
    }
}

/// How a pair was first reached: from which pair, and by which of the implementation's labels.
type Link = (u32, Label, Option<Label>);

struct Search<'a> {
    own: &'a Finite<'a>,
    wanted: &'a Finite<'a>,
    implementation: Suspension<'a>,
    specification: Suspension<'a>,
    /// By label of the implementation.
    translation: Vec<Option<Label>>,
    pairs: IndexMap<(u32, Node), Link, FxBuildHasher>,
    limit: usize,
    /// The pairs at which it stopped, since some of their states are not whole.
    cut_short: Range<usize>,
}

fn translation(from: &Automaton, to: &Automaton) -> Vec<Option<Label>> {
    from.alphabet().signatures().map(|(_, each)| to.alphabet().find(each.direction, &each.name)).collect()
}

impl<'a> Search<'a> {
    fn new(own: &'a Finite<'a>, wanted: &'a Finite<'a>, limit: usize) -> Search<'a> {
        let states = own.automaton.location_count() + wanted.automaton.location_count();
        Search {
            own,
            wanted,
            implementation: Suspension::new(&own.automaton, limit),
            specification: Suspension::new(&wanted.automaton, limit),
            translation: translation(&own.automaton, &wanted.automaton),
            pairs: IndexMap::default(),
            limit: limit.saturating_mul(PAIRS_PER_STATE).saturating_add(states),
            cut_short: 0..0,
        }
    }

    /// Why it stopped short, if it did.
    fn gap(&self, limits: Limits) -> Option<Gap> {
        let lasting = self.cut_short.clone().map(|index| self.pair(index)).find_map(|(state, node)| {
            let mut members = self.specification.members(node).iter();
            self.own
                .lasting_gap(state, limits)
                .or_else(|| members.find_map(|each| self.wanted.lasting_gap(*each, limits)))
        });
        let large = self.own.gaps.iter().chain(&self.wanted.gaps).find(|gap| matches!(gap, Gap::TooLarge(_)));
        let passing = large.cloned().unwrap_or(Gap::TooManyStates(limits.states));
        lasting.or((!self.cut_short.is_empty()).then_some(passing))
    }

    fn translate(&self, label: Label) -> Option<Label> {
        if label == DELTA { Some(DELTA) } else { self.translation[label.0 as usize] }
    }

    fn check_limit(&self) -> Result<()> {
        if self.pairs.len() <= self.limit {
            return Ok(());
        }
        let message = format!("comparing the models passes the limit of {} pairs of states", self.limit);
        Err(Error::limit(Diagnostic::error(message).help("raise --max-states")))
    }

    fn counterexample(
        &self,
        index: usize,
        last: &[Label],
        state: String,
        allowed: Vec<String>,
    ) -> Counterexample {
        let mut labels: Vec<Label> = last.iter().rev().copied().collect();
        let mut at = index;
        while at != 0 {
            let (before, first, second) = self.pairs[at];
            labels.extend(second.into_iter().chain([first]).filter(|label| *label != TAU));
            at = before as usize;
        }
        let node = self.pairs.get_index(index).map_or(0, |((_, node), _)| *node);
        Counterexample {
            trace: labels.iter().rev().map(|label| self.own.automaton.label_text(*label)).collect(),
            wrong: last.len(),
            implementation_state: state,
            specification_state: node_text(self.wanted, &self.specification, node),
            allowed,
        }
    }

    /// Pairs a single state of the implementation with a node, so only the specification is determinised.
    fn ioco(&mut self, skips_refused: bool) -> Result<Option<Counterexample>> {
        let automaton = &*self.own.automaton;
        self.pairs.insert((self.own.initial(), 0), (0, TAU, None));
        // By state: the node of its latest pair. That spares most looks into the far larger table.
        let mut partners = vec![Node::MAX; automaton.location_count()];
        let has_internal = self.implementation.has_internal();
        let mut layer = 0..1;
        while !layer.is_empty() {
            // Internal steps add nothing to the trace, so their targets join the layer before any pair goes on.
            let mut unseen: VecDeque<usize> = layer.clone().filter(|_| has_internal).collect();
            while let Some(index) = unseen.pop_front() {
                let (state, node) = self.pair(index);
                for target in internal_targets(automaton, state) {
                    if let Entry::Vacant(vacant) = self.pairs.entry((target, node)) {
                        unseen.push_back(vacant.index());
                        vacant.insert((index as u32, TAU, None));
                    }
                }
                self.check_limit()?;
            }
            layer.end = self.pairs.len();
            let is_whole = |(state, node): (u32, Node)| {
                self.own.is_whole(state)
                    && self.specification.members(node).iter().all(|each| self.wanted.is_whole(*each))
            };
            let has_gaps = !(self.own.gaps.is_empty() && self.wanted.gaps.is_empty());
            if has_gaps && !layer.clone().all(|index| is_whole(self.pair(index))) {
                self.cut_short = layer;
                return Ok(None);
            }
            for index in layer.clone() {
                if (index - layer.start).is_multiple_of(AHEAD) {
                    let next = (index..layer.end).take(AHEAD).map(|index| self.pair(index));
                    fetch_edges(automaton, next.clone().map(|(state, _)| state));
                    self.specification.fetch_members(next.clone().map(|(_, node)| node));
                    fetch(
                        next.flat_map(|(state, _)| automaton.edges(state))
                            .map(|edge| partners[edge.target as usize]),
                    );
                }
                let (state, node) = self.pair(index);
                self.specification.expand(node)?;
                let edges = automaton.edges(state).iter().filter(|edge| edge.label != TAU);
                let silence = self.implementation.is_quiescent(state).then_some((DELTA, state));
                for (label, target) in edges.map(|edge| (edge.label, edge.target)).chain(silence) {
                    let (theirs, specification) = (self.translate(label), &self.specification);
                    let next = if automaton.direction(label) == Some(Direction::Input) {
                        let input =
                            theirs.filter(|input| !skips_refused || specification.can_propose(node, *input));
                        let Some(next) = input.and_then(|input| specification.after_input(node, input))
                        else {
                            continue;
                        };
                        next
                    } else if let Some(next) =
                        theirs.and_then(|output| specification.after_output(node, output))
                    {
                        next
                    } else {
                        let state = self.own.model.explain().describe(&self.own.state(state));
                        return Ok(Some(self.counterexample(index, &[label], state, self.outputs(node))));
                    };
                    if std::mem::replace(&mut partners[target as usize], next) != next {
                        self.pairs.entry((target, next)).or_insert((index as u32, label, None));
                    }
                }
                self.check_limit()?;
            }
            layer = layer.end..self.pairs.len();
        }
        Ok(None)
    }

    fn pair(&self, index: usize) -> (u32, Node) {
        *self.pairs.get_index(index).expect("the index is of a pair").0
    }

    fn outputs(&self, node: Node) -> Vec<String> {
        self.specification
            .outputs(node)
            .iter()
            .map(|arc| self.wanted.automaton.label_text(arc.label))
            .collect()
    }

    /// For every proposal of the implementation's system, the specification's system needs one such that, for
    /// every proposal of the specification's tester, each move of the implementation is also its own.
    ///
    /// That tester may observe, so only the same output can do. The arenas are deterministic in their moves, so
    /// inclusion of traces is then this simulation. As in Definition 2.8, the tester has every input of a node.
    fn alternating(&mut self, assumption: Assumption) -> Result<Option<Counterexample>> {
        self.require_inputs()?;
        let inputs = translation(&self.wanted.automaton, &self.own.automaton);
        self.pairs.insert((0, 0), (0, TAU, None));
        let mut lengths = vec![0u32];
        let mut queue = BinaryHeap::from([Reverse((0u32, 0usize))]);
        let mut shortest: Option<Counterexample> = None;
        while let Some(Reverse((length, index))) = queue.pop() {
            if shortest.as_ref().is_some_and(|found| found.trace.len() <= length as usize + 1) {
                break;
            }
            if length > lengths[index] {
                continue;
            }
            let (mine, theirs) = self.pair(index);
            for (suspension, node) in [(&mut self.implementation, mine), (&mut self.specification, theirs)] {
                suspension.expand(node)?;
                suspension.arcs(node).to_vec().iter().try_for_each(|arc| suspension.expand(arc.target))?;
            }
            let arenas = [&self.implementation, &self.specification].map(|each| Arena::new(each, assumption));
            let proposals =
                [None].into_iter().chain(self.specification.inputs(theirs).iter().copied().map(Some));
            for proposed in proposals {
                let own_input = |input: Arc| {
                    let label = inputs[input.label.0 as usize];
                    let arc = label.and_then(|label| {
                        Some(Arc { label, target: self.implementation.after_input(mine, label)? })
                    });
                    arc.ok_or_else(|| {
                        missing(
                            &self.wanted.automaton.label_text(input.label),
                            &node_text(self.own, &self.implementation, mine),
                        )
                    })
                };
                for (output, round) in arenas[0].outcomes(mine, proposed.map(own_input).transpose()?) {
                    let same = self.translate(output).and_then(|label| {
                        Some(Arc { label, target: self.specification.after_output(theirs, label)? })
                    });
                    let offered: Vec<Round> =
                        same.iter().flat_map(|same| arenas[1].moves(proposed, *same)).flatten().collect();
                    let is_same = |other: &&Round| {
                        other.labels().map(Some).eq(round.labels().map(|label| self.translate(label)))
                    };
                    let Some(answer) = offered.iter().find(is_same) else {
                        let last: Vec<Label> =
                            if same.is_some() { round.labels().collect() } else { vec![output] };
                        if shortest
                            .as_ref()
                            .is_none_or(|found| found.trace.len() > length as usize + last.len())
                        {
                            let text = |round: &Round| {
                                round
                                    .labels()
                                    .map(|label| self.wanted.automaton.label_text(label))
                                    .collect::<Vec<_>>()
                                    .join(" ")
                            };
                            let allowed = if same.is_some() {
                                offered.iter().map(text).collect()
                            } else {
                                self.outputs(theirs)
                            };
                            shortest = Some(self.counterexample(
                                index,
                                &last,
                                node_text(self.own, &self.implementation, mine),
                                allowed,
                            ));
                        }
                        continue;
                    };
                    let (link, length) =
                        ((index as u32, round.first, round.second), length + round.labels().count() as u32);
                    let entry = self.pairs.entry((round.target, answer.target));
                    lengths.resize(lengths.len().max(entry.index() + 1), u32::MAX);
                    if length < lengths[entry.index()] {
                        lengths[entry.index()] = length;
                        queue.push(Reverse((length, entry.index())));
                        *entry.or_insert(link) = link;
                    }
                }
            }
            self.check_limit()?;
        }
        Ok(shortest)
    }

    /// A point inside a transition, where the implementation is answering, need not take inputs.
    fn require_inputs(&mut self) -> Result<()> {
        let (own, automaton) = (self.own, &*self.own.automaton);
        let all = [automaton, &self.wanted.automaton].map(|each| each.alphabet().directed(Direction::Input));
        let inputs: Vec<_> = all
            .into_iter()
            .flatten()
            .map(|(_, each)| (&each.name, automaton.alphabet().find(Direction::Input, &each.name)))
            .collect();
        let mut seen = vec![false; automaton.location_count()];
        let mut work = VecDeque::from([own.initial()]);
        seen[own.initial() as usize] = true;
        while let Some(state) = work.pop_front() {
            let targets = automaton.edges(state).iter().map(|edge| edge.target);
            work.extend(targets.filter(|target| !std::mem::replace(&mut seen[*target as usize], true)));
            if own.state(state).location as usize >= own.model.structure().state_count() {
                continue;
            }
            let node = self.implementation.node_of(&[state]);
            self.implementation.expand(node)?;
            let takes = |label: &Option<Label>| {
                label.is_some_and(|label| self.implementation.after_input(node, label).is_some())
            };
            if let Some((name, _)) = inputs.iter().find(|(_, label)| !takes(label)) {
                return Err(missing(&format!("?{name}"), &own.model.explain().describe(&own.state(state))));
            }
        }
        Ok(())
    }
}

fn missing(input: &str, state: &str) -> Error {
    let error = Diagnostic::error(format!(
        "the implementation is not input-enabled: it refuses {input} in state {state}"
    ));
    error
        .help("alternating trace inclusion needs every input in every state; --relation ioco does not")
        .into()
}
