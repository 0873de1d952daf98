//! Decides whether what a tester saw is a behaviour of the model.
//!
//! The tester never sees who won a race, so the judge keeps every reading of the events that the
//! assumption allows. Live tests, logs and shrinking all use this one judge.

mod clients;
mod debt;
mod explain;
mod faults;
mod game;
mod handover;
mod lags;
mod lost;
mod many;
mod memo;
mod orders;
mod outlook;
mod queued;
mod reading;
mod time;
mod view;
mod witness;

use std::fmt;

pub use clients::conflict::{Basis, Exchange, conflict, touches};
pub use debt::{Debt, Excuse};
pub use explain::{Explanation, Possibility};
pub use many::{MANY_CHANNELS, has_many_clients};
use outlook::Estimates;
pub use outlook::{Outlook, Risk};
use sparring_model::log::Entry;
use sparring_model::{Diagnostic, Error, Event, Model, Result, State};
pub use time::{Observation, SLACK};
pub use view::JudgeView;

use crate::assumption::Assumption;
use crate::coverage::Coverage;
use memo::{Edge, Former, Letter, Memo};
use queued::Traffic;
use reading::{Reading, Search, Trail, Via, too_many};

pub const MAX_READINGS: usize = 100_000;

/// Past this many readings that lag behind, only the foremost are followed; see [`Fallback`].
const FOLLOWED: usize = 128;
/// The most events that a [`Fallback`] holds.
const FALLBACK_EVENTS: usize = 100_000;
/// A reading this many outputs behind no longer holds up coverage.
const STALE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// So far.
    Pass,
    /// No reading is left.
    Fail,
    /// Some reading has met an input that the model does not specify.
    Inconclusive,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Verdict::Pass => "pass",
            Verdict::Fail => "fail",
            Verdict::Inconclusive => "inconclusive",
        })
    }
}

/// All that the events so far imply.
#[derive(Clone)]
struct Position {
    readings: Vec<(Reading, Trail)>,
    traffic: Traffic,
    /// Under a game assumption: the last event if it was an input, and the readings before it.
    crossing: Option<(Letter, Vec<(Reading, Trail)>)>,
    /// Whether some reading is known to explain every output, if need be with more still in flight.
    witnessed: bool,
    outputs_since_input: usize,
    /// The inputs since [`Judge::presume_read`].
    doubtful_inputs: usize,
    /// Whether the values of a lost output were only sampled, so that some readings may be missing.
    is_sampled: bool,
}

/// A channel that may always speak keeps ever older readings alive, since its next output could have been
/// under way for any time. The judge then follows only the foremost. That is enough to pass; before it
/// fails, it returns to this position and judges the events since with all readings.
struct Fallback {
    position: Position,
    /// `None` once there are too many.
    events: Option<Vec<Event>>,
}

fn too_far_back() -> Error {
    let error = Diagnostic::error(format!(
        "cannot settle this event without going back more than the limit of {FALLBACK_EVENTS} events"
    ));
    Error::limit(
        error
            .help("it fits no reading in which outputs arrive promptly, so it may well be a fault")
            .help("one channel may speak at any time, so its outputs could be very old; judge a shorter run"),
    )
}

pub struct Judge<'m> {
    memo: Memo<'m>,
    assumption: Assumption,
    limit: usize,
    /// Where a run may begin.
    starts: Vec<State>,
    position: Position,
    fallback: Option<Fallback>,
    verdict: Verdict,
    /// After the verdict is settled, this still holds the readings that the last event was tried on.
    search: Search,
    /// The reading and input behind an inconclusive verdict.
    refusal: Option<(Reading, Letter)>,
    /// What has been worked out since the last event.
    estimates: Estimates,
    /// Room that is used again at each event.
    tried: Search,
    waiting: Vec<(Reading, Trail)>,
    moves: Vec<(Via, Edge)>,
    never_refuses: bool,
    may_see_crash: bool,
    /// The outputs that can come before any input, once that has been asked.
    unasked: Option<debt::Outputs>,
    /// The events of this run, and the index of the one that has settled the verdict.
    events: u64,
    settled_at: Option<u64>,
    asides: faults::Asides,
    /// The state behind an inconclusive crash.
    uncrashable: Option<State>,
    expects_losses: bool,
    /// Where it is `Some`, it judges, and the readings stay as they were.
    orders: Option<Box<dyn orders::Orders + 'm>>,
    prefers_orders: bool,
    /// Whether the readings may still hand this run over; what that would take; and past how many busy channels.
    may_hand_over: bool,
    recent: Option<handover::Recent>,
    busy_channels: usize,
    /// The steps of the searches that have ended.
    earlier_effort: u64,
    watch: Option<orders::Watch>,
    slack: std::time::Duration,
    pub coverage: Coverage,
}

