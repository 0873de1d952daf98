//! `sparring generate --offline`, and the path that `sparring test --generator` plays.

use std::io::{self, Write};
use std::path::Path;
use std::time::Instant;

use clap::Args;
use serde_json::{Value as Json, json};
use sparring_frontends::graphwalker::generator::{self, Generator, Stop, Walk};
use sparring_frontends::graphwalker::{Element, Graph, Script};
use sparring_frontends::lang::{self, Machine};
use sparring_frontends::load::ModelFile;
use sparring_generators::{
    self as offline, Conditions, GeneratorChain, LivePath, Outcome, Reason, Step, Task,
};
use sparring_model::diagnostic::{Place, count};
use sparring_model::wire::escape_controls;
use sparring_model::{Diagnostic, Model, State, Structure, Value};

use crate::cli::Common;
use crate::outcome::{Problem, Result, Status};
use crate::report::requirements::Requirements;
use crate::report::{self, labelled};
use crate::store;

/// How many states the search for a way unfolds at a time.
const MAX_STATES: usize = 20_000;
const SHOWN: usize = 12;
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

pub fn machine(file: &ModelFile, path: &Path, common: &Common) -> Result<Machine> {
    match file {
        ModelFile::Program(program) if Graph::of(program).is_some() => {
            Ok(Machine::new(program.clone(), &common.set)?)
        }
        _ => Err(Problem::usage(format!("{} is no GraphWalker model", path.display()))
            .help("one ends in .json or .graphml, or is a .spar file that imports such files")),
    }
}

/// The generators of `text` for the whole graph, or else each model's own.
fn courses(graph: &Graph, text: Option<&str>) -> Result<Vec<GeneratorChain>> {
    let covering = || vec![Generator { walk: Walk::Direct, seed: None, stop: Stop::Edges(100) }];
    if let Some(text) = text {
        let script = Script { text: text.to_owned(), place: Place::whole_line("--generator", 1, text) };
        return Ok(vec![GeneratorChain { model: None, generators: generator::parse(&script)? }]);
    } else if graph.models.iter().all(|model| model.generator.is_none()) {
        return Ok(vec![GeneratorChain { model: None, generators: covering() }]);
    }
    let is_covered = graph.models[graph.starts[0].model].generator.is_none();
    let mut courses = Vec::new();
    for (at, model) in graph.models.iter().enumerate() {
        let generators = model.generator.as_ref().map(generator::parse).transpose()?;
        // GraphWalker's editor leaves empty models behind.
        let has_vertices = graph.vertices.iter().any(|vertex| vertex.element.model == at);
        let generators = generators.or_else(|| is_covered.then(covering)).filter(|_| has_vertices);
        courses.extend(generators.map(|generators| GeneratorChain { model: Some(at), generators }));
    }
    Ok(courses)
}

/// `--seed`, or else the one that a generator or the file names, or else a new one.
pub fn seed(file: &ModelFile, text: Option<&str>, common: &Common) -> Result<u64> {
    let graph = if let ModelFile::Program(program) = file { Graph::of(program) } else { None };
    let Some(graph) = graph.filter(|_| common.seed.is_none()) else { return Ok(common.seed()) };
    let mut generators = courses(graph, text)?.into_iter().flat_map(|course| course.generators);
    Ok(generators.find_map(|each| each.seed).or(graph.seed).unwrap_or_else(|| common.seed()))
}

