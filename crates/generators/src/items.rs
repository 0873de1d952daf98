//! Numbers the things that a path can visit.

use std::ops::Range;

use sparring_frontends::graphwalker::{Element, Graph, Link};

/// A vertex, an edge or a requirement, numbered in this order.
pub type Item = usize;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ItemSet(Vec<u64>);

impl ItemSet {
    pub fn new(size: usize) -> ItemSet {
        ItemSet(vec![0; size.div_ceil(64)])
    }

    pub fn has(&self, item: Item) -> bool {
        self.0[item / 64] >> (item % 64) & 1 == 1
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|word| *word == 0)
    }

    /// False if it was there.
    pub fn add(&mut self, item: Item) -> bool {
        let is_new = !self.has(item);
        self.0[item / 64] |= 1 << (item % 64);
        is_new
    }

    pub fn add_all(&mut self, other: &ItemSet) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own |= other);
    }

    pub fn count_shared(&self, other: &ItemSet) -> usize {
        self.0.iter().zip(&other.0).map(|(own, other)| (own & other).count_ones() as usize).sum()
    }
}

impl Extend<Item> for ItemSet {
    fn extend<I: IntoIterator<Item = Item>>(&mut self, items: I) {
        items.into_iter().for_each(|item| _ = self.add(item));
    }
}

pub struct Items<'g> {
    pub graph: &'g Graph,
    /// Sorted. A requirement is an item of the whole graph, and one more of each model that names it.
    requirements: Vec<(Option<usize>, &'g str)>,
    /// By home: the vertices of its state.
    mates: Vec<Vec<usize>>,
}

impl<'g> Items<'g> {
    pub fn new(graph: &'g Graph) -> Items<'g> {
        let vertices = graph.vertices.iter().map(|vertex| &vertex.element);
        let elements = vertices.chain(graph.edges.iter().map(|edge| &edge.element));
        let mut requirements: Vec<_> = elements.flat_map(required).collect();
        requirements.sort_unstable();
        requirements.dedup();
        let mut mates = vec![Vec::new(); graph.vertices.len()];
        graph.vertices.iter().enumerate().for_each(|(at, vertex)| mates[vertex.home].push(at));
        Items { graph, requirements, mates }
    }

    pub fn count(&self) -> usize {
        self.edges().end + self.requirements.len()
    }

    pub fn vertices(&self) -> Range<Item> {
        0..self.edge(0)
    }

    pub fn edges(&self) -> Range<Item> {
        self.edge(0)..self.edge(self.graph.edges.len())
    }

    pub fn edge(&self, edge: usize) -> Item {
        self.graph.vertices.len() + edge
    }

    /// Those of `model`, or else of the whole graph.
    pub fn requirements(&self, model: Option<usize>) -> Range<Item> {
        let first = self.requirements.partition_point(|(own, _)| *own < model);
        let end = self.requirements.partition_point(|(own, _)| *own <= model);
        self.edges().end + first..self.edges().end + end
    }

    /// `Err` gives the name of a requirement.
    pub fn element(&self, item: Item) -> Result<&'g Element, &'g str> {
        let vertex = self.graph.vertices.get(item).map(|vertex| &vertex.element);
        let element = vertex.or_else(|| self.graph.edges.get(item - self.edge(0)).map(|edge| &edge.element));
        element.ok_or_else(|| self.requirements[item - self.edges().end].1)
    }

    pub fn model(&self, item: Item) -> Option<usize> {
        self.element(item)
            .map_or_else(|_| self.requirements[item - self.edges().end].0, |own| Some(own.model))
    }

    /// The vertices of the same state, `vertex` among them. A path goes from one to another without an edge.
    pub fn mates(&self, vertex: usize) -> &[usize] {
        &self.mates[self.graph.vertices[vertex].home]
    }

    /// A vertex or an edge, and its requirements.
    pub fn with_requirements(&self, element: Item) -> impl Iterator<Item = Item> {
        let place = |key| self.edges().end + self.requirements.partition_point(|each| *each < key);
        self.element(element).into_iter().flat_map(required).map(place).chain([element])
    }

    /// All that a path can visit by taking `link`.
    pub fn of_link(&self, link: &Link) -> Vec<Item> {
        let vertices = link.source.iter().chain(self.mates(link.target)).copied();
        let elements = vertices.chain(link.edge.map(|at| self.edge(at)));
        let mut all: Vec<Item> = elements.flat_map(|element| self.with_requirements(element)).collect();
        all.sort_unstable();
        all.dedup();
        all
    }
}

fn required(element: &Element) -> impl Iterator<Item = (Option<usize>, &str)> {
    element.requirements.iter().flat_map(|name| [(None, name.as_str()), (Some(element.model), name.as_str())])
}
