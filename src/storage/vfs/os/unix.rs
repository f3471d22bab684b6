//! The file calls that are particular to Unix.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::cache::Advice;

pub(super) fn read_at(file: &File, buf: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buf, offset)
}

pub(super) fn write_at(file: &File, buf: &[u8], offset: u64) -> io::Result<usize> {
    file.write_at(buf, offset)
}

pub(super) fn open_dir(dir: &Path) -> io::Result<File> {
    File::open(dir)
}

/// Reserves a range without writing it. Fails with `Unsupported` if that cannot be done.
#[cfg(target_os = "linux")]
pub(super) fn allocate(file: &File, offset: u64, len: u64) -> io::Result<()> {
    use rustix::fs::{FallocateFlags, fallocate};
    use rustix::io::{Errno, retry_on_intr};

    match retry_on_intr(|| fallocate(file, FallocateFlags::empty(), offset, len)) {
        // `INVAL` is the answer to an empty range.
        Err(Errno::OPNOTSUPP | Errno::NOSYS | Errno::INVAL) => Err(io::ErrorKind::Unsupported.into()),
        result => Ok(result?),
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn allocate(_file: &File, _offset: u64, _len: u64) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// The system is free to decline.
#[cfg(target_os = "linux")]
pub(super) fn advise(file: &File, advice: Advice) {
    use rustix::fs::{Advice as Posix, fadvise};

    let (advice, range) = match advice {
        Advice::Random => (Posix::Random, 0..0),
        Advice::Sequential => (Posix::Sequential, 0..0),
        Advice::WillNeed(range) => (Posix::WillNeed, range),
        Advice::DontNeed => (Posix::DontNeed, 0..0),
    };
    // No length stands for the rest of the file.
    let _ = fadvise(file, range.start, std::num::NonZero::new(range.end - range.start), advice);
}

#[cfg(target_os = "linux")]
pub(super) fn open_direct(mut options: OpenOptions, path: &Path) -> io::Result<File> {
    use std::os::unix::fs::OpenOptionsExt;

    options.custom_flags(rustix::fs::OFlags::DIRECT.bits() as i32).open(path).map_err(|error| match error.kind() {
        io::ErrorKind::InvalidInput => io::Error::new(io::ErrorKind::Unsupported, "the file system refuses O_DIRECT"),
        _ => error,
    })
}

#[cfg(not(target_os = "linux"))]
pub(super) fn advise(_file: &File, _advice: Advice) {}

#[cfg(not(target_os = "linux"))]
pub(super) fn open_direct(_options: OpenOptions, _path: &Path) -> io::Result<File> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "rowlock has direct I/O only on Linux"))
}
