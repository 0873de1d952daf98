//! Which strategy a live test plays.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use sparring_engine::Assumption;
use sparring_engine::coverage::Coverage;
use sparring_engine::finite::{Finite, Limits};
use sparring_engine::goal::{Goal, GoalAutomaton};
use sparring_engine::races::races;
use sparring_engine::strategy::{
    Alternate, Backoff, Explorer, FaultCoverage, GameSettings, GoalGame, GoalPlanner, InputSequences,
    MutantKiller, RaceCoverage, Strategy, Style, ThenExplore, Tour, Walk,
};
use sparring_engine::watch::Watched;
use sparring_frontends::load::ModelFile;
use sparring_model::{Direction, Model};

use super::domain::{self, Domain};
use crate::cli::Common;
use crate::outcome::{Problem, Result};
use crate::report::coverage::Criterion;
use crate::runner::campaign::Stops;
use crate::words;

/// A larger model is covered by shortest paths, since each plan costs a pass over it.
const TOUR_LIMITS: Limits = Limits { states: 10_000, values: 256 };
/// A goal in a model with more data than this is planned for with a solver.
const GAME_LIMITS: Limits = Limits { states: 20_000, values: 256 };
const TOUR_TRANSITIONS: usize = 20_000;
/// The faults of a larger automaton are only kept if that is asked for.
const HUNTED_TRANSITIONS: usize = 2_000_000;

#[derive(Args, Debug)]
pub struct Play {
    /// What to cover [default: transitions]

    #[arg(long, value_enum, value_name = "CRITERION")]
    cover: Option<Criterion>,
    /// How to choose inputs [default: the best for the model and the goal]
    #[arg(long, value_enum)]
    strategy: Option<Kind>,
    /// Rule out these models, or all in a folder, in place of mutants
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with = "strategy")]
    pub faults: Vec<PathBuf>,
    /// Play the tests that `sparring suite` or `sparring sequence` wrote; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["strategy", "cover"])]
    pub tests: Option<PathBuf>,
    /// Play each of those tests this often, for a system that has choices
    #[arg(long, value_name = "N", default_value_t = 1, requires = "tests", value_parser = clap::value_parser!(u32).range(1..))]
    times: u32,
    /// The most inputs that may be unanswered at once; 1 is lockstep
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..))]
    max_unanswered: u16,
    /// How many steps a reset is worth, for planning
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    reset_cost: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Kind {
    /// Rule out the most faults for each step
    Faults,
    /// Head for what is uncovered
    Coverage,
    /// For a goal: the fewest jokers, then the fewest rounds
    Game,
    /// The least expected steps, with the system's habits learned on the way
    Expected,
    /// For coverage: shortest paths, as if the system would help
    Shortest,
    /// A plain random walk
    Random,
}

/// What a strategy is chosen for.
#[derive(Clone, Copy)]
pub struct Bout<'a> {
    pub model: &'a dyn Model,
    pub goal: Option<&'a Goal>,
    /// From [`Play::domain`].
    pub domain: Option<&'a Domain>,
    pub stops: Stops,
    pub can_reset: bool,
    pub is_manual: bool,
}

impl Play {
    pub fn criterion(&self) -> Criterion {
        self.cover.unwrap_or(Criterion::Transitions)
    }

    pub fn is_chosen(&self) -> bool {
        self.strategy.is_some() || self.cover.is_some() || self.tests.is_some()
    }

    /// Whether the test is for finding faults, and not for a goal, a coverage or given words.
    fn hunts(&self, stops: Stops) -> bool {
        let is_plain = self.strategy.is_none() && self.cover.is_none() && stops.coverage.is_none();
        (is_plain || self.strategy == Some(Kind::Faults) || !self.faults.is_empty())
            && !stops.goal
            && self.tests.is_none()
    }

    /// The faulty models to rule out one by one. An automaton needs none, since all its single faults are kept.
    pub fn domain(
        &self,
        file: &ModelFile,
        model: &dyn Model,
        common: &Common,
        stops: Stops,
    ) -> Result<Option<Domain>> {
        let is_worthwhile = || {
            self.strategy.is_some()
                || model.structure().transition_count() <= TOUR_TRANSITIONS
                    && Finite::exact(model, TOUR_LIMITS).is_ok()
        };
        match file {
            _ if !self.hunts(stops) => Ok(None),
            _ if !self.faults.is_empty() => domain::given(&self.faults, common).map(Some),
            ModelFile::Program(_) if is_worthwhile() => domain::mutants(file, common).map(Some),
            _ => Ok(None),
        }
    }
    pub fn coverage(&self, model: &dyn Model) -> Coverage {
        match self.criterion() {
            Criterion::States => Coverage::new(model).of_states(),
            Criterion::Requirements => Coverage::new(model).of_requirements(model),
            _ => Coverage::new(model),
        }
    }

