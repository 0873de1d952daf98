//! Small complete suites by convergence, after the SPYH-method (Soucha and Bogdanov 2018).
//!
//! A transition is verified once its end and its target, each followed by every word of up to K inputs, are
//! separated from the state cover and from the earlier words on both paths. Tests may then go through it, so one
//! test serves many transitions. Which separators to use is searched for, by what they cost here and now.

use std::rc::Rc;

use rand::{Rng, SeedableRng};
use rustc_hash::FxHashMap;
use sparring_model::Random;

use super::evidence::Evidence;
use super::separators::{Pairs, separates, strong_words};
use super::{Fsm, Word};
use crate::graph::UNREACHED;

/// Further tries with other weights stop once they have together written this many inputs.
const EFFORT: usize = 700_000;
const MOST_TRIES: usize = 400;

/// A way to begin identifying a state.
struct Opening {
    word: Word,
    /// The states that it separates, each with the prefix that does.
    separated: Vec<(u32, usize)>,
    /// The estimated cost of separating the rest.
    rest: f64,
}

/// What all tries share.
struct Catalogue<'a> {
    fsm: &'a Fsm,
    pairs: &'a Pairs<'a>,
    /// By state: its distance from the start, and about what a further test costs after one that ends there.
    depths: Vec<u32>,
    restart: Vec<f64>,
    options: FxHashMap<(u32, Vec<u32>), Rc<Vec<Opening>>>,
}

impl Catalogue<'_> {
    fn cost(&self, state: u32, word: &[u32]) -> f64 {
        word.len() as f64
            + self.restart[self.fsm.end(state, word) as usize]
            + self.restart[state as usize].min(f64::from(self.depths[state as usize])) / 2.0
    }

    /// The cheapest first. With `looks_ahead`, each has the cost of its own best continuation.
    fn options(&mut self, state: u32, others: &[u32], looks_ahead: bool) -> Rc<Vec<Opening>> {
        if let Some(known) = self.options.get(&(state, others.to_vec())) {
            return known.clone();
        }
        let mut options: Vec<Opening> = Vec::new();
        for word in strong_words(self.fsm, self.pairs, state, others).into_iter().rev() {
            let separated: Vec<(u32, usize)> = others
                .iter()
                .filter_map(|other| Some((*other, separates(self.fsm, state, *other, &word)?)))
                .collect();
            let left: Vec<u32> = others
                .iter()
                .copied()
                .filter(|other| separated.iter().all(|(own, _)| own != other))
                .collect();
            let rest = match left.len() {
                0 => 0.0,
                _ if looks_ahead && options.len() < 12 || options.is_empty() => {
                    let next = self.options(state, &left, false);
                    self.cost(state, &next[0].word) + next[0].rest
                }
                _ => continue,
            };
            options.push(Opening { word, separated, rest });
        }
        options.sort_by(|a, b| {
            (self.cost(state, &a.word) + a.rest).total_cmp(&(self.cost(state, &b.word) + b.rest))
        });
        self.options.entry((state, others.to_vec())).or_insert(options.into()).clone()
    }
}

/// A class that a word reaches from the class of a state.
type Place = (u32, Word);
/// The cost of getting into a class, the state to start from if not a reset, and the way.
type Approach = Rc<(usize, Option<u32>, Word)>;

#[derive(Clone, Copy)]
struct Weights {
    /// What a missing trace at another state counts, since later transitions will use it too.
    sharing: f64,
    depth: f64,
    usage: f64,
    noise: f64,
}

struct Builder<'a, 'c> {
    catalogue: &'c mut Catalogue<'a>,
    fsm: &'a Fsm,
    evidence: Evidence<'a>,
    tests: Vec<Word>,
    /// By class: the tests that end in it.
    ends: FxHashMap<u32, Vec<usize>>,
    /// By state: the verified transitions into it.
    sources: Vec<Vec<(u32, u32)>>,
    /// By state, until the next change.
    approaches: Vec<Option<Approach>>,
    weights: Weights,
    random: Random,
}

pub fn size(tests: &[Word]) -> usize {
    tests.iter().map(|test| test.len() + 1).sum()
}

