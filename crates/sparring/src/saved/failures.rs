//! The failures that `test` keeps from one time to the next: one folder for each test, one trace for each failure.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};
use sparring_io::{Result, file};
use sparring_model::Event;

use super::trace::write;
use crate::config::addresses::Way;
use crate::config::{Config, SystemOptions};
use crate::context::Context;
use crate::trace::{self, Header, Trace};

/// A folder in place of the usual one, or `off`.
const VARIABLE: &str = "SPARRING_SAVED_FAILURES";
/// Version control is told to leave a folder of this name alone.
pub const HIDDEN: &str = ".sparring";
/// The most failures of one test. The oldest goes first.
const MOST: usize = 10;
/// The hexadecimal digits of a digest.
const DIGITS: usize = 12;

pub struct Store {
    folder: PathBuf,
    /// Begins the names of the files that this very system has failed, and may clear by passing.
    system: String,
}

fn digest(text: &str) -> String {
    Sha256::digest(text)[..DIGITS / 2].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// What names the system, as opposed to how it is reset and waited for.
fn identity(system: &SystemOptions) -> String {
    let (SystemOptions { run, tcp, against, .. }, mut others) = (system, system.addresses());
    let start =
        Some(Vec::from_iter(system.starts().map(String::as_str)).join("\n")).filter(|own| !own.is_empty());
    others.retain(|own| own.way != Way::Tcp);
    let mut first = |way| others.iter().position(|own| own.way == way).map(|at| others.remove(at).text);
    // Stored failures are found by this text.
    let named = format!("{:?}", (run, tcp, first(Way::Http), first(Way::Listen), against, start));
    others.iter().fold(named, |all, own| format!("{all} {} {}", own.way.option(), own.text))
}

/// Without the numbers that may be ports, which often change from one test to the next.
fn without_ports(text: &str) -> String {
    let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.filter(|run| run.len() < 4 || !run[0].is_ascii_digit()).map(String::from_utf8_lossy).collect()
}

/// The same for each way to spell `path`, and in each checkout that holds it.
fn place(path: &Path) -> PathBuf {
    let [path, here] =
        [path, Path::new(".")].map(|own| own.canonicalize().unwrap_or_else(|_| own.to_owned()));
    path.strip_prefix(here).unwrap_or(&path).to_owned()
}

impl Store {
    /// `None` if this test keeps no failures.
    pub fn of(config: &Config, context: &Context) -> Option<Store> {
        let (options, system, home) = (&config.saving, &config.system, &context.home);
        let is_scripted = config.play.tests.is_some() || config.generator.is_some();
        if options.no_saved_failures || is_scripted || system.manual || !system.can_reset() {
            return None;
        }
        let Header { assume, mut set, inputs, outputs, anywhere, .. } = context.header(&config.model);
        set.sort();
        let settings = format!("{:?}", (assume, set, inputs, outputs, anywhere, config.goal.text()));
        let (root, key, system) = match &options.saved_failures {
            Some(named) => (named.clone(), settings, String::new()),
            None => {
                let root = match std::env::var_os(VARIABLE).filter(|own| !own.is_empty()) {
                    Some(value) => Some(PathBuf::from(value)).filter(|own| own != Path::new("off"))?,
                    None => home.folder.clone()?,
                };
                let (model, system) = (place(&config.model), identity(system));
                let key = format!("{settings} {model:?} {} {}", home.owner, without_ports(&system));
                (root, key, system + &home.call)
            }
        };
        let stem: String =
            config.model.file_stem().unwrap_or_default().to_string_lossy().chars().take(40).collect();
        Some(Store { folder: root.join(format!("{stem}-{}", digest(&key))), system: digest(&system) })
    }

    /// The latest first. A file with another kind of name is not its own, and is left alone.
    pub fn files(&self) -> Vec<PathBuf> {
        let is_digest = |own: &str| own.len() == DIGITS && own.bytes().all(|digit| digit.is_ascii_hexdigit());
        let is_own = |name: &str| {
            let parts = name.strip_suffix(".jsonl").and_then(|stem| stem.split_once('-'));
            parts.is_some_and(|(system, inputs)| is_digest(system) && is_digest(inputs))
        };
        let entries = std::fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let entries =
            entries.filter(|own| own.file_name().to_str().is_some_and(is_own) && own.path().is_file());
        let written = |own: &std::fs::DirEntry| own.metadata()?.modified();
        let mut files: Vec<_> =
            entries.map(|own| (written(&own).unwrap_or(SystemTime::UNIX_EPOCH), own.path())).collect();
        files.sort();
        files.into_iter().rev().map(|(_, path)| path).collect()
    }

    /// Whether it was this very system that failed, rather than one at another port.
    pub fn is_of_this_system(&self, file: &Path) -> bool {
        file.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&self.system))
    }

    pub fn save(&self, header: &Header, failure: &Trace) -> Result<PathBuf> {
        let alphabet = failure.model.alphabet();
        let inputs = trace::events(&failure.records)
            .filter(|event| matches!(event, Event::Input(_) | Event::Fault(_)));
        let inputs: Vec<String> = inputs.map(|event| alphabet.event_text(event)).collect();
        let path = self.folder.join(format!("{}-{}.jsonl", self.system, digest(&inputs.join("\n"))));
        let hidden = self.folder.ancestors().find(|own| own.ends_with(HIDDEN)).filter(|own| !own.exists());
        file::create_folder(&self.folder)?;
        if let Some(hidden) = hidden {
            file::write(&hidden.join(".gitignore"), |out| writeln!(out, "*"))?;
        }
        file::write(&path, |out| write(out, header, alphabet, &failure.records))?;
        self.files().iter().filter(|own| **own != path).skip(MOST - 1).for_each(|own| self.remove(own));
        Ok(path)
    }

    /// Another test may have removed it already. The folder goes with its last file.
    pub fn remove(&self, file: &Path) {
        let _ = std::fs::remove_file(file).and_then(|()| std::fs::remove_dir(&self.folder));
    }
}
