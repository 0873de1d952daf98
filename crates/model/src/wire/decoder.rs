//! Cuts a stream of bytes into actions, however the bytes are split on arrival.

use std::sync::Arc;

use super::frames::{self, Claim, Frames};
use super::{departure, escape};
use crate::action::frame::Ending;
use crate::action::{Action, ActionId, Alphabet, CLOSED, ChannelId, Direction, Route, Signature, Wire};
use crate::diagnostic::{Error, Result, clip};
use crate::template::{Fit, MAX_SPLITS};
use crate::text::MAX_LINE;
use crate::value::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// Every action that the bytes can mean, the most specific first. Bytes that mean none give a foreign one.
    pub actions: Arc<[Action]>,
    pub bytes: Vec<u8>,
}

/// The length and the meanings of a message. A blank line has no meanings.
type Cut = (usize, Vec<Action>);

/// Up to this length, a frame with one wrong field is awaited to its end, so that all of it can be shown.
const MAX_AWAITED: usize = 2_048;

pub struct Decoder<'a> {
    alphabet: &'a Alphabet,
    direction: Direction,
    /// `None` where one stream carries all channels.
    channel: Option<ChannelId>,
    templates: Vec<(ActionId, &'a Signature)>,
    frames: Frames<'a>,
    /// Whether any action has no template.
    has_lines: bool,
    buffer: Vec<u8>,
    start: usize,
}

impl<'a> Decoder<'a> {
    pub fn new(alphabet: &'a Alphabet, direction: Direction, channel: Option<ChannelId>) -> Decoder<'a> {
        let templates = alphabet
            .directed(direction)
            .filter(|(_, signature)| matches!(signature.wire, Wire::Template(_)))
            .filter(|(_, signature)| channel.is_none_or(|channel| signature.uses(channel)))
            .collect();
        let has_lines = alphabet.directed(direction).any(|(_, signature)| is_line(&signature.wire));
        let frames = Frames::new(alphabet, direction, channel);
        Decoder { alphabet, direction, channel, templates, frames, has_lines, buffer: Vec::new(), start: 0 }
    }

    /// An action that cannot be told from its bytes alone when channels share one stream.
    pub fn needs_own_stream(alphabet: &Alphabet) -> Option<&Signature> {
        let ambiguous = |signature: &&Signature| match (&signature.wire, &signature.route) {
            (Wire::Template(template), Route::Parameter(index, _)) => !template.carries(*index),
            (Wire::Frame(frame), _) => !frame.tells_channel,
            (Wire::Close | Wire::Open, _) => true,
            _ => false,
        };
        alphabet
            .signatures()
            .map(|(_, signature)| signature)
            .find(ambiguous)
            .filter(|_| alphabet.channels().len() > 1)
    }

    /// An action of this stream whose end only a datagram can show.
    pub fn needs_datagrams(&self) -> Option<&'a Signature> {
        frames::of(self.alphabet, self.direction, self.channel)
            .find(|own| own.2.ends_with_datagram)
            .map(|own| own.1)
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.drain(..self.start);
        self.start = 0;
        self.buffer.extend_from_slice(bytes);
    }

    pub fn clear(&mut self) {
        self.buffer.clear();
        self.frames.restart();
        self.start = 0;
    }

    /// How many bytes of a message are waiting for its rest.
    pub fn midway(&self) -> usize {
        let rest = &self.buffer[self.start..];
        if self.frames.is_empty() { rest.trim_ascii_start().len() } else { rest.len() }
    }

    /// The next whole message. With `last`, no more bytes are coming, so nothing is held back.
    pub fn next_message(&mut self, last: bool) -> Result<Option<Message>> {
        while self.start < self.buffer.len() {
            let (bytes, ending) =
                (&self.buffer[self.start..], if last { Ending::Closed } else { Ending::Open });
            let claim = self.frames.claim(bytes, ending);
            let Some((length, actions)) = self.cut(bytes, claim, ending)? else {
                if bytes.len() > MAX_LINE {
                    let start = escape(&bytes[..40]);
                    return Err(Error::new(format!(
                        "a message is longer than the limit of 1 MiB; it starts `{start}`"
                    )));
                }
                break;
            };
            self.start += length;
            self.frames.restart();
            if !actions.is_empty() {
                return Ok(Some(Message { actions: actions.into(), bytes: bytes[..length].to_vec() }));
            }
        }
        Ok(None)
    }

