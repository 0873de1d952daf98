//! The items of a list, set or map: a plain vector while they are few, and a persistent tree beyond that.

use std::any::Any;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Index, IndexMut, Range};
use std::sync::Arc;

use super::tree::{Item, Node};

/// Up to this many items, copying and hashing them all is as fast as a tree.
pub const FEW: usize = 64;

/// Cloning takes constant time. Reading, changing, adding or removing an item takes logarithmic time.
#[derive(Clone)]
pub struct Sequence<T>(pub(super) Form<T>);

/// The length alone decides the form, so equal sequences have the same.
#[derive(Clone)]
pub(super) enum Form<T> {
    Few(Arc<Vec<T>>),
    Many(Arc<Node<T>>),
}

use Form::{Few, Many};

impl<T: Item> Sequence<T> {
    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Few(items) => items.len(),
            Many(root) => root.len,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(&self, at: usize) -> Option<&T> {
        match &self.0 {
            Few(items) => items.get(at),
            Many(root) => (at < root.len).then(|| &root.run(at)[0]),
        }
    }

    pub fn first(&self) -> Option<&T> {
        self.get(0)
    }

    pub fn last(&self) -> Option<&T> {
        self.get(self.len().checked_sub(1)?)
    }

    #[inline]
    pub fn iter(&self) -> Iter<'_, T> {
        match &self.0 {
            Few(items) => Iter { run: items.iter(), rest: None },
            Many(root) => Iter { run: [].iter(), rest: Some((root, 0)) },
        }
    }

    pub fn to_vec(&self) -> Vec<T> {
        match &self.0 {
            Few(items) => items.to_vec(),
            Many(_) => self.iter().cloned().collect(),
        }
    }

    /// Where `item` first occurs.
    pub fn position(&self, item: &T) -> Option<usize> {
        let mut start = 0;
        while start < self.len() {
            let run = match &self.0 {
                Few(items) => items,
                Many(root) => root.run(start),
            };
            match run.iter().position(|each| each == item) {
                Some(at) => return Some(start + at),
                None => start += run.len(),
            }
        }
        None
    }

    /// In a sorted sequence: the item for which `order` gives equal with its position, or else where it would go.
    #[inline]
    pub fn search_by(&self, order: impl Fn(&T) -> Ordering) -> Result<(usize, &T), usize> {
        match &self.0 {
            Few(items) => items.binary_search_by(order).map(|at| (at, &items[at])),
            Many(root) => root.search(&order),
        }
    }

    /// Like [`slice::binary_search`].
    pub fn search(&self, item: &T) -> Result<usize, usize> {
        self.search_by(|each| each.cmp(item)).map(|(at, _)| at)
    }

    /// Whether `test` holds for all items. `rule` stands for the test, and equal rules must mean equal tests: the
    /// parts of a long sequence remember the first rule that they keep, and are not tested for it again.
    pub fn all<R>(&self, rule: &R, test: impl Fn(&T) -> bool) -> bool
    where
        R: Any + Clone + PartialEq + Send + Sync,
    {
        match &self.0 {
            Few(items) => items.iter().all(test),
            Many(root) => root.all(rule, &test),
        }
    }

    /// About the items that a change has to copy first.
    #[inline]
    pub fn copies(&self) -> usize {
        match &self.0 {
            Few(items) if Arc::strong_count(items) > 1 => items.len(),
            Many(root) if Arc::strong_count(root) > 1 => root.path_width(),
            _ => 0,
        }
    }

    pub fn insert(&mut self, at: usize, item: T) {
        match &mut self.0 {
            Many(root) => Node::insert(root, at, item),
            Few(items) if items.len() < FEW && Arc::strong_count(items) == 1 => {
                Arc::make_mut(items).insert(at, item)
            }
            // A plain copy would grow to twice the size that it needs.
            Few(items) => {
                let mut copy = Vec::with_capacity(items.len() + 1);
                copy.extend_from_slice(items);
                copy.insert(at, item);
                *self = copy.into();
            }
        }
    }

    pub fn push(&mut self, item: T) {
        self.insert(self.len(), item);
    }

    /// Takes logarithmic time in what stays.
    pub fn remove(&mut self, range: Range<usize>) {
        let left = self.len() - range.len();
        match &mut self.0 {
            _ if range.is_empty() => {}
            Few(items) => match Arc::get_mut(items) {
                Some(items) => drop(items.drain(range)),
                None => *items = Arc::new([&items[..range.start], &items[range.end..]].concat()),
            },
            Many(root) if left > FEW => Node::remove(root, range),
            Many(root) => {
                *self = (0..range.start).chain(range.end..root.len).map(|at| self[at].clone()).collect()
            }
        }
    }

    /// The first `count` items, or all.
    pub fn take(&self, count: usize) -> Self {
        let mut front = self.clone();
        front.remove(count.min(self.len())..self.len());
        front
    }

    /// What follows the first `count` items.
    pub fn skip(&self, count: usize) -> Self {
        let mut back = self.clone();
        back.remove(0..count.min(self.len()));
        back
    }

    /// Whether to change `self` once for each item of `other` is cheaper than to build it anew.
    pub fn dwarfs(&self, other: &Self) -> bool {
        self.len() > FEW && self.len() / 8 >= other.len()
    }

    /// The items of both. If one is far longer, the result shares its structure.
    pub fn concat(&self, other: &Self) -> Self {
        if self.dwarfs(other) {
            let mut both = self.clone();
            other.iter().for_each(|item| both.push(item.clone()));
            both
        } else if other.dwarfs(self) {
            let mut both = other.clone();
            self.iter().enumerate().for_each(|(at, item)| both.insert(at, item.clone()));
            both
        } else {
            self.iter().chain(other).cloned().collect()
        }
    }
}

