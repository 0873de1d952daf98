//! Looks for an order of one group's requests that explains their replies.
//!
//! This is the search of Wing and Gong with Lowe's memo. A node has explained the replies before its *horizon*, and has
//! taken some other requests early. Best first, it follows one witness and backs up only on need. Lowest first, it
//! rules out the alternatives, after which the past can be forgotten. Both work on the same nodes.

use std::collections::BinaryHeap;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;
use sparring_model::{Result, State};

use super::effects::Effects;
use super::history::{History, Index, Rank, Reply, Request};
use super::scope::Scope;

/// A step that is put off is tried once the search has backed up this many replies.
const PUT_OFF: i64 = 64;
/// After shedding, a search can back up this many replies.
const KEPT: Rank = 256;
/// A rival begins at least this many replies back.
const RIVAL_BACK: Rank = 48;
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
    /// Of all the requests that it has taken, in any order. It only guides the search.
    fingerprint: u64,
    pass: Pass,
}

/// Where requests mostly commute, a step to requests that were taken in another order before is put off.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    First,
    HasPutOff,
    Second,
}

fn fingerprint(index: &Index) -> u64 {
    let mixed = (u64::from(*index) + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (mixed ^ mixed >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9)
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

#[derive(Clone, Default)]
pub struct Search {
    pub effects: Effects,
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
    /// The fingerprints that steps have led to; how often a step led to one again, and how often to a known node then.
    fingerprints: FxHashSet<u64>,
    repeats: (u64, u64),
    /// After [`Search::shed`]: where a complete search would begin.
    pub reserve: Option<Vec<Seed>>,
    /// Whether it tries requests in the order of their calls, and not that of their replies.
    prefers_calls: bool,
    /// All nodes below this horizon are closed.
    swept: Rank,
    /// The highest horizon of any node.
    pub best: Rank,
    pub steps: u64,
}

/// A guess is tried once the search has backed up this many replies, and each further one after four times as many.
fn score(horizon: Rank, guesses: u8) -> i64 {
    i64::from(horizon) - 2 * ((1 << (2 * guesses.min(24))) - 1)
}

impl Search {
    pub fn new(seeds: impl IntoIterator<Item = Seed>, scope: &Scope) -> Search {
        let mut search = Search::default();
        seeds.into_iter().for_each(|seed| search.plant(seed, 0, scope));
        search
    }

    fn plant(&mut self, Seed { horizon, state, early }: Seed, fingerprint: u64, scope: &Scope) {
        let state = self.effects.states.insert_full(state).0 as u32;
        let (cursor, reach, same_key, same_horizon, guesses, pass) = (0, 0, NONE, NONE, 0, Pass::First);
        let fingerprint =
            if fingerprint == 0 { FxBuildHasher.hash_one((horizon, &early)) } else { fingerprint };
        let mut node = Node {
            horizon,
            state,
            early,
            cursor,
            reach,
            same_key,
            same_horizon,
            guesses,
            is_raw: true,
            is_root: true,
            fingerprint,
            pass,
        };
        Search::skip_early(&mut node, scope);
        self.insert(node, scope);
    }

    /// Frees all but the latest nodes, without ruling the others out. Finding a witness still proves that there is one,
    /// and nothing else proves anything until the search has begun again from its reserve.
    pub fn shed(&mut self, scope: &Scope) {
        let reserve = self.roots();
        let recent = self
            .nodes
            .iter()
            .filter(|own| own.cursor != NONE && own.horizon + KEPT >= self.best && own.pass != Pass::Second);
        let recent: Vec<(Seed, u64)> = recent.map(|own| (self.seed(own), own.fingerprint)).collect();
        let Search { levels, candidates, heads, sent, steps, repeats, prefers_calls, .. } =
            std::mem::take(self);
        *self = Search {
            levels,
            candidates,
            heads,
            sent,
            steps,
            repeats,
            prefers_calls,
            reserve: Some(reserve),
            ..Search::default()
        };
        recent.into_iter().for_each(|(seed, fingerprint)| self.plant(seed, fingerprint, scope));
    }

    /// A search that begins a little before this one's foremost nodes and prefers the other order. Logs on which one
    /// order is stuck are often easy for the other. Like one that has shed, it proves nothing but a witness.
    pub fn rival(&self, scope: &Scope) -> Search {
        let is_near = |own: &Node| (own.horizon + RIVAL_BACK..=own.horizon + KEPT).contains(&self.best);
        let seeds = self.nodes.iter().filter(|own| {
            own.is_root && own.horizon + KEPT >= self.best || own.cursor != NONE && is_near(own)
        });
        let mut rival = Search::new(seeds.map(|own| self.seed(own)), scope);
        (rival.prefers_calls, rival.reserve) = (!self.prefers_calls, Some(self.roots()));
        rival
    }

    /// Where a complete search begins.
    fn roots(&self) -> Vec<Seed> {
        let roots = || self.nodes.iter().filter(|own| own.is_root).map(|own| self.seed(own)).collect();
        self.reserve.clone().unwrap_or_else(roots)
    }

    /// Whether different orders of the same requests have mostly led to the same state.
    pub fn commutes(&self) -> bool {
        self.repeats.0 >= 64 && 16 * self.repeats.1 >= 15 * self.repeats.0
    }

    fn seed(&self, node: &Node) -> Seed {
        Seed {
            horizon: node.horizon,
            state: self.effects.states[node.state as usize].clone(),
            early: node.early.clone(),
        }
    }

    /// Whether exhausting it proves that there is no witness.
    pub fn is_complete(&self) -> bool {
        !self.effects.is_sampled && self.reserve.is_none()
    }

    /// About the memory that it takes, in nodes.
    pub fn weight(&self) -> usize {
        self.nodes.len() + 3 * self.effects.states.len()
    }

    /// The nodes from which a search finds every order that explains the first `visible` replies or more, where that
    /// is at least [`Search::best`]. Where later replies have ruled a step out, these lie before it.
    pub fn seeds(&self, history: &History, visible: Rank) -> Vec<Seed> {
        self.seed_nodes(history, visible).map(|own| self.seed(own)).collect()
    }

    pub fn seed_horizons(&self, history: &History, visible: Rank) -> impl Iterator<Item = Rank> {
        self.seed_nodes(history, visible).map(|own| own.horizon)
    }

    fn seed_nodes(&self, history: &History, visible: Rank) -> impl Iterator<Item = &Node> + use<'_> {
        let earliest = (visible..history.len()).map(|rank| history.at(rank).sent).min();
        let disputed = earliest
            .map(|sent| history.replies_before(sent))
            .filter(|first| (*first as usize) < self.levels.len());
        let is_seed = move |node: &&Node| match disputed {
            Some(first) if node.horizon >= first => node.is_root,
            Some(first) => node.cursor != NONE || node.reach >= first,
            None => node.cursor != NONE,
        };
        self.nodes.iter().filter(is_seed)
    }

    /// The lowest at which a node has `state`.
    pub fn first_horizon(&self, state: &State) -> Option<Rank> {
        let state = self.effects.states.get_index_of(state)? as u32;
        self.nodes.iter().filter(|own| own.state == state).map(|own| own.horizon).min()
    }

    /// The states of the nodes that have come furthest, the latest first.
    pub fn foremost(&self) -> impl Iterator<Item = &State> {
        self.nodes
            .iter()
            .rev()
            .filter(|node| node.horizon == self.best)
            .map(|node| &self.effects.states[node.state as usize])
    }

    /// `change` must keep different states different.
    pub fn change_states(&mut self, mut change: impl FnMut(State) -> State) {
        self.effects.states = self.effects.states.drain(..).map(&mut change).collect();
        self.reserve.iter_mut().flatten().for_each(|seed| seed.state = change(seed.state.clone()));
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
            let new = score(node.horizon, node.guesses.saturating_add(is_guessing.into()))
                - PUT_OFF * i64::from(node.pass == Pass::Second);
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
        self.effects.trim();
        let (from, commutes) = (at as usize, self.commutes());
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
        let rest = &self.candidates[(level.reads + node.cursor) as usize..level.end as usize];
        // A read that fits has been taken already.
        let untaken = |head: &Index| {
            scope
                .untaken(*head, &node.early, node.horizon)
                .filter(|own| scope.may_write(*own) || scope.is_blind(*own))
        };
        let Some((skipped, index)) =
            rest.iter().enumerate().find_map(|(at, head)| Some((at as u32, untaken(head)?)))
        else {
            (node.cursor, node.pass) =
                if node.pass == Pass::HasPutOff { (0, Pass::Second) } else { (NONE, node.pass) };
            return Ok(None);
        };
        // The guesses wait for their turn.
        if level.reads + node.cursor < level.blind && level.reads + node.cursor + skipped >= level.blind {
            node.cursor = level.blind - level.reads;
            return Ok(None);
        }
        node.cursor += skipped + 1;
        let print = node.fingerprint ^ fingerprint(&index);
        let is_repeat = self.fingerprints.contains(&print);
        if is_repeat && commutes && node.pass != Pass::Second && node.horizon > self.swept {
            node.pass = Pass::HasPutOff;
            return Ok(None);
        }
        let (state, mut crowded) = (node.state, None);
        for target in self.effects.results_of(state, index, scope)? {
            let target = self.effects.targets[target];
            if target == state && scope.is_spare(index) {
                continue;
            }
            let mut next = Node { state: target, ..self.nodes[from].clone() };
            next.guesses = next.guesses.saturating_add(scope.is_blind(index).into());
            Search::take(&mut next, index, scope);
            self.take_reads(&mut next, scope)?;
            let known = self.nodes.len();
            crowded = crowded.or(self.follow(from, next, scope));
            if is_repeat {
                self.repeats = (self.repeats.0 + 1, self.repeats.1 + u64::from(self.nodes.len() == known));
            } else if known >= 32 {
                self.fingerprints.insert(print);
            }
        }
        Ok(crowded)
    }

    fn follow(&mut self, from: usize, next: Node, scope: &Scope) -> Option<Rank> {
        let (horizon, reach) = (next.horizon, &mut self.nodes[from].reach);
        *reach = horizon.max(*reach);
        self.insert(
            Node { cursor: 0, is_raw: horizon >= scope.goal, is_root: false, pass: Pass::First, ..next },
            scope,
        );
        (self.by_horizon[horizon as usize].count as usize > scope.limit).then_some(horizon)
    }

    fn take(node: &mut Node, index: Index, scope: &Scope) {
        node.fingerprint ^= fingerprint(&index);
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
                while let Some(index) = scope.untaken(head, &node.early, node.horizon)
                    && !scope.is_blind(index)
                    && !scope.may_write(index)
                    && self.effects.fits(node.state, index, scope)?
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
            let likely = |own: Index| match scope.request(own) {
                Request { reply: Reply::Given(..), sent, .. } if self.prefers_calls => *sent,
                Request { reply: Reply::Given(at, _), .. } => *at,
                _ => u64::MAX,
            };
            // Of the requests that never get a reply, the latest is the likeliest.
            related.sort_unstable_by_key(|own| (kind(*own), likely(*own), std::cmp::Reverse(*own)));
            let reads = self.candidates.len() as u32;
            let [writes, blind, end] =
                [1, 2, 3].map(|own| reads + related.partition_point(|index| kind(*index) < own) as u32);
            self.candidates.extend(related);
            self.levels.push(Level { reads, writes, blind, end });
        }
        self.levels[horizon as usize].clone()
    }
}
