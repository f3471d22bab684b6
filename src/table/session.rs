//! A transaction that works on tables.

use smallvec::SmallVec;

use super::open_table::{PRIMARY, Table};
use crate::base::codec::KeyBuf;
use crate::base::error::{Error, Result};
use crate::base::sync::Arc;
use crate::txn::lock::{Ask, Blocked, Held, LockKind, LockMode, Refusal};
use crate::txn::system::System;
use crate::txn::transaction::Transaction;

pub(crate) struct Session {
    pub trx: Transaction,
    tables: SmallVec<[Entered; 2]>,
    /// It has made a change that a foreign key must check at commit.
    pub has_deferred_checks: bool,
    /// The row over which it lost a write conflict or a deadlock.
    pub lost_on: Option<(Arc<Table>, KeyBuf)>,
}

/// A table on which the transaction has an intention lock.
struct Entered {
    table: Arc<Table>,
    intention: LockMode,
    written: bool,
}

impl Session {
    pub fn new(trx: Transaction) -> Session {
        Session { trx, tables: SmallVec::new(), has_deferred_checks: false, lost_on: None }
    }

    /// Takes the intention lock that must come before locking rows of `table` in `mode`.
    #[inline]
    pub fn enter(&mut self, system: &System, table: &Arc<Table>, mode: LockMode) -> Result<()> {
        let intention = mode.intention();
        match self.tables.iter().position(|entered| Arc::ptr_eq(&entered.table, table)) {
            Some(at) if self.tables[at].intention.covers(intention) => system.store.health.readable(),
            Some(at) => self.lock_table(system, table, intention).map(|()| self.tables[at].intention = intention),
            None => {
                self.lock_table(system, table, intention)?;
                self.tables.push(Entered { table: table.clone(), intention, written: false });
                Ok(())
            }
        }
    }

    /// Locks a table until the transaction ends. It cannot be dropped meanwhile.
    pub fn lock_table(&mut self, system: &System, table: &Arc<Table>, mode: LockMode) -> Result<()> {
        table.check_owner(&system.store)?;
        if self.trx.settings.read_only {
            return Err(Error::misuse("a read-only transaction can neither write nor lock"));
        }
        self.trx.note_looking();
        let (me, id) = (self.trx.locker().clone(), table.rows().id);
        if !mode.is_intention() {
            me.want_whole(&table.wanted_whole);
            system.registry.all_active().iter().for_each(|other| system.locks.make_intention_explicit(other, id));
        }
        if !mode.is_intention() || !me.note_intention(id, mode, &table.wanted_whole) {
            // The second request finds the lock granted, and keeps it.
            while let Some(blocked) = system.locks.request(&me, id, &[], Ask::to_keep(mode), None) {
                self.wait(system, table, &blocked)?;
            }
        }
        if table.dropped_by().is_some() { Err(table.gone()) } else { Ok(()) }
    }

    /// Waits for a lock in `table`. The caller holds no latch and no room.
    #[cold]
    pub(super) fn wait(&mut self, system: &System, table: &Arc<Table>, blocked: &Blocked) -> Result<()> {
        let mut wanted = Held::on(&blocked.about, blocked.ask.mode);
        if blocked.is_by_range() && blocked.ask.inserts {
            wanted.kind = LockKind::Gap;
        }
        let (info, waited) = (table.describe_lock(&wanted), self.trx.settings.lock_timeout);
        let Err(refusal) = system.locks.wait(self.trx.locker(), blocked, info, waited, &system.store.health) else {
            return Ok(());
        };
        let (name, lock) = (table.name(), table.describe_lock(&wanted).to_string());
        Err(match refusal {
            Refusal::Stopped(error) => error,
            Refusal::Cancelled => Error::Cancelled,
            Refusal::Unavailable => Error::LockUnavailable { table: name, lock },
            Refusal::Timeout { blocked_by } => Error::LockTimeout { table: name, lock, waited, blocked_by },
            Refusal::Deadlock(cycle) => {
                let is_row = wanted.kind == LockKind::Record && wanted.tree == table.rows().id;
                self.lost_on = is_row.then(|| (table.clone(), wanted.keys.start));
                Error::Deadlock { table: name, cycle }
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
        self.tables.iter_mut().for_each(|entered| entered.written |= Arc::ptr_eq(&entered.table, table));
    }

    pub fn written_tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        self.tables.iter().filter(|entered| entered.written).map(|entered| &entered.table)
    }
}
