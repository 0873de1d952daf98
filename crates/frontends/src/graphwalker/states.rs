//! The states that the vertices make up, each with its transitions.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

use super::names::Names;
use super::starts::{self, Key};
use super::{Graph, Link, Start};

/// Gives each vertex its home, and gives the jumps between shared vertices that stay apart.
///
/// The vertices of a shared state are one state, unless a jump between them would run actions.
fn share(graph: &mut Graph, has_actions: impl Fn(usize) -> bool) -> Vec<Link> {
    let mut groups: IndexMap<&str, Vec<usize>> = IndexMap::new();
    for (at, vertex) in graph.vertices.iter().enumerate() {
        vertex.shared.iter().for_each(|name| groups.entry(name).or_default().push(at));
    }
    let (mut homes, mut jumps) = (Vec::from_iter(0..graph.vertices.len()), Vec::new());
    let model = |vertex: &usize| graph.vertices[*vertex].element.model;
    for group in groups.values().filter(|group| group.iter().any(|each| model(each) != model(&group[0]))) {
        if !group.iter().any(|vertex| has_actions(*vertex)) {
            let named = group.iter().find(|vertex| !graph.vertices[**vertex].element.name.is_empty());
            group.iter().for_each(|vertex| homes[*vertex] = *named.unwrap_or(&group[0]));
        } else {
            let pairs = group.iter().flat_map(|from| group.iter().map(move |to| (*from, *to)));
            jumps.extend(pairs.filter(|(from, to)| model(from) != model(to)));
        }
    }
    graph.vertices.iter_mut().zip(homes).for_each(|(vertex, home)| vertex.home = home);
    jumps
        .into_iter()
        .map(|(from, target)| Link { edge: None, source: Some(from), target, offset: 0 })
        .collect()
}

pub struct States {
    /// The first is the initial one.
    pub links: IndexMap<Key, Vec<Link>>,
    /// What the initial state is made of.
    initial: IndexSet<Key>,
    pub titles: FxHashMap<Key, String>,
    initial_name: String,
    /// In the initial state, it holds the title of the part that the walk has come back to, or else nothing.
    pub variable: Option<String>,
}

impl States {
    pub fn new(graph: &mut Graph, has_actions: impl Fn(usize) -> bool, variable_names: &mut Names) -> States {
        let edges = graph.edges.iter().enumerate();
        let mut all: Vec<Link> = edges
            .map(|(at, edge)| Link { edge: Some(at), source: edge.source, target: edge.target, offset: 0 })
            .collect();
        all.extend(share(graph, &has_actions));
        let initial = starts::settle(graph, &mut all, has_actions);

        let keys = initial.iter().copied().chain(graph.vertices.iter().map(|vertex| Some(vertex.home)));
        let keys: IndexSet<Key> = keys.chain(all.iter().map(|link| graph.key(link.source))).collect();
        let title = |key: &Key| match key.map(|at| &graph.vertices[at]) {
            Some(vertex) => {
                let shared = vertex.shared.as_deref().filter(|_| vertex.element.name.is_empty());
                shared.unwrap_or(vertex.element.title())
            }
            None => "Start",
        };
        let mut names = Names::default();
        let titles: FxHashMap<_, _> = keys.iter().map(|key| (*key, names.fresh(title(key)))).collect();
        let parts: Vec<&str> = initial.iter().filter(|key| key.is_some()).map(|key| &*titles[key]).collect();
        let initial_name = match parts[..] {
            [] => titles[&None].clone(),
            [only] => only.to_owned(),
            _ => names.fresh(&parts.join("_or_")),
        };

        let state = |key: Key| if initial.contains(&key) { initial[0] } else { key };
        let mut links: IndexMap<Key, Vec<Link>> = keys.iter().map(|key| (state(*key), Vec::new())).collect();
        all.into_iter().for_each(|link| links[&state(graph.key(link.source))].push(link));
        // A start edge comes first, even where its source has others.
        let has_rivals = graph.starts[0].edge.is_some() && initial[0].is_some() && links[0].len() > 1;
        let variable = (initial.len() > 1 || has_rivals).then(|| variable_names.fresh("back_at"));
        States { links, initial, titles, initial_name, variable }
    }

    pub fn name(&self, key: Key) -> &str {
        if self.initial.contains(&key) { &self.initial_name } else { &self.titles[&key] }
    }

    /// The value of the variable once a walk has come to `key`.
    pub fn mark(&self, key: Key) -> &str {
        if key.is_some() && self.initial.contains(&key) { &self.titles[&key] } else { "" }
    }

    /// What `link` asks of the variable.
    pub fn guard(&self, graph: &Graph, link: &Link) -> Option<String> {
        let source = graph.key(link.source);
        let variable = self.variable.as_ref().filter(|_| self.initial.contains(&source))?;
        let opens = |start: &Start| {
            start.is_initial
                && graph.origin(start) == source
                && (start.edge.is_none() || start.edge == link.edge)
        };
        let is_there = format!("{variable} == {:?}", self.mark(source));
        Some(match source.is_some() && graph.starts.iter().any(opens) {
            true => format!("({variable} == \"\" || {is_there})"),
            false => is_there,
        })
    }

    /// How `link` changes the variable.
    pub fn update(&self, graph: &Graph, link: &Link) -> Option<String> {
        let ends = [link.source, Some(link.target)].map(|vertex| graph.key(vertex));
        let variable =
            self.variable.as_ref().filter(|_| ends.iter().any(|key| self.initial.contains(key)))?;
        Some(format!("{variable} = {:?}", self.mark(ends[1])))
    }
}
