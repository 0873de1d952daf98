//! The hash and the size of values. For a large collection, each takes time only for what has changed.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHasher;

use super::sequence::{FEW, Form, Sequence};
use super::tree::{Content, Item, LEAF, Node};
use super::{Tagged, Value};

/// What a heap block costs beyond its content: the counts of an `Arc`, a `Vec`, and the allocator's own words.
const BLOCK: usize = 64;
const CELL: usize = size_of::<Value>();
/// A part with more owners than this still counts as this fraction, since hashing it takes time.
const MOST_OWNERS: usize = 16;
/// A changed value counts at least as this fraction of its bulk, however much it shares. So a limit on the memory
/// of a search also bounds the time to walk the values that it has stored.
const MOST_SHARING: usize = 128;

/// The hash of a tree is the polynomial of its items' hashes at `BASE`, modulo `PRIME`. It depends on their
/// order, and not on the shape of the tree.
const PRIME: u64 = (1 << 61) - 1;
const BASE: u64 = 0x0A3B_1957_C4E6_D82F;
const POWERS: [u64; LEAF + 1] = {
    let (mut powers, mut at) = ([1; LEAF + 1], 0);
    while at < LEAF {
        powers[at + 1] = reduce(powers[at] as u128 * BASE as u128);
        at += 1;
    }
    powers
};

const fn reduce(n: u128) -> u64 {
    let n = (n & PRIME as u128) + (n >> 61);
    let n = (n as u64 & PRIME) + (n >> 61) as u64;
    if n >= PRIME { n - PRIME } else { n }
}

/// Orders the nodes of trees by when they were summed up. A node is newer than all that it holds, so what a step
/// has built is just what is newer than the state before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp(u64);

impl Stamp {
    pub const LATEST: Stamp = Stamp(u64::MAX);

    fn now() -> Stamp {
        static CLOCK: AtomicU64 = AtomicU64::new(1);
        Stamp(CLOCK.fetch_add(1, Ordering::Relaxed))
    }

    /// Of the newest node in these values.
    fn of(values: &[Value]) -> Stamp {
        let own = |value: &Value| match value.shape() {
            Shape::Scalar => Stamp::default(),
            Shape::Few(cells) if are_flat(cells) => Stamp::default(),
            Shape::Few(cells) => Stamp::of(cells),
            Shape::Record(fields) => fields
                .iter()
                .map(|(_, field)| Stamp::of(std::slice::from_ref(field)))
                .max()
                .unwrap_or_default(),
            Shape::Tagged(own) => Stamp::of(own.values()),
            Shape::Many(tree) => tree.summed().stamp,
        };
        values.iter().map(own).max().unwrap_or_default()
    }
}

/// How far some values reach.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Extent {
    depth: u32,
    is_wide: bool,
}

impl Extent {
    pub fn of<'a>(values: impl Iterator<Item = &'a Value>) -> Extent {
        let others = values.filter(|value| !matches!(value, Value::Int(_)));
        others.fold(Extent::default(), |all, value| all.with(value.extent()))
    }

    fn with(self, other: Extent) -> Extent {
        Extent { depth: self.depth.max(other.depth), is_wide: self.is_wide || other.is_wide }
    }

    pub fn wrapped(self) -> Extent {
        Extent { depth: self.depth + 1, ..self }
    }
}

/// What a node remembers of all that is below it.
pub(super) struct Summary {
    pub hash: u64,
    /// `BASE` to the power of its length.
    shift: u64,
    bulk: usize,
    extent: Extent,
    stamp: Stamp,
}

impl<T: Item> Node<T> {
    #[inline]
    pub(super) fn summary(&self) -> &Summary {
        self.summary.get_or_init(|| self.sum_up())
    }

