//! One play that shows how a strategy goes, and where the system can defeat it.

use sparring_model::automaton::Label;

use super::{Arena, Mark, Proposal, Round, Solution};
use crate::assumption::Assumption;
use crate::suspension::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PlayStep {
    pub node: Node,
    pub proposal: Proposal,
    /// The system's proposal, and the move.
    pub played: (Label, Round),
    /// Where the tester needs a joker: what the system can do instead.
    pub defeat: Option<(Label, Round)>,
}

/// The play from the initial node against the worst adversary that still grants every joker, and under
/// `input-fair` every race that only fairness wins. Empty at a goal and where none can be reached.
pub fn example_play(arena: Arena, solution: &Solution) -> Vec<PlayStep> {
    let mut steps = Vec::new();
    let mut node = 0;
    while solution.distance(node).is_some_and(|distance| distance > 0) {
        let proposal = solution.proposal(node);
        let outcomes = || arena.outcomes(node, arena.choice(node, proposal));
        let cost = |(_, round): &(Label, Round)| {
            (
                solution.jokers(round.target).unwrap_or(u32::MAX),
                solution.distance(round.target).unwrap_or(u32::MAX),
            )
        };
        let by_fairness = arena.assumption == Assumption::InputFair && solution.rounds(node).is_none();
        let (played, defeat) = match proposal {
            _ if solution.plays_joker(node) => (outcomes().min_by_key(cost), outcomes().max_by_key(cost)),
            Some(_) if by_fairness => {
                (outcomes().filter(|(_, round)| round.mark == Mark::Input).last(), None)
            }
            _ => (outcomes().max_by_key(cost), None),
        };
        let played = played.expect("every proposal has a move");
        steps.push(PlayStep { node, proposal, played, defeat });
        node = played.1.target;
    }
    steps
}
