//! `sparring simulate --interactive`: a person gives the inputs, and the model answers.

use std::fmt::Display;
use std::path::Path;
use std::time::Instant;

use sparring_engine::player::{Player, Turn};
use sparring_io::{Problem, Result};
use sparring_model::{Action, Chooser, Direction};

use super::console;
use crate::context::Context;
use crate::text::{BOLD, DIM};

/// The most inputs listed, and the most outputs in a row.
const MOST: usize = 30;

fn say(line: impl Display) -> Result<()> {
    console::print(format_args!("{line}\n"))
}

pub fn play(model: &Path, context: &Context) -> Result<()> {
    let (model, seed) = (context.load(model)?, context.seed());
    let (player, alphabet) = (&mut Player::new(&*model, seed), model.alphabet());
    let mut chooser = Chooser::new(seed, 6, 2);
    say(format_args!(
        "{DIM}Type an input or its number. An empty line waits; `reset` and `quit` do what they say.{DIM:#}"
    ))?;
    let mut began = Instant::now();
    answer(player, false)?;
    loop {
        let mut offers = Vec::new();
        model.offers(player.state(), Direction::Input, &mut chooser, &mut offers)?;
        let mut inputs: Vec<Action> = offers.into_iter().map(|offer| offer.action).collect();
        inputs.sort();
        inputs.dedup();
        say(format_args!("{BOLD}in state{BOLD:#} {}", model.explain().describe(player.state())))?;
        for (input, number) in inputs.iter().zip(1..).take(MOST) {
            say(format_args!("  {number:>2}  {}", alphabet.marked(Direction::Input, input)))?;
        }
        console::print("> ")?;
        let Some(line) = std::io::stdin().lines().next() else { return Ok(()) };
        let line = line.map_err(|error| Problem::usage(format!("cannot read standard input: {error}")))?;
        player.set_time(began.elapsed());
        let numbered =
            line.trim().parse::<usize>().ok().and_then(|number| inputs.get(number.checked_sub(1)?).cloned());
        match (
            alphabet
                .parse(Direction::Input, line.trim().trim_start_matches('?'))
                .or_else(|reason| numbered.ok_or(reason)),
            line.trim(),
        ) {
            (Ok(input), _) if player.take(&input)? => {
                say(alphabet.marked(Direction::Input, &input))?;
                answer(player, false)?;
            }
            (Ok(input), _) => {
                say(format_args!(
                    "this state does not specify {}",
                    alphabet.marked(Direction::Input, &input)
                ))?;
                model
                    .capabilities()
                    .variables
                    .map_or_else(Vec::new, |own| own.objections(player.state(), &input))
                    .iter()
                    .try_for_each(|objection| say(format_args!("  {}", objection.reason)))?;
            }
            (_, "") => answer(player, true)?,
            (_, "reset") => {
                player.reset();
                began = Instant::now();
                answer(player, false)?;
            }
            (_, "quit" | "q") => return Ok(()),
            (Err(reason), _) => say(reason)?,
        }
    }
}

/// Lets the model speak until it listens again. If `waits`, it has a turn even if it listens already.
fn answer(player: &mut Player, waits: bool) -> Result<()> {
    let model = player.model();
    for turn in 0..MOST {
        let is_asked = waits && turn == 0;
        if model.listens(player.state()) && !is_asked {
            break;
        }
        if let Turn::Said(output) = player.turn()? {
            say(model.alphabet().marked(Direction::Output, &output))?;
        } else {
            if is_asked {
                say("delta")?;
                player.rest();
            }
            break;
        }
    }
    Ok(())
}
