//! A transaction that works on tables, and which version of each it gets.
//!
//! S1. It writes and locks rows through the newest version, which its intention lock keeps the newest.
//! S2. It reads through that version too, once it has entered the table. Until then it reads through its view's.
//! S3. Its own schema changes come before both. They are its alone until it commits.

mod edits;
mod waits;

use smallvec::SmallVec;

pub(crate) use edits::Edits;

use super::open_table::lineage::{Lineage, Version};
use super::open_table::{Asset, Birth, PRIMARY, Table};
use crate::base::clock::{self, Duration};
use crate::base::codec::KeyBuf;
use crate::base::error::{Error, Result};
use crate::base::sync::{Arc, Ordering::Relaxed, Signal};
use crate::txn::lock::LockMode;
use crate::txn::options::Isolation;
use crate::txn::system::System;
use crate::txn::transaction::Transaction;
use crate::txn::view::View;

pub(crate) struct Session {
    pub trx: Transaction,
    tables: SmallVec<[Entered; 2]>,
    pub edits: Option<Box<Edits>>,
    /// It has made a change that a foreign key must check at commit.
    pub has_deferred_checks: bool,
    /// The row over which it lost a write conflict or a deadlock.
    pub lost_on: Option<(Arc<Lineage>, KeyBuf)>,
}

/// A table on which the transaction has an intention lock.
struct Entered {
    lineage: Arc<Lineage>,
    intention: LockMode,
    written: bool,
}

impl Entered {
    fn is_changed(&self, edits: Option<&Edits>) -> bool {
        self.written || edits.is_some_and(|edits| edits.version_of(&self.lineage).is_some())
    }
}

impl Session {
    pub fn new(trx: Transaction) -> Session {
        Session { trx, tables: SmallVec::new(), edits: None, has_deferred_checks: false, lost_on: None }
    }

    /// Makes something that it has made one of its changes, which a rollback takes away.
    pub fn adopt(&mut self, asset: Asset) {
        self.edits.get_or_insert_default().add_asset(self.trx.take_sequence(), asset);
    }

    /// Takes the intention lock that must come before locking a table's rows in `mode`.
    #[inline]
    pub fn enter(&mut self, system: &System, lineage: &Arc<Lineage>, mode: LockMode) -> Result<Version> {
        let intention = mode.intention();
        match self.tables.iter().position(|entered| Arc::ptr_eq(&entered.lineage, lineage)) {
            Some(at) if self.tables[at].intention.covers(intention) => system.store.health.readable()?,
            at => self.intend(system, lineage, intention, at)?,
        }
        self.require(lineage)
    }

    fn intend(
        &mut self,
        system: &System,
        lineage: &Arc<Lineage>,
        intention: LockMode,
        at: Option<usize>,
    ) -> Result<()> {
        if let micros @ 1.. = lineage.pause_micros.load(Relaxed) {
            Signal::default().nap(clock::deadline(Duration::from_micros(micros.into())));
        }
        self.lock_table(system, lineage, intention)?;
        match at {
            Some(at) => self.tables[at].intention = intention,
            None => self.tables.push(Entered { lineage: lineage.clone(), intention, written: false }),
        }
        Ok(())
    }

    /// The newest version of a table, which one of its locks must keep so.
    #[inline]
    pub fn newest(&self, lineage: &Lineage) -> Option<Version> {
        self.own_version(lineage).unwrap_or_else(|| lineage.newest())
    }

    /// Like [`newest`](Self::newest), to write through. Rows that replaced those in its view are a write conflict.
    #[inline]
    pub fn require(&self, lineage: &Lineage) -> Result<Version> {
        let table = self.newest(lineage).ok_or_else(|| lineage.gone())?;
        let Birth { by, commits } = table.birth(PRIMARY);
        if self.trx.conflicts_with(by) || self.is_behind(commits) { Err(table.changed()) } else { Ok(table) }
    }

