//! Writes the game arena of a model.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde::Serialize;
use sparring_engine::finite::Finite;
use sparring_engine::game::{Arena, Mark};
use sparring_engine::races::node_text;
use sparring_engine::suspension::{Node, Suspension};
use sparring_io::Result;
use sparring_model::Direction;
use sparring_model::automaton::{DELTA, Label};
use sparring_model::model::Model;

use crate::config::destination::Destination;
use crate::context::Context;
use crate::draw::{self, Diagram, Sketch};
use crate::findings::Written;

#[derive(Debug)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(
    feature = "cli",
    command(after_help = "Example:
  sparring arena popup.spar --assume concurrent | dot -Tsvg > arena.svg")
)]
pub struct Options {
    /// A finite model
    pub model: PathBuf,
    #[cfg_attr(feature = "cli", command(flatten))]
    pub out: Destination,
}

/// A node with its mark, or `None` for the sink.
type Vertex = Option<(Node, Mark)>;

/// The reachable part of an arena, with `stop` and the sink. Its moves are computed as they are written.
struct Export<'a> {
    finite: &'a Finite<'a>,
    arena: Arena<'a>,
    vertices: IndexSet<Vertex>,
}

#[derive(Serialize)]
struct State {
    id: usize,
    state: String,
    mark: u8,
    sink: bool,
    moves: Vec<Move>,
}

#[derive(Serialize)]
struct Move {
    tester: String,
    system: String,
    to: Vec<usize>,
}

pub fn run(options: &Options, context: &Context) -> Result<Written> {
    context.check_out(options.out.path(), [&options.model])?;
    let is_json = options.out.form(&[("dot", false), ("gv", false), ("json", true)])?.unwrap_or(context.json);
    with_export(&options.model, context, |export| {
        context.emit(options.out.path(), |out| {
            if is_json {
                export.json(out)
            } else {
                draw::text::dot_with(&export.nodes(), export.edges(), out)
            }
        })
    })?;
    Ok(Written { file: options.out.name() })
}

pub fn diagram(model: &Path, context: &Context) -> Result<Diagram> {
    with_export(model, context, |export| Ok(Diagram { edges: export.edges().collect(), ..export.nodes() }))
}

fn with_export<T>(model: &Path, context: &Context, then: impl FnOnce(&Export) -> Result<T>) -> Result<T> {
    let model = context.load(model)?;
    let finite = Finite::exact(&*model, context.limits())?;
    let suspension = Suspension::complete(&finite.automaton, context.limits().states)?;
    let arena = Arena::new(&suspension, context.assumption());
    let mut export = Export { finite: &finite, arena, vertices: IndexSet::from([Some((0, Mark::Input))]) };
    let mut next = 0;
    while let Some(&vertex) = export.vertices.get_index(next) {
        let targets: Vec<Vertex> =
            export.moves(vertex).into_iter().flat_map(|(.., targets)| targets).collect();
        export.vertices.extend(targets);
        next += 1;
    }
    then(&export)
}

impl Export<'_> {
    /// For each pair of proposals, the states that it can lead to.
    fn moves(&self, vertex: Vertex) -> Vec<(String, String, Vec<Vertex>)> {
        let (automaton, suspension) = (&self.finite.automaton, self.arena.suspension);
        let stop = |output: Label| ("stop".to_owned(), automaton.label_text(output), vec![None]);
        let Some((node, _)) = vertex else {
            return automaton
                .alphabet()
                .directed(Direction::Output)
                .map(|(id, _)| id)
                .chain([DELTA])
                .map(stop)
                .collect();
        };
        let mut moves = Vec::new();
        for input in self.arena.choices(node) {
            let proposal = input.map_or("θ".to_owned(), |input| automaton.label_text(input.label));
            moves.extend(suspension.outputs(node).iter().map(|output| {
                let rounds = self.arena.moves(input, *output).into_iter().flatten();
                (
                    proposal.clone(),
                    automaton.label_text(output.label),
                    rounds.map(|round| Some((round.target, round.mark))).collect(),
                )
            }));
        }
        moves.extend(suspension.outputs(node).iter().map(|output| stop(output.label)));
        moves
    }

    fn name(&self, vertex: Vertex) -> (String, u8) {
        vertex.map_or(("⊥".to_owned(), 1), |(node, mark)| {
            (node_text(self.finite, self.arena.suspension, node), mark as u8)
        })
    }

    fn id(&self, vertex: &Vertex) -> usize {
        self.vertices.get_index_of(vertex).expect("every target has been visited")
    }

    fn json(&self, out: &mut dyn Write) -> io::Result<()> {
        write!(out, r#"{{"assume":"{}","initial":0,"states":["#, self.arena.assumption)?;
        for (id, vertex) in self.vertices.iter().enumerate() {
            let moves = self.moves(*vertex).into_iter().map(|(tester, system, targets)| Move {
                tester,
                system,
                to: targets.iter().map(|target| self.id(target)).collect(),
            });
            let (state, mark) = self.name(*vertex);
            writeln!(out, "{}", if id == 0 { "" } else { "," })?;
            serde_json::to_writer(
                &mut *out,
                &State { id, state, mark, sink: vertex.is_none(), moves: moves.collect() },
            )?;
        }
        writeln!(out, "\n]}}")
    }

    /// The diagram without its edges.
    fn nodes(&self) -> Diagram {
        let mut sketch = Sketch::default();
        for (id, vertex) in self.vertices.iter().enumerate() {
            let (name, mark) = self.name(*vertex);
            sketch.add(draw::Node {
                start: (id == 0).then(String::new),
                ..draw::Node::named(format!("{name}, {mark}"))
            });
        }
        sketch.finish(self.arena.assumption.name())
    }

    fn edges(&self) -> impl Iterator<Item = draw::Edge> {
        self.vertices.iter().enumerate().flat_map(|(id, vertex)| {
            let mut sketch = Sketch::default();
            for (tester, system, targets) in self.moves(*vertex) {
                for target in targets {
                    sketch.link(id, self.id(&target), format!("{tester}, {system}"), target.is_none());
                }
            }
            sketch.finish("").edges
        })
    }
}
