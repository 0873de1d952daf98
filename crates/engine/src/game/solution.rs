//! Solves a reachability game: rounds, fair winning, and jokers (Van den Bos and Stoelinga, LMCS 21(1), 2025).

use sparring_model::Direction;
use sparring_model::automaton::{DELTA, Label};

use super::attractor::Attractor;
use super::{Arena, Mark, Proposal};
use crate::assumption::Assumption;
use crate::graph::{Graph, UNREACHED};
use crate::prefetch::fetch;
use crate::suspension::{Arc, Node};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Nodes that need more jokers than the initial one may be left as out of reach, and those that are no
    /// nearer without a distance and a proposal.
    Initial,
    Everywhere,
}

/// A strategy without memory, and what it guarantees. All is by node.
pub struct Solution {
    rounds: Vec<u32>,
    jokers: Vec<u32>,
    distances: Vec<u32>,
    proposals: Vec<Proposal>,
    plays_joker: Vec<bool>,
}

fn known(value: u32) -> Option<u32> {
    (value != UNREACHED).then_some(value)
}

impl Solution {
    /// The arena must be complete. Each attractor is linear in it; `input-fair` may need one for each node.
    pub fn new(arena: Arena, goals: &[bool], scope: Scope) -> Solution {
        let goals = || arena.nodes().filter(|node| goals[*node as usize]);
        let mut attractor = Attractor::new(arena, &|_| false, &|_, _| true);
        goals().for_each(|goal| _ = attractor.add(goal, 0, None));
        let mut level = attractor.settle_all();
        let mut solution = Solution {
            rounds: attractor.ranks.clone(),
            jokers: vec![UNREACHED; arena.suspension.nodes()],
            distances: attractor.ranks.clone(),
            proposals: attractor.proposals.clone(),
            plays_joker: vec![false; arena.suspension.nodes()],
        };
        let is_fair = arena.assumption == Assumption::InputFair;
        let sources = std::cell::LazyCell::new(|| Sources::new(arena));
        for jokers in 0.. {
            if is_fair {
                fair_gain(arena, &attractor).into_iter().for_each(|node| _ = attractor.add(node, 0, None));
                level.extend(attractor.settle_all());
            }
            level.iter().for_each(|node| solution.jokers[*node as usize] = jokers);
            if level.is_empty() || scope == Scope::Initial && attractor.contains(0) {
                break;
            }
            level.iter().for_each(|node| _ = sources.add_all(*node, 0, |_| true, &mut attractor));
            level = attractor.settle_all();
        }
        drop(attractor);
        if arena.nodes().all(|node| solution.jokers(node).is_none() || solution.rounds(node).is_some()) {
            return solution;
        }

        // The least distance, over the choices and jokers that waste no joker.
        let jokers = &solution.jokers;
        let is_bounded = |node: Node| solution.rounds[node as usize] != UNREACHED;
        let needs_fairness = |node: Node| is_fair && !is_bounded(node);
        let wastes_none = |node: Node, input: Option<Arc>| match jokers[node as usize] {
            UNREACHED => false,
            _ if is_bounded(node) => input.map(|input| input.label) == solution.proposals[node as usize],
            own => arena.outcomes(node, input).all(|(_, round)| jokers[round.target as usize] <= own),
        };
        let mut attractor = Attractor::new(arena, &needs_fairness, &wastes_none);
        goals().for_each(|goal| _ = attractor.add(goal, 0, None));
        while let Some(node) = attractor.settle() {
            let (rank, level) = (attractor.ranks[node as usize] + 1, jokers[node as usize] + 1);
            let added =
                sources.add_all(node, rank, |source| jokers[source as usize] == level, &mut attractor);
            added.into_iter().for_each(|source| solution.plays_joker[source as usize] = true);
            if scope == Scope::Initial && attractor.contains(0) {
                break;
            }
        }
        let (distances, proposals) = (attractor.ranks, attractor.proposals);
        Solution { distances, proposals, ..solution }
    }

    pub fn is_winning(&self, node: Node) -> bool {
        self.jokers(node) == Some(0)
    }

    pub fn rounds(&self, node: Node) -> Option<u32> {
        known(self.rounds[node as usize])
    }

    pub fn jokers(&self, node: Node) -> Option<u32> {
        known(self.jokers[node as usize])
    }

    /// The most rounds if every joker is granted and, where only fairness wins, every race is won.
    /// It falls in every round that goes as planned.
    pub fn distance(&self, node: Node) -> Option<u32> {
        known(self.distances[node as usize])
    }

