//! Cuts a stream of bytes into actions, however the bytes are split on arrival.

use std::sync::Arc;

use super::escape;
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

pub struct Decoder<'a> {
    alphabet: &'a Alphabet,
    direction: Direction,
    /// `None` where one stream carries all channels.
    channel: Option<ChannelId>,
    templates: Vec<(ActionId, &'a Signature)>,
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
        Decoder { alphabet, direction, channel, templates, has_lines, buffer: Vec::new(), start: 0 }
    }

    /// An action that cannot be told from its bytes alone when channels share one stream.
    pub fn needs_own_stream(alphabet: &Alphabet) -> Option<&Signature> {
        let ambiguous = |signature: &&Signature| match (&signature.wire, &signature.route) {
            (Wire::Template(template), Route::Parameter(index, _)) => !template.carries(*index),
            (Wire::Close | Wire::Open, _) => true,
            _ => false,
        };
        alphabet
            .signatures()
            .map(|(_, signature)| signature)
            .find(ambiguous)
            .filter(|_| alphabet.channels().len() > 1)
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.drain(..self.start);
        self.start = 0;
        self.buffer.extend_from_slice(bytes);
    }

    pub fn clear(&mut self) {
        self.buffer.clear();
        self.start = 0;
    }

    /// How many bytes of a message are waiting for its rest.
    pub fn midway(&self) -> usize {
        self.buffer[self.start..].trim_ascii_start().len()
    }

    /// The next whole message. With `last`, no more bytes are coming, so nothing is held back.
    pub fn next_message(&mut self, last: bool) -> Result<Option<Message>> {
        while self.start < self.buffer.len() {
            let bytes = &self.buffer[self.start..];
            let Some((length, actions)) = self.cut(bytes, last)? else {
                if bytes.len() > MAX_LINE {
                    let start = escape(&bytes[..40]);
                    return Err(Error::new(format!(
                        "a message is longer than the limit of 1 MiB; it starts `{start}`"
                    )));
                }
                break;
            };
            self.start += length;
            if !actions.is_empty() {
                return Ok(Some(Message { actions: actions.into(), bytes: bytes[..length].to_vec() }));
            }
        }
        Ok(None)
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
            .filter_map(|(id, signature)| complete(id, &implied(signature, Some(channel))))
            .collect();
        (!actions.is_empty()).then(|| Message { actions, bytes: Vec::new() })
    }

    /// The length and meanings of the first message; no meanings for a blank line.
    fn cut(&self, bytes: &[u8], last: bool) -> Result<Option<(usize, Vec<Action>)>> {
        let mut fits: Vec<(ActionId, Fit)> = Vec::new();
        for (id, signature) in &self.templates {
            if let Wire::Template(template) = &signature.wire {
                let fit = template.fit(bytes, implied(signature, self.channel));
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
        let line_length = memchr::memchr(b'\n', bytes).map(|at| at + 1).or(last.then_some(bytes.len()));
        let line = line_length.and_then(|length| Some((length, self.parse_line(&bytes[..length])?)));
        let length = match (fits.first(), &line) {
            (Some((_, best)), _) if !best.complete => return Ok(None),
            (Some((_, best)), _) => best.literal.len(),
            (None, Some((length, _))) => *length,
            (None, None) => {
                let Some(length) = line_length else { return Ok(None) };
                let message = self.foreign(bytes, length);
                let looked_at = if message.0 > length { bytes } else { &bytes[..length] };
                self.alphabet.check_nesting(looked_at).map_err(Error::new)?;
                return Ok(Some(message));
            }
        };
        let by_template = fits.iter().filter(|(_, fit)| fit.complete && fit.literal.len() == length);
        let by_line = line.filter(|(line_length, _)| *line_length == length).map(|(_, action)| action);
        let mut actions: Vec<Action> = by_line.into_iter().collect();
        for (id, fit) in by_template {
            actions.extend([&fit.args].into_iter().chain(&fit.others).filter_map(|args| complete(*id, args)));
        }
        let channel = actions.first().map(|first| self.alphabet.channel(first));
        actions.retain(|action| Some(self.alphabet.channel(action)) == channel);
        Ok(Some((length, actions)))
    }

    fn parse_line(&self, line: &[u8]) -> Option<Action> {
        let line = Some(line).filter(|_| self.has_lines)?;
        let action = self.alphabet.recognise(self.direction, std::str::from_utf8(line).ok()?)?;
        let on_channel = self.channel.is_none_or(|channel| channel == self.alphabet.channel(&action));
        (on_channel && is_line(&self.alphabet.signature(action.id).wire)).then_some(action)
    }

    fn foreign(&self, bytes: &[u8], line_length: usize) -> (usize, Vec<Action>) {
        if bytes[..line_length].trim_ascii().is_empty() {
            return (line_length, Vec::new());
        }
        // Where messages span lines, the first line alone would hide what is wrong.
        let spans_lines = self.templates.iter().any(|(_, signature)| {
            matches!(&signature.wire, Wire::Template(template)
                if template.fit(&bytes[..line_length], implied(signature, self.channel)).is_some())
        });
        let length = if spans_lines { bytes.len().min(line_length + 400) } else { line_length };
        let message = bytes[..length].trim_ascii();
        let text = match std::str::from_utf8(message) {
            Ok(text) if !text.contains(char::is_control) => clip(text, 400),
            _ => clip(&escape(message), 400),
        };
        // In a saved trace, the text must read back as foreign again.
        let legal = self.alphabet.recognise(self.direction, &text).is_some();
        let text = match (legal, self.alphabet.is_cut_short(self.direction, &text)) {
            (true, _) => format!("<misplaced {text}>"),
            (_, true) => format!("<malformed {text}>"),
            _ => text,
        };
        (length, vec![Action::foreign(&text, self.channel.unwrap_or(0))])
    }
}

/// On a plain stream, an HTTP action is its default line.
fn is_line(wire: &Wire) -> bool {
    matches!(wire, Wire::Line | Wire::Http(_))
}

/// The arguments that follow from the channel alone.
pub(super) fn implied(signature: &Signature, channel: Option<ChannelId>) -> Vec<Option<Value>> {
    let mut args = vec![None; signature.params.len()];
    if let Route::Parameter(index, table) = &signature.route {
        let fits = |each: ChannelId| channel.map_or(table.len() == 1, |channel| each == channel);
        args[*index] = table.iter().find(|(_, each)| fits(*each)).map(|(value, _)| value.clone());
    }
    args
}

pub(super) fn complete(id: ActionId, args: &[Option<Value>]) -> Option<Action> {
    Some(Action::new(id, &args.iter().cloned().collect::<Option<Vec<_>>>()?))
}