/// Unless `is_bounded`, it refuses a generator that has no end.
fn task<'m>(
    machine: &'m Machine,
    text: Option<&str>,
    seed: u64,
    is_bounded: bool,
    common: &Common,
) -> Result<Task<'m>> {
    let graph = Graph::of(machine.program()).expect("`machine` has checked it");
    let courses = courses(graph, text)?;
    if !is_bounded && courses.iter().flat_map(|course| &course.generators).any(|each| each.stop.is_endless())
    {
        return Err(Problem::usage("the stop condition `never` gives a path without an end")
            .help("`sparring test --generator` plays it, with --steps or --time to end the test")
            .help("or name another, such as --generator 'random(length(1000))'"));
    }
    for (at, model) in graph.models.iter().enumerate() {
        let is_led = courses.iter().any(|course| course.model.is_none_or(|own| own == at));
        if !is_led && graph.edges.iter().any(|edge| edge.element.model == at) {
            let name = escape_controls(&model.name);
            report::warn(&Diagnostic::warning(format!(
                "{name} has no generator, so the path may leave it out"
            )));
        }
    }
    Ok(Task { machine, graph, chains: courses, seed, limit: common.max_states.unwrap_or(MAX_STATES) })
}

/// Tells where a path is not what was asked for.
fn comment(outcome: &Outcome, limit: usize) {
    if outcome.was_steered && outcome.missed.is_none() {
        report::note(labelled("note", "the random walk got no further, so shortest ways took over"));
    }
    if let Some(missed) = &outcome.missed {
        let mut warning = Diagnostic::warning(match missed.len() {
            0 => "the path has reached a dead end before its length or time",
            _ => "the path does not meet the stop condition",
        });
        for (item, reason) in missed.iter().take(SHOWN) {
            let why = match reason {
                Reason::Unconnected => "no edges lead there from the start".to_owned(),
                Reason::Guarded => "the guards never allow it".to_owned(),
                Reason::OtherPath => {
                    "this path has no way back to it; `sparring test` resets, and gets there".to_owned()
                }
                Reason::Unknown => {
                    format!("no way to it was found within {limit} states; --max-states raises that")
                }
            };
            let what = match item {
                Ok(element) => format!("{} ({}:{})", element.title(), element.place.file, element.place.line),
                Err(requirement) => format!("the requirement {requirement}"),
            };
            warning = warning.help(format!("{}: {why}", escape_controls(&what)));
        }
        let more = missed.len().saturating_sub(SHOWN);
        report::warn(
            &(more > 0).then(|| format!("and {more} more")).into_iter().fold(warning, Diagnostic::help),
        );
    }
}

/// Plays the path of the generator `text`, or else of the file's own.
pub fn strategy<'m>(
    machine: &'m Machine,
    text: Option<&str>,
    conditions: Conditions,
    common: &Common,
) -> Result<LivePath<'m>> {
    let task = task(machine, text, common.seed(), conditions.is_bounded, common)?;
    let mut start = None;
    let clock = move || start.get_or_insert_with(Instant::now).elapsed();
    let (strategy, outcome) = LivePath::new(&task, conditions, clock)?;
    comment(&outcome, task.limit);
    Ok(strategy)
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

    pub fn run(&self, model: &Path, out: Option<&Path>, common: &Common) -> Result<Status> {
        // The data shows the true values of the counters.
        let file =
            common.open_with(model, &lang::Options { caps_counters: !self.verbose, ..common.language()? })?;
        common.check_settings(&[&file])?;
        let machine = machine(&file, model, common)?;
        let text = self.generator.as_deref();
        let task = task(&machine, text, seed(&file, text, common)?, false, common)?;
        let (Task { graph, seed, .. }, (steps, outcome)) = (&task, offline::generate(&task)?);
        comment(&outcome, task.limit);
        if outcome.has_waited {
            let rate = offline::ELEMENTS_PER_SECOND;
            report::note(labelled(
                "note",
                &format!("offline, {rate} elements count as a second of time_duration"),
            ));
        }
        let length = steps.iter().flat_map(|step| elements(&task, *step)).count();
        let most = MAX_IN_JSON / if self.verbose { 10 } else { 1 };
        if common.json && out.is_none() && length > most {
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
        if out.is_some() || !common.json {
            store::emit(out, |out: &mut dyn Write| -> io::Result<()> {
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
        if common.json {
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
