//! Simpler values of the same type.

use sparring_model::{Type, Value};

/// How far `value` is from the simplest. Every value that [`simpler`] gives has less.
pub fn weight(value: &Value) -> u128 {
    match value {
        Value::Bool(value) => (*value).into(),
        Value::Int(n) => 2 * u128::from(n.unsigned_abs()) + u128::from(*n < 0),
        Value::Big(_) => value.as_int().map_or(u64::MAX.into(), |n| 2 * n.unsigned_abs()),
        Value::Null => 0,
        Value::Float(x) => x.0.abs().to_bits().into(),
        Value::Tagged(own) => u128::from(own.tag.index) + own.values().iter().map(weight).sum::<u128>(),
        Value::Enum(variant) => variant.index.into(),
        Value::Str(text) => text.chars().map(|c| 2 + u128::from(c != 'a')).sum(),
        Value::List(items) | Value::Set(items) => items.iter().map(|item| 1 + weight(item)).sum(),
        Value::Map(entries) => entries.iter().map(|(key, value)| 1 + weight(key) + weight(value)).sum(),
        Value::Record(fields) => fields.iter().map(|(_, value)| weight(value)).sum(),
    }
}

/// The boldest first.
pub fn simpler(value: &Value, ty: &Type) -> Vec<Value> {
    let mut candidates: Vec<Value> = match (value, ty) {
        (Value::Bool(_), _) => vec![Value::Bool(false)],
        (Value::Int(n), Type::Int(low, high)) => {
            let least = 0.clamp(*low, *high) as i64;
            let gaps =
                std::iter::successors(Some((i128::from(*n) - i128::from(least)) / 2), |gap| Some(gap / 2))
                    .take_while(|gap| *gap != 0);
            let small = [least, least.saturating_add(1), n.saturating_neg()];
            small.into_iter().chain(gaps.map(|gap| (i128::from(*n) - gap) as i64)).map(Value::Int).collect()
        }
        (Value::Enum(_), Type::Enum(enumeration)) => enumeration.variants.iter().take(8).cloned().collect(),
        (Value::Str(text), _) => {
            let chars: Vec<char> = text.chars().collect();
            let plain = |at: usize| {
                chars.iter().enumerate().map(|(i, c)| if i == at { 'a' } else { *c }).collect::<Vec<char>>()
            };
            let edits = shorter(&chars)
                .into_iter()
                .chain([vec!['a'; chars.len()]])
                .chain((0..chars.len().min(16)).map(plain));
            // An empty string may mean something else on an unquoted wire.
            let texts = [vec!['a']].into_iter().chain(edits).filter(|chars| !chars.is_empty());
            texts.map(|chars| Value::str(&String::from_iter(chars))).collect()
        }
        (Value::List(items), Type::List(item)) => {
            edits(&items.to_vec(), |each| simpler(each, item)).into_iter().map(Value::list).collect()
        }
        (Value::Set(items), Type::Set(item)) => {
            edits(&items.to_vec(), |each| simpler(each, item)).into_iter().map(Value::set).collect()
        }
        (Value::Map(entries), Type::Map(key, value)) => {
            let entry = |(k, v): &(Value, Value)| {
                let keys = simpler(k, key).into_iter().map(|k| (k, v.clone()));
                keys.chain(simpler(v, value).into_iter().map(|v| (k.clone(), v))).collect()
            };
            let entries: Vec<_> = entries.iter().map(|(k, v)| (k.clone(), v.clone())).collect();
            edits(&entries, entry).into_iter().map(Value::map).collect()
        }
        (Value::Record(fields), Type::Record(record)) => {
            let with = |at: usize, new: Value| {
                record.build(
                    fields
                        .iter()
                        .enumerate()
                        .map(|(i, (_, old))| if i == at { new.clone() } else { old.clone() }),
                )
            };
            let each = |at: usize| {
                simpler(&fields[at].1, &record.fields[at].1).into_iter().map(move |new| with(at, new))
            };
            (0..fields.len()).flat_map(each).collect()
        }
        _ => Vec::new(),
    };
    let mut seen = std::collections::HashSet::new();
    candidates.retain(|candidate| {
        weight(candidate) < weight(value) && ty.contains(candidate) && seen.insert(candidate.clone())
    });
    candidates
}

/// Nothing, each half, and each of the first items left out.
fn shorter<T: Clone>(items: &[T]) -> Vec<Vec<T>> {
    let (front, back) = items.split_at(items.len() / 2);
    let without = (0..items.len().min(16)).map(|at| [&items[..at], &items[at + 1..]].concat());
    [Vec::new(), front.to_vec(), back.to_vec()].into_iter().chain(without).collect()
}

fn edits<T: Clone>(items: &[T], simpler: impl Fn(&T) -> Vec<T>) -> Vec<Vec<T>> {
    let replaced = |at: usize| {
        simpler(&items[at]).into_iter().map(move |new| [&items[..at], &[new], &items[at + 1..]].concat())
    };
    shorter(items).into_iter().chain((0..items.len().min(16)).flat_map(replaced)).collect()
}
