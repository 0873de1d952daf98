//! Takes a value of any type apart, and puts it together again.

use std::sync::Arc;

use super::Value;

impl Value {
    /// The values directly inside. Those of a map are its keys and values in turn.
    pub fn parts(&self) -> Vec<Value> {
        match self {
            Value::List(items) | Value::Set(items) => items.to_vec(),
            Value::Map(map) => map.entries().iter().flatten().cloned().collect(),
            Value::Record(fields) => fields.iter().map(|(_, value)| value.clone()).collect(),
            Value::Tagged(own) => own.values().to_vec(),
            _ => Vec::new(),
        }
    }

    /// The inverse of [`Value::parts`].
    pub fn with_parts(&self, parts: Vec<Value>) -> Value {
        match self {
            Value::List(_) => Value::list(parts),
            Value::Set(_) => Value::set(parts),
            Value::Map(_) => {
                Value::map(parts.chunks_exact(2).map(|own| (own[0].clone(), own[1].clone())).collect())
            }
            Value::Record(fields) => {
                Value::Record(Arc::new(fields.iter().map(|(name, _)| name.clone()).zip(parts).collect()))
            }
            Value::Tagged(own) => own.with(parts),
            scalar => scalar.clone(),
        }
    }

    /// With what `replacement` gives in place of this value, or else of those inside it.
    pub fn replace(&self, replacement: &mut impl FnMut(&Value) -> Option<Value>) -> Value {
        replacement(self).unwrap_or_else(|| {
            self.with_parts(self.parts().iter().map(|part| part.replace(replacement)).collect())
        })
    }
}
