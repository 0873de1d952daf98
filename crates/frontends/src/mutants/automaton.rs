//! Mutants of an automaton, as edits of its list of transitions.

use std::io::{self, Write};
use std::sync::Arc;

use indexmap::IndexSet;
use rand::Rng;
use rand::seq::IndexedRandom;
use sparring_model::action::Direction;
use sparring_model::automaton::{Automaton, Builder, DELTA, Label, Names};
use sparring_model::chooser::Random;
use sparring_model::model::Model;
use sparring_model::{Structure, cube};

use super::{Form, Kind, Mutant, Sample};
use crate::formats::dot;

#[derive(Clone, Copy)]
struct Row {
    source: u32,
    /// Of a Mealy machine, whose output is then the label.
    input: Option<Label>,
    label: Label,
    target: u32,
    probability: Option<f64>,
}

/// Sorted by source.
pub struct Rows {
    automaton: Arc<Automaton>,
    rows: Vec<Row>,
    outputs: Vec<Label>,
}

/// Each names a row by its index.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Change {
    Output(usize, Label),
    Target(usize, u32),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Edit {
    /// The row that leads to a copy of its target. The changes then apply to the copy.
    detour: Option<usize>,
    changes: Vec<Change>,
}

impl Change {
    fn row(self) -> usize {
        let (Change::Output(row, _) | Change::Target(row, _)) = self;
        row
    }
}

impl Rows {
    pub fn of(automaton: &Arc<Automaton>) -> Rows {
        let edges = |state: u32| automaton.range(state).zip(automaton.edges(state));
        let mut rows = Vec::new();
        for source in 0..automaton.state_count() as u32 {
            let row = |input, (index, edge): (usize, &sparring_model::automaton::Edge)| Row {
                source,
                input,
                label: edge.label,
                target: edge.target,
                probability: automaton.step(index).probability,
            };
            for first in edges(source) {
                match automaton.is_mealy() {
                    true => rows.extend(edges(first.1.target).map(|answer| row(Some(first.1.label), answer))),
                    false => rows.push(row(None, first)),
                }
            }
        }
        let outputs = automaton.alphabet().directed(Direction::Output).map(|(id, _)| id).collect();
        Rows { automaton: automaton.clone(), rows, outputs }
    }

    fn leaving(&self, state: u32) -> std::ops::Range<usize> {
        self.rows.partition_point(|row| row.source < state)
            ..self.rows.partition_point(|row| row.source <= state)
    }

    /// The names of the states, and the rows.
    fn edited(&self, edit: &Edit) -> (Vec<String>, Vec<Row>) {
        let states = self.automaton.state_count() as u32;
        let mut names: Vec<String> = (0..states).map(|state| self.automaton.location_name(state)).collect();
        let (mut rows, mut shift) = (self.rows.clone(), 0);
        if let Some(detour) = edit.detour {
            let copied = std::mem::replace(&mut rows[detour].target, states);
            let fresh =
                (1..).map(|n| format!("{}_{n}", names[copied as usize])).find(|name| !names.contains(name));
            names.extend(fresh);
            shift = rows.len() - self.leaving(copied).start;
            rows.extend(self.rows[self.leaving(copied)].iter().map(|row| Row { source: states, ..*row }));
        }
        for change in &edit.changes {
            match *change {
                Change::Output(row, label) => rows[row + shift].label = label,
                Change::Target(row, target) => rows[row + shift].target = target,
            }
        }
        (names, rows)
    }

    /// As DOT.
    pub fn write(&self, edit: &Edit, out: &mut dyn Write) -> io::Result<()> {
        let ((names, rows), automaton) = (self.edited(edit), &self.automaton);
        let quoted = |state: u32| format!("\"{}\"", names[state as usize].replace('"', "\\\""));
        let name = |label: Label| &automaton.alphabet().signature(label).name;
        if !automaton.is_mealy() {
            writeln!(out, "{}", dot::ONE_ACTION)?;
        }
        writeln!(out, "digraph mutant {{\n  __start0 -> {};", quoted(automaton.initial().location))?;
        for row in rows {
            let chance = row.probability.map(|chance| format!(":{chance:?}")).unwrap_or_default();
            let label = row.input.map_or_else(
                || automaton.label_text(row.label),
                |input| format!("{} / {}{chance}", name(input), name(row.label)),
            );
            writeln!(
                out,
                "  {} -> {} [label={}];",
                quoted(row.source),
                quoted(row.target),
                dot::attribute(&label)
            )?;
        }
        writeln!(out, "}}")
    }

    pub fn apply(&self, edit: &Edit) -> Automaton {
        let ((names, rows), mut builder) = (self.edited(edit), Builder::new("mutant"));
        builder.alphabet = self.automaton.alphabet().clone();
        for Row { source, input, label, target, probability } in rows {
            match input {
                Some(input) => builder.mealy(source, [input, label], target, 0, probability),
                None => builder.edge(source, label, target, 0),
            }
        }
        builder.finish(Names::Listed(names), self.automaton.initial().location)
    }

