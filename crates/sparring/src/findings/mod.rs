//! The parts that the results of several jobs share.

mod actions;
mod coverage;
mod curve;
mod failure;
mod notes;
mod requirements;
mod stamp;

use std::path::PathBuf;

pub use actions::ActionCounts;
pub use coverage::{Reason, Share, Uncovered, ruled_out, uncovered};
pub use curve::Curve;
pub use failure::{Diagnosis, Failure, explanation, race_hint, tau_hint};
pub use notes::notes;
pub use requirements::Requirements;
use serde::{Serialize, Serializer};
use sparring_engine::Verdict;
pub use stamp::Stamp;

/// The result of a job that only writes a document.
#[derive(Serialize)]
pub struct Written {
    /// `None` for the host's output.
    pub file: Option<String>,
}

/// A failure stands whatever else falls short.
pub fn verdict(has_failed: bool, falls_short: bool) -> Verdict {
    match (has_failed, falls_short) {
        (true, _) => Verdict::Fail,
        (false, true) => Verdict::Inconclusive,
        (false, false) => Verdict::Pass,
    }
}

/// As they are shown, also where they are no UTF-8.
pub fn paths<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(paths.iter().map(|path| path.display().to_string()))
}
