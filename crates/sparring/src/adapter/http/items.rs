//! Cuts the body of a stream into items: lines, or server-sent events as in section 9.2.6 of the HTML standard.

use sparring_model::action::http::{Items, Part};
use sparring_model::wire::http::Response;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Debug)]
pub struct Cutter {
    items: Items,
    /// The line so far.
    line: Vec<u8>,
    is_first_line: bool,
    is_after_cr: bool,
    /// The lines of the event so far that say something of it.
    fields: Vec<u8>,
    data: Vec<u8>,
    name: Vec<u8>,
    /// It holds until the next is given.
    id: Option<Vec<u8>>,
}

/// With the bytes that gave it.
pub type Item = (Response, Vec<u8>);

impl Cutter {
    pub fn new(items: Items) -> Cutter {
        let (line, fields, data, name, id, is_after_cr) = Default::default();
        Cutter { items, line, is_first_line: true, is_after_cr, fields, data, name, id }
    }

    fn ends_line(&self, byte: u8) -> bool {
        byte == b'\n' || byte == b'\r' && self.items == Items::Events
    }

    /// How many of `bytes` [`Cutter::take`] can have at once.
    pub fn reach(&self, bytes: &[u8]) -> usize {
        bytes.iter().position(|byte| self.ends_line(*byte)).map_or(bytes.len(), |at| at + 1)
    }

    /// How many bytes it holds of the next item.
    pub fn held(&self) -> usize {
        self.fields.len() + self.line.len()
    }

    /// Whether an item has begun. A comment, white space or an id alone promises none.
    pub fn is_midway(&self) -> bool {
        let line = self.unmarked(&self.line);
        let is_comment = self.items == Items::Events && line.starts_with(b":");
        !self.data.is_empty() || !is_comment && !line.trim_ascii().is_empty()
    }

    /// What has come of the next item.
    pub fn unfinished(&self) -> Vec<u8> {
        [&self.fields[..], &self.line].concat()
    }

    fn unmarked<'l>(&self, line: &'l [u8]) -> &'l [u8] {
        line.strip_prefix(BYTE_ORDER_MARK).filter(|_| self.is_first_line).unwrap_or(line)
    }

    /// Only the last byte of `piece` may end a line.
    pub fn take(&mut self, piece: &[u8]) -> Option<Item> {
        let is_second_half = std::mem::take(&mut self.is_after_cr) && piece == b"\n";
        match piece.split_last() {
            _ if is_second_half => None,
            Some((last, rest)) if self.ends_line(*last) => {
                self.line.extend_from_slice(rest);
                self.is_after_cr = *last == b'\r';
                self.end_line()
            }
            _ => {
                self.line.extend_from_slice(piece);
                None
            }
        }
    }

    /// The item that the end of the stream completes. An event without its empty line is dropped.
    pub fn finish(&mut self) -> Option<Item> {
        if self.items == Items::Lines { self.end_line() } else { None }
    }

    fn end_line(&mut self) -> Option<Item> {
        let whole = std::mem::take(&mut self.line);
        let line = self.unmarked(&whole);
        self.is_first_line = false;
        let item = Response { part: Part::Item(self.items), ..Response::default() };
        match self.items {
            Items::Lines if line.trim_ascii().is_empty() => None,
            Items::Lines => {
                let body = line.strip_suffix(b"\r").unwrap_or(line).to_vec();
                Some((Response { body, ..item }, whole))
            }
            Items::Events if line.is_empty() => self.dispatch(item),
            Items::Events => {
                self.field(line);
                None
            }
        }
    }

    fn field(&mut self, line: &[u8]) {
        let mut parts = line.splitn(2, |byte| *byte == b':');
        let (name, value) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let value = String::from_utf8_lossy(value.strip_prefix(b" ").unwrap_or(value));
        match name {
            b"data" => self.data.extend(value.bytes().chain(*b"\n")),
            b"event" => self.name = value.as_bytes().to_vec(),
            b"id" if !value.contains('\0') => self.id = Some(value.as_bytes().to_vec()),
            // Comments, `retry` and unknown fields.
            _ => return,
        }
        self.fields.extend(line.iter().chain(b"\n"));
    }

    fn dispatch(&mut self, item: Response) -> Option<Item> {
        let [fields, mut body, name] = [&mut self.fields, &mut self.data, &mut self.name].map(std::mem::take);
        body.pop()?;
        let name = if name.is_empty() { b"message".to_vec() } else { name };
        let id = self.id.clone().map(|id| ("id".to_owned(), id));
        let headers = [("event".to_owned(), name)].into_iter().chain(id).collect();
        Some((Response { headers, body, ..item }, fields))
    }
}
