//! Cuts the bytes of a connection into responses (RFC 9112). It knows no socket, and takes time linear in the
//! bytes however they are split.

use httparse::Status;
use sparring_model::wire::http::Response;

/// The most bytes of a response, as it is sent and with its codings undone.
pub const MAX_RESPONSE: usize = 8 << 20;
const MAX_HEADERS: usize = 256;
/// How much of a response a trace keeps.
const KEPT: usize = 4 << 10;
const VERSION: &[u8] = b"HTTP/1.";

#[derive(Debug, PartialEq, Eq)]
pub enum Fault {
    Malformed(String),
    /// It may be right, but cannot be read here.
    Unreadable(String),
}

impl Fault {
    pub fn too_long() -> Fault {
        Fault::Unreadable(format!("more than the limit of {} MiB", MAX_RESPONSE >> 20))
    }
}

fn malformed(cause: &str) -> Fault {
    Fault::Malformed(cause.to_owned())
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Framed {
    /// Its body is still coded.
    pub response: Response,
    /// The codings of the body, in the order in which they were applied.
    pub codings: Vec<String>,
    /// Whether the connection can carry another request.
    pub stays_open: bool,
    /// Its first bytes, for the trace.
    pub start: Vec<u8>,
}

/// What comes next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Part {
    #[default]
    Head,
    /// This many more bytes of a body with a length.
    Body(u64),
    UntilClosed,
    ChunkSize,
    Chunk(u64),
    ChunkEnd,
    Trailers,
    Nothing,
}

#[derive(Debug, Default)]
pub struct Reader {
    part: Part,
    /// The head, the line or the trailers so far, and where the last line starts in them.
    lines: Vec<u8>,
    line_start: usize,
    framed: Framed,
    length: usize,
}

impl Reader {
    /// How many bytes of a response have come. A whole interim response counts for nothing.
    pub fn midway(&self) -> usize {
        self.length
    }

    /// The first of those bytes.
    pub fn start(&self) -> &[u8] {
        &self.framed.start
    }

    /// Whether the head is whole, and nothing of the body has come.
    pub fn awaits_body(&self) -> bool {
        self.part != Part::Head && self.framed.response.body.is_empty()
    }

    /// Takes `bytes` up to the end of a final response. `is_head` tells the method of its request.
    pub fn read(&mut self, bytes: &mut &[u8], is_head: bool) -> Result<Option<Framed>, Fault> {
        while self.part != Part::Nothing {
            if self.length == 0 {
                *bytes = bytes.trim_ascii_start();
            }
            let most = match self.part {
                _ if bytes.is_empty() => return Ok(None),
                Part::Body(left) | Part::Chunk(left) => usize::try_from(left).unwrap_or(usize::MAX),
                Part::UntilClosed => usize::MAX,
                _ => bytes.iter().position(|byte| *byte == b'\n').map_or(usize::MAX, |at| at + 1),
            };
            let piece;
            (piece, *bytes) = bytes.split_at(most.min(bytes.len()));
            self.framed.start.extend(piece.iter().take(KEPT.saturating_sub(self.length)));
            self.length += piece.len();
            if self.length > MAX_RESPONSE {
                return Err(Fault::too_long());
            }
            self.part = self.take(piece, is_head)?;
        }
        Ok(Some(std::mem::take(self).framed))
    }

    /// The response that the end of the connection completes, if any.
    pub fn finish(&mut self) -> Option<Framed> {
        (self.part == Part::UntilClosed).then(|| std::mem::take(self).framed)
    }

    /// `piece` lies within one part, and within one line if that has lines.
    fn take(&mut self, piece: &[u8], is_head: bool) -> Result<Part, Fault> {
        if let Part::Body(_) | Part::Chunk(_) | Part::UntilClosed = self.part {
            self.framed.response.body.extend_from_slice(piece);
        } else {
            self.lines.extend_from_slice(piece);
        }
        let (taken, is_line) = (piece.len() as u64, piece.ends_with(b"\n"));
        let part = self.part;
        Ok(match part {
            Part::Body(left) if left == taken => Part::Nothing,
            Part::Body(left) => Part::Body(left - taken),
            Part::Chunk(left) if left == taken => Part::ChunkEnd,
            Part::Chunk(left) => Part::Chunk(left - taken),
            Part::Head if self.lines.iter().zip(VERSION).any(|(own, right)| own != right) => {
                return Err(malformed("invalid HTTP version"));
            }
            Part::Head if is_line && self.ends_section() => self.head(is_head)?,
            Part::ChunkSize if is_line => self.chunk_size()?,
            Part::ChunkEnd if !b"\r\n".starts_with(&self.lines) => return Err(malformed("a broken chunk")),
            Part::ChunkEnd if is_line => {
                self.lines.clear();
                Part::ChunkSize
            }
            // Trailers are checked, but they are no headers (RFC 9110, section 6.5.1).
            Part::Trailers if is_line && self.ends_section() => {
                parse_head(&[b"HTTP/1.1 200 OK\r\n", &self.lines[..]].concat())?;
                Part::Nothing
            }
            same => same,
        })
    }

