//! Hard ints and floats, and their twins.

use rand::Rng;
use sparring_model::chooser::Random;

use super::{family, one_of};

type Maker<T> = fn(&mut Random) -> T;

/// The widths at which machine types end, a double's 53 bits among them.
const WIDTHS: [u32; 14] = [7, 8, 15, 16, 16, 24, 31, 31, 32, 32, 53, 53, 63, 64];

fn near(n: i128, random: &mut Random) -> i128 {
    n + one_of(&[-1, 0, 1], random)
}

/// Its magnitude is at most 2⁶⁴ + 1.
pub fn int(favoured: u32, random: &mut Random) -> i128 {
    const FAMILIES: [(u32, Maker<i128>); 6] = [
        (8, |random| near(1 << one_of(&WIDTHS, random), random)),
        (4, |random| near(1 << random.random_range(1..=64), random)),
        (2, |random| near(10i128.pow(random.random_range(1..=6)), random)),
        (1, |random| near(10i128.pow(random.random_range(7..=19)), random)),
        (3, |random| one_of(&[0, 0, 1, -1, -1], random)),
        (3, |random| (random.random::<u64>() >> random.random_range(0..56)).into()),
    ];
    let magnitude = family(&FAMILIES, favoured, random)(random);
    if random.random_bool(0.3) { -magnitude } else { magnitude }
}

/// One that a narrower type, a small table or a rounding would take for `n`.
pub fn int_twin(n: i128, random: &mut Random) -> i128 {
    let sign = one_of(&[-1, 1], random);
    match random.random_range(0..10) {
        0..=2 => n + sign,
        3 => -n,
        4..=5 => n ^ 1 << random.random_range(0..64),
        6..=7 => n + (sign << one_of(&[8, 16, 32, 32], random)),
        8 => n + (sign << random.random_range(3..=12)),
        _ => one_of(&[n * 10, n / 10], random),
    }
}

/// Always finite.
pub fn float(favoured: u32, random: &mut Random) -> f64 {
    const EDGES: [f64; 9] = [
        5e-324,
        f64::MIN_POSITIVE,
        f64::EPSILON,
        1.0 + f64::EPSILON,
        f64::MAX,
        f32::MAX as f64,
        f32::MIN_POSITIVE as f64,
        16_777_217.0,
        9_007_199_254_740_994.0,
    ];
    const FAMILIES: [(u32, Maker<f64>); 9] = [
        (2, |random| one_of(&[-0.0, -0.0, 0.0], random)),
        (2, |random| one_of(&EDGES, random)),
        // Printers turn to exponents somewhere among these.
        (2, |random| 10f64.powi(random.random_range(-9..=22))),
        (3, |random| random.random_range(1.0..10.0) * 10f64.powi(random.random_range(-307..=307))),
        (3, |random| random.random::<f64>() * 10f64.powi(random.random_range(-9..=17))),
        (3, |random| f64::from(random.random_range(1..100_000)) / 10f64.powi(random.random_range(1..=4))),
        // Ties, for each way to round.
        (2, |random| {
            (f64::from(random.random_range(0..300)) + 0.5) / one_of(&[1.0, 1.0, 10.0, 100.0], random)
        }),
        (1, |random| {
            one_of(&[0.1, 0.1 + 0.2, 1.0 / 3.0, 1.0 - f64::EPSILON / 2.0, 0.499_999_999_999_999_94], random)
        }),
        (2, |random| int(!0, random) as f64),
    ];
    let x = family(&FAMILIES, favoured, random)(random);
    if random.random_bool(0.25) { -x } else { x }
}

/// It may be infinite.
pub fn float_twin(x: f64, random: &mut Random) -> f64 {
    match random.random_range(0..8) {
        0..=1 => x.next_up(),
        2..=3 => x.next_down(),
        4 => -x,
        5 => f64::from(x as f32),
        6 => x.round(),
        _ => x + one_of(&[1e-9, -1e-9, 1e-3, 0.5], random),
    }
}
