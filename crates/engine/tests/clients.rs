//! Many clients and lost connections: the judge by requests, the judge by readings, and brute force.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::Path;
use std::sync::Arc;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use sparring_engine::coverage::Coverage;
use sparring_engine::judge::{MAX_READINGS, conflict};
use sparring_engine::semantics::{Answer, Semantics};
use sparring_engine::{Assumption, Judge, Verdict};
use sparring_frontends::lang::{Machine, compile};
use sparring_model::log::{Entry, parse_event};
use sparring_model::model::Cell;
use sparring_model::{Action, Chooser, Direction, Event, Model, Offer, Random, State, Value};

/// The verdict, and the entry that has settled it.
type Outcome = (Verdict, Option<usize>);

fn machine(text: &str) -> Machine {
    let program = compile(Path::new("m.spar"), text.to_owned())
        .unwrap_or_else(|own| panic!("{text}\n{}", own.render(false)));
    Machine::new(Arc::new(program), &[]).unwrap()
}

/// Transitions for the input `NAME(c, k, v)`.
const REQUESTS: &[&str] = &[
    "NAME?(c, k, _) then r!(c, m.get(k, 0))",
    "NAME?(c, k, v) { m[k] = v } then ok!(c)",
    "NAME?(c, k, v) { m[k] = (2 * m.get(k, 0) + v) % 3 } then ok!(c)",
    "NAME?(c, k, v) { let done = m.get(k, 0) == v  if done { m[k] = (v + 1) % 3 } } then is!(c, done)",
    "NAME?(c, k, v) { let was = m.get(k, 0) == v  if !was { m[k] = v } } then ok!(c)",
    "NAME?(c, k, _) { let had = k in m  if had { m.remove(k) } } then ok!(c) if had then r!(c, 0) if !had",
    "NAME?(c, k, v) if m.get(k, 0) < v { m[k] = v } then ok!(c)  NAME?(c, j, w) if w <= m.get(j, 0) then r!(c, m.get(j, 0))",
    "NAME?(c, k, _) { let j = (k + 1) % 3  let old = m.get(j, 0)  m[j] = m.get(k, 0)  m[k] = old } then ok!(c)",
    "NAME?(c, k, _) then r!(c, at(m, m.get(k, 0)))",
    "NAME?(c, k, v) then r!(c, (at(m, k) + at(m, v)) % 3)",
    "NAME?(c, _, _) then r!(c, m.len() % 3)",
    "NAME?(c, _, _) { n = (n + 1) % 3 } then r!(c, n)",
    "NAME?(c, k, _) { m[k] = n } then ok!(c)",
    "NAME?(c, k, v) { m[k] = v } then ok!(c)  NAME?(c, _, _) then ok!(c)",
    "NAME?(c, k, _) then r!(c, x) { m[k] = x }",
    "NAME?(c, _, v) { if v == 0 { m.clear() } } then ok!(c)",
];

/// Those that make it no model of requests: pushes, silent and unspecified inputs, and `tau`.
const OTHERS: &[&str] = &[
    "NAME?(c, k, v) { m[k] = v } then ok!(c) then r!((c + 1) % 3, v)",
    "NAME?(c, k, v) { m[k] = v; n = c }",
    "NAME?(c, k, _) if m.get(k, 0) != 2 then r!(c, n)",
    "NAME?(c, _, v) { n = v } then ok!(c)  tau if n == 2 { n = 0 }",
    "NAME?(c, _, v) { n = v } then r!(c, v) then ok!(c)  is!(0, true) if n == 1 { n = 0 }",
];

fn random_model(random: &mut Random, is_general: bool) -> Machine {
    let names = ["a", "b", "d", "e"];
    let states = if random.random_bool(0.15) { 2 } else { 1 };
    let mut state = |at: usize| {
        let rules = names.iter().enumerate().map(|(index, name)| {
            let pool = if is_general && index > 1 {
                OTHERS
            } else if index == 0 {
                &REQUESTS[..1]
            } else {
                REQUESTS
            };
            let rule = pool.choose(random).unwrap().replace("NAME", name);
            if random.random_bool(0.3) && index == 1 {
                format!("{rule} -> S{}", (at + 1) % states)
            } else {
                rule
            }
        });
        format!("state S{at} {{\n{}\n}}\n", rules.collect::<Vec<_>>().join("\n"))
    };
    let inputs: String = names.map(|name| format!("input {name}(c: T, k: T, v: T) on c\n")).concat();
    machine(&format!(
        "type T = 0..=2\n{inputs}output ok(c: T) on c, r(c: T, v: T) on c, is(c: T, v: bool) on c
        var m: map<T, T> = {{}}  var n: T = 0\nfn at(all: map<T, T>, k: T) -> T = all.get(k, 0)\n{}",
        (0..states).map(&mut state).collect::<String>()
    ))
}

