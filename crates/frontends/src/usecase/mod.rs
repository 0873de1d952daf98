//! Use-case tables as models (Andrade and Machado, Figure 4): file → rows of cells → flows of steps → `.spar` text.

mod cells;
mod flows;
mod lints;
mod markdown;
mod phrases;
mod state;
mod translate;

use std::path::Path;

use sparring_model::diagnostic::Result;

use crate::lang::translation::{MAX_FILE, Translation, Translator};
use crate::reader::{Format, Reader, extension};

pub(crate) const FORMAT: Format = Format {
    noun: "use-case table",
    usual_ending: ".md or .csv",
    extensions: &[],
    shared_extensions: &["md", "markdown", "csv", "tsv"],
    begins: |_, _| false,
    reader: Reader::Translator(Translator::Single(read)),
};

fn read(path: &Path) -> Result<Translation> {
    let mut warnings = Vec::new();
    let name = path.display().to_string();
    let text = sparring_model::text::read_leniently(path, MAX_FILE)?;
    let rows = if extension(path).starts_with('m') {
        markdown::rows(&name, &text, &mut warnings)?
    } else {
        cells::of_csv(&name, &text)?
    };
    let case = flows::read(&name, rows, &mut warnings)?;
    lints::check(&case, &mut warnings)?;
    let (text, places) = translate::translate(&case)?;
    Ok(Translation { text, places, warnings, origin: None })
}
