//! Why the last event settled the verdict.

use sparring_model::model::Objection;
use sparring_model::model::clock::Side;
use sparring_model::{Action, ChannelSet, Event, Model, Result, State};

use super::reading::Reading;
use super::{Judge, Verdict};

/// How many possible states an explanation shows.
pub(super) const SHOWN: usize = 6;

#[derive(Clone, Debug, Default)]
pub struct Explanation {
    pub possibilities: Vec<Possibility>,
    /// How many more there are.
    pub omitted: usize,
    /// For an inconclusive verdict, the input that is not specified.
    pub unspecified: Option<String>,
    /// Why the event is no action of the model, if it is none.
    pub foreign: Option<String>,
}

impl Explanation {
    /// The processes whose step the event would have been.
    pub fn processes(&self) -> Vec<&str> {
        let objections = self.possibilities.iter().flat_map(|possibility| &possibility.objections);
        let names: indexmap::IndexSet<&str> = objections.filter_map(|own| own.process.as_deref()).collect();
        names.into_iter().collect()
    }
}

/// A state that the system could have been in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Possibility {
    /// Inside a transition, with the values that its guard saw.
    pub state: String,
    /// What that transition has changed since.
    pub updated: Vec<String>,
    /// The inputs that it had not read yet.
    pub unread: Vec<String>,
    /// Its outputs, each with its place in the model.
    pub allowed: Vec<(String, String)>,
    pub allows_silence: bool,
    pub objections: Vec<Objection>,
}

pub(super) fn objections(model: &dyn Model, state: &State, action: &Action) -> Vec<Objection> {
    model.capabilities().variables.map_or_else(Vec::new, |own| own.objections(state, action))
}

fn valuation(model: &dyn Model, state: &State) -> Vec<String> {
    model.capabilities().variables.map_or_else(Vec::new, |own| own.valuation(state))
}

impl Judge<'_> {
    /// For `events` that fail: the state that a silence has made the model leave by a `tau` step, if they would
    /// not fail with `quiet` there.
    pub fn forced_tau<'e>(&self, events: impl IntoIterator<Item = &'e Event>) -> Option<String> {
        let mut lenient = self
            .orders
            .is_none()
            .then(|| self.fresh(self.assumption).ok())?
            .filter(|own| own.orders.is_none() && !own.has_time())?;
        (lenient.memo.semantics.early_rests, lenient.may_hand_over) = (Some(Vec::new()), false);
        let mut latest = None;
        for event in events {
            lenient.memo.semantics.early_rests.as_mut()?.clear();
            if lenient.observe(event).ok()? == Verdict::Fail {
                return None;
            }
            let rests = lenient.memo.semantics.early_rests.as_ref().filter(|_| *event == Event::Delta);
            latest = rests.and_then(|rests| rests.first().copied()).or(latest);
        }
        latest.map(|location| self.model().structure().location_name(location))
    }

    /// `event` is the one that settled the verdict.
    pub fn explain(&mut self, event: &Event) -> Result<Explanation> {
        if let Some(explanation) = self.explain_crash(event) {
            return Ok(explanation);
        }
        let (model, alphabet) = (self.model(), self.model().alphabet());
        let mut explanation = Explanation::default();
        let culprit = match (&self.refusal, self.verdict) {
            (Some((_, input)), Verdict::Inconclusive) => self.memo.event(*input).clone(),
            _ => event.clone(),
        };
        if let Some((direction, action)) = culprit.action().filter(|(_, action)| action.is_foreign()) {
            let text = alphabet.text(action);
            explanation.foreign = match text.starts_with('<') {
                true => sparring_model::wire::departure::explain(alphabet, direction, action),
                false => alphabet.parse(direction, &text).err(),
            };
        }
        if let Some(orders) = &self.orders {
            return orders.explain(event, &mut explanation).map(|()| explanation);
        }
        if let (Some((reading, input)), Verdict::Inconclusive) = (self.refusal.clone(), self.verdict) {
            explanation.unspecified = Some(alphabet.event_text(&culprit));
            let state = self.memo.state(reading.state);
            let (state, objections) =
                (model.explain().describe(state), objections(model, state, &self.memo.actions(input)[0]));
            explanation.possibilities.push(Possibility {
                state,
                updated: Vec::new(),
                unread: Vec::new(),
                allowed: Vec::new(),
                allows_silence: false,
                objections,
            });
            return Ok(explanation);
        }

        // The readings that got furthest say the most, and of those the ones that could speak where it went wrong.
        let mut readings: Vec<Reading> = self.search.found.keys().cloned().collect();
        let least = readings.iter().map(Reading::unexplained).min();
        readings.retain(|reading| Some(reading.unexplained()) == least);
        let mut telling = Vec::new();
        for reading in &readings {
            let stuck = match self.position.traffic.next_outputs(reading).next() {
                Some((channel, _)) => ChannelSet::of(channel),
                None => ChannelSet(u64::MAX),
            };
            if self.memo.channels(reading.state)?.intersects(stuck) {
                telling.push(reading.clone());
            }
        }
        if telling.is_empty() {
            let fewest = readings.iter().map(Reading::unread).min();
            for reading in readings.iter().filter(|reading| Some(reading.unread()) == fewest) {
                if self.memo.may_rest(reading.state)? {
                    telling.push(reading.clone());
                }
            }
        }
        let mut telling = if telling.is_empty() { readings } else { telling };
        telling.sort_by_key(Reading::unread);
        explanation.omitted = telling.len().saturating_sub(SHOWN);
        for reading in telling.iter().take(SHOWN) {
            let allows_silence = reading.unread() == 0 && self.memo.may_rest(reading.state)?;
            let state = self.memo.state(reading.state);
            let mut outputs: Vec<_> = self
                .position
                .traffic
                .next_outputs(reading)
                .map(|(_, (_, output))| self.memo.actions(*output))
                .collect();
            if let (Event::Output(last), true) = (event, outputs.is_empty()) {
                outputs.push(last);
            }
            let unread = self
                .position
                .traffic
                .unread(reading)
                .into_iter()
                .map(|input| alphabet.event_text(self.memo.event(input)));
            let definite = self.estimate(state, Side::Earliest);
            let seen = self.memo.origin(reading.state).unwrap_or(state);
            let (before, mut updated) = (valuation(model, seen), valuation(model, state));
            updated.retain(|value| !before.contains(value));
            let possibility = Possibility {
                state: model
                    .explain()
                    .describe(&State { variables: seen.variables.clone(), ..state.clone() }),
                updated,
                allows_silence,
                unread: unread.collect(),
                allowed: model.explain().expectations(&definite),
                objections: outputs
                    .iter()
                    .flat_map(|outputs| outputs.iter())
                    .flat_map(|output| objections(model, &definite, output))
                    .collect(),
            };
            if !explanation.possibilities.contains(&possibility) {
                explanation.possibilities.push(possibility);
            }
        }
        Ok(explanation)
    }
}
