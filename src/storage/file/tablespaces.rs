//! The tablespace files, of which only so many are open at once.

use super::{Directory, Draft, FileName, Handle, PAGE_SIZE};
use crate::base::codec::Malformed;
use crate::base::error::{Error, Result};
use crate::base::ids::{PageId, SpaceId};
use crate::base::sync::{Arc, Mutex};

const MAX_OPEN: usize = 256;

pub(crate) struct Tablespaces {
    dir: Arc<Directory>,
    open: Mutex<Option<OpenFiles>>, // `None` once closed.
}

#[derive(Default)]
struct OpenFiles {
    handles: foldhash::HashMap<SpaceId, (Arc<Handle>, u64)>,
    uses: u64,
}

impl Tablespaces {
    pub fn new(dir: Arc<Directory>) -> Tablespaces {
        Tablespaces { dir, open: Mutex::new(Some(OpenFiles::default())) }
    }

    /// A writer keeps the handle until it has synced, so that it hears of any failure.
    pub fn get(&self, space: SpaceId) -> Result<Arc<Handle>> {
        let mut open = self.open.lock();
        let open = open.as_mut().ok_or(Error::Closed)?;
        open.uses += 1;
        if let Some((handle, last_use)) = open.handles.get_mut(&space) {
            *last_use = open.uses;
            return Ok(handle.clone());
        }
        if open.handles.len() >= MAX_OPEN {
            let oldest = open.handles.values().map(|&(_, last_use)| last_use).min();
            open.handles.retain(|_, (_, last_use)| Some(*last_use) != oldest);
        }
        let handle = Arc::new(self.dir.open_file(FileName::Space(space))?);
        open.handles.insert(space, (handle.clone(), open.uses));
        Ok(handle)
    }

    /// The file is durable before the log first mentions it, so its creation needs no redo.
    pub fn create(&self, space: SpaceId, pages: u32) -> Result<()> {
        self.draft(space)?.keep(pages.into())
    }

    /// Creates a file for the caller to fill.
    pub fn draft(&self, space: SpaceId) -> Result<Draft> {
        Draft::create(self.dir.clone(), space)
    }

    /// Gives disk space to all of a file, and to at least `pages`, as far as the disk has room.
    pub fn reserve_again(&self, space: SpaceId, pages: u64) -> Result<()> {
        let file = self.get(space)?;
        match file.allocate(0, file.size()?.max(pages * PAGE_SIZE as u64)) {
            Ok(()) | Err(Error::DiskFull { .. }) => file.sync(),
            Err(error) => Err(error),
        }
    }

    pub fn remove(&self, space: SpaceId) -> Result<()> {
        self.dir.while_locked(|| {
            // The name goes first, so that nobody opens it again. Closing a deleted file is slow, so no mutex is held.
            let removed = self.dir.remove(FileName::Space(space));
            let handle = self.open.lock().as_mut().and_then(|open| open.handles.remove(&space));
            drop(handle);
            removed.and_then(|()| if space.is_temporary() { Ok(()) } else { self.dir.sync() })
        })
    }

    /// All but the temporary ones.
    pub fn list(&self) -> Result<Vec<SpaceId>> {
        let space = |name| if let FileName::Space(space) = name { Some(space) } else { None };
        Ok(self.dir.list()?.into_iter().filter_map(space).filter(|space| !space.is_temporary()).collect())
    }

    pub fn close(&self) {
        self.open.lock().take();
    }

    #[cold]
    pub fn corrupt(&self, id: PageId, Malformed(damage): Malformed) -> Error {
        Error::Corrupt { file: self.dir.path_of(FileName::Space(id.space)), page: id.page.0, damage: damage.into() }
    }
}
