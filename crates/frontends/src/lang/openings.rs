//! The values of one action of a machine, and what finding them has cost.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use sparring_model::action::{Action, ActionId, Direction};
use sparring_model::chooser::{Chooser, Palette, SOLVABLE_BULK};
use sparring_model::diagnostic::Result;
use sparring_model::model::{Cost, Inputs, Opening, Structure};
use sparring_model::state::{State, TransitionId};
use sparring_model::types::Type;

use super::eval::{Env, Eval};
use super::flow::Flows;
use super::ir::{Argument, Expr, Op, Slot, Trigger};
use super::machine::{Machine, Position};
use super::search::{DRAWS, Search, Solutions};

/// The draws for an input that is not insisted on.
const QUICK_DRAWS: usize = 6;
/// The same where a focus leaves little to chance.
const FOCUSED_DRAWS: usize = 2;
/// A type with more values than this is open.
const FEW_VALUES: usize = 256;

/// What a machine works out once a tester asks for it.
#[derive(Default)]
pub struct Openings {
    flows: OnceLock<Flows>,
    by_location: OnceLock<Vec<Vec<Opening>>>,
    /// By rule: the effort, and the calls of a solver.
    costs: OnceLock<Vec<[AtomicU64; 2]>>,
}

/// The names that a stage binds, with their types.
pub type Unknowns<'m> = SmallVec<[(Slot, &'m Type); 4]>;

fn reads_much(env: &Env, guard: Option<&Expr>) -> bool {
    let mut bulk = 0;
    guard.inspect(|guard| {
        guard.walk(&mut |part| {
            bulk += if let Op::Variable(index) = part.op { env.variables[index].bulk() } else { 0 }
        })
    });
    bulk > SOLVABLE_BULK
}

impl Machine {
    fn flows(&self) -> &Flows {
        self.openings.flows.get_or_init(|| Flows::of(&self.program))
    }

