//! For an automaton: keeps all single faults that are not ruled out, and plays what rules out the most for each
//! step. When they run out, it goes on with the faults that take one extra state, and then two.

use std::collections::VecDeque;

use sparring_model::{Action, Alphabet, Automaton, Event, Model, Result};

use super::{Move, Strategy, Timing};
use crate::coverage::Share;
use crate::faults::Tally;
use crate::faults::planner::Planner;
use crate::faults::suspects::{MAX_ORDER, RESET, Suspects};
use crate::faults::view::MealyView;
use crate::finite::Limits;
use crate::judge::{JudgeView, Risk};

/// The first plans decide how soon a fault is found, so they get the most effort. It halves after this many.
const EFFORT: usize = 20_000;
const GENEROUS_PLANS: usize = 400;
/// A branch is given up once it would have come this many times, by its probability.
const PATIENCE: f32 = 8.0;
/// The faults of one order are given up after this many moves without a gain, for each state.
const STALL: usize = 20;
const LEAST_STALL: usize = 600;
const MOST_REMEMBERED: usize = 1_000_000;
const MOST_SITES: usize = 400_000;

pub struct FaultCoverage<'a> {
    alphabet: &'a Alphabet,
    view: MealyView<'a>,
    suspects: Suspects,
    /// The last tally of the single faults, once it has gone on.
    singles: Option<Tally>,
    seed: u64,
    reset_cost: Option<f32>,
    /// `None` after a crossing, until the judge tells where the system is.
    state: Option<u32>,
    /// The letters of a Mealy machine that await their outputs.
    unanswered: VecDeque<Option<u32>>,
    plan: VecDeque<u32>,
    plans: usize,
    /// What had been gained when the last plan was made, and the moves since that grew.
    gained: f64,
    stalled: usize,
    /// Cells and branches, from which a higher order learns what is ruled out already.
    history: Vec<((u32, u32), u32)>,
    /// By branch.
    seen: Vec<u32>,
    chances: Vec<f32>,
    is_silent: bool,
    has_strayed: bool,
}

impl<'a> FaultCoverage<'a> {
    pub fn new(
        automaton: &'a Automaton,
        limits: Limits,
        share: Share,
        reset_cost: Option<u32>,
        seed: u64,
    ) -> Result<FaultCoverage<'a>> {
        let view = MealyView::new(automaton, limits, share)?;
        let branches = view.fsm.all_branches();
        Ok(FaultCoverage {
            suspects: Suspects::new(&view, 1, seed),
            alphabet: automaton.alphabet(),
            singles: None,
            seed,
            reset_cost: reset_cost.map(|cost| cost as f32),
            state: Some(view.fsm.initial),
            unanswered: VecDeque::new(),
            plan: VecDeque::new(),
            plans: 0,
            gained: -1.0,
            stalled: 0,
            history: Vec::new(),
            seen: vec![0; branches.len()],
            chances: branches.iter().map(|branch| branch.probability as f32).collect(),
            is_silent: false,
            has_strayed: false,
            view,
        })
    }

    fn lose_track(&mut self) {
        self.state = None;
        self.suspects.recall();
        self.plan.clear();
        self.history.extend((self.history.len() < MOST_REMEMBERED).then_some(((0, 0), RESET)));
    }

    fn step(&mut self, letter: Option<u32>, meanings: &[Action]) {
        let Some(state) = self.state else { return };
        let Some((letter, index)) =
            letter.and_then(|letter| Some((letter, self.view.branch(state, letter, meanings)?)))
        else {
            return self.lose_track();
        };
        self.suspects.step(&self.view, (state, letter), index);
        self.history.extend((self.history.len() < MOST_REMEMBERED).then_some(((state, letter), index)));
        let (cell, branches) = (self.view.fsm.range(state, letter), self.view.fsm.all_branches());
        self.state = Some(branches[index as usize].target);
        if self.plan.pop_front() != Some(index) {
            self.plan.clear();
            self.has_strayed = true;
        }
        self.seen[index as usize] = self.seen[index as usize].saturating_add(1);
        let trials: f32 = self.seen[cell.clone()].iter().map(|seen| *seen as f32).sum();
        for each in cell {
            let (prior, seen) = (branches[each].probability as f32, self.seen[each] as f32);
            self.chances[each] = if seen == 0.0 && trials * prior > PATIENCE {
                0.0
            } else {
                (2.0 * prior + seen) / (2.0 + trials)
            };
        }
    }

    /// False if there is no higher order.
    fn raise_order(&mut self) -> bool {
        self.singles.get_or_insert(Tally { done: true, ..self.suspects.tally });
        if self.suspects.order == MAX_ORDER || !self.view.is_mealy() {
            return false;
        }
        self.suspects = Suspects::new(&self.view, self.suspects.order + 1, self.seed);
        for (cell, index) in &self.history {
            if *index == RESET {
                self.suspects.recall()
            } else {
                self.suspects.step(&self.view, *cell, *index)
            }
        }
        if self.history.len() == MOST_REMEMBERED {
            self.suspects.recall();
        }
        (self.gained, self.stalled) = (-1.0, 0);
        true
    }

    /// False if no fault is left.
    fn replan(&mut self, state: u32) -> bool {
        loop {
            // The beam does not know that a stray can meet its own fault again, so its plan may gain nothing.
            let has_gained = std::mem::replace(&mut self.gained, self.suspects.gained) < self.suspects.gained;
            let trusts_beam = has_gained || std::mem::take(&mut self.has_strayed);
            self.stalled = if has_gained { 0 } else { self.stalled };
            self.plans += 1;
            let effort = EFFORT / (1 + self.plans / GENEROUS_PLANS);
            let is_hopeless = self.stalled > LEAST_STALL + STALL * self.view.fsm.names.len()
                || self.suspects.order > 1 && self.suspects.sites_kept() > MOST_SITES;
            let mut planner = Planner {
                view: &self.view,
                suspects: &mut self.suspects,
                chances: &self.chances,
                reset_cost: self.reset_cost,
                state,
            };
            let salt = (self.seed as u32).wrapping_add(self.plans as u32).wrapping_mul(0x85EB_CA6B);
            let plan = (!is_hopeless).then(|| {
                trusts_beam.then(|| planner.greedy(effort, salt)).flatten().or_else(|| planner.exact())
            });
            if let Some(plan) = plan.flatten() {
                self.plan = plan.into();
                return true;
            } else if !self.raise_order() {
                return false;
            }
        }
    }

    /// Waits until the judge knows better.
    fn recover(&mut self) -> Move {
        self.lose_track();
        match self.reset_cost {
            _ if !self.is_silent => Move::Observe(1),
            Some(_) => Move::Reset,
            None => Move::Stop,
        }
    }
}

