//! The handle of an index.

use std::fmt;

use super::reader::Reader;
use super::scan::Scan;
use super::transaction::{Inner, Txn};
use crate::base::codec::KeyBuf;
use crate::base::error::{Error, Result};
use crate::base::sync::Arc;
use crate::schema::value::Values;
use crate::storage::btree::Direction;
use crate::table::open_table::Table;
use crate::table::row::Row;
use crate::table::scan::{Bounds, Walk, keys_with_prefix};
use crate::table::write::{LockingScan, WhenBusy};
use crate::txn::lock::LockMode;

/// One index of a table, from [`TableHandle::index`](crate::TableHandle::index). It is cheap to clone and to share.
///
/// Rows that are equal in a secondary index's columns are in the order of their primary keys.
#[derive(Clone)]
pub struct IndexHandle {
    pub(super) table: Arc<Table>,
    pub(super) index: usize,
}

impl IndexHandle {
    /// The index's name. That of a primary key is `primary`.
    pub fn name(&self) -> &str {
        &self.table.schema.indexes()[self.index].name
    }

    /// The first row whose leading columns in this index are `key`. In a unique index, that is the only one.
    pub fn get(&self, reader: &impl Reader, key: impl Values) -> Result<Option<Row>> {
        let mut row = Row::empty(&self.table, None);
        Ok(self.get_into(reader, key, &mut row)?.then_some(row))
    }

    /// Like [`get`](Self::get), into a row that is reused. Returns whether there is such a row.
    #[inline]
    pub fn get_into(&self, reader: &impl Reader, key: impl Values, row: &mut Row) -> Result<bool> {
        if let Some(txn) = reader.source().locking() {
            return self.lock_into(txn, key, LockMode::Shared, row);
        }
        row.refill(&self.table, |buf| {
            let mut prefix = KeyBuf::new();
            key.with_values(|values| self.table.schema.search_key(self.index, 0, values, &mut prefix))?;
            reader
                .source()
                .read(&self.table, |sight| Walk::first(sight, &self.table, self.index, keys_with_prefix(prefix), buf))
        })
    }

    /// Like [`get`](Self::get), but locks the row exclusively and reads its newest version. See [`Scan::for_update`].
    pub fn get_for_update(&self, tx: &Txn, key: impl Values) -> Result<Option<Row>> {
        self.get_locked(tx, key, LockMode::Exclusive)
    }

    /// Like [`get_for_update`](Self::get_for_update), with a shared lock.
    pub fn get_for_share(&self, tx: &Txn, key: impl Values) -> Result<Option<Row>> {
        self.get_locked(tx, key, LockMode::Shared)
    }

    fn get_locked(&self, tx: &Txn, key: impl Values, mode: LockMode) -> Result<Option<Row>> {
        let mut row = Row::empty(&self.table, None);
        Ok(self.lock_into(&tx.0, key, mode, &mut row)?.then_some(row))
    }

    fn lock_into(&self, txn: &Inner, key: impl Values, mode: LockMode, row: &mut Row) -> Result<bool> {
        let (IndexHandle { table, index }, mut bounds) = (self, Bounds::default());
        key.with_values(|values| bounds.fix(&table.schema, *index, values))?;
        let (is_point, keys, direction) = (bounds.is_point(&table.schema, *index), bounds.keys, Direction::Forward);
        let scan =
            LockingScan { index: *index, keys, direction, mode, busy: WhenBusy::Wait, is_point, started_at: u64::MAX };
        row.refill(table, |buf| txn.call(table, mode, |writer| Ok(writer.next_locked(scan, buf)?.is_some())))
    }

    /// All rows, in this index's order.
    #[inline]
    pub fn scan(&self, reader: &impl Reader) -> Scan {
        Scan::new(reader.source(), &self.table, self.index)
    }
}

impl AsRef<IndexHandle> for IndexHandle {
    fn as_ref(&self) -> &IndexHandle {
        self
    }
}

impl fmt::Debug for IndexHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IndexHandle").field("table", &self.table.schema.name()).field("name", &self.name()).finish()
    }
}

impl Error {
    /// Whether this is a duplicate in one index. A table's handle stands for its primary key.
    pub fn is_duplicate(&self, index: impl AsRef<IndexHandle>) -> bool {
        let handle = index.as_ref();
        matches!(self, Error::Duplicate { table, index, .. } if table == handle.table.schema.name() && index == handle.name())
    }
}
