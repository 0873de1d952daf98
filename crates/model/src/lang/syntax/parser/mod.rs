//! A recursive-descent parser that goes on after an error, at the next transition or declaration.

mod expr;
mod http;
mod items;
mod processes;
mod rules;

use super::ast::{Item, ItemKind, Name};
use super::lexer::{Kind, Token, lex};
use crate::diagnostic::{Diagnostic, clip};
use crate::lang::MAX_ERRORS;
use crate::lang::source::{Sources, Span};

/// Bounds the nesting of brackets and blocks, and so the stack.
const MAX_NESTING: usize = 64;

#[derive(Default)]
pub struct Parsed {
    pub items: Vec<Item>,
    /// Each with the span of its whole line.
    pub imports: Vec<Name>,
    pub declarations: Vec<Span>,
    /// An error swallowed a declaration.
    pub declarations_lost: bool,
}

type Parse<T> = Result<T, Box<Diagnostic>>;

struct Parser<'a> {
    sources: &'a Sources,
    tokens: Vec<Token>,
    at: usize,
    nesting: usize,
    errors: &'a mut Vec<Diagnostic>,
    parsed: Parsed,
}

pub fn parse(sources: &Sources, file: u32, errors: &mut Vec<Diagnostic>) -> Parsed {
    run(sources, file, errors, |parser| parser.file())
}

/// A text that is one expression.
pub fn parse_condition(sources: &Sources, file: u32, errors: &mut Vec<Diagnostic>) -> Parsed {
    run(sources, file, errors, |parser| match parser.expr() {
        Ok(condition) if parser.is_done() => {
            let name = Name { text: String::new(), span: condition.span };
            parser.parsed.items.push(Item { name, kind: ItemKind::Condition(condition) });
        }
        Ok(_) => parser.errors.push(parser.unexpected("the end of the condition")),
        Err(error) => parser.errors.push(*error),
    })
}

fn run(sources: &Sources, file: u32, errors: &mut Vec<Diagnostic>, read: impl FnOnce(&mut Parser)) -> Parsed {
    let before = errors.len();
    let tokens = lex(sources, file, errors);
    let parsed = Parsed { declarations_lost: errors.len() > before, ..Parsed::default() };
    let mut parser = Parser { sources, tokens, at: 0, nesting: 0, errors, parsed };
    read(&mut parser);
    parser.parsed
}

impl Parser<'_> {
    fn ahead(&self, n: usize) -> &Token {
        &self.tokens[(self.at + n).min(self.tokens.len() - 1)]
    }

    fn span(&self) -> Span {
        self.ahead(0).span
    }

    /// From `start` to the end of the last token taken.
    fn since(&self, start: Span) -> Span {
        start.to(self.tokens[self.at.saturating_sub(1)].span)
    }

    fn is_done(&self) -> bool {
        self.ahead(0).kind == Kind::End || self.errors.len() >= MAX_ERRORS
    }

    fn is_mark(&self, n: usize, mark: &str) -> bool {
        matches!(self.ahead(n).kind, Kind::Mark(found) if found == mark)
    }

    fn word(&self) -> Option<&str> {
        (self.ahead(0).kind == Kind::Word).then(|| self.sources.slice(self.span()))
    }

    /// A word with `?` or `!` attached names an action, whatever it spells.
    fn is_keyword(&self, keyword: &str) -> bool {
        let is_action =
            self.ahead(1).glued && (self.is_mark(1, "?") || self.is_mark(1, "!") && keyword != "if");
        self.word() == Some(keyword) && !is_action
    }

    fn eat(&mut self, mark: &str) -> bool {
        let found = self.is_mark(0, mark);
        self.at += usize::from(found);
        found
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        let found = self.is_keyword(keyword);
        self.at += usize::from(found);
        found
    }

    fn unexpected(&self, wanted: &str) -> Diagnostic {
        let found = match self.ahead(0).kind {
            Kind::End => "the end of the file".to_owned(),
            _ => format!("`{}`", clip(self.sources.slice(self.span()), 30)),
        };
        self.sources.error(self.span(), format!("expected {wanted}, found {found}"))
    }

    fn expect(&mut self, mark: &str) -> Parse<()> {
        if self.eat(mark) {
            return Ok(());
        }
        let mut error = self.unexpected(&format!("`{mark}`"));
        // What is missing at the end of a line is that line's error.
        if self.ahead(0).starts_line && self.at > 0 {
            error = error
                .at(self.sources.place(self.tokens[self.at - 1].span))
                .label(format!("`{mark}` should follow this"));
        }
        Err(error.into())
    }

    fn expect_keyword(&mut self, keyword: &str) -> Parse<()> {
        if self.eat_keyword(keyword) {
            return Ok(());
        }
        let pairs = (keyword == "in" && self.is_mark(0, ","))
            .then_some("a loop has one name; over a map `m` it is the key `k`, and `m[k]` the value");
        Err(pairs.into_iter().fold(self.unexpected(&format!("`{keyword}`")), Diagnostic::help).into())
    }

    fn name(&mut self, what: &str) -> Parse<Name> {
        let text = self.word().ok_or_else(|| self.unexpected(what))?.to_owned();
        self.at += 1;
        Ok(Name { text, span: self.tokens[self.at - 1].span })
    }

    fn string(&mut self) -> Option<Name> {
        let Kind::Text(text) = &self.ahead(0).kind else { return None };
        let name = Name { text: text.clone(), span: self.span() };
        self.at += 1;
        Some(name)
    }

    /// Runs `parse` if `keyword` is next.
    fn after<T>(&mut self, keyword: &str, parse: impl FnOnce(&mut Self) -> Parse<T>) -> Parse<Option<T>> {
        (self.eat_keyword(keyword) || self.eat(keyword)).then(|| parse(self)).transpose()
    }

    /// Items separated by commas or line breaks, up to and including `close`.
    fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parse<T>) -> Parse<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !(self.eat(",") || close == "}" && self.ahead(0).starts_line) {
                self.expect(close)?;
                break;
            }
        }
        Ok(items)
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parse<T>) -> Parse<T> {
        if self.nesting >= MAX_NESTING {
            let message = format!("this nests deeper than the limit of {MAX_NESTING} levels");
            return Err(self.sources.error(self.span(), message).into());
        }
        self.nesting += 1;
        let result = parse(self);
        self.nesting -= 1;
        result
    }
}
