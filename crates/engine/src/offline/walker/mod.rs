//! Chooses the steps of a path. The generator of the model that the path is in has the say.

mod chance;
mod ways;

use std::time::Duration;

use sparring_model::graphwalker::{Graph, Link, Start};
use sparring_model::lang::Machine;
use sparring_model::model::Frame;
use sparring_model::{Chooser, Error, Model, Result, State, TransitionId, Value};

use super::atlas::{Move, Outline, moves};
use super::items::Items;
use super::trip::{Progress, Trip};
use super::{Conditions, Step, Task};

/// A random walk is given up after this many steps without news, and this many more for each transition.
const STALL: (usize, usize) = (10_000, 200);
/// What stands for time in a path that no system plays, and the longest time that it can stand for.
pub const ELEMENTS_PER_SECOND: u32 = 1_000;
const LONGEST: Duration = Duration::from_secs(1_000);
/// The steps of waiting that a live walk plans at a time.
const PIECE: usize = 2_000;

/// The ways to meet a condition, which are tried in this order.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Manner {
    AsAsked,
    /// By shortest ways, since chance may lead past a point of no return.
    Steered,
    /// Length and time come first, with all kept within reach, since what is wanted may be a dead end.
    Patient,
}

pub struct Walker<'m> {
    machine: &'m Machine,
    pub items: Items<'m>,
    outline: Outline<'m>,
    chooser: Chooser,
    /// The most states of one atlas.
    limit: usize,
    /// `None` for a path that no system plays.
    live: Option<Conditions>,
    was_steered: bool,
}

/// The state before `start`, with the data of `state`.
fn before(machine: &Machine, graph: &Graph, start: &Start, state: &State) -> State {
    let mut values = state.variables.values().to_vec();
    let names = machine.program().main.variables.iter().map(|variable| &variable.name);
    for (_, value) in names.zip(&mut values).filter(|(name, _)| graph.start_variable.as_ref() == Some(name)) {
        *value = Value::str(&start.mark);
    }
    let location = (0..machine.state_count() as u32).find(|at| machine.location_name(*at) == start.state);
    State { location: location.unwrap_or(0), variables: Frame::new(values), ..State::default() }
}

fn take(machine: &Machine, state: &State, id: TransitionId) -> Result<Option<Move>> {
    Ok(moves(machine, state, &mut Chooser::new(0, 1, 0))?.into_iter().find(|each| each.id == id))
}

/// Where one step of a generated path leads.
pub fn state_after(machine: &Machine, graph: &Graph, state: State, step: Step) -> State {
    match step {
        Step::Start(start) => before(machine, graph, &graph.starts[start as usize], &state),
        Step::Visit(_) => state,
        Step::Take(id, _) => take(machine, &state, id).ok().flatten().map_or(state, |step| step.target),
    }
}

impl<'m> Walker<'m> {
    pub fn new(task: &Task<'m>, live: Option<Conditions>) -> Result<(Walker<'m>, Trip)> {
        let Task { machine, graph, seed, limit, .. } = *task;
        let items = Items::new(graph);
        let longest = if live.is_some() { Duration::MAX } else { LONGEST };
        let courses = task.courses.iter().map(|course| Progress::new(&items, course, longest));
        let trip = Trip::new(&items, machine.initial(), courses.collect::<Result<_>>()?);
        let (outline, chooser) = (Outline::new(machine, &items)?, Chooser::new(seed, 1, 0));
        Ok((Walker { machine, items, outline, chooser, limit, live, was_steered: false }, trip))
    }

