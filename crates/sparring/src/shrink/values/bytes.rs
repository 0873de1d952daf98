//! Bytes towards few, and then towards the letter `a`, which every wire carries.

use super::search::{fewest, least, plainest};

/// The most tests for making stretches plain, and the most different bytes that are simplified.
const STRETCHES: usize = 48;
const VALUES: usize = 8;

/// The simplest is `a`. As with a string, it makes none empty.
pub fn bytes<E>(bytes: &[u8], mut test: impl FnMut(&[u8]) -> Result<bool, E>) -> Result<Vec<u8>, E> {
    if bytes == b"a" || test(b"a")? {
        return Ok(b"a".to_vec());
    }
    let mut test = |bytes: &[u8]| Ok(!bytes.is_empty() && test(bytes)?);
    let (mut bytes, plain) = (bytes.to_vec(), |_: &u8| vec![b'a']);
    plainest(&mut bytes, plain, 1, &mut test)?;
    fewest(&mut bytes, &mut test)?;
    plainest(&mut bytes, plain, STRETCHES, &mut test)?;
    let odd = bytes.iter().copied().filter(|byte| *byte != b'a').collect::<indexmap::IndexSet<u8>>();
    for old in odd.into_iter().take(VALUES) {
        let with = |new: u8| Vec::from_iter(bytes.iter().map(|byte| if *byte == old { new } else { *byte }));
        bytes = with(byte(old, |new| test(&with(new)))?);
    }
    Ok(bytes)
}

/// One of the first letters, or else the least value.
fn byte<E>(old: u8, mut test: impl FnMut(u8) -> Result<bool, E>) -> Result<u8, E> {
    for new in *b"abc" {
        if new == old || test(new)? {
            return Ok(new);
        }
    }
    least(old.into(), |new| test(new as u8)).map(|new| new as u8)
}