fn outputs(model: &dyn Model, state: &State) -> Vec<Offer> {
    let mut offers = Vec::new();
    model.offers(state, Direction::Output, &mut Chooser::new(0, 100, 1), &mut offers).unwrap();
    offers
}

/// What a tester sees of the model behind slow channels, now and then with a wrong output.
fn random_log(model: &dyn Model, random: &mut Random, length: usize, lies: f64) -> Vec<Entry> {
    let (alphabet, mut state, mut log) = (model.alphabet(), model.initial(), Vec::new());
    let (mut unread, mut flying) = (vec![VecDeque::<Action>::new(); 3], vec![VecDeque::<Action>::new(); 3]);
    let (depth, keys, losses) =
        (random.random_range(1..=3), random.random_range(1..=3), [0.0, 0.0, 0.2].choose(random).unwrap());
    let mut open = [0; 3];
    for _ in 0..40 * length {
        let (channel, mut steps) = (random.random_range(0..3), Vec::new());
        match random.random_range(0..9) {
            _ if log.len() >= length => break,
            0 | 1 if open[channel] < depth => {
                let (name, key) =
                    (["a", "b", "d", "e"].choose(random).unwrap(), random.random_range(0..keys));
                let input = alphabet.parse(
                    Direction::Input,
                    &format!("{name}({channel}, {key}, {})", random.random_range(0..3)),
                );
                unread[channel].push_back(input.clone().unwrap());
                open[channel] += 1;
                log.push(Entry::Event(Event::Input(input.unwrap())));
            }
            2 | 3 if !unread[channel].is_empty() => {
                model.after(&state, &unread[channel][0], &mut steps).unwrap();
                unread[channel].drain(..steps.len().min(1));
            }
            4 | 5 => match outputs(model, &state).choose(random) {
                Some(Offer { action, step }) => {
                    flying[alphabet.channel(action)].push_back(action.clone());
                    steps.push(step.clone());
                }
                None => model.internal(&state, &mut steps).unwrap(),
            },
            6 if !flying[channel].is_empty() => {
                let mut output = flying[channel].pop_front().unwrap();
                if random.random_bool(lies) {
                    output = alphabet
                        .parse(Direction::Output, &format!("r({channel}, {})", random.random_range(0..3)))
                        .unwrap();
                }
                open[channel] -= usize::from(open[channel] > 0);
                log.push(Entry::Event(Event::output(output)));
            }
            7 if random.random_bool(*losses) && open[channel] > 0 && model.listens(&state) => {
                (open[channel], flying[channel], unread[channel]) = Default::default();
                log.push(Entry::Lost(channel));
            }
            8 if random.random_bool(if open == [0; 3] { 0.2 } else { lies / 8.0 }) => {
                log.push(Entry::Event(Event::Delta))
            }
            _ => {}
        }
        state = steps.choose(random).map_or(state, |step| step.target.clone());
    }
    log
}

