//! The type `bytes` through the commands.

use crate::harness::*;

const STORE: &str = r#"
param first: bytes = b"\xff"
input put(key: bytes, data: bytes), get(key: bytes), poke(at: 0..=3, byte: u8)
output ok, value(data: bytes?), memory(all: bytes)
var held: map<bytes, bytes> = {first: b""}
var cells = b"\0".repeat(4)
fn same(key: bytes) -> bytes = key
state S {
    put?(key, data) { held[same(key)] = data } then ok!
    get?(key) then value!(held.get(same(key)))
    poke?(at, byte) { cells[at] ^= byte } then memory!(cells)
}"#;

#[test]
fn faults_in_handling_bytes_are_found_and_shrunk() {
    let data = |faulty: &str| STORE.replace("= data }", &format!("= {faulty} }}"));
    for (faulty, shrunk) in [
        (data(r#"data.take(data.index_of(b"\0").or(99_999))"#), r#", b"\x00")"#.to_owned()),
        (data(r#"if b"\xdb\xdc" in data { b"" } else { data }"#), r#", b"\xdb\xdc")"#.to_owned()),
        (data(r#"if data.is_utf8() { data } else { b"?" }"#), r#", b"\x80")"#.to_owned()),
        (data("data.take(254)"), format!(", b\"{}\")", "a".repeat(255))),
        (data("data.take(65_535)"), format!(", b\"{}\")", "a".repeat(65_536))),
        (
            STORE.replace(
                "bytes = key",
                r#"bytes = if key.ends_with(b"\0") { key[..key.len() - 1] } else { key }"#,
            ),
            r#"\x00""#.to_owned(),
        ),
    ] {
        let folder = Folder::new().with("m.spar", STORE).with("faulty.spar", &faulty);
        let result = folder.json("test m.spar --against faulty.spar --steps 20000 --seed 1", 1);
        let trace = strings(&result["trace"]);
        assert!(trace.len() <= 4 && trace.iter().any(|event| event.contains(&shrunk)), "{faulty}\n{trace:?}");
    }
}

#[test]
fn hard_bytes_pass_over_a_pipe_and_a_failure_is_replayed_and_judged() {
    let folder =
        Folder::new().with("m.spar", STORE).with("faulty.spar", STORE.replace("^= byte", "= byte & 0x7f"));
    folder.run("test m.spar --run 'sparring simulate m.spar' --steps 600 --seed 1 --patience 20s").exits(0);
    folder.run("test m.spar --against faulty.spar --seed 1 --out out").exits(1).says(r#"!memory(b""#);
    folder.run("judge m.spar out/failure.jsonl").exits(1);
    folder.run("replay out/failure.jsonl --against faulty.spar").exits(1);
    folder.run("replay out/failure.jsonl --against m.spar").exits(0);
}

#[test]
fn a_setting_is_a_literal_json_or_text() {
    let folder = Folder::new().with("m.spar", STORE).with("log", "?get(b\"ab\")\n!value(b\"\")\n");
    for setting in [r#"b"a\x62""#, "ab", r#""YWI=""#, "[97, 98]"] {
        folder.run(&format!("judge m.spar log --set 'first={setting}'")).exits(0);
    }
    folder.run("judge m.spar log").exits(1);
    folder.run(r#"judge m.spar log --set 'first=b"a\x6"'"#).exits(2).says("expected a value of type `bytes`");
}

#[test]
fn an_id_in_bytes_is_quoted_when_a_run_is_shrunk() {
    let model = "input open, close(id: bytes)  output opened(id: bytes), closed  var live: set<bytes> = {}
        state S { open? -> Opening  close?(id) if id in live { live.remove(id) } then closed! }
        state Opening { opened!(id) if id.len() == 8 && id not in live { live.add(id) } -> S }";
    // Each start of the system has other ids, and it will not close the third.
    let system = r#"n=0; while read -r line; do case $line in
        open) n=$((n + 1)); printf 'opened(b"\\xff%05d\\x00\\x%02x")\n' $(($$ % 100000)) $n;;
        *"$(printf %05d $(($$ % 100000)))"'\x00\x03'*) echo busy;; *) echo closed;; esac; done"#;
    let folder = Folder::new().with("m.spar", model).with("system.sh", system);
    let result = folder.json("test m.spar --run 'sh system.sh' --seed 1 --max-unanswered 1", 1);
    assert_eq!(count_inputs(&result["trace"]), 4, "{}", result["trace"]);
}

#[test]
fn a_purpose_is_reached_through_bytes_and_saved_as_a_test() {
    let model = r#"input send(p: bytes)  output ok, open(key: bytes)  var last = b""
        state S {
            send?(p) if last.len() == 2 && p == last + b"\xfe" && p[0] + p[1] == 500 then open!(p)
            send?(p) if last.len() != 2 { last = p } then ok!
        }
        purpose Opened { state Waiting { open!(_) -> accept } }"#;
    let folder = Folder::new().with("m.spar", model);
    folder.run("test m.spar --against m.spar --purpose Opened --steps 40 --seed 1").exits(0);
    folder.run("generate m.spar --purpose Opened --out test.json").exits(0);
    folder.run("run test.json --against m.spar").exits(0);
}

#[test]
fn an_adapter_program_is_told_where_bytes_are() {
    let model = r#"enum Part { none_, raw(bytes) }  input put(n: int, parts: map<bytes, Part>)  output got(data: bytes)
        state S { put?(1, {b"\xff": raw(b"\x00")}) then got!(b"\xfb\xff") }"#;
    let adapter = r#"while read -r line; do printf '%s\n' "$line" >> said; case $line in
        *reset*) echo '{"type": "ready"}';; *) echo '{"type": "output", "name": "got", "args": ["+/8="]}';; esac; done"#;
    let folder = Folder::new().with("m.spar", model).with("adapter.sh", adapter);
    folder.run("test m.spar --protocol jsonl --run 'sh adapter.sh' --steps 4 --max-unanswered 1").exits(0);
    let said: serde_json::Value = serde_json::from_str(folder.read("said").lines().nth(1).unwrap()).unwrap();
    let fields = ["args", "bytes", "byte_keys"].map(|name| said[name].to_string());
    assert_eq!(fields, [r#"[1,{"/w==":{"raw":"AA=="}}]"#, r#"[[1,"/w==","raw"]]"#, "[[1]]"]);
}
