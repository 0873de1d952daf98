//! One file as explicit components that meet on events.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use sparring_model::automaton::{DELTA as STATED_DELTA, TAU as STATED_TAU};
use sparring_model::partition::{Partition, Values};
use sparring_model::{Automaton, Diagnostic, Error, Model, Result};

use super::events::{DELTA, Events, Label, Meaning, TAU, fault_in};
use super::lts::Lts;
use crate::semantics::Budget;

/// How many combinations of values are evaluated for each state that the limit allows.
const COMBINATIONS_PER_STATE: usize = 4;

/// `first` is the number of its slot. Each label of the file gets an event, reachable or not.
pub fn automaton(automaton: &Automaton, first: u32, events: &mut Events) -> Lts {
    let base = events.all.len() as u32;
    for (id, signature) in automaton.alphabet().signatures() {
        let direction = automaton.is_marked(id).then_some(signature.direction);
        let meaning = events.step(Label { name: signature.name.clone(), direction, is_hidden: false });
        events.add(meaning, [first], None);
    }
    let mut special: IndexMap<Meaning, u32, FxBuildHasher> = IndexMap::default();
    let mut lts = Lts::new(automaton.initial().location);
    for state in 0..automaton.location_count() as u32 {
        lts.push(automaton.edges(state).iter().map(|edge| {
            let meaning = match edge.label {
                STATED_TAU => Meaning::Step(TAU),
                STATED_DELTA if edge.target == state => Meaning::Rest,
                STATED_DELTA => Meaning::Step(DELTA),
                action => return (base + action.0, edge.target),
            };
            (*special.entry(meaning).or_insert_with(|| events.add(meaning, [first], None)), edge.target)
        }));
    }
    lts
}

/// One component for each slot, numbered from `first`.
///
/// Every group is tried on all combinations of the values that its slots are known to take, until no new value
/// comes up. Some combinations are unreachable, so an error becomes an event, which counts only if it can happen.
pub fn program(
    partition: &mut dyn Partition,
    first: u32,
    events: &mut Events,
    limit: usize,
) -> Result<Vec<Lts>> {
    let mut edges: Vec<Vec<(u32, u32, u32)>> = vec![Vec::new(); partition.slot_count()];
    // An event stands for a group, a meaning and what happens to all its slots but the first.
    let mut known: IndexMap<(usize, Meaning, Values), u32, FxBuildHasher> = IndexMap::default();
    let mut domains: Vec<Vec<Domain>> =
        partition.groups().iter().map(|own| vec![Domain::default(); own.slots.len()]).collect();
    let mut budget = limit.saturating_mul(COMBINATIONS_PER_STATE);
    let (mut has_news, memory) = (true, Budget::for_states(limit));
    while std::mem::take(&mut has_news) {
        for (group, domains) in domains.iter_mut().enumerate() {
            let slots = partition.groups()[group].slots.clone();
            let fresh = fresh_combinations(partition, group, domains, &mut budget)
                .ok_or_else(|| too_many(partition, limit))?;
            for before in fresh {
                has_news = true;
                let outcomes = match partition.fire(group, &before) {
                    Ok(outcomes) => (outcomes.into_iter())
                        .map(|(effect, after)| {
                            (events.of_effect(partition, group, &effect, after == before), after, None)
                        })
                        .collect(),
                    Err(error) => vec![(fault_in(partition, group), before.clone(), Some(error))],
                };
                if !memory.allows(partition.bytes() + events.bytes()) {
                    let name = partition
                        .name(partition.heaviest())
                        .map_or("the model".to_owned(), |name| format!("`{name}`"));
                    let what = format!("taken apart from its surroundings, the values of {name}");
                    return Err(Error::limit(Budget::refusal(&what, memory.mebibytes())));
                }
                budget = budget.checked_sub(outcomes.len() / 16).ok_or_else(|| too_many(partition, limit))?;
                for (meaning, after, error) in outcomes {
                    // Each error has its own message, and so its own event.
                    let shared = usize::from(error.is_none());
                    let others = before[shared..].iter().chain(&after[shared..]).copied().collect();
                    let event = *known
                        .entry((group, meaning, others))
                        .or_insert_with(|| events.add(meaning, slots.iter().map(|slot| first + slot), error));
                    for ((slot, source), target) in slots.iter().zip(&before).zip(after) {
                        edges[*slot as usize].push((*source, event, target));
                    }
                }
            }
            if slots.iter().any(|slot| partition.value_count(*slot) as usize > limit) {
                return Err(too_many(partition, limit));
            }
        }
    }
    let active = || (0..partition.slot_count() as u32).filter(|slot| partition.is_active(*slot));
    let final_event = events.add(Meaning::Final, active().map(|slot| first + slot), None);
    for slot in active() {
        let finals = (0..partition.value_count(slot)).filter(|value| partition.is_final(slot, *value));
        edges[slot as usize].extend(finals.map(|value| (value, final_event, value)));
    }
    Ok((0..)
        .zip(edges)
        .map(|(slot, edges)| Lts::of(0, partition.value_count(slot) as usize, edges))
        .collect())
}

/// The values of one slot on which a group may do something.
#[derive(Clone, Default)]
struct Domain {
    values: Vec<u32>,
    /// How many values of the slot have been looked at.
    seen: u32,
}

/// Brings `domains` up to date, and gives the combinations that have a new value. `None` past the budget.
fn fresh_combinations(
    partition: &dyn Partition,
    group: usize,
    domains: &mut [Domain],
    budget: &mut usize,
) -> Option<Vec<Values>> {
    let old: Vec<usize> = domains.iter().map(|domain| domain.values.len()).collect();
    for (position, (domain, slot)) in domains.iter_mut().zip(&partition.groups()[group].slots).enumerate() {
        let fresh = domain.seen..partition.value_count(*slot);
        domain.seen = fresh.end;
        domain.values.extend(fresh.filter(|value| partition.admits(group, position, *value)));
    }
    let mut found = Vec::new();
    for first_new in 0..domains.len() {
        let column = |position: usize| match position.cmp(&first_new) {
            std::cmp::Ordering::Less => &domains[position].values[..old[position]],
            std::cmp::Ordering::Equal => &domains[position].values[old[position]..],
            std::cmp::Ordering::Greater => &domains[position].values[..],
        };
        let columns: Vec<&[u32]> = (0..domains.len()).map(column).collect();
        let count = columns.iter().fold(1usize, |count, column| count.saturating_mul(column.len()));
        *budget = budget.checked_sub(count)?;
        for mut index in 0..count {
            let digit = |column: &&[u32]| {
                let value = column[index % column.len()];
                index /= column.len();
                value
            };
            found.push(columns.iter().map(digit).collect());
        }
    }
    Some(found)
}

fn too_many(partition: &dyn Partition, limit: usize) -> Error {
    let largest = (0..partition.slot_count() as u32)
        .max_by_key(|slot| partition.value_count(*slot))
        .unwrap_or_default();
    let name = partition.name(largest).unwrap_or("the model".to_owned());
    let message =
        format!("taken apart from its surroundings, the model is too large for the limit of {limit} states");
    let error = Diagnostic::error(message)
        .help(format!("{name} has the most values so far: {}", partition.value_count(largest)))
        .help("give the variables small ranges, and let each step and invariant read few of them");
    Error::limit(error)
}
