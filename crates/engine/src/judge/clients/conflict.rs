//! Cuts a failing history down to the few requests that cannot be ordered.
//!
//! Any reply becomes wrong once the request that made it right is left out. So a smaller history only counts if it can
//! be ordered without the wrong reply, and if that reply still fits some state of it, where it did in the whole.

use std::collections::VecDeque;

use sparring_model::log::Entry;
use sparring_model::model::{Cell, Requests};
use sparring_model::{Action, Event, Model, Result};

use super::group::Rules;
use super::history::{History, Index, Rank, Reply, Request, UNANSWERED};
use super::search::{Outcome, Search, Seed};

/// The steps of all searches but the first, which has this many for each request too.
const STEPS: u64 = 250_000;
const STEPS_PER_REQUEST: u64 = 40;
/// The most requests from which the cutting begins.
const WIDEST: usize = 2_048;

/// A request, by the places of its entries in the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exchange {
    pub sent: usize,
    /// Its reply, or the loss of its connection.
    pub ended: Option<usize>,
}

pub struct Conflict {
    /// In the order in which they were sent.
    pub exchanges: Vec<Exchange>,
    /// True if these cannot be ordered by themselves, from the initial state. If not, they are those that were in
    /// flight with the wrong one.
    pub stands_alone: bool,
}

struct Cutter<'a> {
    rules: Rules<'a>,
    requests: &'a dyn Requests,
    log: &'a [Entry],
    wrong: Exchange,
    steps: u64,
    /// Whether the wrong reply fits some state of the whole history.
    is_possible: bool,
}

/// Whether a request with `cells` bears on those with `others`.
pub fn touches(cells: &[Cell], others: &[Cell]) -> bool {
    cells.iter().any(|cell| others.iter().any(|other| cell.overlaps(other)))
}

/// `log` is one run, whose first wrong reply is at `wrong`, with as much after that as is known. `None` if that is no
/// reply to a request.
pub fn conflict(model: &dyn Model, log: &[Entry], wrong: usize, limit: usize) -> Result<Option<Conflict>> {
    let Some(requests) = model.capabilities().requests else { return Ok(None) };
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
    let mut cutter =
        Cutter { rules: Rules { model, limit }, requests, log, wrong, steps: STEPS, is_possible: false };
    let related = cutter.related(all);
    let beside =
        || related.iter().copied().filter(|own| own.ended.is_none_or(|end| end > wrong.sent)).collect();
    Ok(Some(match cutter.cut(&related)? {
        Some(exchanges) => Conflict { exchanges, stands_alone: true },
        None => Conflict { exchanges: beside(), stands_alone: false },
    }))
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
            previous.into_iter().for_each(|own| history.requests[own as usize].next = Some(index));
            let meanings = if let Reply::Given(_, meanings) = &reply { Some(&meanings[..]) } else { None };
            history.requests.push(Request {
                effect: self.requests.effect(input, meanings),
                blind_effect: self.requests.effect(input, None),
                input: input.clone(),
                sent: exchange.sent as u64,
                reply,
                rank: UNANSWERED,
                cells: self.cells(*exchange).into(),
                previous,
                next: None,
                taken: Default::default(),
            });
        }
        history.rank();
        let replies: Rank = history.len();
        let scope = &mut self.rules.scope(&mut history, replies, replies);
        let mut search =
            Search::new([Seed { horizon: 0, state: model.initial(), early: Default::default() }], scope);
        let outcome = search.find(scope, self.steps)?;
        self.steps = self.steps.saturating_sub(search.steps + exchanges.len() as u64);
        Ok((outcome, search, history))
    }

    fn fits_a_state(&self, search: &Search) -> Result<bool> {
        let (model, mut begun, mut steps) = (self.rules.model, Vec::new(), Vec::new());
        let Some(Entry::Event(reply)) = self.wrong.ended.map(|end| &self.log[end]) else { return Ok(false) };
        for state in search.states() {
            model.after(state, self.input(self.wrong), &mut begun)?;
            for step in begun.drain(..) {
                reply.meanings().iter().try_for_each(|own| model.after(&step.target, own, &mut steps))?;
            }
            if !steps.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `exchanges`, less those whose replies are wrong only because others are missing, if they are a conflict.
    fn repaired(&mut self, mut exchanges: Vec<Exchange>) -> Result<Option<Vec<Exchange>>> {
        let search = loop {
            match self.search(&exchanges, true)? {
                (Outcome::Found, search, _) => break search,
                (Outcome::Exhausted, search, history) if !search.is_sampled => {
                    exchanges.remove(history.answered[search.best as usize] as usize);
                }
                _ => return Ok(None),
            }
        };
        if self.is_possible && !self.fits_a_state(&search)? {
            return Ok(None);
        }
        let (outcome, search, _) = self.search(&exchanges, false)?;
        Ok((outcome == Outcome::Exhausted && !search.is_sampled).then_some(exchanges))
    }

    fn cut(&mut self, all: &[Exchange]) -> Result<Option<Vec<Exchange>>> {
        self.steps += STEPS_PER_REQUEST * all.len() as u64;
        let (Outcome::Found, search, _) = self.search(all, true)? else { return Ok(None) };
        (self.is_possible, self.steps) = (self.fits_a_state(&search)?, STEPS);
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