    /// Whether the line that has just ended is empty.
    fn ends_section(&mut self) -> bool {
        let start = std::mem::replace(&mut self.line_start, self.lines.len());
        matches!(&self.lines[start..], b"\r\n" | b"\n")
    }

    /// Finds how the body ends, as in section 6.3.
    fn head(&mut self, is_head: bool) -> Result<Part, Fault> {
        let mut lines = std::mem::take(&mut self.lines);
        self.line_start = 0;
        // A later minor version is read as 1.1 (RFC 9110, section 2.5).
        if let Some(minor @ b'2'..=b'9') = lines.get_mut(VERSION.len()) {
            *minor = b'1';
        }
        let (response, is_old) = (parse_head(&lines)?, lines[VERSION.len()] == b'0');
        match response.status {
            101 => return Err(Fault::Unreadable("a switch to another protocol".to_owned())),
            100..200 => {
                *self = Reader::default();
                return Ok(Part::Head);
            }
            _ => {}
        }
        let has = |word: &str| response.items("connection").iter().any(|option| option == word);
        let mut stays_open = !has("close") && (!is_old || has("keep-alive"));
        let mut transfer = response.items("transfer-encoding");
        transfer.retain(|coding| coding != "identity");
        let has_length = response.values("content-length").next().is_some();
        let part = if is_head || !response.may_have_body() {
            Part::Nothing
        } else if transfer.pop_if(|last| last == "chunked").is_some() {
            // Its sender may have meant another framing.
            stays_open &= !is_old && !has_length;
            Part::ChunkSize
        } else if transfer.is_empty() && has_length {
            match length(&response.items("content-length"))
                .ok_or_else(|| malformed("a bad Content-Length"))?
            {
                0 => Part::Nothing,
                length => Part::Body(length),
            }
        } else {
            stays_open = false;
            Part::UntilClosed
        };
        self.framed.codings = [response.items("content-encoding"), transfer].concat();
        (self.framed.response, self.framed.stays_open) = (response, stays_open);
        Ok(part)
    }

    fn chunk_size(&mut self) -> Result<Part, Fault> {
        // The parser takes no digits for 0, and counts leading zeros towards its limit.
        let zeros =
            self.lines.windows(2).take_while(|pair| pair[0] == b'0' && pair[1].is_ascii_hexdigit()).count();
        let part = match httparse::parse_chunk_size(&self.lines[zeros..]) {
            Ok(Status::Complete((_, 0))) if self.lines[0] == b'0' => Part::Trailers,
            Ok(Status::Complete((_, size @ 1..))) => Part::Chunk(size),
            _ => return Err(malformed("a broken chunk")),
        };
        self.lines.clear();
        Ok(part)
    }
}

/// The one number that all of `items` give.
fn length(items: &[String]) -> Option<u64> {
    let mut lengths = items.iter().map(|item| item.parse().ok().filter(|_| !item.starts_with('+')));
    let first = lengths.next()?;
    first.filter(|_| lengths.all(|other| other == first))
}

/// A status line, its headers and the empty line.
fn parse_head(bytes: &[u8]) -> Result<Response, Fault> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut head = httparse::Response::new(&mut headers);
    let mut config = httparse::ParserConfig::default();
    match config.allow_obsolete_multiline_headers_in_responses(true).parse_response(&mut head, bytes) {
        Ok(Status::Complete(_)) => {}
        Ok(Status::Partial) => return Err(malformed("a broken head")),
        Err(httparse::Error::TooManyHeaders) => {
            return Err(Fault::Unreadable(format!("more than the limit of {MAX_HEADERS} headers")));
        }
        Err(error) => return Err(Fault::Malformed(error.to_string())),
    }
    let unfolded = |value: &[u8]| {
        let lines =
            value.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
        lines.collect::<Vec<_>>().join(&b' ')
    };
    let headers = head.headers.iter().map(|header| (header.name.to_owned(), unfolded(header.value)));
    Ok(Response { status: head.code.unwrap_or_default(), headers: headers.collect(), body: Vec::new() })
}

#[cfg(test)]
mod tests {
    use super::*;

    const OK: &str = "HTTP/1.1 200 OK\r\n";
    const CHUNKED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked\r\n\r\n";

    /// The first response and how many bytes it took, if they come `size` at a time.
    fn read(text: &str, size: usize, is_head: bool) -> Result<Option<(Framed, usize)>, Fault> {
        let (mut reader, mut used) = (Reader::default(), 0);
        for mut piece in text.as_bytes().chunks(size) {
            used += piece.len();
            if let Some(framed) = reader.read(&mut piece, is_head)? {
                return Ok(Some((framed, used - piece.len())));
            }
        }
        Ok(reader.finish().map(|framed| (framed, used)))
    }

