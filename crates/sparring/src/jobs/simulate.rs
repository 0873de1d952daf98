//! Plays a model as if it were the system.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use rand::Rng;
use sparring_engine::player::{Player, Turn};
use sparring_io::stream::{self, Stream};
use sparring_io::transport::{accept, connect, resolve};
use sparring_io::{Problem, Result};
use sparring_model::action::Wire;
use sparring_model::wire::{self, Decoder};
use sparring_model::{Diagnostic, Direction};

use super::connect::listen;
use crate::adapter::decoders;
use crate::config::parse::duration;
use crate::context::Context;

/// Without --delay, an output that nothing asked for still takes up to this long, so that it does not flood.
const UNASKED_DELAY: Duration = Duration::from_millis(2);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The most outputs after the last input has been read and no more can come.
const MAX_FINAL_OUTPUTS: usize = 1_000;

#[derive(Debug)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(
    feature = "cli",
    command(after_help = "Examples:
  sparring simulate model.spar --interactive
  sparring test model.spar --run 'sparring simulate model.spar --delay 5ms'
  sparring simulate model.spar --listen 127.0.0.1:7000")
)]
pub struct Options {
    /// A model, in any format that `check` reads
    pub model: PathBuf,
    /// Serve over TCP, with one connection for each channel; when all have closed, start afresh
    #[cfg_attr(feature = "cli", arg(long, value_name = "HOST:PORT", conflicts_with_all = ["tcp", "interactive"]))]
    pub listen: Option<String>,
    /// Connect to a tester that listens, and again after each reset
    #[cfg_attr(feature = "cli", arg(long, value_name = "HOST:PORT", conflicts_with = "interactive"))]
    pub tcp: Option<String>,
    /// Pause before each output for a random time up to this, or in a range such as 5ms..20ms
    #[cfg_attr(feature = "cli", arg(long, value_name = "TIME", value_parser = delay))]
    pub delay: Option<(Duration, Duration)>,
    /// The idle time after which a `quiet` transition to another state is taken
    #[cfg_attr(feature = "cli", arg(long, value_name = "TIME", default_value = "40ms", value_parser = duration, hide_short_help = true))]
    pub quiet_after: Duration,
    /// Step through the model at the terminal
    #[cfg_attr(feature = "cli", arg(long, short))]
    pub interactive: bool,
}

fn delay(text: &str) -> Result<(Duration, Duration), String> {
    let (least, most) = text.split_once("..").unwrap_or(("0s", text));
    let (least, most) = (duration(least)?, duration(most)?);
    if least <= most { Ok((least, most)) } else { Err("the range is empty".to_owned()) }
}

/// Serves until the tester has finished. A dialogue with a person is up to the command line.
pub fn run(options: &Options, context: &Context) -> Result<()> {
    let model = context.load(&options.model)?;
    let mut player = Player::new(&*model, context.seed());
    let alphabet = model.alphabet();
    if let Some((_, signature)) =
        alphabet.signatures().find(|(_, signature)| matches!(signature.wire, Wire::Open))
    {
        let message = format!(
            "`{}` reopens a channel, which a simulated system cannot tell from a reset",
            signature.name
        );
        return Err(Problem::usage(message).help("use `sparring test --against`, or --interactive"));
    }
    let listener = options.listen.as_deref().map(|address| listen(address, context)).transpose()?;
    let tester = options.tcp.as_deref().map(resolve).transpose()?;
    let mut has_served = false;
    loop {
        let decoders = decoders(alphabet, Direction::Input, listener.is_none() && tester.is_none())
            .map_err(|problem| problem.help("pass --listen"))?;
        let open = |_| match (&listener, &tester) {
            (Some(listener), _) => accept(listener, None, &context.cancel, || false),
            (_, Some(tester)) => connect(
                tester,
                if has_served { Duration::ZERO } else { CONNECT_TIMEOUT },
                CONNECT_TIMEOUT,
                &context.cancel,
                || false,
            ),
            _ => standard_streams(),
        };
        let streams = match decoders.iter().map(open).collect::<Result<Vec<Stream>>>() {
            // The tester has finished.
            Err(_) if has_served && tester.is_some() => return Ok(()),
            streams => streams?,
        };
        player.reset();
        Simulation {
            options,
            context,
            player: &mut player,
            reported: vec![false; streams.len()],
            streams,
            decoders,
        }
        .serve()?;
        if listener.is_none() && tester.is_none() {
            return Ok(());
        }
        has_served = true;
    }
}

