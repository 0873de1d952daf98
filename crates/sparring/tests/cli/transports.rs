//! UDP, Unix sockets, serial lines, TLS and WebSocket, against `simulate` and against peers in this process.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::time::Duration;

use tungstenite::Message;

use crate::harness::*;

const SERVER: &str = "--cert server.pem --key server.key";

fn counter() -> Folder {
    Folder::new().with("m.spar", COUNTER)
}

/// Serves each connection on a thread of its own.
fn server(serve: fn(TcpStream)) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for stream in listener.incoming().map(Result::unwrap) {
            stream.set_nodelay(true).unwrap();
            std::thread::spawn(move || serve(stream));
        }
    });
    address
}

#[test]
fn a_standing_simulation_is_reset_over_each_socket() {
    let folder = counter().with_certificates();
    for (listen, option, extra) in [
        ("udp://127.0.0.1:0", "--udp", ""),
        ("unix:m.sock", "--unix", ""),
        ("tls://127.0.0.1:0", "--tls", "--ca ca.pem"),
        ("ws://127.0.0.1:0", "--ws", ""),
        ("WSS://127.0.0.1:0/", "--ws", "--ca ca.pem"),
    ] {
        let own = if extra.is_empty() { "" } else { SERVER };
        let (_server, address) = folder.serve_at(&format!("simulate m.spar {own}"), listen);
        passes_with_resets(&folder, &format!("m.spar {option} {address} {extra}"));
    }
}

#[test]
fn a_server_that_starts_late_is_awaited_and_its_fault_is_shrunk_and_replayed() {
    let folder = counter().with_certificates().with("bad.spar", COUNTER.replace("n += 1", "n += 1 + n / 2"));
    let port = free_port();
    for (option, address) in [
        ("--udp", format!("udp://127.0.0.1:{port}")),
        ("--unix", "unix:m.sock".to_owned()),
        ("--serial", "serial:port".to_owned()),
        ("--ca ca.pem --ws", format!("wss://127.0.0.1:{port}")),
    ] {
        let start =
            format!("--start 'sleep 0.03; exec sparring simulate bad.spar {SERVER} --listen {address}'");
        let outcome = folder.run(&format!("test m.spar {option} {address} {start} --seed 1")).exits(1);
        let replay = outcome.out.lines().find_map(|line| line.split_once("sparring replay ")).unwrap().1;
        let again = folder.json(&format!("replay {replay}"), 1);
        assert_eq!(count_inputs(&again["trace"]), 3, "{option}: {again}");
    }
}

#[test]
fn the_tester_listens_on_each_transport() {
    let greeter = "input up  output hello, at(n: int)  var n: int = 0
        state New { hello! -> S }  state S { up? { n += 1 } then at!(n) }";
    let (folder, port) = (Folder::new().with("m.spar", greeter).with_certificates(), free_port());
    for (option, address) in [
        ("--udp", format!("udp://127.0.0.1:{port}")),
        ("--unix", "unix:m.sock".to_owned()),
        ("--serial", "serial:port".to_owned()),
        ("--ca ca.pem --ws", format!("wss://127.0.0.1:{port}")),
    ] {
        let start = format!("--start 'exec sparring simulate m.spar {option} {address}'");
        passes_with_resets(&folder, &format!("m.spar --listen {address} {SERVER} {start}"));
    }
}

#[test]
fn a_project_file_names_a_transport_and_its_options() {
    let folder = counter().with_certificates();
    let (_server, address) = folder.serve_at(&format!("simulate m.spar {SERVER}"), "tls://127.0.0.1:0");
    let folder =
        folder.with("sparring.toml", format!("model = 'm.spar'\ntls = {{ 0 = '{address}' }}\nca = 'ca.pem'"));
    passes_with_resets(&folder, "");
}

