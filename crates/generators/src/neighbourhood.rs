//! The states around one state, and what can still be visited from each.

use std::collections::VecDeque;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use sparring_engine::graph::Graph;
use sparring_engine::semantics::Budget;
use sparring_frontends::graphwalker::{Link, Start};
use sparring_frontends::lang::Machine;
use sparring_model::{ActionId, Chooser, Direction, Error, Model, Result, State, Structure, TransitionId};

use super::items::{Item, ItemSet, Items};
use super::needs::Lacks;

/// A whole transition: an input, and the output that follows it.
pub struct Move {
    pub id: TransitionId,
    pub input: ActionId,
    pub target: State,
}

pub fn moves(model: &dyn Model, state: &State, chooser: &mut Chooser) -> Result<Vec<Move>> {
    let (mut inputs, mut outputs, mut moves) = (Vec::new(), Vec::new(), Vec::new());
    model.offers(state, Direction::Input, chooser, &mut inputs)?;
    for offer in inputs {
        if offer.step.completes.is_none() {
            model.offers(&offer.step.target, Direction::Output, chooser, &mut outputs)?;
        }
        let step = outputs.pop().map_or(offer.step, |output| output.step);
        moves.extend(step.completes.map(|id| Move { id, input: offer.action.id, target: step.target }));
    }
    Ok(moves)
}

/// By node, the items on the paths from it.
pub struct ReachableItems {
    components: Vec<u32>,
    sets: Vec<ItemSet>,
}

impl ReachableItems {
    /// `arcs` are by node, `marks` by transition, and `beyond` adds what lies outside the arcs.
    pub fn new<'a>(
        arcs: &[Vec<(TransitionId, u32)>],
        marks: &[Vec<Item>],
        items: usize,
        beyond: impl Fn(usize) -> Option<&'a ItemSet>,
    ) -> ReachableItems {
        let graph: Graph = Graph::build(arcs.len(), |edge| {
            (0..).zip(arcs).for_each(|(node, own)| own.iter().for_each(|(_, target)| edge(node, *target)))
        });
        let components = graph.components();
        let mut sets =
            vec![ItemSet::new(items); components.iter().max().map_or(0, |last| *last as usize + 1)];
        let mut order = Vec::from_iter(0..arcs.len());
        order.sort_by_key(|node| components[*node]);
        for node in order {
            let (earlier, rest) = sets.split_at_mut(components[node] as usize);
            beyond(node).into_iter().for_each(|more| rest[0].add_all(more));
            for (id, target) in &arcs[node] {
                marks[*id as usize].iter().for_each(|item| _ = rest[0].add(*item));
                earlier
                    .get(components[*target as usize] as usize)
                    .into_iter()
                    .for_each(|more| rest[0].add_all(more));
            }
        }
        ReachableItems { components, sets }
    }

    pub fn of(&self, node: u32) -> &ItemSet {
        &self.sets[self.components[node as usize] as usize]
    }

    /// How many of `wanted` a move with these marks to `target` visits, or leaves within reach.
    pub fn kept(&self, marks: &[Item], target: u32, wanted: &ItemSet) -> usize {
        let later = self.of(target);
        later.count_shared(wanted)
            + marks.iter().filter(|item| wanted.has(**item) && !later.has(**item)).count()
    }
}

/// What can still be visited from each vertex, with guards ignored.
pub struct Outline<'m> {
    /// Both by transition.
    pub links: Vec<&'m Link>,
    pub marks: Vec<Vec<Item>>,
    /// By vertex: its node. One more node stands before the edges that have no source.
    homes: Vec<u32>,
    reachable: ReachableItems,
    /// The edges that lie on a cycle.
    cyclic: ItemSet,
    items: usize,
}

