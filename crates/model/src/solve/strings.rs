//! Finds a string that passes some regular tests and fails others, by a walk over the product of their automata.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use rand::Rng;
use rand::seq::IndexedRandom;
use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::{Anchored, Input, MatchKind};
use regex_syntax::hir::{Class, Dot, Hir, HirKind, Look, Repetition};

use crate::chooser::Random;

const MAX_STATES: usize = 5_000;
/// Lengths are looked at up to the first bound, or up to the second where one is asked for.
const USUAL_LENGTHS: usize = 300;
const MAX_LENGTH: usize = 5_000;

/// A pattern that must match the whole string.
#[derive(Clone, Debug)]
pub struct Test(Hir);

impl Test {
    pub fn of(syntax: &Hir) -> Test {
        Test(Hir::concat(vec![syntax.clone(), Hir::look(Look::End)]))
    }

    /// `text`, perhaps with anything before or after it.
    pub fn around(before: bool, text: &str, after: bool) -> Test {
        let anything = |is_there: bool| {
            is_there.then(|| {
                Hir::repetition(Repetition {
                    min: 0,
                    max: None,
                    greedy: true,
                    sub: Hir::dot(Dot::AnyChar).into(),
                })
            })
        };
        Test::of(&Hir::concat(
            [anything(before), Some(Hir::literal(text.as_bytes())), anything(after)]
                .into_iter()
                .flatten()
                .collect(),
        ))
    }
}

pub enum Word {
    Found(String),
    /// There is none of that length. Every length that has one lies in these ranges.
    Lengths(Vec<(usize, Option<usize>)>),
    Unknown,
}

fn collect_classes(syntax: &Hir, classes: &mut IndexSet<Vec<(u32, u32)>>) {
    let ranges = match syntax.kind() {
        HirKind::Literal(bytes) => {
            return classes
                .extend(String::from_utf8_lossy(&bytes.0).chars().map(|c| vec![(c as u32, c as u32)]));
        }
        HirKind::Class(Class::Unicode(class)) => {
            class.iter().map(|range| (range.start().into(), range.end().into())).collect()
        }
        HirKind::Class(Class::Bytes(class)) => {
            class.iter().map(|range| (range.start().into(), range.end().into())).collect()
        }
        // Assertions tell line breaks and word characters from the rest.
        HirKind::Look(look) if ![Look::Start, Look::End].contains(look) => {
            return classes.extend([
                vec![(10, 10)],
                vec![(13, 13)],
                vec![(48, 57), (65, 90), (95, 95), (97, 122)],
            ]);
        }
        other => return other.subs().iter().for_each(|part| collect_classes(part, classes)),
    };
    classes.insert(ranges);
}

/// The characters that no test tells apart, as the plainest few of each group, with a weight that favours plain groups.
fn letters(tests: &[(Test, bool)]) -> Vec<(u32, Vec<char>)> {
    let mut classes = IndexSet::new();
    tests.iter().for_each(|(test, _)| collect_classes(&test.0, &mut classes));
    let edges = classes.iter().flatten().flat_map(|(low, high)| [*low, high + 1]);
    let mut groups: BTreeMap<Vec<bool>, (u32, Vec<char>)> = BTreeMap::new();
    for c in (0..128).chain([0xE000]).chain(edges).filter_map(char::from_u32) {
        let holds = |class: &Vec<(u32, u32)>| {
            class
                .get(class.partition_point(|(_, high)| *high < c as u32))
                .is_some_and(|(low, _)| *low <= c as u32)
        };
        let weight = match c {
            'a'..='z' => 20_000,
            'A'..='Z' | '0'..='9' => 10_000,
            '!'..='~' => 500,
            _ => 1,
        };
        let group = groups.entry(classes.iter().map(holds).collect()).or_default();
        if weight > group.0 {
            *group = (weight, Vec::new());
        }
        group.1.extend((weight == group.0 && group.1.len() < 36).then_some(c));
    }
    groups.into_values().collect()
}