#[test]
fn a_certificate_that_either_side_refuses_is_no_verdict() {
    let folder = counter().with_certificates();
    let strict = format!("simulate m.spar {SERVER} --verify-client --ca ca.pem");
    let (_server, address) = folder.serve_at(&strict, "tls://127.0.0.1:0");
    let test = |options: &str| folder.run(&format!("test m.spar --steps 10 --tls {address} {options}"));
    let client = "--cert client.pem --key client.key";
    test(&format!("--ca ca.pem {client}")).exits(0);
    test(&format!("--insecure {client}")).exits(0);
    test(client).exits(4).says("--ca");
    test(&format!("--ca stranger.pem {client}")).exits(4).says("not signed by a trusted root");
    test(&format!("--ca ca.pem {client} --server-name elsewhere")).exits(4).says("not valid for name");
    test("--ca ca.pem").exits(4).says("CertificateRequired").says("--cert");
    test("--ca ca.pem --cert stranger.pem --key stranger.key").exits(4).says("client certificate");
    test("--ca ca.pem --cert client.pem --key server.key").exits(2).says("is not the key of");
    test("--ca m.spar").exits(2).says("holds none");

    let (_server, address) =
        folder.serve_at("simulate m.spar --cert stranger.pem --key stranger.key", "tls://127.0.0.1:0");
    let test = |options: &str| folder.run(&format!("test m.spar --steps 10 --tls {address} {options}"));
    test("--ca stranger.pem").exits(0);
    test("--ca stranger.pem --server-name elsewhere").exits(4);
    test("--ca ca.pem").exits(4).says("not signed by a trusted root");
}

#[test]
fn what_cannot_be_reached_is_no_verdict() {
    let folder = counter();
    let (_device, _) = folder.serve_at("simulate m.spar", "serial:port");
    let taken = std::fs::File::open(folder.path("port")).unwrap();
    rustix::fs::flock(&taken, rustix::fs::FlockOperation::LockExclusive).unwrap();
    let refusing = server(|mut stream| {
        let _ = (stream.read(&mut [0; 4096]), stream.write_all(b"HTTP/1.1 404 Not Found\r\n\r\n"));
    });
    let mute = server(|mut stream| drop(stream.read_to_end(&mut Vec::new())));
    for (options, status, cause) in [
        ("--serial port".to_owned(), 4, "busy"),
        ("--serial missing".to_owned(), 4, "No such file"),
        ("--serial m.spar".to_owned(), 4, "no serial port"),
        ("--serial port --data-bits 9".to_owned(), 2, "--data-bits"),
        ("--listen serial:m.spar".to_owned(), 4, "File exists"),
        ("--listen unix:m.spar".to_owned(), 4, "in use"),
        ("--listen serial:own --start 'echo broken >&2; exit 1'".to_owned(), 4, "broken"),
        ("--unix missing".to_owned(), 4, "No such file"),
        (format!("--udp {}", free_port()), 4, "refused"),
        (format!("--ws {refusing}"), 4, "404 Not Found"),
        (format!("--ws {mute} --start-timeout 50ms"), 4, "did not finish the handshake"),
        (format!("--ws {refusing} --ws-header 'A: b\r\nC: d'"), 2, "is not a header"),
        (format!("--tls {refusing} --insecure"), 4, "speak TLS"),
        (format!("--tcp ws://{refusing}"), 2, "takes no ws address"),
        (format!("--tcp {refusing} --unix m.sock"), 2, "both --tcp and --unix"),
        ("--unix b=m.sock".to_owned(), 2, "no such channel"),
        ("--unix m.sock --run cat".to_owned(), 2, "cannot be used with"),
    ] {
        folder.run(&format!("test m.spar {options}")).exits(status).says(cause);
    }
    assert_eq!(folder.read("m.spar"), COUNTER);
}

