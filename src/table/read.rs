//! Plain reads of single rows.

use super::open_table::Table;
use super::row::RowBuf;
use crate::base::codec::KeyBuf;
use crate::base::error::Result;
use crate::base::ids::PageNo;
use crate::base::sync::Arc;
use crate::txn::stamp::Stamp;
use crate::txn::versions::Sight;

/// Reads the row with a primary key into `row`, and returns whether there is one.
#[inline]
pub(crate) fn get(sight: &Sight<'_>, table: &Table, key: &[u8], row: &mut RowBuf) -> Result<bool> {
    match sight.read(table.rows(), key, &mut row.cell)? {
        Some(found) => row.complete(&sight.system.store, table, found).map(|()| true),
        None => Ok(false),
    }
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

    /// Whether the version of its row that is seen has this entry. An entry keeps no older versions, so unless its
    /// last writer is seen, the row must be asked. `row` is scratch space.
    #[inline]
    pub fn is_seen(&self, sight: &Sight<'_>, table: &Arc<Table>, row: &mut RowBuf) -> Result<bool> {
        if sight.sees(self.stamp.writer) { Ok(!self.stamp.deleted) } else { self.matches_row(sight, table, row) }
    }

    #[cold]
    fn matches_row(&self, sight: &Sight<'_>, table: &Arc<Table>, row: &mut RowBuf) -> Result<bool> {
        let (primary, mut key) = (self.primary_key(table)?, KeyBuf::new());
        let Some(found) = sight.read(table.rows(), primary, &mut row.cell)? else { return Ok(false) };
        let columns = table.schema.indexes()[self.index].columns();
        row.fetch(&sight.system.store, table, found, &|column| columns.contains(&column))?;
        row.borrow(table).key_in(self.index, primary, &mut key)?;
        Ok(*key == *self.key)
    }
}
