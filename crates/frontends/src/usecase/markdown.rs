//! Markdown as rows of plain cells, one for each line. A line without bars or tabs is a row of one cell.
//!
//! Each line is parsed as a row of a table of its own. In a whole table, Markdown would drop surplus cells and pad
//! short rows without a word, and it would not see the rows of a table that lacks its `|---|` line.

use std::ops::Range;

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};
use sparring_model::diagnostic::{Diagnostic, Place, Result};

use super::cells::{Row, tidy};
use super::flows::is_header;

const MAX_CELLS: usize = 1_000;

/// The HTML elements that only format their text.
const FORMATTING: [&str; 22] = [
    "a", "b", "big", "code", "div", "em", "font", "i", "ins", "kbd", "li", "mark", "nobr", "p", "samp",
    "small", "span", "strong", "sub", "sup", "tt", "u",
];

/// An event with its bytes.
type Piece<'a> = (Event<'a>, Range<usize>);

pub fn rows(file: &str, text: &str, warnings: &mut Vec<Diagnostic>) -> Result<Vec<Row>> {
    let (mut rows, mut columns) = (Vec::new(), 0);
    let visible = without_comments(file, text, warnings);
    for ((line, shown), number) in text.lines().zip(visible.lines()).zip(1..) {
        let bare = shown.trim().trim_start_matches(['>', ' ']);
        if bare.chars().all(|c| "|-:=+ \t".contains(c)) {
            continue;
        }
        let place = Place::whole_line(file, number, line);
        if bare.matches(['|', '\t']).count() > MAX_CELLS {
            let message = format!("this row has more than the limit of {MAX_CELLS} cells");
            return Err(Diagnostic::error(message).at(place).into());
        }
        let cells = match bare.contains('|') {
            true => fitted(&with_code_escaped(bare), columns),
            false if bare.contains('\t') => cells(&format!("|{}", bare.replace('\t', "|"))),
            false => vec![plain(bare, &Vec::from_iter(Parser::new(bare).into_offset_iter()))],
        };
        columns = if is_header(&cells) { cells.len() } else { columns };
        warnings.extend(unclosed_tag(bare, &cells).map(|warning| warning.at(place.clone())));
        rows.push(Row { place, cells });
    }
    Ok(rows)
}

/// `text` with the same lines, but nothing left of its comments.
fn without_comments(file: &str, text: &str, warnings: &mut Vec<Diagnostic>) -> String {
    let (mut visible, mut done) = (String::new(), 0);
    for (event, range) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
        if !matches!(event, Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_)) {
            continue;
        }
        while let Some(start) = text.get(done.max(range.start)..range.end).and_then(|own| own.find("<!--")) {
            let start = done.max(range.start) + start;
            let end = text[start + 2..].find("-->").map(|at| start + at + 5);
            warnings.extend(end.is_none().then(|| {
                Diagnostic::warning("this comment is never closed, so the rest of the file is passed over")
                    .at(Place::in_text(file, text, start..start + 4))
            }));
            visible.push_str(&text[done..start]);
            done = end.unwrap_or(text.len());
            visible.extend(text[start..done].matches('\n'));
        }
    }
    visible + &text[done..]
}

/// People expect a bar in code to be text, though Markdown asks for a backslash there too.
fn with_code_escaped(line: &str) -> String {
    let (mut escaped, mut done) = (String::new(), 0);
    // The bar keeps a line that begins with a tag from being read as HTML.
    let line = format!("|{}", line.strip_prefix('|').unwrap_or(line));
    for (_, code) in
        Parser::new(&line).into_offset_iter().filter(|(event, _)| matches!(event, Event::Code(_)))
    {
        escaped.push_str(&line[done..code.start]);
        escaped.push_str(&line[code.clone()].replace("\\|", "|").replace('|', "\\|"));
        done = code.end;
    }
    escaped + &line[done..]
}

/// A bare `||` in a condition is an operator, if that makes the row as wide as its table.
fn fitted(line: &str, columns: usize) -> Vec<String> {
    let split = cells(line);
    if columns == 0 || split.len() < columns + 2 {
        return split;
    }
    let joined = [" || ", "|| "].into_iter().map(|bars| cells(&line.replace(bars, " \\|\\| ")));
    joined.into_iter().find(|own| own.len() == columns).unwrap_or(split)
}

