//! The values of the language. They are immutable, cheap to clone, and print as events have them.

pub mod bytes;
mod float;
mod map;
mod measure;
pub mod moment;
mod parts;
mod sequence;
mod tagged;
#[cfg(test)]
mod tests;
mod tree;

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use num_bigint::{BigInt, Sign};
use num_traits::ToPrimitive;

pub use float::Float;
pub use map::Map;
pub use measure::fresh_bytes;
pub(crate) use measure::{Digest, Stamp};
pub use moment::Moment;
pub use sequence::{FEW, Sequence};
pub use tagged::{MAX_NESTING, Tag, Tagged, too_deep};

/// A `T?` is [`Value::Null`] or the value of the `T` itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Bool(bool),
    Int(i64),
    /// `none`.
    Null,
    Float(Float),
    Enum(Arc<Variant>),
    Str(Arc<str>),
    List(Sequence<Value>),
    /// Sorted, without duplicates.
    Set(Sequence<Value>),
    Map(Map),
    /// In the order of the declaration.
    Record(Arc<Vec<(Arc<str>, Value)>>),
    /// An int that [`Value::Int`] cannot hold, and never one that it can.
    Big(Arc<BigInt>),
    /// Any variant of an enum in which some carry values.
    Tagged(Arc<Tagged>),
    /// A time, or a difference of times, in a state of the judge.
    Moment(Arc<Moment>),
    Bytes(Arc<[u8]>),
}

impl PartialOrd for Value {
    #[inline]
    fn partial_cmp(&self, other: &Value) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// `none` comes first, and ints are in the order of their size, however they are held.
impl Ord for Value {
    #[inline]
    fn cmp(&self, other: &Value) -> Ordering {
        if let (Value::Int(a), Value::Int(b)) = (self, other) { a.cmp(b) } else { self.compare(other) }
    }
}

impl Value {
    fn compare(&self, other: &Value) -> Ordering {
        use Value::*;
        match (self, other) {
            (Int(a), Int(b)) => a.cmp(b),
            (Bool(a), Bool(b)) => a.cmp(b),
            (Enum(a), Enum(b)) => a.cmp(b),
            (Str(a), Str(b)) => a.cmp(b),
            (List(a), List(b)) | (Set(a), Set(b)) => a.cmp(b),
            (Map(a), Map(b)) => a.cmp(b),
            (Record(a), Record(b)) => a.cmp(b),
            (Float(a), Float(b)) => a.cmp(b),
            (Big(a), Big(b)) => a.cmp(b),
            (Tagged(a), Tagged(b)) => a.cmp(b),
            (Moment(a), Moment(b)) => a.cmp(b),
            (Bytes(a), Bytes(b)) => a.cmp(b),
            _ => self.rank().cmp(&other.rank()),
        }
    }
}

impl From<BigInt> for Value {
    fn from(n: BigInt) -> Value {
        n.to_i64().map_or_else(|| Value::Big(Arc::new(n)), Value::Int)
    }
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
    #[inline]
    pub fn int(n: i128) -> Value {
        i64::try_from(n).map_or_else(|_| Value::Big(Arc::new(n.into())), Value::Int)
    }

    pub fn float(x: f64) -> Value {
        Value::Float(Float(x))
    }

    pub fn str(text: &str) -> Value {
        Value::Str(text.into())
    }

    pub fn bytes(bytes: &[u8]) -> Value {
        Value::Bytes(bytes.into())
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

    /// Every int that a type can hold is an `i128`. Only an expression can give a larger one.
    #[inline]
    pub fn as_int(&self) -> Option<i128> {
        match self {
            Value::Int(n) => Some((*n).into()),
            Value::Big(n) => n.to_i128(),
            _ => None,
        }
    }

    pub fn as_big(&self) -> Option<BigInt> {
        match self {
            Value::Int(n) => Some((*n).into()),
            Value::Big(n) => Some((**n).clone()),
            _ => None,
        }
    }

    fn rank(&self) -> u8 {
        match self {
            Value::Null => 0,
            Value::Bool(_) => 1,
            Value::Big(n) if n.sign() == Sign::Minus => 2,
            Value::Int(_) => 3,
            Value::Big(_) => 4,
            Value::Float(_) => 5,
            Value::Enum(_) => 6,
            Value::Str(_) => 7,
            Value::List(_) => 8,
            Value::Set(_) => 9,
            Value::Map(_) => 10,
            Value::Record(_) => 11,
            Value::Tagged(_) => 12,
            Value::Moment(_) => 14,
            Value::Bytes(_) => 13,
        }
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Value::Bool(true))
    }

    /// What `for` visits: the items of a list or set, the keys of a map, or bytes as ints.
    pub fn items(&self) -> Sequence<Value> {
        match self {
            Value::List(items) | Value::Set(items) => items.clone(),
            Value::Map(map) => map.iter().map(|(key, _)| key.clone()).collect(),
            Value::Bytes(bytes) => bytes.iter().map(|byte| Value::Int((*byte).into())).collect(),
            _ => Sequence::default(),
        }
    }

    /// The own text of a string or of bytes that are UTF-8, and any other value as it is written.
    pub fn to_text(&self) -> String {
        match self {
            Value::Str(text) => text.to_string(),
            Value::Bytes(bytes) => str::from_utf8(bytes).map_or_else(|_| self.to_string(), str::to_owned),
            other => other.to_string(),
        }
    }

    /// Calls `visit` on each bool, number, plain variant, string, string of bytes and `none` inside this value.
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
            Value::Tagged(own) => own.values().iter().all(|value| value.all_scalars(test)),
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
            Value::Big(value) => write!(f, "{value}"),
            Value::Float(value) => write!(f, "{value}"),
            Value::Moment(value) => write!(f, "{value}"),
            Value::Null => f.write_str("null"),
            Value::Tagged(own) if own.values().is_empty() => f.write_str(&own.tag.name),
            Value::Tagged(own) => {
                f.write_str(&own.tag.name)?;
                write_list(f, ["(", ")"], own.values(), |f, value| value.fmt(f))
            }
            Value::Enum(variant) => f.write_str(&variant.name),
            Value::Str(text) => write!(f, "{}", serde_json::Value::from(&**text)),
            Value::Bytes(bytes) => bytes::Quoted(bytes).fmt(f),
            Value::List(items) => write_list(f, ["[", "]"], items, |f, item| item.fmt(f)),
            Value::Set(items) => write_list(f, ["{", "}"], items, |f, item| item.fmt(f)),
            Value::Map(map) => write_list(f, ["{", "}"], map.iter(), |f, (k, v)| write!(f, "{k}: {v}")),
            Value::Record(fields) => write_list(f, ["{", "}"], &**fields, |f, (k, v)| write!(f, "{k}: {v}")),
        }
    }
}
