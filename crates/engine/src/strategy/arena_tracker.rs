//! Keeps a live run and its arena in step: where the system is, what it tends to do, and the best way on.

use sparring_model::automaton::{DELTA, Label};
use sparring_model::{Event, Result, State};

use super::{Move, Timing};
use crate::assumption::Assumption;
use crate::finite::Finite;
use crate::game::expected::Plan;
use crate::game::frequencies::{Frequencies, LostRace};
use crate::game::{Arena, Proposal};
use crate::judge::{JudgeView, Risk};
use crate::suspension::{Arc, Node, Suspension};

/// A live plan is within this share of the best, unless that takes more than this many branches to visit.
const TOLERANCE: f64 = 0.1;
const EFFORT: usize = 20_000_000;
/// What a reset costs where there is none, so that dead ends are avoided.
const NO_RESET: f64 = 1e6;
/// News waits for a new plan until one event has passed for this many arcs.
const ARCS_PER_EVENT: usize = 5_000;

#[derive(Clone, Copy, Debug)]
pub struct GameSettings {
    pub assumption: Assumption,
    pub max_unanswered: usize,
    /// In steps; `None` if the system cannot be reset.
    pub reset_cost: Option<u32>,
    /// The most sets of states.
    pub limit: usize,
}

pub(super) struct ArenaTracker<'a> {
    pub finite: &'a Finite<'a>,
    pub suspension: Suspension<'a>,
    pub settings: GameSettings,
    pub frequencies: Frequencies,
    /// The states behind the last [`ArenaTracker::locate`].
    pub states: Vec<State>,
    plan: Option<Plan>,
    /// The events since it has learned something that the plan does not know.
    news: Option<usize>,
    node: Option<Node>,
    /// Where the last event was an input that an output may have crossed.
    raced_in: Option<Node>,
    is_waiting: bool,
    /// Silences in a row.
    silences: u32,
}

