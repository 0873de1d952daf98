//! For any model and a list of faulty models: plays what tells the most of them from the model for each step.
//!
//! Each faulty model has a judge of its own, so it is only ruled out by a run that it cannot explain.

use std::collections::VecDeque;
use std::sync::Arc;

use sparring_model::{Event, Model, Result};

use super::{Move, Strategy, Timing};
use crate::assumption::Assumption;
use crate::faults::product::{Found, Product, ProductState, translate};
use crate::faults::{FaultDomain, Tally};
use crate::judge::{Judge, JudgeView, Risk, Verdict};

/// A fault is given up after this many plans for it, since the system may never choose what would settle it.
const TRIES: u32 = 12;
/// How many plans are compared.
const CANDIDATES: usize = 12;
/// The pairs that the search for one fault may visit. It grows fourfold when no fault is that near.
const FIRST_BUDGET: usize = 60;
const LAST_BUDGET: usize = 4_000;
/// The pairs that all searches together may visit between two rulings.
const MOST_FRUITLESS: usize = 150_000;
const READINGS: usize = 2_000;

struct Suspect<'a> {
    /// Its index in the product.
    number: usize,
    /// `None` for the rest of a run that it does not specify.
    judge: Option<Judge<'a>>,
    tries: u32,
    /// The budget with which the last search for it gave up.
    searched: usize,
}

pub struct MutantKiller<'a> {
    model: &'a dyn Model,
    faults: &'a [Arc<dyn Model>],
    product: Product<'a>,
    assumption: Assumption,
    suspects: VecDeque<Suspect<'a>>,
    reset_cost: Option<usize>,
    /// `None` is a reset.
    plan: VecDeque<Option<Event>>,
    budget: usize,
    fruitless: usize,
    tally: Tally,
    is_fresh: bool,
    is_silent: bool,
}

impl<'a> MutantKiller<'a> {
    pub fn new(
        model: &'a dyn Model,
        faults: &'a [Arc<dyn Model>],
        domain: FaultDomain,
        assumption: Assumption,
        reset_cost: Option<u32>,
        seed: u64,
    ) -> MutantKiller<'a> {
        MutantKiller {
            model,
            faults,
            product: Product::new(model, faults, seed),
            assumption,
            suspects: (0..faults.len())
                .map(|number| Suspect { number, judge: None, tries: 0, searched: 0 })
                .collect(),
            reset_cost: reset_cost.map(|cost| cost as usize),
            plan: VecDeque::new(),
            budget: FIRST_BUDGET,
            fruitless: 0,
            tally: Tally {
                domain,
                total: faults.len() as u64,
                sampled: domain == FaultDomain::Mutants,
                ..Tally::default()
            },
            is_fresh: true,
            is_silent: false,
        }
    }

    /// Where the model and each suspect are now.
    fn spots(&mut self, judge: &mut JudgeView) -> Result<Vec<Option<ProductState>>> {
        let own = judge.outlook()?.present;
        let spot = |suspect: &mut Suspect| {
            self.product.spot(suspect.number, &own, &suspect.judge.as_mut()?.outlook().ok()?.present)
        };
        Ok(self.suspects.iter_mut().map(spot).collect())
    }

    /// The plans for the next few suspects, each with the suspect's number. Suspects that have none go last, or go.
    fn candidates(&mut self, spots: &mut VecDeque<Option<ProductState>>) -> Vec<(usize, Vec<Option<Event>>)> {
        let mut candidates = Vec::new();
        for _ in 0..self.suspects.len() {
            let Some((mut suspect, spot)) = self.suspects.pop_front().zip(spots.pop_front()) else { break };
            if suspect.searched < self.budget && self.fruitless < MOST_FRUITLESS {
                let start = self.product.start(suspect.number);
                let mut search = |from: Option<ProductState>| {
                    from.map_or(Found::Unknown, |from| {
                        self.product.search(from, self.budget, suspect.tries == 0, &mut self.fruitless)
                    })
                };
                let from_here = search(spot);
                let resets =
                    self.reset_cost.is_some() && !self.is_fresh && !matches!(from_here, Found::Way(_));
                match if resets { search(start) } else { from_here } {
                    Found::Way(events) => candidates.push((
                        suspect.number,
                        resets.then_some(None).into_iter().chain(events.into_iter().map(Some)).collect(),
                    )),
                    Found::Nothing if resets || self.is_fresh => {
                        self.tally.total -= 1;
                        continue;
                    }
                    _ => suspect.searched = self.budget,
                }
            }
            self.suspects.push_back(suspect);
            spots.push_back(spot);
            if candidates.len() == CANDIDATES {
                break;
            }
        }
        candidates
    }

    /// False if no suspect is left within reach.
    fn replan(&mut self, judge: &mut JudgeView) -> Result<bool> {
        self.suspects.retain(|suspect| suspect.tries < TRIES);
        let mut spots: VecDeque<_> = self.spots(judge)?.into();
        let mut candidates = self.candidates(&mut spots);
        while candidates.is_empty() && self.budget < LAST_BUDGET {
            self.budget *= 4;
            candidates = self.candidates(&mut spots);
        }
        let mut worth = |plan: &[Option<Event>]| {
            let (resets, mut settled) = (plan[0].is_none(), 0);
            for (suspect, spot) in self.suspects.iter().zip(&spots) {
                let from = if resets { self.product.start(suspect.number) } else { *spot };
                settled += usize::from(
                    from.is_some_and(|from| self.product.is_settled_by(from, plan.iter().flatten())),
                );
            }
            let cost = |event: &Option<Event>| match event {
                None => self.reset_cost.unwrap_or(1) * 2,
                Some(Event::Output(_)) => 1,
                Some(_) => 2,
            };
            1_000 * settled / plan.iter().map(cost).sum::<usize>()
        };

        let Some((_, number, plan)) = candidates
            .into_iter()
            .map(|(number, plan)| (worth(&plan), number, plan))
            .max_by_key(|(worth, ..)| *worth)
        else {
            return Ok(false);
        };
        self.suspects
            .iter_mut()
            .filter(|suspect| suspect.number == number)
            .for_each(|suspect| suspect.tries += 1);
        self.plan = plan.into();
        Ok(true)
    }
}

