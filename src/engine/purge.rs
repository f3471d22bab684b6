//! Purge: removing what no view can see any more, and finishing what nobody waits for.

use super::state::Engine;
use crate::base::codec::Decoder;
use crate::base::error::Result;
use crate::base::ids::{PageNo, TrxId};
use crate::base::step::{Step, combine};
use crate::storage::blob::Blobs;
use crate::storage::btree::{Guess, Tree};
use crate::storage::mtr::Mtr;
use crate::storage::page::CellBuf;
use crate::txn::stamp::{Stamp, UndoPtr};
use crate::txn::system::System;
use crate::txn::undo::{Action, Medium, Position, Record, Undo};
use crate::txn::view::View;

const CHANGES_UNDONE_PER_STEP: usize = 256;

impl Engine {
    /// Does a bounded piece of each job. An error in one does not hold up the others, and is reported once they idle.
    pub fn purge(&self) -> Result<Step> {
        let _halt = self.system.store.health.halt_on_panic("purge");
        self.system.store.health.writable()?;
        let undo = || combine(self.system.media().iter().map(|&medium| self.purge_undo(medium)));
        combine([self.roll_back_abandoned(CHANGES_UNDONE_PER_STEP), undo(), self.give_back_space()])
    }

    pub(super) fn roll_back_abandoned(&self, budget: usize) -> Result<Step> {
        let _purging = self.purged_to.lock();
        let mut abandoned = std::mem::take(&mut *self.abandoned.lock());
        let share = budget.div_ceil(abandoned.len().max(1)).max(16);
        let step = combine(abandoned.iter_mut().map(|trx| trx.roll_back(&self.system, share).map(|_| Step::Progress)));
        abandoned.retain(|trx| trx.is_active());
        self.abandoned.lock().append(&mut abandoned);
        step
    }

    /// Purges up to one page of each undo slot. It is idle once each has reached the horizon or its end.
    fn purge_undo(&self, medium: Medium) -> Result<Step> {
        combine(self.purge_round(medium, 0))
    }

    /// Purges about so many pages, unless it runs out or fails.
    pub(super) fn purge_pages(&self, medium: Medium, mut pages: u64) {
        let undo = self.system.undo_in(medium);
        while pages > 0 {
            // Each helper starts elsewhere, so that no slot is left behind.
            let round = self.purge_round(medium, undo.next_to_help());
            match round.filter(|step| matches!(step, Ok(Step::Progress))).take(pages as usize).count() {
                0 => return,
                purged => pages -= purged as u64,
            }
        }
    }

    /// Each item purges one page of one slot. Others get their turn between any two, so nobody waits long.
    fn purge_round(&self, medium: Medium, first: usize) -> impl Iterator<Item = Result<Step>> {
        let (System { registry, purger, .. }, undo) = (&self.system, self.system.undo_in(medium));
        let count = undo.slot_count();
        let (mut slots, mut buffers) = ((0..count).map(move |turn| (first + turn) % count), Buffers::default());
        std::iter::from_fn(move || {
            let positions = &mut self.purged_to.lock()[medium as usize];
            let slot = slots.find(|&slot| undo.take_unpurged(slot))?;
            positions.resize(positions.len().max(count), None);
            // Taken before any record is copied, so a record that it sees is of a commit, and stays as it is.
            let horizon = registry.horizon();
            let mut purge = Purge { system: &self.system, undo, horizon: &horizon, value: &mut buffers.value };
            let stop = purge.page_of(slot, &mut positions[slot], &mut buffers.records);
            if !matches!(stop, Ok(Stop::End)) {
                undo.note_unpurged(slot);
            }
            if let Ok(Stop::Horizon) = stop {
                horizon.poke_when_dropped(purger);
            }
            Some(stop.map(|stop| Step::of(matches!(stop, Stop::Page))))
        })
    }

    /// Holds purge back while `read` looks at a slot from where purge has got to.
    pub(super) fn with_purge_at<T>(
        &self,
        medium: Medium,
        slot: usize,
        read: impl FnOnce(Position) -> Result<T>,
    ) -> Result<T> {
        let purged_to = self.purged_to.lock();
        let reached = purged_to[medium as usize].get(slot).copied().flatten();
        read(reached.map_or_else(|| self.system.undo_in(medium).head(&self.system.store, slot), Ok)?)
    }
}

/// What ended a step in one slot.
enum Stop {
    Page,
    Horizon,
    End,
}

struct Purge<'a> {
    system: &'a System,
    undo: &'a Undo,
    horizon: &'a View,
    value: &'a mut CellBuf,
}

#[derive(Default)]
struct Buffers {
    records: Vec<u8>,
    value: CellBuf,
}

impl Purge<'_> {
    fn page_of(&mut self, slot: usize, position: &mut Option<Position>, records: &mut Vec<u8>) -> Result<Stop> {
        let (store, undo) = (&self.system.store, self.undo);
        let position = match position {
            Some(position) => position,
            None => position.insert(undo.head(store, slot)?),
        };
        let has_next = undo.copy_rest(store, *position, records)?.is_some();
        let (mut input, start) = (Decoder(records), position.at.offset);
        while !input.is_empty() {
            let record = Record::decode(&mut input).map_err(|damage| undo.corrupt(store, position.at, damage))?;
            if !self.horizon.sees(record.trx()) {
                return Ok(Stop::Horizon);
            }
            self.apply(record, position.at)?;
            position.at.offset = start + (records.len() - input.0.len()) as u16;
        }
        if has_next {
            *position = undo.free_head(store, *position)?;
            return Ok(Stop::Page);
        }
        Ok(Stop::End)
    }

    fn apply(&mut self, record: Record<'_>, at: UndoPtr) -> Result<()> {
        match record {
            Record::Change { trx, tree, action: Action::Replaced { key, deleted: true, .. }, .. } => {
                self.system.tree(tree).map_or(Ok(()), |tree| self.remove(&tree, key, trx))
            }
            Record::Change { tree, action: Action::BlobRetired(page), .. } => {
                self.system.tree(tree).map_or(Ok(()), |tree| self.free_blob(&tree, page, at))
            }
            Record::Commit(trx) => {
                self.system.registry.note_purged(trx);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Removes an entry if it is still as `deleter` left it.
    fn remove(&mut self, tree: &Tree, key: &[u8], deleter: TrxId) -> Result<()> {
        let left = Stamp { writer: deleter, deleted: true, spilled: false };
        let is_as_left = |value: &[u8]| Stamp::of(value) == Ok(left);
        tree.remove_if(&self.system.store, key, self.value, &|| Guess::Perhaps(left.entry()), is_as_left)
    }

    fn free_blob(&self, tree: &Tree, page: PageNo, record: UndoPtr) -> Result<()> {
        let (store, undo) = (&self.system.store, self.undo);
        let (room, last) = Blobs { store, tree }.dismantle(page)?;
        let mark_freed = undo.latch_retired(store, record)?;
        let mut mtr = Mtr::start(room);
        last.free(&mut mtr);
        mark_freed(&mut mtr);
        mtr.commit();
        Ok(())
    }
}
