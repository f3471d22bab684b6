//! The counters of every module, gathered for people and programs.

mod report;

use super::database::Db;
use super::meter::LogMeter;
use crate::base::clock::Duration;
use crate::base::sync::Ordering::Relaxed;
use crate::engine::sizes::{FileSizes, TableSize};
use crate::storage::file::PAGE_SIZE;
use crate::storage::store::Store;
use crate::txn::system::System;

/// From [`Db::stats`]. It prints as a report, and with the feature `serde` it is `Serialize`.
///
/// Counts start at each opening, unless they say otherwise. The figures are read one after another, while work goes on.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Stats {
    /// How long ago the database was opened.
    pub open_for: Duration,
    /// The cache of pages.
    pub pool: PoolStats,
    /// The redo log.
    pub log: LogStats,
    /// Commits, and the old versions that they leave.
    pub transactions: TransactionStats,
    /// Waits for locks.
    pub locks: LockStats,
    /// Changes to indexes that wait for their pages.
    pub change_buffer: ChangeBufferStats,
    /// Short cuts to the keys that are often read.
    pub adaptive_hash: AdaptiveHashStats,
    /// The files that tables share. It is zeros if they cannot be read.
    pub files: FileSizes,
    /// The space of each table and index. It is empty if [`Db::space_by_table`] would fail, which tells why.
    pub tables: Vec<TableSize>,
}

/// The cache of pages, of 16 KiB each.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct PoolStats {
    /// How many pages it has room for.
    pub capacity_pages: u64,
    /// How many it holds.
    pub pages: u64,
    /// Pages that have changes still to be written back.
    pub dirty_pages: u64,
    /// How often a page was found in it, inner nodes included. Each thread reports a few hundred at a time.
    pub hits: u64,
    /// Pages read into it: the misses, and those that warmed it.
    pub pages_read: u64,
    /// Pages that the disk was asked for before they were needed.
    pub pages_read_ahead: u64,
    /// Pages written back from the pool.
    pub pages_written: u64,
}

/// The redo log.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct LogStats {
    /// Bytes logged since the database was created.
    pub bytes: u64,
    /// Bytes logged each second, since an earlier call of [`Db::stats`] a second or more ago, or else since opening.
    pub bytes_per_second: f64,
    /// Syncs of the log. Each serves a whole group of commits.
    pub syncs: u64,
    /// Bytes logged since the checkpoint, which is what recovery would replay.
    pub checkpoint_age: u64,
    /// The age that is never passed. Writers are slowed as it comes near.
    pub max_checkpoint_age: u64,
    /// Checkpoints made.
    pub checkpoints: u64,
    /// How often a writer has waited for write-back to catch up.
    pub writer_pauses: u64,
    /// How long those pauses took, in all.
    pub writers_paused: Duration,
    /// The size of the segment files.
    pub bytes_on_disk: u64,
    /// Segment files that have been reused.
    pub segments_recycled: u64,
}

/// Commits, and the old versions that they leave.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct TransactionStats {
    /// Transactions that are open now.
    pub active: u64,
    /// Commits that were logged. One that changed nothing, or only temporary tables, is not.
    pub commits: u64,
    /// Those commits, for each sync of the log.
    pub commit_group_size: f64,
    /// Those commits that purge has not yet passed, so that the versions which they replaced are still kept.
    pub history_length: u64,
    /// About how much undo has been written and not yet purged.
    pub history_bytes: u64,
    /// The age of the oldest view that a snapshot or a transaction holds. Purge cannot pass it.
    pub oldest_snapshot: Option<Duration>,
}

/// Waits for locks. [`Db::activity`] tells who waits for whom.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct LockStats {
    /// Transactions that are waiting now.
    pub waiting: u64,
    /// Waits that have ended, in any way.
    pub waits: u64,
    /// How long those took, in all.
    pub waited: Duration,
    /// Those that ended in [`Error::Deadlock`](crate::Error::Deadlock).
    pub deadlocks: u64,
    /// Those that timed out. A schema change's short tries for its table are among them.
    pub timeouts: u64,
}

/// Changes to non-unique indexes that wait for their pages. See [`Builder::change_buffer`](crate::Builder::change_buffer).
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct ChangeBufferStats {
    /// Its size. An empty buffer has one page.
    pub pages: u64,
    /// The size at which writers must help to merge. It follows the pool's.
    pub max_pages: u64,
    /// Changes that have been buffered. A later change to the same entry replaces one, which is then never merged.
    pub buffered: u64,
    /// Changes that have been merged into their indexes.
    pub merged: u64,
    /// The pages that those went into.
    pub merges: u64,
}

