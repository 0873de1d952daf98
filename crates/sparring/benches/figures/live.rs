//! Live tests beside a bare ping-pong.

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use crate::clock::{Bench, PROGRAM, command, words};
use crate::{Outcome, Setup, heading};

/// The argument that makes this program the bare ping-pong.
pub const PING_PONG: &str = "--ping-pong";
const ROUNDS: u32 = 300_000;

const PLAIN: &str = r#"input ping as "ping\n"  output pong as "ping\n"  state S { ping? then pong! }"#;
const WITH_DATA: &str = r#"input ping(n: 0..=999) as "{n}\n"  output pong(n: 0..=999) as "{n}\n"
    state S { ping?(n) then pong!(n) }"#;

/// Blocking writes and reads, and nothing else.
pub fn ping_pong(rounds: &str) -> Outcome {
    let play = |rounds: u32| {
        let mut cat = Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (mut to, mut from) = cat.stdin.take().zip(cat.stdout.take()).expect("both are pipes");
        (0..rounds).try_for_each(|_| to.write_all(b"ping\n").and_then(|()| from.read_exact(&mut [0; 5])))?;
        drop(to);
        cat.wait().map(drop)
    };
    play(rounds.parse().map_err(|_| "expected a number of rounds")?).map_err(|error| error.to_string())
}

pub fn cat(_: &Setup) -> Outcome {
    let (bench, pinned) = (Bench::new()?, words("taskset -c 0"));
    let own = std::env::current_exe().map_err(|error| error.to_string())?.display().to_string();
    let bare = bench.time(&[pinned.clone(), command(&own, &format!("{PING_PONG} {ROUNDS}"))].concat())?;
    let limit = bare.seconds / f64::from(ROUNDS);
    heading(&["on one core, `cat` included", "µs of CPU a round trip", "to the ping-pong"]);
    println!("| a bare ping-pong | {:.1} | 1.00 |", 1e6 * limit);
    for (name, model, options) in [
        ("one message", PLAIN, ""),
        ("one message, in lockstep", PLAIN, "--max-unanswered 1"),
        ("numbers", WITH_DATA, ""),
    ] {
        bench.write("echo.spar", |file| file.write_all(model.as_bytes()))?;
        let test = format!("test echo.spar --run cat --steps {} --json --seed 1 {options}", 2 * ROUNDS);
        let run = bench.time(&[pinned.clone(), command(PROGRAM, &test)].concat())?.with("verdict", "pass")?;
        let each = run.seconds / run.number("outputs")?;
        println!("| Sparring, {name} | {:.1} | {:.2} |", 1e6 * each, each / limit);
    }
    Ok(())
}
