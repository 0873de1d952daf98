//! The grammar of DOT, with Graphviz's rules for defaults, subgraphs, `strict` and `key`.

use std::borrow::Cow;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use sparring_model::diagnostic::Result;

use super::graph::{Arrow, Attributes, Edge, Graph, Node, Shape, Span, TextId};
use super::lexer::Lexer;
use super::{MAX_EDGES, Source};

const MAX_NESTING: usize = 64;

type Nodes = SmallVec<[u32; 4]>;

#[derive(Clone, Copy, Default)]
struct Defaults {
    node: Attributes,
    edge: Attributes,
}

#[derive(Default)]
struct Subgraph {
    /// Those that it sets itself. One with a name has them again when it is reopened.
    defaults: Defaults,
    nodes: BTreeSet<u32>,
    is_named: bool,
}

/// One end of an edge.
enum End {
    Nodes(Nodes),
    Subgraph(usize),
}

struct Parser<'a, 's> {
    lexer: Lexer<'a, 's>,
    graph: Graph<'a>,
    is_strict: bool,
    /// The first is the graph itself, whose nodes are not listed.
    subgraphs: Vec<Subgraph>,
    /// By the enclosing subgraph and the name.
    named: FxHashMap<(usize, Cow<'a, str>), usize>,
    /// The subgraphs around the position, outermost first, and the defaults in force there.
    open: Vec<usize>,
    defaults: Defaults,
    /// The edges that a later statement can mean again, by their ends and their `key`.
    identified: FxHashMap<(u32, u32, Option<TextId>), usize>,
    /// A position and its line, so that lines are counted once.
    counted: (usize, u32),
}

pub fn parse<'a>(source: &mut Source<'a>) -> Result<Graph<'a>> {
    let mut lexer = Lexer { source, at: 0 };
    let is_strict = lexer.keyword("strict");
    if !lexer.keyword("digraph") {
        let message = if lexer.rest().is_empty() { "the file holds no graph" } else { "expected `digraph`" };
        return Err(lexer.error(message).help("an automaton is a directed graph").into());
    }
    let name = lexer.identifier()?.map(|name| name.text).unwrap_or_default();
    let mut parser = Parser {
        lexer,
        graph: Graph { name, ..Graph::default() },
        is_strict,
        subgraphs: vec![Subgraph::default()],
        named: FxHashMap::default(),
        open: Vec::new(),
        defaults: Defaults::default(),
        identified: FxHashMap::default(),
        counted: (0, 1),
    };
    parser.body(0)?;
    parser.tail()?;
    parser.graph.fill_in_names(parser.lexer.source)?;
    Ok(parser.graph)
}

impl Parser<'_, '_> {
    /// Text after the graph is passed over, unless it may hold transitions.
    fn tail(&mut self) -> Result<()> {
        self.lexer.eat(";");
        let (rest, at) = (self.lexer.rest(), self.lexer.at);
        let source = &mut *self.lexer.source;
        let has_edges = rest.find("->").is_some_and(|arrow| rest[arrow..].contains('}'));
        if let Some(start) = rest.to_ascii_lowercase().find("digraph").filter(|_| has_edges) {
            let error = source.error("the file holds a second graph", at + start..at + start + 7);
            return Err(error.help("keep only the one that is the model").into());
        } else if has_edges && rest.trim_end().ends_with('}') {
            let error = source.error("these edges stand after the end of the graph", at..source.text.len());
            return Err(error.help("there is one `}` too many before them").into());
        } else if !rest.is_empty() {
            let help = "delete it, or make it a comment";
            source.warn("the text after the graph is passed over", at..source.text.len(), help);
        }
        Ok(())
    }

