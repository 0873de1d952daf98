//! Tells the states and transitions of a graph from what only marks the start or serves the layout.

use smallvec::SmallVec;
use sparring_model::diagnostic::Result;

use super::Source;
use super::graph::{Arrow, Edge, Graph, Shape, Span, TextId};
use super::label::{self, Fields, Label};

/// What people call a start marker, or write on its arrow.
const START_WORDS: [&str; 6] = ["start", "init", "initial", "entry", "begin", "reset"];

/// A label that edges have.
pub struct Caption {
    pub labels: SmallVec<[Label; 1]>,
    /// How many transitions have it, and the first of them.
    pub uses: usize,
    pub span: Span,
}

pub struct Drawing<'a> {
    /// Its edges are now those that stand for transitions, each the way it is drawn and with a label.
    pub graph: Graph<'a>,
    /// By text.
    captions: Vec<Option<Caption>>,
    /// By node.
    pub states: Vec<Option<u32>>,
    pub initial: u32,
}

/// The edges at a node.
#[derive(Clone, Copy, Default)]
struct Degree {
    incoming: u32,
    outgoing: u32,
    /// Of the outgoing ones, those whose label is more than a word for "start".
    labelled: u32,
    unlabelled: u32,
    /// Where the states are drawn without a frame too, its lack says nothing.
    has_framed_target: bool,
}

