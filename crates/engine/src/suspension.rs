//! The suspension automaton: the subset construction over inputs, outputs and `delta`, built on demand.

use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use sparring_model::automaton::{DELTA, Edge, Label, TAU};
use sparring_model::{Automaton, Diagnostic, Direction, Error, Model, Result};

use crate::graph::{Graph, UNREACHED};
use crate::prefetch::{AHEAD, fetch};

/// A state of the suspension automaton. The initial one is 0.
pub type Node = u32;

const NONE: u32 = u32::MAX;
/// Marks a node's entry as an index of a set, rather than its only member.
const SET: u32 = 1 << 31;
/// The sets together may hold this many members for each node allowed.
const MEMBERS_PER_NODE: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arc {
    pub label: Label,
    pub target: Node,
}

/// The arcs of one node are stored in three runs, each sorted by label.
#[derive(Clone, Copy)]
struct Runs {
    /// The inputs that no member refuses.
    proposable: u32,
    /// The inputs that only some members take.
    partial: u32,
    /// The outputs, then `delta`.
    outputs: u32,
    /// The outputs that [`Suspension::keep_outputs`] has set aside.
    muted: u32,
    end: u32,
}

/// The lists of [`Suspension::expand`], kept for their room.
type Scratch = (Vec<(Label, u32, u32)>, Vec<u32>, Vec<(u8, Arc)>, Vec<u32>);

pub struct Suspension<'a> {
    pub automaton: &'a Automaton,
    limit: usize,
    /// By state: whether it gets a `delta` loop.
    quiescent: Vec<bool>,
    /// By state: whether some of its edges are unknown. Empty for a whole model.
    cut: Vec<bool>,
    /// By state: its component under `tau`, if no `tau` step leaves that. Empty without `tau` steps.
    bottom: Vec<u32>,
    /// By node: its only member, or [`SET`] and an index into `sets`.
    entries: Vec<u32>,
    sets: IndexSet<Box<[u32]>, FxBuildHasher>,
    set_nodes: Vec<Node>,
    members: usize,
    /// By state: the node of its `tau` closure.
    closure_nodes: Vec<Node>,
    runs: Vec<Option<Runs>>,
    arcs: Vec<Arc>,
    scratch: Scratch,
}

