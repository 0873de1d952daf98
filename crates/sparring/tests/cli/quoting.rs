//! Inputs that quote what the system has chosen: ids, ETags, leases and counters.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::harness::{Folder, count_inputs, strings};

/// Replays `log`, whose events stand between `;`, once and as it is, and gives the inputs that were sent.
fn replayed(model: &str, log: &str, system: &str) -> Vec<String> {
    let folder =
        Folder::new().with("m.spar", model).with("run.log", log.replace("; ", "\n")).with("s.sh", system);
    let outcome = folder.run("replay m.spar run.log --run 'sh s.sh' --times 1 --reset none --json");
    let result: Value = serde_json::from_str(&outcome.out).unwrap();
    assert_eq!(result["verdict"], "pass", "{result}");
    strings(&result["trace"]).into_iter().filter(|own| own.starts_with('?')).map(str::to_owned).collect()
}

/// Gives these answers in turn. An empty one is none.
fn answering(answers: &[&str]) -> String {
    let reply = |own: &&str| {
        if own.is_empty() { "read line\n".to_owned() } else { format!("read line; echo '{own}'\n") }
    };
    answers.iter().map(reply).chain(["read line".to_owned()]).collect()
}

#[track_caller]
fn assert_shrunk(result: &Value, inputs: usize) {
    assert_eq!(count_inputs(&result["trace"]), inputs, "{}", result["trace"]);
    assert_eq!(result["reproduces"]["failed"], result["reproduces"]["of"], "{}", result["trace"]);
}

const NOTES: &str =
    "input create, read(id: str), delete(id: str)  output created(id: str), found, missing, deleted
    var live: set<str> = {}  var gone: set<str> = {}
    state S {
        create? if live.len() < 4 then created!(id) if id not in live && id not in gone { live.add(id) }
        read?(id) if id in live then found!
        read?(id) if id in gone then missing!
        delete?(id) if id in live { live.remove(id); gone.add(id) } then deleted!
    }
    purpose Forgets { state A { missing! -> accept } }";

/// With the argument `faulty`, a deleted note is still found.
const KEEPER: &str = r#"while IFS='"' read -r command id _; do
    case $command in
        create) n=$((n + 1)); id=note_$$_$n; eval "$id=found"; echo "created(\"$id\")" ;;
        read*) eval "echo \${$id:-missing}" ;;
        delete*) [ "$1" = faulty ] || unset "$id"; echo deleted ;;
    esac
done"#;

#[test]
fn a_failure_with_fresh_ids_shrinks_replays_and_runs_from_a_saved_test() {
    let folder = Folder::new().with("m.spar", NOTES).with("s.sh", KEEPER);
    assert_shrunk(&folder.json("test m.spar --run 'sh s.sh faulty' --seed 1 --out out", 1), 3);
    folder.run("replay out/failure.jsonl --run 'sh s.sh faulty'").exits(1);
    folder.run("replay out/failure.jsonl --run 'sh s.sh'").exits(0);
    folder.run("replay out/original.jsonl --run 'sh s.sh'").exits(0);
    folder.run("generate m.spar --purpose Forgets --out tests.json").exits(0);
    assert_eq!(count_inputs(&folder.json("run tests.json --run 'sh s.sh faulty' --out ran", 1)["trace"]), 3);
    folder.run("replay m.spar ran/test-1.jsonl --run 'sh s.sh faulty'").exits(1);
}

#[test]
fn of_many_equal_inputs_the_one_whose_id_is_used_stays() {
    let model = NOTES.replace(" if live.len() < 4", "");
    let log = (1..=30).map(|n| format!("?create\n!created(\"note_0_{n}\")\n")).collect::<String>();
    let log = log + "?delete(\"note_0_1\")\n!deleted\n?read(\"note_0_1\")\n!found\n";
    let folder = Folder::new().with("m.spar", model).with("s.sh", KEEPER).with("run.log", log);
    assert_shrunk(&folder.json("replay m.spar run.log --run 'sh s.sh faulty'", 1), 3);
}

