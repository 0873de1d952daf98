//! One life of a simulated system, from its initial state until the tester has gone.

use std::time::{Duration, Instant};

use rand::Rng;
use sparring_engine::player::{Player, Turn};
use sparring_engine::semantics::Semantics;
use sparring_io::Result;
use sparring_io::stream::Stream;
use sparring_model::action::Wire;
use sparring_model::{Action, Diagnostic, Direction, wire};

use crate::adapter::Links;
use crate::context::Context;

/// Without --delay, an output that nothing asked for still takes up to this long, so that it does not flood.
const UNASKED_DELAY: Duration = Duration::from_millis(2);
/// The most outputs after the last input has been read and no more can come.
const MAX_FINAL_OUTPUTS: usize = 1_000;

pub struct Simulation<'a, 'm> {
    pub delay: Option<(Duration, Duration)>,
    pub quiet_after: Duration,
    pub context: &'a Context,
    pub player: Player<'m>,
    pub links: Links<'m>,
    /// When this life began.
    pub began: Instant,
}

impl Simulation<'_, '_> {
    /// Like a proxy, it waits for its clients before it connects. A UDP client only shows when it speaks.
    pub fn connect(&mut self) -> Result<()> {
        let links = &mut self.links;
        links.vacate();
        self.player.reset();
        let mut order: Vec<usize> = (0..links.lanes.len()).collect();
        order.sort_by_key(|index| links.endpoint.door(*index).is_none());
        for index in order {
            let (lane, listens) = (&links.lanes[index], links.endpoint.door(index).is_some());
            match (lane.starts_closed, lane.opening.clone()) {
                (false, _) if listens && lane.nature.is_udp => links.expect(index),
                (false, _) => links.open(index)?,
                // The tester has opened the channel by starting this program.
                (true, Some(opening)) if !listens => {
                    links.open(index)?;
                    links.arrived.push_back(opening);
                }
                (true, _) => {}
            }
        }
        self.began = Instant::now();
        Ok(())
    }

    fn pause(&mut self, default: Duration) -> Duration {
        let (least, most) = self.delay.unwrap_or((Duration::ZERO, default));
        self.player.chooser.random.random_range(least..=most)
    }

    /// Whether a connection has ended that no action can bring back, and so have all others that can end.
    fn has_ended(&self) -> bool {
        let lanes = || self.links.streams.iter().zip(&self.links.lanes);
        lanes().all(|(stream, lane)| stream.has_ended() || lane.nature.is_udp)
            && lanes().any(|(stream, lane)| {
                stream.has_ended()
                    && stream.door().is_none()
                    && (!lane.starts_closed || lane.nature.is_shared)
            })
    }

    fn tell_time(&mut self) {
        self.player.set_time(self.began.elapsed());
    }

    /// `longest`, or the time until the model's next timer if that is shorter.
    fn until_alarm(&self, longest: Duration) -> Result<Duration> {
        Ok(self
            .player
            .wakes_at()?
            .map_or(longest, |alarm| alarm.saturating_sub(self.began.elapsed()).min(longest)))
    }

    /// Hands what arrives within `timeout` to the player. False if nothing does.
    fn take_inputs(&mut self, timeout: Duration) -> Result<bool> {
        self.links.collect_all()?;
        let timeout = if self.links.arrived.is_empty() { timeout } else { Duration::ZERO };
        let has_news = !self.has_ended() && self.links.pump(Instant::now() + timeout)?;
        self.links.collect_all()?;
        self.tell_time();
        let has_news = has_news || !self.links.arrived.is_empty();
        // A closing has no bytes, and means nothing unless the model has an input for it.
        let arrived = self.links.arrived.drain(..);
        let inputs = arrived.filter(|message| !(message.actions[0].is_foreign() && message.bytes.is_empty()));
        inputs.for_each(|message| self.player.give(message.actions[0].clone()));
        Ok(has_news)
    }

