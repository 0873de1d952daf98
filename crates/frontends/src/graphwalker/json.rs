//! GraphWalker's JSON. It is read level by level as raw text, which keeps the place of each value.

use std::borrow::Cow;
use std::collections::BTreeMap;

use regex::{Captures, Regex};
use rustc_hash::FxHashMap;
use serde_json::Value as Json;
use serde_json::value::RawValue;
use sparring_model::diagnostic::{Diagnostic, Error, Place, Result};

use super::{Diagram, Edge, Element, File, Graph, Script, Vertex};

struct Object<'a> {
    file: &'a File<'a>,
    raw: &'a RawValue,
    fields: BTreeMap<String, &'a RawValue>,
}

fn place(file: &File, raw: &RawValue) -> Place {
    let start = raw.get().as_ptr() as usize - file.text.as_ptr() as usize;
    file.place(start..start + raw.get().len())
}

fn expected(file: &File, raw: &RawValue, what: &str) -> Error {
    Diagnostic::error(format!("expected {what}")).at(place(file, raw)).into()
}

/// A string, or a number as it is written.
fn text(file: &File, raw: &RawValue) -> Result<Script> {
    let text = match serde_json::from_str(raw.get()) {
        Ok(Json::String(text)) => text.trim().to_owned(),
        Ok(Json::Number(_) | Json::Bool(_)) => raw.get().to_owned(),
        _ => return Err(expected(file, raw, "a string")),
    };
    Ok(Script { text, place: place(file, raw) })
}

impl<'a> Object<'a> {
    fn new(file: &'a File, raw: &'a RawValue, what: &str) -> Result<Object<'a>> {
        let mut fields: BTreeMap<String, &RawValue> =
            serde_json::from_str(raw.get()).map_err(|_| expected(file, raw, &format!("{what} in braces")))?;
        fields.retain(|_, value| value.get() != "null");
        Ok(Object { file, raw, fields })
    }

    /// One value counts as a list of one.
    fn list(&self, key: &str) -> Vec<&'a RawValue> {
        let items = |raw: &&'a RawValue| serde_json::from_str(raw.get()).unwrap_or_else(|_| vec![*raw]);
        self.fields.get(key).map(items).unwrap_or_default()
    }

    fn script(&self, key: &str) -> Result<Option<Script>> {
        let script = self.fields.get(key).map(|raw| text(self.file, raw)).transpose()?;
        Ok(script.filter(|script| !script.text.is_empty()))
    }

    fn text(&self, key: &str) -> Result<Option<String>> {
        Ok(self.script(key)?.map(|script| script.text))
    }

    fn scripts(&self, key: &str) -> Result<Vec<Script>> {
        // The form of 2015 wraps each action in an object.
        let unwrapped = |raw: &'a RawValue| {
            let fields = serde_json::from_str::<BTreeMap<String, &RawValue>>(raw.get()).ok();
            fields.and_then(|mut fields| fields.remove("action")).unwrap_or(raw)
        };
        let all = self.list(key).into_iter().map(|raw| text(self.file, unwrapped(raw)));
        all.filter(|script| !script.as_ref().is_ok_and(|script| script.text.is_empty())).collect()
    }

    fn texts(&self, key: &str) -> Result<Vec<String>> {
        Ok(self.scripts(key)?.into_iter().map(|script| script.text).collect())
    }

    fn number(&self, key: &str) -> Result<f64> {
        let Some(text) = self.text(key)? else { return Ok(0.0) };
        let number = text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
        number.ok_or_else(|| expected(self.file, self.fields[key], "a number of at least 0"))
    }

    /// `key`, or else the name that it had in 2015.
    fn current_or<'k>(&self, key: &'k str, former: &'k str) -> &'k str {
        if self.fields.contains_key(key) { key } else { former }
    }

    /// The form of 2015 marks the start element itself.
    fn is_start(&self) -> Result<bool> {
        match self.text("startElement")?.map(|text| text.to_lowercase()).as_deref() {
            None | Some("false") => Ok(false),
            Some("true") => Ok(true),
            Some(_) => Err(expected(self.file, self.fields["startElement"], "true or false")),
        }
    }

    /// The place of the first of `keys` that it has.
    fn place(&self, keys: &[&str]) -> Place {
        place(self.file, keys.iter().find_map(|key| self.fields.get(*key)).unwrap_or(&self.raw))
    }

    fn element(&self, model: usize) -> Result<Element> {
        let properties = self.fields.get("properties").and_then(|raw| serde_json::from_str(raw.get()).ok());
        let mut element = Element {
            name: self.text("name")?.unwrap_or_default(),
            actions: self.scripts("actions")?,
            requirements: self.texts("requirements")?,
            properties: properties.unwrap_or_default(),
            ..Element::new(model, self.text("id")?.unwrap_or_default(), self.place(&["name", "id"]))
        };
        element.is_blocked = element.properties.get("blocked").is_some_and(|is| is == true || is == "true");
        Ok(element)
    }
}

