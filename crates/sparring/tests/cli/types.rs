//! Optionals, floats, wide ints and variants with values, through the commands.

use crate::harness::*;

const ECHO: &str = "
    enum Reply { nil, bulk(str), pair(u64, float?), error(code: 1..=3, text: str?), array(list<Reply>) }
    input say(r: Reply)  output said(r: Reply)
    state S { say?(r) then said!(r) }";

const CELLS: &str = "
    enum Command { put(0..=1, bool?), peek(key: 0..=1) }
    enum Reply { ok, value(bool?), error(1..=2) }
    param first: Command? = none
    input send(c: Command)  output reply(r: Reply)
    var cells: map<0..=1, bool?> = match first { put(k, v) => {k: v}, _ => {} }
    state S {
        send?(put(k, v)) { cells[k] = v } then reply!(ok)
        send?(peek(k)) if k in cells then reply!(value(cells[k]))
        send?(peek(k)) if k not in cells then reply!(error(_))
    }
    purpose Stored { state Start { reply!(value(v)) if v == true -> accept } }";

fn judge(model: &str, log: &str) -> Outcome {
    Folder::new().with("m.spar", model).with("a.log", log).run("judge m.spar a.log")
}

#[test]
fn a_float_is_one_value_however_it_is_spelt() {
    let model = "input put(key: float), get(key: float)  output found(x: float?)  var keys: set<float> = {}
        state S { put?(x) { keys.add(x) }  get?(x) then found!(if x in keys { x } else { none }) }";
    let json = |value: &str| format!(r#"{{"type": "output", "name": "found", "args": [{value}]}}"#);
    for (put, get, found) in
        [("1", "1.0", "1e0"), ("-0.0", "0", "0.0"), ("1", "2", "null"), ("0.3", "3E-1", "0.30")]
    {
        judge(model, &format!("?put({put})\n?get({get})\n!found({found})\n")).exits(0);
        judge(model, &format!("?put({put})\n?get({get})\n{}\n", json(found))).exits(0);
    }
    judge(model, &format!("?put(inf)\n?get(inf)\n{}\n", json("Infinity"))).exits(0);
    for found in ["0.30000000000000004", "null", "nan"] {
        judge(model, &format!("?put(0.3)\n?get(0.3)\n!found({found})\n")).exits(1);
    }
}

#[test]
fn a_guard_may_pass_64_bits_and_a_variable_may_not() {
    let model = |guard: &str| {
        format!("const MAX = 0x7fff_ffff_ffff_ffff  input add(by: u64)  output sum(n: int), refused  var n = 0
            state S {{ add?(by) {guard} {{ n += by }} then sum!(n)  add?(by) if n + by > MAX then refused! }}")
    };
    let log = "?add(1)\n!sum(1)\n?add(18446744073709551615)\n!refused\n";
    judge(&model("if n + by <= MAX"), log).exits(0);
    judge(&model(""), log).exits(2).says("overflows 64 bits");
}

#[test]
fn a_value_past_the_nesting_limit_is_an_error_and_no_verdict() {
    let text = |levels: usize| format!("{}nil{}", "array([".repeat(levels), "])".repeat(levels));
    let json = |levels: usize| {
        let value = format!("{}\"nil\"{}", "{\"array\": [".repeat(levels), "]}".repeat(levels));
        format!(r#"{{"type": "output", "name": "said", "args": [{value}]}}"#)
    };
    judge(ECHO, &format!("?say({0})\n!said({0})\n?say({0})\n{1}\n", text(49), json(49))).exits(0);
    for levels in [50, 60_000] {
        for line in [format!("!said({})", text(levels)), json(levels)] {
            judge(ECHO, &format!("?say(nil)\n{line}\n")).exits(2).says("limit of 100 levels");
        }
        let folder = Folder::new().with("m.spar", ECHO).with("reply", format!("said({})\n", text(levels)));
        folder.run("test m.spar --run 'read x; cat reply; cat'").exits(2).says("limit of 100 levels");
    }
}

#[test]
fn every_wire_carries_them() {
    let types = ECHO.split("input").next().unwrap();
    for (input, output) in
        [("", ""), (r#"as "SAY {r:json} {x:json} {note:json}\n""#, r#"as "{x} {r:url} <{note:url}>\n""#)]
    {
        let model = format!(
            "{types} input say(r: Reply, x: float, note: str?) {input}  output said(r: Reply, x: float, note: str?) {output}
            state S {{ say?(r, x, note) then said!(r, x, note) }}"
        );
        let folder = Folder::new().with("m.spar", model);
        folder.run("test m.spar --run 'sparring simulate m.spar' --steps 300 --seed 1").exits(0);
    }
}

#[test]
fn the_length_of_a_float_is_that_of_its_spelling() {
    let model =
        r#"input get  output score(x: float) as "${x:len}\n{x}\n"  state S { get? then score!(100) }"#;
    for (reply, status) in [("$3\n100\n", 0), ("$5\n100.0\n", 0), ("$4\n1e+2\n", 0), ("$5\n100\n", 1)] {
        let folder = Folder::new().with("m.spar", model).with("reply", reply);
        folder
            .run("test m.spar --run 'while read x; do cat reply; done' --steps 10 --no-shrink")
            .exits(status);
    }
}

#[test]
fn null_in_a_bare_hole_is_none_or_that_word() {
    for expected in ["none", "\"null\""] {
        let model = format!(
            r#"input get  output got(s: str?) as "={{s}}\n"  state S {{ get? then got!({expected}) }}"#
        );
        let folder = Folder::new().with("m.spar", model);
        folder.run("test m.spar --run 'while read x; do echo =null; done' --steps 10").exits(0);
        folder.run("test m.spar --run 'while read x; do echo =nul; done' --steps 10 --no-shrink").exits(1);
    }
}

#[test]
fn finite_ones_are_explored_solved_and_saved() {
    let folder = Folder::new()
        .with("m.spar", CELLS)
        .with("wrong.spar", CELLS.replace("cells[k] = v", "cells[k] = v.or(true)"));
    assert_eq!(folder.json("explore m.spar", 0)["deadlocks"], 0);
    for (setting, rounds) in [("none", 4), ("put(0, true)", 2), (r#"{"put": [0, true]}"#, 2)] {
        folder
            .run(&format!("solve m.spar --purpose Stored --set 'first={setting}'"))
            .exits(0)
            .says(&format!("in {rounds} rounds"));
    }
    folder.run("generate m.spar -o all.json").exits(0);
    folder.run("run all.json --against m.spar").exits(0);
    folder.run("run all.json --against wrong.spar").exits(1);
    folder.run("conforms wrong.spar m.spar").exits(1).says("null");
}

#[test]
fn a_pattern_in_an_output_is_explained_and_printed() {
    judge(CELLS, "?send(peek(0))\n!reply(ok)\n")
        .exits(1)
        .says("r does not fit `error(_)`")
        .says("allowed  !reply(error(_))");
    let model = CELLS.replace("then reply!(error(_))", "then reply!(error(_)) if k == 0");
    let folder = Folder::new().with("m.spar", model);
    folder.run("weave m.spar > woven.spar").exits(0);
    folder.run("conforms woven.spar m.spar").exits(0);
    folder.run("conforms m.spar woven.spar").exits(0);
}

#[test]
fn a_symbolic_test_keeps_them_without_its_model() {
    let model = format!(
        "{ECHO} purpose Deep {{ state Start {{ said!(r) if r is array([pair(7, 0.5)]) -> accept }} }}"
    );
    let wrong = ECHO.replace("said!(r)", "said!(match r { array([only]) => only, _ => r })");
    let folder = Folder::new().with("m.spar", model).with("wrong.spar", wrong);
    folder.run("generate m.spar --purpose Deep -o t.json").exits(0);
    folder.run("run t.json --against m.spar --seed 1").exits(0).says("1 passed");
    // An input on the way to the purpose may show the fault as well.
    folder.run("run t.json --against wrong.spar --seed 1").exits(1).says("does not allow !said(pair(");
}

#[test]
fn mutants_give_other_values_of_them() {
    for (ty, mutants) in [("float", 1), ("bool?", 2), ("u64", 1), ("Reply", 3)] {
        let model = format!(
            "enum Reply {{ nil, one(bool), two(0..=3) }}  input say(x: {ty})  output said(x: {ty})  state S {{ say?(x) then said!(x) }}"
        );
        let found = Folder::new()
            .with("m.spar", model)
            .json("mutate m.spar --kind wrong-output --steps 200 --seed 1", 0);
        assert_eq!(number(&found["kinds"][0]["killed"]), mutants, "{ty}: {found}");
    }
}