#[test]
fn ids_that_the_model_counts_move_up_when_an_earlier_one_goes() {
    let model = "input open, close(n: int), peek(n: int)  output opened(n: int), done, seen(is_open: bool)
        var count = 0  var all: set<int> = {}
        state S {
            open? { count += 1; all.add(count) } then opened!(count)
            close?(n) { all.remove(n) } then done!
            peek?(n) then seen!(n in all)
        }";
    let log = (1..=9).map(|n| format!("?open\n!opened({n})\n")).collect::<String>();
    let folder = Folder::new()
        .with("m.spar", model)
        .with("wrong.spar", model.replace("all.remove(n)", "let m = n; count += m - m"));
    let folder = folder.with("run.log", log + "?close(8)\n!done\n?peek(8)\n!seen(true)\n");
    let trace = &folder.json("replay m.spar run.log --against wrong.spar", 1)["trace"];
    assert_eq!(*trace, json!(["?open", "!opened(1)", "?close(1)", "!done", "?peek(1)", "!seen(true)"]));
}

const ACCOUNTS: &str =
    "input open, pay(to: int, amount: int), shut(which: int), ask(which: int), level(n: int)
    output opened(id: int), ok, holds(sum: int)  var sums: map<int, int> = {}
    state S {
        open? then opened!(id) if id not in sums { sums[id] = 0 }
        pay?(id, n) if id in sums { sums[id] += n } then ok!
        shut?(id) { sums.remove(id) } then ok!
        ask?(id) then holds!(sums.get(id, 0))
        level?(_) then ok!
    }";

#[test]
fn a_small_id_is_told_from_a_number_that_happens_to_equal_it() {
    let log = "?open; !opened(3); ?pay(3, 3); !ok; ?level(3); !ok; ?ask(3); !holds(3); ?shut(3); !ok; ?ask(3); !holds(0)";
    let sent = replayed(ACCOUNTS, log, &answering(&["opened(57)", "ok", "ok", "holds(3)", "ok", "holds(0)"]));
    assert_eq!(sent, ["?open", "?pay(57, 3)", "?level(3)", "?ask(57)", "?shut(57)", "?ask(57)"]);
    // The ids are swapped, and their answers come after both requests.
    let log = "?open; ?open; !opened(1); !opened(2); ?pay(2, 1); !ok; ?ask(1); !holds(0)";
    let sent = replayed(ACCOUNTS, log, &answering(&["opened(2)", "opened(1)", "ok", "holds(0)"]));
    assert_eq!(sent[2..], ["?pay(1, 1)", "?ask(2)"]);
}

#[test]
fn where_the_model_cannot_tell_both_guesses_are_played() {
    let system =
        "read line; echo 'opened(57)'; read line; [ $line = 'level(57)' ] && echo odd || echo ok; read line";
    let folder = Folder::new().with("m.spar", ACCOUNTS).with("s.sh", system);
    let folder = folder.with("run.log", "?open\n!opened(3)\n?level(3)\n!odd\n");
    let result = folder.json("replay m.spar run.log --run 'sh s.sh' --no-shrink", 1);
    assert_eq!(result["trace"], json!(["?open", "!opened(57)", "?level(57)", "!odd"]));
}

