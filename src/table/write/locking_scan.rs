//! Locking reads: of one row, or of each row that a scan yields.

use super::Writer;
use super::locking::{Attempt, Gaps, Hit, Locking, WhenBusy};
use crate::base::codec::{KeyBuf, Malformed};
use crate::base::error::Result;
use crate::base::ids::PageNo;
use crate::storage::btree::{Direction, KeyRange};
use crate::table::open_table::{PRIMARY, Table};
use crate::table::read::Entry;
use crate::table::row::RowBuf;
use crate::txn::lock::LockMode;
use crate::txn::versions::{Found, Sight};
use crate::txn::view::View;

/// One step of a locking scan.
pub(crate) struct LockingScan {
    pub index: usize,
    /// The keys that are left.
    pub keys: KeyRange,
    pub direction: Direction,
    pub mode: LockMode,
    pub busy: WhenBusy,
    /// The keys are those of one unique value.
    pub is_point: bool,
    /// Rows that the transaction put into the range from this sequence number on are left out.
    pub started_at: u64,
}

impl Writer<'_> {
    /// Locks a row by its key, or else the gap where it would be. Its newest version is left in the `replaced` buffer.
    #[inline]
    pub(super) fn lock_row(&mut self, key: &[u8], mode: LockMode) -> Result<Option<Found>> {
        Ok(self.lock_next(PRIMARY, &mut KeyRange::only(key), Locking::row(mode))?.map(|hit| hit.found))
    }

    /// Locks a row exclusively if there is one, and no gap if there is not.
    pub fn lock_existing(&mut self, key: &[u8]) -> Result<Option<Found>> {
        self.lock_next(
            PRIMARY,
            &mut KeyRange::only(key),
            Locking { gaps: Gaps::None, ..Locking::row(LockMode::Exclusive) },
        )
        .map(|hit| hit.map(|hit| hit.found))
    }

    /// Locks a row, and reads its newest version into `row`. Returns whether there is one.
    #[inline]
    pub fn get_locked(&mut self, key: &[u8], mode: LockMode, row: &mut RowBuf) -> Result<bool> {
        let Some(found) = self.lock_row(key, mode)? else { return Ok(false) };
        self.take_locked(found, row).map(|()| true)
    }

    fn take_locked(&mut self, found: Found, row: &mut RowBuf) -> Result<()> {
        row.cell.set(&self.buffers.replaced);
        row.complete(&self.system.store, self.table, found)
    }

    /// Refuses to go on with a scan that began in a version of the table which is too unlike this one.
    pub fn follow_scan(&self, begun_in: &Table, index: usize) -> Result<()> {
        if begun_in.scans_like(self.table, index) { Ok(()) } else { Err(self.session.scan_overtaken(begun_in)) }
    }

    /// Locks the scan's next row, reads its newest version into `row`, and returns its key and leaf in the index.
    pub fn next_locked(&mut self, mut scan: LockingScan, row: &mut RowBuf) -> Result<Option<(KeyBuf, PageNo)>> {
        let gaps = if scan.is_point { Gaps::OnMiss } else { Gaps::All };
        let own_deleted = scan.index != PRIMARY && self.session.trx.sequence() > scan.started_at;
        let how = Locking { busy: scan.busy, gaps, own_deleted, ..Locking::row(scan.mode) };
        while let Some((entry, Hit { found, .. })) =
            self.persist(|this| this.try_next_row(scan.index, &mut scan.keys, scan.direction, how, row))?
        {
            if self.was_in_range(&scan, &entry, row)? {
                return self.take_locked(found, row).map(|()| Some((entry.key, entry.found.leaf)));
            }
            scan.keys.pass(entry.key, scan.direction);
        }
        Ok(None)
    }

    /// Exclusively locks the row of the first live entry of `entries`, which it then leaves behind. Returns its key.
    pub(super) fn lock_child(&mut self, index: usize, entries: &mut KeyRange) -> Result<Option<(KeyBuf, Found)>> {
        let (how, mut scratch) =
            (Locking { gaps: Gaps::None, conflicts: false, ..Locking::row(LockMode::Exclusive) }, RowBuf::default());
        let next = self.persist(|this| this.try_next_row(index, entries, Direction::Forward, how, &mut scratch))?;
        let Some((entry, row)) = next else { return Ok(None) };
        self.check_conflict(PRIMARY, &row.key, row.found.stamp)?;
        entries.pass(entry.key, Direction::Forward);
        Ok(Some((row.key, row.found)))
    }

    /// The next entry, and its row. A secondary entry needs no lock of its own, as changing it takes its row's.
    fn try_next_row(
        &mut self,
        index: usize,
        keys: &mut KeyRange,
        direction: Direction,
        row: Locking,
        scratch: &mut RowBuf,
    ) -> Result<Attempt<Option<(Hit, Hit)>>> {
        let how = if index == PRIMARY { row } else { Locking { mode: LockMode::Shared, keeps: false, ..row } };
        let busy = if row.busy == WhenBusy::Wait { WhenBusy::Wait } else { WhenBusy::Fail };
        let mut stale = None;
        loop {
            let entry = match self.try_lock_next(index, keys, direction, how)? {
                Attempt::Blocked(blocked) => return Ok(Attempt::Blocked(blocked)),
                Attempt::Done(Some(entry)) if index != PRIMARY => entry,
                Attempt::Done(hit) => return Ok(Attempt::Done(hit.map(|hit| (hit.clone(), hit)))),
            };
            let (table, leaf) = (self.table, entry.found.leaf);
            let damaged = |damage| table.corrupt_index(index, leaf, damage);
            let mut key = KeyRange::only(table.schema.primary_of(index, &entry.key).map_err(damaged)?);
            match self.try_lock_next(
                PRIMARY,
                &mut key,
                Direction::Forward,
                Locking { busy, gaps: Gaps::None, own_deleted: false, ..row },
            )? {
                Attempt::Blocked(_) if row.busy == WhenBusy::Skip => keys.pass(entry.key, direction),
                Attempt::Blocked(blocked) => return Ok(Attempt::Blocked(blocked)),
                Attempt::Done(None) if entry.found.stamp.deleted => keys.pass(entry.key, direction),
                Attempt::Done(Some(hit))
                    if entry.found.stamp.deleted || self.has_entry(&hit, index, &entry.key, scratch)? =>
                {
                    return Ok(Attempt::Done(Some((entry, hit))));
                }
                // The row changed between the two looks, and so has the entry by now.
                Attempt::Done(_) => {
                    let seen = Some((entry.key, entry.found.stamp));
                    if std::mem::replace(&mut stale, seen) == stale {
                        return Err(damaged(Malformed("the index does not agree with its table")));
                    }
                }
            }
        }
    }

    fn has_entry(&self, row: &Hit, index: usize, entry: &[u8], scratch: &mut RowBuf) -> Result<bool> {
        let (columns, mut key) = (self.table.schema.indexes()[index].columns(), KeyBuf::new());
        scratch.cell.set(&self.buffers.replaced);
        scratch.fetch_if_needed(&self.system.store, self.table, row.found, &|column| columns.contains(&column))?;
        scratch.borrow(self.table).key_in(index, &row.key, &mut key)?;
        Ok(*key == *entry)
    }

    /// Whether an entry was there, as far as the transaction's own changes go, when the scan started.
    fn was_in_range(&self, scan: &LockingScan, entry: &Hit, scratch: &mut RowBuf) -> Result<bool> {
        let (trx, Found { stamp, leaf }) = (&self.session.trx, entry.found);
        if !self.is_own(stamp) || trx.sequence() <= scan.started_at {
            return Ok(true);
        }
        let sight = Sight {
            own: Some(trx.id()),
            own_before: Some(scan.started_at),
            ..Sight::of(self.system, View::everything())
        };
        match scan.index {
            PRIMARY => Ok(sight.read_older(self.table.rows(), &entry.key, &mut scratch.cell)?.is_some()),
            index => Entry { index, key: &entry.key, stamp, leaf }.is_seen(&sight, self.table, scratch),
        }
    }
}