/// The cells of a line that begins with a bar.
fn cells(line: &str) -> Vec<String> {
    let is_closed = line.ends_with('|') && !line.ends_with("\\|");
    let width = line.matches('|').count() + 1;
    // A last cell that is not empty shows where the padding begins.
    let (head, rule, close) = ("|.".repeat(width), "|-".repeat(width), if is_closed { "" } else { " |" });
    let table = format!("{head}\n{rule}\n{line}{close}.");
    let pieces = Parser::new_ext(&table, Options::ENABLE_TABLES).into_offset_iter();
    let pieces: Vec<Piece> = pieces.skip_while(|(event, _)| *event != Event::Start(Tag::TableRow)).collect();
    let cells = pieces.split(|(event, _)| *event == Event::End(TagEnd::TableCell));
    let mut cells: Vec<String> = cells.map(|cell| plain(&table, cell)).collect();
    cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).unwrap_or(0));
    cells
}

/// The text that the pieces of `source` show, with each `<Placeholder>` kept.
fn plain(source: &str, pieces: &[Piece]) -> String {
    let formatting = formatting_tags(pieces);
    let (mut text, mut in_autolink) = (String::new(), false);
    for ((event, range), is_formatting) in pieces.iter().zip(formatting) {
        match event {
            Event::Start(Tag::Link { link_type: LinkType::Autolink | LinkType::Email, .. }) => {
                text.push_str(&source[range.clone()]);
                in_autolink = true;
            }
            Event::End(TagEnd::Link) => in_autolink = false,
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) if is_formula(source, range) => {
                text.push('*')
            }
            Event::InlineHtml(tag) if tag_name(tag).eq_ignore_ascii_case("br") => text.push(' '),
            Event::Text(own) | Event::Code(own) | Event::InlineHtml(own) | Event::Html(own)
                if !in_autolink && !is_formatting =>
            {
                text.push_str(own)
            }
            _ => {}
        }
    }
    // In `**From Step: **1M`, the space keeps Markdown from seeing the emphasis that is meant.
    match text.strip_prefix("**").and_then(|rest| rest.split_once("**")) {
        Some((bold, rest)) if bold.contains(char::is_alphanumeric) => tidy(&format!("{bold}{rest}")),
        _ => tidy(&text),
    }
}

/// Whether what Markdown takes for emphasis is part of something like `2*<N>*3`, `*21*#` or `[a-z]*-[0-9]*`.
fn is_formula(source: &str, range: &Range<usize>) -> bool {
    source[range.start..].starts_with('*')
        && (source[..range.start].ends_with(|c: char| c.is_alphanumeric() || ">)]`.".contains(c))
            || source[range.end..].starts_with(|c: char| c.is_alphanumeric() || "<(`#".contains(c)))
}

/// A bare `<b>` that is left in a cell may be a slip rather than a placeholder.
fn unclosed_tag(line: &str, cells: &[String]) -> Option<Diagnostic> {
    let is_bare = |tag: &str| line.split('`').step_by(2).any(|text| text.contains(tag));
    let is_left = |tag: &&str| cells.iter().any(|cell| cell.contains(tag)) && is_bare(tag);
    let tag = ["<b>", "<i>", "<em>", "<strong>"].into_iter().find(is_left)?;
    let warning = Diagnostic::warning(format!("`{tag}` is never closed, so it is read as a variable"));
    Some(warning.help("close the tag, or put the variable in backticks"))
}

/// With the `/` of a closing tag.
fn tag_name(tag: &str) -> &str {
    tag[1..].split([' ', '>']).next().unwrap_or_default().trim_end_matches('/')
}

/// By piece: whether it is a tag that formats. An opening one must be closed, since `<Code>` alone is a placeholder.
fn formatting_tags(pieces: &[Piece]) -> Vec<bool> {
    let (mut formats, mut open) = (vec![false; pieces.len()], [const { Vec::new() }; FORMATTING.len()]);
    for (at, (event, _)) in pieces.iter().enumerate() {
        let Event::InlineHtml(tag) = event else { continue };
        let name = tag_name(tag);
        let Some(kind) =
            FORMATTING.iter().position(|own| name.trim_start_matches('/').eq_ignore_ascii_case(own))
        else {
            continue;
        };
        let open: &mut Vec<(&str, usize)> = &mut open[kind];
        match name.strip_prefix('/') {
            None => open.push((name, at)),
            // In `<code><Code></code>`, the spelling tells which is closed.
            Some(name) => {
                let nearest = open.iter().rev().take(2).position(|(own, _)| *own == name).unwrap_or(0);
                let opening = open.len().checked_sub(nearest + 1).map(|index| open.remove(index).1);
                opening.into_iter().chain([at]).for_each(|at| formats[at] = true);
            }
        }
    }
    formats
}
