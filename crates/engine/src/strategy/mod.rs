//! Strategies choose the tester's next move. A poor one wastes time, but cannot cause a wrong verdict.

mod backoff;
mod explorer;
mod handover;
mod hunter;
mod navigator;
pub mod path;
mod pursuit;
mod racer;
mod relay;
pub mod script;
mod seeker;
mod sifter;
mod tour;
mod walk;
mod words;

use std::time::Duration;

pub use backoff::Backoff;
pub use explorer::Explorer;
pub use handover::Handover;
pub use hunter::Hunter;
pub use navigator::Tactics;
pub use pursuit::{Pursuit, Style};
pub use racer::{Order, RaceGoal, Racer};
pub use relay::Relay;
pub use seeker::Seeker;
pub use sifter::Sifter;
use sparring_model::{Action, Event, Result, TransitionId};
pub use tour::Tour;
pub use walk::Walk;
pub use words::Words;

use crate::faults::Tally;
use crate::judge::Judge;

#[derive(Clone, Debug, PartialEq)]
pub enum Move {
    Send(Action, Timing),
    /// Wait for an output, or for this many times the usual silence.
    Observe(u32),
    Reset,
    Stop,
}

/// If an output arrives before the time has come, the input is not sent and the strategy chooses again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    Now,
    /// About when the system is expected to speak, so that the two cross.
    AtOutput,
    /// This long after the last event.
    AfterEvent(Duration),
}

pub trait Strategy {
    fn choose(&mut self, judge: &mut Judge) -> Result<Move>;

    /// Told of each event, once the judge has seen it.
    fn observed(&mut self, _event: &Event) {}

    /// Told that the system is back in its initial state.
    fn restarted(&mut self) {}

    /// Told that this run could not be judged, for no fault of the system or the model.
    fn run_was_lost(&mut self) {}

    /// The races that it heads for, if that is its criterion.
    fn races(&self) -> Option<&[RaceGoal]> {
        None
    }

    /// How far it has come with its fault domain, if it has one.
    fn faults(&self) -> Option<Tally> {
        None
    }

    /// Why it has given up on its goal.
    fn obstacle(&self) -> Option<String> {
        None
    }

    /// Whether it has given up on its goal, or on all that is still uncovered.
    fn is_exhausted(&self) -> bool {
        false
    }

    /// Whether the system had a chance to take this uncovered transition while the tester waited.
    fn was_declined(&self, _transition: TransitionId) -> bool {
        false
    }
}
