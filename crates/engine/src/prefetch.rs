//! Prefetching without `unsafe`. On a large graph, most of a search is spent waiting for memory.

/// How many nodes a search fetches before it works on them.
pub const AHEAD: usize = 32;

/// Loads values that nothing waits for, so that their cache misses overlap.
#[inline]
pub fn fetch<T: Into<u64>>(values: impl IntoIterator<Item = T>) {
    std::hint::black_box(values.into_iter().fold(0, |sum, value| sum ^ value.into()));
}
