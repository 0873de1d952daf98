//! A variant with the values that it carries.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::Value;
use super::measure::{Extent, hash_of};

/// How many variants, collections and records may lie inside each other in the value of an enum.
/// Only enums are recursive, so this bounds the stack of every walk over a value.
pub const MAX_NESTING: usize = 100;

/// Why a value past [`MAX_NESTING`] is refused.
pub fn too_deep() -> String {
    format!("a value nests deeper than the limit of {MAX_NESTING} levels")
}

/// Ordered as declared.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tag {
    pub index: u32,
    pub name: String,
    /// The name of its enum.
    pub owner: Arc<str>,
    /// The names of its values, or nothing if they have none.
    pub fields: Vec<Arc<str>>,
}

/// It remembers its hash and its extent, so that wrapping a value does not walk all that is inside.
#[derive(Debug)]
pub struct Tagged {
    pub tag: Arc<Tag>,
    values: Box<[Value]>,
    pub(super) hash: u64,
    pub(super) bulk: usize,
    pub(super) extent: Extent,
}

impl Tagged {
    pub fn new(tag: Arc<Tag>, values: Box<[Value]>) -> Tagged {
        let bulk = values.iter().fold(size_of_val(&*values), |sum, value| sum.saturating_add(value.bulk()));
        let (hash, extent) = (hash_of(tag.index, &values), Extent::of(values.iter()).wrapped());
        Tagged { tag, values, hash, bulk, extent }
    }

    pub fn values(&self) -> &[Value] {
        &self.values
    }

    /// The same variant with other values.
    pub fn with(&self, values: impl IntoIterator<Item = Value>) -> Value {
        Value::Tagged(Arc::new(Tagged::new(self.tag.clone(), values.into_iter().collect())))
    }
}

impl PartialEq for Tagged {
    fn eq(&self, other: &Tagged) -> bool {
        self.hash == other.hash && self.cmp(other).is_eq()
    }
}

impl Eq for Tagged {}

impl PartialOrd for Tagged {
    fn partial_cmp(&self, other: &Tagged) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Tagged {
    fn cmp(&self, other: &Tagged) -> Ordering {
        if std::ptr::eq(self, other) {
            return Ordering::Equal;
        }
        (self.tag.index, &self.tag.name, &self.values).cmp(&(other.tag.index, &other.tag.name, &other.values))
    }
}

impl Hash for Tagged {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}
