//! The faults that a run has not ruled out yet, and the plans that rule out the most for each input.

pub(crate) mod planner;
pub(crate) mod product;
pub(crate) mod suspects;
pub(crate) mod view;

/// What the faults are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FaultDomain {
    /// Each wrong output or target of one transition of an automaton.
    #[default]
    SingleFaults,
    /// Edits of a model's text. With data, they are never more than a sample of what can go wrong.
    Mutants,
    /// The user's own models.
    Given,
}

/// Progress through a fault domain. Faults that are found to conform leave the total.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Tally {
    #[serde(skip)]
    pub domain: FaultDomain,
    pub ruled_out: u64,
    pub total: u64,
    /// Whether the total is only a sample of the domain.
    pub sampled: bool,
    /// Whether the strategy has nothing left to try for them.
    pub done: bool,
}
