//! The handle of a table.

use std::fmt;

use super::index::IndexHandle;
use super::lookup::Lookup;
use super::reader::{Reader, Source};
use super::scan::Scan;
use super::shared::Shared;
use super::transaction::{Inner, Txn};
use crate::base::clock::Duration;
use crate::base::codec::KeyBuf;
use crate::base::error::{Error, Result};
use crate::base::sync::{Arc, Ordering::SeqCst, Weak};
use crate::schema::catalog::{ColumnKey, TableDef};
use crate::schema::value::{ToValue, Value, ValueRef, Values};
use crate::table::open_table::lineage::Lineage;
use crate::table::open_table::{PRIMARY, Table};
use crate::table::read;
use crate::table::row::{Projection, Row, RowBuf, RowRef};
use crate::table::version::RowVersion;
use crate::table::write::{Expect, Writer};
use crate::txn::lock::LockMode;
use crate::txn::versions::Sight;

type KeyedWork<'a> = dyn FnMut(&mut Writer<'_>, &[u8]) -> Result<()> + 'a;

/// How many keys of a multi-key read have their descents interleaved.
pub(crate) const INTERLEAVED: usize = 32;

/// A table, from [`Db::create_table`](crate::Db::create_table) or [`Db::table`](crate::Db::table). It is cheap to clone
/// and to share, and stands for whichever table has its name. So it follows schema changes: a write meets the table as
/// it is now, and a snapshot as it was.
///
/// A row is all of the table's columns in order, and a key is those of the primary key. Both are [`Values`]: usually a
/// tuple, or one value alone. In a table with no primary key, a key is a [row id](Row::row_id).
///
/// A write locks its row until the transaction ends. It waits if another transaction has, so it can fail with a
/// [deadlock](Error::Deadlock), a [timeout](Error::LockTimeout) or a [write conflict](Error::WriteConflict).
#[derive(Clone)]
pub struct TableHandle {
    primary: IndexHandle,
    /// The version in which a snapshot or a transaction found it, which may have names that the newest lacks.
    found_in: Weak<Table>,
}

impl TableHandle {
    pub(super) fn of(table: &Arc<Table>) -> Result<TableHandle> {
        Ok(TableHandle {
            primary: IndexHandle { lineage: table.lineage()?, name: None },
            found_in: Arc::downgrade(table),
        })
    }

    /// Forgets the version that it was found in, if the newest serves as well.
    pub(super) fn current(mut self) -> TableHandle {
        if self.lineage().newest().is_some_and(|newest| Arc::as_ptr(&newest) == self.found_in.as_ptr()) {
            self.found_in = Weak::new();
        }
        self
    }

    /// There need be no such table yet.
    pub(crate) fn named(db: &Shared, name: &str) -> TableHandle {
        TableHandle {
            primary: IndexHandle { lineage: db.engine.catalog.lineage(name), name: None },
            found_in: Weak::new(),
        }
    }

    #[inline(always)]
    pub(crate) fn lineage(&self) -> &Arc<Lineage> {
        &self.primary.lineage
    }

    /// Looks something up in the newest version, or else in the one that the handle was found in.
    fn look_up<T>(&self, find: impl Fn(&Arc<Table>) -> Result<T>) -> Result<T> {
        let newest = self.lineage().newest().ok_or_else(|| self.lineage().gone()).and_then(|table| find(&table));
        newest.or_else(|error| self.found_in.upgrade().map_or(Err(error), |table| find(&table)))
    }