/// Tries every order of the entries that keeps the rules.
fn naive_prefix(model: &dyn Model, log: &[Entry]) -> Verdict {
    let event = |at: usize| if let Entry::Event(event) = &log[at] { Some(event) } else { None };
    let channel = |at: usize| match &log[at] {
        Entry::Lost(channel) => Some(*channel),
        _ => event(at)?.action().map(|(_, action)| model.alphabet().channel(action)),
    };
    let [is_input, is_output] = [Direction::Input, Direction::Output]
        .map(|own| move |at| event(at).and_then(Event::action).is_some_and(|(way, _)| way == own));
    let (is_delta, is_loss) = (|at| event(at) == Some(&Event::Delta), |at| event(at).is_none());
    let is_lost_between =
        |from: usize, to: usize| (from..to).any(|at| is_loss(at) && channel(at) == channel(from));
    let must_precede = |a: usize, b: usize| match () {
        () if is_input(a) => {
            (is_delta(b) || is_input(b) && channel(a) == channel(b)) && !is_lost_between(a, b)
        }
        () if is_output(b) => is_delta(a) || channel(a) == channel(b),
        () => true,
    };
    let (mut verdict, mut seen, mut semantics) = (Verdict::Fail, HashSet::new(), Semantics::new(model));
    // The third is the input whose transition is under way.
    let mut work = vec![(model.initial(), 0u32, None::<usize>)];
    while let Some((state, done, chain)) = work.pop() {
        let chain = chain.filter(|_| state.location as usize >= model.structure().state_count());
        if !seen.insert((state.clone(), done, chain)) {
            continue;
        }
        let left: Vec<usize> = (0..log.len()).filter(|at| done & 1 << at == 0).collect();
        let is_gone = |input: usize| {
            (input..log.len()).any(|at| is_loss(at) && channel(at) == channel(input) && !left.contains(&at))
        };
        let muted = chain.filter(|input| is_gone(*input)).and_then(channel);
        let mut steps = Vec::new();
        model.internal(&state, &mut steps).unwrap();
        work.extend(steps.drain(..).map(|step| (step.target, done, chain)));
        for &at in
            left.iter().filter(|at| !left.iter().any(|before| before < *at && must_precede(*before, **at)))
        {
            match event(at) {
                None => work.push((state.clone(), done | 1 << at, chain)),
                Some(Event::Delta) => {
                    assert_ne!(semantics.silence(&state, &mut steps).unwrap(), Answer::Unknown)
                }
                Some(Event::Input(input))
                    if semantics.refuses(&state, input).unwrap() && semantics.may_rest(&state).unwrap() =>
                {
                    return Verdict::Inconclusive;
                }
                Some(Event::Output(_)) if muted == channel(at) => {}
                Some(event) => model.after(&state, &event.meanings()[0], &mut steps).unwrap(),
            }
            work.extend(
                steps
                    .drain(..)
                    .map(|step| (step.target, done | 1 << at, if is_input(at) { Some(at) } else { chain })),
            );
        }
        if left.iter().all(|at| is_input(*at) || is_loss(*at)) {
            verdict = Verdict::Pass;
        }
        for Offer { action, step } in outputs(model, &state) {
            let own = Some(model.alphabet().channel(&action));
            let next = left.iter().find(|at| is_delta(**at) || channel(**at) == own && !is_input(**at));
            if muted == own || next.is_none_or(|at| is_loss(*at)) {
                work.push((step.target, done, chain));
            }
        }
    }
    verdict
}

fn naive(model: &dyn Model, log: &[Entry]) -> Outcome {
    let verdicts = (0..log.len()).map(|at| (naive_prefix(model, &log[..=at]), Some(at)));
    verdicts.into_iter().find(|(verdict, _)| *verdict != Verdict::Pass).unwrap_or((Verdict::Pass, None))
}

fn new_judge(model: &dyn Model, by_requests: bool) -> Judge<'_> {
    let mut judge =
        Judge::with_coverage(model, Assumption::Queued, MAX_READINGS, Coverage::new(model)).unwrap();
    judge.expect_losses().unwrap();
    let judge = if by_requests { judge.by_requests().unwrap() } else { judge };
    assert_eq!(judge.is_by_requests(), by_requests);
    judge
}

fn judged(judge: &mut Judge, log: &[Entry]) -> Outcome {
    let (mut places, mut last) = (Vec::new(), 0);
    for (at, entry) in log.iter().enumerate() {
        if judge.verdict() != Verdict::Pass {
            break;
        }
        last = at;
        match entry {
            Entry::Event(event) => judge.observe_lazily(event).map(|_| places.push(at)).unwrap(),
            Entry::Lost(channel) => _ = judge.lose(*channel).unwrap(),
            _ => unreachable!(),
        }
    }
    let verdict = judge.finish().unwrap();
    assert!(judge.is_settled_exactly());
    (verdict, (verdict != Verdict::Pass).then(|| judge.settled_at().map_or(last, |at| places[at])))
}

fn text(model: &dyn Model, log: &[Entry]) -> String {
    let line = |entry: &Entry| {
        if let Entry::Event(own) = entry { model.alphabet().event_text(own) } else { format!("{entry:?}") }
    };
    log.iter().map(line).collect::<Vec<_>>().join("\n")
}

