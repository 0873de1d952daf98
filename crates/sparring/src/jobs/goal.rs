//! Finds in a model the goal that the options name.

use std::path::Path;

use sparring_engine::goal::Goal;
use sparring_frontends::lang;
use sparring_frontends::load::ModelFile;
use sparring_io::{Problem, Result};
use sparring_model::{Diagnostic, Model, TransitionId};

use crate::config::GoalOptions;
use crate::context::Context;

impl GoalOptions {
    pub(crate) fn open(&self, context: &Context, path: &Path) -> Result<ModelFile> {
        let options = lang::Options {
            condition: self.when.clone(),
            purpose: self.purpose.clone(),
            ..context.language()?
        };
        match context.open_with(path, &options)? {
            // The state of a process is a variable of the composed model, so reaching it is a condition.
            ModelFile::Program(program) if program.composition().is_some() && !self.goal.is_empty() => {
                let mut condition = format!("any([{}])", self.goal.join(", "));
                condition.extend(self.when.iter().map(|when| format!(" && ({when})")));
                let program = sparring_frontends::load::compile_file(
                    path,
                    &lang::Options { condition: Some(condition), ..options },
                )
                .map_err(|error| {
                    error.help("--goal names a state of a process, as in `Sender.Idle` or `Fork(0).Free`")
                })?;
                Ok(ModelFile::Program(program.into()))
            }
            file => Ok(file),
        }
    }

    /// For people.
    pub(crate) fn text(&self) -> Option<String> {
        let states = Some(self.goal.join(", ")).filter(|states| !states.is_empty());
        match (states, &self.when, &self.transition) {
            (Some(states), Some(when), _) => Some(format!("{states} with {when}")),
            (_, _, Some(transition)) => Some(format!("the transition `{transition}`")),
            (states, when, _) => {
                states.or(when.clone()).or(self.purpose.as_ref().map(|name| format!("the purpose {name}")))
            }
        }
    }

    /// `model` is an instance of `file`, which [`GoalOptions::open`] gave.
    pub(crate) fn resolve(&self, file: &ModelFile, model: &dyn Model) -> Result<Option<Goal>> {
        if let Some(pattern) = &self.transition {
            return transitions(model, pattern).map(|ids| Some(Goal::Transitions(ids)));
        }
        if self.goal.is_empty() {
            return Ok((self.when.is_some() || self.purpose.is_some()).then_some(Goal::States(None)));
        }
        if model.capabilities().composition.is_some() {
            return Ok(Some(Goal::States(None)));
        }
        let mut locations = Vec::new();
        for list in &self.goal {
            match named(file, model, list) {
                Ok(whole) => locations.extend(whole),
                Err(_) => list.split(',').try_for_each(|name| {
                    named(file, model, name.trim()).map(|found| locations.extend(found))
                })?,
            }
        }
        locations.sort_unstable();
        Ok(Some(Goal::States(Some(locations))))
    }
}

/// The state of that name, or else all that the file labels so.
fn named(file: &ModelFile, model: &dyn Model, name: &str) -> Result<Vec<u32>> {
    let states = || {
        (0..model.structure().state_count() as u32)
            .map(|state| (model.structure().location_name(state), state))
    };
    if let Some((_, state)) = states().find(|(own, _)| own == name) {
        return Ok(vec![state]);
    }
    let labelled: Vec<u32> =
        file.aliases().iter().filter(|(alias, _)| alias == name).map(|(_, state)| *state).collect();
    if !labelled.is_empty() {
        return Ok(labelled);
    }
    let known: Vec<String> = states().take(10_000).map(|(own, _)| own).collect();
    let error = Diagnostic::error(format!("--goal: the model has no state `{name}`"));
    let error = match name {
        _ if name.contains(['?', '!']) && !name.contains('=') || name.contains("->") => {
            error.help("for a transition, use --transition")
        }
        _ if name.contains(['<', '>', '=']) => error.help("for a condition on variables, use --when"),
        _ => error.suggest(
            name,
            known.iter().chain(file.aliases().iter().map(|(alias, _)| alias)).map(String::as_str),
        ),
    };
    let some = format!(
        "its states are {}{}",
        known[..known.len().min(8)].join(", "),
        if known.len() > 8 { ", …" } else { "" }
    );
    Err(if error.help.is_empty() { error.help(some) } else { error }.into())
}

/// The words of a transition, without the marks of its actions.
fn words(text: &str) -> Vec<&str> {
    text.split(|c: char| c.is_whitespace() || "?!()/".contains(c)).filter(|word| !word.is_empty()).collect()
}

fn transitions(model: &dyn Model, pattern: &str) -> Result<Vec<TransitionId>> {
    let (front, target) =
        pattern.rsplit_once("->").map_or((pattern, None), |(front, target)| (front, Some(target.trim())));
    let (first, rest) = front.trim().split_once(' ').unwrap_or((front.trim(), ""));
    let line = pattern.trim().parse::<usize>().ok();
    let starts_with_state = (0..model.structure().state_count() as u32)
        .any(|state| model.structure().location_name(state) == first);
    let wanted = words(if starts_with_state { rest } else { front });
    let matches = |id: &TransitionId| {
        let transition = model.structure().transition(*id);
        let own = words(transition.text.rsplit_once("->").map_or("", |(front, _)| front));
        line.map_or_else(
            || {
                (!starts_with_state || model.structure().location_name(transition.source) == first)
                    && target.is_none_or(|target| transition.text.ends_with(&format!("-> {target}")))
                    && wanted.iter().all(|word| own.contains(word))
            },
            |line| transition.line == line,
        )
    };
    let ids: Vec<TransitionId> =
        (0..model.structure().transition_count() as TransitionId).filter(matches).collect();
    if ids.is_empty() || pattern.trim().is_empty() {
        let example = (model.structure().transition_count() > 0).then(|| model.structure().transition(0));
        let problem = Problem::usage(format!("--transition: the model has no transition like `{pattern}`"));
        return Err(example.into_iter().fold(problem, |problem, first| {
            problem.help(format!(
                "write its line, or something like '{} {}'",
                model.structure().location_name(first.source),
                first.text
            ))
        }));
    }
    Ok(ids)
}
