//! A persistent B-tree that is indexed by position. A change copies one path, and each node remembers what a walk
//! over it has found, so that the next walk visits only that path.

use std::any::Any;
use std::cmp::Ordering;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use smallvec::{SmallVec, smallvec};

use super::Value;
use super::measure::Summary;

/// The most items of a leaf.
pub(super) const LEAF: usize = 32;
/// The most children of a branch.
const FAN: usize = 16;

/// What a collection holds: a value, or a key with its value.
pub trait Item: Clone + Ord {
    /// The values of some items, in a row.
    fn cells(items: &[Self]) -> &[Value];
}

impl Item for Value {
    fn cells(items: &[Value]) -> &[Value] {
        items
    }
}

impl Item for [Value; 2] {
    fn cells(items: &[Self]) -> &[Value] {
        items.as_flattened()
    }
}

/// All leaves are equally deep, and none is empty.
pub(super) struct Node<T> {
    pub len: usize,
    pub content: Content<T>,
    pub summary: OnceLock<Summary>,
    /// The first rule that all items were found to keep.
    keeps: OnceLock<Box<dyn Any + Send + Sync>>,
}

#[derive(Clone)]
pub(super) enum Content<T> {
    Leaf(Vec<T>),
    Branch(Vec<Arc<Node<T>>>),
}

use Content::{Branch, Leaf};

/// A copy is only made to be changed, so it remembers nothing.
impl<T: Clone> Clone for Node<T> {
    fn clone(&self) -> Self {
        Node {
            len: self.len,
            content: self.content.clone(),
            summary: OnceLock::new(),
            keeps: OnceLock::new(),
        }
    }
}

/// Cuts `all` into as few rows of at most `most` as can be, of about equal length.
fn rows<T>(all: Vec<T>, most: usize) -> impl Iterator<Item = Vec<T>> {
    let (count, mut all) = (all.len().div_ceil(most), all.into_iter());
    (1..=count).rev().map(move |left| {
        let length = all.len() / left;
        all.by_ref().take(length).collect()
    })
}

fn insert_exact<T>(row: &mut Vec<T>, at: usize, item: T) {
    row.reserve_exact(1);
    row.insert(at, item);
}

/// The child that holds position `at`, and the position in it. The end belongs to the last child.
fn locate<T>(children: &[Arc<Node<T>>], mut at: usize) -> (usize, usize) {
    let mut index = 0;
    while index + 1 < children.len() && at >= children[index].len {
        at -= children[index].len;
        index += 1;
    }
    (index, at)
}

impl<T: Item> Node<T> {
    fn new(content: Content<T>) -> Arc<Self> {
        let len = match &content {
            Leaf(items) => items.len(),
            Branch(children) => children.iter().map(|child| child.len).sum(),
        };
        Arc::new(Node { len, content, summary: OnceLock::new(), keeps: OnceLock::new() })
    }

    /// There must be an item.
    pub fn build(items: Vec<T>) -> Arc<Self> {
        let mut level: Vec<_> = rows(items, LEAF).map(|row| Node::new(Leaf(row))).collect();
        while level.len() > 1 {
            level = rows(level, FAN).map(|row| Node::new(Branch(row))).collect();
        }
        level.swap_remove(0)
    }

    fn edit(node: &mut Arc<Self>) -> &mut Self {
        let node = Arc::make_mut(node);
        (node.summary, node.keeps) = (OnceLock::new(), OnceLock::new());
        node
    }

    /// How many items or children it has, and may have.
    fn width(&self) -> (usize, usize) {
        match &self.content {
            Leaf(items) => (items.len(), LEAF),
            Branch(children) => (children.len(), FAN),
        }
    }

    /// About the items and children that a change copies.
    pub fn path_width(&self) -> usize {
        match &self.content {
            Leaf(_) => LEAF,
            Branch(children) => children.len() + children[children.len() / 2].path_width(),
        }
    }

    /// The items from `at` to the end of their leaf.
    pub fn run(&self, at: usize) -> &[T] {
        match &self.content {
            Leaf(items) => &items[at..],
            Branch(children) => {
                let (index, at) = locate(children, at);
                children[index].run(at)
            }
        }
    }

    fn first(&self) -> &T {
        match &self.content {
            Leaf(items) => &items[0],
            Branch(children) => children[0].first(),
        }
    }

    /// Like [`slice::binary_search_by`], and gives the item too.
    pub fn search(&self, order: &impl Fn(&T) -> Ordering) -> Result<(usize, &T), usize> {
        match &self.content {
            Leaf(items) => items.binary_search_by(order).map(|at| (at, &items[at])),
            Branch(children) => {
                let index = children[1..].partition_point(|child| order(child.first()).is_le());
                let before: usize = children[..index].iter().map(|child| child.len).sum();
                children[index].search(order).map(|(at, item)| (before + at, item)).map_err(|at| before + at)
            }
        }
    }

    pub fn get_mut(node: &mut Arc<Self>, at: usize) -> &mut T {
        match &mut Node::edit(node).content {
            Leaf(items) => &mut items[at],
            Branch(children) => {
                let (index, at) = locate(children, at);
                Node::get_mut(&mut children[index], at)
            }
        }
    }

    pub fn insert(root: &mut Arc<Self>, at: usize, item: T) {
        if let Some(sibling) = Node::edit(root).insert_below(at, item) {
            *root = Node::new(Branch(vec![root.clone(), sibling]));
        }
    }