/// `fsm` is minimal and deterministic, and `pairs` separates all its states.
pub fn suite(fsm: &Fsm, pairs: &Pairs, extra: usize) -> Vec<Word> {
    let graph = fsm.graph();
    let depths = graph.distances([0]);
    let fresh = 1.0 + depths.iter().map(|depth| f64::from(*depth)).sum::<f64>() / depths.len() as f64;
    let restart = fsm.states().map(|from| {
        let onward = graph
            .distances([from])
            .into_iter()
            .zip(&depths)
            .map(|(way, depth)| f64::from(if way == UNREACHED { depth + 1 } else { way.min(depth + 1) }));
        (onward.sum::<f64>() / depths.len() as f64).min(fresh)
    });
    let mut catalogue =
        Catalogue { fsm, pairs, restart: restart.collect(), depths, options: FxHashMap::default() };
    let (mut random, mut best, mut spent) = (Random::seed_from_u64(0), None::<(Vec<Word>, Weights)>, 0);
    for attempt in 0..MOST_TRIES.min(2 * fsm.all_branches().len()) {
        let usual = best.as_ref().map_or(
            Weights { sharing: 0.2 / (1 + 4 * extra) as f64, depth: 0.0, usage: 1.0, noise: 0.0 },
            |(_, weights)| *weights,
        );
        let mut vary = |value: f64, by: f64| {
            if attempt == 0 { value } else { value + by * random.random_range(-1.0..1.0) }
        };
        let weights = Weights {
            sharing: vary(usual.sharing, 0.1).abs(),
            depth: vary(usual.depth, 1.0),
            usage: vary(usual.usage, 1.0),
            noise: vary(usual.noise / 2.0, 0.5).abs(),
        };
        let (evidence, sources, approaches) =
            (Evidence::new(fsm), vec![Vec::new(); fsm.names.len()], vec![None; fsm.names.len()]);
        let builder = Builder {
            catalogue: &mut catalogue,
            fsm,
            evidence,
            tests: Vec::new(),
            ends: FxHashMap::default(),
            sources,
            approaches,
            weights,
            random: Random::seed_from_u64(attempt as u64),
        };
        let tests = super::complete::without_prefixes(builder.build(extra));
        spent += size(&tests);
        if best.as_ref().is_none_or(|(known, _)| size(&tests) < size(known)) {
            best = Some((tests, weights));
        }
        if spent > EFFORT {
            break;
        }
    }
    best.map(|(tests, _)| tests).unwrap_or_default()
}

impl Builder<'_, '_> {
    fn build(mut self, extra: usize) -> Vec<Word> {
        let fsm = self.fsm;
        let mut cover = vec![(0, Word::new()); 1];
        let mut is_reached: Vec<bool> = fsm.states().map(|state| state == 0).collect();
        let mut next = 0;
        while let Some((state, word)) = cover.get(next).cloned() {
            for (input, step) in fsm.letters().filter_map(|input| Some((input, fsm.step(state, input)?))) {
                if !std::mem::replace(&mut is_reached[step.target as usize], true) {
                    self.append(state, &[input]);
                    self.confirm(state, input);
                    cover.push((step.target, [&word[..], &[input]].concat()));
                }
            }
            next += 1;
        }
        fsm.states().rev().for_each(|state| self.identify(&(state, Word::new())));
        self.evidence.is_founded = true;

        // The transitions that separators run through come early, so that the tests which end in those can go on.
        let mut usage: FxHashMap<(u32, u32), f64> = FxHashMap::default();
        for (state, input) in fsm.cells() {
            let Some(step) = fsm.step(state, input) else { continue };
            let mut others: Vec<u32> = fsm.states().filter(|other| *other != step.target).collect();
            while !others.is_empty() {
                let options = self.catalogue.options(step.target, &others, true);
                options[0].word.iter().fold(step.target, |at, input| {
                    (*usage.entry((at, *input)).or_default() += 1.0, fsm.end(at, &[*input])).1
                });
                others.retain(|other| options[0].separated.iter().all(|(own, _)| own != other));
            }
        }
        let mut order: Vec<(f64, u32, u32)> = Vec::new();
        for (state, input) in fsm.cells().filter(|(state, input)| fsm.step(*state, *input).is_some()) {
            let (used, depth) = (
                usage.get(&(state, input)).map_or(0.0, |count| count.ln_1p()),
                f64::from(self.catalogue.depths[state as usize]),
            );
            order.push((
                self.weights.depth * depth / 4.0 - self.weights.usage * used
                    + self.weights.noise * self.random.random::<f64>(),
                state,
                input,
            ));
        }
        order.sort_by(|a, b| a.0.total_cmp(&b.0));
        // Of those that are about as urgent, one that is cheap to get to comes first.
        while let Some(&(urgency, ..)) = order.first() {
            let window = order.iter().take(256).take_while(|(own, ..)| *own <= urgency + 1.0).count();
            let at = (0..window)
                .min_by_key(|at| {
                    self.approach(order[*at].1).0 as i64
                        - i64::from(self.catalogue.depths[order[*at].1 as usize])
                })
                .unwrap_or(0);
            let (_, state, input) = order.remove(at);
            if !self.evidence.is_verified(state, input) {
                self.verify(
                    [(state, vec![input]), (fsm.end(state, &[input]), Word::new())],
                    &mut Vec::new(),
                    extra,
                );
                self.confirm(state, input);
            }
        }
        self.tests
    }

