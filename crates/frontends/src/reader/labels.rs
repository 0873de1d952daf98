//! Tells inputs, outputs, internal steps and silence apart by their labels.

use regex::Regex;
use sparring_model::action::Direction;
use sparring_model::automaton::{Builder, DELTA, Label, TAU};
use sparring_model::diagnostic::{Diagnostic, Error, Place, Result, clip};

/// The user's patterns for files whose labels carry no marks.
#[derive(Clone, Debug, Default)]
pub struct Directions {
    /// For inputs and outputs: the pattern, and the pattern anchored at both ends.
    patterns: [Option<(Regex, Regex)>; 2],
}

/// The direction that a label's mark gives, and the label without it.
pub(crate) fn marked(label: &str) -> Option<(Direction, String)> {
    [(Direction::Input, "_i"), (Direction::Output, "_o")].into_iter().find_map(|(direction, suffix)| {
        let mark = direction.mark();
        if let Some(name) = label.strip_prefix(mark) {
            return Some((direction, name.trim().to_owned()));
        }
        if label.starts_with(['?', '!']) {
            return None;
        }
        let before_arguments = label.split_once(mark).filter(|(name, arguments)| {
            arguments.starts_with('(') && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        });
        let name = match before_arguments {
            Some((name, arguments)) => format!("{name}{arguments}"),
            None => label.strip_suffix(mark).or(label.strip_suffix(suffix))?.trim().to_owned(),
        };
        (!name.is_empty()).then_some((direction, name))
    })
}

pub(crate) fn reserved(label: &str) -> Option<Label> {
    match label {
        "tau" | "i" | "τ" => Some(TAU),
        "delta" | "δ" | "quiescence" | "!delta" | "delta!" | "!δ" | "δ!" => Some(DELTA),
        _ => None,
    }
}

impl Directions {
    pub fn new(inputs: Option<&str>, outputs: Option<&str>) -> Result<Directions> {
        let compile = |flag: &str, pattern: Option<&str>| {
            let both = |text: &str| Ok((Regex::new(text)?, Regex::new(&format!("^(?:{text})$"))?));
            pattern
                .map(both)
                .transpose()
                .map_err(|error: regex::Error| Error::new(format!("{flag}: {error}")))
        };
        Ok(Directions { patterns: [compile("--inputs", inputs)?, compile("--outputs", outputs)?] })
    }

    pub(crate) fn is_given(&self) -> bool {
        self.patterns.iter().any(Option::is_some)
    }

    /// Interns `text`. A label without a direction becomes an output, and the first is noted in `undirected`.
    pub(crate) fn classify(
        &self,
        text: &str,
        builder: &mut Builder,
        undirected: &mut Option<Diagnostic>,
        place: impl Fn() -> Place,
    ) -> Result<Label> {
        let pick = |[input, output]: [bool; 2]| {
            (input != output).then_some(if input { Direction::Input } else { Direction::Output })
        };
        let found = self
            .patterns
            .each_ref()
            .map(|pattern| pattern.as_ref().is_some_and(|(part, _)| part.is_match(text)));
        let whole = self
            .patterns
            .each_ref()
            .map(|pattern| pattern.as_ref().is_some_and(|(_, whole)| whole.is_match(text)));
        // `i` is a plausible name for an action, so a pattern that spells it out claims it.
        let spelled_out = text == "i"
            && self.patterns.iter().flatten().any(|(part, _)| {
                part.as_str().split(['|', '(', ')', '^', '$']).any(|alternative| alternative == "i")
            });
        if let Some(label) = reserved(text).filter(|_| !spelled_out) {
            return Ok(label);
        }
        let by_pattern = pick(found).or(pick(whole));
        if found[0] && by_pattern.is_none() {
            let message = format!("both --inputs and --outputs match `{}`", clip(text, 60));
            return Err(Diagnostic::error(message).at(place()).into());
        }
        let the_rest = pick(self.patterns.each_ref().map(Option::is_none));
        Ok(match (by_pattern, marked(text)) {
            (None, Some((direction, name))) => builder.label(direction, &name),
            (Some(wanted), Some((direction, name))) if wanted == direction => builder.label(direction, &name),
            _ => {
                let direction = by_pattern.or(the_rest).unwrap_or_else(|| {
                    undirected.get_or_insert_with(|| {
                        Diagnostic::error(format!(
                            "the label `{}` is neither an input nor an output",
                            clip(text, 60)
                        ))
                        .at(place())
                        .help("mark labels as `?a` and `!x`, or pass --inputs REGEX and --outputs REGEX")
                    });
                    Direction::Output
                });
                let label = builder.label(direction, text);
                builder.unmarked.extend(by_pattern.or(the_rest).is_none().then_some(label));
                label
            }
        })
    }
}
