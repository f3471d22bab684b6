//! One transaction's own state, from its start to its commit record.

use super::lock::Locker;
use super::options::{Durability, Isolation};
use super::registry::Ticket;
use super::system::{System, Unfinished};
use super::undo::{Action, Medium, OwnChanges, Record, Tail, TreeName, UndoLog};
use super::view::View;
use crate::base::clock::Duration;
use crate::base::error::Result;
use crate::base::ids::{Lsn, PageNo, TrxId};
use crate::base::sync::{Arc, Ordering::Relaxed};
use crate::storage::blob::Blobs;
use crate::storage::btree::Tree;
use crate::storage::mtr::Mtr;
use crate::storage::space::Need;

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub isolation: Isolation,
    pub durability: Durability,
    pub lock_timeout: Duration,
    pub read_only: bool,
    /// A transaction that lasts longer than this is reported.
    pub slow_after: Duration,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            isolation: Isolation::default(),
            durability: Durability::default(),
            lock_timeout: Duration::from_secs(10),
            read_only: false,
            slow_after: Duration::from_secs(1),
        }
    }
}

impl Settings {
    /// Whether plain reads take shared locks. A read-only transaction needs none: its view is a prefix of the commits.
    pub fn locks_reads(&self) -> bool {
        self.isolation == Isolation::Serializable && !self.read_only
    }

    /// Whether plain reads see uncommitted changes. A read-only transaction sees only what is durable.
    pub fn reads_dirty(&self) -> bool {
        self.isolation == Isolation::ReadUncommitted && !self.read_only
    }

    /// All that a transaction may see now.
    #[inline]
    pub fn new_view(&self, system: &System) -> Arc<View> {
        if self.read_only { system.registry.published_view() } else { system.registry.latest_view() }
    }

    /// Whether one view serves the whole transaction.
    fn keeps_view(&self) -> bool {
        matches!(self.isolation, Isolation::RepeatableRead | Isolation::Serializable)
    }
}

/// It takes an undo slot only when it first writes.
pub(crate) struct Transaction {
    pub settings: Settings,
    pub(super) locker: Arc<Locker>,
    /// By medium.
    pub(super) logs: [Option<UndoLog>; 2],
    is_active: bool,
    /// The view of plain reads, and how many have used it.
    view: Option<(Arc<View>, u64)>,
    /// The sequence number of the next change. It also rises when changes are undone.
    pub(super) sequence: u64,
    /// The sequence number at which the innermost statement scope started.
    statement: Option<u64>,
    /// It may have seen commits that are not yet durable.
    has_looked: bool,
}

impl Transaction {
    #[inline]
    pub fn begin(system: &System, settings: Settings) -> Transaction {
        Transaction::new(system.registry.begin(settings.isolation), None, settings)
    }

    pub fn resume((locker, log): Unfinished) -> Transaction {
        Transaction::new(locker, Some(log), Settings::default())
    }

    #[inline]
    fn new(locker: Arc<Locker>, log: Option<UndoLog>, settings: Settings) -> Transaction {
        Transaction {
            settings,
            locker,
            logs: [log, None],
            is_active: true,
            view: None,
            sequence: 0,
            statement: None,
            has_looked: false,
        }
    }

    #[inline]
    pub fn id(&self) -> TrxId {
        self.locker.id
    }

    #[inline]
    pub fn locker(&self) -> &Arc<Locker> {
        &self.locker
    }

    pub fn is_active(&self) -> bool {
        self.is_active
    }

    #[inline]
    pub fn sequence(&self) -> u64 {
        self.sequence
    }

    /// Takes a sequence number for a change that has no undo record.
    pub fn take_sequence(&mut self) -> u64 {
        self.sequence += 1;
        self.sequence - 1
    }

    /// The view that its plain reads are using, if they are.
    pub fn held_view(&self) -> Option<&Arc<View>> {
        self.view.as_ref().map(|(view, _)| view)
    }

