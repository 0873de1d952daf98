//! All that a finished live test has to tell.

use std::path::PathBuf;

use serde_json::json;
use sparring_engine::faults::Tally;
use sparring_engine::strategy::{RaceGoal, Strategy};
use sparring_engine::{Assumption, Verdict};
use sparring_model::Model;
use sparring_model::diagnostic::count;

use super::actions::ActionCounts;
use super::coverage::{Criterion, Uncovered};
use super::failure::{Diagnosis, table, tau_hint};
use super::requirements::Requirements;
use crate::report::{self, labelled, quote};
use crate::runner::campaign::{Ended, Summary, progress};
use crate::runner::{Counts, Session};
use crate::shrink::Shrunk;
use crate::trace;

pub struct Findings {
    pub summary: Summary,
    counts: Counts,
    pub actions: ActionCounts,
    seed: u64,
    criterion: Criterion,
    /// Covered and total: of the criterion, of the states, and of the transitions.
    coverage: [(usize, usize); 3],
    races: Option<Vec<RaceGoal>>,
    pub requirements: Option<Requirements>,
    faults: Option<Tally>,
    pub uncovered: Vec<Uncovered>,
    pub goal: Option<String>,
    obstacle: Option<String>,
    pub notes: Vec<String>,
    /// With its original number of events.
    pub failure: Option<(Shrunk, Diagnosis, usize)>,
    pub files: Vec<PathBuf>,
}

pub fn notes(summary: &Summary, session: &Session) -> Vec<String> {
    let late = session.lates.iter().map(|late| {
        let [delay, raised] = [late.delay, late.raised_to].map(report::time);
        let cause = match late.was_late {
            true => format!("{} came late, {delay} after the event before", late.event),
            false => {
                format!("{} shows that the system was not at rest during an earlier silence", late.event)
            }
        };
        let hint = late.forced_tau.as_deref().map(|state| format!("\n{}", tau_hint(state)));
        format!("{cause}; silence now takes {raised}{}", hint.unwrap_or_default())
    });
    let overrun = session.overrun.iter().map(|worst| {
        let [took, within] = [worst.took, worst.within].map(report::time);
        format!(
            "{} took {took}, past its `within` of {within}. That is no deadline: it only says how long silence must last",
            worst.event
        )
    });
    let inconclusive = summary.first_inconclusive.iter().map(|why| {
        format!(
            "{} of {} ended inconclusive. In the first, {why}",
            summary.inconclusive_runs,
            count(summary.runs, "run")
        )
    });
    late.chain(overrun).chain(inconclusive).collect()
}

impl Findings {
    pub fn new(
        summary: Summary,
        session: &Session,
        strategy: &dyn Strategy,
        criterion: Criterion,
        seed: u64,
    ) -> Findings {
        let coverage = &session.judge.coverage;
        Findings {
            counts: session.counts,
            actions: ActionCounts::new(session.judge.model().alphabet(), &session.action_counts),
            seed,
            criterion,
            coverage: [
                progress(session, strategy),
                coverage.states(),
                (coverage.covered(), coverage.total()),
            ],
            races: strategy.races().map(<[RaceGoal]>::to_vec),
            requirements: Requirements::of(session.judge.model(), |id| coverage.is_covered(id)),
            faults: strategy.faults(),
            uncovered: Vec::new(),
            goal: None,
            obstacle: strategy.obstacle(),
            notes: notes(&summary, session),
            failure: None,
            files: Vec::new(),
            summary,
        }
    }

    pub fn to_json(&self, model: &dyn Model, assumption: Assumption) -> serde_json::Value {
        let [(covered, total), states, transitions] = self.coverage;
        let share = |(covered, total): (usize, usize)| json!({ "covered": covered, "total": total });
        let steps = self.summary.steps_to_goal;
        let (counts, failure) = (self.counts, self.failure.as_ref());
        json!({
            "verdict": self.summary.verdict,
            "seed": self.seed,
            "assume": assumption.name(),
            "inputs": counts.inputs,
            "outputs": counts.outputs,
            "silences": counts.silences,
            "resets": counts.resets,
            "races": counts.races,
            "late": counts.late,
            "awaited": counts.awaited,
            "actions": self.actions,
            "reason": (self.summary.verdict == Verdict::Inconclusive).then(|| self.headline()),
            "inconclusive_runs": self.summary.inconclusive_runs,
            "ended": self.summary.ended,
            "coverage": {
                "covered": covered,
                "total": total,
                "criterion": self.criterion,
                "states": share(states),
                "transitions": share(transitions),
                "races": self.races,
                "requirements": self.requirements,
                "uncovered": self.uncovered,
            },
            "faults": self.faults,
            "goal": self.goal.as_ref().map(|_| json!({ "reached": steps.is_some(), "steps": steps, "obstacle": self.obstacle })),
            "trace": failure.map(|(shrunk, ..)| trace::texts(model.alphabet(), &shrunk.failure.records)),
            "reproduces": failure.and_then(|(shrunk, ..)| shrunk.reproduces).map(|(failed, of)| json!({ "failed": failed, "of": of })),
            "explanation": failure.map(|(_, diagnosis, _)| diagnosis.to_json()),
            "files": self.files.iter().map(|path| path.display().to_string()).collect::<Vec<_>>(),
        })
    }