impl<'m> Judge<'m> {
    /// `limit` bounds the readings that one event may involve.
    pub fn new(model: &'m dyn Model, assumption: Assumption, limit: usize) -> Result<Judge<'m>> {
        Judge::with_coverage(model, assumption, limit, Coverage::default())
    }

    pub fn with_coverage(
        model: &'m dyn Model,
        assumption: Assumption,
        limit: usize,
        coverage: Coverage,
    ) -> Result<Judge<'m>> {
        let mut judge = Judge {
            memo: Memo::new(model),
            estimates: Estimates::default(),
            moves: Vec::new(),
            tried: Search::default(),
            waiting: Vec::new(),
            never_refuses: model.never_refuses(),
            may_see_crash: model.capabilities().crashes.is_some(),
            unasked: None,
            assumption,
            limit,
            starts: vec![model.initial()],
            position: Position::start(0, Vec::new(), false),
            fallback: None,
            verdict: Verdict::Pass,
            search: Search::default(),
            refusal: None,
            events: 0,
            settled_at: None,
            asides: Default::default(),
            uncrashable: None,
            expects_losses: false,
            orders: None,
            prefers_orders: false,
            may_hand_over: false,
            recent: None,
            busy_channels: handover::BUSY_CHANNELS,
            earlier_effort: 0,
            watch: None,
            slack: SLACK,
            coverage,
        };
        judge.require_queued()?;
        judge.rewind()?;
        Ok(judge)
    }

