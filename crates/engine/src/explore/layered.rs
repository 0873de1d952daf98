//! Finds deadlocks and broken invariants in a hierarchy, without building the whole product.

use sparring_model::diagnostic::count;
use sparring_model::{Diagnostic, Error, Result};

use super::events::{Meaning, TAU};
use super::hierarchy::{Hierarchy, TooLarge};
use super::lift::{Lift, shortest};
use super::network::Network;
use super::participants::{Participants, Trace};
use super::search::Space;
use super::{Broken, Findings, Source, Subsystem};
use crate::finite::Limits;

/// How many members of a subsystem an error names.
const NAMED: usize = 8;

/// Every trace is one of the unreduced system, but a shorter one may exist. `deadlocks` is a lower bound.
pub fn explore_hierarchically(
    sources: &[(String, Source)],
    limits: Limits,
) -> Result<(Findings, Vec<Subsystem>)> {
    let (network, participants) = Network::new(sources, limits)?;
    let keep = |event| match network.events.meaning(event) {
        Meaning::Step(_) => Some(Meaning::Step(TAU)),
        Meaning::Rest => None,
        other => Some(other),
    };
    let hierarchy = Hierarchy::new(&network, keep, true, limits.states)
        .map_err(|large| too_large(&participants, &large, limits.states))?;
    find_fault(&hierarchy, &network, &participants, Meaning::Fault(None))?;
    let mut findings = Findings { invariants: participants.invariants.len(), ..Findings::default() };
    for invariant in 0..participants.invariants.len() as u32 {
        match find(&hierarchy, &network, &participants, Meaning::Broken(invariant)) {
            Some((trace, _)) => findings.broken.push(Broken::new(&participants, invariant, trace)),
            None => find_fault(&hierarchy, &network, &participants, Meaning::Fault(Some(invariant)))?,
        }
    }

    let (root, (_, inside)) = (hierarchy.nodes.len() - 1, hierarchy.root());
    let is_stuck = |state: u32| {
        let mut meanings = inside.product.edges(state).iter().map(|edge| hierarchy.meanings[edge.0 as usize]);
        meanings.all(|meaning| !matches!(meaning, Meaning::Step(_) | Meaning::Final))
    };
    findings.deadlocks = inside.product.states().filter(|state| is_stuck(*state)).count() as u64;
    findings.deadlock = shortest(inside, 0, |_| true, is_stuck).map(|way| {
        let mut lift = Lift::new(&hierarchy);
        way.into_iter().for_each(|edge| _ = lift.take(root, edge));
        lift.settle(root);
        participants.narrate(&network.events, &network.product().initial(), &lift.into_path())
    });

    let subsystems = hierarchy.nodes.iter().enumerate().filter_map(|(index, node)| {
        let inside = node.inside.as_ref().filter(|own| own.children.len() > 1 || index == root)?;
        Some(Subsystem {
            members: hierarchy.slots(index).into_iter().map(|slot| participants.name(slot)).collect(),
            states: inside.product.state_count(),
            reduced_states: node.lts.state_count(),
        })
    });
    Ok((findings, subsystems.collect()))
}

/// A trace to a state that has an event with this meaning, and that event.
fn find(
    hierarchy: &Hierarchy,
    network: &Network,
    participants: &Participants,
    meaning: Meaning,
) -> Option<(Trace, u32)> {
    let (root, (_, inside)) = (hierarchy.nodes.len() - 1, hierarchy.root());
    let edge = |state: u32| {
        inside.product.edges(state).iter().find(|edge| hierarchy.meanings[edge.0 as usize] == meaning)
    };
    let way = shortest(inside, 0, |_| true, |state| edge(state).is_some())?;
    let (mut lift, last) = (Lift::new(hierarchy), *edge(way.last().map_or(0, |edge| edge.1))?);
    way.into_iter().for_each(|edge| _ = lift.take(root, edge));
    let event = lift.take(root, last);
    Some((participants.narrate(&network.events, &network.product().initial(), &lift.into_path()), event))
}

/// Fails with the model's own error if one of this kind can happen.
pub(super) fn find_fault(
    hierarchy: &Hierarchy,
    network: &Network,
    participants: &Participants,
    kind: Meaning,
) -> Result<()> {
    find(hierarchy, network, participants, kind)
        .map_or(Ok(()), |(trace, event)| Err(trace.blame(network.events.error(event))))
}

pub(super) fn too_large(participants: &Participants, large: &TooLarge, limit: usize) -> Error {
    let mut names: Vec<String> =
        large.slots.iter().take(NAMED).map(|slot| participants.name(*slot)).collect();
    names.extend((large.slots.len() > NAMED).then(|| format!("and {} more", large.slots.len() - NAMED)));
    let error = Diagnostic::error(format!("a subsystem is too large for the limit of {limit} states"))
        .help(format!("it has {}; {} had been reduced", names.join(", "), count(large.reduced, "subsystem")))
        .help("a part can be larger than the whole, so try without --hierarchical, or raise --max-states");
    Error::limit(error)
}
