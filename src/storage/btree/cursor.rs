//! Walking a range of keys in either direction, holding nothing between steps.
//!
//! A cursor copies entries in batches that start small and double. It remembers only the range that is left, so the tree
//! may change in any way between batches.

use std::ops::Range;

use zerocopy::IntoBytes;

use super::range::{Direction, KeyRange, Stop};
use super::{ReadAhead, Tree};
use crate::base::codec::KeyBuf;
use crate::base::error::Result;
use crate::base::ids::PageNo;
use crate::storage::buffer::InPassing;
use crate::storage::page::{Cell, Node, Slot};
use crate::storage::store::Store;

const FIRST_BATCH: usize = 8;

pub(crate) struct Cursor {
    /// The keys that have not been copied yet.
    rest: KeyRange,
    direction: Direction,
    batch_len: usize,
    /// Each copied entry's slot and cell, in the order of the walk.
    batch: Vec<u64>,
    prefix: KeyBuf,
    leaf: PageNo,
    /// Where in `batch` the current entry and the next one start.
    current: usize,
    next: usize,
    /// No batch has been copied from this range yet.
    is_fresh: bool,
    pub ahead: ReadAhead,
    /// Where the current entry's value is among the bytes of `batch`.
    value: Range<usize>,
    /// An entry to remember. Its key is put together only if it is asked for, or its batch goes.
    marked_at: Option<usize>,
    marked_key: Option<KeyBuf>,
}

impl Cursor {
    #[inline]
    pub fn new(range: KeyRange, direction: Direction) -> Cursor {
        Cursor {
            rest: range,
            direction,
            batch_len: FIRST_BATCH,
            batch: Vec::new(),
            prefix: KeyBuf::new(),
            leaf: PageNo(0),
            current: 0,
            next: 0,
            is_fresh: true,
            ahead: ReadAhead::default(),
            value: 0..0,
            marked_at: None,
            marked_key: None,
        }
    }

    /// Starts again on another range, of which the caller may know how many `entries` it wants. The mark stays.
    #[inline]
    pub fn reset(&mut self, range: KeyRange, direction: Direction, entries: Option<usize>) {
        (self.rest, self.direction, self.next, self.is_fresh) = (range, direction, self.batch.len(), true);
        self.batch_len = entries.unwrap_or(FIRST_BATCH).max(1);
    }

    /// Remembers the current entry.
    #[inline(always)]
    pub fn mark(&mut self) {
        self.marked_at = Some(self.current);
    }

    pub fn marked_key(&self) -> Option<KeyBuf> {
        self.marked_at.map(|at| self.owned_key_at(at)).or_else(|| self.marked_key.clone())
    }

    pub fn take_marked_key(&mut self) -> Option<KeyBuf> {
        self.marked_key().inspect(|_| (self.marked_at, self.marked_key) = (None, None))
    }

    /// Moves to the next entry, and returns whether there is one.
    #[inline(always)]
    pub fn advance(&mut self, store: &Store, tree: &Tree) -> Result<bool> {
        if self.is_between_batches() && !self.refill(store, tree)? {
            return Ok(false);
        }
        Ok(self.advance_if(|_| true))
    }

    /// Moves to the next entry if it has been copied already, and its value is `wanted`.
    #[inline(always)]
    pub fn advance_if(&mut self, wanted: impl FnOnce(&[u8]) -> bool) -> bool {
        if self.is_between_batches() {
            return false;
        }
        let (at, (slot, cell, bytes)) = (self.next, self.entry_at(self.next));
        if !wanted(&bytes[..slot.value_len()]) {
            return false;
        }
        let start = (at + 1) * 8;
        (self.current, self.next, self.value) = (at, at + 1 + cell.words(), start..start + slot.value_len());
        true
    }

    #[inline(always)]
    pub fn is_between_batches(&self) -> bool {
        self.next >= self.batch.len()
    }

    /// The keys that have not been copied yet, and the way to them, for a caller that knows of some to leave out.
    pub fn rest(&mut self) -> (&mut KeyRange, Direction) {
        (&mut self.rest, self.direction)
    }

    /// The leaf that the current entry came from.
    pub fn leaf(&self) -> PageNo {
        self.leaf
    }

    #[inline(always)]
    pub fn value(&self) -> &[u8] {
        &self.batch.as_bytes()[self.value.clone()]
    }

