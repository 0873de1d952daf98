//! The body of a request or a response.

use serde_json::Value as Json;

use super::http::Flaw;
use crate::notation;
use crate::template::url_escaped;
use crate::value::Value;

#[derive(Debug)]
pub enum Body {
    Json(Shape),
    Form(Vec<(String, Shape)>),
    Text(Shape),
}

#[derive(Debug)]
pub enum Shape {
    Parameter(usize),
    Literal(Json),
    Any,
    Array(Vec<Shape>),
    /// A response may have further fields.
    Object(Vec<(String, Shape)>),
}

impl Shape {
    fn is_flat(&self) -> bool {
        !matches!(self, Shape::Array(_) | Shape::Object(_))
    }

    fn carries(&self, param: usize) -> bool {
        match self {
            Shape::Parameter(own) => *own == param,
            Shape::Array(items) => items.iter().any(|item| item.carries(param)),
            Shape::Object(fields) => fields.iter().any(|(_, value)| value.carries(param)),
            Shape::Literal(_) | Shape::Any => false,
        }
    }

    /// `_` is written as the string `skipped`.
    fn json(&self, args: &[Value], skipped: &str) -> Json {
        match self {
            Shape::Parameter(index) => notation::to_json(&args[*index]),
            Shape::Literal(value) => value.clone(),
            Shape::Any => skipped.into(),
            Shape::Array(items) => items.iter().map(|item| item.json(args, skipped)).collect(),
            Shape::Object(fields) => {
                fields.iter().map(|(key, value)| (key.clone(), value.json(args, skipped))).collect()
            }
        }
    }

    pub(crate) fn text(&self, args: &[Value], skipped: &str) -> String {
        match self {
            Shape::Parameter(index) => args[*index].to_text(),
            Shape::Literal(Json::String(text)) => text.clone(),
            Shape::Any => skipped.to_owned(),
            _ => self.json(args, skipped).to_string(),
        }
    }
}

impl Body {
    pub fn new(keyword: &str, shape: Shape, is_request: bool) -> Result<Body, Flaw> {
        let flaw = |message: &str| Err((message.to_owned(), None));
        match (keyword, shape) {
            ("json", shape) => Ok(Body::Json(shape)),
            ("text", shape) if shape.is_flat() => Ok(Body::Text(shape)),
            ("text", _) => flaw("a text is one parameter or one string"),
            _ if !is_request => flaw("only a request can have a form"),
            (_, Shape::Object(fields)) if fields.iter().all(|(_, value)| value.is_flat()) => {
                Ok(Body::Form(fields))
            }
            _ => flaw("a form is fields in braces, each with a parameter or a constant"),
        }
    }

    pub(crate) fn carries(&self, param: usize) -> bool {
        match self {
            Body::Json(shape) | Body::Text(shape) => shape.carries(param),
            Body::Form(fields) => fields.iter().any(|(_, value)| value.carries(param)),
        }
    }

    pub(crate) fn media_type(&self) -> &'static str {
        match self {
            Body::Json(_) => "application/json",
            Body::Form(_) => "application/x-www-form-urlencoded",
            Body::Text(_) => "text/plain; charset=utf-8",
        }
    }

    pub(crate) fn render(&self, args: &[Value], skipped: &str) -> Vec<u8> {
        let field = |(key, value): &(String, Shape)| {
            format!("{}={}", url_escaped(key), url_escaped(&value.text(args, skipped)))
        };
        match self {
            Body::Json(shape) => shape.json(args, skipped).to_string(),
            Body::Form(fields) => fields.iter().map(field).collect::<Vec<_>>().join("&"),
            Body::Text(shape) => shape.text(args, skipped),
        }
        .into_bytes()
    }
}
