//! The tokens of DOT, read on demand.

use std::borrow::Cow;

use sparring_model::diagnostic::{Diagnostic, Result};

use super::Source;

/// A name or a value. In a quoted one, all escapes but `\"` are left for labels to resolve.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Text<'a> {
    pub text: Cow<'a, str>,
    pub is_html: bool,
}

pub struct Lexer<'a, 's> {
    pub source: &'s mut Source<'a>,
    pub at: usize,
}

fn is_space(c: char) -> bool {
    c.is_whitespace() || c == '\u{FEFF}'
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '.' || !(c.is_ascii() || is_space(c))
}

/// Whether Graphviz too reads `word` as one token: a name or a number.
fn is_one_token(word: &str) -> bool {
    let dots = word.bytes().filter(|byte| *byte == b'.').count();
    match word.as_bytes()[0] {
        b'-' | b'.' | b'0'..=b'9' => dots <= 1 && word[1..].bytes().all(|b| b.is_ascii_digit() || b == b'.'),
        _ => dots == 0,
    }
}

/// The content of a string, without the backslash of `\"` and without escaped line ends.
fn unquoted(inner: &str) -> String {
    let (mut text, mut chars) = (String::with_capacity(inner.len()), inner.chars());
    while let Some(c) = chars.next() {
        match (c == '\\').then(|| chars.next()).flatten() {
            None => text.push(c),
            Some('\n') => {}
            Some('"') => text.push('"'),
            Some(other) => text.extend([c, other]),
        }
    }
    text
}

impl<'a> Lexer<'a, '_> {
    pub fn error(&self, message: &str) -> Diagnostic {
        let rest = &self.source.text[self.at..];
        let message = if rest.starts_with("/*") { "this comment is never closed" } else { message };
        self.source.error(message, self.at..self.at + rest.chars().next().map_or(0, char::len_utf8))
    }

    /// The text from the next token on.
    #[inline]
    pub fn rest(&mut self) -> &'a str {
        let text = self.source.text;
        match text.as_bytes().get(self.at) {
            Some(b'!' | b'"' | b'$'..=b'.' | b'0'..=b'~') => &text[self.at..],
            _ => self.skip(),
        }
    }

    /// Passes spaces and comments.
    fn skip(&mut self) -> &'a str {
        let text = self.source.text;
        loop {
            let rest = text[self.at..].trim_ascii_start();
            self.at = text.len() - rest.len();
            let length = match rest.as_bytes() {
                [b'#', ..] | [b'/', b'/', ..] => rest.find('\n'),
                [b'/', b'*', ..] => rest[2..].find("*/").map(|at| at + 4),
                [0x0B | 0x80.., ..] => self.odd_space(rest),
                _ => None,
            };
            match length {
                Some(length) => self.at += length,
                None => return rest,
            }
        }
    }

    /// The length of a space beyond ASCII, as copying from a page leaves them.
    fn odd_space(&mut self, rest: &str) -> Option<usize> {
        let length = rest.chars().next().filter(|c| is_space(*c))?.len_utf8();
        if self.source.text[..self.at].ends_with(is_word) && rest[length..].starts_with(is_word) {
            self.source.warn(
                "this character is read as a space, but Graphviz takes it for a letter",
                self.at..self.at + length,
                "write a plain space, or put the name in quotes",
            );
        }
        Some(length)
    }

    #[inline]
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        if found {
            self.at += token.len();
        }
        found
    }

    #[inline]
    pub fn is_keyword(&mut self, word: &str) -> bool {
        let rest = self.rest();
        rest.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
            && !rest[word.len()..].starts_with(is_word)
    }

    #[inline]
    pub fn keyword(&mut self, word: &str) -> bool {
        let found = self.is_keyword(word);
        if found {
            self.at += word.len();
        }
        found
    }

    pub fn identifier(&mut self) -> Result<Option<Text<'a>>> {
        let rest = self.rest();
        if rest.starts_with(['"', '<']) {
            let mut text = self.string()?;
            while self.eat("+") {
                text.text.to_mut().push_str(&self.string()?.text);
                text.is_html = false;
            }
            return Ok(Some(text));
        }
        let sign = usize::from(rest.starts_with('-') && rest[1..].starts_with(is_word));
        let word = &rest[..rest[sign..].find(|c| !is_word(c)).map_or(rest.len(), |at| at + sign)];
        if word.is_empty() {
            return Ok(None);
        } else if !is_one_token(word) {
            let span = self.at..self.at + word.len();
            self.source.warn("this is read as one name, but Graphviz splits it", span, "put it in quotes");
        }
        self.at += word.len();
        Ok(Some(Text { text: word.into(), is_html: false }))
    }

    pub fn required(&mut self, what: &str) -> Result<Text<'a>> {
        self.identifier()?.ok_or_else(|| self.error(&format!("expected {what}")).into())
    }

    /// `"…"` or `<…>`.
    fn string(&mut self) -> Result<Text<'a>> {
        let rest = self.rest();
        if rest.starts_with('<') {
            let mut depth = 0usize;
            let end = rest.bytes().position(|byte| {
                depth = depth + usize::from(byte == b'<') - usize::from(byte == b'>');
                depth == 0
            });
            let end = end.ok_or_else(|| self.error("this `<` is never closed"))?;
            self.at += end + 1;
            return Ok(Text { text: rest[1..end].into(), is_html: true });
        }
        let inner = rest.strip_prefix('"').ok_or_else(|| self.error("expected a string"))?;
        let mut escaped = false;
        let end = inner.bytes().position(|byte| {
            let closes = byte == b'"' && !escaped;
            escaped = byte == b'\\' && !escaped;
            closes
        });
        let inner = &inner[..end.ok_or_else(|| self.error("this string is never closed"))?];
        self.at += inner.len() + 2;
        let text = if inner.contains('\\') { unquoted(inner).into() } else { inner.into() };
        Ok(Text { text, is_html: false })
    }
}
