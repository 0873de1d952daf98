//! The holes of a template: how they are written, and how each spells a value.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, percent_encode};

use crate::notation;
use crate::types::Type;
use crate::value::Value;

/// All but the unreserved characters of RFC 3986.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub const BRACES: &str = "write `{{` and `}}` for the braces themselves";

/// A cause, and perhaps a hint.
pub type Flaw = (String, Option<String>);

/// A part of a template, whose holes hold an `H`.
#[derive(Clone, Debug)]
pub enum Part<H> {
    Text(String),
    /// `{_}`.
    Skip,
    Hole(H, Format),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    /// Strings and bytes as they are, and any other value as in an event.
    Text,
    Json,
    /// That text, percent-encoded.
    Url,
    /// The same in the query of a URL, where `+` is read as a space.
    Query,
    /// The number of bytes in that text.
    Length,
    /// The number of items.
    Count,
    /// Two digits for each byte of that text, or for an int its own digits. Either case is read.
    Hex {
        is_upper: bool,
    },
    /// RFC 4648: with padding, or in the alphabet for URLs and without.
    Base64 {
        is_for_url: bool,
    },
}

/// How a hole sets its value apart from the text around it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setting {
    Json,
    Path,
    Query,
    /// In digits that stand for any byte.
    Coded,
    /// Plain text whose end is known before it is read.
    Framed,
    /// The same, but a zero or a line break follows it, at which the system may stop.
    Terminated,
    /// The same, but it is a part of a longer text, which the system may parse.
    Embedded,
    /// Plain text whose length follows it.
    Counted,
    /// Plain text that is a whole line, but not the first.
    OwnLine,
    /// Plain text that follows literal text, and is the only value on its line and the end of it.
    RestOfLine,
    Amid,
}

pub(crate) fn url_escaped(text: impl AsRef<[u8]>) -> String {
    percent_encode(text.as_ref(), ESCAPED).to_string()
}

/// Whether the query of a URL is open after `text`. `None` if it neither opens nor ends one.
fn ends_in_query(text: &str) -> Option<bool> {
    text.chars().rfind(|c| c.is_whitespace() || "?#>\"".contains(*c)).map(|last| last == '?')
}

/// Splits a template. `resolve` is given the name in each hole.
pub fn parts<H>(text: &str, mut resolve: impl FnMut(&str) -> Result<H, Flaw>) -> Result<Vec<Part<H>>, Flaw> {
    let (mut parts, mut literal) = (Vec::new(), String::new());
    let (mut rest, mut in_query) = (text, false);
    while let Some(at) = rest.find(['{', '}']) {
        literal.push_str(&rest[..at]);
        rest = &rest[at..];
        if rest.starts_with("{{") || rest.starts_with("}}") {
            literal.push_str(&rest[..1]);
            rest = &rest[2..];
            continue;
        }
        let Some((hole, after)) = rest.strip_prefix('{').and_then(|inner| inner.split_once('}')) else {
            return Err((format!("unmatched `{}` in the template", &rest[..1]), Some(BRACES.to_owned())));
        };
        rest = after;
        in_query = ends_in_query(&literal).unwrap_or(in_query);
        if !literal.is_empty() {
            parts.push(Part::Text(std::mem::take(&mut literal)));
        }
        let (name, format) = hole.split_once(':').unwrap_or((hole, ""));
        parts.push(match hole {
            "_" => Part::Skip,
            _ => Part::Hole(resolve(name)?, Format::named(format, in_query)?),
        });
    }
    literal.push_str(rest);
    parts.extend((!literal.is_empty()).then_some(Part::Text(literal)));
    Ok(parts)
}

/// What a plain hole holds for `value`.
pub fn text_of(value: &Value) -> Cow<'_, [u8]> {
    match value {
        Value::Bytes(bytes) => Cow::Borrowed(bytes),
        Value::Str(text) => Cow::Borrowed(text.as_bytes()),
        other => Cow::Owned(other.to_string().into_bytes()),
    }
}

fn from_text(text: &[u8], ty: &Type) -> Option<Value> {
    if *ty.required() == Type::Bytes && (*ty == Type::Bytes || text != b"null") {
        return Some(Value::bytes(text));
    }
    notation::parse_text(str::from_utf8(text).ok()?, ty).ok()
}

