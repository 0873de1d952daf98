//! `sparring explore`, and the files that it and `convert` run in parallel.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use sparring_engine::explore::{Source, explore, explore_hierarchically};
use sparring_engine::finite::Limits;
use sparring_frontends::lang::Machine;
use sparring_frontends::load::ModelFile;
use sparring_model::{Automaton, Diagnostic};

use crate::cli::Common;
use crate::outcome::{Problem, Result, Status};
use crate::report::exploration::{Exploration, Extent};

/// Without its transitions a state is cheap, so this is far above the limit of the other commands.
const MAX_STATES: usize = 20_000_000;

#[derive(Args, Debug)]
#[command(after_help = "Examples:
  sparring explore examples/philosophers/philosophers.spar
  sparring explore examples/philosophers/philosophers.spar --set n=100 --hierarchical
  sparring explore sender.aut channel.aut receiver.aut")]
pub struct Options {
    /// .spar, .aut or .dot files; several run in parallel, and synchronise on the labels that they share
    #[arg(required = true)]
    models: Vec<PathBuf>,
    /// Compose and reduce one subsystem at a time, and never build the whole product
    #[arg(long)]
    hierarchical: bool,
}

enum Loaded {
    Program(Box<Machine>),
    Automaton(Arc<Automaton>),
}

/// Models in parallel. Their labels need no directions.
pub struct Parallel(Vec<(String, Loaded)>);

impl Parallel {
    pub fn load(paths: &[PathBuf], common: &Common) -> Result<Parallel> {
        let files: Vec<ModelFile> = paths.iter().map(|path| common.open(path)).collect::<Result<_>>()?;
        common.check_settings(&files.iter().collect::<Vec<_>>())?;
        let stems: Vec<_> =
            paths.iter().map(|path| path.file_stem().unwrap_or_default().to_string_lossy()).collect();
        let mut loaded = Vec::new();
        for (index, (file, stem)) in files.into_iter().zip(&stems).enumerate() {
            let is_unique = stems.iter().filter(|other| *other == stem).count() == 1;
            let name = if is_unique { stem.to_string() } else { format!("{stem}#{}", index + 1) };
            loaded.push((
                name,
                match file {
                    ModelFile::Program(program) => {
                        Loaded::Program(Machine::new(program, &common.set)?.into())
                    }
                    ModelFile::Automaton(imported) => Loaded::Automaton(imported.automaton),
                },
            ));
        }
        Ok(Parallel(loaded))
    }

    pub fn sources(&self) -> Vec<(String, Source<'_>)> {
        let sources = self.0.iter().map(|(name, loaded)| match loaded {
            Loaded::Program(machine) => (name.clone(), Source::Program(&**machine)),
            Loaded::Automaton(automaton) => (name.clone(), Source::Automaton(automaton)),
        });
        sources.collect()
    }
}

pub fn run(options: &Options, common: &Common) -> Result<Status> {
    let parallel = Parallel::load(&options.models, common)?;
    let limit = common.max_states.unwrap_or(MAX_STATES);
    let exploration = if options.hierarchical {
        let (findings, subsystems) = explore_hierarchically(&parallel.sources(), common.limits())?;
        Exploration { findings, extent: Extent::Hierarchical(subsystems) }
    } else {
        let (findings, census) = explore(&parallel.sources(), Limits { states: limit, ..common.limits() })?;
        Exploration { findings, extent: Extent::Whole(census) }
    };
    let is_wrong = exploration.findings.deadlocks > 0 || !exploration.findings.broken.is_empty();
    let stop = exploration.census().filter(|census| !census.is_complete()).map(|census| {
        census.excess.clone().unwrap_or_else(|| {
            Diagnostic::error(format!("the system has more than the limit of {limit} states"))
                .help("try --hierarchical, give the variables smaller ranges, or raise --max-states")
        })
    });
    if common.json {
        let mut json = exploration.to_json();
        if let Some(stop) = stop.as_ref().filter(|_| !is_wrong) {
            json["error"] = stop.message.as_str().into();
        }
        crate::report::json(&json);
    } else {
        exploration.print();
    }
    Ok(match stop {
        _ if is_wrong => Status::Fail,
        Some(stop) => {
            crate::report::problem(&Problem::from(stop), false);
            Status::Error
        }
        None => Status::Done,
    })
}
