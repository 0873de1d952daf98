//! A saved test case as a strategy.
//!
//! The tester does not see which move a race was, and outputs on different channels come in any order. So it keeps
//! every place in the test case that fits the events. Failing is left to the judge.

use sparring_model::automaton::{DELTA, Label};
use sparring_model::{Event, Model, Result};

use super::{PASS, Point, SavedSuite};
use crate::assumption::Assumption;
use crate::game::{Mark, Round};
use crate::goal;
use crate::judge::{Judge, JudgeView, Risk};
use crate::strategy::{Move, Strategy, Timing};

/// The most outputs that it waits for in a row, outside the test's own observations.
const MOST_EXTRA: u32 = 16;
const MOST_PLACES: usize = 256;

#[derive(Clone, Debug, PartialEq)]
struct Place {
    point: u32,
    /// An input that has been sent, and that no branch has taken yet.
    pending: Option<Label>,
    /// The outputs that no branch has taken yet, and how many of the first came before that input.
    inbox: Vec<Event>,
    early: usize,
}

pub struct Execution<'a> {
    saved: &'a SavedSuite,
    /// Whether an input that loses a race is still read.
    is_queued: bool,
    timing: Timing,
    places: Vec<Place>,
    has_passed: bool,
    is_silent: bool,
    extra: u32,
}

impl<'a> Execution<'a> {
    /// `timing` is for the inputs that an output can cross.
    pub fn new(saved: &'a SavedSuite, start: u32, assumption: Assumption, timing: Timing) -> Execution<'a> {
        Execution {
            saved,
            is_queued: assumption == Assumption::Queued,
            timing,
            places: vec![Place { point: start, pending: None, inbox: Vec::new(), early: 0 }],
            has_passed: start == PASS,
            is_silent: false,
            extra: 0,
        }
    }

    /// For a test with a goal, `judge` must watch it: a place at Pass may be one that the system is not in.
    pub fn has_passed(&self, judge: &Judge) -> bool {
        if self.saved.goal.is_some() { goal::is_reached(judge) } else { self.has_passed }
    }

    /// Takes `output` from the inbox, if it is the first of its channel there.
    fn take(&self, place: &mut Place, output: Label) -> Option<()> {
        let (alphabet, (_, wanted)) = (self.saved.oracle.alphabet(), self.saved.event(output).action()?);
        let on_channel = |event: &Event| {
            event.action().is_some_and(|(_, action)| alphabet.channel(action) == alphabet.channel(wanted))
        };
        let at = place.inbox.iter().position(on_channel)?;
        place.early -= usize::from(at < place.early);
        matches!(place.inbox.remove(at), Event::Output(meanings) if meanings.contains(wanted)).then_some(())
    }

    fn follow(&self, place: &Place, branch: &Round) -> Option<Place> {
        let mut next = Place { point: branch.target, ..place.clone() };
        for label in branch.labels() {
            match self.saved.event(label) {
                Event::Input(_) => {
                    _ = next.pending.take().filter(|sent| *sent == label && next.early == 0)?
                }
                _ => self.take(&mut next, label)?,
            }
        }
        next.pending.take_if(|_| branch.mark == Mark::Output && !self.is_queued);
        Some(next)
    }

    fn current(&self) -> impl Iterator<Item = &Point> {
        let current = self.places.iter().filter(|place| place.pending.is_none() && place.inbox.is_empty());
        current.map(|place| &self.saved.suite.points[place.point as usize])
    }
}

impl Strategy for Execution<'_> {
    fn choose(&mut self, judge: &mut JudgeView) -> Result<Move> {
        let has_channels = self.saved.oracle.alphabet().channels().len() > 1;
        let may_speak = judge.outlook()?.may_speak;
        let is_unsettled = judge.unanswered()? > 0 && (may_speak || has_channels);
        let may_wait = !self.is_silent && self.extra < MOST_EXTRA;
        let proposals = self
            .current()
            .filter_map(|point| if let Point::Play(proposal, _) = point { Some(*proposal) } else { None });
        let proposals: Vec<_> = proposals.filter(|_| !self.has_passed(judge)).collect();
        if proposals.contains(&None) {
            return Ok(Move::Observe(1));
        }
        for (_, input) in proposals.iter().flatten().filter_map(|label| self.saved.event(*label).action()) {
            if !(is_unsettled && may_wait) && judge.risk(input)? != Risk::Unspecified {
                return Ok(Move::Send(input.clone(), if may_speak { self.timing } else { Timing::Now }));
            }
        }
        // What is still owed must come. After a goal, or off the test's paths, so must whatever else the system says.
        let has_more = judge.unanswered()? > 0 || self.saved.goal.is_some() || !self.has_passed && may_speak;
        self.extra += 1;
        Ok(if may_wait && has_more { Move::Observe(1) } else { Move::Stop })
    }

    fn observed(&mut self, event: &Event) {
        let suite = &self.saved.suite;
        self.is_silent = *event == Event::Delta;
        let mut places = std::mem::take(&mut self.places);
        places.retain_mut(|place| match (event, &suite.points[place.point as usize]) {
            (Event::Output(_), _) => {
                place.inbox.push(event.clone());
                place.inbox.len() <= MOST_EXTRA as usize
            }
            (Event::Input(_), Point::Play(Some(input), _))
                if place.pending.is_none() && self.saved.event(*input) == event =>
            {
                (place.pending, place.early, self.extra) = (Some(*input), place.inbox.len(), 0);
                true
            }
            (Event::Input(_), _) => false,
            _ if place.pending.is_some() || !place.inbox.is_empty() => false,
            (_, Point::Play(None, branches)) => branches
                .iter()
                .find(|branch| branch.first == DELTA)
                .inspect(|branch| place.point = branch.target)
                .is_some(),
            _ => true,
        });
        let mut next = 0;
        while let Some(place) = places.get(next).filter(|_| places.len() < MOST_PLACES).cloned() {
            for after in suite.branches(place.point).iter().filter_map(|branch| self.follow(&place, branch)) {
                if !places.contains(&after) {
                    places.push(after);
                }
            }
            next += 1;
        }
        self.has_passed |= places.iter().any(|place| place.point == PASS && place.pending.is_none());
        // A place lives on in its successors unless a later event can move it too.
        places.retain(|place| {
            let is_stuck = !place.inbox.is_empty() && self.saved.oracle.alphabet().channels().len() == 1;
            !is_stuck || place.point == PASS
        });
        self.places = places;
    }
}