impl<'a> ArenaTracker<'a> {
    /// `patience` is that of [`Frequencies`].
    pub fn new(finite: &'a Finite<'a>, settings: GameSettings, patience: f64) -> Result<ArenaTracker<'a>> {
        Ok(ArenaTracker {
            finite,
            suspension: Suspension::complete(&finite.automaton, settings.limit)?,
            settings,
            frequencies: Frequencies::new(patience),
            states: Vec::new(),
            plan: None,
            news: None,
            node: Some(0),
            raced_in: None,
            is_waiting: false,
            silences: 0,
        })
    }

    pub fn arena(&self) -> Arena<'_> {
        Arena::new(&self.suspension, self.settings.assumption)
    }

    /// The node of some of the model's states. After a race that the tester cannot see through, it may be new.
    pub fn node_of(&mut self, states: &[State]) -> Result<Option<Node>> {
        let mut numbers: Vec<u32> = states.iter().filter_map(|state| self.finite.number(state)).collect();
        numbers.sort_unstable();
        numbers.dedup();
        let known = self.suspension.nodes();
        let node = (!numbers.is_empty()).then(|| self.suspension.node_of(&numbers));
        if self.suspension.nodes() > known {
            self.suspension.expand_from(known as Node)?;
            self.plan = None;
        }
        Ok(node)
    }

    /// Where the system is once it has read every input. `None` if the tester must listen first.
    pub fn locate(&mut self, judge: &mut JudgeView) -> Result<Option<Node>> {
        if judge.unanswered()? >= self.settings.max_unanswered {
            return Ok(None);
        }
        let states = judge.outlook()?.present;
        self.node = self.node_of(&states)?;
        self.states = states;
        Ok(self.node)
    }

    pub fn forget_plan(&mut self) {
        self.plan = None;
    }

    pub fn needs_plan(&self) -> bool {
        self.plan.is_none()
            || self.news.is_some_and(|events| events >= self.suspension.arc_count() / ARCS_PER_EVENT)
    }

    /// Plans for the least expected steps to a target, without the outputs that this system never gives.
    pub fn replan(&mut self, is_target: impl Fn(&Suspension, Node, Arc) -> bool) {
        self.news = None;
        if self.frequencies.has_doubts() {
            for node in self.arena().nodes() {
                let ruled_out = self.ruled_out(node);
                self.suspension.keep_outputs(node, |label| ruled_out.iter().all(|arc| arc.label != label));
            }
        }
        let reset_cost = self.settings.reset_cost.map_or(NO_RESET, f64::from);
        let is_target = |node, arc| is_target(&self.suspension, node, arc);
        self.plan = Some(
            self.frequencies
                .process(self.finite, self.arena(), reset_cost, is_target)
                .solve(TOLERANCE, EFFORT),
        );
    }

    pub fn ruled_out(&self, node: Node) -> Vec<Arc> {
        let outputs = self.suspension.all_outputs(node);
        let is_out = |arc: &&Arc| {
            outputs.len() > 1 && self.frequencies.is_ruled_out(self.finite, &self.suspension, node, arc.label)
        };
        outputs.iter().filter(is_out).copied().collect()
    }

    /// From the start.
    pub fn expected_steps(&self) -> f64 {
        self.plan.as_ref().map_or(f64::INFINITY, |plan| plan.steps)
    }

    /// The plan's proposal, or a reset. `None` if no target is in reach.
    pub fn advice(&self, node: Node) -> Option<Option<Proposal>> {
        let plan = self.plan.as_ref()?;
        let can_restart = plan.has_way[0] && self.settings.reset_cost.is_some();
        (plan.has_way[node as usize] || can_restart).then(|| plan.proposals[node as usize])
    }

    pub fn observe(&mut self) -> Move {
        self.is_waiting = true;
        // An output that has not come so far may just be slow.
        let silences = self.node.map_or(0, |node| self.frequencies.count(node, DELTA));
        let is_unheard = |node: Node| {
            self.suspension
                .outputs(node)
                .iter()
                .all(|arc| arc.label == DELTA || self.frequencies.count(node, arc.label) == 0)
        };
        Move::Observe(if self.node.is_some_and(|node| self.suspension.speaks(node) && is_unheard(node)) {
            1 << (silences / 2).min(4)
        } else {
            1
        })
    }

    /// Turns advice into a move that is safe on real channels.
    pub fn play(&mut self, advice: Option<Proposal>, timing: Timing, judge: &mut JudgeView) -> Result<Move> {
        let is_unanswered = judge.unanswered()? > 0;
        Ok(match advice {
            // A system may decide once for each visit, so start afresh rather than wait on.
            Some(None) if self.silences >= 2 && self.settings.reset_cost.is_some() => Move::Reset,
            Some(None) => self.observe(),
            Some(Some(label)) => match (self.finite.action(label), judge.risk(&self.finite.action(label))?) {
                (_, Risk::Crossing | Risk::Unspecified) if is_unanswered => self.observe(),
                (_, Risk::Unspecified) => Move::Reset,
                (input, _) => Move::Send(input, timing),
            },
            None => Move::Reset,
        })
    }

    /// Learns from `event`, and gives the arc that it took if that is clear.
    pub fn observed(&mut self, event: &Event) -> Option<(Node, Arc)> {
        self.news = self.news.map(|events| events + 1);
        let (node, raced_in, was_waiting) =
            (self.node.take(), self.raced_in.take(), std::mem::take(&mut self.is_waiting));
        let silences = std::mem::take(&mut self.silences);
        let (node, label) = node.zip(self.finite.event_label(event))?;
        let target = if let Event::Input(_) = event {
            self.raced_in = Some(node).filter(|node| self.suspension.speaks(*node));
            self.raced_in.inspect(|node| self.frequencies.attempted(*node));
            self.suspension.after_input(node, label)
        } else {
            if self.learn(node, label, raced_in, was_waiting) {
                self.news.get_or_insert(0);
            }
            self.suspension.after_output(node, label)
        };
        self.node = target;
        self.silences = if label == DELTA && target == Some(node) { silences + 1 } else { 0 };
        target.map(|target| (node, Arc { label, target }))
    }

    fn learn(&mut self, node: Node, output: Label, raced_in: Option<Node>, was_waiting: bool) -> bool {
        if self.suspension.all_outputs(node).iter().all(|arc| arc.label != output) {
            return raced_in
                .is_some_and(|before| self.frequencies.lost_race(before, output, LostRace::Crossed));
        }
        let meant_input =
            self.plan.as_ref().is_some_and(|plan| matches!(plan.proposals[node as usize], Some(Some(_))));
        let is_news = self.frequencies.waited(self.finite, &self.suspension, node, output);
        if was_waiting || !meant_input || output == DELTA {
            return is_news;
        }
        self.frequencies.attempted(node);
        self.frequencies.lost_race(node, output, LostRace::Preempted) || is_news
    }

    pub fn restarted(&mut self) {
        (self.node, self.raced_in, self.is_waiting, self.silences) = (Some(0), None, false, 0);
    }
}