/// By state, from the start: whether it passes, and its successor for each letter.
fn product(tests: &[(Test, bool)], letters: &[(u32, Vec<char>)]) -> Option<Vec<(bool, Vec<usize>)>> {
    // Clearing the cache would change the ids of states, so that is made an error.
    let config =
        DFA::config().match_kind(MatchKind::All).cache_capacity(32 << 20).minimum_cache_clear_count(Some(0));
    let build = |(test, _): &(Test, bool)| {
        let automaton = DFA::builder().configure(config.clone()).build(&test.0.to_string()).ok()?;
        Some((automaton.create_cache(), automaton))
    };
    let mut automata: Vec<(Cache, DFA)> = tests.iter().map(build).collect::<Option<_>>()?;
    let starts = automata
        .iter_mut()
        .map(|(cache, each)| each.start_state_forward(cache, &Input::new("").anchored(Anchored::Yes)).ok());
    let mut states: IndexSet<Vec<LazyStateID>> = [starts.collect::<Option<_>>()?].into();
    let mut rows = Vec::new();
    while let Some(state) = states.get_index(rows.len()).filter(|_| rows.len() < MAX_STATES).cloned() {
        let mut passes = true;
        for (((cache, each), at), (_, wanted)) in automata.iter_mut().zip(&state).zip(tests) {
            passes &= each.next_eoi_state(cache, *at).ok()?.is_match() == *wanted;
        }
        let mut successors = Vec::new();
        for (_, group) in letters {
            let next = automata.iter_mut().zip(&state).map(|((cache, each), at)| {
                group[0].to_string().bytes().try_fold(*at, |at, byte| each.next_state(cache, at, byte).ok())
            });
            successors.push(states.insert_full(next.collect::<Option<_>>()?).0);
        }
        rows.push((passes, successors));
    }
    (rows.len() == states.len()).then_some(rows)
}

/// Each test comes with whether it must pass. Without a length, it prefers a short string that is not empty.
pub fn find(tests: &[(Test, bool)], length: Option<usize>, avoided: &[String], random: &mut Random) -> Word {
    let letters = letters(tests);
    let Some(rows) = product(tests, &letters) else { return Word::Unknown };
    // By the number of letters to come, and by state: whether that can pass.
    let mut can: Vec<Vec<bool>> = vec![rows.iter().map(|(passes, _)| *passes).collect()];
    let horizon = length.unwrap_or(rows.len()).clamp(USUAL_LENGTHS, MAX_LENGTH);
    let is_enough = |can: &[Vec<bool>]| match length {
        Some(length) => can.get(length).is_some_and(|layer| layer[0]),
        None => can.iter().filter(|layer| layer[0]).count() > 8,
    };
    while can.len() <= horizon && !is_enough(&can) && can[can.len() - 1].contains(&true) {
        can.push(
            rows.iter()
                .map(|(_, successors)| successors.iter().any(|next| can[can.len() - 1][*next]))
                .collect(),
        );
    }
    let possible: Vec<usize> = (0..can.len()).filter(|length| can[*length][0]).collect();
    let goes_on = can[can.len() - 1].contains(&true) && !(possible.is_empty() && can.len() > rows.len());
    for _ in 0..20 {
        let chosen = match length {
            Some(length) if possible.contains(&length) => length,
            Some(length) if length >= can.len() && goes_on => return Word::Unknown,
            None if !possible.is_empty() => {
                possible
                    [random.random_range(usize::from(possible[0] == 0 && possible.len() > 1)..possible.len())]
            }
            None if goes_on => return Word::Unknown,
            _ => {
                let runs = possible.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run.last().copied()));
                return Word::Lengths(runs.chain(goes_on.then_some((can.len(), None))).collect());
            }
        };
        let (mut state, mut text) = (0, String::new());
        for left in (0..chosen).rev() {
            let open: Vec<_> =
                rows[state].1.iter().zip(&letters).filter(|(next, _)| can[left][**next]).collect();
            let Ok((next, (_, group))) =
                open.choose_weighted(random, |(_, (weight, group))| *weight as usize * group.len())
            else {
                return Word::Unknown;
            };
            text.extend(group.choose(random));
            state = **next;
        }
        if !avoided.contains(&text) {
            return Word::Found(text);
        }
    }
    Word::Unknown
}
