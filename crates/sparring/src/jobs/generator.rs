//! The path generators of a GraphWalker model, for a live test or an offline path.

use std::path::Path;
use std::time::Instant;

use sparring_frontends::graphwalker::generator::{self, Generator, Stop, Walk};
use sparring_frontends::graphwalker::{Graph, Script};
use sparring_frontends::lang::Machine;
use sparring_frontends::load::ModelFile;
use sparring_generators::{Conditions, GeneratorChain, LivePath, Outcome, Reason, Task};
use sparring_io::{Problem, Result};
use sparring_model::Diagnostic;
use sparring_model::diagnostic::Place;
use sparring_model::wire::escape_controls;

use crate::context::Context;

/// How many states the search for a way unfolds at a time.
const MAX_STATES: usize = 20_000;
const SHOWN: usize = 12;

pub fn machine(file: &ModelFile, path: &Path, context: &Context) -> Result<Machine> {
    match file {
        ModelFile::Program(program) if Graph::of(program).is_some() => {
            Ok(Machine::new(program.clone(), &context.set)?)
        }
        _ => Err(Problem::usage(format!("{} is no GraphWalker model", path.display()))
            .help("one ends in .json or .graphml, or is a .spar file that imports such files")),
    }
}

/// The generators of `text` for the whole graph, or else each model's own.
fn chains(graph: &Graph, text: Option<&str>) -> Result<Vec<GeneratorChain>> {
    let covering = || vec![Generator { walk: Walk::Direct, seed: None, stop: Stop::Edges(100) }];
    if let Some(text) = text {
        let script = Script { text: text.to_owned(), place: Place::whole_line("--generator", 1, text) };
        return Ok(vec![GeneratorChain { model: None, generators: generator::parse(&script)? }]);
    } else if graph.models.iter().all(|model| model.generator.is_none()) {
        return Ok(vec![GeneratorChain { model: None, generators: covering() }]);
    }
    let is_covered = graph.models[graph.starts[0].model].generator.is_none();
    let mut chains = Vec::new();
    for (at, model) in graph.models.iter().enumerate() {
        let generators = model.generator.as_ref().map(generator::parse).transpose()?;
        // GraphWalker's editor leaves empty models behind.
        let has_vertices = graph.vertices.iter().any(|vertex| vertex.element.model == at);
        let generators = generators.or_else(|| is_covered.then(covering)).filter(|_| has_vertices);
        chains.extend(generators.map(|generators| GeneratorChain { model: Some(at), generators }));
    }
    Ok(chains)
}

/// `--seed`, or else the one that a generator or the file names, or else a new one.
pub fn seed(file: &ModelFile, text: Option<&str>, context: &Context) -> Result<u64> {
    let graph = if let ModelFile::Program(program) = file { Graph::of(program) } else { None };
    let Some(graph) = graph.filter(|_| context.seed.is_none()) else { return Ok(context.seed()) };
    let mut generators = chains(graph, text)?.into_iter().flat_map(|chain| chain.generators);
    Ok(generators.find_map(|each| each.seed).or(graph.seed).unwrap_or_else(|| context.seed()))
}

/// Unless `is_bounded`, it refuses a generator that has no end.
pub fn task<'m>(
    machine: &'m Machine,
    text: Option<&str>,
    seed: u64,
    is_bounded: bool,
    context: &Context,
) -> Result<Task<'m>> {
    let graph = Graph::of(machine.program()).expect("`machine` has checked it");
    let chains = chains(graph, text)?;
    if !is_bounded && chains.iter().flat_map(|chain| &chain.generators).any(|each| each.stop.is_endless()) {
        return Err(Problem::usage("the stop condition `never` gives a path without an end")
            .help("`sparring test --generator` plays it, with --steps or --time to end the test")
            .help("or name another, such as --generator 'random(length(1000))'"));
    }
    for (at, model) in graph.models.iter().enumerate() {
        let is_led = chains.iter().any(|chain| chain.model.is_none_or(|own| own == at));
        if !is_led && graph.edges.iter().any(|edge| edge.element.model == at) {
            let name = escape_controls(&model.name);
            context
                .warn(&Diagnostic::warning(format!("{name} has no generator, so the path may leave it out")));
        }
    }
    Ok(Task { machine, graph, chains, seed, limit: context.max_states.unwrap_or(MAX_STATES) })
}

/// Tells where a path is not what was asked for.
pub fn comment(outcome: &Outcome, limit: usize, context: &Context) {
    if outcome.was_steered && outcome.missed.is_none() {
        context.note("the random walk got no further, so shortest ways took over");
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
        context.warn(
            &(more > 0).then(|| format!("and {more} more")).into_iter().fold(warning, Diagnostic::help),
        );
    }
}

/// Plays the path of the generator `text`, or else of the file's own.
pub fn strategy<'m>(
    machine: &'m Machine,
    text: Option<&str>,
    conditions: Conditions,
    context: &Context,
) -> Result<LivePath<'m>> {
    let task = task(machine, text, context.seed(), conditions.is_bounded, context)?;
    let mut start = None;
    let clock = move || start.get_or_insert_with(Instant::now).elapsed();
    let (strategy, outcome) = LivePath::new(&task, conditions, clock)?;
    comment(&outcome, task.limit, context);
    Ok(strategy)
}
