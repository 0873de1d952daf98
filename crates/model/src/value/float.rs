//! A double that can be a key.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

/// Compared by value, so -0.0 equals 0.0, though it keeps its sign. NaN equals itself and sorts last.
#[derive(Clone, Copy, Debug)]
pub struct Float(pub f64);

impl Float {
    /// The one double that stands for all that equal this one.
    pub fn canonical(self) -> f64 {
        if self.0.is_nan() { f64::NAN.copysign(1.0) } else { self.0 + 0.0 }
    }
}

impl PartialEq for Float {
    fn eq(&self, other: &Float) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Float {}

impl PartialOrd for Float {
    fn partial_cmp(&self, other: &Float) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Float {
    fn cmp(&self, other: &Float) -> Ordering {
        self.0.partial_cmp(&other.0).unwrap_or_else(|| self.0.is_nan().cmp(&other.0.is_nan()))
    }
}

impl Hash for Float {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // Round numbers differ only in their high bits, which a multiplying hash spreads poorly.
        let bits = if self.0.is_nan() { u64::MAX } else { self.canonical().to_bits() };
        state.write_u64(bits ^ bits >> 32);
    }
}

/// The shortest text that reads back as the same double, with a point or an exponent if it is finite.
impl fmt::Display for Float {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_nan() { f.write_str("nan") } else { write!(f, "{:?}", self.0) }
    }
}
