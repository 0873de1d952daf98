//! The states that a search has met, and what each request does in them.

use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use sparring_model::{Action, ActionId, Alphabet, Chooser, Direction, Result, State, Step, Value};

use super::history::{Index, Reply};
use super::scope::Scope;

/// Results are forgotten past this many, so that they stay in the cache.
const RESULTS: usize = 1 << 15;
/// The values of an unseen reply that are listed, and else the samples that are tried.
const LISTED: usize = 256;
const SAMPLES: usize = 4;
/// With fewer states, sharing the answers to reads costs more than it saves.
const SHARED_FROM: usize = 8;

#[derive(Clone, Default)]
pub struct Effects {
    pub states: IndexSet<State, FxBuildHasher>,
    /// The states after a request in a state, in `targets`.
    results: FxHashMap<(u32, Index), (u32, u32)>,
    pub targets: Vec<u32>,
    /// The inputs that only read, without their clients; and by request, which it is.
    questions: IndexSet<(ActionId, Vec<Value>), FxBuildHasher>,
    asked: Vec<Option<u32>>,
    /// By state and question: the reply to some client, if there is just one.
    answers: FxHashMap<(u32, u32), Option<Action>>,
    chooser: Option<Box<Chooser>>,
    /// Whether the values of an unseen reply were only sampled, so that exhaustion proves nothing.
    pub is_sampled: bool,
}

/// The values of `action` but the one that names its channel.
fn content<'a>(alphabet: &Alphabet, action: &'a Action) -> impl Iterator<Item = &'a Value> + use<'a> {
    let route = alphabet.signature(action.id).route.parameter();
    action.args().iter().enumerate().filter(move |(at, _)| Some(*at) != route).map(|(_, value)| value)
}

impl Effects {
    /// Call it where no range of `targets` is in use.
    pub fn trim(&mut self) {
        if self.results.len() + self.answers.len() > RESULTS {
            self.results.clear();
            self.targets.clear();
            self.answers.clear();
        }
    }

    /// Whether the reply to a request that only reads fits. Many clients ask the same, so the model is asked once.
    #[inline]
    pub fn fits(&mut self, state: u32, index: Index, scope: &mut Scope) -> Result<bool> {
        let (request, alphabet) = (scope.request(index), scope.model.alphabet());
        let is_shared = request.blind_effect.is_anonymous
            && !request.blind_effect.may_write
            && request.effect.transition.is_some();
        if let (true, Reply::Given(_, meanings)) =
            (is_shared && self.states.len() >= SHARED_FROM, &request.reply)
        {
            self.asked.resize(self.asked.len().max(index as usize + 1), None);
            let question = *self.asked[index as usize].get_or_insert_with(|| {
                let values = content(alphabet, &request.input).cloned().collect();
                self.questions.insert_full((request.input.id, values)).0 as u32
            });
            let answer = match self.answers.entry((state, question)) {
                std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
                std::collections::hash_map::Entry::Vacant(vacant) => {
                    let (mut begun, mut offers, mut is_listed) = (Vec::new(), Vec::new(), true);
                    scope.model.after(&self.states[state as usize], &request.input, &mut begun)?;
                    for Step { target, .. } in &begun {
                        is_listed &= scope
                            .model
                            .offers(
                                target,
                                Direction::Output,
                                self.chooser.get_or_insert_with(|| Box::new(Chooser::new(0, 1, 1))),
                                &mut offers,
                            )?
                            .is_empty();
                    }
                    vacant
                        .insert(offers.pop().filter(|_| is_listed && offers.is_empty()).map(|own| own.action))
                }
            };
            if let Some(answer) = answer {
                return Ok(meanings
                    .iter()
                    .any(|own| own.id == answer.id && content(alphabet, own).eq(content(alphabet, answer))));
            }
        }
        Ok(!self.results_of(state, index, scope)?.is_empty())
    }

    /// Where `targets` has the states after a request and its reply.
    #[inline]
    pub fn results_of(&mut self, state: u32, index: Index, scope: &mut Scope) -> Result<Range<usize>> {
        let (start, end) = match self.results.get(&(state, index)) {
            Some(known) => *known,
            None => self.evaluate(state, index, scope)?,
        };
        Ok(start as usize..end as usize)
    }

    fn evaluate(&mut self, state: u32, index: Index, scope: &mut Scope) -> Result<(u32, u32)> {
        let (model, is_blind, may_write) = (scope.model, scope.is_blind(index), scope.may_write(index));
        let request = &mut scope.history.requests[index as usize];
        let (mut begun, mut steps) = (Vec::new(), Vec::<Step>::new());
        model.after(&self.states[state as usize], &request.input, &mut begun)?;
        for Step { target, .. } in &begun {
            match &request.reply {
                Reply::Given(_, meanings) if !is_blind => {
                    meanings.iter().try_for_each(|reply| model.after(target, reply, &mut steps))?
                }
                _ => {
                    let (listed, mut offers) =
                        (if request.blind_effect.keeps_choice { LISTED } else { 1 }, Vec::new());
                    let unlisted = model.offers(
                        target,
                        Direction::Output,
                        &mut Chooser::new(0, listed, SAMPLES),
                        &mut offers,
                    )?;
                    self.is_sampled |=
                        !unlisted.is_empty() && (request.blind_effect.keeps_choice || offers.is_empty());
                    steps.extend(offers.into_iter().map(|offer| offer.step));
                }
            }
        }
        let start = self.targets.len();
        for Step { target, completes, .. } in steps {
            let is_telling = !is_blind && request.effect.transition.is_none();
            request.taken.extend(completes.filter(|id| is_telling && !request.taken.contains(id)));
            let target = if may_write { self.states.insert_full(target).0 as u32 } else { state };
            if !self.targets[start..].contains(&target) {
                self.targets.push(target);
            }
        }
        Ok(*self.results.entry((state, index)).or_insert((start as u32, self.targets.len() as u32)))
    }
}
