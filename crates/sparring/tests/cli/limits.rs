//! Each limit of the manual, passed under a cap on memory and time.

use crate::harness::*;

const HEAD: &str = "input a  output x\n";
const ANSWERS: &str = "state S { a? then x! }\n";

fn each(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(text).collect()
}

/// The rows are a file, its text, a command, and what the refusal says.
fn are_refused(rows: impl IntoIterator<Item = (&'static str, String, &'static str, &'static str)>) {
    let mut wrong = Vec::new();
    for (name, text, command, message) in rows {
        let folder = Folder::new().with(name, &text).with("echo.spar", format!("{HEAD}{ANSWERS}"));
        let outcome = folder.with("a.log", "?a\n!x\n").capped(command);
        if outcome.status != 2 || !outcome.err.contains(message) {
            let [text, err] = [&text, &outcome.err].map(|all| all.chars().take(300).collect::<String>());
            wrong
                .push(format!("`{command}` on {text:?} gives {} and not {message:?}: {err}", outcome.status));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn the_limits_of_the_language_hold() {
    let checked =
        |text: String, message| ("m.spar", format!("{HEAD}{text}\n{ANSWERS}"), "check m.spar", message);
    are_refused([
        checked(" ".repeat(17 << 20), "16 MiB"),
        checked(format!("const c = {}1{}", "(".repeat(100_000), ")".repeat(100_000)), "limit of 64"),
        checked(format!("const c = 1{}", " + 1".repeat(100_000)), "limit of 200"),
        checked(format!("const c = {}true", "!".repeat(100_000)), "limit"),
        checked(
            format!("type T0 = int\n{}", each(40, |n| format!("type T{} = map<T{n}, T{n}>\n", n + 1))),
            "limit of 256",
        ),
        checked(format!("state T {{ a? {{ {} }} }}", each(70, |n| format!("let v{n} = 0; "))), "limit of 64"),
        checked(each(5_000, |n| format!("const c{n} = c{}\n", n + 1)) + "const c5000 = 0", "limit of 24"),
        checked(each(1025, |n| format!("input i{n} on {n}\n")), "limit of 1024"),
        checked("const c = [n for n in 0..2000000]".to_owned(), "limit of 1000000"),
    ]);
    let imports = (0..300).fold(Folder::new(), |folder, n| {
        folder.with(&format!("{n}.spar"), format!("import \"{}.spar\"", n + 1))
    });
    imports.capped("check 0.spar").exits(2).says("limit");
    let errors =
        Folder::new().with("m.spar", each(500, |n| format!("const c{n} = nothing\n"))).capped("check m.spar");
    assert!(errors.exits(2).err.matches("m.spar:").count() <= 20);
}

#[test]
fn the_limits_of_one_step_hold() {
    let judged = |text: &str, message| ("m.spar", format!("{HEAD}{text}"), "judge m.spar a.log", message);
    are_refused([
        judged("var s = \"ab\"  state S { a? { for n in 0..64 { s = s + s } } then x! }", "limit of 1000000"),
        judged(
            "var v = 0  state S { a? { for n in 0..99999 { for m in 0..99999 { v = m } } } then x! }",
            "limit of 20000000",
        ),
        judged(
            "fn f(n: int) -> int = f(n + 1)  var v = 0  state S { a? { v = f(0) } then x! }",
            "limit of 2000",
        ),
        judged("var v = 0  state S { tau { v += 1 }  a? then x! }", "limit of 100000"),
    ]);
}

#[test]
fn the_limits_of_other_files_and_of_logs_hold() {
    let long = "x".repeat(2 << 20);
    let group = each(5_000, |n| format!("n{n} "));
    let channels = "input a(c: 0..16) on c  output x(n: int)  var seen: list<int> = []
        state S { a?(c) { seen.push(c) }  x!(sum(seen)) }";
    are_refused([
        ("m.dot", format!("digraph {}", "{".repeat(100_000)), "check m.dot", "limit of 64"),
        ("m.dot", format!("digraph {{ {{{group}}} -> {{{group}}} }}"), "check m.dot", "limit of 20000000"),
        ("m.aut", format!("des (0,1,1)\n(0,{long},0)"), "check m.aut", "1 MiB"),
        ("m.kiss2", each(101, |n| format!("{} * s{n} 1\n", "-".repeat(40))), "check m.kiss2", "limit"),
        ("m.log", format!("?{long}"), "judge echo.spar m.log", "1 MiB"),
    ]);
    let calls = each(16, |channel| format!("?a({channel})\n"));
    let folder = Folder::new().with("m.spar", channels).with("m.log", format!("{calls}!x(-1)\n"));
    folder.capped("judge m.spar m.log --max-readings 20000").exits(2).says("20000 readings");
}

#[test]
fn the_limits_of_analyses_hold() {
    let counter = || format!("{HEAD}var v = 0  state S {{ a? {{ v += 1 }} then x! }}  state T {{}}");
    // The last 30 inputs decide the set of states.
    let guess = || {
        let chain = each(30, |n| format!("({0},?a,{1})\n({0},?b,{1})\n", n + 1, n + 2));
        format!("des (0,63,32)\n(0,?a,0)\n(0,?b,0)\n(0,?a,1)\n{chain}")
    };
    let ring = each(5_001, |n| format!("s{n} -> s{} [label=\"a/{}\"]\n", (n + 1) % 5_001, n.min(1)));
    let process =
        |count: &str, body: &str| format!("output x(p: int)  process P(p: 0..{count}) {{ {body} }}");
    are_refused([
        ("m.spar", counter(), "solve m.spar --goal T", "limit of 1000000 states"),
        ("m.spar", counter(), "conforms m.spar m.spar --max-states 50000", "limit"),
        ("m.spar", counter(), "convert m.spar --out m.aut", "limit"),
        (
            "m.spar",
            "input a(n: 0..200000)  state S { a?(_) }  state T {}".to_owned(),
            "solve m.spar --goal T",
            "too many values",
        ),
        ("m.aut", guess(), "solve m.aut --goal 31", "limit of 1000000 sets"),
        ("m.aut", guess(), "arena m.aut --max-states 50000", "limit of 50000 sets"),
        ("m.dot", format!("digraph {{ {ring} }}"), "suite m.dot --method wp", "limit of 5000 states"),
        ("m.spar", process("5000", "state A { x!(p) }"), "explore m.spar", "at most 4096"),
        (
            "m.spar",
            process("4000", &each(60, |n| format!("state A{n} {{ x!(p) }} "))),
            "explore m.spar",
            "limit of 200000",
        ),
    ]);
}

/// Each step makes `v` longer by a kilobyte.
fn growing(step: &str) -> String {
    format!(
        "{HEAD}var v: list<int> = []  state S {{ {} }}  state T {{}}",
        step.replace("GROW", "{ v = v + (0..40) }")
    )
}

#[test]
fn states_that_keep_growing_meet_a_limit_on_memory() {
    let list = || growing("a? GROW then x!");
    let process =
        format!("{HEAD}process P {{ var v = \"\"  state S {{ tau {{ v = v + \"{}\" }} }} }}", "x".repeat(40));
    let nested = format!("{HEAD}var v = [0..900]  state S {{ a? {{ v.push(v[0]) }} then x! }}");
    let telling = "input a  output x(v: list<int>)  var v = 0  state S { a? { v += 1 } then x!(0..20 * v) }";
    are_refused([
        (
            "m.spar",
            list(),
            "generate m.spar --goal T",
            "states of the model take more than the limit of 640 MiB",
        ),
        ("m.spar", list(), "explore m.spar", "values of `v` take more than the limit of 640 MiB"),
        ("m.spar", list(), "explore m.spar echo.spar --max-states 100000", "limit of 256 MiB"),
        ("m.spar", list(), "conforms m.spar m.spar --max-states 100000", "limit of 256 MiB"),
        ("m.spar", nested, "solve m.spar --goal S --max-states 100000", "limit of 256 MiB"),
        ("m.spar", process, "convert m.spar --out m.aut", "values of `P` take more"),
        ("m.spar", telling.to_owned(), "solve m.spar --goal S --max-states 100000", "limit of 256 MiB"),
        ("m.spar", growing("tau GROW  a? then x!"), "induce m.spar a.log", "MiB"),
        ("m.spar", growing("tau GROW  a? then x!"), "judge m.spar a.log", "MiB"),
        ("m.spar", growing("tau GROW  a? then x!"), "test m.spar --against echo.spar", "MiB"),
    ]);
    Folder::new().with("m.spar", list()).capped("check m.spar").exits(0).says("only explored in part");
    let aimed = list() + "  purpose P { state A { x! if len(v) < 0 -> accept } }";
    Folder::new().with("m.spar", aimed).capped("test m.spar --against m.spar --purpose P --steps 9").exits(3);
}

#[test]
fn what_states_share_is_counted_once() {
    let text = format!(
        "{HEAD}var table = 0..20000  var n: 0..=2000 = 0  state S {{ a? if n < 2000 {{ n += 1 }} then x! }}"
    );
    let folder = Folder::new().with("m.spar", text);
    assert_eq!(folder.json("check m.spar", 0)["complete"], true);
    assert_eq!(folder.json("explore m.spar", 1)["states"], 4001);
}

#[test]
fn oversized_values_are_refused_as_they_are_built() {
    let checked =
        |text: String, message| ("m.spar", format!("{HEAD}{text}\n{ANSWERS}"), "check m.spar", message);
    let judged = |body: &str, message| {
        let text = format!("{HEAD}var v = 0..900000  var w = [v]  state S {{ a? {{ {body} }} then x! }}");
        ("m.spar", text, "judge m.spar a.log", message)
    };
    let nested = each(40, |n| format!("const c{} = [c{n}, c{n}]\n", n + 1));
    are_refused([
        checked("const row = 0..900000  const grid = [row for _ in row]".to_owned(), "limit of 128 MiB"),
        checked(format!("const c0 = [1]\n{nested}"), "limit of"),
        checked(
            each(100, |n| format!("const c{n} = 0..900000\n")),
            "constants take more than the limit of 256 MiB",
        ),
        checked(each(100, |n| format!("var v{n} = 0..900000\n")), "limit of 128 MiB"),
        (
            "m.spar",
            "model M  input a(n: 0..5000)  var v = 0..500000  state S { a?(n) { v[0] = n } }".to_owned(),
            "generate m.spar",
            "lead to pass the limit of 256 MiB",
        ),
        judged("for _ in 0..60 { w = w + w }", "limit of 128 MiB"),
        judged("for _ in v { w.push(v) }", "limit of 128 MiB"),
        judged("for n in v { let old = v; v[0] = n }", "limit of 20000000 operations"),
        judged("for n in v { let is = -1 in v }", "limit of 20000000 operations"),
    ]);
}
