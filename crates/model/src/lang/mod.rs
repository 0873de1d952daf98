//! The `.spar` language: text → tokens → syntax tree → checked program → woven program → running machine.

mod builtins;
mod check;
pub mod compose;
mod declarations;
mod domain;
mod eval;
mod explain;
pub mod ir;
mod machine;
mod parameters;
mod print;
mod purpose;
mod rewrite;
mod sample;
mod search;
mod source;
pub mod stg;
pub(crate) mod strings;
pub mod symbolic;
pub mod syntax;
mod weave;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use declarations::{declare, read_declarations};
pub use ir::Program;
pub use machine::Machine;
pub use print::Listing;
pub use purpose::interruption_purposes;
pub use weave::Form;

use crate::diagnostic::{Diagnostic, Error, Place, Result};
use crate::solve::Solver;
use crate::text::Lines;
use crate::{graphwalker, usecase};
use source::Sources;
use syntax::{ast, lower};

const MAX_FILE: usize = 16 << 20;
const MAX_FILES: usize = 256;
/// How many errors one run reports.
const MAX_ERRORS: usize = 20;

#[derive(Clone, Default)]
pub struct Options {
    /// An expression over the model's variables, for [`crate::Model::meets_condition`].
    pub condition: Option<String>,
    /// The purpose that watches the run. Its acceptance is then the condition.
    pub purpose: Option<String>,
    pub form: Form,
    /// A model with processes binds its parameters as it loads, since they decide how many instances it has.
    pub settings: Vec<(String, String)>,
    /// The hidden actions that are to be outputs all the same.
    pub reveal: Vec<String>,
    /// Whether the counters of a GraphWalker model stop where no guard can tell their values apart.
    pub caps_counters: bool,
    pub solver: Arc<Solver>,
}

pub fn compile_file(path: &Path, options: &Options) -> Result<Program> {
    let mut sources = Sources::default();
    match graphwalker::is_graph(path) {
        true => read_graphs(&[path.to_owned()], options.caps_counters, &mut sources)?,
        false => read(path, &mut sources)?,
    }
    build(path, sources, options, MAX_FILES)
}

/// Compiles `text` as the content of `path`. Imports are read relative to it.
pub fn compile(path: &Path, text: String) -> Result<Program> {
    build(path, Sources::of(path, text), &Options::default(), MAX_FILES)
}

/// For text that is stored inside another file, and so may import nothing.
pub fn compile_alone(path: &Path, text: String, options: &Options) -> Result<Program> {
    build(path, Sources::of(path, text), options, 1)
}

/// For text that a reader has made from `path`, with the row that each of its lines came from.
pub(crate) fn compile_translated(
    path: &Path,
    text: String,
    rows: Vec<Place>,
    options: &Options,
) -> Result<Program> {
    let mut sources = Sources::default();
    sources.add_table(path.display().to_string(), text, rows);
    build(path, sources, options, 1)
}

/// Whether `text` has the syntax of an expression, and if so the names that it reads.
pub(crate) fn names_in(text: &str) -> Option<Vec<String>> {
    let mut errors = Vec::new();
    let parsed = lower::condition(&Sources::of(Path::new(""), text.to_owned()), 0, &mut errors);
    let ast::ItemKind::Condition(condition) = &parsed.items.first().filter(|_| errors.is_empty())?.kind
    else {
        return None;
    };
    let mut names = Vec::new();
    condition.free_names(&mut names);
    Some(names)
}

fn read(path: &Path, sources: &mut Sources) -> Result<()> {
    if usecase::is_table(path) {
        let (text, rows) = usecase::read(path, MAX_FILE, &mut sources.warnings)?;
        sources.add_table(path.display().to_string(), text, rows);
    } else {
        sources.add(path.display().to_string(), Lines::open(path)?.into_string(MAX_FILE)?);
    }
    Ok(())
}

fn read_graphs(paths: &[PathBuf], caps_counters: bool, sources: &mut Sources) -> Result<()> {
    let translation = graphwalker::read(paths, MAX_FILE, caps_counters, &mut sources.warnings)?;
    sources.add_graph(paths[0].display().to_string(), translation);
    Ok(())
}

fn build(path: &Path, mut sources: Sources, options: &Options, most_files: usize) -> Result<Program> {
    let mut errors: Vec<Diagnostic> = Vec::new();
    let (mut items, mut declarations) = (Vec::new(), Vec::new());
    let mut declarations_lost = false;
    let identity = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut seen = vec![identity(path)];
    let mut files: Vec<PathBuf> = vec![path.to_owned()];
    // Shared states join these, so they are read together, after all else.
    let mut graphs: Vec<PathBuf> = Vec::new();

    // The main file comes first, so that its first state is the initial one.
    let mut next = 0;
    while next < files.len() {
        let parsed = lower::file(&sources, next as u32, &mut errors);
        declarations_lost |= parsed.declarations_lost;
        let folder = files[next].parent().unwrap_or(Path::new("")).to_owned();
        for import in parsed.imports {
            sources.note_import(import.span);
            let path = folder.join(&import.text);
            let result = match files.len() {
                _ if most_files == 1 => Err(Error::new("a saved test imports nothing")),
                _ if seen.contains(&identity(&path)) => continue,
                MAX_FILES.. => {
                    Err(Error::new(format!("more than the limit of {MAX_FILES} files are imported")))
                }
                _ if graphwalker::is_graph(&path) => {
                    seen.push(identity(&path));
                    graphs.push(path);
                    continue;
                }
                _ => read(&path, &mut sources),
            };
            match result {
                Ok(()) => {
                    seen.push(identity(&path));
                    files.push(path);
                }
                Err(error) => {
                    declarations_lost = true;
                    let placed = |mut each: Diagnostic| {
                        each.place.get_or_insert_with(|| sources.place(import.span).into());
                        each
                    };
                    errors.extend(error.diagnostics.into_iter().map(placed));
                }
            }
        }
        items.extend(parsed.items);
        declarations.extend(parsed.declarations);
        next += 1;
        if next == files.len() && !graphs.is_empty() {
            // The importing file may read the counters, so they keep their values.
            read_graphs(&graphs, false, &mut sources)?;
            files.extend(graphs.drain(..).take(1));
        }
    }
    if let Some(condition) = &options.condition {
        sources.add("--when".to_owned(), condition.clone());
        items.extend(lower::condition(&sources, next as u32, &mut errors).items);
    }

    // Without all declarations, the checker would only report echoes of the first error.
    let warnings = std::mem::take(&mut sources.warnings);
    let program =
        (!declarations_lost).then(|| check::check(sources, &items, &declarations, options, &mut errors));
    match program {
        Some(program) if errors.is_empty() => {
            let mut program =
                Program { solver: options.solver.clone(), settings: options.settings.clone(), ..program };
            program.warnings.extend(warnings);
            weave::weave(&mut program, options.form)?;
            options.purpose.as_ref().map(|name| purpose::watch(&mut program, name)).transpose()?;
            Ok(program)
        }
        _ => {
            errors.sort_by_key(|error| error.place.as_ref().map(|place| (place.file.clone(), place.line)));
            errors.dedup();
            if errors.len() >= MAX_ERRORS {
                errors.truncate(MAX_ERRORS);
                errors.push(Diagnostic::error(format!("stopped after {MAX_ERRORS} errors")));
            }
            Err(errors.into())
        }
    }
}