    /// Its own copy of a table has no trace of the rows that were deleted after its view, to conflict with.
    #[inline]
    fn is_behind(&self, commits: u64) -> bool {
        let is_older = self.trx.held_view().is_some_and(|view| view.commits < commits);
        is_older && self.trx.settings.isolation == Isolation::RepeatableRead
    }

    #[inline(always)]
    fn own_version(&self, lineage: &Lineage) -> Option<Option<Version>> {
        self.edits.as_ref()?.version_of(lineage).map(|table| Version::owned(table.cloned()))
    }

    /// The version that is committed now, or its own, without a lock.
    pub fn latest(&self, system: &System, lineage: &Lineage) -> Option<Version> {
        self.own_or_in(lineage, &self.trx.settings.new_view(system))
    }

    pub fn own_or_in(&self, lineage: &Lineage, view: &View) -> Option<Version> {
        self.own_version(lineage).unwrap_or_else(|| lineage.seen_by(view))
    }

    /// The version for a plain read in `view`.
    #[inline(always)]
    pub fn version_in(&self, system: &System, lineage: &Lineage, view: &View) -> Result<Version> {
        match lineage.newest_in(view).filter(|_| self.edits.is_none()) {
            Some(table) => Ok(table),
            None => self.other_version_in(system, lineage, view).ok_or_else(|| lineage.gone()),
        }
    }

    #[cold]
    fn other_version_in(&self, system: &System, lineage: &Lineage, view: &View) -> Option<Version> {
        if self.has_entered(lineage) {
            return self.newest(lineage);
        }
        // One that may write can go on to use a table that is newer than its view.
        lineage.seen_by(view).or_else(|| self.latest(system, lineage).filter(|_| !self.trx.settings.read_only))
    }

    fn has_entered(&self, lineage: &Lineage) -> bool {
        self.tables.iter().any(|entered| std::ptr::eq(&*entered.lineage, lineage))
    }

    /// Refuses to go on with a scan of an older version, if the transaction may have written through another.
    #[cold]
    pub fn check_scan(&self, table: &Table, index: usize) -> Result<()> {
        let Ok(lineage) = table.lineage() else { return Err(table.changed()) };
        if !self.has_entered(&lineage) || self.newest(&lineage).is_some_and(|newest| table.scans_like(&newest, index)) {
            return Ok(());
        }
        Err(self.scan_overtaken(table))
    }

    /// Running again helps only if another transaction made the change.
    #[cold]
    pub fn scan_overtaken(&self, table: &Table) -> Error {
        let is_own = table.lineage().is_ok_and(|lineage| self.own_version(&lineage).is_some());
        match is_own || table.since == self.trx.id() {
            true => {
                Error::misuse(format!("this transaction has altered table {:?} since the scan began", table.name()))
            }
            false => table.changed(),
        }
    }

    #[cold]
    pub(super) fn write_conflict(&mut self, table: &Table, key: &[u8]) -> Error {
        self.lost_on = table.lineage().ok().map(|lineage| (lineage, key.into()));
        Error::WriteConflict { table: table.name(), key: table.schema.describe_key(PRIMARY, key) }
    }

    #[inline]
    pub fn note_written(&mut self, table: &Table) {
        self.tables.iter_mut().for_each(|entered| entered.written |= table.is_of(&entered.lineage));
    }

    /// The tables that it has written or altered. A rename moves rows that it has written to a name that it has not.
    pub fn changed_tables(&self) -> impl Iterator<Item = &Arc<Lineage>> {
        self.tables.iter().filter(|entered| entered.is_changed(self.edits.as_deref())).map(|entered| &entered.lineage)
    }

    /// The same, once it has committed.
    pub fn take_changed_tables(&mut self) -> SmallVec<[Arc<Lineage>; 2]> {
        let edits = self.edits.take();
        let changed = self.tables.drain(..).filter(|entered| entered.is_changed(edits.as_deref()));
        changed.map(|entered| entered.lineage).collect()
    }
}