fn standard_streams() -> Result<Stream> {
    let both = sparring_io::platform::standard_streams().map(|(input, output)| Stream::new(input, output));
    both.map_err(|error| Problem::usage(format!("cannot use standard input and output: {error}")))
}

struct Simulation<'a, 'm> {
    options: &'a Options,
    context: &'a Context,
    player: &'a mut Player<'m>,
    streams: Vec<Stream>,
    decoders: Vec<Decoder<'m>>,
    /// By stream: whether its end has been passed on.
    reported: Vec<bool>,
}

impl Simulation<'_, '_> {
    fn pause(&mut self, default: Duration) -> Duration {
        let (least, most) = self.options.delay.unwrap_or((Duration::ZERO, default));
        self.player.chooser.random.random_range(least..=most)
    }

    fn has_ended(&self) -> bool {
        self.streams.iter().all(Stream::has_ended)
    }

    /// Hands what arrives within `timeout` to the player. False if nothing does.
    fn take_inputs(&mut self, timeout: Duration) -> Result<bool> {
        if self.has_ended()
            || !stream::pump(&mut self.streams, Instant::now() + timeout, &self.context.cancel)?
        {
            return Ok(false);
        }
        for ((stream, decoder), reported) in
            self.streams.iter_mut().zip(&mut self.decoders).zip(&mut self.reported)
        {
            decoder.push(&std::mem::take(&mut stream.inbox));
            while let Some(message) = decoder.next_message(stream.has_ended())? {
                self.player.give(message.actions[0].clone());
            }
            if stream.has_ended()
                && !std::mem::replace(reported, true)
                && !decoder.closing().actions[0].is_foreign()
            {
                self.player.give(decoder.closing().actions[0].clone());
            }
        }
        Ok(true)
    }

    fn serve(&mut self) -> Result<()> {
        let (model, alphabet) = (self.player.model(), self.player.model().alphabet());
        let mut final_outputs = 0;
        loop {
            let mut has_paused = false;
            if !self.player.is_waiting() && model.listens(self.player.state()) {
                if self.has_ended() {
                    return Ok(());
                }
                has_paused = !model.output_channels(self.player.state())?.is_empty();
                let pause = if has_paused { self.pause(UNASKED_DELAY) } else { Duration::ZERO };
                self.take_inputs(pause)?;
            } else if !self.player.is_waiting() {
                self.take_inputs(Duration::ZERO)?;
            }
            let is_unasked = has_paused && !self.player.is_waiting();
            match self.player.turn()? {
                Turn::Said(output) => {
                    std::thread::sleep(if is_unasked { Duration::ZERO } else { self.pause(Duration::ZERO) });
                    let stream = alphabet.channel(&output).min(self.streams.len() - 1);
                    self.streams[stream].write(&wire::encode(alphabet, &output)?);
                    if matches!(alphabet.signature(output.id).wire, Wire::Close) {
                        self.streams[stream].close();
                        self.streams[stream].end();
                        self.reported[stream] = true;
                    }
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
                Turn::Silent if self.has_ended() => return Ok(()),
                Turn::Silent if self.player.rest_moves_on() => {
                    if !self.take_inputs(self.options.quiet_after)? {
                        self.player.rest();
                    }
                }
                Turn::Silent => drop(self.take_inputs(Duration::from_secs(3_600))?),
            }
            if final_outputs > MAX_FINAL_OUTPUTS {
                return Ok(());
            }
        }
    }
}
