//! `sparring completions`.

use clap::Args;
use clap_complete::Shell;

use crate::cli::commands::report;
use crate::context::Context;
use crate::report::Status;
use sparring_io::Result;

#[derive(Args, Debug)]
#[command(after_help = "Example:
  sparring completions bash > ~/.local/share/bash-completion/completions/sparring")]
pub struct Options {
    shell: Shell,
}

pub fn run(options: &Options, context: &Context) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(options.shell, &mut crate::cli::arguments::parser(), "sparring", &mut script);
    if context.json {
        report::json(&serde_json::json!({ "script": String::from_utf8_lossy(&script) }));
    } else {
        context.emit(None, |out| out.write_all(&script))?;
    }
    Ok(Status::Done)
}
