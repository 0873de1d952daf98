//! GraphML as yEd saves it. All that GraphWalker needs is in the labels.

use roxmltree::{Document, Node};
use rustc_hash::FxHashMap;
use serde_json::{Map, Value as Json};
use sparring_model::diagnostic::{Diagnostic, Result};

use super::label::{self, Label};
use super::{Diagram, Edge, Element, File, Graph, Script, Vertex};

#[derive(Clone, Copy)]
enum End {
    Start,
    Vertex(usize),
    Note,
    Group,
}

struct Reader<'a> {
    file: &'a File<'a>,
    model: usize,
    /// The names of the keys of `<data>`, by id.
    keys: FxHashMap<&'a str, &'a str>,
}

fn is(node: &Node, tag: &str) -> bool {
    node.tag_name().name() == tag
}

fn own_text(node: Node) -> String {
    node.children().filter(Node::is_text).filter_map(|text| text.text()).collect()
}

impl Reader<'_> {
    /// A node or an edge with its label, whose parts have the tag `tag`.
    fn labelled(&self, node: Node, tag: &str) -> (Element, Script) {
        let data = || node.children().filter(|child| is(child, "data"));
        let named = data().filter_map(|data| {
            let (name, text) = (self.keys.get(data.attribute("key")?)?, own_text(data));
            (!text.trim().is_empty()).then(|| ((*name).to_owned(), text.trim().into()))
        });
        let properties: Map<String, Json> = named.collect();
        let parts = data().flat_map(|data| data.descendants()).filter(|part| is(part, tag));
        let parts: Vec<Node> = parts.filter(|part| !own_text(*part).trim().is_empty()).collect();
        let text = match parts[..] {
            // Other editors keep the label as data.
            [] => properties.get("label").and_then(Json::as_str).unwrap_or_default().to_owned(),
            _ => parts.iter().map(|part| own_text(*part)).collect::<Vec<_>>().join("\n"),
        };
        let place = self.file.place(parts.first().and_then(Node::first_child).unwrap_or(node).range());
        let id = node.attribute("id").unwrap_or_default().to_owned();
        (Element { properties, ..Element::new(self.model, id, place.clone()) }, Script { text, place })
    }
}

fn filled(element: Element, label: &Label) -> Element {
    Element {
        name: label.name.clone(),
        requirements: label.requirements.clone(),
        is_blocked: label.is_blocked,
        actions: label.actions.clone(),
        ..element
    }
}

pub fn read(file: &File, graph: &mut Graph, warnings: &mut Vec<Diagnostic>) -> Result<()> {
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    let document = Document::parse_with_options(file.text.trim_end(), options).map_err(|error| {
        let place = match error {
            roxmltree::Error::UnexpectedEndOfStream | roxmltree::Error::UnclosedRootNode => {
                file.place_at(usize::MAX, 1)
            }
            _ => file.place_at(error.pos().row as usize, error.pos().col as usize),
        };
        Diagnostic::error(format!("this is not XML: {error}")).at(place)
    })?;
    let root = document.root_element();
    let place = file.place(root.range());
    if !is(&root, "graphml") {
        return Err(Diagnostic::error("expected <graphml>").at(place).into());
    }
    let keys = root.children().filter_map(|key| key.attribute("id").zip(key.attribute("attr.name")));
    let reader = Reader { file, model: graph.models.len(), keys: keys.collect() };
    let (generator, predefined_path, start, actions) = Default::default();
    let mut diagram = Diagram { name: file.stem(), generator, predefined_path, start, actions, place };

    let (mut ends, mut backtrack) = (FxHashMap::default(), None);
    for node in root.descendants().filter(|node| is(node, "node")) {
        let (element, text) = reader.labelled(node, "NodeLabel");
        let end = if node.children().any(|child| is(&child, "graph")) {
            End::Group
        } else if node.descendants().any(|part| is(&part, "UMLNoteNode")) {
            End::Note
        } else if label::is_start(&text) {
            End::Start
        } else {
            End::Vertex(graph.vertices.len())
        };
        if ends.insert(element.id.clone(), end).is_some() {
            return Err(element.error(format!("two nodes have the id `{}`", element.id)).into());
        }
        if let End::Vertex(home) = end {
            let label = label::parse(&text, false)?;
            backtrack = backtrack.or(label.backtrack.clone());
            graph.vertices.push(Vertex { element: filled(element, &label), shared: label.shared, home });
            diagram.actions.extend(label.init);
        }
    }
    for node in root.descendants().filter(|node| is(node, "edge")) {
        let (element, text) = reader.labelled(node, "EdgeLabel");
        let end = |key: &str| {
            let id = node.attribute(key).unwrap_or_default();
            ends.get(id).copied().ok_or_else(|| element.error(format!("this edge's {key} `{id}` is no node")))
        };
        let (source, target) = match (end("source")?, end("target")?) {
            (End::Note, _) | (_, End::Note) => continue,
            (End::Group, _) | (_, End::Group) => {
                return Err(element.error("this edge joins a group, and not a vertex in it").into());
            }
            (_, End::Start) => return Err(element.error("no edge can lead back to Start").into()),
            (End::Start, End::Vertex(target)) => (None, target),
            (End::Vertex(source), End::Vertex(target)) => (Some(source), target),
        };
        let label = label::parse(&text, true)?;
        backtrack = backtrack.or(label.backtrack.clone());
        if source.is_none() && !label.is_blocked {
            diagram.start.get_or_insert_with(|| element.id.clone());
        }
        let (element, Label { guard, weight, dependency, .. }) = (filled(element, &label), label);
        graph.edges.push(Edge { element, source, target, weight, dependency, guard });
    }
    warnings.extend(backtrack);
    graph.models.push(diagram);
    Ok(())
}
