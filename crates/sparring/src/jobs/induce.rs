//! Lists the branches and schedules that observed runs never took.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde::Serialize;
use sparring_engine::Verdict;
use sparring_engine::induction::{Induction, Selection};
use sparring_io::Result;
use sparring_model::diagnostic::count;
use sparring_model::log::{self, Entry};
use sparring_model::text::Lines;
use sparring_model::{Alphabet, Model};

use crate::context::{Context, refuse_time};
use crate::findings::Diagnosis;
use crate::saved::obligations::{self, Gains, Ledger, Listed, Observed, actions};
use crate::trace::Header;

#[derive(Debug)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(
    feature = "cli",
    command(after_help = "Example:
  sparring induce model.spar logs/*.log --cover pairs --obligations obligations.json")
)]
pub struct Options {
    pub model: PathBuf,
    /// Observed runs, one event a line; `reset` separates two in one file, and `-` is standard input
    #[cfg_attr(feature = "cli", arg(value_name = "LOG", required_unless_present = "obligations"))]
    pub logs: Vec<PathBuf>,
    #[cfg_attr(feature = "cli", command(flatten))]
    pub wanted: obligations::Options,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Induced {
    /// The model does not allow one of the runs.
    Failed {
        verdict: Verdict,
        file: String,
        line: usize,
        explanation: Box<Diagnosis>,
        obligations: [Listed; 0],
    },
    Obligations {
        obligations: Vec<Listed>,
        runs: usize,
        discharged: usize,
        coverage: Gains,
        /// What the coverage counts.
        #[serde(skip)]
        noun: &'static str,
    },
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

/// The first event of `run` that the model does not allow.
fn failure(model: &dyn Model, run: &Observed, context: &Context) -> Result<Option<(usize, Diagnosis)>> {
    let (mut judge, events) = (context.judge(model)?, obligations::events(model.alphabet(), &run.events)?);
    let wrong = judge.observe_all(&events)?.filter(|_| judge.verdict() == Verdict::Fail);
    wrong.map(|at| Ok((at, Diagnosis::settled(&mut judge, &events[at])?))).transpose()
}

pub fn run(options: &Options, context: &Context) -> Result<Induced> {
    let file = context.open(&options.model)?;
    let (plain, _) = context.bind(&file, None)?;
    refuse_time(&*plain, "`induce`")?;
    let mut ledger = Ledger::read(options.wanted.obligations.as_deref().map(|path| context.reading(path)))?;
    let mut new = Vec::new();
    for path in &options.logs {
        new.extend(
            read(context.reading(path), plain.alphabet())?.into_iter().map(|(run, lines)| (run, lines, path)),
        );
    }
    ledger.runs = ledger
        .runs
        .into_iter()
        .chain(new.iter().map(|(run, ..)| run.clone()))
        .collect::<IndexSet<_>>()
        .into_iter()
        .collect();
    let hides = plain.capabilities().composition.is_some_and(|all| !all.hidden.is_empty());
    let model = if hides { context.load_revealing(&options.model, actions(&ledger.runs))? } else { plain };
    for (run, lines, path) in &new {
        if let Some((at, diagnosis)) = failure(&*model, run, context)? {
            let (file, line, explanation) = (path.display().to_string(), lines[at], diagnosis.into());
            return Ok(Induced::Failed { verdict: Verdict::Fail, file, line, explanation, obligations: [] });
        }
    }
    let mut induction = Induction::new(&*model, context.limits().states)?;
    for run in &ledger.runs {
        let length = induction.observe(&obligations::events(model.alphabet(), &run.events)?)?;
        if let Some(event) = run.events.get(length) {
            let (name, length) = (&run.name, count(length, "event"));
            context.note(&format!(
                "{name} only counts for its first {length}: in that order, the model has no {event} next"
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
        context.note("some outputs have too many values to list, so only a few of those are obligations");
    }
    Ok(Induced::Obligations {
        obligations: ledger.obligations,
        runs: ledger.runs.len(),
        discharged,
        coverage: options.wanted.coverage(&induced),
        noun: options.wanted.noun(),
    })
}
