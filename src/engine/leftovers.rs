//! Giving back the space that schema changes and bursts of work have left.

use super::state::{Engine, Leftover};
use crate::base::error::Result;
use crate::base::step::{Step, combine};
use crate::base::sync::Arc;
use crate::storage::space::Space;
use crate::table::open_table::Asset;
use crate::txn::system::System;

impl Engine {
    pub(super) fn leave(&self, leftover: Leftover) {
        self.leftovers.lock().push(leftover);
        self.system.purger.urge();
    }

    /// Takes what nobody can use any more out of undo's reach, and has its space given back in due course. A tree comes
    /// before its file.
    pub(super) fn retire(&self, asset: Asset) {
        match asset {
            Asset::Tree(tree) => self.system.retire(tree),
            Asset::File(file) | Asset::Tablespace(file) => {
                let shared = self.system.spaces.write().remove(&file);
                self.leave(shared.map_or(Leftover::File(file), Leftover::Occupied));
            }
        }
    }

    /// Does a piece of deleting each file that is due, and of cutting each that stays.
    pub(super) fn give_back_space(&self) -> Result<Step> {
        let (System { store, undo, .. }, _deleting) = (&self.system, self.deleting.lock());
        let first = [self.delete_leftovers(), undo.draw_in(store)];
        combine(first.into_iter().chain(self.lasting_spaces().iter().map(|space| space.reclaim(store))))
    }

    /// Whether a checkpoint would give purge more to do. Nothing wakes it then.
    pub fn awaits_checkpoint(&self) -> bool {
        self.lasting_spaces().iter().any(|space| space.awaits_cut())
    }

    /// Repeats `step` until it is idle, with the checkpoint that it would then wait for.
    pub fn run_out(&self, step: fn(&Engine) -> Result<Step>) -> Result<()> {
        while step(self)?.progressed() {}
        if self.awaits_checkpoint() {
            self.system.store.checkpoint()?;
            while step(self)?.progressed() {}
        }
        Ok(())
    }

    /// The files that outlast their contents.
    fn lasting_spaces(&self) -> Vec<Arc<Space>> {
        self.system.spaces.read().values().chain([&self.system.undo.space]).cloned().collect()
    }

    /// A tree that was dropped, and its file, go once the views have passed it.
    fn delete_leftovers(&self) -> Result<Step> {
        let System { store, registry, purger, .. } = &self.system;
        let mut leftovers = self.leftovers.lock();
        if leftovers.is_empty() {
            return Ok(Step::Idle);
        }
        let horizon = registry.horizon();
        horizon.poke_when_dropped(purger);
        let is_due = |leftover: &mut Leftover| match leftover {
            Leftover::InView { changer, .. } => horizon.sees(*changer),
            Leftover::Occupied(space) => space.is_vacant(),
            Leftover::File(_) => true,
        };
        let due: Vec<_> = leftovers.extract_if(.., is_due).collect();
        drop(leftovers);
        combine(due.into_iter().map(|leftover| {
            match leftover {
                Leftover::InView { tables, assets, .. } => {
                    let _purging = self.purged_to.lock();
                    tables.iter().for_each(|table| table.forget_before(&horizon));
                    assets.into_iter().for_each(|asset| self.retire(asset));
                }
                Leftover::Occupied(space) => self.leave(Leftover::File(space.id())),
                Leftover::File(file) => {
                    store.log_deletion(file).inspect_err(|_| self.leftovers.lock().push(leftover))?;
                    store.pool.remove_space(file)?; // If this fails, the next open deletes it.
                }
            }
            Ok(Step::Progress)
        }))
    }
}
