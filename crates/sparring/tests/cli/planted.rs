//! The benchmark of planted data faults runs.

use crate::harness::*;

#[test]
#[ignore = "needs python3"]
fn the_sound_systems_pass_and_a_fault_of_each_is_found() {
    let compare = root().join("crates/sparring/benches/figures/data/compare.py");
    let rows = "sound store/empty counters/narrow orders/empty-note";
    let command =
        format!("python3 -B '{}' --sparring \"$(command -v sparring)\" --seeds 1 {rows}", compare.display());
    Folder::new().shell(&command, "").exits(0).says("Sparring finds 3 of 3 faults");
}
