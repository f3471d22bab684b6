//! Finding, creating and changing tables.

use super::database::Db;
use super::reader::Snapshot;
use super::table::TableHandle;
use super::transaction::Txn;
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_NAME_BYTES;
use crate::base::sync::Arc;
use crate::engine::build::BuildOptions;
use crate::engine::ddl::Ddl;
use crate::engine::dictionary::Topic;
use crate::schema::catalog::{Alteration, TableDef};
use crate::table::open_table::Table;
use crate::table::open_table::lineage::Version;
use crate::txn::options::Isolation;

/// Schema changes. They are part of the transaction like any write: nobody else sees them before its commit, and a
/// rollback, to a savepoint too, or a crash undoes them.
///
/// A change locks its table exclusively until the transaction ends, so commit soon. It waits, as for any lock, for the
/// transactions that have written or locked the table's rows, and lets others pass while it waits for a long one,
/// unless long ones overlap without end.
/// Snapshots never wait, and go on seeing the table as it was.
impl Txn {
    pub(crate) fn ddl<T>(&self, change: impl FnOnce(&mut Ddl<'_>) -> Result<T>) -> Result<T> {
        self.0.in_session(|session| change(&mut Ddl { engine: &self.0.db.engine, session }))
    }

    /// Creates a table.
    pub fn create_table(&self, definition: TableDef) -> Result<TableHandle> {
        self.create_tables([definition]).map(|mut tables| tables.remove(0))
    }

    /// Creates all of these tables or none. Their foreign keys may refer to each other, in any order.
    pub fn create_tables(&self, definitions: impl IntoIterator<Item = TableDef>) -> Result<Vec<TableHandle>> {
        let definitions: Vec<_> = definitions.into_iter().collect();
        let names: Vec<_> = definitions.iter().map(|definition| definition.name().to_owned()).collect();
        self.ddl(|ddl| ddl.create(definitions))?;
        names.iter().map(|name| self.table(name)).collect()
    }

    /// Drops a table and its indexes. Their space is given back once no older snapshot is left.
    pub fn drop_table(&self, name: &str) -> Result<()> {
        self.drop_tables([name])
    }

    /// Drops all of these tables or none. A table that others refer to can be dropped only together with them.
    pub fn drop_tables(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        let names = owned(names);
        self.ddl(|ddl| ddl.drop(&names))
    }

    /// Deletes all of a table's rows, in the same short time however many there are. Generated keys go on rising.
    ///
    /// It runs no cascade, and fails with [`Error::ForeignKey`] if a row of another table refers to one of them.
    pub fn truncate_table(&self, name: &str) -> Result<()> {
        self.ddl(|ddl| ddl.truncate(name))
    }

    /// Renames a table. Foreign keys follow it, and handles stay with their names.
    pub fn rename_table(&self, from: &str, to: &str) -> Result<()> {
        self.ddl(|ddl| ddl.rename(from, to))
    }

    /// Changes a table's columns, indexes or foreign keys.
    ///
    /// A change to a column rewrites no row. An index is built while writers go on, and locks the table only at its end.
    /// A new foreign key is checked for every row, with both its tables locked.
    pub fn alter_table(&self, name: &str, alteration: Alteration) -> Result<()> {
        self.alter_table_with(name, alteration, &BuildOptions::new())
    }

    /// [`alter_table`](Self::alter_table) with options for an index that it builds.
    pub fn alter_table_with(&self, name: &str, alteration: Alteration, options: &BuildOptions) -> Result<()> {
        let options = self.cancellable(options)?;
        self.ddl(|ddl| ddl.alter(name, &alteration, &options))
    }

    /// The same options, for work that the transaction's [`Canceller`](crate::Canceller) ends too.
    pub(super) fn cancellable(&self, options: &BuildOptions) -> Result<BuildOptions> {
        let locker = self.0.locker.clone();
        options
            .validate()
            .map(|()| options.clone().progress(options.progress.clone().unless(move || locker.is_cancelled())))
    }

    /// The table that has this name now, with the transaction's own changes.
    pub fn table(&self, name: &str) -> Result<TableHandle> {
        TableHandle::of(&self.latest(name)?.ok_or_else(|| Error::NoSuchTable { table: name.into() })?)
    }

    /// The definition of the [`table`](Self::table) with this name, if there is one.
    pub fn definition(&self, name: &str) -> Result<Option<TableDef>> {
        Ok(self.latest(name)?.map(|table| table.schema.definition().clone()))
    }

    /// The names of all tables, sorted.
    pub fn table_names(&self) -> Result<Vec<String>> {
        let lineages = self.0.db.engine.catalog.lineages();
        lineages
            .iter()
            .filter_map(|lineage| Some(self.latest(&lineage.name).transpose()?.map(|table| table.name())))
            .collect()
    }

    fn latest(&self, name: &str) -> Result<Option<Arc<Table>>> {
        let (engine, session) = (&self.0.db.engine, &mut self.0.open()?.session);
        engine.system.store.health.readable()?;
        session.trx.note_looking();
        Ok(engine.catalog.find(name).and_then(|lineage| Some(session.latest(&engine.system, &lineage)?.clone())))
    }

    /// Stores bytes of the application's own with the database, under a key of up to 255 bytes. `None` removes them.
    pub fn set_metadata(&self, key: &str, bytes: Option<&[u8]>) -> Result<()> {
        if key.len() > MAX_NAME_BYTES {
            let (size, limit) = (key.len() as u64, MAX_NAME_BYTES as u64);
            return Err(Error::Limit { what: "the length in bytes of a metadata key".into(), size, limit });
        }
        self.set_note(Topic::Metadata, key, bytes)
    }

    /// The newest bytes given to [`set_metadata`](Self::set_metadata), which are then locked as shared.
    pub fn metadata(&self, key: &str) -> Result<Option<Vec<u8>>> {
        self.note(Topic::Metadata, key)
    }

    pub(super) fn note(&self, topic: Topic, name: &str) -> Result<Option<Vec<u8>>> {
        let engine = &self.0.db.engine;
        self.0.in_session(|session| engine.dictionary.get(&engine.system, session, topic, name))
    }

    pub(super) fn set_note(&self, topic: Topic, name: &str, bytes: Option<&[u8]>) -> Result<()> {
        let engine = &self.0.db.engine;
        self.0.in_session(|session| engine.dictionary.set(&engine.system, session, topic, name, bytes))
    }
}

impl Snapshot {
    /// The table that had this name when the snapshot was taken.
    pub fn table(&self, name: &str) -> Result<TableHandle> {
        self.db.engine.system.store.health.readable()?;
        TableHandle::of(&*self.version(name).ok_or_else(|| Error::NoSuchTable { table: name.into() })?)
    }