#[test]
fn a_serial_line_is_raw_and_forgets_what_was_said_before() {
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    let name = ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
    let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY;
    let slave = rustix::fs::open(&name, flags, rustix::fs::Mode::empty()).unwrap();
    let mut device = std::fs::File::from(master);
    device.write_all(b"stale\n").unwrap();
    // The terminal still echoes.
    device.read_exact(&mut [0; 7]).unwrap();
    std::thread::spawn(move || std::io::copy(&mut &device, &mut &device));
    let model = "input ping as \"\\u{3}\\u{11}\\u{13}\\r\\n\"  output pong as \"\\u{3}\\u{11}\\u{13}\\r\\n\"
        state S { ping? then pong! }";
    let options = format!(
        "m.spar --serial {name} --baud 9600 --parity E --stop-bits 2 --quiet-after 20ms --reset reconnect"
    );
    passes_with_resets(&Folder::new().with("m.spar", model), &options);
    let modes = rustix::termios::tcgetattr(&slave).unwrap();
    assert!(
        modes.output_speed() == 9600 && modes.control_modes.contains(rustix::termios::ControlModes::CSTOPB)
    );
}

#[test]
fn a_device_that_nothing_resets_has_one_run_and_one_that_dies_fails() {
    let folder = counter();
    let (_device, _) = folder.serve_at("simulate m.spar", "serial:port");
    let result = folder.json(&format!("test m.spar --serial port {SHORT_RUNS}"), 0);
    assert!(result["resets"] == 0 && result["most_unanswered"] == 1, "{result}");
    let dying = "--start 'exec <own >own; read x; echo \"at(1)\"; read x; exit 1' --no-shrink";
    let result = folder.json(&format!("test m.spar --listen serial:own {dying}"), 1);
    assert_eq!(strings(&result["trace"]).last(), Some(&"!<closed>"));
}

#[test]
fn a_datagram_may_be_empty_come_from_another_port_or_come_after_a_reset() {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = socket.local_addr().unwrap();
    // Each `get` is served from a port of its own, which answers one `next`.
    std::thread::spawn(move || {
        let mut buffer = [0; 64];
        while let Ok((length, client)) = socket.recv_from(&mut buffer) {
            if &buffer[..length] != b"get\n" {
                continue;
            }
            std::thread::spawn(move || {
                let own = UdpSocket::bind("127.0.0.1:0").unwrap();
                own.send_to(b"first", client).and_then(|_| own.recv(&mut [0; 64])).unwrap();
                own.send_to(b"", client).unwrap();
                std::thread::sleep(Duration::from_millis(5));
                own.send_to(b"late", client).unwrap();
            });
        }
    });
    let model = "input get, next  input again as open  output first, late  output empty as \"\\n\"
        state A { get? then first! -> B }  state B { next? then empty! -> C }
        state C { late! -> D }  state D { again? -> A }";
    let folder = Folder::new().with("m.spar", model);
    let test = format!("test m.spar --udp {address} --steps 60 --run-length 10 --seed 1");
    assert_eq!(folder.json(&format!("{test} --udp-follow --patience 2s"), 0)["coverage"]["covered"], 4);
    folder.run(&format!("{test} --no-shrink")).exits(1).says("--udp-follow");
}

#[test]
fn a_udp_server_that_dies_fails() {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = socket.local_addr().unwrap();
    std::thread::spawn(move || {
        let (_, client) = socket.recv_from(&mut [0; 64]).unwrap();
        socket.send_to(b"at(1)", client).unwrap();
    });
    let result = counter().json(&format!("test m.spar --udp {address} --reset none --max-unanswered 1"), 1);
    assert_eq!(strings(&result["trace"])[..3], ["?up", "!at(1)", "?up"]);
}

