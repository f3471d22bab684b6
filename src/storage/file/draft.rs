//! A new tablespace file that one owner fills, past the pool and the log.

use super::{Directory, FileName, Handle, PAGE_SIZE};
use crate::base::codec::Malformed;
use crate::base::error::{Error, Result};
use crate::base::ids::SpaceId;
use crate::base::sync::{Arc, AtomicBool, Ordering::Relaxed};

/// Dropping it deletes the file, unless that was [kept](Self::keep). Once the database has closed, every call gives
/// [`Error::Closed`] and nothing is deleted: the next open does that.
pub(crate) struct Draft {
    dir: Arc<Directory>,
    space: SpaceId,
    file: Handle,
    kept: AtomicBool,
}

impl Draft {
    pub(super) fn create(dir: Arc<Directory>, space: SpaceId) -> Result<Draft> {
        let name = FileName::Space(space);
        let file = dir.while_locked(|| dir.create(name).inspect_err(|_| drop(dir.remove(name))))?;
        Ok(Draft { dir, space, file, kept: false.into() })
    }

    pub fn read(&self, buf: &mut [u8], offset: u64) -> Result<()> {
        self.dir.while_locked(|| self.file.read(buf, offset))
    }

    pub fn write(&self, buf: &[u8], offset: u64) -> Result<()> {
        self.dir.while_locked(|| self.file.write(buf, offset))
    }

    /// Does nothing to a temporary file.
    pub fn sync(&self) -> Result<()> {
        if self.space.is_temporary() { Ok(()) } else { self.dir.while_locked(|| self.file.sync()) }
    }

    /// Gives disk space to the first `pages`, and makes the file and its name durable unless it is temporary.
    pub fn keep(&self, pages: u64) -> Result<()> {
        self.dir.while_locked(|| {
            self.file.allocate(0, pages * PAGE_SIZE as u64)?;
            if !self.space.is_temporary() {
                self.file.sync()?;
                self.dir.sync()?;
            }
            self.kept.store(true, Relaxed);
            Ok(())
        })
    }

    pub fn corrupt(&self, offset: u64, damage: Malformed) -> Error {
        self.file.corrupt(offset, damage)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if !self.kept.load(Relaxed) {
            let _ = self.dir.while_locked(|| self.dir.remove(FileName::Space(self.space)));
        }
    }
}
