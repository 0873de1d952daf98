//! `sparring run`.

mod page;

use std::path::PathBuf;

use clap::Args;
use indexmap::IndexMap;
use serde_json::json;
use sparring_engine::goal::{self, Goal};
use sparring_engine::strategy::Timing;
use sparring_engine::testcase::{Execution, SymbolicExecution};
use sparring_engine::{Assumption, Verdict};
use sparring_frontends::lang::Machine;
use sparring_frontends::load::ModelFile;
use sparring_model::diagnostic::count;
use sparring_model::{Alphabet, Direction, Model};

use super::system::System;
use crate::cli::Common;
use crate::interrupt;
use crate::outcome::{Problem, Result, Status};
use crate::report::actions::ActionCounts;
use crate::report::failure::{Diagnosis, table};
use crate::report::page::story::Story;
use crate::report::progress::ProgressLine;
use crate::report::{self, labelled, quote};
use crate::runner::campaign::NO_INPUT;
use crate::runner::{Cause, Counts, Progress, Session};
use crate::shrink::Failure;
use crate::spread::{self, Stamp};
use crate::suite::{Saved, SuiteFile, SymbolicFile};
use crate::trace::{self, Archive, Header};

const SHOWN: usize = 20;
const TRIES: u32 = 5;

#[derive(Args, Debug)]
#[command(after_help = "Example:
  sparring run suite.json --tcp 127.0.0.1:1883")]
pub struct Options {
    /// A file that `sparring generate` wrote
    pub file: PathBuf,
    /// Run only the tests with these numbers, from 1
    #[arg(long, value_name = "N[,N…]", value_delimiter = ',')]
    only: Vec<usize>,
    /// How often to run a test while it is inconclusive [default: 5, and 1 with --manual]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    tries: Option<u32>,
    /// Go on after a test has failed
    #[arg(long)]
    keep_going: bool,
    /// Write report.html, junit.xml, result.json and failing traces here [default: traces go to a new folder in sparring-out]
    #[arg(long, short, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    system: System,
}

struct Outcome {
    number: usize,
    name: String,
    verdict: Verdict,
    tries: u32,
    /// Why it is inconclusive.
    reason: Option<String>,
    /// Of the last try.
    trace: Vec<String>,
    failure: Option<(Failure, Diagnosis)>,
    /// Of the failure, for a report.
    story: Option<Story>,
    counts: Counts,
    actions: ActionCounts,
    /// Whether it has ended with something owed.
    has_debt: bool,
    seconds: f64,
}

/// What one try comes to.
enum Try {
    Ended(Verdict),
    /// Inconclusive for this reason, whatever the system does.
    Hopeless(String),
}

pub fn run(options: &Options, common: &Common) -> Result<Status> {
    let common = &Common { seed: Some(common.seed()), ..common.clone() };
    match Saved::read(&options.file)? {
        Saved::Explicit(file) => explicit(options, common, &file),
        Saved::Symbolic(file) => symbolic(
            options,
            &common.or_saved(&Header { set: file.set.clone(), ..Header::default() })?,
            &file,
        ),
    }
}

fn explicit(options: &Options, common: &Common, file: &SuiteFile) -> Result<Status> {
    let SuiteFile { saved, set, model } = file;
    if options.system.against.is_none() {
        file.check_settings(common)?;
    }
    let against = options.system.load_against(common)?;
    let goal = Goal::States(Some(saved.goal.clone().unwrap_or_default()));
    let oracle = goal.watch(&saved.oracle)?;
    let mut session = options.system.session(common.judge(&oracle)?, against.as_deref(), common.seed())?;
    let header =
        Header { model: model.as_ref().map(PathBuf::from), set: set.clone(), ..common.header(&options.file) };
    run_all(options, common, saved.suite.tests.len(), oracle.alphabet(), header, |number| {
        let test = &saved.suite.tests[number - 1];
        repeat(options, &mut session, number, &test.name, |session, tries| {
            // A test may hope to win a race or to lose it.
            let timing = if tries % 2 == 1 { Timing::Now } else { Timing::AtOutput };
            let mut execution = Execution::new(saved, test.start, common.assumption(), timing);
            Ok(Try::Ended(match session.play(&mut execution)? {
                Progress::Failed if !is_excused(common, saved.assumption, session)? => Verdict::Fail,
                Progress::Finished if execution.has_passed(&session.judge) => Verdict::Pass,
                _ => Verdict::Inconclusive,
            }))
        })
    })
}

