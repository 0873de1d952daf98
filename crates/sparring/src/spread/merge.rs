//! `sparring merge`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::Args;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use sparring_engine::Verdict;
use sparring_model::diagnostic::count;

use super::Stamp;
use crate::cli::Common;
use crate::outcome::{Problem, Result, Status};
use crate::report::actions::ActionCounts;
use crate::report::page::{self, merged::Shard};
use crate::report::{self, labelled};
use crate::suite::read_text;

pub use crate::report::page::RESULT;

const SUMMED: [&str; 10] = [
    "inputs",
    "outputs",
    "silences",
    "resets",
    "races",
    "inconclusive_runs",
    "passed",
    "failed",
    "inconclusive",
    "not_run",
];
const SHOWN: usize = 20;

#[derive(Args, Debug)]
#[command(after_help = "Example:
  parallel sparring test model.spar --run ./server --shard {}/4 --out out/{} ::: 1 2 3 4
  sparring merge out --out out")]
pub struct Options {
    /// The JSON of each shard, its --out folder, or a folder of those
    #[arg(value_name = "RESULT", required = true)]
    results: Vec<PathBuf>,
    /// Write report.html, junit.xml and result.json here
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Head {
    verdict: Verdict,
    shard: Stamp,
}

pub struct Part {
    path: PathBuf,
    head: Head,
    json: Json,
}

impl Part {
    pub fn read(path: &Path) -> Result<Part> {
        let refuse = |cause: String| {
            Problem::usage(format!("{} is not the result of a shard: {cause}", path.display()))
        };
        let json: Json =
            serde_json::from_str(&read_text(path)?).map_err(|error| refuse(error.to_string()))?;
        let head = Head::deserialize(&json).map_err(|error| {
            refuse(
                json["error"]
                    .as_str()
                    .map_or_else(|| error.to_string(), |own| format!("its run has not finished: {own}")),
            )
        })?;
        Ok(Part { path: path.to_owned(), head, json })
    }
}

/// The files that `path` stands for. A folder's own result is the merged one if it has shards inside.
fn files(path: &Path) -> Vec<PathBuf> {
    let inside =
        std::fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path().join(RESULT));
    match inside.filter(|file| file.is_file()).collect::<Vec<_>>() {
        inside if !inside.is_empty() => inside,
        _ if path.is_dir() => vec![path.join(RESULT)],
        _ => vec![path.to_owned()],
    }
}

pub fn run(options: &Options, common: &Common) -> Result<Status> {
    let files: Vec<PathBuf> = options.results.iter().flat_map(|path| files(path)).collect();
    let parts = files.iter().map(|path| Part::read(path)).collect::<Result<Vec<Part>>>();
    let out = options.out.as_deref();
    // The result that is there may be a shard's, which an error must not cost.
    let is_input = crate::destination::spare(out.map(|out| out.join(RESULT)).as_deref(), &files).is_err();
    page::replacing(out.filter(|_| !is_input), "merge", Path::new("shards"), || {
        let mut parts = parts?;
        parts.sort_by_key(|part| part.head.shard.index);
        check(&parts)?;
        check_complete(&parts)?;
        join(parts, out, common)
    })
}

/// Refuses parts that are not different shards of one test.
fn check(parts: &[Part]) -> Result<()> {
    let first = &parts[0];
    for (at, part) in parts.iter().enumerate().skip(1) {
        let (own, other) = (&part.head.shard, &first.head.shard);
        let (cause, against) = match () {
            () if own.model != other.model => ("are of different models or settings".to_owned(), first),
            () if own.tests != other.tests => ("have run different tests".to_owned(), first),
            () if own.of != other.of => (format!("are of {} and of {} shards", other.of, own.of), first),
            () if own.index == parts[at - 1].head.shard.index => {
                (format!("are both shard {}", own.index), &parts[at - 1])
            }
            () => continue,
        };
        return Err(Problem::usage(format!(
            "{} and {} {cause}",
            against.path.display(),
            part.path.display()
        )));
    }

    Ok(())
}

fn check_complete(parts: &[Part]) -> Result<()> {
    let first = &parts[0];
    let missing = (1..=first.head.shard.of)
        .filter(|index| parts.binary_search_by_key(index, |part| part.head.shard.index).is_err());
    match missing.take(SHOWN).map(|index| index.to_string()).collect::<Vec<_>>().join(", ") {
        missing if missing.is_empty() => Ok(()),
        missing => Err(Problem::usage(format!(
            "of {}, these are missing: {missing}",
            count(first.head.shard.of, "shard")
        ))),
    }
}

