use sparring_engine::Verdict;
use sparring_engine::coverage::Coverage;
use sparring_io::Result;
use sparring_model::Event;
use sparring_model::model::Transition;

use super::{Case, Gap, Page, Paged, attempt};
use crate::findings::{Curve, Reason};
use crate::host::Host;
use crate::jobs::force::{Forced, Mode};
use crate::saved::obligations::Listed;
use crate::text::plain;
use crate::trace;

/// What `runs` cover, and how that grew.
fn retrace(forced: &Forced, runs: &[&[Event]]) -> Result<(Coverage, Curve)> {
    let (model, judging) = &forced.model;
    let mut judge = judging.judge(&**model, Coverage::new(&**model))?;
    let (mut curve, mut events) = (Curve::default(), 0);
    for run in runs {
        for event in *run {
            judge.observe(event)?;
            events += 1;
            curve.note(events, judge.coverage.covered());
        }
        judge.reset()?;
    }
    Ok((judge.coverage, curve))
}

impl Paged for Forced {
    fn head(&self) -> (Verdict, String) {
        let headline =
            self.failure.as_ref().map(|own| &own.failure.diagnosis.headline).or(self.reason.as_ref());
        (self.verdict, headline.map_or("no fault found", String::as_str).to_owned())
    }

    fn fill(&self, page: &mut Page, host: &dyn Host) {
        let seconds = Some(self.elapsed.as_secs_f64());
        let mut case = Case { seconds, replay: self.again.clone(), ..page.case("schedules") };
        self.failure.iter().for_each(|own| case.explain(&own.failure, host));
        page.cases.push(case);
        let failing = self.trace.as_ref().map(|own| trace::events(&own.records).cloned().collect::<Vec<_>>());
        let mut runs = Vec::new();
        if let Mode::Search(search) = &self.mode {
            page.notes.extend(
                search.first_inconclusive.iter().map(|cause| format!("a run settled nothing: {cause}")),
            );
            let gap =
                |own: &Listed, reason: String| Gap { text: plain(&own.text()), reason, ..Gap::default() };
            let infeasible = search
                .infeasible
                .iter()
                .map(|own| gap(&own.obligation, format!("infeasible: {}", own.cause)));
            let open = search.obligations.iter().map(|own| gap(own, "not forced in this test".to_owned()));
            page.gaps = infeasible.chain(open).collect();
            runs.extend(search.runs.iter().map(Vec::as_slice));
        }
        runs.extend(failing.as_deref());
        let retraced = attempt(host, "the report's coverage", || retrace(self, &runs));
        if let Some((coverage, curve)) = retraced.filter(|_| !runs.is_empty()) {
            page.gaps.extend(coverage.uncovered().map(|id| {
                let Transition { text, file, line, .. } = self.model.0.structure().transition(id);
                let reason = Reason::NotReached.text().to_owned();
                Gap { text, place: format!("{file}:{line}"), reason, ..Gap::default() }
            }));
            page.draw(&*self.model.0, &coverage);
            page.curves.push(curve);
        }
    }
}
