//! Searches a model for a path, as if the system would cooperate.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rand::seq::SliceRandom;
pub use sparring_model::plan::{Found, Leg, Via};
use sparring_model::{Action, Chooser, Direction, Model, State, Step, TransitionId};

use crate::graph::UNREACHED;
use crate::semantics::{Budget, StateSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Appraisal {
    Goal,
    Open,
    Barred,
}

pub struct PathSearch<'a> {
    pub model: &'a dyn Model,
    pub chooser: &'a mut Chooser,
    /// The most states to visit. The search also ends with the allowance of the chooser.
    pub limit: usize,
    /// By named state: its distance to a goal when data is ignored. If it is empty, the path is a shortest one.
    pub guide: &'a [u32],
}

impl PathSearch<'_> {
    /// A path whose last step is a goal. Ties are broken at random.
    pub fn find(&mut self, from: &[State], appraise: impl Fn(&Step) -> Appraisal) -> Found {
        let mut states: StateSet = from.iter().cloned().collect();
        let mut parents: Vec<Option<(usize, Via, Option<TransitionId>)>> = vec![None; states.len()];
        // By estimated length, then by age: (estimate, state, length so far, guide of the last named state).
        let mut queue: BinaryHeap<Reverse<(u32, usize, u32, u32)>> =
            (0..states.len()).map(|index| Reverse((0, index, 0, 0))).collect();
        let (mut is_exact, mut budget) = (true, Budget::for_states(self.limit));
        while let Some(Reverse((_, index, length, guide))) = queue.pop() {
            let before = states[index].clone();
            let (mut steps, is_whole) = self.steps(&before);
            is_exact &= is_whole;
            steps.shuffle(&mut self.chooser.random);
            for (via, step) in steps {
                match appraise(&step) {
                    Appraisal::Barred => continue,
                    Appraisal::Open => {}
                    Appraisal::Goal => {
                        let links =
                            std::iter::successors(Some((index, via, step.completes)), |(index, ..)| {
                                parents[*index].clone()
                            });
                        let mut legs: Vec<Leg> = links
                            .map(|(index, via, completes)| Leg {
                                from: states[index].clone(),
                                via,
                                completes,
                            })
                            .collect();
                        legs.reverse();
                        return Found::Path(legs);
                    }
                }
                let guide = self.guide.get(step.target.location as usize).copied().unwrap_or(guide);
                if guide != UNREACHED && budget.insert(&mut states, step.target, &before).1 {
                    parents.push(Some((index, via, step.completes)));
                    queue.push(Reverse((length + 1 + 4 * guide, states.len() - 1, length + 1, guide)));
                }
            }
            if states.len() > self.limit || budget.is_spent() || self.chooser.effort > self.chooser.allowance
            {
                return Found::Unknown;
            }
        }
        if is_exact { Found::Nothing } else { Found::Unknown }
    }

    /// The steps of `state`, and whether those are all. An error in the model is left for a real run to meet.
    fn steps(&mut self, state: &State) -> (Vec<(Via, Step)>, bool) {
        let mut all = Vec::new();
        let mut is_whole = true;
        for direction in [Direction::Input, Direction::Output] {
            let mut offers = Vec::new();
            is_whole &= self
                .model
                .offers(state, direction, self.chooser, &mut offers)
                .is_ok_and(|unlisted| unlisted.is_empty());
            let via = |action: Action| {
                if direction == Direction::Input { Via::Input(action) } else { Via::Output(action) }
            };
            all.extend(offers.into_iter().map(|offer| (via(offer.action), offer.step)));
        }
        let mut steps = Vec::new();
        is_whole &= self.model.internal(state, &mut steps).is_ok();
        all.extend(steps.drain(..).map(|step| (Via::Unseen, step)));
        is_whole &= self.model.stated_silence(state, &mut steps).is_ok();
        all.extend(steps.drain(..).map(|step| (Via::Silence, step)));
        (all, is_whole)
    }
}
