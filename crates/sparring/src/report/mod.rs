//! What people and scripts read. Results go to standard output, and all else to standard error.

pub mod actions;
pub mod coverage;
pub mod exploration;
pub mod failure;
pub mod findings;
pub mod page;
pub mod progress;
pub mod requirements;

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use sparring_engine::Verdict;
use sparring_model::Diagnostic;

use crate::outcome::Problem;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default().bold();

static LOST: OnceLock<String> = OnceLock::new();

/// Why some of standard output was not written. A reader that has gone away does not count.
pub fn lost_output() -> Option<String> {
    LOST.get().map(|cause| format!("cannot write to standard output: {cause}"))
}

fn note_loss(written: io::Result<()>) {
    if let Some(error) = written.err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        LOST.get_or_init(|| error.to_string());
    }
}

pub fn say(text: impl Display) {
    note_loss(writeln!(anstream::stdout().lock(), "{text}"));
}

pub fn note(text: impl Display) {
    let _ = writeln!(anstream::stderr().lock(), "{text}");
}

pub fn json(value: &serde_json::Value) {
    let mut out = io::BufWriter::new(io::stdout().lock());
    note_loss(writeln!(out, "{value}").and_then(|()| out.flush()));
}

pub fn warn(warning: &Diagnostic) {
    note(format_args!("{}\n", warning.render(true)));
}

pub fn problem(problem: &Problem, as_json: bool) {
    let error = problem.error();
    note(error.render(true));
    if as_json {
        let place = error.diagnostics.first().and_then(|first| first.place.as_ref());
        let at = place.map(|place| serde_json::json!({ "file": place.file, "line": place.line }));
        json(&serde_json::json!({ "error": error.summary(), "at": at }));
    }
}

pub fn verdict(verdict: Verdict) -> String {
    let style = match verdict {
        Verdict::Pass => AnsiColor::Green,
        Verdict::Fail => AnsiColor::Red,
        Verdict::Inconclusive => AnsiColor::Yellow,
    };
    let style = style.on_default().bold();
    format!("{style}{}{style:#}", verdict.to_string().to_uppercase())
}

pub fn time(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ 1.0.. => format!("{seconds:.1} s"),
        seconds @ 0.01.. => format!("{:.0} ms", 1e3 * seconds),
        seconds => format!("{:.1} ms", 1e3 * seconds),
    }
}

/// `label: text`, with further lines of `text` under its first.
pub fn labelled(label: &str, text: &str) -> String {
    format!("{BOLD}{label}:{BOLD:#} {}", text.replace('\n', &format!("\n{}", " ".repeat(label.len() + 2))))
}

/// `word` as a shell would need it.
pub fn quote(word: &str) -> String {
    let is_plain =
        !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=,+@".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', "'\\''")) }
}

/// Columns that are as wide as their widest cell. The first row is the heading.
pub fn columns(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |(index, row): (usize, &Vec<String>)| {
        let cells: String =
            row.iter().enumerate().map(|(at, cell)| format!("  {cell:0$}", width(at))).collect();
        let style = if index == 0 { DIM } else { Style::new() };
        format!("{style}{}{style:#}\n", cells.trim_end())
    };
    rows.iter().enumerate().map(line).collect()
}

/// `text` as a string of the DOT language.
pub fn dot_string(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
