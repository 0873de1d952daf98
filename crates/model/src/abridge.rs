//! Values and events for people: short, and with nothing hidden in them.

use crate::action::{Alphabet, Event};
use crate::diagnostic::clip;
use crate::value::bytes::{Quoted, unquote};
use crate::wire::departure::spaced;
use crate::wire::escape;

/// A collection of more items shows only its first and its last.
const ITEMS: usize = 6;
const FIRST_ITEMS: usize = 3;

/// What a terminal obeys, what reorders the text around it, and what looks like a space or like nothing.
fn is_hidden(c: char) -> bool {
    c.is_control()
        || c.is_whitespace() && c != ' '
        || matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}')
        || matches!(c, '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// `text` with those characters spelled as in JSON.
fn spelled(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' => shown.push_str("\\n"),
            '\r' => shown.push_str("\\r"),
            '\t' => shown.push_str("\\t"),
            _ if is_hidden(c) => shown.push_str(&format!("\\u{:04x}", u32::from(c))),
            _ => shown.push(c),
        }
    }
    shown
}

/// A value or an event in at most about `most` characters. Long strings and collections lose their middle and
/// give their size, so that near twins still differ and later arguments still show.
pub fn abridge(text: &str, most: usize) -> String {
    let fits = |text: &str| text.chars().nth(most).is_none();
    if fits(text) && fits(&spelled(text)) {
        return spelled(text);
    }
    let shown = |ends: usize| spelled(&shortened(text, ends.max(3)));
    // Where nothing fits, a few values that can be read say more than many that cannot.
    let fitting = [most / 3, most / 6, 3].into_iter().map(shown).find(|own| fits(own));
    fitting.unwrap_or_else(|| clip(&shown(most / 6), most))
}

impl Alphabet {
    /// [`Alphabet::event_text`] for the middle of a sentence.
    pub fn brief(&self, event: &Event) -> String {
        abridge(&self.event_text(event), 200)
    }

    /// Like [`bytes`], but in hexadecimal where the model has frames and the message is not text.
    pub fn shown_bytes(&self, message: &[u8], most: usize) -> String {
        let is_text = |text: &str| text.chars().all(|c| !c.is_control() || "\r\n\t".contains(c));
        if !self.has_frames() || str::from_utf8(message).is_ok_and(is_text) {
            return bytes(message, most);
        }
        if 3 * message.len() <= most + 1 {
            return spaced(message);
        }
        let (front, back) = (&message[..most / 6], &message[message.len() - most / 12..]);
        format!("{} … {} ({} bytes)", spaced(front), spaced(back), message.len())
    }
}

/// A message in at most about `most` characters. A long one keeps both its ends, and gives its size.
pub fn bytes(message: &[u8], most: usize) -> String {
    let shown = |part: &[u8]| spelled(&escape(part)).chars().collect::<Vec<char>>();
    let front = shown(&message[..message.len().min(4 * most + 4)]);
    if front.len() <= most {
        return String::from_iter(front);
    }
    let back = shown(&message[message.len().saturating_sub(most + 4)..]);
    let [front, back] =
        [&front[..most / 2], &back[back.len().saturating_sub(most / 4)..]].map(String::from_iter);
    format!("{front}…{back} ({} bytes)", message.len())
}

/// Each long string keeps `ends` characters at either end.
fn shortened(mut text: &str, ends: usize) -> String {
    let mut shown = String::new();
    // For each open bracket, where its items begin in `shown`.
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut has_strings = true;
    while let Some(c) = text.chars().next() {
        if has_strings && let Some((bytes, rest)) = unquote(text) {
            shown.push_str(&bytes_in_short(&bytes, ends));
            text = rest;
            continue;
        }
        if c == '"' && has_strings {
            let mut stream = serde_json::Deserializer::from_str(text).into_iter::<String>();
            if let Some(Ok(string)) = stream.next() {
                shown.push_str(&string_in_short(&string, ends));
                text = &text[stream.byte_offset()..];
                continue;
            }
            has_strings = false;
        }
        match c {
            '(' | '[' | '{' => open.push(vec![shown.len() + 1]),
            ',' => open.last_mut().into_iter().for_each(|starts| starts.push(shown.len() + 1)),
            ')' | ']' | '}' => {
                if let Some(starts) = open.pop().filter(|starts| c != ')' && starts.len() > ITEMS) {
                    let middle = starts[FIRST_ITEMS]..starts[starts.len() - 1];
                    shown.replace_range(middle, &format!(" … {} more,", starts.len() - FIRST_ITEMS - 1));
                }
            }
            _ => {}
        }
        shown.push(c);
        text = &text[c.len_utf8()..];
    }
    shown
}

