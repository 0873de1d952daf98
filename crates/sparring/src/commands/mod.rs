//! One module for each command.

pub mod arena;
pub mod check;
pub mod completions;
pub mod conforms;
pub mod convert;

pub mod domain;
pub mod draw;
pub mod explore;
mod export;
pub mod force;
pub mod generate;

pub mod goal;
pub mod induce;
pub mod init;
mod interactive;
pub mod judge;
pub mod mutate;
mod offline;
pub mod replay;
pub mod run;
pub mod sequence;
pub mod simulate;
pub mod solve;
pub mod suite;
mod system;

pub mod tactics;
pub mod test;
pub mod weave;

use crate::cli::{Cli, Command};
use crate::outcome::{Result, Status};
use crate::report::page::replacing;

pub fn run(Cli { command, common }: Cli) -> Result<Status> {
    match command {
        Command::Init(options) => init::run(&options, &common),
        Command::Check(options) => check::run(&options, &common),
        Command::Test(test) => replacing(test.options.out.as_deref(), "test", &test.options.model, || {
            test.run(&common, test::run)
        }),
        Command::Replay(options) => replay::run(&options, &common),
        Command::Solve(options) => solve::run(&options, &common),
        Command::Arena(options) => arena::run(&options, &common),
        Command::Draw(options) => draw::run(&options, &common),
        Command::Generate(options) => generate::run(&options, &common),
        Command::Run(run) => {
            replacing(run.options.out.as_deref(), "run", &run.options.file, || run.run(&common, run::run))
        }
        Command::Merge(options) => crate::spread::merge::run(&options, &common),
        Command::Completions(options) => completions::run(&options, &common),
        Command::Suite(options) => suite::run(&options, &common),
        Command::Sequence(options) => sequence::run(&options, &common),
        Command::Mutate(options) => mutate::run(&options, &common),
        Command::Explore(options) => explore::run(&options, &common),
        Command::Convert(options) => convert::run(&options, &common),
        Command::Conforms(options) => conforms::run(&options, &common),
        Command::Weave(options) => weave::run(&options, &common),
        Command::Induce(options) => induce::run(&options, &common),
        Command::Force(options) => {
            replacing(options.out.as_deref(), "force", &options.model, || force::run(&options, &common))
        }
        Command::Judge(options) => judge::run(&options, &common),
        Command::Simulate(options) => simulate::run(&options, &common),
    }
}
