//! Fault domains: the user's own models, or mutants.

use std::path::PathBuf;

use sparring_engine::faults::FaultDomain;
use sparring_frontends::load::{self, ModelFile};
use sparring_frontends::mutants::{self, Kind};
use sparring_io::{Problem, Result};

use crate::context::{Context, Loaded};

/// The mutants of a `.spar` model that a live test keeps, of each kind. Each is compiled before the first input.
const KEPT: usize = 60;

pub struct Domain {
    pub names: Vec<String>,
    pub models: Vec<Loaded>,
    pub kind: FaultDomain,
}

/// Each path is a model, or a folder of them.
pub fn given(paths: &[PathBuf], context: &Context) -> Result<Domain> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let unreadable =
            |error: std::io::Error| Problem::usage(format!("cannot read {}: {error}", path.display()));
        let entries =
            std::fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut inside: Vec<PathBuf> = entries.map_err(unreadable)?;
        inside.retain(|file| load::is_model(file));
        inside.sort();
        if inside.is_empty() {
            return Err(Problem::usage(format!(
                "{} holds no .spar, .aut, .dot or .kiss2 file",
                path.display()
            )));
        }
        files.extend(inside);
    }
    let models =
        files.iter().map(|file| Ok(context.open(file)?.instantiate(&context.set)?)).collect::<Result<_>>()?;
    Ok(Domain {
        names: files.iter().map(|file| file.display().to_string()).collect(),
        models,
        kind: FaultDomain::Given,
    })
}

/// The single faults that a live test keeps.
pub fn mutants(file: &ModelFile, context: &Context) -> Result<Domain> {
    let kinds: Vec<Kind> =
        Kind::ALL.into_iter().filter(|kind| kind.applies_to(file) && *kind != Kind::ExtraState).collect();
    // The shards of a test draw the same mutants, and each keeps its share.
    let share = context.shard.unwrap_or_default();
    let all = drawn(file, &kinds, KEPT, &context.with_seed(context.seed().wrapping_sub(share.index.into())))?;
    let (names, models) = all
        .names
        .into_iter()
        .zip(all.models)
        .enumerate()
        .filter(|(at, _)| share.has(*at))
        .map(|(_, own)| own)
        .unzip();
    Ok(Domain { names, models, kind: all.kind })
}

/// At most `most` of each kind.
pub fn drawn(file: &ModelFile, kinds: &[Kind], most: usize, context: &Context) -> Result<Domain> {
    let samples = mutants::draw(file, kinds, most, context.seed())?;
    let all = samples.iter().flat_map(|sample| &sample.mutants);
    let (names, models) = all
        .filter_map(|mutant| Some((mutant.description.clone(), mutant.instantiate(&context.set).ok()?)))
        .unzip();
    Ok(Domain { names, models, kind: FaultDomain::Mutants })
}
