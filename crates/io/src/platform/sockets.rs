//! Unix sockets, and the errors of UDP.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, UdpSocket};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixListener;
use std::path::Path;

use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

use super::{Handle, set_nonblocking};

/// Never waits, also where the server's queue is full.
pub fn connect_socket(path: &Path) -> io::Result<Handle> {
    #[cfg(target_vendor = "apple")]
    let flags = SocketFlags::empty();
    #[cfg(not(target_vendor = "apple"))]
    let flags = SocketFlags::CLOEXEC;
    let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
    set_nonblocking(&socket)?;
    rustix::net::connect(&socket, &SocketAddrUnix::new(path)?)?;
    Ok(socket)
}

/// It takes the place of a socket on which nobody listens any more, and of no other file.
pub fn bind_socket(path: &Path) -> io::Result<Handle> {
    if path.symlink_metadata().is_ok_and(|file| file.file_type().is_socket())
        && connect_socket(path).is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
    {
        std::fs::remove_file(path)?;
    }
    UnixListener::bind(path).map(Handle::from)
}

pub fn accept_socket(listener: &Handle) -> io::Result<Handle> {
    UnixListener::from(listener.try_clone()?).accept().map(|(socket, _)| socket.into())
}

/// Makes room for a burst of datagrams, as far as the system allows.
pub fn widen(socket: &UdpSocket) {
    let _ = rustix::net::sockopt::set_socket_recv_buffer_size(socket, 4 << 20);
}

/// Has a socket that is not connected report ICMP errors too. Only Linux can.
#[cfg(target_os = "linux")]
pub fn report_undelivered(socket: &UdpSocket) -> io::Result<()> {
    use nix::sys::socket::{setsockopt, sockopt};
    Ok(match socket.local_addr()? {
        SocketAddr::V4(_) => setsockopt(socket, sockopt::Ipv4RecvErr, &true),
        SocketAddr::V6(_) => setsockopt(socket, sockopt::Ipv6RecvErr, &true),
    }?)
}

/// Where the datagrams went that have been reported since the last call.
#[cfg(target_os = "linux")]
pub fn undelivered(socket: &Handle) -> Vec<SocketAddr> {
    let next = || rustix::net::recvfrom(socket, &mut [0; 1], rustix::net::RecvFlags::ERRQUEUE).ok();
    std::iter::from_fn(next).filter_map(|(_, _, address)| address?.try_into().ok()).collect()
}

#[cfg(not(target_os = "linux"))]
pub fn report_undelivered(_: &UdpSocket) -> io::Result<()> {
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub fn undelivered(_: &Handle) -> Vec<SocketAddr> {
    Vec::new()
}
