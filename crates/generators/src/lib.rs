//! One path through a GraphWalker model, as its generators and stop conditions ask for it.
//!
//! A walk puts off a step after which something wanted is out of reach, and says why it left out what it did.

mod items;
mod live;
mod needs;
mod neighbourhood;
mod partial_path;
mod walker;

pub use live::LivePath;
pub use neighbourhood::Move;
use sparring_frontends::graphwalker::generator::Generator;
use sparring_frontends::graphwalker::{Element, Graph};
use sparring_frontends::lang::Machine;
use sparring_model::{ActionId, Result, TransitionId};
use walker::Walker;
pub use walker::{ELEMENTS_PER_SECOND, state_after};

/// The generators that take turns in one model, or else in the whole graph. There is at least one.
pub struct GeneratorChain {
    pub model: Option<usize>,
    pub generators: Vec<Generator>,
}

/// What a live test allows.
#[derive(Clone, Copy)]
pub struct Conditions {
    /// Whether something else ends the test, so that `never` can be played.
    pub is_bounded: bool,
    /// The events after which a walk that only lets time pass starts afresh. `None` if there is no reset.
    pub run_length: Option<usize>,
}

/// What a path is made from.
pub struct Task<'m> {
    pub machine: &'m Machine,
    pub graph: &'m Graph,
    pub chains: Vec<GeneratorChain>,
    pub seed: u64,
    /// The most states of one search for a way.
    pub limit: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// To the place before the start element with this index.
    Start(u32),
    /// To a start vertex, or to another vertex of the same shared state.
    Visit(u32),
    Take(TransitionId, ActionId),
}

/// Why a path leaves something out. The first two are proved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    Unconnected,
    Guarded,
    /// A path from the start has it, but this one has passed the chance.
    OtherPath,
    Unknown,
}

/// An element, or the name of a requirement, that a stop condition lacks.
pub type Missed<'m> = (Result<&'m Element, &'m str>, Reason);

/// How a path has turned out.
#[derive(Default)]
pub struct Outcome<'m> {
    /// `None` if it meets its conditions.
    pub missed: Option<Vec<Missed<'m>>>,
    /// Whether a random walk got nowhere, so that shortest ways took over.
    pub was_steered: bool,
    /// Whether it took steps only to let time pass.
    pub has_waited: bool,
}

/// The whole path. With no system to take time, [`ELEMENTS_PER_SECOND`] stand for a second of waiting.
pub fn generate<'m>(task: &Task<'m>) -> Result<(Vec<Step>, Outcome<'m>)> {
    let (mut walker, mut path) = Walker::new(task, None)?;
    walker.extend(&mut path)?;
    let outcome = walker.outcome(&path);
    Ok((path.steps, outcome))
}
