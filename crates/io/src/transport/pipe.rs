//! A shell command, over its standard input and output.

use super::Transport;
use crate::problem::Result;
use crate::stream::Stream;
use crate::supervisor::Supervisor;

pub struct Pipe(pub String);

impl Transport for Pipe {
    fn open(&mut self, _: usize, system: &mut Supervisor) -> Result<Stream> {
        system.start_piped(&self.0)
    }

    fn is_child(&self) -> bool {
        true
    }
}
