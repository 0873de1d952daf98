//! The functions that search and join bytes, and that turn them into text and back.

use std::sync::Arc;

use memchr::memmem;
use sparring_model::abridge::abridge;
use sparring_model::diagnostic::count;
use sparring_model::types::Type;
use sparring_model::value::Value;

use super::builtins::{MAX_SIZE, Outcome, named, refused, too_large};

named!(
    /// What bytes share with lists of ints, such as `len` and `take`, is not among these.
    Bytewise {
        Contains "contains", StartsWith "starts_with", EndsWith "ends_with", IndexOf "index_of",
        ToBytes "to_bytes", ToStr "to_str", IsUtf8 "is_utf8", Join "join"
    }
);

impl Bytewise {
    /// The types of the further arguments and of the result, if it applies to `receiver`.
    pub fn signature(self, receiver: &Type) -> Option<(Vec<Type>, Type)> {
        use {Bytewise::*, Type::*};
        Some(match (self, receiver) {
            (Contains | StartsWith | EndsWith, Bytes) => (vec![Bytes], Bool),
            (IndexOf, Bytes) => (vec![Bytes], Type::INT.optional()),
            (ToBytes, Str | Bytes) => (vec![], Bytes),
            (ToBytes, List(item)) if Type::INT.accepts(item) => (vec![], Bytes),
            (Join, List(item) | Set(item)) if **item == Bytes => (vec![Bytes], Bytes),
            (ToStr, Bytes) => (vec![], Str),
            (IsUtf8, Bytes) => (vec![], Bool),
            _ => return None,
        })
    }

    pub fn apply(self, args: &[Value]) -> Outcome {
        use {Bytewise::*, Value::*};
        Ok(match (self, args) {
            (Contains, [Bytes(whole), Bytes(part)]) => Bool(memmem::find(whole, part).is_some()),
            (StartsWith, [Bytes(whole), Bytes(part)]) => Bool(whole.starts_with(part)),
            (EndsWith, [Bytes(whole), Bytes(part)]) => Bool(whole.ends_with(part)),
            (IndexOf, [Bytes(whole), Bytes(part)]) => {
                memmem::find(whole, part).map_or(Null, |at| Int(at as i64))
            }
            (ToBytes, [Str(text)]) => Value::bytes(text.as_bytes()),
            (ToBytes, [List(items)]) => Bytes(items.iter().map(byte).collect::<Outcome<_>>()?),
            (ToBytes, [same @ Bytes(_)]) => same.clone(),
            (ToStr, [value @ Bytes(bytes)]) => Value::str(str::from_utf8(bytes).map_err(|_| {
                format!("{} is not UTF-8; `is_utf8` tests for that", abridge(&value.to_string(), 60))
            })?),
            (Join, [items, Bytes(separator)]) => {
                let items = items.items();
                let parts =
                    Vec::from_iter(items.iter().map(|own| if let Bytes(own) = own { &own[..] } else { &[] }));
                let length = parts.iter().map(|own| own.len() + separator.len()).sum::<usize>();
                if length > MAX_SIZE + separator.len() {
                    return Err(too_large());
                }
                Value::bytes(&parts.join(&separator[..]))
            }
            (IsUtf8, [Bytes(bytes)]) => Bool(str::from_utf8(bytes).is_ok()),
            _ => return Err(refused(args)),
        })
    }
}

fn byte(value: &Value) -> Outcome<u8> {
    let byte = value.as_int().and_then(|n| u8::try_from(n).ok());
    byte.ok_or_else(|| format!("the value {value} is no byte: it is outside `{}`", Type::BYTE))
}

fn position(bytes: &[u8], at: &Value) -> Outcome<usize> {
    let inside = at.as_int().and_then(|at| usize::try_from(at).ok()).filter(|at| *at < bytes.len());
    inside.ok_or_else(|| format!("position {at} is outside {}", count(bytes.len(), "byte")))
}

/// `bytes[at]`.
pub fn get(bytes: &[u8], at: &Value) -> Outcome {
    Ok(Value::Int(bytes[position(bytes, at)?].into()))
}

/// `bytes[at] = new`. Shared bytes are copied first.
pub fn set(bytes: &mut Arc<[u8]>, at: &Value, new: &Value) -> Outcome<()> {
    let at = position(bytes, at)?;
    Arc::make_mut(bytes)[at] = byte(new)?;
    Ok(())
}
