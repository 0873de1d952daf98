//! Follows a live test, for its page.

use std::path::Path;

use serde_json::Value as Json;
use sparring_engine::coverage::Coverage;
use sparring_engine::strategy::Strategy;
use sparring_engine::{Judge, Verdict};

use super::curve::Curve;
use super::story::Story;
use super::{Case, Gap, Page, ROWS, attempt, plain, publish};
use crate::cli::Common;
use crate::report::coverage::{self, Uncovered};
use crate::report::findings::Findings;
use crate::report::requirements::Requirements;
use crate::runner::Session;
use crate::runner::campaign::{Ended, Summary};

/// Does nothing without a folder.
pub struct Scribe<'a> {
    folder: Option<&'a Path>,
    model: &'a Path,
    /// They name the system again, for a replay.
    flags: String,
    curve: Curve,
    end: Option<End<'a>>,
}

/// What shrinking would change.
struct End<'a> {
    judge: Judge<'a>,
    coverage: Coverage,
    uncovered: Vec<Uncovered>,
    last_run: Option<Story>,
}

impl From<&Uncovered> for Gap {
    fn from(each: &Uncovered) -> Gap {
        Gap {
            transition: Some(each.id),
            state: each.state.clone(),
            text: each.transition.clone(),
            place: format!("{}:{}", each.file, each.line),
            reason: each.reason.text().to_owned(),
        }
    }
}

impl<'a> Scribe<'a> {
    pub fn new(folder: Option<&'a Path>, model: &'a Path, flags: String) -> Scribe<'a> {
        Scribe { folder, model, flags, curve: Curve::default(), end: None }
    }

    pub fn note(&mut self, session: &Session) {
        self.curve.note(session.counts.events(), session.judge.coverage.covered());
    }

    /// Call this when the campaign has ended, and before anything else runs.
    pub fn close(
        &mut self,
        session: &Session<'a>,
        strategy: &dyn Strategy,
        summary: &Summary,
        has_goal: bool,
    ) {
        self.note(session);
        let judge = &session.judge;
        let end = || {
            let has_failed = summary.verdict == Verdict::Fail;
            // After any other end, the findings list them.
            let is_early = has_failed || has_goal || summary.ended == Ended::Interrupted;
            let uncovered = if is_early { coverage::uncovered(judge, strategy) } else { Vec::new() };
            Ok(End {
                judge: judge.fresh(judge.assumption())?,
                coverage: judge.coverage.clone(),
                uncovered,
                last_run: (!has_failed).then(|| Story::of(judge, &session.records, false)).flatten(),
            })
        };
        self.end = self.folder.and_then(|_| attempt("the report", end));
    }

    pub fn publish(self, findings: &Findings, result: &Json, common: &Common) {
        let Some(End { judge, coverage, uncovered, last_run }) = self.end else { return };
        publish(self.folder, common, || {
            let verdict = findings.summary.verdict;
            let mut page = Page::new("test", self.model, verdict, findings.headline(), result);
            let mut case = Case {
                name: findings.goal.as_ref().map_or("conforms".to_owned(), |goal| format!("reaches {goal}")),
                verdict: Some(verdict),
                message: findings.headline(),
                replay: findings.replay(&self.flags),
                seconds: Some(findings.summary.elapsed.as_secs_f64()),
                story: last_run,
                ..Case::default()
            };
            if let Some((shrunk, diagnosis, _)) = &findings.failure {
                case.details = plain(&diagnosis.details());
                case.story = Story::of(&judge, &shrunk.failure.records, true);
                case.remarks =
                    findings.remarks().into_iter().map(|(name, text)| (name.to_owned(), text)).collect();
            }
            page.counts.push(("time".to_owned(), crate::report::time(findings.summary.elapsed)));
            let rows = findings.actions.rows().into_iter().map(|(name, row)| format!("{name}: {row}"));
            page.notes = findings.notes.iter().cloned().chain(findings.faults()).chain(rows).collect();
            (page.cases, page.curves) = (vec![case], vec![self.curve]);
            let races = findings.open_races().map(|race| {
                let (text, reason) = coverage::race_words(race);
                Gap { transition: None, state: race.state.clone(), text, place: String::new(), reason }
            });
            let uncovered = if uncovered.is_empty() { &findings.uncovered } else { &uncovered };
            if let Some(Requirements { covered, total, .. }) = findings.requirements {
                page.counts.push(("requirements covered".to_owned(), format!("{covered} of {total}")));
            }
            let requirements = findings.requirements.iter().flat_map(|all| &all.uncovered).map(|name| Gap {
                text: name.clone(),
                reason: "no covered transition meets the requirement".to_owned(),
                ..Gap::default()
            });
            page.gaps = requirements.chain(races).chain(uncovered.iter().take(ROWS).map(Gap::from)).collect();
            page.more_gaps = uncovered.len().saturating_sub(ROWS);
            page.draw(judge.model(), &coverage);
            page
        });
    }
}