fn symbolic(options: &Options, common: &Common, file: &SymbolicFile) -> Result<Status> {
    let first = ModelFile::Program(file.programs(0, &options.file, common)?.0);
    let (model, against) = common.bind(&first, options.system.against.as_deref())?;
    let header = Header { model: file.model.as_ref().map(PathBuf::from), ..common.header(&options.file) };
    run_all(options, common, file.tests.len(), model.alphabet(), header, |number| {
        let (oracle, case) = file.programs(number - 1, &options.file, common)?;
        let (oracle, case) = (Machine::new(oracle, &common.set)?, Machine::new(case, &common.set)?);
        let (accepted, pass) =
            (Goal::States(None), Goal::States(Some(vec![file.tests[number - 1].1.locations.len() as u32])));
        let (oracle, watched) = (accepted.watch(&oracle)?, pass.watch(&case)?);
        let mut session =
            options.system.session(common.judge(&oracle)?, against.as_deref(), common.seed())?;
        repeat(options, &mut session, number, &file.tests[number - 1].0, |session, tries| {
            let mut execution = SymbolicExecution::new(
                common.judge(&watched)?,
                &pass,
                common.seed().wrapping_add(tries.into()),
            );
            Ok(match session.play(&mut execution)? {
                Progress::Failed => Try::Ended(Verdict::Fail),
                Progress::Finished if goal::is_reached(&session.judge) => Try::Ended(Verdict::Pass),
                _ => {
                    let is_hopeless = execution.is_hopeless();
                    // A search that a signal has cut short says nothing about the test.
                    interrupt::check()?;
                    is_hopeless.map_or(Try::Ended(Verdict::Inconclusive), |is_proved| {
                        Try::Hopeless(no_path(is_proved, &case, common))
                    })
                }
            })
        })
    })
}

fn no_path(is_proved: bool, case: &Machine, common: &Common) -> String {
    let settings: IndexMap<_, _> = common.set.iter().map(|(name, value)| (name, value)).collect();
    let settings: Vec<String> = settings.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let with = if settings.is_empty() { String::new() } else { format!(" with {}", settings.join(", ")) };
    if is_proved {
        return format!("the test has no path to Pass{with}, so no input was sent");
    }
    let hint = case
        .capabilities()
        .symbolic
        .and_then(|own| own.solver_hint())
        .map(|hint| format!("; {hint}"))
        .unwrap_or_default();
    format!("no path to Pass was found{with}, though none is ruled out, so no input was sent{hint}")
}