    /// Reads `bytes` as exactly one message. Text may lack its line end. Nothing may be [`Decoder::midway`].
    pub fn datagram(&mut self, bytes: &[u8]) -> Result<Message> {
        let claim = self.frames.claim(bytes, Ending::Datagram);
        let mut actions = claim.map(|own| own.actions).unwrap_or_default();
        let limit = self.frames.limit();
        self.frames.restart();
        for end in ["", "\n", "\r\n"].into_iter().filter(|end| end.is_empty() || !bytes.ends_with(b"\n")) {
            let text = [bytes, end.as_bytes()].concat();
            let claim = self.text_claim(&text, true)?.filter(|own| own.length == Some(text.len()));
            actions.extend(claim.into_iter().flat_map(|own| own.actions));
            if !actions.is_empty() {
                break;
            }
        }
        if actions.is_empty() {
            limit.map_or(Ok(()), |cause| Err(Error::new(cause)))?;
            self.alphabet.check_nesting(bytes).map_err(Error::new)?;
            let text = match self.nearest_frame(bytes, Ending::Datagram) {
                Some(nearest) => nearest.text(bytes, Ending::Datagram),
                None if bytes.trim_ascii().is_empty() => "<empty message>".to_owned(),
                None => self.foreign_text(bytes),
            };
            actions.push(Action::foreign(&text, self.channel.unwrap_or(0)));
        }
        Ok(Message { actions: self.on_one_channel(actions).into(), bytes: bytes.to_vec() })
    }

    /// What the end of this stream means: the model's `as close` action, or else a foreign one.
    pub fn closing(&self) -> Message {
        self.control(|wire| matches!(wire, Wire::Close)).unwrap_or_else(|| Message {
            actions: Arc::new([Action::foreign(CLOSED, self.channel.unwrap_or(0))]),
            bytes: Vec::new(),
        })
    }

    /// The actions of this stream that have no bytes and whose wire passes `test`.
    pub fn control(&self, test: impl Fn(&Wire) -> bool) -> Option<Message> {
        let channel = self.channel.unwrap_or(0);
        let actions: Arc<[Action]> = (self.alphabet.directed(self.direction))
            .filter(|(_, signature)| test(&signature.wire) && signature.uses(channel))
            .filter_map(|(id, signature)| complete(id, &signature.implied(Some(channel))))
            .collect();
        (!actions.is_empty()).then(|| Message { actions, bytes: Vec::new() })
    }

    /// The first message, where `framed` is what the frames make of it.
    fn cut(&self, bytes: &[u8], framed: Option<Claim>, ending: Ending) -> Result<Option<Cut>> {
        let last = ending != Ending::Open;
        let claim = match (framed, self.text_claim(bytes, last)?) {
            (Some(mut frame), Some(text)) if frame.length.is_some() && frame.length == text.length => {
                let at = if frame.lead < text.lead { 0 } else { frame.actions.len() };
                frame.actions.splice(at..at, text.actions);
                Some(frame)
            }
            (frame, text) => {
                frame.into_iter().chain(text).max_by_key(|own| (own.lead, own.length.unwrap_or(usize::MAX)))
            }
        };
        match claim {
            Some(claim) => Ok(claim.length.map(|length| (length, self.on_one_channel(claim.actions)))),
            None => self.stray(bytes, ending),
        }
    }

    fn on_one_channel(&self, mut actions: Vec<Action>) -> Vec<Action> {
        let channel = actions.first().map(|first| self.alphabet.channel(first));
        actions.retain(|action| Some(self.alphabet.channel(action)) == channel);
        actions
    }

    /// The best way to read the first message by a template, or as a line.
    fn text_claim(&self, bytes: &[u8], last: bool) -> Result<Option<Claim>> {
        let mut fits: Vec<(ActionId, Fit)> = Vec::new();
        for (id, signature) in &self.templates {
            if let Wire::Template(template) = &signature.wire {
                let fit = template.fit(bytes, signature.implied(self.channel));
                if fit.as_ref().is_some_and(Fit::is_partial) {
                    let message = format!(
                        "a line has more than the limit of {MAX_SPLITS} ways to split for `{}`",
                        signature.name
                    );
                    return Err(Error::new(message).help("separate its values by text that they cannot hold"));
                }
                fits.extend(fit.filter(|fit| fit.complete || !last).map(|fit| (*id, fit)));
            }
        }
        // Literal text beats a hole, and a longer message a shorter one that begins it.
        fits.sort_by(|(_, a), (_, b)| b.literal.cmp(&a.literal).then(a.complete.cmp(&b.complete)));
        let line = self.parse_line(bytes, last);
        let lead = |fit: &Fit| fit.literal.iter().take_while(|is_literal| **is_literal).count();
        let (lead, length) = match (fits.first(), &line) {
            (Some((_, best)), _) if !best.complete => {
                return Ok(Some(Claim { lead: lead(best), length: None, actions: Vec::new() }));
            }
            (Some((_, best)), _) => (lead(best), best.literal.len()),
            (None, Some((length, action))) => (self.alphabet.signature(action.id).name.len(), *length),
            (None, None) => return Ok(None),
        };
        let by_template = fits.iter().filter(|(_, fit)| fit.complete && fit.literal.len() == length);
        let by_line = line.filter(|(line_length, _)| *line_length == length).map(|(_, action)| action);
        let mut actions: Vec<Action> = by_line.into_iter().collect();
        for (id, fit) in by_template {
            actions.extend([&fit.args].into_iter().chain(&fit.others).filter_map(|args| complete(*id, args)));
        }
        Ok(Some(Claim { lead, length: Some(length), actions }))
    }

