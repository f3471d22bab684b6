//! The rows of an online build, copied to a new tree.
//!
//! A row keeps its stamp and its body, but for the pages of its long values, and so keeps its version. Whoever may read
//! the copy sees that stamp's writer, so nobody follows it into undo records that are about the old tree.

use super::source::Source;
use crate::base::error::Result;
use crate::base::ids::{PageNo, TreeId};
use crate::base::progress::Task;
use crate::base::sync::Arc;
use crate::schema::row::LongRef;
use crate::storage::blob::{Blobs, add_blob};
use crate::storage::btree::Tree;
use crate::storage::space::{LoggedPages, PageSink};
use crate::storage::store::Store;
use crate::table::open_table::{PRIMARY, Table};
use crate::table::row::{RowBuf, RowRef};
use crate::table::session::Session;
use crate::txn::stamp::Stamp;
use crate::txn::versions::Found;
use crate::txn::view::View;

pub(super) struct RowCopy<'a> {
    /// It serves only to read the copies.
    table: Arc<Table>,
    /// For the long values of rows that change.
    pages: LoggedPages<'a>,
    row: RowBuf,
    cell: Vec<u8>,
}

impl<'a> RowCopy<'a> {
    pub fn start(source: &mut Source<'a>, session: &mut Session, view: &View) -> Result<RowCopy<'a>> {
        let (store, row, mut cell) = (source.store(), source.buffer_for(&[])?, Vec::new());
        let mut new = source.start_tree(PRIMARY)?;
        let builder = &mut new.builder;
        source.scan(Task::Copy, view, &row, |key, row| {
            copy(store, row, (&mut *builder.pages, builder.tree), &mut cell)?;
            builder.push(key, &cell)
        })?;
        source.brake.release();
        let table = Table::over(store, &source.table.lineage()?, &source.table.schema, &new.finish(session)?);
        let pages = LoggedPages::new(store, table.rows().space.clone(), table.rows().id);
        Ok(RowCopy { table, pages, row, cell })
    }

    pub fn tree(&self) -> &Arc<Tree> {
        &self.table.trees[PRIMARY]
    }

    /// Gives the copy one row as `view` has it.
    pub fn follow(&mut self, source: &Source<'_>, view: &View, key: &[u8]) -> Result<()> {
        let (store, tree) = (source.store(), self.table.rows());
        if let Some(leaf) = tree.get(store, key, &mut self.row.cell)? {
            let found = Found { stamp: stamp_of(self.row.borrow(&self.table), leaf)?, leaf };
            let mut firsts = self.row.long_values(store, &self.table, found)?.into_iter();
            firsts.try_for_each(|first| Blobs { store, tree }.free(first))?;
        }
        let Some(row) = source.get(view, key, &mut self.row)? else { return tree.remove(store, key) };
        copy(store, row, (&mut self.pages, tree.id), &mut self.cell)?;
        self.pages.finish()?;
        tree.put(store, key, &self.cell)
    }
}

fn stamp_of(row: RowRef<'_>, leaf: PageNo) -> Result<Stamp> {
    Stamp::of(row.cell).map_err(|damage| row.table.corrupt(leaf, damage))
}

/// Gives `owner` copies of a row's long values, and replaces `cell` with what its leaf is to hold.
fn copy(store: &Store, row: RowRef<'_>, (pages, owner): (&mut dyn PageSink, TreeId), cell: &mut Vec<u8>) -> Result<()> {
    row.relink(cell, |first| Blobs { store, tree: row.table.rows() }.copy(first, pages, owner))?;
    if stamp_of(row, PageNo(row.extras.leaf))?.spilled {
        let body = &cell[Stamp::ROW_LEN..];
        let reference = LongRef { page: add_blob(pages, owner, body)?, len: body.len() as u32 };
        cell.splice(Stamp::ROW_LEN.., reference.to_bytes());
    }
    Ok(())
}
