//! An open file of the operating system.

use std::fs;
use std::io::{self, ErrorKind};

use super::cache::Cache;
use super::platform;
use crate::base::sync::{AtomicU64, Mutex, Ordering};
use crate::storage::vfs::{ALIGNMENT, AlignedBytes, File, range_end};

const ZEROS_PER_WRITE: u64 = 1 << 20;

pub(super) struct OsFile {
    file: fs::File,
    /// `None` with direct I/O.
    cache: Option<Cache>,
    /// Held by whatever may change the length, so that zeros written past its end cannot hit another thread's bytes.
    growth: Mutex<()>,
    /// The file is at least this long, so a write that ends here or before needs no lock.
    known_len: AtomicU64,
}

impl OsFile {
    pub(super) fn new(file: fs::File) -> OsFile {
        OsFile { cache: Some(Cache::of(&file)), ..OsFile::uncached(file) }
    }

    pub(super) fn uncached(file: fs::File) -> OsFile {
        OsFile { file, cache: None, growth: Mutex::new(()), known_len: AtomicU64::new(0) }
    }

    /// Runs `grow`, which leaves the file at least `end` bytes long.
    fn grow_to(&self, end: u64, grow: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let _growth = self.growth.lock();
        grow()?;
        self.known_len.fetch_max(end, Ordering::Release);
        Ok(())
    }

    /// Reserves space where the file system has no call for it. Bytes that exist are left alone, and so are holes.
    pub(super) fn allocate_by_writing(&self, offset: u64, end: u64) -> io::Result<()> {
        self.grow_to(end, || {
            let size = self.size()?;
            if offset == end && size < end {
                return self.file.set_len(end);
            }
            let start = size.max(offset);
            let zeros = AlignedBytes::zeroed(end.saturating_sub(start).min(ZEROS_PER_WRITE) as usize);
            (start..end)
                .step_by(ZEROS_PER_WRITE as usize)
                .try_for_each(|at| self.write_all(&zeros[..(end - at).min(ZEROS_PER_WRITE) as usize], at))
        })
    }

    fn write_all(&self, buf: &[u8], offset: u64) -> io::Result<()> {
        let written = transfer(buf.len(), |done| platform::write_at(&self.file, &buf[done..], offset + done as u64));
        if written.map_err(quota_as_full)? < buf.len() {
            return Err(ErrorKind::WriteZero.into());
        }
        Ok(())
    }
}

impl File for OsFile {
    fn read_at(&self, buf: &mut [u8], offset: u64) -> io::Result<usize> {
        let end = range_end(offset, buf.len() as u64)?;
        self.cache.as_ref().inspect(|cache| cache.before_read(&self.file, offset..end));
        transfer(buf.len(), |done| match self.cache {
            None if !done.is_multiple_of(ALIGNMENT) => Ok(0), // A direct read stops within a block only at the end.
            _ => platform::read_at(&self.file, &mut buf[done..], offset + done as u64),
        })
    }

    fn will_read(&self, offset: u64, len: u64) {
        if let (Some(cache), Ok(end), 1..) = (&self.cache, range_end(offset, len), len) {
            cache.will_read(&self.file, offset..end);
        }
    }

    fn write_at(&self, buf: &[u8], offset: u64) -> io::Result<()> {
        let end = range_end(offset, buf.len() as u64)?;
        if buf.is_empty() || end <= self.known_len.load(Ordering::Acquire) {
            self.write_all(buf, offset)
        } else {
            self.grow_to(end, || self.write_all(buf, offset))
        }
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    fn allocate(&self, offset: u64, len: u64) -> io::Result<()> {
        let end = range_end(offset, len)?;
        match self.grow_to(end, || platform::allocate(&self.file, offset, len)) {
            Err(error) if error.kind() == ErrorKind::Unsupported => self.allocate_by_writing(offset, end),
            result => result.map_err(quota_as_full),
        }
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        let _growth = self.growth.lock();
        self.known_len.fetch_min(len, Ordering::Release);
        if len < self.size()? { self.file.set_len(len) } else { Ok(()) }
    }

    fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }
}

/// Repeats `step`, which is told how many bytes are done, until `len` are or it moves none. Returns how many are done.
fn transfer(len: usize, mut step: impl FnMut(usize) -> io::Result<usize>) -> io::Result<usize> {
    let mut done = 0;
    while done < len {
        match step(done) {
            Ok(0) => break,
            Ok(count) => done += count,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(done)
}

/// To the engine, a spent quota is a full disk.
fn quota_as_full(error: io::Error) -> io::Error {
    if error.kind() == ErrorKind::QuotaExceeded { io::Error::new(ErrorKind::StorageFull, error) } else { error }
}
