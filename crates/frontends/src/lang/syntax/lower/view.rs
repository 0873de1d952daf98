//! A node or a token with its span. Unlike a `rowan` cursor, it allocates nothing.

use rowan::{GreenNodeData, GreenTokenData, Language, NodeOrToken};

use crate::lang::source::Span;
use crate::lang::syntax::ast::Name;
use crate::lang::syntax::kind::own_height;
use crate::lang::syntax::{Kind, Spar, Tree, lexer};

/// Why a part that the grammar requires is there.
pub const WHOLE: &str = "a node outside an error has all its parts";

/// Lowers `nodes` into a list with no room to spare. Most lists have one item, and `collect` reserves four.
pub fn each<'a, T>(nodes: impl Iterator<Item = View<'a>> + Clone, lower: fn(View<'a>) -> T) -> Vec<T> {
    let mut list = Vec::with_capacity(nodes.clone().count());
    list.extend(nodes.map(lower));
    list
}

#[derive(Clone, Copy)]
pub struct View<'a> {
    green: NodeOrToken<&'a GreenNodeData, &'a GreenTokenData>,
    pub kind: Kind,
    pub span: Span,
}

impl<'a> View<'a> {
    /// Visits the nodes at the top of `tree`, and frees each in turn, so that what `visit` builds can take its
    /// memory.
    pub fn consume(tree: Tree, file: u32, mut visit: impl FnMut(View)) {
        let span = Span { file, start: 0, end: tree.green.text_len().into() };
        let root = View { green: NodeOrToken::Node(&tree.green), kind: Kind::File, span };
        let owned = |node: View| (node.green.into_node().expect(WHOLE).to_owned(), node.kind, node.span);
        let nodes: Vec<_> = root.nodes().map(owned).collect();
        drop(tree);
        for (green, kind, span) in nodes {
            visit(View { green: NodeOrToken::Node(&green), kind, span });
        }
    }

    /// Its children, without the trivia.
    pub fn parts(self) -> impl Iterator<Item = View<'a>> + Clone {
        let mut children = self.green.into_node().map(GreenNodeData::children);
        let mut span = Span { end: self.span.start, ..self.span };
        std::iter::from_fn(move || {
            loop {
                let green = children.as_mut()?.next()?;
                (span.start, span.end) = (span.end, span.end + u32::from(green.text_len()));
                let kind = Spar::kind_from_raw(green.kind());
                if !kind.is_trivia() {
                    return Some(View { green, kind, span });
                }
            }
        })
    }

    pub fn nodes(self) -> impl Iterator<Item = View<'a>> + Clone {
        self.parts().filter(|part| part.kind > Kind::File)
    }

    pub fn expressions(self) -> impl Iterator<Item = View<'a>> + Clone {
        self.parts().filter(|part| part.kind.is_expression())
    }

    pub fn all(self, kind: Kind) -> impl Iterator<Item = View<'a>> + Clone {
        self.parts().filter(move |part| part.kind == kind)
    }

    pub fn get(self, kind: Kind) -> Option<View<'a>> {
        self.all(kind).next()
    }

    pub fn the(self, kind: Kind) -> View<'a> {
        self.get(kind).expect(WHOLE)
    }

    /// The part at `index`, tokens included.
    pub fn part(self, index: usize) -> View<'a> {
        self.parts().nth(index).expect(WHOLE)
    }

    pub fn last_node(self) -> View<'a> {
        self.nodes().last().expect(WHOLE)
    }

    /// Whether it is this mark or keyword.
    pub fn is(self, spelling: &str) -> bool {
        matches!(self.kind, Kind::Mark | Kind::Keyword) && self.text() == spelling
    }

    pub fn has(self, spelling: &str) -> bool {
        self.parts().any(|part| part.is(spelling))
    }

    /// The part that follows this mark or keyword.
    pub fn after(self, spelling: &str) -> Option<View<'a>> {
        let mut parts = self.parts();
        parts.find(|part| part.is(spelling))?;
        parts.next()
    }

    /// Empty for a node.
    pub fn text(self) -> &'a str {
        self.green.into_token().map_or("", GreenTokenData::text)
    }

    /// The text of a token, or what a string or a number stands for.
    pub fn to_name(self) -> Name {
        let text = match self.kind {
            Kind::String => lexer::string(self.text()),
            Kind::Number => lexer::number(self.text()).to_string(),
            _ => self.text().to_owned(),
        };
        Name { text, span: self.span }
    }

    /// The first name among its parts.
    pub fn name(self) -> Name {
        self.the(Kind::Name).to_name()
    }

    /// The number among its parts, with its sign. The parser has seen that it fits.
    pub fn int(self) -> i128 {
        let n = i128::from(lexer::number(self.the(Kind::Number).text()));
        if self.has("-") { -n } else { n }
    }

    /// The same for a float, if it has one.
    pub fn float(self) -> Option<f64> {
        let x = lexer::float(self.get(Kind::Float)?.text());
        Some(if self.has("-") { -x } else { x })
    }

    pub fn own_height(self) -> usize {
        self.green.into_node().map_or(0, own_height)
    }
}
