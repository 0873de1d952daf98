//! Where walks begin.
//!
//! A model that no edge leads to begins at its own start element, on a system that is freshly reset. So its start
//! is a part of the initial state, in which a variable tells the starts apart. Each edge stays one transition.

use indexmap::IndexSet;
use rustc_hash::FxHashSet;
use sparring_model::diagnostic::{Diagnostic, Result};

use super::{Element, Graph, Link, Start};

/// The first vertex of a state. `None` is the place before an edge that has no source.
pub type Key = Option<usize>;

fn start(graph: &Graph, edge: Option<usize>, vertex: Option<usize>) -> Start {
    let first = edge.map(|edge| graph.edges[edge].target).or(vertex).unwrap_or(0);
    Start { model: graph.vertices[first].element.model, vertex, edge, ..Start::default() }
}

/// The start elements in the order of their models. There is at least one.
pub fn find(graph: &Graph, warnings: &mut Vec<Diagnostic>) -> Result<Vec<Start>> {
    let stated =
        || graph.models.iter().enumerate().filter_map(|(at, model)| Some((at, model.start.as_ref()?)));
    let find = |(model, id): (usize, &String)| {
        let is_it = |element: &Element| element.model == model && element.id == *id;
        let vertex = graph.vertices.iter().position(|vertex| is_it(&vertex.element));
        let edge = graph.edges.iter().position(|edge| is_it(&edge.element)).filter(|_| vertex.is_none());
        edge.or(vertex).map(|_| start(graph, edge, vertex))
    };
    // GraphWalker's editor leaves the id behind when a start element is deleted.
    let found: Vec<Start> = stated().filter_map(find).collect();
    if !found.is_empty() {
        return Ok(found);
    } else if let Some((model, id)) = stated().next() {
        let error = Diagnostic::error(format!("the start element `{id}` is blocked, or is not in the model"));
        return Err(error.at(graph.models[model].place.clone()).into());
    } else if let Some(edge) = graph.edges.iter().position(|edge| edge.source.is_none()) {
        return Ok(vec![start(graph, Some(edge), None)]);
    }
    let entered: FxHashSet<usize> = graph.edges.iter().map(|edge| edge.target).collect();
    let mut sources = graph.edges.iter().filter_map(|edge| edge.source);
    let first = sources.find(|source| !entered.contains(source)).unwrap_or(0);
    let Some(vertex) = graph.vertices.get(first) else {
        return Err(Diagnostic::error("the model has no vertex").at(graph.models[0].place.clone()).into());
    };
    let warning = format!("the model has no start element, so it starts in {}", vertex.element.title());
    let help = "if it is a part of a larger model, import all its files in one .spar file";
    warnings.push(Diagnostic::warning(warning).at(vertex.element.place.clone()).help(help));
    Ok(vec![start(graph, None, Some(first))])
}

impl Graph {
    pub(super) fn key(&self, vertex: Option<usize>) -> Key {
        vertex.map(|vertex| self.vertices[vertex].home)
    }

    /// The state in which a walk from `start` takes its first transition.
    pub(super) fn origin(&self, start: &Start) -> Key {
        let before = start.edge.map_or(start.vertex, |edge| self.edges[edge].source);
        self.key(before.filter(|_| !start.is_jump))
    }
}

/// Settles which starts a reset leads to, and gives their states. `has_actions` is asked of a vertex.
pub fn settle(
    graph: &mut Graph,
    links: &mut Vec<Link>,
    has_actions: impl Fn(usize) -> bool,
) -> IndexSet<Key> {
    let mut targets = vec![Vec::new(); graph.vertices.len()];
    for link in links.iter() {
        graph
            .key(link.source)
            .into_iter()
            .for_each(|source| targets[source].extend(graph.key(Some(link.target))));
    }
    let (mut initial, mut reached) = (IndexSet::new(), FxHashSet::default());
    for (at, mut start) in std::mem::take(&mut graph.starts).into_iter().enumerate() {
        start.is_initial = graph.origin(&start).is_none_or(|key| !reached.contains(&key));
        // The initial values only hold the actions of the first start.
        if let Some(target) = start.vertex.filter(|vertex| at > 0 && has_actions(*vertex)) {
            if !start.is_initial {
                continue;
            }
            start.is_jump = true;
            links.push(Link { edge: None, source: None, target, offset: 0 });
        }
        if start.is_initial {
            initial.insert(graph.origin(&start));
            let first = start.edge.map(|edge| graph.edges[edge].target).or(start.vertex);
            let mut work = Vec::from_iter(graph.key(first));
            while let Some(key) = work.pop() {
                work.extend(reached.insert(key).then(|| &targets[key]).into_iter().flatten());
            }
        }
        graph.starts.push(start);
    }
    initial
}
