//! Covers a finite model in which the system has choices, by the least expected steps to the next new transition.

use sparring_model::{Event, Result, TransitionId};

use super::arena_tracker::{ArenaTracker, GameSettings};
use super::{Move, Strategy, Timing};
use crate::finite::Finite;
use crate::judge::JudgeView;
use crate::suspension::{Arc, Node, Suspension};

/// 8 silences, or about 64 other outputs.
pub(super) const PATIENCE: f64 = 14.0;
/// It stops after this many moves without news, plus this many times those that it expects.
pub(super) const LEAST_MOVES: f64 = 3_000.0;
const SLACK: f64 = 30.0;
const MOST_MOVES: f64 = 1e6;

pub struct Tour<'a> {
    tracker: ArenaTracker<'a>,
    /// By transition: whether the run has followed an arc that finishes it. The judge may credit it later, or never.
    taken: Vec<bool>,
    declined: Vec<bool>,
    progress: usize,
    stalled: f64,
}

impl<'a> Tour<'a> {
    /// `None` if the system has no choices, so that shortest paths are the best strategy.
    pub fn new(finite: &'a Finite<'a>, settings: GameSettings) -> Result<Option<Tour<'a>>> {
        let tracker = ArenaTracker::new(finite, settings, PATIENCE)?;
        let has_choices = tracker.arena().nodes().any(|node| tracker.suspension.outputs(node).len() > 1);
        let taken = vec![false; finite.model.structure().transition_count()];
        Ok(has_choices.then(|| Tour { tracker, declined: taken.clone(), taken, progress: 0, stalled: 0.0 }))
    }

    fn finish(&mut self) -> Move {
        let ArenaTracker { finite, suspension, .. } = &self.tracker;
        for node in self.tracker.arena().nodes() {
            for arc in self.tracker.ruled_out(node) {
                let ids = finite.finished_by(suspension.members(node), arc.label);
                ids.for_each(|id| self.declined[id as usize] = !self.taken[id as usize]);
            }
        }
        Move::Stop
    }
}

impl Strategy for Tour<'_> {
    fn choose(&mut self, judge: &mut JudgeView) -> Result<Move> {
        let Some(node) = self.tracker.locate(judge)? else { return Ok(self.tracker.observe()) };
        let progress = judge.coverage.progress().0;
        if std::mem::replace(&mut self.progress, progress) != progress {
            self.tracker.forget_plan();
            self.stalled = 0.0;
        }
        self.stalled += 1.0;
        let (finite, suspension) = (self.tracker.finite, &self.tracker.suspension);
        let is_target = |suspension: &Suspension, node: Node, arc: Arc| {
            finite
                .transitions_on(suspension, node, arc)
                .any(|id| !self.taken[id as usize] && judge.coverage.adds(id))
        };
        // Planning costs a pass over the model, so it is left out where the next move is plain.
        let is_sure = |input: &&Arc| {
            is_target(suspension, node, **input)
                || suspension
                    .outputs(input.target)
                    .iter()
                    .all(|output| is_target(suspension, input.target, *output))
        };
        let plain = match suspension.proposable(node) {
            [] if suspension.speaks(node) && judge.unanswered()? > 0 => Some(None),
            inputs if !suspension.speaks(node) => inputs.iter().find(is_sure).map(|input| Some(input.label)),
            _ => None,
        };
        if plain.is_none() && self.tracker.needs_plan() {
            self.tracker.replan(is_target);
        }
        let budget = MOST_MOVES.min(LEAST_MOVES + SLACK * self.tracker.expected_steps());
        match plain.map(Some).or_else(|| self.tracker.advice(node)) {
            Some(advice) if self.stalled <= budget => self.tracker.play(advice, Timing::Now, judge),
            _ => Ok(self.finish()),
        }
    }

    fn observed(&mut self, event: &Event) {
        let Some((node, arc)) = self.tracker.observed(event) else { return };
        let ids = self.tracker.finite.transitions_on(&self.tracker.suspension, node, arc);
        if ids.filter(|id| !std::mem::replace(&mut self.taken[*id as usize], true)).count() > 0 {
            self.tracker.forget_plan();
        }
    }

    fn restarted(&mut self) {
        self.tracker.restarted();
    }

    fn was_declined(&self, transition: TransitionId) -> bool {
        self.declined[transition as usize]
    }
}
