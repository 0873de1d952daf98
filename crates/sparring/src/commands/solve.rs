//! `sparring solve`.

use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;
use serde_json::json;
use sparring_engine::Assumption;
use sparring_engine::game::frequencies::Frequencies;
use sparring_engine::game::{Arena, Mark, PlayStep, Proposal, Round, Scope, Solution, example_play};
use sparring_engine::goal::GoalAutomaton;
use sparring_engine::races::node_text;
use sparring_engine::suspension::{Node, Suspension};
use sparring_model::automaton::Label;
use sparring_model::diagnostic::{clip, count};

use super::goal::GoalOptions;
use crate::cli::Common;
use crate::draw::{self, Diagram};
use crate::outcome::{Problem, Result, Status};
use crate::report::{self, BOLD, columns, labelled};

/// The expected steps are proved to this relative error, unless that takes more than this many branches to visit.
const TOLERANCE: f64 = 1e-7;
const EFFORT: usize = 4_000_000_000;
/// The longest lists, in the report and in JSON.
const SHOWN: usize = 12;
const LISTED: usize = 10_000;

#[derive(Args, Debug)]
#[command(after_help = "Without --assume, the five game assumptions stand side by side.

Examples:
  sparring solve popup.spar --goal Article
  sparring solve stack.spar --when 'items.len() == 3' --assume concurrent")]
pub struct Options {
    /// A finite model
    model: PathBuf,
    /// How many steps a reset is worth, for the expected steps of a model with probabilities
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    reset_cost: u32,
    #[command(flatten)]
    goal: GoalOptions,
}

/// The game under one assumption, from the initial state.
#[derive(Serialize)]
struct Answer {
    assume: &'static str,
    winning: bool,
    rounds: Option<u32>,
    jokers: Option<u32>,
    distance: Option<u32>,
    winning_states: usize,
    region: Vec<String>,
    play: Vec<Turn>,
    defeats: Vec<String>,
}

#[derive(Serialize)]
struct Turn {
    state: String,
    propose: String,
    events: Vec<String>,
    mark: u8,
    joker: bool,
}

struct Game<'a> {
    board: &'a GoalAutomaton<'a>,
    suspension: &'a Suspension<'a>,
    goals: Vec<bool>,
}

pub fn run(options: &Options, common: &Common) -> Result<Status> {
    with_game(&options.model, &options.goal, common, |game| solve(options, common, game))
}

/// The strategy for `goal`.
pub fn diagram(model: &Path, goal: &GoalOptions, common: &Common) -> Result<Diagram> {
    with_game(model, goal, common, |game| {
        let arena = Arena::new(game.suspension, common.assumption());
        let solution = Solution::new(arena, &game.goals, Scope::Everywhere);
        let title = format!("reach {} under {}", goal.text().unwrap_or_default(), arena.assumption);
        Ok(draw::strategy::of_solution(title, arena, &solution, &game.goals, |node| game.name(node)))
    })
}

fn with_game<T>(
    model: &Path,
    goal: &GoalOptions,
    common: &Common,
    then: impl FnOnce(&Game) -> Result<T>,
) -> Result<T> {
    let file = goal.open(common, model)?;
    let (model, _) = common.bind(&file, None)?;
    let goal = goal.resolve(&file, &*model)?;
    let goal = goal.ok_or_else(|| {
        Problem::usage("there is no goal").help("pass --goal, --transition, --when or --purpose")
    })?;
    let watched = goal.watch(&*model)?;
    let board = GoalAutomaton::new(&*model, &watched, &goal, common.limits())?;
    let suspension = Suspension::complete(&board.finite.automaton, common.limits().states)?;
    then(&Game { board: &board, goals: board.goal_nodes(&suspension), suspension: &suspension })
}

