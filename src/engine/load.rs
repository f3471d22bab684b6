//! Bulk load: new trees for an empty table, which replace its old ones.
//!
//! Rows go straight to their pages for as long as their keys ascend. Everything else goes through one sorter, each key
//! after the number of its index, so that one budget serves all the indexes.

use super::build::{BuildOptions, Home, NewTree};
use super::ddl::Ddl;
use super::state::Engine;
use crate::base::codec::KeyBuf;
use crate::base::error::{Error, Result};
use crate::base::progress::{Meter, OnProgress, Task};
use crate::base::sync::Arc;
use crate::schema::row::Fields;
use crate::schema::value::ValueRef;
use crate::table::new_row;
use crate::table::open_table::draft::Draft;
use crate::table::open_table::lineage::Lineage;
use crate::table::open_table::{Birth, PRIMARY, Table};
use crate::table::scan::{Walk, Want};
use crate::table::sort::Sorter;
use crate::txn::stamp::{Stamp, UndoPtr};
use crate::txn::versions::Sight;

/// It needs no hold on its transaction between its start and its end, so its rows can come from that one's scans.
pub(crate) struct Load<'a> {
    engine: &'a Engine,
    /// The version that is to be replaced. A rollback may take its trees away at any moment.
    old: Arc<Table>,
    /// So rows are made by a copy of it.
    table: Arc<Table>,
    options: BuildOptions,
    rows: NewTree<'a>,
    is_sorted: bool,
    entries: Entries<'a>,
    cell: Vec<u8>,
    /// The stamp of a row whose body is in its cell, and of one whose body is not.
    stamps: [Vec<u8>; 2],
}

struct Entries<'a> {
    sorter: Sorter<'a>,
    key: Vec<u8>,
}

impl Entries<'_> {
    #[inline]
    fn push(&mut self, index: usize, key: &[u8], value: &[u8]) -> Result<()> {
        self.key.clear();
        self.key.push(index as u8);
        self.key.extend_from_slice(key);
        self.sorter.push(&self.key, value)
    }
}

impl Ddl<'_> {
    /// Locks a table whole and returns it, if it is empty.
    pub fn seize_if_empty(&mut self, lineage: &Arc<Lineage>) -> Result<Option<Arc<Table>>> {
        lineage.check_owner(&self.engine.system.store)?;
        let unlocked = self.session.latest(&self.engine.system, lineage).ok_or_else(|| lineage.gone())?;
        if !self.is_empty(&unlocked)? {
            return Ok(None);
        }
        let (_, table) = self.claim(&lineage.name)?;
        self.seize(lineage)?;
        Ok(self.is_empty(&table)?.then_some(table))
    }

    fn is_empty(&self, table: &Arc<Table>) -> Result<bool> {
        let has_row = |sight: &Sight<'_>| Walk::new(PRIMARY).advance(sight, table, Want::Count);
        // A row that has gone since the transaction's view is a write conflict for whoever puts it back.
        let had_row = |sight: &Sight<'_>| {
            self.session.trx.held_view().map_or(Ok(false), |view| has_row(&Sight { view, ..*sight }))
        };
        self.read_latest(|sight| Ok(!has_row(sight)? && !had_row(sight)?))
    }

    /// Checks the deferred foreign keys from and to the tables that the transaction has loaded.
    pub(super) fn check_loaded(&mut self) -> Result<()> {
        let Some(edits) = &self.session.edits else { return Ok(()) };
        let tables = edits.outcome().filter_map(|(_, table)| table.cloned());
        let loaded: Vec<_> = tables.filter(|table| edits.unchecked.contains(&table.rows().id)).collect();
        loaded.iter().try_for_each(|table| {
            self.check_keys(table, true, &OnProgress::default())?;
            // Parents that it deleted before the load went with the old trees, so the undo log does not lead to them.
            let mut links = table.children.iter().filter(|link| link.key.def.is_deferred());
            match self.session.has_deferred_checks {
                true => links.try_for_each(|link| self.check_children(table, &link.key)),
                false => Ok(()),
            }
        })
    }

    fn check_keys(&mut self, table: &Arc<Table>, deferred: bool, progress: &OnProgress) -> Result<()> {
        let mut links = table.parents.iter().filter(|link| link.key.def.is_deferred() == deferred);
        links.try_for_each(|link| self.check_parents(table, link, progress))
    }
}

