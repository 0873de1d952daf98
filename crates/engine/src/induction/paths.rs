//! The steps of a model's suspension automaton, with the process that takes each.

use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use sparring_model::{Chooser, Direction, Event, Model, Result, State, TransitionId};

use crate::subsets::{Subset, Subsets};

/// An output with more values than this is only sampled.
const LISTED: usize = 4_096;
const SAMPLES: usize = 4;

#[derive(Clone, Debug)]
pub struct Step {
    pub source: Subset,
    pub event: Event,
    pub target: Subset,
    /// Those that it can finish.
    pub transitions: Rc<[TransitionId]>,
    /// The process that takes it, if there is just one. Of a rendezvous, the sender.
    pub actor: Option<usize>,
}

pub struct Paths<'m> {
    subsets: Subsets<'m>,
    pub initial: Subset,
    steps: FxHashMap<(Subset, Event), Option<Step>>,
    offers: FxHashMap<(Subset, Direction), Rc<[Step]>>,
    chooser: Chooser,
    /// Whether some output had too many values to list.
    pub is_sampled: bool,
}

impl<'m> Paths<'m> {
    pub fn new(model: &'m dyn Model, limit: usize) -> Result<Paths<'m>> {
        let mut subsets = Subsets::new(model, limit);
        let (initial, chooser) = (subsets.initial()?, Chooser::new(0, LISTED, SAMPLES));
        Ok(Paths {
            subsets,
            initial,
            steps: FxHashMap::default(),
            offers: FxHashMap::default(),
            chooser,
            is_sampled: false,
        })
    }

    pub fn model(&self) -> &'m dyn Model {
        self.subsets.model()
    }

    pub fn states(&self, set: Subset) -> &[State] {
        self.subsets.members(set)
    }

    /// The processes that start `transitions`.
    fn actors<'t>(&self, transitions: &'t [TransitionId]) -> impl Iterator<Item = usize> + use<'t, 'm> {
        let composition = self.model().capabilities().composition;
        transitions.iter().filter_map(move |id| composition?.joint(*id).processes().next())
    }

    pub fn step(&mut self, source: Subset, event: &Event) -> Result<Option<Step>> {
        if let Some(known) = self.steps.get(&(source, event.clone())) {
            return Ok(known.clone());
        }
        let step = self.subsets.step(source, event)?.map(|(target, transitions)| {
            let actor = self
                .actors(&transitions)
                .next()
                .filter(|first| self.actors(&transitions).all(|actor| actor == *first));
            Step { source, event: event.clone(), target, transitions: transitions.into(), actor }
        });
        Ok(self.steps.entry((source, event.clone())).or_insert(step).clone())
    }

    /// As far as the model allows.
    pub fn follow_from<'e>(
        &mut self,
        from: Subset,
        events: impl IntoIterator<Item = &'e Event>,
    ) -> Result<Vec<Step>> {
        let mut steps: Vec<Step> = Vec::new();
        for event in events {
            let Some(step) = self.step(steps.last().map_or(from, |last| last.target), event)? else {
                break;
            };
            steps.push(step);
        }
        Ok(steps)
    }

    fn offers(&mut self, set: Subset, direction: Direction) -> Result<Rc<[Step]>> {
        if let Some(known) = self.offers.get(&(set, direction)) {
            return Ok(known.clone());
        }
        let mut offers = Vec::new();
        for state in self.subsets.members(set) {
            let unlisted = self.subsets.model().offers(state, direction, &mut self.chooser, &mut offers)?;
            self.is_sampled |= direction == Direction::Output && !unlisted.is_empty();
        }
        let events: IndexSet<Event> =
            offers.into_iter().map(|offer| Event::new(direction, offer.action)).collect();
        let steps =
            events.iter().filter_map(|event| self.step(set, event).transpose()).collect::<Result<_>>()?;
        Ok(self.offers.entry((set, direction)).or_insert(steps).clone())
    }

    pub fn outputs(&mut self, set: Subset) -> Result<Rc<[Step]>> {
        self.offers(set, Direction::Output)
    }

    /// The inputs and outputs that a process can start.
    pub fn moves_of(&mut self, set: Subset, process: usize) -> Result<Vec<Step>> {
        let all = [self.offers(set, Direction::Output)?, self.offers(set, Direction::Input)?].concat();
        Ok(all
            .into_iter()
            .filter(|step| self.actors(&step.transitions).any(|actor| actor == process))
            .collect())
    }

    /// Whether the process has one move, and no choice that nobody sees.
    pub(super) fn has_one_step(&mut self, set: Subset, process: usize) -> Result<bool> {
        for state in self.states(set) {
            let (mut unseen, mut offers) = (Vec::new(), Vec::new());
            self.model().internal(state, &mut unseen)?;
            self.model().offers(state, Direction::Output, &mut Chooser::new(0, 1, 1), &mut offers)?;
            let count = |ids: Vec<TransitionId>| self.actors(&ids).filter(|actor| *actor == process).count();
            let hidden = count(unseen.iter().filter_map(|step| step.completes).collect());
            if hidden > 0
                && hidden + count(offers.iter().filter_map(|offer| offer.step.completes).collect()) > 1
            {
                return Ok(false);
            }
        }
        Ok(self.moves_of(set, process)?.len() == 1)
    }

    /// Whether their order can matter. Where the model may take unseen steps around them, it is taken to.
    pub fn are_dependent(&self, a: &Step, b: &Step) -> bool {
        let is_blurred =
            |step: &Step| [step.source, step.target].iter().any(|set| self.states(*set).len() > 1);
        let Some(composition) =
            self.model().capabilities().composition.filter(|_| !is_blurred(a) && !is_blurred(b))
        else {
            return true;
        };
        a.transitions.iter().any(|x| b.transitions.iter().any(|y| !composition.are_independent(*x, *y)))
    }
}
