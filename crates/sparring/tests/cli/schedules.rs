//! Path induction, and forcing real threads.

use serde_json::{Value, json};

use crate::harness::*;

const TICKETS: &str = "force examples/tickets/tickets.spar --patience 5s --run";
const TRANSFERS: &str = "force examples/transfers/transfers.spar --run";

fn branches(result: &Value) -> Vec<String> {
    let each = result["obligations"].as_array().unwrap().iter();
    let mut all: Vec<String> = each
        .map(|own| format!("{} > {}", strings(&own["prefix"]).join(" "), own["then"].as_str().unwrap()))
        .collect();
    all.sort();
    all
}

const CHOICES: &str =
    "des (0, 7, 4)\n(0, ?a, 1)\n(1, !x, 0)\n(1, !y, 2)\n(1, tau, 3)\n(3, !z, 0)\n(2, !x, 0)\n(2, delta, 2)\n";

#[test]
fn each_branch_that_no_run_took_gets_one_obligation_with_the_shortest_prefix() {
    let folder = Folder::new()
        .with("m.aut", CHOICES)
        .with("1.log", "?a\n!x\n?a\n!x\n")
        .with("2.log", "delta\n?a\n!x\nreset\n?a\n!y\ndelta\n");
    assert_eq!(branches(&folder.json("induce m.aut 1.log", 0)), ["?a > !y", "?a > !z"]);
    let both = folder.json("induce m.aut 2.log 1.log", 0);
    assert_eq!(branches(&both), ["?a !y > !x", "?a > !z"]);
    assert!(
        both["obligations"]
            .as_array()
            .unwrap()
            .iter()
            .all(|own| own["run"] == "2.log:5" && own["certain"] == false)
    );
    let wrong = folder.with("3.log", "?a\n\n!w\n").json("induce m.aut 1.log 3.log", 1);
    assert_eq!([&wrong["file"], &wrong["line"]], [&json!("3.log"), &json!(3)]);
}

#[test]
fn saved_obligations_are_discharged_by_later_runs() {
    let saved = std::fs::read(root().join("crates/sparring/tests/saved/obligations-v1.json")).unwrap();
    let folder = Folder::new().with("m.aut", CHOICES).with("o.json", saved).with("2.log", "?a\n!z\n");
    assert_eq!(branches(&folder.json("induce m.aut --obligations o.json", 0)), ["?a > !y", "?a > !z"]);
    let later = folder.json("induce m.aut 2.log --obligations o.json", 0);
    assert_eq!(
        (branches(&later), number(&later["discharged"]), number(&later["runs"])),
        (vec!["?a > !y".to_owned()], 1, 2)
    );
    let folder = folder.with("o.json", "{\"format\": \"sparring-obligations\", \"version\": 2}");
    folder.run("induce m.aut 2.log --obligations o.json").exits(2).says("version 2");
    assert!(folder.read("o.json").contains("\"version\": 2"));
}

const WRITERS: &str = "
type Id = 0..2
output prepare(p: Id), write(p: Id), log(p: Id), warn(p: Id)
var last = 0
process P(p: Id) {
    state A { prepare!(p) then write!(p) { last = p } -> B }
    state B { log!(p) -> C;  warn!(p) -> C }
    final state C {}
}
";

#[test]
fn a_criterion_drops_reorderings_and_follows_a_process_to_its_race() {
    let folder = Folder::new()
        .with("m.spar", WRITERS)
        .with("l", "!prepare(0)\n!write(0)\n!log(0)\n!prepare(1)\n!write(1)\n!log(1)\n");
    let all = folder.json("induce m.spar l", 0);
    let kinds: Vec<_> = all["obligations"]
        .as_array()
        .unwrap()
        .iter()
        .map(|own| (own["then"].as_str().unwrap(), own["certain"] == true, own["reordering"] == true))
        .collect();
    assert_eq!(kinds.len(), 5);
    assert!(
        kinds.contains(&("!warn(0)", false, false)) && kinds.contains(&("!prepare(1)", true, true)),
        "{kinds:?}"
    );
    let pairs = folder.json("induce m.spar l --cover pairs", 0);
    assert_eq!(
        (branches(&pairs), &pairs["obligations"][0]["onward"]),
        (vec![" > !prepare(1)".to_owned()], &json!(["!write(1)"]))
    );
    assert_eq!(pairs["coverage"], json!({ "criterion": "pairs", "covered": 1, "potential": 2 }));
    assert_eq!(folder.json("induce m.spar l --cover transitions", 0)["coverage"]["potential"], 8);
}