impl<'a> Suspension<'a> {
    /// `limit` bounds the nodes that hold more than one state.
    pub fn new(automaton: &'a Automaton, limit: usize) -> Suspension<'a> {
        let states = automaton.location_count();
        let speaks = |state: u32| {
            automaton
                .edges(state)
                .iter()
                .any(|edge| automaton.direction(edge.label) == Some(Direction::Output))
        };
        let internal = Graph::build(states, |edge| {
            (0..states as u32)
                .for_each(|state| internal_targets(automaton, state).for_each(|target| edge(state, target)));
        });
        let mut quiescent: Vec<bool> = (0..states as u32).map(|state| !speaks(state)).collect();
        let mut bottom = Vec::new();
        if (0..states as u32).any(|state| !internal.successors(state).is_empty()) {
            let component = internal.components();
            let to_output = internal.reversed().distances((0..states as u32).filter(|state| speaks(*state)));
            let mut leaks = vec![false; states];
            for state in 0..states {
                let stays = |target: &u32| component[*target as usize] == component[state];
                let targets = internal.successors(state as u32);
                leaks[component[state] as usize] |= !targets.iter().all(stays);
                quiescent[state] =
                    to_output[state] == UNREACHED && (targets.is_empty() || targets.iter().any(stays));
            }
            bottom = component
                .into_iter()
                .map(|component| if leaks[component as usize] { NONE } else { component })
                .collect();
        }
        for (state, quiescent) in quiescent.iter_mut().enumerate() {
            *quiescent &= automaton.edges(state as u32).last().is_none_or(|edge| edge.label != DELTA);
        }
        let mut suspension = Suspension {
            automaton,
            limit,
            quiescent,
            cut: Vec::new(),
            bottom,
            entries: Vec::new(),
            sets: IndexSet::default(),
            set_nodes: Vec::new(),
            members: 0,
            closure_nodes: vec![NONE; states],
            runs: Vec::new(),
            arcs: Vec::new(),
            scratch: Scratch::default(),
        };
        suspension.node_of(&[automaton.initial().location]);
        suspension
    }

    /// All of it that can be reached.
    pub fn complete(automaton: &'a Automaton, limit: usize) -> Result<Suspension<'a>> {
        let mut suspension = Suspension::new(automaton, limit);
        suspension.expand_from(0)?;
        Ok(suspension)
    }

    /// The same for a part of a model. Nothing leads on from a node that [is cut](Suspension::is_cut).
    pub fn of_part(
        automaton: &'a Automaton,
        is_whole: impl Fn(u32) -> bool,
        limit: usize,
    ) -> Result<Suspension<'a>> {
        let mut suspension = Suspension::new(automaton, limit);
        suspension.cut = (0..automaton.location_count() as u32).map(|state| !is_whole(state)).collect();
        suspension.expand_from(0)?;
        Ok(suspension)
    }

    /// Whether `node` holds a state whose edges are not all known. Its only arc, a `delta` loop, means nothing.
    pub fn is_cut(&self, node: Node) -> bool {
        !self.cut.is_empty() && self.members(node).iter().any(|state| self.cut[*state as usize])
    }

    /// Expands the nodes from `first` on, and all that they reach.
    pub fn expand_from(&mut self, first: Node) -> Result<()> {
        let mut next = first;
        while (next as usize) < self.nodes() {
            let mut batch = next..self.nodes().min(next as usize + AHEAD) as Node;
            self.fetch_members(batch.clone());
            next = batch.end;
            batch.try_for_each(|node| self.expand(node))?;
        }
        Ok(())
    }

    /// Makes expanding `nodes` faster.
    pub(crate) fn fetch_members(&self, nodes: impl Iterator<Item = Node> + Clone) {
        fetch_edges(self.automaton, nodes.map(|node| self.members(node)[0]));
    }

    /// Makes the accessors faster for `nodes`, which are expanded.
    pub(crate) fn fetch_arcs(&self, nodes: impl Iterator<Item = Node> + Clone) {
        let runs = nodes.filter_map(|node| self.runs[node as usize]);
        fetch(runs.clone().map(|runs| runs.end));
        fetch(runs.map(|runs| {
            self.arcs[runs.proposable as usize].target ^ self.arcs[runs.end as usize - 1].target
        }));
    }

    /// The arcs found so far. Those of one node are numbered in a row, from [`Suspension::first_arc`].
    pub fn arc_count(&self) -> usize {
        self.arcs.len()
    }

    pub fn first_arc(&self, node: Node) -> usize {
        self.runs[node as usize].expect("the node is expanded").proposable as usize
    }

    /// Hides the outputs of `node` that `keep` rejects, unless that is all of them, and shows the others again.
    pub fn keep_outputs(&mut self, node: Node, keep: impl Fn(Label) -> bool) {
        let runs = self.runs[node as usize].as_mut().expect("the node is expanded");
        let outputs = &mut self.arcs[runs.outputs as usize..runs.end as usize];
        outputs.sort_by_key(|arc| (!keep(arc.label), arc.label));
        runs.muted = match outputs.partition_point(|arc| keep(arc.label)) {
            0 => runs.end,
            kept => runs.outputs + kept as u32,
        };
    }

    /// Whether the tester can propose an input while the system can propose an output.
    pub fn is_mixed(&self, node: Node) -> bool {
        !self.proposable(node).is_empty() && self.speaks(node)
    }

    /// Whether `node` has an output other than `delta`.
    pub fn speaks(&self, node: Node) -> bool {
        self.outputs(node)[0].label != DELTA
    }

    /// Whether the automaton has any `tau` step.
    pub(crate) fn has_internal(&self) -> bool {
        !self.bottom.is_empty()
    }

    /// The nodes found so far.
    pub fn nodes(&self) -> usize {
        self.entries.len()
    }

    /// The states that `node` holds, sorted.
    pub fn members(&self, node: Node) -> &[u32] {
        let entry = &self.entries[node as usize];
        if entry & SET == 0 { std::slice::from_ref(entry) } else { &self.sets[(entry ^ SET) as usize] }
    }

    /// Whether `state` allows `delta` without a step of its own.
    pub fn is_quiescent(&self, state: u32) -> bool {
        self.quiescent[state as usize]
    }

    /// The node for `states`, which are sorted and distinct, and all that `tau` steps reach from them.
    pub fn node_of(&mut self, states: &[u32]) -> Node {
        if let [only] = states
            && self.closure_nodes[*only as usize] != NONE
        {
            return self.closure_nodes[*only as usize];
        }
        let mut closure = std::borrow::Cow::Borrowed(states);
        if self.has_internal()
            && states.iter().any(|state| internal_targets(self.automaton, *state).next().is_some())
        {
            let mut reached: IndexSet<u32, FxBuildHasher> = states.iter().copied().collect();
            let mut next = 0;
            while let Some(&state) = reached.get_index(next) {
                reached.extend(internal_targets(self.automaton, state));
                next += 1;
            }
            reached.sort_unstable();
            closure = reached.into_iter().collect();
        }
        let node = match &closure[..] {
            [only] => self.add(*only),
            many => self.sets.get_index_of(many).map(|index| self.set_nodes[index]).unwrap_or_else(|| {
                self.members += many.len();
                let index = self.sets.insert_full(many.into()).0 as u32;
                let node = self.add(SET | index);
                self.set_nodes.push(node);
                node
            }),
        };
        if let [only] = states {
            self.closure_nodes[*only as usize] = node;
        }
        node
    }

    fn add(&mut self, entry: u32) -> Node {
        self.entries.push(entry);
        self.runs.push(None);
        self.entries.len() as Node - 1
    }

    /// Computes the arcs of `node`, which the accessors below need.
    pub fn expand(&mut self, node: Node) -> Result<()> {
        if self.runs[node as usize].is_some() {
            return Ok(());
        }
        if self.sets.len() > self.limit || self.members > self.limit.saturating_mul(MEMBERS_PER_NODE) {
            let message =
                format!("determinising the model passes the limit of {} sets of states", self.limit);
            return Err(Error::limit(Diagnostic::error(message).help("raise --max-states")));
        }
        let (mut steps, mut bottoms, mut arcs, mut targets) = std::mem::take(&mut self.scratch);
        steps.clear();
        bottoms.clear();
        let bottom = |state: u32| if self.bottom.is_empty() { state } else { self.bottom[state as usize] };
        let is_cut = self.is_cut(node);
        for &state in self.members(node) {
            let edges = self.automaton.edges(state).iter().filter(|edge| edge.label != TAU && !is_cut);
            steps.extend(edges.map(|edge| (edge.label, edge.target, bottom(state))));
            steps.extend((is_cut || self.is_quiescent(state)).then_some((DELTA, state, NONE)));
            bottoms.push(bottom(state));
        }
        steps.sort_unstable();
        fetch(steps.iter().map(|step| self.closure_nodes[step.1 as usize]));
        let all_bottoms = distinct(&mut bottoms);

        for group in steps.chunk_by(|a, b| a.0 == b.0) {
            let label = group[0].0;
            // Every member reaches a bottom component, so those decide whether any member refuses.
            let run = if self.automaton.direction(label) == Some(Direction::Input) {
                bottoms.clear();
                bottoms.extend(group.iter().map(|step| step.2));
                u8::from(distinct(&mut bottoms) < all_bottoms)
            } else {
                2
            };
            targets.clear();
            targets.extend(group.iter().map(|step| step.1));
            targets.dedup();
            arcs.push((run, Arc { label, target: self.node_of(&targets) }));
        }
        arcs.sort_by_key(|(run, _)| *run);
        let start = |run: u8| (self.arcs.len() + arcs.partition_point(|(each, _)| *each < run)) as u32;
        self.runs[node as usize] = Some(Runs {
            proposable: start(0),
            partial: start(1),
            outputs: start(2),
            muted: start(3),
            end: start(3),
        });
        self.arcs.extend(arcs.drain(..).map(|(_, arc)| arc));
        self.scratch = (steps, bottoms, arcs, targets);
        Ok(())
    }

    fn run(&self, node: Node, pick: impl Fn(Runs) -> Range<u32>) -> &[Arc] {
        let range = pick(self.runs[node as usize].expect("the node is expanded"));
        &self.arcs[range.start as usize..range.end as usize]
    }

    /// The inputs that no member refuses.
    pub fn proposable(&self, node: Node) -> &[Arc] {
        self.run(node, |runs| runs.proposable..runs.partial)
    }

    /// The inputs that some member takes.
    pub fn inputs(&self, node: Node) -> &[Arc] {
        self.run(node, |runs| runs.proposable..runs.outputs)
    }

    /// The outputs, `delta` included. Never empty.
    pub fn outputs(&self, node: Node) -> &[Arc] {
        self.run(node, |runs| runs.outputs..runs.muted)
    }

    /// The hidden ones too, in no order.
    pub fn all_outputs(&self, node: Node) -> &[Arc] {
        self.run(node, |runs| runs.outputs..runs.end)
    }

    pub fn arcs(&self, node: Node) -> &[Arc] {
        self.run(node, |runs| runs.proposable..runs.muted)
    }

    pub fn after_output(&self, node: Node, output: Label) -> Option<Node> {
        find(self.outputs(node), output)
    }

    pub fn after_input(&self, node: Node, input: Label) -> Option<Node> {
        find(self.proposable(node), input)
            .or_else(|| find(self.run(node, |runs| runs.partial..runs.outputs), input))
    }

    pub fn can_propose(&self, node: Node, input: Label) -> bool {
        find(self.proposable(node), input).is_some()
    }
}

pub(crate) fn fetch_edges(automaton: &Automaton, states: impl Iterator<Item = u32> + Clone) {
    fetch(states.clone().map(|state| automaton.range(state).end as u64));
    let target = |edge: Option<&Edge>| edge.map_or(0, |edge| edge.target);
    fetch(
        states.map(|state| automaton.edges(state)).map(|edges| target(edges.first()) ^ target(edges.last())),
    );
}

fn find(arcs: &[Arc], label: Label) -> Option<Node> {
    arcs.binary_search_by_key(&label, |arc| arc.label).ok().map(|at| arcs[at].target)
}

pub(crate) fn internal_targets(automaton: &Automaton, state: u32) -> impl Iterator<Item = u32> {
    let reserved = automaton.edges(state).iter().rev().take_while(|edge| edge.label >= TAU);
    reserved.filter(|edge| edge.label == TAU).map(|edge| edge.target)
}

/// How many different values other than [`NONE`] there are.
fn distinct(values: &mut Vec<u32>) -> usize {
    values.retain(|value| *value != NONE);
    values.sort_unstable();
    values.dedup();
    values.len()
}
