//! An open file.

use std::path::PathBuf;

use super::PAGE_SIZE;
use crate::base::codec::Malformed;
use crate::base::error::{Error, Result};
use crate::storage::vfs;

/// A file whose errors carry its path.
pub(crate) struct Handle {
    pub(super) file: Box<dyn vfs::File>,
    pub path: PathBuf,
}

impl Handle {
    /// Fills `buf`. What lies past the end of the file reads as zeros, which no checksum accepts.
    pub fn read(&self, buf: &mut [u8], offset: u64) -> Result<()> {
        let read = self.file.read_at(buf, offset).map_err(|e| Error::io("read", &self.path, e))?;
        buf[read..].fill(0);
        Ok(())
    }

    pub fn will_read(&self, offset: u64, len: u64) {
        self.file.will_read(offset, len);
    }

    pub fn write(&self, buf: &[u8], offset: u64) -> Result<()> {
        self.file.write_at(buf, offset).map_err(|e| Error::io("write", &self.path, e))
    }

    pub fn size(&self) -> Result<u64> {
        self.file.size().map_err(|e| Error::io("measure", &self.path, e))
    }

    pub fn allocate(&self, offset: u64, len: u64) -> Result<()> {
        self.file.allocate(offset, len).map_err(|e| Error::io("grow", &self.path, e))
    }

    pub fn truncate(&self, len: u64) -> Result<()> {
        self.file.truncate(len).map_err(|e| Error::io("shrink", &self.path, e))
    }

    pub fn sync(&self) -> Result<()> {
        self.file.sync().map_err(|e| Error::io("sync", &self.path, e))
    }

    pub fn corrupt(&self, offset: u64, Malformed(damage): Malformed) -> Error {
        Error::Corrupt { file: self.path.clone(), page: (offset / PAGE_SIZE as u64) as u32, damage: damage.into() }
    }

    pub fn wrong(&self, reason: impl Into<String>) -> Error {
        Error::WrongFile { file: self.path.clone(), reason: reason.into() }
    }
}