impl Strategy for MutantKiller<'_> {
    fn choose(&mut self, judge: &mut JudgeView) -> Result<Move> {
        if judge.unanswered()? > 0 && !self.is_silent {
            return Ok(Move::Observe(1));
        }
        loop {
            if self.plan.is_empty() && !self.replan(judge)? {
                return Ok(Move::Stop);
            }
            match &self.plan[0] {
                None => return Ok(Move::Reset),
                Some(Event::Input(input)) if judge.risk(input)? == Risk::Unspecified => self.plan.clear(),
                Some(Event::Input(input)) => return Ok(Move::Send(input.clone(), Timing::Now)),
                Some(_) => return Ok(Move::Observe(1)),
            }
        }
    }

    fn observed(&mut self, event: &Event) {
        (self.is_fresh, self.is_silent) = (false, *event == Event::Delta);
        if self.plan.pop_front().flatten().as_ref() != Some(event) {
            self.plan.clear();
        }
        let before = self.suspects.len();
        self.suspects.retain_mut(|suspect| {
            let Some(judge) = &mut suspect.judge else { return true };
            let verdict = judge.observe(&translate(event, self.model, judge.model()));
            suspect.judge.take_if(|_| !matches!(verdict, Ok(Verdict::Pass)));
            !matches!(verdict, Ok(Verdict::Fail))
        });
        if self.suspects.len() < before {
            self.tally.ruled_out += (before - self.suspects.len()) as u64;
            self.fruitless = 0;
        }
    }

    fn restarted(&mut self) {
        if self.plan.pop_front() != Some(None) {
            self.plan.clear();
        }
        (self.is_fresh, self.is_silent) = (true, false);
        self.suspects.iter_mut().for_each(|suspect| {
            suspect.judge = Judge::new(&*self.faults[suspect.number], self.assumption, READINGS).ok()
        });
    }

    fn faults(&self) -> Option<Tally> {
        Some(self.tally)
    }
}
