//! `sparring check`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use serde_json::json;
use sparring_engine::explore::Idle;
use sparring_engine::finite::{Finite, Gap, Limits};
use sparring_engine::races::{Race, races};
use sparring_engine::reach::Reach;
use sparring_engine::semantics::Answer;
use sparring_frontends::graphwalker::Graph;
use sparring_frontends::lang::{self, Machine, Program};
use sparring_frontends::load::ModelFile;
use sparring_model::diagnostic::count;
use sparring_model::model::Transition;
use sparring_model::wire::escape_controls;
use sparring_model::{Diagnostic, Direction, Model, TransitionId};

use crate::cli::Common;
use crate::outcome::{Result, Status};
use crate::report::{self, BOLD, DIM, labelled};

const MAX_STATES: usize = 100_000;
const MAX_VALUES: usize = 4_096;
/// How many entries of a list a person is shown.
const SHOWN: usize = 20;

#[derive(Args, Debug)]
#[command(after_help = "Example:\n  sparring check examples/download/download.spar")]
pub struct Options {
    /// A .spar, .aut, .dot or .kiss2 file, a use-case table, or a GraphWalker model
    model: PathBuf,
}

struct Findings {
    unreachable_states: Vec<String>,
    /// Those of reachable states.
    unreachable_transitions: Vec<(String, Transition)>,
    dead_ends: Vec<String>,
    races: Vec<Race>,
    is_complete: bool,
    notes: Vec<String>,
}

pub fn run(options: &Options, common: &Common) -> Result<Status> {
    let file =
        common.open_with(&options.model, &lang::Options { caps_counters: true, ..common.language()? })?;
    common.check_settings(&[&file])?;
    let mut notes = Vec::new();
    let (model, kind, is_directed): (Arc<dyn Model>, &str, bool) = match &file {
        ModelFile::Automaton(imported) => {
            notes.extend(imported.undirected.iter().map(|first| {
                format!("{}, so races are not listed;\n{}", first.message, first.help.concat())
            }));
            (imported.automaton.clone(), imported.kind, imported.undirected.is_none())
        }
        ModelFile::Program(program) => {
            let (machine, picked) = Machine::with_samples(program.clone(), &common.set)?;
            notes.extend(
                (!picked.is_empty())
                    .then(|| format!("analysed with {}; --set chooses other values", picked.join(", "))),
            );
            (
                Arc::new(machine),
                if Graph::of(program).is_some() { "GraphWalker model" } else { "model" },
                true,
            )
        }
    };
    let program = if let ModelFile::Program(program) = &file { Some(&**program) } else { None };
    let graph = program.and_then(Graph::of);
    let processes = model.capabilities().composition.map(|composition| &composition.processes);
    let states =
        processes.map_or(model.structure().state_count(), |all| all.iter().map(|own| own.state_count).sum());
    let findings = analyse(&*model, program, is_directed, common.max_states.unwrap_or(MAX_STATES), notes)?;
    model
        .capabilities()
        .symbolic
        .and_then(|own| own.solver_hint())
        .filter(|_| !findings.is_complete)
        .inspect(|hint| report::note(labelled("note", hint)));
    let alphabet = model.alphabet();
    let [inputs, outputs] = [Direction::Input, Direction::Output]
        .map(|direction| is_directed.then(|| alphabet.directed(direction).count()));
    if common.json {
        let never = findings.unreachable_transitions.iter().map(|(state, each)| json!({ "state": state, "transition": each.text, "file": each.file, "line": each.line }));
        report::json(&json!({
            "kind": kind,
            "processes": processes.map(|all| all.iter().map(|own| &own.name).collect::<Vec<_>>()),
            "states": states,
            "transitions": model.structure().transition_count(),
            "inputs": inputs,
            "outputs": outputs,
            "channels": alphabet.channels(),
            "unreachable_states": findings.unreachable_states,
            "unreachable_transitions": never.collect::<Vec<_>>(),
            "dead_ends": findings.dead_ends,
            "races": findings.races,
            "complete": findings.is_complete,
            "graphwalker": graph.map(|graph| json!({
                "models": graph.models.iter().map(|each| &each.name).collect::<Vec<_>>(),
                "vertices": graph.vertices.len(),
                "edges": graph.edges.len(),
                "blocked": graph.blocked,
                "requirements": graph.requirements(),
            })),
        }));
        return Ok(Status::Done);
    }
    let mut sizes = Vec::from_iter(
        processes.map(|all| format!("{} process{}", all.len(), if all.len() == 1 { "" } else { "es" })),
    );
    sizes.extend([count(states, "state"), count(model.structure().transition_count(), "transition")]);
    sizes.extend(
        inputs
            .zip(outputs)
            .into_iter()
            .flat_map(|(inputs, outputs)| [count(inputs, "input"), count(outputs, "output")]),
    );
    sizes.extend((alphabet.channels().len() > 1).then(|| count(alphabet.channels().len(), "channel")));
    report::say(format_args!(
        "{BOLD}{}{BOLD:#}: a {kind} with {}\n",
        options.model.display(),
        sizes.join(", ")
    ));
    graph.into_iter().for_each(print_graph);
    findings.print(is_directed);
    Ok(Status::Done)
}

fn print_graph(graph: &Graph) {
    let vertices = match graph.vertices.len() {
        1 => "1 vertex".to_owned(),
        n => format!("{n} vertices"),
    };
    let (edges, models) = (count(graph.edges.len(), "edge"), count(graph.models.len(), "model"));
    report::say(labelled("graph", &format!("{vertices} and {edges} in {models}")));
    let requirements: Vec<String> = graph.requirements().into_iter().map(str::to_owned).collect();
    for (label, names) in [("blocked", &graph.blocked), ("requirements", &requirements)] {
        if !names.is_empty() {
            report::say(labelled(label, &escape_controls(&list(names))));
        }
    }
}

