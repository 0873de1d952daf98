//! Simplifies the values of a run's inputs: all at once, then those that belong together, then each alone.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use sparring_engine::strategy::script::{Kinship, Line};
use sparring_io::{Problem, Result};
use sparring_model::value::bytes::to_latin1;
use sparring_model::{Action, Alphabet, Type, Value};

use super::admission::{Admission, differs, is_specified};
use super::{Inputs, SMALL, Shrinker, values};

/// The most times that the values of one number of inputs are gone over.
const ROUNDS: usize = 5;
/// In a run with more different values than this, short ones are not simplified one by one.
const MANY: usize = 32;

/// Why a round ends early.
enum Stop {
    /// Its time is up, or a candidate has failed with fewer inputs.
    Over,
    Problem(Problem),
}

/// `line` with `change` applied to each argument, by its index.
pub(super) fn changed(line: &Line, mut change: impl FnMut(usize, &Value) -> Value) -> Line {
    let args: Vec<Value> = line.input.args().iter().enumerate().map(|(at, arg)| change(at, arg)).collect();
    Line { input: Action::new(line.input.id, &args), ..line.clone() }
}

/// With new values wherever the old ones occur in an input, but as a channel.
pub(super) fn renamed(alphabet: &Alphabet, lines: &[Line], names: &HashMap<Value, Value>) -> Vec<Line> {
    let rename = |line: &Line| {
        let route = alphabet.signature(line.input.id).route.parameter();
        changed(line, |at, arg| {
            if Some(at) == route { arg.clone() } else { arg.replace(&mut |own| names.get(own).cloned()) }
        })
    };
    lines.iter().map(rename).collect()
}

/// Each different value in the inputs, those inside others too, with its type and how often it occurs.
/// Channels are left out.
fn census<'a>(alphabet: &'a Alphabet, lines: &[Line]) -> IndexMap<Value, (&'a Type, usize)> {
    let mut all = IndexMap::new();
    for line in lines {
        let signature = alphabet.signature(line.input.id);
        let args = line.input.args().iter().cloned().zip(signature.types()).enumerate();
        let mut open: Vec<_> =
            args.filter(|(at, _)| Some(*at) != signature.route.parameter()).map(|own| own.1).collect();
        open.reverse();
        while let Some((value, ty)) = open.pop() {
            open.extend(values::typed_parts(&value, ty).into_iter().rev());
            all.entry(value).or_insert((ty.required(), 0)).1 += 1;
        }
    }
    all
}

/// The strings and numbers that an output had before any input.
fn coined(lines: &[Line]) -> HashSet<Value> {
    let (mut sent, mut coined) = (HashSet::new(), HashSet::new());
    for line in lines {
        line.input.args().iter().for_each(|arg| arg.for_each_scalar(&mut |own| _ = sent.insert(own.clone())));
        for arg in line.heard.iter().flat_map(|own| own.output.args()) {
            arg.for_each_scalar(&mut |own| coined.extend((!sent.contains(own)).then(|| own.clone())));
        }
    }
    coined
}

/// The strings in the inputs that the system has chosen, or that hold or lie in such a one. A short one may be the
/// tester's too, and is not among them.
fn ids(alphabet: &Alphabet, lines: &[Line]) -> HashSet<Value> {
    let long = |value: &Value| match value {
        Value::Str(text) if !values::is_short(value) => Some(text.clone()),
        Value::Bytes(bytes) if !values::is_short(value) => Some(to_latin1(bytes).into()),
        _ => None,
    };
    let coined = coined(lines);
    let texts: Vec<_> = coined.iter().filter_map(long).filter(|_| coined.len() <= 4 * MANY).collect();
    let is_id = |value: &Value| {
        let overlaps = |own: &str| texts.iter().any(|text| text.contains(own) || own.contains(&**text));
        long(value).is_some_and(|own| coined.contains(value) || overlaps(&own))
    };
    let quoting: Vec<Line> = lines.iter().filter(|line| !line.sources.is_empty()).cloned().collect();
    census(alphabet, &quoting).into_keys().filter(is_id).collect()
}

