use sparring_model::diagnostic::clip;

use super::Text;
use crate::jobs::mutate::{Case, InputsToKill, Mutated};
use crate::report::Outcome;
use crate::text::table;

const SHOWN: usize = 20;
const HEADING: [&str; 9] =
    ["kind", "mutants", "conforming", "undecided", "killed", "survived", "mean inputs", "median", "most"];

impl Outcome for Mutated {
    fn tell(&self, text: &mut Text) {
        let rows = self.kinds.iter().map(|tally| {
            let mutants = format!("{}{}", tally.mutants, if tally.all { "" } else { " (a sample)" });
            let counts =
                [tally.conforming, tally.undecided].into_iter().chain(tally.killed).chain(tally.survived);
            let mut row = vec![tally.kind.to_owned(), mutants];
            row.extend(counts.map(|count| count.to_string()));
            if let Some(InputsToKill { mean, median, most }) = tally.inputs {
                row.extend([format!("{mean:.1}"), median.to_string(), most.to_string()]);
            }
            row
        });
        let heading = &HEADING[..if self.is_scored { HEADING.len() } else { 4 }];
        text.line(table(heading, rows));
        let mut list = |label: &str, line: &dyn Fn(&Case) -> Option<String>| {
            let mut lines: Vec<String> =
                self.mutants.iter().filter_map(line).map(|line| clip(&line, 200)).collect();
            if lines.len() > SHOWN {
                lines[SHOWN] = format!("and {} more, which --json lists", lines.len() - SHOWN);
                lines.truncate(SHOWN + 1);
            }
            if !lines.is_empty() {
                text.labelled(label, lines.join("\n"));
            }
        };
        list("survived", &|case| (self.is_scored && case.has_survived()).then(|| case.description.clone()));
        list("not tested", &|case| Some(format!("{}: {}", case.description, case.error.as_ref()?)));
        self.folder.iter().for_each(|folder| text.labelled("saved", folder.display()));
        text.labelled("seed", self.seed);
    }
}
