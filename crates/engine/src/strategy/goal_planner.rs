//! Plays for a goal on a model whose values cannot be listed: plans with a solver, and plans again when the
//! system chooses otherwise.

use rustc_hash::FxHashMap;
use sparring_model::{Chooser, Event, Model, Result, State, TransitionId};

use super::path::{Found, Leg, Via};
use super::{Move, Strategy, Timing, Walk};
use crate::goal::Goal;
use crate::judge::{JudgeView, Risk};

/// A transition is left out of plans once its setbacks add up to this: 16 silences, 128 other actions, or 640
/// other values.
const PATIENCE: u32 = 1_280;
const SILENT: u32 = 80;
const DECLINED: u32 = 10;
const OTHER_VALUE: u32 = 2;
/// Of the states that the system may be in, it plans from each until this many searches have given up.
const UNDECIDED: usize = 4;
/// Where it finds no plan, it wanders this many moves before it looks again, and gives up after this many looks.
const DETOUR: u32 = 100;
const LOOKS: u32 = 4;
/// It also gives up after this many runs in a row in which it finds nothing to do.
const EMPTY_RUNS: u32 = 8;
const MOST_MOVES: u64 = 200_000;

pub struct GoalPlanner<'g> {
    goal: &'g Goal,
    chooser: Chooser,
    walk: Walk,
    /// The path being followed, and its next leg.
    plan: Vec<Leg>,
    next: usize,
    setbacks: Vec<u32>,
    /// What the last deviation from the plan costs.
    deviation: u32,
    can_reset: bool,
    has_deadline: bool,
    is_new_run: bool,
    empty_runs: u32,
    detour: u32,
    looks: u32,
    moves: u64,
    /// Waits in a row for proof that the system is at the goal.
    confirmations: u32,
    obstacle: Option<String>,
    /// The states from which no plan was found, each with whether it is proved that there is none.
    fruitless: FxHashMap<State, bool>,
    has_planned: bool,
}

impl<'g> GoalPlanner<'g> {
    /// The judge must watch `model` for `goal`.
    pub fn new(
        model: &dyn Model,
        goal: &'g Goal,
        seed: u64,
        can_reset: bool,
        has_deadline: bool,
    ) -> GoalPlanner<'g> {
        GoalPlanner {
            goal,
            chooser: Chooser::new(seed, 16, 3).plain(),
            walk: Walk::new(model, seed, 1),
            plan: Vec::new(),
            next: 0,
            setbacks: vec![0; model.structure().transition_count()],
            deviation: 0,
            can_reset,
            has_deadline,
            is_new_run: true,
            empty_runs: 0,
            detour: 0,
            looks: 0,
            moves: 0,
            confirmations: 0,
            obstacle: None,
            fruitless: FxHashMap::default(),
            has_planned: false,
        }
    }

    fn barred(&self) -> Vec<TransitionId> {
        (0..).zip(&self.setbacks).filter(|(_, setbacks)| **setbacks >= PATIENCE).map(|(id, _)| id).collect()
    }

    /// Ends the plan, and blames the transition that did not go as planned.
    fn drop_plan(&mut self, cost: u32) {
        let plan = std::mem::take(&mut self.plan);
        let blamed = plan
            .iter()
            .skip(self.next.saturating_sub(1).min(plan.len().saturating_sub(1)))
            .find_map(|leg| leg.completes);
        blamed.inspect(|id| self.setbacks[*id as usize] += cost);
        (self.next, self.deviation) = (0, 0);
    }

    fn search(&mut self, model: &dyn Model, states: &[State]) -> Found {
        let (barred, mut undecided) = (self.barred(), 0);
        for state in states.iter().filter(|state| state.mark == 0) {
            let is_proved = match self.fruitless.get(state) {
                Some(is_proved) => *is_proved,
                None => match model.capabilities().symbolic.map_or(Found::Unknown, |own| {
                    own.plan(state, self.goal.aim(), &barred, &mut self.chooser)
                }) {
                    Found::Nothing => true,
                    Found::Unknown => false,
                    path => {
                        self.has_planned = true;
                        return path;
                    }
                },
            };
            self.fruitless.insert(state.clone(), is_proved);
            undecided += usize::from(!is_proved);
            if undecided == UNDECIDED {
                break;
            }
        }
        if undecided == 0 { Found::Nothing } else { Found::Unknown }
    }

    /// `Some` if it has no plan even from the start, whatever the system does; true if there provably is none.
    pub fn is_hopeless(&mut self, model: &dyn Model) -> Option<bool> {
        match (!self.has_planned).then(|| self.search(model, &[model.initial()]))? {
            Found::Path(_) => None,
            found => Some(matches!(found, Found::Nothing)),
        }
    }

    fn give_up(&mut self, model: &dyn Model, is_proved: bool) -> Move {
        let declined = self.barred().into_iter().take(3).map(|id| model.structure().transition(id));
        let declined: Vec<String> = declined
            .map(|each| format!("`{}` in state {}", each.text, model.structure().location_name(each.source)))
            .collect();
        self.obstacle = Some(match (declined.is_empty(), is_proved) {
            (false, _) => format!("the system never takes {} as planned", declined.join(", nor ")),
            (true, true) => "the model has no way there".to_owned(),
            (true, false) => "no way there was found, though none is ruled out".to_owned(),
        });
        Move::Stop
    }
}