/// With spaces in place of comments, which GraphWalker allows.
fn uncommented(text: &str) -> Cow<'_, str> {
    let pattern =
        Regex::new(r#""(?:[^"\\\n]|\\.)*"|//.*|/\*(?s:.*?)\*/"#).expect("the pattern is a constant");
    pattern.replace_all(text, |found: &Captures| match found[0].starts_with('"') {
        true => found[0].to_owned(),
        false => found[0].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect(),
    })
}

pub fn read(file: &File, graph: &mut Graph) -> Result<()> {
    let text = uncommented(file.text);
    let file = &File::new(file.path, &text);
    let raw = serde_json::from_str(file.text).map_err(|error| {
        let cause = error.to_string();
        Diagnostic::error(format!("this is not JSON: {}", cause.split(" at line ").next().unwrap_or(&cause)))
            .at(file.place_at(error.line(), error.column()))
    })?;
    let whole = Object::new(file, raw, "GraphWalker's models")?;
    let mut models = [whole.list("models"), whole.list("model")].concat();
    let has = |key: &str| whole.fields.contains_key(key);
    models.extend(has("vertices").then_some(raw));
    if has("format") && !has("models") && !has("vertices") {
        let error = Diagnostic::error("this is a saved file, not a model").at(whole.place(&[]));
        return Err(error.help("`sparring run`, `convert` and `draw` take saved tests").into());
    } else if models.is_empty() {
        let error = Diagnostic::error("this is no GraphWalker model, since it has no \"models\"");
        return Err(error.at(whole.place(&[])).into());
    }
    if let Some(text) = whole.text("seed")? {
        let seed = text.parse().ok().or(text.parse().ok().map(i64::cast_unsigned));
        let seed = seed.ok_or_else(|| expected(file, whole.fields["seed"], "a whole number of 64 bits"))?;
        graph.seed.get_or_insert(seed);
    }
    models.into_iter().try_for_each(|raw| read_model(&Object::new(file, raw, "a model")?, &whole, graph))
}

fn read_model(model: &Object, whole: &Object, graph: &mut Graph) -> Result<()> {
    let (file, index) = (model.file, graph.models.len());
    // The older form with a single "model" may keep these beside it.
    let holder = |key: &str| if model.fields.contains_key(key) { model } else { whole };
    let stated = holder("startElementId").text("startElementId")?;
    let mut marked = None;
    let mut ids = FxHashMap::default();
    for raw in model.list("vertices") {
        let object = Object::new(file, raw, "a vertex")?;
        let element = object.element(index)?;
        if element.id.is_empty() {
            return Err(element.error("this vertex has no \"id\"").into());
        }
        if ids.insert(element.id.clone(), graph.vertices.len()).is_some() {
            return Err(element.error(format!("two vertices have the id `{}`", element.id)).into());
        }
        if object.is_start()? {
            marked = Some(element.id.clone());
        }
        graph.vertices.push(Vertex {
            element,
            shared: object.text("sharedState")?,
            home: graph.vertices.len(),
        });
    }
    for raw in model.list("edges") {
        let object = Object::new(file, raw, "an edge")?;
        let element = object.element(index)?;
        let end = |key: &str| -> Result<Option<usize>> {
            let Some(id) = object.script(key)? else { return Ok(None) };
            let missing = || {
                let error = Diagnostic::error(format!("the model has no vertex with the id `{}`", id.text));
                error.at(id.place.clone()).suggest(&id.text, ids.keys().map(String::as_str)).into()
            };
            ids.get(&id.text).map(|vertex| Some(*vertex)).ok_or_else(missing)
        };
        let is_marked = object.is_start()?;
        if is_marked {
            marked = Some(element.id.clone());
        }
        let source = match end(object.current_or("sourceVertexId", "srcVertexId")) {
            // Files that were converted from GraphML still name its Start node.
            Err(_) if is_marked || stated.as_ref() == Some(&element.id) => None,
            source => source?,
        };
        let target = end(object.current_or("targetVertexId", "dstVertexId"))?
            .ok_or_else(|| element.error("this edge has no \"targetVertexId\""))?;
        let (weight, dependency) = (object.number("weight")?, object.number("dependency")?);
        graph.edges.push(Edge {
            element,
            source,
            target,
            weight,
            dependency,
            guard: object.script("guard")?,
        });
    }
    graph.models.push(Diagram {
        name: model.text("name")?.unwrap_or_else(|| file.stem()),
        generator: holder("generator").script("generator")?,
        predefined_path: model.texts("predefinedPathEdgeIds")?,
        start: stated.or(marked),
        actions: model.scripts("actions")?,
        place: model.place(&["startElementId", "name"]),
    });
    Ok(())
}
