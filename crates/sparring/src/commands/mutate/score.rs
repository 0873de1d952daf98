//! Counts the inputs that a strategy or a suite needs to expose a faulty model.

use std::time::Duration;

use sparring_engine::Verdict;
use sparring_engine::fsm::Fsm;
use sparring_frontends::load::ModelFile;
use sparring_model::{Event, Model};

use crate::adapter::Against;
use crate::cli::Common;
use crate::commands::domain::Domain;
use crate::commands::tactics::{Bout, Play};
use crate::outcome::{Problem, Result};
use crate::runner::campaign::{Campaign, Ended, RUN_LENGTH, Stops};
use crate::runner::{Session, Waits};

/// On the simulated clock.
const QUIET: Duration = Duration::from_millis(50);

pub struct Scorer<'a> {
    model: &'a dyn Model,
    play: &'a Play,
    common: &'a Common,
    domain: Option<Domain>,
    stops: Stops,
    /// A deterministic machine, and the runs that it gets when it plays itself. A mutant gets the same until it fails.
    recording: Option<(Fsm, Vec<Vec<u32>>)>,
}

impl<'a> Scorer<'a> {
    /// Fails if the model cannot even be tested against itself.
    pub fn new(
        file: &ModelFile,
        model: &'a dyn Model,
        play: &'a Play,
        steps: Option<u64>,
        common: &'a Common,
    ) -> Result<Scorer<'a>> {
        let stops = Stops { steps, script: play.tests.is_some(), ..Stops::default() };
        let mut scorer = Scorer {
            model,
            play,
            common,
            domain: play.domain(file, model, common, stops)?,
            stops,
            recording: None,
        };
        let (machine, mut runs) = (scorer.deterministic(model), Vec::<Vec<u32>>::new());
        scorer.test(model, &mut |session| {
            runs.resize(session.counts.resets as usize + 1, Vec::new());
            if let (Some((_, actions)), Some(Event::Input(input))) =
                (&machine, session.records.last().map(|last| &last.event))
            {
                runs[session.counts.resets as usize]
                    .extend(actions.iter().position(|action| action == input).map(|at| at as u32));
            }
        })?;
        scorer.recording = machine.map(|(fsm, _)| (fsm, runs));
        Ok(scorer)
    }

    fn deterministic(&self, model: &dyn Model) -> Option<(Fsm, Vec<sparring_model::Action>)> {
        (model.structure().is_mealy() && !model.alphabet().has_cubes)
            .then(|| Fsm::of(model, self.common.limits()).ok())
            .flatten()
            .filter(|(fsm, _)| fsm.is_deterministic())
    }

    /// `None` if it passes.
    pub fn inputs_to_kill(&mut self, mutant: &dyn Model) -> Result<Option<u64>> {
        let Some(((own, runs), (theirs, _))) =
            self.recording.as_ref().and_then(|recording| Some((recording, self.deterministic(mutant)?)))
        else {
            return self.test(mutant, &mut |_| {});
        };
        let (theirs, mut inputs) = (theirs.aligned_with(own), 0);
        for run in runs {
            let mut states = (own.initial, theirs.initial);
            for input in run {
                let Some((right, step)) = own.step(states.0, *input).zip(theirs.step(states.1, *input))
                else {
                    return self.test(mutant, &mut |_| {});
                };
                inputs += 1;
                if right.output != step.output {
                    return Ok(Some(inputs));
                }
                states = (right.target, step.target);
            }
        }
        Ok(None)
    }

    fn test(&self, system: &dyn Model, watch: &mut dyn FnMut(&Session)) -> Result<Option<u64>> {
        let (common, stops) = (self.common, self.stops);
        let bout = Bout {
            model: self.model,
            goal: None,
            domain: self.domain.as_ref(),
            stops,
            can_reset: true,
            is_manual: false,
        };
        self.play.with_strategy(bout, common, |model, strategy| {
            let judge = common.judge_with(model, self.play.coverage(model))?;
            let adapter =
                Box::new(Against::new(model.alphabet(), system, common.assumption(), common.seed()));
            let mut session = Session::new(adapter, judge, Waits::new(QUIET, None, QUIET), common.seed());
            let campaign = Campaign {
                stops,
                run_length: Some(if stops.script { usize::MAX } else { RUN_LENGTH as usize }),
            };
            let summary = campaign.run(&mut session, strategy, &mut |session, _| watch(session))?;
            match summary.ended {
                Ended::Interrupted => Err(Problem::Interrupted),
                _ => Ok((summary.verdict == Verdict::Fail).then_some(session.counts.inputs)),
            }
        })
    }
}
