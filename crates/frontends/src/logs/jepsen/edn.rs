//! Reads EDN as Clojure prints it, one value at a time, so that a history is never held whole.

use std::fmt;

use sparring_model::diagnostic::Place;
use sparring_model::text::Lines;
use sparring_model::{Diagnostic, Error, Result};

const MAX_DEPTH: usize = 100;

/// Tags are dropped.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Edn {
    Nil,
    Bool(bool),
    Int(i64),
    Str(String),
    /// Without its colon.
    Keyword(String),
    /// A symbol, a character or another kind of number, as it is written.
    Other(String),
    /// A vector or a list.
    Sequence(Vec<Edn>),
    Set(Vec<Edn>),
    Map(Vec<(Edn, Edn)>),
}

impl Edn {
    pub fn keyword(&self) -> Option<&str> {
        if let Edn::Keyword(name) = self { Some(name) } else { None }
    }

    fn of_word(word: &str) -> Edn {
        match word {
            "nil" => Edn::Nil,
            "true" | "false" => Edn::Bool(word == "true"),
            _ if word.starts_with(':') => Edn::Keyword(word[1..].to_owned()),
            _ => {
                let number = word.strip_suffix('N').unwrap_or(word).parse();
                number.map_or_else(|_| Edn::Other(word.to_owned()), Edn::Int)
            }
        }
    }
}

impl fmt::Display for Edn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spaced = |items: &[Edn]| items.iter().map(Edn::to_string).collect::<Vec<_>>().join(" ");
        match self {
            Edn::Nil => f.write_str("nil"),
            Edn::Bool(value) => value.fmt(f),
            Edn::Int(value) => value.fmt(f),
            Edn::Str(text) => write!(f, "{text:?}"),
            Edn::Keyword(name) => write!(f, ":{name}"),
            Edn::Other(text) => f.write_str(text),
            Edn::Sequence(items) => write!(f, "[{}]", spaced(items)),
            Edn::Set(items) => write!(f, "#{{{}}}", spaced(items)),
            Edn::Map(entries) => {
                let entries: Vec<_> = entries.iter().map(|(key, value)| format!("{key} {value}")).collect();
                write!(f, "{{{}}}", entries.join(", "))
            }
        }
    }
}

pub struct Reader<'a> {
    lines: Lines<'a>,
    /// The current line, of which `at` bytes have been read.
    text: String,
    at: usize,
    number: usize,
    /// Whether a value may go on in the next line.
    spans_lines: bool,
}

fn is_space(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == b','
}

