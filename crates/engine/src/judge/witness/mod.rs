//! Judges many clients of any model with variables: with pushes, silent inputs, `tau` and unspecified inputs.
//!
//! It looks for one trace of the model that accounts for the log, a whole transition at a time. It stays a little
//! behind the log, so that the outputs which follow guide it. Only a search that has ruled out every trace fails a log.

mod explain;
mod log;
mod movers;
pub mod nearby;
mod nogoods;
mod pending;
mod search;
mod trial;

use log::{At, Item, Log, Place};
use pending::Pending;
use search::{Lessons, Outcome, Search};
use sparring_model::diagnostic::count;
use sparring_model::log::Entry;
use sparring_model::model::{Acceptance, Cell, Footprint, Footprints};
use sparring_model::{Action, ChannelId, Diagnostic, Error, Event, Model, Result, State};
use trial::{Goal, Node, Scope};

use super::orders::{Orders, Settled, Watch};
use super::{Debt, Explanation, Verdict};
use crate::coverage::Coverage;

/// The search runs once in this many entries, and leaves out at least as many. It leaves out at most [`MAX_LAG`].
const BATCH: At = 32;
const MAX_LAG: At = 20_000;
/// The steps between two looks at the progress.
const SLICE: u64 = 50_000;
/// For each reading that the limit allows: the steps without progress, and the nogoods and frames that are kept.
const STEPS_PER_READING: u64 = 10;
const KEPT_PER_READING: usize = 2;
/// A complete search can begin again while the log has at most this many entries for each kept frame.
const ENTRIES_PER_FRAME: usize = 5;
/// Whether a silence would pass is decided by the last frames, in this many steps.
const SILENCE_FRAMES: usize = 512;
const SILENCE_STEPS: u64 = 50_000;

pub struct Witness<'m> {
    model: &'m dyn Model,
    footprints: &'m dyn Footprints,
    limit: usize,
    log: Log,
    /// The states before the log, the number of its first event in the run, and where it has losses.
    roots: Vec<State>,
    earlier: u64,
    losses: Vec<At>,
    search: Search,
    lessons: Lessons,
    kept: usize,
    /// Whether it has had to begin again, and so keeps its frames for as long as it can.
    is_thorough: bool,
    pending: Pending,
    /// The entries before this one have a witness; and the length of the log at the last search.
    passed: At,
    searched: At,
    /// The outputs before this one have been credited.
    credited: At,
    /// If some input may be unspecified: the entries before this one are known to have no refusal.
    cleared: Option<At>,
    end: Option<explain::End>,
    watch: Option<Watch>,
}

