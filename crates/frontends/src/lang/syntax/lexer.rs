//! Splits `.spar` text into tokens. Keywords are left as names, so that `input state` stays legal.

use rowan::{TextRange, TextSize};

use sparring_model::value::bytes::escaped;

use super::{Kind, SyntaxError};

/// Longer marks come before their prefixes.
const MARKS: &[&str] = &[
    "..=", "<<=", ">>=", "..", "::", "->", "=>", "==", "!=", "<=", ">=", "&&", "||", "+=", "-=", "*=", "/=",
    "%=", "&=", "|=", "^=", "<<", ">>", "(", ")", "[", "]", "{", "}", ",", ";", ":", ".", "?", "!", "=", "<",
    ">", "+", "-", "*", "/", "%", "|", "&", "^", "~",
];

/// A token that is not trivia, as the parser sees it.
#[derive(Clone, Copy)]
pub struct Lexeme<'a> {
    pub kind: Kind,
    pub range: TextRange,
    /// The mark that it is, or the keyword that it may be. Otherwise empty.
    pub spelling: &'a str,
    /// From the start of the text.
    pub trivia_before: u32,
    pub starts_line: bool,
    /// No space separates it from the token before.
    pub glued: bool,
}

#[derive(Default)]
pub struct Lexed<'a> {
    /// The last is [`Kind::End`].
    pub tokens: Vec<Lexeme<'a>>,
    /// Each with its end.
    pub trivia: Vec<(Kind, TextSize)>,
    pub errors: Vec<SyntaxError>,
}

#[derive(Default)]
struct Lexer<'a> {
    text: &'a str,
    at: usize,
    most_errors: usize,
    lexed: Lexed<'a>,
}

/// After `most_errors`, the rest of the text is one [`Kind::Unknown`].
pub fn lex(text: &str, most_errors: usize) -> Lexed<'_> {
    let size = TextSize::of(text);
    let mut lexer = Lexer { text, most_errors, ..Lexer::default() };
    while lexer.advance() != Kind::End {}
    if !lexer.rest().is_empty() {
        lexer.lexed.trivia.push((Kind::Unknown, size));
    }
    lexer.lexed
}

/// The digits of a number, and their radix.
fn digits(text: &str) -> (&str, u32) {
    let marked = [("0x", 16), ("0b", 2)].into_iter().find_map(|(prefix, radix)| {
        Some((text.strip_prefix(prefix).filter(|rest| rest.starts_with(|c: char| c.is_digit(radix)))?, radix))
    });
    marked.unwrap_or((text, 10))
}

/// The value of a [`Kind::Number`], if it fits.
pub fn exact_number(token: &str) -> Option<u64> {
    let (digits, radix) = digits(token);
    let mut digits = digits.chars().filter_map(|c| c.to_digit(radix));
    digits.try_fold(0, |n: u64, digit| n.checked_mul(radix.into())?.checked_add(digit.into()))
}

/// The value of a [`Kind::Number`], or `u64::MAX` if it is more.
pub fn number(token: &str) -> u64 {
    exact_number(token).unwrap_or(u64::MAX)
}

/// The double that is nearest to a [`Kind::Float`].
pub fn float(token: &str) -> f64 {
    token.replace('_', "").parse().unwrap_or(f64::INFINITY)
}

/// The content of a [`Kind::String`].
pub fn string(token: &str) -> String {
    Lexer { text: token, ..Lexer::default() }.string()
}

