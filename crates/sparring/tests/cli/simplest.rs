//! The values of a failure shrink, and so do long runs that fill a collection.

use crate::harness::{Folder, strings};

/// The inputs that are left of `inputs`, where the system is `model` with `fault` in place of `sound`.
fn shrunk(model: &str, [sound, fault]: [&str; 2], inputs: &[String]) -> (Vec<String>, Folder) {
    assert!(model.contains(sound));
    let folder = Folder::new().with("m.spar", model).with("wrong.spar", model.replace(sound, fault));
    let folder = folder.with("tests.json", serde_json::json!({ "tests": [inputs] }).to_string());
    let result = folder.json(
        "test m.spar --tests tests.json --against wrong.spar --seed 1 --shrink-time 10min --out out",
        1,
    );
    let inputs = strings(&result["trace"]).into_iter().filter_map(|own| own.strip_prefix('?'));
    (inputs.map(str::to_owned).collect(), folder)
}

fn texts(inputs: &str) -> Vec<String> {
    inputs.split("; ").map(str::to_owned).collect()
}

const STORE: &str =
    "input put(key: str, text: str), get(key: str), delete(key: str), copy(from: str, to: str)
    output ok, value(text: str?)  var held: map<str, str> = {}
    fn slot(key: str) -> str = key
    state S {
        put?(key, text) { held[slot(key)] = text } then ok!
        get?(key) then value!(held.get(slot(key)))
        delete?(key) { held.remove(slot(key)) } then ok!
        copy?(from, to) if slot(from) in held { held[slot(to)] = held[slot(from)] } then ok!
    }";

#[test]
fn twins_shrink_together() {
    let twins = |slot: &str, key: &str, twin: &str| {
        shrunk(STORE, ["str = key", slot], &texts(&format!("put({key:?}, \"some text\"); get({twin:?})"))).0
    };
    assert_eq!(twins("str = key.lower()", "Hello World", "hello world"), [r#"put("a", "a")"#, r#"get("A")"#]);
    let key = "xyz".repeat(100);
    let cut = twins("str = key.take(64)", &format!("{key}1"), &format!("{key}2"));
    assert_eq!(cut, [format!("put(\"{}\", \"a\")", "a".repeat(64)), format!("get(\"{}\")", "a".repeat(65))]);
}

#[test]
fn a_long_value_ends_at_its_boundary_and_is_shown_in_brief() {
    let text = "x\u{7f}é".repeat(17_000);
    let inputs = texts(&format!(r#"put("key one", "{text}"); copy("key one", "other"); get("other")"#));
    let (inputs, folder) = shrunk(STORE, ["] = text }", "] = text.take(4096) }"], &inputs);
    let whole = "a".repeat(4_097);
    assert_eq!(inputs, [format!("put(\"a\", \"{whole}\")"), "get(\"a\")".to_owned()]);
    assert!(
        folder.read("out/failure.jsonl").contains(&whole)
            && folder.read("out/original.jsonl").contains(&text)
    );
    for report in ["out/junit.xml", "out/report.html"].map(|name| folder.read(name)) {
        assert!(report.contains("× 4097") && report.contains("× 4096") && !report.contains(&whole));
    }
    let told = folder.run("replay out/original.jsonl --against wrong.spar --times 1").exits(1).out;
    assert!(told.contains(r"x\u007fé") && told.contains("(68000 bytes)") && told.len() < 3_000, "{told}");
}

#[test]
fn a_run_that_fills_a_map_shrinks_to_the_entries_that_it_needs() {
    let step = |n: usize| match n % 5 {
        0 => format!("get(\"key {}\")", n / 2),
        1 => format!("delete(\"key {}\")", n / 3),
        _ => format!("put(\"key {}\", \"text {n}\")", n * 7 % 211),
    };
    let inputs = Vec::from_iter((0..400).map(step).chain((0..211).map(|n| format!("get(\"key {n}\")"))));
    let fault = "{ if held.len() < 70 || key in held { held[key] = text } }";
    let (inputs, _) = shrunk(STORE, ["{ held[slot(key)] = text }", fault], &inputs);
    assert_eq!(inputs.len(), 72);
    assert!(inputs.iter().all(|own| own.len() <= r#"put("aa", "a")"#.len()), "{inputs:?}");
}

#[test]
fn amounts_merge_and_a_candidate_that_breaks_the_model_is_passed_over() {
    let model = "input add(n: int), split(ways: int)  output ok, each(n: int)  var sum = 0
        state S { add?(n) if n <= 400 { sum += n } then ok!  split?(ways) then each!(sum / ways) }";
    let inputs = Vec::from_iter(vec!["add(30)".to_owned(); 40].into_iter().chain(texts("split(7)")));
    let (inputs, _) = shrunk(model, ["(sum / ways)", "(min(sum, 1000) / ways)"], &inputs);
    let amounts =
        inputs.iter().filter_map(|own| own.strip_prefix("add(")?.strip_suffix(')')?.parse::<u32>().ok());
    assert_eq!((inputs.len(), amounts.sum(), &*inputs[3]), (4, 1_001, "split(1)"), "{inputs:?}");
}

#[test]
fn optionals_floats_wide_ints_and_variants_shrink() {
    let model = "enum Tree { leaf, big(u64), pair(Tree, Tree) }
        input plant(tree: Tree, price: float, note: str?)  output size(n: u64)
        fn most(tree: Tree) -> u64 = match tree { leaf => 0, big(n) => n, pair(a, b) => max(most(a), most(b)) }
        state S { plant?(tree, price, _) if price > 2.5 then size!(most(tree)) }";
    let inputs = texts(r#"plant(pair(pair(leaf, big(18446744073709551615)), big(5)), 1234.5678, "a note")"#);
    let (inputs, _) = shrunk(model, ["(most(tree))", "(min(most(tree), 12345678901234567890))"], &inputs);
    assert_eq!(inputs, ["plant(big(12345678901234567891), 3.0, null)"]);
}

#[test]
fn no_candidate_has_what_a_bare_hole_would_garble() {
    let model = r#"input say(word: str) as "SAY {word} NOW\n"  output ok  state S { say?(_) then ok! }"#;
    // Its fault is in the letter z. It would also stumble over anything but one word of small letters.
    let system = r#"while read command word rest; do
        case "$word $rest" in *z*) echo fault ;; *[!a-y]*" NOW" | "NOW ") echo garbled ;; *) echo ok ;; esac
    done"#;
    let folder = Folder::new()
        .with("m.spar", model)
        .with("s.sh", system)
        .with("run.log", "?say(\"quizzes\")\n!fault\n");
    let result = folder.json("replay m.spar run.log --run 'LC_ALL=C sh s.sh'", 1);
    assert_eq!(strings(&result["trace"]), ["?say(\"z\")", "!fault"]);
}

#[test]
fn an_input_is_absorbed_by_another_kind_and_a_needless_sign_goes() {
    let model = "input set(n: int, scale: float), add(n: -600..=600), read  output ok, is(n: int)  var held: int? = none
        state S {
            set?(n, _) { held = n } then ok!
            add?(n) if held != none { held = held.unwrap() + n } then ok!
            read? if held != none then is!(held.unwrap())
        }";
    let (inputs, _) = shrunk(
        model,
        ["is!(held.unwrap())", "is!(min(held.unwrap(), 1000))"],
        &texts("set(700, -0.0); add(500); read"),
    );
    assert_eq!(inputs, ["set(1001, 0.0)", "read"]);
}
