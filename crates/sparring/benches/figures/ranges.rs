//! How the time to generate and to plan depends on the range of the data.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use sparring_frontends::lang::{Machine, Options, compile_alone, stg};
use sparring_model::model::Symbolic;
use sparring_model::plan::{Aim, Found};
use sparring_model::{Chooser, Model};

use crate::heading;

/// The best of 200, in microseconds.
fn time(mut work: impl FnMut()) -> f64 {
    let once = |_| {
        let start = Instant::now();
        work();
        1e6 * start.elapsed().as_secs_f64()
    };
    (0..200).map(once).fold(f64::MAX, f64::min)
}

pub fn run(_corpus: &Path) {
    heading(&["range", "generating, µs", "planning, µs", "both, against the first row"]);
    let mut first = None;
    for range in ["0..=200000", "0..=200000000", "0..=200000000000000", "int"] {
        let opens = "7 * x + 5 * y == 1199976 && 10 * x + 7 * y == 1699967";
        let text = format!(
            "input a(n: {range}), b(n: {range}), go  output open, closed  var x = 0  var y = 0
             state A {{ a?(n) {{ x = n }} -> B }}  state B {{ b?(n) {{ y = n }} -> C }}
             state C {{ go? if {opens} then open! -> A  go? if !({opens}) then closed! -> A }}
             purpose Open {{ state S {{ open! -> accept }} }}"
        );
        let compile = |purpose| {
            compile_alone(Path::new("lock.spar"), text.clone(), &Options { purpose, ..Options::default() })
                .expect("it is valid")
        };
        let (plain, machine) = (
            compile(None),
            Machine::new(Arc::new(compile(Some("Open".to_owned()))), &[]).expect("it is valid"),
        );
        let generating = time(|| assert!(matches!(stg::generate(&plain, "Open"), Ok(Some(_)))));
        let planning = time(|| {
            assert!(matches!(
                machine.plan(&machine.initial(), Aim::States(None), &[], &mut Chooser::new(0, 1, 1)),
                Found::Path(_)
            ))
        });
        println!(
            "| `{range}` | {generating:.0} | {planning:.0} | {:.2} |",
            (generating + planning) / *first.get_or_insert(generating + planning)
        );
    }
}
