//! A second model as the system, behind simulated channels and a simulated clock.

use std::collections::VecDeque;
use std::time::Duration;

use rand::Rng;
use sparring_engine::Assumption;
use sparring_engine::player::{Player, Turn};
use sparring_io::{Problem, Result};
use sparring_model::wire::Message;
use sparring_model::{Action, Alphabet, Direction, Fault, Model};

use super::{Adapter, Arrival, Readiness, Wait};

/// The simulated time that one message takes.
const TICK: Duration = Duration::from_micros(100);
/// After this many outputs in a row, each takes a hundred ticks, so that a heartbeat soon fills the patience.
const BURST: u32 = 300;
/// The most outputs in flight.
const WINDOW: usize = 6;

/// The models meet in the text of their actions, so they need not declare the same ones.
pub struct Against<'m> {
    specification: &'m Alphabet,
    player: Player<'m>,
    /// The channels behave as the tester assumes.
    assumption: Assumption,
    /// By the specification's channel.
    in_flight: Vec<VecDeque<Message>>,
    unspecified: Option<String>,
    clock: Duration,
    /// When this run began.
    began: Duration,
    outputs_in_a_row: u32,
}

impl<'m> Against<'m> {
    pub fn new(
        specification: &'m Alphabet,
        system: &'m dyn Model,
        assumption: Assumption,
        seed: u64,
    ) -> Against<'m> {
        let in_flight = vec![VecDeque::new(); specification.channels().len()];
        let player = Player::new(system, seed ^ 0xA6A1_4575);
        Against {
            specification,
            player,
            assumption,
            in_flight,
            unspecified: None,
            clock: Duration::ZERO,
            began: Duration::ZERO,
            outputs_in_a_row: 0,
        }
    }

    fn flying(&self) -> usize {
        self.in_flight.iter().map(VecDeque::len).sum()
    }

    /// Lets the system run up to its next output. False if it gives none.
    fn turn(&mut self) -> Result<bool> {
        let alphabet = self.player.model().alphabet();
        match self.player.turn()? {
            Turn::Said(output) => {
                let text = alphabet.text(&output);
                let action = self.specification.parse_or_foreign(Direction::Output, &text);
                let channel = self.specification.channel(&action);
                self.in_flight[channel].push_back(Message { actions: [action].into(), bytes: Vec::new() });
                return Ok(true);
            }
            Turn::Refused(input) => self.unspecified = Some(alphabet.marked(Direction::Input, &input)),
            Turn::Silent => {}
        }
        Ok(false)
    }

    /// Lets the system run ahead of the tester now and then.
    fn drift(&mut self) -> Result<()> {
        while self.unspecified.is_none()
            && self.flying() < WINDOW
            && self.player.chooser.chance(0.4)
            && self.turn()?
        {}
        Ok(())
    }
}

impl Adapter for Against<'_> {
    fn now(&self) -> Duration {
        self.clock
    }

    fn is_simulated(&self) -> bool {
        true
    }

    fn reset(&mut self, _: Duration) -> Result<Readiness> {
        self.began = self.clock;
        self.player.reset();
        self.in_flight.iter_mut().for_each(VecDeque::clear);
        (self.unspecified, self.outputs_in_a_row) = (None, 0);
        Ok(Readiness::Ready)
    }

    fn reseed(&mut self, seed: u64) {
        *self = Against {
            clock: self.clock,
            ..Against::new(self.specification, self.player.model(), self.assumption, seed)
        };
    }

    fn send(&mut self, input: &Action) -> Result<Vec<u8>> {
        self.player.set_time(self.clock - self.began);
        (self.clock, self.outputs_in_a_row) = (self.clock + TICK, 0);
        let text = self.specification.text(input);
        let input = self.player.model().alphabet().parse_or_foreign(Direction::Input, &text);
        if self.assumption == Assumption::Queued {
            self.drift()?;
            self.player.give(input);
            return Ok(Vec::new());
        }
        let is_crossed =
            self.assumption != Assumption::InputEager && self.player.chooser.chance(0.5) && self.turn()?;
        if is_crossed && self.assumption == Assumption::Concurrent {
            self.player.take(&input)?;
        } else if !is_crossed && !self.player.take(&input)? {
            self.unspecified = Some(format!("?{text}"));
        }
        Ok(Vec::new())
    }

    fn inject(&mut self, fault: &Fault) -> Result<()> {
        match fault {
            Fault::Pause(length) => self.clock += *length,
            Fault::Crash => {
                self.player.set_time(self.clock - self.began);
                self.drift()?;
                self.in_flight.iter_mut().for_each(VecDeque::clear);
                if !self.player.crash()? {
                    self.unspecified = Some("a crash".to_owned());
                }
            }
            _ => return Err(Problem::usage("a model that plays the system can only crash and pause")),
        }
        Ok(())
    }

    fn receive(&mut self, wait: Wait) -> Result<Arrival> {
        if wait == Wait::Silence {
            self.player.rest();
        }
        let timeout = wait.timeout().unwrap_or_default();
        if timeout.is_zero() || self.outputs_in_a_row > BURST && timeout < TICK {
            return Ok(Arrival::Nothing);
        }
        let end = self.clock + timeout;
        self.player.set_time(self.clock - self.began);
        while self.flying() == 0 && self.unspecified.is_none() && !self.turn()? {
            let Some(alarm) = self.player.wakes_at()?.map(|own| self.began + own).filter(|own| *own <= end)
            else {
                break;
            };
            self.clock = alarm;
            self.player.set_time(alarm - self.began);
        }
        if self.assumption == Assumption::Queued {
            self.drift()?;
        }
        let busy: Vec<usize> =
            (0..self.in_flight.len()).filter(|channel| !self.in_flight[*channel].is_empty()).collect();
        if let Some(message) =
            self.player.chooser.pick(&busy).and_then(|channel| self.in_flight[*channel].pop_front())
        {
            self.outputs_in_a_row = self.outputs_in_a_row.saturating_add(1);
            let tick = if self.outputs_in_a_row > BURST { 100 * TICK } else { TICK };
            self.clock += tick.min(timeout).mul_f64(self.player.chooser.random.random_range(0.5..1.0));
            return Ok(Arrival::Message(message));
        }
        self.clock = end;
        Ok(self.unspecified.take().map_or(Arrival::Nothing, Arrival::Unspecified))
    }
}
