//! What is kept of a settled verdict, and how it is told.

use sparring_model::model::Cell;
use sparring_model::{Action, Direction, Event, Model, State};

use super::Witness;
use super::log::{At, Item};
use super::trial::{Goal, Mismatch, Mover};
use crate::judge::explain::{SHOWN, objections};
use crate::judge::many::possibility;
use crate::judge::orders::Settled;
use crate::judge::{Explanation, Possibility, Verdict};

pub struct End {
    pub settled: Settled,
    /// Those of the transitions that could not give the wrong output.
    pub cells: Vec<Cell>,
    mismatches: Vec<Mismatch>,
    /// The state that has come furthest or refuses an input, and the inputs that it has not read.
    state: State,
    unread: Vec<Action>,
}

impl Witness<'_> {
    pub(super) fn refusal(&self, at: At, input: At, state: State) -> End {
        let settled = Settled { verdict: Verdict::Inconclusive, moment: self.moment(at), is_exact: true };
        let unread = vec![self.log.input(input).action.clone()];
        End { settled, cells: Vec::new(), mismatches: Vec::new(), state, unread }
    }

    pub(super) fn wrong_output(&self, at: At, is_exact: bool) -> End {
        let (place, state) = &self.search.best;
        let mut mismatches: Vec<Mismatch> =
            self.lessons.mismatches.iter().filter(|own| own.at == at).cloned().collect();
        // The search does not try an input whose values rule the output out, but what it would say instead is telling.
        if mismatches.is_empty() {
            let scope = self.scope(at + 1, Goal::Witness);
            let heads = place.unread.iter().filter(|own| self.log.head(**own, place) == **own);
            let trials = heads.filter_map(|own| scope.try_move(Mover::Input(*own), place, state).ok());
            mismatches.extend(trials.filter_map(|own| own.mismatch).filter(|own| own.at == at));
        }
        let footprint = |own: &Mismatch| match own.input {
            Some(input) => Some(&self.log.input(input).footprint),
            None => self.footprints.spontaneous(),
        };
        let uses = mismatches.iter().filter_map(footprint).flat_map(|own| &own.uses);
        let cells: indexmap::IndexSet<&Cell> = uses.map(|own| &own.cell).collect();
        let is_owed = |input: &&At| {
            matches!(self.log.item(at), Item::Delta) && !self.log.is_orphan(self.log.input(**input), place)
        };
        End {
            settled: Settled { verdict: Verdict::Fail, moment: self.moment(at), is_exact },
            cells: cells.into_iter().cloned().collect(),
            mismatches,
            state: state.clone(),
            unread: place
                .unread
                .iter()
                .filter(is_owed)
                .map(|own| self.log.input(*own).action.clone())
                .collect(),
        }
    }
}

impl End {
    pub fn explain(&self, model: &dyn Model, event: &Event, explanation: &mut Explanation) {
        let unread = self.unread.iter().map(|own| model.alphabet().marked(Direction::Input, own));
        let mut only = Possibility {
            state: model.explain().describe(&self.state),
            updated: Vec::new(),
            unread: unread.collect(),
            allowed: Vec::new(),
            allows_silence: false,
            objections: Vec::new(),
        };
        if self.settled.verdict == Verdict::Inconclusive {
            explanation.unspecified = only.unread.pop();
            only.objections = objections(model, &self.state, &self.unread[0]);
            return explanation.possibilities.push(only);
        }
        let all = &mut explanation.possibilities;
        for own in
            self.mismatches.iter().map(|own| possibility(model, &own.before, &own.stuck, &self.cells, event))
        {
            if !all.contains(&own) {
                all.push(own);
            }
        }
        explanation.omitted = all.len().saturating_sub(SHOWN);
        all.truncate(SHOWN);
        if all.is_empty() {
            only.allowed = model.explain().expectations(&self.state);
            only.allows_silence = only.unread.is_empty() && only.allowed.is_empty();
            all.push(only);
        }
    }
}
