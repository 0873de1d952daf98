//! Makes the inputs of a replay quote the values of this run, where the recorded ones quoted those of theirs.
//!
//! Each output is paired with the one that it repeats, which gives a [`Renaming`]. A long value is then simply
//! renamed. A short one may have matched by chance, so the model decides: of the old value and the new, the one is
//! sent that has most nearly the recorded [`Effect`].

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};
use sparring_model::{Action, ActionId, ChannelId, Chooser, Direction, Event, Model, State, Value, wire};

use super::causes::Causes;
use super::effect::Effect;
use super::renaming::{Alias, Renaming, spelled, word};
use super::{Heard, Line};

/// The most scalars of one input about which the model is asked.
const ASKED: usize = 16;
/// Up to this many combinations of their options are all tried.
const COMBINATIONS: usize = 64;

/// A scalar of an input, by its place among them all, and what it may become.
struct Choice {
    at: usize,
    old: Value,
    /// The old value comes last, unless it cannot be meant.
    options: Vec<Alias>,
    chosen: usize,
}

pub struct Quotes<'a> {
    model: &'a dyn Model,
    lines: &'a [Line],
    pub causes: Causes,
    renaming: Renaming,
    /// The recorded outputs that have not come yet, with their lines: by serial, and in their order by kind.
    awaited: FxHashMap<usize, (usize, &'a Heard)>,
    queues: FxHashMap<(ActionId, ChannelId), VecDeque<usize>>,
    /// Where the model was before each input.
    states: Vec<Option<State>>,
    /// For a short value, the last of those in which only its new name would do.
    uses: FxHashMap<Value, usize>,
    /// Whether to decide the other way where the model cannot tell, and whether that has come up.
    pub is_contrary: bool,
    pub has_guessed: bool,
}

/// The arguments of `action`, without one that names its channel.
pub fn data<'a>(model: &dyn Model, action: &'a Action) -> impl Iterator<Item = &'a Value> + use<'a> {
    let is_foreign = action.is_foreign();
    let route = if is_foreign { None } else { model.alphabet().signature(action.id).route.parameter() };
    action.args().iter().enumerate().filter(move |(at, _)| !is_foreign && Some(*at) != route).map(|own| own.1)
}

