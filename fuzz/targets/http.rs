//! HTTP responses and streams, as outputs.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use sparring_frontends::lang::{Program, compile};

const MODEL: &str = r#"
    record Pair { k: bytes, n: int }
    output all(ps: set<Pair>) as http 200 json { a: [{ k: hex(p.k), n: string(p.n) or 0 } for p in ps] or [] }
    output one(p: Pair?) as http line json { a: absent, p: [p.k, p.n] or none }
    output note(id: int?, text: str) as http event "{_}" id "{id}" or none text text
    output head as http 200 header "A" absent stream
    state S {}"#;

static PROGRAM: LazyLock<Program> =
    LazyLock::new(|| compile(Path::new("http.spar"), MODEL.to_owned()).expect("it is valid"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| sparring::fuzz::responses(bytes, PROGRAM.alphabet()));
