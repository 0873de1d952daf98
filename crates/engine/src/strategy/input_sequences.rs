//! Plays given words of inputs in lockstep, with a reset between two of them.

use sparring_model::{Action, Event, Result};

use super::{Move, Strategy, Timing};
use crate::judge::{JudgeView, Risk};

pub struct InputSequences<I> {
    words: I,
    /// The word that this run plays, the words to play again, and the rest of the next. Each has its first input last.
    playing: Vec<Action>,
    again: Vec<Vec<Action>>,
    rest: Vec<Action>,
    is_fresh: bool,
    is_silent: bool,
    /// The words that were begun, and those that ended where the model no longer specified the next input.
    pub begun: u64,
    pub cut_short: u64,
}

impl<I: Iterator<Item = Result<Vec<Action>>>> InputSequences<I> {
    pub fn new(words: I) -> InputSequences<I> {
        InputSequences {
            words,
            playing: Vec::new(),
            again: Vec::new(),
            rest: Vec::new(),
            is_fresh: true,
            is_silent: false,
            begun: 0,
            cut_short: 0,
        }
    }
}

impl<I: Iterator<Item = Result<Vec<Action>>>> Strategy for InputSequences<I> {
    fn choose(&mut self, judge: &mut JudgeView) -> Result<Move> {
        if judge.unanswered()? > 0 && !self.is_silent {
            return Ok(Move::Observe(1));
        }
        loop {
            match self.rest.last() {
                Some(_) if !self.is_fresh => return Ok(Move::Reset),
                Some(input) if judge.risk(input)? != Risk::Unspecified => {
                    if self.playing.is_empty() {
                        self.playing.clone_from(&self.rest);
                    }
                    return Ok(Move::Send(input.clone(), Timing::Now));
                }
                Some(_) => self.cut_short += 1,
                None => {}
            }
            if let Some(word) = self.again.pop() {
                (self.rest, self.is_fresh) = (word, self.is_fresh && self.playing.is_empty());
                continue;
            }
            let Some(word) = self.words.next().transpose()? else {
                self.rest.clear();
                return Ok(Move::Stop);
            };
            self.rest = word.into_iter().rev().collect();
            (self.is_fresh, self.begun) = (self.is_fresh && self.playing.is_empty(), self.begun + 1);
        }
    }

    fn observed(&mut self, event: &Event) {
        self.is_silent = *event == Event::Delta;
        self.rest.pop_if(|_| matches!(event, Event::Input(_)));
    }

    fn restarted(&mut self) {
        // A run that ended by itself takes the rest of its word with it.
        if std::mem::replace(&mut self.is_fresh, true) && !self.rest.is_empty() {
            self.rest.clear();
            self.cut_short += 1;
        }
        self.playing.clear();
        self.is_silent = false;
    }

    fn run_was_lost(&mut self) {
        if self.is_fresh {
            self.rest.clear();
        }
        self.again.push(std::mem::take(&mut self.playing));
    }

    fn obstacle(&self) -> Option<String> {
        let played = format!("{} played", sparring_model::diagnostic::count(self.begun, "test"));
        Some(if self.cut_short == 0 {
            played
        } else {
            format!("{played}, {} only up to an input that was not specified", self.cut_short)
        })
    }
}
