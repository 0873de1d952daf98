//! Counts the inputs that a strategy or a suite needs to expose a faulty model.

use sparring_engine::Verdict;
use sparring_engine::fsm::Fsm;
use sparring_frontends::load::ModelFile;
use sparring_io::{Problem, Result};
use sparring_model::{Event, Model};

use crate::adapter::Against;
use crate::config::{StrategyOptions, SystemOptions};
use crate::context::Context;
use crate::jobs::plan::Plan;
use crate::runner::Session;
use crate::runner::campaign::{Ended, Stops};

pub struct Scorer<'a> {
    model: &'a dyn Model,
    plan: Plan<'a>,
    context: &'a Context,
    /// A deterministic machine, and the runs that it gets when it plays itself. A mutant gets the same until it fails.
    recording: Option<(Fsm, Vec<Vec<u32>>)>,
}

impl<'a> Scorer<'a> {
    /// Fails if the model cannot even be tested against itself.
    pub fn new(
        file: &ModelFile,
        model: &'a dyn Model,
        strategy: &'a StrategyOptions,
        system: &'a SystemOptions,
        steps: Option<u64>,
        context: &'a Context,
    ) -> Result<Scorer<'a>> {
        let stops = Stops { steps, script: strategy.tests.is_some(), ..Stops::default() };
        let plan = Plan::new((file, model), strategy, system, stops, context)?;
        let mut scorer = Scorer { model, plan, context, recording: None };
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
            .then(|| Fsm::of(model, self.context.limits()).ok())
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
        let (alphabet, context) = (self.model.alphabet(), self.context);
        let connect =
            || Ok(Box::new(Against::new(alphabet, system, context.assumption(), context.seed())) as _);
        self.plan.play(context, connect, |campaign, session, strategy| {
            let summary = campaign.run(session, strategy, &mut |session, _| watch(session))?;
            match summary.ended {
                Ended::Interrupted => Err(Problem::Interrupted),
                _ => Ok((summary.verdict == Verdict::Fail).then_some(session.counts.inputs)),
            }
        })
    }
}
