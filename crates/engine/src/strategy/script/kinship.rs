//! How one value was made from another, so that the same can be done to a third.

use sparring_model::Value;
use sparring_model::value::bytes::{from_latin1, to_latin1};

/// Ints this close are neighbours.
const NEAR: u128 = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kinship {
    Upper,
    Lower,
    /// Some letters have the other case.
    Recased,
    /// So many characters are cut from each end, and these texts put in their place.
    Spliced {
        cut: [usize; 2],
        added: [String; 2],
    },
    Offset(i128),
    /// So many floats further from zero.
    Steps(i64),
    Negated,
}

impl Kinship {
    /// `None` unless `twin` is a near twin of `value`, holds it, or is most of it.
    pub fn between(value: &Value, twin: &Value) -> Option<Kinship> {
        match (value, twin) {
            _ if value == twin => None,
            (Value::Str(text), Value::Str(twin)) => of_texts(text, twin),
            (Value::Bytes(bytes), Value::Bytes(twin)) => of_texts(&to_latin1(bytes), &to_latin1(twin)),
            (Value::Float(x), Value::Float(y)) if x.0 == -y.0 => Some(Kinship::Negated),
            (Value::Float(x), Value::Float(y)) => {
                let steps = (y.0.to_bits() as i64).wrapping_sub(x.0.to_bits() as i64);
                (u128::from(steps.unsigned_abs()) <= NEAR).then_some(Kinship::Steps(steps))
            }
            _ => {
                let (n, m) = (value.as_int()?, twin.as_int()?);
                let is_near = n.abs_diff(m) <= NEAR || n.abs_diff(m).is_power_of_two();
                if n == -m { Some(Kinship::Negated) } else { is_near.then_some(Kinship::Offset(m - n)) }
            }
        }
    }

    /// The twin of `value`. It is never an empty string.
    pub fn apply(&self, value: &Value) -> Option<Value> {
        let text = match (self, value) {
            (_, Value::Bytes(bytes)) => {
                let twin = self.apply(&Value::str(&to_latin1(bytes)))?;
                return Some(Value::bytes(&from_latin1(&twin.to_text())?));
            }
            (Kinship::Offset(by), _) => return Some(Value::int(value.as_int()? + by)),
            (Kinship::Negated, Value::Float(x)) => return Some(Value::float(-x.0)),
            (Kinship::Negated, _) => return Some(Value::int(-value.as_int()?)),
            (Kinship::Steps(steps), Value::Float(x)) => {
                let twin = f64::from_bits(x.0.to_bits().checked_add_signed(*steps)?);
                return twin.is_finite().then(|| Value::float(twin));
            }
            (Kinship::Upper, Value::Str(text)) if text.to_uppercase() != **text => text.to_uppercase(),
            (Kinship::Lower, Value::Str(text)) if text.to_lowercase() != **text => text.to_lowercase(),
            (Kinship::Upper | Kinship::Lower | Kinship::Recased, Value::Str(text)) => recased(text)?,
            (Kinship::Spliced { cut, added }, Value::Str(text)) => spliced(text, *cut, added)?,
            _ => return None,
        };
        (!text.is_empty()).then(|| Value::str(&text))
    }
}

fn of_texts(text: &str, twin: &str) -> Option<Kinship> {
    if text.is_empty() || twin.is_empty() {
        return None;
    }
    let length = |own: &str| own.chars().count();
    let splice = |cut: [&str; 2], added: [&str; 2]| {
        Some(Kinship::Spliced { cut: cut.map(length), added: added.map(str::to_owned) })
    };
    if let Some((before, after)) = twin.split_once(text) {
        return splice(["", ""], [before, after]);
    }
    if let Some((before, after)) = text.split_once(twin) {
        return splice([before, after], ["", ""]).filter(|_| 2 * twin.len() >= text.len());
    }
    if text.chars().flat_map(char::to_lowercase).eq(twin.chars().flat_map(char::to_lowercase)) {
        return Some(match () {
            () if text.to_uppercase() == twin => Kinship::Upper,
            () if text.to_lowercase() == twin => Kinship::Lower,
            () => Kinship::Recased,
        });
    }
    let shared = |pairs: &mut dyn Iterator<Item = (char, char)>| {
        pairs.take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum::<usize>()
    };
    let front = shared(&mut text.chars().zip(twin.chars()));
    let back = shared(&mut text.chars().rev().zip(twin.chars().rev()));
    match () {
        () if 2 * (front + back) < text.len().max(twin.len()) => None,
        () if front >= back => splice(["", &text[front..]], ["", &twin[front..]]),
        () => splice([&text[..text.len() - back], ""], [&twin[..twin.len() - back], ""]),
    }
}

/// With its first letter in the other case.
fn recased(text: &str) -> Option<String> {
    let (at, letter) = text.char_indices().find(|(_, c)| c.is_lowercase() || c.is_uppercase())?;
    let other: String =
        if letter.is_lowercase() { letter.to_uppercase().collect() } else { letter.to_lowercase().collect() };
    Some([&text[..at], &other, &text[at + letter.len_utf8()..]].concat())
}

fn spliced(text: &str, [front, back]: [usize; 2], [before, after]: &[String; 2]) -> Option<String> {
    let kept = text.chars().count().checked_sub(front + back)?;
    let middle: String = text.chars().skip(front).take(kept).collect();
    let other = |own: &str| own.chars().map(|c| if c == 'b' { 'c' } else { 'b' }).collect::<String>();
    let twin = format!("{before}{middle}{after}");
    // The new ends may happen to be the old ones.
    Some(if twin == text { format!("{}{middle}{}", other(before), other(after)) } else { twin })
}

#[test]
fn a_twin_is_made_again_from_another_value() {
    let again = |[value, twin, other]: [&str; 3]| {
        let kinship = Kinship::between(&Value::str(value), &Value::str(twin))?;
        kinship.apply(&Value::str(other)).map(|own| own.to_text())
    };
    assert_eq!(again(["k3y", "K3Y", "ab"]).unwrap(), "AB");
    assert_eq!(again(["K3Y", "k3y", "a"]).unwrap(), "A");
    assert_eq!(again(["key", " key\t", "é"]).unwrap(), " é\t");
    assert_eq!(again(["/items/abcdefgh", "abcdefgh", "/items/xy"]).unwrap(), "xy");
    assert_eq!(again(["prefix1", "prefixa", "xy"]).unwrap(), "xa");
    assert_eq!(again(["prefix1", "prefixa", "aa"]).unwrap(), "ab");
    assert_eq!(again(["apple", "pears", "a"]), None);
    let kinship = Kinship::between(&Value::Int(77), &Value::int(77 + (1 << 63))).unwrap();
    assert_eq!(kinship.apply(&Value::Int(0)), Some(Value::int(1 << 63)));
}
