//! `sparring init`.

use std::path::PathBuf;

use clap::Args;

use crate::cli::commands::report::{self, quote};
use crate::cli::project;
use crate::context::Context;
use crate::report::Status;
use sparring_io::{Problem, Result};

const FILES: [(&str, &str); 3] = [
    ("model.spar", include_str!("../../../starter/model.spar")),
    ("system.sh", include_str!("../../../starter/system.sh")),
    (project::FILE, include_str!("../../../starter/sparring.toml")),
];

#[derive(Args, Debug)]
#[command(after_help = "Example:\n  sparring init && sparring test")]
pub struct Options {
    /// Where to write model.spar, system.sh and sparring.toml [default: the current folder]
    folder: Option<PathBuf>,
}

pub fn run(options: &Options, context: &Context) -> Result<Status> {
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
    let [model, system, project] = paths.map(|path| path.display().to_string());
    let enter =
        options.folder.as_ref().map(|folder| format!("cd {} && ", quote(&folder.display().to_string())));
    let command = enter.unwrap_or_default() + "sparring test";
    if context.json {
        report::json(&serde_json::json!({ "files": [model, system, project], "command": command }));
    } else {
        report::say(format_args!(
            "Wrote {model}, {system} and {project}. Test the system against the model with:\n\n  {command}"
        ));
    }
    Ok(Status::Done)
}
