//! Opens a model file of any format.

use std::path::Path;
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Error, Result};
use crate::formats::kiss::Circuit;
use crate::formats::{self, Directions, Imported};
use crate::lang::{self, Machine, Options, Program};
use crate::model::Model;
use crate::text::Lines;
use crate::{graphwalker, usecase};

/// A model whose parameters are still open.
pub enum ModelFile {
    Program(Arc<Program>),
    Automaton(Box<Imported>),
}

#[derive(Clone, Copy)]
enum Format {
    Spar,
    Aut,
    Dot,
    Kiss,
}

fn by_extension(path: &Path) -> Option<Format> {
    match path.extension()?.to_string_lossy().to_lowercase().as_str() {
        "spar" | "graphml" => Some(Format::Spar),
        "aut" => Some(Format::Aut),
        "dot" | "gv" => Some(Format::Dot),
        "kiss" | "kiss2" => Some(Format::Kiss),
        _ => None,
    }
}

/// Whether the name is surely that of a model. A table may be any document, and JSON any data.
pub fn is_model(path: &Path) -> bool {
    by_extension(path).is_some()
        && !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// By the extension, or else by the first word.
fn format_of(path: &Path) -> Result<Format> {
    let is_translated = usecase::is_table(path) || graphwalker::is_graph(path);
    if let Some(format) = by_extension(path).or(is_translated.then_some(Format::Spar)) {
        return Ok(format);
    }
    let mut lines = Lines::open(path)?;
    // Only a regular file can be read a second time.
    while path.is_file()
        && let Some(line) = lines.next_line()?
    {
        match line.text.split(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty()) {
            _ if ["//", "#"].iter().any(|mark| line.text.trim_start().starts_with(mark)) => {}
            None => {}
            Some("model") => return Ok(Format::Spar),
            Some("des") => return Ok(Format::Aut),
            Some("digraph" | "strict") => return Ok(Format::Dot),
            Some("i") if line.text.trim_start().starts_with(".i") => return Ok(Format::Kiss),
            Some(_) => break,
        }
    }
    Err(Error::new(format!("cannot tell the format of {}", path.display()))
        .help("a model ends in .spar, .aut, .dot or .kiss2, and a use-case table in .md or .csv")
        .help("a GraphWalker model ends in .json or .graphml"))
}

impl ModelFile {
    pub fn open(path: &Path, directions: &Directions) -> Result<ModelFile> {
        ModelFile::open_with(path, directions, &Options::default())
    }

    pub fn open_with(path: &Path, directions: &Directions, options: &Options) -> Result<ModelFile> {
        Ok(match format_of(path)? {
            Format::Spar => ModelFile::Program(Arc::new(lang::compile_file(path, options)?)),
            _ if options.purpose.is_some() => {
                return Err(Error::new(format!("{} is an automaton, and has no purposes", path.display()))
                    .help("name a state with --goal"));
            }
            _ if options.condition.is_some() => {
                return Err(Error::new(format!("--when needs variables, and {} has none", path.display())));
            }
            Format::Aut => {
                ModelFile::Automaton(Box::new(formats::aut::read(Lines::open(path)?, directions)?))
            }
            Format::Kiss => match formats::kiss::read(Lines::open(path)?)? {
                Circuit::Listed(imported) => ModelFile::Automaton(imported),
                Circuit::Wide { text, rows, warnings } => {
                    let mut program = lang::compile_translated(path, text, rows, options)?;
                    program.warnings.extend(warnings);
                    ModelFile::Program(Arc::new(program))
                }
            },
            Format::Dot => {
                ModelFile::Automaton(Box::new(formats::dot::read(Lines::open(path)?, directions)?))
            }
        })
    }

    pub fn warnings(&self) -> &[Diagnostic] {
        match self {
            ModelFile::Program(program) => &program.warnings,
            ModelFile::Automaton(imported) => &imported.warnings,
        }
    }

    /// Other names that the file gives to states.
    pub fn aliases(&self) -> &[(String, u32)] {
        match self {
            ModelFile::Program(_) => &[],
            ModelFile::Automaton(imported) => &imported.aliases,
        }
    }

    pub fn parameters(&self) -> Vec<&str> {
        match self {
            ModelFile::Program(program) => {
                let data = program.graph().into_iter().flat_map(|graph| &graph.settings);
                program.parameter_names().chain(data.map(String::as_str)).collect()
            }
            ModelFile::Automaton(_) => Vec::new(),
        }
    }

    /// Binds the parameters to `settings`, which may name others too. Refuses labels without a direction.
    pub fn instantiate(&self, settings: &[(String, String)]) -> Result<Arc<dyn Model>> {
        match self {
            ModelFile::Program(program) => Ok(Arc::new(Machine::new(program.clone(), settings)?)),
            ModelFile::Automaton(imported) => match &imported.undirected {
                Some(diagnostic) => Err(diagnostic.clone().into()),
                None => Ok(imported.automaton.clone()),
            },
        }
    }
}
