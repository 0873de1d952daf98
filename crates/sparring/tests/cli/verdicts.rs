//! A pass means that the system was tested and owes nothing, and each verdict says what it rests on.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde_json::json;

use crate::harness::*;
use crate::test::ECHO;

const ANSWER: &str = "while read x; do echo pong; done";

fn eventually(holds: impl Fn() -> bool) -> bool {
    (0..1_000).any(|_| holds() || (std::thread::sleep(Duration::from_millis(10)), false).1)
}

#[test]
fn a_heartbeat_hides_no_hang() {
    let beating = |answers: u32| {
        format!(
            "while sleep 0.02; do echo beat; done & for n in $(seq {answers}); do read x && echo pong; done; cat >/dev/null"
        )
    };
    let declarations = "input ping  output pong, beat  var owed = 0";
    for (states, status, text) in [
        ("state S { ping? then pong!  beat! }", 1, "!pong is still owed for ?ping"),
        ("state S { ping? -> T  beat! }  state T { pong! -> S  beat! }", 3, "put it off for ever"),
        ("state S { ping? { owed += 1 }  pong! if owed > 0 { owed -= 1 }  beat! }", 3, "!pong is still owed"),
    ] {
        let folder = Folder::new().with("m.spar", format!("{declarations} {states}"));
        let folder = folder.with("hung.sh", beating(2)).with("sound.sh", beating(1_000));
        folder.run("test m.spar --run 'sh sound.sh' --steps 40").exits(0);
        folder.run("test m.spar --run 'sh hung.sh' --time 1h --no-shrink -o out").exits(status).says(text);
        if status == 1 {
            folder.run("judge m.spar out/failure.jsonl").exits(1);
        }
        let folder = folder.with("run.log", "?ping\n!pong\n?ping\n!pong\n?ping\n!pong\n");
        folder.run("replay m.spar run.log --run 'sh hung.sh' --times 1").exits(status).says(text);
    }
}

#[test]
fn the_last_reply_is_awaited_wherever_the_steps_end() {
    let model = |limit: u64| {
        format!(
            "input a  output x, y  var n = 0
            state S {{ a? if n < {limit} {{ n += 1 }} then x! then y!  a? if n >= {limit} then x! }}"
        )
    };
    for steps in 2..30 {
        let test =
            format!("test m.spar --against i.spar --steps {steps} --seed 1 --no-shrink --strategy random");
        let folder = Folder::new().with("m.spar", model(1_000)).with("i.spar", model(1_000));
        let sound = folder.json(&test, 0);
        assert_eq!(
            ["inputs", "outputs", "silences"].map(|key| number(&sound[key])).iter().sum::<u64>(),
            steps
        );
        let faulty = folder.with("i.spar", model(number(&sound["inputs"]) - 1)).json(&test, 1);
        assert_eq!(strings(&faulty["trace"]).last(), Some(&"delta"), "{steps}");
    }
}

#[test]
fn testing_nothing_is_no_pass() {
    let bank = "param limit: int = 0  input pay(n: int)  output paid
        state S { pay?(n) if n > 0 && n <= limit then paid! }";
    let folder =
        Folder::new().with("m.spar", bank).with("empty.log", "\nreset\n").with("idle.log", "delta\n");
    folder.run("test m.spar --run cat --steps 5").exits(3).says("no input was sent");
    folder.run("replay m.spar idle.log --run cat").exits(3).says("no input was sent");
    assert_eq!(folder.json("judge m.spar empty.log", 3)["line"], json!(null));
    folder.run("judge m.spar idle.log").exits(0);

    let folder = folder.with("deaf.spar", "input a  state S { a? }");
    folder.run("test deaf.spar --run 'cat >/dev/null' --steps 6").exits(0);
    folder.run("test deaf.spar --run 'sleep 60' --steps 6 --start-timeout 1s").exits(3).says("has not read");

    let folder = folder.with("any.spar", "input a  output x(n: int)  state S { a?  x!(_)  quiet }");
    folder.run("test any.spar --against any.spar --steps 50").exits(3).says("lets the system do anything");
    let folder = folder.with("any.aut", "des (0, 3, 1)\n(0, ?a, 0)\n(0, !x, 0)\n(0, delta, 0)\n");
    folder.run("test any.aut --against any.aut --steps 50").exits(3).says("lets the system do anything");
}

