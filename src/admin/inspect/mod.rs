//! Verifying a whole database.

mod indexes;
mod pages;

use crate::base::error::Result;
use crate::base::progress::{OnProgress, Task};
use crate::db::database::Db;
use crate::storage::btree::KeyRange;
use crate::storage::buffer::InPassing;
use crate::table::open_table::PRIMARY;
use crate::table::references;

/// What [`Db::check`] went through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CheckReport {
    /// Tables.
    pub tables: u64,
    /// Committed rows.
    pub rows: u64,
    /// Entries of secondary indexes for those rows.
    pub index_entries: u64,
    /// Rows and index entries that are deleted, and await purge.
    pub deleted_entries: u64,
    /// Pages in use, the engine's own among them.
    pub pages: u64,
}

impl Db {
    /// Verifies the database: the checksum of every page in use as the disk has it, the order of every tree, that each
    /// page has exactly one owner, that every row decodes, that every index agrees with its table, and that every
    /// foreign key has its parent.
    ///
    /// Readers go on meanwhile. Writers wait while one tree's pages are checked, and go on while rows are.
    ///
    /// # Errors
    ///
    /// [`Error::Corrupt`](crate::Error::Corrupt) names the file and page of the first damage found.
    pub fn check(&self) -> Result<CheckReport> {
        self.check_with(&OnProgress::default())
    }

    /// [`check`](Self::check), which reports to `progress`, table by table, and stops if that says so.
    pub fn check_with(&self, progress: &OnProgress) -> Result<CheckReport> {
        let (engine, snapshot) = (&self.0.engine, self.snapshot()); // It keeps the files that are dropped from here on.
        let _passing = InPassing::start();
        let (sight, mut report) = (snapshot.sight(), CheckReport::default());
        let _ = self.merge_changes(); // What cannot be merged is read where it waits.
        pages::check_undo(&engine.system, &mut report)?;
        pages::check_tree(&engine.system, &engine.dictionary.table, PRIMARY, &mut report)?;
        for (_, space) in engine.tablespaces(&sight)? {
            pages::check_shared(&engine.system.store, &space, &mut report)?;
        }
        for table in engine.catalog.tables_in(sight.view) {
            let rows = table.rows().estimate(&engine.system.store, &KeyRange::default())?;
            let passes = (table.trees.len() + table.parents.len()) as u64;
            let mut meter = progress.start(Task::Check, table.schema.name(), Some(rows.saturating_mul(passes)))?;
            // Nothing on the disk need match a temporary table.
            if !table.schema.definition().is_temporary() {
                (0..table.trees.len())
                    .try_for_each(|index| pages::check_tree(&engine.system, &table, index, &mut report))?;
            }
            indexes::check(&sight, &table, &mut report, &mut meter)?;
            for link in &table.parents {
                let parent = link.key.parent()?;
                references::check(
                    &sight,
                    &table,
                    link,
                    &*parent.seen_by(sight.view).ok_or_else(|| parent.gone())?,
                    &mut meter,
                )?;
            }
            meter.finish()?;
            report.tables += 1;
        }
        Ok(report)
    }
}
