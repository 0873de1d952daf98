//! Values that travel inside JSON strings: `string(n)`, `base64(key)`.

use serde_json::Value as Json;

use crate::hole::Format;
use crate::notation;
use crate::types::Type;
use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    String,
    Base64,
    Base64Url,
    Hex,
}

impl Encoding {
    pub const NAMES: [(&str, Encoding); 4] = [
        ("string", Encoding::String),
        ("base64", Encoding::Base64),
        ("base64url", Encoding::Base64Url),
        ("hex", Encoding::Hex),
    ];

    /// Whether it can hold each single value in `ty`.
    pub fn takes(self, ty: &Type) -> bool {
        match ty {
            Type::Optional(inner) | Type::List(inner) | Type::Set(inner) | Type::Map(_, inner) => {
                self.takes(inner)
            }
            Type::Record(_) | Type::Union(_) => false,
            Type::Bytes => self != Encoding::String,
            _ => true,
        }
    }

    /// As in "an int in a string".
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Encoding::String => "a string",
            Encoding::Base64 => "base64",
            Encoding::Base64Url => "base64url",
            Encoding::Hex => "hex",
        }
    }

    fn format(self) -> Format {
        match self {
            Encoding::String => Format::Text,
            Encoding::Hex => Format::Hex { is_upper: false },
            _ => Format::Base64 { is_for_url: self == Encoding::Base64Url },
        }
    }

    /// The items of a collection are encoded one by one, and `none` stays `null`.
    pub fn write(self, value: &Value) -> Json {
        match value {
            Value::Null => Json::Null,
            Value::List(items) | Value::Set(items) => items.iter().map(|own| self.write(own)).collect(),
            Value::Map(map) => {
                map.iter().map(|(key, own)| (notation::to_key(key), self.write(own))).collect()
            }
            single => String::from_utf8_lossy(&self.format().write(single)).into(),
        }
    }

    /// A single value that is not optional.
    pub(crate) fn read(self, text: &str, ty: &Type) -> Option<Value> {
        let text = if self == Encoding::Base64Url { text.trim_end_matches('=') } else { text };
        self.format().read(text.as_bytes(), ty)
    }
}
