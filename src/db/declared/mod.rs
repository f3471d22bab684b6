//! The migrations and tables that a program declares, which one transaction applies as the database opens.

mod plan;

use std::collections::{BTreeMap, BTreeSet};
use std::iter;

use self::plan::{Plan, Stored};
use super::transaction::Txn;
use crate::base::error::{Error, Result};
use crate::base::sync::{Arc, Mutex, Ordering::Relaxed};
use crate::engine::build::BuildOptions;
use crate::engine::dictionary::Topic;
use crate::schema::catalog::TableDef;

const SAVEPOINT: &str = "rowlock: before the migration";

/// The clones of a builder share it.
type Migration = Arc<Mutex<dyn FnMut(&Txn) -> Result<()> + Send>>;

#[derive(Clone, Default)]
pub(crate) struct Declarations {
    tables: BTreeMap<String, TableDef>,
    migrations: BTreeMap<u64, Migration>,
    /// The first one, which the open reports.
    mistake: Option<Error>,
}

impl Declarations {
    pub fn add_table(&mut self, definition: Result<TableDef>) {
        match definition {
            Ok(new) if self.tables.get(new.name()).is_some_and(|known| *known != new) => {
                self.note(Error::misuse(format!("table {:?} is declared twice, in different ways", new.name())));
            }
            Ok(new) => drop(self.tables.insert(new.name().into(), new)),
            Err(error) => self.note(error),
        }
    }

    pub fn add_migration(&mut self, number: u64, work: impl FnMut(&Txn) -> Result<()> + Send + 'static) {
        if self.migrations.insert(number, Arc::new(Mutex::new(work))).is_some() {
            self.note(Error::misuse(format!("two migrations have the number {number}")));
        }
    }

    fn note(&mut self, mistake: Error) {
        self.mistake.get_or_insert(mistake);
    }

    /// Refuses what is wrong whatever the database holds.
    pub fn check(&self) -> Result<()> {
        self.mistake.clone().map_or(Ok(()), Err)?;
        self.tables.values().try_for_each(|table| table.clone().normalized().validate())
    }

    pub fn is_empty(&self) -> bool {
        self.tables.is_empty() && self.migrations.is_empty()
    }

    pub fn apply(&self, tx: &Txn, options: &BuildOptions) -> Result<()> {
        let is_new = tx.table_names()?.is_empty();
        let put_off = self.migrate(tx, is_new)?;
        self.create_tablespaces(tx)?;
        let plan = self.plan(tx)?;
        if !plan.is_empty() {
            tx.0.db.engine.finish_recovery();
        }
        let Plan { renames, alterations, new_tables, foreign_keys } = plan;
        new_tables.iter().try_for_each(|table| self.refuse_former_name(tx, table.name()))?;
        for (from, to) in renames {
            tx.rename_table(from, to)?;
            tx.set_note(Topic::Renamed, from, Some(to.as_bytes()))?;
        }
        let alter = |(table, alteration)| tx.alter_table_with(table, alteration, options);
        alterations.into_iter().try_for_each(alter)?;
        if !new_tables.is_empty() {
            tx.create_tables(new_tables)?;
        }
        foreign_keys.into_iter().try_for_each(alter)?;
        put_off.into_iter().try_for_each(|number| self.migrate_late(tx, number, is_new))
    }

    fn create_tablespaces(&self, tx: &Txn) -> Result<()> {
        let (declared, stored): (BTreeSet<_>, _) =
            (self.tables.values().filter_map(TableDef::tablespace_name).collect(), tx.tablespace_names()?);
        let mut missing = declared.into_iter().filter(|name| !stored.iter().any(|its| its == name));
        missing.try_for_each(|name| tx.create_tablespace(name))
    }

    /// Returns the migrations that must wait for the declared tables to be created.
    fn migrate(&self, tx: &Txn, is_new: bool) -> Result<Vec<u64>> {
        let mut put_off = Vec::new();
        for (&number, work) in &self.migrations {
            if tx.note(Topic::Migration, &number.to_string())?.is_some() {
                continue;
            }
            tx.0.db.engine.finish_recovery();
            tx.savepoint(SAVEPOINT)?;
            match (work.lock())(tx) {
                Err(Error::NoSuchTable { table }) if is_new || self.tables.contains_key(&table) => {
                    tx.rollback_to(SAVEPOINT).map(|()| put_off.push(number))?
                }
                result => result?,
            }
            tx.set_note(Topic::Migration, &number.to_string(), Some(&[]))?;
        }
        Ok(put_off)
    }

    /// Runs a migration on tables that are already as they are declared, and must stay so. In a new database, one that
    /// does not fit them is about a past that never was, and is passed over, unless it has rows to add.
    fn migrate_late(&self, tx: &Txn, number: u64, is_new: bool) -> Result<()> {
        use Error::*;
        tx.savepoint(SAVEPOINT)?;
        tx.0.tried_to_add.store(false, Relaxed);
        let undoes =
            || Error::misuse(format!("migration {number} ran after its tables were created, and undid part of that"));
        let result = (self.migrations[&number].lock())(tx);
        match result.and_then(|()| self.plan(tx)?.is_empty().then_some(()).ok_or_else(undoes)) {
            Err(
                NoSuchTable { .. }
                | NoSuchColumn { .. }
                | NoSuchIndex { .. }
                | NoSuchRow { .. }
                | NoSuchTablespace { .. }
                | TableExists { .. }
                | TablespaceExists { .. }
                | InvalidDefinition { .. }
                | Incompatible { .. }
                | Misuse { .. },
            ) if is_new && !tx.0.tried_to_add.load(Relaxed) => tx.rollback_to(SAVEPOINT),
            result => result,
        }
    }

    fn plan(&self, tx: &Txn) -> Result<Plan<'_>> {
        Plan::new(&Vec::from_iter(self.tables.values()), self.stored(tx)?)
    }

    /// A program from before a table was renamed would otherwise start an empty one, and split the rows between the two.
    fn refuse_former_name(&self, tx: &Txn, table: &str) -> Result<()> {
        let (mut name, mut passed) = (table.to_owned(), BTreeSet::new());
        while let Some(next) = tx.note(Topic::Renamed, &name)?.filter(|_| passed.insert(name.clone())) {
            name = String::from_utf8_lossy(&next).into();
            if self.tables.contains_key(&name) {
                break;
            }
            if tx.definition(&name)?.is_some() {
                let diff = format!("- it has been renamed to {name:?}; declare that too, if this is to be a new table");
                return Err(Error::Incompatible { table: table.into(), diff });
            }
        }
        Ok(())
    }

    fn stored(&self, tx: &Txn) -> Result<Stored> {
        let mut stored = Stored::new();
        for name in self.tables.iter().flat_map(|(name, table)| iter::once(name).chain(table.former_names())) {
            stored.extend(tx.definition(name)?.map(|definition| (name.clone(), definition)));
        }
        Ok(stored)
    }
}