/// Runs a test while `once` finds it inconclusive.
fn repeat(
    options: &Options,
    session: &mut Session,
    number: usize,
    name: &str,
    mut once: impl FnMut(&mut Session, u32) -> Result<Try>,
) -> Result<Outcome> {
    let most = if options.system.can_reset() {
        options.tries.unwrap_or(if options.system.manual { 1 } else { TRIES })
    } else {
        1
    };
    let (mut verdict, mut tries, mut hopeless) = (Verdict::Inconclusive, 0, None);
    let (start, mut has_debt) = (std::time::Instant::now(), false);
    while verdict == Verdict::Inconclusive && hopeless.is_none() && !has_debt && tries < most {
        tries += 1;
        match once(session, tries)? {
            Try::Ended(ended) => verdict = ended,
            Try::Hopeless(reason) => hopeless = Some(reason),
        }
        has_debt = matches!(session.cause, Some(Cause::Owed(_)));
    }
    let failure = match verdict {
        Verdict::Fail => Some((Failure::of(session), Diagnosis::of(&session.judge, &session.records)?)),
        _ => None,
    };
    let trace = trace::texts(session.judge.model().alphabet(), &session.records);
    let reason = hopeless.or_else(|| {
        let last = trace[trace.len().saturating_sub(6)..].join(" ");
        (verdict == Verdict::Inconclusive).then(|| match &session.cause {
            Some(cause) => cause.text(),
            None => {
                format!("the system took another way in {tries} of {tries} tries; the last ended in {last}")
            }
        })
    });
    let actions = ActionCounts::new(session.judge.model().alphabet(), &session.action_counts);
    session.action_counts.fill(0);
    Ok(Outcome {
        actions,
        has_debt,
        seconds: start.elapsed().as_secs_f64(),
        story: options
            .out
            .as_ref()
            .and(failure.as_ref())
            .and_then(|_| Story::of(&session.judge, &session.records, true)),
        reason,
        number,
        name: name.to_owned(),
        verdict,
        tries,
        trace,
        failure,
        counts: std::mem::take(&mut session.counts),
    })
}