    fn verify(&mut self, places: [Place; 2], earlier: &mut Vec<Place>, depth: usize) {
        let before = earlier.len();
        earlier.extend(places.iter().cloned());
        let state = self.fsm.end(places[0].0, &places[0].1);
        // The longest words come first, since the separators of their prefixes are often there afterwards.
        for input in self.fsm.letters().filter(|input| depth > 0 && self.fsm.step(state, *input).is_some()) {
            self.verify(
                places.clone().map(|(from, word)| (from, [word, vec![input]].concat())),
                earlier,
                depth - 1,
            );
        }
        earlier.truncate(before);
        for place in &places {
            self.identify(place);
            earlier.iter().for_each(|other| self.separate(place, other));
        }
    }

    fn node(&mut self, (from, word): &Place) -> u32 {
        self.append(*from, word);
        self.evidence.extend(*from, word)
    }

    /// Separates a class from those of all other states.
    fn identify(&mut self, place: &Place) {
        let (node, state) = (self.node(place), self.fsm.end(place.0, &place.1));
        let mut others: Vec<u32> = self.evidence.candidates(node).collect();
        while !others.is_empty() {
            let options = self.catalogue.options(state, &others, true);
            let mut price = |option: &Opening| {
                let own = self.price(place.0, &[&place.1[..], &option.word].concat());
                let theirs: usize = option
                    .separated
                    .iter()
                    .map(|(other, length)| self.price(*other, &option.word[..*length]))
                    .sum();
                let after = self.catalogue.restart[self.fsm.end(state, &option.word) as usize];
                own as f64
                    + after
                    + self.weights.sharing * theirs as f64
                    + option.rest
                    + self.weights.noise * self.random.random::<f64>()
            };
            let best = options
                .iter()
                .map(|option| (price(option), option))
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .map_or(&options[0], |(_, option)| option);
            self.append(place.0, &[&place.1[..], &best.word].concat());
            for (other, length) in &best.separated {
                if !self.evidence.is_separated(node, *other) {
                    self.append(*other, &best.word[..*length]);
                }
            }
            others.retain(|other| {
                best.separated.iter().all(|(own, _)| own != other)
                    && !self.evidence.is_separated(node, *other)
            });
        }
    }

    /// Separates two classes by the cheapest word: one that follows what either has, and ends in a shortest separator.
    fn separate(&mut self, a: &Place, b: &Place) {
        let nodes = [self.node(a), self.node(b)];
        let states = nodes.map(|node| self.evidence.state(node));
        if states[0] == states[1] || self.evidence.is_separated(nodes[0], nodes[1]) {
            return;
        }
        let (mut work, mut best, mut visits) = (
            std::collections::VecDeque::from([(Word::new(), nodes.map(Some), states)]),
            (usize::MAX, Word::new()),
            0,
        );
        while let Some((word, nodes, states)) = work.pop_front().filter(|_| visits < 200) {
            visits += 1;
            let mut words = Vec::from_iter(
                self.catalogue.pairs.word(states[0], states[1]).map(|rest| [&word[..], &rest].concat()),
            );
            for input in self.fsm.letters() {
                let children = nodes.map(|node| self.evidence.child(node?, input));
                if let (Some(x), Some(y), true) =
                    (self.fsm.step(states[0], input), self.fsm.step(states[1], input), children != [None; 2])
                {
                    let longer = [&word[..], &[input]].concat();
                    if x.output != y.output {
                        words.push(longer)
                    } else if x.target != y.target {
                        work.push_back((longer, children, [x.target, y.target]))
                    }
                }
            }
            for word in words {
                best = best.min((
                    [a, b].map(|(from, own)| self.price(*from, &[&own[..], &word].concat())).iter().sum(),
                    word,
                ));
            }
        }
        [a, b].into_iter().for_each(|(from, own)| self.append(*from, &[&own[..], &best.1].concat()));
    }

