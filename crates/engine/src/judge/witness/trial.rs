//! Runs one whole transition against the log.

use smallvec::SmallVec;
use sparring_model::model::{Footprint, Footprints};
use sparring_model::{Action, ChannelId, ChannelSet, Chooser, Direction, Model, Offer, Result, State, Step};

use super::log::{At, Input, Item, Log, Place};
use crate::semantics::{Answer, Semantics};

/// The values of an unseen output that are listed, and else the samples that are tried.
const LISTED: usize = 256;
const SAMPLES: usize = 4;

/// What a search looks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// A trace that accounts for the log.
    Witness,
    /// A trace, of the log or of a beginning of it, that meets an input which the model does not specify.
    Refusal,
    /// The same, if a request may give any reply, whichever was received. It is much cheaper to rule out.
    Suspicion,
}

/// What can move next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mover {
    /// The first unread one of its connection.
    Input(At),
    /// Any transition that reads no input.
    Spontaneous,
    /// The silence or loss at the horizon.
    Barrier,
}

/// What a search may know.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub model: &'a dyn Model,
    pub footprints: &'a dyn Footprints,
    pub log: &'a Log,
    /// The entries from here on are taken as not yet seen.
    pub end: At,
    pub goal: Goal,
}

#[derive(Clone)]
pub struct Node {
    pub place: Place,
    pub state: State,
}

/// A state that could not give the output at some entry.
#[derive(Clone, PartialEq)]
pub struct Mismatch {
    pub at: At,
    pub input: Option<At>,
    /// Where its transition began, and where that stuck.
    pub before: State,
    pub stuck: State,
}

#[derive(Default)]
pub struct Trial {
    pub children: Vec<Node>,
    /// The received outputs that it has tried to give.
    pub looked: SmallVec<[At; 4]>,
    /// The channels whose loss it has passed, and those on which it has spoken past the end of the log.
    pub switched: SmallVec<[ChannelId; 2]>,
    pub peeked: SmallVec<[ChannelId; 2]>,
    /// Whether it could have more children in another state.
    pub has_failed: bool,
    pub mismatch: Option<Mismatch>,
    pub latest: At,
    /// Whether it may lack children: values were only sampled, or the model may rest in the middle of a transition.
    pub is_sampled: bool,
}

impl<'a> Scope<'a> {
    pub fn end_for(&self, place: &Place) -> At {
        self.end.min(place.cut)
    }

    /// A loss touches nothing. A silence depends on what could happen instead.
    pub fn footprint(&self, mover: Mover, place: &Place) -> Option<&'a Footprint> {
        match mover {
            Mover::Input(at) => Some(&self.log.input(at).footprint),
            Mover::Barrier if matches!(self.log.item(place.horizon), Item::Loss(_)) => None,
            _ => self.footprints.spontaneous(),
        }
    }

    pub fn try_move(&self, mover: Mover, place: &Place, state: &State) -> Result<Trial> {
        let input = if let Mover::Input(at) = mover { Some((at, self.log.input(at))) } else { None };
        let footprint = self.footprint(mover, place);
        let trial = Trial { latest: place.horizon, ..Trial::default() };
        let mut run = Run { scope: self, input, footprint, before: state, work: SmallVec::new(), trial };
        let (mut place, mut steps) = (place.clone(), Vec::new());
        match (mover, input) {
            (_, Some((at, input))) => {
                place.unread.retain(|own| *own != at);
                self.model.after(state, &input.action, &mut steps)?;
                run.trial.has_failed = steps.is_empty();
            }
            (Mover::Barrier, _) => {
                match self.log.item(place.horizon) {
                    Item::Loss(channel) => {
                        run.trial.switched.push(*channel);
                        steps.push(Step::to(state.clone()));
                    }
                    _ if Semantics::new(self.model).silence(state, &mut steps)? == Answer::Unknown => {
                        (run.trial.is_sampled, steps) = (true, Vec::new());
                    }
                    _ => {}
                }
                let horizon = place.horizon;
                self.log.pass(&mut place, horizon, self.end);
            }
            _ => run.speak(&place, state, true)?,
        }
        run.go_on(place, steps);
        let named = self.model.structure().state_count();
        while let Some(node) = run.work.pop() {
            if (node.state.location as usize) < named {
                run.trial.children.push(node);
            } else {
                let waiting = run.work.len();
                run.speak(&node.place, &node.state, false)?;
                if run.work.len() == waiting && run.keeps_choice() {
                    run.trial.is_sampled |= Semantics::new(self.model).may_rest(&node.state)?;
                }
            }
        }
        // All the children of a request are at one place.
        if self.goal == Goal::Witness && footprint.is_some_and(|own| own.is_request) {
            run.trial.has_failed = run.trial.children.is_empty();
        }
        Ok(run.trial)
    }
}

