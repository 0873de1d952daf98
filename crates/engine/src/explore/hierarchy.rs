//! Hierarchical analysis, as Young describes it for Pal: compose a subsystem, hide its inner events, reduce it,
//! and go on with the result as one component.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::bisimulation::reduce;
use super::events::{Meaning, TAU};
use super::lts::{Lts, Product};
use super::network::Network;
use super::packed::PackedStates;
use super::unfold;

/// A component of the network, or a subsystem. A node's number is higher than those inside it.
pub struct Node {
    /// Its behaviour to the outside.
    pub lts: Lts,
    /// The events that it takes part in, each with a number that tells which edges it has here.
    pub alphabet: IndexMap<u32, usize, FxBuildHasher>,
    pub inside: Option<Inside>,
}

pub struct Inside {
    pub children: Vec<usize>,
    /// The product of the children, with their states in each of its states, and with each one's block.
    pub product: Lts,
    pub states: PackedStates,
    pub blocks: Vec<u32>,
    /// What each event of the product is to the outside.
    pub outward: FxHashMap<u32, u32>,
    /// The event that all hidden ones become.
    pub tau: u32,
}

pub struct Hierarchy {
    /// The components first, and the whole system last.
    pub nodes: Vec<Node>,
    /// By event, what the analysis keeps of it. The events of the network come first.
    pub meanings: Vec<Meaning>,
    /// By event, the outermost nodes that take part. An event without any is gone.
    takers: Vec<SmallVec<[usize; 2]>>,
    keeps_divergence: bool,
    limit: usize,
}

/// A subsystem has too many states.
pub struct TooLarge {
    pub slots: Vec<u32>,
    /// How many subsystems had been reduced.
    pub reduced: usize,
}

impl Node {
    fn new(lts: Lts, events: impl IntoIterator<Item = u32>, inside: Option<Inside>) -> Node {
        let mut edges: IndexMap<u32, Vec<(u32, u32)>, FxBuildHasher> =
            events.into_iter().map(|event| (event, Vec::new())).collect();
        lts.triples()
            .for_each(|(source, event, target)| edges.entry(event).or_default().push((source, target)));
        let mut distinct = indexmap::IndexSet::<_, FxBuildHasher>::default();
        let alphabet = edges.into_iter().map(|(event, own)| (event, distinct.insert_full(own).0)).collect();
        Node { lts, alphabet, inside }
    }
}

impl Hierarchy {
    /// `keep` gives what an event is to mean: a `tau` step if it is to be hidden, and `None` if it is to go.
    pub fn new(
        network: &Network,
        keep: impl Fn(u32) -> Option<Meaning>,
        keeps_divergence: bool,
        limit: usize,
    ) -> Result<Hierarchy, TooLarge> {
        let mut hierarchy = Hierarchy {
            nodes: Vec::new(),
            meanings: Vec::new(),
            takers: Vec::new(),
            keeps_divergence,
            limit,
        };
        let mut alphabets = vec![Vec::new(); network.components.len()];
        for (event, id) in network.events.all.iter().zip(0..) {
            let takers = event.slots.iter().filter(|_| keep(id).is_some()).map(|slot| *slot as usize);
            hierarchy.takers.push(takers.collect());
            hierarchy.meanings.push(keep(id).unwrap_or(event.meaning));
            event.slots.iter().for_each(|slot| alphabets[*slot as usize].push(id));
        }
        let leaves = network.components.iter().zip(alphabets);
        hierarchy.nodes.extend(leaves.map(|(lts, alphabet)| Node::new(lts.clone(), alphabet, None)));
        let mut outermost = Vec::new();
        for leaf in 0..network.components.len() {
            outermost.push(hierarchy.compose(vec![leaf])?);
        }
        while outermost.len() > 1 {
            let pair = hierarchy.next_pair(&outermost);
            outermost.retain(|node| !pair.contains(node));
            outermost.push(hierarchy.compose(pair.into())?);
        }
        Ok(hierarchy)
    }

    pub fn root(&self) -> (&Node, &Inside) {
        let root = self.nodes.last().expect("a network has a component");
        (root, root.inside.as_ref().expect("each component is reduced"))
    }

    /// The slots inside a node, sorted.
    pub fn slots(&self, node: usize) -> Vec<u32> {
        let (mut slots, mut work) = (Vec::new(), vec![node]);
        while let Some(node) = work.pop() {
            match &self.nodes[node].inside {
                Some(inside) => work.extend(&inside.children),
                None => slots.push(node as u32),
            }
        }
        slots.sort_unstable();
        slots
    }

