//! Purposes, solvers, symbolic tests and interruptions.

use serde_json::{Value, json};

use crate::harness::*;

const ATM: &str = "examples/models/atm.spar";
const INBOX: &str = "examples/models/inbox.spar";

fn lock(range: &str) -> String {
    let opens = "7 * x + 5 * y == 1199976 && 10 * x + 7 * y == 1699967";
    format!(
        "input a(n: {range}), b(n: {range}), go  output ok, open, closed  var x = 0  var y = 0
         state A {{ a?(n) {{ x = n }} then ok! -> B }}  state B {{ b?(n) {{ y = n }} then ok! -> C }}
         state C {{ go? if {opens} then open! -> A  go? if !({opens}) then closed! -> A }}
         purpose Open {{ state S {{ open! -> accept }} }}"
    )
}

fn transitions(test: &Value) -> Vec<String> {
    let each = test["locations"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|location| location["next"].as_array().unwrap());
    each.map(|each| format!("{} {}", each["action"].as_str().unwrap(), each["to"].as_str().unwrap()))
        .collect()
}

#[test]
fn the_atm_gives_the_test_case_of_the_paper() {
    let purpose = format!(
        "import \"{ATM}\"  purpose Withdrawal {{ state Start {{ dispense! -> accept  insufficient! -> reject }} }}"
    );
    let folder = Folder::new().with("paper.spar", purpose);
    let test = &folder.json("generate paper.spar --purpose Withdrawal", 0)["tests"][0];
    let expected = [
        "withdraw?(amount) Deciding",
        "quiet Idle",
        "dispense!(amount) Pass",
        "insufficient!(amount) Inconclusive",
    ];
    assert_eq!(transitions(test), expected);
    assert_eq!(test["locations"][1]["next"][0]["guard"], "wanted <= balance && amount == wanted");
    assert_eq!(test["locations"][1]["otherwise"], "Fail");
}

#[test]
fn one_saved_test_serves_every_value_of_a_parameter() {
    let atm = std::fs::read_to_string(root().join(ATM)).unwrap();
    let folder = Folder::new().with("short.spar", atm.replace("dispense!(wanted)", "dispense!(wanted - 1)"));
    let folder = folder.with("old.json", include_str!("../saved/symbolic-tests-v1.json"));
    folder.run(&format!("generate {ATM} --purpose LargeWithdrawal --out new.json")).exits(0);
    for file in ["old.json", "new.json"] {
        let run = |system: &str, opening: u64, status| {
            folder.json(&format!("run {file} --against {system} --set opening={opening} --seed 1"), status)
        };
        assert_eq!(
            run(ATM, 101, 0)["tests"][0]["trace"],
            json!(["?withdraw(101)", "!dispense(101)", "delta"])
        );
        assert_eq!(run(ATM, 1_000_000_000_000, 0)["inputs"], 1);
        assert_eq!(run(ATM, 20, 3)["inputs"], 0);
        assert_eq!(run("short.spar", 101, 1)["trace"], json!(["?withdraw(101)", "!dispense(100)"]));
        folder.run(&format!("run {file} --run cat")).exits(2).says("--set opening=");
    }
}

#[test]
fn the_inbox_gives_its_tests_in_five_and_three_inputs() {
    let folder = Folder::new();
    for (purpose, inputs) in [("AlertInInbox", 5), ("Undisturbed", 3)] {
        folder.run(&format!("generate {INBOX} --purpose {purpose} --out test.json")).exits(0);
        let system = format!("--run 'sparring simulate {INBOX} --set blocked=false' --set blocked=false");
        assert_eq!(folder.json(&format!("run test.json {system}"), 0)["inputs"], inputs);
        assert_eq!(folder.json(&format!("test {INBOX} --purpose {purpose} {system}"), 0)["inputs"], inputs);
        folder
            .run(&format!("test {INBOX} --purpose {purpose} --against {INBOX} --set blocked=true"))
            .exits(3)
            .says("no way there");
    }
    folder.run(&format!("test {INBOX} --purpose Undistrubed --run cat")).exits(2).says("`Undisturbed`");
}

