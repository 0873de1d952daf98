//! What double steps cost when a test is generated, and save when it runs (Roelofs, section 4.2).

use std::path::Path;
use std::time::Instant;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use sparring_engine::Assumption;
use sparring_engine::finite::{Finite, Limits};
use sparring_engine::game::{Arena, Scope, Solution};
use sparring_engine::suspension::{Node, Suspension};
use sparring_engine::testcase::{self, INCONCLUSIVE, PASS, Point, Suite};
use sparring_frontends::load::ModelFile;
use sparring_frontends::reader::Directions;
use sparring_model::automaton::{Builder, DELTA, Names};
use sparring_model::{Automaton, Direction, Random};

use crate::{heading, mean, models, name};

const GOALS: usize = 40;
const RUNS: u32 = 200;
const RETRIES: u32 = 2;
/// A goal that takes more rounds than this under some assumption is left out for all.
const CAP: f64 = 1e4;
/// In microseconds.
const ROUND: f64 = 1_000.0;

/// Three inputs and three outputs. Each state has each input with 70%, each output with 25%, and else often silence too.
fn generated(states: u32, seed: u64) -> Automaton {
    let (mut random, mut builder) = (Random::seed_from_u64(seed), Builder::new(""));
    for state in 0..states {
        for (direction, share) in [(Direction::Input, 0.7), (Direction::Output, 0.25)] {
            for name in ["a", "b", "c"] {
                let label = builder.label(direction, name);
                if random.random_bool(share) {
                    builder.edge(state, label, random.random_range(0..states), 0);
                }
            }
        }
        if random.random_bool(0.5) {
            builder.edge(state, DELTA, state, 0);
        }
    }
    builder.finish(Names::Numbered(states), 0)
}

/// The mean rounds and events until a run passes. The system and the races choose at random; a reset is a round.
fn execute(arena: Arena, suite: &Suite, random: &mut Random) -> Option<[f64; 2]> {
    let (mut rounds, mut events) = (0.0, 0.0);
    for _ in 0..RUNS {
        let (mut point, mut node) = (suite.tests[0].start, 0);
        while point != PASS {
            rounds += 1.0;
            if rounds > CAP * f64::from(RUNS) {
                return None;
            }
            let Point::Play(proposal, branches) = &suite.points[point as usize] else {
                (point, node) = (suite.tests[0].start, 0);
                continue;
            };
            let output = arena.suspension.outputs(node).choose(random)?;
            let moves: Vec<_> =
                arena.moves(arena.choice(node, *proposal), *output).into_iter().flatten().collect();
            let played = moves.choose(random)?;
            events += played.labels().count() as f64;
            node = played.target;
            point = branches
                .iter()
                .find(|branch| branch.labels().eq(played.labels()))
                .map_or(INCONCLUSIVE, |branch| branch.target);
        }
    }
    Some([rounds, events].map(|total| total / f64::from(RUNS)))
}

/// Microseconds to generate (the best of five), branches of the test, rounds and events.
fn measure(suspension: &Suspension, assumption: Assumption, goal: Node) -> Option<[f64; 4]> {
    let arena = Arena::new(suspension, assumption);
    let goals: Vec<bool> = arena.nodes().map(|node| node == goal).collect();
    let generate = || {
        let start = Instant::now();
        let solution = Solution::new(arena, &goals, Scope::Everywhere);
        let mut builder = testcase::Builder::new(arena, 1_000_000);
        solution.jokers(0)?;
        testcase::reach(&mut builder, &solution, String::new(), RETRIES).ok()?;
        Some((builder.finish(), start.elapsed()))
    };
    let (suite, time) = (0..5).filter_map(|_| generate()).min_by_key(|(_, time)| *time)?;
    let [rounds, events] = execute(arena, &suite, &mut Random::seed_from_u64(goal.into()))?;
    let size: usize = (0..suite.points.len() as u32).map(|point| suite.branches(point).len()).sum();
    Some([1e6 * time.as_secs_f64(), size as f64, rounds, events])
}

fn report(name: &str, automata: &[Automaton]) {
    let mut rows: Vec<Vec<[f64; 4]>> = Vec::new();
    for automaton in automata {
        let suspension = Suspension::complete(automaton, 1_000_000).expect("it is small");
        let goals = (1..suspension.nodes() as Node).step_by(suspension.nodes().div_ceil(GOALS));
        rows.extend(goals.filter_map(|goal| {
            Assumption::GAMES.iter().map(|each| measure(&suspension, *each, goal)).collect::<Option<Vec<_>>>()
        }));
    }
    let means: Vec<[f64; 4]> =
        (0..5).map(|game| [0, 1, 2, 3].map(|at| mean(rows.iter().map(|row| row[game][at])))).collect();
    for (assumption, [time, size, rounds, events]) in Assumption::GAMES.iter().zip(&means) {
        let (extra, saved) = (means[4][0] - time, rounds - means[4][2]);
        let reuses = match assumption {
            Assumption::Concurrent => String::new(),
            _ if saved <= 0.02 * rounds => "never".to_owned(),
            _ => format!("{:.0}", (extra / (saved * ROUND)).ceil().max(1.0)),
        };
        println!(
            "| {name} | {} | {assumption} | {time:.0} | {size:.0} | {rounds:.1} | {events:.1} | {reuses} |",
            rows.len()
        );
    }
}

pub fn run(corpus: &Path) {
    heading(&[
        "models",
        "goals",
        "assumption",
        "generation, µs",
        "branches",
        "rounds",
        "events",
        "`concurrent` pays at run",
    ]);
    let load = |path: &Path| {
        let model = ModelFile::open(path, &Directions::default())
            .and_then(|file| file.instantiate(&[]))
            .expect("it loads");
        Finite::exact(&*model, Limits { states: 100_000, values: 100 })
            .expect("it is finite")
            .automaton
            .into_owned()
    };
    report("popup", &[load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/models/popup.spar"))]);
    for path in models(corpus, &["iolts"]) {
        report(&name(&path), &[load(&path)]);
    }
    for folder in ["iolts/ioco_pairs", "stochastic"] {
        let automata: Vec<Automaton> = models(corpus, &[folder]).iter().map(|path| load(path)).collect();
        automata.first().inspect(|_| report(folder, &automata));
    }
    for states in [20, 200, 2_000] {
        report(
            &format!("5 random, {states} states"),
            &(0..5).map(|seed| generated(states, seed)).collect::<Vec<_>>(),
        );
    }
}