    /// The two that promise a small product of which much can be hidden (after Crouzen and Lang's smart
    /// reduction). Nodes that share no event are only composed once no others are left.
    fn next_pair(&self, outermost: &[usize]) -> [usize; 2] {
        // By pair: the events that they share, and those that no other node takes part in.
        let mut ties: IndexMap<[usize; 2], [usize; 2], FxBuildHasher> = IndexMap::default();
        let mut open = vec![0; self.nodes.len()];
        for (takers, meaning) in self.takers.iter().zip(&self.meanings) {
            if takers.len() > 1 && *meaning != Meaning::Final {
                takers.iter().for_each(|node| open[*node] += 1);
                for pair in takers.windows(2) {
                    let tie = ties.entry([pair[0].min(pair[1]), pair[0].max(pair[1])]).or_default();
                    *tie = [tie[0] + 1, tie[1] + usize::from(takers.len() == 2)];
                }
            }
        }
        let size = |node: &usize| self.nodes[*node].lts.state_count() as f64;
        let cost = |(pair, [shared, closed]): (&[usize; 2], &[usize; 2])| {
            let left_open = (open[pair[0]] + open[pair[1]] - shared - closed) as f64;
            size(&pair[0]) * size(&pair[1]) * (1.0 + left_open) / (1.0 + *closed as f64)
        };
        let cheapest = ties.iter().min_by(|a, b| cost(*a).total_cmp(&cost(*b)));
        cheapest.map(|(pair, _)| *pair).unwrap_or_else(|| {
            let mut by_size = outermost.to_vec();
            by_size.sort_by(|a, b| size(a).total_cmp(&size(b)));
            [by_size[0], by_size[1]]
        })
    }

    fn compose(&mut self, children: Vec<usize>) -> Result<usize, TooLarge> {
        let mut within: IndexMap<u32, SmallVec<[u32; 2]>, FxBuildHasher> = IndexMap::default();
        for (child, position) in children.iter().zip(0..) {
            let events =
                self.nodes[*child].alphabet.keys().filter(|own| !self.takers[**own as usize].is_empty());
            events.for_each(|event| within.entry(*event).or_default().push(position));
        }
        let components = children.iter().map(|child| &self.nodes[*child].lts).collect();
        let mut space = Product { components, takers: |event| within.get(&event).map_or(&[][..], |own| own) };
        let (product, search) = unfold::explicit(&mut space, self.limit, |_, event| Some(event));
        if !search.is_complete() {
            let slots = children.iter().flat_map(|child| self.slots(*child)).collect();
            let reduced =
                self.nodes.iter().flat_map(|node| &node.inside).filter(|own| own.children.len() > 1).count();
            return Err(TooLarge { slots, reduced });
        }

        let (node, tau) = (self.nodes.len(), self.takers.len() as u32);
        let mut outward: FxHashMap<u32, u32> = product.triples().map(|(_, event, _)| (event, tau)).collect();
        // Events that look alike from the outside become one, which spares later products their differences.
        let mut alike: FxHashMap<_, u32> = FxHashMap::default();
        for &event in within.keys() {
            let mut others = std::mem::take(&mut self.takers[event as usize]);
            others.retain(|taker| !children.contains(taker));
            others.sort_unstable();
            let meaning = self.meanings[event as usize];
            let Some(seen) =
                outward.get_mut(&event).filter(|_| meaning != Meaning::Step(TAU) || !others.is_empty())
            else {
                continue;
            };
            let outside: Vec<_> =
                others.iter().map(|other| (*other, self.nodes[*other].alphabet[&event])).collect();
            *seen = *alike.entry((meaning, outside)).or_insert(event);
            if *seen == event {
                others.push(node);
                self.takers[event as usize] = others;
            }
        }
        self.takers.push([node].into_iter().collect());
        self.meanings.push(Meaning::Step(TAU));

        let quotient = reduce(&product.relabelled(|event| [outward[&event]]), tau, self.keeps_divergence);
        let inside =
            Inside { children, product, states: search.store, blocks: quotient.blocks, outward, tau };
        self.nodes.push(Node::new(quotient.lts, [tau], Some(inside)));
        Ok(node)
    }
}