    fn link(&self, id: TransitionId) -> &'m Link {
        self.outline.links[id as usize]
    }

    /// The course of the model that `vertex` is in.
    fn course<'t>(&self, trip: &'t Trip, vertex: Option<usize>) -> Option<&'t Progress> {
        trip.course(self.items.graph.vertices[vertex?].element.model)
    }

    fn waits(&self, trip: &Trip) -> bool {
        trip.lacks.time || trip.lacks.end && self.live.is_some_and(|live| live.is_bounded)
    }

    /// Whether any step brings a condition closer.
    fn idles(&self, trip: &Trip) -> bool {
        trip.lacks.length || self.waits(trip)
    }

    /// Whether a live walk has planned enough for now.
    pub fn pauses(&self, trip: &Trip) -> bool {
        self.live.is_some() && trip.waited >= PIECE
    }

    /// Whether the walk goes on after a reset where it cannot go on otherwise.
    pub fn starts_afresh(&self, trip: &Trip) -> bool {
        self.waits(trip) && self.live.is_some_and(|live| live.run_length.is_some())
    }

    /// The starts that are left. A live test only gets to one by a reset.
    fn open_starts(&self, trip: &Trip) -> impl Iterator<Item = (usize, &'m Start)> {
        let all = self.items.graph.starts.iter().enumerate();
        all.filter(|(at, start)| !trip.starts.contains(at) && (start.is_initial || self.live.is_none()))
    }

    /// As in GraphWalker, the first model that is not done begins at its start, unless the path has been in it.
    fn due_start(&self, trip: &Trip) -> Option<usize> {
        let course = trip.courses.iter().find(|course| !course.is_done()).filter(|own| !own.is_entered)?;
        self.open_starts(trip).find(|(_, start)| course.has(start.model)).map(|(at, _)| at)
    }

    /// Goes on until the conditions hold, nothing brings them closer, or a live walk pauses.
    pub fn extend(&mut self, trip: &mut Trip) -> Result<()> {
        let run_length = self.live.and_then(|live| live.run_length).unwrap_or(usize::MAX) as u64;
        match trip.starts.last() {
            None => self.begin(trip, 0)?,
            Some(&last) if self.waits(trip) && trip.length - trip.length_at_start >= run_length => {
                self.begin(trip, last)?
            }
            Some(_) => {}
        }
        while !trip.is_done() && !self.pauses(trip) {
            let start = match self.due_start(trip) {
                Some(due) => Some(due),
                None if self.finish_stage(trip)? => continue,
                None => self.helpful_start(trip).or_else(|| self.same_start(trip)),
            };
            let Some(start) = start else { return self.check_listed(trip) };
            self.begin(trip, start)?;
        }
        Ok(())
    }

    /// A start that is left, and leads to something that the path lacks.
    fn helpful_start(&self, trip: &Trip) -> Option<usize> {
        let helps = |start: &Start| self.outline.after_start(start).count_shared(&trip.lacks.now) > 0;
        // A live test can only get to a joined model through an earlier start, so it may use that once more.
        let returns = self.live.is_some() && trip.courses.iter().any(|course| !course.is_entered);
        let earlier = trip.starts.iter().rev().skip(1).copied();
        let again = earlier.filter(|at| returns && trip.starts.iter().filter(|own| *own == at).count() == 1);
        let mut starts = self.open_starts(trip).map(|(at, _)| at).chain(again);
        starts.find(|at| helps(&self.items.graph.starts[*at]))
    }

    /// The latest start, for a live walk that has come to a dead end with time to go.
    fn same_start(&self, trip: &mut Trip) -> Option<usize> {
        let steps = (trip.length - trip.length_at_start) as usize / 2;
        let start = trip.starts.last().copied().filter(|_| steps > 0 && self.starts_afresh(trip))?;
        trip.waited += steps;
        Some(start)
    }

    /// Fails if the path is stuck inside a predefined one.
    fn check_listed(&self, trip: &Trip) -> Result<()> {
        let Some((next, later)) = self.course(trip, trip.vertex).and_then(Progress::next_listed) else {
            return Ok(());
        };
        let edge = &self.items.graph.edges[next - self.items.edge(0)].element;
        let number = self.items.graph.models[edge.model].predefined_path.len() - later;
        let (id, state) = (&edge.id, self.machine.describe(&trip.state));
        Err(Error::new(format!("edge {number} of the predefined path, `{id}`, cannot be taken in {state}")))
    }

    fn begin(&self, trip: &mut Trip, index: usize) -> Result<()> {
        self.replay(trip, Step::Start(index as u32))?;
        trip.steps.push(Step::Start(index as u32));
        let start = &self.items.graph.starts[index];
        if let Some(vertex) = start.vertex.filter(|_| !start.is_jump) {
            self.visit(trip, vertex);
            return Ok(());
        }
        let is_it = |link: &Link| {
            link.edge == start.edge
                && (!start.is_jump || link.source.is_none() && Some(link.target) == start.vertex)
        };
        let options = moves(self.machine, &trip.state, &mut Chooser::new(0, 1, 0))?;
        let Some(first) = options.into_iter().find(|each| is_it(self.link(each.id))) else {
            let model = &self.items.graph.models[start.model].name;
            return Err(Error::new(format!("the guard of the start edge of {model} does not hold")));
        };
        self.go(trip, first);
        Ok(())
    }

    /// Takes a step that has been planned, and keeps no record of it.
    pub fn replay(&self, trip: &mut Trip, step: Step) -> Result<()> {
        let (graph, recorded) = (self.items.graph, trip.steps.len());
        match step {
            Step::Start(index) => {
                let data = if self.live.is_some() { &self.machine.initial() } else { &trip.state };
                trip.state = before(self.machine, graph, &graph.starts[index as usize], data);
                (trip.vertex, trip.length_at_start) = (None, trip.length);
                trip.starts.push(index as usize);
                trip.starts.dedup();
            }
            Step::Visit(vertex) => self.visit(trip, vertex as usize),
            Step::Take(id, _) => {
                take(self.machine, &trip.state, id)?.into_iter().for_each(|own| self.go(trip, own))
            }
        }
        trip.steps.truncate(recorded);
        Ok(())
    }

    fn visit(&self, trip: &mut Trip, vertex: usize) {
        trip.steps.push(Step::Visit(vertex as u32));
        trip.arrive(&self.items, None, vertex, false);
    }

    /// Goes on to another vertex of the same shared state, if one is wanted.
    fn visit_mate(&self, trip: &mut Trip) -> bool {
        let mates = trip.vertex.map_or(&[][..], |vertex| self.items.mates(vertex));
        let is_wanted = |mate: &usize| {
            Some(*mate) != trip.vertex
                && self.items.with_requirements(*mate).any(|own| trip.lacks.now.has(own))
        };
        mates.iter().copied().find(is_wanted).map(|mate| self.visit(trip, mate)).is_some()
    }

    fn go(&self, trip: &mut Trip, step: Move) {
        let link = self.link(step.id);
        if let Some(source) = link.source.filter(|source| trip.vertex.is_some_and(|own| own != *source)) {
            self.visit(trip, source);
            // That vertex may have been all that it lacked, or may have given the turn to a predefined path.
            if trip.is_done() || !trip.allows(&self.items, link) {
                return;
            }
        }
        // A predefined path begins after a start edge. It may name that too, where this is beyond doubt.
        let is_listed = trip.vertex.is_some() || link.source != Some(link.target);
        trip.state = step.target;
        trip.steps.push(Step::Take(step.id, step.input));
        trip.arrive(&self.items, link.edge, link.target, is_listed);
    }

    /// Walks until another generator or start takes over, or the path ends. False if it is stuck before.
    fn finish_stage(&mut self, trip: &mut Trip) -> Result<bool> {
        let (earlier, was_steered) = (std::mem::take(&mut trip.steps), self.was_steered);
        let from = trip.clone();
        let is_random = from.courses.iter().any(Progress::is_random);
        let mut is_finished = self.attempt(trip, Manner::AsAsked)?;
        let has_lost = self.outline.after(from.vertex).count_shared(&trip.lacks.now) > 0;
        let is_for_next_start = !has_lost && !self.idles(trip) && self.helpful_start(trip).is_some();
        if !is_finished && !is_for_next_start && !self.starts_afresh(trip) {
            if is_random {
                (*trip, self.was_steered) = (from.clone(), true);
                is_finished = self.attempt(trip, Manner::Steered)?;
            }
            let mut patient = from;
            if !is_finished && self.idles(&patient) && self.attempt(&mut patient, Manner::Patient)? {
                (*trip, is_finished, self.was_steered) = (patient, true, was_steered);
            }
        }
        trip.steps.splice(..0, earlier);
        Ok(is_finished)
    }

    fn attempt(&mut self, trip: &mut Trip, manner: Manner) -> Result<bool> {
        let (stage, patience) = (trip.stage(), STALL.0 + STALL.1 * self.outline.links.len());
        // `lost` is the revision of the lacks to which no way was found.
        let (mut atlas, mut stalled, mut lost) = (None, 0, None);
        while !trip.is_done() && trip.stage() == stage && !self.pauses(trip) && self.due_start(trip).is_none()
        {
            if self.visit_mate(trip) {
                continue;
            }
            let seeks = lost != Some(trip.revision) && !(manner == Manner::Patient && self.idles(trip));
            let is_random =
                manner == Manner::AsAsked && self.course(trip, trip.vertex).is_none_or(Progress::is_random);
            let chosen = match seeks && is_random && stalled < patience {
                true => self.choose_wanted(trip)?,
                false => None,
            };
            let gains = trip.gains;
            // The edge may belong to a model that is not walked at random.
            let owner = chosen.as_ref().and_then(|step| self.course(trip, self.link(step.id).source));
            let owner = owner.filter(|owner| !owner.is_random() && !owner.is_done());
            if let (Some(step), None) = (chosen, owner) {
                self.go(trip, step);
                stalled = if trip.gains > gains { 0 } else { stalled + 1 };
            } else if seeks {
                let owner = owner.or(self.course(trip, trip.vertex).filter(|_| !is_random));
                let first = owner.map(|owner| owner.lacks(&self.items, &trip.visited).now);
                self.steer(trip, first.as_ref(), &mut atlas)?;
                self.was_steered |= stalled >= patience && trip.gains > gains;
                lost = (trip.gains == gains).then_some(trip.revision);
            } else if !self.idle(trip, manner)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
