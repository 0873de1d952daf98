//! `sparring generate --offline`, and the path that `sparring test --generator` plays.

use std::io::{self, Write};
use std::path::Path;

use clap::Args;
use serde_json::{Value as Json, json};
use sparring_frontends::graphwalker::{Element, Graph};
use sparring_frontends::lang::{self, Machine};
use sparring_generators::{self as offline, Step, Task};
use sparring_model::diagnostic::count;
use sparring_model::{Model, State, Structure, Value};

use crate::cli::commands::report::{self, labelled};
use crate::context::Context;
use crate::findings::Requirements;
use crate::jobs::generator::{comment, machine, seed, task};
use crate::report::Status;
use sparring_io::{Problem, Result};

/// The longest path that goes into the one object of `--json`, which is built in memory.
const MAX_IN_JSON: usize = 1_000_000;

#[derive(Args, Debug)]
#[group(conflicts_with_all = ["GoalOptions", "cover", "strategy", "interruptions", "to"])]
pub struct Offline {
    /// Write one path through a GraphWalker model, as its offline mode does
    #[arg(long)]
    offline: bool,
    /// The same, by this generator, such as 'random(edge_coverage(100))' [default: the model's own]
    #[arg(long, value_name = "TEXT")]
    generator: Option<String>,
    /// The same, with each element's model, id, properties and data
    #[arg(long)]
    verbose: bool,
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

fn verbose(machine: &Machine, graph: &Graph, element: &Element, state: &State) -> Json {
    let names = &machine.program().main.variables;
    let data = graph.variables.iter().filter(|each| each.model == Some(element.model)).filter_map(|each| {
        let value = state.variables.values().get(names.iter().position(|own| own.name == each.identifier)?);
        Some(json!({ &each.name: value.map(Value::to_text) }))
    });
    json!({
        "modelName": graph.models[element.model].name,
        "currentElementID": element.id,
        "currentElementName": element.name,
        "data": data.collect::<Json>(),
        "properties": element.properties.iter().map(|(key, value)| json!({ key: value })).collect::<Json>(),
    })
}

impl Offline {
    pub fn is_chosen(&self) -> bool {
        self.offline || self.generator.is_some() || self.verbose
    }

    pub fn run(&self, model: &Path, out: Option<&Path>, context: &Context) -> Result<Status> {
        // The data shows the true values of the counters.
        let file = context
            .open_with(model, &lang::Options { caps_counters: !self.verbose, ..context.language()? })?;
        context.check_settings(&[&file])?;
        let machine = machine(&file, model, context)?;
        let text = self.generator.as_deref();
        let task = task(&machine, text, seed(&file, text, context)?, false, context)?;
        let (Task { graph, seed, .. }, (steps, outcome)) = (&task, offline::generate(&task)?);
        comment(&outcome, task.limit, context);
        if outcome.has_waited {
            let rate = offline::ELEMENTS_PER_SECOND;
            report::note(labelled(
                "note",
                &format!("offline, {rate} elements count as a second of time_duration"),
            ));
        }
        let length = steps.iter().flat_map(|step| elements(&task, *step)).count();
        let most = MAX_IN_JSON / if self.verbose { 10 } else { 1 };
        if context.json && out.is_none() && length > most {
            return Err(Problem::usage(format!(
                "the path is longer than the limit of {most} elements for --json"
            ))
            .help("write it to a file with --out"));
        }

        let mut state = machine.initial();
        let mut lines = steps.iter().flat_map(|step| {
            if self.verbose {
                state = offline::state_after(&machine, graph, std::mem::take(&mut state), *step);
            }
            let line = |element: &Element| match self.verbose {
                true => verbose(&machine, graph, element, &state),
                false => json!({ "currentElementName": element.name }),
            };
            elements(&task, *step).map(line).collect::<Vec<_>>()
        });
        if out.is_some() || !context.json {
            context.emit(out, |out: &mut dyn Write| -> io::Result<()> {
                lines.try_for_each(|line| writeln!(out, "{line}"))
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
        if context.json {
            let missed = outcome.missed.iter().flatten().map(|(item, reason)| match item {
                Ok(own) => json!({ "name": own.name, "id": own.id, "file": own.place.file, "line": own.place.line, "reason": reason }),
                Err(name) => json!({ "requirement": name, "reason": reason }),
            });
            report::json(&json!({
                "complete": outcome.missed.is_none(),
                "seed": seed,
                "length": length,
                "coverage": { "covered": covered, "total": total, "requirements": requirements },
                "missed": missed.collect::<Json>(),
                "file": out.map(|path| path.display().to_string()),
                "path": out.is_none().then(|| lines.collect::<Json>()),
            }));
        } else {
            let (length, edges) = (count(length, "element"), count(total, "edge"));
            report::note(labelled(
                "path",
                &format!("{length}, over {covered} of {edges}, with --seed {seed}"),
            ));
            requirements.iter().for_each(|all| report::note(labelled("requirements", &all.to_string())));
        }
        Ok(if outcome.missed.is_none() { Status::Done } else { Status::Inconclusive })
    }
}
