//! A DOT graph, reduced to what an automaton needs: nodes, edges, labels and a few looks, with their positions.

use std::borrow::Cow;
use std::ops::Range;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;
use sparring_model::diagnostic::Result;

use super::lexer::Text;
use super::{MAX_FILE, Source};

/// An index into [`Graph::texts`].
pub type TextId = u32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Record,
    /// A point, or nothing at all.
    Unframed,
    Other,
}

/// Where an edge has its arrowheads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arrow {
    Forward,
    Back,
    Both,
}

/// `None` where the file does not set one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attributes {
    pub label: Option<TextId>,
    pub xlabel: Option<TextId>,
    pub shape: Option<Shape>,
    pub arrow: Option<Arrow>,
    pub is_invisible: Option<bool>,
}

impl Attributes {
    pub fn or(self, other: Attributes) -> Attributes {
        Attributes {
            label: self.label.or(other.label),
            xlabel: self.xlabel.or(other.xlabel),
            shape: self.shape.or(other.shape),
            arrow: self.arrow.or(other.arrow),
            is_invisible: self.is_invisible.or(other.is_invisible),
        }
    }
}

/// Bytes of the file.
#[derive(Clone, Copy, Debug)]
pub struct Span(pub u32, pub u32);

impl From<Span> for Range<usize> {
    fn from(span: Span) -> Range<usize> {
        span.0 as usize..span.1 as usize
    }
}

#[derive(Debug)]
pub struct Node {
    pub attributes: Attributes,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub source: u32,
    pub target: u32,
    pub attributes: Attributes,
    pub span: Span,
    pub line: u32,
}

#[derive(Debug, Default)]
pub struct Graph<'a> {
    pub name: Cow<'a, str>,
    /// In the order of first mention.
    pub nodes: IndexMap<Cow<'a, str>, Node, FxBuildHasher>,
    pub edges: Vec<Edge>,
    /// Each label once, since many edges share few.
    pub texts: IndexSet<Text<'a>, FxBuildHasher>,
}

impl<'a> Graph<'a> {
    pub fn intern(&mut self, text: Text<'a>) -> TextId {
        self.texts.insert_full(text).0 as TextId
    }

    pub fn text(&self, id: TextId) -> &Text<'a> {
        &self.texts[id as usize]
    }

    pub fn name_of(&self, node: u32) -> &str {
        self.nodes.get_index(node as usize).map_or("", |(name, _)| name)
    }

    pub fn label_of(&self, node: u32) -> Option<&Text<'a>> {
        self.nodes[node as usize].attributes.label.map(|id| self.text(id))
    }

    /// Puts the names in place of `\N`, `\G`, `\T`, `\H` and `\E`. An edge without a `label` gets its `xlabel`.
    pub fn fill_in_names(&mut self, source: &Source) -> Result<()> {
        let has_escapes: Vec<bool> = self.texts.iter().map(|own| own.text.contains('\\')).collect();
        // A default label counts once for each node that has it.
        let mut room = MAX_FILE;
        let too_long = |span: Span| {
            source.error(&format!("the labels grow past the limit of {} MiB", MAX_FILE >> 20), span)
        };
        for at in 0..self.nodes.len() {
            let Node { attributes: Attributes { label: Some(id), .. }, span } = self.nodes[at] else {
                continue;
            };
            let names = [('N', self.name_of(at as u32)), ('G', &*self.name)];
            let text = filled(self.text(id), &names, &mut room).ok_or_else(|| too_long(span))?;
            if has_escapes[id as usize] {
                self.nodes[at].attributes.label = Some(self.intern(text));
            }
        }
        for at in 0..self.edges.len() {
            let Edge { source, target, attributes, span, .. } = self.edges[at];
            let is_empty = |id: TextId| attributes.xlabel.is_some() && self.text(id).text.is_empty();
            let mut label = attributes.label.filter(|id| !is_empty(*id)).or(attributes.xlabel);
            if let Some(id) = label.filter(|id| has_escapes[*id as usize]) {
                let [tail, head] = [source, target].map(|node| self.name_of(node));
                let names = [('T', tail), ('H', head), ('E', &format!("{tail}->{head}")), ('G', &self.name)];
                let text = filled(self.text(id), &names, &mut room).ok_or_else(|| too_long(span))?;
                label = Some(self.intern(text));
            }
            self.edges[at].attributes.label = label;
        }
        Ok(())
    }
}

/// `None` if the result has more bytes than are left in `room`.
fn filled<'a>(label: &Text, names: &[(char, &str)], room: &mut usize) -> Option<Text<'a>> {
    let (mut text, mut chars) = (String::new(), label.text.chars());
    while let Some(c) = chars.next().filter(|_| text.len() <= *room) {
        let escaped = (c == '\\').then(|| chars.next()).flatten();
        match names.iter().find(|(letter, _)| Some(*letter) == escaped) {
            Some((_, name)) => text.push_str(name),
            None => text.extend([c].into_iter().chain(escaped)),
        }
    }
    *room = room.checked_sub(text.len())?;
    Some(Text { text: text.into(), is_html: label.is_html })
}