#[test]
fn forcing_finds_the_ordering_bug_from_one_passing_run_and_the_replay_repeats_it() {
    let folder = Folder::new();
    let program = "target/release/examples/tickets";
    let found = folder.json(&format!("{TICKETS} {program} --out out"), 1);
    assert!(number(&found["forced"]) <= 20 && found["failure"]["kind"] == "event", "{found}");
    let replay = |program: &str, status| {
        folder.json(&format!("{TICKETS} '{program}' --replay out/failure.jsonl --times 20"), status)
    };
    assert_eq!(replay(program, 1)["reproduces"], json!({ "failed": 20, "of": 20 }));
    assert!(replay(&format!("{program} --fixed"), 3)["infeasible"].as_str().unwrap().contains("refuse"));
    folder.run("judge examples/tickets/tickets.spar out/failure.jsonl").exits(1).says("free > 0");
    let fixed = folder.json(&format!("{TICKETS} '{program} --fixed'"), 0);
    assert!(
        number(&fixed["discharged"]) > 10
            && fixed["obligations"] == json!([])
            && fixed["infeasible"] == json!([]),
        "{fixed}"
    );
}

#[test]
fn forcing_finds_the_lock_order_deadlock_and_reports_what_cannot_be_followed() {
    let folder = Folder::new();
    let found = folder.json(&format!("{TRANSFERS} target/release/examples/transfers"), 1);
    assert_eq!((found["failure"]["kind"].as_str(), strings(&found["trace"]).len()), (Some("deadlock"), 2));
    let fixed =
        folder.json(&format!("{TRANSFERS} 'target/release/examples/transfers --fixed' --patience 5s"), 0);
    let infeasible = fixed["infeasible"].as_array().unwrap();
    assert!(
        !infeasible.is_empty() && infeasible.iter().all(|each| each["obligation"]["certain"] == false),
        "{fixed}"
    );
}

/// One thread of a program in bash, which speaks the protocol itself.
fn script(steps: &str) -> String {
    format!(
        "exec 3<>/dev/tcp/${{SPARRING_SCHEDULER/:/\\/}}\nstep() {{ echo \"turn $1\" >&3; read go <&3; echo \"took $2\" >&3; }}\n{steps}\n"
    )
}

#[test]
fn a_schedule_that_the_program_cannot_follow_is_infeasible_and_does_not_hang() {
    let steps = "for p in 0 1; do for e in prepare write log; do step \"P($p)\" \"$e($p)\"; done; done";
    let folder = Folder::new().with("m.spar", WRITERS).with("p.sh", script(steps));
    let result = folder.json("force m.spar --run 'bash p.sh' --cover pairs --patience 200ms", 0);
    assert!(
        result["infeasible"][0]["cause"]
            .as_str()
            .unwrap()
            .contains("P(1) was to take !prepare(1), but it did not get there"),
        "{result}"
    );
    let hidden = folder.with("m.spar", format!("{WRITERS}hide prepare, warn"));
    assert_eq!(hidden.json("force m.spar --run 'bash p.sh' --runs 0", 3)["verdict"], "inconclusive");
}

#[test]
fn each_way_for_a_run_to_go_wrong_has_its_status() {
    let model = format!("{WRITERS}invariant First: last == 0");
    for (steps, status, message) in [
        ("step 'P(0)' 'prepare(0)'; exit 3", 1, "own test fails"),
        ("step 'P(0)' 'prepare(0)'; sleep 60", 1, "stayed silent"),
        ("step 'P(1)' 'prepare(1)'; step 'P(1)' 'write(1)'", 1, "breaks the invariant First"),
        ("while echo 'turn P(0)' >&3; do read go <&3; echo pass >&3; done", 1, "stayed silent"),
        ("sleep 1.5; step 'P(0)' 'prepare(0)'; exit 3", 1, "own test fails"),
        ("step 'P(0)' 'write(0)'", 1, "does not allow P(0) to do !write(0)"),
        ("step 'Q(0)' 'prepare(0)'", 2, "did you mean `P(0)`"),
        ("step 'P(0)' 'prepare(1)'", 2, "that is a step of P(1)"),
        ("echo hello >&3; sleep 60", 2, "expected `turn PROCESS`"),
    ] {
        let folder = Folder::new().with("m.spar", &model).with("p.sh", script(steps));
        folder
            .run("force m.spar --run 'bash p.sh' --patience 100ms --timeout 1s --runs 0")
            .exits(status)
            .says(message);
    }
    let folder = Folder::new().with("m.spar", model);
    folder.run("force m.spar --run true").exits(4).says("never asked for a turn");
    folder.run("force examples/download/download.spar --run true").exits(2).says("no processes");
}

#[test]
fn a_pass_needs_a_forced_schedule_and_a_program_that_finishes_its_steps() {
    let model = "output load(p: 0..2), store(p: 0..2)
        process P(p: 0..2) { state A { load!(p) -> B }  state B { store!(p) -> C }  final state C {} }";
    let whole = "for p in 0 1; do for e in load store; do step \"P($p)\" \"$e($p)\"; done; done";
    let folder = Folder::new().with("m.spar", model).with("p.sh", script(whole));
    folder.run("force m.spar --run 'bash p.sh'").exits(3).says("no schedule was forced").says("independent");
    let folder = folder.with("p.sh", script("step 'P(0)' 'load(0)'"));
    folder
        .run("force m.spar --run 'bash p.sh' --patience 100ms")
        .exits(3)
        .says("P(0) still owed a step in state B");
}
