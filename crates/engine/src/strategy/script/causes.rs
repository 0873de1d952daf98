//! Tells which input an output answers. It is an estimate, and no verdict rests on it.

use std::collections::VecDeque;

use sparring_model::{Action, ChannelId, Model, State};

use super::effect::Effect;
use crate::judge::Judge;

struct Pending {
    line: usize,
    /// The channels of the replies that it still expects. Unused if there is only one channel.
    replies: Vec<ChannelId>,
}

#[derive(Default)]
pub struct Causes {
    pending: VecDeque<Pending>,
}

fn has_one_channel(model: &dyn Model) -> bool {
    model.alphabet().channels().len() <= 1
}

/// The channels on which `input` should be answered, if it is read in `state`.
pub fn replies(judge: &Judge, state: Option<&State>, input: &Action) -> Vec<ChannelId> {
    let model = judge.model();
    if has_one_channel(model) {
        return Vec::new();
    }
    let effect = state.filter(|_| !judge.is_by_requests()).and_then(|own| Effect::of(model, own, input));
    effect.map_or_else(|| vec![model.alphabet().channel(input)], |effect| effect.replies)
}

impl Causes {
    pub fn sent(&mut self, line: usize, replies: Vec<ChannelId>) {
        self.pending.push_back(Pending { line, replies });
    }

    /// Takes the judge's word for how many inputs are `unanswered`.
    pub fn catch_up(&mut self, model: &dyn Model, unanswered: usize) {
        if unanswered == 0 || has_one_channel(model) {
            self.pending.drain(..self.pending.len().saturating_sub(unanswered));
        } else {
            self.pending.retain(|own| !own.replies.is_empty());
        }
    }

    pub fn is_pending(&self, line: usize) -> bool {
        self.pending.iter().any(|own| own.line == line)
    }

    /// The line that `output` answers. `None` if it came of the system's own accord.
    pub fn answered_by(&mut self, model: &dyn Model, output: &Action) -> Option<usize> {
        if has_one_channel(model) {
            return self.pending.front().map(|first| first.line);
        }
        let channel = model.alphabet().channel(output);
        self.pending.iter_mut().find_map(|own| {
            own.replies.remove(own.replies.iter().position(|each| *each == channel)?);
            Some(own.line)
        })
    }
}
