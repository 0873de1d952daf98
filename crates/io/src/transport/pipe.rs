//! Standard input and output: those of a shell command, or this program's own.

use super::{Nature, Transport};
use crate::platform;
use crate::problem::{Problem, Result};
use crate::stream::Stream;
use crate::supervisor::Supervisor;

pub struct Pipe(pub String);

impl Transport for Pipe {
    fn open(&mut self, system: &mut Supervisor) -> Result<Stream> {
        system.start_piped(&self.0)
    }

    fn nature(&self) -> Nature {
        Nature { is_child: true, is_shared: true, ..Nature::default() }
    }
}

pub struct StandardStreams;

impl Transport for StandardStreams {
    fn open(&mut self, _: &mut Supervisor) -> Result<Stream> {
        let both = platform::standard_streams().map(|(input, output)| Stream::new(input, output));
        both.map_err(|error| Problem::usage(format!("cannot use standard input and output: {error}")))
    }

    fn nature(&self) -> Nature {
        Nature { is_shared: true, ..Nature::default() }
    }
}
