//! Hard strings, and their twins.

use rand::Rng;
use rand::seq::SliceRandom;
use sparring_model::chooser::Random;
use unicode_normalization::UnicodeNormalization;

use super::{family, numbers, one_of};

const PUNCTUATION: &[u8] = b"!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~";
/// What programs most often quote with, or split at.
const DELIMITERS: &[u8] = b"\"\"''\\\\,,::;|=/%&#.";
const CONTROLS: [&str; 12] = ["\n", "\n", "\n", "\r", "\r\n", "\t", "\t", "\0", "\0", "\x1b", "\x1f", "\x7f"];
const SPACES: [&str; 8] = [" ", " ", " ", " ", " ", "  ", "\t", "\u{a0}"];

/// Two and three bytes; letters whose case or normal form has another length; the ends of Latin-1 and of the plane.
const FOREIGN: [&str; 22] = [
    "é", "é", "É", "ü", "ñ", "ß", "İ", "ı", "Σ", "ς", "ж", "e\u{301}", "\u{fb01}", "\u{212b}", "\u{ff21}",
    "日本", "한", "א", "\u{ff}", "\u{200b}", "\u{fffd}", "\u{ffff}",
];
const ASTRAL: [&str; 6] = ["😀", "🎉", "\u{10000}", "\u{1d11e}", "\u{10ffff}", "👩\u{200d}🔬"];

const NUMERIC: [&str; 22] = [
    "0", "0", "1", "-1", "-0", "00", "007", "010", "+5", "1.0", "1.50", "0.1", ".5", "1e3", "1E400", "0x10",
    "1_000", "1,5", " 7", "7 ", "12ab", "٣",
];

/// Words that stand for something else in a language or a protocol.
const RESERVED: [&str; 24] = [
    "null",
    "null",
    "None",
    "nil",
    "NULL",
    "undefined",
    "true",
    "false",
    "True",
    "NaN",
    "nan",
    "inf",
    "Infinity",
    "OK",
    "ERR",
    "__proto__",
    "constructor",
    "length",
    "*",
    "-",
    ".",
    "..",
    "[]",
    "{}",
];

/// What a second round of decoding, or a format string, would change.
const ESCAPES: [&str; 24] = [
    "%41", "%20", "%2F", "%", "%s", "%%", "{0}", "${a}", "$1", "\\n", "\\\\", "\\\"", "\\u0041", "\\0",
    "&amp;", "<b>", "a=b&c", "a+b", "../", "//", "''", "\"\"", "--", ".*",
];

/// The sizes of buffers and length fields, with their weights.
const LENGTHS: [(u32, usize); 13] = [
    (2, 8),
    (3, 16),
    (3, 32),
    (5, 64),
    (2, 100),
    (3, 128),
    (7, 256),
    (2, 512),
    (1, 1_000),
    (3, 1_024),
    (5, 4_096),
    (1, 16_384),
    (4, 65_536),
];

pub fn letters(length: usize, random: &mut Random) -> String {
    (0..length).map(|_| char::from(random.random_range(b'a'..=b'z'))).collect()
}

fn word(random: &mut Random) -> String {
    letters(random.random_range(1..=6), random)
}

/// The start of a random character, or the end.
fn boundary(text: &str, random: &mut Random) -> usize {
    (0..=random.random_range(0..=text.len())).rfind(|at| text.is_char_boundary(*at)).unwrap_or(0)
}

/// One to three pieces: alone, or at the start, at the end or in the middle of a word.
fn laced(random: &mut Random, piece: impl Fn(&mut Random) -> String) -> String {
    let mut text =
        if random.random_bool(0.15) { String::new() } else { letters(random.random_range(2..=6), random) };
    for _ in 0..one_of(&[1, 1, 1, 2, 3], random) {
        let middle = boundary(&text, random);
        text.insert_str(one_of(&[0, text.len(), middle, middle], random), &piece(random));
    }
    text
}

