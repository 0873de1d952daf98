//! What one run sent and received, and its saved form: a header, then one event a line, all JSON.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use sparring_engine::Verdict;
use sparring_model::log::{self, Entry, TRACE_FORMAT, TRACE_VERSION};
use sparring_model::text::{Line, Lines};
use sparring_model::{Alphabet, Diagnostic, Direction, Event, wire};

use crate::outcome::{Problem, Result};
use crate::{report, store};

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub event: Event,
    /// Since the start of the run.
    pub at: Duration,
    pub bytes: Vec<u8>,
    /// An input that was sent while an output was possible or another input unanswered.
    pub raced: bool,
    /// A silence that lasted the whole patience.
    pub firm: bool,
    /// What was owed, for a silence that only heartbeats broke.
    pub debt: Option<Box<str>>,
    /// Who took it, in a scheduled run.
    pub process: Option<String>,
}

impl Record {
    pub fn new(event: Event, at: Duration) -> Record {
        Record { event, at, bytes: Vec::new(), raced: false, firm: false, debt: None, process: None }
    }
}

pub fn events(records: &[Record]) -> impl Iterator<Item = &Event> {
    records.iter().map(|record| &record.event)
}

pub fn count_inputs(records: &[Record]) -> usize {
    events(records).filter(|event| matches!(event, Event::Input(_))).count()
}

pub fn texts(alphabet: &Alphabet, records: &[Record]) -> Vec<String> {
    events(records).map(|event| alphabet.event_text(event)).collect()
}

/// What it takes to judge the events again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    pub model: Option<PathBuf>,
    pub assume: Option<String>,
    /// As `NAME=VALUE`.
    pub set: Vec<String>,
    pub inputs: Option<String>,
    pub outputs: Option<String>,
    pub seed: Option<u64>,
    pub verdict: Option<Verdict>,
    pub anywhere: Option<bool>,
    /// The test behind a scheduled run. It is shown, and never run.
    pub command: Option<String>,
}

impl Header {
    /// The header of a saved trace, or the default for any other log.
    pub fn read(path: &Path) -> Result<Header> {
        let mut lines = Lines::open(path)?;
        while let Some(line) = lines.next_line()? {
            match log::parse_line(&Alphabet::of_labels(), &line) {
                Ok(Some(Entry::Header(object))) => return Header::from_object(object, &line),
                Ok(None) => {}
                Err(error) if line.text.contains(TRACE_FORMAT) => return Err(error.into()),
                _ => break,
            }
        }
        Ok(Header::default())
    }

    pub fn from_object(object: serde_json::Map<String, Json>, line: &Line) -> Result<Header> {
        serde_json::from_value(object.into())
            .map_err(|error| line.error(format!("bad header: {error}")).into())
    }
}

pub fn save(path: &Path, header: &Header, alphabet: &Alphabet, records: &[Record]) -> Result<()> {
    store::write(path, |out| {
        let mut first = json!({ "format": TRACE_FORMAT, "version": TRACE_VERSION });
        if let (Json::Object(first), Json::Object(rest)) = (&mut first, serde_json::to_value(header)?) {
            first.extend(rest.into_iter().filter(|(_, value)| !value.is_null()));
        }
        writeln!(out, "{first}")?;
        for record in records {
            let mut line = json!({ "event": alphabet.event_text(&record.event), "micros": record.at.as_micros() as u64 });
            if let Some((_, action)) = record.event.action() {
                line["channel"] = alphabet.channels()[alphabet.channel(action)].clone().into();
                line["bytes"] = wire::escape(&record.bytes).into();
            }
            record.process.iter().for_each(|name| line["process"] = name.clone().into());
            if let Event::Output(meanings) = &record.event
                && meanings.len() > 1
            {
                line["or"] =
                    meanings[1..].iter().map(|other| alphabet.marked(Direction::Output, other)).collect();
            }
            writeln!(out, "{line}")?;
        }
        Ok(())
    })
}

/// Saves traces. A trace that cannot be saved costs a warning, never the verdict.
pub struct Archive<'a> {
    folder: PathBuf,
    pub header: Header,
    alphabet: &'a Alphabet,
    pub files: Vec<PathBuf>,
}

impl<'a> Archive<'a> {
    /// Without `folder`, it is a new one that is named after `source` and the seed.
    pub fn new(folder: Option<&Path>, source: &Path, header: Header, alphabet: &'a Alphabet) -> Archive<'a> {
        let name = format!(
            "{}-{}",
            source.file_stem().unwrap_or_default().to_string_lossy(),
            header.seed.unwrap_or(0)
        );
        let numbered = |n: u32| {
            Path::new("sparring-out").join(if n == 1 { name.clone() } else { format!("{name}-{n}") })
        };
        let folder =
            folder.map(Path::to_owned).or_else(|| (1..).map(numbered).find(|folder| !folder.exists()));
        Archive { folder: folder.unwrap_or_default(), header, alphabet, files: Vec::new() }
    }

    /// Traces from an earlier run in the same folder are kept, and could be taken for this run's.
    pub fn warn_of_earlier(&self) {
        let is_trace = |name: &str| {
            name.strip_suffix(".jsonl").is_some_and(|stem| {
                matches!(stem, "failure" | "original" | "interrupted") || stem.starts_with("test-")
            })
        };
        let own: HashSet<&PathBuf> = self.files.iter().collect();
        let entries = std::fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let earlier = entries
            .filter(|entry| entry.file_name().to_str().is_some_and(is_trace))
            .map(|entry| entry.path());
        if let Some(first) = earlier.filter(|path| !own.contains(path)).min() {
            report::warn(&Diagnostic::warning(format!(
                "{} still holds traces of an earlier run, such as {}",
                self.folder.display(),
                first.display()
            )));
        }
    }

    pub fn save(&mut self, name: &str, records: &[Record]) {
        let path = self.folder.join(name);
        match store::create_folder(&self.folder)
            .and_then(|()| save(&path, &self.header, self.alphabet, records))
        {
            Ok(()) => self.files.push(path),
            Err(problem) => report::warn(&Diagnostic::warning(problem.error().summary())),
        }
    }
}

/// The events and times of a saved trace, or of any log of one run.
pub fn load(path: &Path, alphabet: &Alphabet) -> Result<Vec<Record>> {
    let mut lines = Lines::open(path)?;
    let mut records: Vec<Record> = Vec::new();
    while let Some(line) = lines.next_line()? {
        match log::parse_line(alphabet, &line)? {
            Some(Entry::Event(Event::Input(input))) if input.is_foreign() => {
                let reason =
                    alphabet.parse(Direction::Input, &alphabet.text(&input)).err().unwrap_or_default();
                return Err(line.error("this is no input of the model").label(reason).into());
            }
            Some(Entry::Event(event)) => {
                let object = serde_json::from_str::<Json>(line.text).unwrap_or_default();
                let (micros, process) =
                    (object["micros"].as_u64(), object["process"].as_str().map(str::to_owned));
                let before = records.last().map_or(Duration::ZERO, |last| last.at);
                records.push(Record {
                    process,
                    ..Record::new(event, micros.map_or(before, Duration::from_micros))
                });
            }
            Some(Entry::Reset) if !records.is_empty() => {
                return Err(line.error("a trace to replay holds one run, so it has no reset").into());
            }
            _ => {}
        }
    }
    if records.is_empty() {
        return Err(Problem::usage(format!("{} holds no events", path.display())));
    }
    Ok(records)
}
