//! Keeps the middle of a very long run in a temporary file, until a failure needs it.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Seek, Write};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sparring_io::{Problem, Result};
use sparring_model::{Action, Alphabet, ChannelId, Direction, Event, Fault};

use crate::trace::Record;

/// The records that stay in memory: at the start of a run, and at least at its end.
const HEAD: usize = 200;
const TAIL: usize = 10_000;

#[derive(Default)]
pub struct Spill {
    file: Option<File>,
    /// How many records it holds.
    pub count: usize,
    /// The faults among those, each with its place there. They are few.
    faults: Vec<(usize, Fault)>,
}

/// An input's or output's meanings, each as text with its channel if it is foreign; and the rest of a record.
#[derive(Serialize, Deserialize)]
struct Stored(bool, Vec<(String, Option<ChannelId>)>, Duration, Vec<u8>, bool, bool, Option<Duration>);

fn failed(error: impl std::fmt::Display) -> Problem {
    Problem::usage(format!("cannot keep the events of this run in a temporary file: {error}"))
}

impl Spill {
    /// Takes what `records` can spare, if that is worth it.
    pub fn take(&mut self, records: &mut Vec<Record>, alphabet: &Alphabet) -> Result<()> {
        if records.len() < HEAD + 3 * TAIL {
            return Ok(());
        }
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok).map_err(failed)?;
        let mut out = BufWriter::new(self.file.insert(file));
        for Record { event, at, since, bytes, raced, firm, .. } in records.drain(HEAD..records.len() - TAIL) {
            self.faults.extend(event.fault().map(|fault| (self.count, fault.clone())));
            let meaning =
                |own: &Action| (alphabet.text(own), own.is_foreign().then(|| alphabet.channel(own)));
            let meanings = event.meanings().iter().map(meaning).collect();
            serde_json::to_writer(
                &mut out,
                &Stored(matches!(event, Event::Input(_)), meanings, at, bytes, raced, firm, since),
            )
            .map_err(failed)?;
            self.count += 1;
        }
        out.flush().map_err(failed)
    }

    /// Puts it all back.
    pub fn restore(&mut self, records: &mut Vec<Record>, alphabet: &Alphabet) -> Result<()> {
        let Spill { file: Some(mut file), faults, .. } = std::mem::take(self) else { return Ok(()) };
        let mut faults = faults.into_iter().peekable();
        file.seek(io::SeekFrom::Start(0)).map_err(failed)?;
        let tail = records.split_off(HEAD);
        for stored in serde_json::Deserializer::from_reader(BufReader::new(file)).into_iter() {
            let Stored(is_input, meanings, at, bytes, raced, firm, since) = stored.map_err(failed)?;
            let direction = if is_input { Direction::Input } else { Direction::Output };
            let action = |(text, foreign): (String, Option<ChannelId>)| {
                foreign.map_or_else(
                    || alphabet.parse(direction, &text),
                    |channel| Ok(Action::foreign(&text, channel)),
                )
            };
            let mut meanings =
                meanings.into_iter().map(action).collect::<Result<Vec<_>, _>>().map_err(failed)?;
            let event = match meanings.len() {
                0 => faults
                    .next_if(|(at, _)| HEAD + at == records.len())
                    .map_or(Event::Delta, |(_, own)| Event::Fault(own)),
                _ if is_input => Event::Input(meanings.remove(0)),
                _ => Event::Output(meanings.into()),
            };
            records.push(Record { since, bytes, raced, firm, ..Record::new(event, at) });
        }
        records.extend(tail);
        Ok(())
    }
}
