//! Looks for an order of one group's requests that explains their replies.
//!
//! This is the search of Wing and Gong with Lowe's memo. A node has explained the replies before its *horizon*, and has
//! taken some other requests early. Best first, it follows one witness and backs up only on need. Lowest first, it
//! rules out the alternatives, after which the past can be forgotten. Both work on the same nodes.

use std::collections::BinaryHeap;
use std::hash::BuildHasher;
use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use sparring_model::{Chooser, Direction, Model, Result, State, Step};

use super::history::{History, Index, Rank, Reply, Request};

/// Results are forgotten past this many, so that they stay in the cache.
const RESULTS: usize = 1 << 15;
/// With more requests in flight, it is not worth finding those that commute.
const MOST_COMPARED: usize = 512;
/// The values of an unseen reply that are listed, and else the samples that are tried.
const LISTED: usize = 256;
const SAMPLES: usize = 4;
const NONE: u32 = u32::MAX;

/// Sorted.
pub type Taken = SmallVec<[Index; 4]>;

/// What a node is, in terms that outlast its search.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Seed {
    pub horizon: Rank,
    pub state: State,
    pub early: Taken,
}

#[derive(Clone)]
struct Node {
    horizon: Rank,
    state: u32,
    early: Taken,
    /// The next candidate to try, or [`NONE`] once all have been.
    cursor: u32,
    /// The highest horizon of it and its successors.
    reach: Rank,
    /// The next node with the same key, and the next at the same horizon.
    same_key: u32,
    same_horizon: u32,
    /// How many requests without a reply it has taken since its horizon last rose.
    guesses: u8,
    /// Whether it may still take requests that need no choice.
    is_raw: bool,
    is_root: bool,
}

/// One horizon.
#[derive(Clone)]
struct Level {
    /// Of each channel, the first request that may come before this reply. Those that only read come first in
    /// [`Search::candidates`], from `reads`; then those that may write, from `writes`; then those without a reply.
    reads: u32,
    writes: u32,
    blind: u32,
    end: u32,
}

#[derive(Clone, Copy, Default)]
struct Nodes {
    /// The latest that has not been swept.
    unswept: Option<u32>,
    count: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Found,
    Exhausted,
    OutOfSteps,
    /// More nodes than the limit have this horizon.
    Crowded(Rank),
}

/// What a search may know and do.
pub struct Scope<'a> {
    pub model: &'a dyn Model,
    pub history: &'a mut History,
    /// The replies from this rank on are taken as not yet seen.
    pub visible: Rank,
    /// The horizon to reach. Nodes from there on are not expanded.
    pub goal: Rank,
    /// The most nodes at one horizon.
    pub limit: usize,
}

#[derive(Clone, Default)]
pub struct Search {
    states: IndexSet<State, FxBuildHasher>,
    nodes: Vec<Node>,
    by_key: FxHashMap<u64, u32>,
    by_horizon: Vec<Nodes>,
    /// By score. Nodes that have been swept meanwhile are skipped.
    open: BinaryHeap<(i64, u32)>,
    levels: Vec<Level>,
    candidates: Vec<Index>,
    /// The first requests of the channels at the last level, and how many requests had been sent by then.
    heads: Vec<Index>,
    sent: usize,
    /// The states after a request in a state, in `targets`.
    results: FxHashMap<(u32, Index), (u32, u32)>,
    targets: Vec<u32>,
    /// All nodes below this horizon are closed.
    swept: Rank,
    /// The highest horizon of any node.
    pub best: Rank,
    pub steps: u64,
    /// Whether the values of an unseen reply were only sampled, so that exhaustion proves nothing.
    pub is_sampled: bool,
}

