//! Strings towards few bytes, and then towards simple characters.

use super::numbers;
use super::search::{bisect, fewest, plainest};

/// The simplest of each class of characters, and of each length in UTF-8.
const SIMPLE: [char; 9] = ['a', 'b', 'c', 'A', '0', ' ', 'é', '€', '😀'];
/// The most tests for making stretches of one string plain, and the most different characters that are simplified.
const STRETCHES: usize = 48;
const CHARACTERS: usize = 16;

/// The simplest is `a`. It makes no string empty, which may mean something else on a wire without quotes.
pub fn string<E>(text: &str, mut test: impl FnMut(&str) -> Result<bool, E>) -> Result<String, E> {
    if text == "a" || test("a")? {
        return Ok("a".to_owned());
    }
    let mut test_chars = |chars: &[char]| Ok(!chars.is_empty() && test(&String::from_iter(chars))?);
    let mut chars: Vec<char> = text.chars().collect();
    // As many bytes as before, so that a fault at some length stays.
    let plain = |c: &char| vec!['a'; c.len_utf8()];
    plainest(&mut chars, plain, 1, &mut test_chars)?;
    fewest(&mut chars, &mut test_chars)?;
    let length = chars.len();
    plainest(&mut chars, plain, STRETCHES, &mut test_chars)?;
    if chars.len() > length {
        fewest(&mut chars, &mut test_chars)?;
    }
    let odd = chars.iter().copied().filter(|c| *c != 'a').collect::<indexmap::IndexSet<char>>();
    for old in odd.into_iter().take(CHARACTERS) {
        let with = |new: char| chars.iter().map(|c| if *c == old { new } else { *c }).collect::<Vec<char>>();
        chars = with(character(old, |new| test_chars(&with(new)))?);
    }
    let text = String::from_iter(chars);
    let Some(n) = text.parse::<i128>().ok().filter(|n| n.to_string() == text && *n != i128::MIN) else {
        return Ok(text);
    };
    Ok(numbers::int(n, (-i128::MAX, i128::MAX), |n| test(&n.to_string()))?.to_string())
}

fn character<E>(old: char, mut test: impl FnMut(char) -> Result<bool, E>) -> Result<char, E> {
    let simpler = SIMPLE.into_iter().take_while(|new| *new != old && new.len_utf8() <= old.len_utf8());
    for new in simpler {
        if test(new)? {
            return Ok(new);
        }
    }
    let first = match old {
        'd'..='z' => 'c',
        'B'..='Z' => 'A',
        '1'..='9' => '0',
        _ => return Ok(old),
    };
    bisect(first as u128, old as u128, |code| test(code as u8 as char)).map(|code| code as u8 as char)
}

/// `a` to `z`, then `aa` and so on.
pub fn nth(n: usize) -> String {
    let before = (n / 26).checked_sub(1).map(nth).unwrap_or_default();
    format!("{before}{}", (b'a' + (n % 26) as u8) as char)
}
