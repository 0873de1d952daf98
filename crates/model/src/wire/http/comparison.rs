//! One response held against one output: the arguments that it gives, or where it differs.
//!
//! JSON is only parsed as deep as the output looks, so a field that it ignores may hold anything.

use std::collections::BTreeMap;

use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::response::excerpt;
use super::{Arguments, Response, fields};
use crate::action::Signature;
use crate::action::http::{Body, Head, Http, Shape, is_token};
use crate::diagnostic::{Error, Result, count};
use crate::notation::{self, Depth};
use crate::types::{Type, UnionType};
use crate::value::{Value, too_deep};

/// What a part adds to the likeness. One that is there with another value still points to the output.
const STATUS_FITS: i64 = 3;
const FITS: i64 = 2;
const DIFFERS: i64 = 1;
const MISSING: i64 = -1;
/// How much of a value is shown.
const SHOWN: usize = 60;

pub(in crate::wire) struct Comparison<'a> {
    signature: &'a Signature,
    /// The arguments of each way in which the parts fit, leaving out those that differ.
    ways: Vec<Arguments>,
    pub likeness: i64,
    pub differences: Vec<String>,
    is_too_deep: bool,
}

fn status_fits(response: &Response, http: &Http, known: Arguments) -> Result<Vec<Arguments>> {
    let status = response.status.to_string();
    match &http.head {
        Head::Status(own) if own.chars().zip(status.chars()).all(|(a, b)| a == b || a == 'x') => {
            Ok(vec![known])
        }
        Head::OpenStatus(template) => fields::fits(template, status.as_bytes(), &known, b""),
        _ => Ok(Vec::new()),
    }
}

impl<'a> Comparison<'a> {
    /// The arguments of each way in which all of `response` fits. `known` holds those that the channel implies.
    pub fn ways(
        response: &Response,
        http: &Http,
        signature: &Signature,
        known: Arguments,
    ) -> Result<Vec<Arguments>> {
        let ways = status_fits(response, http, known)?;
        if ways.is_empty() {
            return Ok(ways);
        }
        let mut comparison =
            Comparison { signature, ways, likeness: 0, differences: Vec::new(), is_too_deep: false };
        comparison.headers(response, http)?;
        if comparison.differences.is_empty() {
            comparison.body(response, http)?;
        }
        Ok(if comparison.differences.is_empty() { comparison.ways } else { Vec::new() })
    }

    /// Goes on after a difference, to find them all.
    pub fn of(response: &Response, http: &Http, signature: &'a Signature, known: Arguments) -> Result<Self> {
        let ways = status_fits(response, http, known.clone())?;
        let mut comparison = Comparison {
            signature,
            ways,
            likeness: STATUS_FITS,
            differences: Vec::new(),
            is_too_deep: false,
        };
        if comparison.ways.is_empty() {
            let wanted = match &http.head {
                Head::OpenStatus(template) => comparison.with_types(template.source.trim_end()),
                Head::Status(own) | Head::Request(own, _) => own.clone(),
            };
            (comparison.ways, comparison.likeness) = (vec![known], 0);
            comparison.differences.push(format!("the status is {}, not {wanted}", response.status));
        }
        comparison.headers(response, http)?;
        comparison.body(response, http)?;
        Ok(comparison)
    }

    fn differ(&mut self, likeness: i64, difference: String) {
        self.likeness += likeness;
        self.differences.push(difference);
    }

    /// A template, and the types of its holes that do not take any text.
    fn with_types(&self, source: &str) -> String {
        let has_hole = |name: &str| ["}", ":"].iter().any(|end| source.contains(&format!("{{{name}{end}")));
        let params = self.signature.params.iter().filter(|(name, ty)| *ty != Type::Str && has_hole(name));
        let types: Vec<String> = params.map(|(name, ty)| format!("{name}: {ty}")).collect();
        if types.is_empty() { format!("`{source}`") } else { format!("`{source}` with {}", types.join(", ")) }
    }

    fn headers(&mut self, response: &Response, http: &Http) -> Result<()> {
        for field in &http.fields {
            let ways = field.fit(response, &self.ways)?;
            if !ways.is_empty() {
                (self.ways, self.likeness) = (ways, self.likeness + FITS);
                continue;
            }
            let (name, lines) = (&field.name, response.values(&field.name).collect::<Vec<_>>());
            if lines.is_empty() {
                self.differ(MISSING, format!("the header {name} is missing"));
            } else {
                let (found, wanted) =
                    (excerpt(&lines.join(&b", "[..]), SHOWN), self.with_types(&field.source()));
                self.differ(DIFFERS, format!("the header {name} is `{found}`, not {wanted}"));
            }
        }
        Ok(())
    }

