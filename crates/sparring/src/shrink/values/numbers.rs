//! Ints towards zero, and floats towards small whole numbers and few digits.

use super::search::{bisect, least};

/// From here on, not every whole number is a float.
const HUGE: f64 = (1u64 << 53) as f64;

pub fn int<E>(
    n: i128,
    (low, high): (i128, i128),
    mut test: impl FnMut(i128) -> Result<bool, E>,
) -> Result<i128, E> {
    let origin = 0.clamp(low, high);
    if n == origin || test(origin)? {
        return Ok(origin);
    }
    let mut n = if n < 0 && -n <= high && test(-n)? { -n } else { n };
    if n > 1 && low < 0 && test(-1)? {
        n = if test(1)? { 1 } else { -1 };
    }
    // A fault may lie in the last digit or the last bytes.
    for modulus in [10, 1 << 8, 1 << 16] {
        let rest = n % modulus;
        if rest != n && rest != origin && (low..=high).contains(&rest) && test(rest)? {
            n = rest;
            break;
        }
    }
    let at = |distance: u128| origin + (n - origin).signum() * distance as i128;
    least(n.abs_diff(origin), |distance| Ok(distance > 0 && test(at(distance))?)).map(at)
}

pub fn float<E>(mut x: f64, mut test: impl FnMut(f64) -> Result<bool, E>) -> Result<f64, E> {
    if x.to_bits() == 0 || test(0.0)? {
        return Ok(0.0);
    }
    if x.is_sign_negative() && x != 0.0 && test(-x)? {
        x = -x;
    }
    let sign = x.signum();
    let (mut x, mut test) = (x.abs(), |x: f64| test(sign * x));
    if !x.is_finite() {
        return Ok(sign * x);
    }
    let wholes = if x >= HUGE { vec![HUGE - 1.0] } else { vec![1.0, x.floor(), x.ceil()] };
    for whole in wholes {
        if (x >= HUGE || x.fract() != 0.0) && whole != 0.0 && test(whole)? {
            x = whole;
        }
    }
    let found = if x >= HUGE {
        let bits = |x: f64| u128::from(x.to_bits());
        let test = |bits: u128| test(f64::from_bits(bits as u64));
        huge(bits(HUGE) - 1, bits(x), test).map(|bits| f64::from_bits(bits as u64))?
    } else if x.fract() == 0.0 {
        least(x as u128, |n| Ok(n > 0 && test(n as f64)?))? as f64
    } else {
        fraction(x, test)?
    };
    Ok(sign * found)
}

/// Floats are ordered as their bits are. One that is at its boundary already costs two tests.
fn huge<E>(low: u128, high: u128, mut test: impl FnMut(u128) -> Result<bool, E>) -> Result<u128, E> {
    if high - low <= 1 || !test(high - 1)? && !test(low + (high - low) / 2)? {
        return Ok(high);
    }
    bisect(low, high, test)
}

/// Fewer decimal places first, then smaller digits.
fn fraction<E>(x: f64, mut test: impl FnMut(f64) -> Result<bool, E>) -> Result<f64, E> {
    let number = |digits: u128, places: u128| format!("{digits}e-{places}").parse().unwrap_or(x);
    let mut test = |digits: u128, places: u128| Ok(digits > 0 && test(number(digits, places))?);
    let text = x.to_string();
    let (whole, decimals) = text.split_once('.').unwrap_or_default();
    let (mut digits, mut places) = ([whole, decimals].concat().parse().unwrap_or(0), decimals.len() as u128);
    for simple in [1, 5] {
        if (1, simple) >= (places, digits) || test(simple, 1)? {
            return Ok(if (1, simple) >= (places, digits) { x } else { number(simple, 1) });
        }
    }
    let mut roundings =
        (1..=digits.checked_ilog10().unwrap_or(0).min(places as u32 - 1)).rev().flat_map(|cut| {
            let down = digits / 10u128.pow(cut);
            [down, down + 1].map(|own| (own, places - u128::from(cut)))
        });
    let rounded = loop {
        match roundings.next() {
            Some((digits, places)) if !test(digits, places)? => {}
            found => break found,
        }
    };
    (digits, places) = rounded.unwrap_or((digits, places));
    digits = least(digits, |own| test(own, places))?;
    places = least(places, |own| Ok(own > 0 && test(digits, own)?))?;
    Ok(number(digits, places))
}
