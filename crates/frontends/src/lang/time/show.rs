//! Times and durations for people.

use std::sync::Arc;

use sparring_model::types::Type;
use sparring_model::value::moment::spelled;
use sparring_model::value::{Moment, Value, Variant};

use super::zone::Zone;

/// `value` with what `map` gives for each time and duration in it.
pub fn map_temporal(value: &Value, ty: &Type, map: &mut impl FnMut(&Value, &Type) -> Value) -> Value {
    let types: Vec<&Type> = match (ty.required(), value) {
        (Type::Temporal(_), Value::Int(_) | Value::Big(_) | Value::Moment(_)) => {
            return map(value, ty.required());
        }
        (Type::List(item) | Type::Set(item), _) => vec![item],
        (Type::Map(key, entry), _) => vec![key, entry],
        (Type::Record(record), _) => record.fields.iter().map(|(_, ty)| ty).collect(),
        (Type::Union(union), Value::Tagged(own)) => {
            union.case(own.tag.index as usize).into_iter().flat_map(|case| &case.types).collect()
        }
        _ => return value.clone(),
    };
    value.with_parts(
        value
            .parts()
            .iter()
            .zip(types.iter().cycle())
            .map(|(part, ty)| map_temporal(part, ty, map))
            .collect(),
    )
}

/// As a value is written, but with units, and with the range that `zone` gives an uncertain time.
pub fn shown(value: &Value, ty: &Type, zone: Option<&Zone>) -> String {
    if !ty.any(&mut |part| matches!(part, Type::Temporal(_))) {
        return value.to_string();
    }
    let mut word = |own: &Value, _: &Type| {
        let range = Moment::of(own).map(|time| zone.map_or([time.offset; 2], |zone| zone.range(time)));
        let name = match range {
            Some([least, greatest]) if spelled(least) == spelled(greatest) => spelled(least),
            Some([least, greatest]) if greatest >= 1 << 58 => format!("{} or later", spelled(least)),
            Some([least, greatest]) => format!("{} to {}", spelled(least), spelled(greatest)),
            None => own.to_string(),
        };
        Value::Enum(Arc::new(Variant { index: 0, name }))
    };
    map_temporal(value, ty, &mut word).to_string()
}