    fn body(&mut self, response: &Response, http: &Http) -> Result<()> {
        let (shape, is_json) = match &http.body {
            None | Some(Body::Text(Shape::Any) | Body::Form(_)) => return Ok(()),
            Some(Body::Json(shape)) => (shape, true),
            Some(Body::Text(shape)) => (shape, false),
        };
        match response.text()? {
            Err(charset) => self.differ(MISSING, format!("the body is not valid {charset}")),
            Ok(text) if !is_json => self.text(shape, &text),
            Ok(text) => match serde_json::from_str(&text) {
                Ok(json) => self.json(shape, json, "$"),
                Err(_) if text.is_empty() => self.differ(MISSING, "the body is empty, not JSON".to_owned()),
                Err(error) => self.differ(MISSING, format!("the body is not JSON: {error}")),
            },
        }
        if self.is_too_deep { Err(Error::new(too_deep())) } else { Ok(()) }
    }

    fn text(&mut self, shape: &Shape, text: &str) {
        let wanted = match shape {
            Shape::Parameter(index) => {
                let ty = &self.signature.params[*index].1;
                match notation::parse_text(text, ty) {
                    Ok(Value::Null) if *ty.required() == Type::Str => {
                        let free = self.ways.iter().filter(|args| args[*index].is_none());
                        let mut as_text: Vec<Arguments> = free.cloned().collect();
                        as_text.iter_mut().for_each(|args| args[*index] = Some(Value::str(text)));
                        self.bind(*index, Value::Null, "the body");
                        return self.ways.extend(as_text);
                    }
                    Ok(value) => return self.bind(*index, value, "the body"),
                    Err(reason) if reason == too_deep() => return self.is_too_deep = true,
                    Err(_) => format!("a value of type `{ty}`"),
                }
            }
            constant => match constant.text(&[], "") {
                constant if constant == text => return self.likeness += FITS,
                constant => format!("\"{}\"", excerpt(constant.as_bytes(), SHOWN)),
            },
        };
        // Any body is some text, so this one points to no output.
        self.differ(0, format!("the body is \"{}\", not {wanted}", excerpt(text.as_bytes(), SHOWN)));
    }

    /// A parameter that occurs twice has one value.
    fn bind(&mut self, index: usize, value: Value, place: &str) {
        let agrees = |args: &Arguments| args[index].as_ref().is_none_or(|known| *known == value);
        if self.ways.iter().any(agrees) {
            self.ways.retain(agrees);
            self.ways.iter_mut().for_each(|args| args[index] = Some(value.clone()));
            self.likeness += FITS;
        } else if let Some(known) = &self.ways[0][index] {
            let [found, known] = [&value, known].map(|value| excerpt(value.to_string().as_bytes(), SHOWN));
            let name = &self.signature.params[index].0;
            self.differ(DIFFERS, format!("{place} is {found}, not {known}, which `{name}` is elsewhere"));
        }
    }

    fn json(&mut self, shape: &Shape, json: &RawValue, path: &str) {
        let (likeness, wanted) = match shape {
            Shape::Any => return self.likeness += FITS,
            Shape::Literal(own) if scalar(json).as_ref() == Some(own) => return self.likeness += FITS,
            Shape::Literal(own) if own.is_f64() && scalar(json).and_then(|x| x.as_f64()) == own.as_f64() => {
                return self.likeness += FITS;
            }
            Shape::Literal(own) => (DIFFERS, own.to_string()),
            Shape::Parameter(index) => {
                return match value(json, &self.signature.params[*index].1, Depth::default()) {
                    Ok(value) => self.bind(*index, value, path),
                    Err(difference) if difference.ends_with(&too_deep()) => self.is_too_deep = true,
                    Err(difference) => self.differ(DIFFERS, format!("{path}{difference}")),
                };
            }
            Shape::Array(shapes) => match array(json) {
                Some(items) if items.len() == shapes.len() => {
                    for (at, (shape, item)) in shapes.iter().zip(items).enumerate() {
                        self.json(shape, item, &format!("{path}[{at}]"));
                    }
                    return;
                }
                items => (
                    if items.is_some() { DIFFERS } else { MISSING },
                    format!("an array of {}", count(shapes.len(), "item")),
                ),
            },
            Shape::Object(fields) => match object(json) {
                Some(entries) => {
                    for (key, shape) in fields {
                        let path = format!("{path}{}", step(key));
                        match (entries.get(key), shape) {
                            (Some(entry), _) => self.json(shape, entry, &path),
                            (None, Shape::Parameter(index))
                                if matches!(self.signature.params[*index].1, Type::Optional(_)) =>
                            {
                                self.bind(*index, Value::Null, &path);
                                // What is not there points to no output.
                                self.likeness -= FITS;
                            }
                            (None, _) => self.differ(MISSING, format!("{path} is missing")),
                        }
                    }
                    return;
                }
                None => (MISSING, "an object".to_owned()),
            },
        };
        self.differ(likeness, format!("{path}{}", is_not(json, &wanted)));
    }
}