fn mark(marks: &[u8], random: &mut Random) -> String {
    char::from(one_of(marks, random)).into()
}

/// At a size, one short of it, or past it.
fn long(longest: usize, random: &mut Random) -> String {
    let fitting = LENGTHS.iter().take_while(|(_, length)| *length < longest).count();
    let size = family(&LENGTHS[..fitting.max(1)], !0, random);
    let past = random.random_range(2..=size / 16 + 8);
    let length = size - 1 + one_of(&[0, 1, 2, 2, past, past], random);
    let filler = match random.random_range(0..10) {
        0 => one_of(&FOREIGN, random),
        1 => one_of(&["é", "日", "😀"], random),
        2 => one_of(&["a", "0", "9", "ab"], random),
        _ => return letters(length, random),
    };
    // Letters in front make a cut at that size likely to split a character.
    let lead = letters(random.random_range(0..=2), random);
    let count = (length - lead.len()).div_ceil(filler.len());
    lead + &filler.repeat(count)
}

/// The caller checks that the wire can carry it.
pub fn string(favoured: u32, longest: usize, random: &mut Random) -> String {
    type Maker = fn(&mut Random, usize) -> String;
    const FAMILIES: [(u32, Maker); 14] = [
        (4, |_, _| String::new()),
        (12, |random, longest| long(longest, random)),
        (4, |random, _| one_of(&NUMERIC, random).into()),
        (3, |random, _| {
            one_of(&["", "", "0", "00", "+"], random).to_owned() + &numbers::int(!0, random).to_string()
        }),
        (4, |random, _| one_of(&RESERVED, random).into()),
        (4, |random, _| laced(random, |random| one_of(&SPACES, random).into())),
        (5, |random, _| laced(random, |random| mark(DELIMITERS, random))),
        (3, |random, _| laced(random, |random| mark(PUNCTUATION, random))),
        (1, |random, _| {
            let mut all: Vec<char> =
                ('\0'..='\x7f').filter(|c| !c.is_control() || random.random_bool(0.02)).collect();
            all.shuffle(random);
            all.into_iter().collect()
        }),
        (4, |random, _| laced(random, |random| one_of(&ESCAPES, random).into())),
        (5, |random, _| {
            laced(random, |random| match random.random_bool(0.8) {
                true => one_of(&CONTROLS, random).into(),
                false => char::from(random.random_range(1..32u8)).into(),
            })
        }),
        (5, |random, _| laced(random, |random| one_of(&FOREIGN, random).into())),
        (3, |random, _| laced(random, |random| one_of(&ASTRAL, random).into())),
        (3, |random, _| {
            laced(random, |random| match random.random_range(0..4) {
                0 => random.random_range(0..100).to_string(),
                1 => letters(1, random).repeat(random.random_range(3..=12)),
                _ => word(random).to_uppercase(),
            })
        }),
    ];
    family(&FAMILIES, favoured, random)(random, longest)
}

