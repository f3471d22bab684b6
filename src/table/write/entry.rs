//! Locking or writing one entry of one index: the lock, the undo record and the change, under one latch.

use super::Writer;
use crate::base::error::Result;
use crate::base::ids::PageNo;
use crate::base::sync::Arc;
use crate::storage::btree::Leaf;
use crate::storage::buffer::{Exclusive, Guard, Shared};
use crate::storage::mtr::Mtr;
use crate::storage::space::Need;
use crate::table::open_table::PRIMARY;
use crate::txn::lock::{LockName, Locker, Mode, Wait};
use crate::txn::stamp::Stamp;
use crate::txn::undo::{Action, Delta};
use crate::txn::versions::Found;

/// What a write needs to find under its key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Expect {
    Absent,
    Present,
    Either,
}

#[derive(Clone, Copy)]
pub(super) enum Change<'a> {
    /// A secondary entry has no body.
    Put {
        body: &'a [u8],
        spilled: bool,
    },
    Delete,
}

/// How a write went.
pub(super) struct Outcome {
    /// The entry that was there and not deleted. Its value is in the `replaced` buffer.
    pub found: Option<Found>,
    /// False if that was not as expected.
    pub written: bool,
    pub leaf: PageNo,
}

/// The result of one try, which ends with no latch held.
pub(super) enum Attempt<T> {
    Done(T),
    Blocked(Wait),
}

