//! Drops the faults that a failure does not need, and calms the others.

use sparring_engine::strategy::script::{Cue, Line, Strike};
use sparring_io::Result;
use sparring_model::Fault;

use super::{Inputs, Shrinker};

/// Up to this many faults, each is tried by itself.
const FEW: usize = 8;

pub(super) fn strikes(lines: &[Line]) -> impl Iterator<Item = &Strike> {
    lines.iter().flat_map(Line::strikes)
}

/// `edit` gets each fault with its number, and gives what takes its place.
fn edited(lines: &[Line], edit: impl Fn(usize, &Strike) -> Option<Strike>) -> Vec<Line> {
    let (mut lines, mut numbers) = (lines.to_vec(), 0..);
    for own in lines.iter_mut().flat_map(|line| [&mut line.before, &mut line.after]) {
        *own = own.iter().zip(&mut numbers).filter_map(|(strike, at)| edit(at, strike)).collect();
    }
    lines
}

impl Shrinker<'_, Inputs<'_, '_>> {
    /// Each fault makes a replay slow, and the last ones are the likeliest cause.
    pub(super) fn drop_faults(&mut self) -> Result<bool> {
        let lines = self.best.lines.clone();
        let count = strikes(&lines).count();
        let keeping =
            |is_kept: &dyn Fn(usize) -> bool| edited(&lines, |at, own| is_kept(at).then(|| own.clone()));
        let tails = [0, 1, 2, 4, count / 2].into_iter().filter(|kept| *kept < count);
        let tails = tails.map(|kept| keeping(&|at| at >= count - kept));
        let singles = (0..count).filter(|_| count <= FEW).map(|gone| keeping(&|at| at != gone));
        self.first_of(tails.chain(singles))
    }

    /// Tries to wait for the answers before a fault, so that it only comes in mid-request if the failure needs that.
    pub(super) fn calm_faults(&mut self) -> Result<bool> {
        let lines = self.best.lines.clone();
        let is_hasty = |own: &Strike| own.cue != Cue::Answered && !matches!(own.fault, Fault::Back(_));
        let hasty = strikes(&lines).enumerate().filter(|(_, own)| is_hasty(own)).take(FEW);
        let calmed = |chosen: usize| {
            edited(&lines, |at, own| {
                Some(Strike { cue: if at == chosen { Cue::Answered } else { own.cue }, ..own.clone() })
            })
        };
        self.first_of(hasty.map(|(at, _)| calmed(at)))
    }
}