    pub fn model(&self) -> &'m dyn Model {
        self.memo.model()
    }

    pub fn assumption(&self) -> Assumption {
        self.assumption
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    pub fn readings(&self) -> usize {
        self.position.readings.len()
    }

    /// A judge like this one, at the start of a run and without coverage.
    pub fn fresh(&self, assumption: Assumption) -> Result<Judge<'m>> {
        let (prefers_orders, expects_losses) = (self.prefers_orders, self.expects_losses);
        let judge = Judge::new(self.model(), assumption, self.limit)?;
        Judge { prefers_orders, expects_losses, slack: self.slack, ..judge }.starting_in(self.starts.clone())
    }

    /// From now on, each run may begin in any of `states`.
    pub fn starting_in(mut self, states: Vec<State>) -> Result<Judge<'m>> {
        (self.starts, self.unasked) = (states, None);
        self.rewind().map(|()| self)
    }

    /// Notes what the readings may have covered, and starts a new run.
    pub fn reset(&mut self) -> Result<()> {
        if self.verdict == Verdict::Pass {
            self.position
                .readings
                .iter()
                .flat_map(|(_, trail)| trail)
                .for_each(|id| self.coverage.suspect(*id));
        }
        self.rewind()
    }

    /// Forgets the events of this run.
    pub fn rewind(&mut self) -> Result<()> {
        (self.asides, self.uncrashable) = Default::default();
        self.start_in(&self.starts.clone())
    }

    /// The state of each reading.
    pub fn states(&self) -> impl Iterator<Item = &State> {
        self.position.readings.iter().map(|(reading, _)| self.memo.state(reading.state))
    }

    /// Starts a run in any of `states`, with nothing in flight.
    pub fn start_in(&mut self, states: &[State]) -> Result<()> {
        if self.memo.is_full() || self.has_time() {
            self.memo.clear(|_, _| {});
        }
        let is_queued = self.assumption == Assumption::Queued;
        let channels = if is_queued { self.model().alphabet().channels().len() } else { 0 };
        let starts = Vec::from_iter(states.iter().map(|state| self.timed_start(state)));
        let numbers = starts.into_iter().map(|state| self.memo.number(state)).collect();
        self.position = Position::start(channels, numbers, self.expects_losses && is_queued);
        (self.events, self.settled_at) = (0, None);
        self.start_orders(states);
        (self.fallback, self.refusal, self.verdict) = (None, None, Verdict::Pass);
        self.estimates = Estimates::default();
        self.search.restart(std::mem::take(&mut self.position.readings));
        self.close()?;
        self.position.readings.extend(self.search.found.drain(..));
        Ok(())
    }

    /// Once the verdict is not `Pass`, further events are ignored. After an error, only a reset makes sense.
    pub fn observe(&mut self, event: &Event) -> Result<Verdict> {
        self.observe_lazily(event)?;
        if self.orders.is_some() && matches!(event, Event::Output(_)) {
            self.finish()
        } else {
            Ok(self.verdict)
        }
    }

    /// Like [`Judge::observe`], but a failure among many clients may only show once the requests around it are answered,
    /// or in [`Judge::finish`]. That is much cheaper, since their replies guide the search.
    pub fn observe_lazily(&mut self, event: &Event) -> Result<Verdict> {
        if self.verdict != Verdict::Pass {
            return Ok(self.verdict);
        }
        if let Some(fault) = event.fault().filter(|_| !event.is_crash()) {
            return self.observe_aside(fault);
        }
        self.require_stamp()?;
        self.events += 1;
        self.note_recent(|| Entry::Event(event.clone()));
        if event.is_crash() {
            return self.observe_crash(event);
        } else if self.orders.is_some() {
            return self.ask_orders(|orders, coverage| orders.observe(event, coverage));
        }
        match self.observe_readings(event) {
            Ok(Verdict::Pass) if self.may_hand_over => self.consider_handover(event).map(|()| Verdict::Pass),
            verdict => verdict.or_else(|error| self.hand_over_at(error)),
        }
    }

    fn observe_readings(&mut self, event: &Event) -> Result<Verdict> {
        if self.memo.is_full() {
            self.clear_memo();
        }
        self.estimates = Estimates::default();
        self.verdict = self.advance(event)?;
        if let Some(fallback) = &mut self.fallback {
            fallback.events.take_if(|events| events.len() >= FALLBACK_EVENTS);
            fallback.events.iter_mut().for_each(|events| events.push(event.clone()));
        }
        let is_doubtful =
            self.fallback.is_some() && matches!(event, Event::Input(input) if !self.is_always_taken(input));
        if self.verdict == Verdict::Fail || is_doubtful {
            self.fall_back()?;
        }
        if self.verdict == Verdict::Pass && self.has_time() {
            self.join_readings();
            self.verdict = self.keep_deadlines()?;
        }
        if self.verdict == Verdict::Pass {
            self.thin_out();
            self.credit();
        } else {
            self.settled_at = Some(self.events - 1);
        }
        Ok(self.verdict)
    }

    /// The index in its run of the event that has settled the verdict. `None` if a call of `lose` has.
    pub fn settled_at(&self) -> Option<usize> {
        self.settled_at.map(|at| self.asides.index(at)).or(self.asides.settled_at())
    }

    /// The verdict for a log that ends here.
    pub fn finish(&mut self) -> Result<Verdict> {
        if self.verdict == Verdict::Pass && self.orders.is_some() {
            self.ask_orders(|orders, _| orders.catch_up())?;
        }
        if self.verdict == Verdict::Pass && self.orders.is_none() && !self.position.witnessed {
            return self.hand_over_at(too_many(self.limit));
        }
        Ok(self.verdict)
    }

    /// Judges `events` until one settles the verdict, and gives its index.
    pub fn observe_all(
        &mut self,
        events: impl IntoIterator<Item = impl Observation>,
    ) -> Result<Option<usize>> {
        let before = self.events as usize + self.asides.len();
        for event in events {
            event.timestamp().into_iter().try_for_each(|stamp| self.at(stamp))?;
            if self.observe_lazily(event.event())? != Verdict::Pass {
                return Ok(Some(self.settled_at().unwrap_or(0).saturating_sub(before)));
            }
        }
        let is_settled =
            self.orders.is_some() && self.verdict == Verdict::Pass && self.finish()? != Verdict::Pass;
        Ok(self.settled_at().filter(|_| is_settled).map(|at| at.saturating_sub(before)))
    }

    /// Whether a `delta` now would leave a reading. A tester asks this before it records one.
    pub fn allows_silence(&mut self) -> Result<bool> {
        if let Some(orders) = &mut self.orders {
            return orders.allows_silence();
        }
        let before = self.position.clone();
        let verdict = self.advance(&Event::Delta);
        (self.position, self.refusal) = (before, None);
        match verdict {
            Err(error) if error.is_limit() => Ok(false),
            verdict => Ok(verdict? != Verdict::Fail),
        }
    }

    fn clear_memo(&mut self) {
        self.search.restart([]);
        self.refusal = None;
        let earlier = self.fallback.as_mut().map(|fallback| &mut fallback.position);
        let positions = [&mut self.position].into_iter().chain(earlier);
        self.memo.clear(|memo, former| positions.for_each(|position| position.renumber(memo, former)));
    }

    fn advance(&mut self, event: &Event) -> Result<Verdict> {
        let widened = self.model().alphabet().widen(event);
        let event = widened.as_ref().unwrap_or(event);
        self.position.doubtful_inputs += usize::from(matches!(event, Event::Input(_)));
        self.position.outputs_since_input = match event {
            Event::Input(_) => 0,
            Event::Output(_) => self.position.outputs_since_input.saturating_add(1),
            Event::Delta | Event::Fault(_) => usize::MAX,
        };
        if self.assumption == Assumption::Queued {
            self.advance_queued(event)
        } else {
            self.advance_game(event)
        }
    }

    fn fall_back(&mut self) -> Result<()> {
        let Some(fallback) = self.fallback.take() else { return Ok(()) };
        self.position = fallback.position;
        for event in &fallback.events.ok_or_else(too_far_back)? {
            self.verdict = self.advance(event)?;
            if self.verdict != Verdict::Pass {
                break;
            }
        }
        Ok(())
    }

    fn is_always_taken(&self, input: &sparring_model::Action) -> bool {
        let variables = self.model().capabilities().variables;
        !input.is_foreign() && (self.never_refuses || variables.is_some_and(|own| own.always_takes(input)))
    }

    fn takes_all_unread(&mut self) -> bool {
        let unread: Vec<Letter> = self.position.traffic.letters().map(|own| *own).collect();
        let is_taken = |own: &Letter| {
            if let Event::Input(input) = self.memo.event(*own) { self.is_always_taken(input) } else { true }
        };
        unread.iter().rev().all(is_taken)
    }

    /// Only where no reading can turn inconclusive, which a dropped one might do unnoticed.
    fn thin_out(&mut self) {
        if self.fallback.is_none() && self.readings() <= FOLLOWED
            || self.has_time()
            || !self.position.traffic.losses.is_empty()
        {
            return;
        }
        let lagging =
            self.position.readings.iter().filter(|(reading, _)| reading.unexplained() > STALE).count();
        if lagging > FOLLOWED && self.position.witnessed && self.fallback.is_none() && self.takes_all_unread()
        {
            self.fallback.get_or_insert_with(|| Fallback {
                position: self.position.clone(),
                events: Some(Vec::new()),
            });
        }
        if self.fallback.is_some()
            && lagging > 0
            && self.position.readings.iter().any(|(reading, _)| reading.is_current())
        {
            self.position.readings.retain(|(reading, _)| reading.unexplained() <= STALE);
        }
    }

    fn credit(&mut self) {
        let readings = &mut self.position.readings;
        if readings.iter().all(|(_, trail)| trail.is_empty()) {
            return;
        }
        let counted =
            || readings.iter().filter(|(reading, _)| reading.unexplained() <= STALE).map(|(_, trail)| trail);
        let mut common = counted().next().cloned().unwrap_or_default();
        common.retain(|id| counted().all(|trail| trail.binary_search(id).is_ok()));
        // An input's transition is not certain while the input may yet turn out to be lost.
        if common.is_empty() || self.position.crossing.is_some() {
            return;
        }
        common.iter().for_each(|id| self.coverage.credit(*id));
        readings.iter_mut().for_each(|(_, trail)| trail.retain(|id| !common.contains(id)));
    }

    fn check_limit(&self) -> Result<()> {
        // An automaton's own states are no blow-up, so they do not count against the limit.
        let own = || self.model().capabilities().automaton.map_or(0, |automaton| automaton.location_count());
        if self.search.found.len().checked_sub(self.limit).is_some_and(|excess| excess > own()) {
            Err(too_many(self.limit))
        } else {
            Ok(())
        }
    }
}

impl Position {
    fn start(channels: usize, states: Vec<memo::StateId>, expects_losses: bool) -> Position {
        let reading = |state| Reading {
            state,
            lags: lags::Lags::new(channels),
            losses: expects_losses.then(Default::default),
        };
        Position {
            readings: states.into_iter().map(|state| (reading(state), Trail::new())).collect(),
            traffic: Traffic::new(channels),
            crossing: None,
            witnessed: true,
            outputs_since_input: usize::MAX,
            doubtful_inputs: 0,
            is_sampled: false,
        }
    }

    fn renumber(&mut self, memo: &mut Memo, former: &Former) {
        let (input, before) = self.crossing.as_mut().map(|(input, before)| (input, before)).unzip();
        let readings = self.readings.iter_mut().chain(before.into_iter().flatten());
        readings.for_each(|(reading, _)| memo.keep_state(former, &mut reading.state));
        self.traffic.letters().chain(input).for_each(|letter| memo.keep_letter(former, letter));
    }
}
