//! Cuts the waits that a failure of a model with time does not need.

use std::time::Duration;

use sparring_engine::strategy::script::Line;
use sparring_io::Result;

use super::replay::PROMPT;
use super::{Inputs, Shrinker};

/// How long the tester did nothing before the line at `index`, if that was more than a moment.
pub fn wait_before(lines: &[Line], index: usize) -> Option<Duration> {
    let free = match index.checked_sub(1) {
        Some(before) => lines[before].at? + lines[before].answer_time,
        None => Duration::ZERO,
    };
    lines[index].at?.checked_sub(free).filter(|wait| *wait > PROMPT)
}

/// When each line is due after the first, roughly.
pub fn rhythm(lines: &[Line]) -> Vec<u128> {
    let first = lines.first().and_then(|own| own.at.filter(|_| !own.opens_run)).unwrap_or_default();
    lines
        .iter()
        .filter_map(|own| Some(own.at?.saturating_sub(first).as_micros() / PROMPT.as_micros()))
        .collect()
}

impl Shrinker<'_, Inputs<'_, '_>> {
    /// Drops one wait, or else joins it to the next.
    pub(super) fn cut_waits(&mut self) -> Result<bool> {
        let lines = self.best.lines.clone();
        let waits = Vec::from_iter((0..lines.len()).filter_map(|at| Some((at, wait_before(&lines, at)?))));
        let sooner = |range: std::ops::Range<usize>, wait: Duration| {
            let mut lines = lines.clone();
            lines[range].iter_mut().for_each(|own| own.at = own.at.map(|at| at.saturating_sub(wait)));
            lines
        };
        let dropped = waits.iter().map(|&(at, wait)| sooner(at..lines.len(), wait));
        let joined = waits.windows(2).map(|pair| sooner(pair[0].0..pair[1].0, pair[0].1));
        self.first_of(dropped.chain(joined))
    }
}