#[test]
fn what_the_tester_made_up_stays_when_it_comes_back_or_another_answer_takes_its_place() {
    let model = "input add(name: str), any, drop(name: str)  output some(name: str), ok  var all: set<str> = {}
        state S { add?(n) { all.add(n) } then ok!  drop?(n) { all.remove(n) } then ok!  any? then some!(n) if n in all }";
    let log = r#"?add("first one"); !ok; ?add("second one"); !ok; ?any; !some("first one"); ?drop("first one"); !ok"#;
    let sent = replayed(model, log, &answering(&["ok", "ok", r#"some("second one")"#, "ok"]));
    assert_eq!(sent[3], r#"?drop("first one")"#);
}

#[test]
fn an_id_is_followed_into_strings_lists_records_and_sums() {
    let model = r#"record Job { owner: str, needs: list<int> }
        input login, submit(job: Job), ack(n: int)  output session(cookie: str, tickets: set<int>), ok
        var token = ""  var mine: set<int> = {}
        state S {
            login? then session!(c, t) { token = c.drop(4); mine = t }
            submit?(job) if job.owner == "Bearer " + token && all(n in mine for n in job.needs) then ok!
            ack?(n) if n == 7 * mine.sum() then ok!
        }"#;
    let log = r#"?login; !session("sid=f00dcafe", {10, 20}); ?submit({owner: "Bearer f00dcafe", needs: [20, 10]}); !ok; ?ack(210); !ok"#;
    let sent = replayed(model, log, &answering(&[r#"session("sid=0b5e-55ed", {31, 32})"#, "ok", "ok"]));
    assert_eq!(sent[1..], [r#"?submit({owner: "Bearer 0b5e-55ed", needs: [32, 31]})"#, "?ack(441)"]);
}

#[test]
fn a_lease_that_comes_unasked_is_followed() {
    let model = "input noop, renew(lease: str)  output offer(lease: str), ok, odd  var held = \"\"
        state Start { offer!(l) { held = l } -> S }  state S { noop? then ok!  renew?(l) if l == held then ok! }";
    let system =
        "echo \"offer(\\\"lease-$$\\\")\"; while read line; do [ $line = noop ] && echo ok || echo odd; done";
    let log = "!offer(\"lease-0\")\n?noop\n!ok\n?renew(\"lease-0\")\n!odd\n";
    let folder = Folder::new().with("m.spar", model).with("s.sh", system).with("run.log", log);
    assert_shrunk(&folder.json("replay m.spar run.log --run 'sh s.sh'", 1), 1);
}

/// Each item has a random id, and a random ETag for each version. With `is_faulty`, an old ETag is accepted.
fn serve_items(is_faulty: bool) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, items) = (listener.local_addr().unwrap().port(), Arc::new(Mutex::new(HashMap::new())));
    let fresh = || format!("{:016x}", RandomState::new().hash_one(0));
    let converse = move |socket: std::net::TcpStream, items: Arc<Mutex<HashMap<String, String>>>| {
        let mut lines = BufReader::new(&socket).lines().map_while(Result::ok);
        while let Some(first) = lines.next() {
            let head: Vec<String> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
            let given = head.iter().find_map(|line| line.strip_prefix("If-Match: "));
            let (mut items, tag) = (items.lock().unwrap(), format!("\"{}\"", fresh()));
            let id =
                first.split(['/', ' ']).nth(3).filter(|_| given.is_some()).map_or_else(fresh, str::to_owned);
            let status = match given {
                None => format!("201 Created\r\nLocation: /items/{id}"),
                Some(_) if is_faulty || items.get(&id).map(String::as_str) == given => "200 OK".to_owned(),
                Some(_) => "412 Precondition Failed".to_owned(),
            };
            if !status.starts_with("412") {
                items.insert(id, tag.clone());
            }
            let _ = (&socket).write_all(
                format!("HTTP/1.1 {status}\r\nETag: {tag}\r\nContent-Length: 0\r\n\r\n").as_bytes(),
            );
        }
    };
    std::thread::spawn(move || {
        for (socket, items) in listener.incoming().flatten().zip(std::iter::repeat(items)) {
            std::thread::spawn(move || converse(socket, items));
        }
    });
    port
}

#[test]
fn etags_are_followed_over_http_and_across_clients() {
    let model = r#"type C = 0..=2
        input create(c: C) on c as http "POST /items"
        input update(c: C, id: str, tag: str) on c as http "PUT /items/{id}" header "If-Match: \"{tag}\""
        output created(c: C, path: str, tag: str) on c as http 201 header "Location: {path}" header "ETag: \"{tag}\""
        output updated(c: C, tag: str) on c as http 200 header "ETag: \"{tag}\""
        output stale(c: C) on c as http 412
        var tags: map<str, str> = {}  var old: map<str, str> = {}
        state S {
            create?(c) then created!(c, path, tag) { tags[path.drop(7)] = tag }
            update?(c, id, tag) if id in tags && tag == tags[id] then updated!(c, new) { old[id] = tag; tags[id] = new }
            update?(c, id, tag) if id in old && tag == old[id] then stale!(c)
        }"#;
    let log = r#"?create(0); ?create(1); ?create(2); !created(2, "/items/cccccc", "c0c0c0"); !created(0, "/items/aaaaaa", "a0a0a0"); !created(1, "/items/bbbbbb", "b0b0b0"); ?update(0, "cccccc", "c0c0c0"); ?update(2, "bbbbbb", "b0b0b0"); !updated(2, "b1b1b1"); !updated(0, "c1c1c1"); ?update(1, "bbbbbb", "b1b1b1"); !updated(1, "b2b2b2"); ?update(2, "bbbbbb", "b1b1b1"); !updated(2, "b3b3b3")"#;
    let folder = Folder::new().with("m.spar", model).with("run.log", log.replace("; ", "\n"));
    let (faulty, sound) = (serve_items(true), serve_items(false));
    let whole = folder.json(&format!("replay m.spar run.log --http {faulty} --times 10"), 1);
    assert_eq!(whole["reproduces"], json!({ "failed": 10, "of": 10 }));
    folder.run(&format!("replay m.spar run.log --http {sound}")).exits(0);
    assert_shrunk(&folder.json(&format!("replay m.spar run.log --http {faulty} --out out"), 1), 3);
    folder.run(&format!("replay out/shrunk.jsonl --http {faulty}")).exits(1);
    folder.run(&format!("replay out/shrunk.jsonl --http {sound}")).exits(0);
}

#[test]
fn any_run_with_small_random_ids_is_replayed_under_their_new_names() {
    let model = "input open, pay(to: int, amount: 1..=4), shut(which: int)  output opened(id: 1..=4), holds(sum: int), ok
        var sums: map<int, int> = {}
        state S {
            open? if sums.len() < 3 then opened!(id) if id not in sums { sums[id] = 10 }
            pay?(id, n) if id in sums { sums[id] += n } then holds!(sums[id])
            shut?(id) if id in sums { sums.remove(id) } then ok!
        }";
    let (folder, mut random) = (Folder::new().with("m.spar", model), sparring_model::Chooser::new(1, 0, 0));
    // The naive twin: each input names its account by the `open` that made it.
    let meaning = |events: &[&str]| -> Vec<String> {
        let mut owners = HashMap::new();
        let told = events.iter().enumerate().map(|(at, event)| match event.split_once('(') {
            Some(("!opened", id)) => owners.insert(&id[..1], at).map(|_| String::new()).unwrap_or_default(),
            Some((name @ ("?pay" | "?shut"), rest)) => {
                format!("{name}(#{}{}", owners[&rest[..1]], &rest[1..])
            }
            _ => event.to_string(),
        });
        told.filter(|event| event != "delta").collect()
    };
    for seed in 0..40 {
        let (mut log, mut sums) = (Vec::new(), std::collections::BTreeMap::new());
        while log.len() < 50 {
            let [id, n] = [0; 2].map(|_| *random.pick(&[1, 2, 3, 4]).unwrap());
            if !sums.contains_key(&id) && sums.len() < 3 {
                log.extend(["?open".to_owned(), format!("!opened({id})")]);
                sums.insert(id, 10);
            } else if random.chance(0.3) && sums.remove(&id).is_some() {
                log.extend([format!("?shut({id})"), "!ok".to_owned()]);
            } else if let Some(sum) = sums.get_mut(&id) {
                *sum += n;
                log.extend([format!("?pay({id}, {n})"), format!("!holds({sum})")]);
            }
        }
        std::fs::write(folder.path("run.log"), log.join("\n")).unwrap();
        let result = folder
            .json(&format!("replay m.spar run.log --against m.spar --times 1 --reset none --seed {seed}"), 0);
        let recorded = Vec::from_iter(log.iter().map(String::as_str));
        assert_eq!(meaning(&strings(&result["trace"])), meaning(&recorded), "{log:?}\n{}", result["trace"]);
    }
}
