//! The nodes from which the tester can force a set of nodes, in the order of the rounds that it takes.
//!
//! Each choice of the tester waits for one successor that is not settled yet, and goes on to the next once it
//! is. So every move is looked at once, and memory is three numbers for each arc, not for each pair of arcs.

use std::collections::VecDeque;

use smallvec::SmallVec;

use super::{Arena, Proposal, Round};
use crate::assumption::Assumption;
use crate::graph::UNREACHED;
use crate::prefetch::{AHEAD, fetch};
use crate::suspension::{Arc, Node};

const END: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct Choice {
    node: Node,
    /// The index of the system's proposal.
    cursor: u32,
    /// The next choice that waits for the same node.
    next: u32,
}

pub struct Attractor<'a> {
    arena: Arena<'a>,
    /// The nodes in which an input only waits for its own target, since fairness lets it through in the end.
    is_fair: &'a dyn Fn(Node) -> bool,
    /// The choices that count. It may be slow, since it is only asked about one that is complete.
    allows: &'a dyn Fn(Node, Option<Arc>) -> bool,
    /// By node, or [`UNREACHED`].
    pub ranks: Vec<u32>,
    pub proposals: Vec<Proposal>,
    settled: Vec<bool>,
    queue: VecDeque<Node>,
    /// How many of the first in the queue have been fetched for.
    fetched: usize,
    /// By node: the first choice that waits for it.
    waiting: Vec<u32>,
    /// By arc. θ has the place after a node's proposable inputs.
    choices: Vec<Choice>,
}

impl<'a> Attractor<'a> {
    pub fn new(
        arena: Arena<'a>,
        is_fair: &'a dyn Fn(Node) -> bool,
        allows: &'a dyn Fn(Node, Option<Arc>) -> bool,
    ) -> Attractor<'a> {
        let nodes = arena.suspension.nodes();
        let mut attractor = Attractor {
            arena,
            is_fair,
            allows,
            ranks: vec![UNREACHED; nodes],
            proposals: vec![None; nodes],
            settled: vec![false; nodes],
            queue: VecDeque::new(),
            fetched: 0,
            waiting: vec![END; nodes],
            choices: vec![Choice::default(); arena.suspension.arc_count()],
        };
        for node in arena.nodes() {
            if (node as usize).is_multiple_of(AHEAD) {
                attractor.fetch_first_moves((node..nodes as Node).take(AHEAD));
            }
            for (input, id) in arena.choices(node).zip(arena.suspension.first_arc(node)..) {
                attractor.choices[id].node = node;
                attractor.wait(id, input);
            }
        }
        attractor
    }

    pub fn contains(&self, node: Node) -> bool {
        self.ranks[node as usize] != UNREACHED
    }

    /// False if it is there already. Ranks are least if they are added in their order.
    pub fn add(&mut self, node: Node, rank: u32, proposal: Proposal) -> bool {
        let is_new = !self.contains(node);
        if is_new {
            (self.ranks[node as usize], self.proposals[node as usize]) = (rank, proposal);
            self.queue.push_back(node);
        }
        is_new
    }

    /// Makes a choice wait for its next unsettled successor. False if there is none.
    fn wait(&mut self, id: usize, input: Option<Arc>) -> bool {
        let Choice { node, cursor, .. } = self.choices[id];
        let is_open = |target: Node| !self.settled[target as usize];
        let mut outputs = self.arena.suspension.outputs(node)[cursor as usize..].iter().zip(cursor..);
        let open_end = |round: Option<Round>| round.map(|round| round.target).filter(|end| is_open(*end));
        let open = match input {
            Some(input) if (self.is_fair)(node) => is_open(input.target).then_some((input.target, 0)),
            // The output first, since all inputs of a node then look at the same successor.
            _ => outputs.find_map(|(output, at)| {
                let target = open_end(self.arena.output_first(input, *output));
                Some((target.or_else(|| open_end(self.arena.input_first(input?, *output)))?, at))
            }),
        };
        let Some((target, cursor)) = open else { return false };
        let next = std::mem::replace(&mut self.waiting[target as usize], id as u32);
        self.choices[id] = Choice { node, cursor, next };
        true
    }

    /// Makes the first [`Attractor::wait`] of each choice of `nodes` faster.
    fn fetch_first_moves(&self, nodes: impl Iterator<Item = Node> + Clone) {
        let suspension = self.arena.suspension;
        if self.arena.assumption == Assumption::Concurrent {
            let middles = nodes.map(|node| suspension.outputs(node)[0].target);
            suspension.fetch_arcs(middles.clone());
            fetch(
                middles.flat_map(|node| suspension.inputs(node)).map(|arc| self.waiting[arc.target as usize]),
            );
        }
    }

    /// Walks the lists of the next nodes in the queue side by side, so that settling finds them in the cache.
    fn fetch_waiting(&mut self) {
        let mut lists: SmallVec<[u32; AHEAD]> =
            self.queue.iter().take(AHEAD).map(|node| self.waiting[*node as usize]).collect();
        self.fetched = lists.len();
        let mut owners = SmallVec::<[Node; 8 * AHEAD]>::new();
        while owners.len() < 7 * AHEAD {
            lists.retain(|id| *id != END);
            if lists.is_empty() {
                break;
            }
            for id in &mut lists {
                let choice = self.choices[*id as usize];
                owners.push(choice.node);
                *id = choice.next;
            }
        }
        fetch(owners.iter().map(|node| self.ranks[*node as usize]));
        owners.retain(|node| !self.contains(*node));
        self.arena.suspension.fetch_arcs(owners.iter().copied());
    }

    /// Settles the next node, and adds those that this completes.
    pub fn settle(&mut self) -> Option<Node> {
        if self.fetched == 0 {
            self.fetch_waiting();
        }
        let settled = self.queue.pop_front()?;
        self.fetched -= 1;
        self.settled[settled as usize] = true;
        let mut next = self.waiting[settled as usize];
        while next != END {
            let (id, choice) = (next as usize, self.choices[next as usize]);
            next = choice.next;
            if self.contains(choice.node) {
                continue;
            }
            let suspension = self.arena.suspension;
            let input =
                suspension.proposable(choice.node).get(id - suspension.first_arc(choice.node)).copied();
            if !self.wait(id, input) && (self.allows)(choice.node, input) {
                self.add(choice.node, self.ranks[settled as usize] + 1, input.map(|input| input.label));
            }
        }
        Some(settled)
    }

    /// Settles all that it can, and names those nodes.
    pub fn settle_all(&mut self) -> Vec<Node> {
        std::iter::from_fn(|| self.settle()).collect()
    }
}
