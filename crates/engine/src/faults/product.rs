//! A model beside each of its faulty variants, determinised on demand and on concrete values.

use std::rc::Rc;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};
use sparring_model::{Chooser, Direction, Event, Model, State};

use crate::subsets::Subsets;

/// A transition with at most this many values is listed. Of any other, this many are drawn.
const LISTED: usize = 64;
const SAMPLES: usize = 6;
/// The most states in one set, and the most steps that are kept of all sides together.
const MAX_SET: usize = 500;
const MAX_KEPT: usize = 3_000_000;

/// An event, by its number in the model's terms.
type Letter = u32;
const DELTA: Letter = 0;
/// The events of a set in one direction, and whether those are all.
type Offers = (Rc<[Letter]>, bool);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Next {
    Set(u32),
    Impossible,
    /// The model has an error there, or too many states.
    Unknown,
}

/// A fault, a set of the model's states, and a set of the fault's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProductState(usize, u32, u32);

pub enum Found {
    Way(Vec<Event>),
    /// The fault conforms from there on.
    Nothing,
    Unknown,
}

struct Side<'a> {
    subsets: Subsets<'a>,
    steps: FxHashMap<(u32, Letter), Next>,
    offers: FxHashMap<(u32, Direction), Offers>,
}

pub struct Product<'a> {
    /// The faults, and last the model.
    sides: Vec<Side<'a>>,
    events: IndexSet<Event, FxBuildHasher>,
    chooser: Chooser,
    kept: usize,
}

/// An event of one model, in the terms of another.
pub fn translate(event: &Event, from: &dyn Model, to: &dyn Model) -> Event {
    let action = |direction, action| to.alphabet().parse_or_foreign(direction, &from.alphabet().text(action));
    match event {
        Event::Input(input) => Event::Input(action(Direction::Input, input)),
        Event::Output(meanings) => {
            Event::Output(meanings.iter().map(|output| action(Direction::Output, output)).collect())
        }
        Event::Delta | Event::Fault(_) => event.clone(),
    }
}