#[test]
fn both_judges_agree_with_brute_force() {
    let mut tally: HashMap<(bool, bool, Verdict), usize> = HashMap::new();
    for seed in 0..1_200 {
        let (random, is_general) = (&mut Random::seed_from_u64(seed), seed % 2 == 0);
        let model = random_model(random, is_general);
        for _ in 0..2 {
            let log = random_log(&model, random, 11, 0.12);
            let expected = naive(&model, &log);
            *tally
                .entry((is_general, log.iter().any(|own| matches!(own, Entry::Lost(_))), expected.0))
                .or_default() += 1;
            for by_requests in [false, !is_general] {
                let found = judged(&mut new_judge(&model, by_requests), &log);
                assert_eq!(
                    found,
                    expected,
                    "seed {seed}, {by_requests}\n{}\n{}",
                    model.program().text(),
                    text(&model, &log)
                );
            }
        }
    }
    assert!(tally.len() >= 9 && tally.values().filter(|count| **count > 30).count() >= 8, "{tally:?}");
}

#[test]
fn the_judges_agree_on_long_logs_and_on_what_is_covered() {
    let mut tally: HashMap<Verdict, usize> = HashMap::new();
    for seed in 0..1_000 {
        let random = &mut Random::seed_from_u64(seed);
        let model = random_model(random, false);
        let mut log = random_log(&model, random, 150, 0.01);
        // The readings grow with each loss.
        let third = log.iter().enumerate().filter(|(_, own)| matches!(own, Entry::Lost(_))).nth(2);
        log.truncate(third.map_or(log.len(), |(at, _)| at));
        let [mut old, mut new] = [false, true].map(|by_requests| new_judge(&model, by_requests));
        let expected = judged(&mut old, &log);
        assert_eq!(
            judged(&mut new, &log),
            expected,
            "seed {seed}\n{}\n{}",
            model.program().text(),
            text(&model, &log)
        );
        *tally.entry(expected.0).or_default() += 1;
        if expected.0 == Verdict::Pass {
            old.reset().unwrap();
            let mut covered = (0..new.coverage.total() as u32).filter(|id| new.coverage.is_covered(*id));
            assert!(
                new.coverage.covered() > 0 && covered.all(|id| old.coverage.is_possible(id)),
                "seed {seed}"
            );
        }
    }
    assert!(tally.len() == 2 && tally.values().all(|count| *count > 200), "{tally:?}");
}

fn entries(model: &dyn Model, log: &str) -> Vec<Entry> {
    log.split(';').map(|text| parse_event(model.alphabet(), text.trim()).unwrap()).collect()
}

const STORE: &str = "type C = 0..=999
    input get(c: C, k: int) on c, put(c: C, k: int, v: int) on c, size(c: C) on c
    output is(c: C, v: int) on c, ok(c: C) on c
    var m: map<int, int> = {}
    state S { get?(c, k) then is!(c, m.get(k, 0))  put?(c, k, v) { m[k] = v } then ok!(c)  size?(c) then is!(c, m.len()) }";

#[test]
fn a_lost_request_may_take_effect_once_at_any_later_time_or_never() {
    let model = machine(STORE);
    for (log, wrong) in [
        ("?put(0,1,7); lost 0; delta; ?get(0,1); !is(0,0); delta; ?get(1,1); !is(1,7)", None),
        ("?put(0,1,7); lost 0; ?get(0,1); !is(0,7); ?get(0,1); !is(0,0)", Some(5)),
        ("?put(0,1,7); lost 0; ?get(1,1); !is(1,7); ?put(1,1,8); !ok(1); ?get(1,1); !is(1,7)", Some(7)),
        ("?put(0,1,7); ?put(0,2,8); lost 0; ?get(1,2); !is(1,8); ?get(1,1); !is(1,0)", Some(6)),
        ("?put(0,1,7); lost 0; !ok(0)", Some(2)),
        ("?put(0,1,7); lost 64; delta", Some(2)),
        ("?put(0,1,7); !ok(64)", Some(1)),
    ] {
        for by_requests in [false, true] {
            assert_eq!(judged(&mut new_judge(&model, by_requests), &entries(&model, log)).1, wrong, "{log}");
        }
    }
}

#[test]
fn a_write_that_changes_nothing_now_may_still_be_needed_later() {
    let model = machine(STORE);
    let log = "?put(0,1,0); ?put(1,1,5); !ok(1); ?get(1,1); !is(1,5); ?get(1,1); !is(1,0); !ok(0)";
    assert_eq!(judged(&mut new_judge(&model, true), &entries(&model, log)), (Verdict::Pass, None));
}

