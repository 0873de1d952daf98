//! Puts the states and steps of a composed model into words, process by process.

use sparring_model::action::Action;
use sparring_model::composition::{Composition, Joint, Part, Process, shown};
use sparring_model::diagnostic::clip;
use sparring_model::model::{Objection, Transition};
use sparring_model::state::State;
use sparring_model::value::Value;

use super::Cause;
use crate::lang::ir::{Argument, Expr, Op, Program};
use crate::lang::machine::Machine;

/// How many processes a state shows, and how many objections an action gets.
const SHOWN: usize = 12;

impl Program {
    /// What one process does in a transition, as its file has it. The ends are locations of that process.
    pub fn step_of_process(&self, process: &Process, part: &Part) -> Transition {
        let (place, target) = (self.sources.place(part.span), &process.locations[part.target as usize]);
        let text = format!("{} -> {target}", clip(&self.sources.quote(part.span), 100));
        Transition { source: part.source, target: part.target, text, file: place.file, line: place.line }
    }
}

impl Machine {
    pub(in crate::lang) fn describe_processes(&self, composition: &Composition, state: &State) -> String {
        let values = state.variables.values();
        let processes = composition.processes.iter().take(SHOWN);
        let mut parts: Vec<String> = processes
            .map(|own| format!("{} in {}", own.name, own.describe(&values[own.variables.clone()])))
            .collect();
        parts.extend((parts.len() < composition.processes.len()).then(|| "…".to_owned()));
        let shared = self.program.main.variables[..composition.shared].iter().zip(values);
        parts.extend(shared.map(|(variable, value)| format!("{} = {}", variable.name, shown(value))));
        let queues = composition.queues.iter().take(SHOWN);
        parts.extend(
            queues.map(|own| format!("{} = {}", own.name, own.describe(&values[own.columns.clone()]))),
        );
        parts.join(", ")
    }

    pub(in crate::lang) fn joint_transition(&self, composition: &Composition, joint: &Joint) -> Transition {
        let process = &composition.processes[joint.parts[0].process];
        let first = self.program.step_of_process(process, &joint.parts[0]);
        let (names, source) = (composition.names(joint), &process.locations[first.source as usize]);
        Transition { source: 0, target: 0, text: format!("{names} in {source} {}", first.text), ..first }
    }

    /// The objections of the transitions that come nearest to allowing `action`.
    pub(in crate::lang) fn objections_of_processes(
        &self,
        composition: &Composition,
        state: &State,
        action: &Action,
    ) -> Vec<Objection> {
        let joints = composition.joints.iter().enumerate();
        let named = joints.filter(|(_, joint)| joint.action == Some(action.id) && !joint.is_hidden);
        // Constant values mostly say which instance is meant, so they count most, and the first ones more.
        let rank = |(rule, joint): (usize, &Joint)| {
            let differs = |(arg, given): (&Argument, &Value)| matches!(arg, Argument::Equal(Expr { op: Op::Const(own), .. }) if own != given);
            let is_elsewhere =
                |part: &Part| composition.processes[part.process].location(state) != part.source;
            let values: Vec<bool> =
                self.stage((rule, 0)).args.iter().zip(action.args()).map(differs).collect();
            (values, joint.parts.iter().map(is_elsewhere).collect::<Vec<_>>())
        };
        let nearest = named.clone().map(rank).min();
        let mut objections = Vec::new();
        for (rule, joint) in named.filter(|each| Some(rank(*each)) == nearest).take(SHOWN) {
            let Some(reason) = self.reason_of_processes(composition, state, rule, action) else { continue };
            let place = self.program.sources.place(joint.parts[0].span);
            let objection = Objection {
                file: place.file,
                line: place.line,
                transition: self.program.sources.quote(joint.parts[0].span),
                reason,
                process: Some(composition.processes[joint.parts[0].process].name.clone()),
            };
            if !objections.contains(&objection) {
                objections.push(objection);
            }
        }
        objections
    }

    fn reason_of_processes(
        &self,
        composition: &Composition,
        state: &State,
        index: usize,
        action: &Action,
    ) -> Option<String> {
        let (rule, mut env) = (&self.program.main.rules[index], self.env(state));
        Machine::bind_arguments(&mut env, &rule.stages[0], action);
        let name = |part: &Part| &composition.processes[part.process].name;
        let quote = |span| self.program.sources.quote(span);
        let conditions = &self.program.joints[index].conditions;
        let Some((condition, cause)) =
            conditions.iter().find(|(own, _)| !env.holds(Some(own)).unwrap_or(true))
        else {
            return self.wrong_argument(&mut env, rule, &rule.stages[0], action);
        };
        Some(match cause {
            Cause::At(part) => {
                let process = &composition.processes[part.process];
                let wanted = &process.locations[part.source as usize];
                format!("{} is in {}, not in {wanted}", process.name, process.location_name(state))
            }
            Cause::Guard(part) => {
                let values = self.values_in(&mut env, rule, condition);
                format!("`{}` is false in {}{values}", quote(condition.span), name(part))
            }
            Cause::GivesWay(part) => {
                format!(
                    "another transition of {} applies{}",
                    name(part),
                    self.values_in(&mut env, rule, condition)
                )
            }
            Cause::Accepts(part, span) => {
                let wanted = shown(&env.eval(&condition.args[1]).ok()?);
                format!("{} takes only `{}`, which is {wanted}", name(part), quote(*span))
            }
            Cause::HasRoom(queue) => format!("the queue {} is full", composition.queues[*queue].name),
            Cause::HasMessage(queue) => format!("the queue {} is empty", composition.queues[*queue].name),
            Cause::Addressed => return None,
        })
    }
}
