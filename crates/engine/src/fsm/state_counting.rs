//! Complete suites for observable machines that are nondeterministic or partial (Petrenko and Yevtushenko).
//!
//! A trace is followed until it has met states that no one state can implement together so often that an
//! implementation within the bound must have repeated a state. The suite is complete for reduction, provided
//! that each test is repeated until the implementation has shown every response that it has.

use std::collections::BTreeSet;

use sparring_model::Result;

use super::complete::without_prefixes;
use super::{Fsm, Word, limit, search};

/// For each pair of states that every implementation must keep apart, the first input of an experiment that shows it.
fn experiments(fsm: &Fsm) -> Vec<Vec<Option<u32>>> {
    let mut first = vec![vec![None; fsm.names.len()]; fsm.names.len()];
    loop {
        let before = first.clone();
        for (a, b) in fsm
            .states()
            .flat_map(|a| (0..a).map(move |b| (a, b)))
            .filter(|(a, b)| before[*a as usize][*b as usize].is_none())
        {
            let tells = |input: &u32| {
                let mut shared = fsm
                    .branches(a, *input)
                    .iter()
                    .filter_map(|branch| Some((branch.target, fsm.after(b, *input, branch.output)?)));
                [a, b].iter().all(|state| !fsm.branches(*state, *input).is_empty())
                    && shared.all(|(x, y)| before[x as usize][y as usize].is_some())
            };
            let input = fsm.letters().find(tells);
            (first[a as usize][b as usize], first[b as usize][a as usize]) = (input, input);
        }
        if first == before {
            return first;
        }
    }
}

fn words(
    fsm: &Fsm,
    first: &[Vec<Option<u32>>],
    a: u32,
    b: u32,
    prefix: &[u32],
    out: &mut BTreeSet<Word>,
    most: usize,
) {
    let Some(input) = first[a as usize][b as usize].filter(|_| out.len() <= most) else { return };
    let word = [prefix, &[input]].concat();
    let shared: BTreeSet<(u32, u32)> = fsm
        .branches(a, input)
        .iter()
        .filter_map(|branch| Some((branch.target, fsm.after(b, input, branch.output)?)))
        .collect();
    shared.into_iter().for_each(|(x, y)| words(fsm, first, x, y, &word, out, most));
    out.insert(word);
}

/// `fsm` is minimal and observable. `most` bounds the tests.
pub fn suite(fsm: &Fsm, extra: usize, most: usize) -> Result<Vec<Word>> {
    let too_large = || {
        limit(format!("the suite grows past the limit of {most} tests"))
            .help("its machine has states that no word is sure to reach or to tell apart; raise --max-states")
    };
    let (first, bound) = (experiments(fsm), fsm.names.len().saturating_add(extra));
    let after = |states: &Vec<u32>, input: u32| {
        let targets: BTreeSet<u32> =
            states.iter().flat_map(|state| fsm.branches(*state, input)).map(|branch| branch.target).collect();
        states
            .iter()
            .all(|state| !fsm.branches(*state, input).is_empty())
            .then(|| (input, targets.into_iter().collect()))
    };
    // A state that is not found to be surely reachable only makes the suite longer.
    let reach = |state: u32| {
        search(
            vec![0],
            3_000,
            |states| fsm.letters().filter_map(|input| after(states, input)).collect(),
            |states| *states == [state],
        )
        .ok()
        .flatten()
    };
    let access: Vec<Option<Word>> = fsm.states().map(|state| reach(state).map(|(word, _)| word)).collect();
    let clique = |state: u32| {
        let mut others: Vec<u32> = fsm.states().collect();
        others.sort_by_key(|other| access[*other as usize].is_none());
        others.into_iter().fold(BTreeSet::from([state]), |mut clique, other| {
            clique.extend(
                clique
                    .iter()
                    .all(|member| first[*member as usize][other as usize].is_some())
                    .then_some(other),
            );
            clique
        })
    };
    let cliques: BTreeSet<BTreeSet<u32>> = fsm.states().map(clique).collect();
    let mut identifiers = Vec::new();
    for state in fsm.states() {
        let mut own = BTreeSet::new();
        fsm.states().for_each(|other| words(fsm, &first, state, other, &[], &mut own, most));
        identifiers.push(without_prefixes(
            Some(own).filter(|own| own.len() <= most).ok_or_else(too_large)?.into_iter().collect(),
        ));
    }
    let mut tests: BTreeSet<Word> = BTreeSet::new();
    let start: Vec<usize> = cliques
        .iter()
        .map(|clique| clique.iter().filter(|state| access[**state as usize].is_some()).count())
        .collect();
    let mut work: Vec<(Word, u32, Vec<usize>)> = access
        .iter()
        .zip(0..)
        .filter_map(|(way, state)| Some((way.clone()?, state, start.clone())))
        .collect();
    let mut visited = 0;
    while let Some((word, state, counts)) = work.pop() {
        tests.extend(
            identifiers[state as usize]
                .iter()
                .map(|suffix| [&word[..], suffix].concat())
                .chain([word.clone()]),
        );
        visited += 1 + word.len() / 16;
        if tests.len().max(visited / 4) > most {
            return Err(too_large());
        }
        for input in fsm.letters().filter(|_| counts.iter().all(|count| *count <= bound)) {
            for target in
                fsm.branches(state, input).iter().map(|branch| branch.target).collect::<BTreeSet<_>>()
            {
                let counts = counts
                    .iter()
                    .zip(&cliques)
                    .map(|(count, clique)| count + usize::from(clique.contains(&target)))
                    .collect();
                work.push(([&word[..], &[input]].concat(), target, counts));
            }
        }
    }
    Ok(without_prefixes(tests.into_iter().collect()))
}
