//! The judge's side of [`Clients`]: when it takes over from the readings, and what it has to tell.

use sparring_model::diagnostic::clip;
use sparring_model::model::Cell;
use sparring_model::{Action, ChannelId, Event, Model, Result, State, Value};

use super::clients::{Clients, Settled, Watch};
use super::explain::{SHOWN, objections};
use super::{Explanation, Judge, Possibility, Verdict};
use crate::Assumption;

/// With fewer channels the readings stay few, and tell a strategy more.
pub const MANY_CHANNELS: usize = 5;
const VALUE_WIDTH: usize = 200;

/// Whether `model` has many clients that [`Judge::by_requests`] can judge.
pub fn has_many_clients(model: &dyn Model) -> bool {
    model.alphabet().channels().len() >= MANY_CHANNELS && model.capabilities().requests.is_some()
}

impl<'m> Judge<'m> {
    /// From now on it looks for one order of the requests instead of keeping all readings, if the model and the
    /// assumption allow that. The verdicts are the same.
    pub fn by_requests(mut self) -> Result<Judge<'m>> {
        self.prefers_requests = true;
        self.rewind().map(|()| self)
    }

    pub fn is_by_requests(&self) -> bool {
        self.clients.is_some()
    }

    /// `watch` is called during a long search, with the number of events that are explained. Its error ends that.
    pub fn watch_search(&mut self, watch: Watch) {
        self.clients.iter_mut().for_each(|clients| clients.watch = Some(watch.clone()));
        self.watch = Some(watch);
    }

    pub(super) fn start_clients(&mut self, states: &[State]) {
        let (model, effort) = (self.model(), self.effort());
        let requests = model
            .capabilities()
            .requests
            .filter(|_| self.prefers_requests && self.assumption == Assumption::Queued);
        self.clients = match (requests, states) {
            (Some(requests), [start]) => Some(Box::new(Clients::new(model, requests, start, self.limit))),
            _ => None,
        };
        self.clients.iter_mut().for_each(|own| (own.effort, own.watch) = (effort, self.watch.clone()));
    }

    pub(super) fn note_clients(&mut self) -> Verdict {
        if let Some(settled) = self.clients.as_ref().and_then(|clients| clients.settled.as_ref()) {
            (self.verdict, self.settled_at) = (settled.verdict, Some(settled.moment));
        }
        self.verdict
    }

    /// False if the event that [`Judge::settled_at`] gives is only known to be wrong together with later ones.
    pub fn is_settled_exactly(&self) -> bool {
        self.clients.as_ref().and_then(|clients| clients.settled.as_ref()).is_none_or(|own| own.is_exact)
    }

    /// The index in its run of the first event that may have settled the verdict, or may yet turn out to have.
    pub fn first_open(&self) -> usize {
        self.clients.as_ref().map_or(self.events.saturating_sub(1), |own| own.first_open()) as usize
    }

    /// After a wrong reply: the cells of the requests that were judged together with it.
    pub fn failing_cells(&self) -> Option<&[Cell]> {
        Some(&self.clients.as_ref()?.settled.as_ref()?.request.as_ref()?.1)
    }

    /// The steps that the searches for orders of requests have taken, in all runs.
    pub fn effort(&self) -> u64 {
        self.clients.as_ref().map_or(0, |clients| clients.effort)
    }

    /// For a judge by requests: whether all requests on `channel` are answered.
    pub fn is_idle(&self, channel: ChannelId) -> bool {
        self.clients.as_ref().is_none_or(|clients| clients.is_idle(channel))
    }

    /// For a judge by requests: how many pending ones that may write would be judged together with `input`.
    pub fn writers_beside(&self, input: &Action) -> usize {
        self.clients.as_ref().map_or(0, |clients| clients.writers_beside(input))
    }
}

/// Only what `cells` name has a meaning in `state`.
fn values(model: &dyn Model, state: &State, cells: &[Cell]) -> Vec<String> {
    let variables: indexmap::IndexSet<usize> = cells.iter().filter_map(Cell::variable).collect();
    let text = |variable: usize| {
        let (name, value) =
            (model.capabilities().requests?.variable_name(variable), &state.variables.values()[variable]);
        let is_part = matches!(value, Value::Map(_)) && !cells.contains(&Cell::Variable(variable));
        let keys = cells.iter().filter_map(|cell| match (cell, value) {
            (Cell::Entry(own, key), Value::Map(map)) if *own == variable => Some(
                map.get(key)
                    .map_or_else(|| format!("no {name}[{key}]"), |value| format!("{name}[{key}] = {value}")),
            ),
            _ => None,
        });
        Some(clip(
            &if is_part {
                keys.take(VALUE_WIDTH).collect::<Vec<_>>().join(", ")
            } else {
                format!("{name} = {value}")
            },
            VALUE_WIDTH,
        ))
    };
    variables.into_iter().filter_map(text).collect()
}

/// `event` is the one that settled the verdict.
pub(super) fn explain(
    model: &dyn Model,
    clients: &Clients,
    event: &Event,
    explanation: &mut Explanation,
) -> Result<()> {
    let Some(Settled { verdict, request, .. }) = &clients.settled else { return Ok(()) };
    let alphabet = model.alphabet();
    let Some((input, cells, states)) = request else {
        let state = clients.state();
        let unread = clients.pending().into_iter().map(|own| alphabet.event_text(&Event::Input(own.clone())));
        let unread: Vec<String> = unread.filter(|_| *verdict == Verdict::Fail).collect();
        explanation.unspecified = (*verdict == Verdict::Inconclusive).then(|| alphabet.event_text(event));
        explanation.possibilities.push(Possibility {
            state: model.explain().describe(&state),
            updated: Vec::new(),
            allows_silence: unread.is_empty() && *verdict == Verdict::Fail,
            unread,
            allowed: Vec::new(),
            objections: Vec::new(),
        });
        return Ok(());
    };
    explanation.omitted = states.len().saturating_sub(SHOWN);
    for state in states.iter().take(SHOWN) {
        let (before, mut steps) = (values(model, state, cells), Vec::new());
        model.after(state, input, &mut steps)?;
        for begun in steps.iter().map(|step| &step.target) {
            let with =
                if before.is_empty() { String::new() } else { format!(", with {}", before.join(", ")) };
            explanation.possibilities.push(Possibility {
                state: model.explain().state_label(begun) + &with,
                updated: values(model, begun, cells)
                    .into_iter()
                    .filter(|own| !before.contains(own))
                    .collect(),
                unread: Vec::new(),
                allowed: model.explain().expectations(begun),
                allows_silence: false,
                objections: event
                    .meanings()
                    .iter()
                    .flat_map(|reply| objections(model, begun, reply))
                    .collect(),
            });
        }
    }
    Ok(())
}
