//! Reads text as people save it: UTF-8 or UTF-16, with or without a BOM, with any line ending.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use encoding_rs::{UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::diagnostic::{Diagnostic, Error, Place, Result};

/// The longest line of a log or an `.aut` file, and the longest message of a system, in bytes.
pub const MAX_LINE: usize = 1 << 20;

/// The first line of what Git leaves in place of a large file that has not been fetched.
const LFS_POINTER: &str = "version https://git-lfs.github.com/spec/v1";

/// Streams the lines of a text in constant memory.
pub struct Lines<'a> {
    name: String,
    reader: BufReader<Box<dyn Read + 'a>>,
    line: Vec<u8>,
    number: usize,
    after_cr: bool,
    longest: usize,
    is_put_back: bool,
}

/// One line, without its ending.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub file: &'a str,
    pub number: usize,
    pub text: &'a str,
}

impl Line<'_> {
    pub fn place(&self) -> Place {
        Place::whole_line(self.file, self.number, self.text)
    }

    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).at(self.place())
    }
}

fn unreadable(name: &str, error: &io::Error) -> Error {
    Error::new(format!("cannot read {name}: {error}"))
}

impl<'a> Lines<'a> {
    pub fn open(path: &Path) -> Result<Lines<'a>> {
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| unreadable(&name, &error))?;
        Lines::new(&name, file)
    }

    /// `name` stands for the text in messages.
    pub fn new(name: &str, mut reader: impl Read + 'a) -> Result<Lines<'a>> {
        let mut head = Vec::new();
        reader.by_ref().take(3).read_to_end(&mut head).map_err(|error| unreadable(name, &error))?;
        let (utf16, bom) = match head[..] {
            [0xEF, 0xBB, 0xBF] => (None, 3),
            [0xFF, 0xFE, ..] => (Some(UTF_16LE), 2),
            [0xFE, 0xFF, ..] => (Some(UTF_16BE), 2),
            [1..=0x7F, 0, ..] => (Some(UTF_16LE), 0),
            [0, 1..=0x7F, ..] => (Some(UTF_16BE), 0),
            _ => (None, 0),
        };
        let bytes = Cursor::new(head.split_off(bom)).chain(reader);
        let decoded: Box<dyn Read + 'a> = match utf16 {
            Some(_) => Box::new(DecodeReaderBytesBuilder::new().encoding(utf16).build(bytes)),
            None => Box::new(bytes),
        };
        Ok(Lines {
            name: name.to_owned(),
            reader: BufReader::with_capacity(1 << 16, decoded),
            line: Vec::new(),
            number: 0,
            after_cr: false,
            longest: MAX_LINE,
            is_put_back: false,
        })
    }

    /// Allows lines of this many bytes.
    pub fn with_longest(self, longest: usize) -> Lines<'a> {
        Lines { longest, ..self }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The first byte of a text of which no line has been read.
    pub fn peek_byte(&mut self) -> Result<Option<u8>> {
        self.reader
            .fill_buf()
            .map(|chunk| chunk.first().copied())
            .map_err(|error| unreadable(&self.name, &error))
    }

    /// Makes [`Lines::next_line`] give its last line again.
    pub fn put_back(&mut self) {
        self.is_put_back = true;
    }

    /// Returns as soon as a line is complete, so a live stream is never held up.
    pub fn next_line(&mut self) -> Result<Option<Line<'_>>> {
        if !std::mem::take(&mut self.is_put_back) && !self.read_line()? {
            return Ok(None);
        }
        match std::str::from_utf8(&self.line) {
            Ok(LFS_POINTER) if self.number == 1 => {
                Err(Diagnostic::error(format!("{} is a Git LFS pointer, not the file itself", self.name))
                    .at(Place::whole_line(&self.name, 1, LFS_POINTER))
                    .help("fetch the file with `git lfs pull`")
                    .into())
            }
            Ok(text) => Ok(Some(Line { file: &self.name, number: self.number, text })),
            Err(error) => Err(self
                .refuse("this line is not valid UTF-8".to_owned(), error.valid_up_to())
                .help("save the file as UTF-8 or UTF-16")
                .into()),
        }
    }

    /// `false` at the end of the text.
    fn read_line(&mut self) -> Result<bool> {
        self.line.clear();
        self.number += 1;
        loop {
            let mut chunk = match self.reader.fill_buf() {
                Ok(chunk) => chunk,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(unreadable(&self.name, &error)),
            };
            if chunk.is_empty() {
                return Ok(!self.line.is_empty());
            }
            let skipped = usize::from(std::mem::take(&mut self.after_cr) && chunk[0] == b'\n');
            chunk = &chunk[skipped..];
            let end = memchr::memchr2(b'\n', b'\r', chunk);
            self.after_cr = end.is_some_and(|at| chunk[at] == b'\r');
            self.line.extend_from_slice(&chunk[..end.unwrap_or(chunk.len())]);
            let used = skipped + end.map_or(chunk.len(), |at| at + 1);
            self.reader.consume(used);
            if self.line.len() > self.longest {
                let message = format!("this line is longer than the limit of {} MiB", self.longest >> 20);
                return Err(self.refuse(message, 0).into());
            }
            if end.is_some() {
                return Ok(true);
            }
        }
    }

    /// Offers `take` the bytes and number of each line that has been read ahead, until it declines one.
    /// That spares a copy and a check for UTF-8; [`Lines::next_line`] goes on with what is left.
    pub fn skim(&mut self, mut take: impl FnMut(&[u8], usize) -> bool) {
        let buffer = self.reader.buffer();
        let (mut used, mut after_cr) = (0, self.after_cr);
        for end in memchr::memchr2_iter(b'\n', b'\r', buffer) {
            let is_second_half = after_cr && end == used && buffer[end] == b'\n';
            if !is_second_half && !take(&buffer[used..end], self.number + 1) {
                break;
            }
            self.number += usize::from(!is_second_half);
            (used, after_cr) = (end + 1, buffer[end] == b'\r');
        }
        self.after_cr = after_cr;
        self.reader.consume(used);
    }

    fn refuse(&self, message: String, at: usize) -> Diagnostic {
        let text = String::from_utf8_lossy(&self.line[..self.line.len().min(at + 60)]);
        Diagnostic::error(message).at(Place::in_line(&self.name, self.number, &text, at..at + 3))
    }

    /// The whole text with `\n` for every line ending, or an error if it has more than `most` bytes.
    pub fn into_string(mut self, most: usize) -> Result<String> {
        self.longest = most;
        let mut text = String::new();
        while let Some(line) = self.next_line()? {
            text.push_str(line.text);
            text.push('\n');
            if text.len() > most {
                return Err(line
                    .error(format!("the file is larger than the limit of {} MiB", most >> 20))
                    .into());
            }
        }
        Ok(text)
    }
}

