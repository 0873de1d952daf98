//! `run`, `replay` and `force` shrink and report a failure as `test` does.

use serde_json::json;

use crate::harness::{Folder, count_inputs, strings};

const RING: &str = "input a, b  output x, y
    state S0 { a? then x! -> S1  b? then x! }  state S1 { a? then x! -> S2  b? then x! }
    state S2 { a? then x! -> S3  b? then x! }  state S3 { a? then x! -> S0  b? then y! }";

fn folder() -> Folder {
    Folder::new().with("m.spar", RING).with("wrong.spar", RING.replace("b? then y!", "b? then x!"))
}

#[test]
fn a_replay_shrinks_a_long_trace_once() {
    let log = "?b\n!x\n?a\n!x\n".repeat(3) + "?b\n!y\n";
    let folder = folder().with("long.log", log);
    let replay = |options: &str| folder.json(&format!("replay m.spar {options} --against wrong.spar"), 1);
    let shrunk = replay("long.log --out out");
    assert_eq!((count_inputs(&shrunk["trace"]), &shrunk["files"]), (4, &json!(["out/shrunk.jsonl"])));
    assert!(folder.read("out/junit.xml").contains("shrunk: from 14 events to 8"));
    for options in ["long.log --no-shrink", "long.log --times 2"] {
        assert_eq!(count_inputs(&replay(options)["trace"]), 7);
    }
    let again = folder.run("replay out/shrunk.jsonl --against wrong.spar").exits(1);
    assert!(!again.out.contains("shrunk:") && !folder.path("sparring-out").exists(), "{again:?}");
}

#[test]
fn a_saved_test_is_shrunk_and_its_counts_are_those_of_the_test() {
    let folder = folder();
    folder.run("generate m.spar --out tests.json").exits(0);
    let run =
        |options: &str| folder.json(&format!("run tests.json --against wrong.spar --seed 1 {options}"), 1);
    let (whole, shrunk) = (run("--no-shrink"), run("--out out"));
    assert!(count_inputs(&whole["trace"]) > 4, "{whole}");
    assert_eq!((count_inputs(&shrunk["trace"]), &shrunk["inputs"]), (4, &whole["inputs"]));
    folder.run(&format!("judge m.spar {}", strings(&shrunk["files"])[0])).exits(1).says("!x");
}

#[test]
fn a_saved_test_waits_as_long_as_its_model_says() {
    let slow = "while read line; do sleep 1; echo done; done";
    let model = "input go  output done within 3s  state S { go? then done! }";
    let folder = Folder::new().with("m.spar", model).with("slow.sh", slow);
    folder.run("generate m.spar --out tests.json").exits(0);
    folder.run("run tests.json --run 'sh slow.sh'").exits(0);
}

#[test]
fn a_schedule_loses_the_steps_that_its_failure_does_not_need() {
    let model = "output tick, set, get(n: int)  var flag = 0
        process Idler { state S { tick! } }
        process Writer { state S { set! { flag = 1 } -> Done }  state Done {} }
        process Reader { state S { get!(flag) -> Done }  state Done {} }";
    // The reader never sees the flag. Left alone, the idler goes first.
    let program = r#"thread() {
            exec 3<>/dev/tcp/${SPARRING_SCHEDULER/:/\/}; name=$1; shift
            for event; do echo "turn $name" >&3; read go <&3; echo "took $event" >&3; done
        }
        thread Idler tick tick tick tick &
        sleep 0.1; thread Writer set &
        sleep 0.1; thread Reader 'get(0)' & wait"#;
    let folder = Folder::new().with("m.spar", model).with("p.sh", program);
    let force =
        |options: &str| folder.json(&format!("force m.spar --run 'bash p.sh' --patience 5s {options}"), 1);
    assert_eq!(strings(&force("--no-shrink")["trace"]).len(), 6);
    assert_eq!(force("--out out --shrink-time 2min")["trace"], json!(["!set", "!get(0)"]));
    assert_eq!(force("--replay out/failure.jsonl --times 3")["reproduces"], json!({ "failed": 3, "of": 3 }));
}

#[test]
fn no_report_replaces_a_file_that_its_command_reads() {
    let folder = folder().with("result.json", "?a\n!x\n");
    let commands = [
        "force m.spar --run true --replay result.json",
        "force m.spar --run true --obligations result.json",
        "force m.spar --run true --obligations junit.xml",
        "replay m.spar result.json --against m.spar",
        "judge m.spar result.json",
        "run result.json --against m.spar",
        "test m.spar --tests result.json --against m.spar",
    ];
    for command in commands {
        folder.run(&format!("{command} --out .")).exits(2).says("--out would replace");
        assert_eq!(folder.read("result.json"), "?a\n!x\n");
    }
}
