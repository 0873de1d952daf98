//! Systems and machines that behave badly. A cap on memory and time makes a runaway a failure.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::Duration;

use crate::harness::*;

const ECHO: &str = "input ping  output pong  state S { ping? then pong! }";
const CHATTY: &str = "input ping  output pong, tick  state S { ping? then pong!  tick! }";
const ANSWER: &str = "while read x; do echo pong; done";
/// Each way to stay behind notes its process id.
const LINGER: &str = "echo $$ >>pids; exec sleep 600";

fn is_alive(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z"))
}

#[test]
fn each_bad_system_gets_its_status_and_leaves_no_process() {
    let linger = |how: &str| format!("{how} sh -c '{LINGER}'");
    for (model, system, status, text) in [
        (ECHO, "yes pong".to_owned(), 1, "!pong"),
        (CHATTY, "yes tick".to_owned(), 1, "!pong is still owed for ?ping"),
        (ECHO, "yes | tr -d '\\n'".to_owned(), 2, "longer than the limit"),
        (ECHO, format!("read x; printf po; {LINGER}"), 1, "!po"),
        (ECHO, "read x; printf po".to_owned(), 1, "!po"),
        (ECHO, format!("read x; printf 'p\\377ng\\n'; {LINGER}"), 1, "p\\xffng"),
        (ECHO, LINGER.to_owned(), 1, "silen"),
        (ECHO, format!("exec <&-; {LINGER}"), 1, "silen"),
        (ECHO, format!("exec >&-; {LINGER}"), 1, "closed"),
        (ECHO, format!("{ANSWER}; {LINGER}"), 0, "PASS"),
        (ECHO, format!("trap '' TERM; {ANSWER}; {LINGER}"), 0, "PASS"),
        (ECHO, format!("trap '' TERM; {} & {ANSWER}", linger("")), 0, "PASS"),
        (ECHO, format!("{} & {ANSWER}", linger("setsid")), 0, "PASS"),
        (ECHO, format!("({} >/dev/null 2>&1 &); {ANSWER}", linger("setsid")), 0, "PASS"),
        (ECHO, format!("yes noise >&2 & {ANSWER}"), 0, "PASS"),
        (ECHO, "head -c 300000000 /dev/zero >&2; read x; echo last words >&2".to_owned(), 1, "closed"),
    ] {
        let folder =
            Folder::new().with("m.spar", model).with("system.sh", format!("echo $$ >>pids\n{system}"));
        let limits = "--steps 300 --run-length 200 --start-timeout 2s --shrink-time 1s";
        let outcome = folder.capped(&format!("test m.spar --run 'exec sh system.sh' {limits}"));
        assert!(
            outcome.status == status && (outcome.out.contains(text) || outcome.err.contains(text)),
            "{system}: {outcome:?}"
        );
        let is_gone = |pid: &str| {
            (0..500).any(|_| !is_alive(pid) || (std::thread::sleep(Duration::from_millis(10)), false).1)
        };
        assert!(folder.read("pids").lines().all(is_gone), "{system}");
    }
}

#[test]
fn closing_one_channel_of_three_fails() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for (index, stream) in listener.incoming().map(Result::unwrap).enumerate() {
            std::thread::spawn(move || {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                for line in lines.take(if index % 3 == 1 { 2 } else { usize::MAX }) {
                    let _ = (&stream).write_all((line.replace("ping", "pong") + "\n").as_bytes());
                }
            });
        }
    });
    let model = "input ping(c: 0..3) on c  output pong(c: 0..3) on c  state S { ping?(c) then pong!(c) }";
    let outcome = Folder::new().with("m.spar", model).capped(&format!("test m.spar --tcp {address} --json"));
    let result: serde_json::Value = serde_json::from_str(&outcome.exits(1).out).unwrap();
    assert_eq!(strings(&result["trace"]).last(), Some(&"!<closed>"));
}

#[test]
fn a_write_that_fails_or_is_killed_leaves_the_earlier_result() {
    let (folder, model) = (Folder::new(), "examples/turnstile/turnstile.dot");
    for (command, file) in [
        (format!("suite {model} --extra-states 6 --method wp --out suite.txt"), "suite.txt"),
        (format!("generate {model} --out tests.json"), "tests.json"),
        (format!("test {model} --against {model} --out out"), "out/result.json"),
    ] {
        folder.run(&command).exits(0);
        let before = folder.read(file);
        // The cap on a file's size acts as a full disk where its signal is ignored, and else as a kill.
        folder.shell(&format!("trap '' XFSZ; ulimit -f 0; sparring {command}"), "").says("cannot write");
        assert_eq!(folder.read(file), before);
        folder.shell(&format!("ulimit -c 0; ulimit -f 0; exec sparring {command}"), "").exits(-1);
        assert_eq!(folder.read(file), before);
    }
}

#[test]
fn a_closed_output_is_no_problem_and_a_full_one_is_no_success() {
    let (folder, model) = (Folder::new(), "examples/turnstile/turnstile.dot");
    for command in [
        format!("check {model}"),
        format!("check {model} --json"),
        format!("suite {model}"),
        format!("arena {model}"),
        format!("explore {model}"),
        format!("test {model} --against {model}"),
        "completions bash".to_owned(),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let child = folder.command(&format!("exec sparring {command}")).stdout(writer).spawn().unwrap();
        assert!(!Outcome::of(child).exits(0).err.contains("panicked"), "{command}");
        folder.shell(&format!("sparring {command} >/dev/full"), "").exits(2).says("cannot write");
    }
}
