//! How likely the system's choices are: as the model says, and as counted while it runs.

use rustc_hash::{FxHashMap, FxHashSet};
use sparring_model::ActionId;
use sparring_model::automaton::{DELTA, Label};

use super::Arena;
use super::expected::{DONE, Process};
use crate::assumption::Assumption;
use crate::finite::Finite;
use crate::suspension::{Arc, Node, Suspension};

/// How many observations the model's word is worth: with probabilities, and without.
const GIVEN: f64 = 50.0;
const GUESSED: f64 = 2.0;
/// The evidence against an output is minus the logarithm of its chance to have stayed away so long.
/// Without probabilities, a silence counts this much, and another output at most this much.
const SILENCE: f64 = 1.75;
const OTHER_OUTPUT: f64 = 0.22;

/// The model's probabilities for the outputs of `node`, if it has any. Members count as equally likely.
pub fn given(finite: &Finite, suspension: &Suspension, node: Node, output: Label) -> Option<f64> {
    let (mut own, mut total) = (0.0, 0.0);
    for &state in suspension.members(node) {
        for (index, edge) in finite.automaton.range(state).zip(finite.automaton.edges(state)) {
            let probability = finite.probability(index).unwrap_or(0.0);
            total += probability;
            own += if edge.label == output { probability } else { 0.0 };
        }
    }
    (total > 0.0).then(|| own / total)
}

/// How an output beat an input that the tester meant to send.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LostRace {
    /// It came before the input was sent.
    Preempted,
    Crossed,
}

/// The named states of a node, and an action without its values.
type Kind = (Vec<u32>, ActionId);

pub struct Frequencies {
    /// The evidence at which an output is taken to be one that this system never gives.
    patience: f64,
    outputs: FxHashMap<(Node, Label), u32>,
    waits: FxHashMap<Node, u32>,
    attempts: FxHashMap<Node, u32>,
    lost_races: FxHashMap<(Node, Label, LostRace), u32>,
    evidence: FxHashMap<(Node, Label), f64>,
    /// Data multiplies nodes, so evidence is also pooled over their values.
    pooled: FxHashMap<Kind, f64>,
    seen: FxHashSet<Kind>,
    /// Whether any output has ever been ruled out.
    has_doubts: bool,
}

fn kind(finite: &Finite, suspension: &Suspension, node: Node, output: Label) -> Kind {
    (
        finite.locations(suspension.members(node)),
        if output == DELTA { DELTA } else { finite.action(output).id },
    )
}

fn increment<K: std::hash::Hash + Eq>(counts: &mut FxHashMap<K, u32>, key: K) -> u32 {
    *counts.entry(key).and_modify(|count| *count = count.saturating_add(1)).or_insert(1)
}

impl Frequencies {
    pub fn new(patience: f64) -> Frequencies {
        let (outputs, waits, attempts, lost_races, evidence, pooled, seen) = Default::default();
        Frequencies {
            patience,
            outputs,
            waits,
            attempts,
            lost_races,
            evidence,
            pooled,
            seen,
            has_doubts: false,
        }
    }

    pub fn has_doubts(&self) -> bool {
        self.has_doubts
    }

    pub fn count(&self, node: Node, output: Label) -> u32 {
        self.outputs.get(&(node, output)).copied().unwrap_or(0)
    }

    /// Notes what waiting in `node` brought. True if that is news enough to plan again.
    pub fn waited(&mut self, finite: &Finite, suspension: &Suspension, node: Node, output: Label) -> bool {
        let outputs = suspension.outputs(node);
        if outputs.len() == 1 && outputs[0].label == output {
            return false;
        }
        let mut is_news = self.is_ruled_out(finite, suspension, node, output);
        increment(&mut self.outputs, (node, output));
        self.seen.insert(kind(finite, suspension, node, output));
        let mut kinds = FxHashSet::default();
        for other in outputs.iter().filter(|other| self.count(node, other.label) == 0).collect::<Vec<_>>() {
            let evidence = match given(finite, suspension, node, other.label) {
                Some(probability) => -(1.0 - probability.min(0.2)).ln(),
                None if output == DELTA => SILENCE,
                None => OTHER_OUTPUT.min(1.0 / outputs.len() as f64),
            };
            *self.evidence.entry((node, other.label)).or_default() += evidence;
            let kind = kind(finite, suspension, node, other.label);
            if kinds.insert(kind.clone()) {
                *self.pooled.entry(kind.clone()).or_default() += evidence;
            }
            let is_out = self.evidence[&(node, other.label)] >= self.patience || self.is_rare_anywhere(&kind);
            (is_news, self.has_doubts) = (is_news || is_out, self.has_doubts || is_out);
        }
        let waits = increment(&mut self.waits, node);
        is_news
            || waits.is_power_of_two() && given(finite, suspension, node, output).is_none_or(|_| waits >= 32)
    }

