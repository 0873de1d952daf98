//! `sparring judge`.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;
use sparring_engine::{Assumption, Verdict};
use sparring_frontends::lang;
use sparring_frontends::load::ModelFile;
use sparring_model::diagnostic::{clip, count};
use sparring_model::log::{self, Entry};
use sparring_model::text::Lines;
use sparring_model::{Diagnostic, Error, Event};

use crate::cli::Common;
use crate::outcome::{Result, Status};
use crate::report::failure::{Diagnosis, race_hint, tau_hint};
use crate::report::{self, DIM, RED, labelled};
use crate::trace::Header;

/// How many events before the verdict are shown.
const CONTEXT: usize = 10;
/// A run of up to this many events is judged again for a hint.
const RECALLED: usize = 10_000;
/// The most bytes of a pipe that are held in memory.
const MAX_KEPT: usize = 1 << 30;

#[derive(Args, Debug)]
#[command(after_help = "Examples:
  sparring judge model.spar run.log
  tail -f run.log | sparring judge model.spar -")]
pub struct Options {
    /// A model, in any format that `check` reads
    model: PathBuf,
    /// One event a line, plain or JSON; `-` is standard input
    #[arg(default_value = "-")]
    log: PathBuf,
    /// The hidden actions that the system logs, or `none` [default: those that occur in the log]
    #[arg(long, value_name = "ACTION[,ACTION…]", value_delimiter = ',')]
    logged: Option<Vec<String>>,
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
    fn logged_actions(&self, file: &ModelFile, kept: &mut Option<String>) -> Result<Vec<String>> {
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
            report::note(labelled(
                "note",
                "the log is read to its end first, for its hidden actions; --logged spares that",
            ));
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

pub fn run(options: &Options, common: &Common) -> Result<Status> {
    // A pipe cannot be read twice, so only a file's header can set options.
    let common =
        &if options.log.is_file() { common.or_saved(&Header::read(&options.log)?)? } else { common.clone() };
    let (mut file, mut kept) = (common.open(&options.model)?, None);
    let reveal = options.logged_actions(&file, &mut kept)?;
    if !reveal.is_empty() && matches!(file, ModelFile::Program(_)) {
        let program = sparring_frontends::load::compile_file(
            &options.model,
            &lang::Options { reveal, ..common.language()? },
        )?;
        file = ModelFile::Program(program.into());
    }
    let (model, _) = common.bind(&file, None)?;
    let alphabet = model.alphabet();
    let mut lines = options.lines(kept.as_deref())?;
    let mut judge = common.judge(&*model)?;
    // It tells whether a race would explain a failure.
    let mut lenient =
        (common.assumption() != Assumption::Queued).then(|| judge.fresh(Assumption::Queued)).transpose()?;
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
        diagnosis.hints.push(race_hint(common.assumption()));
    }
    if let (Some(diagnosis), Verdict::Fail, Some(run)) = (&mut diagnosis, verdict, &run) {
        diagnosis.hints.extend(judge.forced_tau(run).as_deref().map(tau_hint));
    }
    let line = settled.map(|(line, _)| *line);
    if common.json {
        let explanation = diagnosis.as_ref().map(Diagnosis::to_json);
        report::json(
            &json!({ "verdict": verdict, "line": line, "event": settled.map(|(_, event)| alphabet.event_text(event)), "events": events, "explanation": explanation }),
        );
    } else if let (Some(diagnosis), Some(line)) = (diagnosis, line) {
        report::say(format_args!(
            "{}  {}:{line}: {}\n",
            report::verdict(verdict),
            lines.name(),
            diagnosis.headline
        ));
        for (number, event) in &recent {
            let mark = if *number == line && verdict == Verdict::Fail {
                format!("  {RED}<- wrong{RED:#}")
            } else {
                String::new()
            };
            let text = sparring_model::wire::escape_controls(&clip(&alphabet.event_text(event), 100));
            report::say(format_args!(
                "  {DIM}{number:>width$}{DIM:#}  {text}{mark}",
                width = line.to_string().len()
            ));
        }
        report::say(format_args!("\n{}", diagnosis.details().trim_end()));
    } else if events == 0 {
        report::say(format_args!(
            "{}  {} has no event, so nothing was judged",
            report::verdict(verdict),
            lines.name()
        ));
    } else {
        report::say(format_args!(
            "{}  the model allows the {} under `{}`",
            report::verdict(verdict),
            count(events, "event"),
            common.assumption()
        ));
    }
    Ok(verdict.into())
}
