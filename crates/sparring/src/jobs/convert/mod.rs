//! Writes saved test cases in another form, or the state space of models.

mod state_space;

use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Serialize;
use sparring_io::{Problem, Result};

use self::state_space::Abstraction;
use crate::config::destination::Destination;
use crate::context::Context;
use crate::findings::Written;
use crate::saved::test_cases::{Saved, dot, manual, strategy};

#[derive(Debug)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(
    feature = "cli",
    command(after_help = "Examples:
  sparring convert advert.json --to dot | dot -Tsvg > test.svg
  sparring convert advert.json --to strategy --out strategy.json
  sparring convert protocol.spar --reduce --out protocol.aut
  sparring convert sender.aut channel.aut receiver.aut --keep 'put|get' --reduce --to dot")
)]
pub struct Options {
    /// A file that `sparring generate` wrote, or finite models, which run in parallel as in `explore`
    #[cfg_attr(feature = "cli", arg(required = true))]
    pub files: Vec<PathBuf>,
    #[cfg_attr(feature = "cli", command(flatten))]
    pub output: Output,
    #[cfg_attr(feature = "cli", command(flatten))]
    pub abstraction: Abstraction,
}

#[derive(Debug)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct Output {
    #[cfg_attr(feature = "cli", command(flatten))]
    pub out: Destination,
    /// The form to write [default: by the file's extension, else json, or aut for a model]
    #[cfg_attr(feature = "cli", arg(long, value_enum, value_name = "FORM", alias = "format"))]
    to: Option<Form>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Form {
    /// Test cases that `sparring run` executes
    Json,
    /// A drawing for Graphviz
    Dot,
    /// Trace-based strategies, in JSON
    Strategy,
    /// Numbered steps for a person
    Markdown,
    /// The same, for a spreadsheet
    Csv,
    /// The state space of a model, in the Aldebaran format
    Aut,
}

impl Output {
    fn form(&self) -> Result<Option<Form>> {
        use Form::{Aut, Csv, Dot, Json, Markdown};
        let forms = [
            ("json", Json),
            ("dot", Dot),
            ("gv", Dot),
            ("md", Markdown),
            ("markdown", Markdown),
            ("csv", Csv),
            ("aut", Aut),
        ];
        self.to.map_or_else(|| self.out.form(&forms), |form| Ok(Some(form)))
    }

    pub fn write(&self, file: &Saved, context: &Context) -> Result<()> {
        let form = self.form()?.unwrap_or(Form::Json);
        let out = self.out.path();
        match (form, file) {
            (Form::Aut, _) => return Err(Problem::usage("only a model can be written as `aut`, not a test")),
            (Form::Dot | Form::Markdown | Form::Csv, _) if context.json && out.is_none() => {
                return Err(Problem::usage("with --json, a form that is not JSON needs --out"));
            }
            (Form::Json, Saved::Explicit(file)) => context.emit(out, |out| file.write(out))?,
            (Form::Json, Saved::Symbolic(file)) => context.emit(out, |out| file.write(out))?,
            (Form::Dot, Saved::Explicit(file)) => context.emit(out, |out| dot::write(&file.saved, out))?,
            (Form::Dot, Saved::Symbolic(file)) => context.emit(out, |out| dot::write_symbolic(file, out))?,
            (Form::Strategy, Saved::Explicit(file)) => {
                let strategies = strategy::of(&file.saved, context.limits().states)?;
                context.emit(out, |out| strategy::write(&file.saved, &strategies, out))?;
            }
            (Form::Strategy, Saved::Symbolic(_)) => {
                return Err(Problem::usage(
                    "a symbolic test leaves its values open, so it has no list of traces",
                ));
            }
            (Form::Markdown | Form::Csv, _) => {
                let sheets = manual::sheets(file, context)?;
                context.emit(out, |out| {
                    if form == Form::Csv {
                        manual::write_csv(&sheets, out)
                    } else {
                        manual::write_markdown(&sheets, out)
                    }
                })?;
            }
        }
        Ok(())
    }
}

fn extension(path: &Path) -> Option<String> {
    path.extension().map(|text| text.to_string_lossy().to_lowercase())
}

/// By its extension, or else by not starting as JSON does. A pipe can only be read once, and counts as a test.
fn is_model(path: &Path) -> bool {
    let first_byte = || {
        let bytes = std::io::BufReader::new(std::fs::File::open(path).ok()?).bytes();
        bytes.map_while(std::result::Result::ok).find(u8::is_ascii_graphic)
    };
    match extension(path).as_deref() {
        Some("spar" | "aut" | "dot" | "gv" | "md" | "csv") => true,
        Some("json") => false,
        _ => path.is_file() && first_byte().is_some_and(|byte| byte != b'{'),
    }
}

#[derive(Serialize)]
pub struct Converted {
    #[serde(flatten)]
    pub written: Written,
    /// `None` for test cases.
    #[serde(flatten)]
    pub size: Option<Size>,
}

#[derive(Serialize)]
pub struct Size {
    pub states: usize,
    pub transitions: usize,
}

pub fn run(options: &Options, context: &Context) -> Result<Converted> {
    context.check_out(options.output.out.path(), &options.files)?;
    let written = Written { file: options.output.out.name() };
    if options.files.len() > 1 || is_model(&options.files[0]) {
        let form = options.output.form()?.unwrap_or(Form::Aut);
        if !matches!(form, Form::Aut | Form::Dot) {
            return Err(Problem::usage("a model can be written as `aut` or `dot`")
                .help("`sparring generate` makes test cases of it, in the other forms"));
        }
        let size = options.abstraction.write(
            &options.files,
            form == Form::Dot,
            options.output.out.path(),
            context,
        )?;
        return Ok(Converted { written, size: Some(size) });
    }
    if options.abstraction != Abstraction::default() {
        return Err(Problem::usage("only a model can be reduced or have actions hidden, not a test"));
    }
    let file = Saved::read(&options.files[0], context)?;
    file.check_settings(context)?;
    options.output.write(&file, context)?;
    Ok(Converted { written, size: None })
}