fn analyse(
    model: &dyn Model,
    program: Option<&Program>,
    is_directed: bool,
    limit: usize,
    mut notes: Vec<String>,
) -> Result<Findings> {
    let finite = Finite::partial(model, Limits { states: limit, values: MAX_VALUES });
    let reach = Reach::of(&finite);
    let (races, has_all_races) = if is_directed { races(&finite, limit)? } else { (Vec::new(), true) };
    for gap in &finite.gaps {
        if let Gap::Fault(error) = gap {
            let as_warning = |error: &Diagnostic| Diagnostic {
                is_warning: true,
                help: vec!["a test that gets here stops with this error".to_owned()],
                ..error.clone()
            };
            error.diagnostics.iter().map(as_warning).for_each(|warning| report::warn(&warning));
        }
    }
    let idle = model.capabilities().composition.map(|composition| Idle::of(composition, &finite, &reach));
    let names = |answer: Answer| {
        if let Some(idle) = &idle {
            return idle
                .states
                .iter()
                .filter(|(_, own)| **own == answer)
                .map(|(name, _)| name.clone())
                .collect();
        }
        (0..)
            .zip(&reach.states)
            .filter(|(_, each)| **each == answer)
            .map(|(state, _)| model.structure().location_name(state))
            .collect::<Vec<_>>()
    };
    let is_complete = finite.gaps.is_empty() && has_all_races;
    if !is_complete {
        let unseen = names(Answer::Unknown);
        let unseen = if unseen.is_empty() {
            String::new()
        } else {
            format!(";\nno way was found to {}", list(&unseen))
        };
        notes.push(format!("the model was only explored in part, so the lists may lack something{unseen}"));
    }
    if model.alphabet().channels().len() > 1 {
        notes.push(
            "besides these races, any two messages on different channels can overtake each other".to_owned(),
        );
    }
    let never = (0..model.structure().transition_count() as TransitionId)
        .filter(|id| {
            reach.transitions[*id as usize] == Answer::No
                && reach.states[model.structure().endpoints(*id).0 as usize] != Answer::No
        })
        .map(|id| {
            (
                model.structure().location_name(model.structure().endpoints(id).0),
                model.structure().transition(id),
            )
        });
    let (unreachable_transitions, dead_ends) = match (&idle, program, model.capabilities().composition) {
        (Some(idle), Some(program), Some(composition)) => {
            let never = idle.steps.iter().map(|part| {
                let process = &composition.processes[part.process];
                let state = format!("{}.{}", process.family, process.locations[part.source as usize]);
                (state, program.step_of_process(process, part))
            });
            notes.extend(
                idle.has_deadlock.then(|| "`sparring explore` shows a way to the deadlock".to_owned()),
            );
            (never.collect(), Vec::from_iter(idle.has_deadlock.then(|| "a deadlock".to_owned())))
        }
        _ => (
            never.collect(),
            reach.dead_ends.iter().map(|state| model.structure().location_name(*state)).collect(),
        ),
    };
    Ok(Findings {
        unreachable_states: names(Answer::No),
        unreachable_transitions,
        dead_ends,
        races,
        is_complete,
        notes,
    })
}

fn list(names: &[String]) -> String {
    match names.len() {
        0 => "none".to_owned(),
        1..=SHOWN => names.join(", "),
        all => format!("{}, and {} more", names[..SHOWN].join(", "), all - SHOWN),
    }
}

impl Findings {
    fn print(&self, is_directed: bool) {
        report::say(labelled("unreachable states", &list(&self.unreachable_states)));
        if !self.unreachable_transitions.is_empty() {
            report::say(labelled(
                "transitions that never happen",
                &self.unreachable_transitions.len().to_string(),
            ));
        }
        for (state, each) in self.unreachable_transitions.iter().take(SHOWN) {
            report::say(format_args!("  {state}: {}  {DIM}{}:{}{DIM:#}", each.text, each.file, each.line));
        }
        report::say(labelled("dead ends", &list(&self.dead_ends)));
        if is_directed {
            report::say(labelled(
                "races",
                &if self.races.is_empty() { "none".to_owned() } else { self.races.len().to_string() },
            ));
        }
        for race in self.races.iter().take(SHOWN) {
            let case = match race.case {
                3 => "each can follow the other",
                4 => "the output can follow the input, but not the reverse",
                5 => "the input can follow the output, but not the reverse",
                _ => "neither can follow the other",
            };
            report::say(format_args!(
                "  in {}, {} can cross {}  {DIM}case {}: {case}{DIM:#}",
                race.state, race.input, race.output, race.case
            ));
            report::say(match (race.ends_differ, race.input_first == race.output_first) {
                (false, _) => format!("    both orders end in {}", race.input_first),
                (true, true) => {
                    format!("    both orders end in {}, but with different data", race.input_first)
                }
                (true, false) => format!(
                    "    the orders end differently: in {} if the input is first, else in {}",
                    race.input_first, race.output_first
                ),
            });
            if race.input_unspecified {
                report::say(format_args!(
                    "    after {}, {} is unspecified, which can make a run inconclusive",
                    race.output, race.input
                ));
            }
        }
        if self.races.len() > SHOWN {
            report::say(format_args!("  and {} more; --json lists all", self.races.len() - SHOWN));
        }
        self.notes.iter().for_each(|note| report::say(labelled("note", note)));
    }
}
