//! Reads values from events, `--set` and JSON, guided by their type.
//!
//! The type bounds the recursion, and inside an enum that holds itself, [`MAX_NESTING`] does.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use regex::{Captures, Regex};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use smallvec::SmallVec;

use crate::diagnostic::clip;
use crate::types::{Type, UnionType};
use crate::value::{Float, MAX_NESTING, Tagged, Value, bytes, moment, too_deep};

/// A value, or why the text is none.
type Parsed<T> = Result<T, String>;

/// Reads all of `text` as one value of `ty`.
pub fn parse(text: &str, ty: &Type) -> Parsed<Value> {
    let mut reader = Reader { rest: text, depth: Depth::default() };
    let value = reader.value(ty)?;
    reader.end()?;
    Ok(value)
}

/// Reads `(a, b)`. Without parameters, `text` may be empty.
pub fn parse_arguments<'a>(
    text: &str,
    types: impl Iterator<Item = &'a Type>,
) -> Parsed<SmallVec<[Value; 4]>> {
    let mut reader = Reader { rest: text, depth: Depth::default() };
    let mut types = types.peekable();
    let mut values = SmallVec::new();
    if types.peek().is_some() || !text.trim().is_empty() {
        reader.expect('(')?;
        if types.peek().is_none() && !reader.rest.trim_start().starts_with(')') {
            return Err("it takes no arguments".to_owned());
        }
        for ty in types {
            if !values.is_empty() {
                reader.expect(',')?;
            }
            values.push(reader.value(ty)?);
        }
        reader.expect(')')?;
    }
    reader.end()?;
    Ok(values)
}

/// The levels that a reader has entered since the outermost enum with values.
#[derive(Clone, Copy, Default)]
pub(crate) struct Depth(usize);

impl Depth {
    /// That of the parts of a value of `ty`.
    pub fn inside(self, ty: &Type) -> Parsed<Depth> {
        let is_level = match ty {
            Type::Union(_) => true,
            Type::List(_) | Type::Set(_) | Type::Map(..) | Type::Record(_) => self.0 > 0,
            _ => false,
        };
        let depth = self.0 + usize::from(is_level);
        if depth > MAX_NESTING { Err(too_deep()) } else { Ok(Depth(depth)) }
    }
}

struct Reader<'a> {
    rest: &'a str,
    depth: Depth,
}

impl<'a> Reader<'a> {
    fn unexpected<T>(&self, wanted: impl std::fmt::Display) -> Parsed<T> {
        Err(match self.rest.trim() {
            "" => format!("expected {wanted}, found nothing"),
            rest => format!("expected {wanted}, found `{}`", clip(rest, 24)),
        })
    }

    fn end(&self) -> Parsed<()> {
        if self.rest.trim().is_empty() { Ok(()) } else { self.unexpected("nothing more") }
    }

    fn eat(&mut self, mark: char) -> bool {
        self.rest.trim_start().strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, mark: char) -> Parsed<()> {
        if self.eat(mark) { Ok(()) } else { self.unexpected(format_args!("`{mark}`")) }
    }

    /// Converts the next name or number, and consumes it if that succeeds.
    fn word<T>(&mut self, convert: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let text = self.rest.trim_start();
        let end = text
            .find(|c: char| !(c.is_alphanumeric() || matches!(c, '_' | '-' | '+' | '.')))
            .unwrap_or(text.len());
        convert(&text[..end]).inspect(|_| self.rest = &text[end..])
    }

    fn string(&mut self) -> Option<String> {
        let mut stream = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
        let text = stream.next()?.ok()?;
        self.rest = &self.rest[stream.byte_offset()..];
        Some(text)
    }

