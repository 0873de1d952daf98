//! Suites that catch every wrong implementation with at most K more states than the minimal machine.

use std::collections::BinaryHeap;
use std::ops::ControlFlow;

use sparring_model::Result;

use super::separators::{Pairs, harmonised, separates};
use super::{Fsm, Word, spyh, state_counting};

/// Past these, a suite is written as it is made, without convergence: its states, and its words times states.
const MOST_STATES: usize = 400;
const MOST_WORK: f64 = 3e7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Convergence, with separators chosen by their cost.
    Spyh,
    /// Harmonised identifiers from adaptive experiments. It streams.
    Hsi,
    /// The plain reference. It streams.
    Wp,
    /// For nondeterministic machines, and partial ones with states that nothing separates.
    StateCounting,
}

pub struct CompleteSuite {
    pub method: Method,
    /// The minimal machine.
    fsm: Fsm,
    extra: usize,
    form: Form,
}

enum Form {
    Listed(Vec<Word>),
    /// By state: the words to try after the longest middles, and after the others.
    Streamed([Vec<Vec<Word>>; 2]),
}

/// Takes `method` if it applies, and else the best that does. `limit` bounds the tests of state counting.
pub fn complete_suite(
    fsm: &Fsm,
    extra: usize,
    method: Option<Method>,
    limit: usize,
) -> Result<CompleteSuite> {
    fsm.require_observable()?;
    let fsm = fsm.minimal();
    let is_complete = fsm.require_complete().is_ok();
    // Wp tries each pair of states, so it keeps the table's limit.
    let refines = is_complete && fsm.names.len() > MOST_STATES && method != Some(Method::Wp);
    let pairs = fsm
        .is_deterministic()
        .then(|| if refines { Ok(Pairs::refined(&fsm)) } else { Pairs::new(&fsm, true, false) })
        .transpose()?
        .filter(|pairs| pairs.without_word().is_none());
    let (n, k) = (fsm.names.len(), fsm.inputs.len() as f64);
    let is_small = n <= MOST_STATES
        && extra < 64
        && (n * n) as f64 * k.powi(extra as i32 + 1) * (1 + extra) as f64 <= MOST_WORK;

    let listed = |tests| Form::Listed(most_telling_first(&fsm, tests));
    let (method, form) = match (&pairs, method) {
        (None, _) | (_, Some(Method::StateCounting)) => {
            (Method::StateCounting, listed(state_counting::suite(&fsm, extra, limit)?))
        }
        (Some(pairs), None | Some(Method::Spyh)) if is_small => {
            (Method::Spyh, listed(spyh::suite(&fsm, pairs, extra)))
        }
        (Some(pairs), _) => {
            let method = if method == Some(Method::Wp) && is_complete { Method::Wp } else { Method::Hsi };
            (method, Form::Streamed(identifiers(&fsm, pairs, method, is_complete)))
        }
    };
    Ok(CompleteSuite { method, fsm, extra, form })
}

impl CompleteSuite {
    /// Of the minimal machine.
    pub fn states(&self) -> usize {
        self.fsm.names.len()
    }

    pub fn try_for_each<B>(&self, emit: &mut dyn FnMut(&[u32]) -> ControlFlow<B>) -> ControlFlow<B> {
        match &self.form {
            Form::Listed(tests) => tests.iter().try_for_each(|test| emit(test)),
            Form::Streamed(identifiers) => stream(&self.fsm, identifiers, self.extra, emit),
        }
    }
}

pub(super) fn without_prefixes(mut tests: Vec<Word>) -> Vec<Word> {
    tests.sort_unstable_by(|a, b| b.cmp(a));
    tests.dedup_by(|shorter, longer| longer.starts_with(shorter));
    tests.retain(|test| !test.is_empty());
    tests
}

