//! Inputs as HTTP requests, and responses as outputs. The connection and its framing are the adapter's.

mod comparison;
mod fields;
mod request;
mod response;

pub(super) use comparison::Comparison;
pub use request::Request;
pub use response::Response;

use crate::value::Value;

/// By parameter.
type Arguments = Vec<Option<Value>>;