/// Works on its own copy of the lines. Those of the best run have new ids after each replay.
struct Round<'r, 's, 'a, 'm> {
    shrinker: &'r mut Shrinker<'s, Inputs<'a, 'm>>,
    alphabet: &'m Alphabet,
    admission: Admission<'m>,
    lines: Vec<Line>,
    /// They stay as they are.
    ids: HashSet<Value>,
    /// The lines after this one may have other states by now than those that they name.
    first_changed: usize,
    has_changed: bool,
}

impl Shrinker<'_, Inputs<'_, '_>> {
    /// For a long run, in a few replays. Its inputs then look alike, so that many candidates are one and the same.
    pub(super) fn flatten(&mut self) -> Result<bool> {
        let length = self.best.lines.len();
        if length <= SMALL || std::mem::replace(&mut self.subject.flattened, length) == length {
            return Ok(false);
        }
        self.round(|round| round.all_at_once())
    }

    pub(super) fn simplify(&mut self) -> Result<bool> {
        let (length, rounds) = (self.best.lines.len(), &mut self.subject.rounds);
        *rounds = (length, if rounds.0 == length { rounds.1 + 1 } else { 1 });
        if rounds.1 > ROUNDS {
            return Ok(false);
        }
        self.round(|round| {
            round.together()?;
            round.channels()?;
            round.each_alone()
        })
    }

    fn round(&mut self, play: fn(&mut Round) -> Result<(), Stop>) -> Result<bool> {
        let (lines, alphabet) = (self.best.lines.clone(), self.subject.session.judge.model().alphabet());
        let (ids, admission) = (ids(alphabet, &lines), Admission::of(alphabet, &lines));
        let mut round = Round {
            shrinker: self,
            alphabet,
            admission,
            lines,
            ids,
            first_changed: usize::MAX,
            has_changed: false,
        };
        match play(&mut round) {
            Err(Stop::Problem(problem)) => Err(problem),
            _ => Ok(round.has_changed),
        }
    }
}

impl Round<'_, '_, '_, '_> {
    fn test(&mut self, candidate: Vec<Line>) -> Result<bool, Stop> {
        if self.shrinker.is_spent() {
            return Err(Stop::Over);
        }
        let (subject, mut pairs) = (&self.shrinker.subject, candidate.iter().zip(&self.lines));
        let Some(first) = pairs.position(|(new, old)| differs(&new.input, &old.input)) else {
            return Ok(false);
        };
        let state = candidate[first].state.as_ref().filter(|_| first <= self.first_changed);
        if !self.admission.admits_change(&candidate, &self.lines)
            || !is_specified(subject.session.judge.model(), state, &candidate[first].input)
        {
            return Ok(false);
        }
        let fails =
            self.shrinker.attempt_if(&candidate, |new, old| new[..2] <= old[..2]).map_err(Stop::Problem)?;
        if fails {
            (self.lines, self.first_changed, self.has_changed) =
                (candidate, self.first_changed.min(first), true);
        }
        if self.shrinker.best.lines.len() < self.lines.len() { Err(Stop::Over) } else { Ok(fails) }
    }

