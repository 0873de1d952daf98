//! The Aldebaran format: `des (initial, transitions, states)`, then one `(source, label, target)` a line.
//!
//! The header is only checked against the body; nothing is allocated on its word.

use std::io::{self, Write};
use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;
use rustc_hash::{FxBuildHasher, FxHashMap};
use sparring_model::automaton::{Builder, Label, Names};
use sparring_model::diagnostic::{Diagnostic, Place, Result, clip, count};
use sparring_model::text::{Line, Lines};

use crate::reader::{self, Directions, Format, Imported};

pub(crate) const FORMAT: Format = Format {
    noun: "model",
    usual_ending: ".aut",
    extensions: &["aut"],
    shared_extensions: &[],
    begins: |word, _| word == "des",
    reader: reader::Reader::Automaton(|lines, directions| read(lines, directions).map(Into::into)),
};

/// Marks a state that has a name rather than a number, until the states are renumbered.
const NAMED: u32 = 1 << 31;

struct Header {
    initial: u32,
    transitions: u64,
    states: u64,
    place: Place,
}

#[derive(Default)]
struct States {
    names: IndexSet<String, FxBuildHasher>,
    /// One more than the highest number used.
    bound: u32,
}

impl States {
    fn read(&mut self, text: &str, line: &Line) -> Result<u32> {
        let is_quoted = unquote(text).len() < text.trim().len();
        let text = unquote(text);
        if let Some(number) = text.parse().ok().filter(|number| *number < NAMED) {
            self.bound = self.bound.max(number + 1);
            return Ok(number);
        }
        if text.is_empty() {
            return Err(line.error("a state is missing").into());
        }
        if text.contains('/')
            && text.contains(' ')
            && text.chars().all(|c| c.is_ascii_digit() || " /".contains(c))
        {
            return Err(line
                .error("probabilistic `.aut` files are not supported")
                .help("write the model as an MDP or a stochastic Mealy machine in DOT")
                .into());
        }
        if !is_quoted
            && (text.contains('"') || text.matches(['(', '[']).count() != text.matches([')', ']']).count())
        {
            let error = line.error(format!("`{}` is no state", clip(text, 40)));
            return Err(error.help("put quotes around a name that holds a comma").into());
        }
        let index =
            self.names.get_index_of(text).unwrap_or_else(|| self.names.insert_full(text.to_owned()).0);
        Ok(NAMED | index as u32)
    }
}

fn unquote(text: &str) -> &str {
    let text = text.trim();
    text.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(text)
}

/// A label is all that stands between its first and last quote. A backslash only escapes a quote if each quote
/// has one, since in `dir("C:\\")` it ends a string.
fn label_text(field: &str) -> String {
    let text = unquote(field).trim();
    let is_escaped = text.matches('"').count() == text.matches("\\\"").count();
    if is_escaped { text.replace("\\\"", "\"") } else { text.to_owned() }
}

fn has_lone_quote(field: &str) -> bool {
    let field = field.trim();
    field.matches('"').count() == 1 && (field.starts_with('"') || field.ends_with('"'))
}

/// The three fields of `(a, b, c)`. The first and the last hold commas only in quotes.
fn fields(text: &str) -> Option<[&str; 3]> {
    let inner =
        text.trim().trim_end_matches([',', ';', ' ', '\t']).strip_prefix('(')?.strip_suffix(')')?.trim();
    let closed = inner.strip_prefix('"').and_then(|rest| rest.find('"')).map_or(0, |at| at + 1);
    let (first, rest) = inner.split_at(closed + inner[closed..].find(',')?);
    let opened = rest.strip_suffix('"').and_then(|rest| rest.rfind('"')).unwrap_or(rest.len());
    let (middle, last) = rest.split_at(rest[..opened].rfind(',')?);
    Some([first, middle.get(1..)?, &last[1..]])
}

/// Whether what seems a label is the end of one transition and the start of the next.
fn holds_two(field: &str) -> bool {
    static TWO: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^\s*("([^"\\]|\\.)*"|[^"(]*)\s*,[^,()]+\)[\s,;]*\([^,()]+,"#)
            .expect("the pattern is fixed")
    });
    field.contains(')') && TWO.is_match(field)
}

/// The usual line, `(1,"a",2)`, with its label as it stands. Anything else is left to [`fields`].
fn plain_fields(line: &[u8]) -> Option<(u32, &[u8], u32)> {
    let inner = line.strip_prefix(b"(")?.strip_suffix(b")")?;
    let (mut source, mut start) = (0, 0);
    while start < 9 && inner.get(start)?.is_ascii_digit() {
        (source, start) = (10 * source + u32::from(inner[start] - b'0'), start + 1);
    }
    let rest = inner[start..].strip_prefix(b",").filter(|_| start > 0)?;
    let (mut target, mut unit, mut end) = (0, 1, rest.len());
    while unit < 1_000_000_000 && rest[end.checked_sub(1)?].is_ascii_digit() {
        (target, unit, end) = (target + unit * u32::from(rest[end - 1] - b'0'), 10 * unit, end - 1);
    }
    let label = rest[..end].strip_suffix(b",").or_else(|| rest[..end].strip_suffix(b", "))?;
    (unit > 1).then_some((source, label, target))
}

