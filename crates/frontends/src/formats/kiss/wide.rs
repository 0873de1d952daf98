//! A KISS2 machine with too many input vectors to list, as a `.spar` model with one transition for each row.

use indexmap::IndexSet;
use sparring_model::cube::BITS;
use sparring_model::diagnostic::{Diagnostic, Error, Place, Result};

use super::Reader;

/// Each has a pattern or two, which take memory to match.
const MAX_TRANSITIONS: usize = 10_000;

fn pattern(cube: &str) -> String {
    let runs = cube.as_bytes().chunk_by(|a, b| (*a == b'-') == (*b == b'-'));
    runs.map(|run| match run {
        [b'-', ..] => format!("[01]{{{}}}", run.len()),
        _ => String::from_utf8_lossy(run).into_owned(),
    })
    .collect()
}

/// A name that the language cannot spell, such as `0010`, gets `s_` before it and `_` for each sign.
fn identifiers<'a>(names: impl Iterator<Item = &'a String> + Clone) -> Vec<String> {
    let is_letter = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let is_plain = |name: &str| name.starts_with(char::is_alphabetic) && name.chars().all(is_letter);
    let mut taken: IndexSet<String> = names.clone().cloned().collect();
    let mut fresh = |name: &str| {
        let spelled = format!("s_{}", name.replace(|c| !is_letter(c), "_"));
        let numbered = (taken.len()..).map(|number| format!("{spelled}_{number}"));
        [spelled.clone()]
            .into_iter()
            .chain(numbered)
            .find(|own| taken.insert(own.clone()))
            .unwrap_or_default()
    };
    names.map(|name| if is_plain(name) { name.clone() } else { fresh(name) }).collect()
}

/// The model's text, and for each of its lines the row that it came from.
pub(super) fn translate(reader: &Reader, file: &str, initial: usize) -> Result<(String, Vec<Place>)> {
    let names = identifiers(reader.states.iter());
    let (mut by_state, mut size) = (vec![Vec::new(); names.len()], 0);
    for row in &reader.rows {
        let [sources, targets] = row.states.map(|state| reader.spread(state));
        size += sources.len() * targets.len();
        if size > MAX_TRANSITIONS {
            let message = format!(
                "the input vectors are too many to list, and the rows pass the limit of {MAX_TRANSITIONS} transitions"
            );
            return Err(Error::limit(Diagnostic::error(message).at(row.place(file))));
        }
        let answer = match row.outputs.contains('-') {
            true => format!("{BITS}!(out) if out.matches({:?})", pattern(&row.outputs)),
            false => format!("{BITS}!({:?})", row.outputs),
        };
        let exchange = format!("{BITS}?(given) if given.matches({:?}) then {answer}", pattern(&row.inputs));
        for source in sources {
            let lines =
                targets.clone().map(|target| (format!("{exchange} -> {}", names[target as usize]), row));
            by_state[source as usize].extend(lines);
        }
    }
    let first = &reader.rows[0];
    let mut lines = Vec::from(
        ["input", "output"].map(|kind| (format!("{kind} {BITS}(vector: str) as \"{{vector}}\\n\""), first)),
    );
    for state in [initial].into_iter().chain((0..names.len()).filter(|state| *state != initial)) {
        let row = by_state[state].first().map_or(first, |(_, row)| row);
        lines.push((format!("state {} {{", names[state]), row));
        lines.append(&mut by_state[state]);
        lines.push(("}".to_owned(), row));
    }
    Ok(lines.into_iter().map(|(line, row)| (line + "\n", row.place(file))).unzip())
}
