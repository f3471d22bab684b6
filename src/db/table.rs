//! The handle of a table.

use std::fmt;

use super::index::IndexHandle;
use super::reader::Reader;
use super::scan::Scan;
use super::transaction::{Inner, Txn};
use crate::base::clock::Duration;
use crate::base::codec::KeyBuf;
use crate::base::error::{Error, Result};
use crate::base::sync::Arc;
use crate::schema::catalog::{ColumnKey, TableDef};
use crate::schema::value::{ToValue, Value, Values};
use crate::table::open_table::{PRIMARY, Table};
use crate::table::read;
use crate::table::row::{Projection, Row, RowBuf, RowRef};
use crate::table::version::RowVersion;
use crate::table::write::{Expect, Writer};
use crate::txn::lock::LockMode;

/// How many keys of a multi-key read have their descents interleaved.
const INTERLEAVED: usize = 32;

/// A table, from [`Db::create_table`](crate::Db::create_table) or [`Db::table`](crate::Db::table). It is cheap to clone
/// and to share, and works until the table is dropped or the database is closed.
///
/// A row is all of the table's columns in order, and a key is those of the primary key. Both are [`Values`]: usually a
/// tuple, or one value alone.
///
/// A write locks its row until the transaction ends. It waits if another transaction has, so it can fail with a
/// [deadlock](Error::Deadlock), a [timeout](Error::LockTimeout) or a [write conflict](Error::WriteConflict).
#[derive(Clone)]
pub struct TableHandle(IndexHandle);

impl TableHandle {
    pub(super) fn new(table: Arc<Table>) -> TableHandle {
        TableHandle(IndexHandle { table, index: PRIMARY })
    }

    #[inline(always)]
    fn table(&self) -> &Arc<Table> {
        &self.0.table
    }

    #[inline(always)]
    fn encode(&self, key: impl Values, out: &mut KeyBuf) -> Result<()> {
        key.with_values(|values| self.table().schema.primary_key(values, out))
    }

    /// Runs `work` with the encoded key.
    #[inline(always)]
    fn with_key<T>(&self, key: impl Values, work: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        let mut encoded = KeyBuf::new();
        self.encode(key, &mut encoded)?;
        work(&encoded)
    }

    /// The table's name.
    pub fn name(&self) -> &str {
        self.table().schema.name()
    }

    /// The definition that the table was created with.
    pub fn definition(&self) -> &TableDef {
        self.table().schema.definition()
    }

    /// One of the table's indexes. The primary key is the index `primary`.
    pub fn index(&self, name: &str) -> Result<IndexHandle> {
        let index = self.table().schema.indexes().iter().position(|index| index.name == name);
        let index = index.ok_or_else(|| Error::NoSuchIndex { table: self.table().name(), index: name.into() })?;
        Ok(IndexHandle { table: self.table().clone(), index })
    }

    /// An empty row, for `get_into` to fill.
    pub fn new_row(&self) -> Row {
        Row::empty(self.table(), None)
    }

    /// An empty row, of which `get_into` fills only these columns. Long values in the others are not read.
    pub fn new_row_of(&self, columns: impl IntoIterator<Item = impl ColumnKey>) -> Result<Row> {
        Ok(Row::empty(self.table(), Some(Projection::new(&self.table().schema, columns)?)))
    }

    /// The row with this primary key. Below serializable, it never waits for a lock.
    #[inline]
    pub fn get(&self, reader: &impl Reader, key: impl Values) -> Result<Option<Row>> {
        let mut row = self.new_row();
        Ok(self.get_into(reader, key, &mut row)?.then_some(row))
    }

    /// Like [`get`](Self::get), into a row that is reused, so that nothing is allocated. Returns whether there is such
    /// a row.
    #[inline]
    pub fn get_into(&self, reader: &impl Reader, key: impl Values, row: &mut Row) -> Result<bool> {
        let table = self.table();
        if let Some(txn) = reader.source().locking() {
            return self.with_key(key, |key| self.lock_into(txn, key, LockMode::Shared, row));
        }
        row.refill(table, |buf| {
            self.with_key(key, |key| reader.source().read(table, |sight| read::get(sight, table, key, buf)))
        })
    }

