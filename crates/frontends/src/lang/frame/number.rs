//! Numbers as bytes.

use sparring_model::types::Type;
use sparring_model::value::Value;

/// Enough for 64 bits.
const LONGEST_VARINT: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Int {
        bytes: usize,
        is_signed: bool,
        is_little: bool,
    },
    /// Read and written as the unsigned int of its bits.
    Float {
        bytes: usize,
        is_little: bool,
    },
    /// Seven bits a byte, lowest first. Zigzag puts the sign into the lowest bit.
    Varint {
        is_zigzag: bool,
    },
}

pub enum Unreadable {
    /// It has at least so many bytes.
    Short(usize),
    TooLong,
}

/// The least and the greatest int of so many bits.
pub fn range(bits: u32, is_signed: bool) -> (i128, i128) {
    if is_signed { (-(1 << (bits - 1)), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) }
}

/// The lowest `bits` of `n`.
pub fn lowest(n: i128, bits: u32, is_signed: bool) -> i128 {
    if is_signed { n << (128 - bits) >> (128 - bits) } else { n & ((1 << bits) - 1) }
}

/// A bool is 0 or 1, and a variant its position.
pub fn to_int(value: &Value) -> Option<i128> {
    match value {
        Value::Bool(own) => Some((*own).into()),
        Value::Enum(variant) => Some(variant.index.into()),
        _ => value.as_int(),
    }
}

pub fn from_int(n: i128, ty: &Type) -> Option<Value> {
    match ty.required() {
        Type::Bool => matches!(n, 0 | 1).then_some(Value::Bool(n == 1)),
        Type::Enum(own) => own.variants.get(usize::try_from(n).ok()?).cloned(),
        Type::Int(low, high) => (*low..=*high).contains(&n).then(|| Value::int(n)),
        _ => None,
    }
}

/// The ints that stand for the values of `ty`.
pub fn span_of(ty: &Type) -> Option<(i128, i128)> {
    match ty.required() {
        Type::Bool => Some((0, 1)),
        Type::Enum(own) => Some((0, own.variants.len() as i128 - 1)),
        Type::Int(low, high) => Some((*low, *high)),
        _ => None,
    }
}

impl Number {
    pub fn named(name: &str) -> Option<Number> {
        if let "varint" | "zigzag" = name {
            return Some(Number::Varint { is_zigzag: name == "zigzag" });
        }
        let (stem, is_little) = match name.strip_suffix("le") {
            Some(stem) => (stem, true),
            None => (name.strip_suffix("be").unwrap_or(name), false),
        };
        let (letter, bits) = stem.split_at_checked(1)?;
        let bytes = (1..=8).find(|bytes: &usize| (8 * bytes).to_string() == bits)?;
        match letter {
            "u" | "i" => Some(Number::Int { bytes, is_signed: letter == "i", is_little }),
            "f" if matches!(bytes, 4 | 8) => Some(Number::Float { bytes, is_little }),
            _ => None,
        }
    }

    pub fn width(self) -> Option<usize> {
        match self {
            Number::Int { bytes, .. } | Number::Float { bytes, .. } => Some(bytes),
            Number::Varint { .. } => None,
        }
    }

    pub fn bits(self) -> u32 {
        self.width().map_or(64, |bytes| 8 * bytes as u32)
    }

    fn is_signed(self) -> bool {
        matches!(self, Number::Int { is_signed: true, .. } | Number::Varint { is_zigzag: true })
    }

    pub fn range(self) -> (i128, i128) {
        range(self.bits(), self.is_signed())
    }

    /// Writes the lowest bits of `n`.
    pub fn write(self, n: i128, out: &mut Vec<u8>) {
        match self {
            Number::Int { bytes, is_little, .. } | Number::Float { bytes, is_little } => {
                let start = out.len();
                out.extend_from_slice(&n.to_le_bytes()[..bytes]);
                if !is_little {
                    out[start..].reverse();
                }
            }
            Number::Varint { is_zigzag } => {
                let mut rest = (if is_zigzag { (n << 1) ^ (n >> 127) } else { n }) as u64;
                while rest >= 0x80 {
                    out.push(rest as u8 | 0x80);
                    rest >>= 7;
                }
                out.push(rest as u8);
            }
        }
    }

    /// The number at the start of `bytes`, and its length.
    pub fn read(self, bytes: &[u8]) -> Result<(i128, usize), Unreadable> {
        match self {
            Number::Int { bytes: width, is_little, .. } | Number::Float { bytes: width, is_little } => {
                let own = bytes.get(..width).ok_or(Unreadable::Short(width))?.iter();
                let append = |n: i128, byte: &u8| n << 8 | i128::from(*byte);
                let n = if is_little { own.rfold(0, append) } else { own.fold(0, append) };
                Ok((lowest(n, self.bits(), self.is_signed()), width))
            }
            Number::Varint { is_zigzag } => {
                let Some(last) = bytes.iter().take(LONGEST_VARINT).position(|byte| *byte < 0x80) else {
                    let is_short = bytes.len() < LONGEST_VARINT;
                    return Err(if is_short {
                        Unreadable::Short(bytes.len() + 1)
                    } else {
                        Unreadable::TooLong
                    });
                };
                let n = bytes[..=last].iter().rfold(0, |n: i128, byte| n << 7 | i128::from(byte & 0x7f));
                if n > u64::MAX.into() {
                    return Err(Unreadable::TooLong);
                }
                Ok((if is_zigzag { (n >> 1) ^ -(n & 1) } else { n }, last + 1))
            }
        }
    }

    /// The int that stands for `value`, if it is in the range.
    pub fn encode(self, value: &Value) -> Option<i128> {
        match (self, value) {
            (Number::Float { bytes: 4, .. }, Value::Float(x)) => Some((x.0 as f32).to_bits().into()),
            (Number::Float { .. }, Value::Float(x)) => Some(x.0.to_bits().into()),
            _ => to_int(value).filter(|n| (self.range().0..=self.range().1).contains(n)),
        }
    }

    /// An `f32` is its exact value, or else the shortest decimal that rounds to it, as a model would write that.
    pub fn decode(self, n: i128, ty: &Type, is_exact: bool) -> Option<Value> {
        match self {
            Number::Float { bytes: 4, .. } => {
                let x = f32::from_bits(n as u32);
                Some(Value::float(if is_exact { x.into() } else { format!("{x:e}").parse().ok()? }))
            }
            Number::Float { .. } => Some(Value::float(f64::from_bits(n as u64))),
            _ => from_int(n, ty),
        }
    }
}