impl Scope<'_> {
    fn request(&self, index: Index) -> &Request {
        &self.history.requests[index as usize]
    }

    fn is_blind(&self, index: Index) -> bool {
        self.request(index).rank >= self.visible
    }

    fn may_write(&self, index: Index) -> bool {
        let request = self.request(index);
        if self.is_blind(index) { request.blind_effect } else { request.effect }.may_write
    }

    /// Whether a node is at least as good without having taken it.
    fn is_spare(&self, index: Index) -> bool {
        self.is_blind(index) && self.request(index).next.is_none()
    }

    /// The first request from `head` on its channel that `node` has not taken, if it was sent in time.
    #[inline]
    fn untaken(&self, head: Index, node: &Node) -> Option<Index> {
        let mut index = head;
        while node.early.binary_search(&index).is_ok() {
            index = self.request(index).next?;
        }
        (index == head || self.request(index).sent < self.history.moment(node.horizon)).then_some(index)
    }

    /// Those of `heads` that may have to come before the reply at `horizon`. The others commute with all of these,
    /// and so can wait.
    fn related(&self, heads: &[Index], horizon: Rank) -> Vec<Index> {
        let (first, moment) = (self.history.answered[horizon as usize], self.history.moment(horizon));
        let chain = |head: Index| {
            std::iter::successors(Some(head), |own| self.request(*own).next)
                .take_while(|own| self.request(*own).sent < moment)
        };
        if heads.len() == 1 || heads.iter().flat_map(|head| chain(*head)).nth(MOST_COMPARED).is_some() {
            return heads.to_vec();
        }
        let conflicts = |one: Index, other: Index| {
            let (cells, others) = (&self.request(one).cells, &self.request(other).cells);
            (self.may_write(one) || self.may_write(other))
                && cells.iter().any(|own| others.iter().any(|cell| own.overlaps(cell)))
        };
        // Each channel's next request that is not related yet, with its head.
        let mut rest: Vec<(Index, Index)> = heads.iter().map(|head| (*head, *head)).collect();
        let (mut members, mut related, mut next) = (vec![first], vec![first], 0);
        rest.retain_mut(|(_, own)| {
            *own != first || chain(first).nth(1).map(|second| *own = second).is_some()
        });
        while let Some(&member) = members.get(next).filter(|_| !rest.is_empty()) {
            next += 1;
            rest.retain_mut(|(head, from)| {
                let Some(last) = chain(*from).filter(|own| conflicts(member, *own)).last() else {
                    return true;
                };
                related.extend((head == from).then_some(*head));
                members.extend(chain(*from).take_while(|own| *own <= last));
                chain(last).nth(1).map(|after| *from = after).is_some()
            });
        }
        related
    }
}

/// A guess is tried once the search has backed up this many replies, and each further one after four times as many.
fn score(horizon: Rank, guesses: u8) -> i64 {
    i64::from(horizon) - 2 * ((1 << (2 * guesses.min(24))) - 1)
}

impl Search {
    pub fn new(seeds: impl IntoIterator<Item = Seed>, scope: &Scope) -> Search {
        let mut search = Search::default();
        for Seed { horizon, state, early } in seeds {
            let state = search.states.insert_full(state).0 as u32;
            let (cursor, same_key, same_horizon) = (0, NONE, NONE);
            let mut node = Node {
                horizon,
                state,
                early,
                cursor,
                reach: 0,
                same_key,
                same_horizon,
                guesses: 0,
                is_raw: true,
                is_root: true,
            };
            Search::skip_early(&mut node, scope);
            search.insert(node, scope);
        }
        search
    }

    /// About the memory that it takes, in nodes.
    pub fn weight(&self) -> usize {
        self.nodes.len() + 3 * self.states.len() + self.candidates.len() / 16
    }

    /// The nodes from which a search finds every order that explains the first `visible` replies or more, where that
    /// is at least [`Search::best`]. Where later replies have ruled a step out, these lie before it.
    pub fn seeds(&self, history: &History, visible: Rank) -> Vec<Seed> {
        let earliest = (visible..history.len()).map(|rank| history.at(rank).sent).min();
        let disputed = earliest
            .map(|sent| history.replies_before(sent))
            .filter(|first| (*first as usize) < self.levels.len());
        let is_seed = |node: &&Node| match disputed {
            Some(first) if node.horizon >= first => node.is_root,
            Some(first) => node.cursor != NONE || node.reach >= first,
            None => node.cursor != NONE,
        };
        let seed = |node: &Node| Seed {
            horizon: node.horizon,
            state: self.states[node.state as usize].clone(),
            early: node.early.clone(),
        };
        self.nodes.iter().filter(is_seed).map(seed).collect()
    }

