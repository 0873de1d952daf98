use sparring_model::diagnostic::{clip, count};

use super::Text;
use crate::jobs::solve::{ExpectedSteps, Solved};
use crate::report::Outcome;
use crate::text::{BOLD, table};

/// The longest list.
const SHOWN: usize = 12;

impl Outcome for Solved {
    fn tell(&self, text: &mut Text) {
        let Solved { main, goal, .. } = self;
        let verdict = match (main.rounds, main.jokers) {
            (Some(rounds), _) => format!("can be forced in {}", count(rounds, "round")),
            (_, Some(0)) => {
                "can be forced by trying until an input gets through, with no bound on the rounds".to_owned()
            }
            (_, Some(jokers)) => format!("cannot be forced; it takes {}", count(jokers, "joker")),
            _ => "is out of reach".to_owned(),
        };
        if !self.assumptions.is_empty() {
            let number = |value: Option<u32>| value.map_or("-".to_owned(), |value| value.to_string());
            let heading = ["assumption", "forced", "rounds", "jokers", "distance", "winning states"];
            let rows = self.assumptions.iter().map(|answer| {
                let region = format!("{} of {}", answer.winning_states, self.states);
                let forced = if answer.winning { "yes" } else { "no" }.to_owned();
                vec![
                    answer.assume.to_owned(),
                    forced,
                    number(answer.rounds),
                    number(answer.jokers),
                    number(answer.distance),
                    region,
                ]
            });
            text.line(table(&heading, rows));
        }
        text.line(format_args!("Under {}, {BOLD}{goal} {verdict}{BOLD:#}.\n", main.assume));
        if !main.play.is_empty() {
            let heading = ["state", "tester", "round", ""];
            let rows = main.play.iter().take(4 * SHOWN).map(|turn| {
                vec![
                    clip(&turn.state, 60),
                    turn.propose.clone(),
                    turn.events.join(" "),
                    if turn.joker { "joker" } else { "" }.to_owned(),
                ]
            });
            let more = main.distance.unwrap_or(0) as usize > 4 * SHOWN;
            text.line(table(&heading, rows) + if more { "  …\n" } else { "" });
        }
        main.defeats.iter().take(SHOWN).for_each(|defeat| text.labelled("why", defeat));
        let more = if main.winning_states > SHOWN {
            format!("; and {} more", main.winning_states - SHOWN)
        } else {
            String::new()
        };
        if main.winning_states > 0 {
            text.labelled("forced from", &(main.region[..main.region.len().min(SHOWN)].join("; ") + &more));
        }
        if let Some(reset_cost) = self.reset_cost {
            text.labelled("expected", expected(self.expected, reset_cost));
        }
        if let Some(is_sure) = self.almost_sure {
            text.labelled(
                "without a reset",
                if is_sure { "with probability 1" } else { "the goal may be missed" },
            );
        }
    }
}

fn expected(expected: Option<ExpectedSteps>, reset_cost: u32) -> String {
    match expected {
        None => "not defined, since the outputs do not always tell the state".to_owned(),
        Some(ExpectedSteps { low, .. }) if low.is_infinite() => "infinite".to_owned(),
        Some(ExpectedSteps { steps, low, high }) if high - low <= 1e-4 * steps => {
            format!("{steps:.3} steps with the best strategy, if a reset counts as {reset_cost}")
        }
        Some(ExpectedSteps { low, high, .. }) => {
            format!("between {low:.3} and {high:.3} steps; more is not proved")
        }
    }
}
