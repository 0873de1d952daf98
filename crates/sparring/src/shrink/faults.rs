//! Drops the faults that a failure does not need, and calms the others.

use sparring_engine::strategy::script::{Cue, Line, Strike, keeping};
use sparring_io::Result;
use sparring_model::Fault;
use sparring_model::model::Use;

use super::{Inputs, Shrinker, Subject};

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
    /// What is in flight at a fault differs from one replay to the next, which hides what can go. So it first tries one
    /// request at a time, and only those on the data of the last.
    pub(super) fn settle_around_faults(&mut self) -> Result<bool> {
        let lines = self.best.lines.clone();
        let (Some(last), Some(_)) = (lines.last(), strikes(&lines).next()) else { return Ok(false) };
        let footprints = self.subject.session.judge.model().capabilities().footprints;
        let uses = |line: &Line| footprints.map(|own| own.of_input(&line.input).uses).unwrap_or_default();
        let shown = uses(last);
        let bears_on_it = |at: usize| {
            let writes = |own: &Use| own.writes && shown.iter().any(|other| own.overlaps(other));
            at + 1 == lines.len() || uses(&lines[at]).iter().any(writes)
        };
        let calmed = |lines: &[Line]| {
            let mut lines = edited(lines, |_, own| Some(Strike { cue: Cue::Answered, ..own.clone() }));
            lines.iter_mut().filter(|own| own.cue != Cue::Silence).for_each(|own| own.cue = Cue::Answered);
            lines
        };
        let candidates = [calmed(&keeping(&lines, bears_on_it)), calmed(&lines)];
        let gist = Inputs::gist(&lines);
        self.first_of(candidates.into_iter().filter(|own| Inputs::gist(own) != gist))
    }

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
