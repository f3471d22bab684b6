//! Tablespaces, and the space that tables take.

use super::database::Db;
use super::reader::Snapshot;
use super::transaction::Txn;
use crate::base::error::Result;
use crate::engine::build::BuildOptions;
use crate::engine::sizes::TableSize;
use crate::engine::state::Engine;
use crate::txn::versions::Sight;

/// These are schema changes too: part of the transaction, and undone by its rollback.
impl Txn {
    /// Creates a tablespace: one file for all the tables that [name it](crate::TableDef::tablespace). That saves space
    /// and open files where tables are many and small.
    ///
    /// ```
    /// use rowlock::{Db, TableDef, Type};
    ///
    /// let db = Db::in_memory()?;
    /// db.write(|tx| {
    ///     tx.create_tablespace("tenants")?;
    ///     let notes = |tenant| TableDef::new(format!("notes_{tenant}")).column("text", Type::TEXT);
    ///     tx.create_tables((0..100).map(|tenant| notes(tenant).tablespace("tenants")))
    /// })?;
    /// assert_eq!(db.tablespace_names()?, ["tenants"]);
    /// # Ok::<(), rowlock::Error>(())
    /// ```
    pub fn create_tablespace(&self, name: &str) -> Result<()> {
        self.ddl(|ddl| ddl.create_tablespace(name))
    }

    /// Drops a tablespace. Its file goes once no older snapshot is left.
    ///
    /// It waits for the transactions that are putting tables into it, and fails with
    /// [`Error::TablespaceInUse`](crate::Error::TablespaceInUse) if it has any.
    pub fn drop_tablespace(&self, name: &str) -> Result<()> {
        self.ddl(|ddl| ddl.drop_tablespace(name))
    }

    /// The names of the tablespaces that there are now, with the transaction's own changes, sorted.
    pub fn tablespace_names(&self) -> Result<Vec<String>> {
        let (engine, trx) = (&self.0.db.engine, &mut self.0.open()?.session.trx);
        trx.note_looking();
        let view = trx.settings.new_view(&engine.system);
        tablespace_names(engine, &Sight { own: Some(trx.id()), ..Sight::of(&engine.system, &view) })
    }

    /// Copies a table and its indexes to full pages, and gives back the space of the old ones once no older snapshot is
    /// left. Until then it needs room for both. No row changes, and nor does its [version](crate::RowVersion).
    ///
    /// Writers go on meanwhile, and the table is locked only at the end. A transaction that then writes to it, with a
    /// view from before the commit, gets the retryable [`Error::SchemaChanged`](crate::Error::SchemaChanged).
    pub fn shrink_table(&self, name: &str) -> Result<()> {
        self.shrink_table_with(name, &BuildOptions::new())
    }

    /// [`shrink_table`](Self::shrink_table) with options, whose progress callback can cancel it.
    pub fn shrink_table_with(&self, name: &str, options: &BuildOptions) -> Result<()> {
        let options = self.cancellable(options)?;
        self.ddl(|ddl| ddl.shrink(name, &options))
    }
}

impl Snapshot {
    /// The names of the tablespaces that there were, sorted.
    pub fn tablespace_names(&self) -> Result<Vec<String>> {
        tablespace_names(&self.db.engine, &self.sight())
    }
}

fn tablespace_names(engine: &Engine, sight: &Sight<'_>) -> Result<Vec<String>> {
    engine.system.store.health.readable()?;
    Ok(engine.tablespaces(sight)?.into_iter().map(|(name, _)| name).collect())
}

impl Db {
    /// [`Txn::create_tablespace`].
    pub fn create_tablespace(&self, name: &str) -> Result<()> {
        self.change(|tx| tx.create_tablespace(name))
    }

    /// [`Txn::drop_tablespace`].
    pub fn drop_tablespace(&self, name: &str) -> Result<()> {
        self.change(|tx| tx.drop_tablespace(name))
    }

    /// The names of all tablespaces, sorted.
    pub fn tablespace_names(&self) -> Result<Vec<String>> {
        self.snapshot().tablespace_names()
    }

    /// [`Txn::shrink_table`].
    pub fn shrink_table(&self, name: &str) -> Result<()> {
        self.shrink_table_with(name, &BuildOptions::new())
    }

    /// [`Txn::shrink_table_with`].
    pub fn shrink_table_with(&self, name: &str, options: &BuildOptions) -> Result<()> {
        self.change(|tx| tx.shrink_table_with(name, options))
    }

    /// The space that each table and index takes, sorted by name. The first call reads a page or so of each file, and
    /// later ones look only at the files in which pages have been taken or freed.
    pub fn space_by_table(&self) -> Result<Vec<TableSize>> {
        self.0.engine.space_by_table()
    }
}
