//! Reading a leaf that may have changes waiting.

use std::collections::BTreeMap;

use super::Buffering;
use crate::base::codec::{KeyBuf, Malformed};
use crate::base::error::Result;
use crate::base::ids::PageNo;
use crate::storage::btree::descent::Target;
use crate::storage::btree::{Cursor, Direction, KeyRange, Tree};
use crate::storage::buffer::{Guard, Shared};
use crate::storage::page::{CellBuf, MAX_CELL, Node, NodeBuilder};
use crate::storage::store::Store;

const CHANGES_PER_PATCH: usize = 256;

/// A latched leaf, as a walk must see it.
pub(in crate::storage::btree) struct Readable<'a> {
    leaf: Shared<'a>,
    /// If the leaf could not be merged: a copy with its changes, of as much as fits from where the walk stands.
    patched: Option<NodeBuilder>,
}

impl Readable<'_> {
    #[inline]
    pub fn node(&self) -> Node<'_> {
        self.patched.as_ref().map_or(Node(&self.leaf), NodeBuilder::node)
    }

    #[inline]
    pub fn page(&self) -> PageNo {
        self.leaf.id().page
    }

    pub fn is_whole(&self) -> bool {
        self.patched.is_none()
    }
}

impl Tree {
    /// Latches the leaf that holds `target`, and says with `touch` whether that counts as a use of it. The caller holds
    /// no latch and no room.
    #[inline]
    pub(in crate::storage::btree) fn readable<'a>(
        &self,
        store: &'a Store,
        target: Target<'_>,
        touch: bool,
    ) -> Result<Readable<'a>> {
        let leaf: Shared<'_> = self.latch_in_passing(store, target, 0)?;
        touch.then(|| leaf.touch());
        match self.buffering.get().filter(|_| !leaf.mark().is_set()) {
            None => Ok(Readable { leaf, patched: None }),
            Some(buffering) => {
                drop(leaf);
                self.merge_or_patch(buffering, store, target)
            }
        }
    }

    #[cold]
    fn merge_or_patch<'a>(&self, buffering: &Buffering, store: &'a Store, target: Target<'_>) -> Result<Readable<'a>> {
        let mut can_merge = true;
        loop {
            let permit = store.permit();
            let leaf: Shared<'_> = self.latch_in_passing(store, target, 0)?;
            if self.is_merged(buffering, store, &leaf)? {
                return Ok(Readable { leaf, patched: None });
            }
            if !can_merge {
                return Ok(Readable { patched: Some(self.patch(buffering, store, Node(&leaf), target)?), leaf });
            }
            drop((leaf, permit));
            can_merge = self.merge_on_access(buffering, store, target);
        }
    }

    fn patch(&self, buffering: &Buffering, store: &Store, leaf: Node<'_>, target: Target<'_>) -> Result<NodeBuilder> {
        let (mut fences, mut key, mut value) = (KeyRange::of(leaf), KeyBuf::new(), CellBuf::default());
        let (mut ahead, mut entries) = (fences.clone(), BTreeMap::new());
        let direction = match target {
            Target::At(start) => {
                ahead.start_at(start.into());
                Direction::Forward
            }
            Target::Below(end) => {
                end.into_iter().for_each(|end| ahead.end_at(end.into()));
                Direction::Backward
            }
        };
        for slot in 0..leaf.count() {
            leaf.key(slot, &mut key);
            leaf.value(slot, &mut value);
            entries.insert(key.clone(), value.to_vec());
        }

        // A walk that is cut short at a key has that key if it goes backward, and not if it goes forward.
        let mut cut_at = |key: &[u8]| fences = fences.up_to(key, direction == Direction::Backward, direction);
        let (buffer, mut cursor) = (&buffering.buffer.tree, Cursor::new(buffering.names(&ahead), direction));
        for count in 1..=CHANGES_PER_PATCH {
            if !cursor.advance(store, buffer)? {
                break;
            }
            cursor.key(&mut key);
            let decoded = buffering.decode(&key, cursor.value());
            let (key, change) = decoded.map_err(|damage| buffer.corrupt(store, cursor.leaf(), damage))?;
            (count == CHANGES_PER_PATCH).then(|| cut_at(&key));
            let old = entries.remove(&key);
            entries.extend(change.over(old.as_deref()).map(|new| (key, new.to_vec())));
        }
        entries.retain(|key, _| ahead.contains(key));
        let mut words = 0;
        let mut overflows = |(key, value): &(&KeyBuf, &Vec<u8>)| {
            words += Node::words_for(key.len(), value.len());
            words * 8 > MAX_CELL + 16
        };
        let last = match direction {
            Direction::Forward => entries.iter().find(&mut overflows),
            Direction::Backward => entries.iter().rfind(&mut overflows),
        };
        last.inspect(|(key, _)| cut_at(key));
        self.node_of(&fences, &entries).map_err(|damage| self.corrupt(store, leaf.0.id().page, damage))
    }

    fn node_of(&self, keys: &KeyRange, entries: &BTreeMap<KeyBuf, Vec<u8>>) -> Result<NodeBuilder, Malformed> {
        let mut node = NodeBuilder::new(self.id, 0, &keys.start, keys.end.as_deref())?;
        entries.iter().filter(|(key, _)| keys.contains(key)).try_for_each(|(key, value)| node.push(key, value))?;
        Ok(node)
    }
}
