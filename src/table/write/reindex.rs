//! What follows the write of a row: its secondary entries, its long values and its children.

use std::mem;

use super::Writer;
use super::entry::{Change, Expect, Outcome};
use super::rows::NewRow;
use crate::base::codec::{KeyBuf, Malformed};
use crate::base::error::Result;
use crate::base::ids::{PageNo, TrxId};
use crate::schema::catalog::TableSchema;
use crate::schema::row::{Field, LongRef};
use crate::table::open_table::PRIMARY;
use crate::table::row::RowRef;
use crate::txn::versions::Found;

/// A row that has just been written.
#[derive(Clone, Copy)]
pub(super) struct Written<'a> {
    pub row: NewRow<'a>,
    /// Who wrote what was under its key before, deleted or not.
    pub after: Option<TrxId>,
}

impl Writer<'_> {
    /// Lends the row in the `replaced` buffer, with the long values of its keys. Returns where a spilled body was.
    pub(super) fn with_replaced_row(
        &mut self,
        found: Found,
        work: impl FnOnce(&mut Self, RowRef<'_>) -> Result<()>,
    ) -> Result<Option<PageNo>> {
        let (table, mut row) = (self.table, self.buffers.old_rows.pop().unwrap_or_default());
        mem::swap(&mut row.cell, &mut self.buffers.replaced);
        let is_keyed = |column| table.schema.indexes().iter().any(|index| index.columns().contains(&column));
        let spill = row.fetch_if_needed(&self.system.store, table, found, &is_keyed)?;
        work(self, row.borrow(table))?;
        self.buffers.old_rows.push(row);
        Ok(spill)
    }

    /// Brings the secondary indexes, the long values and the children into line with a row that has just been written.
    pub(super) fn follow_up(&mut self, old: Option<(&[u8], Found)>, new: Option<Written<'_>>) -> Result<()> {
        self.session.note_written(self.table);
        let Some((key, old)) = old else { return self.reindex(None, new) };
        let (writer, row) = (old.stamp.writer, new.map(|new| new.row));
        let spill = self.with_replaced_row(old, |this, old| {
            this.reindex(Some((key, old, writer)), new)?;
            this.retire_long_values(old, row)?;
            this.follow_children(old, row)
        })?;
        spill.map_or(Ok(()), |page| self.session.trx.retire_blob(self.system, self.table.rows(), page))
    }

    fn reindex(&mut self, old: Option<(&[u8], RowRef<'_>, TrxId)>, new: Option<Written<'_>>) -> Result<()> {
        let (new, add) =
            (new.map(|new| new.row), Change::Entry { deleted: false, after: new.and_then(|new| new.after) });
        let (table, mut old_key, mut new_key) = (self.table, KeyBuf::new(), KeyBuf::new());
        for index in PRIMARY + 1..table.trees.len() {
            let columns = table.schema.indexes()[index].columns();
            if old.zip(new).is_some_and(|((primary, old, _), new)| primary == new.key && new.keeps(old, columns)) {
                continue;
            }
            let unique_len =
                new.map(|new| table.schema.row_key(index, new.keyed, new.key, &mut new_key)).transpose()?;
            let expect_written = |outcome: Outcome| match outcome.written {
                true => Ok(()),
                false => {
                    Err(table.corrupt_index(index, outcome.leaf, Malformed("the index does not agree with its table")))
                }
            };
            if let Some((primary, old, writer)) = old {
                old.key_in(index, primary, &mut old_key)?;
                let delete = Change::Entry { deleted: true, after: Some(writer) };
                expect_written(self.write(index, &old_key, delete, Expect::Present)?)?;
            }
            match unique_len {
                Some(Some(len)) => expect_written(self.add_unique(index, &new_key, len, add)?)?,
                Some(None) => expect_written(self.write(index, &new_key, add, Expect::Absent)?)?,
                None => {}
            }
        }
        Ok(())
    }

    fn retire_long_values(&mut self, old: RowRef<'_>, new: Option<NewRow<'_>>) -> Result<()> {
        if !TableSchema::has_long(old.body()) {
            return Ok(());
        }
        let is_kept = |&long: &LongRef| new.is_some_and(|new| new.stored.contains(&Field::Long(long)));
        let mut retired = old.long_refs()?.filter(|long| !is_kept(long));
        retired.try_for_each(|long| self.session.trx.retire_blob(self.system, self.table.rows(), long.page))
    }
}
