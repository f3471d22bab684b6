//! Walking a range one entry at a time under the leaf's latch, for a caller that locks as it goes.

use super::Tree;
use super::change_buffer::Readable;
use super::range::{Direction, KeyRange, Stop};
use crate::base::codec::{KeyBuf, Malformed};
use crate::base::error::Result;
use crate::base::ids::PageNo;
use crate::storage::page::CellBuf;
use crate::storage::store::Store;

/// The latched leaf where a walk goes on. While this lives, nothing is inserted in what the walk has just passed.
pub(crate) struct Frontier<'a> {
    leaf: Readable<'a>,
}

pub(crate) enum Next {
    /// The key of the entry found.
    Entry(KeyBuf),
    /// The leaf had none. These are the keys that it covers, which have been taken out of the range.
    Passed(KeyRange),
}

impl Frontier<'_> {
    pub fn page(&self) -> PageNo {
        self.leaf.page()
    }
}

impl Tree {
    /// Looks in one leaf for the first entry of a range that is not empty, among those whose first eight bytes are
    /// `wanted`, and copies its value.
    #[inline]
    pub fn frontier<'a>(
        &self,
        store: &'a Store,
        range: &mut KeyRange,
        direction: Direction,
        value: &mut CellBuf,
        mut wanted: impl FnMut(&[u8]) -> bool,
    ) -> Result<(Frontier<'a>, Next)> {
        let frontier = Frontier { leaf: self.readable(store, range.target(direction), true)? };
        let (leaf, damaged) = (frontier.leaf.node(), |damage| self.corrupt(store, frontier.page(), damage));
        let prefix = range.prefix_in(leaf, direction);
        let slots = range.slots_in(leaf, prefix);
        let is_wanted = |&slot: &usize| leaf.with_value_start(slot, &mut wanted);
        let found = if direction == Direction::Forward {
            slots.clone().find(is_wanted)
        } else {
            slots.clone().rfind(is_wanted)
        };
        let next = if let Some(slot) = found {
            let mut key = KeyBuf::from_slice(prefix);
            leaf.append_suffix(slot, &mut key);
            if !range.contains(&key) {
                return Err(damaged(Malformed("keys are out of order")));
            }
            leaf.value(slot, value);
            Next::Entry(key)
        } else {
            let (stop, mut passed) = (Stop::after(leaf, &slots, direction), range.clone());
            if let Stop::AtFence(fence) = &stop {
                passed = passed.up_to(fence, direction == Direction::Backward, direction);
            }
            range.move_to(stop, direction).map_err(damaged)?;
            Next::Passed(passed)
        };
        Ok((frontier, next))
    }
}