/// The content of a [`Kind::ByteString`].
pub fn bytes(token: &str) -> Vec<u8> {
    Lexer { text: token, ..Lexer::default() }.bytes()
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn range_from(&self, start: usize) -> TextRange {
        TextRange::new((start as u32).into(), (self.at as u32).into())
    }

    fn report(&mut self, start: usize, message: String, help: Option<&str>) {
        if self.lexed.errors.len() < self.most_errors {
            let error = SyntaxError::new(self.range_from(start), message);
            self.lexed.errors.push(help.into_iter().fold(error, SyntaxError::help));
        }
    }

    fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|c| !test(c)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    /// Reads any white space and comments, and the token after them.
    fn advance(&mut self) -> Kind {
        let previous_end = self.at;
        while let Some(kind) = self.blank() {
            self.lexed.trivia.push((kind, (self.at as u32).into()));
        }
        let start = self.at;
        let kind = if self.lexed.errors.len() < self.most_errors { self.token() } else { Kind::End };
        let (range, glued) = (self.range_from(start), start == previous_end);
        let Lexed { tokens, trivia, .. } = &mut self.lexed;
        let spelling = match (kind, &self.text[range]) {
            (Kind::Unknown, _) => {
                trivia.push((kind, range.end()));
                return kind;
            }
            (Kind::Mark, "::") => ".",
            (Kind::Mark | Kind::Name, text) => text,
            _ => "",
        };
        // A word with `?` or `!` attached names an action, whatever it spells.
        if let Some(word) = tokens.last_mut().filter(|last| glued && last.kind == Kind::Name)
            && (spelling == "?" || spelling == "!" && word.spelling != "if")
        {
            word.spelling = "";
        }
        let starts_line = tokens.is_empty() || self.text[previous_end..start].contains('\n');
        tokens.push(Lexeme { kind, range, spelling, trivia_before: trivia.len() as u32, starts_line, glued });
        kind
    }

    fn blank(&mut self) -> Option<Kind> {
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
            return (!self.take_while(char::is_whitespace).is_empty()).then_some(Kind::Whitespace);
        }
        Some(Kind::Comment)
    }

    fn token(&mut self) -> Kind {
        let (start, rest) = (self.at, self.rest());
        let Some(first) = rest.chars().next() else { return Kind::End };
        if first == '"' || rest.starts_with("r\"") {
            self.string();
            return Kind::String;
        }
        if rest.starts_with("b\"") {
            self.bytes();
            return Kind::ByteString;
        }
        if first.is_ascii_digit() {
            return self.number();
        }
        if !self.take_while(|c| c.is_alphanumeric() || c == '_').is_empty() {
            return Kind::Name;
        }
        let is_next = |mark: &&&str| mark.as_bytes()[0] == rest.as_bytes()[0] && rest.starts_with(**mark);
        if let Some(mark) = MARKS.iter().find(is_next) {
            self.at += mark.len();
            return Kind::Mark;
        }
        self.at += first.len_utf8();
        let help = match first {
            '#' => Some("a comment starts with `//`"),
            '\'' | '“' | '”' => Some("a string stands in straight double quotes"),
            _ => None,
        };
        self.report(start, format!("unexpected character `{}`", first.escape_debug()), help);
        if first == '#' {
            self.take_while(|c| c != '\n');
        }
        Kind::Unknown
    }

    fn number(&mut self) -> Kind {
        let (unmarked, radix) = digits(self.rest());
        self.at = self.text.len() - unmarked.len();
        self.take_while(|c| c.is_digit(radix) || c == '_');
        let mut kind = Kind::Number;
        for marks in [&["."][..], &["e", "e-", "e+", "E", "E-", "E+"]].into_iter().filter(|_| radix == 10) {
            let has_digits = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit());
            if let Some(mark) =
                marks.iter().find(|mark| self.rest().strip_prefix(**mark).is_some_and(has_digits))
            {
                self.at += mark.len();
                self.take_while(|c| c.is_ascii_digit() || c == '_');
                kind = Kind::Float;
            }
        }
        kind
    }

    fn string(&mut self) -> String {
        let (start, raw) = (self.at, self.rest().starts_with('r'));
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

    fn bytes(&mut self) -> Vec<u8> {
        let (start, mut bytes) = (self.at, Vec::new());
        self.at += 2;
        loop {
            bytes.extend(self.take_while(|c| !matches!(c, '"' | '\n' | '\\')).bytes());
            let (at, rest) = (self.at, self.rest());
            let Some(after) = rest.strip_prefix('\\') else { break };
            let escape = escaped(after.as_bytes());
            bytes.extend(escape.map(|(byte, _)| byte));
            let letter = after.chars().next().filter(|c| *c != '\n').map_or(0, char::len_utf8);
            self.at += 1 + escape.map_or(letter, |(_, length)| length);
            if escape.is_none() {
                let help = "a byte is `\\x` and two hex digits, as in b\"\\x0a\\xff\"";
                self.report(at, format!("unknown escape `{}`", &self.text[at..self.at]), Some(help));
            }
        }
        match self.rest().starts_with('"') {
            true => self.at += 1,
            false => self.report(start, "this string is never closed".to_owned(), None),
        }
        bytes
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
                Some(braced) => {
                    let after = braced.trim_start_matches(|c: char| c.is_ascii_hexdigit() || c == '+');
                    code(after.starts_with('}').then(|| &braced[..braced.len() - after.len()]), 2)
                }
                None => code(rest.get(..4), 0),
            },
            _ => None,
        };
        let Some((c, length)) = decoded else {
            let help = match letter == 'x' && escaped(&self.text.as_bytes()[start + 1..]).is_some() {
                true => "a string holds text; for a byte above 0x7f, write bytes such as b\"\\xff\"",
                false => "for a backslash write `\\\\`, or use a raw string such as r\"\\d+\"",
            };
            self.report(start, format!("unknown escape `\\{letter}`"), Some(help));
            return None;
        };
        self.at += length;
        Some(c)
    }
}