impl Writer<'_> {
    /// Tries until `attempt` is not blocked by a lock in `index`.
    #[inline]
    pub(super) fn persist<T>(
        &mut self,
        index: usize,
        mut attempt: impl FnMut(&mut Self) -> Result<Attempt<T>>,
    ) -> Result<T> {
        loop {
            match attempt(self)? {
                Attempt::Done(result) => return Ok(result),
                Attempt::Blocked(wait) => self.session.wait(self.system, self.table, index, wait)?,
            }
        }
    }

    /// Copies the latched entry into the `replaced` buffer, and returns its stamp.
    #[inline]
    fn examine<'a>(&mut self, index: usize, leaf: &Leaf<'_, impl Guard<'a>>) -> Result<Option<Stamp>> {
        let replaced = &mut self.buffers.replaced;
        leaf.value(replaced)
            .then(|| Stamp::of(replaced))
            .transpose()
            .map_err(|damage| self.table.corrupt_index(index, leaf.page(), damage))
    }

    #[inline]
    fn is_own(&self, stamp: Option<Stamp>) -> bool {
        stamp.is_some_and(|stamp| Some(stamp.writer) == self.session.trx.id())
    }

    #[inline]
    fn active_writer(&self, stamp: Option<Stamp>) -> Option<Arc<Locker>> {
        self.system.registry.active(stamp?.writer)
    }

    /// A row that has changed since the view is a conflict, even if the change deleted it.
    #[inline]
    fn check_conflict(&mut self, index: usize, key: &[u8], stamp: Option<Stamp>) -> Result<()> {
        match stamp {
            Some(stamp) if index == PRIMARY && self.session.trx.conflicts_with(stamp.writer) => {
                Err(self.session.write_conflict(self.table, key))
            }
            _ => Ok(()),
        }
    }

    /// Asks for an explicit lock on a latched entry, unless the transaction wrote it.
    fn request(&mut self, index: usize, key: &[u8], stamp: Option<Stamp>, mode: Mode) -> Option<Wait> {
        if self.is_own(stamp) {
            return None;
        }
        let (name, writer) = (LockName::new(self.table.trees[index].id, key), self.active_writer(stamp));
        self.system.locks.lock(self.session.trx.locker(self.system), name, mode, writer)
    }

    /// Locks an entry and leaves its newest value in the `replaced` buffer. A key that has no entry, and no writer who
    /// might bring one back, is locked only if `even_absent`.
    pub(super) fn try_lock(
        &mut self,
        index: usize,
        key: &[u8],
        mode: Mode,
        even_absent: bool,
    ) -> Result<Attempt<Option<Found>>> {
        let leaf = self.table.trees[index].leaf::<Shared<'_>>(&self.system.store, key)?;
        let stamp = self.examine(index, &leaf)?;
        let found = stamp.filter(|stamp| !stamp.deleted).map(|stamp| Found { stamp, leaf: leaf.page() });
        if (found.is_some() || even_absent || self.active_writer(stamp).is_some())
            && let Some(wait) = self.request(index, key, stamp, mode)
        {
            return Ok(Attempt::Blocked(wait));
        }
        self.check_conflict(index, key, stamp)?;
        Ok(Attempt::Done(found))
    }

    #[inline]
    pub(super) fn write(&mut self, index: usize, key: &[u8], change: Change<'_>, expect: Expect) -> Result<Outcome> {
        self.persist(index, |this| this.try_write(index, key, change, expect))
    }

    pub(super) fn try_write(
        &mut self,
        index: usize,
        key: &[u8],
        change: Change<'_>,
        expect: Expect,
    ) -> Result<Attempt<Outcome>> {
        let (system, tree) = (self.system, &self.table.trees[index]);
        let need = if matches!(change, Change::Delete) { Need::CleanUp } else { Need::Ordinary };
        loop {
            let (writer, log) = self.session.trx.writer(system, need)?;
            let undo = (index == PRIMARY).then(|| log.end());
            let room = system.store.room()?;
            let leaf = tree.leaf::<Exclusive<'_>>(&system.store, key)?;
            let old = self.examine(index, &leaf)?;
            let found = old.filter(|old| !old.deleted).map(|stamp| Found { stamp, leaf: leaf.page() });
            let written = expect == Expect::Either || (expect == Expect::Present) == found.is_some();
            if let Some(wait) = self.clear(index, key, old, expect, written) {
                return Ok(Attempt::Blocked(wait));
            }
            self.check_conflict(index, key, old)?;
            let outcome = Outcome { found, written, leaf: leaf.page() };
            if !written {
                return Ok(Attempt::Done(outcome));
            }

            let super::Buffers { replaced, value, undo: record, .. } = &mut *self.buffers;
            let (stamp, body) = match change {
                Change::Put { body, spilled } => (Stamp { writer, deleted: false, spilled }, body),
                // The body stays, so that older versions need no copy of it.
                Change::Delete => (Stamp { writer, deleted: true, spilled: false }, Stamp::split(replaced).1),
            };
            value.clear();
            stamp.encode(undo, value);
            value.extend_from_slice(body);
            let action = match old {
                Some(_) => Action::Replaced { key, deleted: stamp.deleted, old: Delta::between(replaced, value) },
                None => Action::Inserted { key },
            };
            if !leaf.fits(value.len()) {
                drop((leaf, room));
                tree.split(&system.store, key, value.len(), need)?;
            } else if !self.session.trx.describe(tree, action, record) {
                drop((leaf, room));
                self.session.trx.extend_log(system, need)?;
            } else {
                let tail = self.session.trx.latch_tail(system)?;
                let mut mtr = Mtr::start(room);
                leaf.put(&mut mtr, replaced, value);
                tail.push(&mut mtr, record);
                mtr.commit();
                return Ok(Attempt::Done(outcome));
            }
        }
    }

    /// Makes sure that no other transaction has a say over the latched entry. `writes` is whether it is as expected.
    #[inline]
    fn clear(&mut self, index: usize, key: &[u8], old: Option<Stamp>, expect: Expect, writes: bool) -> Option<Wait> {
        if self.is_own(old) {
            return None;
        }
        let writer = self.active_writer(old);
        if expect == Expect::Absent && (!writes || writer.is_some()) {
            // A duplicate needs only to stay one, so it takes, and leaves, a shared lock.
            return self.request(index, key, old, Mode::Shared);
        }
        if !writes && writer.is_none() {
            return None;
        }
        self.system.locks.clear_to_write(self.session.trx.locker(self.system), self.table.trees[index].id, key, writer)
    }
}