    /// The rows with these primary keys, in the same order and from one view. It is faster than a `get` for each.
    pub fn get_many(&self, reader: &impl Reader, keys: &[impl Values]) -> Result<Vec<Option<Row>>> {
        let mut rows = Vec::with_capacity(keys.len());
        self.get_each(reader, keys, |_, row| {
            rows.push(row.map(|row| row.to_row()));
            Ok(())
        })?;
        Ok(rows)
    }

    /// Like [`get_many`](Self::get_many), but lends each row to `visit`, with the position of its key.
    pub fn get_each(
        &self,
        reader: &impl Reader,
        keys: &[impl Values],
        mut visit: impl FnMut(usize, Option<RowRef<'_>>) -> Result<()>,
    ) -> Result<()> {
        if reader.source().locking().is_some() {
            let mut row = self.new_row();
            return (0..)
                .zip(keys)
                .try_for_each(|(i, key)| visit(i, self.get_into(reader, key, &mut row)?.then(|| row.as_ref())));
        }
        let (table, pinned) = (self.table(), reader.source().pin(self.table())?);
        let (mut encoded, mut row) = (<[KeyBuf; INTERLEAVED]>::default(), RowBuf::default());
        for (first, keys) in (0..).step_by(INTERLEAVED).zip(keys.chunks(INTERLEAVED)) {
            let encoded = &mut encoded[..keys.len()];
            keys.iter().zip(&mut *encoded).try_for_each(|(key, out)| self.encode(key, out))?;
            table.rows().prefetch(&pinned.system().store, encoded.iter().map(|key| &key[..]));
            for (position, key) in (first..).zip(encoded) {
                let found = pinned.read(|sight, _| read::get(&sight.for_content(), table, key, &mut row))?;
                visit(position, found.then(|| row.borrow(table)))?;
            }
        }
        Ok(())
    }

    /// All rows, in the order of the primary key.
    #[inline]
    pub fn scan(&self, reader: &impl Reader) -> Scan {
        self.0.scan(reader)
    }

    /// Locks a row, and reads its newest version. Nobody else can then change it before the transaction ends.
    ///
    /// At repeatable read and serializable, a key that has no row has its gap locked, so nobody else can insert it.
    pub fn get_for_update(&self, tx: &Txn, key: impl Values) -> Result<Option<Row>> {
        self.with_key(key, |key| self.get_locked(tx, key, LockMode::Exclusive))
    }

    /// Like [`get_for_update`](Self::get_for_update), but others can lock the row as shared too.
    pub fn get_for_share(&self, tx: &Txn, key: impl Values) -> Result<Option<Row>> {
        self.with_key(key, |key| self.get_locked(tx, key, LockMode::Shared))
    }

    fn get_locked(&self, tx: &Txn, key: &[u8], mode: LockMode) -> Result<Option<Row>> {
        let mut row = self.new_row();
        Ok(self.lock_into(&tx.0, key, mode, &mut row)?.then_some(row))
    }

    fn lock_into(&self, txn: &Inner, key: &[u8], mode: LockMode, row: &mut Row) -> Result<bool> {
        row.refill(self.table(), |buf| txn.call(self.table(), mode, |writer| writer.get_locked(key, mode, buf)))
    }

    /// Locks the whole table until the transaction ends. Plain reads below serializable never wait for this.
    pub fn lock(&self, tx: &Txn, mode: LockMode) -> Result<()> {
        tx.0.in_session(|session| session.lock_table(&tx.0.db.engine.system, self.table(), mode))
    }

    #[inline]
    fn write<T>(&self, tx: &Txn, work: impl FnOnce(&mut Writer<'_>) -> Result<T>) -> Result<T> {
        tx.0.call(self.table(), LockMode::Exclusive, work)
    }

    /// Adds a row. It fails with [`Error::Duplicate`] if its primary key, or its value in a unique index, is taken.
    #[inline]
    pub fn insert(&self, tx: &Txn, row: impl Values) -> Result<()> {
        self.put(tx, row, Expect::Absent)
    }

    /// Replaces the row that has this one's primary key. It fails with [`Error::NoSuchRow`] if there is none.
    #[inline]
    pub fn update(&self, tx: &Txn, row: impl Values) -> Result<()> {
        self.put(tx, row, Expect::Present)
    }

    /// Replaces the row that has this one's primary key, or adds it. A clash in any other index is a duplicate.
    #[inline]
    pub fn upsert(&self, tx: &Txn, row: impl Values) -> Result<()> {
        self.put(tx, row, Expect::Either)
    }

    #[inline]
    fn put(&self, tx: &Txn, row: impl Values, expect: Expect) -> Result<()> {
        row.with_values(|values| self.write(tx, |writer| writer.put(values, expect)))
    }

    /// Changes one column of an existing row, even of its primary key. Long values in the others are not rewritten.
    pub fn set(&self, tx: &Txn, key: impl Values, column: impl ColumnKey, value: impl ToValue) -> Result<()> {
        let (column, value) = (column.position(&self.table().schema)?, value.to_value());
        self.with_key(key, |key| self.write(tx, |writer| writer.set(key, column, value)))
    }

    /// Locks an existing row, lets `change` edit its values, even its primary key, and writes them back. Returns what
    /// `change` returns.
    pub fn modify<T>(&self, tx: &Txn, key: impl Values, change: impl FnOnce(&mut Vec<Value>) -> T) -> Result<T> {
        self.with_key(key, |key| {
            let mut values = self
                .get_locked(tx, key, LockMode::Exclusive)?
                .ok_or_else(|| self.table().no_such_row(key))?
                .values()?;
            let result = tx.0.run_callers(|| change(&mut values));
            values.with_values(|values| self.write(tx, |writer| writer.replace(key, values))).map(|()| result)
        })
    }

    /// Deletes the row with this primary key, and returns whether there was one.
    pub fn delete(&self, tx: &Txn, key: impl Values) -> Result<bool> {
        self.with_key(key, |key| self.write(tx, |writer| writer.delete(key)))
    }

    /// Like [`update`](Self::update), if the row still has `version`. Otherwise it fails with [`Error::RowChanged`].
    pub fn update_if(&self, tx: &Txn, row: impl Values, version: RowVersion) -> Result<()> {
        row.with_values(|values| self.write(tx, |writer| writer.update_if(values, version)))
    }

    /// Deletes a row if it still has `version`. Otherwise it fails with [`Error::RowChanged`].
    pub fn delete_if(&self, tx: &Txn, key: impl Values, version: RowVersion) -> Result<()> {
        self.with_key(key, |key| {
            self.write(tx, |writer| writer.require_version(key, version).and_then(|()| writer.delete(key).map(drop)))
        })
    }

    /// A number that rises whenever a commit that wrote to this table becomes visible to snapshots. It starts again at
    /// each opening of the database.
    pub fn version(&self) -> u64 {
        self.table().changes.version()
    }

    /// Sleeps until the [`version`](Self::version) is no longer `seen`, and returns false if `timeout` came first.
    ///
    /// To miss nothing, take the version, then look at the table, and then wait.
    pub fn wait_changed(&self, seen: u64, timeout: Duration) -> Result<bool> {
        self.table().changes.wait(seen, timeout, self.table().health())
    }
}

impl AsRef<IndexHandle> for TableHandle {
    fn as_ref(&self) -> &IndexHandle {
        &self.0
    }
}

impl fmt::Debug for TableHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TableHandle").field(&self.name()).finish()
    }
}
