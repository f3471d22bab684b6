//! One transaction's own state, from its first lock to its commit record.

use super::lock::Locker;
use super::options::{Durability, Isolation};
use super::registry::Ticket;
use super::system::{System, Unfinished};
use super::undo::{Action, Record, Tail, TreeName, UndoLog};
use super::view::View;
use crate::base::clock::Duration;
use crate::base::error::Result;
use crate::base::ids::{PageNo, TrxId};
use crate::base::sync::Arc;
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
}

impl Default for Settings {
    fn default() -> Settings {
        let lock_timeout = Duration::from_secs(10);
        Settings { isolation: Isolation::default(), durability: Durability::default(), lock_timeout, read_only: false }
    }
}

/// It takes an id only when it first locks something, and an undo slot only when it first writes.
#[derive(Default)]
pub(crate) struct Transaction {
    pub settings: Settings,
    pub(super) locker: Option<Arc<Locker>>,
    pub(super) log: Option<UndoLog>,
    /// At repeatable read, the view of the first plain read.
    view: Option<Arc<View>>,
    /// The sequence number of the next change.
    sequence: u64,
    /// It may have seen commits that are not yet durable.
    has_looked: bool,
}

impl Transaction {
    pub fn new(settings: Settings) -> Transaction {
        Transaction { settings, ..Transaction::default() }
    }

    pub fn resume((locker, log): Unfinished) -> Transaction {
        Transaction { locker: Some(locker), log: Some(log), ..Transaction::default() }
    }

    #[inline]
    pub fn id(&self) -> Option<TrxId> {
        self.locker.as_ref().map(|locker| locker.id)
    }

    #[inline]
    pub fn sequence(&self) -> u64 {
        self.sequence
    }

    #[inline]
    pub fn locker(&mut self, system: &System) -> &Arc<Locker> {
        self.has_looked = true;
        self.locker.get_or_insert_with(|| system.registry.begin())
    }

    /// The view for a plain read that starts now, which it keeps until it is next asked for one.
    #[inline]
    pub fn take_view(&mut self, system: &System) -> &Arc<View> {
        if self.settings.isolation == Isolation::ReadCommitted {
            self.view = None;
        }
        self.has_looked |= !self.settings.read_only;
        let registry = &system.registry;
        self.view.get_or_insert_with(|| {
            if self.settings.read_only { registry.published_view() } else { registry.latest_view() }
        })
    }

    /// Lets go of a view that served one call, so that an idle transaction does not hold purge back.
    #[inline]
    pub fn end_read(&mut self) {
        self.view.take_if(|_| self.settings.isolation == Isolation::ReadCommitted);
    }

    /// Whether a committed change by `writer` came after this transaction's view.
    #[inline]
    pub fn conflicts_with(&self, writer: TrxId) -> bool {
        self.view.as_ref().is_some_and(|view| !view.sees(writer)) && self.id() != Some(writer)
    }

    /// Makes ready to write, and returns the id and the log. The first call must hold no latch and no room.
    #[inline]
    pub fn writer(&mut self, system: &System, need: Need) -> Result<(TrxId, &mut UndoLog)> {
        let id = self.locker(system).id;
        match self.log {
            Some(ref mut log) => Ok((id, log)),
            None => {
                system.counters.cover(&system.store, id)?;
                Ok((id, self.log.insert(system.undo.take(&system.store, need)?)))
            }
        }
    }

    /// Replaces `record` with the undo of the next change. Returns whether the log's tail has room for it.
    #[inline]
    pub fn describe(&self, tree: &Tree, action: Action<'_>, record: &mut Vec<u8>) -> bool {
        let trx = self.id().expect("a writer has an id");
        Record::Change { trx, sequence: self.sequence, tree: TreeName::of(tree), action }.encode(record);
        self.log.as_ref().is_some_and(|log| log.fits(record))
    }

    /// Latches the log's tail, for the change that was last [described](Self::describe).
    #[inline]
    pub fn latch_tail<'a>(&mut self, system: &'a System) -> Result<Tail<'_, 'a>> {
        self.sequence += 1;
        self.log.as_mut().expect("a writer has a log").latch(&system.store, &system.undo)
    }

    /// Gives the log a new tail. The caller holds no latch and no room.
    pub fn extend_log(&mut self, system: &System, need: Need) -> Result<()> {
        self.writer(system, need)?.1.extend(&system.store, &system.undo, need)
    }

    /// Stores a long value, which a rollback frees again.
    pub fn create_blob(&mut self, system: &System, tree: &Tree, value: &[u8]) -> Result<PageNo> {
        let (blobs, mut record) = (Blobs { store: &system.store, tree }, Vec::new());
        self.writer(system, Need::Ordinary)?;
        while !self.describe(tree, Action::BlobCreated(PageNo(u32::MAX)), &mut record) {
            self.extend_log(system, Need::Ordinary)?;
        }
        let room = system.store.room()?;
        let first = blobs.start(&room)?;
        let page = first.page();
        self.describe(tree, Action::BlobCreated(page), &mut record);
        let tail = self.latch_tail(system)?;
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
            self.extend_log(system, Need::CleanUp)?;
        }
        let room = system.store.room()?;
        let tail = self.latch_tail(system)?;
        let mut mtr = Mtr::start(room);
        tail.push(&mut mtr, &record);
        mtr.commit();
        Ok(())
    }

    pub fn has_written(&self) -> bool {
        self.sequence > 0
    }

    pub fn undo_pages_added(&self) -> u32 {
        self.log.as_ref().map_or(0, |log| log.pages_added)
    }

    /// Logs the commit of a transaction that [has written](Self::has_written), and releases its locks without waiting
    /// for the log. After an error it is still active.
    pub fn log_commit(&mut self, system: &System, record: &mut Vec<u8>) -> Result<Ticket> {
        let (id, log) = self.writer(system, Need::CleanUp)?;
        Record::Commit(id).encode(record);
        let room = system.store.room()?;
        let tail = log.latch(&system.store, &system.undo)?;
        let mut mtr = Mtr::start(room);
        tail.push(&mut mtr, record);
        let ticket = system.registry.commit(id, mtr.commit(), self.settings.durability);
        self.release(system);
        Ok(ticket)
    }

    /// Ends a transaction that has no change left in any page.
    pub fn end_unchanged(&mut self, system: &System) {
        self.id().inspect(|&id| system.registry.forget(id));
        self.release(system);
    }

    /// Moves out what a rollback needs, and lets go of the view.
    pub fn detach(&mut self) -> Transaction {
        self.view = None;
        Transaction { locker: self.locker.take(), log: self.log.take(), ..Transaction::default() }
    }

    fn release(&mut self, system: &System) {
        self.locker.take().inspect(|locker| system.locks.release_all(locker));
        self.log.take().into_iter().for_each(|log| system.undo.put_back(log));
        self.view = None;
    }

    /// What to wait for, so that all it has seen is as durable as `durability` asks.
    pub fn reading_ticket(&self, system: &System, durability: Durability) -> Option<Ticket> {
        self.has_looked.then(|| system.registry.ticket(durability))
    }
}
