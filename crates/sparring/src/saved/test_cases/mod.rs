//! Saved test cases: their JSON, their drawings, and their form as strategies.

pub mod dot;
mod file;
pub mod manual;
mod possible;
pub mod strategy;
pub mod symbolic;

use std::path::Path;

use sparring_frontends::load::ModelFile;
use sparring_io::Result;

pub use self::file::ExplicitFile;
pub use self::symbolic::SymbolicFile;
use super::json::{format_of, read_text};
use crate::context::Context;

/// Either kind of saved tests.
pub enum Saved {
    Explicit(Box<ExplicitFile>),
    Symbolic(SymbolicFile),
}

impl Saved {
    /// Refuses a `--set` that could have no effect.
    pub fn check_settings(&self, context: &Context) -> Result<()> {
        match self {
            Saved::Explicit(file) => file.check_settings(context),
            Saved::Symbolic(file) => context
                .check_settings(&[&ModelFile::Program(file.programs(0, Path::new("the test"), context)?.0)]),
        }
    }

    pub fn read(path: &Path, context: &Context) -> Result<Saved> {
        let text = read_text(context.reading(path))?;
        match format_of(&text).as_deref() {
            Some(symbolic::FORMAT) => SymbolicFile::parse(path, &text).map(Saved::Symbolic),
            _ => ExplicitFile::parse(path, &text).map(|file| Saved::Explicit(file.into())),
        }
    }
}