impl<'m> Witness<'m> {
    /// The run has had `earlier` events, after which nothing is in flight and the model is in one of `roots`.
    pub fn new(
        model: &'m dyn Model,
        footprints: &'m dyn Footprints,
        (roots, earlier): (Vec<State>, u64),
        limit: usize,
    ) -> Witness<'m> {
        let (channels, kept) = (model.alphabet().channels().len(), limit.saturating_mul(KEPT_PER_READING));
        Witness {
            model,
            footprints,
            limit,
            log: Log::new(channels),
            search: Search::new(nodes(&roots), kept),
            roots,
            earlier,
            losses: Vec::new(),
            lessons: Lessons::default(),
            kept,
            is_thorough: false,
            pending: Pending::new(channels),
            passed: 0,
            searched: 0,
            credited: 0,
            cleared: None,
            end: None,
            watch: None,
        }
    }

    fn scope(&self, end: At, goal: Goal) -> Scope<'_> {
        Scope { model: self.model, footprints: self.footprints, log: &self.log, end, goal }
    }

    fn moment(&self, at: At) -> u64 {
        self.earlier + u64::from(at) - self.losses.partition_point(|own| *own < at) as u64
    }

    fn new_search(&self) -> Result<Search> {
        if self.log.first > 0 {
            let most = self.kept.saturating_mul(ENTRIES_PER_FRAME);
            let error = Diagnostic::error(format!(
                "cannot settle this without going back more than the limit of {most} events"
            ));
            let error = error.help(format!(
                "no order was found for event {} of its run, so it may well be a fault",
                self.moment(self.search.best.0.horizon) + 1
            ));
            return Err(Error::limit(error.help("put `reset` in a long log, or raise --max-readings")));
        }
        Ok(Search::new(nodes(&self.roots), self.kept))
    }

    /// Runs `search` to its end, or until it has made no progress for too long.
    fn drive(&self, search: &mut Search, scope: Scope, goal: At, lessons: &mut Lessons) -> Result<Outcome> {
        let (mut since, mut reached) = (lessons.steps, (search.best.0.horizon, usize::MAX));
        loop {
            let outcome = search.run(&scope, goal, lessons.steps + SLICE, lessons)?;
            if !matches!(outcome, Outcome::OutOfSteps) {
                return Ok(outcome);
            }
            // Backing up is progress too, towards a proof.
            let (best, height) = (search.best.0.horizon, search.height());
            if best > reached.0 {
                (since, reached) = (lessons.steps, (best, usize::MAX));
            } else if height.saturating_add(BATCH as usize) < reached.1 {
                (since, reached) = (lessons.steps, (best, height));
            } else if lessons.steps - since > STEPS_PER_READING.saturating_mul(self.limit as u64) {
                return Ok(outcome);
            }
            self.watch.iter().try_for_each(|watch| watch(self.moment(best)))?;
        }
    }

    fn too_many(&self, search: &Search) -> Error {
        let place = &search.best.0;
        let error =
            Diagnostic::error(format!("the events allow more than the limit of {} readings", self.limit));
        let busiest = format!(
            "the busiest moment is event {} of its run, with {} in flight",
            self.moment(place.horizon) + 1,
            count(place.unread.len(), "input")
        );
        Error::limit(
            error
                .help("keep fewer inputs on the same data unanswered, or raise --max-readings")
                .help(busiest),
        )
    }

    /// Finds a witness for the entries before `goal`, or else the verdict.
    fn search_to(&mut self, goal: At) -> Result<()> {
        self.searched = self.log.end();
        while self.end.is_none() {
            let mut search = std::mem::replace(&mut self.search, Search::new(nodes(&self.roots[..1]), 0));
            let mut lessons = std::mem::take(&mut self.lessons);
            let outcome =
                self.drive(&mut search, self.scope(self.log.end(), Goal::Witness), goal, &mut lessons);
            (self.search, self.lessons) = (search, lessons);
            match outcome? {
                Outcome::Exhausted(_) if self.search.shed > 0 => {
                    (self.search, self.is_thorough) = (self.new_search()?, true)
                }
                Outcome::Exhausted(reason) if reason.is_sampled => return Err(sampled()),
                Outcome::Exhausted(reason) => self.fail(reason.latest + 1)?,
                Outcome::OutOfSteps => return Err(self.too_many(&self.search)),
                _ => {
                    self.passed = self.passed.max(goal);
                    self.make_room();
                    break;
                }
            }
        }
        Ok(())
    }

    fn make_room(&mut self) {
        let is_long = self.log.end() as usize > self.kept.saturating_mul(ENTRIES_PER_FRAME);
        if self.search.height() > self.kept && (is_long || !self.is_thorough) {
            let needed = self.search.shed(self.kept / 2);
            if is_long && self.cleared.is_none() {
                self.log.forget_before(needed.min(self.credited).max(self.log.first));
            }
        }
    }

    /// No trace accounts for the entries before `failing`. Finds the fewest of which that holds.
    fn fail(&mut self, mut failing: At) -> Result<()> {
        let (mut passing, mut stride, mut is_exact) = (self.passed.max(self.search.best.0.horizon), 1, true);
        let mut lessons = std::mem::take(&mut self.lessons);
        while passing + 1 < failing {
            let (end, mut search) = ((passing + stride).min(passing.midpoint(failing)), self.new_search()?);
            match self.drive(&mut search, self.scope(end, Goal::Witness), end, &mut lessons)? {
                Outcome::Found => (passing, stride) = (end, 2 * stride),
                Outcome::Exhausted(reason) if !reason.is_sampled => {
                    (failing, is_exact) = (reason.latest + 1, true)
                }
                _ => (failing, is_exact) = (end, false),
            }
        }
        self.lessons = lessons;
        let wrong = failing - 1;
        if !self.look_for_refusal(wrong)? {
            self.end = Some(self.wrong_output(wrong, is_exact));
        }
        Ok(())
    }

    /// The fewest entries before `end` that have a trace to `goal`, with the input that it meets and the state.
    fn first_refusal(&mut self, mut end: At, goal: Goal) -> Result<Option<(At, At, State)>> {
        let mut first = None;
        loop {
            let (mut search, mut lessons) = (self.new_search()?, Lessons::default());
            let outcome = self.drive(&mut search, self.scope(end, goal), end, &mut lessons)?;
            self.lessons.steps += lessons.steps;
            match outcome {
                Outcome::Refused { input, state, end: own } => {
                    (first, end) = (Some((own, input, state)), own - 1)
                }
                Outcome::OutOfSteps => return Err(self.too_many(&search)),
                Outcome::Exhausted(reason) if reason.is_sampled && first.is_none() => return Err(sampled()),
                _ => return Ok(first),
            }
        }
    }

    /// True if the entries before `end` are inconclusive.
    fn look_for_refusal(&mut self, end: At) -> Result<bool> {
        if self.cleared.is_none_or(|cleared| cleared >= end) {
            return Ok(false);
        }
        if let Some((earliest, ..)) = self.first_refusal(end, Goal::Suspicion)? {
            let found = match self.first_refusal(earliest, Goal::Refusal)? {
                None => self.first_refusal(end, Goal::Refusal)?,
                found => found,
            };
            self.end = found.map(|(end, input, state)| self.refusal(end - 1, input, state));
        }
        self.cleared = Some(end);
        Ok(self.end.is_some())
    }

    /// `is_due` asks for a verdict on all entries.
    fn go_on(&mut self, is_due: bool, coverage: &mut Coverage) -> Result<()> {
        let end = self.log.end();
        if is_due {
            self.search_to(end)?;
        } else if end >= self.searched + BATCH {
            let oldest = self.pending.first_owed().map_or(end, |(at, _)| at).max(end.saturating_sub(MAX_LAG));
            self.search_to(oldest.saturating_sub(BATCH + 2 * self.pending.count as At))?;
        }
        // Each look begins at the start, so they come at doubling intervals.
        if self.end.is_none() && self.cleared.is_some_and(|cleared| self.passed > 2 * cleared) {
            self.look_for_refusal(self.passed)?;
        }
        for at in std::mem::replace(&mut self.credited, self.passed)..self.passed {
            if let (Item::Output { meanings, .. }, true) = (self.log.item(at), coverage.total() > 0) {
                let mut givers = meanings.iter().map(|own| self.footprints.only_giver(own));
                givers
                    .next()
                    .flatten()
                    .filter(|_| givers.len() == 0)
                    .into_iter()
                    .for_each(|id| coverage.credit(id));
            }
        }
        Ok(())
    }

    /// Adds an entry without searching.
    pub fn note(&mut self, entry: &Entry) {
        let (alphabet, at) = (self.model.alphabet(), self.log.end());
        match entry {
            Entry::Event(Event::Input(input)) => {
                let footprint = self.footprints.of_input(input);
                if footprint.acceptance != Acceptance::Always {
                    self.cleared.get_or_insert(at);
                }
                self.pending.send(at, alphabet.channel(input), input, &footprint);
                self.log.send(input.clone(), alphabet.channel(input), footprint);
            }
            Entry::Event(Event::Output(meanings)) => {
                let channel = alphabet.channel(&meanings[0]);
                let is_pushed = meanings.iter().any(|own| self.footprints.is_pushed(own));
                self.log.push(Item::Output { channel, meanings: meanings.clone(), is_pushed });
                self.pending.receive(channel, meanings, self.footprints);
                self.search.hear(Some(channel));
            }
            Entry::Event(Event::Delta) => {
                self.log.push(Item::Delta);
                self.pending.clear(None);
                self.search.hear(None);
            }
            Entry::Lost(channel) => {
                self.log.push(Item::Loss(*channel));
                self.losses.push(at);
                self.pending.clear(Some(*channel));
                self.search.hear(Some(*channel));
            }
            Entry::Event(Event::Fault(_)) | Entry::Reset | Entry::Header(_) => {}
        }
    }
}