impl Strategy for FaultCoverage<'_> {
    fn choose(&mut self, judge: &mut JudgeView) -> Result<Move> {
        if !self.unanswered.is_empty() {
            return Ok(Move::Observe(1));
        }
        self.stalled += 1;
        if self.state.is_none() && judge.unanswered()? == 0 {
            self.state = self.view.locate(&judge.outlook()?.present);
        }
        let Some(state) = self.state else { return Ok(self.recover()) };
        if self.plan.is_empty() && !self.replan(state) {
            return Ok(Move::Stop);
        }
        let (fsm, next) = (&self.view.fsm, self.plan[0] as usize);
        let Some(letter) = fsm.letters().find(|letter| fsm.range(state, *letter).contains(&next)) else {
            return Ok(Move::Reset);
        };
        let Some(input) = self.view.action(letter) else { return Ok(Move::Observe(1)) };
        Ok(match judge.risk(&input)? {
            Risk::Unspecified => self.recover(),
            Risk::Crossing if judge.unanswered()? > 0 => Move::Observe(1),
            _ => Move::Send(input, Timing::Now),
        })
    }

    fn observed(&mut self, event: &Event) {
        self.is_silent = *event == Event::Delta;
        let widened = self.alphabet.widen(event);
        match (widened.as_ref().unwrap_or(event), self.view.is_mealy()) {
            (Event::Input(input), true) => self.unanswered.push_back(self.view.letter(input.id)),
            (Event::Output(meanings), true) => {
                let letter = self.unanswered.pop_front().flatten();
                self.step(letter, meanings);
            }
            (Event::Delta, true) => self.unanswered.clear(),
            (Event::Input(input), false) => self.step(self.view.letter(input.id), &[]),
            (Event::Output(meanings), false) => self.step(Some(self.view.observing()), meanings),
            (Event::Fault(_), _) => {}
            (Event::Delta, false) => self.step(Some(self.view.observing()), &[]),
        }
    }

    fn restarted(&mut self) {
        let rest = if self.plan.pop_front() == Some(RESET) {
            std::mem::take(&mut self.plan)
        } else {
            VecDeque::new()
        };
        self.lose_track();
        self.unanswered.clear();
        (self.state, self.plan, self.is_silent) = (Some(self.view.fsm.initial), rest, false);
    }

    fn faults(&self) -> Option<Tally> {
        Some(self.singles.unwrap_or(self.suspects.tally))
    }
}
