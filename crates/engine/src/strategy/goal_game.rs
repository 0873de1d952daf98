//! Plays for a goal on a finite model.

use sparring_model::automaton::DELTA;
use sparring_model::{Event, Result};

use super::arena_tracker::{ArenaTracker, GameSettings};
use super::{Move, Strategy, Timing};
use crate::game::{Proposal, Scope, Solution};
use crate::goal::GoalAutomaton;
use crate::judge::JudgeView;
use crate::races::node_name;
use crate::suspension::Node;

/// 16 silences, or about 130 other outputs.
const PATIENCE: f64 = 28.0;
/// How often it listens for proof that the system is where it should be.
const CONFIRMATIONS: u32 = 20;
/// Left to itself, it gives up after this many moves plus this many times those that it first expected.
const LEAST_MOVES: f64 = 2_000.0;
const SLACK: f64 = 30.0;
const MOST_MOVES: f64 = 1e7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// `Game` where that forces the goal and the model has no probabilities, and else `Expected`.
    Best,
    /// The fewest jokers, then the fewest rounds.
    Game,
    /// The least expected steps.
    Expected,
}

pub struct GoalGame<'a> {
    automaton: &'a GoalAutomaton<'a>,
    tracker: ArenaTracker<'a>,
    style: Style,
    solution: Option<Solution>,
    confirmations: u32,
    moves: f64,
    /// `None` until the first plan.
    budget: Option<f64>,
    obstacle: Option<String>,
}

impl<'a> GoalGame<'a> {
    /// `automaton` is a marked one. Without `has_deadline`, it also gives up when it is taking far longer than expected.
    pub fn new(
        automaton: &'a GoalAutomaton<'a>,
        settings: GameSettings,
        style: Style,
        has_deadline: bool,
    ) -> Result<GoalGame<'a>> {
        Ok(GoalGame {
            automaton,
            tracker: ArenaTracker::new(&automaton.finite, settings, PATIENCE)?,
            style: if style == Style::Best && automaton.finite.has_probabilities() {
                Style::Expected
            } else {
                style
            },
            solution: None,
            confirmations: 0,
            moves: 0.0,
            budget: has_deadline.then_some(f64::INFINITY),
            obstacle: None,
        })
    }

    fn advice(&mut self, node: Node) -> Option<Option<Proposal>> {
        let (automaton, tracker) = (self.automaton, &mut self.tracker);
        if tracker.needs_plan() {
            tracker.replan(|suspension, _, arc| automaton.is_goal(suspension, arc.target));
            self.solution = None;
            let expected = Some(tracker.expected_steps()).filter(|steps| steps.is_finite()).unwrap_or(0.0);
            self.budget.get_or_insert(MOST_MOVES.min(LEAST_MOVES + SLACK * expected));
        }
        let cheapest = tracker.advice(node);
        if self.style == Style::Expected && cheapest.is_some() {
            return cheapest;
        }
        let solve =
            || Solution::new(tracker.arena(), &automaton.goal_nodes(&tracker.suspension), Scope::Everywhere);
        let solution = self.solution.get_or_insert_with(solve);
        match solution.jokers(node) {
            Some(_) if self.style == Style::Game || solution.rounds(node).is_some() => {
                Some(Some(solution.proposal(node)))
            }
            // A goal that only a lost race reaches is not in the plan before such a race has been seen.
            Some(_) => cheapest.or(Some(Some(solution.proposal(node)))),
            None if solution.jokers(0).is_some() && tracker.settings.reset_cost.is_some() => Some(None),
            None => cheapest,
        }
    }

    fn why_hopeless(&self) -> String {
        let tracker = &self.tracker;
        let declined = tracker.arena().nodes().flat_map(|node| {
            let tried = tracker.ruled_out(node).into_iter().filter(|arc| arc.label != DELTA);
            tried.map(move |arc| {
                let state = node_name(tracker.finite, &tracker.suspension, node);
                format!("{} in state {state}", tracker.finite.automaton.label_text(arc.label))
            })
        });
        let declined: indexmap::IndexSet<String> = declined.take(100).collect();
        match declined.into_iter().take(3).collect::<Vec<_>>() {
            some if !some.is_empty() => format!("the system never gives {}", some.join(", nor ")),
            _ if self.moves <= 1.0 => {
                "the model has no way that the tester can know to lead there".to_owned()
            }
            _ => "no way is left from here".to_owned(),
        }
    }
}

impl Strategy for GoalGame<'_> {
    fn choose(&mut self, judge: &mut JudgeView) -> Result<Move> {
        self.moves += 1.0;
        if self.budget.is_some_and(|budget| self.moves > budget) {
            self.obstacle =
                Some("it has taken far longer than expected; --steps or --time lets it go on".to_owned());
            return Ok(Move::Stop);
        }
        let Some(node) = self.tracker.locate(judge)? else { return Ok(self.tracker.observe()) };
        if self.automaton.is_goal(&self.tracker.suspension, node) {
            self.confirmations += 1;
            return Ok(if self.confirmations > CONFIRMATIONS { Move::Reset } else { Move::Observe(1) });
        }
        match self.advice(node) {
            Some(advice) => self.tracker.play(advice, Timing::Now, judge),
            None => {
                self.obstacle = Some(self.why_hopeless());
                Ok(Move::Stop)
            }
        }
    }

    fn observed(&mut self, event: &Event) {
        self.tracker.observed(event);
    }

    fn restarted(&mut self) {
        self.tracker.restarted();
        self.confirmations = 0;
    }

    fn obstacle(&self) -> Option<String> {
        self.obstacle.clone()
    }
}
