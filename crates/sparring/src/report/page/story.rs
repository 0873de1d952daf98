//! One run, told event by event, with the states that the system may be in.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use sparring_engine::{Judge, Verdict};
use sparring_model::abridge::abridge;
use sparring_model::diagnostic::clip;
use sparring_model::{Event, Model, Result, State};

use super::{attempt, crossing};
use crate::draw::model::{Place, places};
use crate::host::Host;
use crate::trace::{Record, Trace};

/// A longer failure is told by its end, and any other run by its beginning.
const EVENTS: usize = 200;
/// The most states of one moment that are spelled out, and that are lit.
const SPELLED: usize = 6;
const LIT: usize = 200;
const WIDTH: usize = 400;

#[derive(Serialize, Deserialize)]
pub struct Story {
    /// Channels, or else processes.
    pub lanes: Vec<String>,
    pub messages: Vec<Message>,
    /// Before the first message, and after each.
    pub moments: Vec<Moment>,
    /// The events that are left out.
    pub earlier: usize,
    pub later: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Input,
    Output,
    Silence,
    Fault,
    /// What a scheduled process does.
    Turn,
}

#[derive(Serialize, Deserialize)]
pub struct Message {
    pub kind: Kind,
    pub lane: usize,
    pub text: String,
    pub bytes: String,
    pub millis: f64,
    pub raced: bool,
    pub is_wrong: bool,
    /// Its place in the order in which the system may have seen the run's events.
    pub turn: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Moment {
    pub places: Vec<Place>,
    /// Each state's name and variables.
    pub states: Vec<(String, Vec<String>)>,
    pub more: usize,
}

/// Splits what `Model::describe` gives at the commas outside its values.
fn parts(description: &str) -> Vec<String> {
    let (mut parts, mut start) = (Vec::new(), 0);
    let (mut depth, mut is_quoted, mut is_escaped) = (0, false, false);
    for (at, c) in description.char_indices() {
        match c {
            _ if std::mem::take(&mut is_escaped) => {}
            // A clipped value never closes.
            '…' if description[at..].starts_with("…,") => (depth, is_quoted) = (0, false),
            '\\' if is_quoted => is_escaped = true,
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth -= 1,
            ',' if depth <= 0 => parts.push(&description[std::mem::replace(&mut start, at + 1)..at]),
            _ => {}
        }
    }
    parts.into_iter().chain([&description[start..]]).map(|part| clip(part.trim(), WIDTH)).collect()
}

impl Moment {
    /// The states in which the system has read every input, and has said no more than has arrived.
    fn of(judge: &mut Judge) -> Result<Moment> {
        let model = judge.model();
        let mut states: IndexSet<State> = judge.outlook()?.present.into_iter().collect();
        if states.is_empty() {
            states.extend(judge.states().cloned());
        }
        let spell = |state: &State| {
            let (label, description) = (model.explain().state_label(state), model.explain().describe(state));
            let variables = match description.strip_prefix(&label) {
                Some("") => Vec::new(),
                rest => parts(rest.and_then(|rest| rest.strip_prefix(", with ")).unwrap_or(&description)),
            };
            // The description of processes tells where each is.
            (
                if model.capabilities().composition.is_some() { String::new() } else { clip(&label, WIDTH) },
                variables,
            )
        };
        let lit: IndexSet<Place> = states.iter().take(LIT).flat_map(|state| places(model, state)).collect();
        Ok(Moment {
            places: lit.into_iter().take(LIT).collect(),
            states: states.iter().take(SPELLED).map(spell).collect(),
            more: states.len().saturating_sub(SPELLED),
        })
    }
}

/// The process or else the channel of an event, with its number in the model.
fn lane_of<'a>(model: &'a dyn Model, record: &'a Record) -> Option<(usize, &'a str)> {
    if let Some((name, all)) = record.process.as_ref().zip(model.capabilities().composition) {
        return Some((all.processes.iter().position(|own| own.name == *name)?, name));
    }
    let channel = model.alphabet().channel(record.event.action()?.1);
    Some((channel, &model.alphabet().channels()[channel]))
}

impl Story {
    /// Judges `trace` afresh. `None` if it is empty, or after a warning.
    pub fn of(trace: &Trace, has_failed: bool, host: &dyn Host) -> Option<Story> {
        trace
            .records
            .first()
            .and_then(|_| attempt(host, "the report's trace", || Ok(Story::tell(trace, has_failed)?)))
    }

    fn tell(Trace { model, judging, records: all }: &Trace, has_failed: bool) -> Result<Story> {
        let records = if has_failed { all } else { &all[..all.len().min(EVENTS)] };
        let (earlier, alphabet) = (records.len().saturating_sub(EVENTS), model.alphabet());
        let mut judge = judging.judge(&**model, Default::default())?;
        judge.expect(records.iter().map(|record| &record.event))?;
        let is_scheduled = records.iter().any(|record| record.process.is_some());
        let turns = if is_scheduled || judge.has_time() {
            (0..records.len()).collect()
        } else {
            crossing::turns(&judge, records)
        };
        judge.observe_all(&records[..earlier])?;
        let lane = |record| lane_of(&**model, record);
        let mut lanes: IndexSet<(usize, &str)> = records[earlier..].iter().filter_map(lane).collect();
        lanes.sort_unstable();
        let (mut moments, mut messages) = (vec![Moment::of(&mut judge)?], Vec::new());
        for (record, turn) in records.iter().zip(turns).skip(earlier) {
            let before = judge.verdict();
            judge.at(record.stamp())?;
            let verdict = judge.observe(&record.event)?;
            moments.push(if verdict == Verdict::Pass { Moment::of(&mut judge)? } else { Moment::default() });
            messages.push(Message {
                kind: match record.event {
                    Event::Delta => Kind::Silence,
                    Event::Fault(_) => Kind::Fault,
                    _ if is_scheduled => Kind::Turn,
                    Event::Input(_) => Kind::Input,
                    Event::Output(_) => Kind::Output,
                },
                lane: lane(record).and_then(|own| lanes.get_index_of(&own)).unwrap_or(0),
                text: abridge(&alphabet.event_text(&record.event), WIDTH / 2),
                bytes: alphabet.shown_bytes(&record.bytes, WIDTH),
                millis: 1e3 * record.at.as_secs_f64(),
                raced: record.raced,
                is_wrong: before == Verdict::Pass && verdict == Verdict::Fail,
                turn,
            });
        }
        let lanes = match alphabet.channels() {
            _ if lanes.is_empty() => vec!["tester".to_owned()],
            [_] if !is_scheduled => vec!["tester".to_owned()],
            _ => lanes.into_iter().map(|(_, name)| name.to_owned()).collect(),
        };
        Ok(Story { lanes, messages, moments, earlier, later: all.len() - records.len() })
    }

    /// The named states that it passes, the latest first.
    pub fn locations(&self) -> impl Iterator<Item = u32> {
        self.moments.iter().rev().flat_map(|moment| &moment.places).filter_map(|place| match place {
            Place::Location(location) => Some(*location),
            _ => None,
        })
    }
}

#[test]
fn commas_inside_values_do_not_split() {
    let text = r#"a = [1, 2], b = "x, \", y", c = ["cut, o…, d = {1: (2, 3)}"#;
    assert_eq!(parts(text), ["a = [1, 2]", r#"b = "x, \", y""#, r#"c = ["cut, o…"#, "d = {1: (2, 3)}"]);
}
