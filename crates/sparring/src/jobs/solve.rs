//! Decides whether the tester can force a goal, and how.

use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};
use sparring_engine::Assumption;
use sparring_engine::game::frequencies::Frequencies;
use sparring_engine::game::{Arena, Mark, PlayStep, Proposal, Round, Scope, Solution, example_play};
use sparring_engine::goal::GoalAutomaton;
use sparring_engine::races::node_text;
use sparring_engine::suspension::{Node, Suspension};
use sparring_io::{Problem, Result};
use sparring_model::automaton::Label;

use crate::config::GoalOptions;
use crate::context::{Context, refuse_time};
use crate::draw::{self, Diagram};

/// The expected steps are proved to this relative error, unless that takes more than this many branches to visit.
const TOLERANCE: f64 = 1e-7;
const EFFORT: usize = 4_000_000_000;
/// The longest list of a result.
const LISTED: usize = 10_000;

#[derive(Debug)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(
    feature = "cli",
    command(after_help = "Without --assume, the five game assumptions stand side by side.

Examples:
  sparring solve popup.spar --goal Article
  sparring solve stack.spar --when 'items.len() == 3' --assume concurrent")
)]
pub struct Options {
    /// A finite model
    pub model: PathBuf,
    /// How many steps a reset is worth, for the expected steps of a model with probabilities
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..)))]
    pub reset_cost: u32,
    #[cfg_attr(feature = "cli", command(flatten))]
    pub goal: GoalOptions,
}

#[derive(Serialize)]
pub struct Solved {
    /// Under the last assumption.
    #[serde(flatten)]
    pub main: Answer,
    pub states: usize,
    #[serde(serialize_with = "if_finite")]
    pub expected: Option<ExpectedSteps>,
    /// Without a reset.
    pub almost_sure: Option<bool>,
    /// Empty where only one was asked for.
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "by_assumption")]
    pub assumptions: Vec<Answer>,
    #[serde(skip)]
    pub goal: String,
    /// `None` for a model without probabilities.
    #[serde(skip)]
    pub reset_cost: Option<u32>,
}

/// With the best strategy, and the bounds that are proved.
#[derive(Clone, Copy, Default, Serialize)]
pub struct ExpectedSteps {
    pub steps: f64,
    pub low: f64,
    pub high: f64,
}

fn if_finite<S: Serializer>(expected: &Option<ExpectedSteps>, serializer: S) -> Result<S::Ok, S::Error> {
    expected.filter(|own| own.steps.is_finite()).serialize(serializer)
}

fn by_assumption<S: Serializer>(answers: &[Answer], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(answers.iter().map(|answer| (answer.assume, answer)))
}

/// The game under one assumption, from the initial state.
#[derive(Clone, Serialize)]
pub struct Answer {
    pub assume: &'static str,
    pub winning: bool,
    pub rounds: Option<u32>,
    pub jokers: Option<u32>,
    pub distance: Option<u32>,
    pub winning_states: usize,
    pub region: Vec<String>,
    pub play: Vec<Turn>,
    pub defeats: Vec<String>,
}

#[derive(Clone, Serialize)]
pub struct Turn {
    pub state: String,
    pub propose: String,
    pub events: Vec<String>,
    pub mark: u8,
    pub joker: bool,
}

struct Game<'a> {
    product: &'a GoalAutomaton<'a>,
    suspension: &'a Suspension<'a>,
    goals: Vec<bool>,
}

pub fn run(options: &Options, context: &Context) -> Result<Solved> {
    let assumptions = context.assumed().map_or(Assumption::GAMES.to_vec(), |one| vec![one.for_planning()]);
    with_game(&options.model, &options.goal, context, |game| {
        let answers: Vec<Answer> =
            assumptions.into_iter().map(|assumption| game.answer(assumption)).collect();
        let reset_cost = game.product.finite.has_probabilities().then_some(options.reset_cost);
        let (expected, almost_sure) = reset_cost.and_then(|cost| game.expectation(cost)).unzip();
        Ok(Solved {
            main: answers.last().expect("there is an assumption").clone(),
            states: game.suspension.nodes(),
            expected,
            almost_sure,
            assumptions: if answers.len() > 1 { answers } else { Vec::new() },
            goal: options.goal.text().unwrap_or_default(),
            reset_cost,
        })
    })
}

/// The strategy for `goal`.
pub fn diagram(model: &Path, goal: &GoalOptions, context: &Context) -> Result<Diagram> {
    with_game(model, goal, context, |game| {
        let arena = Arena::new(game.suspension, context.assumption());
        let solution = Solution::new(arena, &game.goals, Scope::Everywhere);
        let title = format!("reach {} under {}", goal.text().unwrap_or_default(), arena.assumption);
        Ok(draw::strategy::of_solution(title, arena, &solution, &game.goals, |node| game.name(node)))
    })
}

