//! Random steps.

use std::time::Duration;

use sparring_frontends::graphwalker::generator::Walk;
use sparring_model::{Result, TransitionId};

use super::{ELEMENTS_PER_SECOND, Manner, Walker};
use crate::neighbourhood::{Move, moves};
use crate::partial_path::PartialPath;

impl Walker<'_> {
    /// A random one of the moves that score highest, and its score.
    fn choose<S: Ord + Copy>(
        &mut self,
        path: &PartialPath,
        score: impl Fn(&Self, &Move) -> S,
    ) -> Result<Option<(Move, S)>> {
        let mut options = moves(self.machine, &path.state, &mut self.chooser)?;
        options.retain(|each| path.allows(&self.items, self.link(each.id)));
        // Chance does not lead back into a model that has had its fixed path.
        let is_open = |each: &Move| {
            self.chain(path, self.link(each.id).source).is_none_or(|own| own.is_random() || !own.is_done())
        };
        let ranks: Vec<(S, bool)> = options.iter().map(|each| (score(self, each), is_open(each))).collect();
        let Some(best) = ranks.iter().copied().max() else { return Ok(None) };
        let mut ranks = ranks.into_iter();
        options.retain(|_| ranks.next() == Some(best));
        let weights: Vec<_> =
            options.iter().map(|each| self.weight(path, each.id, &options)).enumerate().collect();
        let chosen = self.chooser.pick_weighted(&weights, |(_, weight)| *weight).map_or(0, |(at, _)| *at);
        Ok(Some((options.swap_remove(chosen), best.0)))
    }

    /// Each vertex of a shared state has the same chance. Its edges without a weight share what the others leave of 1.
    fn weight(&self, path: &PartialPath, id: TransitionId, among: &[Move]) -> f64 {
        let source = self.link(id).source;
        let is_weighted = self.chain(path, source).is_some_and(|chain| chain.walk() == Walk::Weighted);
        let own = |id: TransitionId| {
            self.link(id).edge.filter(|_| is_weighted).map_or(0.0, |at| self.items.graph.edges[at].weight)
        };
        let peers =
            || among.iter().filter(|each| self.link(each.id).source == source).map(|each| own(each.id));
        let (sum, unweighted) = (peers().sum::<f64>(), peers().filter(|weight| *weight == 0.0).count());
        if own(id) > 0.0 { own(id) / sum.max(1.0) } else { (1.0 - sum).max(0.0) / unweighted as f64 }
    }

    /// A random move that keeps the most of what is wanted within reach, if any is.
    pub(super) fn choose_wanted(&mut self, path: &PartialPath) -> Result<Option<Move>> {
        if path.lacks.now.is_empty() {
            return Ok(None);
        }
        let later = Some(&path.lacks.later).filter(|later| !later.is_empty());
        let kept = |this: &Self, step: &Move| {
            let now = this.outline.kept(step.id, &path.lacks.now);
            let later = later.map_or(0, |later| this.outline.after_link(step.id).count_shared(later));
            (now > 0, now + later)
        };
        Ok(self.choose(path, kept)?.filter(|(_, (has_any, _))| *has_any).map(|(step, _)| step))
    }

    /// Takes a random step for the sake of length or time. False if that is of no use, or there is none.
    pub(super) fn idle(&mut self, path: &mut PartialPath, manner: Manner) -> Result<bool> {
        let starts_afresh = self.starts_afresh(path);
        let kept = |this: &Self, step: &Move| {
            let after = this.outline.after_link(step.id);
            let breadth = match manner {
                _ if starts_afresh => 0,
                Manner::Patient => after.count_shared(after),
                _ => usize::from(this.outline.lasts(step.id)),
            };
            (after.count_shared(&path.lacks.later), breadth)
        };
        let chosen = if self.idles(path) { self.choose(path, kept)? } else { None };
        let Some((step, _)) = chosen else { return Ok(false) };
        path.waited += usize::from(self.waits(path));
        self.go(path, step);
        if self.live.is_none() && path.lacks.time {
            path.set_time(&self.items, Duration::from_secs(path.length) / ELEMENTS_PER_SECOND);
        }
        Ok(true)
    }
}