    /// Once all inputs are worked off: lets go of those who have left, and takes a visitor for the first channel that
    /// the model lets open. False if it lets none and nobody is connected, which is a reset.
    fn mind_doors(&mut self) -> Result<bool> {
        let (links, model) = (&mut self.links, self.player.model());
        for (index, stream) in links.streams.iter_mut().enumerate() {
            let mut outputs = model.alphabet().directed(Direction::Output);
            if stream.has_ended()
                && stream.door().is_some()
                && !stream.is_vacant()
                && !outputs.any(|(_, own)| matches!(own.wire, Wire::Close) && own.uses(index))
            {
                stream.close();
            }
        }
        let candidates = links.candidates();
        let Some(&first) = candidates.first() else { return Ok(true) };
        let mut semantics = Semantics::new(model);
        for index in candidates {
            let opening = links.announcement(index).map(|message| &message.actions[0]);
            if !opening.map_or(Ok(false), |input| semantics.refuses(self.player.state(), input))? {
                return links.admit(index).map(|()| true);
            }
        }
        if links.streams.iter().all(Stream::has_ended) && !links.streams.iter().all(Stream::is_vacant) {
            return Ok(false);
        }
        links.admit(first).map(|()| true)
    }

    fn is_over(&mut self) -> Result<bool> {
        self.links.collect_all()?;
        Ok(self.links.arrived.is_empty() && (self.has_ended() || !self.mind_doors()?))
    }

    fn say(&mut self, output: &Action) -> Result<()> {
        let (index, links) = (self.links.lane_of(output), &mut self.links);
        match links.alphabet.signature(output.id).wire {
            Wire::Open => links.hang_up(index).and_then(|()| links.open(index))?,
            Wire::Close => {
                links.streams[index].close();
                // It reads on only where the tester's own closing is still to come.
                let (lane, mut semantics) = (&mut links.lanes[index], Semantics::new(self.player.model()));
                let answer = &lane.decoder.closing().actions[0];
                if lane.nature.is_shared
                    || answer.is_foreign()
                    || semantics.refuses(self.player.state(), answer)?
                {
                    links.streams[index].end();
                    lane.is_reported = true;
                }
            }
            _ => links.write(index, &wire::encode(links.alphabet, output)?)?,
        }
        Ok(())
    }

    pub fn serve(&mut self) -> Result<()> {
        let (model, alphabet) = (self.player.model(), self.links.alphabet);
        let mut final_outputs = 0;
        loop {
            let mut has_paused = false;
            if !self.player.is_waiting() && model.listens(self.player.state()) {
                if self.is_over()? {
                    return Ok(());
                }
                has_paused = !model.output_channels(self.player.state())?.is_empty();
                let pause = if has_paused { self.pause(UNASKED_DELAY) } else { Duration::ZERO };
                self.take_inputs(pause)?;
            } else if !self.player.is_waiting() {
                self.take_inputs(Duration::ZERO)?;
            }
            let is_unasked = has_paused && !self.player.is_waiting();
            self.tell_time();
            match self.player.turn()? {
                Turn::Said(output) => {
                    std::thread::sleep(if is_unasked { Duration::ZERO } else { self.pause(Duration::ZERO) });
                    self.say(&output)?;
                    final_outputs += usize::from(self.has_ended() && !self.player.is_waiting());
                }
                Turn::Refused(input) => {
                    let (input, state) = (
                        alphabet.marked(Direction::Input, &input),
                        model.explain().describe(self.player.state()),
                    );
                    self.context.warn(&Diagnostic::warning(format!(
                        "ignoring {input}, which state {state} does not specify"
                    )));
                }
                Turn::Silent if self.is_over()? => return Ok(()),
                Turn::Silent if self.player.rest_moves_on() => {
                    let wait = self.until_alarm(self.quiet_after)?;
                    if !self.take_inputs(wait)? && wait == self.quiet_after {
                        self.player.rest();
                    }
                }
                Turn::Silent => drop(self.take_inputs(self.until_alarm(Duration::from_secs(3_600))?)?),
            }
            if final_outputs > MAX_FINAL_OUTPUTS {
                return Ok(());
            }
        }
    }
}
