//! Writes a graph as a model: a state for each vertex, and a transition for each edge.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use sparring_model::diagnostic::{Diagnostic, Place, Result};
use sparring_model::model::Model;
use sparring_model::types::Type;
use sparring_model::value::Value;

use super::code::{Code, Parsed};
use super::names::Names;
use super::states::States;
use super::{Graph, Link, Script, Variable, counters, script, settings, starts};
use crate::lang::translation::Translation;
use crate::lang::{self, Machine};

/// The inputs or the outputs, by the text that stands for each on the wire.
#[derive(Default)]
struct Actions {
    names: Names,
    known: IndexMap<String, (String, Place)>,
}

impl Actions {
    fn name(&mut self, text: &str, place: &Place) -> String {
        let entry = self.known.entry(text.to_owned());
        entry.or_insert_with(|| (self.names.fresh(text), place.clone())).0.clone()
    }

    fn declare(self, keyword: &str) -> impl Iterator<Item = (String, Place)> {
        self.known.into_iter().map(move |(text, (name, place))| {
            let template = text.replace('{', "{{").replace('}', "}}").replace(char::is_control, " ") + "\n";
            let wire = if text == name { String::new() } else { format!(" as {template:?}") };
            (format!("{keyword} {name}{wire}"), place)
        })
    }
}

/// The scripts in `.spar`.
struct Scripts {
    /// By edge.
    guards: Vec<Option<String>>,
    edges: Vec<Vec<String>>,
    /// By vertex.
    vertices: Vec<Vec<String>>,
    declarations: Vec<(String, Place)>,
    variables: Vec<Variable>,
    /// The names of the settings that were used.
    settings: Vec<String>,
}

#[derive(Clone, Copy)]
enum Owner {
    Setting,
    Model,
    Vertex(usize),
    Edge(usize),
    Guard(usize),
}

fn literal(value: &Value) -> String {
    match value {
        Value::Str(text) => format!("{text:?}"),
        Value::List(items) => format!("[{}]", items.iter().map(literal).collect::<Vec<_>>().join(", ")),
        _ => value.to_string(),
    }
}

/// The variables after the statements `setup`, which a model of one step works out.
fn initial_values(code: &Code, setup: &[String]) -> Result<Vec<String>> {
    let blank = |ty: &Type| match ty {
        Type::Bool => "false",
        Type::Str => "\"\"",
        Type::List(_) => "[]",
        _ => "0",
    };
    let declare = |(own, ty): (&Variable, &Type)| format!("var {}: {ty} = {}\n", own.identifier, blank(ty));
    let variables: String = code.variables.iter().zip(&code.types).map(declare).collect();
    let text = format!("{variables}state Setup {{ tau {{ {} }} }}", setup.join("; "));
    let machine = Machine::new(Arc::new(lang::compile(Path::new(""), text)?), &[])?;
    let mut steps = Vec::new();
    machine.internal(&machine.initial(), &mut steps)?;
    Ok(steps.iter().flat_map(|step| step.target.variables.values()).map(literal).collect())
}

fn scripts(
    graph: &Graph,
    caps_counters: bool,
    settings: &[(String, String)],
    names: &mut Names,
) -> Result<Scripts> {
    let mut all: Vec<(Owner, usize, &Script)> = Vec::new();
    for (at, model) in graph.models.iter().enumerate() {
        all.extend(model.actions.iter().map(|script| (Owner::Model, at, script)));
    }
    for (at, element) in graph.vertices.iter().map(|vertex| &vertex.element).enumerate() {
        all.extend(element.actions.iter().map(|script| (Owner::Vertex(at), element.model, script)));
    }
    for (at, edge) in graph.edges.iter().enumerate() {
        all.extend(edge.element.actions.iter().map(|script| (Owner::Edge(at), edge.element.model, script)));
    }
    // An action that cannot be read leaves a variable without a type, so the guards' errors come last.
    for (at, edge) in graph.edges.iter().enumerate() {
        all.extend(edge.guard.iter().map(|script| (Owner::Guard(at), edge.element.model, script)));
    }
    let parsed = all.iter().map(|(owner, model, script)| {
        Ok(Parsed { script, model: *model, node: script::parse(script, matches!(owner, Owner::Guard(_)))? })
    });
    let mut parsed = parsed.collect::<Result<Vec<_>>>()?;
    let given = settings::given(graph, &mut parsed, settings);
    for each in &given {
        all.push((Owner::Setting, each.model, &each.script));
        parsed.push(each.parse()?);
    }
    let mut code = Code::new(&mut parsed, |variables| {
        let mut uses: FxHashMap<&str, usize> = FxHashMap::default();
        variables.iter().for_each(|each| *uses.entry(&each.name).or_default() += 1);
        let call = |Variable { model, name, .. }: &Variable| match model.filter(|_| uses[name.as_str()] > 1) {
            Some(model) => names.fresh(&format!("{}_{name}", graph.models[model].name)),
            None => names.fresh(name),
        };
        variables.iter().map(call).collect()
    });
    if caps_counters {
        code.caps = counters::caps(&parsed, &code.types);
    }
    let (mut guards, mut setup, mut set) = (vec![None; graph.edges.len()], Vec::new(), Vec::new());
    let mut edges = vec![Vec::new(); graph.edges.len()];
    let mut vertices = vec![Vec::new(); graph.vertices.len()];
    for ((owner, ..), parsed) in all.iter().zip(&parsed) {
        let actions = match *owner {
            Owner::Guard(at) => {
                guards[at] = Some(code.guard(parsed)?);
                continue;
            }
            Owner::Setting => &mut set,
            Owner::Model => &mut setup,
            Owner::Vertex(at) => &mut vertices[at],
            Owner::Edge(at) => &mut edges[at],
        };
        actions.extend(Some(code.action(parsed)?).filter(|text| !text.is_empty()));
    }
    // A model's actions can read a setting, but do not overrule it.
    let mut setup = [&set[..], &setup, &set].concat();
    setup.extend(graph.starts[0].vertex.iter().flat_map(|first| vertices[*first].clone()));
    let place = all.first().map_or(&graph.models[0].place, |(.., script)| &script.place);
    let values = initial_values(&code, &setup).map_err(|error| {
        Diagnostic::error(format!("the actions before the start fail: {}", error.summary())).at(place.clone())
    })?;
    let declarations = (code.variables.iter().zip(&code.types).zip(values))
        .map(|((own, ty), value)| (format!("var {}: {ty} = {value}", own.identifier), place.clone()))
        .collect();
    let settings = given.iter().map(|each| each.setting.clone()).collect();
    Ok(Scripts { guards, edges, vertices, declarations, variables: code.variables, settings })
}

