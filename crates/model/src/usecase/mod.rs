//! Use-case tables as models (Andrade and Machado, Figure 4): file → rows of cells → flows of steps → `.spar` text.

mod cells;
mod doubts;
mod flows;
mod markdown;
mod phrases;
mod state;
mod translate;

use std::path::Path;

pub use state::STEP_REMARK;

use crate::diagnostic::{Diagnostic, Place, Result};

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn is_table(path: &Path) -> bool {
    ["md", "markdown", "csv", "tsv"].contains(&extension(path).as_str())
}

/// The model's text, and for each of its lines the row that it came from.
pub fn read(path: &Path, most_bytes: usize, warnings: &mut Vec<Diagnostic>) -> Result<(String, Vec<Place>)> {
    let name = path.display().to_string();
    let text = crate::text::read_leniently(path, most_bytes)?;
    let rows = if extension(path).starts_with('m') {
        markdown::rows(&name, &text, warnings)?
    } else {
        cells::of_csv(&name, &text)?
    };
    let case = flows::read(&name, rows, warnings)?;
    doubts::check(&case, warnings)?;
    translate::translate(&case)
}