fn two_equations_are_solved_on_the_first_run(solver: &str) {
    for range in ["0..=200000", "-1000000000000..=1000000000000", "int"] {
        let folder = Folder::new().with("m.spar", lock(range));
        let result =
            folder.json(&format!("test m.spar --against m.spar --purpose Open --solver {solver}"), 0);
        assert_eq!(json!([result["inputs"], result["resets"]]), json!([3, 0]));
        assert_eq!(
            folder.json(&format!("test m.spar --against m.spar --coverage 100 --solver {solver}"), 0)["coverage"]
                ["covered"],
            4
        );
        folder.run("generate m.spar --purpose Open --out test.json").exits(0);
        let trace = &folder.json(&format!("run test.json --against m.spar --solver {solver}"), 0)["tests"][0]
            ["trace"];
        assert_eq!(strings(trace)[..3], ["?a(100003)", "!ok", "?b(99991)"]);
    }
}

#[test]
fn two_equations_over_earlier_inputs_need_no_solver_installed() {
    two_equations_are_solved_on_the_first_run("none");
}

const FACTORS: &str = "input a(x: 2..=1000000, y: 2..=1000000, s: str)  output ok
    state S { a?(x, y, s) if x * y == 1022117 && s + s == \"hoho\" then ok! }
    purpose P { state A { ok! -> accept } }";

#[test]
#[ignore = "needs z3 and cvc5"]
fn an_smt_solver_decides_what_the_embedded_tier_cannot() {
    two_equations_are_solved_on_the_first_run("z3");
    let folder = Folder::new().with(
        "m.spar",
        FACTORS.replace("x * y == 1022117", "x * y == 221 && x + y == 30").replace("1000000", "100000"),
    );
    for solver in ["z3", "cvc5"] {
        assert_eq!(
            folder.json(&format!("test m.spar --against m.spar --purpose P --solver {solver}"), 0)["inputs"],
            1
        );
    }
}

#[test]
fn unknown_is_never_read_as_none() {
    let silent = "output x(a: int, b: int)  state S { x!(a, b) if a * a == 2 * b * b * b + 1022117 }";
    let folder = Folder::new().with("m.spar", FACTORS).with("silent.spar", silent).with("log", "delta");
    folder.run("judge silent.spar log --solver none").exits(2).says("install z3 or cvc5");
    folder
        .run("test m.spar --against m.spar --purpose P --solver none --steps 20")
        .exits(3)
        .says("install z3 or cvc5");
    assert_eq!(folder.json("check m.spar --solver none", 0)["unreachable_transitions"], json!([]));
    let folder =
        folder.with("silent.spar", silent.replace("a * a == 2 * b * b * b + 1022117", "2 * a == 4 * b + 1"));
    folder.run("judge silent.spar log --solver none").exits(0);
    folder.run("judge silent.spar log --solver no-such-solver").exits(2).says("cannot find");
}

#[test]
#[ignore = "needs z3 and cvc5"]
fn strings_are_read_as_each_solver_prints_them() {
    for text in [r"dir\\u{x", r"ab\\u{41}\\u0042", r#"ab\"é\n\\"#, "a sparring-done"] {
        let model = format!(
            "input join(a: str, b: str)  output found
             state S {{ join?(a, b) if a + b == \"{text}\" && a.len() == 2 then found! }}
             purpose P {{ state S {{ found! -> accept }} }}"
        );
        let folder = Folder::new().with("m.spar", model);
        for solver in ["z3", "cvc5", "z3 -in smtlib2_compliant=true", "cvc5 --lang smt2 --print-success"] {
            let outcome =
                folder.run(&format!("test m.spar --against m.spar --purpose P --solver '{solver}'"));
            assert_eq!(outcome.exits(0).err, "", "{solver} on {text}");
        }
    }
}

#[test]
fn an_answer_that_cannot_be_read_is_unknown_and_says_why() {
    let silent = "output x(a: int)  state S { x!(a) if a * a == 1022117 }";
    let judged = |verdict: &str, values: &str| {
        let script = format!(
            "while read -r line; do case $line in
                *check-sat*) echo '{verdict}';; *get-value*) echo '{values}';;
                *echo*) echo '\"sparring-done\"';; *) echo success;;
             esac; done"
        );
        let folder = Folder::new().with("m.spar", silent).with("log", "delta").with("solver.sh", script);
        folder.run("judge m.spar log --solver 'sh solver.sh'")
    };
    assert_eq!(judged("unsat", "").exits(0).err, "");
    judged("(error \"no logic\") unsat", "")
        .exits(2)
        .says("warning: the SMT solver reports the error \"no logic\"");
    judged("maybe", "").exits(2).says("says `maybe` where sat, unsat or unknown should come");
    judged("sat", "((t0 1.5))").exits(2).says("where values should come");
    judged("sat", "((t0 (- 4)))").exits(2).says("values that do not meet the guard");
}

