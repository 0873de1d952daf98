//! A model with a watcher beside it, which notes something about the path taken in [`State::mark`].
//!
//! Readings with different marks never merge, so the judge tells when a note is certain.

use sparring_model::model::Capabilities;
use sparring_model::{
    Action, Alphabet, ChannelSet, Chooser, Direction, Explain, Model, Offer, Result, State, Step, Structure,
};

/// Gives the mark after a step from a state without one. A mark other than 0 stays.
type Watcher<'m> = Box<dyn Fn(Option<&Action>, &Step) -> Result<u32> + Send + Sync + 'm>;

pub struct Watched<'m> {
    model: &'m dyn Model,
    initial_mark: u32,
    watcher: Watcher<'m>,
    crashes: bool,
}

impl<'m> Watched<'m> {
    pub fn new(
        model: &'m dyn Model,
        initial_mark: u32,
        watcher: impl Fn(Option<&Action>, &Step) -> Result<u32> + Send + Sync + 'm,
    ) -> Watched<'m> {
        Watched { model, initial_mark, watcher: Box::new(watcher), crashes: false }
    }

    /// Marks the first action taken, as its id plus one.
    pub fn first_action(model: &'m dyn Model) -> Watched<'m> {
        Watched::new(model, 0, |action, _| Ok(action.map_or(0, |action| action.id.0 + 1)))
    }

    /// Takes a crash for an internal step, to find what a test with crashes can reach.
    pub fn crashing(model: &'m dyn Model) -> Watched<'m> {
        Watched { crashes: model.capabilities().crashes.is_some(), ..Watched::new(model, 0, |_, _| Ok(0)) }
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

impl Model for Watched<'_> {
    fn initial(&self) -> State {
        State { mark: self.initial_mark, ..self.model.initial() }
    }

    fn after(&self, state: &State, action: &Action, out: &mut Vec<Step>) -> Result<()> {
        self.noted(state, Some(action), out, |out| self.model.after(state, action, out))
    }

    fn internal(&self, state: &State, out: &mut Vec<Step>) -> Result<()> {
        self.noted(state, None, out, |out| self.model.internal(state, out))?;
        let crashes = self.crashes.then(|| self.model.capabilities().crashes).flatten();
        crashes.map_or(Ok(()), |own| own.after_crash(state, out))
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

    fn alphabet(&self) -> &Alphabet {
        self.model.alphabet()
    }

    fn output_channels(&self, state: &State) -> Result<ChannelSet> {
        self.model.output_channels(state)
    }

    fn listens(&self, state: &State) -> bool {
        self.model.listens(state)
    }

    fn never_refuses(&self) -> bool {
        self.model.never_refuses()
    }

    fn structure(&self) -> &dyn Structure {
        self.model.structure()
    }

    fn explain(&self) -> &dyn Explain {
        self.model.explain()
    }

    fn capabilities(&self) -> Capabilities<'_> {
        // The states of an automaton carry no marks, and neither do cells.
        Capabilities { automaton: None, requests: None, footprints: None, ..self.model.capabilities() }
    }
}
