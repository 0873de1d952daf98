//! Finds the simplest value of a type that passes a test, starting from one that does.

mod bytes;
mod numbers;
pub mod search;
mod strings;
#[cfg(test)]
mod tests;

use sparring_model::{Type, Value};

use self::search::{fewest, plainest};

/// Of an enum, so many variants are tried; of a collection, so many items are simplified one by one.
const VARIANTS: usize = 12;
const ITEMS: usize = 32;

pub type Test<'a, E> = &'a mut dyn FnMut(&Value) -> Result<bool, E>;

/// The simplest values of `ty` in their order, where it has that many. No string is empty.
pub fn nth(ty: &Type, n: usize) -> Option<Value> {
    match ty {
        Type::Str => Some(Value::str(&strings::nth(n))),
        Type::Bytes => Some(Value::bytes(strings::nth(n).as_bytes())),
        Type::Int(low, high) => {
            Some(Value::int(0.clamp(*low, *high) + n as i128)).filter(|own| ty.contains(own))
        }
        Type::Float => Some(Value::float(n as f64)),
        _ => {
            let mut filled = |part: &Value| match part {
                Value::Str(_) => nth(&Type::Str, 0),
                Value::Bytes(_) => nth(&Type::Bytes, 0),
                _ => None,
            };
            ty.simplest().filter(|_| n == 0).map(|own| own.replace(&mut filled))
        }
    }
}

/// The parts of `value`, each with its type.
pub fn typed_parts<'t>(value: &Value, ty: &'t Type) -> Vec<(Value, &'t Type)> {
    let types: Vec<&Type> = match (value, ty.required()) {
        (_, Type::List(item) | Type::Set(item)) => vec![item],
        (_, Type::Map(key, value)) => vec![key, value],
        (_, Type::Record(record)) => record.fields.iter().map(|(_, field)| field).collect(),
        (Value::Tagged(own), Type::Union(union)) => {
            union.case(own.tag.index as usize).iter().flat_map(|case| &case.types).collect()
        }
        _ => Vec::new(),
    };
    value.parts().into_iter().zip(types.into_iter().cycle()).collect()
}

/// Each value that `test` has passed is simpler than the last, and the last is given.
pub fn simplest<E>(value: &Value, ty: &Type, test: Test<E>) -> Result<Value, E> {
    if let Type::Optional(inner) = ty {
        let is_needless = *value == Value::Null || test(&Value::Null)?;
        return if is_needless { Ok(Value::Null) } else { simplest(value, inner, test) };
    }
    let whole = match (value, ty) {
        (Value::Bool(true), _) => first_of([Value::Bool(false)], value, test)?,
        (Value::Str(text), _) => Value::str(&strings::string(text, |own| test(&Value::str(own)))?),
        (Value::Bytes(own), _) => Value::bytes(&bytes::bytes(own, |own| test(&Value::bytes(own)))?),
        (Value::Float(x), _) => Value::float(numbers::float(x.0, |own| test(&Value::float(own)))?),
        (_, Type::Int(low, high)) => {
            Value::int(numbers::int(value.as_int().unwrap_or(0), (*low, *high), |own| {
                test(&Value::int(own))
            })?)
        }
        (Value::Enum(variant), Type::Enum(enumeration)) => {
            let earlier = enumeration.variants.iter().take(VARIANTS.min(variant.index as usize));
            first_of(earlier.cloned(), value, test)?
        }
        (Value::Tagged(_), _) => variant(value, ty, test)?,
        (Value::List(_) | Value::Set(_) | Value::Map(_), _) => collection(value, ty, test)?,
        _ => value.clone(),
    };
    let (mut parts, types): (Vec<Value>, Vec<&Type>) = typed_parts(&whole, ty).into_iter().unzip();
    let is_done = |at: usize, part: &Value| {
        nth(types[at], 0).as_ref() == Some(part) || types.len() > ITEMS && is_short(part)
    };
    let open = (0..parts.len()).filter(|at| !is_done(*at, &parts[*at])).take(ITEMS).collect::<Vec<usize>>();
    for at in open {
        let mut test = |new: &Value| {
            test(&whole.with_parts([&parts[..at], std::slice::from_ref(new), &parts[at + 1..]].concat()))
        };
        parts[at] = simplest(&parts[at], types[at], &mut test)?;
    }
    Ok(whole.with_parts(parts))
}

