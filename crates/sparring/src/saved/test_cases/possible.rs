//! Where a model may be after what a person has seen, and which results it allows there.

use indexmap::IndexSet;
use sparring_engine::semantics::{Budget, Semantics, StateSet};
use sparring_io::{Problem, Result};
use sparring_model::wire::sentence;
use sparring_model::{Action, Chooser, Direction, Event, Model};

pub const NOTHING: &str = "Nothing happens";
const MAX_STATES: usize = 100_000;
/// An output with more values is given by its guard.
const LISTED: usize = 8;

#[derive(Clone)]
pub struct Possible<'m> {
    model: &'m dyn Model,
    /// Closed under internal steps.
    states: StateSet,
}

impl<'m> Possible<'m> {
    pub fn initial(model: &'m dyn Model) -> Result<Possible<'m>> {
        Possible::closed(model, StateSet::from_iter([model.initial()]))
    }

    fn closed(model: &'m dyn Model, mut states: StateSet) -> Result<Possible<'m>> {
        let (mut steps, mut next) = (Vec::new(), 0);
        let mut budget = Budget::for_states(MAX_STATES);
        while let Some(state) = states.get_index(next).cloned() {
            if next > MAX_STATES {
                return Err(Problem::usage(format!(
                    "the model may be in more than the limit of {MAX_STATES} states at once"
                )));
            }
            model.internal(&state, &mut steps)?;
            steps.drain(..).for_each(|step| _ = budget.insert(&mut states, step.target, &state));
            budget.check(|| "the states that the model may be in".to_owned())?;
            next += 1;
        }
        Ok(Possible { model, states })
    }

    pub fn join(&mut self, other: &Possible) {
        self.states.extend(other.states.iter().cloned());
    }

    pub fn after(&self, event: &Event) -> Result<Possible<'m>> {
        let (mut semantics, mut steps) = (Semantics::new(self.model), Vec::new());
        for state in &self.states {
            match event.action() {
                Some((_, action)) => self.model.after(state, action, &mut steps)?,
                None => drop(semantics.silence(state, &mut steps)?),
            }
        }
        Possible::closed(self.model, steps.into_iter().map(|step| step.target).collect())
    }

    /// Whether the system may rest in a state that does not specify `input`.
    pub fn may_refuse(&self, input: &Action) -> Result<bool> {
        let mut semantics = Semantics::new(self.model);
        for state in &self.states {
            if semantics.refuses(state, input)? && semantics.may_rest(state)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Every output that is not ruled out, and [`NOTHING`] unless silence is.
    pub fn results(&self) -> Result<IndexSet<String>> {
        let (model, mut results, mut may_rest) = (self.model, IndexSet::new(), false);
        for state in &self.states {
            let mut offers = Vec::new();
            let unlisted =
                model.offers(state, Direction::Output, &mut Chooser::new(0, LISTED, 1), &mut offers)?;
            let mut open = Vec::new();
            if !unlisted.is_empty() {
                open.extend(
                    model.explain().expectations(state).into_iter().map(|(text, _)| text[1..].to_owned()),
                );
            }
            for offer in &offers {
                let text = model.alphabet().text(&offer.action);
                let is_fixed = open.contains(&text);
                open.retain(|each| *each != text);
                results.extend(
                    (is_fixed || unlisted.is_empty()).then(|| sentence(model.alphabet(), &offer.action)),
                );
            }
            results.extend(open);
            may_rest |= Semantics::new(model).may_rest(state)?;
        }
        results.extend(may_rest.then(|| NOTHING.to_owned()));
        Ok(results)
    }

    /// The result that stands for `event` with other values, if the model ignores those.
    pub fn alike(&self, event: &Event) -> Result<Option<String>> {
        let (Some((_, output)), Some(state), 1) = (event.action(), self.states.first(), self.states.len())
        else {
            return Ok(None);
        };
        let start = format!("!{}(", self.model.alphabet().signature(output.id).name);
        let mut own = self.model.explain().expectations(state);
        own.retain(|(text, _)| text.starts_with(&start));
        let [(text, _)] = &own[..] else { return Ok(None) };
        let has_blank = text[start.len()..].trim_end_matches(')').split(", ").any(|arg| arg == "_");
        // A purpose may read what the model ignores.
        let (mut offers, mut planned) = (Vec::new(), Vec::new());
        self.model.offers(state, Direction::Output, &mut Chooser::new(0, LISTED, 16), &mut offers)?;
        self.model.after(state, output, &mut planned)?;
        let is_same =
            offers.iter().all(|offer| offer.action.id != output.id || planned.contains(&offer.step));
        Ok((has_blank && is_same && !text.contains(") if ")).then(|| text[1..].to_owned()))
    }
}
