//! Judges a log of events.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use serde::Serialize;
use sparring_engine::{Assumption, Verdict};
use sparring_frontends::lang;
use sparring_frontends::load::ModelFile;
use sparring_io::Result;
use sparring_model::log::{self, Entry};
use sparring_model::text::Lines;
use sparring_model::{Diagnostic, Error, Event};

use crate::context::Context;
use crate::findings::{Diagnosis, race_hint, tau_hint};
use crate::trace::Header;

/// How many events before the verdict are shown.
const CONTEXT: usize = 10;
/// A run of up to this many events is judged again for a hint.
const RECALLED: usize = 10_000;
/// The most bytes of a pipe that are held in memory.
const MAX_KEPT: usize = 1 << 30;

#[derive(Debug)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(
    feature = "cli",
    command(after_help = "Examples:
  sparring judge model.spar run.log
  tail -f run.log | sparring judge model.spar -")
)]
pub struct Options {
    /// A model, in any format that `check` reads
    pub model: PathBuf,
    /// One event a line, plain or JSON; `-` is standard input
    #[cfg_attr(feature = "cli", arg(default_value = "-"))]
    pub log: PathBuf,
    /// The hidden actions that the system logs, or `none` [default: those that occur in the log]
    #[cfg_attr(feature = "cli", arg(long, value_name = "ACTION[,ACTION…]", value_delimiter = ','))]
    pub logged: Option<Vec<String>>,
}

#[derive(Serialize)]
pub struct Judged {
    pub verdict: Verdict,
    /// Where the verdict was settled, and by which event.
    pub line: Option<usize>,
    pub event: Option<String>,
    pub events: u64,
    pub explanation: Option<Diagnosis>,
    #[serde(skip)]
    pub log: String,
    #[serde(skip)]
    pub assumption: Assumption,
    /// The last events, each with its line.
    #[serde(skip)]
    pub recent: Vec<(usize, String)>,
}

impl Options {
    /// `kept` is the content of a log that cannot be read twice.
    fn lines<'a>(&self, kept: Option<&'a str>) -> Result<Lines<'a>> {
        let is_stdin = self.log == Path::new("-");
        let name = if is_stdin { "<stdin>".to_owned() } else { self.log.display().to_string() };
        Ok(match kept {
            Some(text) => Lines::new(&name, text.as_bytes())?,
            None if is_stdin => Lines::new(&name, std::io::stdin().lock())?,
            None => Lines::open(&self.log)?,
        })
    }

    /// The hidden actions that are to be checked as outputs. One that a log has at all must be there each time,
    /// since unseen steps could otherwise excuse nearly any order. This may have to read the log into `kept`.
    fn logged_actions(
        &self,
        file: &ModelFile,
        kept: &mut Option<String>,
        context: &Context,
    ) -> Result<Vec<String>> {
        let program = if let ModelFile::Program(program) = file { Some(program) } else { None };
        let hidden: Vec<&str> = (program.iter())
            .flat_map(|own| {
                own.composition()
                    .into_iter()
                    .flat_map(|all| &all.hidden)
                    .map(|id| own.alphabet().signature(*id))
            })
            .map(|signature| signature.name.as_str())
            .collect();
        if let Some(names) = &self.logged {
            if let Some(name) = names.iter().find(|name| *name != "none" && !hidden.contains(&name.as_str()))
            {
                let known = if hidden.is_empty() { "nothing".to_owned() } else { hidden.join(", ") };
                let error = Diagnostic::error(format!("--logged: `{name}` is no hidden action"));
                return Err(error.help(format!("the model hides {known}")).into());
            }
            return Ok(names.clone());
        }
        let Some(alphabet) = program.filter(|_| !hidden.is_empty()).map(|own| own.alphabet()) else {
            return Ok(Vec::new());
        };
        if !self.log.is_file() {
            context.note("the log is read to its end first, for its hidden actions; --logged spares that");
            *kept = Some(self.lines(None)?.into_string(MAX_KEPT)?);
        }
        let (mut lines, mut found) = (self.lines(kept.as_deref())?, Vec::new());
        // A bad line is reported when the judge gets there.
        while let (true, Ok(Some(line))) = (found.len() < hidden.len(), lines.next_line()) {
            if let Ok(Some(Entry::Event(Event::Output(meanings)))) = log::parse_line(alphabet, &line)
                && !meanings[0].is_foreign()
                && let name = &alphabet.signature(meanings[0].id).name
                && hidden.contains(&name.as_str())
                && !found.contains(name)
            {
                found.push(name.clone());
            }
        }
        Ok(found)
    }
}