fn array(json: &RawValue) -> Option<Vec<&RawValue>> {
    serde_json::from_str(json.get()).ok()
}

fn object(json: &RawValue) -> Option<BTreeMap<String, &RawValue>> {
    serde_json::from_str(json.get()).ok()
}

/// With 1.0 as 1.
fn scalar(json: &RawValue) -> Option<Json> {
    let json: Json =
        serde_json::from_str(Some(json.get()).filter(|text| !text.starts_with(['[', '{']))?).ok()?;
    let whole = json.as_f64().filter(|x| json.is_f64() && x.fract() == 0.0 && x.abs() < 2f64.powi(53));
    Some(whole.map_or(json, |x| (x as i64).into()))
}

/// How a path goes on to the field `key`.
fn step(key: &str) -> String {
    let shown = excerpt(key.as_bytes(), SHOWN);
    if is_token(key) && !key.contains('.') { format!(".{shown}") } else { format!("[\"{shown}\"]") }
}

fn is_not(json: &RawValue, wanted: &str) -> String {
    format!(" is {}, not {wanted}", excerpt(json.get().as_bytes(), SHOWN))
}

/// Fields that a record lacks are ignored. An error gives the rest of the path, then the difference there.
fn value(json: &RawValue, ty: &Type, depth: Depth) -> Result<Value, String> {
    let depth = depth.inside(ty)?;
    let other = || is_not(json, &format!("a value of type `{ty}`"));
    match ty {
        Type::Optional(_) if json.get() == "null" => Ok(Value::Null),
        Type::Optional(inner) => value(json, inner, depth),
        Type::List(own) | Type::Set(own) => {
            let items = items(array(json).ok_or_else(other)?, std::iter::repeat(&**own), depth)?;
            Ok(if matches!(ty, Type::Set(_)) { Value::set(items) } else { Value::list(items) })
        }
        Type::Map(keys, values) => {
            let entry = |(key, json): (&String, &&RawValue)| {
                let no_key = |_| format!("{} has no key of type `{keys}`", step(key));
                Ok((
                    notation::key_at(key, keys, depth).map_err(no_key)?,
                    field(key, Some(json), values, depth)?,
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
        _ => scalar(json).and_then(|json| notation::from_json(&json, ty).ok()).ok_or_else(other),
    }
}

fn field(key: &str, json: Option<&&RawValue>, ty: &Type, depth: Depth) -> Result<Value, String> {
    let found = match (json, ty) {
        (Some(json), _) => value(json, ty, depth),
        (None, Type::Optional(_)) => Ok(Value::Null),
        (None, _) => Err(" is missing".to_owned()),
    };
    found.map_err(|difference| step(key) + &difference)
}

fn items<'t>(
    all: Vec<&RawValue>,
    types: impl Iterator<Item = &'t Type>,
    depth: Depth,
) -> Result<Vec<Value>, String> {
    let each = |(at, (json, ty))| value(json, ty, depth).map_err(|difference| format!("[{at}]{difference}"));
    all.into_iter().zip(types).enumerate().map(each).collect()
}

/// `None` unless `json` has the outline of a variant with values.
fn variant(json: &RawValue, union: &UnionType, depth: Depth) -> Option<Result<Value, String>> {
    let (name, content) = object(json).filter(|entries| entries.len() == 1)?.pop_first()?;
    let case = union.named(&name)?;
    let values = match (&case.types[..], &case.tag.fields[..]) {
        ([], _) => return None,
        ([only], []) => value(content, only, depth).map(|own| vec![own]),
        (types, []) => items(array(content).filter(|all| all.len() == types.len())?, types.iter(), depth),
        (types, names) => {
            let entries = object(content)?;
            names.iter().zip(types).map(|(name, ty)| field(name, entries.get(&**name), ty, depth)).collect()
        }
    };
    Some(values.map(|values| case.build(values)).map_err(|difference| step(&name) + &difference))
}
