//! A transaction that works on tables.

use smallvec::SmallVec;

use super::open_table::{PRIMARY, Table};
use crate::base::codec::KeyBuf;
use crate::base::error::{Error, Result};
use crate::base::sync::{Arc, Ordering::SeqCst};
use crate::txn::lock::{LockName, Mode, Refusal, Wait};
use crate::txn::system::System;
use crate::txn::transaction::Transaction;

#[derive(Default)]
pub(crate) struct Session {
    pub trx: Transaction,
    /// The tables in which it locks or writes rows, and whether it has written to each.
    tables: SmallVec<[(Arc<Table>, bool); 2]>,
    /// The row over which it lost a write conflict or a deadlock.
    pub lost_on: Option<(Arc<Table>, KeyBuf)>,
}

impl Session {
    pub fn new(trx: Transaction) -> Session {
        Session { trx, tables: SmallVec::new(), lost_on: None }
    }

    /// Must come before locking or writing a row of `table`, which then cannot be dropped until the transaction ends.
    #[inline]
    pub fn enter(&mut self, system: &System, table: &Arc<Table>) -> Result<()> {
        if self.tables.iter().any(|(entered, _)| Arc::ptr_eq(entered, table)) {
            system.store.health.readable()
        } else {
            self.enter_first(system, table)
        }
    }

    fn enter_first(&mut self, system: &System, table: &Arc<Table>) -> Result<()> {
        table.check_owner(&system.store)?;
        if self.trx.settings.read_only {
            return Err(Error::misuse("a read-only transaction can neither write nor lock"));
        }
        if !self.trx.locker(system).note_table(table.rows().id, || table.wanted_whole.load(SeqCst) > 0) {
            self.lock_table(system, table, Mode::Shared)?;
        }
        if table.dropped_by().is_some() {
            return Err(table.gone());
        }
        self.tables.push((table.clone(), false));
        Ok(())
    }

    /// Waits for every transaction that has entered `table`, and keeps others out. `wanted_whole` must be raised.
    pub fn take_whole(&mut self, system: &System, table: &Arc<Table>) -> Result<()> {
        let name = LockName::new(table.rows().id, &[]);
        for user in system.registry.all_active().into_iter().filter(|locker| locker.uses_table(name.tree)) {
            system.locks.make_explicit(user, &name, Mode::Shared);
        }
        self.lock_table(system, table, Mode::Exclusive)
    }

    fn lock_table(&mut self, system: &System, table: &Arc<Table>, mode: Mode) -> Result<()> {
        let wait = system.locks.lock(self.trx.locker(system), LockName::new(table.rows().id, &[]), mode, None);
        wait.map_or(Ok(()), |wait| self.wait(system, table, PRIMARY, wait))
    }

    /// Waits for a lock in one of a table's indexes. The caller holds no latch and no room.
    #[cold]
    pub(super) fn wait(&mut self, system: &System, table: &Arc<Table>, index: usize, wait: Wait) -> Result<()> {
        let (weight, waited) = (self.trx.sequence(), self.trx.settings.lock_timeout);
        let Err(refusal) = system.locks.wait(self.trx.locker(system), &wait, weight, waited, &system.store.health)
        else {
            return Ok(());
        };
        let key = table.schema.describe_key(index, &wait.name.key);
        let lock = match index {
            PRIMARY if wait.name.key.is_empty() => "the whole".into(),
            PRIMARY => format!("row {key}"),
            _ => format!("entry {key} in index {:?}", table.schema.indexes()[index].name),
        };
        Err(match refusal {
            Refusal::Stopped(error) => error,
            Refusal::Timeout => Error::LockTimeout { table: table.name(), lock, waited },
            Refusal::Deadlock(cycle) => {
                self.lost_on = (index == PRIMARY && !wait.name.key.is_empty()).then(|| (table.clone(), wait.name.key));
                Error::Deadlock { table: table.name(), lock, cycle }
            }
        })
    }

    #[cold]
    pub(super) fn write_conflict(&mut self, table: &Arc<Table>, key: &[u8]) -> Error {
        self.lost_on = Some((table.clone(), key.into()));
        Error::WriteConflict { table: table.name(), key: table.schema.describe_key(PRIMARY, key) }
    }

    #[inline]
    pub fn note_written(&mut self, table: &Arc<Table>) {
        self.tables.iter_mut().for_each(|(entered, written)| *written |= Arc::ptr_eq(entered, table));
    }

    /// Wakes those who wait for the tables that it wrote.
    pub fn announce_changes(&self) {
        self.tables.iter().filter(|(_, written)| *written).for_each(|(table, _)| table.changes.announce());
    }
}