fn with_game<T>(
    model: &Path,
    goal: &GoalOptions,
    context: &Context,
    then: impl FnOnce(&Game) -> Result<T>,
) -> Result<T> {
    let file = goal.open(context, model)?;
    let (model, _) = context.bind(&file, None)?;
    refuse_time(&*model, "`solve`")?;
    let goal = goal.resolve(&file, &*model)?;
    let goal = goal.ok_or_else(|| {
        Problem::usage("there is no goal").help("pass --goal, --transition, --when or --purpose")
    })?;
    let watched = goal.watch(&*model)?;
    let product = GoalAutomaton::new(&*model, &watched, &goal, context.limits())?;
    let suspension = Suspension::complete(&product.finite.automaton, context.limits().states)?;
    then(&Game { product: &product, goals: product.goal_nodes(&suspension), suspension: &suspension })
}

impl Game<'_> {
    fn name(&self, node: Node) -> String {
        let is_past =
            self.suspension.members(node).iter().all(|state| self.product.finite.state(*state).mark != 0);
        node_text(&self.product.finite, self.suspension, node) + if is_past { " (taken)" } else { "" }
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
        let steps = example_play(arena, &solution);
        let turn = |step: &PlayStep| Turn {
            state: self.name(step.node),
            propose: self.proposal(step.proposal),
            events: step.played.1.labels().map(|label| self.label(label)).collect(),
            mark: step.played.1.mark as u8,
            joker: step.defeat.is_some(),
        };
        let defeats = steps.iter().filter_map(|step| Some(self.defeat(step, step.defeat?)));
        Answer {
            assume: assumption.name(),
            winning: solution.is_winning(0),
            rounds: solution.rounds(0),
            jokers: solution.jokers(0),
            distance: solution.distance(0),
            winning_states: region().count(),
            region: region().take(LISTED).map(|node| self.name(node)).collect(),
            play: steps.iter().take(LISTED).map(turn).collect(),
            defeats: defeats
                .take(LISTED)
                .chain(solution.jokers(0).is_none().then(|| self.why_unreachable(arena)))
                .collect(),
        }
    }

    fn defeat(&self, step: &PlayStep, (output, round): (Label, Round)) -> String {
        let (state, [output, hoped]) =
            (self.name(step.node), [output, step.played.0].map(|label| self.label(label)));
        let choice =
            |text: &str| if text == "delta" { "stay silent".to_owned() } else { format!("give {text}") };
        let what = match (step.proposal.map(|input| self.label(input)), round.mark) {
            (None, _) => format!("the system need not {}; it can {}", choice(&hoped), choice(&output)),
            (Some(input), Mark::Output) => format!("{input} can lose the race against {output}, and be lost"),
            (Some(input), Mark::OutputInput) => format!("{output} can cross {input} and come first"),
            (Some(input), Mark::InputOutput) => format!("{output} can cross {input} and come second"),
            (Some(input), Mark::Input) => format!("{input} can get through before {hoped}"),
        };
        let end = match round.target == step.node {
            true => "which gains nothing".to_owned(),
            false => format!("which ends in {}", self.name(round.target)),
        };
        format!("in {state}, {what}, {end}")
    }

    fn why_unreachable(&self, arena: Arena) -> String {
        let holds_goal = |node: Node| {
            self.suspension.members(node).iter().any(|state| self.product.goals[*state as usize])
        };
        match arena.nodes().find(|node| holds_goal(*node)) {
            None => "no trace of the model leads there".to_owned(),
            Some(node) if !self.goals.contains(&true) => format!("the tester can never be sure to be there; the nearest it gets is {}", self.name(node)),
            Some(_) if arena.assumption == Assumption::OutputEager => "every way there needs an input where the system must speak, or may refuse it".to_owned(),
            Some(_) => "every way there needs an input that some possible state refuses, or ends in the middle of a double step".to_owned(),
        }
    }

    /// The least expected steps with their bounds, and whether the goal is almost sure without a reset.
    /// `None` if the model's probabilities do not give those of a node.
    fn expectation(&self, reset_cost: u32) -> Option<(ExpectedSteps, bool)> {
        let arena = Arena::new(self.suspension, Assumption::InputEager);
        if arena.nodes().any(|node| self.suspension.members(node).len() > 1) {
            return None;
        }
        if self.goals[0] {
            return Some((ExpectedSteps::default(), true));
        }
        let is_target = |_, arc: sparring_engine::suspension::Arc| self.goals[arc.target as usize];
        let process = Frequencies::new(f64::INFINITY).process(
            &self.product.finite,
            arena,
            reset_cost.into(),
            is_target,
        );
        let plan = process.solve(TOLERANCE, EFFORT);
        let [low, high] = plan.bounds;
        Some((ExpectedSteps { steps: plan.steps, low, high }, process.almost_sure()[0]))
    }
}
