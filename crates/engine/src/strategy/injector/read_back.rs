//! Finds the inputs whose replies show the cells that earlier inputs have written.

use indexmap::IndexSet;
use rand::Rng;
use sparring_model::action::Route;
use sparring_model::model::{Cell, Footprints};
use sparring_model::{Action, Chooser, Direction, Model, Result, State, Value};

use crate::judge::{JudgeView, Risk};
use crate::strategy::rehearsal::rehearse;
use crate::strategy::{Move, Timing};

/// After a fault it reads this many of the cells written since the last one, and this many of the older ones.
const FRESH: usize = 16;
const OLDER: usize = 2;
const REMEMBERED: usize = 256;
/// The most kinds of input that one cell is read with.
const READERS: usize = 3;

pub struct ReadBack<'m> {
    model: &'m dyn Model,
    chooser: Chooser,
    /// The latest last.
    fresh: IndexSet<Cell>,
    older: IndexSet<Cell>,
    /// The cells that are yet to be read, and the inputs for the one at hand. The last comes first.
    due: Vec<Cell>,
    readers: Vec<Action>,
    /// What has been asked since the fault, on whatever channel.
    asked: Vec<Action>,
}

impl<'m> ReadBack<'m> {
    pub fn new(model: &'m dyn Model, seed: u64) -> ReadBack<'m> {
        let (fresh, older, due, readers, asked) = Default::default();
        ReadBack {
            model,
            chooser: Chooser::new(seed ^ 0xBAC4, 1, 2).plain(),
            fresh,
            older,
            due,
            readers,
            asked,
        }
    }

    /// False if `input` is known to write nothing.
    pub fn sent(&mut self, input: &Action) -> bool {
        self.readers.pop_if(|_| self.asked.last() == Some(input));
        let Some(footprints) = self.model.capabilities().footprints else { return true };
        let footprint = footprints.of_input(input);
        for cell in footprint.written() {
            self.fresh.shift_remove(cell);
            self.fresh.insert(cell.clone());
        }
        self.fresh
            .drain(..self.fresh.len().saturating_sub(FRESH))
            .for_each(|cell| _ = self.older.insert(cell));
        self.older.drain(..self.older.len().saturating_sub(REMEMBERED));
        footprint.written().next().is_some()
    }

    pub fn begin(&mut self) {
        // A fault that follows another at once adds to what that has left.
        let mut due = IndexSet::<Cell>::default();
        for _ in 0..OLDER.min(self.older.len()) {
            due.insert(self.older[self.chooser.random.random_range(0..self.older.len())].clone());
        }
        due.extend(self.due.drain(..).chain(self.fresh.iter().cloned()));
        self.older.extend(self.fresh.drain(..));
        (self.due, self.readers, self.asked) = (due.into_iter().collect(), Vec::new(), Vec::new());
    }

    pub fn forget(&mut self) {
        (self.fresh, self.older, self.due, self.readers, self.asked) = Default::default();
    }

    /// `None` once all is read.
    pub fn choose(&mut self, judge: &mut JudgeView, is_silent: bool) -> Result<Option<Move>> {
        let Some(footprints) = self.model.capabilities().footprints else { return Ok(None) };
        while !self.due.is_empty() || !self.readers.is_empty() {
            // A search bears a request on each channel, and a node that is away holds up only its own.
            let most = if judge.is_searching() { self.model.alphabet().channels().len() } else { 1 };
            if judge.unanswered()? >= most && !is_silent {
                return Ok(Some(Move::Observe(1)));
            }
            if let Some(reader) = self.readers.last().cloned() {
                let input = self.on_idle_channel(&reader, judge);
                if judge.risk(&input)? == Risk::Safe {
                    self.asked.push(input.clone());
                    return Ok(Some(Move::Send(input, Timing::Now)));
                }
                self.readers.pop();
            } else if let Some((cell, state)) = self.due.pop().zip(judge.outlook()?.ahead.pop()) {
                self.plan(footprints, cell, &state);
            }
        }
        Ok(None)
    }

    /// Each input that only reads `cell`. Where there is none, one that also writes, as `pop` does, again and again.
    fn plan(&mut self, footprints: &dyn Footprints, cell: Cell, state: &State) {
        let mut offers = Vec::new();
        // An error in the model is left for the other strategy to meet.
        _ = self.model.offers(state, Direction::Input, &mut self.chooser, &mut offers);
        let (mut pure, mut others) = (Vec::<Action>::new(), Vec::new());
        for offer in offers {
            let input = self.with_key(footprints, offer.action, &cell);
            let footprint = footprints.of_input(&input);
            let shows = footprint.uses.iter().any(|own| own.reads && own.cell.overlaps(&cell));
            if shows
                && pure.iter().all(|own| own.id != input.id)
                && let Ok(Some(rehearsal)) = rehearse(self.model, state, &input, &mut self.chooser)
                && !rehearsal.is_excessive
                && !rehearsal.replies.is_empty()
            {
                // In a model of several states, every input reads which one it is in.
                let writes = footprint.written().any(|own| *own != Cell::Location);
                if writes { &mut others } else { &mut pure }.push(input);
            }
        }
        if pure.is_empty() {
            self.readers.extend(self.chooser.pick(&others).cloned());
            self.due.extend((!others.is_empty() && self.chooser.chance(0.6)).then_some(cell));
        }
        pure.retain(|own| self.asked.iter().all(|asked| !self.asks_the_same(own, asked)));
        while !pure.is_empty() && self.readers.len() < READERS {
            self.readers.push(pure.swap_remove(self.chooser.random.random_range(0..pure.len())));
        }
    }

    /// `input` with the key of `cell`, if one of its values is looked up there.
    fn with_key(&self, footprints: &dyn Footprints, input: Action, cell: &Cell) -> Action {
        let Cell::Entry(_, key) = cell else { return input };
        let fitting =
            self.model.alphabet().signature(input.id).types().enumerate().filter(|(_, ty)| ty.contains(key));
        let looks_up = |own: &Action| footprints.of_input(own).uses.iter().any(|own| own.cell == *cell);
        let found = fitting.map(|(at, _)| with(&input, at, key)).find(looks_up);
        found.unwrap_or(input)
    }

    fn asks_the_same(&self, one: &Action, other: &Action) -> bool {
        let route = self.model.alphabet().signature(one.id).route.parameter();
        let mut pairs = one.args().iter().zip(other.args()).enumerate();
        one.id == other.id && pairs.all(|(at, (own, theirs))| own == theirs || Some(at) == route)
    }

    /// Only where any client gets the same reply.
    fn on_idle_channel(&mut self, input: &Action, judge: &JudgeView) -> Action {
        let is_anonymous =
            self.model.capabilities().requests.is_some_and(|own| own.effect(input, None).is_anonymous);
        let Route::Parameter(at, table) = &self.model.alphabet().signature(input.id).route else {
            return input.clone();
        };
        let idle =
            Vec::from_iter(table.iter().filter(|(_, channel)| is_anonymous && judge.is_idle(*channel)));
        self.chooser.pick(&idle).map_or_else(|| input.clone(), |(client, _)| with(input, *at, client))
    }
}

fn with(input: &Action, at: usize, value: &Value) -> Action {
    let mut args = input.args().to_vec();
    args[at] = value.clone();
    Action::new(input.id, &args)
}
