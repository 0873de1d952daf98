//! Requests that bear on each other, with the cells that they touch and the orders that are still possible.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};
use sparring_model::model::Cell;
use sparring_model::{Model, Result, State};

use super::cells::{Cells, Parts};
use super::history::{History, Index, Moment, Rank, Reply};
use super::scope::Scope;
use super::search::{Outcome, Search, Seed};
use crate::coverage::Coverage;

/// The steps of one search for the first reply that cannot be explained.
const PROBE_STEPS: u64 = 150_000;
/// The steps after which a rival search gives up.
const RIVAL_STEPS: u64 = 100_000;
/// Until a group has this many replies, it first sheds what it would have to settle, in the hope of a witness.
const MAX_SHED: Rank = 200_000;

#[derive(Clone, Default)]
pub struct Group {
    pub cells: Vec<Cell>,
    pub history: History,
    pub search: Search,
    /// The replies at which it is next swept, and next searched with its pending requests.
    pub next_sweep: Rank,
    pub next_probe: Rank,
    /// The replies that coverage has been told of.
    credited: Rank,
    /// Whether its search has had to begin again, and so may not shed.
    pub is_thorough: bool,
    /// Its pending requests that may write.
    pub writers: usize,
}

/// What every search is given.
#[derive(Clone, Copy)]
pub struct Rules<'m> {
    pub model: &'m dyn Model,
    pub limit: usize,
}

/// The first reply that no order explains.
#[derive(Clone, Copy, Debug)]
pub struct Wrong {
    pub rank: Rank,
    /// False if it is only proved that no order explains it and the later ones.
    pub is_exact: bool,
}

impl<'m> Rules<'m> {
    pub fn scope<'a>(self, history: &'a mut History, visible: Rank, goal: Rank) -> Scope<'a>
    where
        'm: 'a,
    {
        Scope { model: self.model, history, visible, goal, limit: self.limit }
    }
}

impl Group {
    pub fn new(
        cells: Vec<Cell>,
        mut history: History,
        seeds: impl IntoIterator<Item = Seed>,
        rules: Rules,
    ) -> Group {
        let (visible, pending) = (history.len(), history.requests.len() as Rank);
        let search = Search::new(seeds, &rules.scope(&mut history, visible, 0));
        let is_writing = |own: &&super::history::Request| {
            matches!(own.reply, Reply::Pending) && own.blind_effect.may_write
        };
        let writers = history.requests.iter().filter(is_writing).count();
        Group {
            cells,
            history,
            search,
            next_sweep: visible + pending.max(1),
            next_probe: 0,
            credited: 0,
            is_thorough: false,
            writers,
        }
    }

    /// Searches as far as no pending request can matter: for a witness, or with `sweeps` for all.
    pub fn advance(&mut self, sweeps: bool, steps: u64, rules: Rules) -> Result<Outcome> {
        let (visible, goal, until) =
            (self.history.len(), self.history.decidable(), self.search.steps.saturating_add(steps));
        let scope = &mut rules.scope(&mut self.history, visible, goal);
        if sweeps { self.search.sweep(scope, until) } else { self.search.find(scope, until) }
    }

    /// Runs the [`Search::rival`] of its search for `steps`. If that finds a witness, it takes over.
    pub fn compete(&mut self, rival: &mut Option<Search>, steps: u64, rules: Rules) -> Result<()> {
        let (visible, goal) = (self.history.len(), self.history.decidable());
        let scope = &mut rules.scope(&mut self.history, visible, goal);
        let search = rival.get_or_insert_with(|| self.search.rival(scope));
        if search.steps < RIVAL_STEPS && search.find(scope, search.steps + steps)? == Outcome::Found {
            self.search = rival.take().unwrap_or_default();
        }
        Ok(())
    }

    /// Whether its search may give up being complete for now.
    pub fn may_shed(&self) -> bool {
        !self.is_thorough && self.history.len() < MAX_SHED
    }

    /// Whether a reply is settled for good.
    pub fn would_forget(&self) -> bool {
        self.search.seed_horizons(&self.history, self.search.best).all(|horizon| horizon > 0)
    }

