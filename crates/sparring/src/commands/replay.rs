//! `sparring replay`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use sparring_engine::Verdict;
use sparring_engine::strategy::script::Ending;

use super::system::System;
use crate::cli::Common;
use crate::outcome::{Problem, Result, Status};
use crate::report::failure::{Diagnosis, table};
use crate::report::{self, labelled};
use crate::runner::campaign::{NO_INPUT, untested};
use crate::runner::{Cause, Progress};
use crate::shrink::{Failure, Replay};
use crate::trace::{self, Header};

#[derive(Args, Debug)]
#[command(
    allow_missing_positional = true,
    after_help = "Example:
  sparring replay sparring-out/model-7/failure.jsonl --run 'python3 system.py'"
)]
pub struct Options {
    /// The model [default: the one that the trace names]
    model: Option<PathBuf>,
    /// A saved trace, or any log of one run
    trace: PathBuf,
    /// How often to run it, since a race may go either way [default: 10 if the trace has one, else 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    times: Option<u32>,
    #[command(flatten)]
    system: System,
}

pub fn run(options: &Options, common: &Common) -> Result<Status> {
    let header = Header::read(&options.trace)?;
    let common = common.or_saved(&header)?;
    let path = options.model.as_ref().or(header.model.as_ref());
    let path = path.ok_or_else(|| {
        Problem::usage("the trace names no model").help("write `sparring replay MODEL TRACE`")
    })?;
    let (model, against) = common.load_with(path, options.system.against.as_deref())?;
    let recorded = trace::load(&options.trace, model.alphabet())?;
    let mut session = options.system.session(common.judge(&*model)?, against.as_deref(), common.seed())?;
    let replay = Replay::of(&session, &recorded)?;
    let usual = if (replay.has_race() || against.is_some()) && !options.system.manual { 10 } else { 1 };
    let times = if options.system.can_reset() { options.times.unwrap_or(usual) } else { 1 };

    let (mut failure, mut failed, mut conclusive, mut runs) = (None, 0, 0, 0);
    let (start, mut debt) = (std::time::Instant::now(), None);
    // Unless told how often, it does not spend long on confirming a failure.
    while runs < times
        && debt.is_none()
        && !(options.times.is_none() && failed > 0 && start.elapsed().as_secs() >= 2)
    {
        session.varies = runs >= 3 && failed == 0;
        let progress = match replay.play(&mut session, &replay.lines, Ending::Silence) {
            Err(_) if failed > 0 => break,
            progress => progress?,
        };
        runs += 1;
        // A run in which an input no longer applied has not repeated the trace.
        let is_whole = trace::count_inputs(&session.records) == replay.lines.len();
        conclusive += u32::from(progress == Progress::Finished && is_whole);
        debt = session.cause.clone().filter(|cause| matches!(cause, Cause::Owed(_)));
        if progress == Progress::Failed {
            failed += 1;
            failure.get_or_insert_with(|| Failure::of(&mut session));
        }
    }
    let reason = match debt {
        _ if failure.is_some() => None,
        Some(debt) => Some(debt.text()),
        None if conclusive == 0 => Some(session.cause.as_ref().map_or_else(
            || "the system took another way, on which the model does not specify these inputs".to_owned(),
            Cause::text,
        )),
        // A saved failure may need no input, as a wrong greeting does.
        None => (untested(&session) && header.verdict != Some(Verdict::Fail)).then(|| NO_INPUT.to_owned()),
    };
    let verdict = match (&failure, &reason) {
        (Some(_), _) => Verdict::Fail,
        (None, Some(_)) => Verdict::Inconclusive,
        (None, None) => Verdict::Pass,
    };
    let diagnosis =
        failure.as_ref().map(|failure| Diagnosis::of(&session.judge, &failure.records)).transpose()?;
    let records = failure.as_ref().map_or(&session.records, |failure| &failure.records);
    if common.json {
        report::json(&json!({
            "verdict": verdict,
            "reason": reason,
            "reproduces": { "failed": failed, "of": runs },
            "trace": trace::texts(model.alphabet(), records),
            "explanation": diagnosis.as_ref().map(Diagnosis::to_json),
        }));
        return Ok(verdict.into());
    }
    let headline = diagnosis.as_ref().map(|own| &own.headline).or(reason.as_ref());
    let headline = headline.map_or("the model allows what the system did", String::as_str);
    report::say(format_args!(
        "{}  {headline}\n\n{}",
        report::verdict(verdict),
        table(model.alphabet(), records, failure.is_some())
    ));
    diagnosis.iter().for_each(|diagnosis| report::say(diagnosis.details()));
    failure
        .iter()
        .flat_map(|failure| &failure.remarks)
        .for_each(|remark| report::say(labelled("system", remark)));
    report::say(labelled("replayed", &format!("reproduces {failed} of {runs}")));
    Ok(verdict.into())
}
