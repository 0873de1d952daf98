//! An explicit automaton as a model.

use super::{Capabilities, Explain, Model, Structure, Transition};
use crate::action::{Action, Alphabet, ChannelSet, Direction};
use crate::automaton::{Automaton, DELTA, Label, Names, TAU};
use crate::chooser::Chooser;
use crate::diagnostic::Result;
use crate::state::{Offer, State, Step, TransitionId};

impl Automaton {
    fn labelled(&self, state: &State, label: Label, out: &mut Vec<Step>) -> Result<()> {
        let range = self.range(state.location);
        let first = range.start + self.edges[range.clone()].partition_point(|edge| edge.label < label);
        out.extend((first..range.end).take_while(|i| self.edges[*i].label == label).map(|i| self.step(i)));
        Ok(())
    }
}

impl Model for Automaton {
    fn alphabet(&self) -> &Alphabet {
        &self.alphabet
    }

    fn initial(&self) -> State {
        State::at(self.initial)
    }

    fn after(&self, state: &State, action: &Action, out: &mut Vec<Step>) -> Result<()> {
        self.labelled(state, action.id, out)
    }

    fn internal(&self, state: &State, out: &mut Vec<Step>) -> Result<()> {
        self.labelled(state, TAU, out)
    }

    fn stated_silence(&self, state: &State, out: &mut Vec<Step>) -> Result<()> {
        self.labelled(state, DELTA, out)
    }

    fn offers(
        &self,
        state: &State,
        direction: Direction,
        _: &mut Chooser,
        out: &mut Vec<Offer>,
    ) -> Result<ChannelSet> {
        let edges =
            self.range(state.location).filter(|i| self.direction(self.edges[*i].label) == Some(direction));
        out.extend(
            edges.map(|i| Offer { action: Action::new(self.edges[i].label, &[]), step: self.step(i) }),
        );
        Ok(ChannelSet::NONE)
    }

    fn output_channels(&self, state: &State) -> Result<ChannelSet> {
        Ok(ChannelSet(self.has(state.location, Direction::Output).into()))
    }

    fn listens(&self, state: &State) -> bool {
        self.has(state.location, Direction::Input)
    }

    fn never_refuses(&self) -> bool {
        self.never_refuses
    }

    fn structure(&self) -> &dyn Structure {
        self
    }

    fn explain(&self) -> &dyn Explain {
        self
    }

    fn capabilities(&self) -> Capabilities<'_> {
        Capabilities {
            automaton: Some(self),
            composition: None,
            variables: None,
            symbolic: None,
            inputs: None,
            timing: None,
            clock: None,
            requests: None,
            footprints: None,
            crashes: None,
            requirements: &[],
        }
    }
}

impl Structure for Automaton {
    fn state_count(&self) -> usize {
        self.names.len()
    }

    fn location_name(&self, location: u32) -> String {
        let location = self.question(location).map_or(location, |(source, _)| source);
        match &self.names {
            Names::Numbered(_) => location.to_string(),
            Names::Listed(names) => names[location as usize].clone(),
        }
    }

    fn location_label(&self, location: u32) -> String {
        let name = self.location_name(location);
        match self.question(location) {
            Some((_, input)) => format!("{name} after {}", self.label_text(input)),
            None => name,
        }
    }

    fn transition_count(&self) -> usize {
        self.edges.len() - self.asked.len()
    }

    fn transition(&self, id: TransitionId) -> Transition {
        let edge = self.asked.len() + id as usize;
        let mut text = self.label_text(self.edges[edge].label);
        if let Some((_, input)) = self.question(self.source_of(edge)) {
            text = format!("{} {text}", self.label_text(input));
        }
        let (source, target) = self.endpoints(id);
        text = format!("{text} -> {}", self.location_name(target));
        Transition { source, target, text, file: self.file.clone(), line: self.origins.line(id as usize) }
    }

    fn endpoints(&self, id: TransitionId) -> (u32, u32) {
        let edge = self.asked.len() + id as usize;
        let source = self.source_of(edge);
        (self.question(source).map_or(source, |(named, _)| named), self.edges[edge].target)
    }

    fn weight(&self, _: TransitionId) -> f32 {
        1.0
    }

    fn is_mealy(&self) -> bool {
        !self.asked.is_empty()
    }
}

impl Explain for Automaton {
    fn state_label(&self, state: &State) -> String {
        self.location_label(state.location)
    }

    fn describe(&self, state: &State) -> String {
        self.location_label(state.location)
    }

    fn expectations(&self, state: &State) -> Vec<(String, String)> {
        let outputs = self
            .range(state.location)
            .filter(|i| self.direction(self.edges[*i].label) == Some(Direction::Output));
        let place = |i: usize| format!("{}:{}", self.file, self.origins.line(i - self.asked.len()));
        outputs.map(|i| (self.label_text(self.edges[i].label), place(i))).collect()
    }
}
