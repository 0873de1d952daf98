//! `sparring init`.

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use sparring_io::{Problem, Result};

use super::project;
use crate::report::Outcome;
use crate::report::text::Text;
use crate::text::quote;

const FILES: [(&str, &str); 3] = [
    ("model.spar", include_str!("../../starter/model.spar")),
    ("system.sh", include_str!("../../starter/system.sh")),
    (project::FILE, include_str!("../../starter/sparring.toml")),
];

#[derive(Args, Debug)]
#[command(after_help = "Example:\n  sparring init && sparring test")]
pub struct Options {
    /// Where to write model.spar, system.sh and sparring.toml [default: the current folder]
    folder: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct Starter {
    files: [String; 3],
    /// What tests it.
    command: String,
}

pub fn run(options: &Options) -> Result<Starter> {
    let folder = options.folder.clone().unwrap_or_default();
    let paths = FILES.map(|(name, _)| folder.join(name));
    if let Some(existing) = paths.iter().find(|path| path.symlink_metadata().is_ok()) {
        return Err(Problem::usage(format!("{} exists already", existing.display()))
            .help("name another folder: sparring init FOLDER"));
    }
    sparring_io::file::create_folder(&folder)?;
    for (path, (_, text)) in paths.iter().zip(FILES) {
        sparring_io::file::write(path, |file| file.write_all(text.as_bytes()))?;
    }
    let files = paths.map(|path| path.display().to_string());
    let enter =
        options.folder.as_ref().map(|folder| format!("cd {} && ", quote(&folder.display().to_string())));
    Ok(Starter { files, command: enter.unwrap_or_default() + "sparring test" })
}

impl Outcome for Starter {
    fn tell(&self, text: &mut Text) {
        let Starter { files: [model, system, project], command } = self;
        text.line(format_args!(
            "Wrote {model}, {system} and {project}. Test the system against the model with:\n\n  {command}"
        ));
    }
}
