//! What `explore` found, with each trace told by process.

use serde_json::{Value as Json, json};
use sparring_engine::explore::{Findings, SlotState, SpaceSize, Subsystem, Trace, TraceStep};
use sparring_model::diagnostic::{clip, count};
use sparring_model::wire::escape_controls;

use super::{BOLD, DIM, RED, columns, labelled, say};

/// A longer trace shows only its ends, and a longer list only its start.
const SHOWN: usize = 40;
const WIDTH: usize = 72;

pub enum Extent {
    Whole(SpaceSize),
    Hierarchical(Vec<Subsystem>),
}

pub struct Exploration {
    pub findings: Findings,
    pub extent: Extent,
}

impl Exploration {
    pub fn census(&self) -> Option<&SpaceSize> {
        if let Extent::Whole(census) = &self.extent { Some(census) } else { None }
    }

    fn is_complete(&self) -> bool {
        self.census().is_none_or(SpaceSize::is_complete)
    }

    /// What the analysis cannot know is null.
    pub fn to_json(&self) -> Json {
        let (findings, census) = (&self.findings, self.census());
        let broken = findings.broken.iter().map(|own| {
            json!({
                "invariant": own.name,
                "file": own.place.file,
                "line": own.place.line,
                "trace": own.trace.events(),
                "steps": steps(&own.trace),
            })
        });
        let mut json = json!({
            "states": census.map(|own| own.states),
            "transitions": census.map(|own| own.transitions),
            "deadlocks": findings.deadlocks,
            "trace": findings.deadlock.as_ref().map(Trace::events),
            "steps": findings.deadlock.as_ref().map(steps),
            "broken": broken.collect::<Vec<_>>(),
            "never": census.and_then(|own| own.never.as_ref()),
            "depth": census.map(|own| own.depth),
            "bytes": census.map(|own| own.bytes),
            "complete": self.is_complete(),
        });
        if let Extent::Hierarchical(subsystems) = &self.extent {
            let each = |Subsystem { members, states, reduced_states }: &Subsystem| json!({ "members": members, "states": states, "reduced_states": reduced_states });
            json["subsystems"] = subsystems.iter().map(each).collect();
        }
        json
    }

    pub fn print(&self) {
        let findings = &self.findings;
        say(format_args!("{BOLD}{}{BOLD:#}\n", self.headline()));
        let none = if self.is_complete() { "none" } else { "none so far" };
        let is_exact = self.census().is_some_and(SpaceSize::is_complete);
        say(labelled(
            "deadlocks",
            &match findings.deadlocks {
                0 => none.to_owned(),
                found => format!("{RED}{}{found}{RED:#}", if is_exact { "" } else { "at least " }),
            },
        ));
        if findings.invariants > 0 {
            let names: Vec<&str> = findings.broken.iter().map(|own| own.name.as_str()).collect();
            let broken =
                if names.is_empty() { none.to_owned() } else { format!("{RED}{}{RED:#}", names.join(", ")) };
            say(labelled("broken invariants", &broken));
        }
        if let Some(never) = self.census().and_then(|own| own.never.as_ref()) {
            let list = if never.is_empty() { "none".to_owned() } else { shortened(never, SHOWN).join(", ") };
            say(labelled("actions that never happen", &escape_controls(&list)));
        }
        let way = if self.census().is_some() { "A shortest way" } else { "A way" };
        if let Some(trace) = &findings.deadlock {
            say(format_args!(
                "\n{BOLD}{way} to a deadlock{BOLD:#}, in {}:\n",
                count(trace.steps.len(), "step")
            ));
            print_trace(trace);
        }
        for broken in &findings.broken {
            let (place, steps) = (&broken.place, count(broken.trace.steps.len(), "step"));
            say(format_args!(
                "\n{BOLD}{way} to break {}{BOLD:#}, in {steps}:  {DIM}{}:{}{DIM:#}\n",
                broken.name, place.file, place.line
            ));
            print_trace(&broken.trace);
        }
    }

    fn headline(&self) -> String {
        match &self.extent {
            Extent::Whole(census) => {
                let size =
                    format!("{}, {}", count(census.states, "state"), count(census.transitions, "transition"));
                match census.is_complete() {
                    true => format!("{size}, depth {}", census.depth),
                    false => format!(
                        "stopped at {size}; {} of the states were examined, up to depth {}",
                        census.visited, census.depth
                    ),
                }
            }
            Extent::Hierarchical(subsystems) => {
                let largest = subsystems.iter().map(|own| own.states).max().unwrap_or(0);
                format!(
                    "{} composed and reduced; the largest has {}",
                    count(subsystems.len(), "subsystem"),
                    count(largest, "state")
                )
            }
        }
    }
}

fn steps(trace: &Trace) -> Json {
    let step = |step: &TraceStep| {
        let processes = step.parties.iter().filter(|own| own.is_process).map(|own| own.name.as_str());
        let processes: Vec<&str> = processes.collect();
        json!({ "event": step.label.to_string(), "hidden": step.label.is_hidden, "processes": processes })
    };
    trace.steps.iter().map(step).collect()
}

fn shortened(items: &[String], most: usize) -> Vec<String> {
    let more = (items.len() > most).then(|| format!("and {} more", items.len() - most));
    items.iter().take(most).cloned().chain(more).collect()
}

fn print_trace(trace: &Trace) {
    let mut rows = vec![["#", "process", "event", "afterwards"].map(str::to_owned).to_vec()];
    let skipped = SHOWN / 2..trace.steps.len().saturating_sub(SHOWN / 2);
    for (index, step) in trace.steps.iter().enumerate() {
        if skipped.contains(&index) {
            let note =
                || ["…", "", &format!("{} more; see --json", skipped.len()), ""].map(str::to_owned).to_vec();
            rows.extend((index == skipped.start).then(note));
            continue;
        }
        let Some((first, others)) = step.parties.split_first() else { continue };
        let others: Vec<String> = others.iter().map(SlotState::to_string).collect();
        let afterwards = [vec![first.state.clone()], shortened(&others, 6)].concat().join("; ");
        let event = clip(&step.label.to_string(), WIDTH);
        let cells = [(index + 1).to_string(), first.name.clone(), event, afterwards];
        rows.push(cells.iter().map(|cell| escape_controls(cell)).collect());
    }
    if rows.len() > 1 {
        say(columns(&rows));
    }
    let end: Vec<String> = trace.end.iter().map(|own| escape_controls(&own.to_string())).collect();
    say(labelled("  it ends with", &shortened(&end, SHOWN / 2).join("\n")));
}
