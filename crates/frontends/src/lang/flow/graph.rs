//! Kinds of values, joined by unification as in Steensgaard's analysis. A kind knows the kinds of its parts.

use sparring_model::types::Type;

/// Stands for the values at some places of a model.
pub type Kind = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    /// What `for` visits.
    Each,
    /// What goes between the brackets of `c[k]`, and what comes out.
    Key,
    Entry,
    Field(usize),
    /// Of the variant with this index.
    Carried(u32, usize),
}

/// What the model does with the values of a kind.
pub const TEXT: u8 = 1;
pub const LOOKED_UP: u8 = 2;
pub const BY_CHARACTERS: u8 = 4;
/// The kind is that of all its parts too.
const FLAT: u8 = 8;

#[derive(Debug, Default)]
pub struct Graph {
    nodes: Vec<Node>,
}

#[derive(Debug)]
struct Node {
    parent: Kind,
    size: u32,
    marks: u8,
    parts: Vec<(Part, Kind)>,
}

impl Graph {
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn fresh(&mut self) -> Kind {
        self.nodes.push(Node { parent: self.nodes.len(), size: 1, marks: 0, parts: Vec::new() });
        self.nodes.len() - 1
    }

    /// The one that stands for all that it is joined with. Joining by size keeps the way logarithmic.
    pub fn root(&self, mut kind: Kind) -> Kind {
        while self.nodes[kind].parent != kind {
            kind = self.nodes[kind].parent;
        }
        kind
    }

    pub fn mark(&mut self, kind: Kind, marks: u8) {
        let root = self.root(kind);
        self.nodes[root].marks |= marks;
    }

    pub fn has(&self, kind: Kind, mark: u8) -> bool {
        self.nodes[self.root(kind)].marks & mark != 0
    }

    /// `None` if nothing is known of that part.
    pub fn known_part(&self, kind: Kind, part: Part) -> Option<Kind> {
        let root = self.root(kind);
        if self.has(root, FLAT) {
            return Some(root);
        }
        self.nodes[root].parts.iter().find(|(own, _)| *own == part).map(|(_, kind)| self.root(*kind))
    }

    pub fn parts(&self, kind: Kind) -> impl Iterator<Item = Kind> {
        self.nodes[self.root(kind)].parts.iter().map(|(_, kind)| self.root(*kind))
    }

    pub fn part(&mut self, kind: Kind, part: Part) -> Kind {
        self.known_part(kind, part).unwrap_or_else(|| {
            let (root, fresh) = (self.root(kind), self.fresh());
            self.nodes[root].parts.push((part, fresh));
            fresh
        })
    }

    pub fn with_parts(&mut self, parts: impl IntoIterator<Item = (Part, Kind)>) -> Kind {
        let whole = self.fresh();
        self.nodes[whole].parts.extend(parts);
        whole
    }

    pub fn list(&mut self, item: Kind) -> Kind {
        self.with_parts([(Part::Each, item), (Part::Entry, item)])
    }

    pub fn map(&mut self, key: Kind, entry: Kind) -> Kind {
        self.with_parts([(Part::Each, key), (Part::Key, key), (Part::Entry, entry)])
    }

    pub fn join(&mut self, a: Kind, b: Kind) -> Kind {
        let mut open = vec![(a, b)];
        while let Some((a, b)) = open.pop() {
            let (a, b) = (self.root(a), self.root(b));
            if a == b {
                continue;
            }
            let (kept, gone) = if self.nodes[a].size >= self.nodes[b].size { (a, b) } else { (b, a) };
            let Node { size, marks, parts, .. } = std::mem::replace(
                &mut self.nodes[gone],
                Node { parent: kept, size: 0, marks: 0, parts: Vec::new() },
            );
            let node = &mut self.nodes[kept];
            (node.size, node.marks) = (node.size + size, node.marks | marks);
            for (part, kind) in parts {
                match node.parts.iter().find(|(own, _)| *own == part) {
                    Some((_, own)) => open.push((*own, kind)),
                    None => node.parts.push((part, kind)),
                }
            }
            if node.marks & FLAT != 0 {
                open.extend(node.parts.drain(..).map(|(_, kind)| (kept, kind)));
            }
        }
        self.root(a)
    }

    /// One kind for all of these and all their parts.
    pub fn flatten(&mut self, kinds: &[Kind]) -> Kind {
        let flat = self.fresh();
        self.mark(flat, FLAT);
        kinds.iter().fold(flat, |all, kind| self.join(all, *kind))
    }

    /// A new kind with the parts that the type has.
    pub fn of_type(&mut self, ty: &Type) -> Kind {
        let mut unions = rustc_hash::FxHashMap::default();
        let whole = self.fresh();
        let mut open = vec![(ty, whole)];
        while let Some((ty, kind)) = open.pop() {
            let mut inner = |graph: &mut Graph, ty, parts: &[Part]| {
                let own = graph.part(kind, parts[0]);
                let root = graph.root(kind);
                graph.nodes[root].parts.extend(parts[1..].iter().map(|part| (*part, own)));
                open.push((ty, own));
                own
            };
            match ty.required() {
                Type::Str => self.mark(kind, TEXT),
                Type::List(item) => _ = inner(self, item, &[Part::Each, Part::Entry]),
                Type::Set(item) => {
                    let item = inner(self, item, &[Part::Each]);
                    self.mark(item, LOOKED_UP);
                }
                Type::Map(key, value) => {
                    let key = inner(self, key, &[Part::Each, Part::Key]);
                    self.mark(key, LOOKED_UP);
                    inner(self, value, &[Part::Entry]);
                }
                Type::Record(record) => {
                    for (at, (_, ty)) in record.fields.iter().enumerate() {
                        inner(self, ty, &[Part::Field(at)]);
                    }
                }
                Type::Union(union) => match unions.insert(&*union.name, kind) {
                    Some(earlier) => _ = self.join(earlier, kind),
                    None => {
                        for case in union.cases() {
                            for (at, ty) in case.types.iter().enumerate() {
                                inner(self, ty, &[Part::Carried(case.tag.index, at)]);
                            }
                        }
                    }
                },
                _ => {}
            }
        }
        whole
    }
}
