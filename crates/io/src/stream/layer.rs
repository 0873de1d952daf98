//! Protocols inside a connection. They only turn bytes into bytes, and never wait.

use crate::problem::Problem;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Handshake,
    /// This side may send, and the other may still refuse it.
    Doubt,
    Open,
}

#[derive(Default)]
pub struct Received {
    pub bytes: Vec<u8>,
    pub messages: Vec<Vec<u8>>,
    pub has_ended: bool,
    /// As in the fields of a stream.
    pub problem: Option<Problem>,
    pub breach: Option<String>,
    pub remark: Option<String>,
}

pub trait Layer: Send {
    fn stage(&self) -> Stage;

    /// Adds what `bytes` mean to `up`, whose `has_ended` tells that no more will come.
    fn receive(&mut self, bytes: &[u8], up: &mut Received);

    /// How many bytes of an unfinished message it holds, at least.
    fn midway(&self) -> usize {
        0
    }

    /// `is_last` tells that `bytes` end a message.
    fn send(&mut self, bytes: &[u8], is_last: bool);

    /// Says goodbye, once however often it is called.
    fn close(&mut self);

    /// Whether it has no more use for the sending half of the layer below.
    fn is_done(&self) -> bool;

    /// Appends what it has for the layer below.
    fn output(&mut self, down: &mut Vec<u8>);
}

/// From the outermost.
#[derive(Default)]
pub struct Layers(Vec<Box<dyn Layer>>);

impl Layers {
    pub fn push(&mut self, layer: Box<dyn Layer>) {
        self.0.push(layer);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn stage(&self) -> Stage {
        self.0.iter().map(|layer| layer.stage()).min().unwrap_or(Stage::Open)
    }

    pub fn midway(&self) -> usize {
        self.0.iter().map(|layer| layer.midway()).sum()
    }

    pub fn receive(&mut self, mut received: Received) -> Received {
        for layer in &mut self.0 {
            let bytes = std::mem::take(&mut received.bytes);
            layer.receive(&bytes, &mut received);
            if received.problem.is_some() {
                break;
            }
        }
        received.has_ended |= received.problem.is_some() || received.breach.is_some();
        received
    }

    /// Takes `held` unless a handshake is under way. True once nothing more will be added to `outbox`.
    pub fn send(&mut self, held: &mut Vec<(Vec<u8>, bool)>, is_closing: bool, outbox: &mut Vec<u8>) -> bool {
        let can_send = self.stage() > Stage::Handshake;
        let Some((inner, outer)) = self.0.split_last_mut() else { return is_closing };
        if can_send {
            held.drain(..).for_each(|(bytes, is_last)| inner.send(&bytes, is_last));
            if is_closing {
                inner.close();
            }
        }
        let mut above = inner;
        for layer in outer.iter_mut().rev() {
            let mut bytes = Vec::new();
            above.output(&mut bytes);
            layer.send(&bytes, true);
            if above.is_done() {
                layer.close();
            }
            above = layer;
        }
        above.output(outbox);
        above.is_done()
    }
}
