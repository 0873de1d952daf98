//! Writes a model with its interruptions woven in.

use std::path::PathBuf;

use serde::Serialize;
use sparring_frontends::lang::{self, Form, Listing};
use sparring_frontends::load::ModelFile;
use sparring_io::{Problem, Result};
use sparring_model::model::clock;

use crate::config::destination::Destination;
use crate::context::Context;
use crate::text::dot_string;

#[derive(Debug)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(
    feature = "cli",
    command(after_help = "Examples:
  sparring weave inbox.spar
  sparring weave message.md --to dot | dot -Tsvg > woven.svg")
)]
pub struct Options {
    /// A .spar file or a use-case table
    pub model: PathBuf,
    /// Start each interruption with its own first action, as tests do, and not with Interrupt(intCode)
    #[cfg_attr(feature = "cli", arg(long))]
    pub direct: bool,
    /// The form to write; a drawing has one action on each edge [default: by the file's extension, else spar]
    #[cfg_attr(feature = "cli", arg(long, value_name = "FORM", value_parser = ["spar", "dot"]))]
    pub to: Option<String>,
    #[cfg_attr(feature = "cli", command(flatten))]
    pub out: Destination,
}

#[derive(Serialize)]
pub struct Woven {
    /// With one action on each edge.
    pub states: usize,
    pub edges: usize,
    pub text: String,
}

pub fn run(options: &Options, context: &Context) -> Result<Woven> {
    context.check_out(options.out.path(), [&options.model])?;
    let is_dot = match &options.to {
        Some(form) => form == "dot",
        None => options.out.form(&[("spar", false), ("dot", true), ("gv", true)])?.unwrap_or(false),
    };
    let form = if options.direct { Form::Direct } else { Form::Paper };
    let ModelFile::Program(program) =
        context.open_with(&options.model, &lang::Options { form, ..context.language()? })?
    else {
        return Err(Problem::usage(format!(
            "{} is an automaton, and has no interruptions",
            options.model.display()
        )));
    };
    if program.has_time() {
        return Err(clock::refusal("`weave`").into());
    }
    let listing = program.listing();
    let transitions = || listing.states.iter().flat_map(|(_, transitions)| transitions);
    let edges: usize = transitions().map(|(stages, _)| stages.len()).sum();
    let states = listing.states.len() + edges - transitions().count();
    let text = if is_dot {
        dot(&listing)
    } else {
        format!("// With one action on each edge: {states} states and {edges} edges.\n{}", text(&listing))
    };
    if options.out.path().is_some() || !context.json {
        context.emit(options.out.path(), |out| writeln!(out, "{text}"))?;
    }
    Ok(Woven { states, edges, text })
}

fn text(listing: &Listing) -> String {
    let states = listing.states.iter().map(|(heading, transitions)| {
        let lines: String = transitions
            .iter()
            .map(|(stages, target)| format!("    {} -> {target}\n", stages.join(" then ")))
            .collect();
        format!("\nstate {heading} {{\n{lines}}}")
    });
    listing.declarations.iter().cloned().chain(states).collect::<Vec<_>>().join("\n")
}

fn dot(listing: &Listing) -> String {
    let name = |heading: &str| dot_string(heading.split(' ').next().unwrap_or_default());
    let mut lines = vec![format!(
        "digraph woven {{\n  __start0 [shape=point];\n  __start0 -> {};",
        name(&listing.states[0].0)
    )];
    for (heading, (stages, target)) in listing
        .states
        .iter()
        .flat_map(|(heading, transitions)| transitions.iter().map(move |each| (heading, each)))
    {
        let mut from = name(heading);
        for (at, stage) in stages.iter().enumerate() {
            let is_last = at + 1 == stages.len();
            let to = if is_last { name(target) } else { lines.len().to_string() };
            lines.extend((!is_last).then(|| format!("  {to} [shape=circle, label=\"\", width=0.2];")));
            lines.push(format!("  {from} -> {to} [label={}];", dot_string(stage)));
            from = to;
        }
    }
    lines.join("\n") + "\n}"
}