/// By state, words that tell it from all others; and by state, those to try after the state cover's own words.
fn identifiers(fsm: &Fsm, pairs: &Pairs, method: Method, is_complete: bool) -> [Vec<Vec<Word>>; 2] {
    let pairwise =
        |state: u32| without_prefixes(fsm.states().filter_map(|other| pairs.word(state, other)).collect());
    if method == Method::Hsi {
        let own: Vec<Vec<Word>> = if is_complete {
            harmonised(fsm, pairs).into_iter().map(without_prefixes).collect()
        } else {
            fsm.states().map(pairwise).collect()
        };
        return [own.clone(), own];
    }
    let mut all: Vec<Word> = Vec::new();
    let own = fsm.states().map(|state| {
        let mut own: Vec<Word> = Vec::new();
        for other in fsm.states().filter(|other| *other != state) {
            let tells = |word: &&Word| separates(fsm, state, other, word).is_some();
            if own.iter().find(tells).is_none() {
                own.extend(
                    all.iter()
                        .find(tells)
                        .cloned()
                        .or_else(|| pairs.word(state, other).inspect(|word| all.push(word.clone()))),
                );
            }
        }
        without_prefixes(own)
    });
    [own.collect(), vec![without_prefixes(all); fsm.names.len()]]
}

/// The state cover, then each word of 1 to `extra + 1` inputs, then an identifier. Shorter middles come first.
fn stream<B>(
    fsm: &Fsm,
    [own, all]: &[Vec<Vec<Word>>; 2],
    extra: usize,
    emit: &mut dyn FnMut(&[u32]) -> ControlFlow<B>,
) -> ControlFlow<B> {
    let mut access: Vec<Option<Word>> = fsm.states().map(|state| (state == 0).then(Word::new)).collect();
    for (state, input) in fsm.cells() {
        let way = access[state as usize].as_ref().map(|way| [&way[..], &[input]].concat());
        fsm.step(state, input)
            .inspect(|step| _ = access[step.target as usize].get_or_insert(way.unwrap_or_default()));
    }
    let is_access = |word: &[u32]| access[fsm.end(0, word) as usize].as_deref() == Some(word);
    for length in 0..=extra.saturating_add(1) {
        let mut work: Vec<(Word, u32, usize)> =
            access.iter().flatten().zip(0..).map(|(way, state)| (way.clone(), state, 0)).collect();
        work.reverse();
        while let Some((word, state, middle)) = work.pop() {
            let steps = fsm.letters().rev().filter_map(|input| {
                Some(([&word[..], &[input]].concat(), fsm.step(state, input)?.target, middle + 1))
            });
            if middle < length {
                work.extend(steps.filter(|(longer, ..)| middle > 0 || !is_access(longer)));
                continue;
            }
            let suffixes = if middle > extra { &own[state as usize] } else { &all[state as usize] };
            let is_leaf = suffixes.is_empty() && !word.is_empty();
            suffixes
                .iter()
                .chain(is_leaf.then_some(&Word::new()))
                .try_for_each(|suffix| emit(&[&word[..], suffix].concat()))?;
        }
    }
    ControlFlow::Continue(())
}

/// Greedily, by the wrong outputs and targets that a test exposes for each input and no earlier one has.
fn most_telling_first(fsm: &Fsm, mut tests: Vec<Word>) -> Vec<Word> {
    let n = fsm.names.len();
    tests.sort_by_key(Vec::len);
    if !fsm.is_deterministic() || spyh::size(&tests).saturating_mul(n) > 50_000_000 {
        return tests;
    }
    let exposed = |test: &Word| {
        let (mut state, mut faults) = (0, Vec::new());
        for (at, input) in test.iter().enumerate() {
            let (site, target) = (fsm.range(state, *input).start * n, fsm.end(state, &[*input]));
            let wrong = fsm.states().filter(|wrong| {
                *wrong == target || separates(fsm, target, *wrong, &test[at + 1..]).is_some()
            });
            faults.extend(wrong.map(|wrong| (site + wrong as usize) as u32));
            state = target;
        }
        faults.sort_unstable();
        faults.dedup();
        faults
    };
    let mut faults: Vec<Vec<u32>> = tests.iter().map(exposed).collect();
    let worth = |faults: &[u32], index: usize| {
        (faults.len() * 1_000 / (tests[index].len() + 1), std::cmp::Reverse(index))
    };
    let mut queue: BinaryHeap<_> = (0..tests.len()).map(|index| worth(&faults[index], index)).collect();
    let (mut is_exposed, mut order) = (vec![false; fsm.all_branches().len() * n], Vec::new());
    while let Some(old @ (_, std::cmp::Reverse(index))) = queue.pop() {
        faults[index].retain(|fault| !is_exposed[*fault as usize]);
        if worth(&faults[index], index) < old {
            queue.push(worth(&faults[index], index));
        } else {
            faults[index].iter().for_each(|fault| is_exposed[*fault as usize] = true);
            order.push(tests[index].clone());
        }
    }
    order
}
