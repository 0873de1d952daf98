//! Jepsen's histories as logs: pairs each `:invoke` with its completion, and finds it a channel.

mod bind;
mod edn;
mod ops;

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use sparring_model::action::{ChannelId, Route};
use sparring_model::diagnostic::{Place, clip, count};
use sparring_model::log::Entry;
use sparring_model::text::Lines;
use sparring_model::{Action, Alphabet, Diagnostic, Error, Event, Result, Value};

use bind::{Key, Unplaced};
use edn::Edn;
pub use ops::Layout;
use ops::{Kind, Op, Ops};

/// The most operations that wait behind an `:invoke` whose completion has not been read.
const MAX_HELD: usize = 2_000_000;

/// An operation that has been read, but not yet given out.
enum Step {
    /// `process` is the channel that it would like.
    Call { input: Unplaced, process: usize, place: Place, is_open: bool },
    /// It has no output after an `:info`. `call` counts the steps before its call.
    Return { output: Option<Unplaced>, call: usize, place: Place },
    /// A call that did not take place.
    Dropped,
}

/// An `:invoke` whose completion has not been read.
struct Open {
    step: usize,
    line: usize,
    f: String,
    key: Option<Key>,
}

/// Only its completion tells whether a call took place, so this reads ahead to that of the oldest open call.
pub struct History<'a> {
    ops: Ops<'a>,
    alphabet: &'a Alphabet,
    /// By action and channel: the value of the parameter that names it.
    clients: Vec<Vec<Option<Value>>>,
    /// By process.
    open: FxHashMap<Edn, Open>,
    held: VecDeque<Step>,
    /// How many steps have left `held`.
    given: usize,
    /// How the text has ended. An error comes after the steps that were read before it.
    ending: Option<Result<()>>,
    /// By the step of a call that has been given out and not yet returned.
    channels: FxHashMap<usize, ChannelId>,
    is_busy: Vec<bool>,
}

impl<'a> History<'a> {
    pub fn new(lines: Lines<'a>, layout: Layout, alphabet: &'a Alphabet) -> History<'a> {
        let width = alphabet.channels().len();
        let clients = alphabet.signatures().map(|(_, signature)| {
            let Route::Parameter(_, table) = &signature.route else { return Vec::new() };
            let mut values = vec![None; width];
            table.iter().for_each(|(value, channel)| values[*channel] = Some(value.clone()));
            values
        });
        History {
            ops: Ops::new(lines, layout),
            alphabet,
            clients: clients.collect(),
            open: FxHashMap::default(),
            held: VecDeque::new(),
            given: 0,
            ending: None,
            channels: FxHashMap::default(),
            is_busy: vec![false; width],
        }
    }

    /// With the line in which its operation begins. A call without a completion stays unanswered.
    pub fn next_entry(&mut self) -> Result<Option<(usize, Entry)>> {
        loop {
            while self.ending.is_none()
                && matches!(self.held.front(), None | Some(Step::Call { is_open: true, .. }))
            {
                self.ending = match self.read_op() {
                    Ok(true) => None,
                    other => Some(other.map(drop)),
                };
            }
            let Some(step) = self.held.pop_front() else {
                return self.ending.replace(Ok(())).transpose().map(|_| None);
            };
            self.given += 1;
            match step {
                Step::Call { input, process, place, .. } => {
                    let channel = self.occupy(&input, process, &place)?;
                    return Ok(Some((
                        place.line,
                        Entry::Event(Event::Input(self.on(channel, input, &place)?)),
                    )));
                }
                Step::Return { output, call, place } => {
                    let channel = self.channels.remove(&call).expect("its call came first");
                    self.is_busy[channel] = false;
                    let entry = match output {
                        Some(output) => Entry::Event(Event::output(self.on(channel, output, &place)?)),
                        None => Entry::Lost(channel),
                    };
                    return Ok(Some((place.line, entry)));
                }
                Step::Dropped => {}
            }
        }
    }

    /// `false` at the end of the history.
    fn read_op(&mut self) -> Result<bool> {
        if let (MAX_HELD.., Some(Step::Call { place, .. })) = (self.held.len(), self.held.front()) {
            let message = format!("this has no completion within the limit of {MAX_HELD} operations");
            return Err(Error::limit(
                Diagnostic::error(message).at(place.clone()).help("add an `:info` for it"),
            ));
        }
        match self.ops.next_op()? {
            Some(op) if op.kind == Kind::Invoke => self.invoke(op).map(|()| true),
            Some(op) => self.complete(op).map(|()| true),
            None => Ok(false),
        }
    }

    fn invoke(&mut self, op: Op) -> Result<()> {
        if let Some(earlier) = self.open.get(&op.process) {
            let message =
                format!("{} has not completed its `:invoke` of line {}", process(&op), earlier.line);
            return Err(op.refuse(message).into());
        }
        let (input, key) = bind::input(self.alphabet, &op)?;
        let process = if let Edn::Int(number @ 0..) = op.process { number as usize } else { 0 };
        let open = Open { step: self.given + self.held.len(), line: op.place.line, f: op.f, key };
        self.open.insert(op.process, open);
        self.held.push_back(Step::Call { input, process, place: op.place, is_open: true });
        Ok(())
    }

    fn complete(&mut self, op: Op) -> Result<()> {
        let call = match self.open.remove(&op.process) {
            Some(call) if call.f == op.f => call,
            Some(Open { f, line, .. }) => {
                let message =
                    format!("{} invoked `:{}` in line {line}, not this", process(&op), clip(&f, 40));
                return Err(op.refuse(message).into());
            }
            // It only says something.
            None if op.kind == Kind::Info => return Ok(()),
            None => return Err(op.refuse(format!("{} has no `:invoke` to complete", process(&op))).into()),
        };
        let output =
            if op.kind == Kind::Info { None } else { bind::output(self.alphabet, &op, call.key.as_ref())? };
        let step = &mut self.held[call.step - self.given];
        if op.kind == Kind::Fail && output.is_none() {
            *step = Step::Dropped;
        } else if let Step::Call { is_open, .. } = step {
            *is_open = false;
            self.held.push_back(Step::Return { output, call: call.step, place: op.place });
        }
        Ok(())
    }

    /// Takes the first free channel from the number of the process on, for the call that was just given out.
    fn occupy(&mut self, input: &Unplaced, process: usize, place: &Place) -> Result<ChannelId> {
        let clients = &self.clients[input.id.0 as usize];
        let first = process % clients.len().max(1);
        let mut all = (first..clients.len()).chain(0..first);
        let channel = all.find(|own| !self.is_busy[*own] && clients[*own].is_some()).ok_or_else(|| {
            let all = count(clients.iter().flatten().count(), "client");
            let error =
                Diagnostic::error(format!("the model has {all}, and none is free for this operation"));
            error.at(place.clone()).help("widen the type of the parameter after `on`")
        })?;
        self.is_busy[channel] = true;
        self.channels.insert(self.given - 1, channel);
        Ok(channel)
    }

    fn on(&self, channel: ChannelId, action: Unplaced, place: &Place) -> Result<Action> {
        let Some(client) = self.clients[action.id.0 as usize][channel].clone() else {
            let (name, channel) =
                (&self.alphabet.signature(action.id).name, &self.alphabet.channels()[channel]);
            let message = format!("`{name}` cannot be on channel `{channel}`, where its input was");
            return Err(Diagnostic::error(message).at(place.clone()).into());
        };
        Ok(action.on(client))
    }
}

fn process(op: &Op) -> String {
    format!("process {}", clip(&op.process.to_string(), 40))
}
