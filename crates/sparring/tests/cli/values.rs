//! Hard values, twins and swarms, and what keeps them from raising false alarms.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::harness::{Folder, number, strings};

const STORE: &str = "
input put(key: str, text: str), get(key: str), delete(key: str), add(key: str, n: int)
output ok, missing, value(text: str), sum(n: int)
var held: map<str, str> = {}
var sums: map<str, int> = {}
var peak = 0
fn same(key: str) -> str = key
state S {
    put?(key, text) { held[same(key)] = text } then ok!
    get?(key) if same(key) in held then value!(held[same(key)])
    get?(key) if same(key) not in held then missing!
    delete?(key) { held.remove(same(key)) } then ok!
    add?(key, n) { sums[key] = sums.get(key, 0) + n } then sum!(sums[key])
}";

/// What the store's text has, and what a faulty one has in its place.
const FAULTS: [(&str, &str); 8] = [
    ("str = key", "str = key.lower()"),
    ("str = key", "str = key.take(64)"),
    ("= text }", "= text.take(4096) }"),
    ("= text }", "= text  if text == \"\" { held.remove(key) } }"),
    ("= text }", "= if text.matches(\"(?s).*[\\\\x{10000}-\\\\x{10ffff}].*\") { \"?\" } else { text } }"),
    ("+ n }", "+ n % 9007199254740992 }"),
    ("= text }", "= text  if held.len() == 129 { held.remove(held.keys().first()) } }"),
    (
        "{ held.remove(same(key)) }",
        "{ peak = max(peak, held.len())  if peak < 100 || held.len() > 1 { held.remove(key) } }",
    ),
];

#[test]
fn data_faults_are_found_with_no_hint_in_the_model() {
    for (seed, (sound, faulty)) in FAULTS.into_iter().enumerate() {
        assert!(STORE.contains(sound));
        let folder = Folder::new().with("m.spar", STORE).with("faulty.spar", STORE.replace(sound, faulty));
        let tested =
            folder.run(&format!("test m.spar --against faulty.spar --steps 10000 --seed {seed} --no-shrink"));
        assert_eq!(tested.status, 1, "{faulty}\n{}{}", tested.out, tested.err);
    }
}

/// The result of a test that passes, and all that it has sent.
fn sent(model: &str, options: &str) -> (Value, String) {
    let folder = Folder::new().with("m.spar", model);
    let system = "--run 'tee -a sent | sparring simulate m.spar' --quiet-after 5ms --patience 20s";
    (folder.json(&format!("test m.spar {system} --seed 1 {options}"), 0), folder.read("sent"))
}

fn is_word(text: &str) -> bool {
    (1..=6).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_lowercase())
}

#[test]
fn plain_values_are_short_words_and_modest_numbers() {
    let (_, lines) = sent(STORE, "--steps 1500 --values plain");
    assert!(lines.lines().count() > 700);
    for line in lines.lines() {
        let args = format!("[{}]", line.split_once('(').unwrap().1.trim_end_matches(')'));
        for arg in serde_json::from_str::<Vec<Value>>(&args).unwrap() {
            assert!(arg.as_str().map_or_else(|| arg.as_i64().unwrap().abs() < 1 << 41, is_word), "{line}");
        }
    }
}

#[test]
fn a_bare_hole_gets_plain_words_beside_a_rich_one() {
    let model = r#"
        input put(key: str, text: str) as "PUT {key:json} {text:json}\n"
        input get(key: str) as "GET {key}\n"
        output ok as "OK\n"  output value(text: str) as "VALUE {text}\n"
        var held: map<str, str> = {}
        state S { put?(key, text) { held[key] = text } then ok!  get?(key) then value!(held.get(key, "-")) }"#;
    let (_, lines) = sent(model, "--steps 2000");
    let mut texts = BTreeSet::new();
    for line in lines.lines() {
        let (key, text) = line[4..].split_once(' ').unwrap_or((&line[4..], "\"\""));
        assert!(is_word(key.trim_matches('"')), "{line}");
        texts.insert(serde_json::from_str::<String>(text).unwrap());
    }
    assert!(!texts.iter().any(|text| text.contains(char::is_control)));
    assert!(texts.iter().any(|text| !text.is_ascii()) && texts.iter().any(|text| text.len() > 256));
}

