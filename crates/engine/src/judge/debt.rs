//! What a system owes while it never falls silent.
//!
//! `delta` shows a missing reply. Behind a heartbeat there is no `delta`, so the tester asks here.

use rustc_hash::FxHashSet;
use sparring_model::model::clock::Side;
use sparring_model::{Action, ActionId, Direction, Event, Result, State};

use super::Judge;
use super::reading::{Reading, Trail};
use crate::semantics::{Semantics, StateSet};

/// An output that can come this often with no input is no reply.
const REPEATS: usize = 256;
/// The states that one search over outputs visits: from the start or a debt, and between two repeats.
const FAR: usize = 1_000;
const NEAR: usize = 32;

pub type Outputs = FxHashSet<ActionId>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Debt {
    /// The oldest input that may be unread.
    pub input: Option<String>,
    /// An output that is due once the system has read what it can.
    pub output: Option<String>,
}

/// What the model has to say for a system that keeps talking while something is outstanding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Excuse {
    None,
    /// It lets the system put its reply off for ever.
    PutOff,
    /// The system may be in a state that owes nothing, and does not take this input.
    Unspecified {
        input: String,
        state: String,
    },
}

/// The states that outputs and internal steps reach from `from`, itself included, until `stop` holds for one.
fn unprompted(
    semantics: &mut Semantics,
    from: StateSet,
    budget: usize,
    mut stop: impl FnMut(&State, &[(ActionId, State)]) -> bool,
) -> Result<StateSet> {
    let (mut reached, mut steps) = (from, Vec::new());
    for next in 0..budget {
        let Some(state) = reached.get_index(next).cloned() else { break };
        let offers = semantics.outputs(&state)?.0;
        let outputs: Vec<_> = offers.into_iter().map(|offer| (offer.action.id, offer.step.target)).collect();
        if stop(&state, &outputs) {
            break;
        }
        semantics.model.internal(&state, &mut steps)?;
        reached.extend(outputs.into_iter().map(|(_, target)| target));
        reached.extend(steps.drain(..).map(|step| step.target));
    }
    Ok(reached)
}

fn only(state: &State) -> StateSet {
    StateSet::from_iter([state.clone()])
}

/// Whether the model can give `output` again and again from `state` on, with no input.
fn repeats(semantics: &mut Semantics, state: &State, output: ActionId) -> Result<bool> {
    let mut visited = only(state);
    while visited.len() < REPEATS {
        let mut next = None;
        unprompted(semantics, only(&visited[visited.len() - 1]), NEAR, |_, outputs| {
            next = outputs.iter().find(|(id, _)| *id == output).map(|(_, target)| target.clone());
            next.is_some()
        })?;
        match next.map(|next| visited.insert(next)) {
            Some(true) => {}
            is_new => return Ok(is_new.is_some()),
        }
    }
    Ok(true)
}

