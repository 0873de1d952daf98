//! Shrinks the order in which a program's threads move.
//!
//! A line only names a process, and the program runs on by itself after the last. So a line that is left out puts
//! its step off, perhaps until after the failure.

use std::time::Instant;

use sparring_io::{Problem, Result};

use super::{Example, FailingRun, Shrinker, Subject};

/// Runs the program with these processes moving in turn. If that fails like the first run, it gives the run, its
/// processes in turn, and its detail.
type Force<'a, D> = dyn FnMut(&[usize], Instant) -> Result<Option<(FailingRun, Vec<usize>, D)>> + 'a;

pub struct Schedules<'a, D> {
    force: Box<Force<'a, D>>,
    last: Option<(FailingRun, Vec<usize>, D)>,
}

impl<'a, D> Schedules<'a, D> {
    pub fn new(force: Box<Force<'a, D>>) -> Schedules<'a, D> {
        Schedules { force, last: None }
    }

    /// Fewer steps first, then fewer changes from one thread to another.
    pub fn example_of((run, lines, detail): (FailingRun, Vec<usize>, D)) -> Example<Self> {
        let switches = lines.windows(2).filter(|pair| pair[0] != pair[1]).count();
        Example { size: [run.records.len(), switches, 0], run, lines, detail }
    }
}

impl<D> Subject for Schedules<'_, D> {
    type Line = usize;
    type Detail = D;
    type Gist = Vec<usize>;

    fn gist(lines: &[usize]) -> Vec<usize> {
        lines.to_vec()
    }

    fn fails(&mut self, _: &Example<Self>, lines: &[usize], _: usize, deadline: Instant) -> Result<bool> {
        self.last = (self.force)(lines, deadline)?;
        Ok(self.last.is_some())
    }

    fn example(&mut self) -> Result<Example<Self>> {
        self.last.take().map(Self::example_of).ok_or_else(|| Problem::usage("no run has failed"))
    }

    fn reduce(shrinker: &mut Shrinker<Self>) -> Result<bool> {
        let lines = shrinker.best.lines.clone();
        let processes = indexmap::IndexSet::<usize>::from_iter(lines.iter().copied());
        let others = |process: usize| lines.iter().copied().filter(|own| *own != process).collect();
        let without =
            |lines: &[usize], gap: std::ops::Range<usize>| [&lines[..gap.start], &lines[gap.end..]].concat();
        Ok(shrinker.first_of(processes.into_iter().map(others))?
            || shrinker.remove_stretches(without, |_, _| false, false)?)
    }
}