#[test]
fn requests_on_different_keys_are_never_ordered() {
    let model = machine(STORE);
    let all = |line: &dyn Fn(usize) -> String| (0..1_000).map(line).collect::<Vec<_>>().join(";");
    let puts = [all(&|c| format!("?put({c},{c},1)")), all(&|c| format!("!ok({})", 999 - c))].join(";");
    let mut judge = new_judge(&model, true);
    let log = entries(&model, &format!("{puts}; ?size(0); !is(0,1000); ?get(5,77); !is(5,0)"));
    assert_eq!(judged(&mut judge, &log), (Verdict::Fail, Some(2_003)));
    assert!(judge.effort() < 10_000, "{}", judge.effort());
}

#[test]
fn a_footprint_names_the_keys_that_the_input_decides() {
    let cells = |rule: &str| {
        let model = machine(&format!(
            "input a(k: int), w  output r(v: int)  var m: map<int, int> = {{}}  var fixed = [1, 2]
            fn at(all: map<int, int>, k: int) -> int = all.get(k + 1, 0)
            fn end(all: map<int, int>, k: int) -> int = if k in all {{ end(all, k + 1) }} else {{ k }}
            state S {{ a?(k) if (k > 0 || k <= 0) {rule}  w? {{ m[0] = 1 }} then r!(0) }}"
        ));
        let (input, mut cells) = (model.alphabet().parse(Direction::Input, "a(4)").unwrap(), Vec::new());
        model.capabilities().requests.map(|own| own.cells(&input, &mut cells)).map(|()| cells)
    };
    let key = |key| Cell::Entry(0, Value::Int(key));
    assert_eq!(cells("then r!(fixed[0])"), Some(vec![]));
    assert_eq!(cells("{ let j = 2 * k  m[j] = at(m, k) } then r!(0)"), Some(vec![key(8), key(5)]));
    for whole in [
        "then r!(m.len())",
        "then r!(m.get(at(m, k), 0))",
        "then r!(end(m, k))",
        "then r!(m.get(1 / (k - 4), 0))",
    ] {
        assert_eq!(cells(whole), Some(vec![Cell::Variable(0)]), "{whole}");
    }
    for other in
        ["&& k > 0 then r!(0)", "then r!(0) then r!(1)", "then r!(0) if k > 0 then r!(1) if k < 0", ""]
    {
        assert_eq!(cells(other), None, "{other}");
    }
}

#[test]
fn a_conflict_is_a_failing_log_whose_other_replies_can_be_ordered() {
    let (mut alone, mut sizes) = (0, 0);
    for seed in 0..300 {
        let random = &mut Random::seed_from_u64(seed);
        let model = random_model(random, false);
        let log = random_log(&model, random, 120, 0.02);
        let (Verdict::Fail, Some(wrong)) = judged(&mut new_judge(&model, true), &log) else { continue };
        let Some(found) =
            conflict(&model, &log[..=wrong], wrong, MAX_READINGS).unwrap().filter(|own| own.stands_alone)
        else {
            continue;
        };
        let is_kept =
            |at: &usize| found.exchanges.iter().any(|own| own.sent == *at || own.ended == Some(*at));
        let kept: Vec<Entry> = (0..=wrong).filter(is_kept).map(|at| log[at].clone()).collect();
        let outcome = judged(&mut new_judge(&model, false), &kept);
        assert_eq!(outcome, (Verdict::Fail, Some(kept.len() - 1)), "seed {seed}\n{}", text(&model, &kept));
        (alone, sizes) = (alone + 1, sizes + found.exchanges.len());
    }
    assert!(alone > 80 && sizes < 3 * alone, "{alone} conflicts with {sizes} requests");
}

#[test]
fn a_stale_read_keeps_the_write_that_it_saw_and_the_one_that_it_missed() {
    let model = machine(STORE);
    let noise = |from: usize| {
        (from..from + 50)
            .map(|n| format!("?put(3,2,{n}); ?get(4,2); !ok(3); !is(4,{n});"))
            .collect::<String>()
    };
    let log =
        format!("?put(0,1,7); !ok(0); {} ?put(1,1,8); !ok(1); {} ?get(2,1); !is(2,7)", noise(0), noise(50));
    let log = entries(&model, &log);
    let found = conflict(&model, &log, log.len() - 1, MAX_READINGS).unwrap().unwrap();
    assert_eq!(Vec::from_iter(found.exchanges.iter().map(|own| own.sent)), [0, 202, 404]);
}