    fn sum_up(&self) -> Summary {
        let (mut sum, mut shift, mut bulk, mut extent) = (0, 1, 0, Extent::default());
        match &self.content {
            Content::Leaf(items) => {
                let cells = T::cells(items);
                for (item, power) in cells.chunks_exact(cells.len() / items.len()).zip(&POWERS) {
                    let mut walk = Walk::new(Stamp::LATEST);
                    for cell in item {
                        walk.add(cell);
                    }
                    // That hash is nearly linear, and so would let changes to two items cancel out.
                    let hash = u128::from(walk.hasher.finish() ^ BASE).pow(2);
                    sum += u128::from((hash as u64 ^ (hash >> 64) as u64) & PRIME) * u128::from(*power);
                }
                (shift, bulk, extent) = (POWERS[items.len()], bulk_of(cells), Extent::of(cells.iter()));
            }
            Content::Branch(children) => {
                for child in children {
                    let own = child.summary();
                    sum += u128::from(own.hash) * u128::from(shift);
                    shift = reduce(u128::from(own.shift) * u128::from(shift));
                    bulk += own.bulk;
                    extent = extent.with(own.extent);
                }
            }
        }
        Summary { hash: reduce(sum), shift, bulk, extent, stamp: Stamp::now() }
    }
}

/// A node, whatever its items are.
trait Tree {
    fn summed(&self) -> &Summary;

    /// The bytes of the nodes that are newer than `since`, with their share of what their items hold.
    fn bytes(&self, since: Stamp) -> usize;
}

impl<T: Item> Tree for Node<T> {
    fn summed(&self) -> &Summary {
        self.summary()
    }

    fn bytes(&self, since: Stamp) -> usize {
        if self.summary().stamp <= since {
            return 0;
        }
        let content = match &self.content {
            Content::Leaf(items) => {
                items.capacity() * size_of::<T>() + sum_of(T::cells(items), |cell| cell.share(since))
            }
            Content::Branch(children) => {
                children.iter().map(|child| size_of_val(child) + child.bytes(since)).sum()
            }
        };
        BLOCK + size_of::<Self>() + content
    }
}