fn nodes(roots: &[State]) -> Vec<Node> {
    roots.iter().map(|state| Node { place: Place::start(), state: state.clone() }).collect()
}

fn sampled() -> Error {
    let error = Diagnostic::error("cannot tell whether an output that was not seen would explain the others");
    Error::limit(error.help("its values are open and too many to list; give them smaller ranges"))
}

impl Orders for Witness<'_> {
    fn observe(&mut self, event: &Event, coverage: &mut Coverage) -> Result<()> {
        // The judge then hands the run back to the readings, which know every state that a crash may find.
        if event.is_crash() {
            let error = Diagnostic::error("too many orders of the messages in flight lead up to this crash");
            return Err(Error::limit(error.help("keep fewer channels busy, or raise --max-readings")));
        }
        self.note(&Entry::Event(event.clone()));
        let is_never = matches!(self.log.item(self.log.end() - 1), Item::Input(own) if own.footprint.acceptance == Acceptance::Never);
        self.go_on(self.pending.count == 0, coverage)?;
        if is_never { self.catch_up() } else { Ok(()) }
    }

    fn lose(&mut self, channel: ChannelId, coverage: &mut Coverage) -> Result<()> {
        self.note(&Entry::Lost(channel));
        self.go_on(false, coverage)
    }

    fn catch_up(&mut self) -> Result<()> {
        self.search_to(self.log.end())?;
        if self.end.is_none() { self.look_for_refusal(self.log.end()).map(|_| ()) } else { Ok(()) }
    }

    fn settled(&self) -> Option<Settled> {
        self.end.as_ref().map(|own| own.settled)
    }

    fn first_open(&self) -> u64 {
        let open = self.moment(self.cleared.map_or(self.passed, |cleared| cleared.min(self.passed)));
        self.settled().map_or(open, |own| own.moment.min(open))
    }

    fn explain(&self, event: &Event, explanation: &mut Explanation) -> Result<()> {
        self.end.iter().for_each(|end| end.explain(self.model, event, explanation));
        Ok(())
    }

    fn failing_cells(&self) -> Option<&[Cell]> {
        self.end.as_ref().filter(|own| own.settled.verdict == Verdict::Fail).map(|own| &own.cells[..])
    }

    fn allows_silence(&mut self) -> Result<bool> {
        let roots = self.search.firm(SILENCE_FRAMES).map_or_else(|| nodes(&self.roots), |node| vec![node]);
        self.log.push(Item::Delta);
        let (scope, lessons) = (self.scope(self.log.end(), Goal::Witness), &mut Lessons::default());
        let most = SILENCE_STEPS + u64::from(scope.end - self.passed);
        let outcome = Search::new(roots, self.kept).run(&scope, scope.end, most, lessons);
        self.log.recall_delta();
        Ok(matches!(outcome?, Outcome::Found))
    }

    fn state(&self) -> State {
        self.search.tip().1.clone()
    }

    fn unanswered(&self) -> usize {
        self.pending.count
    }

    fn may_speak(&self) -> bool {
        self.pending.count > 0 || self.search.has_peeked() || self.footprints.spontaneous().is_some()
    }

    fn debt(&mut self) -> Result<Option<Debt>> {
        if let Some((_, input)) = self.pending.first_owed() {
            let input = Some(self.model.alphabet().brief(&Event::Input(input.clone())));
            return Ok(Some(Debt { input, output: Some("a reply".to_owned()) }));
        }
        let is_owing =
            self.footprints.spontaneous().is_none_or(|own| !own.pushes) && !self.allows_silence()?;
        Ok(is_owing.then(|| Debt { input: None, output: Some("an output".to_owned()) }))
    }

    fn presume_read(&mut self) {
        self.pending.keep_only_owed();
    }

    fn is_idle(&self, channel: ChannelId) -> bool {
        self.pending.is_idle(channel)
    }

    fn writers_beside(&self, input: &Action) -> usize {
        let own = self.footprints.of_input(input);
        let is_rival = |other: &&Footprint| {
            other.uses.iter().any(|theirs| theirs.writes && own.uses.iter().any(|own| own.overlaps(theirs)))
        };
        self.pending.footprints().filter(is_rival).count()
    }

    fn effort(&self) -> u64 {
        self.lessons.steps
    }

    fn watch(&mut self, watch: Option<Watch>) {
        self.watch = watch;
    }

    fn limit_weight(&mut self, nodes: usize) {
        self.kept = self.kept.min(nodes);
    }
}
