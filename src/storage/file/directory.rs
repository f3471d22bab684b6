//! The directory that is a database.
//!
//! D1. The file `control` exists only once the database is whole. It is made first, as `control.new`, and renamed last.
//! D2. So a directory with `control.new` holds an interrupted creation, and nothing that anyone stored.
//! D3. Nothing is written to a directory that holds something else, not even the lock file.
//! D4. Work that closing does not wait for touches files only within [`Directory::while_locked`].

use std::path::{Path, PathBuf};
use std::{fmt, io};

use super::readers::Readers;
use super::{Handle, header};
use crate::base::clock;
use crate::base::error::{Error, Result};
use crate::base::ids::{DatabaseId, SpaceId};
use crate::base::sync::{Arc, RwLock};
use crate::storage::vfs::{File, Vfs};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileName {
    Lock,
    Control,
    NewControl,
    Doublewrite,
    HotPages,
    Redo(u64),
    Space(SpaceId),
}

impl FileName {
    pub(super) fn kind_and_number(self) -> (u32, u64) {
        match self {
            FileName::Lock => (0, 0),
            FileName::Control | FileName::NewControl => (1, 0),
            FileName::Doublewrite => (2, 0),
            FileName::Redo(number) => (3, number),
            FileName::Space(space) => (4, space.0.into()),
            FileName::HotPages => (5, 0),
        }
    }

    fn is_temporary(self) -> bool {
        matches!(self, FileName::Space(space) if space.is_temporary())
    }

    fn parse(name: &str) -> Option<FileName> {
        use FileName::*;
        let number: u32 = name.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(0);
        let temporary = SpaceId(SpaceId::FIRST_TEMPORARY.0.saturating_add(number));
        let spaces = [SpaceId::SYSTEM, SpaceId::UNDO, SpaceId(number), temporary].map(Space);
        let others = [Lock, Control, NewControl, Doublewrite, HotPages, Redo(number.into())];
        others.into_iter().chain(spaces).find(|file| file.to_string() == name)
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            FileName::Lock => f.write_str("rowlock.lock"),
            FileName::Control => f.write_str("control"),
            FileName::NewControl => f.write_str("control.new"),
            FileName::Doublewrite => f.write_str("doublewrite"),
            FileName::HotPages => f.write_str("hot-pages"),
            FileName::Redo(number) => write!(f, "redo-{number:06}"),
            FileName::Space(SpaceId::SYSTEM) => f.write_str("system.data"),
            FileName::Space(SpaceId::UNDO) => f.write_str("undo.data"),
            FileName::Space(id) if id.is_temporary() => write!(f, "temp-{}.data", id.0 - SpaceId::FIRST_TEMPORARY.0),
            FileName::Space(SpaceId(number)) => write!(f, "table-{number:06}.data"),
        }
    }
}

/// What [`Directory::open`] found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Found {
    Database,
    /// The directory now holds an empty `control.new`. Fill it, and call [`Directory::finish_creation`].
    Nothing,
}

/// How the pool's pages reach their files.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum PageIo {
    /// Through the operating system's cache, which also reads ahead.
    #[default]
    Buffered,
    /// Past that cache, with no read-ahead.
    Direct,
    /// Past that cache, with threads that read ahead.
    DirectWithReaders,
}

/// A locked directory.
pub(crate) struct Directory {
    vfs: Arc<dyn Vfs>,
    path: PathBuf,
    database: DatabaseId,
    lock: RwLock<Option<Box<dyn Send + Sync>>>,
    page_io: PageIo,
    readers: Arc<Readers>,
}

impl Directory {
    pub fn open(vfs: Arc<dyn Vfs>, path: &Path, may_create: bool, page_io: PageIo) -> Result<(Directory, Found)> {
        let database = DatabaseId(clock::random_bytes());
        let (lock, readers) = Default::default();
        let mut dir = Directory { vfs, path: path.to_owned(), database, lock, page_io, readers };
        if dir.survey(may_create)? == Found::Nothing {
            dir.vfs.create_dir(path).map_err(|e| Error::io("create", path, e))?;
        }
        dir.lock()?;
        if page_io != PageIo::Buffered {
            let refused = |e| Error::io("use direct I/O in", path, e);
            dir.vfs.open_direct(&dir.path_of(FileName::Lock)).map_err(refused)?;
        }
        let found = dir.survey(may_create)?; // Another process may have created it before the lock was taken.
        match found {
            Found::Database => dir.database = header::read(&dir.open_unchecked(FileName::Control)?, FileName::Control)?,
            Found::Nothing => dir.start_creation()?,
        }
        Ok((dir, found))
    }

