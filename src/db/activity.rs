//! What is happening now: transactions, their locks, and who waits for whom.

use std::fmt;

use super::database::Db;
use crate::base::clock::{Duration, Instant};
use crate::base::sync::Ordering::Relaxed;
use crate::txn::lock::{Held, LockInfo, Locker, WaitInfo};
use crate::txn::options::Isolation;
use crate::txn::system::System;

/// The most locks of each kind that are listed for one transaction.
const LISTED: usize = 100;

/// From [`Db::activity`]. It displays as a report. The engine runs on while it is gathered, so its parts may be from
/// slightly different moments.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Activity {
    /// The open transactions, oldest first.
    pub transactions: Vec<TxnActivity>,
    /// The cycle of the last deadlock since the database was opened.
    pub last_deadlock: Option<String>,
    /// The oldest view that a snapshot, scan or transaction holds. Purge cannot pass it.
    pub oldest_snapshot: Option<SnapshotInfo>,
}

/// One open transaction.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TxnActivity {
    /// Its [`Txn::id`](crate::Txn::id).
    pub id: u64,
    /// The time since it began.
    pub age: Duration,
    /// Its isolation level.
    pub isolation: Isolation,
    /// The changes to rows, index entries and long values that a rollback would undo.
    pub changes: u64,
    /// Its locks. A row that it has written is locked too, but is listed only once someone has waited for it.
    pub locks: Vec<LockInfo>,
    /// About how many more locks it has than are listed.
    pub more_locks: usize,
    /// What it is waiting for.
    pub waiting: Option<WaitInfo>,
}

/// A view that someone holds.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SnapshotInfo {
    /// The time since it was first taken. Readers share a view for as long as nothing commits.
    pub age: Duration,
    /// How many commits it does not see.
    pub commits_behind: u64,
}

impl Db {
    /// The open transactions with their locks and waits, the last deadlock, and the oldest snapshot.
    pub fn activity(&self) -> Activity {
        let (engine, System { registry, locks, .. }) = (&self.0.engine, &self.0.engine.system);
        let lineages = engine.catalog.lineages();
        let by_lock: foldhash::HashMap<_, _> = lineages.iter().map(|lineage| (lineage.lock, lineage)).collect();
        let tables: Vec<_> = lineages.iter().filter_map(|lineage| Some(lineage.newest()?.clone())).collect();
        let by_tree: foldhash::HashMap<_, _> =
            tables.iter().flat_map(|table| table.trees.iter().map(move |tree| (tree.id, table))).collect();
        let in_words = |held: &Held| match by_lock.get(&held.tree) {
            Some(lineage) => Some(lineage.describe_lock(held.mode)),
            None => Some(by_tree.get(&held.tree)?.describe_lock(held)),
        };
        let is_open = engine.system.store.health.is_readable();
        let (active, now) = (if is_open { registry.all_active() } else { Vec::new() }, Instant::now());
        let describe = |locker: &Locker| {
            let (held, more_locks) = locks.held_by(locker, LISTED);
            TxnActivity {
                id: locker.id.get(),
                age: now.duration_since(locker.started),
                isolation: locker.isolation,
                changes: locker.changes.load(Relaxed),
                locks: held.iter().filter_map(in_words).collect(),
                more_locks,
                waiting: locks.wait_of(locker),
            }
        };
        // Purge holds a view during each of its steps, and is no snapshot.
        let oldest = {
            let _purging = (engine.deleting.lock(), engine.purged_to.lock());
            registry.oldest_held()
        };
        Activity {
            transactions: active.iter().map(|locker| describe(locker)).collect(),
            last_deadlock: locks.last_deadlock(),
            oldest_snapshot: oldest
                .map(|(taken, commits_behind)| SnapshotInfo { age: taken.elapsed(), commits_behind }),
        }
    }

    /// How many transactions are waiting for a lock now.
    pub fn lock_waits(&self) -> usize {
        self.0.engine.system.locks.waits()
    }
}

impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} open transaction(s)", self.transactions.len())?;
        self.transactions.iter().try_for_each(|transaction| write!(f, "{transaction}"))?;
        match self.oldest_snapshot {
            Some(SnapshotInfo { age, commits_behind }) => {
                writeln!(f, "oldest snapshot: {age:.1?} old, {commits_behind} commit(s) behind")?
            }
            None => writeln!(f, "oldest snapshot: none")?,
        }
        writeln!(f, "last deadlock: {}", self.last_deadlock.as_deref().unwrap_or("none"))
    }
}

impl fmt::Display for TxnActivity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let TxnActivity { id, age, isolation, changes, locks, more_locks, waiting } = self;
        writeln!(f, "transaction {id}: {isolation:?}, {age:.1?} old, {changes} change(s)")?;
        locks.iter().try_for_each(|lock| writeln!(f, "  holds {lock}"))?;
        if *more_locks > 0 {
            writeln!(f, "  holds about {more_locks} more")?;
        }
        waiting.iter().try_for_each(|WaitInfo { lock, blocked_by, waited }| {
            writeln!(f, "  has waited {waited:.1?} for {lock}, behind transaction(s) {blocked_by:?}")
        })
    }
}
