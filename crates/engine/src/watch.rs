//! A model with a watcher beside it, which notes something about the path taken in [`State::mark`].
//!
//! Readings with different marks never merge, so the judge tells when a note is certain.

use std::time::Duration;

use sparring_model::lang::compose::Composition;
use sparring_model::model::{Backlog, Objection, Transition};
use sparring_model::plan::{Aim, Found};
use sparring_model::solve::Answer;
use sparring_model::{
    Action, Alphabet, ChannelSet, Chooser, Direction, Model, Offer, Result, State, Step, TransitionId,
};

/// Gives the mark after a step from a state without one. A mark other than 0 stays.
type Watcher<'m> = Box<dyn Fn(Option<&Action>, &Step) -> Result<u32> + Send + Sync + 'm>;

pub struct Watched<'m> {
    model: &'m dyn Model,
    initial_mark: u32,
    watcher: Watcher<'m>,
}

impl<'m> Watched<'m> {
    pub fn new(
        model: &'m dyn Model,
        initial_mark: u32,
        watcher: impl Fn(Option<&Action>, &Step) -> Result<u32> + Send + Sync + 'm,
    ) -> Watched<'m> {
        Watched { model, initial_mark, watcher: Box::new(watcher) }
    }

    /// Marks the first action taken, as its id plus one.
    pub fn first_action(model: &'m dyn Model) -> Watched<'m> {
        Watched::new(model, 0, |action, _| Ok(action.map_or(0, |action| action.id.0 + 1)))
    }

    fn note(&self, from: &State, action: Option<&Action>, step: &mut Step) -> Result<()> {
        step.target.mark = if from.mark == 0 { (self.watcher)(action, step)? } else { from.mark };
        Ok(())
    }

    fn noted(
        &self,
        from: &State,
        action: Option<&Action>,
        out: &mut Vec<Step>,
        fill: impl FnOnce(&mut Vec<Step>) -> Result<()>,
    ) -> Result<()> {
        let before = out.len();
        fill(out)?;
        out[before..].iter_mut().try_for_each(|step| self.note(from, action, step))
    }
}

macro_rules! delegate {
    ($(fn $name:ident($($arg:ident: $ty:ty),*) -> $result:ty;)*) => {
        $(fn $name(&self, $($arg: $ty),*) -> $result {
            self.model.$name($($arg),*)
        })*
    };
}

impl Model for Watched<'_> {
    fn initial(&self) -> State {
        State { mark: self.initial_mark, ..self.model.initial() }
    }

    fn after(&self, state: &State, action: &Action, out: &mut Vec<Step>) -> Result<()> {
        self.noted(state, Some(action), out, |out| self.model.after(state, action, out))
    }

    fn internal(&self, state: &State, out: &mut Vec<Step>) -> Result<()> {
        self.noted(state, None, out, |out| self.model.internal(state, out))
    }

    fn stated_silence(&self, state: &State, out: &mut Vec<Step>) -> Result<()> {
        self.noted(state, None, out, |out| self.model.stated_silence(state, out))
    }

    fn offers(
        &self,
        state: &State,
        way: Direction,
        chooser: &mut Chooser,
        out: &mut Vec<Offer>,
    ) -> Result<ChannelSet> {
        let before = out.len();
        let unlisted = self.model.offers(state, way, chooser, out)?;
        out[before..]
            .iter_mut()
            .try_for_each(|offer| self.note(state, Some(&offer.action), &mut offer.step))?;
        Ok(unlisted)
    }

    delegate! {
        fn alphabet() -> &Alphabet;
        fn composition() -> Option<&Composition>;
        fn hidden_action(state: &State, id: TransitionId) -> Option<Action>;
        fn output_channels(state: &State) -> Result<ChannelSet>;
        fn listens(state: &State) -> bool;
        fn never_refuses() -> bool;
        fn broken_invariant(state: &State) -> Result<Option<String>>;
        fn is_mealy() -> bool;
        fn meets_condition(state: &State) -> Result<bool>;
        fn plan(from: &State, aim: Aim, barred: &[TransitionId], chooser: &mut Chooser) -> Found;
        fn explains(state: &State, backlog: &Backlog) -> Answer<()>;
        fn valuation(state: &State) -> Vec<String>;
        fn solver_hint() -> Option<&'static str>;
        fn has_times() -> bool;
        fn quiet_after(state: &State, default: Duration) -> Duration;
        fn state_count() -> usize;
        fn location_name(location: u32) -> String;
        fn location_label(location: u32) -> String;
        fn describe(state: &State) -> String;
        fn transition_count() -> usize;
        fn transition(id: TransitionId) -> Transition;
        fn endpoints(id: TransitionId) -> (u32, u32);
        fn objections(state: &State, action: &Action) -> Vec<Objection>;
        fn expectations(state: &State) -> Vec<(String, String)>;
    }
}
