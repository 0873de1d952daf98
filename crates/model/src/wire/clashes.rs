//! Finds faults in wire formats by writing sample messages, and reading them as a test would.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::http::{Comparison, Response};
use crate::action::frame::{Ending, Progress};
use crate::action::{Action, ActionId, Alphabet, ChannelId, Direction, Signature, Wire};
use crate::types::Type;
use crate::value::Value;

/// What is written, in turn, where any text fits, and for an `x` in a status.
const FILLERS: [(&str, &str); 3] = [("0", "0"), ("zq", "9"), ("", "5")];
const MAX_VARIANTS: usize = 64;
/// How many of a format's separators are tried inside its values.
const MAX_SEPARATORS: usize = 8;
/// The search for clashes stops after about this many bytes, since it compares every two outputs.
const MAX_WORK: usize = 20_000_000;
/// What a comparison counts for, beside its bytes.
const COMPARISON: usize = 32;

/// How the format of one output takes the messages of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clash {
    /// It fits every one of them.
    Swallows,
    /// The two begin alike and differ in length, and its own length wins.
    Overruns,
}

enum Sample {
    /// With the bytes that literal text gave.
    Bytes(Vec<u8>, Vec<bool>),
    Response(Response),
}

/// A few values that differ in all the ways that a format can tell. The first is a harmless one.
fn values(ty: &Type) -> Vec<Value> {
    let ends = |ty: &Type| {
        let all = values(ty);
        [all.first(), all.last()].into_iter().flatten().cloned().collect::<Vec<_>>()
    };
    let mut all: Vec<Value> = match ty {
        Type::Bool => vec![Value::Bool(false), Value::Bool(true)],
        Type::Int(low, high) => [200, 599, *low, *high].map(|n| Value::int(n.max(*low).min(*high))).into(),
        Type::Float => [200.0, -0.5, 1e300].map(Value::float).into(),
        Type::Optional(inner) => values(inner).into_iter().chain([Value::Null]).collect(),
        Type::Union(union) => {
            let build = |case: &crate::types::Case| {
                case.types.iter().map(Type::simplest).collect::<Option<Vec<_>>>().map(|row| case.build(row))
            };
            union.cases().take(MAX_VARIANTS).filter_map(build).collect()
        }
        Type::Enum(enumeration) => enumeration.variants.iter().take(MAX_VARIANTS).cloned().collect(),
        Type::Str => ["200", "", "kW"].map(Value::str).into(),
        Type::Bytes => [&b"200"[..], b"", b"kW"].map(Value::bytes).into(),
        Type::List(item) => vec![Value::list(Vec::new()), Value::list(ends(item))],
        Type::Set(item) => vec![Value::set(Vec::new()), Value::set(ends(item))],
        Type::Map(key, value) => {
            vec![Value::map(Vec::new()), Value::map(ends(key).into_iter().zip(ends(value)).collect())]
        }
        Type::Record(record) => {
            let fields: Vec<_> = record.fields.iter().map(|(_, ty)| ends(ty)).collect();
            let row = |at: usize| fields.iter().map(|ends| ends.get(at).cloned()).collect::<Option<Vec<_>>>();
            (0..2).filter_map(row).map(|row| record.build(row)).collect()
        }
        Type::Temporal(_) | Type::Unknown => Vec::new(),
    };
    all.dedup();
    all
}

fn first_channel(signature: &Signature) -> ChannelId {
    signature.channels().min().unwrap_or(0)
}

/// Lists of arguments on `channel`, in which each parameter takes each of its sample values.
fn rows(signature: &Signature, channel: ChannelId) -> Vec<Vec<Value>> {
    let column = |(ty, known): (&Type, Option<Value>)| known.map_or_else(|| values(ty), |known| vec![known]);
    let columns: Vec<Vec<Value>> =
        signature.types().zip(signature.implied(Some(channel))).map(column).collect();
    // Each column starts elsewhere, so that two parameters differ.
    let row = |round: usize| {
        let cell = |(at, column): (usize, &Vec<Value>)| column.iter().cycle().nth(round + at).cloned();
        columns.iter().enumerate().map(cell).collect()
    };
    (0..columns.iter().map(Vec::len).fold(FILLERS.len(), usize::max)).filter_map(row).collect()
}