#[test]
fn a_solver_that_hangs_dies_or_lies_changes_no_verdict() {
    let silent = "output x(a: int)  state S { x!(a) if a * a == 1022117 }  state T { x!(a) if a * a == 3 }";
    let folder = Folder::new().with("m.spar", silent).with("log", "delta");
    let liar = r#"while read -r line; do case $line in *check-sat*) echo sat;; *get-value*) echo '((t 1))';; *echo*) echo sparring-done;; esac; done"#;
    let folder = folder.with("hangs.sh", "exec sleep 600").with("dies.sh", "exit 1").with("lies.sh", liar);
    for (solver, says) in [("hangs", "did not answer"), ("dies", "has stopped"), ("lies", "cannot tell")] {
        folder
            .run(&format!("judge m.spar log --solver 'sh {solver}.sh' --solver-timeout 200ms"))
            .exits(2)
            .says(says);
    }
    let twice = "input go  output x(a: int), y  var n = 2
        state S { go? -> T  go? { n = 3 } -> T  go? -> U }  state T { x!(a) if a * a == n }  state U {}";
    let folder = folder.with("m.spar", twice).with("log", "?go\ndelta").with("counts.sh", "echo >>starts");
    folder.run("judge m.spar log --solver 'sh counts.sh'").exits(0);
    assert!(folder.read("starts").len() >= 2);
}

#[test]
fn a_purpose_plans_again_when_the_system_chooses_and_gives_up_on_what_it_never_does() {
    let model = "input open, bid(n: int)  output ticket(n: int), busy, won, lost  var t = 0
        state A { open? then ticket!(n) if n > 1000 { t = n } -> B  open? then busy! }
        state B { bid?(n) if n == 3 * t + 7 then won! -> A  bid?(n) if n != 3 * t + 7 then lost! -> A }
        purpose Win { state S { won! -> accept } }";
    let folder = Folder::new().with("m.spar", model).with(
        "busy.spar",
        model.replace("n > 1000", "n != n").replace("open? then ticket!(n) if n != n { t = n } -> B", ""),
    );
    for seed in 1..=10 {
        let result = folder.json(&format!("test m.spar --against m.spar --purpose Win --seed {seed}"), 0);
        assert!(result["resets"] == 0 && number(&result["inputs"]) < 12, "{result}");
    }
    folder
        .run("test m.spar --against busy.spar --purpose Win")
        .exits(3)
        .says("the system never takes `open? then ticket!(n)");
}

#[test]
fn values_vary_by_seed_and_favour_boundaries() {
    let folder = Folder::new();
    folder.run(&format!("generate {ATM} --purpose LargeWithdrawal --out test.json")).exits(0);
    let amounts: Vec<Value> = (1..=20).map(|seed| folder.json(&format!("run test.json --against {ATM} --set opening=5000 --seed {seed}"), 0)["tests"][0]["trace"][0].clone()).collect();
    let at = |amount: &str| amounts.iter().filter(|each| **each == amount).count();
    assert!(
        at("?withdraw(101)") >= 2
            && at("?withdraw(5000)") >= 2
            && at("?withdraw(101)") + at("?withdraw(5000)") < 20,
        "{amounts:?}"
    );
}

