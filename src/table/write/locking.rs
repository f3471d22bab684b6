//! Locking the next entry of a range, and the gap before it. Every locking read and constraint check is built on this.

use super::Writer;
use crate::base::codec::KeyBuf;
use crate::base::error::Result;
use crate::base::sync::Arc;
use crate::storage::btree::{DEAD_STREAK, Direction, KeyRange, Next};
use crate::table::open_table::PRIMARY;
use crate::txn::lock::{Ask, Blocked, LockMode, Locker};
use crate::txn::stamp::Stamp;
use crate::txn::versions::Found;

/// What to do about an entry that another transaction has locked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WhenBusy {
    Wait,
    Fail,
    Skip,
}

/// Which gaps to lock, at the isolation levels that lock any.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Gaps {
    None,
    /// The range has at most one row, whose own lock is enough if it is there.
    OnMiss,
    All,
}

#[derive(Clone, Copy)]
pub(super) struct Locking {
    pub mode: LockMode,
    /// Otherwise it only waits until the entry could be locked.
    pub keeps: bool,
    pub gaps: Gaps,
    /// A row that has changed since the transaction's view is a write conflict, even if the change deleted it.
    pub conflicts: bool,
    /// An entry that the transaction itself has deleted counts as a hit, since its row may only have moved.
    pub own_deleted: bool,
    pub busy: WhenBusy,
}

impl Locking {
    /// How a constraint looks at the newest state.
    pub const CHECK: Locking = Locking {
        mode: LockMode::Shared,
        keeps: true,
        gaps: Gaps::None,
        conflicts: false,
        own_deleted: false,
        busy: WhenBusy::Wait,
    };

    /// How a row is locked by its key.
    pub const fn row(mode: LockMode) -> Locking {
        Locking { mode, gaps: Gaps::OnMiss, conflicts: true, ..Locking::CHECK }
    }
}

/// The result of one try, which ends with no latch held.
pub(super) enum Attempt<T> {
    Done(T),
    Blocked(Blocked),
}

/// A live entry. Its value is in the `replaced` buffer.
#[derive(Clone)]
pub(super) struct Hit {
    pub key: KeyBuf,
    pub found: Found,
}

impl Writer<'_> {
    /// Tries until `attempt` is not blocked by a lock.
    #[inline]
    pub(super) fn persist<T>(&mut self, mut attempt: impl FnMut(&mut Self) -> Result<Attempt<T>>) -> Result<T> {
        let (mut waited, start) = (None, self.session.trx.sequence());
        loop {
            let result = attempt(self);
            if let Some(waited) = &waited {
                self.system.locks.settle(self.session.trx.locker(), waited, self.session.trx.sequence() != start);
            }
            match result? {
                Attempt::Done(result) => return Ok(result),
                Attempt::Blocked(blocked) => self.session.wait(self.system, self.table, waited.insert(blocked))?,
            }
        }
    }

    #[inline]
    pub(super) fn is_own(&self, stamp: Stamp) -> bool {
        stamp.writer == self.session.trx.id()
    }

    /// The other transaction that has an entry locked by having written it.
    #[inline]
    pub(super) fn other_writer(&self, stamp: Stamp) -> Option<Arc<Locker>> {
        if self.is_own(stamp) { None } else { self.system.registry.active(stamp.writer) }
    }

    #[inline]
    pub(super) fn check_conflict(&mut self, index: usize, key: &[u8], stamp: Stamp) -> Result<()> {
        let conflicts = index == PRIMARY && self.session.trx.conflicts_with(stamp.writer);
        if conflicts { Err(self.session.write_conflict(self.table, key)) } else { Ok(()) }
    }

    /// The caller has the leaf of `gap` latched.
    pub(super) fn lock_gap(&self, index: usize, gap: impl FnOnce() -> KeyRange) {
        if self.session.trx.settings.isolation.locks_gaps() {
            self.system.locks.lock_gap(self.session.trx.locker(), self.table.trees[index].id, gap());
        }
    }

    #[inline]
    pub(super) fn lock_next(&mut self, index: usize, range: &mut KeyRange, how: Locking) -> Result<Option<Hit>> {
        self.persist(|this| this.try_lock_next(index, range, Direction::Forward, how))
    }

    /// Passes over whole leaves of entries that no longer matter, and locks them as gaps.
    #[cold]
    fn jump_dead(&self, index: usize, range: &mut KeyRange, direction: Direction, how: Locking) -> Result<()> {
        let own = self.session.trx.held_view().filter(|_| how.conflicts && index == PRIMARY);
        let view = own.cloned().unwrap_or_else(|| self.system.registry.latest_view());
        let jumped = |gap| _ = (how.gaps != Gaps::None).then(|| self.lock_gap(index, || gap));
        self.system.jump_dead(&self.table.trees[index], (range, direction), &view, &jumped)
    }

    /// Finds and locks the first live entry of `range`, which is left with that entry still in it. While it waits it
    /// holds no gap, so the next try sees what has been inserted meanwhile.
    pub(super) fn try_lock_next(
        &mut self,
        index: usize,
        range: &mut KeyRange,
        direction: Direction,
        how: Locking,
    ) -> Result<Attempt<Option<Hit>>> {
        let (system, tree) = (self.system, &self.table.trees[index]);
        let mut passed = 0;
        while !range.is_empty() {
            let trx = &self.session.trx;
            let matters = |stamp: Stamp| {
                let is_contested = || {
                    system.registry.active(stamp.writer).is_some()
                        || how.conflicts && index == PRIMARY && trx.conflicts_with(stamp.writer)
                };
                !stamp.deleted || if stamp.writer == trx.id() { how.own_deleted } else { is_contested() }
            };
            let wanted = |value: &[u8]| {
                passed += 1;
                Stamp::of(value).map_or(true, matters)
            };
            let (leaf, next) = tree.frontier(&system.store, range, direction, &mut self.buffers.replaced, wanted)?;
            let key = match next {
                Next::Entry(key) => key,
                Next::Passed(gap) => {
                    (how.gaps != Gaps::None).then(|| self.lock_gap(index, || gap));
                    drop(leaf);
                    if passed >= DEAD_STREAK && !range.is_empty() {
                        self.jump_dead(index, range, direction, how)?;
                    }
                    continue;
                }
            };
            let stamp = Stamp::of(&self.buffers.replaced)
                .map_err(|damage| self.table.corrupt_index(index, leaf.page(), damage))?;
            let ask = Ask {
                mode: how.mode,
                keeps: how.keeps && !stamp.deleted,
                inserts: false,
                waits: how.busy == WhenBusy::Wait,
            };
            let request =
                || system.locks.request(self.session.trx.locker(), tree.id, &key, ask, self.other_writer(stamp));
            match (!self.is_own(stamp)).then(request).flatten() {
                Some(_) if how.busy == WhenBusy::Skip => {
                    (how.gaps == Gaps::All).then(|| self.lock_gap(index, || range.up_to(&key, false, direction)));
                    range.pass(key, direction);
                }
                Some(blocked) => return Ok(Attempt::Blocked(blocked)),
                None => {
                    if how.conflicts {
                        self.check_conflict(index, &key, stamp)?;
                    }
                    // A deleted entry's writer has just ended, so the next look passes over it.
                    if !stamp.deleted || self.is_own(stamp) {
                        (how.gaps == Gaps::All).then(|| self.lock_gap(index, || range.up_to(&key, true, direction)));
                        return Ok(Attempt::Done(Some(Hit { key, found: Found { stamp, leaf: leaf.page() } })));
                    }
                }
            }
        }
        Ok(Attempt::Done(None))
    }
}
