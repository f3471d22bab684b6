//! Verifying a whole database.

mod foreign_keys;
mod indexes;
mod pages;

use crate::base::error::Result;
use crate::db::database::Db;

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
    /// Readers go on meanwhile. Writers wait while one file's pages are checked, and go on while rows are.
    ///
    /// # Errors
    ///
    /// [`Error::Corrupt`](crate::Error::Corrupt) names the file and page of the first damage found.
    pub fn check(&self) -> Result<CheckReport> {
        let engine = &self.0.engine;
        let snapshot = self.snapshot(); // Keeps the files of tables that are dropped from here on.
        let tables: Vec<_> = engine.tables.read().values().cloned().collect();
        let mut report = CheckReport::default();
        pages::check_undo(&engine.system, &mut report)?;
        pages::check_table(&engine.system, &engine.dictionary, &mut report)?;
        for table in tables.iter().filter(|table| table.dropped_by().is_none_or(|id| !snapshot.sight().view.sees(id))) {
            pages::check_table(&engine.system, table, &mut report)?;
            indexes::check(&snapshot.sight(), table, &mut report)?;
            foreign_keys::check(&snapshot.sight(), table)?;
            report.tables += 1;
        }
        Ok(report)
    }
}
