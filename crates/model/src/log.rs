//! Logs of what a tester saw: one event a line, in plain notation or as JSON.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value as Json};

use crate::action::fault::Fault;
use crate::action::{Action, Alphabet, ChannelId, Direction, Event};
use crate::diagnostic::{Result, clip};
use crate::model::clock::{LATEST, Timestamp};
use crate::notation;
use crate::text::Line;

/// The `format` in the first line of a saved trace.
pub const TRACE_FORMAT: &str = "sparring-trace";
pub const TRACE_VERSION: u64 = 1;

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Event(Event),
    /// The system starts afresh.
    Reset,
    /// The tester has given up on this channel's connection, and goes on with a new one.
    Lost(ChannelId),
    /// The first line of a saved trace.
    Header(Map<String, Json>),
}

impl From<Event> for Entry {
    fn from(event: Event) -> Entry {
        event.fault().and_then(Fault::channel).map_or(Entry::Event(event), Entry::Lost)
    }
}

/// `None` for a blank line or a comment. A well-formed event outside the alphabet is foreign, not an error.
pub fn parse_line(alphabet: &Alphabet, line: &Line) -> Result<Option<Entry>> {
    let text = line.text.trim();
    if text.is_empty() || text.starts_with('#') || text.starts_with("//") {
        return Ok(None);
    }
    let entry = if text.starts_with('{') {
        notation::parse_loose_json(text)
            .map_err(|error| format!("bad JSON: {error}"))
            .and_then(|object| from_json(alphabet, object))
    } else if text.starts_with('"') {
        serde_json::from_str::<String>(text)
            .map_err(|error| format!("bad JSON: {error}"))
            .and_then(|text| parse_event(alphabet, &text))
    } else {
        parse_event(alphabet, text)
    };
    entry.map(Some).map_err(|reason| line.error(reason).into())
}

