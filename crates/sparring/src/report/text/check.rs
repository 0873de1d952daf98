use sparring_model::abridge::abridge;

use sparring_model::diagnostic::count;
use sparring_model::wire::escape_controls;

use super::Text;
use crate::jobs::check::{Analysis, Checked, GraphSummary, SHOWN, Unreachable, list};
use crate::report::Outcome;
use crate::text::{BOLD, DIM};

/// Of an event, in characters.
const LONGEST: usize = 120;

impl Outcome for Checked {
    fn tell(&self, text: &mut Text) {
        let processes = self.processes.as_ref().map(Vec::len);
        let sizes = [
            processes.map(|all| format!("{all} process{}", if all == 1 { "" } else { "es" })),
            Some(count(self.states, "state")),
            Some(count(self.transitions, "transition")),
            self.inputs.map(|inputs| count(inputs, "input")),
            self.outputs.map(|outputs| count(outputs, "output")),
            (self.channels.len() > 1).then(|| count(self.channels.len(), "channel")),
        ];
        let sizes = sizes.into_iter().flatten().collect::<Vec<_>>().join(", ");
        text.line(format_args!("{BOLD}{}{BOLD:#}: a {} with {sizes}\n", self.model.display(), self.kind));
        if let Some(GraphSummary { models, vertices, edges, blocked, requirements }) = &self.graphwalker {
            let vertices =
                if *vertices == 1 { "1 vertex".to_owned() } else { format!("{vertices} vertices") };
            let (edges, models) = (count(*edges, "edge"), count(models.len(), "model"));
            text.labelled("graph", format_args!("{vertices} and {edges} in {models}"));
            for (label, names) in [("blocked", blocked), ("requirements", requirements)] {
                if !names.is_empty() {
                    text.labelled(label, escape_controls(&list(names)));
                }
            }
        }
        self.analysis.tell(self.inputs.is_some(), text);
    }
}

impl Analysis {
    fn tell(&self, is_directed: bool, text: &mut Text) {
        if self.has_time {
            return self.notes.iter().for_each(|note| text.labelled("note", note));
        }
        text.labelled("unreachable states", list(&self.unreachable_states));
        if !self.unreachable_transitions.is_empty() {
            text.labelled("transitions that never happen", self.unreachable_transitions.len().to_string());
        }
        for Unreachable { state, transition, file, line } in self.unreachable_transitions.iter().take(SHOWN) {
            text.line(format_args!("  {state}: {transition}  {DIM}{file}:{line}{DIM:#}"));
        }
        text.labelled("dead ends", list(&self.dead_ends));
        if is_directed {
            text.labelled(
                "races",
                &if self.races.is_empty() { "none".to_owned() } else { self.races.len().to_string() },
            );
        }
        for race in self.races.iter().take(SHOWN) {
            let case = match race.case {
                3 => "each can follow the other",
                4 => "the output can follow the input, but not the reverse",
                5 => "the input can follow the output, but not the reverse",
                _ => "neither can follow the other",
            };
            text.line(format_args!(
                "  in {}, {} can cross {}  {DIM}case {}: {case}{DIM:#}",
                race.state,
                abridge(&race.input, LONGEST),
                abridge(&race.output, LONGEST),
                race.case
            ));
            text.line(match (race.ends_differ, race.input_first == race.output_first) {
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
                text.line(format_args!(
                    "    after {}, {} is unspecified, which can make a run inconclusive",
                    race.output, race.input
                ));
            }
        }
        if self.races.len() > SHOWN {
            text.line(format_args!("  and {} more; --json lists all", self.races.len() - SHOWN));
        }
        self.notes.iter().for_each(|note| text.labelled("note", note));
    }
}
