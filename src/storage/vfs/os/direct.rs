//! A file that bypasses the operating system's cache.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::cache::Advice;
use super::file::OsFile;
use super::{platform, read_write};
use crate::storage::vfs::{ALIGNMENT, AlignedBytes, File, range_end};

/// A buffer that is not aligned goes through one that is.
pub(super) struct DirectFile(OsFile);

impl DirectFile {
    pub fn open(path: &Path) -> io::Result<DirectFile> {
        let file = platform::open_direct(read_write(), path)?;
        platform::advise(&file, Advice::DontNeed); // The file was made through the cache.
        Ok(DirectFile(OsFile::uncached(file)))
    }
}

fn is_whole_blocks(buf: &[u8], offset: u64) -> bool {
    offset.is_multiple_of(ALIGNMENT as u64) && buf.len().is_multiple_of(ALIGNMENT)
}

fn is_aligned(buf: &[u8]) -> bool {
    buf.as_ptr().addr().is_multiple_of(ALIGNMENT)
}

impl File for DirectFile {
    fn read_at(&self, buf: &mut [u8], offset: u64) -> io::Result<usize> {
        if is_whole_blocks(buf, offset) && is_aligned(buf) {
            return self.0.read_at(buf, offset);
        }
        range_end(offset, buf.len() as u64)?;
        let lead = (offset % ALIGNMENT as u64) as usize;
        let mut blocks = AlignedBytes::zeroed((lead + buf.len()).next_multiple_of(ALIGNMENT));
        let read = self.0.read_at(&mut blocks, offset - lead as u64)?;
        blocks.truncate(read);
        Ok(blocks.copy_to(buf, lead))
    }

    fn write_at(&self, buf: &[u8], offset: u64) -> io::Result<()> {
        if !is_whole_blocks(buf, offset) {
            return Err(io::Error::new(ErrorKind::InvalidInput, "direct I/O writes only whole blocks"));
        }
        if is_aligned(buf) {
            return self.0.write_at(buf, offset);
        }
        let mut blocks = AlignedBytes::zeroed(buf.len());
        blocks.copy_from_slice(buf);
        self.0.write_at(&blocks, offset)
    }

    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn allocate(&self, offset: u64, len: u64) -> io::Result<()> {
        self.0.allocate(offset, len)
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.0.truncate(len)
    }

    fn sync(&self) -> io::Result<()> {
        self.0.sync()
    }
}