impl Strategy for GoalPlanner<'_> {
    fn choose(&mut self, judge: &mut JudgeView) -> Result<Move> {
        let (model, outlook, unanswered) = (judge.model(), judge.outlook()?, judge.unanswered()?);
        self.moves += 1;
        if self.moves > MOST_MOVES && !self.has_deadline || self.empty_runs > EMPTY_RUNS {
            return Ok(self.give_up(model, false));
        }
        let is_answering =
            outlook.present.iter().all(|state| state.location as usize >= model.structure().state_count());
        let is_unsettled =
            unanswered > 0 && (outlook.may_speak || unanswered >= 4 || model.alphabet().channels().len() > 1);
        let planned = |at: &usize| outlook.present.contains(&self.plan[*at].from);
        let at = (self.next..self.plan.len().min(self.next + 64))
            .rev()
            .find(planned)
            .filter(|_| self.deviation < SILENT);
        if !outlook.present.is_empty() && outlook.present.iter().all(|state| state.mark != 0) {
            self.confirmations += 1;
            if self.confirmations > 20 {
                self.drop_plan(SILENT);
                return Ok(Move::Reset);
            }
            return Ok(Move::Observe(1));
        }
        if let Some(at) = at {
            let chosen = match &self.plan[at].via {
                Via::Input(_) if is_unsettled => return Ok(Move::Observe(1)),
                Via::Input(input) if judge.risk(input)? != Risk::Unspecified => {
                    Move::Send(input.clone(), Timing::Now)
                }
                // Some other possible state refuses the input, and listening may rule that one out.
                Via::Input(_) => {
                    self.next = at + 1;
                    self.drop_plan(SILENT);
                    return Ok(Move::Observe(1));
                }
                _ => Move::Observe(
                    1 << self.plan[at]
                        .completes
                        .map_or(0, |id| self.setbacks[id as usize] / (4 * SILENT))
                        .min(4),
                ),
            };
            (self.next, self.deviation) = (at + 1, 0);
            return Ok(chosen);
        }
        if is_answering || is_unsettled {
            return Ok(Move::Observe(1));
        }
        self.drop_plan(self.deviation.max(OTHER_VALUE));
        if self.detour > 0 {
            self.detour -= 1;
            return self.walk.wander(judge, &outlook, unanswered);
        }
        let named: Vec<State> = outlook
            .present
            .iter()
            .filter(|state| (state.location as usize) < model.structure().state_count())
            .cloned()
            .collect();
        match self.search(model, &named) {
            Found::Path(plan) if !plan.is_empty() => self.plan = plan,
            _ if !self.is_new_run && self.can_reset => return Ok(Move::Reset),
            Found::Nothing => return Ok(self.give_up(model, true)),
            _ if !self.can_reset || self.looks >= LOOKS && !self.has_deadline => {
                return Ok(self.give_up(model, false));
            }
            _ => {
                self.looks += 1;
                self.detour = DETOUR << self.looks.min(10);
            }
        }
        self.choose(judge)
    }

    fn observed(&mut self, event: &Event) {
        self.walk.observed(event);
        event.action().inspect(|(_, action)| self.chooser.remember(action));
        self.is_new_run = false;
        let expected = self
            .plan
            .iter()
            .skip(self.next.saturating_sub(1))
            .find(|leg| leg.via != Via::Unseen)
            .map(|leg| &leg.via);
        self.deviation = self.deviation.max(match (event, expected) {
            (Event::Input(_), _) | (Event::Delta, Some(Via::Silence | Via::Input(_)) | None) => 0,
            (Event::Delta, _) => SILENT,
            (Event::Output(meanings), Some(Via::Output(wanted)))
                if meanings.iter().any(|each| each.id == wanted.id) =>
            {
                0
            }
            _ => DECLINED,
        });
    }

    fn restarted(&mut self) {
        self.walk.restarted();
        self.chooser.forget();
        self.drop_plan(self.deviation.max(DECLINED));
        self.empty_runs = if self.is_new_run { self.empty_runs + 1 } else { 0 };
        (self.is_new_run, self.confirmations) = (true, 0);
    }

    fn obstacle(&self) -> Option<String> {
        self.obstacle.clone()
    }
}
