//! The diagram of a model: its named states, or those of each kind of process.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sparring_engine::reach::control_graph;
use sparring_model::composition::{Composition, Part, Process};
use sparring_model::{Model, State, TransitionId};

use super::{Diagram, Line, Node, Sketch, nearest};

/// How much of a model is drawn.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub states: usize,
    /// Of one state.
    pub transitions: usize,
}

impl Bounds {
    pub const NONE: Bounds = Bounds { states: usize::MAX, transitions: usize::MAX };
}

/// Names a node of a model's diagram, drawn or not.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Place {
    Location(u32),
    /// The source of an unfinished transition.
    Named(String),
    /// A location of a process, with the name of its node.
    Local(u32, String),
}

impl Place {
    pub fn is(&self, node: &Node) -> bool {
        match self {
            Place::Location(location) => node.location == Some(*location),
            Place::Named(name) => node.name == *name,
            Place::Local(location, name) => node.location == Some(*location) && node.name == *name,
        }
    }
}

/// The nodes that stand for `state`.
pub fn places(model: &dyn Model, state: &State) -> Vec<Place> {
    let of_process = |own: &Process| {
        Place::Local(own.location(state), format!("{}.{}", own.family, own.location_name(state)))
    };
    match model.capabilities().composition {
        Some(all) => all.processes.iter().map(of_process).collect(),
        None if (state.location as usize) < model.structure().state_count() => {
            vec![Place::Location(state.location)]
        }
        None => vec![Place::Named(model.structure().location_name(state.location))],
    }
}

fn without_target<'t>(text: &'t str, target: &str) -> &'t str {
    text.strip_suffix(target).and_then(|text| text.strip_suffix(" -> ")).unwrap_or(text)
}

/// Keeps the states that are nearest after the locations in `focus`. Only those cost more than a scan.
pub fn diagram(model: &dyn Model, title: &str, focus: &[u32], bounds: Bounds) -> Diagram {
    if let Some(composition) = model.capabilities().composition {
        return of_processes(model, composition, bounds).finish(title).around(None, bounds.states);
    }
    let initial = model.initial().location;
    let seeds = focus
        .iter()
        .copied()
        .chain([initial])
        .filter(|state| (*state as usize) < model.structure().state_count());
    let mut kept = nearest(&control_graph(model), seeds, bounds.states);
    kept.sort_unstable();
    let mut sketch = Sketch::default();
    for &state in &kept {
        sketch.add(Node {
            start: (state == initial).then(String::new),
            location: Some(state),
            ..Node::named(model.structure().location_name(state))
        });
    }
    for id in 0..model.structure().transition_count() as TransitionId {
        let (source, target) = model.structure().endpoints(id);
        let target = kept.get_index_of(&target);
        target.into_iter().for_each(|target| sketch.nodes[target].entries.push(id));
        let Some(source) = kept.get_index_of(&source) else { continue };
        sketch.nodes[source].exits.push(id);
        match target.filter(|_| sketch.nodes[source].exits.len() <= bounds.transitions) {
            Some(target) => {
                let text = without_target(&model.structure().transition(id).text, &sketch.nodes[target].name)
                    .to_owned();
                sketch.line(source, target, Line { text, transitions: vec![id] });
            }
            None => sketch.nodes[source].is_cut = true,
        }
    }
    Diagram { omitted: model.structure().state_count() - kept.len(), ..sketch.finish(title) }
}

/// All instances of a process share one picture, and each step stands for every transition that it is part of.
fn of_processes(model: &dyn Model, composition: &Composition, bounds: Bounds) -> Sketch {
    let (mut sketch, mut nodes, initial) = (Sketch::default(), HashMap::new(), model.initial());
    for process in &composition.processes {
        for (at, location) in process.locations.iter().enumerate() {
            let node = *nodes.entry((&process.family, at as u32)).or_insert_with(|| {
                sketch.add(Node {
                    location: Some(at as u32),
                    ..Node::named(format!("{}.{location}", process.family))
                })
            });
            if at as u32 == process.location(&initial) {
                sketch.nodes[node].start = Some(String::new());
            }
        }
    }
    let mut steps: IndexMap<[usize; 2], Vec<(Part, Line)>> = IndexMap::new();
    for (joint, id) in composition.joints.iter().zip(0..) {
        for (at, part) in joint.parts.iter().enumerate() {
            let process = &composition.processes[part.process];
            let ends = [part.source, part.target].map(|location| nodes[&(&process.family, location)]);
            sketch.nodes[ends[0]].exits.push(id);
            sketch.nodes[ends[1]].entries.push(id);
            let parallel = steps.entry(ends).or_default();
            if let Some((_, line)) = parallel.iter_mut().find(|(other, _)| other.is_written_as(part)) {
                line.transitions.push(id);
                continue;
            } else if parallel.len() >= bounds.transitions {
                sketch.nodes[ends[0]].is_cut = true;
                continue;
            }
            // A transition's text is that of its sender.
            let text = match joint.action.filter(|_| at > 0) {
                Some(action) => format!("{}?", model.alphabet().signature(action).name),
                None => {
                    let [source, target] =
                        [part.source, part.target].map(|at| &process.locations[at as usize]);
                    let (whole, prefix) = (
                        model.structure().transition(id).text,
                        format!("{} in {source} ", composition.names(joint)),
                    );
                    without_target(whole.strip_prefix(&prefix).unwrap_or(&whole), target).to_owned()
                }
            };
            parallel.push((*part, Line { text, transitions: vec![id] }));
        }
    }
    for ([source, target], parallel) in steps {
        parallel.into_iter().for_each(|(_, line)| sketch.line(source, target, line));
    }
    sketch
}