fn solve(options: &Options, common: &Common, game: &Game) -> Result<Status> {
    let Game { board, suspension, .. } = game;
    let assumptions = common.assume.map_or(Assumption::GAMES.to_vec(), |one| vec![one.for_planning()]);
    let answers: Vec<Answer> = assumptions.into_iter().map(|assumption| game.answer(assumption)).collect();
    let main = answers.last().expect("there is an assumption");
    let odds = board.finite.has_probabilities().then(|| game.odds(options.reset_cost));
    let expected = odds.map(|odds| odds.map(|(steps, _)| steps));
    let is_almost_sure = odds.flatten().map(|(_, is_sure)| is_sure);

    if common.json {
        let mut result = json!(main);
        result["states"] = suspension.nodes().into();
        let bounds = expected.flatten().filter(|[steps, ..]| steps.is_finite());
        result["expected"] =
            json!(bounds.map(|[steps, low, high]| json!({ "steps": steps, "low": low, "high": high })));
        result["almost_sure"] = json!(is_almost_sure);
        if answers.len() > 1 {
            result["assumptions"] =
                answers.iter().map(|answer| (answer.assume.to_owned(), json!(answer))).collect();
        }
        report::json(&result);
        return Ok(Status::Done);
    }
    game.print(&answers, &options.goal.text().unwrap_or_default());
    let expected = expected.map(|expected| match expected {
        None => "not defined, since the outputs do not always tell the state".to_owned(),
        Some([_, low, _]) if low.is_infinite() => "infinite".to_owned(),
        Some([steps, low, high]) if high - low <= 1e-4 * steps => {
            format!("{steps:.3} steps with the best strategy, if a reset counts as {}", options.reset_cost)
        }
        Some([_, low, high]) => format!("between {low:.3} and {high:.3} steps; more is not proved"),
    });
    expected.iter().for_each(|text| report::say(labelled("expected", text)));
    let chance =
        is_almost_sure.map(|is_sure| if is_sure { "with probability 1" } else { "the goal may be missed" });
    chance.iter().for_each(|text| report::say(labelled("without a reset", text)));
    Ok(Status::Done)
}

