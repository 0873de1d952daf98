//! Byte streams over pipes and sockets, all served by one thread that never blocks on a write.

use std::io::{self, ErrorKind};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use crate::cancel::Cancel;
use crate::platform::{self, Handle, Interest};
use crate::problem::{Problem, Result};

/// The longest wait between two looks at the [`Cancel`].
const SLICE: Duration = Duration::from_millis(100);

pub struct Stream {
    /// `None` once the other side has closed.
    reader: Option<Arc<Handle>>,
    writer: Option<Arc<Handle>>,
    is_socket: bool,
    outbox: Vec<u8>,
    written: u64,
    /// How many of those the other side had not read when it closed.
    dropped: u64,
    is_closing: bool,
    has_spoken: bool,
    /// What has arrived and not been taken.
    pub inbox: Vec<u8>,
}

impl Stream {
    /// Writes block unless `writer` is set not to.
    pub fn new(reader: Handle, writer: Handle) -> Stream {
        Stream::over(reader.into(), writer.into(), false)
    }

    fn over(reader: Arc<Handle>, writer: Arc<Handle>, is_socket: bool) -> Stream {
        Stream {
            reader: Some(reader),
            writer: Some(writer),
            is_socket,
            outbox: Vec::new(),
            written: 0,
            dropped: 0,
            is_closing: false,
            has_spoken: false,
            inbox: Vec::new(),
        }
    }

    pub fn over_tcp(socket: TcpStream) -> io::Result<Stream> {
        socket.set_nodelay(true)?;
        socket.set_nonblocking(true)?;
        let handle = Arc::new(Handle::from(socket));
        Ok(Stream::over(handle.clone(), handle, true))
    }

    pub fn has_ended(&self) -> bool {
        self.reader.is_none()
    }

    /// Stops reading, as if the other side had closed.
    pub fn end(&mut self) {
        self.reader = None;
    }

    pub fn has_spoken(&self) -> bool {
        self.has_spoken
    }

    pub fn is_closed(&self) -> bool {
        self.is_closing
    }

    /// The bytes sent so far, and how many of them are known not to have been read. Only a pipe tells that.
    pub fn backlog(&self) -> (u64, u64) {
        let in_pipe = self
            .writer
            .as_ref()
            .filter(|_| !self.is_socket)
            .and_then(|pipe| platform::unread_bytes(pipe).ok());
        (self.written, in_pipe.unwrap_or(0) + self.outbox.len() as u64)
    }

    /// Whether the other side is known to have read nothing.
    pub fn is_unread(&self) -> bool {
        self.backlog().1 + self.dropped == self.written
    }

    /// Bytes for a side that has stopped reading are dropped; its closing is what the judge sees.
    pub fn write(&mut self, bytes: &[u8]) {
        self.queue(bytes);
        self.flush();
    }

    /// Like [`Stream::write`], but the bytes only leave with the next write, flush or [`pump`].
    pub fn queue(&mut self, bytes: &[u8]) {
        self.written += bytes.len() as u64;
        self.dropped += if self.writer.is_none() { bytes.len() as u64 } else { 0 };
        self.outbox.extend_from_slice(bytes);
    }

    /// Closes the sending half, once all that was written has left.
    pub fn close(&mut self) {
        self.is_closing = true;
        self.flush();
    }

    pub fn flush(&mut self) {
        while let Some(writer) = self.writer.as_ref().filter(|_| !self.outbox.is_empty()) {
            match platform::write(writer, &self.outbox).map_err(|error| error.kind()) {
                Ok(sent) => drop(self.outbox.drain(..sent)),
                Err(ErrorKind::WouldBlock) => return,
                Err(ErrorKind::Interrupted) => {}
                Err(_) => {
                    self.dropped = self.backlog().1;
                    self.writer = None;
                }
            }
        }
        self.outbox.clear();
        if self.is_closing
            && let Some(socket) = self.writer.take().filter(|_| self.is_socket)
        {
            // It fails only if the other side is gone already.
            let _ = platform::shut_down_writing(&socket);
        }
    }

    fn fill(&mut self) {
        let Some(reader) = &self.reader else { return };
        self.inbox.reserve(1 << 14);
        match platform::read(reader, &mut self.inbox).map_err(|error| error.kind()) {
            Ok(1..) => self.has_spoken = true,
            Err(ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Ok(0) | Err(_) => self.reader = None,
        }
    }
}

/// Like [`platform::poll`], but it may return early with none ready.
pub(crate) fn poll<T>(
    watched: &mut SmallVec<[(&Handle, Interest, T); 8]>,
    wait: Duration,
    cancel: &Cancel,
) -> Result<()> {
    cancel.check()?;
    loop {
        match platform::poll(watched, wait.min(SLICE)) {
            Err(error) if error.kind() == ErrorKind::Interrupted => cancel.check()?,
            done => {
                return done.map_err(|error| Problem::usage(format!("cannot wait for the system: {error}")));
            }
        }
    }
}

/// Moves bytes until a stream has read something or ended. False if `deadline` comes first.
///
/// The last look comes after the deadline, so a tester that was held up never mistakes that for silence.
pub fn pump(streams: &mut [Stream], deadline: Instant, cancel: &Cancel) -> Result<bool> {
    streams.iter_mut().for_each(Stream::flush);
    loop {
        let left = deadline.saturating_duration_since(Instant::now());
        let mut watched = SmallVec::new();
        for (index, stream) in streams.iter().enumerate() {
            let writer = stream.writer.as_deref().filter(|_| !stream.outbox.is_empty());
            watched.extend(stream.reader.as_deref().map(|reader| (reader, Interest::Read, index)));
            watched.extend(writer.map(|writer| (writer, Interest::Write, index)));
        }
        poll(&mut watched, left, cancel)?;
        let ready: SmallVec<[_; 8]> =
            watched.into_iter().map(|(_, interest, index)| (index, interest)).collect();
        for &(index, interest) in &ready {
            if interest == Interest::Read { streams[index].fill() } else { streams[index].flush() }
        }
        let has_read = ready.iter().any(|(_, interest)| *interest == Interest::Read);
        if has_read || left.is_zero() {
            return Ok(has_read);
        }
    }
}