    /// Calls `test` with the model to judge by and the strategy, which borrow from what is built here.
    pub fn with_strategy<T>(
        &self,
        Bout { model, goal, domain, stops, can_reset, is_manual }: Bout,
        common: &Common,
        test: impl FnOnce(&dyn Model, &mut dyn Strategy) -> Result<T>,
    ) -> Result<T> {
        let (assumption, seed, limits) = (common.assumption(), common.seed(), common.limits());
        // The game assumptions allow one race at a time.
        let max_unanswered =
            if assumption == Assumption::Queued && !is_manual { self.max_unanswered.into() } else { 1 };
        let reset_cost = can_reset.then_some(self.reset_cost);
        let tactics = GameSettings { assumption, max_unanswered, reset_cost, limit: limits.states };
        let share = common.shard.unwrap_or_default();
        let explorer = || Explorer::new(model, seed, max_unanswered);
        if let Some(path) = &self.tests {
            let words = words::read(path, |text| model.alphabet().parse(Direction::Input, text))?;
            let words =
                words.enumerate().filter(|(at, word)| share.has(*at) || word.is_err()).map(|(_, word)| word);
            return test(
                model,
                &mut InputSequences::new(
                    words.flat_map(|word| std::iter::repeat_n(word, self.times as usize)),
                ),
            );
        }
        if let Some(goal) = goal {
            let watched = goal.watch(model)?;
            let style = match self.strategy {
                Some(Kind::Random) => return test(&watched, &mut Walk::new(model, seed, max_unanswered)),
                Some(Kind::Coverage | Kind::Shortest) => return test(&watched, &mut explorer()),
                Some(Kind::Faults) => {
                    return Err(Problem::usage("--strategy faults does not go with a goal"));
                }
                Some(Kind::Game) => Style::Game,
                Some(Kind::Expected) => Style::Expected,
                None => Style::Best,
            };
            let has_deadline = stops.steps.is_some() || stops.time.is_some();
            let prefers_solver = style == Style::Best && model.capabilities().automaton.is_none();
            return match GoalAutomaton::marked(&watched, if prefers_solver { GAME_LIMITS } else { limits }) {
                Ok(board) => test(&watched, &mut GoalGame::new(&board, tactics, style, has_deadline)?),
                Err(_) if prefers_solver => {
                    test(&watched, &mut GoalPlanner::new(model, goal, seed, can_reset, has_deadline))
                }
                Err(error) => Err(error.into()),
            };
        }
        match (self.strategy, self.criterion()) {
            (_, Criterion::Requirements) if model.capabilities().requirements.is_empty() => {
                Err(Problem::usage("--cover requirements: the model names none"))
            }
            (Some(Kind::Game), _) => Err(Problem::usage("--strategy game needs a goal")
                .help("pass --goal, --transition, --when or --purpose")),
            (Some(Kind::Random | Kind::Shortest), Criterion::Races) => {
                Err(Problem::usage("--cover races has a strategy of its own"))
            }
            (_, Criterion::Races) => {
                let (finite, watched) = (Finite::exact(model, limits)?, Watched::first_action(model));
                test(model, &mut ThenExplore::new(RaceCoverage::new(&finite, &watched, tactics)?, explorer()))
            }
            (None, _) if common.start_anywhere => test(model, &mut explorer()),
            (Some(Kind::Random), _) => test(model, &mut Walk::new(model, seed, max_unanswered)),
            (Some(Kind::Shortest), _) => test(model, &mut explorer()),
            (Some(Kind::Expected), _) => match Tour::new(&Finite::exact(model, limits)?, tactics)? {
                Some(tour) => test(model, &mut ThenExplore::new(tour, explorer())),
                None => test(model, &mut explorer()),
            },
            (Some(Kind::Coverage | Kind::Faults) | None, _) => {
                let finite =
                    Some(model).filter(|model| model.structure().transition_count() <= TOUR_TRANSITIONS);
                let finite = finite.and_then(|model| Finite::exact(model, TOUR_LIMITS).ok());
                let tactics = GameSettings { limit: TOUR_LIMITS.states, ..tactics };
                let covering: Box<dyn Strategy> =
                    match finite.as_ref().and_then(|finite| Tour::new(finite, tactics).ok()?) {
                        Some(tour) => Box::new(ThenExplore::new(tour, explorer())),
                        None => Box::new(explorer()),
                    };
                // A rare branch with a stated probability is worth waiting for, and so is one that ends the test.
                let backs_off = (stops.steps.is_some() || stops.time.is_some())
                    && self.hunts(stops)
                    && model.capabilities().automaton.is_none_or(|automaton| !automaton.has_probabilities());
                let fair = |strategy| -> Box<dyn Strategy> {
                    if backs_off {
                        Box::new(Backoff::new(strategy, Walk::new(model, !seed, max_unanswered)))
                    } else {
                        strategy
                    }
                };
                let hunting: Box<dyn Strategy> =
                    match (domain, model.capabilities().automaton.filter(|_| self.hunts(stops))) {
                        (Some(domain), _) => Box::new(MutantKiller::new(
                            model,
                            &domain.models,
                            domain.kind,
                            assumption,
                            reset_cost,
                            seed,
                        )),
                        (_, Some(automaton)) if self.strategy.is_some() => {
                            Box::new(FaultCoverage::new(automaton, limits, share, reset_cost, seed)?)
                        }
                        (_, Some(automaton))
                            if model.structure().transition_count()
                                <= if model.structure().is_mealy() {
                                    HUNTED_TRANSITIONS
                                } else {
                                    TOUR_TRANSITIONS
                                } =>
                        {
                            match FaultCoverage::new(automaton, TOUR_LIMITS, share, reset_cost, seed) {
                                Ok(hunter) => Box::new(hunter),
                                Err(_) => return test(model, &mut *fair(covering)),
                            }
                        }
                        _ => return test(model, &mut *fair(covering)),
                    };
                let has_races = finite.as_ref().is_none_or(|finite| {
                    !races(finite, TOUR_LIMITS.states).is_ok_and(|(races, is_all)| is_all && races.is_empty())
                });
                test(
                    model,
                    &mut *fair(Box::new(Alternate::new(
                        hunting,
                        covering,
                        has_races && !model.structure().is_mealy(),
                    ))),
                )
            }
        }
    }
}
