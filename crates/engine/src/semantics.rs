//! Refusal and quiescence of single states, for any model.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use sparring_model::value::fresh_bytes;
use sparring_model::{
    Action, ChannelSet, Chooser, Diagnostic, Direction, Error, Model, Offer, Result, State, Step,
};

/// The most states that internal steps may reach from one state, in a model with data.
const MAX_CLOSURE: usize = 100_000;
/// Outputs with at most this many candidate values are listed.
const LIST_UP_TO: usize = 64;

pub type StateSet = IndexSet<State, FxBuildHasher>;

/// Bounds the memory of the values in stored states. Their number does not, since a value may grow at each step.
pub struct Budget {
    most: usize,
    used: usize,
}

impl Budget {
    const LEAST: usize = 256 << 20;
    const BYTES_PER_STATE: usize = 640 * (1 << 20) / 1_000_000 + 1;

    /// For a search that may store this many states.
    pub fn for_states(states: usize) -> Budget {
        Budget { most: states.saturating_mul(Budget::BYTES_PER_STATE).max(Budget::LEAST), used: 0 }
    }

    pub fn mebibytes(&self) -> usize {
        self.most >> 20
    }

    pub fn allows(&self, bytes: usize) -> bool {
        self.used.saturating_add(bytes) <= self.most
    }

    pub fn is_spent(&self) -> bool {
        !self.allows(0)
    }

    pub fn is_half_spent(&self) -> bool {
        !self.allows(self.most / 2)
    }

    pub fn spend(&mut self, bytes: usize) {
        self.used += bytes;
    }

    /// Pays for what `state` does not share with the stored state that it follows.
    pub fn keep(&mut self, state: &State, before: &State) {
        self.spend(fresh_bytes(state.variables.values(), before.variables.values()));
        self.spend(fresh_bytes(state.locals.values(), before.locals.values()));
    }

    /// Like [`IndexSet::insert_full`], and pays for a new state.
    pub fn insert(&mut self, states: &mut StateSet, state: State, before: &State) -> (usize, bool) {
        let (index, is_new) = states.insert_full(state);
        if is_new {
            self.keep(&states[index], before);
        }
        (index, is_new)
    }

    /// An error once it is spent. `what` names the states.
    pub fn check(&self, what: impl FnOnce() -> String) -> Result<()> {
        if self.is_spent() { Err(Error::limit(Budget::refusal(&what(), self.mebibytes()))) } else { Ok(()) }
    }

