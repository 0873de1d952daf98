//! The values of the language. They are immutable, cheap to clone, and print as they are written.

mod map;
mod measure;
mod sequence;
#[cfg(test)]
mod tests;
mod tree;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

pub use map::Map;
pub use measure::fresh_bytes;
pub(crate) use measure::{Digest, Stamp};
pub use sequence::{FEW, Sequence};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Bool(bool),
    Int(i64),
    Enum(Arc<Variant>),
    Str(Arc<str>),
    List(Sequence<Value>),
    /// Sorted, without duplicates.
    Set(Sequence<Value>),
    Map(Map),
    /// In the order of the declaration.
    Record(Arc<Vec<(Arc<str>, Value)>>),
}

/// Ordered as declared.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Variant {
    pub index: u32,
    pub name: String,
}

impl Hash for Variant {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.index.hash(state);
    }
}

impl Value {
    pub fn str(text: &str) -> Value {
        Value::Str(text.into())
    }

    pub fn list(items: Vec<Value>) -> Value {
        Value::List(items.into())
    }

    pub fn set(mut items: Vec<Value>) -> Value {
        items.sort();
        items.dedup();
        Value::Set(items.into())
    }

    /// Of two entries with one key, the later wins.
    pub fn map(entries: Vec<(Value, Value)>) -> Value {
        Value::Map(entries.into_iter().collect())
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Value::Bool(true))
    }

    /// What `for` visits: the items of a list or set, or the keys of a map.
    pub fn items(&self) -> Sequence<Value> {
        match self {
            Value::List(items) | Value::Set(items) => items.clone(),
            Value::Map(map) => map.iter().map(|(key, _)| key.clone()).collect(),
            _ => Sequence::default(),
        }
    }

    /// A string's own text, and any other value as it is written.
    pub fn to_text(&self) -> String {
        match self {
            Value::Str(text) => text.to_string(),
            other => other.to_string(),
        }
    }

    /// Calls `visit` on each bool, int, enum and string inside this value.
    pub fn for_each_scalar(&self, visit: &mut impl FnMut(&Value)) {
        self.all_scalars(&mut |scalar| (visit(scalar), true).1);
    }

    /// Like [`Value::for_each_scalar`], but stops at the first for which `test` is false.
    pub fn all_scalars(&self, test: &mut impl FnMut(&Value) -> bool) -> bool {
        match self {
            Value::List(items) | Value::Set(items) => items.iter().all(|item| item.all_scalars(test)),
            Value::Map(map) => {
                map.iter().all(|(key, value)| key.all_scalars(test) && value.all_scalars(test))
            }
            Value::Record(fields) => fields.iter().all(|(_, value)| value.all_scalars(test)),
            scalar => test(scalar),
        }
    }
}

/// Writes `items` between `open` and `close`, separated by commas.
pub(crate) fn write_list<T>(
    f: &mut fmt::Formatter<'_>,
    [open, close]: [&str; 2],
    items: impl IntoIterator<Item = T>,
    write: impl Fn(&mut fmt::Formatter<'_>, T) -> fmt::Result,
) -> fmt::Result {
    f.write_str(open)?;
    for (i, item) in items.into_iter().enumerate() {
        if i > 0 {
            f.write_str(", ")?;
        }
        write(f, item)?;
    }
    f.write_str(close)
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Bool(value) => write!(f, "{value}"),
            Value::Int(value) => write!(f, "{value}"),
            Value::Enum(variant) => f.write_str(&variant.name),
            Value::Str(text) => write!(f, "{}", serde_json::Value::from(&**text)),
            Value::List(items) => write_list(f, ["[", "]"], items, |f, item| item.fmt(f)),
            Value::Set(items) => write_list(f, ["{", "}"], items, |f, item| item.fmt(f)),
            Value::Map(map) => write_list(f, ["{", "}"], map.iter(), |f, (k, v)| write!(f, "{k}: {v}")),
            Value::Record(fields) => write_list(f, ["{", "}"], &**fields, |f, (k, v)| write!(f, "{k}: {v}")),
        }
    }
}
