//! Finding one row by a key.

use std::cell::Cell;

use super::binding::{Binding, handle_of};
use super::field::Unfit;
use super::key::Key;
use super::row::TypedRef;
use super::table::{KEY, KeyOf, Projection, unsearchable};
use crate::base::codec::KeyBuf;
use crate::base::error::Result;
use crate::base::sync::Arc;
use crate::db::index::lock_first;
use crate::db::reader::Source;
use crate::db::table::INTERLEAVED;
use crate::schema::value::{ValueRef, Values};
use crate::table::open_table::{PRIMARY, Table as StoredTable};
use crate::table::read;
use crate::table::row::{Projection as Columns, RowBuf};
use crate::table::scan::{Walk, entries_with};
use crate::table::write::Writer;
use crate::txn::lock::LockMode;
use crate::txn::versions::Sight;

/// The most memory that a thread keeps for its next lookup.
const KEPT_BYTES: usize = 1 << 20;

thread_local! {
    static BUFFER: Cell<Option<Box<RowBuf>>> = const { Cell::new(None) };
}

/// Lends the thread's buffer, set to fetch `columns`.
#[inline(always)]
pub(super) fn with_buffer<T>(columns: Option<&Columns>, work: impl FnOnce(&mut RowBuf) -> T) -> T {
    let mut row = BUFFER.try_with(Cell::take).ok().flatten().unwrap_or_default();
    // A clone would write to a count that every thread shares.
    let identity = |columns: &Columns| columns.columns().as_ptr();
    if row.extras.projection.as_ref().map(identity) != columns.map(identity) {
        row.extras.projection = columns.cloned();
    }
    let result = work(&mut row);
    if row.long_capacity() <= KEPT_BYTES {
        let _ = BUFFER.try_with(|spare| spare.set(Some(row)));
    }
    result
}

/// One read of a row.
#[derive(Clone, Copy)]
pub(super) struct Lookup<'a> {
    source: Source<'a>,
    index: usize,
    lock: Option<LockMode>,
    needs_version: bool,
}

impl<'a> Lookup<'a> {
    #[inline(always)]
    pub fn new(source: Source<'a>) -> Lookup<'a> {
        Lookup { source, index: KEY, lock: source.locking().map(|_| LockMode::Shared), needs_version: false }
    }

    #[inline(always)]
    pub fn in_index(self, index: usize) -> Lookup<'a> {
        Lookup { index, ..self }
    }

    #[inline(always)]
    pub fn locking(self, mode: LockMode) -> Lookup<'a> {
        Lookup { lock: Some(mode), ..self }
    }

    #[inline(always)]
    pub fn with_version(self) -> Lookup<'a> {
        Lookup { needs_version: true, ..self }
    }

    #[inline(always)]
    pub fn get<R: Projection>(self, key: Result<impl Values, Unfit>) -> Result<Option<R>> {
        self.find::<R, _>(key, R::read_row)
    }

    #[inline(always)]
    pub fn get_into<R: Projection>(self, key: Result<impl Values, Unfit>, into: &mut R) -> Result<bool> {
        self.find::<R, _>(key, |row| into.reread_row(row)).map(|found| found.is_some())
    }

    /// Plain reads share one view, and overlap their cache misses.
    pub fn get_many<R: Projection>(self, keys: &[impl Key<KeyOf<R>>]) -> Result<Vec<Option<R>>> {
        if self.lock.is_some() {
            return keys.iter().map(|key| self.get(key.key_values())).collect();
        }
        let keys = keys.iter().map(Key::key_values).collect::<Result<Vec<_>, _>>();
        let keys = keys.map_err(|unfit| unsearchable::<R::Table>(KEY, unfit))?;
        handle_of::<R::Table>(self.source.db()).read(self.source, |sight, table| {
            let (index, mut rows) = (Binding::of::<R>(table)?.route(KEY)?.index, Vec::with_capacity(keys.len()));
            for keys in keys.chunks(INTERLEAVED) {
                prefetch(sight, table, index, keys)?;
                for key in keys {
                    let fill = |index, row: &mut _| key.with_values(|key| read_plainly(sight, table, index, key, row));
                    rows.push(self.decode::<R, R>(table, fill, R::read_row)?);
                }
            }
            Ok(rows)
        })
    }

    /// Lends the first row with `key` to `decode`.
    #[inline(always)]
    pub fn find<R: Projection, V>(
        self,
        key: Result<impl Values, Unfit>,
        decode: impl FnOnce(&TypedRef<'_, R::Table>) -> Result<V>,
    ) -> Result<Option<V>> {
        let key = key.map_err(|unfit| unsearchable::<R::Table>(self.index, unfit))?;
        let handle = handle_of::<R::Table>(self.source.db());
        match (self.source, self.lock) {
            (Source::Txn(txn), Some(mode)) => handle.call(txn, mode, |writer| {
                let table = writer.table();
                let fill = |index, row: &mut _| key.with_values(|key| lock(writer, index, key, mode, row));
                self.decode::<R, V>(table, fill, decode)
            }),
            _ => handle.read(self.source, |sight, table| {
                let fill = |index, row: &mut _| key.with_values(|key| read_plainly(sight, table, index, key, row));
                self.decode::<R, V>(table, fill, decode)
            }),
        }
    }

    /// `fill` reads from a stored index, and returns whether it found a row.
    #[inline(always)]
    fn decode<R: Projection, V>(
        self,
        table: &Arc<StoredTable>,
        fill: impl FnOnce(usize, &mut RowBuf) -> Result<bool>,
        decode: impl FnOnce(&TypedRef<'_, R::Table>) -> Result<V>,
    ) -> Result<Option<V>> {
        let binding = Binding::of::<R>(table)?;
        let index = binding.route(self.index)?.index;
        // A row that is put together from an index has no version.
        let columns = binding.columns.as_ref().filter(|_| index == PRIMARY || !self.needs_version);
        with_buffer(columns, |row| {
            fill(index, row)?.then(|| decode(&TypedRef::new(row.borrow(table), binding))).transpose()
        })
    }
}

fn prefetch(sight: &Sight<'_>, table: &StoredTable, index: usize, keys: &[impl Values]) -> Result<()> {
    let mut encoded = <[KeyBuf; INTERLEAVED]>::default();
    for (key, out) in keys.iter().zip(&mut encoded) {
        key.with_values(|key| table.schema.search_key(index, 0, key, out))?;
    }
    table.trees[index].prefetch(&sight.system.store, encoded[..keys.len()].iter().map(|key| &key[..]));
    Ok(())
}

#[inline(always)]
fn read_plainly(
    sight: &Sight<'_>,
    table: &Arc<StoredTable>,
    index: usize,
    key: &[ValueRef<'_>],
    row: &mut RowBuf,
) -> Result<bool> {
    if index != PRIMARY {
        table.check_born(index, sight)?;
        return Walk::first(sight, table, index, entries_with(table, index, key)?, row);
    }
    let mut encoded = KeyBuf::new();
    table.schema.primary_key(key, &mut encoded)?;
    read::get(sight, table, &encoded, row)
}

fn lock(writer: &mut Writer<'_>, index: usize, key: &[ValueRef<'_>], mode: LockMode, row: &mut RowBuf) -> Result<bool> {
    if index != PRIMARY {
        return lock_first(writer, index, key, mode, row).map(|entry| entry.is_some());
    }
    let mut encoded = KeyBuf::new();
    writer.table().schema.primary_key(key, &mut encoded)?;
    writer.get_locked(&encoded, mode, row)
}
