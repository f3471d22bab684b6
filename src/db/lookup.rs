//! What reading one row through a table's handle and through an index's have in common.

use super::reader::Source;
use crate::base::error::Result;
use crate::base::sync::Arc;
use crate::schema::value::ValueRef;
use crate::table::open_table::Table;
use crate::table::open_table::lineage::Lineage;
use crate::table::row::{Row, RowBuf, Target};
use crate::table::write::Writer;
use crate::txn::lock::LockMode;
use crate::txn::versions::Sight;

/// Its methods are not generic over the key, so that a program does not compile them again for each type of one.
pub(super) trait Lookup {
    fn of_table(&self) -> &Arc<Lineage>;

    /// Reads the row that `sight` shows, and returns whether there is one.
    fn read_row(&self, sight: &Sight<'_>, table: &Arc<Table>, key: &[ValueRef<'_>], row: &mut RowBuf) -> Result<bool>;

    /// Locks the row, reads its newest version, and returns whether there is one.
    fn lock_row(&self, writer: &mut Writer<'_>, key: &[ValueRef<'_>], mode: LockMode, row: &mut RowBuf)
    -> Result<bool>;

    fn find(&self, source: Source<'_>, key: &[ValueRef<'_>], lock: Option<LockMode>) -> Result<Option<Row>> {
        let mut row = None;
        self.fetch(source, key, lock, &mut row).map(|_| row)
    }

    fn find_into(&self, source: Source<'_>, key: &[ValueRef<'_>], row: &mut Row) -> Result<bool> {
        row.filled = false;
        self.fetch(source, key, None, row)
    }

    #[inline(always)]
    fn fetch(
        &self,
        source: Source<'_>,
        key: &[ValueRef<'_>],
        lock: Option<LockMode>,
        row: &mut impl Target,
    ) -> Result<bool> {
        match source.locks(lock) {
            Some((txn, mode)) => txn.call(self.of_table(), mode, |writer| {
                row.fill(writer.table(), |buf| self.lock_row(writer, key, mode, buf))
            }),
            None => source
                .read(self.of_table(), |sight, table| row.fill(table, |buf| self.read_row(sight, table, key, buf))),
        }
    }
}
