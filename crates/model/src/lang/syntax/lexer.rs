//! Splits `.spar` text into tokens. Keywords are left as words, so that `input state` stays legal.

use crate::diagnostic::Diagnostic;
use crate::lang::MAX_ERRORS;
use crate::lang::source::{Sources, Span};

/// Longer marks come before their prefixes.
const MARKS: [&str; 35] = [
    "..=", "..", "->", "==", "!=", "<=", ">=", "&&", "||", "+=", "-=", "*=", "/=", "%=", "(", ")", "[", "]",
    "{", "}", ",", ";", ":", ".", "?", "!", "=", "<", ">", "+", "-", "*", "/", "%", "|",
];

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Word,
    /// Without its sign, so it may be one more than fits.
    Number(u64),
    Text(String),
    Mark(&'static str),
    End,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: Kind,
    pub span: Span,
    pub starts_line: bool,
    /// No space separates it from the token before.
    pub glued: bool,
}

struct Lexer<'a> {
    sources: &'a Sources,
    file: u32,
    text: &'a str,
    at: usize,
    errors: &'a mut Vec<Diagnostic>,
}

/// Always ends with [`Kind::End`].
pub fn lex(sources: &Sources, file: u32, errors: &mut Vec<Diagnostic>) -> Vec<Token> {
    let mut lexer = Lexer { sources, file, text: sources.file_text(file), at: 0, errors };
    let mut tokens = Vec::new();
    loop {
        let previous_end = lexer.at;
        lexer.skip_blanks();
        let start = lexer.at;
        let kind = if lexer.errors.len() < MAX_ERRORS { lexer.token() } else { Some(Kind::End) };
        let Some(kind) = kind else { continue };
        let done = kind == Kind::End;
        let starts_line = tokens.is_empty() || lexer.text[previous_end..start].contains('\n');
        tokens.push(Token { kind, span: lexer.span_from(start), starts_line, glued: start == previous_end });
        if done {
            return tokens;
        }
    }
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn span_from(&self, start: usize) -> Span {
        Span { file: self.file, start: start as u32, end: self.at as u32 }
    }

    fn report(&mut self, start: usize, message: String, help: Option<&str>) {
        if self.errors.len() < MAX_ERRORS {
            let error = self.sources.error(self.span_from(start), message);
            self.errors.push(help.into_iter().fold(error, Diagnostic::help));
        }
    }

    fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|c| !test(c)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    fn skip_blanks(&mut self) {
        loop {
            self.take_while(char::is_whitespace);
            let start = self.at;
            if self.rest().starts_with("//") {
                self.take_while(|c| c != '\n');
            } else if let Some(comment) = self.rest().strip_prefix("/*") {
                let length = comment.find("*/");
                self.at += 2 + length.map_or(comment.len(), |length| length + 2);
                if length.is_none() {
                    self.report(start, "this comment is never closed".to_owned(), None);
                }
            } else {
                return;
            }
        }
    }

    fn token(&mut self) -> Option<Kind> {
        let start = self.at;
        let Some(first) = self.rest().chars().next() else { return Some(Kind::End) };
        if first == '"' || self.rest().starts_with("r\"") {
            return Some(Kind::Text(self.string(first == 'r')));
        }
        if self
            .rest()
            .strip_prefix("0x")
            .is_some_and(|digits| digits.starts_with(|c: char| c.is_ascii_hexdigit()))
        {
            self.at += 2;
            let digits = self.take_while(|c| c.is_ascii_hexdigit() || c == '_').replace('_', "");
            return Some(Kind::Number(u64::from_str_radix(&digits, 16).unwrap_or(u64::MAX)));
        }
        if self.rest().starts_with("::") {
            self.at += 2;
            return Some(Kind::Mark("."));
        }
        if first.is_ascii_digit() {
            let digits = self.take_while(|c| c.is_ascii_digit() || c == '_').replace('_', "");
            return Some(Kind::Number(digits.parse().unwrap_or(u64::MAX)));
        }
        if !self.take_while(|c| c.is_alphanumeric() || c == '_').is_empty() {
            return Some(Kind::Word);
        }
        if let Some(mark) = MARKS.into_iter().find(|mark| self.rest().starts_with(mark)) {
            self.at += mark.len();
            return Some(Kind::Mark(mark));
        }
        self.at += first.len_utf8();
        let help = match first {
            '#' => Some("a comment starts with `//`"),
            '\'' | '“' | '”' => Some("a string stands in straight double quotes"),
            '&' => Some("write `&&` for and"),
            _ => None,
        };
        self.report(start, format!("unexpected character `{}`", first.escape_debug()), help);
        if first == '#' {
            self.take_while(|c| c != '\n');
        }
        None
    }

    fn string(&mut self, raw: bool) -> String {
        let start = self.at;
        self.at += 1 + usize::from(raw);
        let mut text = String::new();
        loop {
            text.push_str(self.take_while(|c| c != '"' && c != '\n' && (raw || c != '\\')));
            match self.rest().bytes().next() {
                Some(b'"') => {
                    self.at += 1;
                    return text;
                }
                Some(b'\\') => text.extend(self.escape()),
                _ => {
                    self.report(start, "this string is never closed".to_owned(), None);
                    return text;
                }
            }
        }
    }

    fn escape(&mut self) -> Option<char> {
        let start = self.at;
        self.at += 1;
        let letter = self.rest().chars().next().filter(|c| *c != '\n')?;
        self.at += letter.len_utf8();
        let rest = self.rest();
        let code = |digits: Option<&str>, extra: usize| {
            let c = char::from_u32(u32::from_str_radix(digits?, 16).ok()?)?;
            Some((c, digits?.len() + extra))
        };
        let decoded = match letter {
            'n' => Some(('\n', 0)),
            'r' => Some(('\r', 0)),
            't' => Some(('\t', 0)),
            '0' => Some(('\0', 0)),
            '\\' | '"' | '/' => Some((letter, 0)),
            'x' => code(rest.get(..2), 0).filter(|(c, _)| c.is_ascii()),
            'u' => match rest.strip_prefix('{') {
                Some(braced) => code(braced.split_once('}').map(|(digits, _)| digits), 2),
                None => code(rest.get(..4), 0),
            },
            _ => None,
        };
        let Some((c, length)) = decoded else {
            let help = "for a backslash write `\\\\`, or use a raw string such as r\"\\d+\"";
            self.report(start, format!("unknown escape `\\{letter}`"), Some(help));
            return None;
        };
        self.at += length;
        Some(c)
    }
}
