//! A Rust value as the system under test.

use std::cell::OnceCell;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use sparring_io::{Problem, Result};
use sparring_model::action::CLOSED;
use sparring_model::value::bytes::Quoted;
use sparring_model::wire::Message;
use sparring_model::{Action, Alphabet, Direction, notation};

use super::{Adapter, Arrival, Readiness, Wait};

/// What a [`Test`](crate::Test) drives. It speaks through the [`Outputs`] that it was made with, and is dropped
/// when its run is over.
pub trait System {
    /// Takes one input. The test waits for this to return, but not for outputs.
    fn input(&mut self, input: &Input);
}

/// An input of the model. It displays as in a trace, without the mark: `withdraw(20)`.
#[derive(Clone, Debug)]
pub struct Input {
    name: String,
    channel: String,
    text: String,
    args: Vec<Json>,
    /// Set if the test asks for a value that there is not, which is no fault of the system.
    misuse: OnceCell<String>,
}

impl Input {
    /// The name of the action.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name of its channel, which is `0` in a model without channels.
    pub fn channel(&self) -> &str {
        &self.channel
    }

    /// The value at `index`. An enum is a string or a serde enum, a `T?` an `Option`, a set a sequence, bytes a
    /// `Vec<u8>`, and a record a struct or a map.
    ///
    /// # Panics
    ///
    /// If there is no such value of that type. The test then ends with an error, not with a verdict.
    #[track_caller]
    pub fn arg<T: DeserializeOwned>(&self, index: usize) -> T {
        let value = self.args.get(index).ok_or_else(|| "there is none".to_owned());
        value.and_then(|value| T::deserialize(value).map_err(|error| error.to_string())).unwrap_or_else(
            |cause| {
                panic!(
                    "{}",
                    self.misuse.get_or_init(|| format!("cannot read value {index} of ?{self}: {cause}"))
                )
            },
        )
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Where a system speaks, from any thread. What an earlier run's system says is dropped.
#[derive(Clone, Debug)]
pub struct Outputs(Sender<String>);

impl Outputs {
    /// Gives an output, written as in a trace without the mark: `dispense(20)`. Strings are written as in JSON,
    /// `none` as `null`, and bytes as [`bytes`] writes them.
    pub fn send(&self, output: impl fmt::Display) {
        // The run is over if nobody listens.
        let _ = self.0.send(output.to_string());
    }
}

/// Bytes as an output has them: `b"a\x00"`.
///
/// ```
/// assert_eq!(format!("got({})", sparring::bytes(&[b'a', 0, 255])), r#"got(b"a\x00\xff")"#);
/// ```
pub fn bytes(bytes: &[u8]) -> impl fmt::Display + '_ {
    Quoted(bytes)
}

/// Makes a system in its initial state.
pub struct Start<'s> {
    pub make: Box<dyn FnMut(Outputs) -> Box<dyn System + 's> + 's>,
    /// Whether it only speaks inside a call from the test, so that no silence is waited for.
    pub is_synchronous: bool,
}

pub struct InProcess<'m, 's> {
    alphabet: &'m Alphabet,
    start: Start<'s>,
    /// `None` once it has panicked.
    system: Option<Box<dyn System + 's>>,
    outputs: Outputs,
    said: Receiver<String>,
    panic: Option<String>,
    epoch: Instant,
    /// For a synchronous system: the silences that were not waited for.
    skipped: Option<Duration>,
}

impl<'m, 's> InProcess<'m, 's> {
    pub fn new(alphabet: &'m Alphabet, start: Start<'s>) -> InProcess<'m, 's> {
        let ((sender, said), skipped) = (channel(), start.is_synchronous.then_some(Duration::ZERO));
        InProcess {
            alphabet,
            start,
            system: None,
            outputs: Outputs(sender),
            said,
            panic: None,
            epoch: Instant::now(),
            skipped,
        }
    }

    /// It really waits, even for a synchronous system, since that may look at the clock.
    pub fn in_real_time(self) -> InProcess<'m, 's> {
        InProcess { skipped: None, ..self }
    }
}

impl Adapter for InProcess<'_, '_> {
    fn now(&self) -> Duration {
        self.epoch.elapsed() + self.skipped.unwrap_or_default()
    }

    fn reset(&mut self, _: Duration) -> Result<Readiness> {
        let (sender, said) = channel();
        (self.system, self.panic, self.outputs, self.said) = (None, None, Outputs(sender), said);
        self.system = Some((self.start.make)(self.outputs.clone()));
        Ok(Readiness::Ready)
    }

    fn send(&mut self, action: &Action) -> Result<Vec<u8>> {
        let input = Input {
            name: self.alphabet.signature(action.id).name.clone(),
            channel: self.alphabet.channels()[self.alphabet.channel(action)].clone(),
            text: self.alphabet.text(action),
            args: action
                .args()
                .iter()
                .map(|arg| notation::to_json_with(arg, &|bytes| bytes.into()))
                .collect(),
            misuse: OnceCell::new(),
        };
        if let Some(Err(panic)) =
            self.system.as_mut().map(|system| catch_unwind(AssertUnwindSafe(|| system.input(&input))))
        {
            let text =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            (self.system, self.panic) =
                (None, Some(format!("the system panicked: {}", text.unwrap_or("with no message"))));
            self.outputs.send(CLOSED);
        }
        input.misuse.into_inner().map_or(Ok(Vec::new()), |misuse| Err(Problem::usage(misuse)))
    }

    fn receive(&mut self, wait: Wait) -> Result<Arrival> {
        let Some(timeout) = wait.timeout() else { return Ok(Arrival::Nothing) };
        let Ok(text) = self.said.recv_timeout(if self.skipped.is_some() { Duration::ZERO } else { timeout })
        else {
            self.skipped.iter_mut().for_each(|skipped| *skipped += timeout);
            return Ok(Arrival::Nothing);
        };
        let action = self.alphabet.parse_or_foreign(Direction::Output, &text);
        if action.is_foreign() {
            self.alphabet.check_nesting(text.as_bytes()).map_err(Problem::usage)?;
        }
        Ok(Arrival::Message(Message { actions: [action].into(), bytes: Vec::new() }))
    }

    fn remarks(&mut self) -> Vec<String> {
        self.panic.iter().cloned().collect()
    }
}
