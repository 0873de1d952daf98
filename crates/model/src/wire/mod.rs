//! Actions as bytes: the default line, the model's `as` template, a frame, or an HTTP message.

pub mod clashes;
mod decoder;
pub mod departure;
mod frames;
pub mod http;
mod repertoire;

pub use decoder::{Decoder, Message};
pub use repertoire::Repertoire;

use crate::action::{Action, Alphabet, Wire};
use crate::diagnostic::{Error, Result, clip};

/// The bytes of `action`. Opening and closing a channel have none.
pub fn encode(alphabet: &Alphabet, action: &Action) -> Result<Vec<u8>> {
    let line = || (alphabet.text(action) + "\n").into_bytes();
    if action.is_foreign() {
        return Ok(line());
    }
    let written = match &alphabet.signature(action.id).wire {
        Wire::Line | Wire::Http(_) => Ok(line()),
        Wire::Template(template) => template.render(action.args()),
        Wire::Frame(frame) => frame.codec.write(action.args()),
        Wire::Close | Wire::Open => Ok(Vec::new()),
    };
    written.map_err(|reason| {
        Error::new(format!("cannot put `{}` on the wire: {reason}", clip(&alphabet.text(action), 200)))
    })
}

/// Whether this input can be sent at all, as bytes and as a request.
pub fn can_carry(alphabet: &Alphabet, input: &Action) -> bool {
    match &alphabet.signature(input.id).wire {
        Wire::Http(http) => http.request(input.args()).is_ok(),
        Wire::Template(template) => template.render(input.args()).is_ok(),
        Wire::Frame(frame) => frame.codec.write(input.args()).is_ok(),
        Wire::Line | Wire::Close | Wire::Open => true,
    }
}

/// `action` for a person: its template if that is one line of plain text, and else its notation.
pub fn sentence(alphabet: &Alphabet, action: &Action) -> String {
    let line = encode(alphabet, action)
        .ok()
        .filter(|_| action.is_foreign() || !matches!(alphabet.signature(action.id).wire, Wire::Frame(_)))
        .and_then(|bytes| String::from_utf8(bytes).ok())
        .map(|text| text.trim_end().to_owned());
    line.filter(|line| !line.is_empty() && !line.contains(char::is_control))
        .unwrap_or_else(|| escape_controls(&alphabet.text(action)))
}

/// `text` with nothing left that a terminal would obey.
pub fn escape_controls(text: &str) -> String {
    text.chars().flat_map(|c| if c.is_control() { c.escape_default().collect() } else { vec![c] }).collect()
}

/// Bytes for people: printable text as it is, and the rest escaped.
pub fn escape(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                '\\' => text.push_str("\\\\"),
                _ if c.is_control() => {
                    text.extend(c.encode_utf8(&mut [0; 4]).as_bytes().escape_ascii().map(char::from))
                }
                _ => text.push(c),
            }
        }
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}
