//! Chooses the steps of a path. The generator of the model that the path is in has the say.

mod chance;
mod ways;

use std::time::Duration;

use sparring_frontends::graphwalker::{Graph, Link, Start};
use sparring_frontends::lang::Machine;
use sparring_model::state::Frame;
use sparring_model::{Chooser, Error, Explain, Model, Result, State, Structure, TransitionId, Value};

use super::items::Items;
use super::neighbourhood::{Move, Outline, moves};
use super::partial_path::{PartialPath, Progress};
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
    /// The most states of one neighbourhood.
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
    pub fn new(task: &Task<'m>, live: Option<Conditions>) -> Result<(Walker<'m>, PartialPath)> {
        let Task { machine, graph, seed, limit, .. } = *task;
        let items = Items::new(graph);
        let longest = if live.is_some() { Duration::MAX } else { LONGEST };
        let chains = task.chains.iter().map(|chain| Progress::new(&items, chain, longest));
        let path = PartialPath::new(&items, machine.initial(), chains.collect::<Result<_>>()?);
        let (outline, chooser) = (Outline::new(machine, &items)?, Chooser::new(seed, 1, 0));
        Ok((Walker { machine, items, outline, chooser, limit, live, was_steered: false }, path))
    }

    fn link(&self, id: TransitionId) -> &'m Link {
        self.outline.links[id as usize]
    }

    /// The chain of the model that `vertex` is in.
    fn chain<'t>(&self, path: &'t PartialPath, vertex: Option<usize>) -> Option<&'t Progress> {
        path.chain(self.items.graph.vertices[vertex?].element.model)
    }

    fn waits(&self, path: &PartialPath) -> bool {
        path.lacks.time || path.lacks.end && self.live.is_some_and(|live| live.is_bounded)
    }

    /// Whether any step brings a condition closer.
    fn idles(&self, path: &PartialPath) -> bool {
        path.lacks.length || self.waits(path)
    }

    /// Whether a live walk has planned enough for now.
    pub fn pauses(&self, path: &PartialPath) -> bool {
        self.live.is_some() && path.waited >= PIECE
    }

    /// Whether the walk goes on after a reset where it cannot go on otherwise.
    pub fn starts_afresh(&self, path: &PartialPath) -> bool {
        self.waits(path) && self.live.is_some_and(|live| live.run_length.is_some())
    }

    /// The starts that are left. A live test only gets to one by a reset.
    fn open_starts(&self, path: &PartialPath) -> impl Iterator<Item = (usize, &'m Start)> {
        let all = self.items.graph.starts.iter().enumerate();
        all.filter(|(at, start)| !path.starts.contains(at) && (start.is_initial || self.live.is_none()))
    }

    /// As in GraphWalker, the first model that is not done begins at its start, unless the path has been in it.
    fn due_start(&self, path: &PartialPath) -> Option<usize> {
        let chain = path.chains.iter().find(|chain| !chain.is_done()).filter(|own| !own.is_entered)?;
        self.open_starts(path).find(|(_, start)| chain.has(start.model)).map(|(at, _)| at)
    }

    /// Goes on until the conditions hold, nothing brings them closer, or a live walk pauses.
    pub fn extend(&mut self, path: &mut PartialPath) -> Result<()> {
        let run_length = self.live.and_then(|live| live.run_length).unwrap_or(usize::MAX) as u64;
        match path.starts.last() {
            None => self.begin(path, 0)?,
            Some(&last) if self.waits(path) && path.length - path.length_at_start >= run_length => {
                self.begin(path, last)?
            }
            Some(_) => {}
        }
        while !path.is_done() && !self.pauses(path) {
            let start = match self.due_start(path) {
                Some(due) => Some(due),
                None if self.finish_stage(path)? => continue,
                None => self.helpful_start(path).or_else(|| self.same_start(path)),
            };
            let Some(start) = start else { return self.check_listed(path) };
            self.begin(path, start)?;
        }
        Ok(())
    }

    /// A start that is left, and leads to something that the path lacks.
    fn helpful_start(&self, path: &PartialPath) -> Option<usize> {
        let helps = |start: &Start| self.outline.after_start(start).count_shared(&path.lacks.now) > 0;
        // A live test can only get to a joined model through an earlier start, so it may use that once more.
        let returns = self.live.is_some() && path.chains.iter().any(|chain| !chain.is_entered);
        let earlier = path.starts.iter().rev().skip(1).copied();
        let again = earlier.filter(|at| returns && path.starts.iter().filter(|own| *own == at).count() == 1);
        let mut starts = self.open_starts(path).map(|(at, _)| at).chain(again);
        starts.find(|at| helps(&self.items.graph.starts[*at]))
    }

    /// The latest start, for a live walk that has come to a dead end with time to go.
    fn same_start(&self, path: &mut PartialPath) -> Option<usize> {
        let steps = (path.length - path.length_at_start) as usize / 2;
        let start = path.starts.last().copied().filter(|_| steps > 0 && self.starts_afresh(path))?;
        path.waited += steps;
        Some(start)
    }

    /// Fails if the path is stuck inside a predefined one.
    fn check_listed(&self, path: &PartialPath) -> Result<()> {
        let Some((next, later)) = self.chain(path, path.vertex).and_then(Progress::next_listed) else {
            return Ok(());
        };
        let edge = &self.items.graph.edges[next - self.items.edge(0)].element;
        let number = self.items.graph.models[edge.model].predefined_path.len() - later;
        let (id, state) = (&edge.id, self.machine.describe(&path.state));
        Err(Error::new(format!("edge {number} of the predefined path, `{id}`, cannot be taken in {state}")))
    }

    fn begin(&self, path: &mut PartialPath, index: usize) -> Result<()> {
        self.replay(path, Step::Start(index as u32))?;
        path.steps.push(Step::Start(index as u32));
        let start = &self.items.graph.starts[index];
        if let Some(vertex) = start.vertex.filter(|_| !start.is_jump) {
            self.visit(path, vertex);
            return Ok(());
        }
        let is_it = |link: &Link| {
            link.edge == start.edge
                && (!start.is_jump || link.source.is_none() && Some(link.target) == start.vertex)
        };
        let options = moves(self.machine, &path.state, &mut Chooser::new(0, 1, 0))?;
        let Some(first) = options.into_iter().find(|each| is_it(self.link(each.id))) else {
            let model = &self.items.graph.models[start.model].name;
            return Err(Error::new(format!("the guard of the start edge of {model} does not hold")));
        };
        self.go(path, first);
        Ok(())
    }

    /// Takes a step that has been planned, and keeps no record of it.
    pub fn replay(&self, path: &mut PartialPath, step: Step) -> Result<()> {
        let (graph, recorded) = (self.items.graph, path.steps.len());
        match step {
            Step::Start(index) => {
                let data = if self.live.is_some() { &self.machine.initial() } else { &path.state };
                path.state = before(self.machine, graph, &graph.starts[index as usize], data);
                (path.vertex, path.length_at_start) = (None, path.length);
                path.starts.push(index as usize);
                path.starts.dedup();
            }
            Step::Visit(vertex) => self.visit(path, vertex as usize),
            Step::Take(id, _) => {
                take(self.machine, &path.state, id)?.into_iter().for_each(|own| self.go(path, own))
            }
        }
        path.steps.truncate(recorded);
        Ok(())
    }

    fn visit(&self, path: &mut PartialPath, vertex: usize) {
        path.steps.push(Step::Visit(vertex as u32));
        path.arrive(&self.items, None, vertex, false);
    }

    /// Goes on to another vertex of the same shared state, if one is wanted.
    fn visit_mate(&self, path: &mut PartialPath) -> bool {
        let mates = path.vertex.map_or(&[][..], |vertex| self.items.mates(vertex));
        let is_wanted = |mate: &usize| {
            Some(*mate) != path.vertex
                && self.items.with_requirements(*mate).any(|own| path.lacks.now.has(own))
        };
        mates.iter().copied().find(is_wanted).map(|mate| self.visit(path, mate)).is_some()
    }

    fn go(&self, path: &mut PartialPath, step: Move) {
        let link = self.link(step.id);
        if let Some(source) = link.source.filter(|source| path.vertex.is_some_and(|own| own != *source)) {
            self.visit(path, source);
            // That vertex may have been all that it lacked, or may have given the turn to a predefined path.
            if path.is_done() || !path.allows(&self.items, link) {
                return;
            }
        }
        // A predefined path begins after a start edge. It may name that too, where this is beyond doubt.
        let is_listed = path.vertex.is_some() || link.source != Some(link.target);
        path.state = step.target;
        path.steps.push(Step::Take(step.id, step.input));
        path.arrive(&self.items, link.edge, link.target, is_listed);
    }

    /// Walks until another generator or start takes over, or the path ends. False if it is stuck before.
    fn finish_stage(&mut self, path: &mut PartialPath) -> Result<bool> {
        let (earlier, was_steered) = (std::mem::take(&mut path.steps), self.was_steered);
        let from = path.clone();
        let is_random = from.chains.iter().any(Progress::is_random);
        let mut is_finished = self.attempt(path, Manner::AsAsked)?;
        let has_lost = self.outline.after(from.vertex).count_shared(&path.lacks.now) > 0;
        let is_for_next_start = !has_lost && !self.idles(path) && self.helpful_start(path).is_some();
        if !is_finished && !is_for_next_start && !self.starts_afresh(path) {
            if is_random {
                (*path, self.was_steered) = (from.clone(), true);
                is_finished = self.attempt(path, Manner::Steered)?;
            }
            let mut patient = from;
            if !is_finished && self.idles(&patient) && self.attempt(&mut patient, Manner::Patient)? {
                (*path, is_finished, self.was_steered) = (patient, true, was_steered);
            }
        }
        path.steps.splice(..0, earlier);
        Ok(is_finished)
    }

    fn attempt(&mut self, path: &mut PartialPath, manner: Manner) -> Result<bool> {
        let (stage, patience) = (path.stage(), STALL.0 + STALL.1 * self.outline.links.len());
        // `lost` is the revision of the lacks to which no way was found.
        let (mut nearby, mut stalled, mut lost) = (None, 0, None);
        while !path.is_done() && path.stage() == stage && !self.pauses(path) && self.due_start(path).is_none()
        {
            if self.visit_mate(path) {
                continue;
            }
            let seeks = lost != Some(path.revision) && !(manner == Manner::Patient && self.idles(path));
            let is_random =
                manner == Manner::AsAsked && self.chain(path, path.vertex).is_none_or(Progress::is_random);
            let chosen = match seeks && is_random && stalled < patience {
                true => self.choose_wanted(path)?,
                false => None,
            };
            let gains = path.gains;
            // The edge may belong to a model that is not walked at random.
            let owner = chosen.as_ref().and_then(|step| self.chain(path, self.link(step.id).source));
            let owner = owner.filter(|owner| !owner.is_random() && !owner.is_done());
            if let (Some(step), None) = (chosen, owner) {
                self.go(path, step);
                stalled = if path.gains > gains { 0 } else { stalled + 1 };
            } else if seeks {
                let owner = owner.or(self.chain(path, path.vertex).filter(|_| !is_random));
                let first = owner.map(|owner| owner.lacks(&self.items, &path.visited).now);
                self.steer(path, first.as_ref(), &mut nearby)?;
                self.was_steered |= stalled >= patience && path.gains > gains;
                lost = (path.gains == gains).then_some(path.revision);
            } else if !self.idle(path, manner)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
