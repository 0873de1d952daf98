//! The five game assumptions: one race at a time, and a reading is just a state.

use sparring_model::{Event, Result};

use super::memo::Letter;
use super::reading::{Reading, Trail, Via, extended};
use super::{Judge, Verdict};
use crate::assumption::Assumption;
use crate::semantics::{Answer, undecided_silence};

type Readings = Vec<(Reading, Trail)>;

impl Judge<'_> {
    pub(super) fn advance_game(&mut self, event: &Event) -> Result<Verdict> {
        let crossing = self.position.crossing.take();
        let now = self.position.readings.clone();
        let letter = self.memo.letter(event);
        let next = match event {
            Event::Input(_) => {
                let mut may_cross = false;
                for (reading, _) in &now {
                    if self.memo.refuses(reading.state, letter)? {
                        self.refusal = Some((reading.clone(), letter));
                        return Ok(Verdict::Inconclusive);
                    }
                    may_cross |= !self.memo.channels(reading.state)?.is_empty();
                }
                if may_cross && self.assumption != Assumption::InputEager {
                    self.position.crossing = Some((letter, now.clone()));
                }
                self.after(&now, letter)?
            }
            Event::Output(_) => {
                let mut next = self.after(&now, letter)?;
                if let Some((input, before)) = &crossing {
                    let output_first = self.after(before, letter)?;
                    next.extend(self.with_crossed_input(output_first, *input)?);
                }
                next
            }
            Event::Delta => self.after_silence(&now)?,
            Event::Fault(_) => return Ok(Verdict::Inconclusive),
        };
        if next.is_empty() {
            let crossed =
                crossing.filter(|_| *event != Event::Delta).into_iter().flat_map(|(_, before)| before);
            self.search.restart(now.into_iter().chain(crossed));
            return Ok(Verdict::Fail);
        }
        self.position.readings = self.closed(next)?;
        Ok(Verdict::Pass)
    }

    /// Under `concurrent` the input follows where it can. Otherwise it is lost.
    fn with_crossed_input(&mut self, output_first: Readings, input: Letter) -> Result<Readings> {
        if self.assumption != Assumption::Concurrent {
            return Ok(output_first);
        }
        let output_first = self.closed(output_first)?;
        let mut next = self.after(&output_first, input)?;
        for (reading, trail) in output_first {
            if self.memo.refuses(reading.state, input)? {
                next.push((reading, trail));
            }
        }
        Ok(next)
    }

    fn after(&mut self, readings: &Readings, letter: Letter) -> Result<Readings> {
        let mut next = Vec::new();
        for (reading, trail) in readings {
            next.extend(self.memo.after(reading.state, letter)?.iter().map(|step| {
                (reading.moved(Via::Unseen, step.target), extended(trail, step.completes, &self.coverage))
            }));
        }
        Ok(next)
    }

    /// An undecided state stays as a reading, but cannot be the only reason to pass.
    pub(super) fn after_silence(&mut self, readings: &[(Reading, Trail)]) -> Result<Readings> {
        let mut next = Vec::new();
        let mut is_certain = false;
        for (reading, trail) in readings {
            let (answer, steps) = self.memo.silence(reading.state)?;
            is_certain |= answer == Answer::Yes;
            next.extend(steps.into_iter().map(|step| {
                (reading.moved(Via::Unseen, step.target), extended(trail, step.completes, &self.coverage))
            }));
        }
        match next.first() {
            Some((reading, _)) if !is_certain => {
                Err(undecided_silence(self.model(), self.memo.state(reading.state)))
            }
            _ => Ok(next),
        }
    }

    pub(super) fn closed(&mut self, readings: Readings) -> Result<Readings> {
        self.search.restart(readings);
        self.close()?;
        Ok(self.search.found.drain(..).collect())
    }

    /// Adds to the search all that internal steps reach.
    pub(super) fn close(&mut self) -> Result<()> {
        while let Some((index, reading)) = self.search.pop() {
            for &step in self.memo.internal(reading.state)? {
                self.search.follow(index, Via::Unseen, step, &self.coverage);
            }
            self.check_limit()?;
        }
        Ok(())
    }
}