impl Judge<'_> {
    /// The outputs that can come before any input.
    fn unasked(&mut self) -> Result<Outputs> {
        if let Some(known) = &self.unasked {
            return Ok(known.clone());
        }
        let (mut found, starts) = (Outputs::default(), self.starts.iter().cloned().collect());
        unprompted(&mut self.memo.semantics, starts, FAR, |_, outputs| {
            found.extend(outputs.iter().map(|(id, _)| id));
            false
        })?;
        Ok(self.unasked.insert(found).clone())
    }

    /// The outputs of which `state` must give one. Empty if it owes nothing, and `None` if its `tau` steps decide.
    fn due(&mut self, state: &State) -> Result<Option<Vec<ActionId>>> {
        if self.memo.semantics.may_rest(state)? {
            return Ok(Some(Vec::new()));
        }
        let (model, unasked) = (self.model(), self.unasked()?);
        let semantics = &mut self.memo.semantics;
        let mut outputs: Vec<ActionId> =
            semantics.outputs(state)?.0.iter().map(|own| own.action.id).collect();
        outputs.dedup();
        if outputs.is_empty() {
            return Ok(None);
        }
        // It is on its way to listening again, and no heartbeat brings it back here.
        let mut is_busy = !model.listens(state);
        if is_busy {
            let next = semantics.outputs(state)?.0.into_iter().map(|offer| offer.step.target).collect();
            let later = unprompted(semantics, next, NEAR, |_, _| false)?;
            is_busy = later.iter().any(|own| model.listens(own))
                && (later.iter().all(|own| own.location != state.location)
                    || !repeats(semantics, state, outputs[0])?
                    || outputs.len() > 1);
        }
        let mut due = Vec::new();
        for &output in outputs.iter().filter(|output| is_busy || !unasked.contains(output)) {
            due.extend((!repeats(semantics, state, output)?).then_some(output));
        }
        Ok(Some(if is_busy && due.is_empty() { outputs } else { due }))
    }

    /// The readings, and all that they can become with no further event.
    fn caught_up(&mut self) -> Result<Vec<Reading>> {
        self.search.restart(self.position.readings.iter().map(|(own, _)| (own.clone(), Trail::new())));
        let mut moves = Vec::new();
        while let Some((_, reading)) = self.search.pop() {
            self.known_moves(&reading, &mut moves)?;
            for (via, step) in moves.drain(..) {
                self.search.add(reading.moved(via, step.target), Trail::new(), false);
            }
            self.check_limit()?;
        }
        self.refusal = None;
        Ok(self.search.found.keys().cloned().collect())
    }

    /// `None` if the system may have read every input and given every reply.
    pub fn debt(&mut self) -> Result<Option<Debt>> {
        if let Some(orders) = &mut self.orders {
            return orders.debt();
        }
        let mut readings = self.caught_up()?;
        let least = readings.iter().map(Reading::unexplained).min();
        readings.retain(|reading| least != Some(0) || reading.is_current());
        readings.sort_by_key(|reading| (reading.unexplained(), reading.unread()));
        let (alphabet, mut output) = (self.model().alphabet(), None);
        let mut asked = FxHashSet::default();
        for reading in readings.iter().filter(|own| asked.insert((own.state, own.unread() == 0))) {
            match self.due(&self.estimate(self.memo.state(reading.state), Side::Latest))?.as_deref() {
                Some([]) if reading.unread() == 0 => return Ok(None),
                Some([first, ..]) => output = output.or(Some(*first)),
                _ => {}
            }
        }
        let laggard = readings.iter().max_by_key(|reading| reading.unread());
        let unread = laggard.and_then(|reading| self.position.traffic.unread(reading).first().copied());
        Ok(Some(Debt {
            input: unread.map(|input| alphabet.brief(self.memo.event(input))),
            output: output.map(|id| format!("{}{}", Direction::Output.mark(), alphabet.signature(id).name)),
        }))
    }

    /// Whether the system owes something now, and still would if `input` were sent.
    pub fn owes_despite(&mut self, input: &Action) -> Result<bool> {
        let owes = self.debt()?.is_some();
        if !owes || self.orders.is_some() {
            return Ok(owes);
        }
        let before = self.position.clone();
        let debt = self.advance(&Event::Input(input.clone())).and_then(|_| self.debt());
        (self.position, self.refusal) = (before, None);
        Ok(debt?.is_some())
    }

    /// The outputs that say nothing of progress: those that can come before any input, or once all is answered.
    pub fn chatter(&mut self) -> Result<Outputs> {
        if self.orders.is_some() {
            return self.unasked();
        }
        let readings = self.caught_up()?;
        let from = readings
            .iter()
            .map(|reading| self.estimate(self.memo.state(reading.state), Side::Latest))
            .collect();
        let (mut chatter, mut locations) = (self.unasked()?, FxHashSet::default());
        for state in unprompted(&mut self.memo.semantics, from, FAR, |_, _| false)?.iter().take(FAR) {
            if !locations.contains(&state.location) && self.due(state)?.is_some_and(|due| due.is_empty()) {
                locations.insert(state.location);
                chatter.extend(self.memo.semantics.outputs(state)?.0.iter().map(|offer| offer.action.id));
            }
        }
        Ok(chatter)
    }

    /// How the system can go on with one of `outputs`, and leave no input unread that it could take.
    /// With `has_unread`, it is known not to have read them all.
    pub fn excuse(&mut self, outputs: &Outputs, has_unread: bool) -> Result<Excuse> {
        // One order cannot rule an excuse out.
        if self.orders.is_some() {
            let has_own_steps =
                self.model().capabilities().footprints.is_some_and(|own| own.spontaneous().is_some());
            return Ok(if has_own_steps { Excuse::PutOff } else { Excuse::None });
        }
        let mut excuse = Excuse::None;
        for reading in self.caught_up()?.iter().filter(|reading| !has_unread || reading.unread() > 0) {
            let (mut blocked, mut is_readable) = (None, false);
            for (_, input) in self.position.traffic.next_inputs(reading) {
                is_readable |= !self.memo.refuses(reading.state, input)?;
                blocked = blocked.or(Some(input));
            }
            let state = self.estimate(self.memo.state(reading.state), Side::Latest);
            // One that lags may have no input to read only because it has yet to explain an earlier output.
            if is_readable
                || blocked.is_none() && reading.unread() > 0
                || self.memo.semantics.outputs(&state)?.0.iter().all(|own| !outputs.contains(&own.action.id))
            {
                continue;
            }
            match blocked {
                Some(input) if self.due(&state)?.is_some_and(|due| due.is_empty()) => {
                    let input = self.model().alphabet().brief(self.memo.event(input));
                    return Ok(Excuse::Unspecified { input, state: self.model().explain().describe(&state) });
                }
                _ => excuse = Excuse::PutOff,
            }
        }
        Ok(excuse)
    }

    /// Lets the estimates take the inputs so far for read, as only a `delta` could prove. No verdict rests on it.
    pub fn presume_read(&mut self) {
        self.orders.iter_mut().for_each(|own| own.presume_read());
        self.position.doubtful_inputs = 0;
        self.estimates = Default::default();
    }
}
