//! Which rows of a tree have changed between two views.
//!
//! The undo log has every change that the older view does not see, since that view holds purge back. So writers do
//! nothing for an index that is being built, and need not know of it.

use crate::base::codec::Decoder;
use crate::base::error::Result;
use crate::engine::state::Engine;
use crate::storage::btree::Tree;
use crate::txn::undo::{Action, Medium, Position, Record};
use crate::txn::view::View;

/// How far each undo slot has been read.
#[derive(Default)]
pub(super) struct ChangeFeed(Vec<Option<Position>>);

impl ChangeFeed {
    /// Visits the key of each change to `tree` that `after` sees and `before` does not. `before` is the last call's
    /// `after`.
    pub fn read(
        &mut self,
        engine: &Engine,
        tree: &Tree,
        (before, after): (&View, &View),
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let (store, medium, mut records) = (&engine.system.store, Medium::of(tree), Vec::new());
        let undo = engine.system.undo_in(medium);
        self.0.resize(undo.slot_count(), None);
        'slots: for (slot, reached) in self.0.iter_mut().enumerate() {
            loop {
                // Purge may have freed the page that was reached, and must not free the one that is read.
                let start = engine.with_purge_at(medium, slot, |purged| {
                    undo.copy_next(store, reached.map_or(purged, |reached| reached.max(purged)), &mut records)
                })?;
                let mut input = Decoder(&records);
                while !input.is_empty() {
                    match Record::decode(&mut input).map_err(|damage| undo.corrupt(store, start.at, damage))? {
                        record if !after.sees(record.trx()) => continue 'slots,
                        Record::Change {
                            trx,
                            tree: its,
                            action: Action::Inserted { key } | Action::Replaced { key, .. },
                            ..
                        } if its.id == tree.id && !before.sees(trx) => visit(key)?,
                        _ => {}
                    }
                    reached.insert(start).at.offset += (records.len() - input.0.len()) as u16;
                }
                if records.is_empty() {
                    break;
                }
            }
        }
        Ok(())
    }
}