    /// Gives the node that has to follow this one, if it ran over.
    fn insert_below(&mut self, at: usize, item: T) -> Option<Arc<Self>> {
        self.len += 1;
        match &mut self.content {
            Leaf(items) => insert_exact(items, at, item),
            Branch(children) => {
                let (index, at) = locate(children, at);
                let sibling = Node::edit(&mut children[index]).insert_below(at, item)?;
                insert_exact(children, index + 1, sibling);
            }
        }
        self.split()
    }

    /// Gives up its second half if it is too wide.
    fn split(&mut self) -> Option<Arc<Self>> {
        fn halve<T>(row: &mut Vec<T>) -> Vec<T> {
            let half = row.split_off(row.len() / 2);
            row.shrink_to_fit();
            half
        }
        let (width, most) = self.width();
        (width > most).then(|| {
            let sibling = Node::new(match &mut self.content {
                Leaf(items) => Leaf(halve(items)),
                Branch(children) => Branch(halve(children)),
            });
            self.len -= sibling.len;
            sibling
        })
    }

    /// An item must be left.
    pub fn remove(root: &mut Arc<Self>, range: Range<usize>) {
        Node::edit(root).remove_below(range);
        while let Branch(children) = &root.content
            && let [only] = &children[..]
        {
            *root = only.clone();
        }
    }

    fn remove_below(&mut self, range: Range<usize>) {
        self.len -= range.len();
        let children = match &mut self.content {
            Leaf(items) => return drop(items.drain(range)),
            Branch(children) => children,
        };
        let mut start = 0;
        children.retain_mut(|child| {
            let end = start + child.len;
            let own = range.start.clamp(start, end) - start..range.end.clamp(start, end) - start;
            start = end;
            let stays = own.len() < child.len;
            if stays && !own.is_empty() {
                Node::edit(child).remove_below(own);
            }
            stays
        });
        Node::mend(children);
    }

    /// Joins each child that is less than a quarter full with a neighbour.
    fn mend(children: &mut Vec<Arc<Self>>) {
        let is_thin = |child: &Arc<Self>| matches!(child.width(), (width, most) if 4 * width < most);
        while children.len() > 1
            && let Some(thin) = children.iter().position(is_thin)
        {
            let index = thin.saturating_sub(1);
            let right = Arc::unwrap_or_clone(children.remove(index + 1));
            let left = Node::edit(&mut children[index]);
            left.len += right.len;
            match (&mut left.content, right.content) {
                (Leaf(items), Leaf(more)) => items.extend(more),
                (Branch(own), Branch(more)) => {
                    own.extend(more);
                    Node::mend(own);
                }
                _ => unreachable!("all leaves are equally deep"),
            }
            if let Some(sibling) = left.split() {
                children.insert(index + 1, sibling);
            }
        }
    }

    /// Whether `test` holds for all items. `rule` stands for the test: equal rules must mean equal tests.
    pub fn all<R>(&self, rule: &R, test: &impl Fn(&T) -> bool) -> bool
    where
        R: Any + Clone + PartialEq + Send + Sync,
    {
        if self.keeps.get().is_some_and(|known| known.downcast_ref() == Some(rule)) {
            return true;
        }
        let holds = match &self.content {
            Leaf(items) => items.iter().all(test),
            Branch(children) => children.iter().all(|child| child.all(rule, test)),
        };
        if holds {
            self.keeps.get_or_init(|| Box::new(rule.clone()));
        }
        holds
    }

    /// The lexicographic order. A node that both have at one position is skipped.
    pub fn compare(&self, other: &Self) -> Ordering {
        let (mut left, mut right) = (Cursor::new(self), Cursor::new(other));
        loop {
            let common = left.items.len().min(right.items.len());
            match left.items[..common].cmp(&right.items[..common]) {
                Ordering::Equal => {
                    (left.items, right.items) = (&left.items[common..], &right.items[common..])
                }
                unequal => return unequal,
            }
            if left.is_done() || right.is_done() {
                return self.len.cmp(&other.len);
            }
            match (left.next_node(), right.next_node()) {
                (Some(a), Some(b)) if std::ptr::eq(a, b) => drop((left.nodes.pop(), right.nodes.pop())),
                (Some(a), Some(b)) if a.len < b.len => right.open(),
                (Some(_), _) => left.open(),
                (None, _) => right.open(),
            }
        }
    }
}

/// What is left of a walk: some items, and then some nodes, the last first.
struct Cursor<'a, T> {
    items: &'a [T],
    nodes: SmallVec<[&'a Node<T>; 4 * FAN]>,
}

impl<'a, T> Cursor<'a, T> {
    fn new(root: &'a Node<T>) -> Self {
        Cursor { items: &[], nodes: smallvec![root] }
    }

    fn is_done(&self) -> bool {
        self.items.is_empty() && self.nodes.is_empty()
    }

    fn next_node(&self) -> Option<&'a Node<T>> {
        self.nodes.last().copied().filter(|_| self.items.is_empty())
    }

    fn open(&mut self) {
        match self.nodes.pop().map(|node| &node.content) {
            Some(Leaf(items)) => self.items = items,
            Some(Branch(children)) => self.nodes.extend(children.iter().rev().map(|child| &**child)),
            None => {}
        }
    }
}
