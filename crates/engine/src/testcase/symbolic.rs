//! A symbolic test case as a strategy. Its guards get their values at run time, from the planner.

use sparring_model::{Event, Result};

use crate::goal::{self, Goal};
use crate::judge::{Judge, JudgeView, Risk, Verdict};
use crate::strategy::{GoalPlanner, Move, Strategy};

/// The most outputs that it waits for once the test case is over.
const MOST_EXTRA: u32 = 16;

pub struct SymbolicExecution<'a> {
    /// Follows the test case through any crossing. Failing is left to the judge of the model.
    tracker: Judge<'a>,
    planner: GoalPlanner<'a>,
    /// The waits since the test case was over.
    extra: Option<u32>,
    is_silent: bool,
}

impl<'a> SymbolicExecution<'a> {
    /// `tracker` judges the test case as a model, watched for `pass`.
    pub fn new(tracker: Judge<'a>, pass: &'a Goal, seed: u64) -> SymbolicExecution<'a> {
        let planner = GoalPlanner::new(tracker.model(), pass, seed, false, false);
        SymbolicExecution { tracker, planner, extra: None, is_silent: false }
    }

    /// `Some` if no path to Pass was found, so that another try is of no use; true if there provably is none.
    pub fn is_hopeless(&mut self) -> Option<bool> {
        self.planner.is_hopeless(self.tracker.model())
    }
}

impl Strategy for SymbolicExecution<'_> {
    fn choose(&mut self, judge: &mut JudgeView) -> Result<Move> {
        if self.extra.is_none() && !goal::is_reached(judge) && !goal::is_reached(&self.tracker) {
            match self.planner.choose(&mut self.tracker.view())? {
                Move::Send(input, timing) if judge.risk(&input)? != Risk::Unspecified => {
                    return Ok(Move::Send(input, timing));
                }
                observe @ Move::Observe(_) => return Ok(observe),
                _ => {}
            }
        }
        let extra = self.extra.insert(self.extra.map_or(0, |extra| extra + 1));
        Ok(if self.is_silent || *extra >= MOST_EXTRA { Move::Stop } else { Move::Observe(1) })
    }

    fn observed(&mut self, event: &Event) {
        self.is_silent = *event == Event::Delta;
        if self.extra.is_none() {
            self.planner.observed(event);
            self.extra = (self.tracker.observe(event) != Ok(Verdict::Pass)).then_some(0);
        }
    }
}
