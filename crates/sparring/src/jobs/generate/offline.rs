//! One path through a GraphWalker model, as its offline mode writes it.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use serde_json::Value as Json;
use sparring_frontends::graphwalker::{Element, Graph};
use sparring_frontends::lang::{self, Machine};
use sparring_generators::{ELEMENTS_PER_SECOND, Reason, Step, Task, generate, state_after};
use sparring_io::{Problem, Result};
use sparring_model::{Model, State, Structure, Value};

use crate::context::Context;
use crate::findings::Requirements;
use crate::jobs::generator::{comment, machine, seed, task};

/// The longest path that goes into the one object of `--json`, which is built in memory.
const MAX_IN_JSON: usize = 1_000_000;

#[derive(Debug)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(feature = "cli", group(conflicts_with_all = ["GoalOptions", "cover", "strategy", "interruptions", "partial", "to"]))]
pub struct Offline {
    /// Write one path through a GraphWalker model, as its offline mode does
    #[cfg_attr(feature = "cli", arg(long))]
    offline: bool,
    /// The same, by this generator, such as 'random(edge_coverage(100))' [default: the model's own]
    #[cfg_attr(feature = "cli", arg(long, value_name = "TEXT"))]
    generator: Option<String>,
    /// The same, with each element's model, id, properties and data
    #[cfg_attr(feature = "cli", arg(long))]
    verbose: bool,
}

#[derive(Serialize)]
pub struct OfflinePath {
    pub complete: bool,
    pub seed: u64,
    pub length: usize,
    pub coverage: EdgeCoverage,
    pub missed: Vec<Missed>,
    pub file: Option<String>,
    /// Where it has no file, and the host takes JSON.
    pub path: Option<Vec<Line>>,
}

#[derive(Serialize)]
pub struct EdgeCoverage {
    pub covered: usize,
    pub total: usize,
    pub requirements: Option<Requirements>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Missed {
    Element { name: String, id: String, file: String, line: usize, reason: Reason },
    Requirement { requirement: String, reason: Reason },
}

/// In GraphWalker's own form, where each variable and each property is an object.
#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Line {
    Plain {
        current_element_name: String,
    },
    Verbose {
        model_name: String,
        #[serde(rename = "currentElementID")]
        current_element_id: String,
        current_element_name: String,
        data: Vec<BTreeMap<String, Option<String>>>,
        properties: Vec<BTreeMap<String, Json>>,
    },
}

/// The edges and vertices that `step` passes.
fn elements<'m>(task: &Task<'m>, step: Step) -> impl Iterator<Item = &'m Element> + use<'m> {
    let (graph, link) =
        (task.graph, if let Step::Take(id, _) = step { task.graph.link(task.machine, id) } else { None });
    let vertex =
        if let Step::Visit(vertex) = step { Some(vertex as usize) } else { link.map(|link| link.target) };
    let edge = link.and_then(|link| link.edge).map(|edge| &graph.edges[edge].element);
    edge.into_iter().chain(vertex.map(|vertex| &graph.vertices[vertex].element))
}

fn verbose(machine: &Machine, graph: &Graph, element: &Element, state: &State) -> Line {
    let names = &machine.program().main.variables;
    let data = graph.variables.iter().filter(|each| each.model == Some(element.model)).filter_map(|each| {
        let value = state.variables.values().get(names.iter().position(|own| own.name == each.identifier)?);
        Some([(each.name.clone(), value.map(Value::to_text))].into())
    });
    Line::Verbose {
        model_name: graph.models[element.model].name.clone(),
        current_element_id: element.id.clone(),
        current_element_name: element.name.clone(),
        data: data.collect(),
        properties: element.properties.clone().into_iter().map(|property| [property].into()).collect(),
    }
}

impl Offline {
    pub fn is_chosen(&self) -> bool {
        self.offline || self.generator.is_some() || self.verbose
    }

    pub fn run(&self, model: &Path, out: Option<&Path>, context: &Context) -> Result<OfflinePath> {
        // The data shows the true values of the counters.
        let file = context
            .open_with(model, &lang::Options { caps_counters: !self.verbose, ..context.language()? })?;
        context.check_settings(&[&file])?;
        let machine = machine(&file, model, context)?;
        let text = self.generator.as_deref();
        let task = task(&machine, text, seed(&file, text, context)?, false, context)?;
        let (Task { graph, seed, .. }, (steps, outcome)) = (&task, generate(&task)?);
        comment(&outcome, task.limit, context);
        if outcome.has_waited {
            context
                .note(&format!("offline, {ELEMENTS_PER_SECOND} elements count as a second of time_duration"));
        }
        let length = steps.iter().flat_map(|step| elements(&task, *step)).count();
        let most = MAX_IN_JSON / if self.verbose { 10 } else { 1 };
        let is_in_json = context.json && out.is_none();
        if is_in_json && length > most {
            return Err(Problem::usage(format!(
                "the path is longer than the limit of {most} elements for --json"
            ))
            .help("write it to a file with --out"));
        }

        let mut state = machine.initial();
        let mut lines = steps.iter().flat_map(|step| {
            if self.verbose {
                state = state_after(&machine, graph, std::mem::take(&mut state), *step);
            }
            let line = |element: &Element| match self.verbose {
                true => verbose(&machine, graph, element, &state),
                false => Line::Plain { current_element_name: element.name.clone() },
            };
            elements(&task, *step).map(line).collect::<Vec<_>>()
        });
        if !is_in_json {
            context.emit(out, |out| {
                lines.try_for_each(|line| writeln!(out, "{}", serde_json::to_string(&line)?))
            })?;
        }

        let mut taken = vec![false; machine.transition_count()];
        for step in &steps {
            if let Step::Take(id, _) = step {
                taken[*id as usize] = true;
            }
        }
        let is_edge =
            |id: u32| taken[id as usize] && graph.link(&machine, id).is_some_and(|link| link.edge.is_some());
        let (covered, total) = ((0..taken.len() as u32).filter(|id| is_edge(*id)).count(), graph.edges.len());
        let requirements = Requirements::of(&machine, |id| taken[id as usize]);
        let missed = outcome.missed.iter().flatten().map(|&(ref item, reason)| match item {
            Ok(Element { name, id, place, .. }) => Missed::Element {
                name: name.clone(),
                id: id.clone(),
                file: place.file.clone(),
                line: place.line,
                reason,
            },
            Err(name) => Missed::Requirement { requirement: name.to_string(), reason },
        });
        Ok(OfflinePath {
            complete: outcome.missed.is_none(),
            seed: *seed,
            length,
            coverage: EdgeCoverage { covered, total, requirements },
            missed: missed.collect(),
            file: out.map(|path| path.display().to_string()),
            path: is_in_json.then(|| lines.collect()),
        })
    }
}
