//! Many clients at once, lost replies, and long tests.

use crate::harness::*;

const STORE: &str = "examples/clients/store.spar";

/// Client 2 reads 7, although 8 had been stored after it. The other clients use other keys.
fn stale_read() -> String {
    let others = |from: usize| {
        let calls: String = (10..60).map(|c| format!("?put({c}, {c}, {from})\n")).collect();
        calls + &(10..60).rev().map(|c| format!("!stored({c})\n")).collect::<String>()
    };
    let [first, second, third] = [1, 2, 3].map(others);
    format!(
        "{first}?put(0, 1, 7)\n!stored(0)\n{second}?put(1, 1, 8)\n!stored(1)\n{third}?get(2, 1)\n!value(2, 7)\n"
    )
}

#[test]
fn a_failing_log_is_cut_to_the_requests_that_cannot_be_ordered() {
    let folder = Folder::new().with("stale.log", stale_read());
    folder.run(&format!("judge {STORE} stale.log")).exits(1).says("these 3 requests cannot be ordered");
    let result = folder.json(&format!("judge {STORE} stale.log --out out"), 1);
    let few = ["?put(0, 1, 7)", "!stored(0)", "?put(1, 1, 8)", "!stored(1)", "?get(2, 1)", "!value(2, 7)"];
    assert_eq!((number(&result["line"]), strings(&result["trace"])), (306, few.to_vec()));
    assert_eq!(folder.json(&format!("judge {STORE} out/conflict.log"), 1)["event"], "!value(2, 7)");
    let page = folder.read("out/report.html");
    assert!(page.contains("class=\"timeline\"") && page.contains("client 2") && !page.contains("client 10"));
}

#[test]
fn a_lost_request_takes_effect_at_most_once() {
    let lost = "?put(0, 1, 7)\nlost 0\n?get(0, 1)\n!value(0, 0)\n?get(1, 1)\n!value(1, 7)\n";
    let again = format!("{lost}?put(1, 1, 8)\n!stored(1)\n?get(1, 1)\n!value(1, 7)\n");
    let folder = Folder::new().with("lost.log", lost).with("again.log", again).with("typo.log", "lost 64\n");
    assert_eq!(folder.json(&format!("judge {STORE} lost.log"), 0)["verdict"], "pass");
    assert_eq!(folder.json(&format!("judge {STORE} again.log"), 1)["line"], 10);
    folder.run(&format!("judge {STORE} typo.log")).exits(2).says("typo.log:1");
}

#[test]
fn a_live_test_keeps_as_many_requests_in_flight_as_it_may() {
    let folder = Folder::new();
    for (option, most) in [("--max-unanswered 64", 64), ("--max-unanswered 9", 9)] {
        let result =
            folder.json(&format!("test {STORE} --against {STORE} --steps 20000 --seed 1 {option}"), 0);
        assert_eq!(result["most_unanswered"], most);
    }
}

#[test]
fn a_store_that_forgets_to_compare_fails_among_many_clients_with_a_short_trace() {
    let careless = std::fs::read_to_string(root().join(STORE)).unwrap().replace(
        "cas?(c, key, old, _) if cells.get(key, 0) != old then",
        "cas?(c, key, old, new) if cells.get(key, 0) != old { cells[key] = new } then",
    );
    let folder = Folder::new().with("careless.spar", careless);
    let result = folder.json(&format!("test {STORE} --against careless.spar --steps 20000 --seed 1"), 1);
    assert!(count_inputs(&result["trace"]) <= 3, "{}", result["trace"]);
}

#[test]
fn the_whole_of_a_long_run_is_saved_when_it_fails() {
    let model = |answer: &str| {
        format!(
            "input ask\noutput count(n: int)\nvar n: int = 0\nstate S {{ ask? {{ n += 1 }} then count!({answer}) }}"
        )
    };
    let folder = Folder::new().with("m.spar", model("n")).with("tired.spar", model("n % 40000"));
    folder.run("test m.spar --against tired.spar --reset none --steps 200000 --no-shrink --out out").exits(1);
    let result = folder.json("judge m.spar out/original.jsonl", 1);
    assert!(result["event"] == "!count(0)" && number(&result["events"]) >= 80_000, "{}", result["events"]);
}

#[test]
fn a_guard_beside_a_heartbeat_keeps_few_readings_and_all_verdicts() {
    let model = "input ask(n: int) on 0\noutput answer(n: int) on 0\noutput beat on 1
        var total: int = 0
        state S { ask?(n) if n > 0 { total += n } then answer!(total)  beat! }";
    let log: String = (1..=400).map(|total| format!("?ask(1)\n!answer({total})\n!beat\n")).collect();
    let judged = |end: &str, options: &str, status: i32| {
        let folder = Folder::new().with("m.spar", model).with("run.log", format!("{log}{end}"));
        folder.json(&format!("judge m.spar run.log {options}"), status)
    };
    assert_eq!(judged("", "--max-readings 1000", 0)["events"], 1_200);
    assert_eq!(judged("?ask(1)\n!answer(7)\n", "", 1)["line"], 1_202);
    // The state is never silent, so an input that it refuses waits, and cannot be answered.
    assert_eq!(judged("?ask(0)\n!answer(400)\n", "", 1)["line"], 1_202);
}