    /// Each parameter gets its simplest value in all inputs. Then the values of each type are numbered.
    fn all_at_once(&mut self) -> Result<(), Stop> {
        let kinds: indexmap::IndexSet<_> = self.lines.iter().map(|line| line.input.id).collect();
        for id in kinds {
            for (index, ty) in self.alphabet.signature(id).types().enumerate() {
                let Some(plain) = values::nth(ty, 0) else { continue };
                let change = |line: &Line| {
                    changed(line, |at, arg| {
                        if (line.input.id, at) == (id, index) { &plain } else { arg }.clone()
                    })
                };
                self.test(self.lines.iter().map(change).collect())?;
            }
        }
        for kind in [Type::Str, Type::Bytes, Type::INT, Type::Float] {
            let (mut all, coined) = (census(self.alphabet, &self.lines), coined(&self.lines));
            all.retain(|value, (ty, _)| kind.accepts(ty) && *value != Value::Null && !coined.contains(value));
            if all.keys().all(values::is_short) {
                continue;
            }
            // In the order in which they come, or else in that of their size, since that may matter.
            for all in [all.clone(), all.sorted_by(|a, _, b, _| a.cmp(b)).collect()] {
                let numbered = all.into_iter().enumerate();
                let names = numbered.filter_map(|(n, (value, (ty, _)))| Some((value, values::nth(ty, n)?)));
                if self.test(renamed(self.alphabet, &self.lines, &names.collect()))? {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Simplifies each value in all its places: first with its near twins, which stay its twins, and then without.
    fn together(&mut self) -> Result<(), Stop> {
        let mut all = census(self.alphabet, &self.lines);
        let is_crowded = all.len() > MANY;
        all.retain(|value, _| !(self.ids.contains(value) || is_crowded && values::is_short(value)));
        for (value, (ty, count)) in all.into_iter().take(4 * MANY) {
            let present = census(self.alphabet, &self.lines);
            if !present.contains_key(&value) {
                continue;
            }
            let twins = present.into_keys().filter_map(|own| Some((Kinship::between(&value, &own)?, own)));
            let twins: Vec<(Kinship, Value)> = twins.take(MANY).collect();
            let value = if twins.is_empty() { value } else { self.everywhere(&value, ty, &twins)? };
            let value = if count > 1 { self.everywhere(&value, ty, &[])? } else { value };
            if (3..=4).contains(&count) {
                self.all_but_one(&value, ty)?;
            }
        }
        Ok(())
    }

    fn everywhere(&mut self, value: &Value, ty: &Type, twins: &[(Kinship, Value)]) -> Result<Value, Stop> {
        let before = self.lines.clone();
        values::simplest(value, ty, &mut |new| {
            let twins = twins.iter().map(|(kinship, twin)| Some((twin.clone(), kinship.apply(new)?)));
            let Some(names) = twins.chain([Some((value.clone(), new.clone()))]).collect() else {
                return Ok(false);
            };
            self.test(renamed(self.alphabet, &before, &names))
        })
    }

    /// One of the arguments that are `value` may be so by chance, and hold the others back.
    fn all_but_one(&mut self, value: &Value, ty: &Type) -> Result<(), Stop> {
        let before = self.lines.clone();
        for (at, line) in before.iter().enumerate() {
            for index in (0..line.input.args().len()).filter(|own| line.input.args()[*own] == *value) {
                let found = values::simplest(value, ty, &mut |new| {
                    let mut candidate =
                        renamed(self.alphabet, &before, &HashMap::from([(value.clone(), new.clone())]));
                    candidate[at] =
                        changed(&candidate[at], |own, arg| if own == index { value } else { arg }.clone());
                    self.test(candidate)
                })?;
                if found != *value {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Moves all inputs of one channel to an earlier one.
    fn channels(&mut self) -> Result<(), Stop> {
        let alphabet = self.alphabet;
        let route = |line: &Line| alphabet.signature(line.input.id).route.parameter();
        let routed = self.lines.iter().filter_map(|line| {
            let index = route(line)?;
            Some((line.input.args()[index].clone(), &alphabet.signature(line.input.id).params[index].1))
        });
        for (value, ty) in routed.collect::<IndexMap<Value, &Type>>() {
            let before = self.lines.clone();
            values::simplest(&value, ty, &mut |new| {
                let moved = |line: &Line| {
                    changed(line, |at, arg| {
                        if Some(at) == route(line) && *arg == value { new } else { arg }.clone()
                    })
                };
                self.test(before.iter().map(moved).collect())
            })?;
        }
        Ok(())
    }

    fn each_alone(&mut self) -> Result<(), Stop> {
        for at in 0..self.lines.len() {
            if self.first_changed < at {
                (self.lines, self.first_changed) = (self.shrinker.best.lines.clone(), usize::MAX);
                self.ids = ids(self.alphabet, &self.lines);
            }
            for (index, ty) in self.alphabet.signature(self.lines[at].input.id).types().enumerate() {
                let value = self.lines[at].input.args()[index].clone();
                if self.ids.contains(&value) || self.lines.len() > MANY && values::is_short(&value) {
                    continue;
                }
                values::simplest(&value, ty, &mut |new| {
                    let mut candidate = self.lines.clone();
                    candidate[at] =
                        changed(&candidate[at], |own, arg| if own == index { new } else { arg }.clone());
                    self.test(candidate)
                })?;
            }
        }
        Ok(())
    }
}
