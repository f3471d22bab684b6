//! Locks and waits, described for people and programs.

use std::fmt;

use super::locker::Locker;
use super::mode::LockMode;
use super::queue::LockName;
use super::table::LockTable;
use crate::base::clock::Duration;
use crate::base::ids::TreeId;
use crate::storage::btree::KeyRange;

/// What a lock is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LockKind {
    /// A whole table.
    Table,
    /// One row, or one entry of a secondary index.
    Record,
    /// A range of keys into which nobody else may insert.
    Gap,
    /// Every key in a range, for a transaction that is past its [budget](crate::limits::LOCK_BUDGET).
    Range,
}

/// A lock that is held or waited for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LockInfo {
    /// The table's name.
    pub table: String,
    /// The index's name, which is `primary` for a row or a table.
    pub index: String,
    /// What it is on.
    pub kind: LockKind,
    /// Its mode. Gaps never conflict with each other, and count as shared.
    pub mode: LockMode,
    /// The key or the range, as text. It is empty for a table.
    pub keys: String,
}

impl fmt::Display for LockInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let LockInfo { table, index, kind, mode, keys } = self;
        match kind {
            LockKind::Table => return write!(f, "table {table:?} ({mode})"),
            LockKind::Record if index == "primary" => return write!(f, "row {keys} of table {table:?} ({mode})"),
            LockKind::Record => write!(f, "the entry {keys}")?,
            LockKind::Gap => write!(f, "the gap {keys}")?,
            LockKind::Range => write!(f, "the keys {keys}")?,
        }
        write!(f, " in index {index:?} of table {table:?}")?;
        if *kind == LockKind::Gap { Ok(()) } else { write!(f, " ({mode})") }
    }
}

/// A transaction's wait for a lock.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WaitInfo {
    /// What it has asked for.
    pub lock: LockInfo,
    /// The ids of the transactions in its way. An exclusive request lists only the holders, not the queue.
    pub blocked_by: Vec<u64>,
    /// For how long it has slept.
    pub waited: Duration,
}

/// A lock, before its tree and keys have been put into words.
pub(crate) struct Held {
    pub tree: TreeId,
    pub kind: LockKind,
    pub mode: LockMode,
    pub keys: KeyRange,
}

impl Held {
    pub fn on(name: &LockName, mode: LockMode) -> Held {
        let kind = if name.key.is_empty() { LockKind::Table } else { LockKind::Record };
        Held { tree: name.tree, kind, mode, keys: KeyRange::only(&name.key) }
    }
}

impl LockTable {
    pub fn wait_of(&self, locker: &Locker) -> Option<WaitInfo> {
        let (waiting, blockers) = self.blockers_of(locker)?;
        let mut blocked_by: Vec<_> = blockers.iter().map(|blocker| blocker.id.get()).collect();
        blocked_by.sort_unstable();
        blocked_by.dedup();
        Some(WaitInfo { lock: waiting.info?, blocked_by, waited: waiting.asleep_since?.elapsed() })
    }

    /// Up to about `most` of a transaction's explicit locks, and how many more it may have.
    pub fn held_by(&self, locker: &Locker, most: usize) -> (Vec<Held>, usize) {
        let state = locker.state.lock();
        let mut held: Vec<_> =
            state.intentions.iter().map(|&(tree, mode)| Held::on(&LockName::table(tree), mode)).collect();
        let names: foldhash::HashSet<_> = state.requested.iter().take(most).cloned().collect();
        let (mut more, trees) = (state.requested.len().saturating_sub(most), state.ranges_in.clone());
        drop(state);
        for name in names.iter().filter(|name| name.tree != TreeId::NONE) {
            self.with_queue(name, |queue| {
                held.extend(queue.granted_to(locker.id).map(|request| Held::on(name, request.mode)))
            });
        }
        for tree in trees {
            self.ranges.inspect(locker.id, tree, |holding| {
                let rows = [(&holding.shared, LockMode::Shared), (&holding.exclusive, LockMode::Exclusive)];
                let sets = rows.map(|(set, mode)| (set, LockKind::Range, mode));
                for (set, kind, mode) in sets.into_iter().chain([(&holding.gaps, LockKind::Gap, LockMode::Shared)]) {
                    held.extend(set.iter().take(most).map(|keys| Held { tree, kind, mode, keys }));
                    more += set.iter().len().saturating_sub(most);
                }
            });
        }
        held.sort_by_cached_key(|lock| {
            (lock.kind != LockKind::Table, lock.tree, lock.keys.start.clone(), lock.mode as u8)
        });
        (held, more)
    }
}
