//! The faults that a test injects, and the processes that it starts.

use serde::{Deserialize, Serialize};
use sparring_io::{Problem, Result};

use super::SystemOptions;

/// A kind of fault that the tester injects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Inject {
    /// Kill the system, or one of several processes, and start it again
    Crash,
    /// Stop it for a moment
    Pause,
    /// Drop a connection, logged as `lost`
    Cut,
}

impl SystemOptions {
    pub(crate) fn starts(&self) -> impl Iterator<Item = &String> {
        self.start.iter().chain(&self.start_each)
    }

    /// Whether single processes are taken away while the others serve.
    pub(crate) fn has_outages(&self) -> bool {
        self.starts().count() > 1 && self.inject.iter().any(|own| *own != Inject::Cut)
    }

    /// Each name with its command. One command alone is never split, since `NAME=` would set a variable for it.
    pub(crate) fn commands(&self) -> Result<Vec<(String, String)>> {
        let is_name =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        let (mut all, are_several) = (Vec::<(String, String)>::new(), self.starts().count() > 1);
        for (text, number) in self.starts().zip(1usize..) {
            let named = text.split_once('=').filter(|(name, _)| are_several && is_name(name));
            let (name, command) =
                named.map_or((number.to_string(), &text[..]), |(name, own)| (name.to_owned(), own));
            if all.iter().any(|(own, _)| *own == name) {
                let help = format!("to set a variable, put a name in front: --start 'one={name}=… COMMAND'");
                return Err(Problem::usage(format!("--start: two processes are named `{name}`")).help(help));
            }
            all.push((name, command.to_owned()));
        }
        Ok(all)
    }
}
