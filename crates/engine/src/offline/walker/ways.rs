//! Shortest ways to what a path lacks, and the reasons where there are none.

use sparring_model::plan::{Aim, Found};
use sparring_model::{Model, Result, State, TransitionId};

use super::{Walker, take};
use crate::offline::atlas::{Atlas, moves};
use crate::offline::items::{Item, ItemSet};
use crate::offline::trip::Trip;
use crate::offline::{Missed, Outcome, Reason};

impl<'m> Walker<'m> {
    /// Asks the solver, for a way that is longer than an atlas is wide.
    fn plan(&mut self, from: &State, is_wanted: impl Fn(Item) -> bool) -> Found {
        let has_wanted =
            |id: &TransitionId| self.outline.marks[*id as usize].iter().any(|item| is_wanted(*item));
        let goals: Vec<TransitionId> =
            (0..self.outline.links.len() as TransitionId).filter(has_wanted).collect();
        self.machine.plan(from, Aim::Transitions(&goals), &[], &mut self.chooser)
    }

    /// A shortest way to something that `trip` lacks; to one of `first`, if that gives up nothing.
    fn route(
        &mut self,
        trip: &Trip,
        first: Option<&ItemSet>,
        known: &mut Option<Atlas>,
    ) -> Result<Vec<TransitionId>> {
        if self.outline.after(trip.vertex).count_shared(&trip.lacks.now) == 0 {
            return Ok(Vec::new());
        }
        loop {
            let atlas =
                known.get_or_insert_with(|| Atlas::new(self.machine, &trip.state, &self.outline, self.limit));
            let allows = |id: TransitionId| trip.allows(&self.items, self.link(id));
            let route = |goals: &ItemSet| atlas.route(&trip.state, &self.outline, goals, &trip.lacks, allows);
            let best = route(&trip.lacks.now);
            let own = first.filter(|first| **first != trip.lacks.now).and_then(route);
            match best.into_iter().chain(own).max_by_key(|(kept, _)| *kept) {
                Some((_, route)) => return Ok(route),
                None if atlas.is_whole => return Ok(Vec::new()),
                None if atlas.is_from(&trip.state) => break,
                None => *known = None,
            }
        }
        moves(self.machine, &trip.state, &mut self.chooser)?;
        Ok(match self.plan(&trip.state, |item| trip.lacks.now.has(item)) {
            Found::Path(legs) => legs.iter().filter_map(|leg| leg.completes).collect(),
            _ => Vec::new(),
        })
    }

    pub(super) fn steer(
        &mut self,
        trip: &mut Trip,
        first: Option<&ItemSet>,
        atlas: &mut Option<Atlas>,
    ) -> Result<()> {
        let stage = trip.stage();
        for id in self.route(trip, first, atlas)? {
            let is_open = !trip.is_done() && trip.stage() == stage && trip.allows(&self.items, self.link(id));
            let Some(step) = take(self.machine, &trip.state, id)?.filter(|_| is_open) else { break };
            self.go(trip, step);
        }
        // What it came for may be another vertex of the last state.
        self.visit_mate(trip);
        Ok(())
    }

    pub fn outcome(&mut self, trip: &Trip) -> Outcome<'m> {
        let missed = (!trip.is_done() && !self.pauses(trip)).then(|| self.explain(&trip.lacks.now));
        Outcome { missed, was_steered: self.was_steered, has_waited: trip.waited > 0 }
    }

    fn explain(&mut self, wanted: &ItemSet) -> Vec<Missed<'m>> {
        let initial = self.machine.initial();
        let atlas = Atlas::new(self.machine, &initial, &self.outline, self.limit);
        let mut found = ItemSet::new(self.items.count());
        found.extend(
            atlas.arcs.iter().flatten().flat_map(|(id, _)| &self.outline.marks[*id as usize]).copied(),
        );
        let is_open = |item: Item| wanted.has(item) && !found.has(item);
        let is_proved = !atlas.is_whole && matches!(self.plan(&initial, is_open), Found::Nothing);
        let mut connected = ItemSet::new(self.items.count());
        self.items.graph.starts.iter().for_each(|start| connected.add_all(&self.outline.after_start(start)));
        let reason = |item: Item| match () {
            () if found.has(item) => Reason::OtherPath,
            () if !connected.has(item) => Reason::Unconnected,
            () if is_proved || !atlas.prospects.of(0).has(item) => Reason::Guarded,
            () => Reason::Unknown,
        };
        let missed = (0..self.items.count()).filter(|item| wanted.has(*item));
        missed.map(|item| (self.items.element(item), reason(item))).collect()
    }
}