    #[inline]
    pub fn note_looking(&mut self) {
        self.has_looked |= !self.settings.read_only;
    }

    /// The view for a plain read that starts now. [`end_read`](Self::end_read) must follow.
    #[inline]
    pub fn take_view(&mut self, system: &System) -> &Arc<View> {
        self.note_looking();
        let settings = self.settings;
        let (view, uses) = self.view.get_or_insert_with(|| (settings.new_view(system), 0));
        *uses += 1;
        view
    }

    /// Lets go of a view that served one call, so that an idle transaction does not hold purge back.
    #[inline]
    pub fn end_read(&mut self) {
        self.view.take_if(|_| !self.settings.keeps_view() && self.statement.is_none());
    }

    /// Takes back a [`take_view`](Self::take_view), for a scan that turns out to be no plain read.
    pub fn untake_view(&mut self, taken: &Arc<View>) {
        self.view.take_if(|(view, uses)| {
            *uses -= u64::from(Arc::ptr_eq(view, taken));
            *uses == 0
        });
    }

    /// Whether a committed change by `writer` came after this transaction's view.
    #[inline]
    pub fn conflicts_with(&self, writer: TrxId) -> bool {
        let is_hidden = self.view.as_ref().is_some_and(|(view, _)| !view.sees(writer));
        is_hidden && self.settings.isolation == Isolation::RepeatableRead && self.id() != writer
    }

    #[inline]
    pub fn statement(&self) -> Option<u64> {
        self.statement
    }

    /// Enters or leaves a statement scope, and returns the one that it was in.
    pub fn set_statement(&mut self, start: Option<u64>) -> Option<u64> {
        let outer = std::mem::replace(&mut self.statement, start);
        self.end_read();
        outer
    }

    /// Makes ready to write to `tree`. The first call must hold no latch and no room.
    #[inline]
    pub fn log(&mut self, system: &System, tree: &Tree, need: Need) -> Result<&mut UndoLog> {
        let medium = Medium::of(tree);
        match &mut self.logs[medium as usize] {
            Some(log) => Ok(log),
            none => {
                if medium == Medium::Logged {
                    system.counters.cover(&system.store, self.locker.id)?;
                }
                Ok(none.insert(system.undo_in(medium).take(&system.store, need)?))
            }
        }
    }

    /// Replaces `record` with the undo of the next change. Returns whether the log's tail has room for it.
    #[inline]
    pub fn describe(&self, tree: &Tree, action: Action<'_>, record: &mut Vec<u8>) -> bool {
        Record::Change { trx: self.id(), sequence: self.sequence, tree: TreeName::of(tree), action }.encode(record);
        self.logs[Medium::of(tree) as usize].as_ref().is_some_and(|log| log.fits(record))
    }

