//! Saved test cases: their JSON, their drawings, and their form as strategies.

pub mod dot;
mod file;
pub mod manual;
mod possible;
pub mod strategy;
pub mod symbolic;

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sparring_frontends::load::ModelFile;
use sparring_model::Diagnostic;
use sparring_model::diagnostic::Place;
use sparring_model::text::Lines;

pub use file::SuiteFile;
pub use symbolic::SymbolicFile;

use crate::cli::Common;
use crate::outcome::{Problem, Result};

const MAX_FILE: usize = 1 << 30;

/// Either kind of saved tests.
pub enum Saved {
    Explicit(Box<SuiteFile>),
    Symbolic(SymbolicFile),
}

impl Saved {
    /// Refuses a `--set` that could have no effect.
    pub fn check_settings(&self, common: &Common) -> Result<()> {
        match self {
            Saved::Explicit(file) => file.check_settings(common),
            Saved::Symbolic(file) => common
                .check_settings(&[&ModelFile::Program(file.programs(0, Path::new("the test"), common)?.0)]),
        }
    }

    pub fn read(path: &Path) -> Result<Saved> {
        let text = read_text(path)?;
        let head: Option<Head> = serde_json::from_str(&text).ok();
        match head.and_then(|head| head.format).as_deref() {
            Some(symbolic::FORMAT) => SymbolicFile::parse(path, &text).map(Saved::Symbolic),
            _ => SuiteFile::parse(path, &text).map(|file| Saved::Explicit(file.into())),
        }
    }
}

#[derive(serde::Deserialize)]
struct Head {
    format: Option<String>,
    version: Option<u64>,
}

pub fn read_text(path: &Path) -> Result<String> {
    Ok(Lines::open(path)?.into_string(MAX_FILE)?)
}

/// Reads JSON of this format, of a version up to `latest`.
pub fn parse_json<T: DeserializeOwned>(path: &Path, text: &str, format: &str, latest: u64) -> Result<T> {
    let name = path.display().to_string();
    let placed = |error: serde_json::Error| {
        let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
        let place = Place::in_line(
            &name,
            error.line().max(1),
            line,
            error.column().saturating_sub(1)..error.column(),
        );
        let cause = error.to_string();
        let cause = cause.rsplit_once(" at line ").map_or(&cause[..], |(cause, _)| cause);
        Diagnostic::error(format!("this is no {format} file: {cause}")).at(place)
    };
    match serde_json::from_str(text).map_err(placed)? {
        Head { format: own, .. } if own.as_deref() != Some(format) => Err(Problem::usage(format!(
            "{name} is no {format} file: its `format` is {}",
            own.as_deref().unwrap_or("missing")
        ))),
        Head { version: Some(version), .. } if (1..=latest).contains(&version) => {
            Ok(serde_json::from_str(text).map_err(placed)?)
        }
        Head { version: Some(version), .. } => Err(Problem::usage(format!(
            "{name} has version {version}, and this release reads up to {latest}"
        ))),
        Head { version: None, .. } => Err(Problem::usage(format!("{name} has no `version`"))),
    }
}

/// A field that is a list, with one item a line, so that two files can be compared.
pub fn write_list<T: Serialize>(
    out: &mut dyn Write,
    name: &str,
    items: impl IntoIterator<Item = T>,
) -> io::Result<()> {
    write!(out, ",\n\"{name}\": [")?;
    for (index, item) in items.into_iter().enumerate() {
        write!(out, "{}\n  {}", if index == 0 { "" } else { "," }, serde_json::to_string(&item)?)?;
    }
    write!(out, "\n]")
}