    fn survey(&self, may_create: bool) -> Result<Found> {
        let refuse = |reason| Err(Error::NotADatabase { path: self.path.clone(), reason });
        let names = match self.vfs.list(&self.path) {
            Err(e) if e.kind() == io::ErrorKind::NotFound => Vec::new(),
            Err(e) if e.kind() == io::ErrorKind::NotADirectory => return refuse("it is not a directory".into()),
            names => names.map_err(|e| Error::io("list", &self.path, e))?,
        };
        let has = |file: FileName| names.contains(&file.to_string());
        let is_ours = |name: &&String| FileName::parse(name).is_some();
        let mut contents = names.iter().filter(|name| {
            !name.starts_with('.') && *name != "lost+found" && FileName::parse(name) != Some(FileName::Lock)
        });
        // Other programs have files called `control` too.
        if has(FileName::Control) && contents.clone().filter(is_ours).count() > 1 {
            return Ok(Found::Database);
        }
        if let Some(name) = contents.clone().find(|name| !is_ours(name) || *name == "control") {
            return refuse(format!("it holds other files, such as {name:?}"));
        }
        match contents.next() {
            Some(_) if has(FileName::NewControl) => Ok(Found::Nothing),
            Some(name) => refuse(format!("it holds {name:?}, but the file \"control\" is missing")),
            None if may_create => Ok(Found::Nothing),
            None => Err(Error::NoDatabase { path: self.path.clone() }),
        }
    }

    fn lock(&mut self) -> Result<()> {
        let path = self.path_of(FileName::Lock);
        *self.lock.get_mut() = Some(self.vfs.lock(&path).map_err(|e| match e.kind() {
            io::ErrorKind::WouldBlock => Error::AlreadyOpen { path: self.path.clone() },
            _ => Error::io("lock", &path, e),
        })?);
        Ok(())
    }

    /// Runs `work`, unless the directory may be someone else's by now. Calls must not nest.
    pub(super) fn while_locked<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let lock = self.lock.read();
        if lock.is_some() { work() } else { Err(Error::Closed) }
    }

    /// Deletes the temporary files, and lets go of the directory.
    pub fn unlock(&self) {
        self.readers.close();
        let mut lock = self.lock.write();
        if lock.is_some() {
            let _ = self.remove_temporary_files(); // The next open tries again.
        }
        *lock = None;
    }

    pub fn remove_temporary_files(&self) -> Result<()> {
        self.list()?.into_iter().filter(|name| name.is_temporary()).try_for_each(|name| self.remove(name))
    }

    fn start_creation(&self) -> Result<()> {
        let keep = [FileName::Lock, FileName::NewControl];
        self.list()?.into_iter().filter(|name| !keep.contains(name)).try_for_each(|name| self.remove(name))?;
        self.create(FileName::NewControl)?;
        self.sync()
    }

    pub fn finish_creation(&self) -> Result<()> {
        let (from, to) = (self.path_of(FileName::NewControl), self.path_of(FileName::Control));
        self.vfs.rename(&from, &to).map_err(|e| Error::io("rename", &from, e))?;
        self.sync()
    }

    pub fn database(&self) -> DatabaseId {
        self.database
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn path_of(&self, name: FileName) -> PathBuf {
        self.path.join(name.to_string())
    }

    pub fn list(&self) -> Result<Vec<FileName>> {
        let names = self.vfs.list(&self.path).map_err(|e| Error::io("list", &self.path, e))?;
        Ok(names.iter().filter_map(|name| FileName::parse(name)).collect())
    }

    /// Creates a file and writes its header. The caller syncs it, and then the directory.
    pub fn create(&self, name: FileName) -> Result<Handle> {
        let path = self.path_of(name);
        let file = Handle { file: self.vfs.create(&path).map_err(|e| Error::io("create", &path, e))?, path };
        header::write(&file, name, self.database)?;
        Ok(file)
    }

    /// Creates a file that `fill` completes, durably. If that fails, the file does not stay to take up space.
    pub fn create_durably(&self, name: FileName, fill: impl FnOnce(&Handle) -> Result<()>) -> Result<Handle> {
        let create = || {
            let file = self.create(name)?;
            fill(&file)?;
            file.sync()?;
            self.sync()?;
            Ok(file)
        };
        create().inspect_err(|_| drop(self.remove(name)))
    }

    /// Opens a file, and checks that it belongs here.
    pub fn open_file(&self, name: FileName) -> Result<Handle> {
        let file = self.open_unchecked(name)?;
        if header::read(&file, name)? != self.database {
            return Err(file.wrong("it and the file \"control\" belong to different databases"));
        }
        Ok(file)
    }

    fn open_unchecked(&self, name: FileName) -> Result<Handle> {
        let path = self.path_of(name);
        match self.open_as_suits(name, &path) {
            Ok(file) => Ok(Handle { file, path }),
            Err(e) if e.kind() == io::ErrorKind::NotFound => {
                Err(Error::WrongFile { file: path, reason: "it is missing".into() })
            }
            Err(e) => Err(Error::io("open", &path, e)),
        }
    }

    fn open_as_suits(&self, name: FileName, path: &Path) -> io::Result<Box<dyn File>> {
        match (name, self.page_io) {
            (FileName::Space(_), PageIo::Direct) => self.vfs.open_direct(path),
            (FileName::Space(_), PageIo::DirectWithReaders) => Ok(self.readers.serve(self.vfs.open_direct(path)?)),
            _ => self.vfs.open(path),
        }
    }

    pub fn remove(&self, name: FileName) -> Result<()> {
        let path = self.path_of(name);
        self.vfs.remove(&path).map_err(|e| Error::io("remove", &path, e))
    }

    pub fn sync(&self) -> Result<()> {
        self.vfs.sync_dir(&self.path).map_err(|e| Error::io("sync", &self.path, e))
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        self.readers.close(); // An open that fails never unlocks.
    }
}