    pub fn shed(&mut self, rules: Rules) {
        let visible = self.history.len();
        self.search.shed(&rules.scope(&mut self.history, visible, 0));
    }

    /// Begins again where its search was last complete. False if it is.
    pub fn restore(&mut self, rules: Rules) -> bool {
        let (Some(seeds), visible) = (self.search.reserve.take(), self.history.len()) else { return false };
        (self.search, self.is_thorough) =
            (Search::new(seeds, &rules.scope(&mut self.history, visible, 0)), true);
        true
    }

    /// Whether some order explains the first `visible` replies, whatever the other requests turn out to do.
    /// The search is thrown away, since later replies may rule out its guesses.
    pub fn probe(&mut self, visible: Rank, steps: u64, rules: Rules) -> Result<(Outcome, Search)> {
        let seeds = self.search.seeds(&self.history, visible);
        let scope = &mut rules.scope(&mut self.history, visible, visible);
        let mut search = Search::new(seeds, scope);
        search.effects.is_sampled = self.search.effects.is_sampled;
        Ok((search.find(scope, steps)?, search))
    }

    /// No order explains the first `failing` replies. Finds the fewest of which that holds.
    pub fn first_wrong(&mut self, failing: Rank, rules: Rules) -> Result<Wrong> {
        let (mut passing, mut failing, mut is_exact, mut stride) = (self.search.best, failing, true, 1);
        while passing + 1 < failing {
            let visible = (passing + stride).min(passing + (failing - passing) / 2).max(passing + 1);
            match self.probe(visible, PROBE_STEPS, rules)? {
                (Outcome::Found, _) => (passing, stride) = (visible, 2 * stride),
                (outcome, search) => {
                    (failing, is_exact) = (visible, outcome == Outcome::Exhausted && search.is_complete())
                }
            }
        }
        Ok(Wrong { rank: failing - 1, is_exact })
    }

    /// Credits the replies that are explained, and that only one transition can give.
    pub fn credit(&mut self, coverage: &mut Coverage) {
        let explained = self.credited..self.search.best.max(self.credited);
        self.credited = explained.end;
        if coverage.total() > 0 {
            explained
                .filter_map(|rank| self.history.at(rank).effect.transition)
                .for_each(|id| coverage.credit(id));
        }
    }

    /// `groups` as one that also has `cells`, without what is settled. `None` if it would begin with more than the
    /// limit of orders.
    pub fn join(
        groups: Vec<Group>,
        mut cells: Vec<Cell>,
        all: &Cells,
        coverage: &mut Coverage,
        rules: Rules,
    ) -> Option<Group> {
        let seeds: Vec<Vec<Seed>> =
            groups.iter().map(|own| own.search.seeds(&own.history, own.search.best)).collect();
        let is_alone = groups.len() == 1 && cells.is_empty();
        let product = seeds.iter().try_fold(1usize, |product, own| product.checked_mul(own.len()));
        product.filter(|product| is_alone || *product <= rules.limit)?;
        let (mut histories, mut parts) = (Vec::new(), Vec::new());
        for (mut group, seeds) in groups.into_iter().zip(seeds) {
            group.credit(coverage);
            let settled = seeds.iter().map(|seed| seed.horizon).min().unwrap_or(0);
            // Every order has been tried for these.
            for rank in 0..if coverage.total() > 0 { settled } else { 0 } {
                match group.history.at(rank).taken[..] {
                    [only] => coverage.credit(only),
                    ref several => several.iter().for_each(|id| coverage.suspect(*id)),
                }
            }
            parts.push((group.cells, seeds, group.history.answered[settled as usize..].to_vec(), settled));
            histories.push((group.history, settled));
        }
        let (history, moved) = History::join(histories);
        let renumbered = |part: usize, taken: &[Index]| {
            taken.iter().filter_map(|own| moved[part][*own as usize]).collect::<Vec<_>>()
        };
        if is_alone && let Some((cells, seeds, _, settled)) = parts.pop() {
            let seed = |own: Seed| Seed {
                horizon: own.horizon - settled,
                early: renumbered(0, &own.early).into(),
                ..own
            };
            return Some(Group::new(cells, history, seeds.into_iter().map(seed), rules));
        }
        // Each is a state, and all the requests that it has taken.
        let mut products = vec![(all.with(&cells), Vec::new())];
        for (part, (own_cells, seeds, answered, settled)) in parts.into_iter().enumerate() {
            let extended = |(state, taken): &(Parts, Vec<Index>), seed: &Seed| {
                let mut state = state.clone();
                state.copy(&own_cells, &seed.state);
                let explained = &answered[..(seed.horizon - settled) as usize];
                (state, [taken.clone(), renumbered(part, explained), renumbered(part, &seed.early)].concat())
            };
            products = products.iter().flat_map(|own| seeds.iter().map(|seed| extended(own, seed))).collect();
            cells.extend(own_cells);
        }
        let wholes: FxHashSet<Cell> =
            cells.iter().filter(|own| matches!(own, Cell::Variable(_))).cloned().collect();
        cells.retain(
            |cell| !matches!(cell, Cell::Entry(variable, _) if wholes.contains(&Cell::Variable(*variable))),
        );
        let seeds = products.into_iter().map(|(state, mut taken)| {
            taken.sort_unstable();
            Seed { horizon: 0, state: state.into_state(), early: taken.into() }
        });
        Some(Group::new(cells, history, seeds, rules))
    }

