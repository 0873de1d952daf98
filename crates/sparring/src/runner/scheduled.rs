//! Runs of a scheduled program, which takes all its steps itself, one at a time.

use std::time::{Duration, Instant};

use sparring_engine::strategy::Strategy;
use sparring_engine::strategy::script::{Ending, Script};
use sparring_io::Result;
use sparring_model::{Event, State};

use super::session::{Progress, Session};
use crate::trace::Record;

/// How often it looks at the deadline.
const GLANCE: Duration = Duration::from_millis(50);

impl Session<'_> {
    /// Judges a whole run. It fails at a step that the model forbids, or where [`Session::broken_invariant`] tells.
    pub fn follow(&mut self) -> Result<Progress> {
        let mut no_inputs = Script::new(&[], Ending::Answers, 0);
        self.begin()?;
        while self.deadline.is_none_or(|deadline| Instant::now() < deadline) {
            self.cancel.check()?;
            match self.listen(GLANCE, &mut no_inputs)? {
                Some(Progress::Going) if self.broken_invariant()?.is_some() => return Ok(Progress::Failed),
                None | Some(Progress::Going) => {}
                Some(progress) => return Ok(progress),
            }
        }
        Ok(Progress::WantsReset)
    }

    /// Only what is broken in every state that the model may be in is certain.
    pub fn broken_invariant(&self) -> Result<Option<String>> {
        let Some(variables) = self.judge.model().capabilities().variables else { return Ok(None) };
        let names = self.judge.states().map(|state| variables.broken_invariant(state));
        Ok(names.collect::<Result<Option<Vec<String>>, _>>()?.and_then(|names| names.into_iter().next()))
    }

    pub(super) fn record_step(&mut self, step: Record, strategy: &mut dyn Strategy) -> Result<Progress> {
        // That the program has taken an input shows that it was in a state which has it.
        if let Event::Input(input) = &step.event {
            let (mut taking, mut steps) = (Vec::<State>::new(), Vec::new());
            for state in self.judge.states() {
                self.judge.model().after(state, input, &mut steps)?;
                taking.extend((steps.drain(..).count() > 0).then(|| state.clone()));
            }
            if !taking.is_empty() {
                self.judge.start_in(&taking)?;
            }
        }
        self.record(step, strategy)
    }
}