/// The text of a file that a spreadsheet may have saved, so that what is not Unicode is Windows-1252.
pub fn read_leniently(path: &Path, most: usize) -> Result<String> {
    let (name, mut bytes) = (path.display().to_string(), Vec::new());
    File::open(path)
        .and_then(|file| file.take(most as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| unreadable(&name, &error))?;
    if std::str::from_utf8(&bytes).is_err() && !bytes.contains(&0) && bytes.len() <= most {
        bytes = encoding_rs::WINDOWS_1252.decode(&bytes).0.into_owned().into_bytes();
    }
    Lines::new(&name, &bytes[..])?.into_string(most)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<String> {
        Lines::new("t", bytes)?.into_string(MAX_LINE)
    }

    #[test]
    fn every_encoding_and_line_ending_gives_the_same_text() {
        let text = "a δ\n\nb\n";
        for ending in ["\n", "\r\n", "\r"] {
            for bom in ["", "\u{FEFF}"] {
                let saved = format!("{bom}{}", text.replace('\n', ending));
                let little: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
                let big: Vec<u8> = saved.encode_utf16().flat_map(u16::to_be_bytes).collect();
                for bytes in [saved.as_bytes(), &little, &big] {
                    assert_eq!(read(bytes).unwrap(), text, "{bytes:?}");
                }
            }
        }
    }

    #[test]
    fn bad_bytes_and_endless_lines_are_refused_with_their_line() {
        assert!(read(b"ok\ncaf\xe9\n").unwrap_err().to_string().contains("t:2:4"));
        let mut endless = Lines::new("t", io::repeat(b'x')).unwrap();
        assert!(endless.next_line().err().unwrap().summary().contains("longer than the limit"));
    }
}
