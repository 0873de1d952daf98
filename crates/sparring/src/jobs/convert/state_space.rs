//! The state space of models, as `.aut` or DOT.

use std::path::{Path, PathBuf};

use regex::Regex;
use sparring_engine::explore::{DELTA, Label, Reduction, Source, Unfolded, unfold};
use sparring_frontends::formats::aut::{self, Listed};
use sparring_frontends::formats::dot;
use sparring_io::{Problem, Result};
use sparring_model::{Diagnostic, Direction};

use super::Size;
use crate::context::Context;
use crate::jobs::explore::Parallel;

#[derive(Debug, Default, PartialEq)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(feature = "cli", command(next_help_heading = "For models"))]
pub struct Abstraction {
    /// Make these actions internal; the pattern must match a whole name or label, without its mark
    #[cfg_attr(feature = "cli", arg(long, value_name = "REGEX"))]
    hide: Option<String>,
    /// Make all other actions internal
    #[cfg_attr(feature = "cli", arg(long, value_name = "REGEX"))]
    keep: Option<String>,
    /// Minimise by branching bisimulation, keeping deadlocks and divergence
    #[cfg_attr(feature = "cli", arg(long))]
    reduce: bool,
    /// Reduce, and also drop the loops of internal steps
    #[cfg_attr(feature = "cli", arg(long))]
    ignore_divergence: bool,
    /// Reduce one subsystem at a time, and never build the whole product
    #[cfg_attr(feature = "cli", arg(long))]
    hierarchical: bool,
}

struct Pattern(Regex);

impl Pattern {
    fn new(flag: &str, text: Option<&String>) -> Result<Option<Pattern>> {
        let compile = |text: &String| Regex::new(text).and_then(|_| Regex::new(&format!("^(?:{text})$")));
        let pattern =
            text.map(compile).transpose().map_err(|error| Problem::usage(format!("{flag}: {error}")))?;
        Ok(pattern.map(Pattern))
    }

    fn matches(&self, label: &Label) -> bool {
        let name = label.name.split(['(', ' ']).next().unwrap_or_default();
        self.0.is_match(&label.name) || self.0.is_match(name)
    }
}

/// `!delta` would be read as silence.
fn spelled(label: &Label) -> String {
    match (label.direction, label.name.as_str()) {
        (Some(Direction::Output), name @ ("delta" | "δ")) => format!("{name}_o"),
        _ => label.to_string(),
    }
}

impl Abstraction {
    pub fn write(
        &self,
        models: &[PathBuf],
        is_dot: bool,
        out: Option<&Path>,
        context: &Context,
    ) -> Result<Size> {
        if context.json && out.is_none() {
            return Err(Problem::usage("with --json, a form that is not JSON needs --out"));
        }
        let (hide, keep) =
            (Pattern::new("--hide", self.hide.as_ref())?, Pattern::new("--keep", self.keep.as_ref())?);
        let hides = |label: &Label| {
            hide.as_ref().is_some_and(|own| own.matches(label))
                || keep.as_ref().is_some_and(|own| !own.matches(label))
        };
        let reduction = (self.reduce || self.ignore_divergence || self.hierarchical).then_some(Reduction {
            keeps_divergence: !self.ignore_divergence,
            is_hierarchical: self.hierarchical,
        });
        let parallel = Parallel::load(models, context)?;
        let sources = parallel.sources();
        let Unfolded { lts, labels } = unfold(&sources, &hides, reduction, context.limits())?;
        for (flag, pattern) in [("--hide", &hide), ("--keep", &keep)] {
            if pattern
                .as_ref()
                .is_some_and(|own| !labels[DELTA as usize + 1..].iter().any(|label| own.matches(label)))
            {
                context.warn(&Diagnostic::warning(format!("{flag} matches no action")));
            }
        }
        for (name, source) in &sources {
            if matches!(source, Source::Automaton(automaton) if automaton.has_probabilities()) {
                context.warn(&Diagnostic::warning(format!("the probabilities of {name} are left out")));
            }
        }

        let (states, transitions) = (lts.state_count(), lts.edge_count());
        let labels: Vec<String> = labels.iter().map(spelled).collect();
        let listed =
            Listed { initial: lts.initial, states, transitions, labels: &labels, edges: lts.triples() };
        context.emit(out, |out| if is_dot { dot::write(listed, out) } else { aut::write(listed, out) })?;
        Ok(Size { states, transitions })
    }
}