    fn whole(text: &str) -> Framed {
        read(text, 1, false).unwrap().unwrap().0
    }

    #[test]
    fn a_response_is_whole_exactly_at_its_last_byte_however_it_is_cut() {
        let chunks = "1;x=\"y;z\"\r\nh\r\n000000000000000000001 ;a\r\ni\r\n00\r\nA: b\r\n c\r\n\r\n";
        for (text, body, stays_open) in [
            (format!("{OK}content-length: 2\r\n\r\nhi"), "hi", true),
            (format!("\r\n{OK}Content-Length: 2, 02\r\nContent-Length: 2\r\n\r\n\r\n"), "\r\n", true),
            ("HTTP/1.2 200\nContent-Length: 2\n\nhi".to_owned(), "hi", true),
            (
                "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nhi".to_owned(),
                "hi",
                false,
            ),
            (format!("HTTP/1.1 103 Hints\r\nContent-Length: 5\r\n\r\n{CHUNKED}{chunks}"), "hi", true),
            (
                format!("{OK}Content-Length: 1\r\nTransfer-Encoding:\r\n chunked,\r\n\r\n{chunks}"),
                "hi",
                false,
            ),
            (
                "HTTP/1.1 204 No Content\r\nConnection: TE\r\nConnection: x, Close\r\n\r\n".to_owned(),
                "",
                false,
            ),
            ("HTTP/1.0 304 Same\r\nConnection: keep-alive\r\nContent-Length: 9\r\n\r\n".to_owned(), "", true),
        ] {
            for size in 1..=text.len() + 1 {
                let (framed, used) = read(&format!("{text}HTTP"), size, false).unwrap().unwrap();
                let found = (&framed.response.body[..], used, framed.stays_open);
                assert_eq!(found, (body.as_bytes(), text.len(), stays_open), "{text}");
                assert_eq!(framed.response.values("a").count(), 0);
            }
            assert_eq!(read(&text[..text.len() - 1], 1, false), Ok(None), "{text}");
        }
    }

    #[test]
    fn a_response_to_head_has_no_body() {
        for text in [CHUNKED, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n", "HTTP/1.1 200 OK\r\n\r\n"] {
            let (framed, used) = read(&format!("{text}HTTP"), 5, true).unwrap().unwrap();
            assert_eq!((used, framed.stays_open), (text.len(), true));
        }
    }

    #[test]
    fn a_body_whose_last_coding_is_not_chunked_ends_with_the_connection() {
        let framed = whole(&format!(
            "{OK}Content-Encoding: br\r\nTransfer-Encoding: gzip\r\nContent-Length: 1\r\n\r\nabc"
        ));
        assert_eq!((&framed.response.body[..], framed.stays_open), (&b"abc"[..], false));
        assert_eq!(framed.codings, ["br", "gzip"]);
    }

    #[test]
    fn a_fold_becomes_one_space() {
        let framed = whole(&format!("{OK}A: b \r\n\t c\r\n \r\n d\r\nE:\r\n f\r\n\r\n"));
        assert_eq!(framed.response.headers, [("A".into(), b"b c d".into()), ("E".into(), b"f".into())]);
    }

    #[test]
    fn broken_framing_is_malformed() {
        let lengths = ["+2", "-2", "2, 3", "", "0x2", "99999999999999999999"]
            .map(|n| format!("{OK}Content-Length: {n}\r\n\r\nhi"));
        let chunks = ["\r\n", "x\r\n", "1\r\nhi", "1\nh", "0\r\nno colon\r\n\r\n"]
            .map(|rest| format!("{CHUNKED}{rest}"));
        let heads = ["-ERR", "HTTP/2 200\r\n", "HTTP/1.1 20 OK\r\n\r\n", "HTTP/1.1 200 OK\r\nA : b\r\n\r\n"]
            .map(String::from);
        for text in lengths.iter().chain(&chunks).chain(&heads) {
            assert!(matches!(read(text, 1, false), Err(Fault::Malformed(_))), "{text}");
        }
    }

    #[test]
    fn only_bytes_that_come_count_towards_the_limit() {
        for text in [
            format!("{OK}Content-Length: 18446744073709551615\r\n\r\n"),
            format!("{CHUNKED}ffffffffffffffff\r\nx"),
        ] {
            assert_eq!(read(&text, 7, false), Ok(None));
            assert_eq!(read(&(text + &"x".repeat(MAX_RESPONSE)), 999, false), Err(Fault::too_long()));
        }
    }

    /// A reader that looked at earlier bytes again would take hours.
    #[test]
    fn long_responses_are_read_byte_by_byte() {
        let (long, chunks) = ("x".repeat(1 << 20), "1\r\nx\r\n".repeat(1 << 18));
        let framed =
            whole(&format!("{OK}A: {long}\r\nTransfer-Encoding: chunked\r\n\r\n{chunks}0;{long}\r\n\r\n"));
        assert_eq!((framed.response.body.len(), framed.start.len()), (1 << 18, KEPT));
    }
}
