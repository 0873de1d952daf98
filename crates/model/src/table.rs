//! A model that lists its states and steps, over any alphabet: what a saved test keeps of its model.

use std::time::Duration;

use crate::action::{Action, Alphabet, ChannelId, ChannelSet, Direction, Event};
use crate::chooser::Chooser;
use crate::diagnostic::Result;
use crate::model::{Capabilities, Explain, Model, Structure, Timing, Transition};
use crate::state::{Offer, State, Step, TransitionId};

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub name: String,
    /// The silence that counts as `delta` here, at least.
    pub within: Option<Duration>,
    /// What the model does from here on is not listed, so every event is allowed.
    pub is_cut: bool,
    /// `None` is an internal step.
    pub steps: Vec<(Option<Event>, u32)>,
}

/// The first row is the initial state. Nothing counts for coverage.
#[derive(Clone, Debug)]
pub struct Table {
    pub file: String,
    pub alphabet: Alphabet,
    pub rows: Vec<Row>,
    has_times: bool,
}

fn step(target: u32) -> Step {
    Step::to(State::at(target))
}

impl Table {
    pub fn new(file: String, alphabet: Alphabet, rows: Vec<Row>) -> Table {
        Table { has_times: rows.iter().any(|row| row.within.is_some()), file, alphabet, rows }
    }

    fn is_cut(&self, state: &State) -> bool {
        self.rows[state.location as usize].is_cut
    }

    /// All channels in a state that is cut, and else none.
    fn unlisted(&self, state: &State) -> ChannelSet {
        let channels = if self.is_cut(state) { self.alphabet.channels().len().max(1) } else { 0 };
        ChannelSet((0..channels).fold(0, |set, channel| set | ChannelSet::of(channel as ChannelId).0))
    }

    fn directed(&self, state: &State, direction: Direction) -> impl Iterator<Item = (&Action, u32)> {
        self.rows[state.location as usize].steps.iter().filter_map(move |(event, target)| {
            event
                .as_ref()?
                .action()
                .filter(|(found, _)| *found == direction)
                .map(|(_, action)| (action, *target))
        })
    }

    fn select(
        &self,
        state: &State,
        out: &mut Vec<Step>,
        test: impl Fn(Option<&Event>) -> bool,
    ) -> Result<()> {
        let steps = self.rows[state.location as usize].steps.iter();
        out.extend(steps.filter(|(event, _)| test(event.as_ref())).map(|(_, target)| step(*target)));
        Ok(())
    }
}

impl Model for Table {
    fn alphabet(&self) -> &Alphabet {
        &self.alphabet
    }

    fn initial(&self) -> State {
        State::at(0)
    }

    fn after(&self, state: &State, action: &Action, out: &mut Vec<Step>) -> Result<()> {
        out.extend((self.is_cut(state) && !action.is_foreign()).then(|| step(state.location)));
        self.select(state, out, |event| event.and_then(Event::action).is_some_and(|(_, own)| own == action))
    }

    fn internal(&self, state: &State, out: &mut Vec<Step>) -> Result<()> {
        self.select(state, out, |event| event.is_none())
    }

    fn stated_silence(&self, state: &State, out: &mut Vec<Step>) -> Result<()> {
        out.extend(self.is_cut(state).then(|| step(state.location)));
        self.select(state, out, |event| event == Some(&Event::Delta))
    }

    fn offers(
        &self,
        state: &State,
        way: Direction,
        _: &mut Chooser,
        out: &mut Vec<Offer>,
    ) -> Result<ChannelSet> {
        out.extend(
            self.directed(state, way).map(|(action, to)| Offer { action: action.clone(), step: step(to) }),
        );
        Ok(self.unlisted(state))
    }

    fn output_channels(&self, state: &State) -> Result<ChannelSet> {
        let outputs = self.directed(state, Direction::Output);
        Ok(ChannelSet(outputs.fold(self.unlisted(state).0, |set, (output, _)| {
            set | ChannelSet::of(self.alphabet.channel(output)).0
        })))
    }

    fn listens(&self, state: &State) -> bool {
        self.is_cut(state) || self.directed(state, Direction::Input).next().is_some()
    }

    fn never_refuses(&self) -> bool {
        false
    }

    fn structure(&self) -> &dyn Structure {
        self
    }

    fn explain(&self) -> &dyn Explain {
        self
    }

    fn capabilities(&self) -> Capabilities<'_> {
        Capabilities {
            automaton: None,
            composition: None,
            variables: None,
            symbolic: None,
            inputs: None,
            timing: self.has_times.then_some(self),
            clock: None,
            requests: None,
            footprints: None,
            crashes: None,
            requirements: &[],
        }
    }
}

impl Structure for Table {
    fn state_count(&self) -> usize {
        self.rows.len()
    }

    fn location_name(&self, location: u32) -> String {
        self.rows[location as usize].name.clone()
    }

    fn location_label(&self, location: u32) -> String {
        self.location_name(location)
    }

    fn transition_count(&self) -> usize {
        0
    }

    fn transition(&self, id: TransitionId) -> Transition {
        unreachable!("a table has no transition {id}")
    }

    fn endpoints(&self, id: TransitionId) -> (u32, u32) {
        unreachable!("a table has no transition {id}")
    }

    fn weight(&self, _: TransitionId) -> f32 {
        1.0
    }

    fn is_mealy(&self) -> bool {
        false
    }
}

impl Explain for Table {
    fn state_label(&self, state: &State) -> String {
        self.location_label(state.location)
    }

    fn describe(&self, state: &State) -> String {
        self.location_label(state.location)
    }

    fn expectations(&self, state: &State) -> Vec<(String, String)> {
        let outputs = self.directed(state, Direction::Output);
        outputs
            .map(|(output, _)| (self.alphabet.marked(Direction::Output, output), self.file.clone()))
            .collect()
    }
}

impl Timing for Table {
    fn quiet_after(&self, state: &State, default: Duration) -> Duration {
        self.rows[state.location as usize].within.map_or(default, |own| own.max(default))
    }
}
