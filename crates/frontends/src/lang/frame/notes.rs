//! What a reader notes when it is asked why bytes do not fit.

use std::ops::Range;
use std::sync::Arc;

use sparring_model::abridge::abridge;
use sparring_model::action::frame::Departure;
use sparring_model::types::Type;
use sparring_model::value::Value;
use sparring_model::wire::departure::spaced;
use sparring_model::wire::escape;

use super::steps::Slot;

/// Past this many, the frame is too far off to read on.
const MAX_DEPARTURES: usize = 8;

/// The bytes of a piece.
#[derive(Clone)]
pub struct Spot {
    pub label: Arc<str>,
    pub range: Range<usize>,
    /// For bytes that had to be decoded, where the undecoded ones are.
    pub within: Option<Range<usize>>,
}

#[derive(Default)]
pub struct Notes {
    /// Those that it has read past.
    pub departures: Vec<Departure>,
    /// The latest of those at which it has had to go back since, and whether that was the end of the bytes.
    pub furthest: Option<(Departure, bool)>,
    /// By slot, where its value was read.
    pub spots: Vec<Option<Spot>>,
}

impl Spot {
    pub fn departure(&self, cause: String) -> Departure {
        let (field, is_checksum, inner) = (self.label.to_string(), false, self.range.start);
        match &self.within {
            None => {
                Departure { offset: inner, length: self.range.len(), depth: inner, field, cause, is_checksum }
            }
            Some(outer) => {
                let cause = format!("{cause}, at offset {inner} of what these bytes stand for");
                Departure {
                    offset: outer.start,
                    length: outer.len(),
                    depth: outer.start + inner,
                    field,
                    cause,
                    is_checksum,
                }
            }
        }
    }
}

impl Notes {
    pub fn place(&mut self, slot: usize, spot: Option<Spot>) {
        if self.spots.len() <= slot {
            self.spots.resize(slot + 1, None);
        }
        self.spots[slot] = spot;
    }

    /// Notes a departure that can be read past. False if it is one too many.
    pub fn pass(&mut self, departure: Departure) -> bool {
        if self.departures.iter().all(|own| own.depth != departure.depth) {
            self.departures.push(departure);
        }
        self.furthest = None;
        self.departures.len() < MAX_DEPARTURES
    }

    /// Where several arms depart at one place, it is the choice that does.
    pub fn stop(&mut self, departure: Departure, is_short: bool) {
        if self.furthest.as_ref().is_none_or(|(own, _)| own.depth < departure.depth) {
            self.furthest = Some((departure, is_short));
        }
    }
}

/// Text as it is, and other bytes in hexadecimal.
pub fn shown(bytes: &[u8]) -> String {
    let (front, more) = if bytes.len() > 24 { (&bytes[..24], " …") } else { (bytes, "") };
    let is_text = bytes.len() > 1 && front.iter().all(|byte| matches!(byte, b' '..=b'~' | b'\r' | b'\n'));
    match bytes {
        [] => "nothing".to_owned(),
        _ if is_text => format!("\"{}\"{more}", escape(front)),
        _ => format!("{}{more}", spaced(front)),
    }
}

pub fn brief(value: &Value) -> String {
    abridge(&value.to_string(), 60)
}

/// What a slot can hold, after "is no".
pub fn kind_of(slot: &Slot) -> String {
    let ty = match slot.ty.required() {
        Type::Int(i128::MIN, _) => &Type::INT,
        own => own,
    };
    match slot.name.as_str() {
        _ if *ty == super::terms::SIZE => "size".to_owned(),
        "" | "_" => format!("`{ty}`"),
        name => format!("value for `{name}: {ty}`"),
    }
}