impl<'a> Load<'a> {
    /// `old` is from [`Ddl::seize_if_empty`].
    pub fn start(engine: &'a Engine, old: Arc<Table>, options: BuildOptions) -> Result<Load<'a>> {
        let table = Arc::new(old.detached(&engine.system.store)?);
        let (store, rows) = (&engine.system.store, engine.start_tree(&Home::of(&table), PRIMARY, &options)?);
        let entries = Entries { sorter: Sorter::new(store, options.sort_bytes(store)), key: Vec::new() };
        // In place of a sequence number, so that these rows' versions differ from those of the table's earlier loads.
        let load_number = table.rows().id.0;
        let stamps = [false, true].map(|spilled| {
            let mut stamp = Vec::new();
            Stamp { spilled, ..Stamp::BUILT }.encode(Some((UndoPtr::NONE, load_number)), &mut stamp);
            stamp
        });
        Ok(Load { engine, old, table, options, rows, is_sorted: true, entries, cell: Vec::new(), stamps })
    }

    /// After an error the load cannot go on.
    pub fn push(&mut self, values: &[ValueRef<'_>]) -> Result<()> {
        let Load { engine, table, rows: NewTree { builder, .. }, is_sorted, entries, cell, stamps, .. } = self;
        let (mut fields, mut primary, mut key) = (Fields::new(), KeyBuf::new(), KeyBuf::new());
        new_row::admit(&engine.system.store, table, values, true, &mut fields)?;
        table.schema.row_key(PRIMARY, &fields, &[], &mut primary)?;
        cell.clone_from(&stamps[0]);
        if new_row::encode(table, &primary, &fields, cell, |bytes| builder.add_blob(bytes))? {
            cell[..Stamp::ROW_LEN].copy_from_slice(&stamps[1]);
        }
        if *is_sorted && builder.last_key().is_some_and(|last| *last >= *primary) {
            builder.drain(|key, cell| entries.push(PRIMARY, key, cell))?;
            *is_sorted = false;
        }
        if *is_sorted { builder.push(&primary, cell) } else { entries.push(PRIMARY, &primary, cell) }?;
        for index in PRIMARY + 1..table.trees.len() {
            table.schema.row_key(index, &fields, &primary, &mut key)?;
            entries.push(index, &key, &[])?;
        }
        Ok(())
    }

    pub fn finish(self, ddl: &mut Ddl<'_>) -> Result<()> {
        let (old, copy, progress) = (self.old.clone(), self.table.clone(), self.options.progress.clone());
        if !Arc::ptr_eq(&*ddl.session.require(&*old.lineage()?)?, &old) || !ddl.is_empty(&old)? {
            return Err(Error::misuse(format!("this transaction changed table {:?} during its load", old.name())));
        }
        let mut meter = progress.start(Task::Write, old.schema.name(), Some(self.entries.sorter.count()))?;
        let draft = self.write_trees(ddl, &mut meter)?;
        meter.finish()?;
        let new = ddl.replace_rows(&copy, draft)?;
        ddl.session.edits.get_or_insert_default().unchecked.push(new.rows().id);
        ddl.check_keys(&new, false, &progress)
    }

    fn write_trees(self, ddl: &mut Ddl<'_>, meter: &mut Meter) -> Result<Draft> {
        let Load { engine, old: table, options, rows, entries, .. } = self;
        let (mut draft, mut sorted) = (table.draft(table.schema.emptied()), entries.sorter.finish()?);
        let (mut rows, mut next) = (Some(rows), sorted.next()?);
        for index in PRIMARY..table.trees.len() {
            let mut tree = rows.take().map_or_else(|| engine.start_tree(&Home::of(&table), index, &options), Ok)?;
            while let Some(([number, key @ ..], cell)) = next
                && usize::from(*number) == index
            {
                let repeated = match index {
                    PRIMARY if tree.builder.last_key() == Some(key) => Some(key),
                    PRIMARY => tree.builder.push(key, cell).map(|()| None)?,
                    _ => tree.push_entry(&table, index, key)?,
                };
                repeated.map_or_else(|| meter.tick(), |value| Err(table.duplicate(index, value)))?;
                next = sorted.next()?;
            }
            draft.set_tree(index, tree.finish(ddl.session)?, Birth::by(ddl.session.trx.id()));
        }
        Ok(draft)
    }
}
