//! Finite parts of a model that may be infinite. A test is finite, so some part holds all that it needs.
//!
//! A part has the states nearest to the initial one. Where inputs have many values, there are also parts with
//! only a few inputs. Those are the same in every state, so that no state seems to refuse one that it takes.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};
use sparring_model::automaton::Label;
use sparring_model::{Action, Direction, Model, Result, State};

use crate::finite::{Finite, Gap, Limits};

/// A model with at most this many states is only tried as a whole.
const SMALL: usize = 20_000;
/// The states of the first part, and how many times as many the next one has.
const FIRST: usize = 256;
const GROWTH: usize = 8;
/// With more inputs than this in one state, listing them all does not get deep.
const WIDE: usize = 16;
/// The most states in which inputs are sampled.
const SAMPLED: usize = 16_384;

type Condition<'a> = &'a dyn Fn(&State) -> Result<bool>;

pub struct Parts<'m, 'a> {
    pub model: &'m dyn Model,
    pub limits: Limits,
    /// The few inputs are chosen to take every transition, and to reach such a state.
    pub is_goal: Option<Condition<'a>>,
    /// Or else they are these.
    pub inputs: Option<Vec<Action>>,
}

impl<'m> Parts<'m, '_> {
    /// Gives growing parts to `suffices`, each with whether it is the whole model, until one does or is.
    /// If none is left before that, gives the reason.
    pub fn find(&self, mut suffices: impl FnMut(Finite<'m>, bool) -> Result<bool>) -> Result<Option<Gap>> {
        let sized = |states: usize| Limits { states: states.min(self.limits.states), ..self.limits };
        let small = sound(Finite::up_to_gap(self.model, sized(SMALL)))?;
        let Some(mut cause) = small.gaps.last().cloned() else {
            return suffices(small, true).map(|_| None);
        };
        let (mut is_wide, mut can_list) = (is_wide(&small), true);
        drop(small);
        let (mut few, mut are_final) = (self.inputs.clone().unwrap_or_default(), self.inputs.is_some());
        let mut states = FIRST;
        loop {
            let mut is_large = false;
            if can_list {
                let part = sound(Finite::up_to_gap(self.model, sized(states)))?;
                let gap = part.gaps.last().cloned();
                is_wide |= self::is_wide(&part);
                match (suffices(part, gap.is_none())?, gap) {
                    (false, Some(gap)) => cause = gap,
                    _ => return Ok(None),
                }
                is_large = matches!(cause, Gap::TooLarge(_));
                can_list = is_large || matches!(cause, Gap::TooManyStates(_));
            }
            let mut can_grow = can_list;
            if is_wide {
                if !are_final {
                    (few, are_final) = self.sample(sized(states))?;
                    are_final |= states >= SAMPLED;
                }
                let part = sound(Finite::with_inputs(self.model, sized(states), &few))?;
                for gap in &part.gaps {
                    match gap {
                        Gap::TooManyValues(_) => cause = gap.clone(),
                        Gap::TooManyStates(_) => can_grow = true,
                        Gap::TooLarge(_) => (can_grow, is_large) = (true, true),
                        Gap::Fault(_) | Gap::Time => {}
                    }
                }
                can_grow |= !are_final;
                if suffices(part, false)? {
                    return Ok(None);
                }
            }
            if !can_grow || states >= self.limits.states {
                return Ok(Some(cause));
            }
            // Only the last part may take more memory.
            states = if is_large { self.limits.states } else { states.saturating_mul(GROWTH) };
        }
    }

    /// The inputs on a shortest way to each transition and to the goal, and whether all of those were found.
    fn sample(&self, limits: Limits) -> Result<(Vec<Action>, bool)> {
        let part = sound(Finite::sampled(self.model, limits))?;
        let automaton = &part.automaton;
        // States are numbered breadth first.
        let mut arrivals: Vec<Option<(u32, Label)>> = vec![None; automaton.location_count()];
        let (mut ends, mut taken, mut sought) = (Vec::new(), FxHashSet::default(), self.is_goal);
        for state in 0..arrivals.len() as u32 {
            if sought.map_or(Ok(false), |is_goal| is_goal(&part.state(state)))? {
                ends.extend(arrivals[state as usize]);
                sought = None;
            }
            for (edge, index) in automaton.edges(state).iter().zip(automaton.range(state)) {
                if edge.target > state {
                    arrivals[edge.target as usize].get_or_insert((state, edge.label));
                }
                if part.completes(index).is_some_and(|id| taken.insert(id)) {
                    ends.push((state, edge.label));
                }
            }
        }
        let way =
            |end| std::iter::successors(Some(end), |(state, _): &(u32, Label)| arrivals[*state as usize]);
        let labels = ends.into_iter().flat_map(way).map(|(_, label)| label);
        let inputs: IndexSet<Label, FxBuildHasher> =
            labels.filter(|label| automaton.direction(*label) == Some(Direction::Input)).collect();
        let has_all = sought.is_none() && taken.len() == self.model.structure().transition_count();
        Ok((inputs.into_iter().map(|label| part.action(label)).collect(), has_all))
    }
}

/// Refuses a part in which the model has an error. Where it only overflows, the tests stay away.
fn sound(part: Finite<'_>) -> Result<Finite<'_>> {
    match part.gaps.iter().find(|gap| matches!(gap, Gap::Fault(_)) && !gap.is_overflow()) {
        Some(fault) => Err(fault.clone().into_error()),
        None => Ok(part),
    }
}

/// Whether a part with few inputs could get further.
fn is_wide(part: &Finite) -> bool {
    let automaton = &part.automaton;
    let inputs = |state: u32| {
        let labels = automaton.edges(state).iter().map(|edge| edge.label);
        labels.filter(|label| automaton.direction(*label) == Some(Direction::Input)).count()
    };
    part.gaps.iter().any(|gap| matches!(gap, Gap::TooManyValues(_)))
        || (0..automaton.location_count() as u32).any(|state| inputs(state) > WIDE)
}