    #[inline]
    pub fn key(&self, out: &mut KeyBuf) {
        self.key_at(self.current, out);
    }

    /// Visits the keys of the current entry and the next few, as far as they have been copied. Returns how many.
    pub fn peek_keys(&self, most: usize, mut visit: impl FnMut(KeyBuf)) -> usize {
        let after = |&at: &usize| Some(at + 1 + self.entry_at(at).1.words()).filter(|&next| next < self.batch.len());
        std::iter::successors(Some(self.current), after).take(most).map(|at| visit(self.owned_key_at(at))).count()
    }

    fn owned_key_at(&self, at: usize) -> KeyBuf {
        let mut key = KeyBuf::new();
        self.key_at(at, &mut key);
        key
    }

    #[inline(always)]
    fn entry_at(&self, at: usize) -> (Slot, Cell, &[u8]) {
        let (slot, bytes) = (Slot(self.batch[at]), self.batch[at + 1..].as_bytes());
        (slot, slot.cell(|offset| u16::from_le_bytes([bytes[offset], bytes[offset + 1]])), bytes)
    }

    #[inline]
    fn key_at(&self, at: usize, out: &mut KeyBuf) {
        let (slot, cell, bytes) = self.entry_at(at);
        out.clear();
        out.extend_from_slice(&self.prefix);
        slot.append_suffix(cell, out, |tail| tail.copy_from_slice(&bytes[cell.tail_offset..][..tail.len()]));
    }

    /// Copies the next batch. Returns false at the end of the range.
    fn refill(&mut self, store: &Store, tree: &Tree) -> Result<bool> {
        if let Some(at) = self.marked_at.take() {
            self.marked_key = Some(self.owned_key_at(at));
        }
        self.batch.clear();
        self.next = 0;
        while self.batch.is_empty() && !self.rest.is_empty() {
            // Only the start of a walk counts as a lookup.
            let passing = self.ahead.has_started().then(InPassing::start);
            let Cursor { rest, direction, batch_len, batch, prefix, .. } = self;
            let target = rest.target(*direction);
            let copy = |leaf: Node<'_>| copy_batch(leaf, rest, *direction, *batch_len, prefix, batch);
            let read = tree.read_leaf(store, target, passing.is_none(), copy);
            drop(passing);
            let (stop, leaf) = read.inspect_err(|_| self.batch.clear())?; // An earlier try may have left a torn copy.
            if let Err(damage) = self.rest.move_to(stop, self.direction) {
                self.batch.clear();
                return Err(tree.corrupt(store, leaf, damage));
            }
            self.leaf = leaf;
            std::mem::take(&mut self.is_fresh).then(|| self.ahead.jump_to(leaf));
            self.ahead.follow(store, tree, leaf, &self.rest, self.direction);
        }
        self.batch_len = self.batch_len.saturating_mul(2);
        Ok(!self.batch.is_empty())
    }
}

/// Copies up to `most` entries of `range` from the leaf where a walk in `direction` goes on.
#[inline]
fn copy_batch(
    leaf: Node<'_>,
    range: &KeyRange,
    direction: Direction,
    most: usize,
    prefix: &mut KeyBuf,
    batch: &mut Vec<u64>,
) -> Stop {
    prefix.clear();
    prefix.extend_from_slice(range.prefix_in(leaf, direction));
    let in_range @ Range { start: first, end } = range.slots_in(leaf, prefix);
    let len = (end - first).min(most);
    let slots = if direction == Direction::Forward { first..first + len } else { end - len..end };

    batch.clear();
    batch.reserve((len * (1 + leaf.words_of(first))).min(Node::CAPACITY));
    slots.clone().for_each(|slot| leaf.prefetch_cell(slot));
    match direction {
        Direction::Forward => slots.clone().for_each(|slot| leaf.append_entry(slot, batch)),
        Direction::Backward => slots.clone().rev().for_each(|slot| leaf.append_entry(slot, batch)),
    }

    if len < end - first {
        let mut last = prefix.clone();
        leaf.append_suffix(if direction == Direction::Forward { slots.end - 1 } else { slots.start }, &mut last);
        return Stop::WithinLeaf(last);
    }
    Stop::after(leaf, &in_range, direction)
}
