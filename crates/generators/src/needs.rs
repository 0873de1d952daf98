//! What a path must visit before a stop condition holds.

use std::time::Duration;

use sparring_frontends::graphwalker::generator::Stop;
use sparring_model::{Diagnostic, Result};

use super::items::{Item, ItemSet, Items};

/// A stop condition. Once it is met, it stays so.
#[derive(Clone, Debug)]
pub struct Need {
    kind: Kind,
    pub is_met: bool,
}

#[derive(Clone, Debug)]
enum Kind {
    /// This many of the items, at any point of the path.
    Visits(Vec<Item>, usize),
    /// One of the items, at a moment when GraphWalker would look.
    Reach(Vec<Item>),
    Length(u64),
    Time(Duration),
    Never,
    All(Vec<Need>),
    Any(Vec<Need>),
}

/// Where a path has come to.
#[derive(Clone, Copy)]
pub struct Moment<'a> {
    pub visited: &'a ItemSet,
    /// Whether `visited` has to be counted again.
    pub has_news: bool,
    /// Its vertex, and the edge that led there.
    pub here: [Option<Item>; 2],
    /// In edges and vertices.
    pub length: u64,
    pub time: Duration,
}

/// What would bring stop conditions closer to being met.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lacks {
    pub now: ItemSet,
    /// These only count after something else, and have to stay within reach.
    pub later: ItemSet,
    pub length: bool,
    pub time: bool,
    /// Only an end from outside will do.
    pub end: bool,
}

impl Lacks {
    pub fn none(items: usize) -> Lacks {
        let empty = ItemSet::new(items);
        Lacks { now: empty.clone(), later: empty, length: false, time: false, end: false }
    }
}

impl Need {
    /// About the elements of `model`, or else of all. No time counts as more than `longest`.
    pub fn new(items: &Items, stop: &Stop, model: Option<usize>, longest: Duration) -> Result<Need> {
        let graph = items.graph;
        let is_in = |item: &Item| model.is_none() || items.model(*item) == model;
        let share = |all: std::ops::Range<Item>, percent: u64| {
            let own: Vec<Item> = all.filter(|item| is_in(item)).collect();
            let least = (own.len() * percent as usize).div_ceil(100);
            Kind::Visits(own, least)
        };
        let name = |item: Item| (item, items.element(item).map_or("", |element| &element.name));
        let reach = |noun: &str, wanted: &str, named: Vec<(Item, &str)>| {
            let same = named.iter().filter(|(_, own)| *own == wanted).map(|(item, _)| *item);
            let (own, foreign): (Vec<Item>, Vec<Item>) = same.partition(is_in);
            let error = Diagnostic::error(format!("the generator names no {noun} of its model: `{wanted}`"));
            match (&own[..], foreign.first().and_then(|item| items.model(*item))) {
                ([_, ..], _) => Ok(Kind::Reach(own)),
                (_, Some(other)) => Err(error.help(format!(
                    "it is in {}; a generator that is given with --generator looks at all models",
                    graph.models[other].name
                ))),
                _ => Err(error.suggest(wanted, named.iter().map(|(_, own)| *own))),
            }
        };
        let each = |stops: &[Stop]| {
            stops.iter().map(|stop| Need::new(items, stop, model, longest)).collect::<Result<_>>()
        };
        let kind = match stop {
            Stop::Edges(percent) => share(items.edges(), *percent),
            Stop::Vertices(percent) => share(items.vertices(), *percent),
            Stop::Requirements(percent) => share(items.requirements(model), *percent),
            Stop::Dependency(least) => {
                let counts = graph.edges.iter().map(|edge| edge.dependency >= *least as f64);
                let own = items.edges().zip(counts).filter(|(item, counts)| *counts && is_in(item));
                let own: Vec<Item> = own.map(|(item, _)| item).collect();
                let all = own.len();
                Kind::Visits(own, all)
            }
            Stop::Vertex(wanted) => reach("vertex", wanted, items.vertices().map(name).collect())?,
            Stop::Edge(wanted) => reach("edge", wanted, items.edges().map(name).collect())?,
            Stop::Shared(wanted) => {
                let shared = |at: Item| Some((at, graph.vertices[at].shared.as_deref()?));
                reach("shared state", wanted, items.vertices().filter_map(shared).collect())?
            }
            Stop::Length(length) => Kind::Length(*length),
            Stop::Time(seconds) => Kind::Time(Duration::from_secs(*seconds).min(longest)),
            Stop::Never => Kind::Never,
            Stop::All(stops) => Kind::All(each(stops)?),
            Stop::Any(stops) => Kind::Any(each(stops)?),
        };
        Ok(Need { kind, is_met: false })
    }

    /// Looks at one moment. True if that meets any part.
    ///
    /// GraphWalker asks a part of an `and` only if those before it hold, so `edge_coverage(100) and
    /// reached_vertex(v)` ends in `v`.
    pub fn update(&mut self, mut moment: Moment) -> bool {
        if self.is_met {
            return false;
        }
        let mut has_changed = false;
        self.is_met = match &mut self.kind {
            Kind::Visits(items, least) => {
                moment.has_news && items.iter().filter(|item| moment.visited.has(**item)).count() >= *least
            }
            Kind::Reach(items) => moment.here.iter().flatten().any(|item| items.binary_search(item).is_ok()),
            Kind::Length(least) => moment.length >= *least,
            Kind::Time(least) => moment.time >= *least,
            Kind::Never => false,
            Kind::All(parts) => {
                for part in parts.iter_mut() {
                    has_changed |= part.update(moment);
                    moment.here = if part.is_met { moment.here } else { [None; 2] };
                }
                parts.iter().all(|part| part.is_met)
            }
            Kind::Any(parts) => {
                parts.iter_mut().for_each(|part| has_changed |= part.update(moment));
                parts.iter().any(|part| part.is_met)
            }
        };
        has_changed || self.is_met
    }

    /// Adds what it lacks. Unless `is_due`, something else has to come before it is asked.
    pub fn add_lacks(&self, visited: &ItemSet, mut is_due: bool, out: &mut Lacks) {
        match &self.kind {
            _ if self.is_met => {}
            Kind::Visits(items, _) => {
                out.now.extend(items.iter().copied().filter(|item| !visited.has(*item)))
            }
            Kind::Reach(items) if is_due => out.now.extend(items.iter().copied()),
            Kind::Reach(items) => out.later.extend(items.iter().copied()),
            Kind::Length(_) => out.length = true,
            Kind::Time(_) => out.time = true,
            Kind::Never => out.end = true,
            Kind::All(parts) => {
                for part in parts {
                    part.add_lacks(visited, is_due, out);
                    is_due &= part.is_met;
                }
            }
            Kind::Any(parts) => parts.iter().for_each(|part| part.add_lacks(visited, is_due, out)),
        }
    }
}
