//! Seeded random guards: the embedded tier, z3 and cvc5 against the evaluator and each other.

use std::path::Path;
use std::sync::Arc;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use sparring_frontends::lang::symbolic::solve_first_guard;
use sparring_frontends::lang::{self, Machine, Program};
use sparring_model::solve::Answer;
use sparring_model::{Action, ActionId, Model, Random, Value};

use super::*;

const PATTERNS: [&str; 6] = ["[ab]*", "a+b?", "(ab|ba){1,2}", ".?b", "[^a]*", "^a.{2}$"];

fn pick(random: &mut Random, options: &[&str]) -> String {
    options.choose(random).unwrap().to_string()
}

fn int(random: &mut Random, depth: u32, scale: i64) -> String {
    let factor = random.random_range(-4..=5);
    let mut inner = || int(&mut Random::seed_from_u64(random.random()), depth.saturating_sub(1), scale);
    let (a, b) = if depth == 0 { Default::default() } else { (inner(), inner()) };
    match random.random_range(0..if depth == 0 { 5 } else { 15 }) {
        0 => format!("({})", random.random_range(-5 * scale..=5 * scale)),
        1..=3 => pick(random, &["x", "y"]),
        4 => pick(random, &["s.len()", "x", "y", "m.len()", "m.sum()"]),
        5..=6 => format!("({a} + {b})"),
        7 => format!("({a} - {b})"),
        8..=9 => format!("({factor} * {a})"),
        10 => format!("({a} {} {})", pick(random, &["/", "%"]), [3, -2, 7][random.random_range(0..3)]),
        11 => format!("{}({a}, {b})", pick(random, &["min", "max"])),
        12 => format!("(if {} {{ {a} }} else {{ {b} }})", condition(random, depth - 1, scale)),
        13 => pick(
            random,
            &[
                "[x, 2, y][abs(x) % 3]",
                "{x, y, 1}.len()",
                "{x: 1, 2: y}.get(y, 0)",
                "[v for v in [x, y, 3] if v > 0].take(2).sum()",
                "{x, y, 0}.max()",
            ],
        ),
        _ => pick(random, &["(x * y)", "twice(x)", "(6 / y)"]),
    }
}

fn condition(random: &mut Random, depth: u32, scale: i64) -> String {
    let mut inner = || condition(&mut Random::seed_from_u64(random.random()), depth - 1, scale);
    let (a, b) = if depth == 0 { Default::default() } else { (inner(), inner()) };
    match random.random_range(0..if depth == 0 { 7 } else { 14 }) {
        0..=3 => format!(
            "{} {} {}",
            int(random, 2.min(depth + 1), scale),
            pick(random, &["==", "==", "!=", "<", "<=", ">", ">="]),
            int(random, depth.min(1), scale)
        ),
        4 => pick(
            random,
            &["b", "e == red", "e > green", "x in m", "x in -1..2", "[x, y] == [y, 1]", "m == {x}"],
        ),
        5 => format!("s.matches(\"{}\")", pick(random, &PATTERNS)),
        6 => pick(
            random,
            &[
                "s == \"ab\"",
                "s.starts_with(\"b\")",
                "s.contains(\"ba\")",
                "s + \"a\" == \"ba\"",
                "s.ends_with(\"a\")",
                "s == (if b { \"a\" } else { \"bb\" })",
            ],
        ),
        7..=11 => format!("({a} && {b})"),
        12 => format!("({a} || {b})"),
        _ => format!("!({a})"),
    }
}

/// With `scale` 1, there are few enough values to list.
fn program(seed: u64, scale: i64, solver: &Arc<Solver>) -> (Program, String) {
    let guard = condition(&mut Random::seed_from_u64(seed), 3, scale);
    let (range, limit) =
        (format!("-{0}..={0}", 3 * scale), if scale == 1 { " && s.matches(\"[ab]{0,3}\")" } else { "" });
    let text = format!(
        "enum E {{ red, green, blue }}  fn twice(n: int) -> int = 2 * n
         input go(x: {range}, y: {range}, b: bool, e: E, s: str, m: set<0..=1>)
         state S {{ go?(x, y, b, e, s, m) if {guard}{limit} {{ let a = [x, y]; let c = b; let d = e; let t = s; let u = m }} }}"
    );
    (
        lang::compile_alone(
            Path::new("m.spar"),
            text,
            &lang::Options { solver: solver.clone(), ..Default::default() },
        )
        .unwrap(),
        guard,
    )
}

fn has_solution(program: Program) -> bool {
    let machine = Machine::new(Arc::new(program), &[]).unwrap();
    let words = (1..16).map(|n: u32| Value::str(&format!("{n:b}")[1..].replace('0', "a").replace('1', "b")));
    let mut rows = vec![Vec::new()];
    for ty in machine.alphabet().signature(ActionId(0)).types() {
        let values = ty.values(100).unwrap_or_else(|| words.clone().collect());
        rows = rows
            .iter()
            .flat_map(|row| values.iter().map(move |value| [&row[..], std::slice::from_ref(value)].concat()))
            .collect();
    }
    let mut steps = Vec::new();
    rows.iter().any(|row| {
        machine.after(&machine.initial(), &Action::new(ActionId(0), row), &mut steps).is_ok()
            && !steps.is_empty()
    })
}

/// Whether there are values, if the solver can tell. Those that it gives have passed the evaluator.
fn decide(seed: u64, scale: i64, solver: &Arc<Solver>) -> Option<bool> {
    match solve_first_guard(&program(seed, scale, solver).0, &mut Random::seed_from_u64(seed)) {
        Answer::Found(_) => Some(true),
        Answer::None => Some(false),
        Answer::Unknown => None,
    }
}

#[test]
fn the_embedded_tier_agrees_with_listing_all_values() {
    let (solver, mut tally) = (Arc::new(Solver::default()), [0; 3]);
    for seed in 0..300 {
        let (answer, (program, guard)) = (decide(seed, 1, &solver), program(seed, 1, &solver));
        assert!(
            answer.is_none_or(|answer| answer == has_solution(program)),
            "seed {seed}: {answer:?} for {guard}"
        );
        tally[answer.map_or(2, usize::from)] += 1;
    }
    let [none, found, unknown] = tally;
    assert!(none > 30 && found > 200 && unknown < 30, "{tally:?}");
}

#[test]
#[ignore = "needs z3 and cvc5"]
fn all_tiers_agree_on_small_and_wide_ranges() {
    let process =
        |name| Arc::new(Solver::only(Box::new(SmtProcess::new(name, Duration::from_secs(2)).unwrap())));
    let (solvers, mut decided) = ([Arc::new(Solver::default()), process("z3"), process("cvc5")], [0; 3]);
    for (seed, scale) in (0..150).flat_map(|seed| [(seed, 1), (seed, 1_000_000)]) {
        let answers = solvers.each_ref().map(|solver| decide(seed, scale, solver));
        let (program, guard) = program(seed, scale, &solvers[0]);
        let all: Vec<bool> =
            answers.into_iter().flatten().chain((scale == 1).then(|| has_solution(program))).collect();
        assert!(
            all.windows(2).all(|pair| pair[0] == pair[1]),
            "seed {seed}, scale {scale}: {answers:?} for {guard}"
        );
        (0..3).for_each(|at| decided[at] += u32::from(answers[at].is_some()));
    }
    println!("of 300 guards, the embedded tier, z3 and cvc5 decided {decided:?}");
    assert!(decided.iter().all(|count| *count > 240), "{decided:?}");
}
