//! Rows of plain cells, and CSV as such rows.

use sparring_model::diagnostic::{Diagnostic, Place, Result};
use unicode_normalization::UnicodeNormalization;

use super::flows::is_header;

#[derive(Clone, Debug)]
pub struct Row {
    pub place: Place,
    pub cells: Vec<String>,
}

/// On one line, with single spaces, and with each accent joined to its letter.
pub fn tidy(text: &str) -> String {
    text.split(|c: char| c.is_whitespace() || c == '\u{200B}')
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
        .nfc()
        .collect()
}

pub fn of_csv(file: &str, text: &str) -> Result<Vec<Row>> {
    let lines: Vec<&str> = text.lines().collect();
    let read = |separator: u8| -> Vec<Row> {
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        let rows = reader.records().map_while(std::result::Result::ok).map(|record| {
            // A record's position is before the empty lines that it skips.
            let first = record.position().map_or(1, |position| position.line() as usize);
            let number = (first..=lines.len()).find(|number| !lines[number - 1].is_empty()).unwrap_or(first);
            // After a space, a quote is not seen as one.
            let cell = |cell: &str| {
                tidy(
                    cell.strip_prefix(" \"")
                        .and_then(|rest| rest.trim_end().strip_suffix('"'))
                        .unwrap_or(cell),
                )
            };
            Row {
                place: Place::whole_line(file, number, lines.get(number - 1).unwrap_or(&"")),
                cells: record.iter().map(cell).collect(),
            }
        });
        rows.collect()
    };
    let rows = b",;\t|"
        .iter()
        .map(|separator| read(*separator))
        .find(|rows| rows.iter().any(|row| is_header(&row.cells)));
    let rows = rows.unwrap_or_else(|| read(b','));
    // A quote that is never closed would swallow the rest of the file into one cell.
    match rows.last().filter(|last| {
        lines[last.place.line - 1..].concat().matches('"').count() % 2 == 1 && last.place.line < lines.len()
    }) {
        Some(last) => {
            Err(Diagnostic::error("a quote in this row is never closed").at(last.place.clone()).into())
        }
        None => Ok(rows),
    }
}
