//! A label as the text that Graphviz draws, and the transitions or the output in it.

use html_escape::decode_html_entities;
use smallvec::{SmallVec, smallvec};

use super::lexer::Text;
use crate::reader::labels::{marked, reserved};

/// The characters of a label that is no HTML, each with whether a backslash escapes it.
fn escaped_chars(text: &str) -> impl Iterator<Item = (usize, char, bool)> {
    let mut chars = text.char_indices();
    std::iter::from_fn(move || {
        let (at, c) = chars.next()?;
        Some((c == '\\').then(|| chars.next()).flatten().map_or((at, c, false), |(_, c)| (at, c, true)))
    })
}

/// Graphviz drops such a backslash. It is kept here, since learners write names such as `\x00` unescaped.
pub fn has_stray_backslash(text: &Text) -> bool {
    !text.is_html
        && text.text.contains('\\')
        && escaped_chars(&text.text)
            .any(|(_, c, escaped)| escaped && c.is_alphanumeric() && !"nlr".contains(c))
}

fn tidy(pieces: Vec<String>) -> Vec<String> {
    let pieces =
        pieces.iter().map(|piece| decode_html_entities(&piece.replace("&nbsp;", " ")).trim().to_owned());
    pieces.filter(|piece| !piece.is_empty()).collect()
}

/// The lines of a label that is no HTML, without the empty ones.
fn lines(text: &str) -> Vec<String> {
    let (mut lines, mut line) = (Vec::new(), String::new());
    for (_, c, escaped) in escaped_chars(text) {
        match (c, escaped) {
            ('\n', _) | ('n' | 'l' | 'r', true) => lines.push(std::mem::take(&mut line)),
            (_, true) if c.is_alphanumeric() => line.extend(['\\', c]),
            _ => line.push(c),
        }
    }
    lines.push(line);
    tidy(lines)
}

/// By table row, the pieces of text between an HTML label's line breaks and cells, without tags.
fn html_rows(html: &str) -> Vec<Vec<String>> {
    let (mut rows, mut row, mut cell) = (Vec::new(), Vec::new(), String::new());
    // A line break in the file is no more than a space.
    let html = html.split('\n').map(str::trim).collect::<Vec<_>>().join(" ");
    let mut rest = html.as_str();
    while let Some((text, after)) = rest.split_once('<') {
        let (tag, after) =
            after.split_once(if after.starts_with("!--") { "-->" } else { ">" }).unwrap_or_default();
        cell.push_str(text);
        let name = tag.split([' ', '\t', '/']).next().unwrap_or_default().to_ascii_lowercase();
        row.extend(["br", "td", "tr"].contains(&name.as_str()).then(|| std::mem::take(&mut cell)));
        rows.extend((name == "tr").then(|| std::mem::take(&mut row)));
        rest = after;
    }
    row.push(cell + rest);
    rows.into_iter().chain([row]).map(tidy).filter(|row| !row.is_empty()).collect()
}

/// On one line.
pub fn plain(text: &Text) -> String {
    if text.is_html { html_rows(&text.text).concat() } else { lines(&text.text) }.join(" ")
}

/// One transition's label.
#[derive(Default)]
pub struct Label {
    pub text: String,
    /// Input and output, where markup has separated them.
    pub pair: Option<Box<(String, String)>>,
    /// The lines that were joined, if there were several.
    pub lines: Vec<String>,
}

impl Label {
    fn of(text: String) -> Label {
        Label { text, ..Label::default() }
    }

    fn joined(lines: Vec<String>) -> Label {
        Label { text: lines.join(" "), pair: None, lines: if lines.len() > 1 { lines } else { Vec::new() } }
    }

    fn pair(input: &str, outputs: &[String]) -> Label {
        let output = outputs.join(" ");
        let text = format!("{input} / {output}");
        Label { text, pair: Some(Box::new((input.to_owned(), output))), lines: Vec::new() }
    }
}