impl Game<'_> {
    fn name(&self, node: Node) -> String {
        let is_past =
            self.suspension.members(node).iter().all(|state| self.board.finite.state(*state).mark != 0);
        node_text(&self.board.finite, self.suspension, node) + if is_past { " (taken)" } else { "" }
    }

    fn label(&self, label: Label) -> String {
        self.suspension.automaton.label_text(label)
    }

    fn proposal(&self, proposal: Proposal) -> String {
        proposal.map_or("observe".to_owned(), |input| self.label(input))
    }

    fn answer(&self, assumption: Assumption) -> Answer {
        let arena = Arena::new(self.suspension, assumption);
        let solution = Solution::new(arena, &self.goals, Scope::Initial);
        let region = || arena.nodes().filter(|node| solution.is_winning(*node));
        let scenes = example_play(arena, &solution);
        let turn = |scene: &PlayStep| Turn {
            state: self.name(scene.node),
            propose: self.proposal(scene.proposal),
            events: scene.played.1.labels().map(|label| self.label(label)).collect(),
            mark: scene.played.1.mark as u8,
            joker: scene.defeat.is_some(),
        };
        let defeats = scenes.iter().filter_map(|scene| Some(self.defeat(scene, scene.defeat?)));
        Answer {
            assume: assumption.name(),
            winning: solution.is_winning(0),
            rounds: solution.rounds(0),
            jokers: solution.jokers(0),
            distance: solution.distance(0),
            winning_states: region().count(),
            region: region().take(LISTED).map(|node| self.name(node)).collect(),
            play: scenes.iter().take(LISTED).map(turn).collect(),
            defeats: defeats
                .take(LISTED)
                .chain(solution.jokers(0).is_none().then(|| self.why_unreachable(arena)))
                .collect(),
        }
    }

    fn defeat(&self, scene: &PlayStep, (output, round): (Label, Round)) -> String {
        let (state, [output, hoped]) =
            (self.name(scene.node), [output, scene.played.0].map(|label| self.label(label)));
        let choice =
            |text: &str| if text == "delta" { "stay silent".to_owned() } else { format!("give {text}") };
        let what = match (scene.proposal.map(|input| self.label(input)), round.mark) {
            (None, _) => format!("the system need not {}; it can {}", choice(&hoped), choice(&output)),
            (Some(input), Mark::Output) => format!("{input} can lose the race against {output}, and be lost"),
            (Some(input), Mark::OutputInput) => format!("{output} can cross {input} and come first"),
            (Some(input), Mark::InputOutput) => format!("{output} can cross {input} and come second"),
            (Some(input), Mark::Input) => format!("{input} can get through before {hoped}"),
        };
        let end = match round.target == scene.node {
            true => "which gains nothing".to_owned(),
            false => format!("which ends in {}", self.name(round.target)),
        };
        format!("in {state}, {what}, {end}")
    }

    fn why_unreachable(&self, arena: Arena) -> String {
        let holds_goal =
            |node: Node| self.suspension.members(node).iter().any(|state| self.board.goals[*state as usize]);
        match arena.nodes().find(|node| holds_goal(*node)) {
            None => "no trace of the model leads there".to_owned(),
            Some(node) if !self.goals.contains(&true) => format!("the tester can never be sure to be there; the nearest it gets is {}", self.name(node)),
            Some(_) if arena.assumption == Assumption::OutputEager => "every way there needs an input where the system must speak, or may refuse it".to_owned(),
            Some(_) => "every way there needs an input that some possible state refuses, or ends in the middle of a double step".to_owned(),
        }
    }

    /// The least expected steps with their bounds, and whether the goal is almost sure without a reset.
    /// `None` if the model's probabilities do not give those of a node.
    fn odds(&self, reset_cost: u32) -> Option<([f64; 3], bool)> {
        let arena = Arena::new(self.suspension, Assumption::InputEager);
        if arena.nodes().any(|node| self.suspension.members(node).len() > 1) {
            return None;
        }
        if self.goals[0] {
            return Some(([0.0; 3], true));
        }
        let is_target = |_, arc: sparring_engine::suspension::Arc| self.goals[arc.target as usize];
        let process =
            Frequencies::new(f64::INFINITY).process(&self.board.finite, arena, reset_cost.into(), is_target);
        let plan = process.solve(TOLERANCE, EFFORT);
        Some(([plan.steps, plan.bounds[0], plan.bounds[1]], process.almost_sure()[0]))
    }

    fn print(&self, answers: &[Answer], goal: &str) {
        let main = &answers[answers.len() - 1];
        let verdict = match (main.rounds, main.jokers) {
            (Some(rounds), _) => format!("can be forced in {}", count(rounds, "round")),
            (_, Some(0)) => {
                "can be forced by trying until an input gets through, with no bound on the rounds".to_owned()
            }
            (_, Some(jokers)) => format!("cannot be forced; it takes {}", count(jokers, "joker")),
            _ => "is out of reach".to_owned(),
        };
        if answers.len() > 1 {
            let number = |value: Option<u32>| value.map_or("-".to_owned(), |value| value.to_string());
            let heading =
                ["assumption", "forced", "rounds", "jokers", "distance", "winning states"].map(str::to_owned);
            let rows = answers.iter().map(|answer| {
                let region = format!("{} of {}", answer.winning_states, self.suspension.nodes());
                let forced = if answer.winning { "yes" } else { "no" }.to_owned();
                vec![
                    answer.assume.to_owned(),
                    forced,
                    number(answer.rounds),
                    number(answer.jokers),
                    number(answer.distance),
                    region,
                ]
            });
            report::say(columns(&[heading.to_vec()].into_iter().chain(rows).collect::<Vec<_>>()));
        }
        report::say(format_args!("Under {}, {BOLD}{goal} {verdict}{BOLD:#}.\n", main.assume));
        if !main.play.is_empty() {
            let heading = ["state", "tester", "round", ""].map(str::to_owned).to_vec();
            let rows = main.play.iter().take(4 * SHOWN).map(|turn| {
                vec![
                    clip(&turn.state, 60),
                    turn.propose.clone(),
                    turn.events.join(" "),
                    if turn.joker { "joker" } else { "" }.to_owned(),
                ]
            });
            let more = main.distance.unwrap_or(0) as usize > 4 * SHOWN;
            report::say(
                columns(&[heading].into_iter().chain(rows).collect::<Vec<_>>())
                    + if more { "  …\n" } else { "" },
            );
        }
        main.defeats.iter().take(SHOWN).for_each(|defeat| report::say(labelled("why", defeat)));
        let more = if main.winning_states > SHOWN {
            format!("; and {} more", main.winning_states - SHOWN)
        } else {
            String::new()
        };
        if main.winning_states > 0 {
            report::say(labelled(
                "forced from",
                &(main.region[..main.region.len().min(SHOWN)].join("; ") + &more),
            ));
        }
    }
}
