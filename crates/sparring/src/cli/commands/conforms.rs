//! `sparring conforms`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde_json::json;
use sparring_engine::conformance::{self, Relation};
use sparring_engine::{Assumption, Verdict};
use sparring_model::diagnostic::clip;

use crate::cli::commands::report::{self, RED, labelled, quote};
use crate::context::Context;
use crate::report::Status;
use sparring_io::Result;

#[derive(Args, Debug)]
#[command(after_help = "Example:
  sparring conforms learned.dot spec.dot --relation uioco")]
pub struct Options {
    /// The model of the implementation
    implementation: PathBuf,
    /// The model that it should conform to
    specification: PathBuf,
    #[arg(long, value_enum, default_value_t = Kind::Ioco)]
    relation: Kind,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Kind {
    /// After every trace of the specification, it allows each output and silence
    Ioco,
    /// The same, without the traces that give an input which the specification may refuse
    Uioco,
    /// Alternating trace inclusion between the arenas, under --assume [default: nondeterministic]
    Alternating,
}

pub fn run(options: &Options, context: &Context) -> Result<Status> {
    let (implementation, specification) =
        context.load_with(&options.implementation, Some(&options.specification))?;
    let specification = specification.expect("it was asked for");
    crate::context::refuse_cubes(&*specification, "`conforms`")?;
    let assumption = context.assumed().map_or(Assumption::Nondeterministic, Assumption::for_planning);
    let (relation, name) = match options.relation {
        Kind::Ioco => (Relation::Ioco, "ioco".to_owned()),
        Kind::Uioco => (Relation::Uioco, "uioco".to_owned()),
        Kind::Alternating => {
            (Relation::Alternating(assumption), format!("alternating trace inclusion under {assumption}"))
        }
    };
    let found = conformance::check(&*implementation, &*specification, relation, context.limits());
    let found = found.map_err(|error| {
        if !error.is_limit() {
            return error;
        }
        let [own, wanted] =
            [&options.implementation, &options.specification].map(|path| quote(&path.display().to_string()));
        error.help(format!(
            "`sparring test {wanted} --against {own}` lists nothing, and looks for a fault on samples"
        ))
    })?;
    let verdict = if found.is_some() { Verdict::Fail } else { Verdict::Pass };
    if context.json {
        report::json(&json!({
            "conforms": found.is_none(),
            "trace": found.as_ref().map(|found| &found.trace),
            "implementation_state": found.as_ref().map(|found| &found.implementation_state),
            "specification_state": found.as_ref().map(|found| &found.specification_state),
            "allowed": found.as_ref().map(|found| &found.allowed),
        }));
        return Ok(verdict.into());
    }
    let [own, wanted] = [&options.implementation, &options.specification].map(|path| path.display());
    let does = if found.is_some() { "does not conform" } else { "conforms" };
    report::say(format_args!("{}  {own} {does} to {wanted} by {name}", report::verdict(verdict)));
    if let Some(found) = found {
        let (before, wrong) = found.trace.split_at(found.trace.len() - found.wrong);
        let before: String = before.iter().map(|event| format!("  {event}\n")).collect();
        report::say(format_args!("\n{before}  {}  {RED}<- wrong{RED:#}\n", wrong.join(" ")));
        report::say(labelled("implementation", &format!("in state {}", found.implementation_state)));
        let allowed = clip(&found.allowed.join(", "), 400);
        report::say(labelled(
            "specification",
            &format!("in state {}, which allows {allowed}", found.specification_state),
        ));
    }
    Ok(verdict.into())
}
