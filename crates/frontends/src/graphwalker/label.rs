//! The labels of a yEd drawing: `name [guard] / action; REQTAG: a, b` and the like, in any order.

use std::sync::LazyLock;

use regex::Regex;
use sparring_model::diagnostic::{Diagnostic, Result};

use super::Script;

#[derive(Default)]
pub struct Label {
    pub name: String,
    pub guard: Option<Script>,
    pub actions: Vec<Script>,
    /// The actions that run once, before the walk.
    pub init: Vec<Script>,
    pub shared: Option<String>,
    pub requirements: Vec<String>,
    pub is_blocked: bool,
    pub weight: f64,
    pub dependency: f64,
    /// The warning that `BACKTRACK` is skipped.
    pub backtrack: Option<Diagnostic>,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a constant")
}

static KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:(BLOCKED)\b|(SHARED|INIT)\s*:|(REQTAG)\s*[:=]|((?i:weight|dependency))\s*=)")
});
/// The keywords of GraphWalker 2, each of which fills a line after the first.
static OLD_KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:(INDEX) *= *\d+|(NO_MERGE|MERGE|SWITCH_MODEL|SUBGRAPH|BACKTRACK))[ \t\r]*(?:\n|$)")
});
/// With a `;` or an operator after it, `weight = 3` is an action on a variable of that name.
static AFTER_ACTIONS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:BLOCKED\s*(?:$|\w)|(?:SHARED|INIT)\s*:|REQTAG\s*[:=]|(?i:weight|dependency)\s*=\s*[\d.,]+(?:\s*$|\s+[\w\[]))",
    )
});
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\w$]+(?:[.;-][\w$]+)*"));
static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?://[^\n]*|/\*(?s:.*?)\*/)"));
static STRING: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"#));

/// The first byte outside strings and comments at which `is_end` holds, given how many brackets are open.
fn end_of_code(text: &str, mut is_end: impl FnMut(usize, i32) -> bool) -> Option<usize> {
    let (mut at, mut depth) = (0, 0);
    while let Some(next) = text[at..].chars().next() {
        if is_end(at, depth) {
            return Some(at);
        }
        depth += i32::from("[{(".contains(next)) - i32::from("]})".contains(next));
        let skipped = STRING.find(&text[at..]).or_else(|| COMMENT.find(&text[at..]));
        at += skipped.map_or(next.len_utf8(), |found| found.end());
    }
    None
}

fn ends_line(text: &str) -> bool {
    text.trim_end_matches([' ', '\t']).ends_with('\n')
}

fn end_of_actions(text: &str) -> usize {
    let is_end = |at: usize, depth: i32| {
        let (before, rest) = text.split_at(at);
        let is_guard = rest.starts_with('[') && before.trim_end().ends_with(';');
        let starts_word = before.ends_with(|c: char| c.is_whitespace() || c == ';');
        let is_keyword = || AFTER_ACTIONS.is_match(rest) || OLD_KEYWORD.is_match(rest) && ends_line(before);
        depth == 0 && (is_guard || starts_word && is_keyword())
    };
    end_of_code(text, is_end).unwrap_or(text.len())
}

/// Whether this is the label of the node from which the start edge comes.
pub fn is_start(whole: &Script) -> bool {
    let mut lines = whole.text.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.next().is_some_and(|first| first.eq_ignore_ascii_case("start"))
        && lines.all(|line| OLD_KEYWORD.is_match(line))
}

