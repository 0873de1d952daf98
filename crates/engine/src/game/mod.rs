//! Testing as a game between the tester and the system (Van den Bos and Stoelinga 2018; Roelofs 2024).

mod arena;
mod attractor;
pub mod expected;
pub mod frequencies;
mod play;
mod solution;

pub use arena::{Arena, Mark, Proposal, Round};
pub use play::{PlayStep, example_play};
pub use solution::{Scope, Solution};
