//! `generate` on models that have no end.

use serde_json::json;

use crate::harness::*;

const TICKETS: &str = "input take, call  output ticket(n: int), serving(n: int), nobody
    var issued = 0  var served = 0
    state Open {
        take? { issued += 1 } then ticket!(issued)
        call? if served < issued { served += 1 } then serving!(served)
        call? if served == issued then nobody!
    }";
const HITS: &str = "input hit, ask  output few, many  var hits = 0
    state S { hit? { hits += 1 }  ask? if hits < 70 then few!  ask? if hits >= 70 then many! }";
const STACK: &str = "input push(n: 0..=1), pop  output top(n: int), deep  var items: list<int> = []
    state S {
        push?(n) { items.push(n) } then deep! if len(items) > 3
        pop? if len(items) > 2 { let n = items.last()  items.pop() } then top!(n)
    }";
const STORE: &str = r#"input put(key: str, n: int), get(key: str)  output ok, value(n: int), missing
    var held: map<str, int> = {}
    state S {
        put?(key, n) { held[key] = n } then ok!
        get?(key) if key in held then value!(held[key])
        get?(key) if key not in held then missing!
    }"#;
/// It overflows long before the limit on states.
const BACKOFF: &str = "input fail, succeed  output wait(n: int), long  var delay = 1
    state S { fail? { delay *= 2 } then wait!(delay)  succeed? if delay > 99 { delay = 1 } then long! }";
/// The system alone can leave any finite part.
const CLOCK: &str = "input stop  output tick(n: int), stopped  var ticks = 0
    state Running { tick!(n) if n == ticks { ticks += 1 }  stop? then stopped! -> Stopped }
    state Stopped {}";

/// Few enough to keep the tests quick.
const LIMIT: &str = "--max-states 3000";

#[test]
fn a_suite_covers_the_model_passes_on_it_and_finds_a_fault() {
    for (model, right, wrong) in [
        (TICKETS, "serving!(served)", "serving!(served + 1)"),
        (HITS, "many!", "few!"),
        (STACK, "top!(n)", "top!(1 - n)"),
        (BACKOFF, "long!", "wait!(0)"),
        (STORE, "value!(held[key])", "missing!"),
    ] {
        let folder = Folder::new().with("m.spar", model).with("wrong.spar", model.replace(right, wrong));
        let result = folder.json(&format!("generate m.spar {LIMIT} --out suite.json"), 0);
        assert_eq!(json!([result["left_out"], result["unreached"]]), json!([[], []]));
        assert_eq!(folder.json("run suite.json --against m.spar --seed 1", 0)["inconclusive"], 0);
        folder.run("run suite.json --against wrong.spar --seed 1").exits(1);
    }
}

#[test]
fn a_goal_and_a_strategy_need_no_finite_model() {
    for (model, condition) in [(TICKETS, "served == 9"), (STORE, "len(held) == 2")] {
        let folder = Folder::new().with("m.spar", model);
        folder.run(&format!("generate m.spar {LIMIT} --when '{condition}' --out goal.json")).exits(0);
        folder.run("convert goal.json --to strategy --out strategy.json").exits(0);
        folder.run(&format!("generate m.spar {LIMIT} --from strategy.json --out again.json")).exits(0);
        let inputs = |file: &str| folder.json(&format!("run {file} --against m.spar"), 0)["inputs"].clone();
        assert_eq!(inputs("goal.json"), inputs("again.json"));
    }
}

#[test]
fn what_lies_past_a_limit_is_not_called_out_of_reach() {
    let folder = Folder::new()
        .with("m.spar", HITS)
        .with("ids.spar", "input a, b  output x, id(s: str)  state S { a? then x!  b? then id!(_) }");
    let generate = "generate m.spar --max-states 50 --out suite.json";
    folder.run(generate).exits(2).says("limit of 50 states").says("hits >= 70").says("--partial");
    folder.run(&format!("{generate} --when 'hits == 70'")).exits(2).says("limit of 50 states");
    let result = folder.json(&format!("{generate} --partial"), 0);
    assert_eq!((strings(&result["left_out"]).len(), strings(&result["unreached"]).len()), (0, 1));
    folder.run("run suite.json --against m.spar").exits(0);
    folder.run("generate ids.spar").exits(2).says("the output `id`").says("too many values");
    folder.run("generate ids.spar --partial --out suite.json").exits(0);
    folder.run("run suite.json --against ids.spar").exits(0);
}

#[test]
fn an_error_in_the_model_is_reported() {
    let folder =
        Folder::new().with("m.spar", TICKETS.replace("ticket!(issued)", "ticket!(9 / (3 - issued))"));
    folder.run(&format!("generate m.spar {LIMIT}")).exits(2).says("m.spar:4");
}

#[test]
fn a_system_that_runs_past_the_saved_part_does_not_fail() {
    let folder = Folder::new().with("m.spar", CLOCK);
    folder.run("generate m.spar --max-states 12 --out suite.json").exits(0);
    folder.run("run suite.json --against m.spar --seed 1 --tries 50").exits(0);
    let released = std::fs::read(root().join("crates/sparring/tests/saved/tests-v2.json")).unwrap();
    let folder = folder.with("released.json", released);
    let system = |ticks: &str| format!("printf 'tick(%s)\\n' {ticks}; read line && echo stopped; cat");
    let folder = folder.with("fast.sh", system("$(seq 0 13)")).with("wrong.sh", system("0 2"));
    for file in ["suite.json", "released.json"] {
        folder.run(&format!("run {file} --run 'sh fast.sh' --tries 1")).says(" 0 failed");
        folder.run(&format!("run {file} --run 'sh wrong.sh' --no-shrink")).exits(1).says("tick(2)");
    }
}
