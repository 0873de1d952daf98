//! `sparring completions`.

use clap::Args;
use clap_complete::Shell;
use serde::Serialize;

use super::arguments::parser;
use crate::report::Outcome;
use crate::report::text::Text;

#[derive(Args, Debug)]
#[command(after_help = "Example:
  sparring completions bash > ~/.local/share/bash-completion/completions/sparring")]
pub struct Options {
    shell: Shell,
}

#[derive(Serialize)]
pub struct Completions {
    script: String,
}

pub fn run(options: &Options) -> Completions {
    let mut script = Vec::new();
    clap_complete::generate(options.shell, &mut parser(), "sparring", &mut script);
    Completions { script: String::from_utf8_lossy(&script).into_owned() }
}

impl Outcome for Completions {
    fn tell(&self, text: &mut Text) {
        text.0.push_str(&self.script);
    }
}
