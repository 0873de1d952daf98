//! The files of `--out`: `report.html` for people, and `junit.xml` for CI.
//!
//! Each command fills a [`Page`], which is plain, bounded data. A shard also saves it, for `merge`.

mod chart;
mod crossing;
pub mod curve;
mod html;
mod junit;
pub mod merged;
pub mod scribe;
pub mod story;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use sparring_engine::Verdict;
use sparring_engine::coverage::Coverage;
use sparring_model::{Diagnostic, Model, TransitionId};

use super::labelled;
use crate::cli::Common;
use crate::draw::model::Bounds;
use crate::draw::svg::Covered;
use crate::draw::{self, Diagram};
use crate::outcome::{Result, Status};
use crate::{report, store};
use curve::Curve;
use story::Story;

pub const RESULT: &str = "result.json";
const HTML: &str = "report.html";
const JUNIT: &str = "junit.xml";
const SAVED: &str = "report.json";
const BOUNDS: Bounds = Bounds { states: 100, transitions: 60 };
/// The most rows of a table.
const ROWS: usize = 500;
/// The numbers of a result that a page shows, by their names in its JSON.
const COUNTS: [&str; 11] = [
    "passed",
    "failed",
    "inconclusive",
    "not_run",
    "forced",
    "discharged",
    "inputs",
    "outputs",
    "silences",
    "races",
    "resets",
];

#[derive(Serialize, Deserialize)]
pub struct Page {
    pub command: String,
    /// The model or the file of tests.
    pub subject: String,
    pub verdict: Verdict,
    pub headline: String,
    /// Names with their values.
    pub settings: Vec<(String, String)>,
    pub counts: Vec<(String, String)>,
    pub notes: Vec<String>,
    pub cases: Vec<Case>,
    pub map: Option<Map>,
    pub curves: Vec<Curve>,
    /// At most [`ROWS`] are shown, and `more_gaps` are left out already.
    pub gaps: Vec<Gap>,
    pub more_gaps: usize,
}

/// What JUnit calls a test case.
#[derive(Default, Serialize, Deserialize)]
pub struct Case {
    pub name: String,
    /// `None` if it was not run.
    pub verdict: Option<Verdict>,
    pub message: String,
    /// What the model allowed instead, without colours.
    pub details: String,
    /// Names with their values, such as the system's last words.
    pub remarks: Vec<(String, String)>,
    pub replay: Option<String>,
    pub seconds: Option<f64>,
    pub story: Option<Story>,
}

/// A model, and what is covered of it.
#[derive(Serialize, Deserialize)]
pub struct Map {
    pub diagram: Diagram,
    pub covered: Covered,
    pub transitions: usize,
}

/// Something that was not covered.
#[derive(Default, Serialize, Deserialize)]
pub struct Gap {
    pub transition: Option<TransitionId>,
    pub state: String,
    pub text: String,
    /// `file:line`.
    pub place: String,
    pub reason: String,
}

impl Page {
    /// With the counts and settings that the command's JSON `result` has.
    pub fn new(command: &str, subject: &Path, verdict: Verdict, headline: String, result: &Json) -> Page {
        let field = |key: &str| {
            let value =
                result[key].as_u64().map(|n| n.to_string()).or(result[key].as_str().map(str::to_owned));
            Some((key.replace('_', " "), value?))
        };
        Page {
            command: command.to_owned(),
            subject: subject.display().to_string(),
            verdict,
            headline,
            settings: ["assume", "seed"].into_iter().filter_map(field).collect(),
            counts: COUNTS.into_iter().filter_map(field).collect(),
            notes: Vec::new(),
            cases: Vec::new(),
            map: None,
            curves: Vec::new(),
            gaps: Vec::new(),
            more_gaps: 0,
        }
    }

