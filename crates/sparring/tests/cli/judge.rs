//! `sparring judge`, and the saved formats.

use serde_json::json;

use crate::harness::*;

const JUDGE: &str = "judge examples/download/download.spar";
const CROSSED: &str = "?start\n!started\n?cancel\n!finished\n!too_late\n";

fn settled(folder: &Folder, arguments: &str, status: i32) -> serde_json::Value {
    let result = folder.json(&format!("{JUDGE} {arguments}"), status);
    json!([result["verdict"], result["line"]])
}

#[test]
fn each_assumption_gives_its_verdict_and_line() {
    let folder = Folder::new().with("log", CROSSED);
    assert_eq!(settled(&folder, "log", 0), json!(["pass", null]));
    assert_eq!(settled(&folder, "log --assume concurrent", 0), json!(["pass", null]));
    assert_eq!(settled(&folder, "log --assume input-eager", 1), json!(["fail", 4]));
    for assumption in ["output-eager", "nondeterministic", "input-fair"] {
        assert_eq!(settled(&folder, &format!("log --assume {assumption}"), 1), json!(["fail", 5]));
    }
}

#[test]
fn logs_come_in_any_encoding_and_form() {
    let text = "\n?start\n\n!cancelled\n";
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let folder = Folder::new()
        .with("a.LOG", format!("\u{feff}{}", text.replace('\n', "\r\n")))
        .with("b", utf16)
        .with("c", "# note\n{\"event\": \"?start\"}\n\n{\"type\": \"output\", \"name\": \"cancelled\"}");
    for name in ["a.LOG", "b", "c", "- <b", "<c"] {
        assert_eq!(settled(&folder, name, 1), json!(["fail", 4]), "{name}");
    }
}

#[test]
fn a_stream_is_judged_as_it_comes() {
    Folder::new().shell(&format!("yes '!started' | sparring {JUDGE} -"), "").exits(1);
}

#[test]
fn an_unspecified_input_is_inconclusive_and_a_bad_line_is_an_error() {
    let folder = Folder::new()
        .with("unspecified", "?cancel\n!too_late\n?pause\ndelta\n")
        .with("bad", "?start\nstarted\n");
    assert_eq!(settled(&folder, "unspecified", 3), json!(["inconclusive", 3]));
    folder.run(&format!("{JUDGE} bad")).exits(2).says("bad:2");
}

#[test]
fn a_trace_of_version_1_opens_and_a_later_one_is_refused() {
    let saved = include_str!("../saved/trace-v1.jsonl");
    let folder =
        Folder::new().with("old", saved).with("new", saved.replace("\"version\":1", "\"version\":99"));
    assert_eq!(settled(&folder, "old", 1), json!(["fail", 6]));
    folder.run("replay old --run 'target/release/examples/download --fixed'").exits(0);
    folder.run(&format!("{JUDGE} new")).exits(2).says("99");
}

#[test]
fn a_wrong_value_whose_expression_is_spelt_like_its_parameter_is_named_once() {
    let model = "input put(at: int)  output done(at: int)  state S { put?(at) then done!(at) }";
    let folder = Folder::new().with("m.spar", model).with("run.log", "?put(1)\n!done(256)\n");
    folder.run("judge m.spar run.log").exits(1).says("at is 256, not 1");
}