fn run_all(
    options: &Options,
    common: &Common,
    tests: usize,
    alphabet: &Alphabet,
    header: Header,
    mut execute: impl FnMut(usize) -> Result<Outcome>,
) -> Result<Status> {
    if let Some(number) = options.only.iter().find(|number| !(1..=tests).contains(number)) {
        return Err(Problem::usage(format!("--only {number}: the file has {}", count(tests, "test"))));
    }
    let share = common.shard.unwrap_or_default();
    let chosen = (1..=tests).filter(|number| options.only.is_empty() || options.only.contains(number));
    let chosen: Vec<usize> = chosen.skip(share.index as usize).step_by(share.of as usize).collect();
    let stamp = Stamp::new(common, &options.file, None, None)?;
    if chosen.len() > 1 && !options.system.can_reset() {
        return Err(Problem::usage("each test needs a reset").help("choose one with --only"));
    }
    let (mut outcomes, mut line, seed) =
        (Vec::new(), ProgressLine::unless(options.system.manual), common.seed());
    for &number in &chosen {
        line.update(|| format!("test {number} of {tests}"));
        match execute(number) {
            Err(Problem::Interrupted) => break,
            outcome => outcomes.push(outcome?),
        }
        if !options.keep_going && outcomes.last().is_some_and(|last| last.verdict == Verdict::Fail) {
            break;
        }
    }
    drop(line);
    let total = |part: fn(&Counts) -> u64| outcomes.iter().map(|outcome| part(&outcome.counts)).sum::<u64>();
    let tally = |verdict: Verdict| outcomes.iter().filter(|outcome| outcome.verdict == verdict).count();
    let [passed, failed, inconclusive] = [Verdict::Pass, Verdict::Fail, Verdict::Inconclusive].map(tally);
    let mut actions = ActionCounts::default();
    outcomes.iter().for_each(|outcome| actions.add(&outcome.actions));
    let has_inputs = alphabet.directed(Direction::Input).next().is_some();
    let debts = outcomes.iter().filter(|outcome| outcome.has_debt).count();
    let shortfall = match () {
        () if failed > 0 => None,
        () if debts > 0 => Some(format!("{} ended with something owed", count(debts, "test"))),
        () => (passed > 0 && has_inputs && total(|counts| counts.inputs) == 0).then(|| NO_INPUT.to_owned()),
    };
    let verdict = match (passed, failed) {
        (_, 1..) => Verdict::Fail,
        _ if shortfall.is_some() => Verdict::Inconclusive,
        (1.., _) if outcomes.len() == chosen.len() => Verdict::Pass,
        // There are more shards than tests.
        _ if chosen.is_empty() && tests > 0 => Verdict::Pass,
        _ => Verdict::Inconclusive,
    };
    let header = Header { seed: Some(seed), verdict: Some(verdict), ..header };
    let mut archive = Archive::new(options.out.as_deref(), &options.file, header, alphabet);
    let failures = || outcomes.iter().filter_map(|outcome| Some((outcome, outcome.failure.as_ref()?)));
    failures().for_each(|(outcome, (failure, _))| {
        archive.save(&format!("test-{}.jsonl", outcome.number), &failure.records)
    });

    archive.warn_of_earlier();

    let each = outcomes.iter().map(|outcome| {
            let explanation = outcome.failure.as_ref().map(|(_, diagnosis)| diagnosis.to_json());
            json!({ "number": outcome.number, "name": outcome.name, "verdict": outcome.verdict, "tries": outcome.tries, "reason": outcome.reason, "trace": outcome.trace, "explanation": explanation })
        });
    let mut result = json!({
            "verdict": verdict,
            "seed": seed,
            "passed": passed,
            "failed": failed,
            "inconclusive": inconclusive,
"not_run": chosen.len() - outcomes.len(),
            "inputs": total(|counts| counts.inputs),
            "outputs": total(|counts| counts.outputs),
            "resets": outcomes.iter().map(|outcome| outcome.tries).sum::<u32>().saturating_sub(1),
            "races": total(|counts| counts.races),
            "actions": actions,
            "debts": debts,
            "reason": shortfall,
            "trace": failures().next().map(|(outcome, _)| &outcome.trace),
            "tests": each.collect::<Vec<_>>(),
            "files": archive.files, });
    spread::keep(&mut result, stamp, options.out.as_deref());
    if common.json {
        report::json(&result);
        page::publish(options, common, verdict, &result, &chosen, outcomes);
        return Ok(verdict.into());
    }
    for outcome in outcomes.iter().filter(|outcome| outcome.verdict != Verdict::Pass).take(SHOWN) {
        report::say(format_args!(
            "{}  test {}: {}",
            report::verdict(outcome.verdict),
            outcome.number,
            outcome.name
        ));
        let Some((failure, diagnosis)) = &outcome.failure else {
            outcome.reason.iter().for_each(|reason| report::say(format_args!("  {reason}\n")));
            continue;
        };
        report::say(format_args!(
            "  {}\n\n{}\n{}",
            diagnosis.headline,
            table(alphabet, &failure.records, true),
            diagnosis.details()
        ));
        failure.remarks.iter().for_each(|remark| report::say(labelled("system", remark)));
        report::say(labelled("again", &again(options, common, outcome.number)) + "\n");
    }
    let skipped = chosen.len() - outcomes.len();
    let skipped = if skipped > 0 { format!(", {skipped} not run") } else { String::new() };
    report::say(format_args!(
        "{}  {passed} passed, {failed} failed, {inconclusive} inconclusive{skipped}{}",
        report::verdict(verdict),
        shortfall.map(|shortfall| format!("; {shortfall}")).unwrap_or_default()
    ));
    actions.print();
    archive
        .files
        .iter()
        .take(SHOWN)
        .for_each(|path| report::say(labelled("saved", &path.display().to_string())));
    page::publish(options, common, verdict, &result, &chosen, outcomes);
    Ok(verdict.into())
}

/// The command that runs one test again.
fn again(options: &Options, common: &Common, number: usize) -> String {
    format!(
        "sparring run {} --only {} {}",
        quote(&options.file.display().to_string()),
        number,
        common
            .set
            .iter()
            .map(|(name, value)| format!("--set {} ", quote(&format!("{name}={value}"))))
            .collect::<String>()
            + &options.system.flags()
    )
}

/// Unless told what to assume, a run only fails if real channels and the test's own assumption both rule it out.
fn is_excused(common: &Common, own: Assumption, session: &Session) -> Result<bool> {
    if common.assume.is_some() {
        return Ok(false);
    }
    let mut judge = session.judge.fresh(own)?;
    judge.observe_all(trace::events(&session.records))?;
    Ok(judge.verdict() != Verdict::Fail)
}
