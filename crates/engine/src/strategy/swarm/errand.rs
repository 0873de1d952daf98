//! Going back to what was stored: to look at it, at its twins, or to do something else to it.

use rand::Rng;
use sparring_model::chooser::{Focus, Stance};
use sparring_model::model::Opening;
use sparring_model::{Action, Chooser, Result};

use crate::strategy::dealer::{Deal, Dealer, Habit, Table};

/// What a program may put between the parts of a compound key.
const SEPARATORS: [&str; 12] = [":", ":", "/", "", "", "|", ",", ".", "_", "-", " ", "\0"];
/// The most transitions that are tried for one errand.
const TRIES: usize = 8;

/// An input that was sent.
pub struct Visit {
    /// With its replies.
    pub actions: Vec<Action>,
    pub opening: Opening,
    pub changed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    /// Any input that may show what the visit has stored.
    Look,
    /// One that takes its key, and changes nothing.
    Check,
    /// The same action.
    Again,
    /// Any input that may change what it has stored.
    Touch,
}

#[derive(Clone, Copy, Debug)]
pub struct Errand {
    pub task: Task,
    /// An index into the visits of the run. One past the last stands for the last.
    pub visit: usize,
    pub keys: Stance,
    pub others: Stance,
}

impl Errand {
    pub fn new(task: Task, visit: usize) -> Errand {
        let others = if matches!(task, Task::Look | Task::Check) { Stance::Same } else { Stance::Free };
        Errand { task, visit, keys: Stance::Same, others }
    }

    /// What to do after a visit. Each errand that changes something is a further visit.
    pub fn after(at: usize, visit: &Visit, has_twins: bool, chooser: &mut Chooser) -> Vec<Errand> {
        let [look, again, touch] = [Task::Look, Task::Again, Task::Touch].map(|task| Errand::new(task, at));
        let look_at = |later: usize| Errand { visit: at + later, ..look };
        let twin = if has_twins { Stance::Twin } else { Stance::Free };
        let twinned = |errand: Errand| match visit.opening.keys {
            0 => Errand { others: twin, ..errand },
            _ => Errand { keys: twin, ..errand },
        };
        if visit.changed == 0 {
            return vec![twinned(again)];
        }
        if has_twins && visit.opening.string_keys > 1 && chooser.chance(0.2) {
            let separator = SEPARATORS[chooser.random.random_range(0..SEPARATORS.len())];
            let seam = |extends_first| Errand { keys: Stance::Seam { extends_first, separator }, ..again };
            return vec![seam(true), seam(false), look_at(1)];
        }
        match chooser.random.random_range(0..26) {
            0..=3 | 20..=21 => vec![look],
            22..=23 => vec![Errand { others: twin, ..touch }, look],
            24 => vec![Errand { others: Stance::Same, ..touch }, look],
            4..=7 => vec![look, twinned(look)],
            8..=11 => vec![twinned(again), look, look_at(1)],
            12 => vec![twinned(again), Errand { visit: at + 1, ..touch }, look, look_at(1)],
            13 => vec![twinned(touch), look],
            14 => vec![look, again, look],
            15 => vec![Errand { others: twin, ..again }, look],
            16 => vec![Errand { others: Stance::Same, ..again }, touch, look],
            17 => vec![touch, look, again, look],
            _ => vec![look, touch, look_at(1), look],
        }
    }

    pub fn run(&self, visit: &Visit, table: Table, dealer: &mut Dealer) -> Result<Option<Deal>> {
        let (actions, keeps_variants) = (visit.actions.clone(), self.task == Task::Again);
        dealer.chooser.focus = Some(Focus { actions, keys: self.keys, others: self.others, keeps_variants });
        let (stored, subjects) = (visit.opening.takes, visit.opening.takes | visit.opening.shows);
        let unless = |holds: bool, otherwise: f64| if holds { 1.0 } else { otherwise };
        let bias = |own: &Opening, habit: &Habit| {
            let (is_near, is_keyed) = (own.variables & visit.changed != 0, own.takes & subjects != 0);
            // What was stored under a key says more than the key itself.
            let shows = match own.shows & stored {
                0 => 0.15,
                shown => unless(shown & !visit.opening.keys != 0 || stored == visit.opening.keys, 0.4),
            };
            let reads = (1.0 - habit.share(habit.changes)).powi(4);
            match self.task {
                Task::Again => unless(own.action == visit.opening.action, 0.0),
                _ if !is_near => 0.0,
                Task::Look => shows * unless(is_keyed, 0.4) * (reads + 0.03),
                Task::Check => shows * unless(is_keyed, 0.0) * reads,
                Task::Touch => unless(is_keyed, 0.1) * (1.05 - reads),
            }
        };
        let accepts = |own: &Deal| match self.task {
            Task::Check => own.rehearsal.changed == 0,
            Task::Look if own.opening.has_variants => own.rehearsal.changed == 0,
            _ => true,
        };
        let deal = dealer.deal(table, TRIES, bias, accepts);
        dealer.chooser.focus = None;
        deal
    }
}
