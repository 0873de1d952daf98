//! A server on a Unix socket, with one connection for each channel.

use std::path::PathBuf;

use super::{Transport, cannot_connect};
use crate::platform;
use crate::problem::Result;
use crate::stream::Stream;
use crate::supervisor::Supervisor;

pub struct Unix(pub PathBuf);

impl Transport for Unix {
    fn open(&mut self, system: &mut Supervisor) -> Result<Stream> {
        let connect = || platform::connect_socket(&self.0).and_then(Stream::over_socket);
        system.persist(|| connect().map_err(|cause| cannot_connect(self.0.display(), &cause)))
    }

    fn await_server(&mut self, system: &mut Supervisor) -> Result<()> {
        self.open(system).map(drop)
    }
}