/// The time of the event on `line`, for a model that needs it.
pub fn timestamp(line: &Line) -> Result<Timestamp> {
    let object: Json = notation::parse_loose_json(line.text.trim()).unwrap_or_default();
    let time = |key: &str| match &object[key] {
        Json::Null => Ok(None),
        json => {
            let rounded = json.as_f64().filter(|own| *own >= 0.0).map(|own| own.round() as u64);
            let micros = json.as_u64().or(rounded).filter(|own| *own <= LATEST as u64 / 2);
            let reason = || format!("\"{key}\" must be a number of microseconds from 0 to {}", LATEST / 2);
            micros.map(|own| Some(Duration::from_micros(own))).ok_or_else(|| line.error(reason()))
        }
    };
    let at = time("micros")?.ok_or_else(|| {
        line.error("the model has time, but this event has no \"micros\"")
            .help(r#"write each line like {"event": "?ping", "micros": 1200}"#)
    })?;
    Ok(Timestamp { at, since: time("since")? })
}

/// `?a(1)`, `!x`, `delta`, `reset`, `lost CHANNEL`, `crash` or another fault.
pub fn parse_event(alphabet: &Alphabet, text: &str) -> Result<Entry, String> {
    let (direction, rest) = match text.split_at_checked(1) {
        Some(("?", rest)) => (Direction::Input, rest),
        Some(("!", rest)) => (Direction::Output, rest),
        _ if ["delta", "δ", "quiescence"].contains(&text) => return Ok(Entry::Event(Event::Delta)),
        _ if text == "reset" => return Ok(Entry::Reset),
        _ if text.split_whitespace().next() == Some("lost") => {
            return lost(alphabet, text["lost".len()..].trim());
        }
        _ => {
            let fault = Fault::parse(text).ok_or("expected an event: `?input`, `!output` or `delta`")?;
            return fault.map(|own| Entry::Event(Event::Fault(own)));
        }
    };
    let action = match alphabet.parse(direction, rest) {
        Ok(action) => action,
        Err(_) if rest.trim().is_empty() => {
            return Err(format!("expected the name of an {}", direction.noun()));
        }
        // A line cut short is a bad file, not something that the system said.
        Err(reason) if alphabet.is_cut_short(direction, rest) => return Err(reason),
        Err(_) => alphabet.check_nesting(rest.as_bytes()).map(|()| bare(alphabet, direction, rest.trim()))?,
    };
    Ok(Entry::Event(Event::new(direction, action)))
}

/// The only channel of a model need not be named.
fn lost(alphabet: &Alphabet, name: &str) -> Result<Entry, String> {
    match alphabet
        .channel_named(name)
        .or_else(|| alphabet.channel_named(name.strip_prefix('"')?.strip_suffix('"')?))
    {
        Some(channel) => Ok(Entry::Lost(channel)),
        None if name.is_empty() && alphabet.channels().len() == 1 => Ok(Entry::Lost(0)),
        None if name.is_empty() => Err("expected the channel that was lost, as in `lost 3`".to_owned()),
        None => Err(no_channel(alphabet, name)),
    }
}

fn no_channel(alphabet: &Alphabet, name: &str) -> String {
    format!("the model has no channel `{name}`, only {}", clip(&alphabet.channels().join(", "), 200))
}

/// For text that is not the notation of an action.
fn bare(alphabet: &Alphabet, direction: Direction, text: &str) -> Action {
    alphabet.bit_vector(direction, text).unwrap_or_else(|| Action::foreign(text, 0))
}

fn from_json(alphabet: &Alphabet, object: Map<String, Json>) -> Result<Entry, String> {
    let string = |key: &str| object.get(key).and_then(Json::as_str);
    if string("format") == Some(TRACE_FORMAT) {
        return match object.get("version").and_then(Json::as_u64) {
            Some(1..=TRACE_VERSION) => Ok(Entry::Header(object)),
            Some(version) => {
                Err(format!("this trace has version {version}, and this release reads up to {TRACE_VERSION}"))
            }
            None => Err("this trace has no version".to_owned()),
        };
    }
    let entry = match (string("event"), string("type")) {
        (Some("lost"), _) | (None, Some("lost")) => stated_channel(alphabet, &object)?
            .map_or_else(|| lost(alphabet, ""), |own| Ok(Entry::Lost(own)))?,
        (Some(text), _) => parse_event(alphabet, text)?,
        (_, Some("input")) => {
            Entry::Event(Event::Input(action_from_json(alphabet, Direction::Input, &object)?))
        }
        (_, Some("output")) => {
            Entry::Event(Event::output(action_from_json(alphabet, Direction::Output, &object)?))
        }
        (_, Some("delta")) => Entry::Event(Event::Delta),
        (_, Some("crash")) => Entry::Event(Event::Fault(Fault::Crash)),
        (_, Some("reset")) => Entry::Reset,
        _ => {
            return Err(
                "expected \"event\", or a \"type\" of input, output, delta, reset, crash or lost".to_owned()
            );
        }
    };
    let Entry::Event(event) = &entry else { return Ok(entry) };
    let Some((direction, action)) = event.action() else { return Ok(entry) };
    let action = on_stated_channel(alphabet, action.clone(), &object)?;
    let others = object.get("or").and_then(Json::as_array).into_iter().flatten().filter_map(Json::as_str);
    let others = others.filter_map(|text| alphabet.parse(direction, text.strip_prefix('!')?).ok());
    let others = others.filter(|other| alphabet.channel(other) == alphabet.channel(&action));
    Ok(Entry::Event(match direction {
        Direction::Input => Event::Input(action),
        Direction::Output => {
            Event::Output([action.clone()].into_iter().chain(others).collect::<Arc<[Action]>>())
        }
    }))
}

/// The action that the fields `name` and `args` give; `args` is an array, or an object by parameter name.
pub fn action_from_json(
    alphabet: &Alphabet,
    direction: Direction,
    object: &Map<String, Json>,
) -> Result<Action, String> {
    let name = object.get("name").and_then(Json::as_str).ok_or("expected the action's \"name\"")?;
    let id = alphabet.find(direction, name);
    let params = id.map_or(&[][..], |id| &alphabet.signature(id).params);
    let given: Vec<&Json> = match object.get("args") {
        None | Some(Json::Null) => Vec::new(),
        Some(Json::Array(args)) => args.iter().collect(),
        Some(Json::Object(args)) if id.is_none() => args.values().collect(),
        Some(Json::Object(args)) => {
            let named: Option<Vec<&Json>> = params.iter().map(|(name, _)| args.get(name)).collect();
            let named = named.filter(|named| named.len() == args.len());
            named.ok_or_else(|| format!("\"args\" must name each parameter of `{name}` once"))?
        }
        Some(_) => return Err("\"args\" must be an array or an object".to_owned()),
    };
    let values: Option<Vec<_>> = given
        .iter()
        .zip(params)
        .map(|(json, (_, ty))| {
            notation::from_json(json, ty).or_else(|_| notation::from_json(&with_whole_numbers(json), ty)).ok()
        })
        .collect();
    Ok(match (id, values) {
        (Some(id), Some(values)) if given.len() == params.len() => Action::new(id, &values),
        _ if given.is_empty() => bare(alphabet, direction, name),
        _ => {
            let args: Vec<String> = given.iter().map(ToString::to_string).collect();
            let text = format!("{name}({})", args.join(", "));
            alphabet.check_nesting(text.as_bytes()).map(|()| Action::foreign(&text, 0))?
        }
    })
}

/// In JSON, `20.0` is the number 20. Past 2⁵³ such a number has lost digits, so it is left as it is.
fn with_whole_numbers(json: &Json) -> Json {
    let is_whole = |number: &f64| number.fract() == 0.0 && number.abs() < (1u64 << 53) as f64;
    match json {
        Json::Array(items) => items.iter().map(with_whole_numbers).collect(),
        Json::Object(fields) => {
            fields.iter().map(|(key, own)| (key.clone(), with_whole_numbers(own))).collect()
        }
        _ => json.as_f64().filter(is_whole).map_or_else(|| json.clone(), |number| (number as i64).into()),
    }
}

/// The channel that the field `channel` names, if there is one.
pub fn stated_channel(alphabet: &Alphabet, object: &Map<String, Json>) -> Result<Option<usize>, String> {
    let name = match object.get("channel") {
        None | Some(Json::Null) => return Ok(None),
        Some(Json::String(name)) => name.clone(),
        Some(other) => other.to_string(),
    };
    alphabet.channel_named(&name).map(Some).ok_or_else(|| no_channel(alphabet, &name))
}

/// `action`, or a foreign one if `object` says that it came on another channel than the model's.
pub fn on_stated_channel(
    alphabet: &Alphabet,
    action: Action,
    object: &Map<String, Json>,
) -> Result<Action, String> {
    Ok(match stated_channel(alphabet, object)? {
        Some(channel) if action.is_foreign() => Action::foreign(&alphabet.text(&action), channel),
        Some(channel) if channel != alphabet.channel(&action) => {
            Action::foreign(&format!("<misplaced {}>", alphabet.text(&action)), channel)
        }
        _ => action,
    })
}
