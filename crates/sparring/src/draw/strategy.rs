//! The diagrams of strategies: of a solved game, and of saved rules.

use std::collections::HashMap;

use indexmap::IndexSet;
use sparring_engine::game::{Arena, Solution};
use sparring_engine::{Verdict, suspension};
use sparring_model::diagnostic::count;

use super::{Diagram, Node, Sketch};

/// The states that a tester who follows `solution` can meet. Moves that cost a joker or gain nothing are faint.
pub fn of_solution(
    title: String,
    arena: Arena,
    solution: &Solution,
    goals: &[bool],
    name: impl Fn(suspension::Node) -> String,
) -> Diagram {
    let text = |label| arena.suspension.automaton.label_text(label);
    let standing = |node| (solution.jokers(node).unwrap_or(u32::MAX), solution.distance(node));
    let (mut sketch, mut met) = (Sketch::default(), IndexSet::from([0]));
    while let Some(&node) = met.get_index(sketch.nodes.len()) {
        let at = sketch.add(Node { start: (node == 0).then(String::new), ..Node::named(name(node)) });
        let drawn = &mut sketch.nodes[at];
        match solution.jokers(node) {
            _ if goals[node as usize] => {
                (drawn.verdict, drawn.notes) = (Some(Verdict::Pass), vec!["goal".to_owned()])
            }
            None => {
                (drawn.verdict, drawn.notes) = (Some(Verdict::Inconclusive), vec!["out of reach".to_owned()])
            }
            Some(jokers) => {
                let proposal = solution.proposal(node);
                drawn
                    .notes
                    .push(proposal.map_or("observe".to_owned(), |input| format!("send {}", text(input))));
                drawn.notes.push(match solution.rounds(node) {
                    Some(rounds) => format!("wins in {}", count(rounds, "round")),
                    None if jokers == 0 => "wins by fairness".to_owned(),
                    None => format!("needs {}", count(jokers, "joker")),
                });
                for round in arena.rounds(node, arena.choice(node, proposal)) {
                    let events: Vec<String> = round.labels().map(text).collect();
                    let is_setback = standing(round.target) >= standing(node);
                    sketch.link(at, met.insert_full(round.target).0, events.join(" "), is_setback);
                }
            }
        }
    }
    sketch.finish(title)
}

/// A rule in words, which needs no model. A double step is one item of `after`.
pub struct Play {
    pub test: String,
    pub after: Vec<String>,
    pub play: String,
}

/// A tree for each test, with a node for each trace.
pub fn of_plays(title: &str, plays: &[Play]) -> Diagram {
    let (mut sketch, mut roots, mut children) = (Sketch::default(), HashMap::new(), HashMap::new());
    let unruled = || Node::named("no rule");
    for Play { test, after, play } in plays {
        let mut node =
            *roots.entry(test).or_insert_with(|| sketch.add(Node { start: Some(test.clone()), ..unruled() }));
        for step in after {
            node = *children.entry((node, step)).or_insert_with(|| {
                let child = sketch.add(unruled());
                sketch.link(node, child, step.clone(), false);
                child
            });
        }
        let node = &mut sketch.nodes[node];
        node.name = if play.starts_with('?') { format!("send {play}") } else { play.clone() };
        node.verdict = match play.as_str() {
            "stop" => Some(Verdict::Pass),
            "give up" => Some(Verdict::Inconclusive),
            _ => None,
        };
    }
    sketch.finish(title)
}
