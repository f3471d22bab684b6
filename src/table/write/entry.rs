//! Writing one entry of one index: the lock, the undo record and the change, under one latch.

use super::locking::Attempt;
use super::{Buffers, Writer};
use crate::base::error::Result;
use crate::base::ids::{PageNo, TrxId};
use crate::storage::btree::{Guess, KeyRange};
use crate::storage::mtr::Mtr;
use crate::storage::space::Need;
use crate::table::open_table::PRIMARY;
use crate::txn::lock::{Ask, Blocked, LockMode};
use crate::txn::stamp::Stamp;
use crate::txn::system::System;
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
    Put {
        body: &'a [u8],
        spilled: bool,
    },
    Delete,
    /// Adds or deletes a secondary entry. `after` wrote the previous version of its row, deleted or not, if it had one.
    Entry {
        deleted: bool,
        after: Option<TrxId>,
    },
}

/// How a write went.
pub(super) struct Outcome {
    /// The entry that was there and not deleted. Its value is in the `replaced` buffer.
    pub found: Option<Found>,
    /// Who wrote the entry that was there, deleted or not.
    pub after: Option<TrxId>,
    /// False if that was not as expected.
    pub written: bool,
    pub leaf: PageNo,
}

impl Writer<'_> {
    #[inline]
    pub(super) fn write(&mut self, index: usize, key: &[u8], change: Change<'_>, expect: Expect) -> Result<Outcome> {
        self.persist(|this| this.try_write(index, key, change, expect))
    }

    pub(super) fn try_write(
        &mut self,
        index: usize,
        key: &[u8],
        change: Change<'_>,
        expect: Expect,
    ) -> Result<Attempt<Outcome>> {
        let (system, table, tree) = (self.system, self.table, &self.table.trees[index]);
        let deleted = matches!(change, Change::Delete | Change::Entry { deleted: true, .. });
        let need = if deleted { Need::CleanUp } else { Need::Ordinary };
        loop {
            let undo = Some((self.session.trx.log(system, tree, need)?.end(), self.session.trx.sequence()))
                .filter(|_| index == PRIMARY);
            let (room, entry) = tree.entry(&system.store, key, &|| guess(system, change))?;
            let old = entry.value(&mut self.buffers.replaced).then(|| Stamp::of(&self.buffers.replaced));
            let old = old.transpose().map_err(|damage| table.corrupt_index(index, entry.page(), damage))?;
            let found = old.filter(|old| !old.deleted).map(|stamp| Found { stamp, leaf: entry.page() });
            let written = expect == Expect::Either || (expect == Expect::Present) == found.is_some();
            (written && found.is_none()).then(|| entry.revive());
            if let Some(blocked) = self.clear(index, key, old, expect, written) {
                return Ok(Attempt::Blocked(blocked));
            }
            old.map_or(Ok(()), |old| self.check_conflict(index, key, old))?;
            let outcome = Outcome { found, after: old.map(|old| old.writer), written, leaf: entry.page() };
            if !written {
                found.is_none().then(|| self.lock_gap(index, || KeyRange::only(key)));
                return Ok(Attempt::Done(outcome));
            }

            let (trx, Buffers { replaced, value, undo: record, .. }) = (&mut self.session.trx, &mut *self.buffers);
            let (spilled, body) = match change {
                Change::Put { body, spilled } => (spilled, body),
                // The body stays, so that older versions need no copy of it.
                Change::Delete => (false, Stamp::split(replaced).1),
                Change::Entry { .. } => (false, &[][..]),
            };
            let stamp = Stamp { writer: trx.id(), deleted, spilled };
            value.clear();
            stamp.encode(undo, value);
            value.extend_from_slice(body);
            let action = match old {
                Some(_) => Action::Replaced { key, deleted: stamp.deleted, old: Delta::between(replaced, value) },
                None => Action::Inserted { key },
            };
            if !entry.fits(Some(value.len())) {
                entry.make_room(room, Some(value.len()), need)?;
            } else if !trx.describe(tree, action, record) {
                drop((entry, room));
                trx.extend_log(system, tree, need)?;
            } else {
                let tail = trx.latch_tail(system, tree)?;
                let mut mtr = Mtr::start(room);
                entry.put(&mut mtr, replaced, value);
                tail.push(&mut mtr, record);
                mtr.commit();
                return Ok(Attempt::Done(outcome));
            }
        }
    }

    /// Makes sure that no other transaction has a say over the latched entry. `writes` is whether it is as expected.
    #[inline]
    fn clear(&self, index: usize, key: &[u8], old: Option<Stamp>, expect: Expect, writes: bool) -> Option<Blocked> {
        if old.is_some_and(|old| self.is_own(old)) {
            return None;
        }
        let (writer, is_live) = (old.and_then(|old| self.other_writer(old)), old.is_some_and(|old| !old.deleted));
        let request = |mode, keeps, inserts, writer| {
            let ask = Ask { mode, keeps, inserts, waits: true };
            self.system.locks.request(self.session.trx.locker(), self.table.trees[index].id, key, ask, writer)
        };
        // A duplicate needs only to stay one, so it takes, and leaves, a shared lock.
        if expect == Expect::Absent && (is_live || writer.is_some()) {
            let blocked = request(LockMode::Shared, is_live, false, writer);
            return blocked.or_else(|| writes.then(|| request(LockMode::Exclusive, false, true, None))?);
        }
        (writes || writer.is_some()).then(|| request(LockMode::Exclusive, false, writes && !is_live, writer))?
    }
}

/// What a secondary entry holds, from its row alone. If every view sees the row's previous version, then all see the
/// entry alike: as live if that version had it, and otherwise as gone, whether or not purge has been there.
fn guess(system: &System, change: Change<'_>) -> Guess {
    match change {
        Change::Entry { deleted, after } if after.is_none_or(|writer| system.registry.horizon().sees(writer)) => {
            if deleted {
                Guess::Has(Stamp::BUILT.entry())
            } else {
                Guess::Absent
            }
        }
        _ => Guess::Unknown,
    }
}
