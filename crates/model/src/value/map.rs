//! A map of values, sorted by key.

use std::sync::Arc;

use super::Value;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Map(pub(super) Arc<Vec<(Value, Value)>>);

impl Map {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a change has to copy it first.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// Where `key` is, or else where it would go.
    pub fn search(&self, key: &Value) -> Result<usize, usize> {
        self.0.binary_search_by(|(each, _)| each.cmp(key))
    }

    pub fn get(&self, key: &Value) -> Option<&Value> {
        self.search(key).ok().map(|at| &self.0[at].1)
    }

    pub fn get_mut(&mut self, key: &Value) -> Option<&mut Value> {
        self.search(key).ok().map(|at| &mut Arc::make_mut(&mut self.0)[at].1)
    }

    pub fn insert(&mut self, key: Value, value: Value) {
        match self.search(&key) {
            Ok(at) => Arc::make_mut(&mut self.0)[at].1 = value,
            Err(at) => self.0 = Arc::new([&self.0[..at], &[(key, value)], &self.0[at..]].concat()),
        }
    }

    pub fn remove(&mut self, key: &Value) {
        if let Ok(at) = self.search(key) {
            Arc::make_mut(&mut self.0).remove(at);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Value, &Value)> {
        self.0.iter().map(|(key, value)| (key, value))
    }
}

/// Of two entries with one key, the later wins.
impl FromIterator<(Value, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (Value, Value)>>(entries: I) -> Map {
        let mut entries = Vec::from_iter(entries);
        entries.reverse();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|a, b| a.0 == b.0);
        Map(Arc::new(entries))
    }
}
