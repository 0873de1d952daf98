//! Every way to reach and to reset a system.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::harness::*;

const PUBSUB: &str = "examples/redis-pubsub/pubsub.spar";

#[test]
fn a_simulated_model_passes_over_pipes_with_delays() {
    let model = "examples/download/download.spar";
    passes_with_resets(
        &Folder::new(),
        &format!("{model} --run 'sparring simulate {model} --delay 0ms..2ms'"),
    );
}

#[test]
fn three_channels_are_three_connections() {
    let folder = Folder::new();
    let (_server, address) = folder.serve(&format!("simulate {PUBSUB}"));
    passes_with_resets(&folder, &format!("{PUBSUB} --tcp {address}"));
}

#[test]
fn a_started_client_connects_to_the_listener() {
    let address = format!("127.0.0.1:{}", free_port());
    let start = format!("--start 'sparring simulate {PUBSUB} --tcp {address}'");
    passes_with_resets(&Folder::new(), &format!("{PUBSUB} --listen {address} {start}"));
}

#[test]
fn a_started_server_is_awaited_and_restarted() {
    let (folder, address) = (Folder::new().with("m.spar", COUNTER), format!("127.0.0.1:{}", free_port()));
    let start = format!("--start 'sleep 0.1; exec sparring simulate m.spar --listen {address}'");
    passes_with_resets(&folder, &format!("m.spar --tcp {address} {start} --ready listening"));
    folder
        .run(&format!("test m.spar --tcp {address} --start 'echo broken >&2; exit 1'"))
        .exits(4)
        .says("broken");
}

#[test]
fn a_line_or_a_command_resets() {
    let by_line =
        r#"n=0; while read x; do case $x in up) n=$((n+1)); echo "at($n)";; *) n=0; echo done;; esac; done"#;
    let on_disk = r#"while read x; do echo >>count; echo "at($(wc -l <count))"; done"#;
    let folder = Folder::new().with("m.spar", COUNTER).with("line.sh", by_line).with("disk.sh", on_disk);
    passes_with_resets(
        &folder,
        "m.spar --run 'echo >>starts; sh line.sh' --reset-line again --reset-reply done",
    );
    assert_eq!(folder.read("starts"), "\n");
    passes_with_resets(&folder, "m.spar --run 'sh disk.sh' --reset-command 'rm -f count'");
    folder.run(&format!("test m.spar --run 'sh disk.sh' {SHORT_RUNS} --no-shrink")).exits(1);
    folder.run("test m.spar --run 'sh disk.sh' --reset-command false").exits(4);
}

/// Counts lines on each connection, and closes it on `quit`. With `forgets` off, the count is the server's.
fn counting_server(forgets: bool) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        let mut count = 0;
        for stream in listener.incoming().map(Result::unwrap) {
            count = if forgets { 0 } else { count };
            for _ in BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| line != "quit") {
                count += 1;
                let _ = (&stream).write_all(format!("at({count})\n").as_bytes());
            }
        }
    });
    address
}

#[test]
fn closing_and_reopening_a_channel_can_be_modelled() {
    let model =
        "input up, quit  input leave as close  input join as open  output at(n: int)  output gone as close
        var n: int = 0
        state Open { up? { n += 1 } then at!(n)  quit? then gone! -> Closed  leave? then gone! -> Closed }
        state Closed { join? { n = 0 } -> Open }";
    let folder = Folder::new().with("m.spar", model);
    let result = folder.json(&format!("test m.spar --tcp {} --steps 300 --seed 1", counting_server(true)), 0);
    assert_eq!(result["coverage"]["covered"], 4);
    folder.run(&format!("test m.spar --tcp {} --steps 300 --no-shrink", counting_server(false))).exits(1);
}

#[test]
fn an_adapter_program_speaks_json_lines_and_its_faults_are_no_verdict() {
    let adapter = |answer: &str| {
        format!(
            r#"while read -r x; do case $x in *reset*) n=0; echo '{{"type":"ready"}}';; *) n=$((n+1)); {answer};; esac; done"#
        )
    };
    let folder = Folder::new().with("m.spar", COUNTER);
    let folder = folder.with("good.sh", adapter(r#"echo '{"type":"output","name":"at","args":['$n']}'"#));
    passes_with_resets(&folder, "m.spar --protocol jsonl --run 'sh good.sh'");
    let mut folder = folder;
    for (answer, status) in [
        (r#"echo '{"type":"output","name":"at","args":[0]}'"#, 1),
        (r#"echo '{"type":"closed","channel":"0"}'"#, 1),
        ("echo nonsense", 2),
        (r#"echo '{"type":"error","message":"no licence"}'"#, 4),
        ("exit", 4),
    ] {
        folder = folder.with("bad.sh", adapter(answer));
        folder.run("test m.spar --protocol jsonl --run 'sh bad.sh' --no-shrink").exits(status);
    }
}

#[test]
fn a_person_steps_through_a_model() {
    let outcome =
        Folder::new().with("m.spar", COUNTER).shell("sparring simulate m.spar --interactive", "up\nup\n");
    outcome.exits(0).says("!at(1)").says("!at(2)");
}
