//! The core: values, actions and events, the [`Model`] trait, explicit automata, codecs and solvers.
//!
//! This crate is internal to Sparring and may change in any release.

pub mod abridge;
pub mod action;
pub mod automaton;
pub mod chooser;
pub mod composition;
pub mod cube;
pub mod diagnostic;
pub mod hole;
pub mod log;
pub mod model;
pub mod notation;
pub mod partition;
pub mod pattern;
pub mod plan;
pub mod solve;
pub mod state;
pub mod table;
pub mod template;
pub mod text;
pub mod types;
pub mod value;
pub mod wire;

pub use action::fault::Fault;
pub use action::{Action, ActionId, Alphabet, ChannelId, ChannelSet, Direction, Event};
pub use automaton::Automaton;
pub use chooser::{Chooser, Random};
pub use diagnostic::{Diagnostic, Error, Result};
pub use model::{Explain, Model, Structure};
pub use state::{Offer, State, Step, TransitionId};
pub use types::Type;
pub use value::Value;