/// One that a careless program takes for `text`. It may be `text` itself, where that has nothing to change.
pub fn twin(text: &str, random: &mut Random) -> String {
    // What only such a text can show comes first.
    let way = match random.random_bool(0.5) {
        true if text.len() > 8 && text.is_ascii() || text.len() > 32 => random.random_range(5..=8),
        true if !text.is_ascii() => return respelled(text, random),
        true if text.parse::<f64>().is_ok() => {
            let (before, after) =
                one_of(&[("0", ""), ("0", ""), ("+", ""), ("", ".0"), ("", "0"), ("", " ")], random);
            return format!("{before}{text}{after}");
        }
        true if !text.chars().all(char::is_alphanumeric) => return cleaned(text, random),
        _ if random.random_bool(0.2) => random.random_range(0..4),
        _ => random.random_range(0..17),
    };
    let mut chars: Vec<char> = text.chars().collect();
    let (any, last) = (random.random_range(0..chars.len().max(1)), chars.len().saturating_sub(1));
    let other = |c: char, random: &mut Random| {
        char::from(b'a' + (c as u8).wrapping_sub(b'a').wrapping_add(random.random_range(1..26)) % 26)
    };
    match way {
        0 if text.to_uppercase() != text => return text.to_uppercase(),
        0 => return text.to_lowercase(),
        2 | 3 => return text.to_owned() + one_of(&[" ", " ", " ", "\0", "\0", "\n", "\t", "/", "."], random),
        4 => return one_of(&[" ", " ", " ", "0", "/"], random).to_owned() + text,
        _ if chars.is_empty() => return one_of(&[" ", "a", "0", "\0"], random).to_owned(),
        1 => {
            let c = &mut chars[one_of(&[0, any], random)];
            *c = if c.is_ascii_uppercase() { c.to_ascii_lowercase() } else { c.to_ascii_uppercase() };
        }
        5 | 6 => chars[last] = other(chars[last], random),
        7 => chars.push(other('a', random)),
        8 if random.random_bool(0.5) => chars.truncate(last),
        8 => chars[any] = other(chars[any], random),
        9 => chars.truncate(any.max(1)),
        10 => chars[0] = other(chars[0], random),
        11 => {
            chars[any] = char::from_u32(u32::from(chars[any]) ^ 1 << random.random_range(0..8)).unwrap_or('a')
        }
        // These two keep a sum of the bytes, and the common hash with the factor 31 or 33.
        12 => chars.swap(any, if any == last { 0 } else { any + 1 }),
        13 if any < last => {
            let shifted =
                |c: char, by: i32| u32::from(c).checked_add_signed(by).and_then(char::from_u32).unwrap_or(c);
            chars[any] = shifted(chars[any], 1);
            chars[any + 1] = shifted(chars[any + 1], one_of(&[-31, -31, -33], random));
        }
        13 | 14 => chars[any] = one_of(&['_', '?', '.', '%', '*'], random),
        15 => chars.splice(any.., [one_of(&['%', '*'], random)]).for_each(drop),
        _ => return format!("{text}{}{}", mark(b":/.-_", random), word(random)),
    }
    chars.into_iter().collect()
}

/// Another normal form or case, or what is left after a narrower encoding.
fn respelled(text: &str, random: &mut Random) -> String {
    let forms: [String; 8] = [
        text.nfd().collect(),
        text.nfc().collect(),
        text.nfkc().collect(),
        text.to_lowercase(),
        text.to_uppercase(),
        text.nfd().filter(char::is_ascii).collect(),
        text.replace(|c: char| !c.is_ascii(), "?"),
        text.chars()
            .map(|c| if c.is_ascii() { c } else { char::from_u32(u32::from(c) ^ 1).unwrap_or(c) })
            .collect(),
    ];
    let changed: Vec<&String> = forms.iter().filter(|form| *form != text).collect();
    // The first that differ are the normal forms, which are the likeliest to be confused.
    one_of(&changed[..if random.random_bool(0.4) { 1 } else { changed.len() }], random).clone()
}

/// With its odd characters trimmed, dropped, replaced or escaped.
fn cleaned(text: &str, random: &mut Random) -> String {
    let is_odd = |c: char| !c.is_alphanumeric();
    let escaped = |escape: fn(char) -> String| {
        text.chars().map(|c| if is_odd(c) { escape(c) } else { c.into() }).collect()
    };
    match random.random_range(0..7) {
        0 => text.trim_matches(is_odd).to_owned(),
        1 => text.replace(is_odd, ""),
        2 | 3 => text.replace(is_odd, one_of(&["_", "_", "-", " ", "+"], random)),
        4 => text.split(is_odd).next().unwrap_or_default().to_owned(),
        5 => escaped(|c| format!("%{:02X}", u32::from(c))),
        _ => escaped(|c| format!("\\{c}")),
    }
}
