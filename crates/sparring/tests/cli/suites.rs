//! `generate`, `run` and `convert`.

use serde_json::json;

use crate::harness::*;

const POPUP: &str = "examples/models/popup.spar";
const DOWNLOAD: &str = "examples/download/download.spar";
const STACK: &str = r#"enum Side { left, right }
    input push(c: Side, n: 0..=1) on c as "PUSH {n}\r\n"   input pop(c: Side) on c as "POP\r\n"
    output ok(c: Side) on c as "+OK {_}\r\n"   output value(c: Side, n: int) on c as ":{n}\r\n" within 500ms
    var items: list<int> = []
    state S {
        push?(c, n) if items.len() < 2 { items.push(n) } then ok!(c)
        pop?(c) if items.len() == 2 { let top = items.last(); items.pop() } then value!(c, top)
    }"#;

#[test]
fn a_suite_runs_over_tcp_without_its_model_and_finds_a_fault() {
    let folder = Folder::new()
        .with("m.spar", STACK)
        .with("good.spar", STACK)
        .with("bad.spar", STACK.replace("value!(c, top)", "value!(c, top + 1)"));
    folder.run("generate m.spar --out suite.json").exits(0);
    std::fs::remove_file(folder.path("m.spar")).unwrap();
    let [(_good, good), (_bad, bad)] =
        ["good", "bad"].map(|name| folder.serve(&format!("simulate {name}.spar")));
    let result = folder.json(&format!("run suite.json --tcp {good}"), 0);
    assert_eq!(json!([result["passed"], result["inconclusive"]]), json!([1, 0]));
    folder
        .run(&format!("run suite.json --tcp {bad}"))
        .exits(1)
        .says("does not allow !value(")
        .says("--only 1");
}

#[test]
fn tests_for_any_assumption_raise_no_false_alarm_on_a_real_pipe() {
    let folder = Folder::new();
    for assumption in ["input-eager", "output-eager", "nondeterministic", "concurrent"] {
        folder.run(&format!("generate {DOWNLOAD} --assume {assumption} --out suite.json")).exits(0);
        for system in
            ["target/release/examples/download --fixed".to_owned(), format!("sparring simulate {DOWNLOAD}")]
        {
            let outcome = folder.run(&format!("run suite.json --run '{system}'")).says(" 0 failed");
            // Such a test counts on winning every race.
            assert!(outcome.status == 0 || outcome.status == 3 && assumption == "input-eager", "{outcome:?}");
        }
    }
}

#[test]
fn a_test_for_a_goal_passes_or_is_inconclusive() {
    let calm = std::fs::read_to_string(root().join(POPUP)).unwrap().replace("popup! -> Covered", "");
    let folder = Folder::new().with("calm.spar", calm);
    folder.run(&format!("generate {POPUP} --goal Advert --out test.json")).exits(0);
    folder.run(&format!("run test.json --against {POPUP} --seed 1 --tries 20")).exits(0);
    assert_eq!(folder.json("run test.json --against calm.spar --tries 3", 3)["tests"][0]["tries"], 3);
    folder.run("convert test.json --to dot").exits(0).says("[label=\"!popup ?click\"]").says("Inconclusive");
    folder.run("generate calm.spar --goal Advert").exits(2).says("out of reach");
}

#[test]
fn test_cases_become_strategies_and_come_back_the_same() {
    let folder = Folder::new();
    for (model, assumption) in [(POPUP, "concurrent"), (DOWNLOAD, "concurrent"), (DOWNLOAD, "input-eager")] {
        folder.run(&format!("generate {model} --assume {assumption} --out suite.json")).exits(0);
        folder.run("convert suite.json --to strategy --out strategy.json").exits(0);
        folder.run(&format!("generate {model} --from strategy.json --out again.json")).exits(0);
        assert_eq!(folder.read("again.json"), folder.read("suite.json"));
    }
    let rules = |rules| json!({ "format": "sparring-strategy", "version": 1, "rules": rules }).to_string();
    let folder = folder.with("refused.json", rules(json!([{ "after": [], "play": "?exit" }])));
    folder.run(&format!("generate {POPUP} --from refused.json")).exits(2).says("?exit after []");
    let folder = folder.with("stray.json", rules(json!([{ "after": ["!popup"], "play": "?exit" }])));
    folder.run(&format!("generate {POPUP} --from stray.json")).exits(2).says("after [!popup]");
}

#[test]
fn files_of_version_1_open_and_damaged_ones_are_refused_with_the_place() {
    let saved = include_str!("../saved/tests-v1.json");
    let folder = Folder::new()
        .with("old.json", saved)
        .with("strategy.json", include_str!("../saved/strategy-v1.json"));
    folder.run(&format!("run old.json --against {POPUP} --seed 1 --tries 20")).exits(0);
    assert_eq!(folder.run("convert old.json").exits(0).out, saved);
    assert_eq!(
        folder.json(&format!("generate {POPUP} --from strategy.json"), 0)["nodes"],
        saved.parse::<serde_json::Value>().unwrap()["nodes"]
    );
    let mut folder = folder;
    for (old, new, cause) in [
        ("\"version\":1", "\"version\":9", "version 9"),
        ("\"start\":4", "\"start\":40", "node 40"),
        ("\"to\":3", "\"to\":4", "node 4: a branch leads to node 4"),
        ("\"send\":\"?click\"", "\"send\":\"?clack\"", "`click`"),
        ("[\"!popup\",1]", "[\"!popup\",9]", "state 0: there is no state 9"),
        ("\"input exit\"", "\"import \\\"other.spar\\\"\"", "imports nothing"),
        ("\"nodes\": [", "\"nodes\" [", "bad.json:10"),
    ] {
        assert!(saved.contains(old), "{old}");
        folder = folder.with("bad.json", saved.replace(old, new));
        folder.run(&format!("run bad.json --against {POPUP}")).exits(2).says(cause);
    }
}

#[test]
fn a_suite_covers_a_model_that_is_larger_than_one_search_looks() {
    let edge = |n: usize| format!("s{} -> s{} [label=\"i{}/o{}\"]\n", n / 3, (n + 1) % 2_000, n % 3, n % 7);
    let model = format!("digraph {{ {} }}", (0..6_000).map(edge).collect::<String>());
    let faulty = model.replace(&edge(5_999), &edge(5_999).replace("/o0", "/o1"));
    let folder = Folder::new().with("m.dot", model).with("bad.dot", faulty);
    assert_eq!(folder.json("generate m.dot --out suite.json", 0)["left_out"], json!([]));
    assert!(number(&folder.json("run suite.json --against m.dot", 0)["inputs"]) >= 6_000);
    folder.run("run suite.json --against bad.dot").exits(1);
}