impl Format {
    fn named(name: &str, in_query: bool) -> Result<Format, Flaw> {
        Ok(match name {
            "" => Format::Text,
            "json" => Format::Json,
            "url" if in_query => Format::Query,
            "url" => Format::Url,
            "len" => Format::Length,
            "count" => Format::Count,
            "hex" | "HEX" => Format::Hex { is_upper: name == "HEX" },
            "base64" | "base64url" => Format::Base64 { is_for_url: name == "base64url" },
            _ => {
                let help = "use `json`, `url`, `len`, `count`, `hex`, `HEX`, `base64` or `base64url`";
                return Err((format!("unknown format `{name}`"), Some(help.to_owned())));
            }
        })
    }

    /// Whether it gives a size, and not the value.
    pub fn is_size(self) -> bool {
        matches!(self, Format::Length | Format::Count)
    }

    pub fn write(self, value: &Value) -> Cow<'_, [u8]> {
        let text = match (self, value, value.as_int()) {
            (Format::Json, ..) => notation::to_json(value).to_string(),
            (Format::Length, ..) => text_of(value).len().to_string(),
            (Format::Count, Value::Str(text), _) => text.chars().count().to_string(),
            (Format::Count, Value::Bytes(bytes), _) => bytes.len().to_string(),
            (Format::Count, ..) => value.items().len().to_string(),
            (Format::Text, ..) | (_, Value::Null, _) => return text_of(value),
            (Format::Url | Format::Query, ..) => url_escaped(text_of(value)),
            (Format::Hex { is_upper }, _, int) => {
                let digits = match int {
                    Some(n) => format!("{}{:x}", if n < 0 { "-" } else { "" }, n.unsigned_abs()),
                    None => hex::encode(text_of(value)),
                };
                if is_upper { digits.to_ascii_uppercase() } else { digits }
            }
            (Format::Base64 { is_for_url: true }, ..) => URL_SAFE_NO_PAD.encode(text_of(value)),
            (Format::Base64 { .. }, ..) => STANDARD.encode(text_of(value)),
        };
        Cow::Owned(text.into_bytes())
    }

    /// The value of `ty` that `bytes` spell. A size spells none.
    pub fn read(self, bytes: &[u8], ty: &Type) -> Option<Value> {
        let is_optional = matches!(ty, Type::Optional(_));
        match self {
            Format::Length | Format::Count => None,
            Format::Text => from_text(bytes, ty),
            Format::Json => {
                notation::from_json(&notation::parse_json(str::from_utf8(bytes).ok()?).ok()?, ty).ok()
            }
            Format::Url => from_text(&Cow::from(percent_decode(bytes)), ty),
            Format::Query => Format::Url
                .read(&Vec::from_iter(bytes.iter().map(|&own| if own == b'+' { b' ' } else { own })), ty),
            _ if is_optional && bytes == b"null" => Some(Value::Null),
            Format::Hex { .. } if matches!(ty.required(), Type::Int(..)) => {
                let n = i128::from_str_radix(str::from_utf8(bytes).ok()?, 16).ok()?;
                Some(Value::int(n)).filter(|n| ty.contains(n))
            }
            Format::Hex { .. } => from_text(&hex::decode(bytes).ok()?, ty.required()),
            Format::Base64 { is_for_url } => {
                let engine = if is_for_url { URL_SAFE_NO_PAD } else { STANDARD };
                from_text(&engine.decode(bytes).ok()?, ty.required())
            }
        }
    }

    /// How many bytes it makes of a text of `length`, where that is all that it depends on.
    pub fn spread(self, length: usize) -> Option<usize> {
        match self {
            Format::Text => Some(length),
            Format::Hex { .. } => length.checked_mul(2),
            Format::Base64 { is_for_url } => base64::encoded_len(length, !is_for_url),
            _ => None,
        }
    }

    /// `None` for plain text, where that depends on what is around the hole.
    pub fn setting(self) -> Option<Setting> {
        match self {
            Format::Json => Some(Setting::Json),
            Format::Url => Some(Setting::Path),
            Format::Query => Some(Setting::Query),
            Format::Hex { .. } | Format::Base64 { .. } => Some(Setting::Coded),
            Format::Text | Format::Length | Format::Count => None,
        }
    }
}