fn string_in_short(text: &str, ends: usize) -> String {
    let (quoted, length) = (|text: &str| serde_json::Value::from(text).to_string(), text.chars().count());
    if length <= 2 * ends + 14 {
        return quoted(text);
    }
    let front: String = text.chars().take(ends).collect();
    let back: String = text.chars().skip(length - ends).collect();
    match text.chars().next().filter(|first| text.chars().all(|c| c == *first)) {
        Some(only) => format!("{} × {length}", quoted(only.encode_utf8(&mut [0; 4]))),
        None => format!("{}…{} ({} bytes)", quoted(&front), quoted(&back), text.len()),
    }
}

/// An escape takes four characters, so fewer bytes than characters are kept.
fn bytes_in_short(bytes: &[u8], ends: usize) -> String {
    let (whole, length) = (Quoted(bytes).to_string(), bytes.len());
    let ends = (ends * length / whole.len()).max(2);
    match bytes {
        _ if length <= 2 * ends + 4 => whole,
        [first, rest @ ..] if rest.iter().all(|byte| byte == first) => {
            format!("{} × {length}", Quoted(&[*first]))
        }
        _ => format!("{}…{} ({length} bytes)", Quoted(&bytes[..ends]), Quoted(&bytes[length - ends..])),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_value_keeps_its_ends_and_gives_its_size() {
        let long = "a".repeat(65_536);
        assert_eq!(abridge(&format!("?put(\"{long}a\", 7)"), 72), "?put(\"a\" × 65537, 7)");
        assert_eq!(
            abridge(&format!("!got(\"\\n{long}é\")"), 40),
            r#"!got("\naaaaa"…"aaaaaé" (65539 bytes))"#
        );
        let list = Vec::from_iter(1..=300);
        assert_eq!(
            abridge(&format!("?sum({list:?}, \"a, ]\")"), 72),
            r#"?sum([1, 2, 3, … 296 more, 300], "a, ]")"#
        );
        assert_eq!(abridge("?sum([1, 2, 3, 4, 5, 6, 7, 8])", 72), "?sum([1, 2, 3, 4, 5, 6, 7, 8])");
        assert_eq!(abridge(&format!("!<odd \"]{long}"), 9), "!<odd \"]a…");
    }

    #[test]
    fn long_bytes_keep_their_ends_too() {
        let event = |bytes: &[u8]| abridge(&format!("?put({}, \"b\", 7)", Quoted(bytes)), 72);
        assert_eq!(event(&[0xff; 300]), r#"?put(b"\xff" × 300, "b", 7)"#);
        assert_eq!(
            event(&Vec::from_iter(0..=255)),
            r#"?put(b"\x00\x01\x02\x03"…b"\xfc\xfd\xfe\xff" (256 bytes), "b", 7)"#
        );
    }

    #[test]
    fn nothing_stays_hidden() {
        assert_eq!(
            bytes(format!("SET \u{202e}{}\r\n", "x".repeat(99)).as_bytes(), 24),
            r"SET \u202exx…xx\r\n (108 bytes)"
        );
        assert_eq!(
            abridge("?say(\"\u{7f}\u{9b}\u{202e}\u{a0}é\")", 72),
            r#"?say("\u007f\u009b\u202e\u00a0é")"#
        );
    }
}