pub fn parse(whole: &Script, is_edge: bool) -> Result<Label> {
    let mut label = Label::default();
    let script = |text: &str| Script { text: text.trim().to_owned(), place: whole.place.clone() };
    let mut rest = whole.text.trim_start();
    while !rest.is_empty() {
        let start = whole.text.len() - rest.len();
        let word = rest.split_whitespace().next().unwrap_or_default();
        let error = |message: String| whole.error(start..start + word.len(), message);
        if let Some(old) = OLD_KEYWORD.captures(rest).filter(|_| ends_line(&whole.text[..start])) {
            match old.extract().1 {
                ["INDEX" | "NO_MERGE"] => {}
                ["BACKTRACK"] => {
                    let warning = error("BACKTRACK is a keyword of GraphWalker 2, and is skipped".to_owned());
                    let warning = Diagnostic { is_warning: true, ..warning };
                    label.backtrack = Some(warning.help("draw an edge for the way back"));
                }
                [word] => {
                    let error = error(format!("{word} is a keyword of GraphWalker 2, which is not read"));
                    let help = "to join models, give their common vertices a line SHARED:NAME";
                    return Err(error.help(help).into());
                }
            }
            rest = rest[old[0].len()..].trim_start();
            continue;
        }
        let keyword = KEYWORD.captures(rest).map(|found| {
            let word = found.iter().skip(1).flatten().next().map_or("", |word| word.as_str());
            (word.to_uppercase(), rest[found[0].len()..].trim_start())
        });
        rest = match (keyword.as_ref().map(|(word, after)| (word.as_str(), *after)), is_edge) {
            (Some(("BLOCKED", after)), _) => {
                label.is_blocked = true;
                after
            }
            (Some(("REQTAG", after)), _) => {
                let mut end = after.find('\n').unwrap_or(after.len());
                while after[..end].trim_end().ends_with(',') && end < after.len() {
                    end = after[end + 1..].find('\n').map_or(after.len(), |more| end + 1 + more);
                }
                let end = end_of_actions(&after[..end]);
                let tags = after[..end].split(',').map(str::trim).filter(|tag| !tag.is_empty());
                label.requirements.extend(tags.map(str::to_owned));
                &after[end..]
            }
            (Some(("SHARED", after)), false) => {
                let name =
                    NAME.find(after).ok_or_else(|| error("expected a name after SHARED:".to_owned()))?;
                label.shared = Some(name.as_str().to_owned());
                &after[name.end()..]
            }
            (Some(("INIT", after)), false) => {
                let (code, after) = after.split_at(end_of_actions(after));
                label.init.push(script(code));
                after
            }
            (Some((word @ ("WEIGHT" | "DEPENDENCY"), after)), true) => {
                let (digits, after) = after.split_at(after.find(char::is_whitespace).unwrap_or(after.len()));
                let number = digits.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
                *(if word == "WEIGHT" { &mut label.weight } else { &mut label.dependency }) = number
                    .ok_or_else(|| error(format!("expected a number such as 0.25, found `{digits}`")))?;
                after
            }
            (Some((word, _)), _) => {
                let owner = if is_edge { "a vertex" } else { "an edge" };
                return Err(error(format!("only {owner} can have {word}")).into());
            }
            (None, _) if COMMENT.is_match(rest) => &rest[COMMENT.find(rest).map_or(0, |found| found.end())..],
            (None, true) if rest.starts_with('[') && label.guard.is_none() => {
                let end = end_of_code(rest, |at, depth| depth == 1 && rest[at..].starts_with(']'))
                    .ok_or_else(|| error("this guard is never closed".to_owned()))?;
                label.guard = Some(script(&rest[1..end])).filter(|guard| !guard.text.is_empty());
                &rest[end + 1..]
            }
            (None, _) if rest.starts_with('/') => {
                let (code, after) = rest[1..].split_at(end_of_actions(&rest[1..]));
                label.actions.push(script(code));
                after
            }
            (None, _) => {
                let help = match is_edge {
                    true => "an edge's label reads `name [guard] / action;`, and a name has no spaces",
                    false => {
                        "a vertex has a name without spaces, and perhaps SHARED:, INIT:, REQTAG: or BLOCKED"
                    }
                };
                let name = NAME.find(rest).filter(|_| label.name.is_empty());
                let name =
                    name.ok_or_else(|| error(format!("unexpected `{word}` in this label")).help(help))?;
                label.name = name.as_str().to_owned();
                &rest[name.end()..]
            }
        }
        .trim_start();
    }
    Ok(label)
}
