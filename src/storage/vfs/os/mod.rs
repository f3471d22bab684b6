//! The operating system's files and memory.

mod cache;
mod direct;
mod file;
mod memory;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;
#[cfg(test)]
mod tests;

use std::fs::{self, OpenOptions};
use std::io;
use std::path::Path;

use super::{File, Vfs};
use direct::DirectFile;
use file::OsFile;
pub(crate) use memory::{advise_huge_pages, available_memory};

/// The operating system's file system.
#[derive(Clone, Copy, Debug, Default)]
pub struct OsVfs;

impl Vfs for OsVfs {
    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        // A relative path's ancestors stop short of the current directory, which may gain a name too.
        let dir = std::path::absolute(or_current(dir))?;
        let missing = dir.ancestors().take_while(|ancestor| !ancestor.exists()).count();
        fs::create_dir_all(&dir)?;
        let mut parents = dir.ancestors().skip(1);
        parents.by_ref().take(missing).try_for_each(|parent| self.sync_dir(parent))?;
        // Whoever made the deepest directory that existed may not have synced its name. Its parent may be closed to
        // this process, so a failure there is no error.
        if let Some(parent) = parents.next() {
            let _ = self.sync_dir(parent);
        }
        Ok(())
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let entries = fs::read_dir(or_current(dir))?;
        let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        let mut names = names.collect::<io::Result<Vec<_>>>()?;
        names.sort_unstable();
        Ok(names)
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn File>> {
        Ok(Box::new(OsFile::new(read_write().open(path)?)))
    }

    fn open_direct(&self, path: &Path) -> io::Result<Box<dyn File>> {
        Ok(Box::new(DirectFile::open(path)?))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn File>> {
        Ok(Box::new(OsFile::new(read_write().create(true).truncate(true).open(path)?)))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        platform::open_dir(or_current(dir))?.sync_all()
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>> {
        let file = read_write().create(true).truncate(false).open(path)?;
        file.try_lock()?;
        Ok(Box::new(OsLock(file)))
    }
}

fn read_write() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true);
    options
}

/// The parent of a bare name is the empty path, which the operating system does not take for the current directory.
fn or_current(dir: &Path) -> &Path {
    if dir.as_os_str().is_empty() { Path::new(".") } else { dir }
}

struct OsLock(fs::File);

impl Drop for OsLock {
    fn drop(&mut self) {
        // Closing is not enough: a child that another thread has forked shares the lock until it executes or exits.
        let _ = self.0.unlock();
    }
}
