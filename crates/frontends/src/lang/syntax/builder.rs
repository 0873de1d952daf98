//! Puts the tree together from the bottom up, and the trivia back between the tokens.
//!
//! `rowan`'s own builder cannot take a token back, and its cache takes quadratic time on numbered names.

use rowan::{GreenNode, GreenToken, Language, NodeOrToken, TextRange, TextSize};
use rustc_hash::FxHashMap;

use super::kind::{Kind, Spar, own_height};
use super::lexer::Lexeme;

/// Where a node may start: at a token, after the trivia before it.
#[derive(Clone, Copy)]
pub struct Checkpoint {
    part: usize,
    trivia: usize,
    offset: TextSize,
}

pub struct Builder<'a> {
    text: &'a str,
    /// Each with its end.
    trivia: Vec<(Kind, TextSize)>,
    /// How many of the trivia, and how much of the text, have been taken.
    trivia_taken: usize,
    offset: TextSize,
    /// What has no parent yet, each with the height of the highest expression in it.
    parts: Vec<(NodeOrToken<GreenNode, GreenToken>, usize)>,
    /// Equal tokens share their memory.
    tokens: FxHashMap<(Kind, &'a str), GreenToken>,
}

impl<'a> Builder<'a> {
    pub fn new(text: &'a str, trivia: Vec<(Kind, TextSize)>) -> Builder<'a> {
        let (parts, tokens) = Default::default();
        Builder { text, trivia, trivia_taken: 0, offset: 0.into(), parts, tokens }
    }

    /// Takes the trivia before `token`, and then its text up to `end`.
    pub fn token(&mut self, token: &Lexeme, kind: Kind, end: TextSize) {
        self.take_trivia(token.trivia_before as usize);
        self.take(kind, end);
    }

    fn take_trivia(&mut self, count: usize) {
        while self.trivia_taken < count {
            let (kind, end) = self.trivia[self.trivia_taken];
            self.take(kind, end);
            self.trivia_taken += 1;
        }
    }

    fn take(&mut self, kind: Kind, end: TextSize) {
        let text = &self.text[TextRange::new(self.offset, end)];
        let new = || GreenToken::new(Spar::kind_to_raw(kind), text);
        self.parts.push((self.tokens.entry((kind, text)).or_insert_with(new).clone().into(), 0));
        self.offset = end;
    }

    pub fn checkpoint(&self, next: &Lexeme) -> Checkpoint {
        let trivia = next.trivia_before as usize;
        let offset = self.offset.max(next.range.start());
        Checkpoint { part: self.parts.len() + trivia - self.trivia_taken, trivia, offset }
    }

    /// Takes back the tokens since `start`, of which there is at least one.
    pub fn rewind(&mut self, start: Checkpoint) {
        self.parts.truncate(start.part);
        (self.trivia_taken, self.offset) = (start.trivia, start.offset);
    }

    /// Makes a node of all since `start`, unless that is nothing. Gives its height.
    pub fn node(&mut self, start: Checkpoint, kind: Kind) -> usize {
        if start.part >= self.parts.len() {
            return 0;
        }
        let highest = self.parts[start.part..].iter().map(|(_, height)| *height).max().unwrap_or(0);
        let node = self.gather(start.part, kind);
        let height = highest + own_height(&node);
        self.parts.push((node.into(), height));
        height
    }

    fn gather(&mut self, first: usize, kind: Kind) -> GreenNode {
        GreenNode::new(Spar::kind_to_raw(kind), self.parts.drain(first..).map(|(part, _)| part))
    }

    pub fn finish(mut self) -> GreenNode {
        self.take_trivia(self.trivia.len());
        self.gather(0, Kind::File)
    }
}
