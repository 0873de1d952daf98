//! `sparring test`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use sparring_engine::Verdict;
use sparring_engine::strategy::Strategy;
use sparring_frontends::load::ModelFile;
use sparring_generators::Conditions;
use sparring_model::diagnostic::count;
use sparring_model::{Event, Model};

use super::goal::GoalOptions;
use super::system::System;
use super::tactics::{Bout, Play};
use crate::cli::{Common, positive_duration};
use crate::outcome::{Result, Status};
use crate::report::failure::Diagnosis;
use crate::report::findings::Findings;
use crate::report::page::scribe::Scribe;
use crate::report::progress::ProgressLine;
use crate::report::{self, labelled};
use crate::runner::Session;
use crate::runner::campaign::{Campaign, Ended, RUN_LENGTH, Stops};
use crate::shrink::{Failure, Shrunk, shrink};
use crate::spread::{self, Stamp};
use crate::trace::{self, Archive, Header};

#[derive(Args, Debug)]
#[command(
    mut_group("GoalOptions", |group| group.conflicts_with_all(["cover", "faults", "tests"])),
    after_help = "Without --steps, --time or --coverage, the test rules out the single faults of a finite model, covers what it can, and goes on racing until it has seen 2000 events or run for 10 s.

Examples:
  sparring test model.spar --run 'python3 system.py'
  sparring test pubsub.spar --tcp 127.0.0.1:6379 --steps 100000
  sparring test spec.dot --against impl.dot --coverage 100
  sparring test popup.spar --run ./page --goal Advert"
)]
pub struct Options {
    /// A .spar, .aut, .dot or .kiss2 file, a use-case table, or a GraphWalker model
    pub model: PathBuf,
    /// Stop after this many events, silences included
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    steps: Option<u64>,
    /// Stop after this long, and wait for what is owed; shrinking a failure has --shrink-time besides
    #[arg(long, value_name = "TIME", value_parser = positive_duration)]
    time: Option<Duration>,
    /// Stop once this share of the criterion is covered, or the rest cannot be reached
    #[arg(long, value_name = "PERCENT", value_parser = percent, conflicts_with = "GoalOptions")]
    coverage: Option<f64>,
    #[command(flatten)]
    play: Play,
    /// Play the path of a GraphWalker generator, such as 'weighted_random(length(500))' [default: the model's own]
    #[arg(long, value_name = "TEXT", conflicts_with_all = ["GoalOptions", "cover", "strategy", "faults", "tests"])]
    generator: Option<Option<String>>,
    /// Reset after this many events at the latest
    #[arg(long, value_name = "N", default_value_t = RUN_LENGTH, value_parser = clap::value_parser!(u32).range(2..))]
    run_length: u32,
    /// Report a failure as it happened
    #[arg(long)]
    no_shrink: bool,
    /// How long shrinking may take
    #[arg(long, value_name = "TIME", default_value = "20s", value_parser = positive_duration)]
    shrink_time: Duration,
    /// Write report.html, junit.xml, result.json and the traces here [default: traces go to a new folder in sparring-out]
    #[arg(long, short, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    goal: GoalOptions,
    #[command(flatten)]
    system: System,
}

fn percent(text: &str) -> Result<f64, String> {
    let percent =
        text.trim_end_matches('%').parse().ok().filter(|percent| *percent > 0.0 && *percent <= 100.0);
    percent.ok_or_else(|| "expected a percentage above 0, up to 100".to_owned())
}

pub fn run(options: &Options, common: &Common) -> Result<Status> {
    let file = options.goal.open(common, &options.model)?;
    let (model, against) = common.bind(&file, options.system.against.as_deref())?;
    let seed = match &options.generator {
        Some(generator) => super::offline::seed(&file, generator.as_deref(), common)?,
        None => common.seed(),
    };
    let common = &Common { seed: Some(seed), ..common.clone() };
    let goal = options.goal.resolve(&file, &*model)?;
    let stops =
        Stops {
            steps: options.steps.map(|steps| steps.div_ceil(common.shard.unwrap_or_default().of.into())),
            time: options.time,
            coverage: options.coverage.or(Some(100.0)
                .filter(|_| options.system.manual && goal.is_none() && options.play.tests.is_none())),
            goal: goal.is_some(),
            script: options.play.tests.is_some() || options.generator.is_some(),
        };
    let text = if let ModelFile::Program(program) = &file { Some(program.text()) } else { None };
    let stamp = Stamp::new(common, &options.model, text, options.play.tests.as_deref())?;
    if let Some(generator) = &options.generator {
        let machine = super::offline::machine(&file, &options.model, common)?;
        let conditions = Conditions {
            is_bounded: stops.steps.is_some() || stops.time.is_some() || options.coverage.is_some(),
            run_length: options.system.can_reset().then_some(options.run_length as usize),
        };
        let mut path = super::offline::strategy(&machine, generator.as_deref(), conditions, common)?;
        return test(options, common, (&file, &*model), against.as_deref(), stops, stamp, &mut path);
    }
    let domain = options.play.domain(&file, &*model, common, stops)?;
    let (can_reset, is_manual) = (options.system.can_reset(), options.system.manual);
    let bout =
        Bout { model: &*model, goal: goal.as_ref(), domain: domain.as_ref(), stops, can_reset, is_manual };
    options.play.with_strategy(bout, common, |model, strategy| {
        test(options, common, (&file, model), against.as_deref(), stops, stamp, strategy)
    })
}