    pub fn refusal(what: &str, mebibytes: usize) -> Diagnostic {
        Diagnostic::error(format!("{what} take more than the limit of {mebibytes} MiB"))
            .help("bound the lists, sets, maps and strings that grow")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Answer {
    No,
    /// A guard could be neither satisfied nor refuted.
    Unknown,
    Yes,
}

pub struct Semantics<'m> {
    pub model: &'m dyn Model,
    /// Its own, so that judging does not disturb a tester's choices.
    chooser: Chooser,
    /// `Some` if a state may rest before its `tau` steps: the locations that have done so.
    pub(crate) early_rests: Option<Vec<u32>>,
}

impl<'m> Semantics<'m> {
    pub fn new(model: &'m dyn Model) -> Semantics<'m> {
        Semantics { model, chooser: Chooser::new(0, LIST_UP_TO, 1), early_rests: None }
    }

    /// The outputs of `state`, and the channels on which they are only a sample.
    pub fn outputs(&mut self, state: &State) -> Result<(Vec<Offer>, ChannelSet)> {
        let mut offers = Vec::new();
        let unlisted = self.model.offers(state, Direction::Output, &mut self.chooser, &mut offers)?;
        Ok((offers, unlisted))
    }

    fn has_output(&mut self, state: &State) -> Result<Answer> {
        if self.model.output_channels(state)?.is_empty() {
            return Ok(Answer::No);
        }
        if self.model.capabilities().automaton.is_some() {
            return Ok(Answer::Yes);
        }
        let (offers, unlisted) = self.outputs(state)?;
        Ok(match (offers.is_empty(), unlisted.is_empty()) {
            (false, _) => Answer::Yes,
            (true, false) => Answer::Unknown,
            (true, true) => Answer::No,
        })
    }

    /// The states that one or more internal steps reach from `state`, until `stop` holds for one. `None` then.
    fn descend(
        &mut self,
        state: &State,
        mut stop: impl FnMut(&mut Self, &State) -> Result<bool>,
    ) -> Result<Option<StateSet>> {
        let mut reached = StateSet::default();
        let mut steps = Vec::new();
        self.model.internal(state, &mut steps)?;
        let (mut next, mut budget) = (0usize, Budget::for_states(MAX_CLOSURE));
        loop {
            if !steps.is_empty() {
                let before = next.checked_sub(1).map_or(state, |last| &reached[last]).clone();
                steps.drain(..).for_each(|step| _ = budget.insert(&mut reached, step.target, &before));
                budget.check(|| {
                    format!(
                        "the states that internal steps reach from {}",
                        self.model.structure().location_name(state.location)
                    )
                })?;
            }
            let Some(current) = reached.get_index(next) else { return Ok(Some(reached)) };
            if stop(self, current)? {
                return Ok(None);
            }
            if reached.len() > MAX_CLOSURE && self.model.capabilities().automaton.is_none() {
                let name = self.model.structure().location_name(state.location);
                let message = format!(
                    "internal steps from state {name} reach more than the limit of {MAX_CLOSURE} states"
                );
                return Err(Error::limit(
                    Diagnostic::error(message).help("bound the variables that `tau` steps change"),
                ));
            }
            self.model.internal(current, &mut steps)?;
            next += 1;
        }
    }

    /// Whether no state that `state` reaches by internal steps, itself included, specifies `input`.
    pub fn refuses(&mut self, state: &State, input: &Action) -> Result<bool> {
        let mut steps = Vec::new();
        let mut takes = |this: &mut Self, state: &State| {
            this.model.after(state, input, &mut steps).map(|()| !steps.is_empty())
        };
        Ok(!takes(self, state)? && self.descend(state, takes)?.is_some())
    }

    /// Whether `state` allows `delta`. Unless it does not, the `delta` steps are added to `out`.
    pub fn silence(&mut self, state: &State, out: &mut Vec<Step>) -> Result<Answer> {
        let before = out.len();
        self.model.stated_silence(state, out)?;
        if out.len() > before {
            return Ok(Answer::Yes);
        }
        let mut speaks = self.has_output(state)?;
        if speaks == Answer::Yes {
            return Ok(Answer::No);
        }
        let below = self.descend(state, |this, state| {
            speaks = speaks.max(this.has_output(state)?);
            Ok(speaks == Answer::Yes)
        })?;
        if !below.is_some_and(|below| below.is_empty() || below.contains(state)) {
            let Some(rests) = &mut self.early_rests else { return Ok(Answer::No) };
            rests.push(state.location);
            speaks = Answer::No;
        }
        out.push(Step::to(state.clone()));
        Ok(if speaks == Answer::No { Answer::Yes } else { Answer::Unknown })
    }

    /// False only if `state` certainly forbids `delta`.
    pub fn may_rest(&mut self, state: &State) -> Result<bool> {
        Ok(self.silence(state, &mut Vec::new())? != Answer::No)
    }
}

/// The error for a `delta` whose verdict hangs on an undecided guard.
pub(crate) fn undecided_silence(model: &dyn Model, state: &State) -> Error {
    let outputs: Vec<String> = model
        .explain()
        .expectations(state)
        .into_iter()
        .map(|(text, place)| format!("`{text}` ({place})"))
        .collect();
    let message =
        format!("cannot tell whether silence is allowed in state {}", model.explain().describe(state));
    let help = format!("no values were found for {}, and none are ruled out", outputs.join(" or "));
    Error::limit(
        Diagnostic::error(message).help(help).help(
            model
                .capabilities()
                .symbolic
                .and_then(|own| own.solver_hint())
                .unwrap_or("give the values smaller ranges, or add `quiet` to the state"),
        ),
    )
}

/// Whether each state of `automaton` allows silence and every output, so that no run can go wrong.
pub fn allows_anything(automaton: &sparring_model::Automaton) -> Result<bool> {
    let (mut semantics, total) =
        (Semantics::new(automaton), automaton.alphabet().directed(Direction::Output).count());
    for state in (0..automaton.location_count() as u32).map(State::at) {
        let mut outputs = semantics.outputs(&state)?.0;
        outputs.dedup_by_key(|offer| offer.action.id);
        if total == 0 || outputs.len() < total || !semantics.may_rest(&state)? {
            return Ok(false);
        }
    }
    Ok(true)
}
