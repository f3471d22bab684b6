//! A latched leaf, lent for one key.

use std::ops::Deref;

use super::descent::Target;
use super::{Guess, Tree};
use crate::base::codec::{Malformed, common_prefix, common_suffix};
use crate::base::error::Result;
use crate::base::ids::PageNo;
use crate::storage::buffer::{Exclusive, Guard};
use crate::storage::mtr::{Editor, Mtr};
use crate::storage::page::{CellBuf, MAX_CELL, Node, Page, PageOp};
use crate::storage::space::Need;
use crate::storage::store::Store;

/// A changed value is logged in at most two pieces, which part here: callers keep a header of their own in front.
const FIRST_PIECE: usize = 16;
pub(super) const MISCOUNTED: Malformed = Malformed("the node's free space is miscounted");

pub(crate) struct Leaf<'k, G> {
    guard: G,
    key: &'k [u8],
    slot: Result<usize, usize>,
}

impl Tree {
    /// Latches the leaf where `key` belongs, as it stands. A tree that the change buffer serves needs
    /// [`entry`](Self::entry).
    #[inline]
    pub fn leaf<'a, 'k, G: Guard<'a>>(&self, store: &'a Store, key: &'k [u8]) -> Result<Leaf<'k, G>> {
        let guard: G = self.latch(store, Target::At(key), 0)?;
        Node(&guard).prefetch_free_space();
        let leaf = Leaf::new(guard, key);
        if leaf.node().is_editable(leaf.slot.ok()) {
            Ok(leaf)
        } else {
            Err(self.corrupt(store, leaf.page(), MISCOUNTED))
        }
    }

    /// Gives `key` a value, in a mini-transaction of its own. The caller holds no latch and no room.
    pub fn put(&self, store: &Store, key: &[u8], value: &[u8]) -> Result<()> {
        loop {
            let (room, entry) = self.entry(store, key, &|| Guess::Unknown)?;
            if entry.fits(Some(value.len())) {
                let (mut old, mut mtr) = (CellBuf::default(), Mtr::start(room));
                entry.value(&mut old);
                entry.put(&mut mtr, &old, value);
                mtr.commit();
                return Ok(());
            }
            entry.make_room(room, Some(value.len()), Need::Ordinary)?;
        }
    }

    /// Removes `key` if it is there, in a mini-transaction of its own. The caller holds no latch and no room.
    pub fn remove(&self, store: &Store, key: &[u8]) -> Result<()> {
        self.remove_if(store, key, &mut CellBuf::default(), &|| Guess::Unknown, |_| true)
    }

    /// Like [`remove`](Self::remove), if the key's value, which is copied to `value`, is `unwanted`.
    pub fn remove_if(
        &self,
        store: &Store,
        key: &[u8],
        value: &mut CellBuf,
        guess: &dyn Fn() -> Guess,
        unwanted: impl Fn(&[u8]) -> bool,
    ) -> Result<()> {
        loop {
            let (room, entry) = self.entry(store, key, guess)?;
            if !entry.value(value) || !unwanted(value) {
                return Ok(());
            }
            if entry.fits(None) {
                let mut mtr = Mtr::start(room);
                let is_sparse = entry.remove(&mut mtr);
                mtr.commit();
                return if is_sparse { self.merge(store, key) } else { Ok(()) };
            }
            entry.make_room(room, None, Need::CleanUp)?;
        }
    }
}

impl<'k, G: Deref<Target = Page>> Leaf<'k, G> {
    #[inline]
    pub(super) fn new(guard: G, key: &'k [u8]) -> Leaf<'k, G> {
        Leaf { slot: Node(&guard).search(key), guard, key }
    }

    #[inline]
    pub(super) fn guard(&self) -> &G {
        &self.guard
    }

    pub(super) fn into_guard(self) -> G {
        self.guard
    }

    #[inline]
    fn node(&self) -> Node<'_> {
        Node(&self.guard)
    }

    #[inline]
    pub fn page(&self) -> PageNo {
        self.guard.id().page
    }

    /// Copies the key's value, if it has one.
    #[inline]
    pub fn value(&self, out: &mut CellBuf) -> bool {
        self.slot.map(|slot| self.node().value(slot, out)).is_ok()
    }

    /// Whether the key can take a value of `len` bytes. If not, call [`Tree::split`].
    #[inline]
    pub(super) fn fits(&self, len: usize) -> bool {
        assert!(self.key.len() + len <= MAX_CELL);
        self.node().has_room(self.key.len(), len, self.slot.ok())
    }
}

/// Gives a key a value that fits. `slot` is where a search found it, and `old` its value, if it has one.
#[inline]
pub(super) fn put(leaf: &mut Editor<'_, '_>, slot: Result<usize, usize>, key: &[u8], old: &[u8], value: &[u8]) {
    let suffix = leaf.node().suffix_of(key);
    match slot {
        Ok(slot) if old.len() == value.len() => {
            let (offset, split) = (leaf.node().value_offset(slot), FIRST_PIECE.min(value.len()));
            for piece in [0..split, split..value.len()] {
                let start = piece.start + common_prefix(&old[piece.clone()], &value[piece.clone()]);
                let end = piece.end - common_suffix(&old[start..piece.end], &value[start..piece.end]);
                if start < end {
                    leaf.write(offset + start, &value[start..end]);
                }
            }
        }
        Ok(slot) => _ = leaf.apply(PageOp::Remove { slot }).apply(PageOp::Insert { slot, suffix, value }),
        Err(slot) => _ = leaf.apply(PageOp::Insert { slot, suffix, value }),
    }
}

impl<'a> Leaf<'_, Exclusive<'a>> {
    /// Gives the key a value that [`fits`](Self::fits). `old` is the value that it has, if any.
    #[inline]
    pub(in crate::storage) fn put(self, mtr: &mut Mtr<'a>, old: &[u8], value: &[u8]) {
        put(&mut mtr.edit(self.guard), self.slot, self.key, old, value);
    }

    /// Removes the key. Returns whether the caller should then try [`Tree::merge`].
    #[must_use]
    pub(super) fn remove(self, mtr: &mut Mtr<'a>) -> bool {
        let Ok(slot) = self.slot else { return false };
        let (used, left) =
            (self.node().used_words().saturating_sub(self.node().words_of(slot)), self.node().count() - 1);
        mtr.edit(self.guard).apply(PageOp::Remove { slot });
        // A leaf whose neighbours are too full to take it in does not ask at every removal.
        left == 0 || super::merge::is_sparse(used) && (left < 8 || left.is_multiple_of(8))
    }
}
