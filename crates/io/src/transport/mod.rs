//! Ways to open a stream of bytes to a system.

mod listen;
mod pipe;
mod tcp;

pub use listen::{Listen, accept, bind};
pub use pipe::Pipe;
pub use tcp::{Tcp, connect, resolve};

use crate::problem::Result;
use crate::stream::Stream;
use crate::supervisor::Supervisor;

pub trait Transport {
    /// A new stream for `channel`. `system` tells how long to try, and whether the system has died meanwhile.
    fn open(&mut self, channel: usize, system: &mut Supervisor) -> Result<Stream>;

    /// Whether opening starts the system, whose standard streams then carry all channels.
    fn is_child(&self) -> bool {
        false
    }

    /// Drops what a system that has just been ended has left behind.
    fn discard(&mut self, _system: &Supervisor) {}

    /// Waits until a server that has just been started serves, if that can be told without taking a stream from it.
    fn await_server(&mut self, _system: &mut Supervisor) -> Result<()> {
        Ok(())
    }
}
