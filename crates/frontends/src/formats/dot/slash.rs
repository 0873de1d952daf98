//! Finds the slash between the input and the output of a Mealy machine, which may both hold others.

use rustc_hash::FxHashSet;

use super::drawing::Drawing;
use super::label::Label;

pub fn is_pair(label: &Label) -> bool {
    label.text.contains('/')
}

/// Whether the first slash begins a word, as in `GET /cart`.
pub fn has_path(label: &Label) -> bool {
    let around = label.text.split_once('/').filter(|_| label.pair.is_none());
    around.is_some_and(|(before, after)| {
        (before.is_empty() || before.ends_with(' ')) && !after.starts_with(' ')
    })
}

/// Input and output, where markup or a slash between spaces separates them. The output may be empty.
pub fn spaced(label: &Label) -> Option<(&str, &str)> {
    if let Some(pair) = &label.pair {
        return Some((&pair.0, &pair.1));
    }
    let text = &label.text;
    // In `GET / / 200`, the first slash is a path.
    let slashes = memchr::memchr_iter(b'/', text.as_bytes());
    match slashes.filter_map(|at| at.checked_sub(1)).find(|at| text.as_bytes()[*at..].starts_with(b" / ")) {
        Some(at) if text[at + 3..].starts_with("/ ") => Some((&text[..at + 2], &text[at + 5..])),
        Some(at) => Some((&text[..at], &text[at + 3..])),
        None => Some((text.strip_suffix(" /")?, "")),
    }
}

/// How a whole file uses slashes.
pub struct Slashes<'a> {
    are_most_spaced: bool,
    are_all_spaced: bool,
    /// The inputs of the labels that have only one slash, unless all are spaced.
    certain: FxHashSet<&'a str>,
}

impl<'a> Slashes<'a> {
    pub fn of(drawing: &'a Drawing) -> Slashes<'a> {
        let labels = || drawing.labels().map(|(label, _)| label);
        let tight = labels().filter(|label| spaced(label).is_none()).count();
        let pairs = labels().take_while(|_| tight > 0).filter_map(|label| label.text.split_once('/'));
        Slashes {
            are_most_spaced: 2 * tight <= labels().count(),
            are_all_spaced: tight == 0,
            certain: pairs
                .filter(|(_, output)| !output.contains('/'))
                .map(|(input, _)| input.trim())
                .collect(),
        }
    }

    pub fn split<'l>(&self, label: &'l Label) -> Option<(&'l str, &'l str)> {
        let (input, output) = match spaced(label) {
            Some(pair) if self.are_most_spaced || label.pair.is_some() || has_path(label) => pair,
            _ if has_path(label) => label.text.rsplit_once('/')?,
            _ => label.text.split_once('/')?,
        };
        Some((input.trim(), output.trim()))
    }

    /// Whether `label` could as well be split elsewhere, or not at all.
    pub fn is_doubtful(&self, label: &Label) -> bool {
        let Some((input, _)) = self.split(label).filter(|_| label.pair.is_none()) else { return false };
        match spaced(label).is_some_and(|(own, _)| own.trim() == input) {
            true => !self.are_all_spaced && input.contains('/') && !has_path(label),
            false => has_path(label) || !self.certain.contains(input),
        }
    }
}

/// Whether the label reads as a list of transitions, as `a/x, b/y` does. Commas in brackets do not count.
pub fn is_list(label: &Label) -> bool {
    if label.pair.is_some() || label.text.matches('/').count() < 2 {
        return false;
    }
    let mut depth = 0;
    let pieces = label.text.split(|c: char| {
        depth += i32::from("([{".contains(c)) - i32::from(")]}".contains(c));
        depth == 0 && [',', ';'].contains(&c)
    });
    let pieces: Vec<&str> = pieces.collect();
    pieces.len() > 1 && pieces.iter().all(|piece| piece.contains('/'))
}
