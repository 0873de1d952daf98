//! Models that differ from one model by a small fault.

mod automaton;
mod program;
mod values;

use std::io::{self, Write};
use std::sync::Arc;

use rand::SeedableRng;
use sparring_model::chooser::Random;
use sparring_model::diagnostic::Result;
use sparring_model::model::Model;

use crate::lang::{Machine, Program};
use crate::load::ModelFile;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    WrongOutput,
    WrongTarget,
    /// One transition leads to a copy of its target, and one transition of that copy is wrong.
    ExtraState,
    /// Two wrong targets at once. Only for automata.
    Double,
    /// The rest are only for `.spar` models.
    MissingOutput,
    ShiftedBoundary,
    LostUpdate,
}

impl Kind {
    pub const ALL: [Kind; 7] = [
        Kind::WrongOutput,
        Kind::WrongTarget,
        Kind::ExtraState,
        Kind::Double,
        Kind::MissingOutput,
        Kind::ShiftedBoundary,
        Kind::LostUpdate,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Kind::WrongOutput => "wrong-output",
            Kind::WrongTarget => "wrong-target",
            Kind::ExtraState => "extra-state",
            Kind::Double => "double",
            Kind::MissingOutput => "missing-output",
            Kind::ShiftedBoundary => "shifted-boundary",
            Kind::LostUpdate => "lost-update",
        }
    }

    pub fn applies_to(self, file: &ModelFile) -> bool {
        if matches!(file, ModelFile::Automaton(_)) { self <= Kind::Double } else { self != Kind::Double }
    }
}

pub struct Mutant {
    pub kind: Kind,
    pub description: String,
    form: Form,
}

enum Form {
    /// Built when it is needed, since there can be very many.
    Automaton(Arc<automaton::Rows>, automaton::Edit),
    Program(Arc<Program>),
}

impl Mutant {
    pub fn instantiate(&self, settings: &[(String, String)]) -> Result<Arc<dyn Model>> {
        Ok(match &self.form {
            Form::Automaton(rows, edit) => Arc::new(rows.apply(edit)),
            Form::Program(program) => Arc::new(Machine::new(program.clone(), settings)?),
        })
    }

    pub fn extension(&self) -> &'static str {
        if matches!(self.form, Form::Program(_)) { "spar" } else { "dot" }
    }

    /// As a model file, with a last line that says what has changed.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        match &self.form {
            Form::Automaton(rows, edit) => rows.write(edit, out)?,
            Form::Program(program) => writeln!(out, "{}", program.text().trim_end())?,
        }
        writeln!(out, "// Mutant: {}", self.description.replace(['\n', '\r'], " "))
    }
}

/// The mutants of one kind.
pub struct Sample {
    pub mutants: Vec<Mutant>,
    pub is_all: bool,
}

/// All mutants of each kind, or a random `most` of them.
pub fn draw(file: &ModelFile, kinds: &[Kind], most: usize, seed: u64) -> Result<Vec<Sample>> {
    let random = &mut Random::seed_from_u64(seed);
    Ok(match file {
        ModelFile::Automaton(imported) => {
            let rows = Arc::new(automaton::Rows::of(&imported.automaton));
            kinds.iter().map(|kind| automaton::draw(&rows, *kind, most, random)).collect()
        }
        ModelFile::Program(program) => {
            let source = program::Source::of(program)?;
            kinds.iter().map(|kind| source.draw(*kind, most, random)).collect()
        }
    })
}
