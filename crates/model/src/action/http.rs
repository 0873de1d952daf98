//! What an action that is declared `as http` says of its request or response.

use indexmap::IndexMap;

pub use super::body::{Body, Shape};
use super::{Direction, Signature};
use crate::template::Template;
use crate::types::Type;

/// What is wrong with a declaration, and perhaps a hint.
pub type Flaw = (String, Option<String>);

#[derive(Debug)]
pub struct Http {
    /// As it was written.
    pub source: String,
    pub head: Head,
    /// In a response, each template ends in a line break.
    pub headers: Vec<(String, Template)>,
    /// The headers of a response, by name.
    pub(crate) fields: Vec<Field>,
    pub body: Option<Body>,
}

#[derive(Debug)]
pub enum Head {
    /// A method and a target.
    Request(String, Template),
    /// Three digits, of which `x` stands for any.
    Status(String),
    /// The status is a parameter.
    OpenStatus(Template),
}

pub(crate) fn is_token(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c))
}

/// The method and the target of `GET /path`.
pub(crate) fn request_line(text: &str) -> Result<(&str, &str), String> {
    let parts = text.trim().split_once(' ').map(|(method, target)| (method, target.trim_start()));
    let (method, target) = parts
        .filter(|(method, target)| {
            is_token(method) && (target.starts_with('/') || (*method, *target) == ("OPTIONS", "*"))
        })
        .ok_or("expected a method and a path, such as \"GET /notes\"")?;
    match target.chars().find(|c| !c.is_ascii_graphic() || *c == '#') {
        Some(odd) => Err(format!("a path cannot hold {odd:?} unless it is percent-encoded")),
        None => Ok((method, target)),
    }
}

fn template(text: &str, signature: &Signature) -> Result<Template, Flaw> {
    if signature.direction == Direction::Input {
        let template = Template::parse(text, &signature.params)?;
        let skips = ("`{_}` gives the tester nothing to send".to_owned(), None);
        return if template.has_skip() { Err(skips) } else { Ok(template) };
    }
    let template = Template::parse(&format!("{text}\n"), &signature.params)?;
    let help = Some("put text between two holes".to_owned());
    if template.is_delimited() {
        Ok(template)
    } else {
        Err(("a reader cannot tell where a value ends".to_owned(), help))
    }
}

impl Head {
    pub fn parse(text: &str, signature: &Signature) -> Result<Head, Flaw> {
        if signature.direction == Direction::Input {
            let (method, target) = request_line(text).map_err(|message| (message, None))?;
            if target.contains(":json}") {
                return Err(("a value in a path is percent-encoded text, and not JSON".to_owned(), None));
            }
            return Ok(Head::Request(method.to_owned(), template(target, signature)?.for_url()));
        }
        match text.to_lowercase().as_bytes() {
            digits @ [b'2'..=b'5', b'0'..=b'9' | b'x', b'0'..=b'9' | b'x'] => {
                Ok(Head::Status(String::from_utf8_lossy(digits).into_owned()))
            }
            [b'{', .., b'}'] => template(text, signature).map(Head::OpenStatus),
            _ => Err((
                "expected a status from 200 to 599".to_owned(),
                Some("write 404, \"4xx\", or \"{status}\" for a parameter".to_owned()),
            )),
        }
    }
}

/// The name and the value of `Name: value`.
pub fn header(text: &str, signature: &Signature) -> Result<(String, Template), Flaw> {
    let parts = text.split_once(':').filter(|(name, _)| is_token(name) && !text.contains(char::is_control));
    let (name, value) =
        parts.ok_or(("expected a header on one line, such as \"ETag: {tag}\"".to_owned(), None))?;
    let frames = ["content-length", "transfer-encoding"].iter().any(|own| name.eq_ignore_ascii_case(own));
    if frames && signature.direction == Direction::Input {
        return Err((format!("{name} follows from the body, so a request cannot set it"), None));
    }
    Ok((name.to_owned(), template(value.trim(), signature)?))
}

impl Http {
    pub fn new(
        source: String,
        head: Head,
        headers: Vec<(String, Template)>,
        body: Option<Body>,
        signature: &Signature,
    ) -> Http {
        let fields = match signature.direction {
            Direction::Input => Vec::new(),
            Direction::Output => Field::group(&headers, &signature.params),
        };
        Http { source, head, headers, fields, body }
    }

    /// Whether the message gives the value of this parameter.
    pub fn carries(&self, param: usize) -> bool {
        matches!(&self.head, Head::Request(_, own) | Head::OpenStatus(own) if own.carries(param))
            || self.headers.iter().any(|(_, value)| value.carries(param))
            || self.body.as_ref().is_some_and(|body| body.carries(param))
    }

    /// Whether no response with an empty body fits.
    pub fn needs_body(&self, signature: &Signature) -> bool {
        match &self.body {
            None | Some(Body::Text(Shape::Any)) => false,
            Some(Body::Text(Shape::Parameter(index))) => signature.params[*index].1 != Type::Str,
            Some(Body::Text(constant)) => !constant.text(&[], "").is_empty(),
            Some(_) => true,
        }
    }
}

/// What an output asks of the headers of one name.
#[derive(Debug)]
pub(crate) struct Field {
    pub name: String,
    /// The name in lower case.
    pub key: String,
    pub templates: Vec<Template>,
    /// Several templates as the items of one list.
    pub joined: Option<Template>,
}

fn joined_source(templates: &[Template]) -> String {
    templates.iter().map(|template| template.source.trim_end()).collect::<Vec<_>>().join(", ")
}

impl Field {
    fn group(headers: &[(String, Template)], params: &[(String, Type)]) -> Vec<Field> {
        let mut groups: IndexMap<String, (String, Vec<Template>)> = IndexMap::new();
        for (name, template) in headers {
            let group = groups.entry(name.to_lowercase()).or_insert_with(|| (name.clone(), Vec::new()));
            group.1.push(template.clone());
        }
        let field = |(key, (name, templates)): (String, (String, Vec<Template>))| {
            let is_list = templates.len() > 1 && key != "set-cookie";
            let joined = is_list.then(|| Template::parse(&(joined_source(&templates) + "\n"), params).ok());
            Field { name, key, templates, joined: joined.flatten() }
        };
        groups.into_iter().map(field).collect()
    }

    /// As the model has it.
    pub fn source(&self) -> String {
        joined_source(&self.templates)
    }
}
