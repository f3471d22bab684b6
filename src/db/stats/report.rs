//! The statistics in words: one line for each group, table and index.

use std::fmt::{self, Display, Formatter};

use super::{AdaptiveHashStats, ChangeBufferStats, LockStats, LogStats, PoolStats, Stats, TransactionStats};
use crate::engine::sizes::FileSizes;

impl Display for Stats {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let groups: &[(&str, &dyn Display)] = &[
            ("pool", &self.pool),
            ("log", &self.log),
            ("transactions", &self.transactions),
            ("locks", &self.locks),
            ("change buffer", &self.change_buffer),
            ("adaptive hash", &self.adaptive_hash),
            ("files", &self.files),
        ];
        write!(f, "{:<15}{:.1?}", "open for", self.open_for)?;
        groups.iter().try_for_each(|(name, group)| write!(f, "\n{name:<15}{group}"))?;
        for table in &self.tables {
            write!(f, "\n{:<15}{:?}: {}", "table", table.name, Space(table.used_bytes(), table.held_bytes()))?;
            table.tablespace.iter().try_for_each(|name| write!(f, ", in tablespace {name:?}"))?;
            for index in &table.indexes {
                write!(f, "\n{:<15}{:?}: {}", "  index", index.name, Space(index.used_bytes, index.held_bytes))?;
            }
        }
        Ok(())
    }
}

impl Display for PoolStats {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let PoolStats { capacity_pages, pages, dirty_pages, hits, pages_read, pages_read_ahead, pages_written } = self;
        write!(f, "{pages} of {capacity_pages} pages in use, {dirty_pages} dirty; {hits} hits, ")?;
        write!(f, "{pages_read} read, {pages_read_ahead} read ahead, {pages_written} written")
    }
}

impl Display for LogStats {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let LogStats { syncs, checkpoints, writer_pauses, writers_paused, .. } = self;
        let [rate, size] = [self.bytes_per_second as u64, self.bytes_on_disk].map(Bytes);
        let [age, max_age] = [self.checkpoint_age, self.max_checkpoint_age].map(Bytes);
        write!(f, "{rate} a second, {syncs} syncs, {size} on disk; checkpoint age {age} of {max_age}, ")?;
        write!(f, "{checkpoints} checkpoints; {writer_pauses} pauses of writers took {writers_paused:.1?}")
    }
}

impl Display for TransactionStats {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let TransactionStats { active, commits, commit_group_size, history_length, history_bytes, .. } = *self;
        write!(f, "{active} active; {commits} commits, {commit_group_size:.1} for each sync; ")?;
        write!(f, "history of {history_length} commits in {}", Bytes(history_bytes))?;
        self.oldest_snapshot.map_or(Ok(()), |age| write!(f, "; oldest snapshot {age:.1?}"))
    }
}

impl Display for LockStats {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let LockStats { waiting, waits, waited, deadlocks, timeouts } = self;
        write!(f, "{waiting} waiting; {waits} waits took {waited:.1?}; {deadlocks} deadlocks, {timeouts} timeouts")
    }
}

impl Display for ChangeBufferStats {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let ChangeBufferStats { pages, max_pages, buffered, merged, merges } = self;
        write!(f, "{pages} of {max_pages} pages; {buffered} changes buffered, {merged} merged into {merges} pages")
    }
}

impl Display for FileSizes {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "undo {}, system {}", Bytes(self.undo_bytes), Bytes(self.system_bytes))?;
        self.tablespace_bytes.iter().try_for_each(|(name, &bytes)| write!(f, ", tablespace {name:?} {}", Bytes(bytes)))
    }
}

impl Display for AdaptiveHashStats {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} hits in {} lookups", self.hits, self.lookups)
    }
}

/// The bytes in use, and those held.
struct Space(u64, u64);

impl Display for Space {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} used of {}", Bytes(self.0), Bytes(self.1))
    }
}

/// A size, in the largest unit that it fills.
struct Bytes(u64);

impl Display for Bytes {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
        match self.0.max(1).ilog(1024) {
            0 => write!(f, "{} B", self.0),
            power => write!(f, "{:.1} {}", self.0 as f64 / 1024u64.pow(power) as f64, UNITS[power as usize]),
        }
    }
}
