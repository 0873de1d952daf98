//! One test over several processes or machines: shards, jobs, and merging their results.

pub mod jobs;
pub mod merge;

use std::path::Path;

use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};
use sparring_engine::coverage::{Coverage, Share};
use sparring_model::{Diagnostic, TransitionId};

use crate::cli::Common;
use crate::outcome::{Problem, Result, Status};
use crate::{report, store};

/// A command that can be split.
#[derive(Args, Debug)]
#[group(skip)]
pub struct Spread<T: Args> {
    #[command(flatten)]
    pub options: T,
    /// Do only the I-th of N parts; `sparring merge` joins their results
    #[arg(long, value_name = "I/N", value_parser = shard, help_heading = "Several systems")]
    shard: Option<Share>,
    /// Run N parts side by side, each on a system of its own; {job} in an option stands for its number
    #[arg(long, value_name = "N", conflicts_with_all = ["shard", "manual"], help_heading = "Several systems", value_parser = clap::value_parser!(u32).range(1..=1_024))]
    jobs: Option<u32>,
}

fn shard(text: &str) -> Result<Share, String> {
    let numbers = text
        .split_once('/')
        .and_then(|(index, of)| Some((index.trim().parse::<u32>().ok()?, of.trim().parse::<u32>().ok()?)));
    let share = numbers
        .filter(|(index, of)| (1..=*of).contains(index))
        .map(|(index, of)| Share { index: index - 1, of });
    share.ok_or_else(|| "expected I/N with I from 1 to N, such as 2/4".to_owned())
}

impl<T: Args> Spread<T> {
    pub fn run(&self, common: &Common, run: impl FnOnce(&T, &Common) -> Result<Status>) -> Result<Status> {
        match (self.jobs, self.shard) {
            (Some(jobs), _) => jobs::run(jobs, common),
            // Shards that pick no seed must still agree on one.
            (_, Some(share)) => run(
                &self.options,
                &Common {
                    shard: Some(share),
                    seed: Some(common.seed.unwrap_or(0).wrapping_add(share.index.into())),
                    ..common.clone()
                },
            ),
            _ => run(&self.options, common),
        }
    }
}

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

/// Stamps a shard's result, and writes any result to `out`. A verdict stands even if that fails.
pub fn keep(result: &mut Json, stamp: Option<Stamp>, out: Option<&Path>) {
    stamp.into_iter().for_each(|stamp| result["shard"] = json!(stamp));
    let write = |out: &Path| store::write(&out.join(merge::RESULT), |file| writeln!(file, "{result:#}"));
    if let Some(Err(problem)) = out.map(write) {
        report::warn(&Diagnostic::warning(problem.error().summary()));
    }
}

/// Line endings do not count, since a checkout may change them.
pub fn digest(bytes: &[u8]) -> String {
    let hash = bytes.split(|byte| *byte == b'\r').fold(Sha256::new(), Sha256::chain_update).finalize();
    hash[..12].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// `None` for a pipe, which cannot be read again.
pub fn digest_file(path: &Path) -> Result<Option<String>> {
    let bytes = path.is_file().then(|| std::fs::read(path)).transpose();
    Ok(bytes
        .map_err(|error| Problem::usage(format!("cannot read {}: {error}", path.display())))?
        .map(|bytes| digest(&bytes)))
}

impl Stamp {
    /// `None` unless this is a shard. `text` is a model with its imports, where it has any.
    pub fn new(
        common: &Common,
        model: &Path,
        text: Option<String>,
        tests: Option<&Path>,
    ) -> Result<Option<Stamp>> {
        let Some(share) = common.shard else { return Ok(None) };
        let settings: std::collections::BTreeMap<_, _> = common.set.iter().cloned().collect();
        let model = digest(
            format!(
                "{:?} {settings:?} {}",
                text.map_or_else(|| digest_file(model), |text| Ok(Some(digest(text.as_bytes()))))?,
                common.assumption()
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
