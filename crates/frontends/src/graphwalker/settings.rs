//! The data that GraphWalker's test code gives to the scripts, and that `--set` gives here.

use indexmap::IndexSet;
use sparring_model::diagnostic::{Place, Result};

use super::code::Parsed;
use super::script::{self, Node, Op};
use super::{Graph, Script};

/// An assignment that stands for a setting.
pub struct Given {
    /// The name that the user gave.
    pub setting: String,
    pub model: usize,
    pub script: Script,
}

fn is_literal(node: &Node) -> bool {
    matches!(node.op, Op::Int(_) | Op::Bool(_) | Op::Str(_) | Op::Negate | Op::List | Op::Object(_))
        && node.args.iter().all(is_literal)
}

/// A setting as JavaScript. A text that is no literal is a string.
fn value(text: &str, place: &Place) -> String {
    let parsed = script::parse(&Script { text: text.to_owned(), place: place.clone() }, true);
    // A fraction is left for the parser to refuse.
    let is_fraction = text.contains('.') && text.parse::<f64>().is_ok();
    match is_fraction || parsed.is_ok_and(|node| is_literal(&node)) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'")),
    }
}

/// Makes each call such as `isReady()` or `page.isReady()` a variable, if `is_set` holds for its name.
fn replace_calls(node: &mut Node, is_set: &impl Fn(&str) -> bool) {
    let name = match (&node.op, &node.args[..]) {
        (Op::Function(name), []) => Some(name.clone()),
        (Op::Method(name), [Node { op: Op::Name(owner), .. }]) => Some(format!("{owner}.{name}")),
        _ => None,
    };
    if let Some(name) = name.filter(|name| is_set(name)) {
        (node.op, node.args) = (Op::Name(name), Vec::new());
    }
    node.args.iter_mut().for_each(|arg| replace_calls(arg, is_set));
}

/// The assignments for those of `settings` that name something in `scripts`: as `name`, or as `Model.name`.
pub fn given(graph: &Graph, scripts: &mut [Parsed], settings: &[(String, String)]) -> Vec<Given> {
    let mut given = Vec::new();
    for (setting, text) in settings {
        let meant = |model: usize| {
            let name = setting.trim_end_matches("()");
            let own = name.strip_prefix(&graph.models[model].name).and_then(|rest| rest.strip_prefix('.'));
            own.into_iter().chain([name]).flat_map(|name| [name.to_owned(), format!("global.{name}")])
        };
        let mut targets = IndexSet::new();
        for Parsed { model, node, .. } in scripts.iter_mut() {
            let names: Vec<String> = meant(*model).collect();
            replace_calls(node, &|called| names.iter().any(|name| name == called));
            node.walk(&mut |node| {
                let Op::Name(used) = &node.op else { return };
                let holds = |name: &&String| {
                    used.strip_prefix(*name).is_some_and(|field| field.is_empty() || field.starts_with('.'))
                };
                targets.extend(names.iter().find(holds).map(|name| (*model, name.clone())));
            });
        }
        let place = Place::whole_line("--set", 1, text);
        given.extend(targets.into_iter().map(|(model, name)| {
            let script = Script { text: format!("{name} = {}", value(text, &place)), place: place.clone() };
            Given { setting: setting.clone(), model, script }
        }));
    }
    given
}

impl Given {
    pub fn parse(&self) -> Result<Parsed<'_>> {
        Ok(Parsed { script: &self.script, model: self.model, node: script::parse(&self.script, false)? })
    }
}
