//! Tests that are plain words of inputs: one a line, with tabs between the inputs, or the JSON that holds them.

use std::io::{self, Write};
use std::path::Path;

use serde::Deserialize;
use sparring_model::text::Lines;
use sparring_model::{Diagnostic, Error, Result};

/// What `suite --json` and `sequence --json` print.
#[derive(Deserialize)]
struct Printed {
    tests: Option<Vec<Vec<String>>>,
    sequence: Option<Vec<String>>,
}

pub fn write(out: &mut dyn Write, word: &[&str]) -> io::Result<()> {
    writeln!(out, "{}", word.join("\t"))
}

/// Without tabs, it takes spaces, commas or semicolons. A name may hold those too, so the longest name wins.
pub fn parse<T>(text: &str, input: &impl Fn(&str) -> Result<T, String>) -> Result<Vec<T>, String> {
    let one = |name: &str| {
        let unquoted = name
            .strip_prefix('"')
            .and_then(|name| name.strip_suffix('"'))
            .map(|name| name.replace("\"\"", "\""));
        input(name).or_else(|cause| {
            input(unquoted.as_deref().unwrap_or(name).trim_start_matches('?')).map_err(|_| cause)
        })
    };
    if text.contains('\t') {
        return text.split('\t').map(str::trim).filter(|name| !name.is_empty()).map(one).collect();
    }
    const SEPARATORS: [char; 3] = [' ', ',', ';'];
    /// The most separators inside one name.
    const LONGEST: usize = 16;
    let (mut rest, mut word) = (text.trim_matches(SEPARATORS), Vec::new());
    while !rest.is_empty() {
        let ends: Vec<usize> =
            rest.match_indices(SEPARATORS).map(|(at, _)| at).chain([rest.len()]).take(LONGEST).collect();
        let longest = ends.iter().rev().find_map(|end| Some((one(&rest[..*end]).ok()?, *end)));
        let (found, end) = longest.map_or_else(|| one(&rest[..ends[0]]).map(|found| (found, ends[0])), Ok)?;
        word.push(found);
        rest = rest[end..].trim_start_matches(SEPARATORS);
    }
    Ok(word)
}

/// Streams the words of a file. `-` is standard input.
pub fn read<'a, T: 'a>(
    path: &Path,
    input: impl Fn(&str) -> Result<T, String> + 'a,
) -> Result<impl Iterator<Item = Result<Vec<T>>> + 'a> {
    let mut lines =
        if path == Path::new("-") { Lines::new("standard input", io::stdin())? } else { Lines::open(path)? }
            .with_longest(1 << 30);
    let (mut listed, mut is_empty) = (Vec::<Vec<String>>::new().into_iter(), true);
    let mut next = move || -> Result<Option<Vec<T>>> {
        loop {
            let name = lines.name().to_owned();
            if let Some(names) = listed.next() {
                is_empty = false;
                return names
                    .iter()
                    .map(|each| input(each))
                    .collect::<Result<_, _>>()
                    .map(Some)
                    .map_err(|cause| Error::new(format!("{name}: {cause}")));
            }
            let Some(line) = lines.next_line()? else {
                return if is_empty { Err(Error::new(format!("{name} holds no test"))) } else { Ok(None) };
            };
            if is_empty && line.text.trim_start().starts_with('{') {
                let mut text = line.text.to_owned();
                while let Some(line) = lines.next_line()? {
                    text.extend(["\n", line.text]);
                }
                let printed: Printed = serde_json::from_str(&text).map_err(|error| {
                    Diagnostic::error(format!("{name} is not what `suite` or `sequence` writes: {error}"))
                        .help("`sparring run` runs the files of `generate`")
                })?;
                listed = printed.tests.unwrap_or(Vec::from_iter(printed.sequence)).into_iter();
            } else if !line.text.trim().is_empty() {
                match parse(line.text, &input) {
                    Err(_) if line.text.starts_with('#') => {}
                    word => {
                        is_empty = false;
                        return Ok(Some(word.map_err(|cause| line.error(cause))?));
                    }
                }
            }
        }
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}
