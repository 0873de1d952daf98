//! The words that need no fault domain.

use sparring_engine::fsm::{Fsm, checking, identify};
use sparring_io::{Problem, Result};

use super::{Derived, Kind, Options, Response, save, spell, state};
use crate::context::Context;

pub fn run(options: &Options, context: &Context, fsm: &Fsm) -> Result<Derived> {
    let all = || vec![fsm.states().collect()];
    let (kind, outcome) = match (options.kind, &options.states[..]) {
        (Kind::Separating, [a, b]) => {
            ("separating", identify::separating(fsm, state(fsm, a)?, state(fsm, b)?)?)
        }
        (Kind::Separating, _) | (_, [_, ..]) => {
            return Err(Problem::usage("--kind separating goes with two --states"));
        }
        (Kind::Checking, _) => ("checking", checking::sequence(fsm)?),
        (Kind::Synchronising, _) => ("synchronising", identify::converging(fsm, all(), false)?),
        (Kind::Homing, _) => ("homing", identify::converging(fsm, all(), true)?),
        (Kind::Distinguishing, _) => ("distinguishing", identify::distinguishing(fsm)?),
        (Kind::Adaptive, _) => match identify::adaptive(fsm)? {
            Ok(words) => {
                save(options, context, fsm, &words)?;
                let states = fsm.states().zip(&words).map(|(first, word)| response(fsm, first, word));
                return Ok(Derived::Adaptive { kind: "adaptive", states: states.collect() });
            }
            Err(reason) => ("adaptive", Err(reason)),
        },
    };
    let word = outcome.as_ref().ok();
    word.map(|word| save(options, context, fsm, std::slice::from_ref(word))).transpose()?;
    Ok(Derived::Preset {
        kind,
        sequence: word.map(|word| spell(fsm, word)),
        is_saved: options.out.is_some(),
        misses_start: word
            .is_some_and(|word| options.kind == Kind::Checking && !checking::checks_start(fsm, word)),
        reason: outcome.err(),
    })
}

fn response(fsm: &Fsm, first: u32, word: &[u32]) -> Response {
    let steps = word.iter().scan(first, |at, input| fsm.step(*at, *input).inspect(|step| *at = step.target));
    Response {
        state: fsm.names[first as usize].clone(),
        inputs: spell(fsm, word),
        outputs: steps.map(|step| fsm.outputs[step.output as usize].clone()).collect(),
    }
}
