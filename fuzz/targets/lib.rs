//! What the fuzz targets share. An error is fine; a panic, a hang or a runaway allocation is a finding.

use std::path::PathBuf;

use sparring_engine::finite::{Finite, Limits};
use sparring_engine::races::races;
use sparring_frontends::load::ModelFile;
use sparring_model::{Error, Result};

/// A scratch file with this content.
pub fn file(extension: &str, bytes: &[u8]) -> PathBuf {
    let path = std::env::temp_dir().join(format!("sparring-fuzz-{}.{extension}", std::process::id()));
    std::fs::write(&path, bytes).expect("the folder is writable");
    path
}

/// An error must also be printable, with its place.
pub fn settle<T>(result: Result<T, Error>) -> Option<T> {
    result.inspect_err(|error| drop(error.render(false))).ok()
}

/// Loads a model, and takes a few steps in it.
pub fn model(extension: &str, bytes: &[u8]) {
    let exercise = || -> Result<()> {
        let file = ModelFile::open(&file(extension, bytes), &Default::default())?;
        file.warnings().iter().for_each(|warning| drop(warning.render(false)));
        let model = file.instantiate(&[])?;
        (0..model.structure().transition_count().min(50) as u32)
            .for_each(|id| drop(model.structure().transition(id)));
        races(&Finite::nearest(&*model, Limits { states: 6, values: 8 }), 20).map(drop)
    };
    settle(exercise());
}
