//! Writes test cases for a goal, or a suite that covers a model.

mod explicit;
pub mod offline;

use std::path::PathBuf;

use serde::Serialize;
use sparring_frontends::lang::{self, stg};
use sparring_frontends::load::ModelFile;
use sparring_io::{Problem, Result};
use sparring_model::Diagnostic;
use sparring_model::diagnostic::count;
use sparring_model::model::clock;

use self::offline::{Offline, OfflinePath};
use super::convert::Output;
use crate::config::GoalOptions;
use crate::context::Context;
use crate::saved::test_cases::{Saved, SymbolicFile};

#[derive(Debug)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(
    feature = "cli",
    command(after_help = "Without a goal, the suite covers every transition.

Examples:
  sparring generate popup.spar --goal Advert --out advert.json
  sparring generate broker.dot --out suite.json
  sparring generate atm.spar --purpose LargeWithdrawal --out test.json
  sparring generate popup.spar --goal Advert --to dot | dot -Tsvg > test.svg
  sparring generate login.graphml --offline
  sparring generate login.json --generator 'random(edge_coverage(100) and length(200))'")
)]
pub struct Options {
    /// A model; of an infinite one, the tests use the states nearest to the initial one
    pub model: PathBuf,
    /// What the suite covers [default: transitions]
    #[cfg_attr(feature = "cli", arg(long, value_name = "CRITERION", value_parser = ["states", "transitions"], conflicts_with = "GoalOptions"))]
    pub cover: Option<String>,
    /// Make the test cases of the trace-based strategies in this file
    #[cfg_attr(feature = "cli", arg(long = "from", value_name = "FILE", conflicts_with_all = ["GoalOptions", "cover"]))]
    pub strategy: Option<PathBuf>,
    /// One symbolic test for each interruption and each point where it can start
    #[cfg_attr(feature = "cli", arg(long, conflicts_with_all = ["GoalOptions", "cover", "strategy"]))]
    pub interruptions: bool,
    /// With --purpose: list the values of the model, and play the game's strategy
    #[cfg_attr(feature = "cli", arg(long, requires = "purpose"))]
    pub explicit: bool,
    /// Write the suite even if a limit keeps it from some transitions
    #[cfg_attr(feature = "cli", arg(long, conflicts_with_all = ["GoalOptions", "strategy", "interruptions"]))]
    pub partial: bool,
    /// How many rounds may go otherwise than planned before a test ends as inconclusive
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", default_value_t = 2))]
    pub retries: u32,
    #[cfg_attr(feature = "cli", command(flatten))]
    pub offline: Offline,
    #[cfg_attr(feature = "cli", command(flatten))]
    pub output: Output,
    #[cfg_attr(feature = "cli", command(flatten))]
    pub goal: GoalOptions,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Generated {
    Tests {
        /// `None` for the host's output.
        file: Option<String>,
        tests: usize,
        nodes: usize,
        left_out: Vec<String>,
        /// With `--partial`: what a limit has kept the tests from.
        unreached: Vec<String>,
    },
    Path(OfflinePath),
}

struct Tests {
    file: Saved,
    /// The transitions that no play takes, or the purposes that can never accept.
    left_out: Vec<String>,
    /// The transitions of which that is not known.
    unreached: Vec<String>,
}

pub fn run(options: &Options, context: &Context) -> Result<Generated> {
    context.check_out(options.output.out.path(), [&options.model])?;
    if options.offline.is_chosen() {
        return options.offline.run(&options.model, options.output.out.path(), context).map(Generated::Path);
    }
    let is_symbolic = options.interruptions || options.goal.purpose.is_some() && !options.explicit;
    let Tests { file, left_out, unreached } =
        if is_symbolic { symbolic(options, context)? } else { explicit::tests(options, context)? };
    if !left_out.is_empty() {
        let warning = Diagnostic::warning(format!(
            "no test can reach {}",
            count(left_out.len(), if is_symbolic { "point" } else { "transition" })
        ));
        context.warn(&left_out.iter().take(8).fold(warning, Diagnostic::help));
    }
    options.output.write(&file, context)?;
    let (tests, nodes) = match &file {
        Saved::Explicit(file) => (file.saved.suite.tests.len(), file.saved.suite.points.len()),
        Saved::Symbolic(file) => {
            (file.tests.len(), file.tests.iter().map(|(_, test)| test.locations.len() + 3).sum())
        }
    };
    Ok(Generated::Tests { file: options.output.out.name(), tests, nodes, left_out, unreached })
}

fn symbolic(options: &Options, context: &Context) -> Result<Tests> {
    let file = context.open(&options.model)?;
    context.check_settings(&[&file])?;
    let ModelFile::Program(program) = &file else {
        return Err(Problem::usage(format!(
            "{} is an automaton, and has no purposes or interruptions",
            options.model.display()
        )));
    };
    if program.has_time() {
        return Err(clock::refusal("`generate`").into());
    }
    let added = if options.interruptions { lang::interruption_purposes(program) } else { Vec::new() };
    let source = [program.text()]
        .into_iter()
        .chain(added.iter().map(|(_, text)| text.clone()))
        .collect::<Vec<_>>()
        .join("\n");
    let extended = options
        .interruptions
        .then(|| {
            lang::compile_alone(&options.model, source.clone(), &context.language()?).map_err(Problem::from)
        })
        .transpose()?;
    let (mut tests, mut left_out) = (Vec::new(), Vec::new());
    for name in options.goal.purpose.iter().chain(added.iter().map(|(name, _)| name)) {
        match stg::generate(extended.as_ref().unwrap_or(program), name)? {
            Some(test) => tests.push((name.clone(), test)),
            None => left_out.push(name.clone()),
        }
    }
    if tests.is_empty() {
        let none = options
            .goal
            .purpose
            .as_ref()
            .map(|name| format!("no path of the model makes {name} accept, so no test can pass"));
        return Err(Problem::usage(
            none.unwrap_or("the model has no interruption that can start and end".to_owned()),
        ));
    }
    // The data of a GraphWalker model is written into the source, and is no parameter there.
    let mut set = context.set.clone();
    set.retain(|(name, _)| program.parameter_names().any(|own| own == name));
    let file = SymbolicFile {
        model: Some(options.model.display().to_string()),
        set: context.with_settings(set).header(&options.model).set,
        source,
        tests,
    };
    // What cannot be run again is not saved.
    (0..file.tests.len()).try_for_each(|index| file.programs(index, &options.model, context).map(drop))?;
    Ok(Tests { file: Saved::Symbolic(file), left_out, unreached: Vec::new() })
}