impl<'m> Outline<'m> {
    pub fn new(machine: &'m Machine, items: &Items<'m>) -> Result<Outline<'m>> {
        let ids = 0..machine.transition_count() as TransitionId;
        let links: Vec<&Link> = (ids.clone().map(|id| items.graph.link(machine, id)).collect::<Option<_>>())
            .ok_or_else(|| {
                Error::new("the model has transitions that are no edges of a GraphWalker model")
            })?;
        let marks: Vec<Vec<Item>> = links.iter().map(|link| items.of_link(link)).collect();
        let homes: Vec<u32> = items.graph.vertices.iter().map(|vertex| vertex.home as u32).collect();
        let mut arcs = vec![Vec::new(); homes.len() + 1];
        for (id, link) in ids.zip(&links) {
            arcs[link.source.map_or(homes.len(), |at| homes[at] as usize)].push((id, homes[link.target]));
        }
        let reachable = ReachableItems::new(&arcs, &marks, items.count(), |_| None);
        let mut cyclic = ItemSet::new(items.count());
        cyclic.extend(links.iter().filter_map(|link| {
            Some(items.edge(link.edge?)).filter(|edge| reachable.of(homes[link.target]).has(*edge))
        }));
        Ok(Outline { links, marks, homes, reachable, cyclic, items: items.count() })
    }

    pub fn after(&self, vertex: Option<usize>) -> &ItemSet {
        self.reachable.of(vertex.map_or(self.homes.len() as u32, |at| self.homes[at]))
    }

    pub fn after_link(&self, id: TransitionId) -> &ItemSet {
        self.after(Some(self.links[id as usize].target))
    }

    /// With the start element itself.
    pub fn after_start(&self, start: &Start) -> ItemSet {
        let mut all = ItemSet::new(self.items);
        if let Some(vertex) = start.vertex {
            all.add(vertex);
            all.add_all(self.after(Some(vertex)));
        } else if let Some(id) = self.links.iter().position(|link| link.edge == start.edge) {
            all.extend(self.marks[id].iter().copied());
            all.add_all(self.after_link(id as TransitionId));
        }
        all
    }

    /// How many of `wanted` a transition visits, or leaves within reach.
    pub fn kept(&self, id: TransitionId, wanted: &ItemSet) -> usize {
        self.reachable.kept(&self.marks[id as usize], self.homes[self.links[id as usize].target], wanted)
    }

    /// Whether a walk can go on for ever after this transition.
    pub fn lasts(&self, id: TransitionId) -> bool {
        self.after_link(id).count_shared(&self.cyclic) > 0
    }
}

pub struct Neighbourhood {
    /// The first is the one that it was drawn from.
    states: IndexSet<State, FxBuildHasher>,
    /// By state. Those at the rim have none.
    pub arcs: Vec<Vec<(TransitionId, u32)>>,
    /// Too much where the neighbourhood has a rim, and never too little.
    pub reachable: ReachableItems,
    pub is_whole: bool,
}

impl Neighbourhood {
    /// Breadth first, up to `limit` states.
    pub fn new(model: &dyn Model, from: &State, outline: &Outline, limit: usize) -> Neighbourhood {
        let mut states: IndexSet<State, FxBuildHasher> = [from.clone()].into_iter().collect();
        let (mut arcs, mut is_rim, mut chooser) = (Vec::new(), Vec::new(), Chooser::new(0, 1, 0));
        let mut everything = ItemSet::new(outline.items);
        everything.extend(0..outline.items);
        let (mut beyond, mut budget) = (vec![&everything], Budget::for_states(limit));
        while let Some(state) = states.get_index(arcs.len()).cloned() {
            // An error in the model only counts if the path goes there.
            let has_room = arcs.len() < limit && !budget.is_spent();
            let own = has_room.then(|| moves(model, &state, &mut chooser).ok()).flatten();
            is_rim.push(own.is_none());
            let arc = |each: Move| {
                let (target, is_new) = budget.insert(&mut states, each.target, &state);
                beyond.extend(is_new.then(|| outline.after_link(each.id)));
                (each.id, target as u32)
            };
            arcs.push(own.into_iter().flatten().map(arc).collect());
        }
        let reachable = ReachableItems::new(&arcs, &outline.marks, outline.items, |node| {
            is_rim[node].then(|| beyond[node])
        });
        Neighbourhood { states, arcs, reachable, is_whole: !is_rim.contains(&true) }
    }

    pub fn is_from(&self, state: &State) -> bool {
        self.states[0] == *state
    }

    /// The way to the nearest of `goals`, among those after which the most of `lacks` stays within reach; and how
    /// much that is.
    pub fn route(
        &self,
        from: &State,
        outline: &Outline,
        goals: &ItemSet,
        lacks: &Lacks,
        allows: impl Fn(TransitionId) -> bool,
    ) -> Option<(usize, Vec<TransitionId>)> {
        let start = self.states.get_index_of(from)? as u32;
        let later = |node: u32| self.reachable.of(node).count_shared(&lacks.later);
        let most = self.reachable.of(start).count_shared(&lacks.now) + later(start);
        let mut parents: FxHashMap<u32, Option<(u32, TransitionId)>> = [(start, None)].into_iter().collect();
        let (mut queue, mut best) = (VecDeque::from([start]), (0, None));
        while let Some(node) = queue.pop_front().filter(|_| best.0 < most) {
            for &(id, target) in self.arcs[node as usize].iter().filter(|(id, _)| allows(*id)) {
                let own = &outline.marks[id as usize];
                match self.reachable.kept(own, target, &lacks.now) + later(target) {
                    kept if kept <= best.0 => {}
                    kept if own.iter().any(|item| goals.has(*item)) => best = (kept, Some((node, id))),
                    _ if parents.contains_key(&target) => {}
                    _ => {
                        parents.insert(target, Some((node, id)));
                        queue.push_back(target);
                    }
                }
            }
        }
        let backwards = std::iter::successors(Some(best.1?), |(node, _)| parents[node]);
        let mut route: Vec<TransitionId> = backwards.map(|(_, id)| id).collect();
        route.reverse();
        Some((best.0, route))
    }
}
