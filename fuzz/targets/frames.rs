//! The reader of frames. Before a zero byte stands a model, or nothing for the fixed one; the rest is read as outputs.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use sparring_frontends::lang::{Program, compile, compile_alone};
use sparring_fuzz::settle;
use sparring_model::wire::{Decoder, departure, encode};
use sparring_model::{Action, Alphabet, Direction};

static FIXED: LazyLock<Program> = LazyLock::new(|| {
    compile(Path::new("frames.spar"), include_str!("frames.spar").to_owned()).expect("it is valid")
});

/// The messages up to the first that is none.
fn read(alphabet: &Alphabet, bytes: &[u8], size: usize) -> Vec<Action> {
    let (mut decoder, mut actions) = (Decoder::new(alphabet, Direction::Output, Some(0)), Vec::new());
    for chunk in bytes.chunks(size).chain([&[][..]]) {
        decoder.push(chunk);
        loop {
            match settle(decoder.next_message(chunk.is_empty())) {
                Some(None) => break,
                Some(Some(message)) if !message.actions[0].is_foreign() => {
                    actions.push(message.actions[0].clone())
                }
                wrong => {
                    wrong
                        .flatten()
                        .and_then(|own| departure::explain(alphabet, Direction::Output, &own.actions[0]));
                    return actions;
                }
            }
        }
    }
    actions
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(at) = bytes.iter().position(|byte| *byte == 0) else { return };
    let (text, bytes) = (String::from_utf8_lossy(&bytes[..at]), &bytes[at + 1..]);
    let own =
        settle(compile_alone(Path::new("m.spar"), format!("{text}\nstate S {{}}"), &Default::default()));
    let alphabet = own.as_ref().filter(|_| at > 0).unwrap_or(&FIXED).alphabet();
    let (whole, cut) = (read(alphabet, bytes, usize::MAX), read(alphabet, bytes, 1));
    settle(Decoder::new(alphabet, Direction::Output, Some(0)).datagram(bytes));
    let written = Vec::from_iter(whole.iter().map(|action| settle(encode(alphabet, action))));
    if at == 0 {
        assert_eq!(whole, cut, "it depends on how the bytes are cut");
        for (action, bytes) in whole.iter().zip(written) {
            assert!(
                bytes.is_none_or(|bytes| read(alphabet, &bytes, usize::MAX) == [action.clone()]),
                "{action:?}"
            );
        }
    }
});
