//! Shortest ways to what a path lacks, and the reasons where there are none.

use sparring_model::model::Symbolic;
use sparring_model::plan::{Aim, Found};
use sparring_model::{Model, Result, State, TransitionId};

use super::{Walker, take};
use crate::items::{Item, ItemSet};
use crate::neighbourhood::{Neighbourhood, moves};
use crate::partial_path::PartialPath;
use crate::{Missed, Outcome, Reason};

impl<'m> Walker<'m> {
    /// Asks the solver, for a way that is longer than a neighbourhood is wide.
    fn plan(&mut self, from: &State, is_wanted: impl Fn(Item) -> bool) -> Found {
        let has_wanted =
            |id: &TransitionId| self.outline.marks[*id as usize].iter().any(|item| is_wanted(*item));
        let goals: Vec<TransitionId> =
            (0..self.outline.links.len() as TransitionId).filter(has_wanted).collect();
        self.machine.plan(from, Aim::Transitions(&goals), &[], &mut self.chooser)
    }

    /// A shortest way to something that `path` lacks; to one of `first`, if that gives up nothing.
    fn route(
        &mut self,
        path: &PartialPath,
        first: Option<&ItemSet>,
        known: &mut Option<Neighbourhood>,
    ) -> Result<Vec<TransitionId>> {
        if self.outline.after(path.vertex).count_shared(&path.lacks.now) == 0 {
            return Ok(Vec::new());
        }
        loop {
            let nearby = known.get_or_insert_with(|| {
                Neighbourhood::new(self.machine, &path.state, &self.outline, self.limit)
            });
            let allows = |id: TransitionId| path.allows(&self.items, self.link(id));
            let route =
                |goals: &ItemSet| nearby.route(&path.state, &self.outline, goals, &path.lacks, allows);
            let best = route(&path.lacks.now);
            let own = first.filter(|first| **first != path.lacks.now).and_then(route);
            match best.into_iter().chain(own).max_by_key(|(kept, _)| *kept) {
                Some((_, route)) => return Ok(route),
                None if nearby.is_whole => return Ok(Vec::new()),
                None if nearby.is_from(&path.state) => break,
                None => *known = None,
            }
        }
        moves(self.machine, &path.state, &mut self.chooser)?;
        Ok(match self.plan(&path.state, |item| path.lacks.now.has(item)) {
            Found::Path(legs) => legs.iter().filter_map(|leg| leg.completes).collect(),
            _ => Vec::new(),
        })
    }

    pub(super) fn steer(
        &mut self,
        path: &mut PartialPath,
        first: Option<&ItemSet>,
        nearby: &mut Option<Neighbourhood>,
    ) -> Result<()> {
        let stage = path.stage();
        for id in self.route(path, first, nearby)? {
            let is_open = !path.is_done() && path.stage() == stage && path.allows(&self.items, self.link(id));
            let Some(step) = take(self.machine, &path.state, id)?.filter(|_| is_open) else { break };
            self.go(path, step);
        }
        // What it came for may be another vertex of the last state.
        self.visit_mate(path);
        Ok(())
    }

    pub fn outcome(&mut self, path: &PartialPath) -> Outcome<'m> {
        let missed = (!path.is_done() && !self.pauses(path)).then(|| self.explain(&path.lacks.now));
        Outcome { missed, was_steered: self.was_steered, has_waited: path.waited > 0 }
    }

    fn explain(&mut self, wanted: &ItemSet) -> Vec<Missed<'m>> {
        let initial = self.machine.initial();
        let nearby = Neighbourhood::new(self.machine, &initial, &self.outline, self.limit);
        let mut found = ItemSet::new(self.items.count());
        found.extend(
            nearby.arcs.iter().flatten().flat_map(|(id, _)| &self.outline.marks[*id as usize]).copied(),
        );
        let is_open = |item: Item| wanted.has(item) && !found.has(item);
        let is_proved = !nearby.is_whole && matches!(self.plan(&initial, is_open), Found::Nothing);
        let mut connected = ItemSet::new(self.items.count());
        self.items.graph.starts.iter().for_each(|start| connected.add_all(&self.outline.after_start(start)));
        let reason = |item: Item| match () {
            () if found.has(item) => Reason::OtherPath,
            () if !connected.has(item) => Reason::Unconnected,
            () if is_proved || !nearby.reachable.of(0).has(item) => Reason::Guarded,
            () => Reason::Unknown,
        };
        let missed = (0..self.items.count()).filter(|item| wanted.has(*item));
        missed.map(|item| (self.items.element(item), reason(item))).collect()
    }
}