    fn sequence<T>(
        &mut self,
        [open, close]: [char; 2],
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        self.expect(open)?;
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(',')?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn value(&mut self, ty: &Type) -> Parsed<Value> {
        let outer = self.depth;
        self.depth = outer.inside(ty)?;
        let value = self.parts(ty);
        self.depth = outer;
        value
    }

    fn tagged(&mut self, union: &UnionType) -> Parsed<Option<Value>> {
        let Some(case) = self.word(|word| union.named(word)) else { return Ok(None) };
        let mut values = Vec::new();
        for ty in &case.types {
            self.expect(if values.is_empty() { '(' } else { ',' })?;
            values.push(self.value(ty)?);
        }
        if !values.is_empty() {
            self.expect(')')?;
        }
        Ok(Some(case.build(values)))
    }

    fn parts(&mut self, ty: &Type) -> Parsed<Value> {
        let value = match ty {
            Type::Bool => self.word(|word| word.parse().ok()).map(Value::Bool),
            Type::Int(..) => self.word(|word| word.parse().ok().map(Value::int).filter(|n| ty.contains(n))),
            Type::Float => self.word(|word| word.parse().ok()).map(Value::float),
            Type::Temporal(_) => self.word(moment::duration).map(Value::int),
            Type::Optional(inner) => match self.word(|word| matches!(word, "null" | "none").then_some(())) {
                Some(()) => Some(Value::Null),
                None => Some(self.value(inner)?),
            },
            Type::Union(union) => self.tagged(union)?,
            Type::Enum(enumeration) => self.word(|word| enumeration.variant(word).cloned()),
            Type::Str => self.string().map(|text| Value::str(&text)),
            Type::Bytes => bytes::unquote(self.rest.trim_start()).map(|(bytes, rest)| {
                self.rest = rest;
                Value::bytes(&bytes)
            }),
            Type::List(item) => Some(Value::list(self.sequence(['[', ']'], |r| r.value(item))?)),
            Type::Set(item) => {
                let brackets = if self.rest.trim_start().starts_with('[') { ['[', ']'] } else { ['{', '}'] };
                Some(Value::set(self.sequence(brackets, |r| r.value(item))?))
            }
            Type::Map(key, value) => Some(Value::map(self.sequence(['{', '}'], |r| {
                let key = r.value(key)?;
                r.expect(':')?;
                Ok((key, r.value(value)?))
            })?)),
            Type::Record(record) => {
                self.word(|word| (word == record.name).then_some(()));
                let mut given = self.sequence(['{', '}'], |r| {
                    let name =
                        r.string().or_else(|| r.word(|word| Some(word.to_owned()))).unwrap_or_default();
                    let Some(index) = record.fields.iter().position(|(field, _)| **field == name) else {
                        return Err(format!("`{ty}` has no field `{}`", clip(&name, 24)));
                    };
                    r.expect(':')?;
                    Ok((index, r.value(&record.fields[index].1)?))
                })?;
                for (index, (_, ty)) in record.fields.iter().enumerate() {
                    if matches!(ty, Type::Optional(_)) && given.iter().all(|(own, _)| *own != index) {
                        given.push((index, Value::Null));
                    }
                }
                given.sort_by_key(|(index, _)| *index);
                if !given.iter().map(|(index, _)| *index).eq(0..record.fields.len()) {
                    return Err(format!("expected each field of `{ty}` once"));
                }
                Some(record.build(given.into_iter().map(|(_, value)| value)))
            }
            Type::Unknown => None,
        };
        value.map_or_else(|| self.unexpected(format_args!("a value of type `{ty}`")), Ok)
    }
}

/// Enums become strings, bytes strings in base64, sets arrays, and maps and records objects. A float that is not
/// finite is a string.
pub fn to_json(value: &Value) -> Json {
    to_json_with(value, &|bytes| STANDARD.encode(bytes).into())
}

/// The same with another form for the bytes that are not keys.
pub fn to_json_with(value: &Value, of_bytes: &dyn Fn(&[u8]) -> Json) -> Json {
    let to_json = |value: &Value| to_json_with(value, of_bytes);
    match value {
        Value::Bool(value) => (*value).into(),
        Value::Int(value) => (*value).into(),
        Value::Big(n) => u64::try_from(&**n).map_or_else(|_| n.to_string().into(), Json::from),
        Value::Float(Float(x)) if x.is_finite() => (*x).into(),
        Value::Float(Float(x)) if x.is_nan() => "NaN".into(),
        Value::Float(Float(x)) => if *x > 0.0 { "Infinity" } else { "-Infinity" }.into(),
        Value::Null => Json::Null,
        Value::Tagged(own) => tagged_to_json(own, to_json),
        Value::Enum(_) | Value::Str(_) | Value::Moment(_) => value.to_text().into(),
        Value::Bytes(bytes) => of_bytes(bytes),
        Value::List(items) | Value::Set(items) => items.iter().map(to_json).collect(),
        Value::Map(entries) => entries.iter().map(|(key, value)| (to_key(key), to_json(value))).collect(),
        Value::Record(fields) => {
            fields.iter().map(|(name, value)| (name.to_string(), to_json(value))).collect()
        }
    }
}

/// Where the JSON of some values has bytes. A place is a path of positions and names.
#[derive(Default)]
pub struct BytePlaces {
    pub values: Vec<Vec<Json>>,
    /// The objects whose keys are bytes.
    pub keys: Vec<Vec<Json>>,
}

impl BytePlaces {
    pub fn of(values: &[Value]) -> BytePlaces {
        let mut places = BytePlaces::default();
        places.each(&mut Vec::new(), (0..).map(Json::from).zip(values));
        places
    }

