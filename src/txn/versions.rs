//! Finding the version of a row that a reader sees.

use super::stamp::Stamp;
use super::system::System;
use super::undo::{Action, Medium, Record};
use super::view::View;
use crate::base::codec::Malformed;
use crate::base::error::Result;
use crate::base::ids::{PageNo, TrxId};
use crate::storage::btree::Tree;
use crate::storage::buffer::Shared;
use crate::storage::page::CellBuf;

/// What one reader sees: a view, and its own changes.
#[derive(Clone, Copy)]
pub(crate) struct Sight<'a> {
    pub system: &'a System,
    pub view: &'a View,
    pub own: Option<TrxId>,
    /// Own changes are seen only below this sequence number.
    pub own_before: Option<u64>,
    /// The later ones only do not change which rows a scan yields. They do show in those rows.
    pub shows_later_content: bool,
}

/// A version that is not deleted.
#[derive(Clone, Copy)]
pub(crate) struct Found {
    pub stamp: Stamp,
    pub leaf: PageNo,
}

impl<'a> Sight<'a> {
    /// A reader that has no changes of its own.
    #[inline(always)]
    pub fn of(system: &'a System, view: &'a View) -> Sight<'a> {
        Sight { system, view, own: None, own_before: None, shows_later_content: true }
    }

    /// What decides the content of a row that is known to be seen.
    #[inline(always)]
    pub fn for_content(&self) -> Sight<'a> {
        Sight { own_before: self.own_before.filter(|_| !self.shows_later_content), ..*self }
    }

    /// Whether it sees changes that may yet be rolled back.
    #[inline(always)]
    pub fn is_dirty(&self) -> bool {
        self.view.sees_everything()
    }

    /// Whether it is certain, from the writer alone, that its version is seen.
    #[inline(always)]
    pub fn sees(&self, writer: TrxId) -> bool {
        if self.own == Some(writer) { self.own_before.is_none() } else { self.view.sees(writer) }
    }

    /// Copies the version of a row that is seen into `value`, unless there is none or it is deleted.
    #[inline]
    pub fn read(&self, tree: &Tree, key: &[u8], value: &mut CellBuf) -> Result<Option<Found>> {
        let store = &self.system.store;
        let Some(leaf) = tree.get(store, key, value)? else { return Ok(None) };
        let stamp = Stamp::of(value).map_err(|damage| tree.corrupt(store, leaf, damage))?;
        if self.sees(stamp.writer) {
            Ok((!stamp.deleted).then_some(Found { stamp, leaf }))
        } else {
            self.read_older(tree, key, value)
        }
    }

    /// Like [`read`](Self::read), for a row whose newest version is likely not to be the one.
    ///
    /// An active writer may roll back and reuse its undo, but not without the leaf's latch, so that is held until the
    /// walk reaches a committed version. The view keeps purge from the rest.
    #[cold]
    pub fn read_older(&self, tree: &Tree, key: &[u8], value: &mut CellBuf) -> Result<Option<Found>> {
        let (System { store, registry, .. }, undo) = (self.system, self.system.undo_in(Medium::of(tree)));
        let _permit = store.permit();
        let leaf = tree.leaf::<Shared<'_>>(store, key)?;
        if !leaf.value(value) {
            return Ok(None);
        }
        let (page, mut latch) = (leaf.page(), Some(leaf));
        let damaged = |damage| tree.corrupt(store, page, damage);
        let (mut record, mut older, mut landmark) = (Vec::new(), Vec::new(), None);
        for steps in 1u64.. {
            let stamp = Stamp::of(value).map_err(damaged)?;
            let found = (!stamp.deleted).then_some(Found { stamp, leaf: page });
            if self.sees(stamp.writer) {
                return Ok(found);
            }
            latch.take_if(|_| registry.active(stamp.writer).is_none());
            let at = Stamp::undo_of(value).map_err(damaged)?;
            match undo.read(store, at, &mut record)? {
                Record::Change { trx, sequence, action, .. } if trx == stamp.writer && landmark != Some(at) => {
                    match action {
                        _ if self.own == Some(trx) && Some(sequence) < self.own_before => return Ok(found),
                        Action::Inserted { key: its } if its == key => return Ok(None),
                        Action::Replaced { key: its, old, .. } if its == key => {
                            old.apply(value, &mut older).map_err(damaged)?
                        }
                        _ => break,
                    }
                }
                _ => break,
            }
            value.set(&older);
            // Damage could make the chain a circle, which then soon passes a landmark again.
            landmark = if steps.is_power_of_two() { Some(at) } else { landmark };
        }
        Err(damaged(Malformed("a row's undo pointer leads to a record that is not its own")))
    }
}
