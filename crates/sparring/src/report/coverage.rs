//! The transitions that a test did not cover, and why.

use std::fmt::Write;

use serde::Serialize;
use sparring_engine::Judge;
use sparring_engine::faults::{FaultDomain, Tally};
use sparring_engine::finite::{Finite, Limits};
use sparring_engine::reach::Reach;
use sparring_engine::semantics::Answer;
use sparring_engine::strategy::{Order, RaceGoal, Strategy};
use sparring_model::TransitionId;

use super::DIM;

/// Small enough that the analysis is not noticed at the end of a test.
const LIMITS: Limits = Limits { states: 30_000, values: 4_096 };
const SHOWN: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Criterion {
    States,
    Transitions,
    /// Each input and output that can cross, in each order that can be told apart
    Races,
    /// Those that the edges and vertices of a GraphWalker model name
    Requirements,
}

impl Criterion {
    pub fn noun(self) -> &'static str {
        match self {
            Criterion::States => "state",
            Criterion::Transitions => "transition",
            Criterion::Races => "race order",
            Criterion::Requirements => "requirement",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// Proved from the model.
    Unreachable,
    NeverChosen,
    Ambiguous,
    NotReached,
}

impl Reason {
    pub fn text(self) -> &'static str {
        match self {
            Reason::Unreachable => "unreachable in the model",
            Reason::NeverChosen => "the system never chose it",
            Reason::Ambiguous => "perhaps taken, but no event told it from another",
            Reason::NotReached => "not reached in this test",
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Uncovered {
    #[serde(skip)]
    pub id: TransitionId,
    pub state: String,
    pub transition: String,
    pub file: String,
    pub line: usize,
    pub reason: Reason,
}

pub fn uncovered(judge: &Judge, strategy: &dyn Strategy) -> Vec<Uncovered> {
    let (model, coverage) = (judge.model(), &judge.coverage);
    if coverage.covered() == coverage.total() {
        return Vec::new();
    }
    let reach = Reach::of(&Finite::partial(model, LIMITS));
    let describe = |id| {
        let reason = match reach.transitions[id as usize] {
            Answer::No => Reason::Unreachable,
            _ if coverage.is_possible(id) => Reason::Ambiguous,
            _ if strategy.was_declined(id) => Reason::NeverChosen,
            _ => Reason::NotReached,
        };
        let transition = model.structure().transition(id);
        let state = model.structure().location_name(transition.source);
        Uncovered {
            id,
            state,
            transition: transition.text,
            file: transition.file,
            line: transition.line,
            reason,
        }
    };
    let mut uncovered: Vec<Uncovered> =
        coverage.uncovered().filter(|id| coverage.adds(*id)).map(describe).collect();
    uncovered.sort_by_key(|each| (each.reason, each.line));
    uncovered
}

pub fn describe(uncovered: &[Uncovered]) -> String {
    let mut text = String::new();
    for group in uncovered.chunk_by(|a, b| a.reason == b.reason) {
        let heading = group[0].reason.text();
        let _ = write!(text, "\n  {heading} ({}):", group.len());
        for each in group.iter().take(SHOWN) {
            let _ = write!(
                text,
                "\n    {}: {}  {DIM}{}:{}{DIM:#}",
                each.state, each.transition, each.file, each.line
            );
        }
        if group.len() > SHOWN {
            let _ = write!(text, "\n    and {} more; --json lists all", group.len() - SHOWN);
        }
    }
    text
}

/// The order of a race that is not covered, and why it is not.
pub fn race_words(RaceGoal { input, output, order, tries, .. }: &RaceGoal) -> (String, String) {
    let order = match order {
        Order::InputFirst => format!("{input} before {output}"),
        Order::OutputFirst => format!("{output} before {input}"),
        Order::Either => format!("{input} against {output}"),
    };
    (order, if *tries == 0 { "not reached".to_owned() } else { format!("not shown in {tries} tries") })
}

pub fn describe_races(races: &[RaceGoal]) -> String {
    let open: Vec<&RaceGoal> = races.iter().filter(|race| !race.covered).collect();
    let mut text = String::new();
    for race in open.iter().take(SHOWN) {
        let (order, why) = race_words(race);
        let _ = write!(text, "\n  {}: {order}  {DIM}{why}{DIM:#}", race.state);
    }
    if open.len() > SHOWN {
        let _ = write!(text, "\n  and {} more; --json lists all", open.len() - SHOWN);
    }
    text
}

/// Such as `80% of single faults ruled out`. It is rounded down, so that 100% means all.
pub fn ruled_out(tally: Tally) -> String {
    let percent = (1_000 * tally.ruled_out).checked_div(tally.total).unwrap_or(1_000) as f64 / 10.0;
    let faults = match tally.domain {
        FaultDomain::SingleFaults if tally.sampled => "sampled single faults",
        FaultDomain::SingleFaults => "single faults",
        FaultDomain::Mutants => "a sample of mutants",
        FaultDomain::Given => "the given faults",
    };
    format!("{percent}% of {faults} ruled out")
}
