//! KISS2: a header, then one `inputs state next outputs` a line, where `-` is any bit and `*` any state.
//!
//! Each vector of input bits is an input of its own. An output keeps its `-`, and stands for all that it covers.

mod wide;

use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use sparring_model::action::Direction;
use sparring_model::automaton::{Builder, Names};
use sparring_model::diagnostic::{Diagnostic, Place, Result, count};
use sparring_model::text::{Line, Lines};

use crate::lang::translation::Translation;
use crate::reader::{self, Contents, Format, Imported};

pub(crate) const FORMAT: Format = Format {
    noun: "model",
    usual_ending: ".kiss2",
    extensions: &["kiss", "kiss2"],
    shared_extensions: &[],
    begins: |word, line| word == "i" && line.starts_with(".i"),
    reader: reader::Reader::Automaton(|lines, _| read(lines)),
};

/// Up to this many transitions, the input vectors are listed.
const MAX_LISTED: u64 = 5_000_000;

struct Row {
    inputs: String,
    /// `None` is any state.
    states: [Option<u32>; 2],
    outputs: String,
    line: usize,
}

impl Row {
    fn place(&self, file: &str) -> Place {
        Place::whole_line(file, self.line, &self.inputs)
    }
}

#[derive(Default)]
struct Reader {
    /// Of the inputs and of the outputs.
    widths: [Option<usize>; 2],
    /// What the header counts: rows and states.
    stated: [Option<(usize, Place)>; 2],
    reset: Option<(String, Place)>,
    states: IndexSet<String, FxBuildHasher>,
    rows: Vec<Row>,
}

fn vectors(cube: &str) -> Vec<String> {
    cube.chars().fold(vec![String::new()], |starts, bit| {
        let bits = ['0', '1'].into_iter().filter(|each| bit == '-' || bit == *each);
        starts.iter().flat_map(|start| bits.clone().map(move |bit| format!("{start}{bit}"))).collect()
    })
}

impl Reader {
    fn directive(&mut self, name: &str, value: &str, line: &Line) -> Result<()> {
        let number = || value.parse().map_err(|_| line.error(format!("expected a number after `{name}`")));
        match name.to_lowercase().as_str() {
            ".i" => self.widths[0] = Some(number()?),
            ".o" => self.widths[1] = Some(number()?),
            ".p" => self.stated[0] = Some((number()?, line.place())),
            ".s" => self.stated[1] = Some((number()?, line.place())),
            ".r" => self.reset = Some((value.to_owned(), line.place())),
            _ => {}
        }
        Ok(())
    }

    fn row(&mut self, words: &[&str], line: &Line) -> Result<()> {
        let [inputs, state, next, outputs] = *words else {
            return Err(line.error("expected four fields: inputs, state, next state and outputs").into());
        };
        for ((bits, width), noun) in [inputs, outputs].iter().zip(&mut self.widths).zip(["input", "output"]) {
            let width = *width.get_or_insert(bits.len());
            if bits.len() != width || !bits.bytes().all(|bit| b"01-".contains(&bit)) {
                let expected = count(width, &format!("{noun} bit"));
                return Err(line.error(format!("expected {expected}, each 0, 1 or -, not `{bits}`")).into());
            }
        }
        let states = [state, next].map(|name| {
            (!matches!(name, "*" | "-")).then(|| self.states.insert_full(name.to_owned()).0 as u32)
        });
        self.rows.push(Row {
            inputs: inputs.to_owned(),
            states,
            outputs: outputs.to_owned(),
            line: line.number,
        });
        Ok(())
    }

    /// The states that a row's field stands for.
    fn spread(&self, state: Option<u32>) -> Range<u32> {
        state.map_or(0..self.states.len() as u32, |state| state..state + 1)
    }

    fn listed_size(&self) -> u64 {
        let sizes = self.rows.iter().map(|row| {
            let [sources, targets] = row.states.map(|state| self.spread(state).len() as u64);
            2u64.saturating_pow(row.inputs.matches('-').count() as u32).saturating_mul(sources * targets)
        });
        sizes.fold(0, u64::saturating_add)
    }

    fn transitions(&self, file: &str) -> Builder {
        let mut transitions = Vec::new();
        for row in &self.rows {
            let [sources, targets] = row.states.map(|state| self.spread(state));
            for input in vectors(&row.inputs) {
                let pairs =
                    sources.clone().flat_map(|source| targets.clone().map(move |target| (source, target)));
                transitions.extend(
                    pairs.map(|(source, target)| (input.clone(), source, target, &row.outputs, row.line)),
                );
            }
        }
        transitions.sort_unstable();
        transitions.dedup_by(|a, b| (&a.0, a.1, a.2, a.3) == (&b.0, b.1, b.2, b.3));
        let mut builder = Builder::new(file);
        builder.alphabet.has_cubes = self.rows.iter().any(|row| row.outputs.contains('-'));
        for (input, source, target, output, line) in transitions {
            let labels = [builder.label(Direction::Input, &input), builder.label(Direction::Output, output)];
            builder.mealy(source, labels, target, line, None);
        }
        builder
    }
}

fn read(mut lines: Lines) -> Result<Contents> {
    let (mut reader, mut has_ended, mut warnings) = (Reader::default(), false, Vec::new());
    while let Some(line) = lines.next_line()? {
        match &line.text.split('#').next().unwrap_or_default().split_whitespace().collect::<Vec<_>>()[..] {
            [] => {}
            [name, ..] if [".e", ".end", ".end_kiss"].contains(&name.to_lowercase().as_str()) => {
                has_ended = true
            }
            [".code" | ".latch_order", ..] => {}
            _ if has_ended => {
                let warning =
                    Diagnostic::warning("the machine has ended, so the rest of the file is passed over");
                warnings.push(warning.at(line.place()));
                break;
            }
            [name, rest @ ..] if name.starts_with('.') => {
                reader.directive(name, rest.first().unwrap_or(&""), &line)?
            }
            words => reader.row(words, &line)?,
        }
    }
    if reader.states.is_empty() {
        return Err(Diagnostic::error("the file has no transitions")
            .at(Place::whole_line(lines.name(), 1, ""))
            .into());
    }
    let initial = match reader.reset.clone() {
        None => 0,
        Some((name, place)) => reader.states.get_index_of(&name).ok_or_else(|| {
            let error = Diagnostic::error(format!("no row has the state `{name}`")).at(place);
            error.suggest(&name, reader.states.iter().map(String::as_str))
        })?,
    };
    let counts = reader.stated.iter().zip([(reader.rows.len(), "row"), (reader.states.len(), "state")]);
    warnings.extend(counts.filter_map(|(stated, (real, noun))| {
        let (stated, place) = stated.clone().filter(|(stated, _)| *stated != real)?;
        let message = format!("the header counts {}, but the file has {real}", count(stated, noun));
        Some(Diagnostic::warning(message).at(place))
    }));
    if reader.listed_size() > MAX_LISTED {
        let (text, places) = wide::translate(&reader, lines.name(), initial)?;
        return Ok(Contents::Translated(Translation { text, places, warnings, origin: None }));
    }
    let builder = reader.transitions(lines.name());
    Ok(Contents::Listed(Box::new(Imported {
        warnings,
        automaton: builder.finish(Names::Listed(reader.states.into_iter().collect()), initial as u32).into(),
        kind: "Mealy machine",
        undirected: None,
        aliases: Vec::new(),
    })))
}
