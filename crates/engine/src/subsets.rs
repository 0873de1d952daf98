//! The suspension automaton of any model, built on demand and on concrete values.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use sparring_model::{Diagnostic, Error, Event, Model, Result, State, TransitionId};

use crate::semantics::{Answer, Budget, Semantics, StateSet, undecided_silence};

/// A set of states that is closed under internal steps.
pub type Subset = u32;

pub struct Subsets<'m> {
    semantics: Semantics<'m>,
    sets: IndexSet<Vec<State>, FxBuildHasher>,
    /// The most states in one set.
    limit: usize,
    budget: Budget,
}

impl<'m> Subsets<'m> {
    pub fn new(model: &'m dyn Model, limit: usize) -> Subsets<'m> {
        Subsets {
            semantics: Semantics::new(model),
            sets: IndexSet::default(),
            limit,
            budget: Budget::for_states(limit),
        }
    }

    pub fn model(&self) -> &'m dyn Model {
        self.semantics.model
    }

    pub fn members(&self, set: Subset) -> &[State] {
        &self.sets[set as usize]
    }

    /// `None` for no states.
    pub fn close(&mut self, states: impl IntoIterator<Item = State>) -> Result<Option<Subset>> {
        let (mut states, mut steps, mut next): (StateSet, _, _) =
            (states.into_iter().collect(), Vec::new(), 0);
        let mut passing = Budget::for_states(self.limit);
        while let Some(state) = states.get_index(next).cloned() {
            if states.len() > self.limit {
                return Err(Error::limit(Diagnostic::error(format!(
                    "the model can be in more than the limit of {} states at once",
                    self.limit
                ))));
            }
            self.model().internal(&state, &mut steps)?;
            steps.drain(..).for_each(|step| _ = passing.insert(&mut states, step.target, &state));
            passing.check(|| "the states that the model can be in at once".to_owned())?;
            next += 1;
        }
        states.sort_unstable();
        if states.is_empty() {
            return Ok(None);
        }
        let (set, is_new) = self.sets.insert_full(states.into_iter().collect());
        if is_new {
            // Neighbours in this order have the most in common.
            let before = self.sets[set.saturating_sub(1)].first().into_iter().chain(&self.sets[set]);
            self.sets[set].iter().zip(before).for_each(|(state, before)| self.budget.keep(state, before));
            self.budget.check(|| "the states that the model has been in".to_owned())?;
        }
        Ok(Some(set as Subset))
    }

    pub fn initial(&mut self) -> Result<Subset> {
        self.close([self.model().initial()]).map(Option::unwrap_or_default)
    }

    /// Where `event` leads, and the transitions that it can finish. `None` if no state allows it.
    pub fn step(&mut self, set: Subset, event: &Event) -> Result<Option<(Subset, Vec<TransitionId>)>> {
        let (model, mut steps) = (self.model(), Vec::new());
        let actions = event.meanings();
        for state in &self.sets[set as usize] {
            actions
                .iter()
                .filter(|action| !action.is_foreign())
                .try_for_each(|action| model.after(state, action, &mut steps))?;
            if *event == Event::Delta && self.semantics.silence(state, &mut steps)? == Answer::Unknown {
                return Err(undecided_silence(model, state));
            }
        }
        let mut finished: Vec<TransitionId> = steps.iter().filter_map(|step| step.completes).collect();
        finished.sort_unstable();
        finished.dedup();
        Ok(self.close(steps.into_iter().map(|step| step.target))?.map(|target| (target, finished)))
    }
}
