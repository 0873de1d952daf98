//! Cuts a failing history down to the few requests that cannot be ordered.
//!
//! Any reply becomes wrong once the request that made it right is left out. So a smaller history only counts if it can
//! be ordered without the wrong reply, and if that reply still fits some state of it, where it did in the whole.

use std::collections::VecDeque;

use sparring_model::log::Entry;
use sparring_model::model::{Cell, Requests};
use sparring_model::{Action, Event, Model, Result, State};

use super::group::Rules;
use super::history::{History, Index, Rank, Reply};
pub use super::scope::touches;
use super::search::{Outcome, Search, Seed};
use crate::judge::witness::nearby::nearby;

/// The steps of all searches but the first, which has this many for each request too.
const STEPS: u64 = 60_000;
const STEPS_PER_REQUEST: u64 = 200;
/// The most requests from which the cutting begins.
const WIDEST: usize = 2_048;

/// A request, by the places of its entries in the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exchange {
    pub sent: usize,
    /// Its reply, or the loss of its connection.
    pub ended: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Basis {
    /// They cannot be ordered by themselves, from the initial state.
    Alone,
    /// They cannot be ordered from this earlier state, the last that was found in which the wrong reply fits.
    From(State),
    /// They may have written the same data while the wrong one was in flight.
    InFlight,
    /// They are the last on the same data. A wrong output that answers none is an exchange of its own.
    Nearby,
}

pub struct Conflict {
    /// In the order in which they were sent.
    pub exchanges: Vec<Exchange>,
    pub basis: Basis,
}

struct Cutter<'a> {
    rules: Rules<'a>,
    requests: &'a dyn Requests,
    log: &'a [Entry],
    wrong: Exchange,
    /// The state from which the requests are ordered.
    start: State,
    steps: u64,
    /// Whether the wrong reply fits some state of the whole history.
    is_possible: bool,
}

fn sorted(exchanges: impl IntoIterator<Item = Exchange>) -> Vec<Exchange> {
    let mut all = Vec::from_iter(exchanges);
    all.sort_by_key(|own| own.sent);
    all.dedup();
    all
}

/// `log` is one run, whose first wrong reply is at `wrong`, with as much after that as is known. `None` if that is no
/// reply to a request.
pub fn conflict(model: &dyn Model, log: &[Entry], wrong: usize, limit: usize) -> Result<Option<Conflict>> {
    // What a crash has done is no matter of order.
    if log.iter().any(|own| matches!(own, Entry::Event(event) if event.is_crash())) {
        return Ok(None);
    }
    let Some(requests) = model.capabilities().requests else {
        return Ok(model.capabilities().footprints.and_then(|own| nearby(model.alphabet(), own, log, wrong)));
    };
    let (alphabet, mut all) = (model.alphabet(), Vec::<Exchange>::new());
    let mut open = vec![VecDeque::new(); alphabet.channels().len()];
    for (at, entry) in log.iter().enumerate() {
        match entry {
            Entry::Event(Event::Input(input)) if at < wrong => {
                open[alphabet.channel(input)].push_back(all.len());
                all.push(Exchange { sent: at, ended: None });
            }
            Entry::Event(Event::Output(own)) => open[alphabet.channel(&own[0])]
                .pop_front()
                .into_iter()
                .for_each(|own| all[own].ended = Some(at)),
            Entry::Lost(channel) => open[*channel].drain(..).for_each(|own| all[own].ended = Some(at)),
            _ => {}
        }
    }
    let is_reply = matches!(log[wrong], Entry::Event(Event::Output(_)));
    let Some(&wrong) = all.iter().find(|own| own.ended == Some(wrong) && is_reply) else { return Ok(None) };
    let mut cutter = Cutter {
        rules: Rules { model, limit },
        requests,
        log,
        wrong,
        start: model.initial(),
        steps: STEPS,
        is_possible: false,
    };
    let related = cutter.related(all);
    cutter.cut(&related).map(Some)
}