    /// For a group that has just been joined: takes out each cell that no request touches and whose value says
    /// nothing of the rest, and gives it with the states that hold its possible values.
    pub fn split(&mut self, all: &Cells, rules: Rules) -> Vec<(Cell, Vec<State>)> {
        let touched: FxHashSet<&Cell> = self.history.requests.iter().flat_map(|own| &own.cells).collect();
        let variables: FxHashSet<Option<usize>> = touched.iter().map(|own| own.variable()).collect();
        let is_idle = |cell: &Cell| match cell {
            Cell::Entry(..) => !touched.contains(cell),
            whole => !variables.contains(&whole.variable()),
        };
        let (idle, mut kept): (Vec<Cell>, Vec<Cell>) = self.cells.iter().cloned().partition(is_idle);
        if idle.is_empty() {
            return Vec::new();
        }
        let mut seeds: IndexSet<Seed, FxBuildHasher> =
            self.search.seeds(&self.history, self.search.best).into_iter().collect();
        let mut free = Vec::new();
        for cell in idle {
            let value = |seed: &Seed| cell.value(seed.state.location, seed.state.variables.values());
            let values: IndexSet<_, FxBuildHasher> = seeds.iter().map(value).collect();
            let without = |seed: &Seed| {
                let mut parts = Parts::of(&seed.state);
                all.clear(&mut parts, &cell);
                Seed { state: parts.into_state(), ..seed.clone() }
            };
            let rest: IndexSet<Seed, FxBuildHasher> = seeds.iter().map(without).collect();
            if rest.len() * values.len() != seeds.len() {
                kept.push(cell);
                continue;
            }
            let alone = |value| {
                let mut parts = all.with([]);
                parts.set(&cell, value);
                parts.into_state()
            };
            let states = values.into_iter().map(alone).collect();
            free.push((cell, states));
            seeds = rest;
        }
        *self = Group::new(kept, std::mem::take(&mut self.history), seeds, rules);
        free
    }

    /// When the reply of this rank came, or else the last one.
    pub fn moment_near(&self, rank: Rank) -> Moment {
        self.history.len().checked_sub(1).map_or(0, |last| self.history.moment(rank.min(last)))
    }

    /// How many requests were in flight as the reply of this rank came.
    pub fn in_flight_at(&self, rank: Rank) -> (Moment, usize) {
        let rank = rank.min(self.history.len().saturating_sub(1));
        let moment = self.moment_near(rank);
        (moment, self.history.requests.iter().filter(|own| own.sent < moment && own.rank >= rank).count())
    }
}
