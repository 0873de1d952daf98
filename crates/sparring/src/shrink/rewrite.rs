//! Gets rid of an input that cannot simply go, by changing others to make up for it.

use std::collections::HashMap;

use indexmap::IndexSet;
use sparring_engine::strategy::script::{Cue, Line, keeping};
use sparring_io::Result;
use sparring_model::{Action, Direction, Type, Value};

use super::admission::{Admission, is_specified};
use super::simplify::{changed, renamed};
use super::values::search::bisect;
use super::{Inputs, SMALL, Shrinker, values};

/// The most candidates of each sort.
const CANDIDATES: usize = 64;
/// The most other inputs of one kind that are tried at the end of a run.
const ENDINGS: usize = 4;

/// What several arguments add up to.
fn joined(all: &[&Value]) -> Option<Value> {
    let first = all.first().filter(|_| !all.contains(&&Value::Null))?;
    Some(match first {
        Value::Str(_) => Value::str(&all.iter().map(|own| own.to_text()).collect::<String>()),
        Value::Bytes(_) => {
            let each =
                all.iter().flat_map(|own| if let Value::Bytes(bytes) = own { &bytes[..] } else { &[] });
            Value::Bytes(each.copied().collect())
        }
        Value::Float(_) => {
            let sum = all.iter().map(|own| if let Value::Float(x) = own { x.0 } else { 0.0 }).sum::<f64>();
            sum.is_finite().then(|| Value::float(sum))?
        }
        Value::List(_) | Value::Set(_) | Value::Map(_) => {
            first.with_parts(all.iter().flat_map(|own| own.parts()).collect())
        }
        _ => Value::int(all.iter().map(|own| own.as_int()).sum::<Option<i128>>()?),
    })
}

impl<'m> Shrinker<'_, Inputs<'_, 'm>> {
    /// Drops two inputs that undo each other.
    pub(super) fn remove_pairs(&mut self) -> Result<bool> {
        let lines = self.best.lines.clone();
        // Of equal inputs in a row, any one stands for all.
        let starts = (0..lines.len()).filter(|at| *at == 0 || lines[*at].input != lines[at - 1].input);
        let starts: Vec<usize> = starts.collect();
        let pairs = (1..starts.len()).flat_map(|gap| starts.iter().zip(&starts[gap..]));
        let pairs = pairs.filter(|(first, second)| {
            lines.len() <= SMALL || lines[**first].input.id != lines[**second].input.id
        });
        self.first_of(
            pairs
                .take(2 * CANDIDATES)
                .map(|(first, second)| keeping(&lines, |at| at != *first && at != *second)),
        )
    }

    /// Lets later inputs of the same kind do the work of the first ones: `add(3) add(4)` becomes `add(7)`.
    pub(super) fn merge(&mut self) -> Result<bool> {
        let (lines, alphabet) = (self.best.lines.clone(), self.subject.session.judge.model().alphabet());
        let (admission, mut candidates) = (Admission::of(alphabet, &lines), Vec::new());
        for id in lines.iter().map(|line| line.input.id).collect::<IndexSet<_>>() {
            let like: Vec<usize> = (0..lines.len()).filter(|at| lines[*at].input.id == id).collect();
            let signature = alphabet.signature(id);
            for index in (0..signature.params.len()).filter(|own| Some(*own) != signature.route.parameter()) {
                let groups = values::search::widths(2 * like.len() - 2)
                    .map(|count| like.split_at(count.min(like.len() - 1)));
                let groups = groups.map(|(gone, rest)| (gone.to_vec(), rest.to_vec()));
                let singles = (0..like.len().min(SMALL))
                    .map(|at| (vec![like[at]], [&like[..at], &like[at + 1..]].concat()));
                let merged = groups
                    .chain(singles)
                    .filter_map(|(gone, rest)| self.spread(&admission, &lines, index, [&gone, &rest]));
                candidates.extend(merged.take(CANDIDATES.saturating_sub(candidates.len())));
            }
        }
        self.first_of(candidates)
    }

    /// Without the lines `gone`, whose argument `index` is added to that of the lines `rest`, as far as the model
    /// takes it there.
    fn spread(
        &self,
        admission: &Admission,
        lines: &[Line],
        index: usize,
        [gone, rest]: [&[usize]; 2],
    ) -> Option<Vec<Line>> {
        let arg = |at: &usize| &lines[*at].input.args()[index];
        let mut left = joined(&gone.iter().map(arg).collect::<Vec<_>>())?;
        let (mut merged, model) = (lines.to_vec(), self.subject.session.judge.model());
        for at in rest {
            let with =
                |new: &Value| changed(&lines[*at], |own, old| if own == index { new } else { old }.clone());
            // What the dropped inputs did is still to be done.
            let state = lines[(*at).min(gone[0])].state.as_ref();
            let fits = |line: &Line| admission.admits(&line.input) && is_specified(model, state, &line.input);
            let whole = with(&joined(&[&left, arg(at)])?);
            if fits(&whole) {
                merged[*at] = whole;
                return Some(keeping(&merged, |at| !gone.contains(&at)));
            }
            let (own, amount) = (arg(at).as_int()?, left.as_int()?);
            let raised = |by: u128| with(&Value::int(own + amount.signum() * by as i128));
            let too_much = bisect(0, amount.unsigned_abs(), |by| Ok::<_, ()>(!fits(&raised(by)))).ok()?;
            let by = too_much.checked_sub(1)?;
            (merged[*at], left) = (raised(by), Value::int(amount - amount.signum() * by as i128));
        }
        None
    }