impl<'a> Drawing<'a> {
    pub fn of(mut graph: Graph<'a>, source: &mut Source) -> Result<Drawing<'a>> {
        turn_arrows(&mut graph.edges, source);
        let mut captions = Vec::from_iter(graph.texts.iter().map(|_| None));
        for edge in &mut graph.edges {
            edge.attributes.label = edge.attributes.label.filter(|id| {
                let caption = captions[*id as usize].get_or_insert_with(|| Caption {
                    labels: label::transitions(&graph.texts[*id as usize]),
                    uses: 0,
                    span: edge.span,
                });
                !caption.labels.is_empty()
            });
        }
        let mut drawing = Drawing { graph, captions, states: Vec::new(), initial: 0 };
        drawing.number_states();
        if drawing.states.iter().all(Option::is_none) {
            return Err(source.error("the graph has no states", 0..1).into());
        }
        let marked = drawing.keep_transitions(source)?;
        let initial = marked.unwrap_or_else(|| drawing.guess_start(source));
        drawing.initial = drawing.state(initial);
        Ok(drawing)
    }

    pub fn state(&self, node: u32) -> u32 {
        self.states[node as usize].unwrap_or_default()
    }

    pub fn captions(&self) -> impl Iterator<Item = (TextId, &Caption)> {
        (0..).zip(&self.captions).filter_map(|(id, own)| Some((id, own.as_ref().filter(|own| own.uses > 0)?)))
    }

    pub fn labels(&self) -> impl Iterator<Item = (&Label, &Caption)> {
        self.captions().flat_map(|(_, caption)| caption.labels.iter().map(move |label| (label, caption)))
    }

    pub fn labels_of(&self, edge: &Edge) -> &[Label] {
        let caption = edge.attributes.label.and_then(|id| self.captions[id as usize].as_ref());
        caption.map_or(&[], |caption| &caption.labels)
    }

    pub fn is_record(&self, node: u32) -> bool {
        self.graph.nodes[node as usize].attributes.shape == Some(Shape::Record)
    }

    pub fn fields(&self, node: u32) -> Option<Fields> {
        label::fields(self.graph.label_of(node)?, self.is_record(node))
    }

    /// The nodes that transitions lead to, each once.
    pub fn targets(&self) -> Vec<u32> {
        let mut is_target = vec![false; self.states.len()];
        self.graph.edges.iter().for_each(|edge| is_target[edge.target as usize] = true);
        (0..).zip(is_target).filter_map(|(node, is_target)| is_target.then_some(node)).collect()
    }

    fn degrees(&self) -> Vec<Degree> {
        let mut degrees = vec![Degree::default(); self.graph.nodes.len()];
        for edge in self.graph.edges.iter().filter(|edge| !is_layout(edge)) {
            degrees[edge.target as usize].incoming += 1;
            let own = &mut degrees[edge.source as usize];
            own.outgoing += 1;
            own.has_framed_target |=
                self.graph.nodes[edge.target as usize].attributes.shape != Some(Shape::Unframed);
            match self.labels_of(edge) {
                [] => own.unlabelled += 1,
                [only] if is_start_word(&only.text) => {}
                _ => own.labelled += 1,
            }
        }
        degrees
    }

    fn number_states(&mut self) {
        let is_state = |(node, degree): (u32, Degree)| {
            let (name, look) = (self.graph.name_of(node), self.graph.nodes[node as usize].attributes);
            let is_hidden = look.is_invisible == Some(true);
            let is_unframed = is_hidden || look.shape == Some(Shape::Unframed);
            // pydot leaves a node called `\n` in a file that it has read and written again.
            let is_nameless = name.trim().is_empty() || name == "\\n";
            let is_blank = || self.graph.label_of(node).is_some_and(|text| label::plain(text).is_empty());
            match degree {
                _ if name.starts_with("__start") => false,
                Degree { incoming: 1.., .. } | Degree { labelled: 1.., .. } => true,
                Degree { outgoing: 0, .. } => !(is_hidden || is_nameless || is_unframed && is_blank()),
                Degree { unlabelled: 0, .. } => !(is_unframed && degree.has_framed_target),
                _ => !(is_unframed || is_nameless || is_blank() || is_start_word(name)),
            }
        };
        let mut numbers = 0..;
        let states = (0..).zip(self.degrees()).map(|own| is_state(own).then(|| numbers.next()).flatten());
        self.states = states.collect();
    }

    /// Drops the other edges, and gives the node that a start marker points at.
    fn keep_transitions(&mut self, source: &mut Source) -> Result<Option<u32>> {
        let mut initial = None;
        for edge in &self.graph.edges {
            let [from, to] = [edge.source, edge.target].map(|node| self.states[node as usize]);
            let caption = edge.attributes.label.and_then(|id| self.captions[id as usize].as_mut());
            if is_layout(edge) && (to.is_none() || !self.graph.name_of(edge.source).starts_with("__start")) {
                continue;
            } else if to.is_none() {
                return Err(source.error("an edge leads into the start marker", edge.span).into());
            } else if from.is_none() {
                if *initial.get_or_insert(edge.target) != edge.target {
                    return Err(source.error("a second initial state", edge.span).into());
                }
            } else if let Some(caption) = caption {
                caption.span = if caption.uses == 0 { edge.span } else { caption.span };
                caption.uses += 1;
                if edge.attributes.is_invisible == Some(true) {
                    let help = "if it only serves the layout, take its label away";
                    source.warn("this edge is invisible, but is read as a transition", edge.span, help);
                }
            } else {
                let help = "label it `tau` for an internal step, or draw it from `__start0` to mark the initial state";
                return Err(source.error("this edge has no label", edge.span).help(help).into());
            }
        }
        self.graph.edges.retain(|edge| !is_layout(edge) && self.states[edge.source as usize].is_some());
        Ok(initial)
    }

    /// The first state mentioned. If that has no way out, one that no edge enters, or else the first with a way out.
    fn guess_start(&self, source: &mut Source) -> u32 {
        let (mut is_entered, mut is_left) = (vec![false; self.states.len()], vec![false; self.states.len()]);
        for edge in self.graph.edges.iter().filter(|edge| edge.source != edge.target) {
            (is_left[edge.source as usize], is_entered[edge.target as usize]) = (true, true);
        }
        let nodes = || (0..self.states.len()).filter(|node| self.states[*node].is_some());
        let first = nodes().next().unwrap_or_default();
        let has_edge = self.graph.edges.iter().any(|edge| edge.source as usize == first);
        let node = Some(first)
            .filter(|_| has_edge)
            .or_else(|| nodes().find(|node| is_left[*node] && !is_entered[*node]))
            .or(self.graph.edges.first().map(|edge| edge.source as usize))
            .unwrap_or(first);
        if nodes().count() > 1 {
            let name = self.graph.name_of(node as u32);
            let message = format!("nothing marks the initial state, so it is taken to be `{name}`");
            source.warn(
                &message,
                self.graph.nodes[node].span,
                &format!("add the edge `__start0 -> {name:?}`"),
            );
        }
        node as u32
    }
}

fn is_start_word(text: &str) -> bool {
    START_WORDS.iter().any(|word| text.trim_matches('_').eq_ignore_ascii_case(word))
}

fn is_layout(edge: &Edge) -> bool {
    edge.attributes.is_invisible == Some(true) && edge.attributes.label.is_none()
}

fn turn_arrows(edges: &mut Vec<Edge>, source: &mut Source) {
    for at in 0..edges.len() {
        let edge = edges[at];
        let turned = Edge { source: edge.target, target: edge.source, ..edge };
        match edge.attributes.arrow {
            None | Some(Arrow::Forward) => continue,
            _ if edge.source == edge.target || is_layout(&edge) => continue,
            Some(Arrow::Back) => edges[at] = turned,
            Some(Arrow::Both) => edges.push(turned),
        }
        let help = "write each transition from its source to its target, without `dir`";
        source.warn("this edge is read the way that `dir` draws its arrows", edge.span, help);
    }
}
