//! Plays a strategy against a system. All time comes from the adapter, so a test can simulate it.

mod aim;
pub mod campaign;
mod debts;
mod session;
mod silence;
#[cfg(test)]
mod tests;

pub use session::{Cause, Counts, Progress, Session};
pub use silence::Waits;
