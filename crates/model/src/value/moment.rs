//! A time that the tester does not know exactly. One that it does know is an int of microseconds.

use std::fmt;

use super::Value;

/// The moment `plus`, less the moment `minus`, plus `offset` microseconds. Moment 0 is the start of the tester's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Moment {
    pub plus: usize,
    pub minus: usize,
    pub offset: i128,
}

impl Moment {
    pub fn of(value: &Value) -> Option<Moment> {
        match value {
            Value::Moment(own) => Some(**own),
            _ => value.as_int().map(|offset| Moment { plus: 0, minus: 0, offset }),
        }
    }

    pub fn value(self) -> Value {
        if self.plus == self.minus { Value::int(self.offset) } else { Value::Moment(self.into()) }
    }

    /// `None` if that overflows, or is no longer the difference of two moments.
    pub fn sum(self, other: Moment) -> Option<Moment> {
        let offset = self.offset.checked_add(other.offset)?;
        let (plus, minus) = match (self.plus, self.minus, other.plus, other.minus) {
            (plus, minus, a, b) | (a, b, plus, minus) if a == b => (plus, minus),
            (plus, a, b, minus) | (a, minus, plus, b) if a == b => (plus, minus),
            _ => return None,
        };
        Some(Moment { plus, minus, offset })
    }

    pub fn difference(self, other: Moment) -> Option<Moment> {
        self.sum(Moment { plus: other.minus, minus: other.plus, offset: other.offset.checked_neg()? })
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "t{} - t{} + {}us", self.plus, self.minus, self.offset)
    }
}

/// For people, as in `61.2 ms`. It drops no digit below a minute.
pub fn spelled(micros: i128) -> String {
    let (unit, size) = match micros.unsigned_abs() {
        0..1_000_000 => ("ms", 1e3),
        _ => ("s", 1e6),
    };
    let number = micros as f64 / size;
    if number.abs() < 60.0 || unit == "ms" {
        format!("{number} {unit}")
    } else {
        format!("{} {unit}", (number * 1e3).round() / 1e3)
    }
}

/// The microseconds of a unit that may follow a number.
pub fn unit(name: &str) -> Option<u64> {
    Some(match name {
        "us" => 1,
        "ms" => 1_000,
        "s" => 1_000_000,
        "min" => 60_000_000,
        "h" => 3_600_000_000,
        _ => return None,
    })
}

/// The microseconds of a text such as `100ms` or `1.5s`.
pub fn duration(text: &str) -> Option<i128> {
    let (number, name) = text.split_at(text.find(|c: char| c.is_alphabetic())?);
    let size = unit(name)?;
    match number.parse::<i128>() {
        Ok(whole) => whole.checked_mul(size.into()),
        Err(_) => number.parse::<f64>().ok().map(|own| (own * size as f64).round() as i128),
    }
}
