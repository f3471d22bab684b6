//! Plain reads of single rows.

use super::open_table::Table;
use super::row::RowBuf;
use crate::base::codec::KeyBuf;
use crate::base::error::Result;
use crate::base::ids::PageNo;
use crate::base::sync::Arc;
use crate::storage::buffer::Shared;
use crate::storage::page::CellBuf;
use crate::txn::stamp::Stamp;
use crate::txn::versions::{Found, Sight};

/// Reads the row with a primary key into `row`, and returns whether there is one.
#[inline]
pub(crate) fn get(sight: &Sight<'_>, table: &Table, key: &[u8], row: &mut RowBuf) -> Result<bool> {
    get_with(sight, table, key, row, |row, found| row.complete(&sight.system.store, table, found))
}

/// `complete` fetches what the row keeps outside its leaf.
#[inline(always)]
fn get_with(
    sight: &Sight<'_>,
    table: &Table,
    key: &[u8],
    row: &mut RowBuf,
    complete: impl Fn(&mut RowBuf, Found) -> Result<()>,
) -> Result<bool> {
    loop {
        let Some(found) = sight.read(table.rows(), key, &mut row.cell)? else { return Ok(false) };
        if !sight.is_dirty() || RowBuf::is_whole(found.stamp, &row.cell) {
            return complete(row, found).map(|()| true);
        }
        if complete_latched(sight, table, key, row, &|row| complete(row, found))? {
            return Ok(true);
        }
    }
}

/// No view protects the long values of a dirty read. But neither rollback nor purge frees them before their row has
/// changed, so its leaf's latch does. Returns false if the row has changed already.
#[cold]
fn complete_latched(
    sight: &Sight<'_>,
    table: &Table,
    key: &[u8],
    row: &mut RowBuf,
    complete: &dyn Fn(&mut RowBuf) -> Result<()>,
) -> Result<bool> {
    let (store, mut newest) = (&sight.system.store, CellBuf::default());
    let _permit = store.permit();
    let leaf = table.rows().leaf::<Shared<'_>>(store, key)?;
    let is_own = |newest: &[u8]| Stamp::of(newest).is_ok_and(|stamp| Some(stamp.writer) == sight.own);
    let is_safe = leaf.value(&mut newest) && (*newest == *row.cell || is_own(&newest));
    if is_safe { complete(row).map(|()| true) } else { Ok(false) }
}

/// An entry of a secondary index.
pub(crate) struct Entry<'a> {
    pub index: usize,
    pub key: &'a [u8],
    pub stamp: Stamp,
    pub leaf: PageNo,
}

impl<'a> Entry<'a> {
    #[inline]
    pub fn primary_key(&self, table: &Table) -> Result<&'a [u8]> {
        table
            .schema
            .primary_of(self.index, self.key)
            .map_err(|damage| table.corrupt_index(self.index, self.leaf, damage))
    }

    /// Whether its stamp alone says if it is seen. An entry keeps no older versions, and a dirty read can meet one whose
    /// row is half written.
    #[inline]
    pub fn is_decisive(&self, sight: &Sight<'_>) -> bool {
        sight.sees(self.stamp.writer) && !sight.is_dirty()
    }

    /// Whether the version of its row that is seen has this entry. `row` is scratch space.
    #[inline]
    pub fn is_seen(&self, sight: &Sight<'_>, table: &Arc<Table>, row: &mut RowBuf) -> Result<bool> {
        if self.is_decisive(sight) { Ok(!self.stamp.deleted) } else { self.matches_row(sight, table, row) }
    }

    /// Reads the row that [`is_seen`](Self::is_seen) has just found to have this entry, and left in `row`. Under a dirty
    /// read it can change between any two looks, so it is checked again until one version has served for both.
    #[cold]
    pub fn read_dirty(&self, sight: &Sight<'_>, table: &Arc<Table>, row: &mut RowBuf) -> Result<bool> {
        loop {
            let checked = Stamp::split(&row.cell).0.to_owned();
            let found = get(&sight.for_content(), table, self.primary_key(table)?, row)?;
            let is_own = Stamp::of(&row.cell).is_ok_and(|stamp| Some(stamp.writer) == sight.own);
            if !found || is_own || Stamp::split(&row.cell).0 == checked {
                return Ok(found);
            }
            if !self.matches_row(sight, table, row)? {
                return Ok(false);
            }
        }
    }

    #[cold]
    fn matches_row(&self, sight: &Sight<'_>, table: &Arc<Table>, row: &mut RowBuf) -> Result<bool> {
        let (primary, columns, mut key) =
            (self.primary_key(table)?, table.schema.indexes()[self.index].columns(), KeyBuf::new());
        let fetch = |row: &mut RowBuf, found| {
            row.fetch_if_needed(&sight.system.store, table, found, &|column| columns.contains(&column)).map(drop)
        };
        if !get_with(sight, table, primary, row, fetch)? {
            return Ok(false);
        }
        row.borrow(table).key_in(self.index, primary, &mut key)?;
        Ok(*key == *self.key)
    }
}
