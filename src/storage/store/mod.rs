//! The pool, the log and the files as one: opening them, admitting writers, and keeping them tidy.

mod admission;
mod cleaner;

pub(crate) use admission::{MAX_LATCHES, Room};
pub(crate) use cleaner::Pace;

use std::path::{Path, PathBuf};

use zerocopy::IntoBytes;

use super::buffer::{Doublewrite, HotPages, Pool, PoolSize};
use super::file::{Directory, FileName, Found, PAGE_SIZE, PageIo, Tablespaces};
use super::page::Page;
use super::redo::{Frames, Log, LogSizes, StoredLog};
use super::vfs::Vfs;
use crate::base::codec::Malformed;
use crate::base::error::{Error, Result};
use crate::base::health::Health;
use crate::base::ids::{Lsn, PageId, SpaceId};
use crate::base::step::Step;
use crate::base::sync::{Arc, AtomicU64, CachePadded, Mutex, Ordering::Relaxed};

pub(crate) struct StoreOptions {
    pub vfs: Arc<dyn Vfs>,
    pub pool: PoolSize,
    pub page_io: PageIo,
    pub log_bytes: u64,
    /// Where a new database's log starts. Never zero, which stands for "no LSN".
    pub first_lsn: Lsn,
}

/// What an open store needs before it can be used.
pub(crate) enum Contents {
    /// Fill it, and call [`Store::finish_creation`].
    Empty,
    /// Replay these.
    Logged(Frames),
}

pub(crate) struct Store {
    pub health: Arc<Health>,
    pub pool: Pool,
    dir: Arc<Directory>,
    admission: admission::Admission,
    pub pacer: CachePadded<cleaner::Pacer>,
    temporary_spaces: AtomicU64,
    resizing: Mutex<()>,
}

impl Store {
    pub fn open(options: &StoreOptions, path: &Path, may_create: bool) -> Result<(Store, Contents)> {
        let (dir, found) = Directory::open(options.vfs.clone(), path, may_create, options.page_io)?;
        let (dir, health) = (Arc::new(dir), Arc::new(Health::default()));
        let (files, sizes) =
            (Tablespaces::new(dir.clone()), LogSizes { disk: options.log_bytes, pool: options.pool.bytes as u64 });
        let (log, doublewrite, contents) = match found {
            Found::Nothing => {
                let log = Log::create(dir.clone(), health.clone(), sizes, options.first_lsn)?;
                (log, Doublewrite::create(&dir)?, Contents::Empty)
            }
            Found::Database => {
                let (stored, mut doublewrite) = (StoredLog::read(&dir)?, Doublewrite::open(&dir)?);
                stored.must_reach(doublewrite.log_was_durable_to().max(newest_sampled_lsn(&files)?))?;
                // The files belong together. Only now is anything written.
                dir.remove_temporary_files()?;
                let (log, frames) = stored.resume(dir.clone(), health.clone(), sizes)?;
                doublewrite.repair(&files, &frames)?;
                (log, doublewrite, Contents::Logged(frames))
            }
        };
        let pool = Pool::new(options.pool, health.clone(), log, files, doublewrite)?;
        let (admission, pacer) = (admission::Admission::new(pool.frames()), cleaner::Pacer::new(&pool.log).into());
        let (temporary_spaces, resizing) = Default::default();
        Ok((Store { health, pool, dir, admission, pacer, temporary_spaces, resizing }, contents))
    }

    pub fn finish_creation(&self) -> Result<()> {
        self.checkpoint()?;
        self.dir.finish_creation()
    }

    pub(super) fn finish_replay(&self) -> Result<()> {
        self.pool.flush_to(self.log().oldest_epoch_start()?)?;
        self.log().start_epoch(self.pool.oldest_dirty())
    }

    #[inline(always)]
    pub fn log(&self) -> &Log {
        &self.pool.log
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    pub fn path_of(&self, space: SpaceId) -> PathBuf {
        self.dir.path_of(FileName::Space(space))
    }

    /// The caller holds no latch and no admission.
    pub fn resize_pool(&self, bytes: usize) -> Result<()> {
        let (frames, _resizing) = (self.pool.frames_for(bytes)?, self.resizing.lock());
        self.health.readable()?;
        self.admission.resize(frames.min(self.pool.frames()));
        self.pool.resize(frames)?;
        self.admission.resize(frames);
        Ok(())
    }

    pub fn save_hot_pages(&self) -> Result<()> {
        self.pool.save_hot_pages(&self.dir)
    }

    pub fn saved_hot_pages(&self) -> Option<HotPages> {
        self.pool.saved_hot_pages(&self.dir)
    }

    /// An id for a temporary file, which the caller creates.
    pub fn new_temporary_space(&self) -> Result<SpaceId> {
        let (first, taken) = (u64::from(SpaceId::FIRST_TEMPORARY.0), self.temporary_spaces.fetch_add(1, Relaxed));
        u32::try_from(first + taken).map(SpaceId).map_err(|_| Error::Limit {
            what: "the number of temporary files since the database was opened".into(),
            size: taken + 1,
            limit: (1 << 32) - first,
        })
    }

    /// Tells recovery to do without a tablespace that nobody uses any more, so that it can be removed.
    pub fn log_deletion(&self, space: SpaceId) -> Result<()> {
        if !space.is_temporary() {
            let lsn = self.room().map(|_room| self.log().append_deletion(space))?;
            self.log().sync_to(lsn)?;
        }
        Ok(())
    }

    #[cold]
    pub fn corrupt(&self, id: PageId, damage: Malformed) -> Error {
        self.pool.files.corrupt(id, damage)
    }

    /// Writes every change so far to the data files, and frees the log before it.
    pub fn checkpoint(&self) -> Result<()> {
        self.pool.flush_to(self.log().end())?;
        self.pool.checkpoint().map(drop)
    }

    /// Does one piece of a checkpoint past `lsn`. It is idle once that has been taken.
    pub fn checkpoint_towards(&self, lsn: Lsn) -> Result<Step> {
        match self.pool.write_older_than(lsn)? {
            Step::Idle if self.log().checkpoint() < lsn => self.pool.checkpoint().map(|_| Step::Idle),
            step => Ok(step),
        }
    }

    /// Waits for the mini-transactions under way, checkpoints, and lets go of every file.
    pub fn close(&self) -> Result<()> {
        let frozen = self.freeze();
        let flushed = self.health.writable().and_then(|()| self.checkpoint()).and_then(|()| self.log().mark_closed());
        self.health.close();
        drop(frozen);
        self.pool.close_files();
        self.dir.unlock();
        flushed
    }
}

/// Checks that every tablespace belongs here, and returns the newest LSN among the first pages of the engine's own.
fn newest_sampled_lsn(files: &Tablespaces) -> Result<Lsn> {
    for space in files.list()? {
        match files.get(space) {
            // A crash may have cut its creation short. If the log or a table names it, that use reports the damage.
            Ok(_) | Err(Error::Corrupt { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    let (mut page, mut newest) = (Page::boxed(), Lsn(0));
    for space in [SpaceId::SYSTEM, SpaceId::UNDO] {
        for number in 1..4 {
            files.get(space)?.read(page.as_mut_bytes(), number * PAGE_SIZE as u64)?;
            if page.is_sealed() {
                newest = newest.max(page.lsn());
            }
        }
    }
    Ok(newest)
}
