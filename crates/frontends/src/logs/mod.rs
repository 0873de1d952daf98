//! The entries of a log, in whichever format it is.

pub mod jepsen;

use sparring_model::log::{self, Entry};
use sparring_model::model::clock::Timestamp;
use sparring_model::text::Lines;
use sparring_model::{Alphabet, Error, Result};

use jepsen::{History, Layout};

/// A source of entries.
pub enum Log<'a> {
    /// One event a line, plain or JSON.
    Events(Lines<'a>, &'a Alphabet),
    Jepsen(Box<History<'a>>),
}

impl<'a> Log<'a> {
    /// The first line that is not blank tells the format.
    pub fn new(mut lines: Lines<'a>, alphabet: &'a Alphabet) -> Result<Log<'a>> {
        Ok(match Layout::detect(&mut lines)? {
            Some(layout) => Log::Jepsen(Box::new(History::new(lines, layout, alphabet))),
            None => Log::Events(lines, alphabet),
        })
    }

    /// With the number of its line.
    #[inline]
    pub fn next_entry(&mut self) -> Result<Option<(usize, Entry)>> {
        match self {
            Log::Events(lines, alphabet) => {
                while let Some(line) = lines.next_line()? {
                    if let Some(entry) = log::parse_line(alphabet, &line)? {
                        return Ok(Some((line.number, entry)));
                    }
                }
                Ok(None)
            }
            Log::Jepsen(history) => history.next_entry(),
        }
    }

    /// The same for a model with time, with the stamp of each event.
    pub fn next_stamped(&mut self) -> Result<Option<(usize, Entry, Option<Timestamp>)>> {
        let Log::Events(lines, alphabet) = self else {
            return Err(Error::new(
                "the model has time, so it needs a log with \"micros\", and no history of Jepsen",
            ));
        };
        while let Some(line) = lines.next_line()? {
            if let Some(entry) = log::parse_line(alphabet, &line)? {
                let is_seen =
                    matches!(&entry, Entry::Event(event) if event.fault().is_none() || event.is_crash());
                return Ok(Some((line.number, entry, is_seen.then(|| log::timestamp(&line)).transpose()?)));
            }
        }
        Ok(None)
    }
}
