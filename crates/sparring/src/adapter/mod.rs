//! Adapters connect the runner to a system. They carry actions; they never judge.

mod against;
mod endpoint;
pub mod http;
mod json_lines;
mod manual;
pub mod process;
pub mod stream;
pub mod watchdog;
mod wired;

use std::time::Duration;

pub use against::Against;
pub use endpoint::{Address, Endpoint, Server, accept, connect, resolve};
pub use json_lines::JsonLines;
pub use manual::Manual;
use sparring_model::Action;
use sparring_model::wire::Message;
pub use wired::{ResetLine, Wired, decoders};

use crate::outcome::Result;

#[derive(Clone, Debug, PartialEq)]
pub enum Arrival {
    Message(Message),
    Nothing,
    /// The system is a model that does not specify this input, so the run says nothing about it.
    Unspecified(String),
    /// The system may or may not have read an input, for this reason, so the run cannot be judged further.
    Lost(String),
}

/// Signs that a silent system is not at rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    None,
    /// It has done nothing since it was started, and has been sent nothing.
    Unheard,
    /// It has read nothing of what it was sent since it was started.
    Starting,
    /// It has not read all that it was sent.
    Behind,
}

pub trait Adapter {
    /// Since an arbitrary start. A simulated system has a clock of its own.
    fn now(&self) -> Duration;

    /// Brings the system to its initial state. The first call starts it.
    ///
    /// For `under_way`, an input of the last run may still take effect. A reset that could overtake it must wait.
    fn reset(&mut self, under_way: Duration) -> Result<()>;

    /// How often it has started a server that may take connections before it can serve them.
    fn starts(&self) -> u64 {
        0
    }

    /// Never blocks. Gives the bytes for the trace.
    fn send(&mut self, input: &Action) -> Result<Vec<u8>>;

    /// Returns as soon as something arrives.
    fn receive(&mut self, timeout: Duration) -> Result<Arrival>;

    /// What there is to see at the end of a run, without waiting.
    fn last_look(&mut self) -> Result<Arrival> {
        self.receive(Duration::ZERO)
    }

    /// True only if [`Adapter::receive`] has something without asking the system.
    fn has_arrived(&self) -> bool {
        false
    }

    /// Told that the judge allows for any delay, so inputs in a burst may leave together, at the next receive.
    fn allow_bursts(&mut self) {}

    /// Whether it is a person, who should be told what to look for.
    fn is_person(&self) -> bool {
        false
    }

    /// Tells a person that the tester is waiting, and which outputs the model allows.
    fn expect(&mut self, _outputs: Vec<Action>) {}

    fn activity(&self) -> Activity {
        Activity::None
    }

    /// How many bytes of an unfinished message have come.
    fn midway(&self) -> usize {
        0
    }

    /// Gives up on the rest of an unfinished message.
    fn cut_short(&mut self) -> Result<Option<Message>> {
        Ok(None)
    }

    /// Told that the tester has recorded `delta`.
    fn note_silence(&mut self) {}

    /// What else a person should know about the system, such as its exit status and last words.
    fn remarks(&mut self) -> Vec<String> {
        Vec::new()
    }
}