#[test]
fn a_model_without_a_deterministic_form_is_refused_by_name_and_tested_live() {
    let model = "input step, ask  output is(n: int)  var n = 0
        state S { step? { n += 1 }  step? { n = 2 * n }  ask? then is!(n) }  purpose P { state A { is!(k) if k > 2 -> accept } }";
    let folder = Folder::new().with("m.spar", model);
    folder
        .run("generate m.spar --purpose P")
        .exits(2)
        .says("cannot be determinised symbolically: `step?` into S")
        .says("m.spar:2");
    folder.run("test m.spar --against m.spar --purpose P --seed 1").exits(0);
}

const PHONE: &str = "input type, send, ring, hang, alarm, snooze  output typed, sent(n: int), ringing, ended, beeping  var n = 0
    state Edit { type? { n += 1 } then typed! -> Typed }
    state Typed { send? then sent!(n) -> Sent  type? { n += 1 } }
    state Sent {}";

#[test]
fn interruptions_start_after_responses_nest_and_resume_where_they_began() {
    let call = "interrupt Call { state Idle { ring? then ringing! -> Ringing }  state Ringing { hang? then ended! -> resume } }";
    let alarm =
        "interrupt Alarm once { state Off { alarm? then beeping! -> On }  state On { snooze? -> resume } }";
    let folder = Folder::new()
        .with("m.spar", format!("import \"call.spar\"  import \"alarm.spar\"\n{PHONE}"))
        .with("call.spar", call)
        .with("alarm.spar", alarm);
    for (log, status) in [
        (
            "?type !typed ?ring !ringing ?hang !ended ?ring !ringing ?hang !ended ?send !sent(1) ?ring !ringing",
            0,
        ),
        ("?type !typed ?ring !ringing ?alarm !beeping ?snooze ?hang !ended ?send !sent(1)", 0),
        ("?type !typed ?alarm !beeping ?snooze ?ring !ringing", 0),
        ("?type !typed ?ring !ringing ?hang !ended ?send !sent(0)", 1),
        ("?ring", 3),
        ("?type !typed ?type ?ring", 3),
        ("?type !typed ?ring !ringing ?ring", 3),
        ("?type !typed ?ring !ringing ?send", 3),
        ("?type !typed ?alarm !beeping ?snooze ?alarm", 3),
    ] {
        assert_eq!(folder.shell("sparring judge m.spar -", &log.replace(' ', "\n")).status, status, "{log}");
    }
    let result = folder.json("generate m.spar --interruptions --out tests.json", 0);
    assert_eq!(json!([result["tests"], result["left_out"]]), json!([6, []]));
    assert_eq!(folder.json("run tests.json --against m.spar", 0)["passed"], 6);
}

#[test]
fn the_woven_inbox_has_the_form_of_the_paper() {
    let outcome = Folder::new().run(&format!("weave {INBOX}")).exits(0);
    outcome
        .says("Interrupt?(intCode) if choice == 0 && used == 0 && intCode == 2 { choice = intCode")
        .says("ok? if choice == 2 { choice = 0 } then dialog_closed! -> Messages");
}

const SUM: &str = "input add(x: int)  output ok  var sum = 0
    state S { add?(x) if x >= 1 && x <= 1000 { sum += x } then ok! }
    purpose Far { state A { ok! if sum == 299777 -> accept } }
    purpose Never { state A { ok! if sum < 0 -> accept } }";
const STORE: &str =
    "input put(k: str, v: int), get(k: str)  output ok, val(v: int)  var m: map<str, int> = {}
    state S { put?(k, v) { m[k] = v } then ok!  get?(k) if k in m then val!(m[k]) }
    purpose Twelve { state A { val! if m.len() == 12 -> accept } }
    purpose Never { state A { val! if m.len() * m.len() == 150 -> accept } }";

#[test]
fn steering_goes_on_where_the_solver_runs_out() {
    let folder = Folder::new().with("m.spar", SUM);
    for goal in ["--purpose Far", "--when 'sum == 299777'"] {
        let result = folder.json(&format!("test m.spar --against m.spar {goal} --seed 1"), 0);
        assert!(result["resets"] == 0 && (300..330).contains(&number(&result["inputs"])), "{result}");
    }
    folder.run("generate m.spar --purpose Far --out t.json").exits(0);
    assert_eq!(folder.json("run t.json --against m.spar --seed 1", 0)["resets"], 0);
    let steps = folder.run("convert t.json --to csv").exits(0).out;
    let added =
        steps.split("add(").skip(1).map(|rest| rest.split_once(')').unwrap().0.parse::<u64>().unwrap());
    assert_eq!(added.sum::<u64>(), 299_777);
}