fn header(line: &Line, states: &mut States) -> Result<Header> {
    let malformed = || line.error("expected the header `des (initial, transitions, states)`");
    let text = line.text.trim_start();
    let keyword = text.get(..3).filter(|keyword| keyword.eq_ignore_ascii_case("des"));
    let [initial, transitions, state_count] =
        keyword.and_then(|_| fields(&text[3..])).ok_or_else(malformed)?;
    let number = |text: &str| {
        let digits =
            Some(text.trim()).filter(|text| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit()));
        digits.map(|digits| digits.parse().unwrap_or(u64::MAX)).ok_or_else(malformed)
    };
    let (transitions, state_count) = (number(transitions)?, number(state_count)?);
    Ok(Header { initial: states.read(initial, line)?, transitions, states: state_count, place: line.place() })
}

pub fn read(mut lines: Lines, directions: &Directions) -> Result<Imported> {
    let mut builder = Builder::new(lines.name());
    let mut states = States::default();
    let mut labels: FxHashMap<Box<[u8]>, Label> = FxHashMap::default();
    let mut undirected = None;
    let mut head = None;
    loop {
        lines.skim(|line, number| {
            let Some((source, label, target)) = plain_fields(line) else { return false };
            let Some(label) = labels.get(label) else { return false };
            states.bound = states.bound.max(source.max(target) + 1);
            builder.edge(source, *label, target, number);
            true
        });
        let Some(line) = lines.next_line()? else { break };
        if line.text.trim().is_empty() {
            continue;
        }
        if head.is_none() {
            head = Some(header(&line, &mut states)?);
            continue;
        }
        let [source, field, target] = fields(line.text)
            .ok_or_else(|| line.error("expected a transition `(source, \"label\", target)`"))?;
        let text = unquote(field);
        let label = match labels.get(field.as_bytes()) {
            Some(label) => *label,
            None if text.trim().is_empty() => return Err(line.error("this transition has no label").into()),
            None if holds_two(field) => return Err(line.error("expected one transition on a line").into()),
            None if has_lone_quote(field) => {
                return Err(line.error("this label lacks one of its quotes").into());
            }
            None => {
                let plain = label_text(field);
                let label = directions.classify(&plain, &mut builder, &mut undirected, || line.place())?;
                *labels.entry(field.as_bytes().into()).or_insert(label)
            }
        };
        builder.edge(states.read(source, &line)?, label, states.read(target, &line)?, line.number);
    }
    let Some(head) = head else {
        let empty =
            Diagnostic::error("the file is empty; expected the header `des (initial, transitions, states)`");
        return Err(empty.at(Place::whole_line(lines.name(), 1, "")).into());
    };

    let transitions = builder.transition_count() as u64;
    let (names, initial) = number_states(&mut builder, states, &head);
    let automaton = builder.finish(names, initial);
    let mut warnings = Vec::new();
    let state_count = sparring_model::Structure::state_count(&automaton) as u64;
    for (stated, real, noun) in
        [(head.transitions, transitions, "transition"), (head.states, state_count, "state")]
    {
        if stated != real {
            let message = format!("the header counts {}, but the file has {real}", count(stated, noun));
            warnings.push(Diagnostic::warning(message).at(head.place.clone()));
        }
    }
    Ok(Imported {
        automaton: automaton.into(),
        kind: "labelled transition system",
        warnings,
        undirected,
        aliases: Vec::new(),
    })
}

/// Keeps the file's numbers if they are dense, and else lists the states that occur.
fn number_states(builder: &mut Builder, states: States, head: &Header) -> (Names, u32) {
    // States without transitions count if the header is plausible: it costs no more than the body did.
    let affordable = 2 * builder.transition_count() as u64 + 16;
    if states.names.is_empty() && u64::from(states.bound) <= head.states && head.states <= affordable {
        return (Names::Numbered(head.states as u32), head.initial);
    }
    let mut used = IndexSet::<u32, FxBuildHasher>::from_iter([head.initial]);
    builder.rename(|state| used.insert_full(state).0 as u32);
    let name = |state: u32| match state & NAMED {
        0 => state.to_string(),
        _ => states.names[(state ^ NAMED) as usize].clone(),
    };
    (Names::Listed(used.into_iter().map(name).collect()), 0)
}

/// A labelled transition system to be written.
pub struct Listed<'a, E> {
    pub initial: u32,
    pub states: usize,
    pub transitions: usize,
    pub labels: &'a [String],
    /// Each a source, an index into `labels`, and a target.
    pub edges: E,
}

/// The format has no way to break a line within a label, so a space stands in.
pub fn write(listed: Listed<impl Iterator<Item = (u32, u32, u32)>>, out: &mut dyn Write) -> io::Result<()> {
    let labels: Vec<String> =
        listed.labels.iter().map(|own| own.replace('"', "\\\"").replace(['\n', '\r'], " ")).collect();
    writeln!(out, "des ({},{},{})", listed.initial, listed.transitions, listed.states)?;
    for (source, label, target) in listed.edges {
        writeln!(out, "({source},\"{}\",{target})", labels[label as usize])?;
    }
    Ok(())
}
