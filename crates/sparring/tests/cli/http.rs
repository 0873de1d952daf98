//! HTTP, against the example's server and against small ones that misbehave on purpose.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::harness::*;

const PING: &str = r#"
input ping as http "GET /ping"
output pong(n: int) as http 200 json { n }
state S { ping? then pong!(1) }
"#;
const PONG: &str = "HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\n{\"n\":1}";

fn request(reader: &mut BufReader<impl Read>) -> Option<String> {
    let mut text = String::new();
    while !text.ends_with("\r\n\r\n") {
        reader.read_line(&mut text).ok().filter(|read| *read > 0)?;
    }
    let length = text.lines().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
    reader.take(length.unwrap_or(0)).read_to_string(&mut text).ok()?;
    Some(text)
}

/// `answer` gets how many requests the connection has had. It gives the bytes, and whether to close after them.
/// Gives the option for the tester, and the requests so far with those numbers.
fn server(answer: impl Fn(usize) -> (&'static str, bool) + Copy + Send + 'static) -> (String, Log) {
    let log = Log::default();
    let shared = log.clone();
    let option = listening(move |listener| {
        for mut reader in listener.incoming().flatten().map(BufReader::new) {
            let log = shared.clone();
            std::thread::spawn(move || {
                for earlier in 0.. {
                    let Some(text) = request(&mut reader) else { break };
                    log.lock().unwrap().push((earlier, text));
                    let (bytes, closes) = answer(earlier);
                    if reader.get_mut().write_all(bytes.as_bytes()).is_err() || closes {
                        break;
                    }
                }
            });
        }
    });
    (option, log)
}

/// `serve` gets the listener, on a thread of its own. Gives the option for the tester.
fn listening(serve: impl FnOnce(TcpListener) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || serve(listener));
    format!("--http {address}")
}

/// `answer` gets each request and its connection, which has a thread of its own.
pub fn threaded(answer: impl Fn(&str, &mut TcpStream) + Clone + Send + 'static) -> String {
    listening(move |listener| {
        for mut reader in listener.incoming().flatten().map(BufReader::new) {
            let answer = answer.clone();
            std::thread::spawn(move || {
                while let Some(text) = request(&mut reader) {
                    answer(&text, reader.get_mut());
                }
            });
        }
    })
}

/// The tester may be gone already.
pub fn say(socket: &mut impl Write, bytes: impl AsRef<[u8]>) {
    let _ = socket.write_all(bytes.as_ref());
}

type Log = Arc<Mutex<Vec<(usize, String)>>>;

fn test(model: &str, options: &str) -> Outcome {
    Folder::new()
        .with("m.spar", model)
        .run(&format!("test m.spar --steps 40 --no-shrink --patience 5s {options}"))
}

#[test]
fn values_are_escaped_for_where_they_go() {
    let model = r#"
        const ODD = "a/b c&d=\"é\"%"
        input a(x: str) as http "PUT /p/{x}?q={x}" header "X-Plain: {x}" header "X-Url: {x:url}"
            json { x, "in list": [x, -1, null] }
        input b(x: str) as http "POST /form" form { x, n: 1 }
        input c(x: str) as http "POST /text" header "content-type: text/odd" text x
        output ok as http "2xx"
        state S { a?(ODD) then ok!  b?(ODD) then ok!  c?(ODD) then ok! }"#;
    let (option, log) = server(|_| (PONG, false));
    test(model, &format!("{option}/api/ --cover transitions")).exits(0);
    let host = option.replace("--http", "Host:");
    let all: String = log.lock().unwrap().iter().map(|(_, text)| text.clone() + "$").collect();
    let url = "a%2Fb%20c%26d%3D%22%C3%A9%22%25";
    for part in [
        &format!(
            "PUT /api/p/{url}?q={url} HTTP/1.1\r\n{host}\r\nX-Plain: a/b c&d=\"é\"%\r\nX-Url: {url}\r\n"
        ),
        r#"{"x":"a/b c&d=\"é\"%","in list":["a/b c&d=\"é\"%",-1,null]}$"#,
        &format!("\r\n\r\nx={url}&n=1$"),
        &format!("POST /api/text HTTP/1.1\r\n{host}\r\ncontent-type: text/odd\r\nUser-Agent: sparring/"),
        "\r\n\r\na/b c&d=\"é\"%$",
    ] {
        assert!(all.contains(part), "no {part:?} in {all}");
    }
}

