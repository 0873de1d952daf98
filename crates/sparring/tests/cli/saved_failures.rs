//! `test` replays the failures of earlier tests first.

use serde_json::{Value, json};

use crate::harness::{Folder, count_inputs, number};

const MODEL: &str = "input add, clear  output sum(n: int)  var sum = 0
    state S { add? if sum < 9 { sum += 1 } then sum!(sum)  clear? { sum = 0 } then sum!(0) }";

/// It stops counting at the number in the file `most`.
const SYSTEM: &str = "read most < most; n=0
    while read line; do [ $line = clear ] && n=0 || [ $n = $most ] || n=$((n + 1)); echo \"sum($n)\"; done";

const TEST: &str = "test m.spar --run 'sh s.sh'";

/// With one saved failure, whose file is given too.
fn failed() -> (Folder, Value, String) {
    let folder = Folder::new().with("m.spar", MODEL).with("s.sh", SYSTEM).with("most", "5\n");
    let first = folder.json(&format!("{TEST} --seed 7"), 1);
    let file = first["saved_failures"]["file"].as_str().unwrap().to_owned();
    (folder, first, file)
}

#[test]
fn a_saved_failure_comes_first_until_it_is_mended() {
    let (folder, first, file) = failed();
    assert!(file.starts_with(".sparring/failures/m-") && folder.read(".sparring/.gitignore") == "*\n");
    for options in ["", "--out out"] {
        let again = folder.json(&format!("{TEST} --steps 4 {options}"), 1);
        assert_eq!(again["saved_failures"], json!({ "replayed": 1, "failed": true, "file": file }));
        assert_eq!(
            (&again["trace"], &again["seed"], &again["inputs"]),
            (&first["trace"], &json!(7), &json!(6))
        );
    }
    assert!(folder.read("out/report.html").contains("an earlier test saved this failure"));
    assert_eq!(count_inputs(&folder.json(&format!("{TEST} --steps 8 --jobs 2"), 1)["trace"]), 6);
    folder.run(&format!("replay {file} --run 'sh s.sh'")).exits(1);

    let folder = folder.with("most", "99\n");
    let mended = folder.json(&format!("{TEST} --steps 4"), 0);
    assert_eq!(mended["saved_failures"], json!({ "replayed": 1, "failed": false, "file": null }));
    assert!(!folder.path(&file).exists());
    // The replay is in no count, and has no say in what the seed gives.
    let mut alone = folder.json(&format!("{TEST} --steps 4 --seed {}", number(&mended["seed"])), 0);
    alone["saved_failures"]["replayed"] = 1.into();
    assert_eq!(alone, mended);
}

#[test]
fn a_seed_a_flag_a_variable_or_another_system_leaves_it_alone() {
    let (folder, _, file) = failed();
    for options in
        ["--seed 1", "--no-saved-failures", "--shard 1/1", "--saved-failures elsewhere", "--reset none"]
    {
        assert_eq!(folder.json(&format!("{TEST} --steps 4 {options}"), 0)["saved_failures"]["replayed"], 0);
    }
    folder.shell(&format!("SPARRING_SAVED_FAILURES=off sparring {TEST} --steps 4"), "").exits(0);
    folder.run("test m.spar --against m.spar --steps 40").exits(0);
    assert!(folder.path(&file).exists());

    std::fs::remove_dir_all(folder.path(".sparring")).unwrap();
    folder.run(&format!("{TEST} --seed 7 --no-saved-failures")).exits(1);
    folder.run(&format!("{TEST} --seed 7 --saved-failures kept")).exits(1);
    assert!(!folder.path(".sparring").exists());
    folder
        .run("test m.spar --run 'sh ./s.sh' --steps 4 --saved-failures kept")
        .exits(1)
        .says("an earlier test");
}

#[test]
fn one_that_is_damaged_or_no_longer_fits_is_no_verdict() {
    let (folder, _, file) = failed();
    let whole = folder.read(&file);
    let damages = [&whole[..whole.len() - 9], "", "\u{0}\u{1}", &whole.replace("?add", "?increase")];
    let folder = damages.into_iter().fold(folder, |folder, damaged| {
        let folder = folder.with(&file, damaged).with(&format!("{file}.mine"), "");
        folder.run(&format!("{TEST} --steps 4")).exits(0).says("is skipped");
        assert!(!folder.path(&file).exists() && folder.path(&format!("{file}.mine")).exists());
        folder
    });
    let folder = folder.with(&file, &whole).with("m.spar", MODEL.replace("sum < 9", "sum < 4"));
    folder.run(&format!("{TEST} --steps 4")).exits(0);
}

#[test]
fn a_folder_that_cannot_be_written_costs_only_a_warning() {
    let (folder, ..) = failed();
    folder.run(&format!("{TEST} --seed 7 --saved-failures most")).exits(1).says("cannot create");
}
