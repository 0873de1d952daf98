//! A transport whose streams speak a further protocol inside those of another.

use std::sync::Arc;

use super::{Nature, Transport};
use crate::platform::Handle;
use crate::problem::Result;
use crate::stream::Stream;
use crate::stream::layer::Layer;
use crate::supervisor::Supervisor;

pub struct Layered<F> {
    pub outer: Box<dyn Transport>,
    pub nature: Nature,
    /// Makes the layer for one stream.
    pub layer: F,
}

impl<F: Fn() -> Result<Box<dyn Layer>>> Transport for Layered<F> {
    fn open(&mut self, system: &mut Supervisor) -> Result<Stream> {
        Ok(self.outer.open(system)?.with((self.layer)()?))
    }

    fn nature(&self) -> Nature {
        self.nature
    }

    fn door(&self) -> Option<Arc<Handle>> {
        self.outer.door()
    }

    fn accept(&mut self) -> Result<Option<Stream>> {
        self.outer.accept()?.map(|stream| Ok(stream.with((self.layer)()?))).transpose()
    }

    fn discard(&mut self, system: &Supervisor) -> Result<()> {
        self.outer.discard(system)
    }

    fn await_server(&mut self, system: &mut Supervisor) -> Result<()> {
        self.outer.await_server(system)
    }
}