#[test]
fn a_summary_counts_each_action_and_calls_mutants_a_sample() {
    let model = "input turn(to: 1..=15), never  output shown(n: int)  var level = 0
        state S { turn?(to) { level = to } then shown!(level)  never? if level > 99 }";
    let folder = Folder::new().with("m.spar", model);
    let test = "test m.spar --against m.spar --steps 100 --seed 1";
    let result = folder.json(test, 0);
    let inputs = json!({ "turn": result["inputs"], "never": 0 });
    assert_eq!(result["actions"], json!({ "inputs": inputs, "outputs": { "shown": result["outputs"] } }));
    assert_eq!(result["faults"]["sampled"], true);
    let outcome = folder.run(test).says(", never 0").says("of a sample of mutants ruled out");
    assert!(!outcome.out.contains("single fault"));
    let merged = folder.json(&format!("{test} --jobs 2"), 0);
    assert_eq!(merged["actions"]["inputs"]["turn"], merged["inputs"]);
}

#[test]
fn a_transition_that_the_system_never_chooses_starves_no_other() {
    let counter = "input inc, ask, poke  output ok, busy, is(n: int)  var n = 0
        state S { inc? { n = min(n + 1, 5) } then ok!  ask? then is!(n)  poke? then ok!  MORE }";
    let machine = r#"digraph { __start0 -> a; a -> b [label="inc/1"]; b -> a [label="inc/2"]; MORE
        a -> a [label="poke/0"]; b -> b [label="poke/0"]; a -> a [label="ask/0"]; b -> b [label="ask/3"] }"#;
    for (kind, model, more) in
        [("spar", counter, "poke? then busy!"), ("dot", machine, r#"a -> b [label="poke/9"];"#)]
    {
        let folder = Folder::new().with(&format!("m.{kind}"), model.replace("MORE", more));
        let folder = folder.with(&format!("i.{kind}"), model.replace("MORE", ""));
        let result = folder.json(&format!("test m.{kind} --against i.{kind} --steps 400 --seed 1"), 0);
        let counts = ["inc", "ask", "poke"].map(|name| number(&result["actions"]["inputs"][name]));
        assert!(counts.iter().all(|count| (35..100).contains(count)), "{kind}: {counts:?}");
    }
}

#[test]
fn a_failure_shows_the_values_that_the_guard_saw() {
    let model = "input take(n: int)  output paid, left(n: int)  var balance = 100
        state S { take?(n) if n <= balance { balance -= n } then paid! then left!(balance) }";
    let folder = Folder::new().with("m.spar", model);
    for log in ["?take(30)\n!left(70)\n", "?take(30)\n!paid\n!left(71)\n"] {
        let outcome = folder.shell("sparring judge m.spar", log).exits(1);
        outcome.says("if n <= balance, with balance = 100").says("updated  balance = 70");
    }
}

#[test]
fn a_silence_that_forces_a_tau_is_named_and_makes_no_output_late() {
    let model = |quiet: &str| {
        format!(
            "input coin  output ok, gone
            state Waiting {{ coin? then ok!  tau -> Over  {quiet} }}  state Over {{ coin? then gone! }}"
        )
    };
    let folder = Folder::new().with("m.spar", model("")).with("run.log", "delta\n?coin\n!ok\n");
    let folder = folder.with("i.spar", "input coin  output ok  state S { coin? then ok! }");
    folder.run("judge m.spar run.log").exits(1).says("forced a `tau` step in state Waiting").says("`quiet`");
    let outcome = folder.run("replay m.spar run.log --against i.spar --patience 50ms");
    outcome.exits(1).says("forced a `tau` step in state Waiting");
    let outcome = folder.run("test m.spar --against i.spar --steps 60 --seed 1").says("forced a `tau` step");
    assert!(!outcome.out.contains("came late"), "{outcome:?}");
    folder.with("m.spar", model("quiet")).run("judge m.spar run.log").exits(0);
}

#[test]
fn an_output_that_passes_its_within_is_pointed_out() {
    let folder =
        Folder::new().with("m.spar", "input ping  output pong within 60ms  state S { ping? then pong! }");
    let slow = "test m.spar --run 'while read x; do sleep 0.1; echo pong; done' --steps 8";
    assert!(folder.run(slow).exits(0).out.contains("past its `within` of 60 ms. That is no deadline"));
}

#[test]
fn no_earlier_result_stands_for_a_command_that_broke() {
    let folder = Folder::new().with("m.v2.spar", ECHO);
    folder.run("generate m.v2.spar --out tests.json").exits(0);
    for (good, bad, status) in [
        ("test m.v2.spar --against m.v2.spar", "test m.v2.spar --run ./missing", 4),
        ("test m.v2.spar --against m.v2.spar --jobs 2", "test missing.spar --run cat --jobs 2", 2),
        ("test m.v2.spar --against m.v2.spar", "test m.v2.spar --run cat --no-such-flag", 2),
        ("run tests.json --against m.v2.spar", "run tests.json --run ./missing", 4),
        ("run tests.json --against m.v2.spar", "force m.v2.spar --run true", 2),
        ("run tests.json --against m.v2.spar", "merge missing", 2),
    ] {
        folder.run(&format!("{good} --out out")).exits(0);
        let junit = folder.read("out/junit.xml");
        let document = roxmltree::Document::parse(&junit).unwrap();
        for node in document.descendants().filter(|node| node.tag_name().name().starts_with("test")) {
            assert!(node.attribute("time").is_some(), "{junit}");
            assert!(
                node.attribute("classname")
                    .is_none_or(|own| ["sparring.m_v2", "sparring.tests"].contains(&own))
            );
        }
        folder.run(&format!("{bad} --out out")).exits(status);
        assert!(folder.read("out/junit.xml").contains("<error "), "{bad}");
        assert!(
            !folder.read("out/result.json").contains("verdict") && !folder.path("out/report.html").exists()
        );
    }
}

#[test]
fn the_system_ends_when_the_tester_is_killed() {
    let system =
        format!("setsid sh -c 'echo $$ >>pids; exec sleep 600' & echo $$ >>pids; {ANSWER}; sleep 600");
    for (options, processes) in [("", 2), ("--jobs 2", 4)] {
        let folder = Folder::new().with("m.spar", ECHO).with("system.sh", &system).with("pids", "");
        let test = format!("exec sparring test m.spar --run 'sh system.sh' --time 1h --reset none {options}");
        let tester = Running(folder.command(&test).spawn().unwrap());
        assert!(eventually(|| folder.read("pids").lines().count() == processes));
        drop(tester);
        let is_alive = |pid: &str| {
            std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z"))
        };
        assert!(eventually(|| !folder.read("pids").lines().any(is_alive)), "{options}");
    }
}

#[test]
fn shrinking_keeps_to_its_time() {
    let system = "echo >>starts; n=0; while read x; do sleep 0.05; n=$((n+1)); [ $n = 12 ] && echo wrong; echo pong; done";
    let folder = Folder::new().with("m.spar", ECHO).with("system.sh", system);
    let test = "test m.spar --run 'sh system.sh' --strategy random --shrink-time 200ms --seed 1";
    folder.run(test).exits(1).says("--shrink-time");
    assert!(folder.read("starts").len() <= 2);
}

/// Serves each connection on a thread, with one count for all. `add` takes 200 ms.
fn lagging_counter(listener: TcpListener) -> u16 {
    let (port, count) = (listener.local_addr().unwrap().port(), Arc::new(AtomicU32::new(0)));
    let serve = |stream: std::net::TcpStream, count: Arc<AtomicU32>| {
        for line in BufReader::new(&stream).lines().map_while(Result::ok) {
            std::thread::sleep(Duration::from_millis(if line == "add" { 200 } else { 30 }));
            let reply = match &*line {
                "add" => (count.fetch_add(1, Ordering::SeqCst), String::new()).1,
                "get" => format!("is({})\n", count.load(Ordering::SeqCst)),
                _ => (count.store(0, Ordering::SeqCst), "done\n".to_owned()).1,
            };
            let _ = (&stream).write_all(reply.as_bytes());
        }
    };
    std::thread::spawn(move || {
        for stream in listener.incoming().map(Result::unwrap) {
            let count = count.clone();
            std::thread::spawn(move || serve(stream, count));
        }
    });
    port
}

const COUNTER: &str = "input get on 0, add on 1  output is(n: int) on 0  var n = 0
    state S { get? then is!(n)  add? { n += 1 } }";

#[test]
fn a_reset_line_does_not_overtake_an_input_on_another_channel() {
    let port = lagging_counter(TcpListener::bind("127.0.0.1:0").unwrap());
    let folder =
        Folder::new().with("m.spar", COUNTER).with("tests.txt", "get add\nget get get get get get\n");
    let reset = "--reset-line reset --reset-reply done --patience 1s";
    folder.run(&format!("test m.spar --tcp {port} {reset} --tests tests.txt --no-shrink")).exits(0);
}

#[test]
fn a_bare_port_is_either_loopback_address() {
    let Ok(listener) = TcpListener::bind("[::1]:0") else { return eprintln!("skipped: there is no IPv6") };
    let folder = Folder::new().with("m.spar", COUNTER).with("tests.txt", "get\n");
    folder.run(&format!("test m.spar --tcp {} --tests tests.txt", lagging_counter(listener))).exits(0);
}

#[test]
fn a_started_server_may_listen_before_it_serves() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let stream = listener.accept().unwrap().0;
        std::thread::sleep(Duration::from_millis(1_200));
        BufReader::new(&stream)
            .lines()
            .map_while(Result::ok)
            .for_each(|_| _ = (&stream).write_all(b"pong\n"));
    });
    let test = format!("test m.spar --tcp {port} --start 'sleep 60' --reset none --steps 20");
    Folder::new().with("m.spar", ECHO).run(&test).exits(0);
}