/// Among many values, one this short is not worth a search of its own.
pub fn is_short(value: &Value) -> bool {
    if let Value::Bytes(bytes) = value { bytes.len() <= 3 } else { value.to_string().len() <= 5 }
}

fn first_of<E>(
    candidates: impl IntoIterator<Item = Value>,
    value: &Value,
    test: Test<E>,
) -> Result<Value, E> {
    for candidate in candidates {
        if test(&candidate)? {
            return Ok(candidate);
        }
    }
    Ok(value.clone())
}

/// How many values lie in `value`, itself included.
fn nodes(value: &Value) -> usize {
    1 + value.parts().iter().map(nodes).sum::<usize>()
}

/// The outermost values of the type `wanted` inside `value`.
fn nested(value: &Value, ty: &Type, wanted: &Type) -> Vec<Value> {
    let within = |(part, ty): (Value, &Type)| match ty.required() == wanted {
        true => Vec::from_iter((part != Value::Null).then_some(part)),
        false => nested(&part, ty, wanted),
    };
    typed_parts(value, ty).into_iter().flat_map(within).collect()
}

/// A smaller or an earlier variant, or else a value of the same enum that it holds.
fn variant<E>(value: &Value, ty: &Type, test: Test<E>) -> Result<Value, E> {
    let (Value::Tagged(own), Type::Union(union)) = (value, ty) else { return Ok(value.clone()) };
    let parts = typed_parts(value, ty);
    let cases = union.cases().take(VARIANTS).filter_map(|case| {
        // What it carries stays where the type allows, since the fault may lie there.
        let kept =
            |ty: &Type| parts.iter().find(|own| own.1 == ty).map(|own| own.0.clone()).or_else(|| nth(ty, 0));
        let built = case.build(case.types.iter().map(kept).collect::<Option<Vec<_>>>()?);
        ((nodes(&built), case.tag.index) < (nodes(value), own.tag.index)).then_some(built)
    });
    let found = first_of(
        cases.chain(nested(value, ty, ty).into_iter().take(ITEMS)).collect::<Vec<_>>(),
        value,
        test,
    )?;
    if found == *value { Ok(found) } else { variant(&found, ty, test) }
}

/// Fewer items, and as many of the rest as may be the simplest, or the simplest that differ.
fn collection<E>(value: &Value, ty: &Type, test: Test<E>) -> Result<Value, E> {
    let types: Vec<&Type> = match ty {
        Type::Map(key, value) => vec![key, value],
        Type::List(item) | Type::Set(item) => vec![item],
        _ => return Ok(value.clone()),
    };
    let mut entries: Vec<Vec<Value>> = value.parts().chunks(types.len()).map(<[Value]>::to_vec).collect();
    let mut test = |entries: &[Vec<Value>]| test(&value.with_parts(entries.concat()));
    // The items of a set and the keys of a map must differ.
    let unique = usize::from(!matches!(ty, Type::List(_)));
    let plain = |entry: &Vec<Value>| {
        let part =
            |(at, own): (usize, &Value)| nth(types[at], 0).filter(|_| at >= unique).unwrap_or(own.clone());
        vec![entry.iter().enumerate().map(part).collect()]
    };
    if entries.len() > ITEMS {
        plainest(&mut entries, plain, 1, &mut test)?;
    }
    fewest(&mut entries, &mut test)?;
    plainest(&mut entries, plain, 2 * ITEMS, &mut test)?;
    let numbered = |(n, entry): (usize, &Vec<Value>)| Some([&[nth(types[0], n)?], &entry[1..]].concat());
    let length = |entries: &[Vec<Value>]| entries.iter().map(|own| own[0].to_string().len()).sum::<usize>();
    if let Some(numbered) = entries.iter().enumerate().map(numbered).collect::<Option<Vec<_>>>()
        && length(&numbered) < length(&entries)
        && test(&numbered)?
    {
        entries = numbered;
    }
    Ok(value.with_parts(entries.concat()))
}