impl<'a> Product<'a> {
    pub fn new(model: &'a dyn Model, faults: &'a [Arc<dyn Model>], seed: u64) -> Product<'a> {
        let side = |model| Side {
            subsets: Subsets::new(model, MAX_SET),
            steps: FxHashMap::default(),
            offers: FxHashMap::default(),
        };
        let sides = faults.iter().map(|fault| &**fault).chain([model]).map(side).collect();
        Product {
            sides,
            events: IndexSet::from_iter([Event::Delta]),
            chooser: Chooser::new(seed, LISTED, SAMPLES),
            kept: 0,
        }
    }

    fn own(&self) -> usize {
        self.sides.len() - 1
    }

    pub fn position(&mut self, fault: usize, own: &[State], theirs: &[State]) -> Option<ProductState> {
        let model = self.own();
        Some(ProductState(
            fault,
            self.sides[model].subsets.close(own.iter().cloned()).ok()??,
            self.sides[fault].subsets.close(theirs.iter().cloned()).ok()??,
        ))
    }

    pub fn start(&mut self, fault: usize) -> Option<ProductState> {
        let [own, theirs] = [self.own(), fault].map(|side| self.sides[side].subsets.model().initial());
        self.position(fault, &[own], &[theirs])
    }

    fn step(&mut self, side: usize, set: u32, letter: Letter) -> Next {
        if let Some(known) = self.sides[side].steps.get(&(set, letter)) {
            return *known;
        } else if self.kept > MAX_KEPT {
            return Next::Unknown;
        }
        let own = self.sides[self.own()].subsets.model();
        let subsets = &mut self.sides[side].subsets;
        let step = subsets.step(set, &translate(&self.events[letter as usize], own, subsets.model()));
        let next =
            step.map_or(Next::Unknown, |step| step.map_or(Next::Impossible, |(target, _)| Next::Set(target)));
        self.sides[side].steps.insert((set, letter), next);
        self.kept += 1;
        next
    }

    fn offers(&mut self, side: usize, set: u32, direction: Direction) -> Offers {
        if let Some(known) = self.sides[side].offers.get(&(set, direction)) {
            return known.clone();
        }
        let (own, model) = (self.sides[self.own()].subsets.model(), self.sides[side].subsets.model());
        let (mut offers, mut is_all) = (Vec::new(), true);
        for state in self.sides[side].subsets.members(set) {
            is_all &= model
                .offers(state, direction, &mut self.chooser, &mut offers)
                .is_ok_and(|unlisted| unlisted.is_empty());
        }
        let actions = offers
            .iter()
            .map(|offer| own.alphabet().parse_or_foreign(direction, &model.alphabet().text(&offer.action)));
        let letters: IndexSet<Letter> = actions
            .map(|action| self.events.insert_full(Event::new(direction, action)).0 as Letter)
            .collect();
        let letters = letters.into_iter().chain((direction == Direction::Output).then_some(DELTA)).collect();
        self.sides[side].offers.entry((set, direction)).or_insert((letters, is_all)).clone()
    }

    /// Whether `events`, which the model can do, are more than the fault can.
    pub fn is_settled_by<'e>(
        &mut self,
        ProductState(fault, _, mut set): ProductState,
        events: impl Iterator<Item = &'e Event>,
    ) -> bool {
        for event in events {
            match self
                .events
                .get_index_of(event)
                .map_or(Next::Unknown, |letter| self.step(fault, set, letter as Letter))
            {
                Next::Set(next) => set = next,
                next => return next == Next::Impossible,
            }
        }
        false
    }

    /// A shortest way to where the fault can say what the model cannot, and one observation there.
    /// With `tries_refused`, an input that the fault does not specify ends a way too. `work` counts the pairs.
    pub fn search(
        &mut self,
        from: ProductState,
        budget: usize,
        tries_refused: bool,
        work: &mut usize,
    ) -> Found {
        let (model, mut is_exact) = (self.own(), true);
        let mut seen: IndexMap<ProductState, (usize, Letter), FxBuildHasher> =
            [(from, (0, DELTA))].into_iter().collect();
        let mut at = 0;
        while let Some((&ProductState(fault, own, theirs), _)) = seen.get_index(at) {
            *work += 1;
            if at >= budget {
                return Found::Unknown;
            }
            let [[inputs, outputs], [their_inputs, their_outputs]] =
                [(model, own), (fault, theirs)].map(|(side, set)| {
                    [Direction::Input, Direction::Output].map(|direction| self.offers(side, set, direction))
                });
            is_exact &= inputs.1 && their_outputs.1;
            let shows = their_outputs.0.iter().any(|letter| {
                self.step(model, own, *letter) == Next::Impossible
                    && matches!(self.step(fault, theirs, *letter), Next::Set(_))
            });
            // A fault's own inputs are tried too, since their values favour its boundaries.
            let their_inputs = if inputs.1 { &[][..] } else { &their_inputs.0 };
            let inputs = if shows { &[][..] } else { &inputs.0 };
            for &letter in outputs.0.iter().chain(inputs).chain(their_inputs) {
                let is_input = matches!(self.events[letter as usize], Event::Input(_));
                match (self.step(model, own, letter), self.step(fault, theirs, letter)) {
                    (Next::Set(_), next)
                        if shows && !is_input || is_input && tries_refused && next == Next::Impossible =>
                    {
                        let back = std::iter::successors(Some(at), |at| Some(seen[*at].0))
                            .take_while(|at| *at > 0)
                            .map(|at| seen[at].1);
                        let letters: Vec<Letter> = [letter].into_iter().chain(back).collect();
                        return Found::Way(
                            letters
                                .iter()
                                .rev()
                                .map(|letter| self.events[*letter as usize].clone())
                                .collect(),
                        );
                    }
                    (Next::Set(own), Next::Set(theirs)) => {
                        _ = seen.entry(ProductState(fault, own, theirs)).or_insert((at, letter))
                    }
                    (own, theirs) => is_exact &= own != Next::Unknown && theirs != Next::Unknown,
                }
            }
            at += 1;
        }
        if is_exact { Found::Nothing } else { Found::Unknown }
    }
}
