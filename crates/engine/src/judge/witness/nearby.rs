//! The few inputs that bear on a wrong output, in a model whose outputs cannot be paired with inputs for certain.

use rustc_hash::FxHashMap;
use sparring_model::log::Entry;
use sparring_model::model::{Footprint, Footprints};
use sparring_model::{Action, Alphabet, Event};

use super::log::At;
use super::pending::Pending;
use crate::judge::clients::conflict::{Basis, Conflict, Exchange};

/// How many entries before the wrong one are looked at.
const WINDOW: usize = 20_000;
/// The most inputs that are shown as its possible cause, and as writers of each cell that those use.
const CAUSES: usize = 2;
const WRITERS: usize = 3;

/// The latest inputs that may have given the output at `wrong`, and the latest that wrote their data. An output that
/// answers none stands for itself.
pub fn nearby(
    alphabet: &Alphabet,
    footprints: &dyn Footprints,
    log: &[Entry],
    wrong: usize,
) -> Option<Conflict> {
    let Entry::Event(Event::Output(output)) = &log[wrong] else { return None };
    let (mut pending, mut ends) = (Pending::new(alphabet.channels().len()), FxHashMap::default());
    let mut inputs: Vec<(usize, &Action, Footprint)> = Vec::new();
    for (at, entry) in log.iter().enumerate().skip(wrong.saturating_sub(WINDOW)) {
        match entry {
            Entry::Event(Event::Input(input)) if at < wrong => {
                inputs.push((at, input, footprints.of_input(input)));
                pending.send(at as At, alphabet.channel(input), input, &inputs[inputs.len() - 1].2);
            }
            Entry::Event(Event::Output(own)) => {
                ends.extend(
                    pending
                        .receive(alphabet.channel(&own[0]), own, footprints)
                        .map(|sent| (sent as usize, at)),
                );
            }
            Entry::Event(Event::Delta) => pending.clear(None),
            Entry::Lost(channel) => pending.clear(Some(*channel)),
            _ => {}
        }
    }
    let asked = inputs.iter().find(|(at, ..)| ends.get(at) == Some(&wrong));
    // A push names its cause by its values, of which one may be the wrong one.
    let route =
        (!output[0].is_foreign()).then(|| alphabet.signature(output[0].id).route.parameter()).flatten();
    let values = || output[0].args().iter().enumerate().filter(|(at, _)| Some(*at) != route);
    let likeness = |input: &Action| values().filter(|(_, own)| input.args().contains(own)).count();
    let gives = |input: &Action| output.iter().any(|own| footprints.may_give(Some(input), own));
    let is_cause =
        |(_, input, own): &&(_, &Action, Footprint)| own.pushes && (likeness(input) > 0 || gives(input));
    let mut causes: Vec<_> = inputs.iter().rev().take(WINDOW / 40).filter(is_cause).collect();
    causes.sort_by_key(|(_, input, _)| std::cmp::Reverse((gives(input), likeness(input))));
    let is_exact = causes.first().is_some_and(|(_, input, _)| gives(input));
    causes.retain(|(_, input, _)| !is_exact || gives(input));
    let causes = asked.map_or(&causes[..causes.len().min(CAUSES)], |_| &[]).iter().copied().chain(asked);

    let mut shown: Vec<usize> = causes.clone().map(|(at, ..)| *at).collect();
    for used in causes.flat_map(|(.., footprint)| &footprint.uses) {
        let writes =
            |(.., own): &&(_, _, Footprint)| own.uses.iter().any(|own| own.writes && own.overlaps(used));
        shown.extend(inputs.iter().rev().filter(writes).take(WRITERS).map(|(at, ..)| *at));
    }
    shown.sort_unstable();
    shown.dedup();
    let exchanges = shown.into_iter().map(|sent| Exchange { sent, ended: ends.get(&sent).copied() });
    let alone = asked.is_none().then_some(Exchange { sent: wrong, ended: Some(wrong) });
    Some(Conflict { exchanges: exchanges.chain(alone).collect(), basis: Basis::Nearby })
}