/// Short cuts to the keys that are often read. See [`Builder::adaptive_hash`](crate::Builder::adaptive_hash).
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct AdaptiveHashStats {
    /// Reads of indexes in which the hash was on.
    pub lookups: u64,
    /// Those that it spared a descent.
    pub hits: u64,
}

impl Db {
    /// The engine's counters as they are now. This is cheap enough to call each second.
    ///
    /// ```
    /// let stats = rowlock::Db::in_memory()?.stats();
    /// assert_eq!(stats.locks.deadlocks, 0);
    /// println!("{stats}");
    /// # Ok::<(), rowlock::Error>(())
    /// ```
    pub fn stats(&self) -> Stats {
        let (system, meter) = (&self.0.engine.system, &self.0.log_meter);
        Stats {
            tables: self.0.engine.space_by_table().unwrap_or_default(), // First, since these may read pages.
            files: self.0.engine.file_sizes().unwrap_or_default(),
            open_for: meter.opened.elapsed(),
            pool: PoolStats::of(&system.store),
            log: LogStats::of(&system.store, meter),
            transactions: TransactionStats::of(system),
            locks: LockStats::of(system),
            change_buffer: ChangeBufferStats::of(system),
            adaptive_hash: AdaptiveHashStats::of(system),
        }
    }
}

impl PoolStats {
    fn of(Store { pool, .. }: &Store) -> PoolStats {
        PoolStats {
            capacity_pages: pool.frames() as u64,
            dirty_pages: pool.dirty_pages() as u64,
            pages: pool.frames_in_use() as u64,
            hits: pool.hits(),
            pages_read: pool.pages_read.load(Relaxed),
            pages_read_ahead: pool.pages_read_ahead.load(Relaxed),
            pages_written: pool.pages_written.load(Relaxed),
        }
    }
}

impl LogStats {
    fn of(store: &Store, meter: &LogMeter) -> LogStats {
        let log = store.log();
        let (checkpoint, end) = (log.checkpoint(), log.end());
        LogStats {
            bytes: end.0,
            bytes_per_second: meter.bytes_per_second(end),
            syncs: log.syncs.load(Relaxed),
            checkpoint_age: end.0 - checkpoint.0,
            max_checkpoint_age: log.capacity(),
            checkpoints: log.checkpoints.load(Relaxed),
            writer_pauses: store.pacer.pauses.load(Relaxed),
            writers_paused: Duration::from_nanos(store.pacer.paused_nanos.load(Relaxed)),
            bytes_on_disk: log.bytes_on_disk.load(Relaxed),
            segments_recycled: log.segments_recycled.load(Relaxed),
        }
    }
}

impl TransactionStats {
    fn of(System { registry, undo, store, .. }: &System) -> TransactionStats {
        let census = registry.census();
        TransactionStats {
            active: census.active,
            commits: census.logged,
            commit_group_size: census.logged as f64 / store.log().syncs.load(Relaxed).max(1) as f64,
            history_length: census.unpurged,
            history_bytes: undo.backlog() * PAGE_SIZE as u64,
            oldest_snapshot: registry.oldest_held().map(|(taken, _)| taken.elapsed()),
        }
    }
}

impl LockStats {
    fn of(System { locks, .. }: &System) -> LockStats {
        let waits = &locks.waits;
        LockStats {
            waiting: locks.waits() as u64,
            waits: waits.ended.load(Relaxed),
            waited: Duration::from_nanos(waits.nanos.load(Relaxed)),
            deadlocks: waits.deadlocks.load(Relaxed),
            timeouts: waits.timeouts.load(Relaxed),
        }
    }
}

impl ChangeBufferStats {
    fn of(System { change_buffer, store, .. }: &System) -> ChangeBufferStats {
        let counters = &change_buffer.counters;
        ChangeBufferStats {
            pages: counters.pages.load(Relaxed),
            max_pages: change_buffer.capacity(store),
            buffered: counters.buffered.load(Relaxed),
            merged: counters.merged.load(Relaxed),
            merges: counters.merges.load(Relaxed),
        }
    }
}

impl AdaptiveHashStats {
    fn of(System { adaptive_hash, .. }: &System) -> AdaptiveHashStats {
        let [misses, hits] = adaptive_hash.misses_and_hits();
        AdaptiveHashStats { lookups: misses + hits, hits }
    }
}
