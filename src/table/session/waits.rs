//! Locks on whole tables, and waiting for any lock.

use super::{Entered, Session};
use crate::base::clock::{self, Duration, Instant};
use crate::base::error::{Error, Result};
use crate::base::ids::{TreeId, TrxId};
use crate::base::sync::Arc;
use crate::table::open_table::Table;
use crate::table::open_table::lineage::Lineage;
use crate::txn::lock::{Ask, Blocked, Held, LockInfo, LockKind, LockMode, Refusal};
use crate::txn::system::System;

/// How long a schema change lets writers queue behind its request, before it steps aside.
const PATIENCE: Duration = Duration::from_millis(15);
/// After this many tries, the table's transactions are taken to be too long for that.
const POLITE_TRIES: u32 = 4;

impl Session {
    /// Locks a table's name until the transaction ends. No other can alter the table meanwhile.
    pub fn lock_table(&mut self, system: &System, lineage: &Lineage, mode: LockMode) -> Result<()> {
        self.lock_table_within(system, lineage, mode, self.trx.settings.lock_timeout)
    }

    fn lock_table_within(
        &mut self,
        system: &System,
        lineage: &Lineage,
        mode: LockMode,
        timeout: Duration,
    ) -> Result<()> {
        self.check_may_lock(system, lineage)?;
        let me = self.trx.locker();
        if !mode.is_intention() {
            me.want_whole(&lineage.wanted_whole);
            let others = system.registry.all_active();
            others.iter().for_each(|other| system.locks.make_intention_explicit(other, lineage.lock));
        } else if me.note_intention(lineage.lock, mode, &lineage.wanted_whole) {
            return Ok(());
        }
        self.lock_named(system, lineage, lineage.lock, mode, timeout)
    }

    /// Keeps other schema changes from a table, but no writer.
    pub fn lock_definition(&mut self, system: &System, lineage: &Lineage) -> Result<()> {
        self.check_may_lock(system, lineage)?;
        self.lock_named(system, lineage, lineage.definition_lock(), LockMode::Exclusive, self.trx.settings.lock_timeout)
    }

    fn check_may_lock(&mut self, system: &System, lineage: &Lineage) -> Result<()> {
        lineage.check_owner(&system.store)?;
        if self.trx.settings.read_only {
            return Err(Error::misuse("a read-only transaction can neither write nor lock"));
        }
        self.trx.note_looking();
        Ok(())
    }

    fn lock_named(
        &self,
        system: &System,
        lineage: &Lineage,
        id: TreeId,
        mode: LockMode,
        timeout: Duration,
    ) -> Result<()> {
        // The second request finds the lock granted, and keeps it.
        while let Some(blocked) = system.locks.request(self.trx.locker(), id, &[], Ask::to_keep(mode), None) {
            self.sleep(system, &blocked, lineage.describe_lock(mode), timeout)?;
        }
        Ok(())
    }

    /// Locks a table exclusively, without keeping its writers waiting behind some long transaction: it withdraws its
    /// request, waits for that one alone, and asks again. `prepare` runs before each request.
    pub fn seize(
        &mut self,
        system: &System,
        lineage: &Arc<Lineage>,
        mut prepare: impl FnMut() -> Result<()>,
    ) -> Result<()> {
        let (mut left, mut patience) = (self.trx.settings.lock_timeout, PATIENCE);
        for tries in 1.. {
            prepare()?;
            let (asked, deadline) = (Instant::now(), clock::deadline(left));
            match self.lock_table_within(system, lineage, LockMode::Exclusive, patience.min(left)) {
                Err(Error::LockTimeout { blocked_by, .. }) if Instant::now() < deadline => {
                    let mut holders = blocked_by.into_iter().filter_map(TrxId::new);
                    holders.try_for_each(|holder| self.wait_for_end(system, lineage, holder, deadline))?;
                }
                Err(error) => return Err(error),
                Ok(()) => break,
            }
            left = left.saturating_sub(asked.elapsed());
            patience = if tries < POLITE_TRIES { PATIENCE } else { 2 * asked.elapsed() };
        }
        if !self.has_entered(lineage) {
            self.tables.push(Entered {
                lineage: lineage.clone(),
                intention: LockMode::IntentionExclusive,
                written: false,
            });
        }
        Ok(())
    }

    fn wait_for_end(&self, system: &System, lineage: &Lineage, other: TrxId, deadline: Instant) -> Result<()> {
        let blocked =
            system.registry.active(other).and_then(|other| system.locks.request_end(self.trx.locker(), &other));
        let (lock, timeout) =
            (lineage.describe_lock(LockMode::Exclusive), deadline.saturating_duration_since(Instant::now()));
        blocked.map_or(Ok(()), |blocked| self.sleep(system, &blocked, lock, timeout))
    }

    /// Waits for a lock on some of a table's keys. The caller holds no latch and no room.
    #[cold]
    pub(in crate::table) fn wait(&mut self, system: &System, table: &Table, blocked: &Blocked) -> Result<()> {
        let mut wanted = Held::on(&blocked.about, blocked.ask.mode);
        if blocked.is_by_range() && blocked.ask.inserts {
            wanted.kind = LockKind::Gap;
        }
        let result = self.sleep(system, blocked, table.describe_lock(&wanted), self.trx.settings.lock_timeout);
        if let Err(Error::Deadlock { .. }) = result {
            let is_row = wanted.kind == LockKind::Record && wanted.tree == table.rows().id;
            self.lost_on = table.lineage().ok().filter(|_| is_row).map(|lineage| (lineage, wanted.keys.start));
        }
        result
    }

    #[cold]
    fn sleep(&self, system: &System, blocked: &Blocked, info: LockInfo, timeout: Duration) -> Result<()> {
        let Err(refusal) = system.locks.wait(self.trx.locker(), blocked, info.clone(), timeout, &system.store.health)
        else {
            return Ok(());
        };
        let (lock, table, waited) = (info.to_string(), info.table, self.trx.settings.lock_timeout);
        Err(match refusal {
            Refusal::Stopped(error) => error,
            Refusal::Cancelled => Error::Cancelled,
            Refusal::Unavailable => Error::LockUnavailable { table, lock },
            Refusal::Timeout { blocked_by } => Error::LockTimeout { table, lock, waited, blocked_by },
            Refusal::Deadlock(cycle) => Error::Deadlock { table, cycle },
        })
    }
}
