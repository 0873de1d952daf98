//! What tells the results of one test's shards from those of another.

use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sparring_engine::coverage::Coverage;
use sparring_io::{Problem, Result};
use sparring_model::TransitionId;

use crate::context::Context;

/// What a shard's result says for `merge`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stamp {
    /// From 1.
    pub index: u32,
    pub of: u32,
    /// Digests of the model with its settings, and of the tests.
    pub model: String,
    pub tests: Option<String>,
    pub covered: Vec<TransitionId>,
    pub transitions: usize,
}

/// Line endings do not count, since a checkout may change them.
fn digest(bytes: &[u8]) -> String {
    let hash = bytes.split(|byte| *byte == b'\r').fold(Sha256::new(), Sha256::chain_update).finalize();
    hash[..12].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// `None` for a pipe, which cannot be read again.
fn digest_file(path: &Path) -> Result<Option<String>> {
    let bytes = path.is_file().then(|| std::fs::read(path)).transpose();
    Ok(bytes
        .map_err(|error| Problem::usage(format!("cannot read {}: {error}", path.display())))?
        .map(|bytes| digest(&bytes)))
}

impl Stamp {
    /// `None` unless this is a shard. `text` is a model with its imports, where it has any.
    pub fn new(
        context: &Context,
        model: &Path,
        text: Option<String>,
        tests: Option<&Path>,
    ) -> Result<Option<Stamp>> {
        let Some(share) = context.shard else { return Ok(None) };
        let settings: std::collections::BTreeMap<_, _> = context.set.iter().cloned().collect();
        let model = digest(
            format!(
                "{:?} {settings:?} {}",
                text.map_or_else(|| digest_file(model), |text| Ok(Some(digest(text.as_bytes()))))?,
                context.assumption()
            )
            .as_bytes(),
        );
        let tests = tests.map(digest_file).transpose()?.flatten();
        Ok(Some(Stamp {
            index: share.index + 1,
            of: share.of,
            model,
            tests,
            covered: Vec::new(),
            transitions: 0,
        }))
    }

    pub fn with(self, coverage: &Coverage) -> Stamp {
        let covered = (0..coverage.total() as TransitionId).filter(|id| coverage.is_covered(*id)).collect();
        Stamp { covered, transitions: coverage.total(), ..self }
    }
}