    pub fn headline(&self) -> String {
        if let Some((_, diagnosis, _)) = &self.failure {
            return diagnosis.headline.clone();
        }
        if let Some(shortfall) = &self.summary.shortfall {
            return shortfall.clone();
        }
        let (covered, total) = self.coverage[0];
        let why = match self.summary.ended {
            Ended::Steps => "all steps are used",
            Ended::Time => "the time is up",
            Ended::Coverage if covered == total => &format!("every {} is covered", self.criterion.noun()),
            Ended::Goal => &format!(
                "{} is reached after {}",
                self.goal.as_deref().unwrap_or_default(),
                count(self.summary.steps_to_goal.unwrap_or(0), "step")
            ),
            Ended::Exhausted if self.goal.is_some() => "the tester has given up",
            Ended::Coverage => "the coverage is reached",
            Ended::Exhausted => "the tester has no way left to cover more",
            Ended::NoReset => "the test cannot go on without a reset",
            Ended::Interrupted => "interrupted",
            Ended::Finished | Ended::Failure | Ended::Debt => {
                self.obstacle.as_deref().unwrap_or("the test is over")
            }
        };
        let missed = self.goal.as_ref().filter(|_| self.summary.steps_to_goal.is_none());
        let missed = missed.map(|goal| format!(", but {goal} is not reached")).unwrap_or_default();
        format!("no fault found{missed}; {why}")
    }

    /// On the failure, each with its label.
    pub fn remarks(&self) -> Vec<(&'static str, String)> {
        let Some((shrunk, _, events)) = &self.failure else { return Vec::new() };
        let said = shrunk.failure.remarks.iter().map(|remark| ("system", remark.clone()));
        let (from, to) = (count(*events, "event"), shrunk.failure.records.len());
        let recurs = shrunk.reproduces.map(|(failed, of)| format!("; reproduces {failed} of {of}"));
        let length = (recurs.is_some() || to != *events)
            .then(|| ("shrunk", format!("from {from} to {to}{}", recurs.unwrap_or_default())));
        let stopped =
            shrunk.problem.iter().map(|problem| ("shrinking stopped", problem.error().summary().to_owned()));
        said.chain(length).chain(stopped).collect()
    }

    pub fn faults(&self) -> Option<String> {
        let tally = self.faults.filter(|tally| tally.total > 0 && self.failure.is_none())?;
        let is_stuck = tally.done && tally.ruled_out < tally.total;
        let rest = if is_stuck { "; the tester found no way to settle the rest" } else { "" };
        Some(format!("{} ({} of {}){rest}", report::coverage::ruled_out(tally), tally.ruled_out, tally.total))
    }

    pub fn open_races(&self) -> impl Iterator<Item = &RaceGoal> {
        self.races.iter().flatten().filter(|race| !race.covered)
    }

    /// `flags` name the system again.
    pub fn replay(&self, flags: &str) -> Option<String> {
        self.files
            .last()
            .map(|last| format!("sparring replay {} {flags}", quote(&last.display().to_string())))
    }

    pub fn print(&self, model: &dyn Model, flags: &str) {
        let (covered, total) = self.coverage[0];
        report::say(format_args!("{}  {}\n", report::verdict(self.summary.verdict), self.headline()));
        if let Some((shrunk, diagnosis, _)) = &self.failure {
            let events = table(model.alphabet(), &shrunk.failure.records, true);
            report::say(format_args!("{events}\n{}", diagnosis.details()));
        }
        self.remarks().iter().for_each(|(label, text)| report::say(labelled(label, text)));
        let counts = self.counts;
        let parts = [
            (counts.inputs, "input"),
            (counts.outputs, "output"),
            (counts.silences, "silence"),
            (counts.races, "race"),
            (counts.resets, "reset"),
        ];
        let parts = parts.map(|(n, noun)| count(n, noun)).join(", ");
        report::say(labelled(
            "played",
            &format!("{parts} in {}, with --seed {}", report::time(self.summary.elapsed), self.seed),
        ));
        self.actions.print();
        let covered = format!("{covered} of {}", count(total, self.criterion.noun()));
        let rest = match &self.races {
            Some(races) if self.failure.is_none() => report::coverage::describe_races(races),
            _ => report::coverage::describe(&self.uncovered),
        };
        report::say(labelled("covered", &covered) + &rest);
        self.requirements.iter().for_each(|all| report::say(labelled("requirements", &all.to_string())));
        self.faults().iter().for_each(|faults| report::say(labelled("faults", faults)));
        self.notes.iter().for_each(|note| report::say(labelled("note", note)));
        if let Some(replay) = self.replay(flags) {
            let files: Vec<String> = self.files.iter().map(|path| path.display().to_string()).collect();
            report::say(labelled("saved", &files.join("\n")));
            report::say(labelled("replay", &replay));
        }
    }
}