    /// Means nothing at a goal, or where the goal is out of reach.
    pub fn proposal(&self, node: Node) -> Proposal {
        self.proposals[node as usize]
    }

    pub fn plays_joker(&self, node: Node) -> bool {
        self.plays_joker[node as usize]
    }
}

/// The nodes outside `won` from which fairness forces it: the largest set that the tester can stay in while
/// each input that gets through brings it nearer.
fn fair_gain(arena: Arena, won: &Attractor) -> Vec<Node> {
    let is_hopeful = |node: Node| {
        !won.contains(node)
            && arena.suspension.proposable(node).iter().any(|input| won.contains(input.target))
    };
    if !arena.nodes().any(is_hopeful) {
        return Vec::new();
    }
    let mut stays = vec![true; arena.suspension.nodes()];
    loop {
        let keeps_inside = |node: Node, input: Option<Arc>| {
            stays[node as usize] && arena.outcomes(node, input).all(|(_, round)| stays[round.target as usize])
        };
        let mut attractor = Attractor::new(arena, &|_| true, &keeps_inside);
        arena.nodes().filter(|node| won.contains(*node)).for_each(|node| _ = attractor.add(node, 0, None));
        attractor.settle_all();
        let next: Vec<bool> = arena.nodes().map(|node| attractor.contains(node)).collect();
        if next == stays {
            return arena.nodes().filter(|node| stays[*node as usize] && !won.contains(*node)).collect();
        }
        stays = next;
    }
}

/// Finds the moves into a node from the arcs into it, so double steps need no table.
struct Sources<'a> {
    arena: Arena<'a>,
    /// Each arc backwards, with its label's number. A node has two lists; those of the second can begin a double step.
    arcs: Graph<(Node, u32)>,
}

impl<'a> Sources<'a> {
    fn new(arena: Arena<'a>) -> Sources<'a> {
        let suspension = arena.suspension;
        let arcs = Graph::build(2 * suspension.nodes(), |edge| {
            for node in arena.nodes() {
                let has_races = arena.assumption == Assumption::Concurrent && suspension.is_mixed(node);
                for arc in suspension.arcs(node) {
                    edge(2 * arc.target + u32::from(has_races && arc.label != DELTA), (node, arc.label.0));
                }
            }
        });
        Sources { arena, arcs }
    }

    fn first_halves(&self, target: Node) -> &[(Node, u32)] {
        self.arcs.successors(2 * target + 1)
    }

    /// Adds the wanted nodes that have a move into `target`, each with that proposal. Gives those that are new.
    fn add_all(
        &self,
        target: Node,
        rank: u32,
        is_wanted: impl Fn(Node) -> bool,
        won: &mut Attractor,
    ) -> Vec<Node> {
        let arcs = self.arcs.successors(2 * target).iter().chain(self.first_halves(target));
        fetch(arcs.clone().filter_map(|(node, _)| Some(self.first_halves(*node).first()?.0)));
        fetch(
            arcs.clone()
                .flat_map(|(node, _)| self.first_halves(*node))
                .map(|(start, _)| won.ranks[*start as usize]),
        );
        let mut added = Vec::new();
        let mut offer = |node: Node, proposal: Proposal, has_move: &dyn Fn() -> bool| {
            if !won.contains(node) && is_wanted(node) && has_move() {
                won.add(node, rank, proposal);
                added.push(node);
            }
        };
        let suspension = self.arena.suspension;
        let is_input = |label: Label| suspension.automaton.direction(label) == Some(Direction::Input);
        for &(node, last) in arcs {
            let last = sparring_model::ActionId(last);
            let has_move = || {
                let mut outcomes = self.arena.outcomes(node, Some(Arc { label: last, target }));
                suspension.can_propose(node, last) && outcomes.any(|(_, round)| round.mark == Mark::Input)
            };
            offer(node, Some(last).filter(|last| is_input(*last)), &|| !is_input(last) || has_move());
            for &(start, first) in self.first_halves(node) {
                let first = sparring_model::ActionId(first);
                let [input, output] = if is_input(first) { [first, last] } else { [last, first] };
                if output != DELTA && is_input(first) != is_input(last) {
                    let has_both = || {
                        suspension.can_propose(start, input)
                            && suspension.after_output(start, output).is_some()
                    };
                    offer(start, Some(input), &has_both);
                }
            }
        }
        added
    }
}