enum Shape<'a> {
    Scalar,
    /// The items of a small collection, or its keys and values in turn.
    Few(&'a [Value]),
    Many(&'a dyn Tree),
    Record(&'a [(Arc<str>, Value)]),
    Tagged(&'a Tagged),
}

/// Items have one type, and so have keys and values, so a look at two tells if none holds memory. A `none` tells
/// nothing of its neighbours, and the few bytes of a large int do not count.
fn are_flat(cells: &[Value]) -> bool {
    let is_flat =
        |cell: &Value| matches!(cell, Value::Bool(_) | Value::Int(_) | Value::Enum(_) | Value::Float(_));
    cells.first().is_none_or(is_flat) && cells.last().is_none_or(is_flat)
}

/// `measure` must be 0 for a value that holds no memory.
fn sum_of(cells: &[Value], measure: impl Fn(&Value) -> usize) -> usize {
    if are_flat(cells) { 0 } else { cells.iter().map(measure).sum() }
}

fn bulk_of(cells: &[Value]) -> usize {
    size_of_val(cells) + sum_of(cells, Value::bulk)
}

impl Value {
    #[inline(always)]
    fn shape(&self) -> Shape<'_> {
        #[inline(always)]
        fn of<T: Item>(items: &Sequence<T>) -> Shape<'_> {
            match &items.0 {
                Form::Few(items) => Shape::Few(T::cells(items)),
                Form::Many(root) => Shape::Many(&**root),
            }
        }
        match self {
            Value::Bool(_) | Value::Int(_) | Value::Enum(_) | Value::Str(_) => Shape::Scalar,
            Value::Null | Value::Float(_) | Value::Big(_) | Value::Bytes(_) | Value::Moment(_) => {
                Shape::Scalar
            }
            Value::Tagged(own) => Shape::Tagged(own),
            Value::List(items) | Value::Set(items) => of(items),
            Value::Map(map) => of(map.entries()),
            Value::Record(fields) => Shape::Record(fields),
        }
    }

    /// The address of what it holds, the bytes of that without its parts, and how many values share it.
    fn block(&self) -> Option<(*const (), usize, usize)> {
        fn of<T>(items: &Arc<Vec<T>>) -> (*const (), usize, usize) {
            (Arc::as_ptr(items).cast(), BLOCK + items.capacity() * size_of::<T>(), Arc::strong_count(items))
        }
        fn of_sequence<T>(items: &Sequence<T>) -> (*const (), usize, usize) {
            match &items.0 {
                Form::Few(items) => of(items),
                Form::Many(root) => (Arc::as_ptr(root).cast(), 0, Arc::strong_count(root)),
            }
        }
        Some(match self {
            Value::Bool(_) | Value::Int(_) | Value::Enum(_) => return None,
            Value::Null | Value::Float(_) | Value::Big(_) | Value::Moment(_) => return None,
            Value::Tagged(own) => {
                (Arc::as_ptr(own).cast(), 2 * BLOCK + size_of_val(own.values()), Arc::strong_count(own))
            }
            // A string is made by a copy, which leaves a hole of its size that a longer one cannot use.
            Value::Str(text) => {
                (Arc::as_ptr(text).cast(), BLOCK / 2 + 2 * text.len(), Arc::strong_count(text))
            }
            Value::Bytes(bytes) => {
                (Arc::as_ptr(bytes).cast(), BLOCK / 2 + 2 * bytes.len(), Arc::strong_count(bytes))
            }
            Value::List(items) | Value::Set(items) => of_sequence(items),
            Value::Map(map) => of_sequence(map.entries()),
            Value::Record(fields) => of(fields),
        })
    }

    /// The bytes of all that it holds, as if no part were shared. This bounds the time of any walk over it.
    #[inline]
    pub fn bulk(&self) -> usize {
        match self {
            Value::Bool(_) | Value::Int(_) | Value::Null | Value::Float(_) | Value::Enum(_) => 0,
            Value::Str(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            _ => self.bulk_of_parts(),
        }
    }

    fn bulk_of_parts(&self) -> usize {
        match self.shape() {
            Shape::Scalar => {
                if let Value::Big(n) = self {
                    BLOCK + n.bits() as usize / 8
                } else {
                    0
                }
            }
            Shape::Few(cells) => bulk_of(cells),
            Shape::Tagged(own) => own.bulk,
            Shape::Many(tree) => tree.summed().bulk,
            Shape::Record(fields) => fields.iter().map(|(_, field)| CELL + field.bulk()).sum(),
        }
    }

    /// How many variants with values, collections and records lie inside each other.
    pub fn depth(&self) -> usize {
        self.extent().depth as usize
    }

    /// Whether it is or holds an int that is no `i64`.
    #[inline]
    pub fn is_wide(&self) -> bool {
        self.extent().is_wide
    }

    #[inline]
    fn extent(&self) -> Extent {
        match self {
            Value::Bool(_) | Value::Int(_) | Value::Enum(_) | Value::Str(_) => Extent::default(),
            _ => self.extent_of_parts(),
        }
    }

    fn extent_of_parts(&self) -> Extent {
        match self.shape() {
            Shape::Scalar => Extent { depth: 0, is_wide: matches!(self, Value::Big(_)) },
            Shape::Few(cells) => Extent::of(cells.iter()).wrapped(),
            Shape::Many(tree) => tree.summed().extent.wrapped(),
            Shape::Record(fields) => Extent::of(fields.iter().map(|(_, field)| field)).wrapped(),
            Shape::Tagged(own) => own.extent,
        }
    }

    /// Its bytes, where each part that has several owners counts with its share, and no node up to `since` counts.
    fn share(&self, since: Stamp) -> usize {
        self.block()
            .map_or(0, |(_, bytes, owners)| (bytes + self.share_of_parts(since)) / owners.min(MOST_OWNERS))
    }

    fn share_of_parts(&self, since: Stamp) -> usize {
        match self.shape() {
            Shape::Scalar => 0,
            Shape::Few(cells) => sum_of(cells, |cell| cell.share(since)),
            Shape::Tagged(own) => own.values().iter().map(|value| value.share(since)).sum(),
            Shape::Many(tree) => tree.bytes(since),
            Shape::Record(fields) => fields.iter().map(|(_, field)| field.share(since)).sum(),
        }
    }
}

/// About the bytes that it takes to keep a row of values, if the row that it was made from is kept anyway.
pub fn fresh_bytes(row: &[Value], before: &[Value]) -> usize {
    if row.is_empty() || std::ptr::eq(row, before) {
        return 0;
    }
    let mut since = None;
    let changed = row.iter().enumerate().filter_map(|(at, value)| {
        let (address, bytes, _) = value.block()?;
        let is_kept = before.get(at).and_then(Value::block).is_some_and(|(old, ..)| old == address);
        (!is_kept).then(|| {
            let parts = value.share_of_parts(*since.get_or_insert_with(|| Stamp::of(before)));
            (bytes + parts).max(value.bulk() / MOST_SHARING)
        })
    });
    BLOCK + size_of_val(row) + changed.sum::<usize>()
}

/// A hash of some values, and about the words of memory that they take.
#[derive(Debug)]
pub(crate) struct Digest {
    pub hash: u32,
    pub weight: u32,
    /// Of their newest node.
    pub stamp: Stamp,
}

impl Digest {
    /// A large collection weighs as much as the longest small one, and its nodes that are newer than `since`.
    pub fn of(values: &[Value], since: Stamp) -> Digest {
        let mut walk = Walk::new(since);
        let weight: usize = values.iter().map(|value| walk.add(value)).sum();
        Digest {
            hash: walk.hasher.finish() as u32,
            weight: weight.try_into().unwrap_or(u32::MAX),
            stamp: walk.newest,
        }
    }
}

/// Of a variant and its values.
pub(super) fn hash_of(index: u32, values: &[Value]) -> u64 {
    let mut walk = Walk::new(Stamp::LATEST);
    walk.hasher.write_u32(index + 1);
    for value in values {
        walk.add(value);
    }
    walk.hasher.finish()
}

/// Hashes values, and gives the weight of each.
struct Walk {
    hasher: FxHasher,
    since: Stamp,
    newest: Stamp,
}

impl Walk {
    fn new(since: Stamp) -> Walk {
        Walk { hasher: FxHasher::default(), since, newest: Stamp(0) }
    }

    /// Most items are ints, which are not worth a call.
    #[inline(always)]
    fn add(&mut self, value: &Value) -> usize {
        if let Value::Int(n) = value { (self.hasher.write_i64(*n), 3).1 } else { self.add_any(value) }
    }

    fn add_any(&mut self, value: &Value) -> usize {
        3 + match value {
            Value::Bool(value) => (self.hasher.write_u8((*value).into()), 0).1,
            Value::Int(value) => (self.hasher.write_i64(*value), 0).1,
            Value::Enum(variant) => (self.hasher.write_u32(variant.index), 0).1,
            Value::Null => (self.hasher.write_u64(BASE), 0).1,
            Value::Float(value) => (value.hash(&mut self.hasher), 0).1,
            Value::Big(value) => (value.hash(&mut self.hasher), 8).1,
            Value::Moment(value) => (value.hash(&mut self.hasher), 6).1,
            Value::Tagged(own) => (self.hasher.write_u64(own.hash), own.bulk / 8).1,
            Value::Str(text) => (text.hash(&mut self.hasher), text.len() / 8).1,
            Value::Bytes(bytes) => (bytes.hash(&mut self.hasher), bytes.len() / 8).1,
            Value::List(items) | Value::Set(items) => self.add_all(items),
            Value::Map(map) => self.add_all(map.entries()),
            Value::Record(fields) => fields.iter().map(|(_, value)| self.add(value)).sum(),
        }
    }

    fn add_all<T: Item>(&mut self, items: &Sequence<T>) -> usize {
        self.hasher.write_usize(items.len());
        match &items.0 {
            Form::Few(items) => T::cells(items).iter().map(|cell| self.add(cell)).sum(),
            Form::Many(root) => {
                self.hasher.write_u64(root.summary().hash);
                self.newest = self.newest.max(root.summary().stamp);
                3 * FEW + root.bytes(self.since) / 8
            }
        }
    }
}
