//! Answers a judge's questions from the [`Analysis`].

use sparring_model::model::{Acceptance, Cell, Effect, Footprint, Footprints, Requests, Use};
use sparring_model::{Action, TransitionId, Value};

use super::{Analysis, Family, analyse};
use crate::lang::Machine;
use crate::lang::eval::Env;

impl Machine {
    /// Most models are never asked, so it is made on demand.
    pub(super) fn analysis(&self) -> &Analysis {
        self.analysis.get_or_init(|| analyse(self))
    }

    /// `None` for an input that the model does not have.
    fn family(&self, input: &Action) -> Option<&Family> {
        self.analysis().inputs.get(input.id.0 as usize)
    }

    /// The cell and the item of each use, for the values of `input`.
    fn cells_of<'a>(
        &'a self,
        family: &'a Family,
        input: &Action,
    ) -> impl Iterator<Item = (Cell, Option<Value>)> + use<'a> {
        let mut env = Env::new(&self.program, &self.parameters, &[]);
        input.args().iter().enumerate().for_each(|(slot, value)| env.bind(slot, value.clone()));
        family.uses.iter().map(move |own| {
            // A key that cannot be computed may be one that a condition protects.
            let [key, item] = [&own.key, &own.item].map(|part| env.eval(part.as_ref()?).ok());
            (key.map_or(Cell::Variable(own.variable), |key| Cell::Entry(own.variable, key)), item)
        })
    }
}

impl Family {
    /// `cells` are those of its uses.
    pub(super) fn footprint(
        &self,
        cells: impl Iterator<Item = (Cell, Option<Value>)>,
        has_states: bool,
        acceptance: Acceptance,
    ) -> Footprint {
        let used = |((cell, item), (reads, writes)): ((Cell, _), _)| {
            let is_in = |variables: &[usize]| cell.variable().is_none_or(|own| variables.contains(&own));
            let shapes = reads && !self.traits.is_request && self.shaping.as_deref().is_none_or(is_in);
            let guards = reads && acceptance != Acceptance::Always && is_in(&self.guarding);
            Use { cell, item, reads, writes, shapes, guards }
        };
        let location = has_states.then_some(((Cell::Location, None), (true, self.moves)));
        let uses = location.into_iter().chain(cells.zip(self.uses.iter().map(|own| (own.reads, own.writes))));
        Footprint { uses: uses.map(used).collect(), acceptance, ..self.traits }
    }
}

impl Footprints for Machine {
    fn of_input(&self, input: &Action) -> Footprint {
        let Some(family) = self.family(input) else {
            return Footprint { acceptance: Acceptance::Never, ..Footprint::default() };
        };
        let has_states = self.program.main.states.len() > 1;
        let mut footprint =
            family.footprint(self.cells_of(family, input), has_states, family.intake.of(self, input));
        // A state only refuses an input if no `tau` leads to one that takes it, and that only counts if it may rest.
        if let Some(own) = self.spontaneous().filter(|_| footprint.acceptance != Acceptance::Always) {
            let guard =
                |own: &Use| Use { writes: false, shapes: false, reads: true, guards: true, ..own.clone() };
            footprint.uses.extend(own.uses.iter().map(guard));
        }
        footprint
    }

    fn spontaneous(&self) -> Option<&Footprint> {
        self.analysis().spontaneous.as_ref().map(|(_, footprint)| footprint)
    }

    fn has_state_guards(&self) -> bool {
        self.analysis().inputs.iter().any(|own| own.intake.may_depend())
    }

    fn may_give(&self, input: Option<&Action>, output: &Action) -> bool {
        let family = match input {
            Some(input) => self.family(input),
            None => self.analysis().spontaneous.as_ref().map(|(family, _)| family),
        };
        let values = input.map_or(&[][..], Action::args);
        family.is_some_and(|own| own.outputs.iter().any(|pattern| pattern.matches(values, output)))
    }

    fn is_pushed(&self, output: &Action) -> bool {
        self.analysis().outputs.get(output.id.0 as usize).is_some_and(|own| own.is_pushed)
    }

    fn may_write(&self, input: &Action, reply: &[Action]) -> bool {
        self.effect(input, Some(reply)).may_write
    }

    fn only_giver(&self, output: &Action) -> Option<TransitionId> {
        let givers = &self.analysis().outputs.get(output.id.0 as usize)?.givers;
        givers.first().copied().filter(|_| givers.len() == 1)
    }

    fn variable_name(&self, variable: usize) -> &str {
        &self.program.main.variables[variable].name
    }
}

impl Requests for Machine {
    fn changing(&self) -> &[usize] {
        &self.analysis().changing
    }

    fn cells(&self, input: &Action, out: &mut Vec<Cell>) {
        let Analysis { changing, shares_a_cell, .. } = self.analysis();
        out.extend((self.program.main.states.len() > 1).then_some(Cell::Location));
        if *shares_a_cell {
            return out.extend(changing.iter().copied().map(Cell::Variable));
        }
        for (cell, _) in self.family(input).into_iter().flat_map(|own| self.cells_of(own, input)) {
            let is_covered =
                |own: &Cell| *own == cell || cell.variable().map(Cell::Variable).as_ref() == Some(own);
            if !out.iter().any(is_covered) {
                out.retain(|own| !own.overlaps(&cell));
                out.push(cell);
            }
        }
    }

    fn effect(&self, input: &Action, reply: Option<&[Action]>) -> Effect {
        let Some(family) = self.family(input) else {
            return Effect { may_write: false, keeps_choice: false, is_anonymous: false, transition: None };
        };
        let mut meant = family.transitions.iter().filter(|(own, _)| own.matches(reply)).map(|(_, id)| *id);
        Effect {
            may_write: family.writes.iter().any(|own| own.matches(reply)),
            keeps_choice: family.traits.keeps_choice,
            is_anonymous: !family.knows_client,
            transition: meant.next().filter(|first| meant.all(|other| other == *first)),
        }
    }

    fn specifies(&self, input: &Action) -> bool {
        self.family(input).is_some_and(|own| own.intake.of(self, input) == Acceptance::Always)
    }
}
