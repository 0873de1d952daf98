//! The `.spar` language: text → tokens → syntax tree → checked program → woven program → running machine.

mod builtins;
mod bytewise;
mod check;
mod choices;
mod compose;
mod conditions;
mod crashes;
pub(crate) mod declarations;
mod domain;
mod eval;
mod explain;
mod fallback;
mod flow;
mod frame;
mod hard;
mod hints;
pub mod ir;
mod library;
mod machine;
mod mend;
mod narrowing;
mod numbers;
mod openings;
mod parameters;
mod print;
mod purpose;
mod requests;
mod rewrite;
mod sample;
mod search;
mod sieve;
mod source;
pub mod stg;
pub mod symbolic;
pub mod syntax;
mod time;
pub mod translation;
mod weave;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use declarations::{declare, read_declarations};
pub use ir::Program;
pub use machine::Machine;
pub use print::Listing;
pub use purpose::interruption_purposes;
pub use weave::Form;

use source::Sources;
use sparring_model::diagnostic::{Diagnostic, Error, Result};
use sparring_model::solve::Solver;
use sparring_model::text::Lines;
use syntax::{ast, lower};
use translation::{MAX_FILE, Translation, Translator, Translators};

const MAX_FILES: usize = 256;
/// How many errors one run reports.
const MAX_ERRORS: usize = 20;

#[derive(Clone, Default)]
pub struct Options {
    /// An expression over the model's variables, for [`sparring_model::model::Variables::meets_condition`].
    pub condition: Option<String>,
    /// The purpose that watches the run. Its acceptance is then the condition.
    pub purpose: Option<String>,
    pub form: Form,
    /// A model with processes binds its parameters as it loads, since they decide how many instances it has.
    pub settings: Vec<(String, String)>,
    /// The hidden actions that are to be outputs all the same.
    pub reveal: Vec<String>,
    /// Whether a translator may stop its counters where no guard can tell their values apart.
    pub caps_counters: bool,
    pub solver: Arc<Solver>,
}

pub(crate) fn compile_file(path: &Path, options: &Options, translators: Translators) -> Result<Program> {
    let mut sources = Sources::default();
    read(path, translators, options, &mut sources)?;
    build(path, sources, options, Some(translators))
}

/// Compiles `text` as the content of `path`. It may import `.spar` files, which are read relative to it.
pub fn compile(path: &Path, text: String) -> Result<Program> {
    build(path, Sources::of(path, text), &Options::default(), Some(|_| None))
}

/// For text that is stored inside another file, and so may import nothing.
pub fn compile_alone(path: &Path, text: String, options: &Options) -> Result<Program> {
    build(path, Sources::of(path, text), options, None)
}

/// For text that a reader has made from `path`.
pub(crate) fn compile_translated(
    path: &Path,
    translation: Translation,
    options: &Options,
) -> Result<Program> {
    let mut sources = Sources::default();
    sources.add_translation(path, translation);
    build(path, sources, options, None)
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

fn read(path: &Path, translators: Translators, options: &Options, sources: &mut Sources) -> Result<()> {
    match translators(path) {
        Some((_, Translator::Single(translate))) => sources.add_translation(path, translate(path)?),
        Some((_, Translator::Joint(translate))) => {
            sources.add_translation(path, translate(&[path.to_owned()], options)?);
        }
        None => sources.add(path.display().to_string(), Lines::open(path)?.into_string(MAX_FILE)?),
    }
    Ok(())
}

/// Without `imports`, the text may import nothing.
fn build(
    path: &Path,
    mut sources: Sources,
    options: &Options,
    imports: Option<Translators>,
) -> Result<Program> {
    let mut errors: Vec<Diagnostic> = Vec::new();
    let (mut items, mut declarations) = (Vec::new(), Vec::new());
    let mut declarations_lost = false;
    let identity = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut seen = vec![identity(path)];
    let mut files: Vec<PathBuf> = vec![path.to_owned()];
    // By format: the files that are translated together.
    let mut joint = indexmap::IndexMap::new();

    // The main file comes first, so that its first state is the initial one.
    let mut next = 0;
    while next < files.len() {
        let parsed = lower::file(&sources, next as u32, &mut errors);
        declarations_lost |= parsed.declarations_lost;
        let folder = files[next].parent().unwrap_or(Path::new("")).to_owned();
        for import in parsed.imports {
            sources.note_import(import.span);
            let path = folder.join(&import.text);
            let result = match imports {
                None => Err(Error::new("a saved test imports nothing")),
                _ if seen.contains(&identity(&path)) => continue,
                _ if files.len() >= MAX_FILES => {
                    Err(Error::new(format!("more than the limit of {MAX_FILES} files are imported")))
                }
                Some(translators) => match translators(&path) {
                    Some((format, Translator::Joint(translate))) => {
                        seen.push(identity(&path));
                        joint.entry(format).or_insert((translate, Vec::new())).1.push(path);
                        continue;
                    }
                    _ => read(&path, translators, options, &mut sources),
                },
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
        if next == files.len()
            && let Some((_, (translate, paths))) = joint.shift_remove_index(0)
        {
            // The importing file may read the counters, so they keep their values.
            let options = Options { caps_counters: false, ..options.clone() };
            sources.add_translation(&paths[0], translate(&paths, &options)?);
            files.push(paths[0].clone());
        }
    }
    if let Some(condition) = &options.condition {
        sources.add("--when".to_owned(), condition.clone());
        items.extend(lower::condition(&sources, next as u32, &mut errors).items);
    }

    // Without all declarations, the checker would only report echoes of the first error.
    let warnings = std::mem::take(&mut sources.warnings);
    let program = (!declarations_lost).then(|| {
        check::extend_states(&sources, &mut items, &mut errors);
        check::check(sources, &items, &declarations, options, &mut errors)
    });
    match program {
        Some(program) if errors.is_empty() => {
            let mut program =
                Program { solver: options.solver.clone(), settings: options.settings.clone(), ..program };
            program.warnings.extend(warnings);
            weave::weave(&mut program, options.form)?;
            options.purpose.as_ref().map(|name| purpose::watch(&mut program, name)).transpose()?;
            program.main.rules.append(&mut program.main.crashes);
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