/// The transitions that one edge stands for: none if the label is blank, usually one, or one for each line or row.
pub fn transitions(text: &Text) -> SmallVec<[Label; 1]> {
    if !text.is_html && memchr::memchr3(b'\\', b'\n', b'&', text.text.as_bytes()).is_none() {
        let line = Some(text.text.trim()).filter(|line| !line.is_empty());
        return line.map(|line| Label::of(line.to_owned())).into_iter().collect();
    } else if !text.is_html {
        let lines = lines(&text.text);
        let is_whole = |line: &String| {
            line.contains('/') && line != "/" && !line.starts_with("/ ")
                || marked(line).is_some()
                || reserved(line).is_some()
                || probable(line).is_some()
        };
        return match lines.iter().all(is_whole) {
            true => lines.into_iter().map(Label::of).collect(),
            false => smallvec![Label::joined(lines)],
        };
    }
    let rows = html_rows(&text.text);
    let cells = rows.concat();
    let is_exchange = |row: &[String]| row.get(1).is_some_and(|cell| cell == "/");
    let all = |test: &dyn Fn(&String) -> bool| cells.iter().all(test);
    if cells.len().is_multiple_of(3) && cells.chunks(3).all(is_exchange) {
        cells.chunks(3).map(|row| Label::pair(&row[0], &row[2..])).collect()
    } else if rows.iter().all(|row| is_exchange(row)) {
        rows.iter().map(|row| Label::pair(&row[0], &row[2..])).collect()
    } else if cells.len() == 1
        || all(&|cell| cell.contains('/'))
        || ['?', '!'].iter().any(|mark| all(&|cell| cell.starts_with(*mark)))
    {
        cells.into_iter().map(Label::of).collect()
    } else if cells[0].ends_with(" /") || cells[1].starts_with("/ ") || cells.iter().any(|cell| cell == "/") {
        smallvec![Label::joined(cells)]
    } else {
        smallvec![Label::pair(&cells[0], &cells[1..])]
    }
}

/// `text:0.8` as the text and the number.
pub fn weighted(text: &str) -> Option<(&str, f64)> {
    let (text, number) = text.rsplit_once(':')?;
    let number: f64 = number.trim().parse().ok()?;
    number.is_finite().then_some((text.trim(), number))
}

/// Like [`weighted`], for a number from 0 to 1.
pub fn probable(text: &str) -> Option<(&str, f64)> {
    weighted(text).filter(|(_, number)| (0.0..=1.0).contains(number))
}

/// What stands between a state's name and its output.
#[derive(Clone, Copy, PartialEq)]
pub enum Divider {
    Bar,
    SpacedSlash,
    /// A bare slash or markup, which a mere name may hold too.
    Other,
}

/// The label of a state of a Moore machine.
pub struct Fields {
    pub name: String,
    pub output: String,
    pub divider: Divider,
}

/// What is inside the braces, if one pair of them encloses all of `text`.
fn braced(text: &str) -> Option<&str> {
    let inner = text.trim().strip_prefix('{')?;
    let mut depth = 1;
    let (end, ..) = escaped_chars(inner).find(|(_, c, escaped)| {
        depth += i32::from(*c == '{' && !escaped) - i32::from(*c == '}' && !escaped);
        depth == 0
    })?;
    (end + 1 == inner.len()).then(|| &inner[..end])
}

/// From `{ name | output }`, `name|output` or `name / output`. AALpy escapes nothing in an output, so further
/// bars are text, and so are braces where the whole label has none and a `<port>` with nothing after it.
pub fn fields(text: &Text, is_record: bool) -> Option<Fields> {
    let slashed = |text: &str| {
        let spaced = text.split_once(" / ").or(text.strip_suffix(" /").map(|name| (name, "")));
        let divider = if spaced.is_some() { Divider::SpacedSlash } else { Divider::Other };
        let (name, output) = spaced.or(text.split_once('/'))?;
        Some(Fields { name: name.trim().to_owned(), output: output.trim().to_owned(), divider })
    };
    if text.is_html {
        return match &html_rows(&text.text).concat()[..] {
            [name, .., output] => {
                Some(Fields { name: name.clone(), output: output.clone(), divider: Divider::Other })
            }
            cells => slashed(cells.first()?),
        };
    }
    let outer = braced(&text.text);
    let record = outer.map_or(&*text.text, |outer| braced(outer).unwrap_or(outer));
    let Some((bar, ..)) = escaped_chars(record).find(|(_, c, escaped)| *c == '|' && !escaped) else {
        return slashed(&lines(record).join(" "));
    };
    let [name, output] = [&record[..bar], &record[bar + 1..]].map(|field| {
        let field = outer.and_then(|_| braced(field)).unwrap_or(field).trim();
        let port = field.strip_prefix('<').and_then(|rest| rest.split_once('>'));
        let field = port.filter(|(_, rest)| is_record && !rest.is_empty()).map_or(field, |(_, rest)| rest);
        lines(field).join(" ")
    });
    Some(Fields { name, output, divider: Divider::Bar })
}
