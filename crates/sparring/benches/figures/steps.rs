//! Steps to full coverage and to each goal, with a model playing itself.

use std::path::Path;

use serde_json::Value;
use sparring_frontends::load::ModelFile;
use sparring_frontends::reader::Directions;

use crate::{heading, mean, models, name, sparring};

/// A run that gets this far counts as this many, which favours the walk.
const CAP: u64 = 50_000;
/// At most this many goals of one model, evenly spread.
const GOALS: usize = 100;

fn play(model: &Path, seed: u64, options: &[&str]) -> Value {
    let (model, seed) = (model.to_string_lossy(), seed.to_string());
    sparring(&[&["test", &model, "--against", &model, "--seed", &seed], options].concat())
}

fn count(result: &Value, keys: &[&str]) -> f64 {
    keys.iter().filter_map(|key| result[key].as_f64()).sum()
}

pub fn coverage(corpus: &Path) {
    for model in models(corpus, &["mealy/mqtt"]).iter().filter(|path| name(path).starts_with("mosquitto")) {
        let inputs: Vec<f64> =
            (1..=200).map(|seed| count(&play(model, seed, &["--coverage", "100"]), &["inputs"])).collect();
        let (least, most) =
            (inputs.iter().copied().fold(f64::MAX, f64::min), inputs.iter().copied().fold(0.0, f64::max));
        println!(
            "mosquitto, inputs to cover every transition, 200 seeds: mean {:.0}, from {least} to {most}\n",
            mean(inputs)
        );
    }
    heading(&["model", "default", "shortest paths", "random walk"]);
    for model in models(corpus, &["iolts", "nondet", "stochastic"]) {
        let cells = ["coverage", "shortest", "random"].map(|strategy| {
            let options = ["--coverage", "100", "--steps", "500000", "--strategy", strategy];
            let runs: Vec<Value> = (1..=5).map(|seed| play(&model, seed, &options)).collect();
            let share = mean(
                runs.iter()
                    .map(|run| count(&run["coverage"], &["covered"]) / count(&run["coverage"], &["total"])),
            );
            let steps = mean(runs.iter().map(|run| count(run, &["inputs", "outputs", "silences", "resets"])));
            format!(
                "{steps:.0}{}",
                if share < 1.0 { format!(" ({:.1}%)", (1e3 * share).floor() / 10.0) } else { String::new() }
            )
        });
        println!("| {} | {} |", name(&model), cells.join(" | "));
    }
}

/// The mean steps over `seeds`, and how many runs missed the goal.
fn steps_to(model: &Path, goal: &str, strategy: Option<&str>, seeds: std::ops::Range<u64>) -> (f64, usize) {
    let cap = CAP.to_string();
    let options = [
        &["--goal", goal, "--steps", &cap][..],
        &strategy.map_or(Vec::new(), |name| vec!["--strategy", name]),
    ]
    .concat();
    let runs: Vec<Option<f64>> =
        seeds.map(|seed| play(model, seed, &options)["goal"]["steps"].as_f64()).collect();
    (
        mean(runs.iter().map(|steps| steps.unwrap_or(CAP as f64))),
        runs.iter().filter(|steps| steps.is_none()).count(),
    )
}

pub fn goals(corpus: &Path) {
    heading(&[
        "model",
        "goals",
        "walk",
        "game",
        "expected",
        "default",
        "hardest tenth: walk",
        "game",
        "expected",
        "default",
        "default / walk",
        "missed: walk, default",
    ]);
    for model in models(corpus, &["iolts", "stochastic"]) {
        let loaded = ModelFile::open(&model, &Directions::default())
            .and_then(|file| file.instantiate(&[]))
            .expect("it loads");
        let states = (0..loaded.structure().state_count() as u32)
            .step_by(loaded.structure().state_count().div_ceil(GOALS));
        let is_goal = |goal: &String| {
            let answer =
                sparring(&["solve", &model.to_string_lossy(), "--goal", goal, "--assume", "concurrent"]);
            answer["distance"].as_u64() > Some(0)
        };
        // Other seeds rank the goals than measure them, so that the walk is not picked for its bad luck.
        let goals = states.map(|state| loaded.structure().location_name(state)).filter(is_goal);
        let mut goals: Vec<(f64, String)> =
            goals.map(|goal| (steps_to(&model, &goal, Some("random"), 100..105).0, goal)).collect();
        goals.sort_by(|a, b| b.0.total_cmp(&a.0));
        let hardest = goals.len().div_ceil(10);
        let results = [Some("random"), Some("game"), Some("expected"), None].map(|strategy| {
            let seeds = |rank: usize| 0..if rank < hardest { 20 } else { 5 };
            goals
                .iter()
                .enumerate()
                .map(|(rank, (_, goal))| steps_to(&model, goal, strategy, seeds(rank)))
                .collect::<Vec<_>>()
        });
        let means =
            |first: usize| results.each_ref().map(|each| mean(each[..first].iter().map(|(steps, _)| *steps)));
        let cells = [means(goals.len()), means(hardest)]
            .concat()
            .iter()
            .map(|steps| format!("{steps:.0}"))
            .collect::<Vec<_>>()
            .join(" | ");
        let missed = |index: usize| results[index].iter().map(|(_, missed)| missed).sum::<usize>();
        println!(
            "| {} | {} | {cells} | {:.3} | {}, {} |",
            name(&model),
            goals.len(),
            means(hardest)[3] / means(hardest)[0],
            missed(0),
            missed(3)
        );
    }
}
