//! Logs, Jepsen's histories, and the bytes that a system sends.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use sparring_frontends::lang::{Program, compile};
use sparring_frontends::logs::Log;
use sparring_fuzz::settle;
use sparring_model::text::Lines;
use sparring_model::wire::Decoder;
use sparring_model::{Direction, log};

static PROGRAM: LazyLock<Program> = LazyLock::new(|| {
    compile(Path::new("events.spar"), include_str!("events.spar").to_owned()).expect("it is valid")
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let alphabet = PROGRAM.alphabet();
    let Some(mut lines) = settle(Lines::new("log", bytes)) else { return };
    while let Some(Some(line)) = settle(lines.next_line()) {
        settle(log::parse_line(alphabet, &line));
    }
    if let Some(mut log) = settle(Lines::new("log", bytes).and_then(|lines| Log::new(lines, alphabet))) {
        while let Some(Some(_)) = settle(log.next_entry()) {}
    }
    for (channel, size) in [(None, 1 << 16), (Some(0), 1 << 16), (Some(1), 7)] {
        let mut decoder = Decoder::new(alphabet, Direction::Output, channel);
        for chunk in bytes.chunks(size).chain([&[][..]]) {
            decoder.push(chunk);
            while let Some(Some(_)) = settle(decoder.next_message(chunk.is_empty())) {}
        }
    }
});
