//! The file system, as the engine sees it. All code that differs by platform lives here.
//!
//! The engine assumes no more of a disk than this:
//!
//! - [`File::sync`] makes the file's earlier writes and its length durable, and [`Vfs::sync_dir`] does the same for the
//!   names in a directory.
//! - A write may tear at any byte, but harms nothing outside its range.
//! - Until they are synced, writes, changes of length and names may be lost in any order. A rename or a truncation is
//!   kept or lost whole.

mod aligned;
mod contents;
mod memory;
mod names;
mod os;
mod simulated;
#[cfg(test)]
mod tests;

use std::io;
use std::path::Path;

pub(crate) use aligned::{ALIGNMENT, AlignedBytes};
pub use memory::MemoryVfs;
pub use os::OsVfs;
pub(crate) use os::{advise_huge_pages, available_memory};
pub use simulated::{Call, CallKind, SimulatedDisk};

/// A file system.
pub trait Vfs: Send + Sync + 'static {
    /// Creates a directory and its missing parents, durably. It is fine if the directory exists.
    fn create_dir(&self, dir: &Path) -> io::Result<()>;

    /// The names in a directory, sorted. Fails with `NotFound` if there is no such directory.
    fn list(&self, dir: &Path) -> io::Result<Vec<String>>;

    /// Opens an existing file for reading and writing.
    fn open(&self, path: &Path) -> io::Result<Box<dyn File>>;

    /// Opens an existing file past the operating system's cache. Every write to it will be of whole blocks of 4 KiB.
    /// Fails with `Unsupported` if the file system cannot do that, as it does by default.
    fn open_direct(&self, _path: &Path) -> io::Result<Box<dyn File>> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "the file system has no direct I/O"))
    }

    /// Creates an empty file, or empties an existing one.
    fn create(&self, path: &Path) -> io::Result<Box<dyn File>>;

    /// Renames a file within its directory, replacing any file called `to`. Open handles keep working.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Removes a file.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Makes the creations, renames and removals in a directory durable.
    fn sync_dir(&self, dir: &Path) -> io::Result<()>;

    /// Locks the file at `path`, creating it if need be, until the result is dropped or the process ends.
    /// Fails with `WouldBlock` if it is locked already, by this process or another.
    fn lock(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>>;
}

/// An open file. Any number of threads use it at once.
pub trait File: Send + Sync {
    /// Fills `buf` from `offset`, and returns how many bytes that took. Only the end of the file makes it fewer.
    fn read_at(&self, buf: &mut [u8], offset: u64) -> io::Result<usize>;

    /// Says that a range will soon be read, so that fetching it can start now. It does not wait for the bytes, and the
    /// range may lie past the end. By default it does nothing.
    fn will_read(&self, _offset: u64, _len: u64) {}

    /// Writes all of `buf` at `offset`, growing the file if need be.
    fn write_at(&self, buf: &[u8], offset: u64) -> io::Result<()>;

    /// The file's length in bytes.
    fn size(&self) -> io::Result<u64>;

    /// Makes the file at least `offset + len` bytes long, and reserves disk space for that range, so that writes to it
    /// cannot fail for want of space. New bytes read as zeros. Fails with `StorageFull` if there is no room.
    fn allocate(&self, offset: u64, len: u64) -> io::Result<()>;

    /// Makes the file at most `len` bytes long, and gives the rest of its disk space back. Nothing may be writing past
    /// `len` meanwhile.
    fn truncate(&self, len: u64) -> io::Result<()>;

    /// Makes earlier writes and the length durable, whichever handle made them.
    fn sync(&self) -> io::Result<()>;
}

/// Where `len` bytes at `offset` end. As in the operating systems, a file offset must fit a signed 64-bit number.
fn range_end(offset: u64, len: u64) -> io::Result<u64> {
    let end = offset.checked_add(len).filter(|&end| i64::try_from(end).is_ok());
    end.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, "the range ends past the largest file offset"))
}