#[test]
fn no_input_overflows_the_model_in_any_order() {
    let counter = "input add(n: 1..=9223372036854775807)  output sum(n: int)  var total = 0
        state S { add?(n) { total += n } then sum!(total) }";
    let racing = "type C = 0..3  input set(c: C, n: int) on c  input add(c: C, n: int) on c
        output is(c: C, n: int) on c  var cell = 0
        state S { set?(c, n) { cell = n } then is!(c, n)  add?(c, n) { cell += n } then is!(c, cell + 1) }";
    for (model, options) in
        [(counter, ""), (counter, "--values plain"), (racing, ""), (racing, "--reset none")]
    {
        let command = format!("test m.spar --against m.spar --steps 3000 --seed 1 {options}");
        let tested = Folder::new().with("m.spar", model).json(&command, 0);
        assert!(number(&tested["inputs"]) > 1_400 && strings(&tested["notes"]).is_empty(), "{tested}");
    }
}

#[test]
fn only_an_error_that_plain_values_meet_ends_the_test() {
    let test = |update: &str| {
        let model = format!(
            "input put(s: str)  output ok  var size: 0..=100 = 0  var all: list<str> = []
            state S {{ put?(s) {{ {update} }} then ok! }}"
        );
        Folder::new().with("m.spar", model).run("test m.spar --against m.spar --steps 2000 --seed 1")
    };
    test("size = s.len()").exits(0).says("went unsent").says("m.spar:2");
    test("all.push(s)  size = all.len()").exits(2).says("outside `0..=100`");
}

#[test]
fn a_server_that_only_reconnects_is_never_reset_for_a_swarm() {
    let folder = Folder::new().with("m.spar", STORE);
    let (_server, address) = folder.serve("simulate m.spar");
    let tested = folder.json(&format!("test m.spar --tcp {address} --steps 2000 --seed 1 --patience 20s"), 0);
    assert_eq!(number(&tested["resets"]), 0);
}

#[test]
fn live_strategies_honour_weights() {
    let finite = "input a, b  output ok  state S { weight 9 a? then ok!  b? then ok! }";
    let open = "input a(key: str), b(key: str)  output ok  var held: set<str> = {}
        state S { weight 9 a?(key) { held.remove(key) } then ok!  b?(key) { held.add(key) } then ok! }";
    for (model, options) in
        [(finite, ""), (finite, "--strategy random"), (open, ""), (open, "--strategy random")]
    {
        let (_, lines) = sent(model, &format!("--steps 4000 {options}"));
        let [a, b] = ['a', 'b'].map(|name| lines.lines().filter(|line| line.starts_with(name)).count());
        assert!((5 * b..14 * b).contains(&a), "{a} to {b} for {model} {options}");
    }
}

#[test]
fn a_goal_that_only_the_start_can_reach_is_not_put_to_a_solver() {
    let model = "input put(key: str, n: int), peek(key: str)  output ok, empty  var held: map<str, int> = {}
        state S {
            put?(key, n) { held[key] = n * n % 7 } then ok!
            peek?(_) if held.len() > 0 then ok!
            peek?(_) if sum(n * n + 1 for n in held.values()) == 0 then empty!
        }";
    let folder = Folder::new().with("m.spar", model);
    for seed in 1..4 {
        let solver = "--solver 'touch asked'";
        let tested =
            folder.json(&format!("test m.spar --against m.spar --steps 30 --seed {seed} {solver}"), 0);
        assert_eq!(tested["coverage"]["covered"], 3);
        assert!(!folder.path("asked").exists());
    }
}
