//! What the judge asks of a search for one order, which stands in for the readings among many clients.

use sparring_model::model::Cell;
use sparring_model::{Action, ChannelId, Event, Result, State};

use super::{Debt, Explanation, Verdict};
use crate::coverage::Coverage;

/// Told how many events have been explained, during a long search.
pub type Watch = std::rc::Rc<dyn Fn(u64) -> Result<()>>;

#[derive(Clone, Copy)]
pub struct Settled {
    pub verdict: Verdict,
    /// The number of the event in its run.
    pub moment: u64,
    /// False if that event is only known to be wrong together with later ones.
    pub is_exact: bool,
}

pub trait Orders {
    /// A failure may only show some events later, or in [`Orders::catch_up`].
    fn observe(&mut self, event: &Event, coverage: &mut Coverage) -> Result<()>;

    fn lose(&mut self, channel: ChannelId, coverage: &mut Coverage) -> Result<()>;

    /// Settles the verdict on the events so far, without waiting for the replies that are pending.
    fn catch_up(&mut self) -> Result<()>;

    fn settled(&self) -> Option<Settled>;

    /// No event before this one can still turn out to be the first wrong one.
    fn first_open(&self) -> u64;

    /// `event` is the one that settled the verdict.
    fn explain(&self, event: &Event, explanation: &mut Explanation) -> Result<()>;

    /// After a wrong output: the cells on which that depends.
    fn failing_cells(&self) -> Option<&[Cell]>;

    /// True only if a silence now would pass.
    fn allows_silence(&mut self) -> Result<bool>;

    // The rest are estimates for the tester, on which no verdict rests.

    /// A state that the answered inputs may have led to.
    fn state(&self) -> State;

    fn unanswered(&self) -> usize;

    fn may_speak(&self) -> bool;

    fn debt(&mut self) -> Result<Option<Debt>>;

    /// Takes the inputs that need no reply for read.
    fn presume_read(&mut self);

    /// Whether all inputs on `channel` are answered.
    fn is_idle(&self, channel: ChannelId) -> bool;

    /// How many unanswered inputs that may write would have to be ordered with `input`.
    fn writers_beside(&self, input: &Action) -> usize;

    /// The steps of its searches so far.
    fn effort(&self) -> u64;

    fn watch(&mut self, watch: Option<Watch>);

    /// Makes it free its memory at this many nodes.
    fn limit_weight(&mut self, nodes: usize);
}