fn samples(alphabet: &Alphabet, id: ActionId, channel: ChannelId) -> Vec<Sample> {
    let signature = alphabet.signature(id);
    let sample = |(args, (skipped, digit)): (Vec<Value>, (&str, &str))| match &signature.wire {
        Wire::Line => Some(Sample::Bytes((alphabet.text(&Action::new(id, &args)) + "\n").into(), Vec::new())),
        Wire::Template(template) => {
            let bytes = template.render_with(&args, skipped).ok()?;
            let literal = template.fit(&bytes, signature.implied(Some(channel)))?.literal;
            Some(Sample::Bytes(bytes, literal))
        }
        Wire::Frame(frame) => {
            let bytes = frame.codec.write(&args).ok()?;
            let mut reader = frame.codec.reader(signature.implied(Some(channel)));
            reader.read(&bytes, Ending::Datagram);
            let literal = (0..bytes.len()).map(|at| at < reader.lead()).collect();
            Some(Sample::Bytes(bytes, literal))
        }
        Wire::Http(http) => http.response(&args, skipped, digit).ok().map(Sample::Response),
        Wire::Close | Wire::Open => None,
    };
    rows(signature, channel).into_iter().zip(FILLERS.into_iter().cycle()).filter_map(sample).collect()
}

/// Some messages of an action, as bytes.
pub fn examples(alphabet: &Alphabet, id: ActionId) -> impl Iterator<Item = Vec<u8>> {
    let all = samples(alphabet, id, first_channel(alphabet.signature(id))).into_iter();
    all.filter_map(|sample| if let Sample::Bytes(bytes, _) = sample { Some(bytes) } else { None })
}

impl Sample {
    /// What the format of `reader` makes of it.
    fn read_by(&self, reader: &Signature, channel: ChannelId) -> Option<Clash> {
        let known = reader.implied(Some(channel));
        match (self, &reader.wire) {
            (Sample::Response(response), Wire::Http(http)) => {
                let ways = Comparison::ways(response, http, reader, known).ok()?;
                (!ways.is_empty()).then_some(Clash::Swallows)
            }
            (Sample::Bytes(bytes, literal), Wire::Template(template)) => match template.fit(bytes, known)? {
                fit if fit.is_partial() => None,
                fit if fit.complete && fit.literal.len() == bytes.len() => Some(Clash::Swallows),
                fit => (fit.literal >= *literal).then_some(Clash::Overruns),
            },
            (Sample::Bytes(bytes, literal), Wire::Frame(frame)) => {
                let mut reader = frame.codec.reader(known);
                let progress = reader
                    .read(bytes, if frame.ends_with_datagram { Ending::Datagram } else { Ending::Open });
                let lead = literal.iter().take_while(|is_literal| **is_literal).count();
                match progress {
                    Progress::Whole(length, _) if length == bytes.len() => Some(Clash::Swallows),
                    Progress::Whole(..) => (reader.lead() > lead).then_some(Clash::Overruns),
                    Progress::Waits => (reader.lead() >= lead).then_some(Clash::Overruns),
                    Progress::Departs | Progress::Huge | Progress::PastLimit(_) => None,
                }
            }
            _ => None,
        }
    }

    /// The output that it is the default line of.
    fn as_line(&self, alphabet: &Alphabet) -> Option<ActionId> {
        let Sample::Bytes(bytes, _) = self else { return None };
        let action = alphabet.recognise(Direction::Output, std::str::from_utf8(bytes).ok()?)?;
        matches!(alphabet.signature(action.id).wire, Wire::Line).then_some(action.id)
    }

    fn size(&self) -> usize {
        match self {
            Sample::Bytes(bytes, _) => bytes.len(),
            Sample::Response(response) => response.body.len(),
        }
    }
}

