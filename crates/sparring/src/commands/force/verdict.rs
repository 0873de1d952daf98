//! Why a scheduled run has failed.

use serde_json::{Value as Json, json};
use sparring_engine::Verdict;
use sparring_engine::induction::Paths;
use sparring_model::Alphabet;

use crate::adapter::process::Exit;
use crate::cli::Common;
use crate::outcome::Result;
use crate::report::failure::Diagnosis;
use crate::report::{self, labelled};
use crate::schedule::{End, Run};
use crate::trace::Record;

/// A longer run shows only its end.
const SHOWN: usize = 40;

pub const UNSPECIFIED: &str = "the program took an input that the model does not specify";

/// What the program still owes at the end of a run that has not failed.
pub fn debt(run: &Run, paths: &mut Paths) -> Result<Option<String>> {
    let Some(composition) = paths.model().capabilities().composition else { return Ok(None) };
    if run.end == End::Lingers {
        return Ok(Some("the model was at rest, and the program did not exit within --timeout".to_owned()));
    }
    let has_exited = run.end == End::Exited(Exit::Status(0));
    for (index, process) in composition.processes.iter().enumerate().filter(|_| has_exited) {
        let has_begun = run.records.iter().any(|record| record.process.as_ref() == Some(&process.name));
        let may_end = process.finals.is_empty()
            || paths.states(run.set).iter().any(|state| process.finals.contains(&process.location(state)));
        if has_begun && !may_end && !paths.moves_of(run.set, index)?.is_empty() {
            let state = process.location_name(&paths.states(run.set)[0]);
            return Ok(Some(format!(
                "the program exited while {} still owed a step in state {state}",
                process.name
            )));
        }
    }
    Ok(None)
}

pub struct Failure {
    pub kind: &'static str,
    pub headline: String,
    pub details: String,
    pub command: String,
    pub records: Vec<Record>,
    pub remarks: Vec<String>,
    /// How often forcing it again has failed, and of how many times.
    pub reproduces: (u32, u32),
}

impl Failure {
    pub fn of(run: &Run, command: &str, paths: &Paths, common: &Common) -> Result<Option<Failure>> {
        let model = paths.model();
        let state = labelled("the model", &model.explain().describe(&paths.states(run.set)[0]));
        let blocked: Vec<&str> = run
            .blocked
            .iter()
            .filter_map(|process| Some(model.capabilities().composition?.processes[*process].name.as_str()))
            .collect();
        let (kind, headline, details) = match &run.end {
            End::Forbidden | End::Silent => {
                let mut diagnosis = Diagnosis::of(&common.judge(model)?, &run.records)?;
                diagnosis.hints.extend(
                    (run.end == End::Silent)
                        .then(|| "if the program is just slow here, raise --timeout".to_owned()),
                );
                (
                    if run.end == End::Silent { "hang" } else { "event" },
                    diagnosis.headline.clone(),
                    diagnosis.details(),
                )
            }
            End::Broken(name) => ("invariant", format!("the run breaks the invariant {name}"), state),
            End::Deadlock if blocked.is_empty() => {
                ("deadlock", "deadlock: the program hangs, and so does the model".to_owned(), state)
            }
            End::Deadlock => ("deadlock", format!("deadlock: {} cannot go on", blocked.join(" and ")), state),
            End::Exited(Exit::Status(0))
            | End::Lingers
            | End::OutOfSteps
            | End::Unspecified
            | End::Hidden(_) => return Ok(None),
            End::Exited(_) => ("exit", "the program's own test fails under this schedule".to_owned(), state),
        };
        Ok(Some(Failure {
            kind,
            headline,
            details,
            command: command.to_owned(),
            records: run.records.clone(),
            remarks: run.remarks.clone(),
            reproduces: (0, 0),
        }))
    }

    pub fn to_json(&self) -> Json {
        let processes: Vec<_> = self.records.iter().map(|record| &record.process).collect();
        let reproduces = json!({ "failed": self.reproduces.0, "of": self.reproduces.1 });
        json!({ "kind": self.kind, "headline": self.headline, "command": self.command, "processes": processes, "reproduces": reproduces })
    }

    pub fn print(&self, alphabet: &Alphabet) {
        let rows = self.records.iter().zip(1..).skip(self.records.len().saturating_sub(SHOWN));
        let rows = rows.map(|(record, number): (_, usize)| {
            vec![
                number.to_string(),
                record.process.clone().unwrap_or_default(),
                alphabet.event_text(&record.event),
            ]
        });
        let heading = ["#", "process", "event"].map(str::to_owned).to_vec();
        let table = report::columns(&[heading].into_iter().chain(rows).collect::<Vec<_>>());
        report::say(format_args!(
            "{}  {}\n\n{table}\n{}",
            report::verdict(Verdict::Fail),
            self.headline,
            self.details.trim_end()
        ));
        self.remarks.iter().for_each(|remark| report::say(labelled("program", remark)));
        report::say(labelled(
            "replayed",
            &format!("reproduces {} of {}", self.reproduces.0, self.reproduces.1),
        ));
    }
}
