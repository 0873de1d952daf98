//! Test cases that list their values, made from as much of the model as they need.

use sparring_engine::finite::Gap;
use sparring_engine::game::{Arena, Scope, Solution};
use sparring_engine::goal::{Goal, GoalAutomaton};
use sparring_engine::suspension::Suspension;
use sparring_engine::testcase::parts::Parts;
use sparring_engine::testcase::{self, Builder, SavedSuite, traces};
use sparring_frontends::lang;
use sparring_io::{Problem, Result};
use sparring_model::diagnostic::count;
use sparring_model::{Diagnostic, Direction, Model, State, TransitionId};

use super::{Options, Tests};
use crate::context::{Context, refuse_cubes, refuse_time};
use crate::saved::test_cases::{ExplicitFile, Saved, strategy};

/// How many transitions a message names.
const NAMED: usize = 8;

/// The tests that one part of the model gives.
struct Draft {
    saved: SavedSuite,
    /// The transitions that a covering suite lacks.
    missed: Vec<TransitionId>,
    /// Those that a test for a goal needs.
    jokers: u32,
}

impl Draft {
    /// What a larger part might save.
    fn shortfall(&self) -> usize {
        self.missed.len() + self.jokers as usize
    }
}

pub(super) fn tests(options: &Options, context: &Context) -> Result<Tests> {
    let file = match options.goal.text() {
        // A goal may ask for any value of a counter.
        Some(_) => options.goal.open(context, &options.model)?,
        None => context
            .open_with(&options.model, &lang::Options { caps_counters: true, ..context.language()? })?,
    };
    let (model, _) = context.bind(&file, None)?;
    refuse_cubes(&*model, "`generate`")?;
    refuse_time(&*model, "`generate`")?;
    let goal = options.goal.resolve(&file, &*model)?;
    let (Draft { saved, missed, jokers }, gap) = best_draft(&*model, goal.as_ref(), options, context)?;

    let structure = model.structure();
    let transitions = missed.into_iter().map(|id| structure.transition(id));
    let missed: Vec<String> =
        transitions.map(|each| format!("{}: {}", structure.location_name(each.source), each.text)).collect();
    let (model, set) = (Some(options.model.display().to_string()), context.header(&options.model).set);
    let file = Saved::Explicit(ExplicitFile { saved, model, set }.into());
    let Some(limit) = gap.map(Gap::into_error) else {
        return Ok(Tests { file, left_out: missed, unreached: Vec::new() });
    };
    let lacks = format!("no test was found for {}", count(missed.len(), "transition"));
    if jokers > 0 {
        let note = format!("the test needs {}, and a better one may exist", count(jokers as usize, "joker"));
        context.note(&format!("{note}: {}", limit.summary()));
    } else if options.partial {
        let warning = Diagnostic::warning(format!("{lacks}: {}", limit.summary()));
        context.warn(&missed.iter().take(NAMED).fold(warning, Diagnostic::help));
    } else {
        let named = missed[..missed.len().min(NAMED)].join("; ");
        return Err(limit.help(format!("{lacks}: {named}")).help("--partial writes the other tests").into());
    }
    Ok(Tests { file, left_out: Vec::new(), unreached: missed })
}

/// Also gives what ended the search, if a larger part might give a better draft.
fn best_draft(
    model: &dyn Model,
    goal: Option<&Goal>,
    options: &Options,
    context: &Context,
) -> Result<(Draft, Option<Gap>)> {
    let watched = goal.filter(|goal| matches!(goal, Goal::Transitions(_))).map(|goal| goal.watch(model));
    let watched = watched.transpose()?;
    let is_goal = |state: &State| match goal {
        Some(goal @ Goal::States(_)) => goal.holds_in(model, state),
        _ => Ok(state.mark != 0),
    };
    let plays = options.strategy.as_deref().map(|path| strategy::plays(context.reading(path))).transpose()?;
    let input = |text: &str| model.alphabet().recognise(Direction::Input, text.strip_prefix('?')?);
    let parts = Parts {
        model: watched.as_ref().map_or(model, |watched| watched),
        limits: context.limits(),
        is_goal: goal.is_some().then_some(&is_goal),
        inputs: plays.map(|plays| {
            let inputs: indexmap::IndexSet<_> = plays.iter().filter_map(|rule| input(&rule.play)).collect();
            inputs.into_iter().collect()
        }),
    };
    let (mut best, mut refusal): (Option<Draft>, _) = (None, None);
    let gap = parts.find(|finite, is_whole| {
        let drafted = draft(&GoalAutomaton::with(finite, is_goal)?, options, context);
        if is_whole {
            (best, refusal) = (None, None);
        }
        match drafted {
            Ok(Some(new)) if best.as_ref().is_none_or(|old| new.shortfall() < old.shortfall()) => {
                best = Some(new)
            }
            Ok(_) => {}
            // A strategy may name what only a larger part has.
            Err(problem) => refusal = Some(problem),
        }
        Ok(best.as_ref().is_some_and(|best| best.shortfall() == 0) || context.cancel.check().is_err())
    })?;
    context.cancel.check()?;
    let name = options.goal.text().unwrap_or_default();
    Err(match (best, refusal, gap) {
        (Some(best), _, gap) => return Ok((best, gap)),
        (_, Some(problem), Some(gap)) if problem.error().is_limit() => {
            gap.into_error().help(problem.error().summary()).into()
        }
        (_, Some(problem), _) => problem,
        (_, _, Some(gap)) if goal.is_some() => {
            gap.into_error().help(format!("no way to {name} was found")).into()
        }
        (_, _, Some(gap)) => gap.into_error().into(),
        _ => Problem::usage(format!("{name} is out of reach, so no test can pass"))
            .help("`sparring solve` says why"),
    })
}

/// `None` if no test can pass within this part.
fn draft(part: &GoalAutomaton, options: &Options, context: &Context) -> Result<Option<Draft>> {
    let (finite, limit) = (&part.finite, context.limits().states);
    let strategies =
        options.strategy.as_deref().map(|path| strategy::read(path, &finite.automaton)).transpose()?;
    let assumption =
        context.assumed().or(strategies.as_ref().and_then(|file| file.assumption)).unwrap_or_default();
    let suspension = Suspension::of_part(&finite.automaton, |state| finite.is_whole(state), limit)?;
    if suspension.is_cut(0) {
        return Ok(None);
    }
    let mut builder = Builder::new(Arena::new(&suspension, assumption), limit);
    let (mut missed, mut jokers, goal) = (Vec::new(), 0, options.goal.text());
    if let Some(name) = &goal {
        let solution = Solution::new(builder.arena, &part.goal_nodes(&suspension), Scope::Everywhere);
        let Some(needed) = solution.jokers(0) else { return Ok(None) };
        jokers = needed;
        testcase::reach(&mut builder, &solution, format!("reach {name}"), options.retries)?;
    } else if let Some(file) = strategies {
        file.strategies
            .into_iter()
            .try_for_each(|(name, strategy)| traces::test_of(&mut builder, name, &strategy))?;
    } else {
        let by_state = options.cover.as_deref() == Some("states");
        missed = testcase::cover(&mut builder, finite, by_state, options.retries)?;
    }
    let saved = SavedSuite::new(builder, finite, goal.is_some().then_some(&part.goals), assumption);
    Ok(Some(Draft { saved, missed, jokers }))
}
