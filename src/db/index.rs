//! The handle of an index.

use std::fmt;

use super::lookup::Lookup;
use super::reader::{Reader, Source};
use super::scan::Scan;
use super::transaction::Txn;
use crate::base::codec::KeyBuf;
use crate::base::error::{Error, Result};
use crate::base::sync::Arc;
use crate::schema::value::{ValueRef, Values};
use crate::storage::btree::Direction;
use crate::table::open_table::lineage::Lineage;
use crate::table::open_table::{PRIMARY, Table};
use crate::table::row::{Row, RowBuf};
use crate::table::scan::{Bounds, Walk, entries_with};
use crate::table::write::{LockingScan, WhenBusy, Writer};
use crate::txn::lock::LockMode;
use crate::txn::versions::Sight;

/// One index of a table, from [`TableHandle::index`](crate::TableHandle::index). It is cheap to clone and to share, and
/// stands for whichever index has its name.
///
/// Rows that are equal in a secondary index's columns are in the order of their primary keys.
#[derive(Clone)]
pub struct IndexHandle {
    pub(super) lineage: Arc<Lineage>,
    /// Nothing for the primary key.
    pub(super) name: Option<Arc<str>>,
}

impl IndexHandle {
    /// The index's name. That of a primary key is `primary`.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("primary")
    }

    /// Where the index is in one version of its table.
    #[inline]
    pub(crate) fn position_in(&self, table: &Table) -> Result<usize> {
        let Some(name) = &self.name else { return Ok(PRIMARY) };
        table
            .schema
            .index_named(name)
            .ok_or_else(|| Error::NoSuchIndex { table: table.name(), index: name.to_string() })
    }

    /// The first row whose leading columns in this index are `key`. In a unique index, that is the only one.
    pub fn get(&self, reader: &impl Reader, key: impl Values) -> Result<Option<Row>> {
        key.with_values(|key| self.find(reader.source(), key, None))
    }

    /// Like [`get`](Self::get), into a row that is reused. Returns whether there is such a row.
    #[inline]
    pub fn get_into(&self, reader: &impl Reader, key: impl Values, row: &mut Row) -> Result<bool> {
        key.with_values(|key| self.find_into(reader.source(), key, row))
    }

    /// Like [`get`](Self::get), but locks the row exclusively and reads its newest version. See [`Scan::for_update`].
    pub fn get_for_update(&self, tx: &Txn, key: impl Values) -> Result<Option<Row>> {
        key.with_values(|key| self.find(Source::Txn(&tx.0), key, Some(LockMode::Exclusive)))
    }

    /// Like [`get_for_update`](Self::get_for_update), with a shared lock.
    pub fn get_for_share(&self, tx: &Txn, key: impl Values) -> Result<Option<Row>> {
        key.with_values(|key| self.find(Source::Txn(&tx.0), key, Some(LockMode::Shared)))
    }

    /// All rows, in this index's order.
    #[inline]
    pub fn scan(&self, reader: &impl Reader) -> Scan {
        self.scan_in(reader.source())
    }

    fn scan_in(&self, source: Source<'_>) -> Scan {
        Scan::new(source, &self.lineage, |table| self.position_in(table))
    }
}

/// Locks the first row whose leading columns in an index are `values`, and returns its entry there.
pub(crate) fn lock_first(
    writer: &mut Writer<'_>,
    index: usize,
    values: &[ValueRef<'_>],
    mode: LockMode,
    row: &mut RowBuf,
) -> Result<Option<KeyBuf>> {
    let (schema, mut bounds) = (&writer.table().schema, Bounds::default());
    bounds.fix(schema, index, values)?;
    let (is_point, busy, direction) = (bounds.is_point(schema, index), WhenBusy::Wait, Direction::Forward);
    let scan = LockingScan { index, keys: bounds.keys, direction, mode, busy, is_point, started_at: u64::MAX };
    Ok(writer.next_locked(scan, row)?.map(|(key, _)| key))
}

impl Lookup for IndexHandle {
    #[inline(always)]
    fn of_table(&self) -> &Arc<Lineage> {
        &self.lineage
    }

    #[inline]
    fn read_row(&self, sight: &Sight<'_>, table: &Arc<Table>, key: &[ValueRef<'_>], row: &mut RowBuf) -> Result<bool> {
        let index = self.position_in(table)?;
        table.check_born(index, sight)?;
        Walk::first(sight, table, index, entries_with(table, index, key)?, row)
    }

    fn lock_row(
        &self,
        writer: &mut Writer<'_>,
        key: &[ValueRef<'_>],
        mode: LockMode,
        row: &mut RowBuf,
    ) -> Result<bool> {
        Ok(lock_first(writer, self.position_in(writer.table())?, key, mode, row)?.is_some())
    }
}

impl AsRef<IndexHandle> for IndexHandle {
    fn as_ref(&self) -> &IndexHandle {
        self
    }
}

impl fmt::Debug for IndexHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IndexHandle").field("table", &self.lineage.name).field("name", &self.name()).finish()
    }
}

/// What names an index for [`Error::is_duplicate`]: a struct's [constant](crate::Index), an [`IndexHandle`], or a
/// [`TableHandle`](crate::TableHandle), which stands for its primary key.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an index")]
pub trait AnyIndex {
    #[doc(hidden)]
    fn is_named(&self, table: &str, index: &str) -> bool;
}

#[diagnostic::do_not_recommend]
impl<H: AsRef<IndexHandle>> AnyIndex for H {
    fn is_named(&self, table: &str, index: &str) -> bool {
        let handle = self.as_ref();
        // A unique index that stands in for the primary key has a name of its own.
        let is_key = || handle.lineage.newest().is_some_and(|table| table.schema.index_named(index) == Some(PRIMARY));
        table == handle.lineage.name && (index == handle.name() || handle.name.is_none() && is_key())
    }
}

impl Error {
    /// Whether this is a duplicate in one index, as in `error.is_duplicate(Customer::EMAIL)`.
    pub fn is_duplicate(&self, wanted: impl AnyIndex) -> bool {
        matches!(self, Error::Duplicate { table, index, .. } if wanted.is_named(table, index))
    }
}
