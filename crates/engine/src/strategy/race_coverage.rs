//! Covers races: each input and output that can cross, in each order that a tester can tell apart.
//!
//! An order counts once it is proved. From the moment of the input, a second judge follows the run on a
//! model that marks which action came first, until all its readings agree.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use sparring_model::automaton::{DELTA, Label};
use sparring_model::{ActionId, Diagnostic, Error, Event, Result, State};

use super::arena_tracker::{ArenaTracker, GameSettings};
use super::{Move, Strategy, Timing, tour};
use crate::assumption::Assumption;
use crate::finite::Finite;
use crate::judge::{Judge, JudgeView, MAX_READINGS, Verdict};
use crate::races::node_name;
use crate::separation::{Separation, separate};
use crate::suspension::{Arc, Node};
use crate::watch::Watched;

/// How often a race is tried, and the most moves that go into proving its order.
const TRIES: u32 = 200;
const PROOF_MOVES: u32 = 24;
const MAX_CROSSINGS: usize = 2_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    InputFirst,
    OutputFirst,
    /// Nothing tells the two apart.
    Either,
}

/// Crossings that differ only in their data count as one, with the first as its example.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct RaceGoal {
    pub state: String,
    pub input: String,
    pub output: String,
    pub order: Order,
    pub covered: bool,
    pub tries: u32,
    #[serde(skip)]
    actions: [ActionId; 2],
}

impl RaceGoal {
    fn is_open(&self) -> bool {
        !self.covered && self.tries < TRIES
    }
}

struct Attempt<'a> {
    site: (Node, Label),
    judge: Judge<'a>,
    events: u32,
}

pub struct RaceCoverage<'a> {
    tracker: ArenaTracker<'a>,
    watched: &'a Watched<'a>,
    goals: Vec<RaceGoal>,
    /// The goals that an input in a node can cover.
    sites: FxHashMap<(Node, Label), Vec<usize>>,
    attempt: Option<Attempt<'a>>,
    stalled: f64,
}

impl<'a> RaceCoverage<'a> {
    /// `watched` is [`Watched::first_action`] of the model.
    pub fn new(
        finite: &'a Finite<'a>,
        watched: &'a Watched<'a>,
        settings: GameSettings,
    ) -> Result<RaceCoverage<'a>> {
        let tracker = ArenaTracker::new(finite, settings, tour::PATIENCE)?;
        let suspension = &tracker.suspension;
        let mut goals: IndexMap<_, RaceGoal, FxBuildHasher> = IndexMap::default();
        let mut sites: FxHashMap<_, Vec<usize>> = FxHashMap::default();
        let (mut known, mut crossings) = (FxHashMap::default(), 0);
        for node in tracker.arena().nodes().filter(|node| suspension.is_mixed(*node)) {
            let outputs = || suspension.outputs(node).iter().filter(|output| output.label != DELTA);
            for (&input, &output) in
                suspension.proposable(node).iter().flat_map(|a| outputs().map(move |x| (a, x)))
            {
                crossings += 1;
                if crossings > MAX_CROSSINGS {
                    let message = format!("the model has more than the limit of {MAX_CROSSINGS} crossings");
                    return Err(Error::limit(Diagnostic::error(message)));
                }
                let actions = [input, output].map(|arc| finite.action(arc.label).id);
                for order in orders(&tracker, node, input, output, &mut known) {
                    let entry = goals.entry((finite.locations(suspension.members(node)), actions, order));
                    let site = sites.entry((node, input.label)).or_default();
                    site.extend(Some(entry.index()).filter(|index| !site.contains(index)));
                    entry.or_insert_with(|| {
                        let [input, output] =
                            [input, output].map(|arc| finite.automaton.label_text(arc.label));
                        RaceGoal {
                            state: node_name(finite, suspension, node),
                            input,
                            output,
                            order,
                            covered: false,
                            tries: 0,
                            actions,
                        }
                    });
                }
            }
        }
        Ok(RaceCoverage {
            tracker,
            watched,
            goals: goals.into_values().collect(),
            sites,
            attempt: None,
            stalled: 0.0,
        })
    }

    fn credit(&mut self, site: (Node, Label), is_shown: impl Fn(&RaceGoal) -> bool) {
        for &index in &self.sites[&site] {
            if !self.goals[index].covered && is_shown(&self.goals[index]) {
                (self.goals[index].covered, self.stalled) = (true, 0.0);
                self.tracker.forget_plan();
            }
        }
    }

    /// A move that can show which order the open attempt had.
    fn prove(&mut self, judge: &mut JudgeView) -> Result<Option<Move>> {
        let Some(attempt) =
            self.attempt.as_ref().filter(|attempt| (1..PROOF_MOVES).contains(&attempt.events))
        else {
            return Ok(None);
        };
        if judge.unanswered()? > 0 {
            return Ok(Some(self.tracker.observe()));
        }
        let mut states: Vec<State> = attempt.judge.states().cloned().collect();
        states.sort_by_key(|state| state.mark);
        let mut nodes = Vec::new();
        for group in states.chunk_by(|a, b| a.mark == b.mark) {
            let plain: Vec<State> = group.iter().map(|state| State { mark: 0, ..state.clone() }).collect();
            nodes.extend(self.tracker.node_of(&plain)?);
        }
        let pairs = nodes.iter().flat_map(|a| nodes.iter().map(move |b| (*a, *b)));
        let mut ways = pairs.filter_map(|(a, b)| match separate(&self.tracker.suspension, a, b) {
            Separation::By(proposal) => Some(proposal),
            _ => None,
        });
        ways.next().map(|proposal| self.tracker.play(Some(proposal), Timing::Now, judge)).transpose()
    }
}

