//! Finding one row by a key.

use std::cell::Cell;

use super::binding::{Access, Binding};
use super::field::Unfit;
use super::key::Key;
use super::row::TypedRef;
use super::table::{KEY, KeyOf, Projection, Table};
use crate::base::codec::KeyBuf;
use crate::base::error::Result;
use crate::base::sync::Arc;
use crate::db::index::lock_first;
use crate::db::reader::Source;
use crate::db::table::INTERLEAVED;
use crate::schema::value::{ValueRef, Values};
use crate::table::open_table::{PRIMARY, Table as StoredTable};
use crate::table::read;
use crate::table::row::{Projection as Columns, RowBuf, RowRef};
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

/// Hears of each row that is found.
type Visit<'a> = &'a mut dyn FnMut(RowRef<'_>, &Binding) -> Result<()>;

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

    #[inline]
    pub fn get<R: Projection>(self, key: Result<impl Values, Unfit>) -> Result<Option<R>> {
        self.find::<R, _>(key, R::read_row)
    }

    #[inline]
    pub fn get_into<R: Projection>(self, key: Result<impl Values, Unfit>, into: &mut R) -> Result<bool> {
        self.find::<R, _>(key, |row| into.reread_row(row)).map(|found| found.is_some())
    }

    /// Lends the first row with `key` to `decode`.
    #[inline]
    pub fn find<R: Projection, V>(
        self,
        key: Result<impl Values, Unfit>,
        mut decode: impl FnMut(&TypedRef<'_, R::Table>) -> Result<V>,
    ) -> Result<Option<V>> {
        let (key, mut found) = (key.map_err(|unfit| R::Table::SHAPE.unsearchable(self.index, unfit))?, None);
        let visit: Visit<'_> = &mut |row, binding| decode(&TypedRef::new(row, binding)).map(|row| found = Some(row));
        key.with_values(|key| self.run(Access::of::<R>(self.source.db()), key, visit))?;
        Ok(found)
    }

    /// Plain reads share one view, and overlap their cache misses.
    pub fn get_many<R: Projection>(self, keys: &[impl Key<KeyOf<R>>]) -> Result<Vec<Option<R>>> {
        if self.lock.is_some() {
            return keys.iter().map(|key| self.get(key.key_values())).collect();
        }
        let keys = keys.iter().map(Key::key_values).collect::<Result<Vec<_>, _>>();
        let keys = keys.map_err(|unfit| R::Table::SHAPE.unsearchable(KEY, unfit))?;
        Access::of::<R>(self.source.db()).handle.read(self.source, |sight, table| {
            let (binding, mut rows) = (Binding::of::<R>(table)?, Vec::with_capacity(keys.len()));
            for keys in keys.chunks(INTERLEAVED) {
                prefetch(sight, table, binding.route(KEY)?.index, keys)?;
                for key in keys {
                    let mut found = None;
                    let visit: Visit<'_> =
                        &mut |row, binding| TypedRef::new(row, binding).to_row().map(|row| found = Some(row));
                    key.with_values(|key| self.read(sight, table, binding, key, visit))?;
                    rows.push(found);
                }
            }
            Ok(rows)
        })
    }

    fn run(&self, Access { handle, bind }: Access<'_>, key: &[ValueRef<'_>], visit: Visit<'_>) -> Result<()> {
        match (self.source, self.lock) {
            (Source::Txn(txn), Some(mode)) => handle.call(txn, mode, |writer| {
                let table = writer.table();
                self.lend(table, bind(table)?, visit, |index, row| lock(writer, index, key, mode, row))
            }),
            _ => handle.read(
                self.source,
                #[inline(always)]
                |sight, table| self.read(sight, table, bind(table)?, key, visit),
            ),
        }
    }

    #[inline(always)]
    fn read(
        &self,
        sight: &Sight<'_>,
        table: &Arc<StoredTable>,
        binding: &Binding,
        key: &[ValueRef<'_>],
        visit: Visit<'_>,
    ) -> Result<()> {
        self.lend(table, binding, visit, |index, row| read_plainly(sight, table, index, key, row))
    }

    /// `fill` reads from a stored index, and returns whether it found a row.
    #[inline(always)]
    fn lend(
        &self,
        table: &Arc<StoredTable>,
        binding: &Binding,
        visit: Visit<'_>,
        fill: impl FnOnce(usize, &mut RowBuf) -> Result<bool>,
    ) -> Result<()> {
        let index = binding.route(self.index)?.index;
        // A row that is put together from an index has no version.
        let columns = binding.columns.as_ref().filter(|_| index == PRIMARY || !self.needs_version);
        with_buffer(columns, |row| if fill(index, row)? { visit(row.borrow(table), binding) } else { Ok(()) })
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