#[test]
fn a_value_that_no_escaping_can_carry_is_never_sent() {
    for (wire, value, cause) in [
        (r#""GET /" header "X: {x}""#, r"a\r\nY: b", "control character"),
        (r#""GET /a/{x}/b""#, "..", "segment"),
        (r#""GET /a/{x}""#, "", "segment"),
    ] {
        let model = format!(
            "input a(x: str) as http {wire}\noutput ok as http 200\nstate S {{ a?(\"{value}\") then ok! }}"
        );
        let (option, log) = server(|_| (PONG, false));
        test(&model, &option).exits(2).says(cause);
        assert!(log.lock().unwrap().is_empty());
    }
}

#[test]
fn every_framing_of_a_right_answer_passes() {
    for (bytes, closes) in [
        (PONG, false),
        ("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\n{\"n\r\n4\r\n\":1}\r\n0\r\n\r\n", false),
        (
            "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{\"n\":1.0}\r\n",
            false,
        ),
        ("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 7\r\n\r\n{\"n\":1}", true),
        ("HTTP/1.0 200 OK\r\n\r\n{\"more\": [], \"n\": 1}", true),
    ] {
        let (option, log) = server(move |_| (bytes, closes));
        let outcome = test(PING, &option).exits(0);
        assert!(!outcome.out.contains("inconclusive"), "{}", outcome.out);
        assert_eq!(log.lock().unwrap().iter().any(|(earlier, _)| *earlier > 0), !closes, "{bytes}");
    }
}

#[test]
fn a_wrong_answer_fails() {
    for (bytes, shown) in [
        ("HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\n{\"n\":2}", "!pong(2)"),
        ("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{\"n\":\"1\"}", "<HTTP 200 {\"n\":\"1\"};"),
        ("HTTP/1.1 500 Oops\r\nContent-Length: 7\r\n\r\n{\"n\":1}", "<HTTP 500"),
        (
            "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 7\r\n\r\n{\"n\":1}",
            "a broken gzip body",
        ),
        ("-ERR unknown command\r\n", "<no HTTP"),
        ("HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\n{\"n\":1}}", "<unasked: }>"),
    ] {
        test(PING, &format!("{} --max-unanswered 1", server(move |_| (bytes, false)).0)).exits(1).says(shown);
    }
}

#[test]
fn a_broken_connection_is_judged_and_a_server_that_was_never_reached_is_not() {
    let judging = format!("{PING} output gone as close");
    for bytes in ["", "HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\n{"] {
        let (option, _) = server(move |_| (bytes, true));
        test(PING, &option).exits(1).says("!<closed>");
        test(&judging, &option).exits(1).says("!gone");
    }
    test(PING, &format!("--http {}", free_port())).exits(4).says("cannot connect");
}

#[test]
fn a_server_that_refuses_connections_in_mid_run_has_gone() {
    let dying = || {
        listening(|listener| {
            let mut readers = listener.incoming().flatten().map(BufReader::new);
            let mut asked = readers.find_map(|mut reader| request(&mut reader).map(|_| reader)).unwrap();
            drop(listener);
            say(asked.get_mut(), PONG.replace("OK", "OK\r\nConnection: close"));
        })
    };
    test(PING, &format!("{} --reset none", dying()))
        .exits(1)
        .says("!<closed>")
        .says("refused the connection for GET /ping");
    let mortal =
        PING.replace("pong!(1) }", "pong!(1) -> Old } state Old { ping? then gone! -> Dead } state Dead {}");
    test(&format!("{mortal} output gone as close"), &format!("{} --reset none", dying())).exits(0);
}

#[test]
fn what_cannot_be_read_is_no_verdict() {
    for (header, cause) in [
        ("Content-Encoding: compress", "the encoding compress"),
        ("Content-Type: text/plain; charset=ebcdic", "the charset ebcdic"),
    ] {
        let option = threaded(move |_, socket| say(socket, PONG.replace("OK", &format!("OK\r\n{header}"))));
        test(PING, &option).exits(2).says(cause);
    }
}

#[test]
fn a_compressed_body_is_judged_by_its_content() {
    for (n, status) in [(1, 0), (2, 1)] {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        write!(encoder, "{{\"n\": {n}}}").unwrap();
        let body = encoder.finish().unwrap();
        let head =
            format!("HTTP/1.1 200 OK\r\nContent-Encoding: GZip\r\nContent-Length: {}\r\n\r\n", body.len());
        test(PING, &threaded(move |_, socket| say(socket, [head.as_bytes(), &body].concat()))).exits(status);
    }
}

#[test]
fn a_response_that_fits_no_output_names_the_nearest() {
    let (option, _) = server(|_| ("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{\"n\":\"1\"}", false));
    let nearest = "the nearest output is `pong`, but $.n is \"1\", not a value of type `int`";
    let folder = Folder::new().with("m.spar", format!("{PING} output missing as http 404"));
    folder
        .run(&format!("test m.spar {option} --patience 5s"))
        .exits(1)
        .says("GET /ping fits no output")
        .says(nearest);
    let result = folder.json(&format!("test m.spar {option} --patience 5s"), 1);
    assert!(strings(&result["trace"]).last().unwrap().contains(nearest), "{result}");
}

#[test]
fn a_408_answers_its_request_unless_it_may_be_a_farewell() {
    const TIMEOUT: &str = "HTTP/1.1 408 Timeout\r\nContent-Length: 0\r\n\r\n";
    let polling = "input poll as http \"GET /\"  output nothing as http 408  state S { poll? then nothing! }";
    test(polling, &format!("{} --reset none", server(|_| (TIMEOUT, false)).0)).exits(0);
    for (closes, status) in [(false, 1), (true, 3)] {
        let (option, _) = server(move |earlier| if earlier == 0 { (PONG, false) } else { (TIMEOUT, closes) });
        test(PING, &format!("{option} --reset none")).exits(status);
    }
}

#[test]
fn a_request_that_says_close_is_the_last_on_its_connection() {
    let (option, log) = server(|_| (PONG, false));
    test(&PING.replace("/ping\"", "/ping\" header \"connection: TE, Close\""), &option).exits(0);
    let log = log.lock().unwrap();
    assert!(log.len() > 1 && log.iter().all(|(earlier, _)| *earlier == 0), "{log:?}");
}

#[test]
fn what_a_long_poll_sends_ahead_is_still_silence() {
    let model = r#"
        input wait on 0 as http "GET /wait"      output woken on 0 as http 200 json { n: 1 }
        input ring on 1 as http "POST /ring"     output rung on 1 as http 204
        state Idle { wait? -> Waiting }
        state Waiting { ring? then rung! then woken! -> Done }
        state Done {}"#;
    for (ahead, rest) in [("HTTP/1.1 102 Processing\r\n\r\n", PONG), PONG.split_at(PONG.len() - 7)] {
        let (waiting, bell) = std::sync::mpsc::channel();
        let bell = Arc::new(Mutex::new(bell));
        let option = threaded(move |text, socket| {
            if text.starts_with("GET") {
                say(socket, ahead);
                waiting.send(socket.try_clone().unwrap()).unwrap();
            } else {
                say(socket, "HTTP/1.1 204 No Content\r\n\r\n");
                say(&mut bell.lock().unwrap().recv().unwrap(), rest);
            }
        });
        let folder = Folder::new().with("m.spar", model);
        let result = folder.json(
            &format!("test m.spar {option} --steps 8 --max-unanswered 1 --reset none --patience 2s"),
            0,
        );
        assert_eq!(result["outputs"], 2, "{result}");
    }
}

#[test]
fn a_response_that_stalls_fails() {
    for (length, shown) in [(PONG.len() - 7, "has a head, but no body"), (PONG.len() - 1, "<unfinished")] {
        let (option, _) = server(move |_| (&PONG[..length], false));
        Folder::new()
            .with("m.spar", PING)
            .run(&format!("test m.spar {option} --no-shrink"))
            .exits(1)
            .says(shown);
    }
}

#[test]
fn idle_connections_make_way_on_a_server_with_one_worker() {
    let model = r#"
        input ping(c: 0..=2) on c as http "GET /ping"
        output pong(c: 0..=2) on c as http 200
        state S { ping?(c) then pong!(c) }"#;
    let option = listening(|listener| {
        for mut reader in listener.incoming().flatten().map(BufReader::new) {
            while request(&mut reader).is_some() {
                say(reader.get_mut(), PONG);
            }
        }
    });
    test(model, &option).exits(0);
}

#[test]
fn a_reset_waits_for_the_response_and_not_for_the_end_of_the_connection() {
    let model = r#"
        input work as http "POST /work"   output done as http 200
        state Idle { work? -> Working }
        state Working { quiet  done! -> Idle }"#;
    let (finished, dropped) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let counts = (finished.clone(), dropped.clone());
    let option = threaded(move |_, socket| {
        socket.set_read_timeout(Some(Duration::from_millis(400))).unwrap();
        let is_waiting = socket.peek(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        socket.set_read_timeout(None).unwrap();
        if is_waiting { &counts.0 } else { &counts.1 }.fetch_add(1, Ordering::SeqCst);
        say(socket, PONG);
    });
    let folder = Folder::new().with("m.spar", model).with("tests.txt", "work\nwork\nwork\n");
    folder.run(&format!("test m.spar {option} --tests tests.txt")).exits(0);
    // Only the last is left behind, as the test ends.
    assert!(finished.load(Ordering::SeqCst) >= 2 && dropped.load(Ordering::SeqCst) <= 1);
}

#[test]
fn a_kept_connection_that_the_server_closes_costs_one_run() {
    let (option, log) = server(|earlier| if earlier == 0 { (PONG, false) } else { ("", true) });
    test(PING, &option).exits(0).says("closed a kept connection");
    assert_eq!(log.lock().unwrap().iter().filter(|(earlier, _)| *earlier > 0).count(), 1);
}

#[test]
fn a_given_test_that_loses_a_kept_connection_is_played_again() {
    let (option, log) = server(|earlier| if earlier == 0 { (PONG, false) } else { ("", true) });
    let folder = Folder::new().with("m.spar", PING).with("tests.txt", "ping\tping\tping\n");
    folder.run(&format!("test m.spar {option} --tests tests.txt")).exits(0);
    let earlier: Vec<_> = log.lock().unwrap().iter().map(|(earlier, _)| *earlier).collect();
    assert_eq!(earlier, [0, 1, 0, 0, 0]);
}

#[test]
fn a_reset_request_must_succeed() {
    let (option, log) = server(|_| (PONG, false));
    test(PING, &format!("{option} --reset-request 'POST /reset'")).exits(0);
    assert!(log.lock().unwrap()[0].1.starts_with("POST /reset HTTP/1.1"));
    let (option, _) = server(|_| ("HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n", false));
    test(PING, &format!("{option} --reset-request 'POST /reset'")).exits(4).says("got the status 404");
}

#[test]
fn bad_mappings_are_refused() {
    for (declaration, cause) in [
        (r#"input a(x: int) as http "GET /a""#, "leaves out `x`"),
        (r#"input a as http "/a""#, "a method and a path"),
        (r#"input a as http "GET /a b""#, "percent-encoded"),
        (r#"input a(title: str) as http "PUT /" json { titel }"#, "did you mean `title`"),
        (r#"input a as http "PUT /" header "Content-Length: 3""#, "follows from the body"),
        (r#"input a as http "PUT /" json { a: _ }"#, "nothing to send"),
        ("output a as http 99", "a status from 200"),
    ] {
        let folder = Folder::new().with("m.spar", format!("state S {{}}\n{declaration}"));
        folder.run("check m.spar").exits(2).says(cause).says("m.spar:2:");
    }
    let port = free_port();
    test("input a\nstate S { a? }", &format!("--http {port}")).exits(2).says("`a` is no HTTP message");
    test(PING, &format!("--tcp {port}")).exits(2).says("--http");
    test(PING, &format!("--http ftp://127.0.0.1:{port}")).exits(2).says("and not ftp");
}

#[test]
fn a_saved_suite_keeps_its_mapping() {
    let (folder, (option, _)) = (Folder::new().with("m.spar", PING), server(|_| (PONG, false)));
    folder.run("generate m.spar --out suite.json").exits(0);
    folder.run(&format!("run suite.json {option}")).exits(0);
    folder.run("test m.spar --run 'sparring simulate m.spar' --steps 20").exits(0);
}

const TWO: &str = r#"
    enum Node { a, b }
    input ping(at: Node) on at as http "GET /ping"
    output pong(at: Node, n: int) on at as http 200 json { n }
    state S { ping?(a) then pong!(a, 1)  ping?(b) then pong!(b, 2) }"#;

#[test]
fn each_channel_may_have_its_own_base_address() {
    let (one, first) = server(|_| (PONG, false));
    let (two, second) = server(|_| ("HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\n{\"n\":2}", false));
    let at = |channel: &str, option: &str| option.replace("--http ", &format!("--http {channel}=http://"));
    test(TWO, &format!("{one} {}/v2/ --reset-request 'POST /reset'", at("b", &two))).exits(0);
    for (log, option, prefix) in [(first, &one, ""), (second, &two, "/v2")] {
        let (log, host) = (log.lock().unwrap(), option.replace("--http", "Host:"));
        assert!(log[0].1.starts_with(&format!("POST {prefix}/reset ")), "{log:?}");
        assert!(
            log.last().unwrap().1.starts_with(&format!("GET {prefix}/ping HTTP/1.1\r\n{host}")),
            "{log:?}"
        );
    }
    test(TWO, &format!("{} {}", at("a", &two), at("b", &one))).exits(1);
    test(TWO, &format!("{one} --http b={}", free_port())).exits(4).says("cannot connect");
    test(TWO, &at("a", &one)).exits(2).says("channel b");
    let project = format!("model = \"m.spar\"\nhttp = [{:?}, \"b={}\"]", &one[7..], &two[7..]);
    Folder::new().with("m.spar", TWO).with("sparring.toml", project).run("test m.spar --steps 20").exits(0);
}

/// It has one worker, so a handshake waits for an idle connection to make way.
fn secure(folder: &Folder, checks_clients: bool, answer: &'static str) -> String {
    use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
    use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned, server::WebPkiClientVerifier};
    let certificate = |name: &str| CertificateDer::from_pem_file(folder.path(name)).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(certificate("ca.pem")).unwrap();
    #[allow(deprecated, reason = "it only lacks post-quantum algorithms")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = match checks_clients {
        true => WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap(),
        false => WebPkiClientVerifier::no_client_auth(),
    };
    let key = PrivateKeyDer::from_pem_file(folder.path("server.key")).unwrap();
    let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let config = config.with_client_cert_verifier(verifier);
    let config = Arc::new(config.with_single_cert(vec![certificate("server.pem")], key).unwrap());
    let option = listening(move |listener| {
        for socket in listener.incoming().flatten() {
            socket.set_nodelay(true).unwrap();
            let mut reader =
                BufReader::new(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket));
            while request(&mut reader).is_some() {
                say(reader.get_mut(), answer);
            }
        }
    });
    option.replace("--http ", "--http https://")
}

#[test]
fn https_is_verified_and_judged_as_http_is() {
    let folder = Folder::new().with_certificates().with("m.spar", TWO.replace("b, 2", "b, 1"));
    let test =
        |options: String| folder.run(&format!("test m.spar --steps 20 --no-shrink --patience 5s {options}"));
    let (open, guarded) = (secure(&folder, false, PONG), secure(&folder, true, PONG));
    test(format!("{open} --ca ca.pem")).exits(0);
    test(format!("{guarded} --ca ca.pem --cert client.pem --key client.key")).exits(0);
    test(format!("{} --ca ca.pem", secure(&folder, false, "HTTP/1.1 204 No\r\n\r\n")))
        .exits(1)
        .says("HTTP 204");
    test(format!("{open} --ca stranger.pem")).exits(4).says("not signed by a trusted root");
    test(format!("{open} --ca ca.pem --server-name other.test")).exits(4).says("other.test");
    test(format!("{guarded} --ca ca.pem")).exits(4).says("client certificate");
}

fn store(flags: &str) -> String {
    let port = free_port();
    let start = format!("--start 'python3 examples/http/server.py {port} {flags}'");
    format!("test examples/http/store.spar --http {port} {start} --reset-request 'POST /reset' --patience 3s")
}

#[test]
#[ignore = "needs python3"]
fn the_store_passes_and_its_lost_update_is_found() {
    let folder = Folder::new();
    let result = folder.json(&format!("{} --steps 3000 --run-length 500", store("")), 0);
    assert!(number(&result["races"]) > 300 && result["inconclusive_runs"] == 0, "{result}");
    assert_eq!(result["coverage"]["covered"], 9);
    let result = folder.json(&format!("{} --steps 100000 --shrink-time 3s", store("--racy")), 1);
    assert!(count_inputs(&result["trace"]) >= 2, "{result}");
    // In that folder, the saved race would be played first.
    Folder::new().run(&format!("{} --steps 600 --max-unanswered 1", store("--racy"))).exits(0);
}
