//! Plays a path against a system, in lockstep. Where time matters, the path is planned piece by piece.

use std::collections::VecDeque;
use std::time::Duration;

use sparring_engine::judge::{JudgeView, Risk};
use sparring_engine::strategy::{Move, Strategy, Timing};
use sparring_model::{Action, Event, Result};

use super::partial_path::PartialPath;
use super::walker::Walker;
use super::{Conditions, Outcome, Step, Task};

pub struct LivePath<'m> {
    walker: Walker<'m>,
    /// As far as it has been played.
    path: PartialPath,
    plan: VecDeque<Step>,
    /// The time since the test began.
    clock: Box<dyn FnMut() -> Duration + 'm>,
    /// Whether the system has had no input since its reset.
    is_fresh: bool,
    is_silent: bool,
    is_cut_short: bool,
    /// Whether the last piece was planned to the end of the path.
    is_planned: bool,
    has_sent: bool,
}

impl<'m> LivePath<'m> {
    /// Also tells how the first piece turns out. That is all of the path, unless it waits for time to pass.
    pub fn new(
        task: &Task<'m>,
        conditions: Conditions,
        clock: impl FnMut() -> Duration + 'm,
    ) -> Result<(LivePath<'m>, Outcome<'m>)> {
        let (walker, path) = Walker::new(task, Some(conditions))?;
        let mut live = LivePath {
            walker,
            path,
            plan: VecDeque::new(),
            clock: Box::new(clock),
            is_fresh: true,
            is_silent: false,
            is_cut_short: false,
            is_planned: false,
            has_sent: false,
        };
        let draft = live.plan()?;
        let outcome = live.walker.outcome(&draft);
        Ok((live, outcome))
    }

    fn plan(&mut self) -> Result<PartialPath> {
        let mut draft = PartialPath { waited: 0, ..self.path.clone() };
        self.walker.extend(&mut draft)?;
        self.is_planned = !self.walker.pauses(&draft);
        self.plan = std::mem::take(&mut draft.steps).into();
        Ok(draft)
    }

    /// The system has left the path. A walk that only ends with time starts afresh, and any other is over.
    fn leave(&mut self) {
        let again = self.path.starts.last().filter(|_| self.walker.starts_afresh(&self.path));
        self.plan = again.map(|start| Step::Start(*start as u32)).into_iter().collect();
        (self.is_cut_short, self.is_planned) = (again.is_none(), again.is_none());
    }
}

impl Strategy for LivePath<'_> {
    fn choose(&mut self, judge: &mut JudgeView) -> Result<Move> {
        if judge.unanswered()? > 0 && !self.is_silent {
            return Ok(Move::Observe(1));
        }
        if std::mem::take(&mut self.has_sent)
            && let Some(step) = self.plan.pop_front()
        {
            self.walker.replay(&mut self.path, step)?;
        }
        if self.path.lacks.time && self.path.vertex.is_some() && !self.is_cut_short {
            let revision = self.path.revision;
            self.path.set_time(&self.walker.items, (self.clock)());
            if self.path.revision != revision {
                self.plan()?;
            }
        }
        loop {
            match self.plan.front().copied() {
                None if self.is_planned => return Ok(Move::Stop),
                None => drop(self.plan()?),
                Some(Step::Start(_)) if !self.is_fresh => return Ok(Move::Reset),
                Some(Step::Take(_, input)) => match Action::new(input, &[]) {
                    input if judge.risk(&input)? != Risk::Unspecified => {
                        return Ok(Move::Send(input, Timing::Now));
                    }
                    _ if self.is_fresh => {
                        (self.plan, self.is_cut_short, self.is_planned) = ([].into(), true, true)
                    }
                    _ => self.leave(),
                },
                Some(step) => {
                    self.plan.pop_front();
                    self.walker.replay(&mut self.path, step)?;
                }
            }
        }
    }

    fn observed(&mut self, event: &Event) {
        self.is_silent = *event == Event::Delta;
        if matches!(event, Event::Input(_)) {
            (self.has_sent, self.is_fresh) = (true, false);
        }
    }

    fn restarted(&mut self) {
        // The run has ended by itself.
        if !self.is_fresh && !matches!(self.plan.front(), Some(Step::Start(_))) {
            self.leave();
        }
        (self.is_fresh, self.is_silent, self.has_sent) = (true, false, false);
    }

    fn is_exhausted(&self) -> bool {
        self.is_planned && self.plan.is_empty() && (self.is_cut_short || !self.path.is_done())
    }

    fn obstacle(&self) -> Option<String> {
        let text = match () {
            () if self.is_cut_short => "the path is played up to an input that was not specified",
            () if self.path.is_done() => "the path is played",
            () => "the path is played as far as it goes, which does not meet its stop condition",
        };
        Some(text.to_owned())
    }
}
