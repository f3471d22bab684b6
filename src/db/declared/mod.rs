//! The migrations and tables that a program declares, which one transaction applies as the database opens.

mod plan;

use std::collections::BTreeMap;
use std::iter;

use self::plan::{Plan, Stored};
use super::transaction::Txn;
use crate::base::error::{Error, Result};
use crate::base::sync::{Arc, Mutex};
use crate::engine::build::BuildOptions;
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
        self.migrate(tx)?;
        let Plan { renames, alterations, new_tables, foreign_keys } =
            Plan::new(&Vec::from_iter(self.tables.values()), self.stored(tx)?)?;
        let alter = |(table, alteration)| tx.alter_table_with(table, alteration, options);
        renames.into_iter().try_for_each(|(from, to)| tx.rename_table(from, to))?;
        alterations.into_iter().try_for_each(alter)?;
        if !new_tables.is_empty() {
            tx.create_tables(new_tables)?;
        }
        foreign_keys.into_iter().try_for_each(alter)
    }

    fn migrate(&self, tx: &Txn) -> Result<()> {
        let is_new = tx.table_names()?.is_empty();
        for (&number, work) in &self.migrations {
            if tx.has_migrated(number)? {
                continue;
            }
            tx.savepoint(SAVEPOINT)?;
            match (work.lock())(tx) {
                Err(Error::NoSuchTable { .. }) if is_new => tx.rollback_to(SAVEPOINT)?,
                result => result?,
            }
            tx.mark_migrated(number)?;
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