struct Run<'r, 'a> {
    scope: &'r Scope<'a>,
    input: Option<(At, &'a Input)>,
    footprint: Option<&'a Footprint>,
    before: &'r State,
    work: SmallVec<[Node; 2]>,
    trial: Trial,
}

impl Run<'_, '_> {
    fn go_on(&mut self, place: Place, steps: Vec<Step>) {
        let places = std::iter::repeat_n(place, steps.len());
        self.work.extend(places.zip(steps).map(|(place, step)| Node { place, state: step.target }));
    }

    fn keeps_choice(&self) -> bool {
        self.footprint.is_some_and(|own| own.keeps_choice)
    }

    fn offers(&self, state: &State) -> Result<(Vec<Offer>, ChannelSet)> {
        let (listed, mut offers) = (if self.keeps_choice() { LISTED } else { 1 }, Vec::new());
        let chooser = &mut Chooser::new(0, listed, SAMPLES);
        let unlisted = self.scope.model.offers(state, Direction::Output, chooser, &mut offers)?;
        Ok((offers, unlisted))
    }

    /// The steps on which `state` says anything on `channel`. `known` holds its offers once they are needed.
    fn unseen(
        &mut self,
        state: &State,
        channel: ChannelId,
        known: &mut Option<(Vec<Offer>, ChannelSet)>,
    ) -> Result<Vec<Step>> {
        let (offers, unlisted) = match known {
            Some(known) => known,
            None => known.insert(self.offers(state)?),
        };
        let alphabet = self.scope.model.alphabet();
        let own = offers.iter().filter(|own| alphabet.channel(&own.action) == channel);
        let steps: Vec<Step> =
            own.take(if self.keeps_choice() { usize::MAX } else { 1 }).map(|own| own.step.clone()).collect();
        self.trial.is_sampled |= unlisted.contains(channel) && (self.keeps_choice() || steps.is_empty());
        self.trial.has_failed |= steps.is_empty();
        Ok(steps)
    }

