//! A path in the making, and how far it has come with the generators of each model.

use std::time::Duration;

use sparring_frontends::graphwalker::Link;
use sparring_frontends::graphwalker::generator::Walk;
use sparring_model::{Error, Result, State};

use super::items::{Item, ItemSet, Items};
use super::needs::{Lacks, Moment, Need};
use super::{GeneratorChain, Step};

/// The generators of one model, or of the whole graph.
#[derive(Clone)]
pub struct Progress {
    model: Option<usize>,
    phases: Vec<(Walk, Need)>,
    /// The generator whose turn it is. The last one stays after it is done.
    phase: usize,
    /// The edges of the predefined path that are still to come, the next one last.
    listed: Vec<Item>,
    /// A model's conditions only hold once the path has been in it.
    pub is_entered: bool,
}

impl Progress {
    pub fn new(items: &Items, chain: &GeneratorChain, longest: Duration) -> Result<Progress> {
        let phases = chain
            .generators
            .iter()
            .map(|generator| Ok((generator.walk, Need::new(items, &generator.stop, chain.model, longest)?)));
        let phases: Vec<(Walk, Need)> = phases.collect::<Result<_>>()?;
        let mut listed = Vec::new();
        if phases.iter().any(|(walk, _)| *walk == Walk::Predefined) {
            let model = chain.model.unwrap_or(items.graph.starts[0].model);
            let diagram = &items.graph.models[model];
            if diagram.predefined_path.is_empty() {
                return Err(Error::new("predefined_path needs a model with \"predefinedPathEdgeIds\""));
            }
            let edges =
                items.edges().zip(&items.graph.edges).rev().filter(|(_, edge)| edge.element.model == model);
            let ids: rustc_hash::FxHashMap<&str, Item> =
                edges.map(|(item, edge)| (&*edge.element.id, item)).collect();
            for id in diagram.predefined_path.iter().rev() {
                listed.push(*ids.get(id.as_str()).ok_or_else(|| {
                    let name = &diagram.name;
                    Error::new(format!(
                        "the predefined path of {name} has `{id}`, which is blocked, or is no edge"
                    ))
                })?);
            }
        }
        Ok(Progress { model: chain.model, phases, phase: 0, listed, is_entered: false })
    }

    pub fn has(&self, model: usize) -> bool {
        self.model.is_none_or(|own| own == model)
    }

    pub fn walk(&self) -> Walk {
        self.phases[self.phase].0
    }

    pub fn is_random(&self) -> bool {
        matches!(self.walk(), Walk::Random | Walk::Weighted)
    }

    /// The next edge of its predefined path, and how many come after it.
    pub fn next_listed(&self) -> Option<(Item, usize)> {
        let (next, rest) = self.listed.split_last().filter(|_| self.walk() == Walk::Predefined)?;
        Some((*next, rest.len()))
    }

    fn ends_phase(&self) -> bool {
        self.is_entered && self.phases[self.phase].1.is_met && self.next_listed().is_none()
    }

    pub fn is_done(&self) -> bool {
        self.ends_phase() && self.phase + 1 == self.phases.len()
    }

    /// True if this moment meets any part of a condition.
    fn update(&mut self, mut moment: Moment) -> bool {
        let mut has_changed = self.phases[self.phase].1.update(moment);
        while self.ends_phase() && !self.is_done() {
            // The next generator finds the path in its vertex, and the edge behind it.
            (self.phase, moment.has_news, moment.here[1]) = (self.phase + 1, true, None);
            self.phases[self.phase].1.update(moment);
            has_changed = true;
        }
        has_changed
    }

    pub fn lacks(&self, items: &Items, visited: &ItemSet) -> Lacks {
        let mut lacks = Lacks::none(items.count());
        self.phases[self.phase].1.add_lacks(visited, true, &mut lacks);
        if let Some((next, _)) = self.next_listed() {
            lacks = Lacks::none(items.count());
            lacks.now.add(next);
        }
        if !self.is_entered {
            (lacks.length, lacks.time, lacks.end) = (false, false, false);
            if lacks.now.is_empty() {
                lacks
                    .now
                    .extend(items.vertices().filter(|at| self.has(items.graph.vertices[*at].element.model)));
            }
        }
        lacks
    }
}

