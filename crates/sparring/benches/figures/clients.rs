//! Checking linearizability, beside Porcupine.

use std::path::Path;

use serde_json::Value;

use crate::clock::{Bench, PROGRAM, Run, measure};
use crate::crowd::{Crowd, Service};
use crate::watchers::Watchers;
use crate::{Outcome, Setup, heading};

/// For one file, in seconds of the CPU and in KiB of data.
const LIMITS: &str = "ulimit -c 0; ulimit -t 20; ulimit -d 4000000";
/// A program that takes more seconds than this runs only once.
const LONG: f64 = 4.0;

/// Its name, the service, its clients, its requests, and the share of them that is lost.
const CROWDS: [(&str, Service, usize, usize, f64); 7] = [
    ("1,000 keys", Service::Store(1_000), 64, 20_000, 0.0),
    ("one key", Service::Store(1), 16, 20_000, 0.0),
    ("transfers and audits", Service::Bank, 12, 20_000, 0.0),
    ("revisions", Service::Revisions, 64, 20_000, 0.0),
    ("revisions, 1% lost", Service::Revisions, 8, 20_000, 0.01),
    ("20 keys", Service::Store(20), 16, 100_000, 0.0),
    ("20 keys", Service::Store(20), 16, 1_000_000, 0.0),
];

const WATCH: &str = "clients/watch.spar";

struct Checked {
    run: Run,
    /// For each file whether it passes, or `None` if one got no verdict.
    passes: Option<Vec<bool>>,
}

/// Starts `command` once for each file, which is its last argument.
fn check(bench: &Bench, command: &[&str], files: &[String]) -> Outcome<Checked> {
    bench.write("files", |out| files.iter().try_for_each(|file| writeln!(out, "{file}")))?;
    let script = format!(r#"{LIMITS}; while IFS= read -r file; do "$@" "$file"; done <files; true"#);
    let command: Vec<String> =
        ["sh", "-c", &script, "sh"].iter().chain(command).map(|own| (*own).into()).collect();
    let run = measure(bench.path(), &command, 1)?;
    let run = if run.seconds < LONG { bench.time(&command)? } else { run };
    let results = serde_json::Deserializer::from_str(&run.out).into_iter::<Value>().map_while(Result::ok);
    let verdicts = results.filter(|own| own["verdict"] == "pass" || own["verdict"] == "fail");
    let passes: Vec<bool> = verdicts.map(|own| own["verdict"] == "pass").collect();
    Ok(Checked { run, passes: (passes.len() == files.len()).then_some(passes) })
}

impl Checked {
    fn cells(&self) -> String {
        let remark = if self.passes.is_some() { "" } else { "no verdict after " };
        format!("{remark}{:.2} | {:.0}", self.run.seconds, self.run.megabytes())
    }
}

/// Prints a row. `model` is a file of the examples, whose stem names Porcupine's model too.
fn compare(
    setup: &Setup,
    bench: &Bench,
    head: &str,
    model: &str,
    files: &[String],
    known: Option<bool>,
) -> Outcome {
    let own = check(bench, &[PROGRAM, "judge", "--json", &setup.example(model)], files)?;
    // Porcupine has no notion of a push.
    let peer = setup
        .path("--porcupine")
        .filter(|_| model != WATCH)
        .map(|peer| check(bench, &[&peer, &crate::name(Path::new(model))], files));
    let (peer, known) = (peer.transpose()?, known.map(|passes| vec![passes]));
    let verdicts: Vec<_> =
        own.passes.iter().chain(peer.iter().flat_map(|own| &own.passes)).chain(&known).collect();
    if verdicts.windows(2).any(|pair| pair[0] != pair[1]) {
        return Err(format!("the verdicts differ for {head}: {verdicts:?}"));
    }
    let verdict = match own.passes.as_deref() {
        None => String::new(),
        Some([passes]) => if *passes { "pass" } else { "fail" }.to_owned(),
        Some(all) => format!("{} of {} pass", all.iter().filter(|passes| **passes).count(), all.len()),
    };
    println!(
        "| {head} | {verdict} | {} | {} |",
        own.cells(),
        peer.map_or(" | ".to_owned(), |peer| peer.cells())
    );
    Ok(())
}

pub fn run(setup: &Setup) -> Outcome {
    let bench = Bench::new()?;
    heading(&["log", "clients", "requests", "verdict", "CPU s", "MB", "Porcupine's CPU s", "its MB"]);
    if let Some(data) = setup.path("--histories") {
        for (name, folder, model) in [("etcd", "jepsen", "register"), ("key-value", "kv", "kv")] {
            let entries = std::fs::read_dir(Path::new(&data).join(folder));
            let entries = entries.map_err(|error| format!("{data}/{folder}: {error}"))?;
            let filled = entries.flatten().filter(|entry| entry.metadata().is_ok_and(|own| own.len() > 0));
            let mut files: Vec<_> = filled.map(|entry| entry.path().display().to_string()).collect();
            files.sort();
            let (head, model) =
                (format!("Porcupine's {name} histories | | "), format!("jepsen/{model}.spar"));
            compare(setup, &bench, &head, &model, &files, None)?;
        }
    }
    let right = CROWDS.map(|(name, service, clients, requests, lost)| {
        (name, Crowd { service, clients, requests, lost, is_wrong: false })
    });
    let mut wrong =
        right.map(|(name, crowd)| (name, Crowd { requests: 2_000, is_wrong: true, ..crowd })).to_vec();
    wrong.dedup_by_key(|(name, _)| *name);
    for (name, crowd) in right.into_iter().chain(wrong) {
        bench.write("run.log", |file| crowd.write(file))?;
        let head = format!("{name} | {} | {}", crowd.clients, crowd.requests);
        let model = format!("clients/{}.spar", crowd.model());
        compare(setup, &bench, &head, &model, &["run.log".to_owned()], Some(!crowd.is_wrong))?;
    }
    for (requests, is_wrong) in [(20_000, false), (2_000, true)] {
        for (keys, clients) in [(1_000, 64), (20, 16)] {
            bench.write("run.log", |file| Watchers { keys, clients, requests, is_wrong }.write(file))?;
            let head = format!("pushes, {keys} keys | {clients} | {requests}");
            compare(setup, &bench, &head, WATCH, &["run.log".to_owned()], Some(!is_wrong))?;
        }
    }
    Ok(())
}