impl<'a> Quotes<'a> {
    /// `None` if no output of `lines` has a value.
    pub fn new(model: &'a dyn Model, lines: &'a [Line]) -> Option<Quotes<'a>> {
        let (mut awaited, mut queues) = (FxHashMap::default(), FxHashMap::<_, VecDeque<_>>::default());
        for (at, line) in lines.iter().enumerate() {
            for heard in line.heard.iter() {
                awaited.insert(heard.serial, (at, heard));
                let kind = (heard.output.id, model.alphabet().channel(&heard.output));
                queues.entry(kind).or_default().push_back(heard.serial);
            }
        }
        let (causes, renaming, states, uses, is_contrary, has_guessed) = Default::default();
        Some(Quotes {
            model,
            lines,
            causes,
            renaming,
            awaited,
            queues,
            states,
            uses,
            is_contrary,
            has_guessed,
        })
        .filter(|own| !own.awaited.is_empty())
    }

    /// Whether `line` quotes an output that may still come.
    pub fn awaits(&self, line: &Line, may_speak: bool) -> bool {
        let mut missing = line.sources.iter().filter_map(|serial| self.awaited.get(serial));
        missing.any(|(at, heard)| if heard.is_answer { self.causes.is_pending(*at) } else { may_speak })
    }

    pub fn hear(&mut self, event: &Event) {
        let cause = self.causes.answered_by(self.model, &event.meanings()[0]);
        let Some((heard, output)) =
            event.meanings().iter().find_map(|output| Some((self.repeated_by(output, cause)?, output)))
        else {
            return;
        };
        self.awaited.remove(&heard.serial);
        for (old, new) in data(self.model, &heard.output).zip(data(self.model, output)) {
            self.renaming.learn(old, new, output.id, self.states.len());
        }
    }

    /// Notes that `input` was sent for the line with this index, and should get `replies`.
    pub fn sent(&mut self, line: usize, input: &Action, state: Option<State>, replies: Vec<ChannelId>) {
        // What the tester has made up is not renamed when it comes back.
        for (old, new) in data(self.model, &self.lines[line].input).zip(data(self.model, input)) {
            if old == new {
                self.renaming.learn(old, new, input.id, self.states.len());
            }
        }
        self.causes.sent(line, replies);
        self.states.push(state);
    }

    /// The recorded answer to the same line, or else the earliest of its kind that no later line has a claim to.
    fn repeated_by(&mut self, output: &Action, cause: Option<usize>) -> Option<&'a Heard> {
        let (alphabet, lines) = (self.model.alphabet(), self.lines);
        let channel = alphabet.channel(output);
        let is_like = |heard: &&Heard| {
            heard.output.id == output.id
                && alphabet.channel(&heard.output) == channel
                && self.awaited.contains_key(&heard.serial)
        };
        let answers = cause.into_iter().flat_map(|at| lines[at].heard.iter()).filter(|own| own.is_answer);
        if let Some(answer) = answers.into_iter().find(is_like) {
            return Some(answer);
        }
        let queue = self.queues.get_mut(&(output.id, channel))?;
        while queue.front().is_some_and(|serial| !self.awaited.contains_key(serial)) {
            queue.pop_front();
        }
        let (at, heard) = self.awaited[queue.front()?];
        (!heard.is_answer || cause.is_none_or(|cause| at <= cause)).then_some(heard)
    }

    /// What to send for `line` in `state`, the best first.
    pub fn inputs(&mut self, line: &Line, state: Option<&State>) -> Vec<Action> {
        if self.renaming.is_empty() {
            return vec![line.input.clone()];
        }
        let mut choices = self.choices(&line.input);
        let followed = self.build(&line.input, &choices, None);
        let count = choices.len().min(ASKED);
        let is_open = choices.iter().any(|own| own.options.len() > 1);
        let recorded = |line: &Line| Effect::of(self.model, line.likely.as_ref()?, &line.input);
        let mut inputs = Vec::new();
        if let Some((state, recorded)) =
            state.filter(|_| is_open).and_then(|own| Some((own, recorded(line)?)))
        {
            // One by one, a first round may be misled by the choices that are still wrong.
            let rounds = if self.try_all(&line.input, &mut choices, state, &recorded) { 1 } else { 2 };
            for index in (0..rounds).flat_map(|_| 0..count) {
                self.decide(&line.input, &mut choices, index, state, &recorded);
            }
            inputs.extend(self.build(&line.input, &choices, None));
        }
        inputs.extend(followed.into_iter().chain([line.input.clone()]));
        inputs.dedup();
        inputs
    }

    /// For an input that the model computes from a renamed value: the only one of its kind that `state` takes.
    pub fn forced(&self, line: &Line, state: &State) -> Option<Action> {
        if self.renaming.is_empty() || !line.sources.is_empty() {
            return None;
        }
        let (mut offers, alphabet) = (Vec::new(), self.model.alphabet());
        self.model.offers(state, Direction::Input, &mut Chooser::new(0, 8, 4), &mut offers).ok()?;
        let channel = alphabet.channel(&line.input);
        let is_like = |own: &Action| own.id == line.input.id && alphabet.channel(own) == channel;
        let like: FxHashSet<Action> = offers.into_iter().map(|own| own.action).filter(is_like).collect();
        (like.len() == 1).then(|| like.into_iter().next())?
    }

    fn choices(&self, input: &Action) -> Vec<Choice> {
        let (mut choices, mut next) = (Vec::new(), 0..);
        for arg in data(self.model, input) {
            arg.for_each_scalar(&mut |old| {
                let (at, mut options) = (next.next().unwrap_or(0), self.renaming.aliases(old));
                if options.iter().any(|own| own.value != *old) {
                    if !options.iter().any(|own| own.is_sure) {
                        options.push(Alias { value: old.clone(), is_sure: false, since: 0 });
                    }
                    choices.push(Choice { at, old: old.clone(), options, chosen: 0 });
                }
            });
        }
        choices
    }

    /// `trial` is another value for the choice with this index. `None` if the input leaves its type, or the wire cannot carry it.
    fn build(&self, input: &Action, choices: &[Choice], trial: Option<(usize, &Value)>) -> Option<Action> {
        let signature = self.model.alphabet().signature(input.id);
        let (mut choices, mut next) = (choices.iter().enumerate().peekable(), 0..);
        let mut rename = |part: &Value| {
            let is_scalar = !matches!(
                part,
                Value::List(_) | Value::Set(_) | Value::Map(_) | Value::Record(_) | Value::Tagged(_)
            );
            let at = is_scalar.then(|| next.next())??;
            let (index, choice) = choices.next_if(|(_, own)| own.at == at)?;
            let tried = trial.filter(|(own, _)| *own == index).map(|(_, value)| value);
            Some(tried.unwrap_or(&choice.options[choice.chosen].value).clone())
        };
        let args = input.args().iter().enumerate().map(|(index, arg)| {
            if signature.route.parameter() == Some(index) { arg.clone() } else { arg.replace(&mut rename) }
        });
        let built = Action::new(input.id, &args.collect::<Vec<_>>());
        let is_typed = signature.types().zip(built.args()).all(|(ty, arg)| ty.contains(arg));
        (is_typed && wire::can_carry(self.model.alphabet(), &built)).then_some(built)
    }

    /// Chooses the first of the combinations that come nearest to `recorded`. False if there are too many.
    fn try_all(&self, input: &Action, choices: &mut [Choice], state: &State, recorded: &Effect) -> bool {
        let product = choices.iter().try_fold(1usize, |product, own| product.checked_mul(own.options.len()));
        let Some(product) = product.filter(|own| *own <= COMBINATIONS) else { return false };
        let choose = |choices: &mut [Choice], mut number: usize| {
            for choice in choices.iter_mut().rev() {
                (choice.chosen, number) = (number % choice.options.len(), number / choice.options.len());
            }
        };
        let nearest = (0..product).min_by_key(|number| {
            choose(choices, *number);
            let effect = self.build(input, choices, None).and_then(|own| Effect::of(self.model, state, &own));
            effect.map_or(usize::MAX, |own| recorded.distance(&own, |value| self.aliases(value)))
        });
        choose(choices, nearest.unwrap_or(0));
        true
    }

    /// Gives one choice its best option, with the others as they are.
    fn decide(
        &mut self,
        input: &Action,
        choices: &mut [Choice],
        index: usize,
        state: &State,
        recorded: &Effect,
    ) {
        let distance = |option: usize| {
            let effect = self.effect(input, choices, (index, &choices[index].options[option].value), state);
            effect.map_or(usize::MAX, |own| recorded.distance(&own, |value| self.aliases(value)))
        };
        let Choice { old, options, .. } = &choices[index];
        let distances: Vec<usize> = (0..options.len()).map(distance).collect();
        let (mut best, last) =
            ((0..options.len()).min_by_key(|own| distances[*own]).unwrap_or(0), options.len() - 1);
        if best != last && options[last].value == *old {
            if distances[best] < distances[last] {
                self.uses.insert(old.clone(), self.states.len());
            } else if distances[last] != usize::MAX {
                self.has_guessed = true;
                if self.is_id(input, choices, (index, &options[best]), state) == self.is_contrary {
                    best = last;
                }
            }
        }
        choices[index].chosen = best;
    }

    /// An id was told from other values when it was new or last used, even if it is dead by now. Mere data never is.
    fn is_id(&self, input: &Action, choices: &[Choice], (index, new): (usize, &Alias), now: &State) -> bool {
        let old = &choices[index].old;
        let fits = |value: &Value| self.build(input, choices, Some((index, value))).is_some();
        let other = Some(self.renaming.stranger(old)).filter(fits).unwrap_or_else(|| old.clone());
        let aliases = |value: &Value| match value {
            _ if *value == other => vec![new.value.clone()],
            Value::Str(_) | Value::Bytes(_) => {
                let [text, old, new] = [value, &other, &new.value].map(|own| word(own).unwrap_or_default());
                spelled(&text.replace(&*old, &new), value).into_iter().collect()
            }
            _ => Vec::new(),
        };
        let moments = [new.since].into_iter().chain(self.uses.get(old).copied());
        moments.filter_map(|at| self.states.get(at).map_or(Some(now), Option::as_ref)).any(|then| {
            match [&other, &new.value].map(|value| self.effect(input, choices, (index, value), then)) {
                [Some(plain), Some(renamed)] => plain.distance(&renamed, aliases) > 0,
                [plain, renamed] => plain.is_none() && renamed.is_some(),
            }
        })
    }

    fn effect(
        &self,
        input: &Action,
        choices: &[Choice],
        trial: (usize, &Value),
        state: &State,
    ) -> Option<Effect> {
        Effect::of(self.model, state, &self.build(input, choices, Some(trial))?)
    }

    /// Most small numbers are next to some id, so neighbours do not count here.
    fn aliases(&self, value: &Value) -> Vec<Value> {
        let is_text = matches!(value, Value::Str(_) | Value::Bytes(_));
        let all = if is_text { self.renaming.aliases(value) } else { self.renaming.names_of(value) };
        all.into_iter().map(|own| own.value).collect()
    }
}