impl Cutter<'_> {
    fn input(&self, exchange: Exchange) -> &Action {
        let Entry::Event(event) = &self.log[exchange.sent] else {
            unreachable!("an exchange begins with an input")
        };
        &event.meanings()[0]
    }

    fn cells(&self, exchange: Exchange) -> Vec<Cell> {
        let mut cells = Vec::new();
        self.requests.cells(self.input(exchange), &mut cells);
        cells
    }

    /// Those that can have a bearing on the wrong one, through a cell or by waiting on its channel.
    fn related(&self, all: Vec<Exchange>) -> Vec<Exchange> {
        let alphabet = self.rules.model.alphabet();
        let (mut cells, mut is_related) = (self.cells(self.wrong), vec![false; all.len()]);
        // Going back twice also finds what overlaps a request that is related by an earlier one.
        for _ in 0..2 {
            let mut later: Vec<Option<(usize, bool)>> = vec![None; alphabet.channels().len()];
            for (at, exchange) in all.iter().enumerate().rev() {
                let (own, next) =
                    (self.cells(*exchange), &mut later[alphabet.channel(self.input(*exchange))]);
                let is_queued = next.is_some_and(|(sent, is_related)| {
                    exchange.ended.is_none_or(|end| end > sent) && (is_related || touches(&own, &cells))
                });
                is_related[at] |= *exchange == self.wrong || is_queued || touches(&own, &cells);
                *next = Some((exchange.sent, is_related[at]));
                let new: Vec<Cell> =
                    own.into_iter().filter(|cell| is_related[at] && !cells.contains(cell)).collect();
                cells.extend(new.into_iter().take(WIDEST.saturating_sub(cells.len())));
            }
        }
        all.into_iter().zip(is_related).filter_map(|(own, is_related)| is_related.then_some(own)).collect()
    }

    /// With `hides`, the wrong reply is not seen.
    fn search(&mut self, exchanges: &[Exchange], hides: bool) -> Result<(Outcome, Search, History)> {
        let (model, mut history) = (self.rules.model, History::default());
        let mut last: Vec<Option<Index>> = vec![None; model.alphabet().channels().len()];
        for (exchange, index) in exchanges.iter().zip(0..) {
            let input = self.input(*exchange);
            let reply = match exchange.ended.map(|end| (end, &self.log[end])) {
                Some((end, Entry::Event(Event::Output(meanings)))) if !(hides && *exchange == self.wrong) => {
                    Reply::Given(end as u64, meanings.clone())
                }
                _ => Reply::Lost,
            };
            let previous = last[model.alphabet().channel(input)].replace(index);
            let previous =
                previous.filter(|own| exchanges[*own as usize].ended.is_none_or(|end| end > exchange.sent));
            let effect = self.requests.effect(input, None);
            let request = history.push(input, exchange.sent as u64, self.cells(*exchange), effect, previous);
            if let Reply::Given(_, meanings) = &reply {
                request.effect = self.requests.effect(input, Some(meanings));
            }
            request.reply = reply;
        }
        history.rank();
        let replies: Rank = history.len();
        let scope = &mut self.rules.scope(&mut history, replies, replies);
        let mut search =
            Search::new([Seed { horizon: 0, state: self.start.clone(), early: Default::default() }], scope);
        let outcome = search.find(scope, self.steps)?;
        self.steps = self.steps.saturating_sub(search.steps + exchanges.len() as u64);
        Ok((outcome, search, history))
    }

    /// The latest state of `search` in which the wrong reply fits.
    fn fitting<'s>(&self, search: &'s Search) -> Result<Option<&'s State>> {
        let (model, mut begun, mut steps) = (self.rules.model, Vec::new(), Vec::new());
        let Some(Entry::Event(reply)) = self.wrong.ended.map(|end| &self.log[end]) else { return Ok(None) };
        for state in search.effects.states.iter().rev() {
            model.after(state, self.input(self.wrong), &mut begun)?;
            for step in begun.drain(..) {
                reply.meanings().iter().try_for_each(|own| model.after(&step.target, own, &mut steps))?;
            }
            if !steps.is_empty() {
                return Ok(Some(state));
            }
        }
        Ok(None)
    }

    /// `exchanges`, less those whose replies are wrong only because others are missing, if they are a conflict.
    fn repaired(&mut self, mut exchanges: Vec<Exchange>) -> Result<Option<Vec<Exchange>>> {
        let search = loop {
            match self.search(&exchanges, true)? {
                (Outcome::Found, search, _) => break search,
                (Outcome::Exhausted, search, history) if search.is_complete() => {
                    exchanges.remove(history.answered[search.best as usize] as usize);
                }
                _ => return Ok(None),
            }
        };
        if self.is_possible && self.fitting(&search)?.is_none() {
            return Ok(None);
        }
        let (outcome, search, _) = self.search(&exchanges, false)?;
        Ok((outcome == Outcome::Exhausted && search.is_complete()).then_some(exchanges))
    }

    fn cut(&mut self, all: &[Exchange]) -> Result<Conflict> {
        let wrong = self.wrong;
        let writes = |own: &Exchange| *own != wrong && self.requests.effect(self.input(*own), None).may_write;
        let writers: Vec<Exchange> = all.iter().rev().copied().filter(writes).take(WIDEST).collect();
        // A long history is dear to order, and the fewest requests can be checked by themselves.
        self.is_possible = true;
        if let Some(exchanges) = self.few(&writers)? {
            return Ok(Conflict { exchanges, basis: Basis::Alone });
        }
        self.steps = STEPS + STEPS_PER_REQUEST * all.len() as u64;
        if let (Outcome::Found, search, history) = self.search(all, true)? {
            let fitting = self.fitting(&search)?;
            (self.is_possible, self.steps) = (fitting.is_some(), STEPS);
            if let Some(exchanges) = self.suffix(all)? {
                return Ok(Conflict { exchanges, basis: Basis::Alone });
            }
            // One request that came after that state is then enough.
            let later = fitting
                .and_then(|state| search.first_horizon(state))
                .map_or(&[][..], |own| &history.answered[own as usize..]);
            (self.start, self.steps) = (fitting.cloned().unwrap_or_default(), STEPS);
            for other in later.iter().take(WIDEST).map(|own| all[*own as usize]).filter(|own| *own != wrong) {
                if let Some(exchanges) = self.repaired(sorted([other, wrong]))? {
                    return Ok(Conflict { exchanges, basis: Basis::From(self.start.clone()) });
                }
            }
        }
        let beside = writers.into_iter().filter(|own| own.ended.is_none_or(|end| end > wrong.sent));
        Ok(Conflict { exchanges: sorted(beside.chain([wrong])), basis: Basis::InFlight })
    }

    /// The commonest conflicts: a write that would make the reply right, and another that rules that out.
    fn few(&mut self, writers: &[Exchange]) -> Result<Option<Vec<Exchange>>> {
        let wrong = self.wrong;
        for first in writers.iter().copied().map(Some).chain([None]) {
            let (outcome, search, _) = self.search(&sorted(first.into_iter().chain([wrong])), true)?;
            // The first write is of no use if the reply fits without it.
            if outcome != Outcome::Found
                || self.fitting(&search)?.is_none_or(|state| first.is_some() == (*state == self.start))
            {
                continue;
            }
            let later = writers.iter().rev().filter(|own| first.is_none_or(|first| own.sent >= first.sent));
            for second in later.take(WIDEST / 8) {
                if let Some(found) = self.repaired(sorted(first.into_iter().chain([*second, wrong])))? {
                    return Ok(Some(found));
                }
            }
        }
        Ok(None)
    }

    fn suffix(&mut self, all: &[Exchange]) -> Result<Option<Vec<Exchange>>> {
        let (wrong, mut best) = (self.wrong, None);
        // The cause is usually near the end.
        for width in (0..=WIDEST.ilog2()).map(|power| 1 << power).take_while(|width| width / 2 < all.len()) {
            let is_kept = |(at, own): &(usize, &Exchange)| at + width >= all.len() || **own == wrong;
            best = self.repaired(all.iter().enumerate().filter(is_kept).map(|(_, own)| *own).collect())?;
            if best.is_some() {
                break;
            }
        }
        let Some(mut best) = best else { return Ok(None) };
        let mut width = best.len().div_ceil(2);
        loop {
            let (mut start, before) = (0, best.len());
            while start < best.len() && self.steps > 0 {
                let is_kept =
                    |(at, own): &(usize, &Exchange)| !(start..start + width).contains(at) || **own == wrong;
                let rest: Vec<Exchange> =
                    best.iter().enumerate().filter(is_kept).map(|(_, own)| *own).collect();
                match if rest.len() < best.len() { self.repaired(rest)? } else { None } {
                    Some(smaller) => best = smaller,
                    None => start += width,
                }
            }
            if width == 1 && best.len() == before {
                return Ok(Some(best));
            }
            width = width.div_ceil(2);
        }
    }
}