    /// Drops an input, and lets the others use another value for one of its own: `put(a) copy(a, b) get(b)` becomes
    /// `put(a) get(a)`.
    pub(super) fn redirect(&mut self) -> Result<bool> {
        let (lines, alphabet) = (self.best.lines.clone(), self.subject.session.judge.model().alphabet());
        if lines.len() > SMALL {
            return Ok(false);
        }
        let (all, admission, mut candidates) =
            (self.arguments(&lines), Admission::of(alphabet, &lines), Vec::new());
        for gone in 0..lines.len() {
            let (own, rest) = (self.arguments(&lines[gone..=gone]), keeping(&lines, |at| at != gone));
            for (old, ty) in &own {
                let others = own.iter().chain(&all).filter(|(new, other)| new != old && ty.accepts(other));
                for (new, _) in others.take(ENDINGS) {
                    candidates.push(renamed(alphabet, &rest, &HashMap::from([(old.clone(), new.clone())])));
                    candidates.pop_if(|candidate| !admission.admits_change(candidate, &rest));
                }
            }
        }
        self.first_of(candidates.into_iter().take(CANDIDATES))
    }

    /// Drops an input, and adds one of its numbers to a neighbour's: `set(3) add(4)` becomes `set(7)`.
    pub(super) fn absorb(&mut self) -> Result<bool> {
        let (lines, alphabet) = (self.best.lines.clone(), self.subject.session.judge.model().alphabet());
        let (admission, mut candidates) = (Admission::of(alphabet, &lines), Vec::new());
        let numbers = |at: usize| {
            let args = lines[at].input.args().iter().enumerate();
            args.filter(|(_, arg)| matches!(arg, Value::Int(_) | Value::Big(_) | Value::Float(_)))
        };
        for (gone, kept) in (1..lines.len().min(SMALL)).flat_map(|at| [(at, at - 1), (at - 1, at)]) {
            for ((_, amount), (index, old)) in
                numbers(gone).flat_map(|own| numbers(kept).map(move |other| (own, other)))
            {
                let is_alike = amount.as_int().is_some() == old.as_int().is_some();
                let Some(sum) = joined(&[old, amount]).filter(|_| is_alike) else { continue };
                let mut merged = lines.clone();
                merged[kept] = changed(&lines[kept], |at, arg| if at == index { &sum } else { arg }.clone());
                if admission.admits_change(&merged, &lines) {
                    candidates.push(keeping(&merged, |at| at != gone));
                }
            }
        }
        self.first_of(candidates.into_iter().take(CANDIDATES))
    }

    /// Looks for one input that shows the fault in place of the last two or three.
    pub(super) fn end_sooner(&mut self) -> Result<bool> {
        let (lines, model) = (self.best.lines.clone(), self.subject.session.judge.model());
        if !self.subject.has_data() || lines.len() > 2 * SMALL {
            return Ok(false);
        }
        let (known, mut candidates) = (self.arguments(&lines), Vec::new());
        let admission = Admission::of(model.alphabet(), &lines);
        for kept in (lines.len().saturating_sub(3)..lines.len().saturating_sub(1)).rev() {
            let state = lines[kept].state.as_ref();
            for (id, signature) in model.alphabet().directed(Direction::Input) {
                let rows = signature.types().fold(vec![Vec::new()], |rows, ty| {
                    let fitting = known.iter().filter(|(own, other)| ty.accepts(other) && ty.contains(own));
                    let choices: IndexSet<Value> =
                        fitting.map(|own| own.0.clone()).chain(values::nth(ty, 0)).collect();
                    let extended = choices
                        .iter()
                        .flat_map(|own| rows.iter().map(|row| [row, std::slice::from_ref(own)].concat()));
                    extended.take(CANDIDATES).collect()
                });
                let inputs = rows.into_iter().map(|row| Action::new(id, &row));
                let inputs = inputs.filter(|own| admission.admits(own) && is_specified(model, state, own));
                let last = |input| Line {
                    likely: lines[kept].likely.clone(),
                    before: lines[kept].before.clone(),
                    ..Line::new(Cue::Answered, input)
                };
                candidates
                    .extend(inputs.take(ENDINGS).map(|input| [&lines[..kept], &[last(input)]].concat()));
            }
        }
        self.first_of(candidates.into_iter().take(CANDIDATES))
    }

    /// The different arguments of the inputs of `lines` and of their answers, each with its type.
    fn arguments(&self, lines: &[Line]) -> Vec<(Value, &'m Type)> {
        let alphabet = self.subject.session.judge.model().alphabet();
        let answers = lines.iter().flat_map(|line| line.heard.iter().map(|own| &own.output));
        let actions = lines.iter().map(|line| &line.input).chain(answers).filter(|own| !own.is_foreign());
        let typed =
            actions.flat_map(|own| own.args().iter().cloned().zip(alphabet.signature(own.id).types()));
        let mut all = indexmap::IndexMap::new();
        typed
            .filter(|own| own.0 != Value::Null)
            .for_each(|(value, ty)| _ = all.entry(value).or_insert(ty.required()));
        all.into_iter().collect()
    }
}
