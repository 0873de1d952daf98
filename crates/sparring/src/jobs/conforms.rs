//! Decides whether one model conforms to another.

use std::path::PathBuf;

use serde::Serialize;
use sparring_engine::Assumption;
use sparring_engine::conformance::{self, Relation};
use sparring_io::Result;

use crate::context::{Context, refuse_cubes, refuse_time};
use crate::text::quote;

#[derive(Debug)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(
    feature = "cli",
    command(after_help = "Example:
  sparring conforms learned.dot spec.dot --relation uioco")
)]
pub struct Options {
    /// The model of the implementation
    pub implementation: PathBuf,
    /// The model that it should conform to
    pub specification: PathBuf,
    #[cfg_attr(feature = "cli", arg(long, value_enum, default_value_t = Kind::Ioco))]
    pub relation: Kind,
}

#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Kind {
    /// After every trace of the specification, it allows each output and silence
    Ioco,
    /// The same, without the traces that give an input which the specification may refuse
    Uioco,
    /// Alternating trace inclusion between the arenas, under --assume [default: nondeterministic]
    Alternating,
}

/// All that is optional belongs to the counterexample.
#[derive(Default, Serialize)]
pub struct Conformance {
    pub conforms: bool,
    pub trace: Option<Vec<String>>,
    pub implementation_state: Option<String>,
    pub specification_state: Option<String>,
    pub allowed: Option<Vec<String>>,
    /// How many of the last events of the trace are the wrong move.
    #[serde(skip)]
    pub wrong: usize,
    #[serde(skip)]
    pub relation: String,
    /// The implementation and the specification.
    #[serde(skip)]
    pub files: [String; 2],
}

pub fn run(options: &Options, context: &Context) -> Result<Conformance> {
    let (implementation, specification) =
        context.load_with(&options.implementation, Some(&options.specification))?;
    refuse_time(&*implementation, "`conforms`")?;
    let specification = specification.expect("it was asked for");
    refuse_cubes(&*specification, "`conforms`")?;
    refuse_time(&*specification, "`conforms`")?;
    let assumption = context.assumed().map_or(Assumption::Nondeterministic, Assumption::for_planning);
    let (relation, name) = match options.relation {
        Kind::Ioco => (Relation::Ioco, "ioco".to_owned()),
        Kind::Uioco => (Relation::Uioco, "uioco".to_owned()),
        Kind::Alternating => {
            (Relation::Alternating(assumption), format!("alternating trace inclusion under {assumption}"))
        }
    };
    let found = conformance::check(&*implementation, &*specification, relation, context.limits());
    let files = [&options.implementation, &options.specification].map(|path| path.display().to_string());
    let found = found.map_err(|error| {
        let [own, wanted] = files.each_ref().map(|file| quote(file));
        let help = format!(
            "`sparring test {wanted} --against {own}` lists nothing, and looks for a fault on samples"
        );
        if error.is_limit() { error.help(help) } else { error }
    })?;
    let result = Conformance { conforms: found.is_none(), relation: name, files, ..Conformance::default() };
    let Some(found) = found else { return Ok(result) };
    Ok(Conformance {
        trace: Some(found.trace),
        implementation_state: Some(found.implementation_state),
        specification_state: Some(found.specification_state),
        allowed: Some(found.allowed),
        wrong: found.wrong,
        ..result
    })
}
