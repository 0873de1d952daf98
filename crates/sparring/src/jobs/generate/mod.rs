//! Writes test cases for a goal, or a suite that covers a model.

pub mod offline;

use std::path::PathBuf;

use serde::Serialize;
use sparring_engine::finite::Finite;
use sparring_engine::game::{Arena, Scope, Solution};
use sparring_engine::goal::GoalAutomaton;
use sparring_engine::suspension::Suspension;
use sparring_engine::testcase::{self, Builder, SavedSuite, traces};
use sparring_frontends::lang::{self, stg};
use sparring_frontends::load::ModelFile;
use sparring_io::{Problem, Result};
use sparring_model::Diagnostic;
use sparring_model::diagnostic::count;

use self::offline::{Offline, OfflinePath};
use super::convert::Output;
use crate::config::GoalOptions;
use crate::context::{Context, refuse_cubes};
use crate::saved::test_cases::{ExplicitFile, Saved, SymbolicFile, strategy};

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
    /// A model; it must be finite, except for --purpose, --interruptions and --offline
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
    /// With --purpose: list the values of a finite model, and play the game's strategy
    #[cfg_attr(feature = "cli", arg(long, requires = "purpose"))]
    pub explicit: bool,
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
    },
    Path(OfflinePath),
}

pub fn run(options: &Options, context: &Context) -> Result<Generated> {
    context.check_out(options.output.out.path(), [&options.model])?;
    if options.offline.is_chosen() {
        return options.offline.run(&options.model, options.output.out.path(), context).map(Generated::Path);
    }
    let is_symbolic = options.interruptions || options.goal.purpose.is_some() && !options.explicit;
    let (file, left_out) =
        if is_symbolic { symbolic(options, context)? } else { explicit(options, context)? };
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
    Ok(Generated::Tests { file: options.output.out.name(), tests, nodes, left_out })
}

/// The tests, and the purposes that can never accept.
fn symbolic(options: &Options, context: &Context) -> Result<(Saved, Vec<String>)> {
    let file = context.open(&options.model)?;
    context.check_settings(&[&file])?;
    let ModelFile::Program(program) = &file else {
        return Err(Problem::usage(format!(
            "{} is an automaton, and has no purposes or interruptions",
            options.model.display()
        )));
    };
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
    Ok((Saved::Symbolic(file), left_out))
}

/// The tests, and the transitions that no play takes.
fn explicit(options: &Options, context: &Context) -> Result<(Saved, Vec<String>)> {
    let file = match options.goal.text() {
        // A goal may ask for any value of a counter.
        Some(_) => options.goal.open(context, &options.model)?,
        None => context
            .open_with(&options.model, &lang::Options { caps_counters: true, ..context.language()? })?,
    };
    let (model, _) = context.bind(&file, None)?;
    refuse_cubes(&*model, "`generate`")?;
    let (model, limits) = (&*model, context.limits());
    let goal = options.goal.resolve(&file, model)?;
    let watched = goal.as_ref().map(|goal| goal.watch(model)).transpose()?;
    let product = match goal.as_ref().zip(watched.as_ref()) {
        Some((goal, watched)) => GoalAutomaton::new(model, watched, goal, limits)?,
        None => GoalAutomaton { finite: Finite::exact(model, limits)?, goals: Vec::new() },
    };
    let strategies = options
        .strategy
        .as_deref()
        .map(|path| strategy::read(context.reading(path), &product.finite.automaton))
        .transpose()?;
    let assumption =
        context.assumed().or(strategies.as_ref().and_then(|file| file.assumption)).unwrap_or_default();
    let suspension = Suspension::complete(&product.finite.automaton, limits.states)?;
    let mut builder = Builder::new(Arena::new(&suspension, assumption), limits.states);
    let mut left_out = Vec::new();
    if let Some(name) = options.goal.text() {
        let solution = Solution::new(builder.arena, &product.goal_nodes(&suspension), Scope::Everywhere);
        if solution.jokers(0).is_none() {
            return Err(Problem::usage(format!("{name} is out of reach, so no test can pass"))
                .help("`sparring solve` says why"));
        }
        testcase::reach(&mut builder, &solution, format!("reach {name}"), options.retries)?;
    } else if let Some(file) = strategies {
        file.strategies
            .into_iter()
            .try_for_each(|(name, strategy)| traces::test_of(&mut builder, name, &strategy))?;
    } else {
        let by_state = options.cover.as_deref() == Some("states");
        let ids = testcase::cover(&mut builder, &product.finite, by_state, options.retries)?;
        let transitions = ids.into_iter().map(|id| model.structure().transition(id));
        left_out.extend(
            transitions
                .map(|each| format!("{}: {}", model.structure().location_name(each.source), each.text)),
        );
    }
    let saved =
        SavedSuite::new(builder, &product.finite, goal.is_some().then_some(&product.goals), assumption);
    let file = ExplicitFile {
        saved,
        model: Some(options.model.display().to_string()),
        set: context.header(&options.model).set,
    };
    Ok((Saved::Explicit(file.into()), left_out))
}
