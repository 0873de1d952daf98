//! Searches for the least number and the fewest items that pass a test. Each test costs a replay.

/// Up to this many items, each is tried for removal.
const FEW: usize = 32;
/// After this many stretches in a row that cannot go, a sparse [`Sweep`] begins to skip.
const PATIENCE: usize = 3;

/// The least number up to `known` that passes, if all from there on do. It takes about twenty tests where that is
/// a power of two or the next number, and else one more for each bit.
pub fn least<E>(mut known: u128, mut test: impl FnMut(u128) -> Result<bool, E>) -> Result<u128, E> {
    for small in 0..known.min(4) {
        if test(small)? {
            return Ok(small);
        }
    }
    if known <= 4 {
        return Ok(known);
    }
    // Some faults need a power of two, and some an odd number.
    let (mut low, mut high) = (1, known.ilog2() + 1);
    while high - low > 1 {
        let (middle, mut passes) = ((low + high) / 2, false);
        for n in [1 << middle, (1 << middle) + 1] {
            if n >= known || test(n)? {
                (known, passes) = (n.min(known), true);
                break;
            }
        }
        if passes { high = middle } else { low = middle }
    }
    // Where only every so many numbers pass, the search keeps to those.
    for stride in [1, 2, 10, 256] {
        let floor = if stride == 1 { (1 << low) + 1 } else { 0 };
        if known > floor + stride && test(known - stride)? {
            let rest = known % stride;
            let found = bisect(floor, known / stride - 1, |n| test(n * stride + rest))?;
            return Ok(found * stride + rest);
        }
    }
    Ok(known)
}

/// The least number that passes, given that `high` does and `low` does not.
pub fn bisect<E>(
    mut low: u128,
    mut high: u128,
    mut test: impl FnMut(u128) -> Result<bool, E>,
) -> Result<u128, E> {
    while low + 1 < high {
        let middle = low + (high - low) / 2;
        if test(middle)? { high = middle } else { low = middle }
    }
    Ok(high)
}

/// Half of `length`, half of that, and so on down to 1.
pub fn widths(length: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(length.div_ceil(2).max(1)), |own| (*own > 1).then(|| own.div_ceil(2)))
}

/// Where the next stretch to remove begins. A sparse sweep over stretches that are all needed tries only a
/// logarithmic number of them.
pub struct Sweep {
    pub start: usize,
    width: usize,
    is_sparse: bool,
    misses: usize,
}

impl Sweep {
    pub fn new(width: usize, is_sparse: bool) -> Sweep {
        Sweep { start: 0, width, is_sparse, misses: 0 }
    }

    pub fn note(&mut self, is_removed: bool) {
        self.misses = if is_removed { 0 } else { self.misses + 1 };
        let skips = if self.is_sparse { self.misses.saturating_sub(PATIENCE) } else { 0 };
        self.start += usize::from(!is_removed) * (self.width << (2 * skips));
    }
}

/// Cuts the end, then the beginning, and then stretches in between.
pub fn fewest<T: Clone + PartialEq, E>(
    items: &mut Vec<T>,
    mut test: impl FnMut(&[T]) -> Result<bool, E>,
) -> Result<(), E> {
    let is_uniform = |items: &[T]| items.windows(2).all(|pair| pair[0] == pair[1]);
    let kept = least(items.len() as u128, |n| test(&items[..n as usize]))?;
    items.truncate(kept as usize);
    if is_uniform(items) {
        return Ok(());
    }
    let kept = least(items.len() as u128, |n| Ok(n > 0 && test(&items[items.len() - n as usize..])?))?;
    items.drain(..items.len() - kept as usize);
    for width in widths(items.len()) {
        // The first and the last are needed.
        let mut sweep = Sweep::new(width, items.len() > FEW);
        while sweep.start + 2 < items.len() {
            let gap = sweep.start + 1..(sweep.start + 1 + width).min(items.len() - 1);
            let rest = [&items[..gap.start], &items[gap.end..]].concat();
            let is_removed = test(&rest)?;
            if is_removed {
                *items = rest;
            }
            sweep.note(is_removed);
        }
    }
    Ok(())
}

/// Puts `plain` in place of as many items as it can: all, or else each half, and so on, for at most `budget` tests.
/// `plain` may give several items for one.
pub fn plainest<T: Clone + PartialEq, E>(
    items: &mut Vec<T>,
    plain: impl Fn(&T) -> Vec<T>,
    mut budget: usize,
    mut test: impl FnMut(&[T]) -> Result<bool, E>,
) -> Result<(), E> {
    // The later half comes first, so that what it adds moves no range that is still open.
    let mut open = Vec::from_iter(Some(0..items.len()));
    while let Some(range) = open.pop().filter(|_| budget > 0) {
        let middle: Vec<T> = items[range.clone()].iter().flat_map(&plain).collect();
        if middle == items[range.clone()] {
            continue;
        }
        budget -= 1;
        let candidate = [&items[..range.start], &middle, &items[range.end..]].concat();
        if test(&candidate)? {
            *items = candidate;
        } else if range.len() > 1 {
            let half = range.start + range.len() / 2;
            open.extend([range.start..half, half..range.end]);
        }
    }
    Ok(())
}