    fn confirm(&mut self, state: u32, input: u32) {
        let (target, ends) = (self.fsm.end(state, &[input]), &mut self.ends);
        let child = self.evidence.extend(state, &[input]);
        self.evidence.merge(child, target, |gone, kept| {
            let tests = ends.remove(&gone);
            tests.into_iter().for_each(|tests| ends.entry(kept).or_default().extend(tests));
        });
        self.sources[target as usize].push((state, input));
        self.approaches.fill(None);
    }

    fn has_end(&self, node: u32) -> bool {
        self.ends.get(&node).is_some_and(|tests| !tests.is_empty())
    }

    /// The cheapest way into a state's class over verified transitions: from the end of a test, or from a reset.
    fn approach(&mut self, state: u32) -> Approach {
        if let Some(known) = &self.approaches[state as usize] {
            return known.clone();
        }
        let (mut order, mut next, mut best) = (vec![(state, 0, 0, 0)], 0, None);
        let mut is_seen = vec![false; self.fsm.names.len()];
        while let Some(&(at, length, ..)) =
            order.get(next).filter(|(_, length, ..)| best.is_none_or(|(cost, _, _)| *length < cost))
        {
            if self.has_end(at) {
                best = Some((length, Some(at), next));
            } else if at == 0 && best.is_none() {
                best = Some((length + 1, None, next));
            }
            let sources = self.sources[at as usize]
                .iter()
                .filter(|(source, _)| !std::mem::replace(&mut is_seen[*source as usize], true));
            order.extend(sources.map(|(source, input)| (*source, length + 1, next, *input)));
            next += 1;
        }
        let (cost, from, first) = best.expect("the state cover is verified");
        let way = std::iter::successors(Some(first), |at| Some(order[*at].2))
            .take_while(|at| *at > 0)
            .map(|at| order[at].3);
        self.approaches[state as usize].insert(Rc::new((cost, from, way.collect()))).clone()
    }

    /// The cheapest way to have `word` tried from a state's class: its cost, the class of the test to go on with,
    /// the way from there, and how much of the word that skips.
    fn offer(&mut self, state: u32, word: &[u32]) -> Option<(usize, Option<u32>, Option<u32>, usize)> {
        let known = Some(self.evidence.known(state, word)).filter(|known| *known < word.len())?;
        let (mut node, mut best) = (state, (usize::MAX, None, None, 0));
        for skipped in 0..=known {
            let left = word.len() - skipped;
            if self.has_end(node) {
                best = best.min((left, Some(node), None, skipped));
            } else if self.evidence.is_confirmed(node) {
                let approach = self.approach(node);
                best = best.min((approach.0 + left, approach.1, Some(node), skipped));
            }
            node = self.evidence.child(node, word[skipped]).unwrap_or(node);
        }
        Some(best)
    }

    fn price(&mut self, state: u32, word: &[u32]) -> usize {
        self.offer(state, word).map_or(0, |(cost, ..)| cost)
    }

    fn append(&mut self, state: u32, word: &[u32]) {
        let Some((_, from, via, skipped)) = self.offer(state, word) else { return };
        let way = via.map(|via| self.approach(via).2.clone()).unwrap_or_default();
        let test = from
            .and_then(|from| self.ends.get_mut(&from)?.pop())
            .unwrap_or_else(|| (self.tests.len(), self.tests.push(Word::new())).0);
        self.tests[test].extend(way.iter().chain(&word[skipped..]));
        self.ends.entry(self.evidence.extend(state, word)).or_default().push(test);
        if from.is_some_and(|from| self.evidence.is_confirmed(from) && !self.has_end(from)) {
            self.approaches.fill(None);
        }
    }
}
