//! Bytes as text: the notation `b"a\x00"`, which models and events share, and Latin-1.

use std::fmt;

/// Bytes in that notation. Only printable ASCII stands for itself.
pub struct Quoted<'a>(pub &'a [u8]);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::with_capacity(self.0.len() + 3);
        text.push_str("b\"");
        for byte in self.0 {
            match byte {
                b'\'' => text.push('\''),
                _ => text.extend(byte.escape_ascii().map(char::from)),
            }
        }
        text.push('"');
        f.write_str(&text)
    }
}

/// One character for each byte, so that what works on strings works on bytes.
pub fn to_latin1(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

/// The inverse of [`to_latin1`].
pub fn from_latin1(text: &str) -> Option<Vec<u8>> {
    text.chars().map(|c| u8::try_from(c).ok()).collect()
}

/// The byte that an escape stands for, and the length of the escape. `text` follows the backslash.
pub fn escaped(text: &[u8]) -> Option<(u8, usize)> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    Some(match text {
        [b'x', high, low, ..] => ((digit(high)? << 4 | digit(low)?) as u8, 3),
        [b'n', ..] => (b'\n', 1),
        [b'r', ..] => (b'\r', 1),
        [b't', ..] => (b'\t', 1),
        [b'0', ..] => (0, 1),
        [own @ (b'\\' | b'"' | b'\'' | b'/'), ..] => (*own, 1),
        _ => return None,
    })
}

/// The bytes at the start of `text`, and the text after them. A character stands for its UTF-8.
pub fn unquote(text: &str) -> Option<(Vec<u8>, &str)> {
    let (mut rest, mut bytes) = (text.strip_prefix("b\"")?, Vec::new());
    loop {
        let at = memchr::memchr2(b'"', b'\\', rest.as_bytes())?;
        bytes.extend_from_slice(&rest.as_bytes()[..at]);
        if rest.as_bytes()[at] == b'"' {
            return Some((bytes, &rest[at + 1..]));
        }
        let (byte, length) = escaped(&rest.as_bytes()[at + 1..])?;
        bytes.push(byte);
        rest = &rest[at + 1 + length..];
    }
}
