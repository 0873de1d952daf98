//! Small pieces of text for people. Colours are part of the text; whoever shows it strips them where it must.

use std::time::Duration;

use anstyle::{AnsiColor, Style};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default().bold();

/// `text` without the colours of a terminal.
pub fn plain(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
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
    let width = |column: usize| {
        rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max().unwrap_or(0)
    };
    let line = |(index, row): (usize, &Vec<String>)| {
        let cells: String =
            row.iter().enumerate().map(|(at, cell)| format!("  {cell:0$}", width(at))).collect();
        let style = if index == 0 { DIM } else { Style::new() };
        format!("{style}{}{style:#}\n", cells.trim_end())
    };
    rows.iter().enumerate().map(line).collect()
}

/// A row may lack its last cells.
pub fn table(heading: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let heading = heading.iter().map(|cell| cell.to_string()).collect();
    columns(&[heading].into_iter().chain(rows).collect::<Vec<_>>())
}

/// `text` as a string of the DOT language.
pub fn dot_string(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
