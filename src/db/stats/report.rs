//! The statistics in words: one line for each group.

use std::fmt::{self, Display, Formatter};

use super::{AdaptiveHashStats, ChangeBufferStats, LockStats, LogStats, PoolStats, Stats, TransactionStats};

impl Display for Stats {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let groups: &[(&str, &dyn Display)] = &[
            ("pool", &self.pool),
            ("log", &self.log),
            ("transactions", &self.transactions),
            ("locks", &self.locks),
            ("change buffer", &self.change_buffer),
            ("adaptive hash", &self.adaptive_hash),
        ];
        write!(f, "{:<15}{:.1?}", "open for", self.open_for)?;
        groups.iter().try_for_each(|(name, group)| write!(f, "\n{name:<15}{group}"))
    }
}

impl Display for PoolStats {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let PoolStats { capacity_pages, dirty_pages, pages_read, pages_written } = self;
        write!(f, "{dirty_pages} of {capacity_pages} pages dirty; {pages_read} read, {pages_written} written")
    }
}

impl Display for LogStats {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let [rate, age, max_age] =
            [self.bytes_per_second as u64, self.checkpoint_age, self.max_checkpoint_age].map(Bytes);
        write!(f, "{rate} a second, {} syncs; checkpoint age {age} of {max_age}", self.syncs)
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

impl Display for AdaptiveHashStats {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} hits in {} lookups", self.hits, self.lookups)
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