    /// `{ statements }`.
    fn body(&mut self, subgraph: usize) -> Result<()> {
        if self.open.len() > MAX_NESTING {
            let message = format!("subgraphs nest deeper than the limit of {MAX_NESTING}");
            return Err(self.lexer.error(&message).into());
        } else if !self.lexer.eat("{") {
            return Err(self.lexer.error("expected `{`").into());
        }
        let outer = self.defaults;
        self.open.push(subgraph);
        loop {
            let own = self.subgraphs[subgraph].defaults;
            self.defaults = Defaults { node: own.node.or(outer.node), edge: own.edge.or(outer.edge) };
            while self.lexer.eat(";") || self.lexer.eat(",") {}
            if self.lexer.eat("}") {
                break;
            } else if self.lexer.keyword("node") {
                self.subgraphs[subgraph].defaults.node = self.defaults_given()?.or(own.node);
            } else if self.lexer.keyword("edge") {
                self.subgraphs[subgraph].defaults.edge = self.defaults_given()?.or(own.edge);
            } else if self.lexer.keyword("graph") {
                self.defaults_given()?;
            } else {
                let earlier = self.subgraphs.len();
                self.statement()?;
                // Nothing can refer to an anonymous subgraph after its statement.
                while self.subgraphs.len() > earlier && self.subgraphs.pop_if(|own| !own.is_named).is_some() {
                }
            }
        }
        self.open.pop();
        self.defaults = outer;
        Ok(())
    }

    /// What follows `node`, `edge` or `graph`. Graphviz takes a `name =` there, and ignores it.
    fn defaults_given(&mut self) -> Result<Attributes> {
        let has_name = self.lexer.identifier()?.is_some();
        if has_name && !self.lexer.eat("=") || !self.lexer.rest().starts_with('[') {
            let help = "a state called `node`, `edge` or `graph` needs quotes";
            return Err(self.lexer.error("expected `[`").help(help).into());
        }
        Ok(self.attributes()?.0)
    }

    /// Any number of `[name=value, …]`, and the `key` among them.
    fn attributes(&mut self) -> Result<(Attributes, Option<TextId>)> {
        let (mut own, mut key) = (Attributes::default(), None);
        while self.lexer.eat("[") {
            while !self.lexer.eat("]") {
                let start = self.lexer.at;
                let name = self.lexer.required("an attribute or `]`")?;
                if self.lexer.eat("=") {
                    let value = self.lexer.required("a value; put quotes around one with punctuation")?;
                    match (&*name.text, &*value.text) {
                        ("label", _) => own.label = Some(self.graph.intern(value)),
                        ("xlabel", _) => own.xlabel = Some(self.graph.intern(value)),
                        ("key", _) => key = Some(self.graph.intern(value)),
                        ("shape", "record" | "Mrecord") => own.shape = Some(Shape::Record),
                        ("shape", "point" | "none" | "plain" | "plaintext") => {
                            own.shape = Some(Shape::Unframed)
                        }
                        ("shape", _) => own.shape = Some(Shape::Other),
                        ("dir", "back") => own.arrow = Some(Arrow::Back),
                        ("dir", "both") => own.arrow = Some(Arrow::Both),
                        ("dir", _) => own.arrow = Some(Arrow::Forward),
                        ("style", style) => own.is_invisible = Some(style.contains("invis")),
                        _ => {}
                    }
                } else {
                    let help = "if it belongs to the value before it, put quotes around both";
                    let span = start..start + name.text.len();
                    self.lexer.source.warn("this attribute has no value, and is passed over", span, help);
                }
                let _ = self.lexer.eat(",") || self.lexer.eat(";");
            }
        }
        Ok((own, key))
    }

