//! How a file in another format becomes `.spar` text, and what the program remembers of it.

use std::any::Any;
use std::fmt::Debug;
use std::path::{Path, PathBuf};

use sparring_model::diagnostic::{Diagnostic, Place, Result};

use super::Options;

/// The most bytes of a file that is or becomes `.spar` text.
pub const MAX_FILE: usize = 16 << 20;
/// What ends a line that stands for a numbered step of its source, before that number.
pub const STEP_REMARK: &str = " // step ";

pub struct Translation {
    pub text: String,
    /// By line of the text: the place that it came from.
    pub places: Vec<Place>,
    pub warnings: Vec<Diagnostic>,
    pub origin: Option<Box<dyn Origin>>,
}

/// What a translator keeps of its files. It gets it back from [`super::Program::origin`].
pub trait Origin: Any + Debug + Send + Sync {
    /// The names in [`Options::settings`] that the translation has used.
    fn parameters(&self) -> &[String];

    /// Each once, sorted.
    fn requirements(&self) -> Vec<&str>;

    /// Those that the transition which starts at this byte of the text covers.
    fn requirements_at(&self, offset: usize) -> Vec<&str>;
}

#[derive(Clone, Copy)]
pub enum Translator {
    Single(fn(&Path) -> Result<Translation>),
    /// Makes one text of all files of its format that a model imports, after all else.
    Joint(fn(&[PathBuf], &Options) -> Result<Translation>),
}

/// Finds the translator of a file, with the name of its format. `None` for `.spar` text.
pub type Translators = fn(&Path) -> Option<(&'static str, Translator)>;