    /// One plain read, of a source that is not [locking](Source::locking).
    #[inline(always)]
    pub(crate) fn read<T>(
        &self,
        source: Source<'_>,
        work: impl FnOnce(&Sight<'_>, &Arc<Table>) -> Result<T>,
    ) -> Result<T> {
        source.read(self.lineage(), work)
    }

    /// One write or locking read.
    #[inline(always)]
    pub(crate) fn call<T>(
        &self,
        txn: &Inner,
        mode: LockMode,
        work: impl FnOnce(&mut Writer<'_>) -> Result<T>,
    ) -> Result<T> {
        txn.call(self.lineage(), mode, work)
    }

    /// One write of the row with `key`, which `work` gets encoded.
    ///
    /// This and its like below are not generic, so that a program does not compile them again for each type of key.
    fn write_at(&self, tx: &Txn, key: &[ValueRef<'_>], work: &mut KeyedWork<'_>) -> Result<()> {
        self.write(tx, |writer| with_key(writer.table(), key, |key| work(writer, key)))
    }

    /// The table's name.
    pub fn name(&self) -> &str {
        &self.lineage().name
    }

    /// The table's definition, as last committed.
    pub fn definition(&self) -> Result<TableDef> {
        self.look_up(|table| Ok(table.schema.definition().clone()))
    }

    /// One of the table's indexes. The primary key is the index `primary`.
    ///
    /// While a transaction is changing the table, a name that is wrong may be refused only when the handle is used.
    pub fn index(&self, name: &str) -> Result<IndexHandle> {
        let index = IndexHandle { lineage: self.lineage().clone(), name: (name != "primary").then(|| name.into()) };
        if self.lineage().wanted_whole.load(SeqCst) == 0 {
            self.look_up(|table| index.position_in(table))?;
        }
        Ok(index)
    }

    /// An empty row, for `get_into` to fill.
    pub fn new_row(&self) -> Row {
        Row::empty(self.lineage().newest().as_deref().unwrap_or(Table::nothing()), None)
    }

    /// An empty row, of which `get_into` fills only these columns. Long values in the others are not read.
    pub fn new_row_of(&self, columns: impl IntoIterator<Item = impl ColumnKey>) -> Result<Row> {
        let columns: Vec<_> = columns.into_iter().collect();
        self.look_up(|table| Ok(Row::empty(table, Some(Projection::new(&table.schema, &columns)?))))
    }

    /// The row with this primary key. Below serializable, it never waits for a lock.
    #[inline]
    pub fn get(&self, reader: &impl Reader, key: impl Values) -> Result<Option<Row>> {
        key.with_values(|key| self.find(reader.source(), key, None))
    }

    /// Like [`get`](Self::get), into a row that is reused, so that nothing is allocated. Returns whether there is such
    /// a row.
    #[inline]
    pub fn get_into(&self, reader: &impl Reader, key: impl Values, row: &mut Row) -> Result<bool> {
        key.with_values(|key| self.find_into(reader.source(), key, row))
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
        let (pinned, ref table, _) = reader.source().pin(self.lineage(), |_| Ok(PRIMARY))?;
        let (mut encoded, mut row) = (<[KeyBuf; INTERLEAVED]>::default(), RowBuf::default());
        for (first, keys) in (0..).step_by(INTERLEAVED).zip(keys.chunks(INTERLEAVED)) {
            let encoded = &mut encoded[..keys.len()];
            keys.iter()
                .zip(&mut *encoded)
                .try_for_each(|(key, out)| key.with_values(|key| table.schema.primary_key(key, out)))?;
            table.rows().prefetch(&pinned.system().store, encoded.iter().map(|key| &key[..]));
            for (position, key) in (first..).zip(encoded) {
                let found =
                    pinned.read(table, PRIMARY, |sight, _| read::get(&sight.for_content(), table, key, &mut row))?;
                visit(position, found.then(|| row.borrow(table)))?;
            }
        }
        Ok(())
    }

    /// All rows, in the order of the primary key.
    #[inline]
    pub fn scan(&self, reader: &impl Reader) -> Scan {
        self.primary.scan(reader)
    }

    /// Locks a row, and reads its newest version. Nobody else can then change it before the transaction ends.
    ///
    /// At repeatable read and serializable, a key that has no row has its gap locked, so nobody else can insert it.
    pub fn get_for_update(&self, tx: &Txn, key: impl Values) -> Result<Option<Row>> {
        key.with_values(|key| self.find(Source::Txn(&tx.0), key, Some(LockMode::Exclusive)))
    }

    /// Like [`get_for_update`](Self::get_for_update), but others can lock the row as shared too.
    pub fn get_for_share(&self, tx: &Txn, key: impl Values) -> Result<Option<Row>> {
        key.with_values(|key| self.find(Source::Txn(&tx.0), key, Some(LockMode::Shared)))
    }

    /// Locks the whole table until the transaction ends. Plain reads below serializable never wait for this.
    pub fn lock(&self, tx: &Txn, mode: LockMode) -> Result<()> {
        tx.0.in_session(|session| {
            session.lock_table(&tx.0.db.engine.system, self.lineage(), mode)?;
            session.require(self.lineage()).map(drop)
        })
    }

    #[inline]
    fn write<T>(&self, tx: &Txn, work: impl FnOnce(&mut Writer<'_>) -> Result<T>) -> Result<T> {
        self.call(&tx.0, LockMode::Exclusive, work)
    }

    /// Adds a row. It fails with [`Error::Duplicate`] if its primary key, or its value in a unique index, is taken.
    #[inline]
    pub fn insert(&self, tx: &Txn, row: impl Values) -> Result<()> {
        row.with_values(|row| self.put(tx, row, Expect::Absent))
    }

    /// Like [`insert`](Self::insert), and returns the row's auto-increment value, or its row id. [`Value::Auto`] in the
    /// auto-increment column generates one.
    pub fn insert_auto(&self, tx: &Txn, row: impl Values) -> Result<u64> {
        tx.0.note_adding();
        let refusal = || Error::misuse(format!("the row has no generated key in table {:?}", self.name()));
        row.with_values(|values| self.write(tx, |writer| writer.put(values, Expect::Absent)?.ok_or_else(refusal)))
    }

    /// Replaces the row that has this one's primary key. It fails with [`Error::NoSuchRow`] if there is none.
    #[inline]
    pub fn update(&self, tx: &Txn, row: impl Values) -> Result<()> {
        row.with_values(|row| self.put(tx, row, Expect::Present))
    }

    /// Replaces the row that has this one's primary key, or adds it. A clash in any other index is a duplicate.
    #[inline]
    pub fn upsert(&self, tx: &Txn, row: impl Values) -> Result<()> {
        row.with_values(|row| self.put(tx, row, Expect::Either))
    }

    pub(super) fn put(&self, tx: &Txn, row: &[ValueRef<'_>], expect: Expect) -> Result<()> {
        (expect != Expect::Present).then(|| tx.0.note_adding());
        self.write(tx, |writer| writer.put(row, expect).map(drop))
    }

    /// Changes one column of an existing row, even of its primary key. Long values in the others are not rewritten.
    pub fn set(&self, tx: &Txn, key: impl Values, column: impl ColumnKey, value: impl ToValue) -> Result<()> {
        let value = value.to_value();
        key.with_values(|key| {
            self.write_at(tx, key, &mut |writer, key| writer.set(key, column.position(&writer.table().schema)?, value))
        })
    }

    /// Locks an existing row, lets `change` edit its values, even its primary key, and writes them back. Returns what
    /// `change` returns.
    pub fn modify<T>(&self, tx: &Txn, key: impl Values, change: impl FnOnce(&mut Vec<Value>) -> T) -> Result<T> {
        let (key, mut values) = key.with_values(|key| self.lock_values(tx, key))?;
        let result = tx.0.run_callers(|| change(&mut values));
        self.replace(tx, &key, &values).map(|()| result)
    }

    fn lock_values(&self, tx: &Txn, key: &[ValueRef<'_>]) -> Result<(KeyBuf, Vec<Value>)> {
        let (mut row, mode) = (RowBuf::default(), LockMode::Exclusive);
        self.write(tx, |writer| {
            with_key(writer.table(), key, |key| match writer.get_locked(key, mode, &mut row)? {
                true => Ok((key.into(), row.borrow(writer.table()).values()?)),
                false => Err(writer.table().no_such_row(key)),
            })
        })
    }

    fn replace(&self, tx: &Txn, key: &[u8], values: &[Value]) -> Result<()> {
        values.with_values(|values| self.write(tx, |writer| writer.replace(key, values)))
    }

    /// Deletes the row with this primary key, and returns whether there was one.
    pub fn delete(&self, tx: &Txn, key: impl Values) -> Result<bool> {
        let mut existed = false;
        key.with_values(|key| {
            self.write_at(tx, key, &mut |writer, key| writer.delete(key).map(|found| existed = found))
        })?;
        Ok(existed)
    }

    /// Like [`update`](Self::update), if the row still has `version`. Otherwise it fails with [`Error::RowChanged`].
    pub fn update_if(&self, tx: &Txn, row: impl Values, version: RowVersion) -> Result<()> {
        row.with_values(|values| self.write(tx, |writer| writer.update_if(values, version)))
    }

    /// Deletes a row if it still has `version`. Otherwise it fails with [`Error::RowChanged`].
    pub fn delete_if(&self, tx: &Txn, key: impl Values, version: RowVersion) -> Result<()> {
        key.with_values(|key| {
            self.write_at(tx, key, &mut |writer, key| {
                writer.require_version(key, version).and_then(|()| writer.delete(key).map(drop))
            })
        })
    }

    /// A number that rises whenever a commit that wrote to this table becomes visible to snapshots. It starts again at
    /// each opening of the database.
    pub fn version(&self) -> u64 {
        self.lineage().changes.version()
    }

    /// Sleeps until the [`version`](Self::version) is no longer `seen`, and returns false if `timeout` came first.
    ///
    /// To miss nothing, take the version, then look at the table, and then wait.
    pub fn wait_changed(&self, seen: u64, timeout: Duration) -> Result<bool> {
        self.lineage().changes.wait(seen, timeout, &self.lineage().owner)
    }

    /// [`wait_changed`](Self::wait_changed) as a future, which any executor can await, and which has no timeout.
    pub fn changed(&self, seen: u64) -> impl Future<Output = Result<()>> + Send + use<> {
        let lineage = self.lineage().clone();
        async move { lineage.changes.changed(seen, &lineage.owner).await }
    }
}

/// Runs `work` with the encoded primary key.
#[inline(always)]
fn with_key<T>(table: &Table, key: &[ValueRef<'_>], work: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let mut encoded = KeyBuf::new();
    table.schema.primary_key(key, &mut encoded)?;
    work(&encoded)
}

impl Lookup for TableHandle {
    #[inline(always)]
    fn of_table(&self) -> &Arc<Lineage> {
        self.lineage()
    }

    #[inline]
    fn read_row(&self, sight: &Sight<'_>, table: &Arc<Table>, key: &[ValueRef<'_>], row: &mut RowBuf) -> Result<bool> {
        with_key(table, key, |key| read::get(sight, table, key, row))
    }

    fn lock_row(
        &self,
        writer: &mut Writer<'_>,
        key: &[ValueRef<'_>],
        mode: LockMode,
        row: &mut RowBuf,
    ) -> Result<bool> {
        with_key(writer.table(), key, |key| writer.get_locked(key, mode, row))
    }
}

impl AsRef<IndexHandle> for TableHandle {
    fn as_ref(&self) -> &IndexHandle {
        &self.primary
    }
}

impl fmt::Debug for TableHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TableHandle").field(&self.name()).finish()
    }
}