    /// Notes that the tester meant to send an input in `node`, where the system may speak.
    pub fn attempted(&mut self, node: Node) {
        increment(&mut self.attempts, node);
    }

    /// True if it is news enough to plan again.
    pub fn lost_race(&mut self, node: Node, output: Label, how: LostRace) -> bool {
        increment(&mut self.lost_races, (node, output, how)).is_power_of_two()
    }

    pub fn is_ruled_out(&self, finite: &Finite, suspension: &Suspension, node: Node, output: Label) -> bool {
        self.has_doubts
            && self.count(node, output) == 0
            && (self.evidence.get(&(node, output)).is_some_and(|own| *own >= self.patience)
                || self.is_rare_anywhere(&kind(finite, suspension, node, output)))
    }

    fn is_rare_anywhere(&self, kind: &Kind) -> bool {
        !self.seen.contains(kind) && self.pooled.get(kind).is_some_and(|all| *all >= 2.0 * self.patience)
    }

    fn weight(&self, finite: &Finite, suspension: &Suspension, node: Node, output: Label) -> f64 {
        let choices = suspension.outputs(node).len();
        if choices == 1 {
            return 1.0;
        }
        let prior = given(finite, suspension, node, output).map_or(GUESSED / choices as f64, |p| GIVEN * p);
        prior + f64::from(self.count(node, output))
    }

    /// The arena with these frequencies as the system, and each event as a step. `is_target` tells the arcs that end it.
    pub fn process(
        &self,
        finite: &Finite,
        arena: Arena,
        reset_cost: f64,
        is_target: impl Fn(Node, Arc) -> bool,
    ) -> Process {
        let suspension = arena.suspension;
        let mut process = Process::new(reset_cost);
        let (mut waiting, mut sending) = (Vec::new(), Vec::new());
        for node in arena.nodes() {
            let end = |arc: Arc| if is_target(node, arc) { DONE } else { arc.target };
            let outputs = suspension.outputs(node);
            waiting.clear();
            waiting.extend(
                outputs.iter().map(|arc| (self.weight(finite, suspension, node, arc.label), 1.0, end(*arc))),
            );
            for &input in suspension.proposable(node) {
                sending.clear();
                if arena.assumption == Assumption::OutputEager {
                    let moves = outputs.iter().zip(&waiting);
                    sending.extend(moves.map(|(arc, &(weight, steps, target))| {
                        (weight, steps, if arc.label == DELTA { end(input) } else { target })
                    }));
                } else {
                    let attempts = self.attempts.get(&node).copied().unwrap_or(0);
                    for &output in outputs.iter().filter(|_| attempts > 0) {
                        let lost_races = |how| {
                            f64::from(self.lost_races.get(&(node, output.label, how)).copied().unwrap_or(0))
                        };
                        let crossed =
                            arena.moves(Some(input), output)[1].map_or(output.target, |round| round.target);
                        sending.extend([
                            (lost_races(LostRace::Preempted), 1.0, end(output)),
                            (lost_races(LostRace::Crossed), 2.0, crossed),
                        ]);
                    }
                    let wins =
                        (f64::from(attempts) - sending.iter().map(|branch| branch.0).sum::<f64>()).max(0.0);
                    let is_always_beaten =
                        wins == 0.0 && f64::from(attempts) * OTHER_OUTPUT >= 2.0 * self.patience;
                    sending.push((if is_always_beaten { 0.0 } else { wins + 1.0 }, 1.0, end(input)));
                }
                process.choice(Some(input.label), &sending);
            }
            process.choice(None, &waiting);
            process.end_node();
        }
        process
    }
}
