//! The inputs of a campaign: those that add an item, remove one, or change the same thing again.

use rand::Rng;
use sparring_model::Result;
use sparring_model::chooser::{Focus, Mix, Palette, Stance};
use sparring_model::model::Opening;

use super::phase::{Target, Work};
use super::{MOST_AHEAD, Swarm};
use crate::strategy::dealer::{Deal, Dealer, Habit, Table};

/// A transition with less weight is meant to be rare, and has no part in campaigns.
const RARE: f64 = 0.3;

impl Swarm {
    /// The campaign's action. Where it has none yet, one that does the job and has had no long one.
    fn aimed(&self, own: &Opening, share: f64) -> f64 {
        match self.target.action {
            Some(action) => f64::from(own.action == action) * (share + 0.01),
            None if self.ahead[own.action.0 as usize] > MOST_AHEAD
                || self.has_weights && own.weight < RARE =>
            {
                0.0
            }
            None => share / (1.0 + self.campaigns[own.action.0 as usize] as f64 / 30.0).powi(4),
        }
    }

    fn focus(&self, visit: usize, keys: Stance, others: Stance, keeps_variants: bool) -> Option<Focus> {
        self.visits.get(visit).map(|visit| Focus {
            actions: visit.actions.clone(),
            keys,
            others,
            keeps_variants,
        })
    }

    pub(super) fn add(&mut self, table: Table, dealer: &mut Dealer) -> Result<Option<Deal>> {
        // What can shrink gives a campaign more to do, and only that can churn.
        let shrinking =
            table.openings().iter().filter(|own| dealer.habits[own.transition as usize].shrinks > 0);
        let will_churn = self.agenda.front().is_some_and(|next| next.work == Work::Churn);
        let (wanted, otherwise) =
            (shrinking.fold(0, |all, own| all | own.variables), if will_churn { 0.001 } else { 0.1 });
        for attempt in 0..6 {
            // Nothing can be added under one key, or the input must name something that is there.
            self.target.is_pinned &=
                attempt < 2 || self.target.action.is_none() || self.target.end - self.target.first > 3;
            let keys = if self.target.is_pinned { Stance::FirstSame } else { Stance::Free };
            dealer.chooser.focus =
                self.target.action.and_then(|_| self.focus(self.target.first, keys, Stance::Free, true));
            dealer.chooser.palette =
                Palette::Mixed(if attempt < 4 { self.mix } else { Mix { reuse: 0.6, ..self.mix } });
            let bias = |own: &Opening, habit: &Habit| {
                self.aimed(own, habit.share(habit.grows))
                    * if own.variables & wanted == 0 { otherwise } else { 1.0 }
            };
            // One unlucky draw must not hand the campaign to another action.
            let most = if self.target.action.is_none() && attempt < 4 { 1 } else { 3 };
            if let Some(deal) = dealer.deal(table, most, bias, |own| own.rehearsal.growth > 0)? {
                return Ok(Some(deal));
            }
        }
        dealer.chooser.focus = None;
        Ok(None)
    }

    pub(super) fn remove(&self, table: Table, dealer: &mut Dealer) -> Result<Option<Deal>> {
        let Target { first, end, done, variables, .. } = self.target;
        let visit = match self.target.is_oldest_first.filter(|_| self.phase.work == Work::Drain) {
            Some(true) => Some(first + done).filter(|at| *at < end),
            Some(false) => end.checked_sub(done + 1).filter(|at| *at >= first),
            None => (first < end)
                .then(|| dealer.chooser.random.random_range(first.max(end.saturating_sub(40))..end)),
        };
        let bias = |own: &Opening, habit: &Habit| {
            f64::from(own.variables & variables != 0 && (!self.has_weights || own.weight >= RARE))
                * (habit.share(habit.shrinks)
                    + if habit.plays < 12 { 0.02 * habit.share(habit.changes) } else { 0.0 })
        };
        dealer.chooser.focus = visit.and_then(|at| self.focus(at, Stance::Same, Stance::Same, false));
        dealer.chooser.palette =
            Palette::Mixed(Mix { reuse: 0.95, ..Mix { largest: u64::MAX, ..Mix::FRESH } });
        for _ in 0..4 {
            let deal = dealer.deal(table, 4, bias, |own| (-3..0).contains(&own.rehearsal.growth));
            dealer.chooser.focus = None;
            if let Some(deal) = deal? {
                return Ok(Some(deal));
            }
        }
        dealer.chooser.palette = Palette::Mixed(self.mix);
        Ok(None)
    }

    pub(super) fn hammer(&self, table: Table, dealer: &mut Dealer) -> Result<Option<Deal>> {
        // What grows has its own campaigns.
        let bias = |own: &Opening, habit: &Habit| {
            self.aimed(
                own,
                habit.share(habit.changes)
                    * (1.0 - habit.share(habit.shrinks)).powi(4)
                    * (1.1 - habit.share(habit.grows)),
            )
        };
        for _ in 0..3 {
            dealer.chooser.focus = self
                .target
                .action
                .and_then(|_| self.focus(self.target.first, Stance::Same, Stance::Free, true));
            let deal =
                dealer.deal(table, 3, bias, |own| own.rehearsal.changed != 0 && own.rehearsal.growth >= 0);
            dealer.chooser.focus = None;
            if let Some(deal) = deal? {
                return Ok(Some(deal));
            }
        }
        Ok(None)
    }
}