    /// With its length.
    fn parse_line(&self, bytes: &[u8], last: bool) -> Option<(usize, Action)> {
        let length = line_length(Some(bytes).filter(|_| self.has_lines)?, last)?;
        let action = self.alphabet.recognise(self.direction, std::str::from_utf8(&bytes[..length]).ok()?)?;
        let on_channel = self.channel.is_none_or(|channel| channel == self.alphabet.channel(&action));
        (on_channel && is_line(&self.alphabet.signature(action.id).wire)).then_some((length, action))
    }

    /// The first message, if nothing claims it.
    fn stray(&self, bytes: &[u8], ending: Ending) -> Result<Option<Cut>> {
        if let Some(cause) = self.frames.limit() {
            return Err(Error::new(format!(
                "{cause}; it starts {}",
                departure::spaced(&bytes[..bytes.len().min(16)])
            )));
        }
        // A huge length is mostly a wrong one. It only passes the limit if that many bytes do come.
        if self.frames.is_huge() && (ending == Ending::Open || bytes.len() > MAX_LINE) {
            return Ok(None);
        }
        if let Some(nearest) = self.nearest_frame(bytes, ending) {
            let inspection = &nearest.inspection;
            // The end of the bytes is itself a departure.
            let is_close = inspection.is_short && inspection.departures.len() <= 2;
            if is_close && ending == Ending::Open && bytes.len() < MAX_AWAITED {
                return Ok(None);
            }
            // A wrong length says nothing about where the frame ends, and what is kept must get the same explanation.
            let is_alike = |length: &usize| {
                self.nearest_frame(&bytes[..*length], Ending::Closed).is_some_and(|own| own.is_of(&nearest))
            };
            let length = inspection.length.filter(|_| inspection.departures.len() == 1).filter(is_alike);
            let length = length.unwrap_or(bytes.len()).max(1);
            let text = nearest.text(&bytes[..length], ending);
            return Ok(Some((length, vec![Action::foreign(&text, self.channel.unwrap_or(0))])));
        }
        let Some(length) = line_length(bytes, ending != Ending::Open) else { return Ok(None) };
        let message = self.foreign(bytes, length);
        let looked_at = if message.0 > length { bytes } else { &bytes[..length] };
        self.alphabet.check_nesting(looked_at).map_err(Error::new)?;
        Ok(Some(message))
    }

    /// `None` if the bytes are better taken for a line of text.
    fn nearest_frame(&self, bytes: &[u8], ending: Ending) -> Option<departure::Nearest<'a>> {
        let has_text = self.has_lines || !self.templates.is_empty();
        let is_text = || bytes.first().is_some_and(|own| own.is_ascii_graphic() || own.is_ascii_whitespace());
        let nearest = departure::nearest(self.alphabet, (self.direction, self.channel), bytes, ending);
        nearest.filter(|own| own.first().depth > 0 || !(has_text && is_text()))
    }

    fn foreign(&self, bytes: &[u8], line_length: usize) -> Cut {
        if bytes[..line_length].trim_ascii().is_empty() {
            return (line_length, Vec::new());
        }
        // Where messages span lines, the first line alone would hide what is wrong.
        let spans_lines = self.templates.iter().any(|(_, signature)| {
            matches!(&signature.wire, Wire::Template(template)
                if template.fit(&bytes[..line_length], signature.implied(self.channel)).is_some())
        });
        let length = if spans_lines { bytes.len().min(line_length + 400) } else { line_length };
        (length, vec![Action::foreign(&self.foreign_text(&bytes[..length]), self.channel.unwrap_or(0))])
    }

    fn foreign_text(&self, message: &[u8]) -> String {
        let message = message.trim_ascii();
        let text = match std::str::from_utf8(message) {
            Ok(text) if !text.contains(char::is_control) => clip(text, 400),
            _ => clip(&escape(message), 400),
        };
        // In a saved trace, the text must read back as foreign again.
        let legal = self.alphabet.recognise(self.direction, &text).is_some();
        match (legal, self.alphabet.is_cut_short(self.direction, &text)) {
            (true, _) => format!("<misplaced {text}>"),
            (_, true) => format!("<malformed {text}>"),
            _ => text,
        }
    }
}

fn line_length(bytes: &[u8], last: bool) -> Option<usize> {
    memchr::memchr(b'\n', bytes).map(|at| at + 1).or(last.then_some(bytes.len()))
}

/// On a plain stream, an HTTP action is its default line.
fn is_line(wire: &Wire) -> bool {
    matches!(wire, Wire::Line | Wire::Http(_))
}

pub(super) fn complete(id: ActionId, args: &[Option<Value>]) -> Option<Action> {
    Some(Action::new(id, &args.iter().cloned().collect::<Option<Vec<_>>>()?))
}
