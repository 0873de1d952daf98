//! A persistent map of values, sorted by key.

use super::{Sequence, Value};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Map(Sequence<[Value; 2]>);

impl Map {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each key with its value.
    pub fn entries(&self) -> &Sequence<[Value; 2]> {
        &self.0
    }

    /// Where `key` is among the entries, or else where it would go.
    pub fn search(&self, key: &Value) -> Result<usize, usize> {
        self.0.search_by(|[each, _]| each.cmp(key)).map(|(at, _)| at)
    }

    pub fn get(&self, key: &Value) -> Option<&Value> {
        self.0.search_by(|[each, _]| each.cmp(key)).ok().map(|(_, [_, value])| value)
    }

    pub fn get_mut(&mut self, key: &Value) -> Option<&mut Value> {
        self.search(key).ok().map(|at| &mut self.0[at][1])
    }

    pub fn insert(&mut self, key: Value, value: Value) {
        match self.search(&key) {
            Ok(at) => self.0[at][1] = value,
            Err(at) => self.0.insert(at, [key, value]),
        }
    }

    pub fn remove(&mut self, key: &Value) {
        if let Ok(at) = self.search(key) {
            self.0.remove(at..at + 1);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Value, &Value)> {
        self.0.iter().map(|[key, value]| (key, value))
    }
}

/// Of two entries with one key, the later wins.
impl FromIterator<(Value, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (Value, Value)>>(entries: I) -> Map {
        let mut entries: Vec<[Value; 2]> = entries.into_iter().map(Into::into).collect();
        entries.reverse();
        entries.sort_by(|a, b| a[0].cmp(&b[0]));
        entries.dedup_by(|a, b| a[0] == b[0]);
        Map(entries.into())
    }
}
