//! A latched leaf, lent for one key.

use super::Tree;
use super::descent::Target;
use crate::base::codec::{Malformed, common_prefix, common_suffix};
use crate::base::error::Result;
use crate::base::ids::PageNo;
use crate::storage::buffer::{Exclusive, Guard};
use crate::storage::mtr::Mtr;
use crate::storage::page::{CellBuf, MAX_CELL, Node, PageOp};
use crate::storage::space::Need;
use crate::storage::store::Store;

/// A changed value is logged in at most two pieces, which part here: callers keep a header of their own in front.
const FIRST_PIECE: usize = 16;

pub(crate) struct Leaf<'k, G> {
    guard: G,
    key: &'k [u8],
    slot: Result<usize, usize>,
}

impl Tree {
    /// Latches the leaf where `key` belongs.
    #[inline]
    pub fn leaf<'a, 'k, G: Guard<'a>>(&self, store: &'a Store, key: &'k [u8]) -> Result<Leaf<'k, G>> {
        let guard: G = self.latch(store, Target::At(key), 0)?;
        Node(&guard).prefetch_free_space();
        let slot = Node(&guard).search(key);
        if !Node(&guard).is_editable(slot.ok()) {
            return Err(self.corrupt(store, guard.id().page, Malformed("the node's free space is miscounted")));
        }
        Ok(Leaf { guard, key, slot })
    }

    /// Gives `key` a value, in a mini-transaction of its own. The caller holds no latch and no room.
    pub fn put(&self, store: &Store, key: &[u8], value: &[u8]) -> Result<()> {
        loop {
            let room = store.room()?;
            let leaf = self.leaf::<Exclusive<'_>>(store, key)?;
            if leaf.fits(value.len()) {
                let (mut old, mut mtr) = (CellBuf::default(), Mtr::start(room));
                leaf.value(&mut old);
                leaf.put(&mut mtr, &old, value);
                mtr.commit();
                return Ok(());
            }
            drop((leaf, room));
            self.split(store, key, value.len(), Need::Ordinary)?;
        }
    }

    /// Removes `key` if it is there, in a mini-transaction of its own. The caller holds no latch and no room.
    pub fn remove(&self, store: &Store, key: &[u8]) -> Result<()> {
        let room = store.room()?;
        let leaf = self.leaf::<Exclusive<'_>>(store, key)?;
        let mut mtr = Mtr::start(room);
        let is_sparse = leaf.remove(&mut mtr);
        mtr.commit();
        if is_sparse { self.merge(store, key) } else { Ok(()) }
    }
}

impl<'a, G: Guard<'a>> Leaf<'_, G> {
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
    pub fn fits(&self, len: usize) -> bool {
        assert!(self.key.len() + len <= MAX_CELL);
        self.node().has_room(self.key.len(), len, self.slot.ok())
    }
}

impl<'a> Leaf<'_, Exclusive<'a>> {
    /// Gives the key a value that [`fits`](Self::fits). `old` is the value that it has, if any.
    #[inline]
    pub fn put(self, mtr: &mut Mtr<'a>, old: &[u8], value: &[u8]) {
        let suffix = self.node().suffix_of(self.key);
        match self.slot {
            Ok(slot) if old.len() == value.len() => {
                let offset = self.node().value_offset(slot);
                let mut page = mtr.edit(self.guard);
                let split = FIRST_PIECE.min(value.len());
                for piece in [0..split, split..value.len()] {
                    let start = piece.start + common_prefix(&old[piece.clone()], &value[piece.clone()]);
                    let end = piece.end - common_suffix(&old[start..piece.end], &value[start..piece.end]);
                    if start < end {
                        page.write(offset + start, &value[start..end]);
                    }
                }
            }
            Ok(slot) => {
                mtr.edit(self.guard).apply(PageOp::Remove { slot }).apply(PageOp::Insert { slot, suffix, value });
            }
            Err(slot) => _ = mtr.edit(self.guard).apply(PageOp::Insert { slot, suffix, value }),
        }
    }

    /// Removes the key. Returns whether the caller should then try [`Tree::merge`].
    #[must_use]
    pub fn remove(self, mtr: &mut Mtr<'a>) -> bool {
        let Ok(slot) = self.slot else { return false };
        let (used, left) =
            (self.node().used_words().saturating_sub(self.node().words_of(slot)), self.node().count() - 1);
        mtr.edit(self.guard).apply(PageOp::Remove { slot });
        // A leaf whose neighbours are too full to take it in does not ask at every removal.
        left == 0 || super::merge::is_sparse(used) && (left < 8 || left.is_multiple_of(8))
    }
}