impl<'a> Reader<'a> {
    pub fn new(lines: Lines<'a>, spans_lines: bool) -> Reader<'a> {
        Reader { lines, text: String::new(), at: 0, number: 0, spans_lines }
    }

    /// Leaves the rest of this line unread. `false` at the end of the text.
    pub fn next_line(&mut self) -> Result<bool> {
        let Some(line) = self.lines.next_line()? else { return Ok(false) };
        line.text.clone_into(&mut self.text);
        (self.at, self.number) = (0, line.number);
        Ok(true)
    }

    /// Of this line.
    pub fn rest(&self) -> &str {
        &self.text[self.at..]
    }

    pub fn skip(&mut self, bytes: usize) {
        self.at += bytes;
    }

    /// The rest of this line.
    pub fn place(&self) -> Place {
        Place::in_line(self.lines.name(), self.number, &self.text, self.at..self.text.len())
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        Diagnostic::error(message).at(self.place()).into()
    }

    /// Goes to the next value or closing bracket, and gives its first byte.
    pub fn peek(&mut self) -> Result<Option<u8>> {
        self.peek_within(0)
    }

    pub fn value(&mut self) -> Result<Edn> {
        self.value_within(0)
    }

    fn peek_within(&mut self, depth: usize) -> Result<Option<u8>> {
        loop {
            match self.text.as_bytes()[self.at..] {
                [byte, ..] if is_space(byte) => self.at += 1,
                [b'#', b'_', ..] => {
                    self.at += 2;
                    self.value_within(depth + 1)?;
                }
                [] | [b';', ..] => {
                    if !(self.spans_lines && self.next_line()?) {
                        return Ok(None);
                    }
                }
                [byte, ..] => return Ok(Some(byte)),
            }
        }
    }

    fn value_within(&mut self, depth: usize) -> Result<Edn> {
        if depth > MAX_DEPTH {
            return Err(self.error(format!("this value is nested deeper than the limit of {MAX_DEPTH}")));
        }
        self.peek_within(depth)?;
        let line = self.number;
        Ok(match self.text.as_bytes()[self.at..] {
            [] | [b';', ..] => return Err(self.error("a value is missing here")),
            [close @ (b']' | b')' | b'}'), ..] => {
                return Err(self.error(format!("expected a value, found `{}`", char::from(close))));
            }
            [b'[', ..] => Edn::Sequence(self.items(b']', depth)?),
            [b'(', ..] => Edn::Sequence(self.items(b')', depth)?),
            [b'{', ..] => {
                let mut items = self.items(b'}', depth)?.into_iter();
                if items.len() % 2 == 1 {
                    self.at -= 1;
                    return Err(self.error(format!("the map from line {line} has a key without a value")));
                }
                Edn::Map(std::iter::from_fn(|| items.next().zip(items.next())).collect())
            }
            [b'"', ..] => Edn::Str(self.string()?),
            [b'#', b'{', ..] => {
                self.at += 1;
                Edn::Set(self.items(b'}', depth)?)
            }
            // `##Inf` and `#'name` are no tags.
            [b'#', b'#' | b'\'', ..] => Edn::of_word(self.word()),
            [b'#', ..] => {
                self.word();
                self.value_within(depth + 1)?
            }
            _ => Edn::of_word(self.word()),
        })
    }

    fn items(&mut self, close: u8, depth: usize) -> Result<Vec<Edn>> {
        let (line, mut items) = (self.number, Vec::new());
        self.at += 1;
        loop {
            match self.peek_within(depth)? {
                Some(byte) if byte == close => break,
                None | Some(b']' | b')' | b'}') => {
                    let close = char::from(close);
                    return Err(
                        self.error(format!("expected `{close}`, to close the bracket in line {line}"))
                    );
                }
                Some(_) => items.push(self.value_within(depth + 1)?),
            }
        }
        self.at += 1;
        Ok(items)
    }

    fn word(&mut self) -> &str {
        let (start, rest) = (self.at, self.rest().as_bytes());
        // A character such as `\(` ends no word.
        let least = if rest[0] == b'\\' { 2 } else { 1 };
        let ends = |byte: u8| is_space(byte) || b"()[]{}\";".contains(&byte);
        self.at += (least..rest.len()).find(|at| ends(rest[*at])).unwrap_or(rest.len());
        &self.text[start..self.at]
    }

    fn string(&mut self) -> Result<String> {
        let (line, mut text) = (self.number, String::new());
        self.at += 1;
        loop {
            let rest = self.rest();
            let end = memchr::memchr2(b'"', b'\\', rest.as_bytes()).unwrap_or(rest.len());
            text.push_str(&rest[..end]);
            self.at += end;
            match self.rest().bytes().next() {
                Some(b'"') => break,
                Some(_) => self.escape(&mut text)?,
                None if self.spans_lines && self.next_line()? => text.push('\n'),
                None => return Err(self.error(format!("the string from line {line} is not closed"))),
            }
        }
        self.at += 1;
        Ok(text)
    }

    fn escape(&mut self, text: &mut String) -> Result<()> {
        let mut units = Vec::new();
        while let Some(digits) = self.rest().strip_prefix("\\u").and_then(|rest| rest.get(..4))
            && let Ok(unit) = u16::from_str_radix(digits, 16)
        {
            units.push(unit);
            self.at += 6;
        }
        if !units.is_empty() {
            text.push_str(&String::from_utf16_lossy(&units));
            return Ok(());
        }
        text.push(match self.rest().as_bytes().get(1) {
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            Some(b'b') => '\x08',
            Some(b'f') => '\x0c',
            Some(byte) if byte.is_ascii_punctuation() => char::from(*byte),
            _ => return Err(self.error("this is no escape of EDN")),
        });
        self.at += 2;
        Ok(())
    }
}