    /// The definition that the [`table`](Self::table) with this name had, if there was one.
    pub fn definition(&self, name: &str) -> Option<TableDef> {
        Some(self.version(name)?.schema.definition().clone())
    }

    fn version(&self, name: &str) -> Option<Version> {
        self.db.engine.catalog.find(name)?.seen_by(&self.view)
    }

    /// The names of all its tables, sorted.
    pub fn table_names(&self) -> Vec<String> {
        self.db.engine.catalog.tables_in(&self.view).iter().map(|table| table.name()).collect()
    }
}

/// Schema changes, each in a transaction of its own. See those of [`Txn`].
impl Db {
    pub(super) fn change<T>(&self, change: impl FnMut(&Txn) -> Result<T>) -> Result<T> {
        self.write_with(Isolation::ReadCommitted, change)
    }

    /// The table with this name.
    pub fn table(&self, name: &str) -> Result<TableHandle> {
        self.snapshot().table(name).map(TableHandle::current)
    }

    /// The names of all tables, sorted.
    pub fn table_names(&self) -> Vec<String> {
        self.snapshot().table_names()
    }

    /// [`Txn::create_table`].
    pub fn create_table(&self, definition: TableDef) -> Result<TableHandle> {
        self.change(|tx| tx.create_table(definition.clone())).map(TableHandle::current)
    }

    /// [`Txn::create_tables`].
    pub fn create_tables(&self, definitions: impl IntoIterator<Item = TableDef>) -> Result<Vec<TableHandle>> {
        let definitions: Vec<_> = definitions.into_iter().collect();
        Ok(self.change(|tx| tx.create_tables(definitions.clone()))?.into_iter().map(TableHandle::current).collect())
    }

    /// [`Txn::drop_table`].
    pub fn drop_table(&self, name: &str) -> Result<()> {
        self.drop_tables([name])
    }

    /// [`Txn::drop_tables`].
    pub fn drop_tables(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        let names = owned(names);
        self.change(|tx| tx.drop_tables(&names))
    }

    /// [`Txn::truncate_table`].
    pub fn truncate_table(&self, name: &str) -> Result<()> {
        self.change(|tx| tx.truncate_table(name))
    }

    /// [`Txn::rename_table`].
    pub fn rename_table(&self, from: &str, to: &str) -> Result<()> {
        self.change(|tx| tx.rename_table(from, to))
    }

    /// [`Txn::alter_table`].
    pub fn alter_table(&self, name: &str, alteration: Alteration) -> Result<()> {
        self.alter_table_with(name, alteration, &BuildOptions::new())
    }

    /// [`Txn::alter_table_with`].
    pub fn alter_table_with(&self, name: &str, alteration: Alteration, options: &BuildOptions) -> Result<()> {
        self.change(|tx| tx.alter_table_with(name, alteration.clone(), options))
    }
}

fn owned(names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    names.into_iter().map(|name| name.as_ref().to_owned()).collect()
}
