//! A person at the terminal, who carries out each input and tells each result. No clock runs meanwhile.

use std::sync::Arc;
use std::time::Duration;

use sparring_io::Result;
use sparring_model::wire::{Decoder, Message, sentence};
use sparring_model::{Action, Alphabet, Direction};

use super::{Adapter, Arrival, Readiness, Wait};
use crate::host::Host;
use crate::text::BOLD;

const SHOWN: usize = 9;

pub struct Manual<'m> {
    alphabet: &'m Alphabet,
    /// What the model allows, while the tester waits and the person has not been asked.
    expected: Option<Vec<Action>>,
    clock: Duration,
    host: Arc<dyn Host>,
}

impl<'m> Manual<'m> {
    pub fn new(alphabet: &'m Alphabet, host: Arc<dyn Host>) -> Manual<'m> {
        Manual { alphabet, expected: None, clock: Duration::ZERO, host }
    }

    /// `None` for no result.
    fn ask(&self, expected: &[Action]) -> Result<Option<Message>> {
        let shown = &expected[..expected.len().min(SHOWN)];
        let options: String = shown
            .iter()
            .zip(1..)
            .map(|(output, number)| format!("  {number}  {}\n", sentence(self.alphabet, output)))
            .collect();
        self.host.note(&format!(
            "What happens{}?\n{options}  0  nothing",
            if shown.is_empty() { " besides" } else { "" }
        ));
        loop {
            let answer = self.host.ask("A number, or else what you see:")?;
            let chosen = match answer.parse::<usize>() {
                Ok(0) => return Ok(None),
                Ok(number) => shown
                    .get(number - 1)
                    .map(|output| Message { actions: [output.clone()].into(), bytes: Vec::new() }),
                Err(_) if answer.is_empty() => None,
                Err(_) => self.described(&answer)?,
            };
            if chosen.is_some() {
                return Ok(chosen);
            }
        }
    }

    /// A typing mistake must not fail the system, so words that are no output have to be confirmed.
    fn described(&self, answer: &str) -> Result<Option<Message>> {
        let mut decoder = Decoder::new(self.alphabet, Direction::Output, None);
        decoder.push(format!("{answer}\n").as_bytes());
        let noted = self.alphabet.parse(Direction::Output, answer.trim_start_matches('!')).ok();
        let message = noted
            .map(|output| Message { actions: [output].into(), bytes: Vec::new() })
            .or(decoder.next_message(true)?);
        let is_known = message.as_ref().is_some_and(|message| !message.actions[0].is_foreign());
        let is_meant = is_known
            || self
                .host
                .ask("The model has no such result, so the test would fail. Is that what happened? [y/n]")?
                .to_lowercase()
                .starts_with('y');
        Ok(message.filter(|_| is_meant))
    }
}

impl Adapter for Manual<'_> {
    fn now(&self) -> Duration {
        self.clock
    }

    fn reset(&mut self, _: Duration) -> Result<Readiness> {
        self.host.ask("\nBring the system to its initial state, and press Enter.").map(|_| Readiness::Ready)
    }

    fn send(&mut self, input: &Action) -> Result<Vec<u8>> {
        self.host.note(&format!("\n{BOLD}Do:{BOLD:#} {}", sentence(self.alphabet, input)));
        Ok(Vec::new())
    }

    fn receive(&mut self, wait: Wait) -> Result<Arrival> {
        let Some(timeout) = wait.timeout() else { return Ok(Arrival::Nothing) };
        match self.expected.take().map(|expected| self.ask(&expected)).transpose()?.flatten() {
            Some(message) => Ok(Arrival::Message(message)),
            None => {
                self.clock += timeout;
                Ok(Arrival::Nothing)
            }
        }
    }

    fn expect(&mut self, allowed: &mut dyn FnMut() -> Result<Vec<Action>>) -> Result<()> {
        allowed().map(|outputs| self.expected = Some(outputs))
    }
}
