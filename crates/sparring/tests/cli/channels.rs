//! Channels that start closed, and channels with an address and a role of their own.

use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

use crate::harness::*;

const DOORMAN: &str =
    "input enter as open starts closed  input leave as close  output ticket(n: int)  var n: int = 0
    state Out { enter? { n += 1 } then ticket!(n) -> In }  state In { leave? -> Out }";

const PROXY: &str = r#"
    input dial on "client" as open starts closed
    input ask(n: 0..=9) on "client"
    input leave on "client" as close
    input answer(n: 0..=9) on "upstream"
    input drop on "upstream" as close
    output dialed on "upstream" as open
    output asked(n: 0..=9) on "upstream" as "ask({n})\n"
    output left on "upstream" as close
    output answered(n: 0..=9) on "client" as "answer({n})\n"
    output dropped on "client" as close
    state Away { dial? -> Near }
    state Near { ask?(n) then dialed! then asked!(n) -> Through }
    state Through { ask?(n) then asked!(n)  answer?(n) then answered!(n)  leave? then left! -> Leaving }
    state Leaving { drop? then dropped! -> Away }"#;

/// Connects to `upstream` once its client has spoken, and passes on bytes and closings.
fn proxy(upstream: u16) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let pass = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = (to.set_nodelay(true), std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Write));
    };
    let serve = move |client: TcpStream| {
        if client.peek(&mut [0]).is_ok_and(|length| length > 0) {
            let server = TcpStream::connect(("127.0.0.1", upstream)).unwrap();
            std::thread::scope(|scope| (scope.spawn(|| pass(&client, &server)), pass(&server, &client)).1);
        }
    };
    std::thread::spawn(move || {
        listener
            .incoming()
            .map(Result::unwrap)
            .for_each(|client| drop(std::thread::spawn(move || serve(client))));
    });
    port
}

fn doorman() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for (before, mut stream) in listener.incoming().map(Result::unwrap).enumerate() {
            let _ = stream.write_all(format!("ticket({})\n", before + 1).as_bytes());
            BufReader::new(stream).lines().map_while(Result::ok).for_each(drop);
        }
    });
    address
}

#[test]
fn a_channel_that_starts_closed_costs_no_connection() {
    let folder =
        Folder::new().with("m.spar", DOORMAN).with("old.spar", DOORMAN.replace(" starts closed", ""));
    let test =
        |model: &str| format!("test {model} --tcp {} --reset none --steps 30 --quiet-after 10ms", doorman());
    assert!(number(&folder.json(&test("m.spar"), 0)["outputs"]) >= 3);
    folder.run(&test("old.spar")).exits(1);
    let eager = DOORMAN.replace("input leave", "input knock  input leave").replace("Out {", "Out { knock? ");
    folder.with("m.spar", eager).run(&format!("{} --seed 1", test("m.spar"))).exits(2).says("as open");
}

#[test]
fn a_server_that_is_gone_at_an_opening_fails_and_one_that_never_was_there_does_not() {
    let folder = Folder::new().with("m.spar", DOORMAN);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let test = format!("test m.spar --tcp {} --reset none", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        drop(listener);
        stream.write_all(b"ticket(1)\n").unwrap();
        BufReader::new(stream).lines().map_while(Result::ok).for_each(drop);
    });
    folder.run(&test).exits(1).says("!<closed>").says("refused");
    folder.run(&test).exits(4);
}

#[test]
fn a_client_may_connect_as_often_as_the_model_says() {
    let model = "output call as open  output hello  output bye as close  input thanks
        state Away { call! -> New }  state New { hello! -> Here }  state Here { thanks? then bye! -> Away }";
    let folder = Folder::new().with("m.spar", model);
    passes_with_resets(
        &folder,
        "m.spar --listen unix:door --start 'exec sparring simulate m.spar --unix door'",
    );
    folder.run("test m.spar --listen unix:door --start 'exit 1'").exits(4).says("nothing connected");
}

#[test]
fn a_simulation_serves_openings() {
    let folder = Folder::new().with("m.spar", DOORMAN);
    let test = "test m.spar --steps 40 --run-length 20 --quiet-after 10ms --patience 2s";
    for (option, address) in
        [("--tcp", format!("{}", free_port())), ("--ws", format!("ws://127.0.0.1:{}", free_port()))]
    {
        let start = format!("--start 'exec sparring simulate m.spar --listen {address}'");
        assert!(number(&folder.json(&format!("{test} {option} {address} {start}"), 0)["outputs"]) >= 6);
    }
    let alike = "type Client = 0..=1  var away: set<Client> = {}
        input set(c: Client) on c as \"SET\\n\"  output ok(c: Client) on c as \"OK\\n\"
        input hang_up(c: Client) on c as close  input dial(c: Client) on c as open
        state Ready {
            set?(c) if c not in away then ok!(c)
            hang_up?(c) if c not in away { away.add(c) }
            dial?(c) if c in away { away.remove(c) }
        }";
    let folder = folder.with("m.spar", alike).with("named.spar", alike.replace(" as \"SET\\n\"", ""));
    let (_server, address) = folder.serve("simulate m.spar");
    assert_eq!(folder.json(&format!("{test} --tcp {address} --seed 1"), 0)["coverage"]["covered"], 3);
    folder.run("simulate named.spar --listen 127.0.0.1:0").exits(2).says("--listen 0=HOST:PORT");
}

#[test]
fn one_test_is_the_client_of_a_proxy_and_its_upstream() {
    let (folder, upstream) = (Folder::new().with("m.spar", PROXY), free_port());
    let places = format!("--tcp client={} --listen upstream={upstream}", proxy(upstream));
    let result = folder.json(&format!("test m.spar {places} --steps 300 --run-length 30 --seed 1"), 0);
    assert!(result["coverage"]["covered"] == 6 && number(&result["resets"]) >= 5, "{result}");
    folder.run(&format!("test m.spar --tcp {upstream}")).exits(2).says("--listen upstream=");

    let roles = "--unix client=front --listen upstream=unix:back";
    let start = "--start 'exec sparring simulate m.spar --listen client=unix:front --unix upstream=back'";
    passes_with_resets(&folder, &format!("m.spar {roles} {start} --seed 1"));
}

#[test]
fn a_handshake_may_pass_through_the_proxy() {
    let model =
        r#"input ask on "client"  output asked on "upstream" as "ask\n"  state S { ask? then asked! }"#;
    let (folder, upstream) = (Folder::new().with("m.spar", model).with_certificates(), free_port());
    let places =
        format!("--ws client=wss://localhost:{} --listen upstream=wss://{upstream}", proxy(upstream));
    passes_with_resets(&folder, &format!("m.spar {places} --ca ca.pem --cert server.pem --key server.key"));
}

#[test]
fn three_nodes_each_have_their_own_transport() {
    let model = "enum Node { a, b, c }  input up(at: Node) on at  output count(at: Node, n: int) on at
        var n: int = 0  state S { up?(at) { n += 1 } then count!(at, n) }";
    let (folder, [one, two]) = (Folder::new().with("m.spar", model), [free_port(), free_port()]);
    let places = format!("--listen a=udp://{one} --listen b=ws://127.0.0.1:{two} --listen unix:c");
    let start = format!("--start 'exec sparring simulate m.spar {places}'");
    passes_with_resets(&folder, &format!("m.spar --udp a={one} --ws b={two} --unix c {start}"));
}
