//! Regular expressions: matching whole strings, and drawing strings that match.

use rand::Rng;
use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Class, Hir, HirKind};

use crate::chooser::Random;

#[derive(Debug)]
pub struct Pattern {
    pub source: String,
    whole: Regex,
    pub syntax: Hir,
}

impl Pattern {
    pub fn new(text: &str) -> Result<Pattern, String> {
        let syntax = regex_syntax::ParserBuilder::new().nest_limit(64).build().parse(text).map_err(
            |error| match error {
                regex_syntax::Error::Parse(error) => error.kind().to_string(),
                regex_syntax::Error::Translate(error) => error.kind().to_string(),
                other => other.to_string(),
            },
        )?;
        let whole =
            RegexBuilder::new(&format!(r"\A(?:{syntax})\z")).build().map_err(|error| error.to_string())?;
        Ok(Pattern { source: text.to_owned(), whole, syntax })
    }

    pub fn matches(&self, text: &str) -> bool {
        self.whole.is_match(text)
    }

    /// Ignores assertions such as `\b`, so callers test the result.
    pub fn sample(&self, random: &mut Random) -> String {
        let mut text = String::new();
        walk(&self.syntax, random, &mut text);
        text
    }
}

fn walk(syntax: &Hir, random: &mut Random, text: &mut String) {
    match syntax.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => text.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Capture(group) => walk(&group.sub, random, text),
        HirKind::Concat(parts) => parts.iter().for_each(|part| walk(part, random, text)),
        HirKind::Alternation(parts) => walk(&parts[random.random_range(0..parts.len())], random, text),
        HirKind::Repetition(repetition) => {
            let most = repetition.max.unwrap_or(repetition.min.saturating_add(6));
            let times = match random.random_range(0..4) {
                0 => repetition.min,
                1 => most,
                _ => random.random_range(repetition.min..=most),
            };
            for _ in 0..times {
                if text.len() > 100_000 {
                    break;
                }
                walk(&repetition.sub, random, text);
            }
        }
        HirKind::Class(class) => {
            let ranges: Vec<(char, char)> = match class {
                Class::Unicode(class) => class.iter().map(|range| (range.start(), range.end())).collect(),
                Class::Bytes(class) => {
                    class.iter().map(|range| (range.start().into(), range.end().into())).collect()
                }
            };
            // Printable ASCII where the class has any, since `.` and `\w` hold much that few systems expect.
            let printable: Vec<char> =
                ranges.iter().flat_map(|&(low, high)| low.max(' ')..=high.min('~')).collect();
            if !printable.is_empty() {
                text.push(printable[random.random_range(0..printable.len())]);
            } else if !ranges.is_empty() {
                let (low, high) = ranges[random.random_range(0..ranges.len())];
                text.push(random.random_range(low..=high));
            }
        }
    }
}
