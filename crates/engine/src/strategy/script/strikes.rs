//! The faults of a recorded run. Each stays with the input that follows it, and those at the end with the last.

use std::collections::VecDeque;
use std::sync::Arc;

use sparring_model::Fault;
use sparring_model::action::fault::Node;

use super::{Cue, Line};

/// When lines are dropped, the last so many of their faults pass to a line that stays.
const CARRIED: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Strike {
    pub cue: Cue,
    pub fault: Fault,
}

impl Strike {
    /// `None` for a fault that was not the tester's choice.
    pub fn of(cue: Cue, fault: &Fault) -> Option<Strike> {
        (!matches!(fault, Fault::Lost(_))).then(|| Strike { cue, fault: fault.clone() })
    }
}

impl Line {
    pub fn strikes(&self) -> impl Iterator<Item = &Strike> {
        self.before.iter().chain(&self.after)
    }
}

/// Gives `kept`, the lines at the places that `is_kept` picks, the faults of the others.
pub(super) fn carry(lines: &[Line], kept: &mut [Line], is_kept: impl Fn(usize) -> bool) {
    let (mut adrift, mut next) = (Vec::new(), 0);
    for (at, line) in lines.iter().enumerate() {
        if is_kept(at) {
            kept[next].before.splice(..0, adrift.drain(..));
            next += 1;
        } else {
            adrift.extend(line.strikes().cloned());
            adrift.drain(..adrift.len().saturating_sub(CARRIED));
        }
    }
    kept.last_mut().into_iter().for_each(|last| last.after.append(&mut adrift));
}

/// The faults that a script has yet to play.
#[derive(Default)]
pub(super) struct Strikes<'a> {
    /// Each with the number of lines before it.
    left: VecDeque<(usize, &'a Strike)>,
    away: Vec<Arc<Node>>,
}

impl<'a> Strikes<'a> {
    pub fn of(lines: &'a [Line]) -> Strikes<'a> {
        let own = |(at, line): (usize, &'a Line)| {
            line.before
                .iter()
                .map(move |own| (at, own))
                .chain(line.after.iter().map(move |own| (at + 1, own)))
        };
        Strikes { left: lines.iter().enumerate().flat_map(own).collect(), away: Vec::new() }
    }

    pub fn add(&mut self, strikes: &'a [Strike]) {
        self.left.extend(strikes.iter().map(|own| (0, own)));
    }

    /// The next one, if it is due after so many lines. A node comes back by itself, so that is only waited for.
    pub fn due(&mut self, lines: usize) -> Option<&'a Strike> {
        loop {
            let (_, strike) = *self.left.front().filter(|(after, _)| *after <= lines)?;
            if !matches!(strike.fault, Fault::Back(_)) || self.must_wait(&strike.fault) {
                return Some(strike);
            }
            self.skip();
        }
    }

    /// Whether `fault` is about a node that is still away.
    pub fn must_wait(&self, fault: &Fault) -> bool {
        matches!(fault, Fault::Away(node, _) | Fault::Back(node) if self.away.iter().any(|own| own.name == node.name))
    }

    pub fn skip(&mut self) {
        self.left.pop_front();
    }

    pub fn observed(&mut self, fault: &Fault) {
        match fault {
            Fault::Lost(_) => return,
            Fault::Back(node) => return self.away.retain(|own| own.name != node.name),
            Fault::Away(node, _) => self.away.push(node.clone()),
            Fault::Crash => self.away.clear(),
            Fault::Cut(_) | Fault::Pause(_) => {}
        }
        self.skip();
    }
}
