//! The judge's side of many clients: when a search for one order stands in for the readings, and what it has to tell.

use sparring_model::diagnostic::clip;
use sparring_model::model::Cell;
use sparring_model::{Action, ChannelId, Event, Model, Result, State, Value};

use super::clients::Clients;
use super::explain::objections;
use super::handover::Recent;
use super::orders::{Orders, Watch};
use super::{Judge, Possibility, Verdict};
use crate::Assumption;
use crate::coverage::Coverage;

/// With fewer channels the readings stay few, and tell a strategy more.
pub const MANY_CHANNELS: usize = 5;
const VALUE_WIDTH: usize = 200;

/// Whether `model` has many clients, and [`Judge::by_orders`] can judge them in a live test.
pub fn has_many_clients(model: &dyn Model) -> bool {
    model.alphabet().channels().len() >= MANY_CHANNELS
        && model.capabilities().footprints.is_some_and(|own| !own.has_state_guards())
}

impl<'m> Judge<'m> {
    /// From now on it may look for one order instead of keeping all readings, if the model and the assumption allow
    /// that: at once for a model of requests, and otherwise once many channels are busy.
    ///
    /// It can then only call an input safe that no state refuses, so a tester needs [`has_many_clients`].
    pub fn by_orders(mut self) -> Result<Judge<'m>> {
        self.prefers_orders = true;
        self.rewind().map(|()| self)
    }

    /// Makes this run search for a witness from here on, whatever the model, so that small logs can test that.
    #[doc(hidden)]
    pub fn search_now(&mut self) -> Result<()> {
        self.recent = Some(Recent::start(&self.starts));
        self.hand_over().map(|()| self.recent = None)
    }

    /// Makes it hand over past this many busy channels, so that small logs can test that.
    #[doc(hidden)]
    pub fn limit_busy_channels(&mut self, most: usize) {
        self.busy_channels = most;
    }

    /// Makes this run's searches free their memory at this many nodes, so that small logs can test that.
    #[doc(hidden)]
    pub fn limit_search_weight(&mut self, nodes: usize) {
        self.orders.iter_mut().for_each(|own| own.limit_weight(nodes));
    }

    /// Whether a search stands in for the readings now.
    pub fn is_searching(&self) -> bool {
        self.orders.is_some()
    }

    /// `watch` is called during a long search, with the number of events that are explained. Its error ends that.
    pub fn watch_search(&mut self, watch: Watch) {
        self.orders.iter_mut().for_each(|own| own.watch(Some(watch.clone())));
        self.watch = Some(watch);
    }

    pub(super) fn start_orders(&mut self, states: &[State]) {
        let (model, is_wanted) = (self.model(), self.prefers_orders && self.assumption == Assumption::Queued);
        self.earlier_effort = self.effort();
        self.orders = match (model.capabilities().requests.filter(|_| is_wanted), states) {
            (Some(requests), [start]) => Some(Box::new(Clients::new(model, requests, start, self.limit))),
            _ => None,
        };
        self.orders.iter_mut().for_each(|own| own.watch(self.watch.clone()));
        self.may_hand_over = is_wanted && self.orders.is_none() && model.capabilities().footprints.is_some();
        self.recent = self.may_hand_over.then(|| Recent::start(states));
    }

    /// Gives the search some work, and notes its verdict.
    pub(super) fn ask_orders(
        &mut self,
        work: impl FnOnce(&mut (dyn Orders + 'm), &mut Coverage) -> Result<()>,
    ) -> Result<Verdict> {
        let Some(orders) = &mut self.orders else { return Ok(self.verdict) };
        if let Err(error) = work(&mut **orders, &mut self.coverage) {
            return self.hand_back_at(error);
        }
        if let Some(settled) = orders.settled() {
            (self.verdict, self.settled_at) = (settled.verdict, Some(settled.moment));
        }
        Ok(self.verdict)
    }

    /// False if the event that [`Judge::settled_at`] gives is only known to be wrong together with later ones.
    pub fn is_settled_exactly(&self) -> bool {
        self.orders.as_ref().and_then(|own| own.settled()).is_none_or(|own| own.is_exact)
    }

    /// The index in its run of the first event that may have settled the verdict, or may yet turn out to have.
    pub fn first_open(&self) -> usize {
        let open = self.orders.as_ref().map_or(self.events.saturating_sub(1), |own| own.first_open());
        self.asides.index(self.recent.as_ref().map_or(open, |own| open.min(own.first_event())))
    }

    /// After a wrong output among many clients: the cells on which that depends.
    pub fn failing_cells(&self) -> Option<&[Cell]> {
        self.orders.as_ref()?.failing_cells()
    }

    /// The steps that the searches for orders have taken, in all runs.
    pub fn effort(&self) -> u64 {
        self.earlier_effort + self.orders.as_ref().map_or(0, |own| own.effort())
    }

    /// Whether all inputs on `channel` seem answered.
    pub fn is_idle(&self, channel: ChannelId) -> bool {
        self.orders
            .as_ref()
            .map_or_else(|| self.position.traffic.is_idle(channel), |own| own.is_idle(channel))
    }

    /// While it searches: how many unanswered inputs that may write would have to be ordered with `input`.
    pub fn writers_beside(&self, input: &Action) -> usize {
        self.orders.as_ref().map_or(0, |own| own.writers_beside(input))
    }
}

/// Only what `cells` name has a meaning in `state`.
fn values(model: &dyn Model, state: &State, cells: &[Cell]) -> Vec<String> {
    let variables: indexmap::IndexSet<usize> = cells.iter().filter_map(Cell::variable).collect();
    let text = |variable: usize| {
        let (name, whole) =
            (model.capabilities().footprints?.variable_name(variable), &state.variables.values()[variable]);
        let entry = |cell: &Cell| {
            let Cell::Entry(_, key) = cell else { return None };
            Some(match (whole, cell.value(state.location, state.variables.values())) {
                (Value::Set(_), Some(_)) => format!("{key} in {name}"),
                (Value::Set(_), None) => format!("{key} not in {name}"),
                (_, Some(value)) => format!("{name}[{key}] = {value}"),
                (_, None) => format!("no {name}[{key}]"),
            })
        };
        let entries =
            cells.iter().filter(|own| own.variable() == Some(variable)).take(VALUE_WIDTH).map(entry);
        let entries =
            entries.collect::<Option<Vec<_>>>().filter(|_| !cells.contains(&Cell::Variable(variable)));
        Some(clip(&entries.map_or_else(|| format!("{name} = {whole}"), |own| own.join(", ")), VALUE_WIDTH))
    };
    variables.into_iter().filter_map(text).collect()
}

/// A transition from `state` has come to `begun`, which does not allow `event`.
pub(super) fn possibility(
    model: &dyn Model,
    state: &State,
    begun: &State,
    cells: &[Cell],
    event: &Event,
) -> Possibility {
    let before = values(model, state, cells);
    let with = if before.is_empty() { String::new() } else { format!(", with {}", before.join(", ")) };
    Possibility {
        state: model.explain().state_label(begun) + &with,
        updated: values(model, begun, cells).into_iter().filter(|own| !before.contains(own)).collect(),
        unread: Vec::new(),
        allowed: model.explain().expectations(begun),
        allows_silence: false,
        objections: event.meanings().iter().flat_map(|output| objections(model, begun, output)).collect(),
    }
}