pub fn run(options: &Options, context: &Context) -> Result<Judged> {
    // A pipe cannot be read twice, so only a file's header can set options.
    let context = &if options.log.is_file() {
        context.or_saved(&Header::read(&options.log)?)?
    } else {
        context.clone()
    };
    let (mut file, mut kept) = (context.open(&options.model)?, None);
    let reveal = options.logged_actions(&file, &mut kept, context)?;
    if !reveal.is_empty() && matches!(file, ModelFile::Program(_)) {
        let program = sparring_frontends::load::compile_file(
            &options.model,
            &lang::Options { reveal, ..context.language()? },
        )?;
        file = ModelFile::Program(program.into());
    }
    let (model, _) = context.bind(&file, None)?;
    let alphabet = model.alphabet();
    let mut lines = options.lines(kept.as_deref())?;
    let mut judge = context.judge(&*model)?;
    // It tells whether a race would explain a failure.
    let mut lenient =
        (context.assumption() != Assumption::Queued).then(|| judge.fresh(Assumption::Queued)).transpose()?;
    let mut recent: VecDeque<(usize, Event)> = VecDeque::new();
    let (mut events, mut run) = (0u64, Some(Vec::new()));
    while let Some(line) = lines.next_line()? {
        let while_judging =
            |error: Error| error.help(format!("this came up at {}:{}", line.file, line.number));
        match log::parse_line(alphabet, &line)? {
            Some(Entry::Event(event)) => {
                events += 1;
                let verdict = judge.observe(&event).map_err(while_judging)?;
                lenient.take_if(|lenient| lenient.observe(&event).is_err());
                run.take_if(|run| run.len() == RECALLED);
                run.iter_mut().for_each(|run| run.push(event.clone()));
                if recent.len() == CONTEXT {
                    recent.pop_front();
                }
                recent.push_back((line.number, event));
                if verdict != Verdict::Pass {
                    break;
                }
            }
            Some(Entry::Reset) => {
                judge.finish().and_then(|_| judge.reset()).map_err(while_judging)?;
                lenient.take_if(|lenient| lenient.reset().is_err());
                recent.clear();
                run = Some(Vec::new());
            }
            Some(Entry::Header(_)) | None => {}
        }
    }

    let verdict = if events == 0 { Verdict::Inconclusive } else { judge.finish()? };
    let settled = recent.back().filter(|_| verdict != Verdict::Pass);
    let mut diagnosis = settled.map(|(_, event)| Diagnosis::settled(&mut judge, event)).transpose()?;
    if let (Some(diagnosis), Verdict::Fail, Some(Verdict::Pass | Verdict::Inconclusive)) =
        (&mut diagnosis, verdict, lenient.map(|lenient| lenient.verdict()))
    {
        diagnosis.hints.push(race_hint(context.assumption()));
    }
    if let (Some(diagnosis), Verdict::Fail, Some(run)) = (&mut diagnosis, verdict, &run) {
        diagnosis.hints.extend(judge.forced_tau(run).as_deref().map(tau_hint));
    }
    Ok(Judged {
        verdict,
        line: settled.map(|(line, _)| *line),
        event: settled.map(|(_, event)| alphabet.event_text(event)),
        events,
        explanation: diagnosis,
        log: lines.name().to_owned(),
        assumption: context.assumption(),
        recent: recent.iter().map(|(line, event)| (*line, alphabet.event_text(event))).collect(),
    })
}
