//! Bytes on channels, the processes behind them, and files. Nothing here knows of models or verdicts.
//!
//! This crate is internal to Sparring and may change in any release.

mod cancel;
pub mod endpoint;
pub mod file;
mod outage;
pub mod platform;
mod problem;
pub mod process;
pub mod stream;
pub mod supervisor;
pub mod transport;

pub use cancel::Cancel;
pub use problem::{Problem, Result};