fn test(
    options: &Options,
    common: &Common,
    (file, model): (&ModelFile, &dyn Model),
    against: Option<&dyn Model>,
    stops: Stops,
    stamp: Option<Stamp>,
    strategy: &mut dyn Strategy,
) -> Result<Status> {
    let seed = common.seed();
    let judge = common.judge_with(model, options.play.coverage(model))?;
    let mut session = options.system.session(judge, against, seed)?;
    let run_length = if stops.script { usize::MAX } else { options.run_length as usize };
    let campaign = Campaign { stops, run_length: options.system.can_reset().then_some(run_length) };

    let mut line = ProgressLine::unless(options.system.manual);
    let mut scribe = Scribe::new(options.out.as_deref(), &options.model, options.system.flags());
    let summary = campaign.run(&mut session, strategy, &mut |session, strategy| {
        scribe.note(session);
        let (counts, coverage) = (session.counts, &session.judge.coverage);
        line.update(|| {
            format!(
                "{} events, {} races, {} of {} transitions{}",
                counts.events(),
                counts.races,
                coverage.covered(),
                coverage.total(),
                strategy
                    .faults()
                    .map(|tally| format!(", {}", report::coverage::ruled_out(tally)))
                    .unwrap_or_default()
            )
        });
    });
    let mut summary = summary.map_err(|problem| match session.counts.events() {
        0 => problem,
        events => problem.help(format!("this came after {}, with --seed {seed}", count(events, "event"))),
    })?;
    if allows_anything(file)? {
        summary.note_that_anything_goes();
    }
    scribe.close(&session, strategy, &summary, stops.goal);

    let header = Header { seed: Some(seed), verdict: Some(summary.verdict), ..common.header(&options.model) };
    let mut archive = Archive::new(options.out.as_deref(), &options.model, header, model.alphabet());
    let mut findings = Findings::new(summary, &session, strategy, options.play.criterion(), seed);
    findings.goal = options.goal.text();
    let stamp = stamp.map(|stamp| stamp.with(&session.judge.coverage));
    match findings.summary.ended {
        Ended::Failure => findings.failure = Some(examine(options, &mut session, &mut archive, &mut line)?),
        Ended::Interrupted => archive.save("interrupted.jsonl", &session.records),
        _ if stops.goal => {}
        _ => {
            session.judge.reset()?;
            findings.uncovered = report::coverage::uncovered(&session.judge, strategy);
        }
    }
    let falls_short = !findings.uncovered.is_empty() || findings.summary.verdict == Verdict::Inconclusive;
    findings.notes.extend(
        model
            .capabilities()
            .symbolic
            .and_then(|own| own.solver_hint())
            .filter(|_| falls_short)
            .map(str::to_owned),
    );
    drop((line, session));
    archive.warn_of_earlier();
    findings.files = archive.files;

    let mut result = findings.to_json(model, common.assumption());
    spread::keep(&mut result, stamp, options.out.as_deref());
    if common.json {
        findings.notes.iter().for_each(|note| report::note(labelled("note", note)));
        report::json(&result);
    } else {
        findings.print(model, &options.system.flags());
    }
    scribe.publish(&findings, &result, common);
    Ok(findings.summary.verdict.into())
}

pub fn allows_anything(file: &ModelFile) -> Result<bool> {
    Ok(match file {
        ModelFile::Program(program) => program.allows_anything(),
        _ => file
            .instantiate(&[])?
            .capabilities()
            .automaton
            .map_or(Ok(false), sparring_engine::semantics::allows_anything)?,
    })
}

/// Saves, shrinks and explains the failure that `session` holds. Also gives its original number of events.
fn examine(
    options: &Options,
    session: &mut Session,
    archive: &mut Archive,
    line: &mut ProgressLine,
) -> Result<(Shrunk, Diagnosis, usize)> {
    let original = Failure::of(session);
    let (events, counts) = (original.records.len(), session.counts);
    archive.save("original.jsonl", &original.records);
    let shrunk = if options.no_shrink || options.system.manual || !options.system.can_reset() {
        Shrunk { failure: original, reproduces: None, problem: None }
    } else {
        let mut show = |failure: &Failure| {
            line.show(format!("failed; shrinking from {events} events: {}", failure.records.len()))
        };
        show(&original);
        shrink(session, original, options.shrink_time, &mut show)
    };
    let records = &shrunk.failure.records;
    archive.save("failure.jsonl", records);
    let mut diagnosis = Diagnosis::of(&session.judge, records)?;
    if records.last().is_some_and(|last| last.event == Event::Delta)
        && options.system.against.is_none()
        && !options.system.manual
    {
        diagnosis.hints.push(match counts.outputs {
            0 if options.system.is_child() => {
                "the system has never said anything. Does it flush its output after each line?".to_owned()
            }
            _ => "if the system is just slow here, raise --patience or give the output a `within`".to_owned(),
        });
    }
    if options.system.only_reconnects() && session.counts.resets > 0 && trace::count_inputs(records) <= 1 {
        diagnosis.hints.push("a reset only reconnects. If the server keeps state from one connection to the next,\npass --reset-command, --reset-line or --start".to_owned());
    }
    Ok((shrunk, diagnosis, events))
}
