//! Large states and large files.

use serde_json::Value;

use crate::harness::*;

const STORE: &str = "input put(key: 0..200000, value: 0..100)  output old(value: int)
    var store: map<0..200000, 0..100> = {key: 0 for key in 0..200000}
    state Up { put?(key, value) { let before = store[key]; store[key] = value } then old!(before) }";

fn each(count: usize, text: impl FnMut(usize) -> String) -> String {
    (0..count).map(text).collect()
}

#[test]
fn a_large_store_is_judged_by_the_keys_that_a_log_touches() {
    let mut values = vec![0; 200_000];
    let log = each(20_000, |n| {
        let key = n % 5_000 * 37;
        format!("?put({key}, {})\n!old({})\n", n % 97, std::mem::replace(&mut values[key], n % 97))
    });
    let wrong = format!("{log}?put(37, 0)\n!old({})\n", values[37] + 1);
    let folder = Folder::new().with("m.spar", STORE).with("right.log", log).with("wrong.log", wrong);
    folder.capped("judge m.spar right.log").exits(0);
    let failure: Value =
        serde_json::from_str(&folder.capped("judge m.spar wrong.log --json").exits(1).out).unwrap();
    assert_eq!(failure["line"], 40_002);
}

#[test]
fn a_tester_draws_keys_that_a_large_map_has_and_lacks() {
    let model = "input bump(key: int)  input add(key: 0..300000)  input name(key: str)  output count(n: int)
        var store = {3 * key: 0 for key in 0..100000}  var names = {to_str(key) for key in 0..50000}
        state Up {
            bump?(key) if key in store && store[key] >= 0 { store[key] += 1 } then count!(store[key])
            add?(key) if !(key in store) { store[key] = 0 } then count!(len(store))
            name?(key) if key in names { names.remove(key) } then count!(len(names))
        }";
    let faulty = model.replace("+= 1", "+= 1 + store[key] / 2");
    let folder = Folder::new().with("m.spar", model).with("faulty.spar", faulty);
    folder.capped("test m.spar --against m.spar --steps 20000 --seed 1").exits(0).says("3 of 3 transitions");
    // Only a key that comes up three times shows the fault.
    folder.capped("test m.spar --against faulty.spar --steps 20000 --seed 1").exits(1);
}

#[test]
fn the_few_keys_that_a_large_map_lacks_are_listed() {
    let model = "input add(key: 0..1000)  output ok  var held = {key for key in 0..1000 if key % 400 != 7}
        state Up { add?(key) if !(key in held) { held.add(key) } then ok! }";
    // Eight sets, and the point before the answer for all but the first.
    assert_eq!(Folder::new().with("m.spar", model).json("explore m.spar", 1)["states"], 8 + 7);
}

#[test]
fn a_long_list_is_told_item_by_item() {
    let told = |count: usize| format!("?a\n{}", each(count, |n| format!("!x({n})\n")));
    let state = "state S { a? then x!(n) for n in 0..150000 }";
    for body in [state.to_owned(), format!("process P {{ {state} }}")] {
        let folder = Folder::new()
            .with("m.spar", format!("input a  output x(n: int)\n{body}"))
            .with("all.log", told(150_000) + "delta\n")
            .with("short.log", told(149_999) + "delta\n");
        folder.capped("judge m.spar all.log").exits(0);
        folder.capped("judge m.spar short.log").exits(1);
    }
}

#[test]
fn a_long_table_is_read_with_its_variables_and_like_sentences() {
    let head = "| Step Id | User Action | System State | System Response |\n|---|---|---|---|\n";
    let rows = each(6_000, |n| {
        // Sentences that differ only in their marks all ask for one name.
        let marks = format!("{n:b}").replace('0', "+").replace('1', "-");
        format!("| {n}M | Press {marks} | <Level> > 0 | Screen {n} shows <Text{n}> |\n")
    });
    let outcome = Folder::new().with("m.md", format!("{head}{rows}")).capped("check m.md --json").exits(0);
    let found: Value = serde_json::from_str(&outcome.out).unwrap();
    assert_eq!([&found["inputs"], &found["outputs"], &found["states"]], [6_000, 6_000, 6_001]);
}

#[test]
fn the_planner_finds_the_one_key_of_a_large_table_that_opens_the_way() {
    let model = |guard: &str| {
        format!(
            "input a(key: int)  output x
            var table = {{key: if key == 7777 {{ 1 }} else {{ 0 }} for key in 0..20000 if key != 12345}}
            var row = values(table)  var held = keys(table)
            state S {{ a?(key) if {guard} then x! -> Found }}  state Found {{}}"
        )
    };
    for (guard, key) in [
        ("table.get(3 * key - 2, 0) == 1", 2593),
        ("key in 0..3000 && row[3 * key + 1] == 1", 2592),
        ("key in 0..3000 && !(5 * key in held)", 2469),
    ] {
        // Without the answer the test fails, and so shows its input.
        let mute = model("key == 0 || key != 0").replace("then x! -> Found", "");
        let folder = Folder::new().with("m.spar", model(guard)).with("mute.spar", mute);
        let failure = folder.json("test m.spar --against mute.spar --goal Found --seed 1", 1);
        assert_eq!(strings(&failure["trace"])[0], format!("?a({key})"));
    }
}
