//! Undoing a transaction's changes, newest first. Each step is logged, so a crash resumes where it stopped.

use super::lock::{LockName, Locker};
use super::stamp::{Stamp, UndoPtr};
use super::system::System;
use super::transaction::Transaction;
use super::undo::{Action, Delta, Medium, Record, Undo, UndoLog};
use crate::base::codec::Malformed;
use crate::base::error::Result;
use crate::base::ids::PageNo;
use crate::base::step::Step;
use crate::base::sync::{Arc, Ordering::Relaxed};
use crate::storage::blob::Blobs;
use crate::storage::btree::{Guess, Tree};
use crate::storage::mtr::Mtr;
use crate::storage::page::{CellBuf, MAX_CELL};
use crate::storage::space::Need;

impl Transaction {
    /// Undoes the changes from sequence number `from` on, in a transaction that goes on.
    pub fn roll_back_to(&mut self, system: &System, from: u64) -> Result<()> {
        if from == self.sequence {
            return Ok(());
        }
        self.sequence += 1; // Makes its scans' copies stale.
        let undone = self.undo(system, Some(from), usize::MAX);
        self.locker.changes.store(self.changes(), Relaxed);
        undone.map(drop)
    }

    /// Undoes up to `budget` changes, and ends the transaction once none is left. Then it returns `Idle`.
    pub fn roll_back(&mut self, system: &System, budget: usize) -> Result<Step> {
        let step = self.undo(system, None, budget)?;
        if step == Step::Idle {
            self.end_unchanged(system);
        }
        Ok(step)
    }

    fn undo(&mut self, system: &System, savepoint: Option<u64>, budget: usize) -> Result<Step> {
        match self.undo_in(Medium::Logged, system, savepoint, budget)? {
            Step::Idle => self.undo_in(Medium::Temporary, system, savepoint, budget),
            Step::Progress => Ok(Step::Progress),
        }
    }

    fn undo_in(&mut self, medium: Medium, system: &System, savepoint: Option<u64>, budget: usize) -> Result<Step> {
        let (locker, Some(log)) = (&self.locker, &mut self.logs[medium as usize]) else { return Ok(Step::Idle) };
        let undo = system.undo_in(medium);
        let (current, restored, mut bytes) = (CellBuf::default(), Vec::new(), Vec::new());
        let mut undoer = Undoer { system, undo, locker, log, goes_on: savepoint.is_some(), current, restored };
        for _ in 0..budget {
            match undoer.log.last_record(&system.store, undo, &mut bytes)? {
                Some((Record::Change { trx, sequence, tree, action }, at))
                    if trx == locker.id && Some(sequence) >= savepoint =>
                {
                    match (system.tree(tree), action) {
                        (Some(tree), Action::Inserted { key }) => undoer.restore(&tree, key, false, None, at)?,
                        (Some(tree), Action::Replaced { key, deleted, old }) => {
                            undoer.restore(&tree, key, deleted, Some(old), at)?
                        }
                        (Some(tree), Action::BlobCreated(page)) => undoer.free_blob(&tree, page, at)?,
                        _ => undoer.discard(at)?,
                    }
                }
                _ => return Ok(Step::Idle),
            }
        }
        Ok(Step::Progress)
    }
}

struct Undoer<'a> {
    system: &'a System,
    undo: &'a Undo,
    locker: &'a Arc<Locker>,
    log: &'a mut UndoLog,
    /// The transaction stays open, so its locks must be kept right.
    goes_on: bool,
    current: CellBuf,
    restored: Vec<u8>,
}

impl Undoer<'_> {
    /// Gives an entry its old value back, or removes it if it had none. `deleted` is how the change left it.
    fn restore(
        &mut self,
        tree: &Tree,
        key: &[u8],
        deleted: bool,
        old: Option<Delta<'_>>,
        record: UndoPtr,
    ) -> Result<()> {
        let System { store, registry, .. } = self.system;
        let left = Stamp { writer: self.locker.id, deleted, spilled: false };
        loop {
            let (room, entry) = tree.entry(store, key, &|| Guess::Has(left.entry()))?;
            let found = entry.value(&mut self.current);
            let before = self.rebuild(found, key, old).map_err(|damage| tree.corrupt(store, entry.page(), damage))?;
            // Purge passes over a deleted entry that has been revived, and does not come back. So if it may have
            // passed, the entry goes now.
            let stays = before.is_some_and(|before| !before.deleted || !registry.horizon().sees(before.writer));
            let len = stays.then_some(self.restored.len());
            if !entry.fits(len) {
                entry.make_room(room, len, Need::CleanUp)?;
                continue;
            }
            self.keep_lock_right(tree, key, before);
            let tail = self.log.latch(store, self.undo)?;
            let mut mtr = Mtr::start(room);
            tail.pop(&mut mtr, record);
            let is_sparse = if stays {
                entry.put(&mut mtr, &self.current, &self.restored);
                false
            } else {
                entry.remove(&mut mtr)
            };
            mtr.commit();
            return if is_sparse { tree.merge(store, key) } else { Ok(()) };
        }
    }

    /// Puts the entry's previous value in `restored`, and returns its stamp.
    fn rebuild(&mut self, found: bool, key: &[u8], old: Option<Delta<'_>>) -> Result<Option<Stamp>, Malformed> {
        const MISMATCH: Malformed = Malformed("an entry does not match the undo record of its change");
        if !found || Stamp::of(&self.current)?.writer != self.locker.id {
            return Err(MISMATCH);
        }
        let Some(old) = old else { return Ok(None) };
        old.apply(&self.current, &mut self.restored)?;
        if key.len() + self.restored.len() > MAX_CELL { Err(MISMATCH) } else { Stamp::of(&self.restored).map(Some) }
    }

    /// Undoing an update or a delete leaves the row locked. Undoing an insert frees the key, and wakes its waiters.
    fn keep_lock_right(&self, tree: &Tree, key: &[u8], before: Option<Stamp>) {
        if !self.goes_on || before.is_some_and(|before| before.writer == self.locker.id) {
            return;
        }
        let (locks, name) = (&self.system.locks, LockName::new(tree.id, key));
        // A secondary entry is covered by its row's lock.
        if before.is_some_and(|before| !before.deleted) && self.current.len() >= Stamp::ROW_LEN {
            locks.keep_after_undo(self.locker, &name);
        }
        locks.release_after_undo(self.locker, &name);
    }

    fn free_blob(&mut self, tree: &Tree, page: PageNo, record: UndoPtr) -> Result<()> {
        let store = &self.system.store;
        let (room, last) = Blobs { store, tree }.dismantle(page)?;
        let tail = self.log.latch(store, self.undo)?;
        let mut mtr = Mtr::start(room);
        last.free(&mut mtr);
        tail.pop(&mut mtr, record);
        mtr.commit();
        Ok(())
    }

    fn discard(&mut self, record: UndoPtr) -> Result<()> {
        let room = self.system.store.room()?;
        let tail = self.log.latch(&self.system.store, self.undo)?;
        let mut mtr = Mtr::start(room);
        tail.pop(&mut mtr, record);
        mtr.commit();
        Ok(())
    }
}
