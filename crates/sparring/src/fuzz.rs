//! The way in for `cargo fuzz`, to the readers that are private to this crate.

use std::io::sink;
use std::path::Path;

use clap::{CommandFactory, Parser};
use sparring_frontends::lang::{Machine, compile};
use sparring_model::{Direction, Model};

use crate::cli::Cli;
use crate::obligations::Ledger;
use crate::outcome::Result;
use crate::spread::merge::Part;
use crate::suite::{self, Saved};
use crate::{project, trace, words};

const MODEL: &str = "input click, put(n: int)  output popup, got(text: str)  state S { click? }";

fn tests(path: &Path, cli: &Cli) -> Result<()> {
    let saved = Saved::read(path)?;
    match &saved {
        Saved::Explicit(file) => {
            drop((file.write(&mut sink()), suite::dot::write(&file.saved, &mut sink())));
            drop(suite::strategy::of(&file.saved, 1_000));
        }
        Saved::Symbolic(file) => {
            drop((file.write(&mut sink()), suite::dot::write_symbolic(file, &mut sink())))
        }
    }
    saved.check_settings(&cli.common)?;
    suite::manual::sheets(&saved, &cli.common).map(drop)
}

/// Gives one file to each reader.
pub fn read(path: &Path) {
    thread_local! {
        static FIXED: (Cli, Machine) = (
            Cli::parse_from(["sparring", "check", "m", "--solver", "none", "--max-states", "1000"]),
            compile(Path::new("m"), MODEL.to_owned()).and_then(|own| Machine::new(own.into(), &[])).expect("it is valid"),
        );
    }
    FIXED.with(|(cli, model)| {
        let alphabet = model.alphabet();
        let words = words::read(path, |text| alphabet.parse(Direction::Input, text));
        let is_json = std::fs::read(path).is_ok_and(|bytes| bytes.starts_with(b"{"));
        let limits = sparring_engine::finite::Limits { states: 9, values: 9 };
        let results = [
            tests(path, cli),
            suite::strategy::read(path, &sparring_engine::finite::Finite::nearest(model, limits).automaton)
                .map(drop),
            trace::Header::read(path).and_then(|_| trace::load(path, alphabet)).map(drop),
            Ledger::read(Some(path)).map(drop),
            Part::read(path).map(drop),
            words.and_then(|mut words| words.try_for_each(|word| word.map(drop))).map_err(Into::into),
            if is_json {
                Ok(())
            } else {
                project::complete(path, Cli::command(), &["sparring".into(), "test".into()]).map(drop)
            },
        ];
        results.into_iter().filter_map(Result::err).for_each(|problem| drop(problem.error().render(false)));
    });
}
