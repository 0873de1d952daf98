//! `sparring generate`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use sparring_engine::finite::Finite;
use sparring_engine::game::{Arena, Scope, Solution};
use sparring_engine::goal::GoalAutomaton;
use sparring_engine::suspension::Suspension;
use sparring_engine::testcase::{self, Builder, SavedSuite, traces};
use sparring_frontends::lang::{self, stg};
use sparring_frontends::load::ModelFile;
use sparring_model::Diagnostic;
use sparring_model::diagnostic::count;

use super::convert::Output;
use super::goal::GoalOptions;
use super::offline::Offline;
use crate::cli::Common;
use crate::outcome::{Problem, Result, Status};
use crate::report::{self, labelled};
use crate::suite::{Saved, SuiteFile, SymbolicFile, strategy};

#[derive(Args, Debug)]
#[command(after_help = "Without a goal, the suite covers every transition.

Examples:
  sparring generate popup.spar --goal Advert --out advert.json
  sparring generate broker.dot --out suite.json
  sparring generate atm.spar --purpose LargeWithdrawal --out test.json
  sparring generate popup.spar --goal Advert --to dot | dot -Tsvg > test.svg
  sparring generate login.graphml --offline
  sparring generate login.json --generator 'random(edge_coverage(100) and length(200))'")]
pub struct Options {
    /// A model; it must be finite, except for --purpose, --interruptions and --offline
    model: PathBuf,
    /// What the suite covers [default: transitions]
    #[arg(long, value_name = "CRITERION", value_parser = ["states", "transitions"], conflicts_with = "GoalOptions")]
    cover: Option<String>,
    /// Make the test cases of the trace-based strategies in this file
    #[arg(long = "from", value_name = "FILE", conflicts_with_all = ["GoalOptions", "cover"])]
    strategy: Option<PathBuf>,
    /// One symbolic test for each interruption and each point where it can start
    #[arg(long, conflicts_with_all = ["GoalOptions", "cover", "strategy"])]
    interruptions: bool,
    /// With --purpose: list the values of a finite model, and play the game's strategy
    #[arg(long, requires = "purpose")]
    explicit: bool,
    /// How many rounds may go otherwise than planned before a test ends as inconclusive
    #[arg(long, value_name = "N", default_value_t = 2)]
    retries: u32,
    #[command(flatten)]
    offline: Offline,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    goal: GoalOptions,
}

pub fn run(options: &Options, common: &Common) -> Result<Status> {
    options.output.out.spare(&[&options.model])?;
    if options.offline.is_chosen() {
        return options.offline.run(&options.model, options.output.out.path(), common);
    }
    let is_symbolic = options.interruptions || options.goal.purpose.is_some() && !options.explicit;
    let (file, left_out) = if is_symbolic { symbolic(options, common)? } else { explicit(options, common)? };
    if !left_out.is_empty() {
        let warning = Diagnostic::warning(format!(
            "no test can reach {}",
            count(left_out.len(), if is_symbolic { "point" } else { "transition" })
        ));
        report::warn(&left_out.iter().take(8).fold(warning, Diagnostic::help));
    }
    let Some(path) = options.output.write(&file, common)? else { return Ok(Status::Done) };
    let (tests, nodes) = match &file {
        Saved::Explicit(file) => (file.saved.suite.tests.len(), file.saved.suite.points.len()),
        Saved::Symbolic(file) => {
            (file.tests.len(), file.tests.iter().map(|(_, test)| test.locations.len() + 3).sum())
        }
    };
    if common.json {
        report::json(&json!({ "file": path, "tests": tests, "nodes": nodes, "left_out": left_out }));
    } else {
        report::say(labelled(
            "saved",
            &format!("{} with {} in {path}", count(tests, "test"), count(nodes, "node")),
        ));
    }
    Ok(Status::Done)
}

/// The tests, and the purposes that can never accept.
fn symbolic(options: &Options, common: &Common) -> Result<(Saved, Vec<String>)> {
    let file = common.open(&options.model)?;
    common.check_settings(&[&file])?;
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
            lang::compile_alone(&options.model, source.clone(), &common.language()?).map_err(Problem::from)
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
    let mut open = common.clone();
    open.set.retain(|(name, _)| program.parameter_names().any(|own| own == name));
    let file = SymbolicFile {
        model: Some(options.model.display().to_string()),
        set: open.header(&options.model).set,
        source,
        tests,
    };
    // What cannot be run again is not saved.
    (0..file.tests.len()).try_for_each(|index| file.programs(index, &options.model, common).map(drop))?;
    Ok((Saved::Symbolic(file), left_out))
}

/// The tests, and the transitions that no play takes.
fn explicit(options: &Options, common: &Common) -> Result<(Saved, Vec<String>)> {
    let file = match options.goal.text() {
        // A goal may ask for any value of a counter.
        Some(_) => options.goal.open(common, &options.model)?,
        None => {
            common.open_with(&options.model, &lang::Options { caps_counters: true, ..common.language()? })?
        }
    };
    let (model, _) = common.bind(&file, None)?;
    crate::cli::refuse_cubes(&*model, "`generate`")?;
    let (model, limits) = (&*model, common.limits());
    let goal = options.goal.resolve(&file, model)?;
    let watched = goal.as_ref().map(|goal| goal.watch(model)).transpose()?;
    let board = match goal.as_ref().zip(watched.as_ref()) {
        Some((goal, watched)) => GoalAutomaton::new(model, watched, goal, limits)?,
        None => GoalAutomaton { finite: Finite::exact(model, limits)?, goals: Vec::new() },
    };
    let strategies =
        options.strategy.as_deref().map(|path| strategy::read(path, &board.finite.automaton)).transpose()?;
    let assumption =
        common.assume.or(strategies.as_ref().and_then(|file| file.assumption)).unwrap_or_default();
    let suspension = Suspension::complete(&board.finite.automaton, limits.states)?;
    let mut builder = Builder::new(Arena::new(&suspension, assumption), limits.states);
    let mut left_out = Vec::new();
    if let Some(name) = options.goal.text() {
        let solution = Solution::new(builder.arena, &board.goal_nodes(&suspension), Scope::Everywhere);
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
        let ids = testcase::cover(&mut builder, &board.finite, by_state, options.retries)?;
        let transitions = ids.into_iter().map(|id| model.structure().transition(id));
        left_out.extend(
            transitions
                .map(|each| format!("{}: {}", model.structure().location_name(each.source), each.text)),
        );
    }
    let saved = SavedSuite::new(builder, &board.finite, goal.is_some().then_some(&board.goals), assumption);
    let file = SuiteFile {
        saved,
        model: Some(options.model.display().to_string()),
        set: common.header(&options.model).set,
    };
    Ok((Saved::Explicit(file.into()), left_out))
}
