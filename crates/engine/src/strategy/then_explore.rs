//! Plays one strategy until it stops, and then explores.

use sparring_model::{Event, Result, TransitionId};

use super::{Explorer, Move, RaceGoal, Strategy};
use crate::judge::JudgeView;

pub struct ThenExplore<S> {
    first: S,
    then: Explorer,
    is_over: bool,
}

impl<S: Strategy> ThenExplore<S> {
    pub fn new(first: S, then: Explorer) -> ThenExplore<S> {
        ThenExplore { first, then, is_over: false }
    }
}

impl<S: Strategy> Strategy for ThenExplore<S> {
    fn choose(&mut self, judge: &mut JudgeView) -> Result<Move> {
        if !self.is_over {
            match self.first.choose(judge) {
                Ok(Move::Stop) => {}
                // The explorer needs no arena.
                Err(error) if error.is_limit() => {}
                chosen => return chosen,
            }
            self.is_over = true;
            judge
                .coverage
                .uncovered()
                .filter(|id| self.first.was_declined(*id))
                .for_each(|id| self.then.give_up(id));
        }
        self.then.choose(judge)
    }

    fn observed(&mut self, event: &Event) {
        if !self.is_over {
            self.first.observed(event);
        }
        self.then.observed(event);
    }

    fn restarted(&mut self) {
        self.first.restarted();
        self.then.restarted();
    }

    fn races(&self) -> Option<&[RaceGoal]> {
        self.first.races()
    }

    fn is_exhausted(&self) -> bool {
        self.is_over && (self.first.races().is_some() || self.then.is_exhausted())
    }

    fn was_declined(&self, transition: TransitionId) -> bool {
        self.first.was_declined(transition) || self.then.was_declined(transition)
    }
}
