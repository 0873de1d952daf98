//! Keeps the accounts of a strategy: the time that it takes to choose, and the errors that it excuses.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use sparring_engine::JudgeView;
use sparring_engine::faults::Tally;
use sparring_engine::strategy::{Ledger, Move, RaceGoal, Strategy};
use sparring_model::diagnostic::count;
use sparring_model::model::Cost;
use sparring_model::{Error, Event, Model, Result, TransitionId};

use crate::text::time;

/// Choosing is slow if it takes this long in all, this long for an input, and most of the test.
const SLOW: Duration = Duration::from_secs(1);
const SLOW_INPUT: Duration = Duration::from_micros(500);
/// The most transitions that a note names.
const NAMED: usize = 3;

pub struct Accounted<'a> {
    strategy: &'a mut dyn Strategy,
    model: &'a dyn Model,
    ledger: &'a Ledger,
    /// Whether a run can be given up for another.
    can_restart: bool,
    began: Option<Instant>,
    choosing: Duration,
    inputs: u32,
}

impl<'a> Accounted<'a> {
    pub fn new(
        strategy: &'a mut dyn Strategy,
        model: &'a dyn Model,
        ledger: &'a Ledger,
        can_restart: bool,
    ) -> Accounted<'a> {
        Accounted { strategy, model, ledger, can_restart, began: None, choosing: Duration::ZERO, inputs: 0 }
    }
}

/// Where the work of choosing has gone, the dearest transitions first.
fn dearest(model: &dyn Model, mut costs: Vec<Cost>) -> Vec<String> {
    costs.sort_by_key(|cost| Reverse(cost.effort));
    let total: u64 = costs.iter().map(|cost| cost.effort).sum();
    let line = |cost: &Cost| {
        let transition = model.structure().transition(cost.transition);
        let solver = match cost.solver_calls {
            0 => String::new(),
            calls => format!("; sampling missed its guard, so a solver was asked {}", count(calls, "time")),
        };
        let share = 100 * cost.effort / total;
        format!("{share:>3}%  {}:{}  {}{solver}", transition.file, transition.line, transition.text)
    };
    costs.iter().take(NAMED).filter(|cost| cost.effort * 20 >= total).map(line).collect()
}

impl Strategy for Accounted<'_> {
    fn choose(&mut self, judge: &mut JudgeView) -> Result<Move> {
        let start = Instant::now();
        self.began.get_or_insert(start);
        let chosen = self.strategy.choose(judge);
        self.choosing += start.elapsed();
        self.inputs = self.inputs.saturating_add(matches!(chosen, Ok(Move::Send(..))).into());
        chosen
    }

    fn excuses(&self, error: &Error) -> bool {
        self.can_restart && self.ledger.excuses(error)
    }

    fn notes(&self) -> Vec<String> {
        let (mut notes, elapsed) =
            (self.ledger.notes(), self.began.map_or(Duration::ZERO, |own| own.elapsed()));
        if let Some(inputs) = self.model.capabilities().inputs
            && self.choosing > SLOW.max(SLOW_INPUT * self.inputs).max(elapsed / 2)
        {
            let [choosing, elapsed] = [self.choosing, elapsed].map(time);
            let places = match dearest(self.model, inputs.costs()).join("\n") {
                none if none.is_empty() => ", spread over many transitions".to_owned(),
                lines => format!(". The search for values went mostly into\n{lines}"),
            };
            notes.push(format!(
                "choosing {} took {choosing} of {elapsed}{places}",
                count(self.inputs, "input")
            ));
        }
        notes
    }

    fn observed(&mut self, event: &Event) {
        self.strategy.observed(event);
    }

    fn restarted(&mut self) {
        self.strategy.restarted();
    }

    fn run_was_lost(&mut self) {
        self.strategy.run_was_lost();
    }

    fn races(&self) -> Option<&[RaceGoal]> {
        self.strategy.races()
    }

    fn faults(&self) -> Option<Tally> {
        self.strategy.faults()
    }

    fn obstacle(&self) -> Option<String> {
        self.strategy.obstacle()
    }

    fn is_exhausted(&self) -> bool {
        self.strategy.is_exhausted()
    }

    fn was_declined(&self, transition: TransitionId) -> bool {
        self.strategy.was_declined(transition)
    }
}