    /// Takes the next step of a transition, or with `begins` the first of a spontaneous one.
    fn speak(&mut self, place: &Place, state: &State, begins: bool) -> Result<()> {
        let Scope { model, log, goal, .. } = *self.scope;
        let (end, mut steps, mut offers) = (self.scope.end_for(place), Vec::new(), None);
        model.internal(state, &mut steps)?;
        if !steps.is_empty() {
            self.go_on(place.clone(), steps);
        }
        // An unseen output of which nothing follows is as good as none.
        let is_idle = begins && !self.keeps_choice();
        for channel in self.channels(state, &mut offers)? {
            let own_loss =
                self.input.filter(|(_, own)| own.channel == channel).and_then(|(_, own)| log.loss_of(own));
            let next = log.next_on(channel, place, end);
            let at = match next {
                _ if own_loss.is_some_and(|loss| loss < place.horizon) => None,
                Some(at) if !matches!(log.item(at), Item::Loss(_)) => Some(at),
                Some(loss) => {
                    self.trial.latest = self.trial.latest.max(loss);
                    if !begins && own_loss != Some(loss) {
                        self.switch(place, state, loss);
                    }
                    None
                }
                None => {
                    self.trial.peeked.extend((!is_idle).then_some(channel));
                    None
                }
            };
            let Some(at) = at else {
                if !is_idle {
                    let steps = self.unseen(state, channel, &mut offers)?;
                    self.go_on(place.clone(), steps);
                }
                continue;
            };
            self.trial.latest = self.trial.latest.max(at);
            let mut given = Vec::new();
            let is_ignored = goal == Goal::Suspicion
                && self.footprint.is_some_and(|own| own.is_request)
                && matches!(log.item(at), Item::Output { is_pushed: false, .. });
            if let Item::Output { meanings, .. } = log.item(at) {
                self.trial.looked.push(at);
                given = if is_ignored {
                    self.unseen(state, channel, &mut offers)?
                } else {
                    give(model, state, meanings)?
                };
            }
            if given.is_empty() {
                self.trial.has_failed = true;
                let (input, before) = (self.input.map(|(at, _)| at), self.before.clone());
                if self.trial.mismatch.as_ref().is_none_or(|own| at < own.at) {
                    self.trial.mismatch = Some(Mismatch { at, input, before, stuck: state.clone() });
                }
            }
            // Had the log ended before that entry, it could have said anything.
            if goal != Goal::Witness && !is_ignored && !is_idle && (given.is_empty() || self.keeps_choice()) {
                let mut steps = self.unseen(state, channel, &mut offers)?;
                steps.retain(|own| given.iter().all(|step| step.target != own.target));
                let early = place.early.iter().copied().filter(|own| *own < at).collect();
                self.go_on(Place { cut: at, early, ..place.clone() }, steps);
            }
            if !given.is_empty() {
                let mut next = place.clone();
                log.pass(&mut next, at, end);
                self.go_on(next, given);
            }
        }
        Ok(())
    }

    fn channels(
        &self,
        state: &State,
        offers: &mut Option<(Vec<Offer>, ChannelSet)>,
    ) -> Result<SmallVec<[ChannelId; 2]>> {
        if let Some((_, input)) = self.input.filter(|(_, own)| own.footprint.is_request) {
            return Ok([input.channel].into_iter().collect());
        }
        let (alphabet, set) = (self.scope.model.alphabet(), self.scope.model.output_channels(state)?);
        let bits = std::iter::successors(Some(set.0), |bits| Some(bits & bits.wrapping_sub(1)));
        let firsts = bits.take_while(|bits| *bits != 0).map(|bits| bits.trailing_zeros() as usize);
        let mut all: SmallVec<[ChannelId; 2]> =
            firsts.flat_map(|first| (first..alphabet.channels().len()).step_by(64)).collect();
        // A set does not tell the channels apart that share a bit.
        if all.len() > set.0.count_ones() as usize {
            let (offers, unlisted) = offers.insert(self.offers(state)?);
            all.retain(|own| {
                unlisted.contains(*own) || offers.iter().any(|offer| alphabet.channel(&offer.action) == *own)
            });
        }
        Ok(all)
    }

    /// In the middle of a transition, the system may learn of the new connection, if nothing is left from before.
    fn switch(&mut self, place: &Place, state: &State, loss: At) {
        let (log, mut next, mut switched) = (self.scope.log, place.clone(), Vec::new());
        while next.horizon <= loss {
            let (at, Item::Loss(channel)) = (next.horizon, log.item(next.horizon)) else { return };
            switched.push(*channel);
            log.pass(&mut next, at, self.scope.end);
        }
        self.trial.switched.extend(switched);
        self.work.push(Node { place: next, state: state.clone() });
    }
}

fn give(model: &dyn Model, state: &State, meanings: &[Action]) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    meanings.iter().try_for_each(|own| model.after(state, own, &mut steps)).map(|()| steps)
}
