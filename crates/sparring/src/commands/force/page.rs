//! The report of `sparring force`.

use std::path::Path;

use serde_json::json;
use sparring_engine::coverage::Coverage;
use sparring_engine::{Assumption, Judge, Verdict};
use sparring_model::model::Transition;

use super::Campaign;
use super::verdict::Failure;
use crate::obligations::{self, Listed};
use crate::outcome::Result;
use crate::report::coverage::Reason;
use crate::report::page::curve::Curve;
use crate::report::page::story::Story;
use crate::report::page::{self, Case, Gap, Page, attempt, plain};
use crate::report::quote;
use crate::trace;

impl Campaign<'_> {
    /// The command that forces the schedule in `file`.
    pub(super) fn again(&self, failure: &Failure, file: &Path) -> String {
        let [model, file] = [&self.options.model, file].map(|path| quote(&path.display().to_string()));
        format!("sparring force {model} --run {} --replay {file}", quote(&failure.command))
    }

    /// A judge that has seen every run. A scheduled program takes one step at a time, so nothing crosses.
    fn retrace(&self, failure: Option<&Failure>) -> Result<(Judge<'_>, Curve)> {
        let model = self.induction.paths.model();
        let mut judge = Judge::with_coverage(
            model,
            Assumption::InputEager,
            self.common.max_readings,
            Coverage::new(model),
        )?;
        let (mut curve, mut events) = (Curve::default(), 0);
        let runs = self.ledger.runs.iter().map(|run| obligations::events(model.alphabet(), &run.events));
        for run in runs.chain(failure.map(|failure| Ok(trace::events(&failure.records).cloned().collect()))) {
            for event in &run? {
                judge.observe(event)?;
                events += 1;
                curve.note(events, judge.coverage.covered());
            }
            judge.reset()?;
        }
        Ok((judge, curve))
    }

    /// `file` holds the schedule of `failure`.
    pub(super) fn publish(&self, verdict: Verdict, failure: Option<&Failure>, file: Option<&Path>) {
        page::publish(self.options.out.as_deref(), self.common, || {
            let headline = failure.map(|failure| &failure.headline).or(self.shortfall.as_ref());
            let headline = headline.map_or("no fault found", String::as_str);
            let counts = json!({ "forced": self.forced, "discharged": self.discharged });
            let counts = if self.options.replay.is_some() { json!({}) } else { counts };
            let mut page = Page::new("force", &self.options.model, verdict, headline.to_owned(), &counts);
            let mut case = Case {
                name: "schedules".to_owned(),
                verdict: Some(verdict),
                message: headline.to_owned(),
                seconds: Some(self.start.elapsed().as_secs_f64()),
                ..Case::default()
            };
            let retraced = attempt("the report's coverage", || self.retrace(failure));
            if let Some(failure) = failure {
                let (failed, of) = failure.reproduces;
                case.details = plain(&failure.details);
                case.remarks =
                    failure.remarks.iter().map(|remark| ("program".to_owned(), remark.clone())).collect();
                case.remarks.push(("replayed".to_owned(), format!("reproduces {failed} of {of}")));
                case.replay = file.map(|file| self.again(failure, file));
                case.story =
                    retraced.as_ref().and_then(|(judge, _)| Story::of(judge, &failure.records, true));
            }
            page.cases.push(case);
            page.notes
                .extend(self.inconclusive.iter().map(|(cause, _)| format!("a run settled nothing: {cause}")));
            let gap = |obligation: &Listed, reason: String| Gap {
                text: plain(&obligation.text()),
                reason,
                ..Gap::default()
            };
            let infeasible =
                self.infeasible.iter().map(|(own, cause)| gap(own, format!("infeasible: {cause}")));
            let open =
                self.ledger.obligations.iter().map(|own| gap(own, "not forced in this test".to_owned()));
            page.gaps = infeasible.chain(open).collect();
            if let Some((judge, curve)) =
                retraced.filter(|_| failure.is_some() || !self.ledger.runs.is_empty())
            {
                let model = judge.model();
                page.gaps.extend(judge.coverage.uncovered().map(|id| {
                    let Transition { text, file, line, .. } = model.structure().transition(id);
                    let reason = Reason::NotReached.text().to_owned();
                    Gap { text, place: format!("{file}:{line}"), reason, ..Gap::default() }
                }));
                page.draw(model, &judge.coverage);
                page.curves.push(curve);
            }
            page
        });
    }
}