    fn each<'a>(&mut self, path: &mut Vec<Json>, parts: impl Iterator<Item = (Json, &'a Value)>) {
        for (step, part) in parts {
            path.push(step);
            self.within(path, part);
            path.pop();
        }
    }

    fn within(&mut self, path: &mut Vec<Json>, value: &Value) {
        let positions = || (0..).map(Json::from);
        match value {
            Value::Bytes(_) => self.values.push(path.clone()),
            Value::List(items) | Value::Set(items) => self.each(path, positions().zip(items)),
            Value::Map(map) => {
                self.keys
                    .extend(map.iter().any(|(key, _)| matches!(key, Value::Bytes(_))).then(|| path.clone()));
                self.each(path, map.iter().map(|(key, value)| (to_key(key).into(), value)));
            }
            Value::Record(fields) => {
                self.each(path, fields.iter().map(|(name, own)| (Json::from(&**name), own)))
            }
            Value::Tagged(own) => {
                path.push(own.tag.name.clone().into());
                match (own.values(), &own.tag.fields[..]) {
                    ([only], []) => self.within(path, only),
                    (values, []) => self.each(path, positions().zip(values)),
                    (values, names) => {
                        self.each(path, names.iter().map(|name| Json::from(&**name)).zip(values))
                    }
                }
                path.pop();
            }
            _ => {}
        }
    }
}

/// The name of a map's key in a JSON object.
pub(crate) fn to_key(key: &Value) -> String {
    if let Value::Bytes(bytes) = key { STANDARD.encode(bytes) } else { key.to_text() }
}

/// The inverse of [`to_key`].
pub(crate) fn key_at(name: &str, ty: &Type, depth: Depth) -> Parsed<Value> {
    match ty.required() {
        Type::Bytes if *ty == Type::Bytes || name != "null" => json_at(&name.into(), ty, depth),
        _ => text_at(name, ty, depth),
    }
}

/// `"nil"`, `{"bulk": "a"}`, `{"pair": [1, 2]}`, or with names `{"error": {"code": 1}}`, as serde has it.
fn tagged_to_json(own: &Tagged, to_json: impl Fn(&Value) -> Json) -> Json {
    let content = match (own.values(), &own.tag.fields[..]) {
        ([], _) => return own.tag.name.clone().into(),
        ([only], []) => to_json(only),
        (values, []) => values.iter().map(to_json).collect(),
        (values, names) => names.iter().map(ToString::to_string).zip(values.iter().map(to_json)).collect(),
    };
    [(own.tag.name.clone(), content)].into_iter().collect()
}

/// Whether more than `most` brackets are open at some point of `text`, outside its strings.
pub(crate) fn nests_past(text: &[u8], most: usize) -> bool {
    let (mut depth, mut in_string, mut is_escaped) = (0usize, false, false);
    text.len() > most
        && text.iter().any(|byte| {
            match byte {
                _ if std::mem::take(&mut is_escaped) => {}
                b'"' => in_string = !in_string,
                _ if in_string => is_escaped = *byte == b'\\',
                b'(' | b'[' | b'{' => depth += 1,
                b')' | b']' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            depth > most
        })
}

/// Like [`parse_json`], and also takes the bare `Infinity` and `NaN` that Python's `json` writes.
pub fn parse_loose_json<T: DeserializeOwned>(text: &str) -> Parsed<T> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"("(?:[^"\\]|\\.)*")|-?Infinity|NaN"#).expect("the pattern is a constant")
    });
    let quoted = |found: &Captures| {
        found.get(1).map_or_else(|| format!("\"{}\"", &found[0]), |own| own.as_str().into())
    };
    parse_json(text).or_else(|error| parse_json(&WORD.replace_all(text, quoted)).map_err(|_| error))
}

/// Reads JSON that may hold the deepest of values, where a variant takes two levels.
pub fn parse_json<T: DeserializeOwned>(text: &str) -> Parsed<T> {
    if nests_past(text.as_bytes(), 2 * MAX_NESTING + 32) {
        return Err(too_deep());
    }
    let mut reader = serde_json::Deserializer::from_str(text);
    reader.disable_recursion_limit();
    T::deserialize(&mut reader)
        .and_then(|read| reader.end().map(|()| read))
        .map_err(|error| error.to_string())
}

/// The inverse of [`to_json`]. An optional field may be left out, and bytes may be an array of numbers.
pub fn from_json(json: &Json, ty: &Type) -> Parsed<Value> {
    json_at(json, ty, Depth::default())
}