#[derive(Clone)]
pub struct PartialPath {
    pub state: State,
    pub vertex: Option<usize>,
    pub steps: Vec<Step>,
    pub visited: ItemSet,
    /// In edges and vertices.
    pub length: u64,
    pub time: Duration,
    /// The starts that it has used, the latest last, and its length at that one.
    pub starts: Vec<usize>,
    pub length_at_start: u64,
    pub chains: Vec<Progress>,
    pub lacks: Lacks,
    /// How often `lacks` has changed, and how often the path has visited something that it lacked.
    pub revision: u64,
    pub gains: u64,
    /// How many steps it took only to let time pass.
    pub waited: usize,
}

impl PartialPath {
    pub fn new(items: &Items, state: State, chains: Vec<Progress>) -> PartialPath {
        let mut path = PartialPath {
            state,
            vertex: None,
            steps: Vec::new(),
            visited: ItemSet::new(items.count()),
            length: 0,
            time: Duration::ZERO,
            starts: Vec::new(),
            length_at_start: 0,
            chains,
            lacks: Lacks::none(items.count()),
            revision: 0,
            gains: 0,
            waited: 0,
        };
        path.review(items, [None; 2], true);
        path
    }

    pub fn is_done(&self) -> bool {
        self.chains.iter().all(Progress::is_done)
    }

    /// Grows whenever a generator takes over from another.
    pub fn stage(&self) -> usize {
        self.chains.iter().map(|chain| chain.phase).sum()
    }

    pub fn chain(&self, model: usize) -> Option<&Progress> {
        self.chains.iter().find(|chain| chain.has(model))
    }

    /// Until a predefined path is over, it bars all other edges of its model.
    pub fn allows(&self, items: &Items, link: &Link) -> bool {
        link.edge.is_none_or(|edge| {
            let chain = self.chain(items.graph.edges[edge].element.model);
            let chain = chain.filter(|chain| chain.walk() == Walk::Predefined && !chain.is_done());
            chain.is_none_or(|chain| chain.next_listed().is_some_and(|(next, _)| next == items.edge(edge)))
        })
    }

    /// Comes to `vertex`, by `edge` if there is one. `is_listed` says whether that can be a part of a predefined path.
    pub fn arrive(&mut self, items: &Items, edge: Option<usize>, vertex: usize, is_listed: bool) {
        let here = [Some(vertex), edge.map(|edge| items.edge(edge))];
        let mut has_news = false;
        for element in here.into_iter().flatten() {
            self.length += 1;
            for item in items.with_requirements(element) {
                self.gains += u64::from(self.lacks.now.has(item));
                has_news |= self.visited.add(item);
            }
        }
        self.vertex = Some(vertex);
        if let Some(chain) =
            self.chains.iter_mut().find(|own| own.has(items.graph.vertices[vertex].element.model))
        {
            chain.is_entered = true;
            if is_listed && chain.next_listed().is_some_and(|(next, _)| here[1] == Some(next)) {
                chain.listed.pop();
                has_news = true;
            }
        }
        self.review(items, here, has_news);
    }

    pub fn set_time(&mut self, items: &Items, time: Duration) {
        self.time = time;
        self.review(items, [self.vertex, None], false);
    }

    fn review(&mut self, items: &Items, here: [Option<Item>; 2], has_news: bool) {
        let moment = Moment { visited: &self.visited, has_news, here, length: self.length, time: self.time };
        if !self.chains.iter_mut().fold(has_news, |has_changed, chain| chain.update(moment) | has_changed) {
            return;
        }
        let mut all = Lacks::none(items.count());
        for own in self.chains.iter().map(|chain| chain.lacks(items, &self.visited)) {
            all.now.add_all(&own.now);
            all.later.add_all(&own.later);
            (all.length, all.time, all.end) =
                (all.length | own.length, all.time | own.time, all.end | own.end);
        }
        self.revision += u64::from(all != self.lacks);
        self.lacks = all;
    }
}
