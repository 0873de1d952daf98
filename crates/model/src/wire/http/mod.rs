//! Inputs as HTTP requests, and responses as outputs. The connection and its framing are the adapter's.

mod comparison;
mod fields;
mod json;
mod request;
mod response;
mod typed;

pub(super) use comparison::Comparison;
pub use json::defaults;
pub use request::Request;
pub use response::{Response, declared};

use crate::value::Value;

/// By parameter.
type Arguments = Vec<Option<Value>>;
