//! A file system in the process's memory.

use std::path::Path;
use std::{fmt, io};

use super::contents::Contents;
use super::names::{Names, normalize};
use super::{File, Vfs, range_end};
use crate::base::sync::{Arc, AtomicBool, Mutex, Ordering};

/// A file system in memory, which lasts as long as any clone of it. Clones share their files.
///
/// Files are sparse: only what was written takes memory. Syncs do nothing.
#[derive(Clone, Default)]
pub struct MemoryVfs {
    names: Arc<Mutex<Names<MemoryFile>>>,
}

impl MemoryVfs {
    /// An empty file system.
    pub fn new() -> MemoryVfs {
        MemoryVfs::default()
    }

    fn open_or_create(&self, path: &Path) -> io::Result<MemoryFile> {
        let path = normalize(path);
        let mut names = self.names.lock();
        let file = names.find(&path)?.unwrap_or_default();
        names.set(&path, Some(file.clone()));
        Ok(file)
    }
}

impl fmt::Debug for MemoryVfs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryVfs").finish_non_exhaustive()
    }
}

impl Vfs for MemoryVfs {
    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        self.names.lock().create_dir(&normalize(dir))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        self.names.lock().list(&normalize(dir))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn File>> {
        Ok(Box::new(self.names.lock().get(&normalize(path))?))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn File>> {
        let file = self.open_or_create(path)?;
        file.contents.lock().truncate(0);
        Ok(Box::new(file))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.names.lock().rename(&normalize(from), &normalize(to)).map(drop)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.names.lock().remove(&normalize(path)).map(drop)
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        self.names.lock().require_dir(&normalize(dir))
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>> {
        let locked = self.open_or_create(path)?.locked;
        if locked.swap(true, Ordering::Acquire) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        Ok(Box::new(MemoryLock(locked)))
    }
}

#[derive(Clone, Default)]
struct MemoryFile {
    contents: Arc<Mutex<Contents>>,
    locked: Arc<AtomicBool>,
}

impl File for MemoryFile {
    fn read_at(&self, buf: &mut [u8], offset: u64) -> io::Result<usize> {
        range_end(offset, buf.len() as u64)?;
        // The bytes are copied outside the lock, so that reads run side by side.
        let excerpt = self.contents.lock().excerpt(offset, buf.len());
        Ok(excerpt.copy_to(buf))
    }

    fn write_at(&self, buf: &[u8], offset: u64) -> io::Result<()> {
        range_end(offset, buf.len() as u64)?;
        self.contents.lock().write(buf, offset);
        Ok(())
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.contents.lock().len())
    }

    fn allocate(&self, offset: u64, len: u64) -> io::Result<()> {
        self.contents.lock().grow(range_end(offset, len)?);
        Ok(())
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.contents.lock().truncate(len);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }
}

struct MemoryLock(Arc<AtomicBool>);

impl Drop for MemoryLock {
    fn drop(&mut self) {
        self.0.store(false, Ordering::Release);
    }
}
