//! The values of the language. They are immutable, cheap to clone, and print as they are written.

mod map;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxHasher;

pub use map::Map;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Bool(bool),
    Int(i64),
    Enum(Arc<Variant>),
    Str(Arc<str>),
    List(Arc<Vec<Value>>),
    /// Sorted, without duplicates.
    Set(Arc<Vec<Value>>),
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
        Value::List(Arc::new(items))
    }

    pub fn set(mut items: Vec<Value>) -> Value {
        items.sort();
        items.dedup();
        Value::Set(Arc::new(items))
    }

    /// Of two entries with one key, the later wins.
    pub fn map(entries: Vec<(Value, Value)>) -> Value {
        Value::Map(entries.into_iter().collect())
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Value::Bool(true))
    }

    /// What `for` visits: the items of a list or set, or the keys of a map.
    pub fn items(&self) -> Arc<Vec<Value>> {
        match self {
            Value::List(items) | Value::Set(items) => items.clone(),
            Value::Map(Map(entries)) => Arc::new(entries.iter().map(|(key, _)| key.clone()).collect()),
            _ => Arc::default(),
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
        match self {
            Value::List(items) | Value::Set(items) => {
                items.iter().for_each(|item| item.for_each_scalar(visit))
            }
            Value::Map(Map(entries)) => entries.iter().for_each(|(key, value)| {
                key.for_each_scalar(visit);
                value.for_each_scalar(visit);
            }),
            Value::Record(fields) => fields.iter().for_each(|(_, value)| value.for_each_scalar(visit)),
            scalar => visit(scalar),
        }
    }
}

/// What a heap block costs beyond its content: the counts of an `Arc`, a `Vec`, and the allocator's own words.
const BLOCK: usize = 64;
const CELL: usize = size_of::<Value>();
/// A shared part of a changed value counts at least as this fraction, since hashing it still takes time.
const MOST_OWNERS: usize = 16;

impl Value {
    fn is_flat(&self) -> bool {
        matches!(self, Value::Bool(_) | Value::Int(_) | Value::Enum(_))
    }

    /// The address of what it holds, the bytes of that without its parts, and how many values share it.
    fn block(&self) -> Option<(*const (), usize, usize)> {
        fn of<T>(items: &Arc<Vec<T>>) -> (*const (), usize, usize) {
            (Arc::as_ptr(items).cast(), BLOCK + items.capacity() * size_of::<T>(), Arc::strong_count(items))
        }
        Some(match self {
            Value::Bool(_) | Value::Int(_) | Value::Enum(_) => return None,
            // A string is made by a copy, which leaves a hole of its size that a longer one cannot use.
            Value::Str(text) => {
                (Arc::as_ptr(text).cast(), BLOCK / 2 + 2 * text.len(), Arc::strong_count(text))
            }
            Value::List(items) | Value::Set(items) => of(items),
            Value::Map(Map(entries)) => of(entries),
            Value::Record(fields) => of(fields),
        })
    }

    /// The sum of `measure` over its parts. Items have one type, so one look tells if all are flat, and measure 0.
    fn sum_of_parts(&self, measure: impl Fn(&Value) -> usize) -> usize {
        match self {
            Value::List(items) | Value::Set(items) if !items.first().is_none_or(Value::is_flat) => {
                items.iter().map(measure).sum()
            }
            Value::Map(Map(entries))
                if entries.first().is_some_and(|(k, v)| !k.is_flat() || !v.is_flat()) =>
            {
                entries.iter().map(|(key, value)| measure(key) + measure(value)).sum()
            }
            Value::Record(fields) => fields.iter().map(|(_, value)| measure(value)).sum(),
            _ => 0,
        }
    }

    /// The bytes of all that it holds, as if no part were shared. This bounds the time of any walk over it.
    pub fn bulk(&self) -> usize {
        let own = match self {
            Value::Bool(_) | Value::Int(_) | Value::Enum(_) => return 0,
            Value::Str(text) => return text.len(),
            Value::List(items) | Value::Set(items) => items.len(),
            Value::Map(Map(entries)) => 2 * entries.len(),
            Value::Record(fields) => fields.len(),
        };
        own * CELL + self.sum_of_parts(Value::bulk)
    }

    /// Its bytes, where each part that has several owners counts with its share.
    fn share(&self) -> usize {
        match self.block() {
            None => 0,
            Some((_, bytes, 1)) => bytes + self.sum_of_parts(Value::share),
            Some((_, _, owners)) => (BLOCK + self.bulk()) / owners.min(MOST_OWNERS),
        }
    }
}

/// About the bytes that it takes to keep a row of values, if the row that it was made from is kept anyway.
pub fn fresh_bytes(row: &[Value], before: &[Value]) -> usize {
    if row.is_empty() || std::ptr::eq(row, before) {
        return 0;
    }
    let changed = row.iter().enumerate().filter_map(|(at, value)| {
        let (address, bytes, _) = value.block()?;
        let is_kept = before.get(at).and_then(Value::block).is_some_and(|(old, ..)| old == address);
        (!is_kept).then(|| bytes + value.sum_of_parts(Value::share))
    });
    BLOCK + size_of_val(row) + changed.sum::<usize>()
}

/// A hash of some values, and about the words of memory that they take.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Digest {
    pub hash: u32,
    pub weight: u32,
}

impl Digest {
    /// Most items are ints, which are not worth a call.
    #[inline(always)]
    fn add(value: &Value, hasher: &mut FxHasher) -> usize {
        if let Value::Int(n) = value { (hasher.write_i64(*n), 3).1 } else { Digest::add_any(value, hasher) }
    }

    fn add_any(value: &Value, hasher: &mut FxHasher) -> usize {
        let add = Digest::add;
        3 + match value {
            Value::Bool(value) => (hasher.write_u8((*value).into()), 0).1,
            Value::Int(value) => (hasher.write_i64(*value), 0).1,
            Value::Enum(variant) => (hasher.write_u32(variant.index), 0).1,
            Value::Str(text) => (text.hash(hasher), text.len() / 8).1,
            Value::List(items) | Value::Set(items) => {
                hasher.write_usize(items.len());
                items.iter().map(|item| add(item, hasher)).sum()
            }
            Value::Map(Map(entries)) => {
                hasher.write_usize(entries.len());
                entries.iter().map(|(key, value)| add(key, hasher) + add(value, hasher)).sum()
            }
            Value::Record(fields) => fields.iter().map(|(_, value)| add(value, hasher)).sum(),
        }
    }

    pub fn of(values: &[Value]) -> Digest {
        let mut hasher = FxHasher::default();
        let weight: usize = values.iter().map(|value| Digest::add(value, &mut hasher)).sum();
        Digest { hash: hasher.finish() as u32, weight: weight.try_into().unwrap_or(u32::MAX) }
    }
}

/// Writes `items` between `open` and `close`, separated by commas.
pub(crate) fn write_list<T>(
    f: &mut fmt::Formatter<'_>,
    [open, close]: [&str; 2],
    items: &[T],
    write: impl Fn(&mut fmt::Formatter<'_>, &T) -> fmt::Result,
) -> fmt::Result {
    f.write_str(open)?;
    for (i, item) in items.iter().enumerate() {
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
            Value::Map(Map(entries)) => write_list(f, ["{", "}"], entries, |f, (k, v)| write!(f, "{k}: {v}")),
            Value::Record(fields) => write_list(f, ["{", "}"], fields, |f, (k, v)| write!(f, "{k}: {v}")),
        }
    }
}
