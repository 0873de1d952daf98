//! A part of a JSON body as a value of a given type.

use std::collections::BTreeMap;

use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::response::excerpt;
use crate::action::http::{Encoding, is_token};
use crate::notation::{self, Depth};
use crate::types::{Type, UnionType};
use crate::value::Value;

/// How much of a value is shown.
pub(super) const SHOWN: usize = 60;

pub(super) fn array(json: &RawValue) -> Option<Vec<&RawValue>> {
    serde_json::from_str(json.get()).ok()
}

pub(super) fn object(json: &RawValue) -> Option<BTreeMap<String, &RawValue>> {
    serde_json::from_str(json.get()).ok()
}

/// With 1.0 as 1.
pub(super) fn scalar(json: &RawValue) -> Option<Json> {
    let json: Json =
        serde_json::from_str(Some(json.get()).filter(|text| !text.starts_with(['[', '{']))?).ok()?;
    let whole = json.as_f64().filter(|x| json.is_f64() && x.fract() == 0.0 && x.abs() < 2f64.powi(53));
    Some(whole.map_or(json, |x| (x as i64).into()))
}

/// How a path goes on to the field `key`.
pub(super) fn step(key: &str) -> String {
    let shown = excerpt(key.as_bytes(), SHOWN);
    if is_token(key) && !key.contains('.') { format!(".{shown}") } else { format!("[\"{shown}\"]") }
}

pub(super) fn is_not(json: &RawValue, wanted: &str) -> String {
    format!(" is {}, not {wanted}", excerpt(json.get().as_bytes(), SHOWN))
}

/// Fields that a record lacks are ignored. An error gives the rest of the path, then the difference there.
pub(super) fn value(
    json: &RawValue,
    ty: &Type,
    encoding: Option<Encoding>,
    depth: Depth,
) -> Result<Value, String> {
    let depth = depth.inside(ty)?;
    let other = || {
        let encoding = encoding.or((*ty == Type::Bytes).then_some(Encoding::Base64));
        let inside = encoding.filter(|_| ty.nesting() == 0).map(|own| format!(" in {}", own.noun()));
        is_not(json, &format!("a value of type `{ty}`{}", inside.unwrap_or_default()))
    };
    match ty {
        Type::Optional(_) if json.get() == "null" => Ok(Value::Null),
        Type::Optional(inner) => value(json, inner, encoding, depth),
        Type::List(own) | Type::Set(own) => {
            let items = items(array(json).ok_or_else(other)?, std::iter::repeat(&**own), encoding, depth)?;
            Ok(if matches!(ty, Type::Set(_)) { Value::set(items) } else { Value::list(items) })
        }
        Type::Map(keys, values) => {
            let entry = |(key, json): (&String, &&RawValue)| {
                let no_key = |_| format!("{} has no key of type `{keys}`", step(key));
                Ok((
                    notation::key_at(key, keys, depth).map_err(no_key)?,
                    value(json, values, encoding, depth).map_err(|difference| step(key) + &difference)?,
                ))
            };
            object(json).ok_or_else(other)?.iter().map(entry).collect::<Result<_, _>>().map(Value::map)
        }
        Type::Record(record) => {
            let entries = object(json).ok_or_else(other)?;
            let fields = record.fields.iter().map(|(name, ty)| field(name, entries.get(&**name), ty, depth));
            Ok(record.build(fields.collect::<Result<Vec<_>, _>>()?))
        }
        Type::Union(union) if json.get().starts_with('{') => variant(json, union, depth).ok_or_else(other)?,
        _ => {
            let read = |json: Json| match encoding {
                Some(encoding) => encoding.read(json.as_str()?, ty),
                None => notation::from_json(&json, ty).ok(),
            };
            scalar(json).and_then(read).ok_or_else(other)
        }
    }
}

fn field(key: &str, json: Option<&&RawValue>, ty: &Type, depth: Depth) -> Result<Value, String> {
    let found = match (json, ty) {
        (Some(json), _) => value(json, ty, None, depth),
        (None, Type::Optional(_)) => Ok(Value::Null),
        (None, _) => Err(" is missing".to_owned()),
    };
    found.map_err(|difference| step(key) + &difference)
}

fn items<'t>(
    all: Vec<&RawValue>,
    types: impl Iterator<Item = &'t Type>,
    encoding: Option<Encoding>,
    depth: Depth,
) -> Result<Vec<Value>, String> {
    let each = |(at, (json, ty))| {
        value(json, ty, encoding, depth).map_err(|difference| format!("[{at}]{difference}"))
    };
    all.into_iter().zip(types).enumerate().map(each).collect()
}

/// `None` unless `json` has the outline of a variant with values.
fn variant(json: &RawValue, union: &UnionType, depth: Depth) -> Option<Result<Value, String>> {
    let (name, content) = object(json).filter(|entries| entries.len() == 1)?.pop_first()?;
    let case = union.named(&name)?;
    let values = match (&case.types[..], &case.tag.fields[..]) {
        ([], _) => return None,
        ([only], []) => value(content, only, None, depth).map(|own| vec![own]),
        (types, []) => {
            items(array(content).filter(|all| all.len() == types.len())?, types.iter(), None, depth)
        }
        (types, names) => {
            let entries = object(content)?;
            names.iter().zip(types).map(|(name, ty)| field(name, entries.get(&**name), ty, depth)).collect()
        }
    };
    Some(values.map(|values| case.build(values)).map_err(|difference| step(&name) + &difference))
}
