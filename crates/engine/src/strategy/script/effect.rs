//! What the model makes of one input: its transition, its replies, and what it changes.

use std::cmp::Ordering;
use std::ops::Range;

use sparring_model::{Action, ChannelId, Chooser, Direction, Model, State, Value};

/// The most steps after the input that are followed.
const STEPS: usize = 32;
/// More marks than this are paired greedily.
const FEW: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Transition,
    Reply(u32),
    /// In the variable with this index.
    Removed(usize),
    Added(usize),
}

/// Where the model has a choice, it is one of the possible effects.
pub struct Effect {
    /// Scalars, sorted.
    marks: Vec<(Place, Value)>,
    /// The channel of each reply.
    pub replies: Vec<ChannelId>,
}

impl Effect {
    /// `None` if `state` does not specify `input`, or the model has an error there.
    pub fn of(model: &dyn Model, state: &State, input: &Action) -> Option<Effect> {
        let (mut steps, mut offers, mut chooser) = (Vec::new(), Vec::new(), Chooser::new(0, 1, 1));
        let mut effect = Effect { marks: Vec::new(), replies: Vec::new() };
        model.after(state, input, &mut steps).ok()?;
        let mut step = steps.drain(..).next()?;
        for _ in 0..STEPS {
            effect.marks.extend(step.completes.map(|id| (Place::Transition, Value::Int(id.into()))));
            if model.listens(&step.target) {
                break;
            }
            model.offers(&step.target, Direction::Output, &mut chooser, &mut offers).ok()?;
            if let Some(offer) = offers.drain(..).next() {
                let place = Place::Reply(offer.action.id.0);
                effect.marks.push((place, Value::Null));
                offer.action.args().iter().for_each(|arg| effect.mark(place, arg));
                effect.replies.push(model.alphabet().channel(&offer.action));
                step = offer.step;
                continue;
            }
            model.internal(&step.target, &mut steps).ok()?;
            let Some(next) = steps.drain(..).next() else { break };
            step = next;
        }
        let variables = state.variables.values().iter().zip(step.target.variables.values());
        variables.enumerate().for_each(|(index, (old, new))| effect.note_change(index, old, new));
        effect.marks.sort();
        Some(effect)
    }

    fn mark(&mut self, place: Place, value: &Value) {
        value.for_each_scalar(&mut |scalar| self.marks.push((place, scalar.clone())));
    }

    fn note_change(&mut self, index: usize, old: &Value, new: &Value) {
        let (removed, added) = (Place::Removed(index), Place::Added(index));
        let (before, after) = match (old, new) {
            _ if old == new => return,
            (Value::Set(_), _) | (Value::Map(_), _) | (Value::List(_), _) | (Value::Record(_), _)
                if *new != Value::Null =>
            {
                (old.parts(), new.parts())
            }
            _ => return [(removed, old), (added, new)].into_iter().for_each(|(at, own)| self.mark(at, own)),
        };
        match old {
            Value::Record(_) => before.iter().zip(&after).for_each(|(a, b)| self.note_change(index, a, b)),
            Value::List(_) => {
                let front = before.iter().zip(&after).take_while(|(a, b)| a == b).count();
                let rests = before[front..].iter().rev().zip(after[front..].iter().rev());
                let back = rests.take_while(|(a, b)| a == b).count();
                before[front..before.len() - back].iter().for_each(|own| self.mark(removed, own));
                after[front..after.len() - back].iter().for_each(|own| self.mark(added, own));
            }
            _ => {
                let width = if matches!(old, Value::Map(_)) { 2 } else { 1 };
                let (mut before, mut after) =
                    (before.chunks(width).peekable(), after.chunks(width).peekable());
                loop {
                    let order = match (before.peek(), after.peek()) {
                        (None, None) => break,
                        (Some(a), Some(b)) => a[0].cmp(&b[0]),
                        (Some(_), None) => Ordering::Less,
                        (None, Some(_)) => Ordering::Greater,
                    };
                    match (before.next_if(|_| order.is_le()), after.next_if(|_| order.is_ge())) {
                        (Some([key, a]), Some([_, b])) if a != b => {
                            self.mark(added, key);
                            self.note_change(index, a, b);
                        }
                        (Some(entry), None) => entry.iter().for_each(|own| self.mark(removed, own)),
                        (None, Some(entry)) => entry.iter().for_each(|own| self.mark(added, own)),
                        _ => {}
                    }
                }
            }
        }
    }

    /// How much of either effect the other lacks. A value of this one may stand in `other` as one of its `aliases`.
    pub fn distance(&self, other: &Effect, aliases: impl Fn(&Value) -> Vec<Value>) -> usize {
        let equals = |mark: (Place, Value)| {
            other.marks.partition_point(|own| *own < mark)..other.marks.partition_point(|own| *own <= mark)
        };
        let partners = |(place, value): &(Place, Value)| {
            let aliases = if *place == Place::Transition { Vec::new() } else { aliases(value) };
            aliases.into_iter().chain([value.clone()]).map(|own| equals((*place, own))).collect()
        };
        let partners: Vec<Vec<Range<usize>>> = self.marks.iter().map(partners).collect();
        let (mut owners, may_move) = (vec![None; other.marks.len()], partners.len() <= FEW);
        let shared =
            (0..partners.len()).filter(|mark| pair_up(*mark, &partners, &mut owners, may_move)).count();
        self.marks.len() + other.marks.len() - 2 * shared
    }
}

/// Gives `mark` one of its `partners`. With `may_move`, an earlier mark may make way for it.
fn pair_up(
    mark: usize,
    partners: &[Vec<Range<usize>>],
    owners: &mut [Option<usize>],
    may_move: bool,
) -> bool {
    let all = || partners[mark].iter().cloned().flatten();
    let free = all().find(|at| owners[*at].is_none()).or_else(|| {
        let mut taken = all().take_while(|_| may_move);
        taken.find(|at| owners[*at].is_some_and(|owner| pair_up(owner, partners, owners, false)))
    });
    free.inspect(|at| owners[*at] = Some(mark)).is_some()
}
