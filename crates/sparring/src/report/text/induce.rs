use sparring_model::diagnostic::count;

use super::{Text, failure};
use crate::jobs::induce::Induced;
use crate::report::{Outcome, Status};
use crate::saved::obligations::Listed;
use crate::text::table;

const SHOWN: usize = 20;

impl Outcome for Induced {
    fn status(&self) -> Status {
        if let Induced::Failed { verdict, .. } = self { (*verdict).into() } else { Status::Done }
    }

    fn tell(&self, text: &mut Text) {
        match self {
            Induced::Failed { verdict, file, line, explanation, .. } => {
                text.verdict(*verdict, format_args!("{file}:{line}: {}\n", explanation.headline));
                text.line(failure::details(explanation).trim_end());
            }
            Induced::Obligations { obligations, runs, discharged, coverage, noun } => {
                let (all, runs) = (count(obligations.len(), "obligation"), count(*runs, "run"));
                let certain = obligations.iter().filter(|each| each.certain).count();
                text.line(format_args!("{all} from {runs}; {certain} certain\n"));
                if !obligations.is_empty() {
                    text.line(list(obligations));
                }
                let covered = count(coverage.covered, noun);
                text.labelled(
                    "covered",
                    format_args!("{covered}; with these obligations, {}", coverage.potential),
                );
                if *discharged > 0 {
                    text.labelled("discharged", count(*discharged, "obligation") + " that the file held");
                }
            }
        }
    }
}

fn list(obligations: &[Listed]) -> String {
    let rows = obligations.iter().take(SHOWN).map(|each| {
        let kind = match (each.reordering, each.certain) {
            (true, _) => "reordering",
            (_, true) => "certain",
            _ => "possible",
        };
        vec![each.gain.to_string(), kind.to_owned(), each.run.clone(), each.text()]
    });
    let more = (obligations.len() > SHOWN)
        .then(|| format!("  and {} more, which --json lists\n", obligations.len() - SHOWN));
    table(&["gain", "kind", "run", "what never happened"], rows) + &more.unwrap_or_default()
}
