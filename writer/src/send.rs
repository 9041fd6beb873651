//! Having the kernel write part of a file to a socket, a pipe or another file.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::BorrowedFd;

/// Sends the start of `range`, and says how many bytes went. `None` if this system or this sink
/// cannot be sent to.
#[cfg(any(target_os = "linux", target_os = "android"))]
pub fn send_range(file: &File, range: Range<u64>, sink: BorrowedFd) -> io::Result<Option<usize>> {
    use rustix::io::Errno;
    // `io::copy` would move the file's own position, and copies by hand to sockets and pipes.
    let (mut offset, length) = (range.start, (range.end - range.start).min(1 << 30) as usize);
    match rustix::io::retry_on_intr(|| rustix::fs::sendfile(sink, file, Some(&mut offset), length))
    {
        Ok(sent) => Ok(Some(sent)),
        Err(Errno::INVAL | Errno::NOSYS | Errno::OPNOTSUPP) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// This system cannot send a file to any sink.
#[cfg(not(any(target_os = "linux", target_os = "android")))]
pub fn send_range(_: &File, _: Range<u64>, _: BorrowedFd) -> io::Result<Option<usize>> {
    Ok(None)
}
