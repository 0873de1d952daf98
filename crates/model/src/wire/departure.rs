//! Bytes that fit no frame: which frame is the nearest, and where they depart from it.
//!
//! The foreign action holds the bytes in hexadecimal, so a saved trace explains itself as the live test did.

use std::cmp::Reverse;
use std::fmt::Write;

use super::frames;
use crate::action::frame::{Departure, Ending, Inspection};
use crate::action::{Action, Alphabet, ChannelId, Direction, Signature};
use crate::diagnostic::count;

/// Of a longer message, the foreign action only keeps the part around the departure, as it is shown.
const MAX_KEPT: usize = 16 << 10;
const ROW: usize = 16;
/// How many rows are shown before and after the departure.
const CONTEXT: usize = 4;

const FRAME: &str = "frame";
const DATAGRAM: &str = "datagram";
const CHECKSUM: &str = " with a bad checksum";

pub(super) struct Nearest<'a> {
    signature: &'a Signature,
    pub inspection: Inspection,
}

/// `11 03 ff`.
pub fn spaced(bytes: &[u8]) -> String {
    Vec::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))).join(" ")
}

/// The frame with the fewest departures, and then with the latest first one. One that cannot be read on counts twice,
/// and so does one that has the wrong first byte and leaves bytes over.
pub(super) fn nearest<'a>(
    alphabet: &'a Alphabet,
    (direction, channel): (Direction, Option<ChannelId>),
    bytes: &[u8],
    ending: Ending,
) -> Option<Nearest<'a>> {
    let each = frames::of(alphabet, direction, channel).map(|(_, signature, frame)| Nearest {
        signature,
        inspection: frame.codec.inspect(bytes, ending, signature.implied(channel)),
    });
    each.filter(|own| !own.inspection.departures.is_empty()).min_by_key(|Nearest { inspection, .. }| {
        let is_stuck = inspection.length.is_none() && !inspection.is_short;
        let depth = inspection.departures[0].depth;
        let is_far = depth == 0 && inspection.length.is_some_and(|length| length < bytes.len());
        (inspection.departures.len() + usize::from(is_stuck || is_far), Reverse(depth))
    })
}

impl Nearest<'_> {
    pub fn first(&self) -> &Departure {
        &self.inspection.departures[0]
    }

    pub fn is_of(&self, other: &Nearest) -> bool {
        self.signature.name == other.signature.name
    }

    /// The text of the foreign action for `bytes`.
    pub fn text(&self, bytes: &[u8], ending: Ending) -> String {
        let noun = if ending == Ending::Datagram { DATAGRAM } else { FRAME };
        let flaw = if self.first().is_checksum { CHECKSUM } else { "" };
        if bytes.len() > MAX_KEPT {
            let note = self.note(bytes).replace('\n', "\\n");
            return format!("<{noun}{flaw} of {}: {note}>", count(bytes.len(), "byte"));
        }
        format!("<{noun}{flaw}: {}>", spaced(bytes))
    }

    fn note(&self, bytes: &[u8]) -> String {
        let (first, noun, name) = (self.first(), self.signature.direction.noun(), &self.signature.name);
        let mut note = match first.is_checksum {
            true => format!("bad checksum: these bytes would be `{name}`, but for"),
            false => format!("these bytes fit no {noun}. The nearest is `{name}`, but for"),
        };
        let _ = write!(
            note,
            " `{}` at offset {}:\n{}\n{}",
            first.field,
            first.offset,
            first.cause,
            dump(bytes, first)
        );
        for own in self.inspection.departures.iter().skip(1).take(3) {
            let _ = write!(note, "\nthen `{}` at offset {}: {}", own.field, own.offset, own.cause);
        }
        note
    }
}

/// Rows of hexadecimal and text, with marks under the departure.
fn dump(bytes: &[u8], at: &Departure) -> String {
    let (marked, rows) = (at.offset / ROW, bytes.len().div_ceil(ROW).max(at.offset / ROW + 1));
    let (first, end) = (marked.saturating_sub(CONTEXT), rows.min(marked + CONTEXT + 1));
    let mut lines = Vec::from_iter((first > 0).then(|| "…".to_owned()));
    for row in first..end {
        let own = &bytes[(row * ROW).min(bytes.len())..((row + 1) * ROW).min(bytes.len())];
        let text = own.iter().map(|&byte| if (b' '..=b'~').contains(&byte) { char::from(byte) } else { '.' });
        lines.push(
            format!("{:5}  {:47}  {}", row * ROW, spaced(own), String::from_iter(text)).trim_end().to_owned(),
        );
        if row == marked {
            let marks = vec!["^^"; at.length.clamp(1, ROW - at.offset % ROW)].join(" ");
            lines.push(format!("{}{marks}", " ".repeat(7 + 3 * (at.offset % ROW))));
        }
    }
    lines.extend((end < rows).then(|| format!("… {} in all", count(bytes.len(), "byte"))));
    lines.join("\n")
}

/// For the foreign action of bytes that fit no frame: their dump, and where they depart from the nearest.
pub fn explain(alphabet: &Alphabet, direction: Direction, foreign: &Action) -> Option<String> {
    let text = alphabet.text(foreign);
    let (head, rest) = text.strip_prefix('<')?.strip_suffix('>')?.split_once(": ")?;
    let ending = match head.split(' ').next()? {
        FRAME => Ending::Closed,
        DATAGRAM => Ending::Datagram,
        _ => return None,
    };
    let Ok(bytes) = hex::decode(rest.replace(' ', "")) else { return Some(rest.replace("\\n", "\n")) };
    // Where channels share a stream, the foreign action is on the first whatever it was meant for.
    let shares = alphabet.channel(foreign) == 0 && super::Decoder::needs_own_stream(alphabet).is_none();
    let own = Some(alphabet.channel(foreign));
    let on = |channel| nearest(alphabet, (direction, channel), &bytes, ending);
    let fits_elsewhere = || {
        frames::of(alphabet, direction, None).any(|(_, signature, frame)| {
            frame.codec.inspect(&bytes, ending, signature.implied(None)).departures.is_empty()
        })
    };
    Some(on(own.filter(|_| !shares || fits_elsewhere()))?.note(&bytes))
}
