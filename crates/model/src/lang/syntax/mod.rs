//! The syntax of `.spar`.

pub(super) mod ast;
mod lexer;
pub(super) mod parser;