/// Counts messages that are exactly `up`, and pings before each answer. What comes with a closing gets no answer.
#[allow(clippy::result_large_err)]
fn websocket_counter(stream: TcpStream) {
    use tungstenite::handshake::server::{Request, Response};
    let check = |request: &Request, mut response: Response| {
        assert_eq!(request.uri(), "/count?a=b");
        assert_eq!(request.headers()["token"], "a: b");
        assert_eq!(request.headers()["sec-websocket-protocol"], "old, new");
        response.headers_mut().insert("sec-websocket-protocol", "new".parse().unwrap());
        Ok(response)
    };
    let mut socket = tungstenite::accept_hdr(stream, check).unwrap();
    let mut count = 0;
    while let Ok(message) = socket.read() {
        let _ = match message {
            Message::Text(text) if text == "up" => socket.send(Message::Ping("?".into())),
            Message::Pong(_) => {
                count += 1;
                socket.send(Message::text(format!("at({count})")))
            }
            _ => Ok(()),
        };
    }
}

#[test]
fn a_websocket_carries_one_line_a_message_and_closes_only_when_nothing_is_owed() {
    let model = "input up  input leave as close  input join as open  output at(n: int)  var n: int = 0
        state Open { up? { n += 1 } then at!(n)  leave? -> Closed }  state Closed { join? { n = 0 } -> Open }";
    let (folder, address) = (Folder::new().with("m.spar", model), server(websocket_counter));
    let options =
        "--ws-protocol old --ws-protocol new --ws-header 'Token: a: b' --quiet-after 10ms --patience 2s";
    for more in ["", "--split-writes"] {
        let test =
            format!("test m.spar --ws 'ws://{address}/count?a=b' {options} --steps 60 --seed 1 {more}");
        assert_eq!(folder.json(&format!("{test} --max-unanswered 1"), 0)["coverage"]["covered"], 3);
    }
}

#[test]
fn a_message_that_trickles_in_is_no_silence() {
    let address = server(|stream| {
        let mut socket = tungstenite::accept(stream).unwrap();
        socket.read().unwrap();
        for byte in b"\x81\x0aslowandlow" {
            socket.get_mut().write_all(&[*byte]).unwrap();
            std::thread::sleep(Duration::from_millis(100));
        }
        while socket.read().is_ok() {}
    });
    let model = "input go  output slowandlow  state S { go? then slowandlow! -> T }  state T {}";
    let result = Folder::new()
        .with("m.spar", model)
        .json(&format!("test m.spar --ws {address} --reset none --steps 4"), 0);
    assert_eq!(result["outputs"], 1);
}

#[test]
fn an_input_gets_the_time_that_it_takes_on_a_slow_line() {
    let model =
        "input a_rather_long_name  output done  state S { a_rather_long_name? then done! -> T }  state T {}";
    let device = "--start 'exec <>port >&0; echo up >&2; read x; sleep 0.4; echo done; read x' --ready up";
    let test = format!(
        "test m.spar --listen serial:port {device} --reset none --steps 4 --quiet-after 10ms --patience 20ms"
    );
    let folder = Folder::new().with("m.spar", model);
    folder.run(&format!("{test} --baud 50")).exits(0);
    folder.run(&test).exits(1);
}

#[test]
fn split_writes_find_a_reader_that_takes_each_read_for_whole_lines() {
    let address = server(|mut stream| {
        let (mut buffer, mut count) = ([0; 4096], 0);
        while let Ok(length @ 1..) = stream.read(&mut buffer) {
            for line in buffer[..length].split(|byte| *byte == b'\n').filter(|line| !line.is_empty()) {
                count += 1;
                let _ = stream.write_all(
                    if line == b"up" { format!("at({count})\n") } else { "what\n".into() }.as_bytes(),
                );
            }
        }
    });
    let folder = counter();
    passes_with_resets(&folder, &format!("m.spar --tcp {address}"));
    let split = format!("--tcp {address} --split-writes --split-pause 20ms");
    let result = folder.json(&format!("test m.spar {split} --out out"), 1);
    assert_eq!(strings(&result["trace"]), ["?up", "!what"]);
    folder.run(&format!("replay out/failure.jsonl {split}")).exits(1).says("at the offsets 1, 2");
    passes_with_resets(&folder, "m.spar --run 'sparring simulate m.spar' --split-writes");
}
