//! Planted data faults, beside Hypothesis. The systems, their models and the comparison are in `data`.

use std::process::Command;

use crate::{Outcome, Setup};

pub fn run(setup: &Setup) -> Outcome {
    let script = setup.python("data/compare.py", &["hypothesis"])?;
    let mut compare = Command::new(&script[0]);
    compare.args(&script[1..]).args(["--sparring", &setup.program()]);
    compare.args(setup.path("--kept").iter().flat_map(|folder| ["--kept", folder]));
    let status = compare.status().map_err(|error| format!("cannot run {}: {error}", script[0]))?;
    status.success().then_some(()).ok_or(format!("the comparison ended with {status}"))
}