impl<T> Default for Sequence<T> {
    fn default() -> Self {
        Sequence(Few(Arc::default()))
    }
}

impl<T: Item> From<Vec<T>> for Sequence<T> {
    fn from(items: Vec<T>) -> Self {
        Sequence(if items.len() <= FEW { Few(Arc::new(items)) } else { Many(Node::build(items)) })
    }
}

impl<T: Item> FromIterator<T> for Sequence<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

impl<T: Item> Index<usize> for Sequence<T> {
    type Output = T;

    fn index(&self, at: usize) -> &T {
        self.get(at).expect("the position is inside the sequence")
    }
}

impl<T: Item> IndexMut<usize> for Sequence<T> {
    fn index_mut(&mut self, at: usize) -> &mut T {
        match &mut self.0 {
            Few(items) => &mut Arc::make_mut(items)[at],
            Many(root) => Node::get_mut(root, at),
        }
    }
}

impl<T: Item> PartialEq for Sequence<T> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Few(a), Few(b)) => a == b,
            (Many(a), Many(b)) => {
                a.len == b.len && a.summary().hash == b.summary().hash && a.compare(b).is_eq()
            }
            _ => false,
        }
    }
}

impl<T: Item> Eq for Sequence<T> {}

impl<T: Item> PartialOrd for Sequence<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T: Item> Ord for Sequence<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        match (&self.0, &other.0) {
            (Few(a), Few(b)) => a.cmp(b),
            (Many(a), Many(b)) => a.compare(b),
            _ => self.iter().cmp(other),
        }
    }
}

impl<T: Item> Hash for Sequence<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.0 {
            Few(items) => T::cells(items).hash(state),
            Many(root) => state.write_u64(root.summary().hash),
        }
    }
}

impl<T: Item + fmt::Debug> fmt::Debug for Sequence<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}

#[derive(Clone)]
pub struct Iter<'a, T> {
    run: std::slice::Iter<'a, T>,
    /// A tree, and the position in it that follows `run`.
    rest: Option<(&'a Node<T>, usize)>,
}

impl<'a, T: Item> Iter<'a, T> {
    fn next_run(&mut self) -> Option<&'a T> {
        let (root, at) = self.rest.as_mut()?;
        self.run = root.run(*at).iter();
        *at += self.run.len();
        self.run.next()
    }
}

impl<'a, T: Item> Iterator for Iter<'a, T> {
    type Item = &'a T;

    #[inline]
    fn next(&mut self) -> Option<&'a T> {
        match self.run.next() {
            None if self.rest.is_some() => self.next_run(),
            item => item,
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.run.len() + self.rest.map_or(0, |(root, at)| root.len - at);
        (left, Some(left))
    }
}

impl<'a, T: Item> IntoIterator for &'a Sequence<T> {
    type Item = &'a T;
    type IntoIter = Iter<'a, T>;

    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}