    pub fn states(&self) -> impl Iterator<Item = &State> {
        self.states.iter()
    }

    /// The states of the nodes that have come furthest, the latest first.
    pub fn foremost(&self) -> impl Iterator<Item = &State> {
        self.nodes
            .iter()
            .rev()
            .filter(|node| node.horizon == self.best)
            .map(|node| &self.states[node.state as usize])
    }

    /// `change` must keep different states different.
    pub fn change_states(&mut self, change: impl FnMut(State) -> State) {
        self.states = self.states.drain(..).map(change).collect();
    }

    /// Best first, until a node has reached the goal.
    pub fn find(&mut self, scope: &mut Scope, until_step: u64) -> Result<Outcome> {
        while let Some(&(old, at)) = self.open.peek() {
            let node = &self.nodes[at as usize];
            if node.cursor != NONE && node.horizon >= scope.goal {
                return Ok(Outcome::Found);
            } else if self.steps >= until_step {
                return Ok(Outcome::OutOfSteps);
            }
            let is_guessing = node.cursor != NONE && !node.is_raw && {
                let level = &self.levels[node.horizon as usize];
                level.reads + node.cursor >= level.blind && level.blind < level.end
            };
            let new = score(node.horizon, node.guesses.saturating_add(is_guessing.into()));
            if node.cursor == NONE || new != old {
                let again = (node.cursor != NONE).then_some((new, at));
                self.open.pop();
                self.open.extend(again);
            } else if let Some(crowded) = self.step(at, scope)? {
                return Ok(Outcome::Crowded(crowded));
            }
        }
        Ok(Outcome::Exhausted)
    }

    /// Lowest first, until all nodes below the goal are closed.
    pub fn sweep(&mut self, scope: &mut Scope, until_step: u64) -> Result<Outcome> {
        while self.swept < scope.goal.min(self.best + 1) && !self.nodes.is_empty() {
            let Some(at) = self.by_horizon[self.swept as usize].unswept else {
                self.swept += 1;
                continue;
            };
            let node = &self.nodes[at as usize];
            if node.cursor == NONE {
                self.by_horizon[self.swept as usize].unswept =
                    Some(node.same_horizon).filter(|own| *own != NONE);
            } else if self.steps >= until_step {
                return Ok(Outcome::OutOfSteps);
            } else if let Some(crowded) = self.step(at, scope)? {
                return Ok(Outcome::Crowded(crowded));
            }
        }
        Ok(Outcome::Found)
    }

    /// Tries the next candidate of a node below the goal. Gives a horizon that has too many nodes.
    fn step(&mut self, at: u32, scope: &mut Scope) -> Result<Option<Rank>> {
        self.steps += 1;
        if self.results.len() > RESULTS {
            self.results.clear();
            self.targets.clear();
        }
        let from = at as usize;
        if std::mem::take(&mut self.nodes[from].is_raw) {
            let mut next = self.nodes[from].clone();
            if self.take_reads(&mut next, scope)? {
                self.nodes[from].cursor = NONE;
                return Ok(self.follow(from, next, scope));
            }
            return Ok(None);
        }
        let node = &mut self.nodes[from];
        let level = &self.levels[node.horizon as usize];
        let Some(&head) = self.candidates[..level.end as usize].get((level.reads + node.cursor) as usize)
        else {
            node.cursor = NONE;
            return Ok(None);
        };
        node.cursor += 1;
        // A read that fits has been taken already.
        let Some(index) =
            scope.untaken(head, node).filter(|own| scope.may_write(*own) || scope.is_blind(*own))
        else {
            return Ok(None);
        };
        let (state, mut crowded) = (node.state, None);
        for target in self.results_of(state, index, scope)? {
            let target = self.targets[target];
            if target == state && scope.is_spare(index) {
                continue;
            }
            let mut next = Node { state: target, ..self.nodes[from].clone() };
            next.guesses = next.guesses.saturating_add(scope.is_blind(index).into());
            Search::take(&mut next, index, scope);
            self.take_reads(&mut next, scope)?;
            crowded = crowded.or(self.follow(from, next, scope));
        }
        Ok(crowded)
    }