    pub(super) fn unknowns(&self, position: Position, id: ActionId) -> Unknowns<'_> {
        (self.stage(position).args.iter().zip(self.program.alphabet.signature(id).types()))
            .filter_map(|(arg, ty)| if let Argument::Bind(slot) = arg { Some((*slot, ty)) } else { None })
            .collect()
    }

    /// Values for the [`Machine::unknowns`] of a stage.
    pub(super) fn solutions(
        &self,
        env: &mut Env,
        (position, id): (Position, ActionId),
        insists: bool,
        chooser: &mut Chooser,
    ) -> Eval<Solutions> {
        let (stage, unknowns) = (self.stage(position), self.unknowns(position, id));
        let is_live =
            chooser.palette != Palette::Modest && stage.trigger == Trigger::Action(Direction::Input, id);
        let flows = (is_live && !unknowns.is_empty()).then(|| self.flows());
        let bound = (0..stage.args.len()).filter(|at| matches!(stage.args[*at], Argument::Bind(_)));
        let kinds: SmallVec<[_; 4]> = bound.filter_map(|at| Some(flows?.parameter(id, at))).collect();
        let (before, kinds) = (chooser.effort, flows.map(|flows| (flows, &kinds[..])));
        let goes_on = |search: &Search, solutions: &Solutions, chooser: &Chooser| {
            insists && solutions.is_unknown() && chooser.effort + search.env.effort() < chooser.allowance
        };
        let quick = if chooser.focus.is_some() { FOCUSED_DRAWS } else { QUICK_DRAWS };
        let mut search = Search { env, unknowns: &unknowns, guard: stage.guard.as_ref(), stage: Some(stage) };
        let mut solutions = search.sample_kinds(
            kinds,
            if is_live || !insists { quick * chooser.samples } else { DRAWS },
            chooser,
        )?;
        if is_live && goes_on(&search, &solutions, chooser) {
            solutions = search.backtrack(kinds, chooser)?;
        }
        if is_live && goes_on(&search, &solutions, chooser) {
            solutions = search.sample_kinds(kinds, DRAWS, chooser)?;
        }
        let needs_solver = goes_on(&search, &solutions, chooser)
            && chooser.samples > 0
            && !(is_live && chooser.is_wary && reads_much(search.env, search.guard));
        if needs_solver {
            solutions = search.decide(chooser)?;
        }
        chooser.effort += env.effort();
        if is_live {
            let costs = self
                .openings
                .costs
                .get_or_init(|| self.program.main.rules.iter().map(|_| Default::default()).collect());
            let [effort, solver_calls] = &costs[position.0];
            effort.fetch_add(chooser.effort - before, Relaxed);
            solver_calls.fetch_add(needs_solver.into(), Relaxed);
        }
        Ok(solutions)
    }

    fn opening(&self, transition: TransitionId) -> Option<Opening> {
        let (rule, flows) = (self.transitions[transition as usize], self.flows());
        let Trigger::Action(Direction::Input, action) = self.stage((rule, 0)).trigger else { return None };
        let signature = self.program.alphabet.signature(action);
        let leaves =
            signature.types().enumerate().flat_map(|(at, ty)| flows.leaves(ty, flows.parameter(action, at)));
        let (keys, others): (Vec<_>, Vec<_>) = leaves.partition(|leaf| flows.is_key(leaf.kind));
        Some(Opening {
            transition,
            action,
            weight: self.weight(transition).into(),
            variables: flows.mentions[rule],
            takes: keys.iter().chain(&others).fold(0, |bits, leaf| bits | leaf.bit()),
            shows: flows.shows[rule],
            keys: keys.iter().fold(0, |bits, leaf| bits | leaf.bit()),
            has_variants: signature.types().enumerate().any(|(at, ty)| match ty {
                Type::Enum(_) => {
                    signature.route.parameter() != Some(at) && !flows.is_key(flows.parameter(action, at))
                }
                _ => matches!(ty, Type::Union(_)),
            }),
            string_keys: keys.iter().filter(|leaf| leaf.is_text).count(),
        })
    }

    /// Transitions that take all inputs of one action differ only in what the system chooses, so together they count as one.
    fn share_weights(&self, openings: &mut [Opening]) {
        let intake = |own: &Opening| {
            let stage = self.stage((self.transitions[own.transition as usize], 0));
            let is_free = stage.args.iter().all(|arg| matches!(arg, Argument::Bind(_)));
            (own.action, Some(own.transition).filter(|_| !is_free || stage.guard.is_some()))
        };
        let intakes: Vec<_> = openings.iter().map(intake).collect();
        let mut counts = FxHashMap::<_, f64>::default();
        intakes.iter().for_each(|intake| *counts.entry(intake).or_default() += 1.0);
        openings.iter_mut().zip(&intakes).for_each(|(own, intake)| own.weight /= counts[intake]);
    }

    fn drawn(
        &self,
        state: &State,
        opening: &Opening,
        insists: bool,
        chooser: &mut Chooser,
    ) -> Eval<Option<Action>> {
        let (position, id) = ((self.transitions[opening.transition as usize], 0), opening.action);
        let mut env = self.env(state);
        let solutions = self.solutions(&mut env, (position, id), insists, chooser)?;
        let Some(row) = chooser.pick(&solutions.rows) else { return Ok(None) };
        self.unknowns(position, id)
            .iter()
            .zip(row)
            .for_each(|((slot, _), value)| env.bind(*slot, value.clone()));
        env.refuel();
        Ok(self.arguments(&mut env, self.stage(position), id)?.map(|args| Action::new(id, &args)))
    }
}

impl Inputs for Machine {
    fn openings(&self, location: u32) -> &[Opening] {
        let all = self.openings.by_location.get_or_init(|| {
            let mut all = vec![Vec::new(); self.state_count()];
            for id in 0..self.transition_count() as TransitionId {
                all[self.endpoints(id).0 as usize].extend(self.opening(id));
            }
            all.iter_mut().for_each(|openings| self.share_weights(openings));
            all
        });
        all.get(location as usize).map_or(&[], Vec::as_slice)
    }

    fn draw(
        &self,
        state: &State,
        opening: &Opening,
        insists: bool,
        chooser: &mut Chooser,
    ) -> Result<Option<Action>> {
        self.report(state, self.drawn(state, opening, insists, chooser))
    }

    fn has_open_data(&self) -> bool {
        let is_open = |ty: &Type| ty.values(FEW_VALUES).is_none();
        let holds_items = |ty: &Type| ty.any(&mut |part| part.item().is_some());
        self.program.alphabet.directed(Direction::Input).any(|(_, own)| own.types().any(is_open))
            || self.program.main.variables.iter().any(|own| holds_items(&own.ty) && is_open(&own.ty))
    }

    fn costs(&self) -> Vec<Cost> {
        let Some(costs) = self.openings.costs.get() else { return Vec::new() };
        let cost = |(transition, rule): (TransitionId, &usize)| {
            let [effort, solver_calls] = costs[*rule].each_ref().map(|count| count.load(Relaxed));
            Cost { transition, effort, solver_calls }
        };
        (0..).zip(&self.transitions).map(cost).filter(|own| own.effort > 0).collect()
    }
}
