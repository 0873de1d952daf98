//! Procedures, branches, fallbacks, choices and weights in each kind of command.

use crate::harness::*;

const CACHE: &str = "
    type Key = 0..3
    input put(k: Key), get(k: Key), stop
    output ok, hit, miss, what
    var cache: set<Key> = {}
    proc is_full -> bool = cache.len() > 2
    proc store(k: Key) -> bool { let is_new = k not in cache  cache.add(k)  is_new }
    state Serving {
        when k < 3 {
            put?(k) { let is_new = store(k) }
                then if is_full() { tau(old in cache) if old != k { cache.remove(old) } }
                then if is_new { ok! } else { hit! }
            get?(k) then if k in cache { hit! } else { miss! }
        }
        otherwise _? then what!
    }
    purpose Evicted { state A { put?(0) -> B } state B { get?(0) -> C } state C { miss! -> accept  hit! -> B } }";

#[test]
fn a_cache_that_may_evict_any_key_allows_each_policy_and_no_loss() {
    let folder = Folder::new()
        .with("cache.spar", CACHE)
        .with("least.spar", CACHE.replace("if old != k", "if old == min(cache - {k})"))
        .with("newest.spar", CACHE.replace("if old != k", "if old == k"));
    let result = folder.json("test cache.spar --against least.spar --steps 500 --seed 1", 0);
    assert_eq!(result["coverage"]["covered"], 3, "{result}");
    let result = folder.json("test cache.spar --against newest.spar --steps 500 --seed 1", 1);
    assert!(count_inputs(&result["trace"]) <= 5, "{result}");
    folder.run("conforms least.spar cache.spar").exits(0);
    folder.run("conforms newest.spar cache.spar").exits(1);
    folder.run("test cache.spar --against cache.spar --purpose Evicted --seed 1").exits(0);
    folder.run("explore cache.spar").exits(0);
    folder.run("weave cache.spar --out woven.spar").exits(0);
    folder.run("conforms woven.spar cache.spar").exits(0);
    folder.run("conforms cache.spar woven.spar").exits(0);
    folder.run("draw cache.spar --format dot").exits(0).says("otherwise stop? then what!");
}

#[test]
fn a_simulated_system_favours_heavy_transitions() {
    let folder = Folder::new().with(
        "m.spar",
        "input a, b  output often, seldom
        state S { weight 9 a? then often!  a? then seldom!  b? -> T }
        state T { often! -> S  weight 1.0 / 9 seldom! -> S }",
    );
    for input in ["a\n", "b\n"] {
        let said = folder.shell("sparring simulate m.spar --seed 1", &input.repeat(500)).exits(0).out;
        assert_eq!(said.lines().count(), 500);
        assert!((25..80).contains(&said.matches("seldom").count()), "{said}");
    }
}

#[test]
fn a_state_with_very_many_inputs_is_checked() {
    let each = |text: fn(usize) -> String| String::from_iter((0..20_000).map(text));
    let (inputs, transitions) = (each(|n| format!("input a{n}\n")), each(|n| format!("a{n}? then x!\n")));
    let folder = Folder::new().with("m.spar", format!("{inputs} output x  state S {{ {transitions} }}"));
    folder.capped("check m.spar").exits(0).says("20000 transitions");
}