const WATCH: &str = "examples/clients/watch.spar";

#[test]
fn a_wrong_push_among_many_clients_is_shown_with_its_cause() {
    let calls: String = (10..60).map(|c| format!("?put({c}, {c}, 1)\n")).collect();
    let replies: String = (10..60).rev().map(|c| format!("!ok({c})\n")).collect();
    let log =
        |push: &str| format!("?watch(0, 5)\n!ok(0)\n?put(1, 5, 7)\n{calls}!ok(1)\n{push}{replies}delta\n");
    let folder = Folder::new().with("right.log", log("!changed(0, 5, 7)\n")).with("missing.log", log(""));
    let folder = folder.with("wrong.log", log("!changed(0, 5, 8)\n"));
    assert_eq!(folder.json(&format!("judge {WATCH} right.log"), 0)["events"], 106);
    assert_eq!(folder.json(&format!("judge {WATCH} missing.log"), 1)["event"], "delta");
    folder
        .run(&format!("judge {WATCH} wrong.log"))
        .exits(1)
        .says("the last requests on the same data")
        .says("allowed  !changed(0, 5, 7)");
    let result = folder.json(&format!("judge {WATCH} wrong.log --out out"), 1);
    let shown = result["explanation"]["conflict"]["log"].clone();
    assert_eq!(strings(&shown), ["?watch(0, 5)", "!ok(0)", "?put(1, 5, 7)", "!ok(1)", "!changed(0, 5, 8)"]);
    assert!(result["line"] == 55 && folder.read("out/report.html").contains("class=\"timeline\""));
}

#[test]
fn a_crowd_with_pushes_raises_no_false_alarm_and_finds_a_push_that_is_left_out() {
    let model = std::fs::read_to_string(root().join(WATCH)).unwrap();
    let folder = Folder::new()
        .with("mute.spar", model.replace("in watched[other]", "in watched[other] && other % 8 != 7"));
    let options = "--steps 20000 --seed 1 --max-unanswered 64";
    assert_eq!(folder.json(&format!("test {WATCH} --against {WATCH} {options}"), 0)["most_unanswered"], 64);
    let result = folder.json(&format!("test {WATCH} --against mute.spar {options}"), 1);
    assert_eq!(count_inputs(&result["trace"]), 2, "{}", result["trace"]);
}

#[test]
fn a_guard_on_values_alone_keeps_a_model_one_of_requests() {
    let model = std::fs::read_to_string(root().join(STORE)).unwrap();
    let picky = model.replace("get?(c, key) then", "get?(c, key) if key != 3 then");
    assert_ne!(picky, model);
    let folder =
        Folder::new().with("m.spar", picky).with("stale.log", stale_read()).with("odd.log", "?get(0, 3)\n");
    folder.run("judge m.spar stale.log").exits(1).says("these 3 requests cannot be ordered");
    assert_eq!(folder.json("judge m.spar odd.log", 3)["line"], 1);
    assert_eq!(folder.json("test m.spar --against m.spar --steps 10000 --seed 1", 0)["most_unanswered"], 64);
}

#[test]
fn a_live_test_reads_back_what_racing_writes_leave_open() {
    let model = "type Client = 0..3
        input get(c: Client, key: 0..1000) on c, put(c: Client, key: 0..1000, new: 0..1000000) on c
        output value(c: Client, held: int) on c, stored(c: Client) on c
        var cells: map<int, int> = {}
        state S {
            get?(c, key) then value!(c, cells.get(key, 0))
            put?(c, key, new) { cells[key] = new } then stored!(c)
        }";
    let folder = Folder::new().with("m.spar", model);
    let result = folder.json("test m.spar --against m.spar --steps 12000 --seed 1 --max-readings 400", 0);
    assert!(2 * number(&result["races"]) > number(&result["inputs"]), "{result}");
}

const QUEUE: &str = "
input push(c: Client, item: str) on c, pop(c: Client) on c
output ok(c: Client) on c, popped(c: Client, item: str?) on c
var items: list<str> = []
state S {
    push?(c, item) { items.push(item) } then ok!(c)
    pop?(c) { let first = items.get(0)  items = items.drop(1) } then popped!(c, first)
}";

#[test]
fn a_shared_queue_only_gets_the_races_that_the_judge_can_afford() {
    for clients in [3, 8] {
        let folder = Folder::new().with("m.spar", format!("type Client = 0..{clients}{QUEUE}"));
        let result = folder.json("test m.spar --against m.spar --steps 2000 --seed 1 --max-readings 1500", 0);
        assert!(3 * number(&result["races"]) > number(&result["inputs"]), "{result}");
    }
}