/// The orders of one crossing that the assumption allows and that some continuation can show.
fn orders(
    tracker: &ArenaTracker,
    node: Node,
    input: Arc,
    output: Arc,
    known: &mut FxHashMap<(Node, Node), bool>,
) -> Vec<Order> {
    let suspension = &tracker.suspension;
    let is_unspecified = tracker.settings.assumption == Assumption::Queued
        && !suspension.can_propose(output.target, input.label)
        && suspension.after_output(output.target, DELTA).is_some();
    let (Some(crossed), false) = (tracker.arena().moves(Some(input), output)[1], is_unspecified) else {
        return vec![Order::InputFirst];
    };
    let Some(in_order) = suspension.after_output(input.target, output.label) else {
        return vec![Order::InputFirst, Order::OutputFirst];
    };
    let mut shows =
        |a, b| *known.entry((a, b)).or_insert_with(|| separate(suspension, a, b) != Separation::Never);
    let is_new = |arc: &Arc| arc.label == DELTA || suspension.after_output(node, arc.label).is_none();
    let input_first = suspension.outputs(input.target).iter().any(is_new) || shows(in_order, crossed.target);
    match (input_first, shows(crossed.target, in_order)) {
        (true, true) => vec![Order::InputFirst, Order::OutputFirst],
        (true, false) => vec![Order::InputFirst],
        (false, true) => vec![Order::OutputFirst],
        (false, false) => vec![Order::Either],
    }
}

impl Strategy for RaceCoverage<'_> {
    fn choose(&mut self, judge: &mut JudgeView) -> Result<Move> {
        if let Some(chosen) = self.prove(judge)? {
            return Ok(chosen);
        }
        self.attempt = None;
        self.stalled += 1.0;
        let Some(node) = self.tracker.locate(judge)? else { return Ok(self.tracker.observe()) };
        let (sites, goals) = (&self.sites, &mut self.goals);
        let open = |goals: &[RaceGoal], site| -> Vec<usize> {
            sites.get(&site).into_iter().flatten().copied().filter(|index| goals[*index].is_open()).collect()
        };
        if self.tracker.needs_plan() {
            self.tracker.replan(|_, node, arc| !open(goals, (node, arc.label)).is_empty());
        }
        let Some(advice) = self.tracker.advice(node).filter(|_| self.stalled <= 10.0 * tour::LEAST_MOVES)
        else {
            return Ok(Move::Stop);
        };
        let site = (node, advice.flatten().unwrap_or(DELTA));
        let open = open(goals, site);
        if open.is_empty() {
            return self.tracker.play(advice, Timing::Now, judge);
        }
        // The order is only clear if no earlier input is in the race too.
        if judge.unanswered()? > 0 {
            return Ok(self.tracker.observe());
        }
        open.iter().for_each(|index| goals[*index].tries += 1);
        if open.iter().any(|index| !goals[*index].is_open()) {
            self.tracker.forget_plan();
        }
        let is_aimed =
            open.iter().all(|index| goals[*index].order != Order::InputFirst || goals[*index].tries > 3);
        let mut watcher = Judge::new(self.watched, judge.assumption(), MAX_READINGS)?;
        watcher.start_in(&self.tracker.states)?;
        self.attempt = Some(Attempt { site, judge: watcher, events: 0 });
        self.tracker.play(advice, if is_aimed { Timing::AtOutput } else { Timing::Now }, judge)
    }

    fn observed(&mut self, event: &Event) {
        self.tracker.observed(event);
        let Some(mut attempt) = self.attempt.take() else { return };
        attempt.events += 1;
        let is_preempted = attempt.events == 1 && !matches!(event, Event::Input(_));
        if is_preempted || attempt.judge.observe(event) != Ok(Verdict::Pass) {
            return;
        }
        if let (2, Event::Output(meanings)) = (attempt.events, event) {
            self.credit(attempt.site, |goal| {
                goal.order == Order::Either && goal.actions[1] == meanings[0].id
            });
        }
        let first = attempt.judge.states().next().map_or(0, |state| state.mark);
        if first == 0 || attempt.judge.states().any(|state| state.mark != first) {
            self.attempt = Some(attempt);
            return;
        }
        self.credit(attempt.site, |goal| match goal.order {
            Order::InputFirst => goal.actions[0].0 + 1 == first,
            Order::OutputFirst => goal.actions[1].0 + 1 == first,
            Order::Either => goal.actions.iter().any(|action| action.0 + 1 == first),
        });
    }

    fn restarted(&mut self) {
        self.tracker.restarted();
        self.attempt = None;
    }

    fn races(&self) -> Option<&[RaceGoal]> {
        Some(&self.goals)
    }
}