#[test]
fn a_bound_that_no_transition_breaks_rules_an_aim_out() {
    // The second variable falls, and so in the end does the sum.
    let falling = SUM
        .replace("var sum = 0", "var sum = 0  var step = 40")
        .replace("sum += x", "sum += step; step -= x % 2");
    let folder = Folder::new().with("m.spar", SUM).with("falling.spar", falling);
    for goal in ["--purpose Never", "--when 'sum < 0'"] {
        folder
            .run(&format!("test m.spar --against m.spar {goal}"))
            .exits(3)
            .says("the model has no way there");
        let outcome =
            folder.run(&format!("test falling.spar --against falling.spar {goal} --solver none --steps 4"));
        assert_eq!(outcome.exits(3).out.matches("has no way").count(), 0);
    }
}

#[test]
fn sampling_comes_before_the_smt_solver() {
    let folder = Folder::new().with("m.spar", STORE).with("notes.sh", "touch asked");
    let result =
        folder.json("test m.spar --against m.spar --purpose Twelve --seed 1 --solver 'sh notes.sh'", 0);
    assert_eq!(json!([result["inputs"], folder.path("asked").exists()]), json!([13, false]));
}

#[test]
fn planning_ends_with_the_time_and_on_a_signal() {
    let stops = "#!/bin/sh\necho >>asked; kill $PPID; exec sleep 600";
    let folder = Folder::new().with("m.spar", STORE).with("stops.sh", stops);
    let test =
        "test m.spar --against m.spar --purpose Never --seed 1 --solver ./stops.sh --solver-timeout 10min";
    folder.shell("chmod +x stops.sh", "").exits(0);
    folder.run(&format!("{test} --time 1ms")).exits(3).says("the time is up");
    assert!(!folder.path("asked").exists());
    assert_eq!(folder.run(test).exits(3).says("interrupted").err, "");
    assert_eq!(folder.read("asked"), "\n");
}

#[test]
fn a_test_without_a_path_says_so_and_is_not_tried_again() {
    let capped = "param cap: int  input put(x: int)  output hello, over  state Start { hello! -> S }
        state S { put?(x) if x > cap && x <= 100 then over! }  purpose P { state A { over! -> accept } }";
    let folder = Folder::new().with("m.spar", capped).with("factors.spar", FACTORS);
    folder.run("generate m.spar --purpose P --out m.json").exits(0);
    folder.run("generate factors.spar --purpose P --solver none --out factors.json").exits(0);
    for (run, says) in [
        ("m.json --against m.spar --set cap=200", "has no path to Pass with cap=200"),
        ("factors.json --against factors.spar --solver none", "none is ruled out"),
    ] {
        let test = &folder.json(&format!("run {run}"), 3)["tests"][0];
        assert!(test["tries"] == 1 && test["reason"].as_str().unwrap().contains(says), "{test}");
    }
    folder.run("convert m.json --set cap=200 --to csv").exits(2).says("other values for --set");
    let outcome = folder.run("convert factors.json --solver none --to csv").exits(2).says("install z3");
    assert!(!outcome.err.contains("--set"));
}

#[test]
fn conforms_names_the_action_that_it_cannot_list() {
    let wide = "input hello, bye  output challenge(n: int), ok  var c = 0
        state S { bye? then ok!
            hello? then challenge!(n) if n > 0 && n < 1000000000 { c = n } then ok! }";
    let folder = Folder::new().with("wide.spar", wide).with("narrow.spar", wide.replace("1000000000", "3"));
    for rest in
        ["narrow.spar wide.spar", "wide.spar narrow.spar", "wide.spar wide.spar --relation alternating"]
    {
        folder
            .run(&format!("conforms {rest}"))
            .exits(2)
            .says("the output `challenge` of state S (wide.spar:3)")
            .says("--against");
    }
}
