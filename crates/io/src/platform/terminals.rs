//! Serial ports and pseudo-terminals.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{FlockOperation, Mode, OFlags};
use rustix::io::{Errno, FdFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, ControlModes, InputModes, OptionalActions, QueueSelector};

use super::{Handle, set_nonblocking};

/// How much older than its terminal a link may be, whose maker has then set the terminal's owner or mode.
const LINK_SLACK_MS: i64 = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineSettings {
    pub baud: u32,
    pub data_bits: u8,
    pub has_parity: bool,
    pub is_odd: bool,
    pub has_two_stop_bits: bool,
}

/// In raw mode, without flow control.
fn open_raw(path: &Path, settings: LineSettings, locks: bool) -> io::Result<Handle> {
    let explain = |error: Errno| match error {
        Errno::BUSY | Errno::WOULDBLOCK => io::Error::other("it is busy: another program has it open"),
        Errno::NOTTY | Errno::ISDIR => io::Error::other("it is no serial port or terminal"),
        _ => error.into(),
    };
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let port = rustix::fs::open(path, flags, Mode::empty()).map_err(explain)?;
    let mut modes = termios::tcgetattr(&port).map_err(explain)?;
    if locks {
        rustix::fs::flock(&port, FlockOperation::NonBlockingLockExclusive).map_err(explain)?;
    }
    modes.make_raw();
    modes.set_speed(settings.baud)?;
    modes.input_modes -= InputModes::IXOFF | InputModes::IXANY;
    let control = &mut modes.control_modes;
    *control -= ControlModes::CSIZE | ControlModes::CRTSCTS;
    *control |= ControlModes::CREAD | ControlModes::CLOCAL;
    *control |= match settings.data_bits {
        5 => ControlModes::CS5,
        6 => ControlModes::CS6,
        7 => ControlModes::CS7,
        _ => ControlModes::CS8,
    };
    control.set(ControlModes::PARENB, settings.has_parity);
    control.set(ControlModes::PARODD, settings.is_odd);
    control.set(ControlModes::CSTOPB, settings.has_two_stop_bits);
    termios::tcsetattr(&port, OptionalActions::Now, &modes)?;
    Ok(port)
}

/// It is locked as pyserial, picocom and others do, by `flock`.
pub fn open_port(path: &Path, settings: LineSettings) -> io::Result<Handle> {
    open_raw(path, settings, true)
}

/// The master and the slave of a new pseudo-terminal, with a link to the slave in the place of an older one.
pub fn create_terminal(link: &Path, settings: LineSettings) -> io::Result<(Handle, Handle)> {
    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&master, FdFlags::CLOEXEC)?;
    pty::grantpt(&master)?;
    pty::unlockpt(&master)?;
    set_nonblocking(&master)?;
    let name = PathBuf::from(OsString::from_vec(pty::ptsname(&master, Vec::new())?.into_bytes()));
    let slave = open_raw(&name, settings, false)?;
    if is_link_to_terminal(link) {
        std::fs::remove_file(link)?;
    }
    std::os::unix::fs::symlink(name, link)?;
    Ok((master, slave))
}

pub fn is_link_to_terminal(path: &Path) -> bool {
    path.read_link().is_ok_and(|target| target.starts_with("/dev/pts"))
}

/// Whether `path` was made for an earlier pseudo-terminal, whose number another has now.
pub fn is_stale_link(path: &Path) -> bool {
    let millis = |file: std::fs::Metadata| file.ctime() * 1_000 + file.ctime_nsec() / 1_000_000;
    let times = path.symlink_metadata().map(millis).ok().zip(path.metadata().map(millis).ok());
    is_link_to_terminal(path) && times.is_some_and(|(link, terminal)| link + LINK_SLACK_MS < terminal)
}

pub fn has_hung_up(port: &Handle) -> bool {
    let mut watched = [PollFd::new(port, PollFlags::empty())];
    rustix::event::poll(&mut watched, Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
}

/// Drops what has not been read and what has not been sent. A port that has hung up has neither.
pub fn purge(port: &Handle) {
    let _ = termios::tcflush(port, QueueSelector::IOFlush);
}
