//! Finite trace-based strategies, and their correspondence with test cases.
//!
//! A trace here is a sequence of moves, in which a double step is one move. Its events alone would not do:
//! `?a !x ?b` can be the moves `?a !x` and `?b`, or `?a` and `!x ?b`, after different proposals.

use std::collections::BTreeMap;

use sparring_model::automaton::Label;
use sparring_model::{Diagnostic, Error, Result};

use super::{Builder, Decision, Point, Suite};
use crate::judge::Verdict;

pub type Trace = Vec<Vec<Label>>;

/// After any other trace, it stops with Pass.
pub type TraceStrategy = BTreeMap<Trace, Decision>;

/// `limit` bounds the moves of all traces together, since a test case can have exponentially many.
pub fn strategy_of(suite: &Suite, start: u32, limit: usize) -> Result<TraceStrategy> {
    let mut strategy = TraceStrategy::new();
    let (mut work, mut size) = (vec![(Trace::new(), start)], 0);
    while let Some((trace, point)) = work.pop() {
        size += trace.len();
        if size > limit {
            let message = format!("the strategy's traces pass the limit of {limit} moves");
            return Err(Error::limit(Diagnostic::error(message).help("raise --max-states")));
        }
        for branch in suite.branches(point) {
            work.push(([&trace[..], &[branch.labels().collect()]].concat(), branch.target));
        }
        match &suite.points[point as usize] {
            Point::Verdict(Verdict::Pass) => None,
            Point::Verdict(verdict) => strategy.insert(trace, Decision::Stop(*verdict)),
            Point::Play(proposal, _) => strategy.insert(trace, Decision::Propose(*proposal)),
        };
    }
    Ok(strategy)
}

/// Adds the test case of `strategy`. Refuses one that has a trace or an input which the arena lacks.
pub fn test_of(builder: &mut Builder, name: String, strategy: &TraceStrategy) -> Result<()> {
    let suspension = builder.arena.suspension;
    let text = |trace: &Trace| {
        let moves =
            trace.iter().map(|labels| labels.iter().map(|label| suspension.automaton.label_text(*label)));
        format!("[{}]", moves.map(|texts| texts.collect::<Vec<_>>().join(" ")).collect::<Vec<_>>().join(", "))
    };
    let mut unused = strategy.clone();
    let decide = |node, trace: &Trace| match unused.remove(trace) {
        Some(Decision::Propose(_)) if suspension.is_cut(node) => Err(Error::limit(Diagnostic::error(
            format!("the strategy goes on after {}, where the model is not unfolded", text(trace)),
        ))),
        Some(Decision::Propose(Some(input))) if !suspension.can_propose(node, input) => {
            let input = suspension.automaton.label_text(input);
            Err(Error::new(format!(
                "the strategy proposes {input} after {}, where the model may refuse it",
                text(trace)
            )))
        }
        decision => Ok(decision.unwrap_or(Decision::Stop(Verdict::Pass))),
    };
    builder.add(name, Trace::new(), decide, |_, trace, round| {
        [&trace[..], &[round.labels().collect()]].concat()
    })?;
    match unused.keys().next() {
        Some(trace) => Err(Error::new(format!(
            "the strategy has a rule after {}, which is no trace of its plays",
            text(trace)
        ))
        .help("each shorter trace needs a rule too, and --assume must allow its moves")),
        None => Ok(()),
    }
}
