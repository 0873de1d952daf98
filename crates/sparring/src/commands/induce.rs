//! `sparring induce`.

use std::path::{Path, PathBuf};

use clap::Args;
use indexmap::IndexSet;
use serde_json::json;
use sparring_engine::Verdict;
use sparring_engine::induction::{Induction, Selection};
use sparring_model::diagnostic::count;
use sparring_model::log::{self, Entry};
use sparring_model::text::Lines;
use sparring_model::{Alphabet, Model};

use crate::cli::Common;
use crate::obligations::{self, Ledger, Observed};
use crate::outcome::{Result, Status};
use crate::report::failure::Diagnosis;
use crate::report::{self, labelled};
use crate::trace::Header;

const SHOWN: usize = 20;

#[derive(Args, Debug)]
#[command(after_help = "Example:
  sparring induce model.spar logs/*.log --cover pairs --obligations obligations.json")]
pub struct Options {
    model: PathBuf,
    /// Observed runs, one event a line; `reset` separates two in one file, and `-` is standard input
    #[arg(value_name = "LOG", required_unless_present = "obligations")]
    logs: Vec<PathBuf>,
    #[command(flatten)]
    wanted: obligations::Options,
}

/// The runs of a log, each with the line of each event.
fn read(path: &Path, alphabet: &Alphabet) -> Result<Vec<(Observed, Vec<usize>)>> {
    let mut lines = if path == Path::new("-") {
        Lines::new("<stdin>", std::io::stdin().lock())?
    } else {
        Lines::open(path)?
    };
    let (mut runs, mut command) = (vec![(Vec::new(), Vec::new())], None);
    while let Some(line) = lines.next_line()? {
        match (log::parse_line(alphabet, &line)?, runs.last_mut()) {
            (Some(Entry::Event(event)), Some((events, numbers))) => {
                events.push(alphabet.event_text(&event));
                numbers.push(line.number);
            }
            (Some(Entry::Reset), Some((events, _))) if !events.is_empty() => runs.push(Default::default()),
            (Some(Entry::Header(object)), _) => command = Header::from_object(object, &line)?.command,
            _ => {}
        }
    }
    let name = |numbers: &[usize]| {
        numbers
            .first()
            .filter(|_| runs.len() > 1)
            .map_or(lines.name().to_owned(), |first| format!("{}:{first}", lines.name()))
    };
    let names: Vec<String> = runs.iter().map(|(_, numbers)| name(numbers)).collect();
    Ok(runs
        .into_iter()
        .zip(names)
        .map(|((events, numbers), name)| {
            (Observed { forced: false, name, command: command.clone(), events }, numbers)
        })
        .collect())
}

/// The names of the outputs in `runs`.
pub fn actions(runs: &[Observed]) -> Vec<String> {
    let names = runs
        .iter()
        .flat_map(|run| &run.events)
        .filter_map(|event| event.strip_prefix('!')?.split('(').next());
    names.collect::<IndexSet<&str>>().into_iter().map(str::to_owned).collect()
}

/// Reports a run that the model does not allow. False if there is none.
fn is_wrong(
    model: &dyn Model,
    run: &Observed,
    lines: &[usize],
    file: &Path,
    common: &Common,
) -> Result<bool> {
    let (mut judge, events) = (common.judge(model)?, obligations::events(model.alphabet(), &run.events)?);
    let Some(at) = judge.observe_all(&events)?.filter(|_| judge.verdict() == Verdict::Fail) else {
        return Ok(false);
    };
    let diagnosis = Diagnosis::settled(&mut judge, &events[at])?;
    if common.json {
        report::json(
            &json!({ "verdict": Verdict::Fail, "file": file, "line": lines[at], "explanation": diagnosis.to_json(), "obligations": [] }),
        );
    } else {
        report::say(format_args!(
            "{}  {}:{}: {}\n\n{}",
            report::verdict(Verdict::Fail),
            file.display(),
            lines[at],
            diagnosis.headline,
            diagnosis.details().trim_end()
        ));
    }
    Ok(true)
}

pub fn run(options: &Options, common: &Common) -> Result<Status> {
    let file = common.open(&options.model)?;
    let (plain, _) = common.bind(&file, None)?;
    let mut ledger = Ledger::read(options.wanted.obligations.as_deref())?;
    let mut new = Vec::new();
    for path in &options.logs {
        new.extend(read(path, plain.alphabet())?.into_iter().map(|(run, lines)| (run, lines, path)));
    }
    ledger.runs = ledger
        .runs
        .into_iter()
        .chain(new.iter().map(|(run, ..)| run.clone()))
        .collect::<IndexSet<_>>()
        .into_iter()
        .collect();
    let hides = plain.capabilities().composition.is_some_and(|all| !all.hidden.is_empty());
    let model = if hides { common.load_revealing(&options.model, actions(&ledger.runs))? } else { plain };
    for (run, lines, path) in &new {
        if is_wrong(&*model, run, lines, path, common)? {
            return Ok(Status::Fail);
        }
    }
    let mut induction = Induction::new(&*model, common.limits().states)?;
    for run in &ledger.runs {
        let length = induction.observe(&obligations::events(model.alphabet(), &run.events)?)?;
        if let Some(event) = run.events.get(length) {
            report::note(labelled(
                "note",
                &format!(
                    "{} only counts for its first {}: in that order, the model has no {event} next",
                    run.name,
                    count(length, "event")
                ),
            ));
        }
    }
    let induced =
        induction.induce(options.wanted.selection().unwrap_or(Selection::All), &Default::default())?;
    let discharged = ledger.discharged(&mut induction)?;
    ledger.obligations =
        induced.obligations.iter().map(|obligation| ledger.describe(&induction, obligation)).collect();
    options.wanted.obligations.iter().try_for_each(|path| ledger.write(path))?;
    if induction.paths.is_sampled {
        report::note(labelled(
            "note",
            "some outputs have too many values to list, so only a few of those are obligations",
        ));
    }
    if common.json {
        report::json(
            &json!({ "obligations": ledger.obligations, "runs": ledger.runs.len(), "discharged": discharged, "coverage": options.wanted.coverage(&induced) }),
        );
        return Ok(Status::Done);
    }
    let certain = ledger.obligations.iter().filter(|each| each.certain).count();
    report::say(format_args!(
        "{} from {}; {certain} certain\n",
        count(ledger.obligations.len(), "obligation"),
        count(ledger.runs.len(), "run")
    ));
    let rows = ledger.obligations.iter().take(SHOWN).map(|each| {
        let kind = if each.reordering {
            "reordering"
        } else if each.certain {
            "certain"
        } else {
            "possible"
        };
        vec![each.gain.to_string(), kind.to_owned(), each.run.clone(), each.text()]
    });
    if !ledger.obligations.is_empty() {
        let heading = ["gain", "kind", "run", "what never happened"].map(str::to_owned).to_vec();
        let more = ledger
            .obligations
            .len()
            .checked_sub(SHOWN + 1)
            .map(|more| format!("  and {} more, which --json lists\n", more + 1));
        report::say(
            report::columns(&[heading].into_iter().chain(rows).collect::<Vec<_>>())
                + &more.unwrap_or_default(),
        );
    }
    report::say(labelled(
        "covered",
        &format!(
            "{}; with these obligations, {}",
            count(induced.covered, options.wanted.noun()),
            induced.potential
        ),
    ));
    (discharged > 0).then(|| {
        report::say(labelled(
            "discharged",
            &format!("{} that the file held", count(discharged, "obligation")),
        ))
    });
    Ok(Status::Done)
}
