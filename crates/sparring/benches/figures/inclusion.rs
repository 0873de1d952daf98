//! Searches all small suspension automata for pairs on which ioco and alternating trace inclusion differ.

use std::path::Path;

use sparring_engine::Assumption;
use sparring_engine::conformance::{Relation, check};
use sparring_engine::finite::Limits;
use sparring_model::automaton::{Builder, DELTA, Names};
use sparring_model::{Automaton, Direction, Structure};

const LIMITS: Limits = Limits { states: 100, values: 1 };
/// The most states of one automaton and of both, by the number of outputs.
const BOUNDS: [(usize, u32, u32); 2] = [(1, 3, 5), (2, 2, 4)];

struct Small {
    automaton: Automaton,
    is_input_enabled: bool,
}

/// Every deterministic automaton with one input whose states are reached in the order of their numbers.
/// A state without outputs has a `delta` loop, and any other may have one.
fn automata(states: u32, outputs: usize) -> Vec<Small> {
    let per_state = 2 * u64::from(states + 1).pow(1 + outputs as u32);
    let build = |mut code: u64| {
        let mut digit = |base: u32| (code % u64::from(base), code /= u64::from(base)).0 as u32;
        let (mut builder, mut reached, mut inputs) = (Builder::new(""), 1, 0);
        let mut labels = vec![builder.label(Direction::Input, "a")];
        labels.extend(["x", "y"][..outputs].iter().map(|name| builder.label(Direction::Output, name)));
        for state in 0..states {
            let targets: Vec<u32> = labels.iter().map(|_| digit(states + 1)).collect();
            let (rests, speaks) = (digit(2) == 1, targets[1..].iter().any(|target| *target < states));
            (state < reached && (speaks || rests)).then_some(())?;
            for (label, target) in labels.iter().zip(&targets).filter(|(_, target)| **target < states) {
                reached = Some(reached.max(target + 1)).filter(|_| *target <= reached)?;
                builder.edge(state, *label, *target, 0);
            }
            rests.then(|| builder.edge(state, DELTA, state, 0));
            inputs += u32::from(targets[0] < states);
        }
        Some(Small {
            automaton: builder.finish(Names::Numbered(states), 0),
            is_input_enabled: inputs == states,
        })
    };
    (0..per_state.pow(states)).filter_map(build).collect()
}

fn text(automaton: &Automaton) -> String {
    let transitions = (0..automaton.transition_count() as u32).map(|id| automaton.transition(id));
    transitions.map(|each| format!("{} {}", each.source, each.text)).collect::<Vec<_>>().join(", ")
}

pub fn run(_corpus: &Path) {
    let kinds = [
        "nondeterministic: they differ",
        "concurrent: ioco holds, and inclusion does not",
        "concurrent: the same, with an input-enabled specification",
        "concurrent: inclusion holds, and ioco does not",
    ];
    let mut found = [const { (0u64, None::<((u32, usize), String)>) }; 4];
    let mut pairs = 0u64;
    for (outputs, each, both) in BOUNDS {
        let all: Vec<Vec<Small>> = (1..=each).map(|states| automata(states, outputs)).collect();
        let sized = || {
            all.iter().zip(1u32..).flat_map(|(list, states)| list.iter().map(move |small| (states, small)))
        };
        for (own_states, own) in sized().filter(|(_, own)| own.is_input_enabled) {
            for (states, wanted) in sized().filter(|(states, _)| own_states + states <= both) {
                let relations = [
                    Relation::Ioco,
                    Relation::Alternating(Assumption::Nondeterministic),
                    Relation::Alternating(Assumption::Concurrent),
                ];
                let [ioco, classical, concurrent] = relations.map(|relation| {
                    check(&own.automaton, &wanted.automaton, relation, LIMITS).expect("it is small").is_none()
                });
                let differs = [
                    ioco != classical,
                    ioco && !concurrent,
                    ioco && !concurrent && wanted.is_input_enabled,
                    concurrent && !ioco,
                ];
                let size = (
                    own_states + states,
                    own.automaton.transition_count() + wanted.automaton.transition_count(),
                );
                pairs += 1;
                for ((count, smallest), _) in found.iter_mut().zip(differs).filter(|(_, differs)| *differs) {
                    *count += 1;
                    if smallest.as_ref().is_none_or(|(least, _)| size < *least) {
                        *smallest = Some((
                            size,
                            format!("\n  I: {}\n  S: {}", text(&own.automaton), text(&wanted.automaton)),
                        ));
                    }
                }
            }
        }
    }
    println!("{pairs} pairs");
    for (kind, (count, smallest)) in kinds.iter().zip(found) {
        println!("{kind}: {count}{}", smallest.map(|(_, text)| text).unwrap_or_default());
    }
}
