//! The formats of explicit automata.

pub mod aut;
pub mod dot;
pub(crate) mod kiss;
