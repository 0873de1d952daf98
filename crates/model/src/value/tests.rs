//! Compares the persistent collections with plain vectors and maps.

use std::collections::{BTreeMap, HashSet};
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicUsize, Ordering};

use rand::{Rng, SeedableRng};
use rustc_hash::FxBuildHasher;

use super::sequence::Form;
use super::tree::{Content, LEAF, Node};
use super::*;
use crate::state::Frame;
use crate::{Random, State, Type};

fn ints(range: std::ops::Range<i64>) -> Vec<Value> {
    range.map(Value::Int).collect()
}

fn hash(value: &impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

/// The height and the number of leaves of a tree, which must be well formed.
fn shape(node: &Node<Value>) -> (usize, usize) {
    match &node.content {
        Content::Leaf(items) => {
            assert!((1..=LEAF).contains(&items.len()) && items.len() == node.len);
            (1, 1)
        }
        Content::Branch(children) => {
            let below: Vec<_> = children.iter().map(|child| shape(child)).collect();
            assert!(below.iter().all(|(height, _)| *height == below[0].0));
            assert_eq!(children.iter().map(|child| child.len).sum::<usize>(), node.len);
            (below[0].0 + 1, below.iter().map(|(_, leaves)| leaves).sum())
        }
    }
}

#[test]
fn a_sequence_agrees_with_a_vector_and_leaves_its_copies_alone() {
    let mut random = Random::seed_from_u64(1);
    let digits = Type::List(Type::Int(0, 9).into());
    for length in [0, 50, 70, 500, 530, 9_000] {
        let mut plain = vec![Value::Int(0); length];
        let mut items = Sequence::from(plain.clone());
        let mut earlier = vec![(items.clone(), plain.clone())];
        for round in 0..if length < 1_000 { 1_500 } else { 300 } {
            let item = Value::Int(if random.random_bool(0.002) { 10 } else { random.random_range(0..10) });
            let at = [0, plain.len(), random.random_range(0..=plain.len())][random.random_range(0..3)];
            let reach = if random.random_bool(0.03) { plain.len() / 3 } else { 2 };
            let end = plain.len().min(at + random.random_range(0..=reach));
            match random.random_range(0..8) {
                0..=2 => (plain.insert(at, item.clone()), items.insert(at, item)).1,
                3 if at < end => (plain[at], items[at]) = (item.clone(), item),
                4 => {
                    let more = vec![item; random.random_range(0..=reach.max(3))];
                    items = items.take(at).concat(&more.clone().into()).concat(&items.skip(at));
                    plain.splice(at..at, more);
                }
                _ => (drop(plain.drain(at..end)), items.remove(at..end)).1,
            }
            let rebuilt = Sequence::from(plain.clone());
            assert_eq!((items.to_vec(), items.get(at)), (plain.clone(), plain.get(at)));
            assert!(items == rebuilt && hash(&items) == hash(&rebuilt) && items.cmp(&rebuilt).is_eq());
            let outside = plain.iter().position(|each| *each == Value::Int(10));
            assert_eq!(items.position(&Value::Int(10)), outside);
            assert_eq!(digits.contains(&Value::List(items.clone())), outside.is_none());
            assert_eq!(Value::List(items.clone()).bulk(), size_of_val(&plain[..]));
            if let Form::Many(root) = &items.0 {
                assert!(plain.len() > FEW && shape(root).1 <= plain.len() / (LEAF / 4) + 1);
            }
            for (old, old_plain) in earlier.iter().rev().take(2) {
                assert_eq!((items.cmp(old), items == *old), (plain.cmp(old_plain), plain == *old_plain));
            }
            if round % 7 == 0 {
                earlier.push((items.clone(), plain.clone()));
            }
        }
        assert!(earlier.iter().all(|(old, plain)| old.iter().eq(plain)));
    }
}

#[test]
fn a_map_agrees_with_a_sorted_map() {
    let mut random = Random::seed_from_u64(2);
    for keys in [8, 130, 3_000] {
        let (mut map, mut plain) = (Map::default(), BTreeMap::new());
        // It grows, and then shrinks to nearly nothing.
        for round in 0..12_000 {
            let (key, value) = (Value::Int(random.random_range(0..keys)), Value::str(&"x".repeat(round % 5)));
            if random.random_bool(if round < 3_000 { 0.9 } else { 0.01 }) {
                map.insert(key.clone(), value.clone());
                plain.insert(key, value);
            } else {
                map.remove(&key);
                plain.remove(&key);
            }
            let key = Value::Int(random.random_range(-1..=keys));
            assert_eq!((map.len(), map.get(&key)), (plain.len(), plain.get(&key)));
            if round % 40 == 0 {
                let rebuilt: Map = plain.clone().into_iter().collect();
                assert!(map.iter().eq(&plain) && map == rebuilt && hash(&map) == hash(&rebuilt));
                assert_eq!(map.search(&key).unwrap_or_else(|at| at), plain.range(..&key).count());
                let bulk = plain.values().map(|text| 2 * size_of::<Value>() + text.bulk());
                assert_eq!(Value::Map(rebuilt).bulk(), bulk.sum::<usize>());
            }
        }
    }
}

#[test]
fn the_hash_tells_apart_where_items_stand() {
    let with_ones = |a: usize, b: usize| {
        hash(&Value::list((0..200).map(|at| Value::Int((at == a || at == b).into())).collect()))
    };
    let hashes: HashSet<u64> = (0..200).flat_map(|a| (0..a).map(move |b| with_ones(a, b))).collect();
    assert_eq!(hashes.len(), 200 * 199 / 2);
}

#[test]
fn a_rule_is_tested_again_only_where_items_have_changed() {
    let (mut items, tests) = (Sequence::from(ints(0..10_000)), AtomicUsize::new(0));
    let below = |items: &Sequence<Value>, most: i64| {
        tests.store(0, Ordering::Relaxed);
        let holds =
            items.all(&most, |item| (tests.fetch_add(1, Ordering::Relaxed), *item < Value::Int(most)).1);
        (holds, tests.load(Ordering::Relaxed))
    };
    assert_eq!(below(&items, 10_000), (true, 10_000));
    items[5_000] = Value::Int(0);
    assert!(matches!(below(&items, 10_000), (true, 1..=LEAF)));
    assert!(!below(&items, 9_999).0);
    items[5_000] = Value::Int(10_000);
    assert!(!below(&items, 10_000).0);
}

#[test]
fn a_step_weighs_what_it_has_built() {
    let holder = |items: &Sequence<Value>| {
        vec![Value::Record(Arc::new(vec![("items".into(), Value::List(items.clone()))]))]
    };
    let mut items = Sequence::from(ints(0..10_000));
    let before = State { variables: Frame::new(holder(&items)), ..State::default() };
    items[5_000] = Value::Int(0);
    let changed = holder(&items);
    let rebuilt = holder(&items.to_vec().into());
    drop(items);
    let bytes = |row: &[Value]| fresh_bytes(row, before.variables.values());
    assert!(bytes(&changed) < 3_000 && bytes(&rebuilt) > 240_000);
    let [changed, rebuilt] = [changed, rebuilt].map(|row| Frame::after(row, &before));
    assert!(changed.weight() < 600 && rebuilt.weight() > 30_000);
    assert!(changed == rebuilt && changed.cmp(&rebuilt).is_eq() && hash(&changed) == hash(&rebuilt));
}