    /// Of a large model, it draws the states that the cases' stories pass.
    pub fn draw(&mut self, model: &dyn Model, coverage: &Coverage) {
        let stories = self.cases.iter().filter_map(|case| case.story.as_ref());
        let focus: Vec<u32> = stories.flat_map(Story::locations).collect();
        self.map = Some(Map {
            diagram: draw::model::diagram(model, &self.subject, &focus, BOUNDS),
            covered: (0..coverage.total() as TransitionId).filter(|id| coverage.is_covered(*id)).collect(),
            transitions: coverage.total(),
        });
    }
}

/// `text` without the colours of a terminal.
pub fn plain(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

/// Whatever goes wrong in `work`, even a panic, only costs a warning.
pub fn attempt<T>(what: &str, work: impl FnOnce() -> Result<T>) -> Option<T> {
    let cause = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(done)) => return Some(done),
        Ok(Err(problem)) => problem.error().summary().to_owned(),
        Err(_) => "Sparring itself has failed".to_owned(),
    };
    report::warn(&Diagnostic::warning(format!("{what} is left out: {cause}")));
    None
}

/// Writes the page that `make` gives to `folder`, if there is one. This never changes a verdict.
pub fn publish(folder: Option<&Path>, common: &Common, make: impl FnOnce() -> Page) {
    let Some((folder, mut page)) =
        folder.and_then(|folder| Some((folder, attempt("the report", || Ok(make()))?)))
    else {
        return;
    };
    page.settings
        .extend(common.set.iter().map(|(name, value)| ("set".to_owned(), format!("{name}={value}"))));
    page.more_gaps += page.gaps.len().saturating_sub(ROWS);
    page.gaps.truncate(ROWS);
    attempt(JUNIT, || store::write(&folder.join(JUNIT), |out| junit::write(&page, out)));
    if common.shard.is_some() {
        attempt(SAVED, || store::write(&folder.join(SAVED), |out| Ok(serde_json::to_writer(out, &page)?)));
    }
    let path = folder.join(HTML);
    let written = attempt(HTML, || store::write(&path, |out| out.write_all(html::render(&page).as_bytes())));
    if written.is_some() && !common.json {
        report::say(labelled("report", &path.display().to_string()));
    }
}

/// Removes the result and the reports in `folder`.
pub fn remove(folder: &Path) {
    // One that cannot be removed cannot be replaced either, and that is reported.
    [RESULT, JUNIT, SAVED, HTML].iter().for_each(|name| _ = std::fs::remove_file(folder.join(name)));
}

/// Puts `cause` in place of the result in `folder`. False if that cannot be written.
fn overwrite(folder: &Path, command: &str, subject: &Path, cause: &str) -> bool {
    let result = serde_json::json!({ "error": cause });
    store::write(&folder.join(RESULT), |out| writeln!(out, "{result:#}"))
        .and_then(|()| store::write(&folder.join(JUNIT), |out| junit::error(command, subject, cause, out)))
        .map(|()| [SAVED, HTML].iter().for_each(|name| _ = std::fs::remove_file(folder.join(name))))
        .is_ok()
}

/// Leaves no result in `folder` but `cause`.
pub fn void(folder: &Path, command: &str, subject: &Path, cause: &str) {
    if !overwrite(folder, command, subject, cause) {
        remove(folder);
    }
}

/// Runs `work`, which writes its result to `folder`. However that ends, no earlier result is left to stand for it.
pub fn replacing(
    folder: Option<&Path>,
    command: &str,
    subject: &Path,
    work: impl FnOnce() -> Result<Status>,
) -> Result<Status> {
    let Some(folder) = folder else { return work() };
    store::create_folder(folder)?;
    let is_writable = overwrite(folder, command, subject, "it is still running, or was killed");
    let ended = work();
    match &ended {
        Err(problem) => void(folder, command, subject, problem.error().summary()),
        Ok(status) if !is_writable && *status != Status::Done => remove(folder),
        Ok(_) => {}
    }
    ended
}