/// The clashes among `outputs`, which are in order, by the output that takes and the one that is taken.
pub fn clashes(alphabet: &Alphabet, outputs: &[ActionId]) -> BTreeMap<(ActionId, ActionId), Clash> {
    let has_format = |id: &&ActionId| {
        matches!(alphabet.signature(**id).wire, Wire::Template(_) | Wire::Frame(_) | Wire::Http(_))
    };
    let readers: Vec<_> =
        outputs.iter().filter(has_format).map(|id| (*id, alphabet.signature(*id))).collect();
    let (mut found, mut work) = (BTreeMap::new(), 0);
    for &id in outputs.iter().filter(|_| !readers.is_empty()) {
        let (own, mut by_channel) = (alphabet.signature(id), BTreeMap::new());
        for &(reader, signature) in &readers {
            let shared = own.channels().find(|channel| signature.uses(*channel));
            work += 1;
            if work > MAX_WORK {
                return found;
            }
            let Some(channel) = shared else { continue };
            let samples = by_channel.entry(channel).or_insert_with(|| samples(alphabet, id, channel));
            work += samples.iter().map(|sample| COMPARISON + sample.size()).sum::<usize>();
            if reader == id {
                let line = samples.first().and_then(|first| first.as_line(alphabet)).filter(|line| {
                    samples.iter().all(|sample| sample.as_line(alphabet) == Some(*line))
                        && alphabet.signature(*line).uses(channel)
                        && outputs.binary_search(line).is_ok()
                });
                found.extend(line.map(|line| ((line, id), Clash::Swallows)));
                continue;
            }
            let readings: Vec<_> = samples.iter().map(|sample| sample.read_by(signature, channel)).collect();
            if readings.contains(&Some(Clash::Overruns)) {
                found.insert((reader, id), Clash::Overruns);
            } else if !readings.is_empty() && readings.iter().all(Option::is_some) {
                found.insert((reader, id), Clash::Swallows);
            }
        }
    }
    found
}

/// The parameters of an output that one message can give several values, each with a separator that it may hold.
pub fn ambiguities(signature: &Signature) -> BTreeMap<usize, &str> {
    let separators: IndexSet<&str> = match &signature.wire {
        Wire::Template(template) => template.separators().collect(),
        Wire::Http(http) => http.headers.templates().flat_map(|template| template.separators()).collect(),
        _ => IndexSet::new(),
    };
    let known = signature.implied(Some(first_channel(signature)));
    let ways = |separator: &str| {
        // Digits, so that a number can be taken for a piece of text.
        let text = format!("1{separator}1{separator}1");
        let argument = |(ty, known): (&Type, &Option<Value>)| match (known, ty.required()) {
            (None, Type::Str) => Some(Value::str(&text)),
            _ => known.clone().or_else(|| values(ty).into_iter().next()),
        };
        let args: Vec<Value> = signature.types().zip(&known).map(argument).collect::<Option<_>>()?;
        match &signature.wire {
            Wire::Template(template) => {
                let fit = template.fit(&template.render_with(&args, &text).ok()?, known.clone())?;
                Some([vec![fit.args], fit.others].concat())
            }
            Wire::Http(http) => {
                Comparison::ways(&http.response(&args, &text, "0").ok()?, http, signature, known.clone()).ok()
            }
            _ => None,
        }
    };
    let mut found = BTreeMap::new();
    for separator in separators.into_iter().take(MAX_SEPARATORS) {
        let ways = ways(separator).unwrap_or_default();
        for (at, _) in signature.types().enumerate().filter(|(_, ty)| matches!(ty.required(), Type::Str)) {
            if ways.windows(2).any(|pair| pair[0][at] != pair[1][at]) {
                found.entry(at).or_insert(separator);
            }
        }
    }
    found
}

/// Why an input with these arguments cannot be written, or an output cannot be read.
fn obstacle(signature: &Signature, args: &[Value]) -> Option<String> {
    match (&signature.wire, signature.direction) {
        (Wire::Template(template), _) => template.render(args).err(),
        (Wire::Http(http), Direction::Input) => http.request(args).err().map(|(cause, _)| cause),
        (Wire::Http(http), Direction::Output) => match http.response(args, "0", "1") {
            Ok(response) if !response.may_have_body() && http.needs_body() => {
                Some(format!("a response with the status {} has no body", response.status))
            }
            Ok(response) => {
                let known = args.iter().cloned().map(Some).collect();
                Comparison::of(&response, http, signature, known).ok()?.differences.into_iter().next()
            }
            Err(cause) => Some(cause),
        },
        _ => None,
    }
}

/// Why no action of `signature` with the arguments that are `fixed` can cross the wire.
pub fn impasse(signature: &Signature, fixed: &[Option<Value>]) -> Option<String> {
    let harmless = signature.types().map(|ty| values(ty).into_iter().next()).collect::<Option<Vec<_>>>()?;
    let mut obstacles =
        [harmless].into_iter().chain(rows(signature, first_channel(signature))).map(|mut args| {
            args.iter_mut().zip(fixed).for_each(|(arg, fixed)| *arg = fixed.as_ref().unwrap_or(arg).clone());
            obstacle(signature, &args)
        });
    obstacles.next()?.filter(|_| obstacles.all(|obstacle| obstacle.is_some()))
}
