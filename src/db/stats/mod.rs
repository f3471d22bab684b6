//! Counters of the work that the engine has done.

use super::database::Db;
use crate::base::sync::Ordering::Relaxed;

/// From [`Db::stats`]. The counts start at each opening, but for `log_bytes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Bytes of redo logged since the database was created.
    pub log_bytes: u64,
    /// Syncs of the redo log. Each serves a whole group of commits.
    pub log_syncs: u64,
    /// Log segments that have been reused.
    pub log_segments_recycled: u64,
    /// Pages read into the pool.
    pub pages_read: u64,
    /// Pages written back from the pool.
    pub pages_written: u64,
    /// Pages in the pool that have changes still to be written back.
    pub dirty_pages: u64,
}

impl Db {
    /// The engine's counters as they are now.
    pub fn stats(&self) -> Stats {
        let pool = &self.0.engine.system.store.pool;
        Stats {
            log_bytes: pool.log.end().0,
            log_syncs: pool.log.syncs.load(Relaxed),
            log_segments_recycled: pool.log.segments_recycled.load(Relaxed),
            pages_read: pool.pages_read.load(Relaxed),
            pages_written: pool.pages_written.load(Relaxed),
            dirty_pages: pool.dirty_pages() as u64,
        }
    }
}