/// A goal needs only one shard to reach it, and saved tests only one to pass. Otherwise each must pass.
fn verdict(parts: &[Part]) -> Verdict {
    let any = |verdict: Verdict| parts.iter().any(|part| part.head.verdict == verdict);
    match () {
        () if any(Verdict::Fail) => Verdict::Fail,
        () if parts[0].json["passed"].is_u64() => {
            let has_passed = parts.iter().any(|part| part.json["passed"] != 0);
            let is_whole =
                |part: &Part| part.json["not_run"] == 0 && part.json["debts"].as_u64().unwrap_or(0) == 0;
            let is_untested = parts.iter().all(|part| part.json["inputs"] == 0)
                && parts.iter().any(|part| part.json["reason"].is_string());
            if has_passed && parts.iter().all(is_whole) && !is_untested {
                Verdict::Pass
            } else {
                Verdict::Inconclusive
            }
        }
        () if parts.iter().any(|part| part.json["ended"] == "debt") => Verdict::Inconclusive,
        () if any(Verdict::Inconclusive)
            && !parts
                .iter()
                .any(|part| part.json["goal"]["reached"] == true && part.head.verdict == Verdict::Pass) =>
        {
            Verdict::Inconclusive
        }
        () => Verdict::Pass,
    }
}

/// Joins and reports. There is at least one part, and they are in order.
pub fn join(parts: Vec<Part>, out: Option<&Path>, common: &Common) -> Result<Status> {
    let (verdict, total) = (verdict(&parts), parts[0].head.shard.transitions);
    let taken: BTreeSet<_> = parts.iter().flat_map(|part| &part.head.shard.covered).copied().collect();
    let covered = taken.len();
    let failed = parts.iter().find(|part| part.head.verdict == Verdict::Fail);
    let of_failure = |key: &str| failed.map(|part| &part.json[key]);
    let shards = parts.iter().map(
        |part| json!({ "index": part.head.shard.index, "verdict": part.head.verdict, "result": part.path }),
    );
    let mut merged = json!({ "verdict": verdict, "seed": parts[0].json["seed"] });
    for key in SUMMED.into_iter().filter(|key| parts[0].json[key].is_u64()) {
        merged[key] =
            parts.iter().filter_map(|part| part.json[key].as_u64()).fold(0, u64::saturating_add).into();
    }
    let mut actions = ActionCounts::default();
    parts
        .iter()
        .flat_map(|part| ActionCounts::deserialize(&part.json["actions"]))
        .for_each(|own| actions.add(&own));
    merged["actions"] = json!(actions);
    if parts[0].json["coverage"].is_object() {
        merged["coverage"] = json!({ "covered": covered, "total": total, "criterion": "transitions" });
    }
    ["trace", "explanation", "files"].into_iter().for_each(|key| merged[key] = json!(of_failure(key)));
    merged["shards"] = shards.collect();
    super::keep(&mut merged, None, out);
    let numbers = |verdict: Verdict| {
        let own = parts.iter().filter(|part| part.head.verdict == verdict);
        let numbers: Vec<String> = own.map(|part| part.head.shard.index.to_string()).collect();
        format!("shard{} {}", if numbers.len() == 1 { "" } else { "s" }, numbers.join(", "))
    };
    let of = parts[0].head.shard.of;
    let headline = match verdict {
        Verdict::Pass => format!("no fault found in {}", count(of, "shard")),
        Verdict::Fail => format!("a fault shows in {} of {of}", numbers(verdict)),
        Verdict::Inconclusive => format!("nothing is settled in {} of {of}", numbers(verdict)),
    };

    let page = || {
        let shards = parts.iter().map(|Part { path, head, json }| Shard {
            index: head.shard.index,
            verdict: head.verdict,
            result: json,
            path,
        });
        page::merged::page(shards.collect(), verdict, headline.clone(), &merged, taken)
    };
    if common.json {
        report::json(&merged);
        page::publish(out, common, page);
        return Ok(verdict.into());
    }
    report::say(format_args!("{}  {headline}\n", report::verdict(verdict)));
    let texts = |key: &str| {
        of_failure(key)
            .and_then(Json::as_array)
            .into_iter()
            .flatten()
            .filter_map(Json::as_str)
            .map(sparring_model::wire::escape_controls)
            .collect::<Vec<_>>()
    };
    let (trace, files) = (texts("trace"), texts("files"));
    (!trace.is_empty())
        .then(|| report::say(labelled("trace", &trace[trace.len().saturating_sub(SHOWN)..].join("\n"))));
    let played = [("inputs", "input"), ("outputs", "output"), ("races", "race")]
        .map(|(key, noun)| count(merged[key].as_u64().unwrap_or(0), noun));
    report::say(labelled("played", &played.join(", ")));
    actions.print();
    merged["coverage"]
        .is_object()
        .then(|| report::say(labelled("covered", &format!("{covered} of {}", count(total, "transition")))));
    (!files.is_empty()).then(|| report::say(labelled("saved", &files.join("\n"))));
    page::publish(out, common, page);
    Ok(verdict.into())
}
