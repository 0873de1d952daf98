//! Cubes: vectors of bits in which `-` stands for either bit.

/// The name of the one input and of the one output of a circuit with too many vectors to list.
pub const BITS: &str = "bits";

/// The cube of the vectors that fit both, if there are any.
pub fn overlap(a: &str, b: &str) -> Option<String> {
    a.chars()
        .zip(b.chars())
        .map(|(x, y)| if x == '-' { Some(y) } else { (x == y || y == '-').then_some(x) })
        .collect()
}

/// Whether every vector that fits `bits` fits `cube`.
pub fn covers(cube: &str, bits: &str) -> bool {
    let fits = |(x, y): (u8, u8)| x == y || x == b'-' && matches!(y, b'0' | b'1');
    cube.len() == bits.len() && cube.bytes().zip(bits.bytes()).all(fits)
}