    fn describe(&self, edit: &Edit) -> String {
        let name = |state: u32| self.automaton.location_name(state);
        let text = |row: &Row| {
            row.input
                .iter()
                .chain([&row.label])
                .map(|label| self.automaton.label_text(*label))
                .collect::<Vec<_>>()
                .join(" ")
        };
        let changes = edit.changes.iter().map(|change| {
            let row = &self.rows[change.row()];
            let place =
                if edit.detour.is_some() { "there".to_owned() } else { format!("in {}", name(row.source)) };
            match *change {
                Change::Output(_, label) => {
                    format!("{place}, {} gives {}", text(row), self.automaton.label_text(label))
                }
                Change::Target(_, target) => {
                    format!("{place}, {} leads to {}, not {}", text(row), name(target), name(row.target))
                }
            }
        });
        let detour = edit.detour.map(|row| &self.rows[row]);
        let detour = detour.map(|row| {
            format!("in {}, {} leads to a copy of {}", name(row.source), text(row), name(row.target))
        });
        detour.into_iter().chain(changes).collect::<Vec<_>>().join("; ")
    }

    /// The ways to change a row are numbered: first the outputs, then the targets.
    fn ways(&self, kind: Kind) -> std::ops::Range<usize> {
        let outputs = self.outputs.len();
        match kind {
            Kind::WrongOutput => 0..outputs,
            Kind::ExtraState => 0..outputs + self.automaton.state_count(),
            _ => outputs..outputs + self.automaton.state_count(),
        }
    }

    /// Whether the row, or another branch of its input, has that output already.
    fn allows(&self, row: &Row, output: Label) -> bool {
        let alphabet = self.automaton.alphabet();
        let covers = |own: Label| {
            alphabet.has_cubes
                && cube::covers(&alphabet.signature(own).name, &alphabet.signature(output).name)
        };
        let mut branches = self.rows[self.leaving(row.source)]
            .iter()
            .filter(|other| row.input.is_some() && other.input == row.input);
        row.label == output || branches.any(|other| other.label == output || covers(other.label))
    }

    /// `None` if that changes nothing, or does not apply.
    fn change(&self, index: usize, way: usize) -> Option<Change> {
        let row = &self.rows[index];
        match self.outputs.get(way) {
            Some(label) => (!self.allows(row, *label)
                && self.automaton.direction(row.label) == Some(Direction::Output))
            .then_some(Change::Output(index, *label)),
            None => Some((way - self.outputs.len()) as u32)
                .filter(|target| *target != row.target && row.label != DELTA)
                .map(|target| Change::Target(index, target)),
        }
    }

    /// The rows that a further change may concern, after the first row of an edit.
    fn seconds(&self, kind: Kind, first: usize) -> std::ops::Range<usize> {
        if kind == Kind::ExtraState { self.leaving(self.rows[first].target) } else { first..first + 1 }
    }

    fn edit(&self, kind: Kind, first: usize, second: usize, way: usize) -> Option<Edit> {
        Some(Edit {
            detour: (kind == Kind::ExtraState).then_some(first),
            changes: vec![self.change(second, way)?],
        })
    }

    fn random_edit(&self, kind: Kind, random: &mut Random) -> Option<Edit> {
        if kind == Kind::Double {
            let [a, b] =
                [(); 2].map(|()| self.random_edit(Kind::WrongTarget, random).map(|edit| edit.changes[0]));
            let (a, b) = a.zip(b).filter(|(a, b)| a.row() != b.row())?;
            return Some(Edit {
                detour: None,
                changes: if a.row() < b.row() { vec![a, b] } else { vec![b, a] },
            });
        }
        let mut pick =
            |range: std::ops::Range<usize>| (!range.is_empty()).then(|| random.random_range(range));
        let first = pick(0..self.rows.len())?;
        self.edit(kind, first, pick(self.seconds(kind, first))?, pick(self.ways(kind))?)
    }
}

pub fn draw(rows: &Arc<Rows>, kind: Kind, most: usize, random: &mut Random) -> Sample {
    let pairs = || {
        (0..rows.rows.len()).flat_map(|first| rows.seconds(kind, first).map(move |second| (first, second)))
    };
    let plenty = most.saturating_mul(8).saturating_add(1_000);
    let places = (0..rows.rows.len()).map(|first| rows.seconds(kind, first).len()).sum::<usize>();
    let (edits, is_all): (Vec<Edit>, bool) =
        if kind != Kind::Double && places.saturating_mul(rows.ways(kind).len()) <= plenty {
            let all: Vec<Edit> = pairs()
                .flat_map(|(first, second)| {
                    rows.ways(kind).filter_map(move |way| rows.edit(kind, first, second, way))
                })
                .collect();
            if all.len() <= most {
                (all, true)
            } else {
                (all.choose_multiple(random, most).cloned().collect(), false)
            }
        } else {
            let mut drawn = IndexSet::new();
            for _ in 0..plenty {
                drawn.extend(rows.random_edit(kind, random).filter(|_| drawn.len() < most));
            }
            (drawn.into_iter().collect(), false)
        };
    let mutant = |edit: Edit| Mutant {
        kind,
        description: rows.describe(&edit),
        form: Form::Automaton(rows.clone(), edit),
    };
    Sample { mutants: edits.into_iter().map(mutant).collect(), is_all }
}
