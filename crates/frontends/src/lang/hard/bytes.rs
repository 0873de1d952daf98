//! Hard bytes, and their twins.

use rand::Rng;
use rand::seq::SliceRandom;
use sparring_model::chooser::Random;

use super::{family, one_of, strings};

/// What ends a C string or a COBS frame, SLIP's and HDLC's marks with their escapes, and the ends of a signed byte.
const MARKS: [&[u8]; 18] = [
    b"\0",
    b"\0",
    b"\0",
    b"\0\0",
    b"\x01",
    b"\xff",
    b"\xff",
    b"\xc0",
    b"\xc0",
    b"\xdb",
    b"\xdb",
    b"\xdb\xdc",
    b"\xdb\xdd",
    b"\x7e",
    b"\x7d",
    b"\x7d\x5e",
    b"\x7f",
    b"\x80",
];

/// Line breaks, and what a terminal or a modem obeys: ETX, EOT, DLE, XON, XOFF, SUB and ESC.
const CONTROLS: [&[u8]; 15] = [
    b"\n",
    b"\n",
    b"\n",
    b"\r",
    b"\r\n",
    b"\r\n",
    b"\r\n\r\n",
    b"\x02",
    b"\x03",
    b"\x04",
    b"\x10",
    b"\x11",
    b"\x13",
    b"\x1a",
    b"\x1b",
];

/// A stray tail, a cut character, an overlong NUL, a surrogate, a code past the last, and byte order marks.
const NOT_TEXT: [&[u8]; 9] = [
    b"\x80",
    b"\xc3",
    b"\xe9",
    b"\xe2\x82",
    b"\xc0\x80",
    b"\xed\xa0\x80",
    b"\xf4\x90\x80\x80",
    b"\xff\xfe",
    b"\xef\xbb\xbf",
];

/// Where buffers end, a varint or a length field grows, and a COBS block is full; with their weights.
const LENGTHS: [(u32, usize); 13] = [
    (2, 8),
    (2, 16),
    (2, 32),
    (3, 64),
    (8, 128),
    (5, 254),
    (8, 256),
    (1, 508),
    (1, 512),
    (2, 1_024),
    (3, 4_096),
    (4, 16_384),
    (3, 65_536),
];

pub fn noise(length: usize, random: &mut Random) -> Vec<u8> {
    let mut bytes = vec![0; length];
    random.fill(&mut bytes[..]);
    bytes
}

/// One to three pieces: alone, or at the start, at the end or in the middle of a word.
fn laced(pieces: &[&[u8]], random: &mut Random) -> Vec<u8> {
    let length = if random.random_bool(0.2) { 0 } else { random.random_range(1..=6) };
    let mut bytes = strings::letters(length, random).into_bytes();
    for _ in 0..one_of(&[1, 1, 1, 2, 3], random) {
        let middle = random.random_range(0..=bytes.len());
        let at = one_of(&[0, bytes.len(), middle, middle], random);
        bytes.splice(at..at, one_of(pieces, random).iter().copied());
    }
    bytes
}

/// Next to a size, or as far short of it as a header is long, or the most that fits.
fn long(longest: usize, random: &mut Random) -> Vec<u8> {
    let fitting = LENGTHS.iter().take_while(|(_, length)| *length <= longest + 1).count();
    let size = family(&LENGTHS[..fitting.max(1)], !0, random);
    let short = size - random.random_range(2..=16.min(size));
    let length = one_of(&[size - 1, size, size + 1, size - 1, size, short, short, short], random);
    filled(if random.random_bool(0.05) { longest } else { length.min(longest) }, random)
}

/// Bytes of this length that are hard in their content.
pub fn filled(length: usize, random: &mut Random) -> Vec<u8> {
    match random.random_range(0..8) {
        0 => vec![0; length],
        1 => vec![0xff; length],
        2 => one_of(&MARKS, random).iter().copied().cycle().take(length).collect(),
        3 => noise(length, random).into_iter().map(|byte| byte.max(1)).collect(),
        4 => strings::letters(length, random).into_bytes(),
        _ => noise(length, random),
    }
}

/// The caller checks that the wire can carry them.
pub fn bytes(favoured: u32, longest: usize, random: &mut Random) -> Vec<u8> {
    type Maker = fn(&mut Random, usize) -> Vec<u8>;
    const FAMILIES: [(u32, Maker); 8] = [
        (4, |_, _| Vec::new()),
        (12, |random, longest| long(longest, random)),
        (4, |random, _| vec![one_of(&[0, 0xff], random); one_of(&[1, 1, 2, 3, 4, 8], random)]),
        (8, |random, _| laced(&MARKS, random)),
        (5, |random, _| laced(&CONTROLS, random)),
        (4, |random, _| laced(&NOT_TEXT, random)),
        (2, |random, longest| {
            let mut all = Vec::from_iter(0..=255);
            if random.random_bool(0.5) {
                all.shuffle(random);
            }
            all.into_iter().take(longest).collect()
        }),
        (3, |random, longest| strings::string(!0, longest.min(64), random).into_bytes()),
    ];
    family(&FAMILIES, favoured, random)(random, longest)
}

/// What a careless program takes for `bytes`. It may be the same, where those have nothing to change.
pub fn twin(bytes: &[u8], random: &mut Random) -> Vec<u8> {
    let mut twin = bytes.to_vec();
    let Some(last) = bytes.len().checked_sub(1) else { return vec![one_of(b"\0\0 a\xff", random)] };
    let any = random.random_range(0..=last);
    match random.random_range(0..16) {
        0..=2 => twin.push(one_of(b"\0\0\0 \n\xff", random)),
        3 => twin.insert(0, 0),
        4 => twin.truncate(last),
        // These are equal as C strings, and the next as text with a stand-in for what is not UTF-8.
        5 => match bytes.iter().position(|byte| *byte == 0) {
            Some(end) => twin.truncate(end),
            None => twin.extend([0, random.random()]),
        },
        6 => return String::from_utf8_lossy(bytes).into_owned().into_bytes(),
        7 | 8 => twin[last] ^= 1 << random.random_range(0..8),
        9 => twin[any] ^= 1 << random.random_range(0..8),
        10 => twin[any] ^= 0x80,
        11 => twin[any] ^= 0x20,
        // These keep a sum of the bytes.
        12 => twin.swap(any, if any == last { 0 } else { any + 1 }),
        13 => twin.reverse(),
        _ => return strings::twin(&String::from_utf8_lossy(bytes), random).into_bytes(),
    }
    twin
}