    fn follow(&mut self, from: usize, next: Node, scope: &Scope) -> Option<Rank> {
        let (horizon, reach) = (next.horizon, &mut self.nodes[from].reach);
        *reach = horizon.max(*reach);
        self.insert(Node { cursor: 0, is_raw: horizon >= scope.goal, is_root: false, ..next }, scope);
        (self.by_horizon[horizon as usize].count as usize > scope.limit).then_some(horizon)
    }

    fn take(node: &mut Node, index: Index, scope: &Scope) {
        if scope.request(index).rank == node.horizon {
            (node.horizon, node.guesses) = (node.horizon + 1, 0);
            Search::skip_early(node, scope);
        } else {
            node.early.insert(node.early.partition_point(|own| *own < index), index);
        }
    }

    fn skip_early(node: &mut Node, scope: &Scope) {
        while node.horizon < scope.visible
            && let Ok(at) = node.early.binary_search(&scope.history.answered[node.horizon as usize])
        {
            node.early.remove(at);
            node.horizon += 1;
        }
    }

    /// A request that can only read loses nothing by being taken as soon as its reply fits. True if one is.
    fn take_reads(&mut self, node: &mut Node, scope: &mut Scope) -> Result<bool> {
        let mut has_taken = false;
        'levels: while node.horizon < scope.goal {
            let (horizon, level) = (node.horizon, self.level(node.horizon, scope));
            for at in level.reads..level.blind {
                let head = self.candidates[at as usize];
                // A head that may write is only of interest here for the requests behind it.
                if at >= level.writes && scope.request(head).next.is_none() {
                    continue;
                }
                while let Some(index) = scope.untaken(head, node)
                    && !scope.is_blind(index)
                    && !scope.may_write(index)
                    && !self.results_of(node.state, index, scope)?.is_empty()
                {
                    has_taken = true;
                    Search::take(node, index, scope);
                    if node.horizon != horizon {
                        continue 'levels;
                    }
                }
            }
            break;
        }
        Ok(has_taken)
    }

    /// Unless a node that is at least as good is known.
    fn insert(&mut self, node: Node, scope: &Scope) {
        let fixed = || node.early.iter().filter(|own| !scope.is_spare(**own));
        let mix = |key: u64, own: &Index| {
            (key.rotate_left(23) ^ u64::from(*own)).wrapping_mul(0x9E37_79B9_7F4A_7C15)
        };
        let key = fixed().fold(FxBuildHasher.hash_one((node.horizon, node.state)), mix);
        let first = self.by_key.entry(key).or_insert(NONE);
        let mut known = std::iter::successors(self.nodes.get(*first as usize), |own| {
            self.nodes.get(own.same_key as usize)
        });
        let is_as_good = |own: &Node| {
            (own.horizon, own.state) == (node.horizon, node.state)
                && (own.early == node.early
                    || own.early.iter().all(|index| node.early.binary_search(index).is_ok())
                        && fixed().all(|index| own.early.binary_search(index).is_ok()))
        };
        if known.any(is_as_good) {
            return;
        }
        let (at, horizon) = (self.nodes.len() as u32, node.horizon);
        if horizon as usize >= self.by_horizon.len() {
            self.by_horizon.resize(horizon as usize + 1, Nodes::default());
        }
        let nodes = &mut self.by_horizon[horizon as usize];
        nodes.count += 1;
        let (same_key, same_horizon) =
            (std::mem::replace(first, at), nodes.unswept.replace(at).unwrap_or(NONE));
        self.open.push((score(horizon, node.guesses), at));
        self.nodes.push(Node { reach: horizon, same_key, same_horizon, ..node });
        self.best = self.best.max(horizon);
    }

    fn level(&mut self, horizon: Rank, scope: &Scope) -> Level {
        for rank in self.levels.len() as Rank..=horizon {
            let (moment, history) = (scope.history.moment(rank), &*scope.history);
            if let Some(before) = rank.checked_sub(1) {
                self.heads.retain(|own| *own != history.answered[before as usize]);
                self.heads.extend(history.at(before).next.filter(|next| (*next as usize) < self.sent));
            }
            while let Some(request) = history.requests.get(self.sent).filter(|own| own.sent < moment) {
                let is_head = request.previous.is_none_or(|previous| scope.request(previous).rank < rank);
                self.heads.extend(is_head.then_some(self.sent as Index));
                self.sent += 1;
            }
            let mut related = scope.related(&self.heads, rank);
            related.retain(|own| scope.may_write(*own) || !scope.is_spare(*own));
            let kind = |own: Index| if scope.is_blind(own) { 2 } else { u32::from(scope.may_write(own)) };
            // Of the requests that never get a reply, the latest is the likeliest.
            related
                .sort_unstable_by_key(|own| (kind(*own), scope.request(*own).rank, std::cmp::Reverse(*own)));
            let reads = self.candidates.len() as u32;
            let [writes, blind, end] =
                [1, 2, 3].map(|own| reads + related.partition_point(|index| kind(*index) < own) as u32);
            self.candidates.extend(related);
            self.levels.push(Level { reads, writes, blind, end });
        }
        self.levels[horizon as usize].clone()
    }

    /// Where `targets` has the states after a request and its reply.
    #[inline]
    fn results_of(&mut self, state: u32, index: Index, scope: &mut Scope) -> Result<Range<usize>> {
        let (start, end) = match self.results.get(&(state, index)) {
            Some(known) => *known,
            None => self.evaluate(state, index, scope)?,
        };
        Ok(start as usize..end as usize)
    }

    fn evaluate(&mut self, state: u32, index: Index, scope: &mut Scope) -> Result<(u32, u32)> {
        let (model, is_blind, may_write) = (scope.model, scope.is_blind(index), scope.may_write(index));
        let request = &mut scope.history.requests[index as usize];
        let (mut begun, mut steps) = (Vec::new(), Vec::<Step>::new());
        model.after(&self.states[state as usize], &request.input, &mut begun)?;
        for Step { target, .. } in &begun {
            match &request.reply {
                Reply::Given(_, meanings) if !is_blind => {
                    meanings.iter().try_for_each(|reply| model.after(target, reply, &mut steps))?
                }
                _ => {
                    let (listed, mut offers) =
                        (if request.blind_effect.keeps_choice { LISTED } else { 1 }, Vec::new());
                    let unlisted = model.offers(
                        target,
                        Direction::Output,
                        &mut Chooser::new(0, listed, SAMPLES),
                        &mut offers,
                    )?;
                    self.is_sampled |=
                        !unlisted.is_empty() && (request.blind_effect.keeps_choice || offers.is_empty());
                    steps.extend(offers.into_iter().map(|offer| offer.step));
                }
            }
        }
        let start = self.targets.len();
        for Step { target, completes, .. } in steps {
            let is_telling = !is_blind && request.effect.transition.is_none();
            request.taken.extend(completes.filter(|id| is_telling && !request.taken.contains(id)));
            let target = if may_write { self.states.insert_full(target).0 as u32 } else { state };
            if !self.targets[start..].contains(&target) {
                self.targets.push(target);
            }
        }
        Ok(*self.results.entry((state, index)).or_insert((start as u32, self.targets.len() as u32)))
    }
}