    /// Latches the log's tail, for the change that was last [described](Self::describe).
    #[inline]
    pub fn latch_tail<'a>(&mut self, system: &'a System, tree: &Tree) -> Result<Tail<'_, 'a>> {
        self.sequence += 1;
        self.locker.changes.store(self.changes() + 1, Relaxed);
        let medium = Medium::of(tree);
        self.logs[medium as usize].as_mut().expect("a writer has a log").latch(&system.store, system.undo_in(medium))
    }

    /// Gives the log a new tail. The caller holds no latch and no room.
    pub fn extend_log(&mut self, system: &System, tree: &Tree, need: Need) -> Result<()> {
        self.log(system, tree, need)?.extend(&system.store, system.undo_in(Medium::of(tree)), need)
    }

    /// Its undo records so far, newest first.
    pub fn own_changes(&self, medium: Medium) -> OwnChanges {
        self.logs[medium as usize].as_ref().map(UndoLog::own_changes).unwrap_or_default()
    }

    /// Stores a long value, which a rollback frees again.
    pub fn create_blob(&mut self, system: &System, tree: &Tree, value: &[u8]) -> Result<PageNo> {
        let (blobs, mut record) = (Blobs { store: &system.store, tree }, Vec::new());
        self.log(system, tree, Need::Ordinary)?;
        while !self.describe(tree, Action::BlobCreated(PageNo(u32::MAX)), &mut record) {
            self.extend_log(system, tree, Need::Ordinary)?;
        }
        let room = system.store.room()?;
        let first = blobs.start(&room)?;
        let page = first.page();
        self.describe(tree, Action::BlobCreated(page), &mut record);
        let tail = self.latch_tail(system, tree)?;
        let mut mtr = Mtr::start(room);
        first.write(&mut mtr, value);
        tail.push(&mut mtr, &record);
        mtr.commit();
        blobs.finish(page, value).map(|()| page)
    }

    /// Leaves a long value for purge to free, once nobody can see the version that has it.
    pub fn retire_blob(&mut self, system: &System, tree: &Tree, page: PageNo) -> Result<()> {
        let mut record = Vec::new();
        while !self.describe(tree, Action::BlobRetired(page), &mut record) {
            self.extend_log(system, tree, Need::CleanUp)?;
        }
        let room = system.store.room()?;
        let tail = self.latch_tail(system, tree)?;
        let mut mtr = Mtr::start(room);
        tail.push(&mut mtr, &record);
        mtr.commit();
        Ok(())
    }

    /// How many undo records it has.
    #[inline]
    pub fn changes(&self) -> u64 {
        self.logs.iter().flatten().map(UndoLog::records).sum()
    }

    pub fn undo_pages_added(&self) -> u32 {
        self.logs.iter().flatten().map(|log| log.pages_added).sum()
    }

    /// Logs the commit, unless nothing else was logged. After an error the transaction is still active. Otherwise
    /// [`end_committed`](Self::end_committed) must follow.
    pub fn log_commit(&mut self, system: &System, record: &mut Vec<u8>) -> Result<Option<Lsn>> {
        Record::Commit(self.id()).encode(record);
        let Some(log) = self.logs[Medium::Logged as usize].as_mut().filter(|log| log.records() > 0) else {
            return system.store.health.writable().map(|()| None);
        };
        let room = system.store.room()?;
        let tail = log.latch(&system.store, &system.undo)?;
        let mut mtr = Mtr::start(room);
        tail.push(&mut mtr, record);
        Ok(Some(mtr.commit()))
    }

    /// Lets other writers see the commit, and releases its locks without waiting for the log.
    pub fn end_committed(&mut self, system: &System, lsn: Option<Lsn>) -> Ticket {
        let ticket = system.registry.commit(self.id(), lsn, self.settings.durability);
        self.release(system);
        ticket
    }

    /// Ends a transaction that has no change left in any page, unless it has ended.
    pub fn end_unchanged(&mut self, system: &System) {
        if self.is_active {
            let had_undo = self.logs.iter().any(Option::is_some);
            system.registry.forget(self.id());
            self.release(system);
            had_undo.then(|| system.purger.poke()); // It gives back the space of what was rolled back.
        }
    }

    /// Moves out what a rollback needs, and lets go of the view.
    pub fn detach(&mut self) -> Transaction {
        (self.view, self.is_active) = (None, false);
        Transaction {
            logs: std::mem::take(&mut self.logs),
            ..Transaction::new(self.locker.clone(), None, self.settings)
        }
    }

    fn release(&mut self, system: &System) {
        system.locks.release_all(&self.locker);
        for medium in Medium::ALL {
            self.logs[medium as usize].take().into_iter().for_each(|log| system.undo_in(medium).put_back(log));
        }
        (self.view, self.is_active) = (None, false);
    }

    /// What to wait for, so that all it has seen is as durable as `durability` asks.
    pub fn reading_ticket(&self, system: &System, durability: Durability) -> Option<Ticket> {
        self.has_looked.then(|| system.registry.ticket(durability))
    }
}