/// Takes out the blocked elements, and the edges of blocked vertices.
fn unblock(graph: &mut Graph) {
    let (mut kept, mut moved) = (0, Vec::new());
    for element in graph.vertices.iter().map(|vertex| &vertex.element) {
        moved.push((!element.is_blocked).then_some(kept));
        kept += usize::from(!element.is_blocked);
        graph.blocked.extend(element.is_blocked.then(|| element.title().to_owned()));
    }
    graph.vertices.retain(|vertex| !vertex.element.is_blocked);
    graph.edges.retain_mut(|edge| match (edge.source.map(|source| moved[source]), moved[edge.target]) {
        (source @ (None | Some(Some(_))), Some(target)) if !edge.element.is_blocked => {
            (edge.source, edge.target) = (source.flatten(), target);
            true
        }
        _ => {
            graph.blocked.push(edge.element.title().to_owned());
            false
        }
    });
}

pub fn translate(
    mut graph: Graph,
    caps_counters: bool,
    settings: &[(String, String)],
    mut warnings: Vec<Diagnostic>,
) -> Result<Translation> {
    unblock(&mut graph);
    graph.starts = starts::find(&graph, &mut warnings)?;
    let mut variable_names = Names::default();
    let scripts = scripts(&graph, caps_counters, settings, &mut variable_names)?;
    let mut states =
        States::new(&mut graph, |vertex| !scripts.vertices[vertex].is_empty(), &mut variable_names);
    for at in 0..graph.starts.len() {
        let (key, start) = (graph.origin(&graph.starts[at]), &mut graph.starts[at]);
        (start.state, start.mark) = (states.name(key).to_owned(), states.mark(key).to_owned());
    }

    let origin = &graph.models[graph.starts[0].model];
    let (mut text, mut places, mut links) = (String::new(), Vec::new(), Vec::new());
    let mut write = |line: &str, place: &Place| {
        places.push(place.clone());
        text.extend([line, "\n"]);
        text.len() - line.len() - 1
    };
    write(&format!("model {}", Names::default().fresh(&origin.name)), &origin.place);
    let own = states.variable.iter().map(|name| (format!("var {name} = \"\""), origin.place.clone()));
    for (line, place) in scripts.declarations.iter().cloned().chain(own) {
        write(&line, &place);
    }
    let (mut inputs, mut outputs) = (Actions::default(), Actions::default());
    for (key, own) in std::mem::take(&mut states.links) {
        let place = key.map_or(&origin.place, |vertex| &graph.vertices[vertex].element.place);
        write(&format!("state {} {{", states.name(key)), place);
        let mut unnamed = Names::default();
        for link in own {
            let (vertex, target) = (&graph.vertices[link.target].element, graph.key(Some(link.target)));
            let edge = link.edge.map(|edge| &graph.edges[edge].element);
            let place = &edge.unwrap_or(vertex).place;
            let name = edge.map(|edge| edge.name.clone()).filter(|name| !name.is_empty());
            let name = name.unwrap_or_else(|| unnamed.fresh(&format!("to_{}", states.titles[&target])));
            let input = inputs.name(&name, place);
            let mut guard = Vec::from_iter(states.guard(&graph, &link));
            guard.extend(link.edge.and_then(|edge| scripts.guards[edge].clone()));
            let mut body = link.edge.map_or(Vec::new(), |edge| scripts.edges[edge].clone());
            body.extend(scripts.vertices[link.target].clone());
            body.extend(states.update(&graph, &link));
            let mut line = format!("    {input}?");
            line.extend((!guard.is_empty()).then(|| format!(" if {}", guard.join(" && "))));
            line.extend((!body.is_empty()).then(|| format!(" {{ {} }}", body.join("; "))));
            if !vertex.name.is_empty() {
                line += &format!(" then {}!", outputs.name(&vertex.name, &vertex.place));
            }
            links.push(Link { offset: write(&format!("{line} -> {}", states.name(target)), place), ..link });
        }
        write("}", place);
    }
    for (line, place) in inputs.declare("input").chain(outputs.declare("output")) {
        write(&line, &place);
    }
    let (variables, settings, start_variable) = (scripts.variables, scripts.settings, states.variable);
    let graph = Graph { links, variables, settings, start_variable, ..graph };
    Ok(Translation { text, places, warnings, origin: Some(Box::new(graph)) })
}