fn json_at(json: &Json, ty: &Type, depth: Depth) -> Parsed<Value> {
    let depth = depth.inside(ty)?;
    let each =
        |items: &[Json], ty: &Type| items.iter().map(|item| json_at(item, ty, depth)).collect::<Parsed<_>>();
    let value = match (ty, json) {
        (Type::Bool, Json::Bool(value)) => Some(Value::Bool(*value)),
        (Type::Int(..), Json::Number(n)) => n.as_i128().map(Value::int).filter(|n| ty.contains(n)),
        (Type::Float, Json::Number(x)) => x.as_f64().map(Value::float),
        (Type::Float, Json::String(word)) if !word.contains(|c: char| c.is_ascii_digit()) => {
            word.parse().ok().map(Value::float)
        }
        (Type::Optional(_), Json::Null) => Some(Value::Null),
        (Type::Optional(inner), _) => Some(json_at(json, inner, depth)?),
        (Type::Enum(enumeration), Json::String(name)) => enumeration.variant(name).cloned(),
        (Type::Union(union), _) => tagged_from_json(json, union, depth)?,
        (Type::Str, Json::String(text)) => Some(Value::str(text)),
        (Type::Bytes, Json::String(text)) => Some(Value::bytes(
            &STANDARD
                .decode(text)
                .map_err(|_| format!("expected bytes in base64, found `{}`", clip(&json.to_string(), 24)))?,
        )),
        (Type::Bytes, Json::Array(items)) => {
            let bytes = items.iter().map(|item| u8::try_from(item.as_u64()?).ok());
            bytes.collect::<Option<_>>().map(Value::Bytes)
        }
        (Type::List(item), Json::Array(items)) => Some(Value::list(each(items, item)?)),
        (Type::Set(item), Json::Array(items)) => Some(Value::set(each(items, item)?)),
        (Type::Map(key, value), Json::Object(entries)) => {
            let entry = |(k, v): (&String, &Json)| Ok((key_at(k, key, depth)?, json_at(v, value, depth)?));
            Some(Value::map(entries.iter().map(entry).collect::<Parsed<_>>()?))
        }
        (Type::Record(record), _) => {
            let fields = record.fields.iter().map(|(name, ty)| (&**name, ty));
            fields_from_json(json, fields, depth)?.map(|values| record.build(values))
        }
        _ => None,
    };
    value.ok_or_else(|| format!("expected a value of type `{ty}`, found `{}`", clip(&json.to_string(), 24)))
}

/// `None` unless `json` is an object of these fields.
fn fields_from_json<'a>(
    json: &Json,
    fields: impl Iterator<Item = (&'a str, &'a Type)>,
    depth: Depth,
) -> Parsed<Option<Vec<Value>>> {
    let Json::Object(entries) = json else { return Ok(None) };
    let (mut values, mut found) = (Vec::new(), 0);
    for (name, ty) in fields {
        values.push(match (entries.get(name), ty) {
            (Some(entry), _) => json_at(entry, ty, depth).inspect(|_| found += 1)?,
            (None, Type::Optional(_)) => Value::Null,
            (None, _) => return Ok(None),
        });
    }
    Ok((found == entries.len()).then_some(values))
}

fn tagged_from_json(json: &Json, union: &UnionType, depth: Depth) -> Parsed<Option<Value>> {
    let (name, content) = match json {
        Json::String(name) => (name, None),
        Json::Object(entries) => match entries.iter().next().filter(|_| entries.len() == 1) {
            Some((name, content)) => (name, Some(content)),
            None => return Ok(None),
        },
        _ => return Ok(None),
    };
    let Some(case) = union.named(name) else { return Ok(None) };
    let values = match (content, &case.types[..], &case.tag.fields[..]) {
        (None, [], _) => Some(Vec::new()),
        (None, ..) | (_, [], _) => None,
        (Some(content), [only], []) => Some(vec![json_at(content, only, depth)?]),
        (Some(Json::Array(items)), types, []) if items.len() == types.len() => {
            Some(items.iter().zip(types).map(|(item, ty)| json_at(item, ty, depth)).collect::<Parsed<_>>()?)
        }
        (_, _, []) => None,
        (Some(content), types, names) => {
            fields_from_json(content, names.iter().map(|name| &**name).zip(types), depth)?
        }
    };
    Ok(values.map(|values| case.build(values)))
}

/// The inverse of [`Value::to_text`], but for the string "null" as a `str?`, which is read as `none`, and
/// for bytes that are not UTF-8.
pub fn parse_text(text: &str, ty: &Type) -> Parsed<Value> {
    text_at(text, ty, Depth::default())
}

fn text_at(text: &str, ty: &Type, depth: Depth) -> Parsed<Value> {
    match ty.required() {
        inner if inner != ty && text == "null" => {}
        Type::Str => return Ok(Value::str(text)),
        Type::Bytes => return Ok(Value::bytes(text.as_bytes())),
        _ => {}
    }
    let mut reader = Reader { rest: text, depth };
    let value = reader.value(ty)?;
    reader.end().map(|()| value)
}

/// For text that is no value of `ty`: whether that may only be because it nests past the limit.
pub fn is_too_deep(text: &[u8], ty: &Type) -> bool {
    ty.any_outside_unions(&mut |part| matches!(part, Type::Union(_))) && nests_past(text, MAX_NESTING - 1)
}
