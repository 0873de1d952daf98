//! The words that need no fault domain.

use clap::ValueEnum;
use serde_json::json;
use sparring_engine::fsm::{Fsm, checking, identify};
use sparring_model::diagnostic::count;

use super::{Kind, Options, save, state};
use crate::cli::commands::report;
use crate::context::Context;
use crate::report::Status;
use sparring_io::{Problem, Result};

pub fn run(options: &Options, context: &Context, fsm: &Fsm) -> Result<Status> {
    let kind = options.kind.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
    let all = || vec![fsm.states().collect()];
    let outcome = match (options.kind, &options.states[..]) {
        (Kind::Separating, [a, b]) => identify::separating(fsm, state(fsm, a)?, state(fsm, b)?)?,
        (Kind::Separating, _) | (_, [_, ..]) => {
            return Err(Problem::usage("--kind separating goes with two --states"));
        }
        (Kind::Checking, _) => checking::sequence(fsm)?,
        (Kind::Synchronising, _) => identify::converging(fsm, all(), false)?,
        (Kind::Homing, _) => identify::converging(fsm, all(), true)?,
        (Kind::Distinguishing, _) => identify::distinguishing(fsm)?,
        (Kind::Adaptive, _) => match identify::adaptive(fsm)? {
            Ok(words) => return adaptive(options, context, fsm, &words),
            Err(reason) => Err(reason),
        },
    };
    outcome.iter().try_for_each(|word| save(options.out.as_deref(), fsm, std::slice::from_ref(word)))?;
    match &outcome {
        _ if context.json => report::json(
            &json!({ "kind": kind, "sequence": outcome.as_ref().ok().map(|word| fsm.spell(word)), "reason": outcome.as_ref().err() }),
        ),
        Ok(word) => {
            options.out.is_none().then(|| report::say(fsm.spell(word).join("\t")));
            report::note(format_args!("a {kind} sequence of {}", count(word.len(), "input")));
        }
        Err(reason) => report::say(format_args!("there is no {kind} sequence: {reason}")),
    }
    if outcome.as_ref().is_ok_and(|word| options.kind == Kind::Checking && !checking::checks_start(fsm, word))
    {
        report::note(report::labelled(
            "note",
            "no word was found that tells the initial state from all others, so a machine that is\nright but for the state that it starts in may pass",
        ));
    }
    Ok(if outcome.is_ok() { Status::Done } else { Status::Inconclusive })
}

/// What it applies in each state, and what that state answers.
fn adaptive(options: &Options, context: &Context, fsm: &Fsm, words: &[Vec<u32>]) -> Result<Status> {
    save(options.out.as_deref(), fsm, words)?;
    let rows = fsm.states().zip(words).map(|(first, word)| {
        let steps =
            word.iter().scan(first, |at, input| fsm.step(*at, *input).inspect(|step| *at = step.target));
        (
            &fsm.names[first as usize],
            fsm.spell(word),
            steps.map(|step| fsm.outputs[step.output as usize].as_str()).collect::<Vec<_>>(),
        )
    });
    if context.json {
        let states: Vec<_> = rows
            .map(|(state, inputs, outputs)| json!({ "state": state, "inputs": inputs, "outputs": outputs }))
            .collect();
        report::json(&json!({ "kind": "adaptive", "states": states }));
    } else {
        let rows = rows.map(|(state, inputs, outputs)| {
            vec![
                state.clone(),
                inputs
                    .iter()
                    .zip(outputs)
                    .map(|(input, output)| format!("{input}/{output}"))
                    .collect::<Vec<_>>()
                    .join(" "),
            ]
        });
        let heading = vec!["first state".to_owned(), "inputs and outputs".to_owned()];
        report::say(report::columns(&[heading].into_iter().chain(rows).collect::<Vec<_>>()).trim_end());
    }
    Ok(Status::Done)
}