    /// Nodes, a subgraph, a chain of edges between such, or `name = value`.
    fn statement(&mut self) -> Result<()> {
        let start = self.lexer.at;
        let breaks = memchr::memchr_iter(b'\n', &self.lexer.source.text.as_bytes()[self.counted.0..start]);
        let line = self.counted.1 + breaks.count() as u32;
        self.counted = (start, line);
        let mut ends: SmallVec<[End; 2]> = smallvec![self.end(true)?];
        while self.lexer.eat("->") {
            ends.push(self.end(false)?);
        }
        if self.lexer.rest().starts_with("--") {
            return Err(self.lexer.error("an automaton's edges are directed; write `->`").into());
        }
        let (given, key) = self.attributes()?;
        let span = Span(start as u32, self.lexer.at as u32);
        if let [End::Nodes(nodes)] = &ends[..] {
            for node in nodes {
                let node = &mut self.graph.nodes[*node as usize];
                node.attributes = given.or(node.attributes);
                node.span = if given.label.is_some() { span } else { node.span };
            }
        }
        for pair in ends.windows(2) {
            let [sources, targets] = [&pair[0], &pair[1]].map(|end| match end {
                End::Nodes(nodes) => Nodes::from_slice(nodes),
                End::Subgraph(index) => self.subgraphs[*index].nodes.iter().copied().collect(),
            });
            if self.graph.edges.len() + sources.len() * targets.len() > MAX_EDGES {
                return Err(self.lexer.source.too_many_edges(span).into());
            }
            for &source in &sources {
                for &target in &targets {
                    self.add(Edge { source, target, attributes: given, span, line }, key);
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, edge: Edge, key: Option<TextId>) {
        let fresh = self.graph.edges.len();
        let index = match (self.is_strict, key) {
            (false, None) => fresh,
            (true, _) => *self.identified.entry((edge.source, edge.target, None)).or_insert(fresh),
            (false, key) => *self.identified.entry((edge.source, edge.target, key)).or_insert(fresh),
        };
        let Some(earlier) = self.graph.edges.get_mut(index) else {
            return self
                .graph
                .edges
                .push(Edge { attributes: edge.attributes.or(self.defaults.edge), ..edge });
        };
        let attributes = edge.attributes.or(earlier.attributes);
        if earlier.attributes.label.is_some() && earlier.attributes.label != attributes.label {
            let help = match self.is_strict {
                true => "delete `strict` to keep both",
                false => "give them different keys to keep both",
            };
            self.lexer.source.warn(
                "this edge replaces an earlier one between the same nodes",
                edge.span,
                help,
            );
        }
        *earlier = Edge { attributes, ..edge };
    }

    /// Only the first of a statement may be `name = value`, which gives no nodes.
    fn end(&mut self, is_first: bool) -> Result<End> {
        let has_keyword = self.lexer.keyword("subgraph");
        if has_keyword || self.lexer.rest().starts_with('{') {
            let (outer, fresh) = (self.open[self.open.len() - 1], self.subgraphs.len());
            let name = if has_keyword { self.lexer.identifier()? } else { None };
            let is_named = name.is_some();
            let index = name.map_or(fresh, |name| *self.named.entry((outer, name.text)).or_insert(fresh));
            self.subgraphs.extend((index == fresh).then(|| Subgraph { is_named, ..Subgraph::default() }));
            self.body(index)?;
            return Ok(End::Subgraph(index));
        }
        let mut nodes = Nodes::new();
        loop {
            let what = if self.lexer.rest().is_empty() { "`}` before the end of the file" } else { "a node" };
            let start = self.lexer.at;
            let name = self.lexer.required(what)?;
            let span = Span(start as u32, self.lexer.at as u32);
            if is_first && self.lexer.eat("=") {
                self.lexer.required("a value")?;
                return Ok(End::Nodes(nodes));
            }
            while self.lexer.eat(":") {
                self.lexer.required("a port")?;
            }
            let entry = self.graph.nodes.entry(name.text);
            let node = entry.index() as u32;
            entry.or_insert(Node { attributes: self.defaults.node, span });
            for subgraph in &self.open[1..] {
                self.subgraphs[*subgraph].nodes.insert(node);
            }
            nodes.push(node);
            if !self.lexer.eat(",") || self.ends_statement() {
                return Ok(End::Nodes(nodes));
            }
        }
    }

    /// Graphviz takes no comma in place of a semicolon, but before these it can mean nothing else.
    fn ends_statement(&mut self) -> bool {
        self.lexer.rest().starts_with(['{', '}', ';'])
            || ["node", "edge", "graph", "subgraph"].iter().any(|word| self.lexer.is_keyword(word))
    }
}
