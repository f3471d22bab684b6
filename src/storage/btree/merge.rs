//! Giving back the pages of sparse nodes.

use super::Tree;
use super::descent::Target;
use crate::base::codec::Malformed;
use crate::base::error::Result;
use crate::storage::buffer::Exclusive;
use crate::storage::mtr::Mtr;
use crate::storage::page::{Node, NodeBuilder, PageOp};
use crate::storage::store::{Room, Store};

/// Judges by the entries alone, since two long fences take much of an empty node. The halves of a leaf that was split by
/// entries which purge then removes are sparse, and so join again.
pub(super) fn is_sparse(used_words: usize) -> bool {
    used_words < Node::CAPACITY / 2
}

impl Tree {
    /// Merges the sparse nodes on the path to `key` with their neighbours. The caller holds no latch and no room.
    pub fn merge(&self, store: &Store, key: &[u8]) -> Result<()> {
        let mut level = 0;
        loop {
            level = match self.merge_once(store, key, level)? {
                Outcome::Stays => return Ok(()),
                // The parents' merge has given the nodes below it new neighbours.
                Outcome::Merged if level > 0 => 0,
                Outcome::Merged => level,
                Outcome::Alone => level + 1,
            };
        }
    }

    fn merge_once(&self, store: &Store, key: &[u8], level: u8) -> Result<Outcome> {
        let room = store.room()?;
        let parent: Exclusive<'_> = self.latch(store, Target::At(key), level.saturating_add(1))?;
        let above = Node(&parent);
        if above.level() <= level {
            return Ok(Outcome::Stays);
        }
        if above.count() < 2 {
            return if parent.id().page == self.root { self.shrink(room, parent) } else { Ok(Outcome::Alone) };
        }
        let index = Target::At(key).child_in(above);
        for first in [index.checked_sub(1), Some(index).filter(|index| index + 1 < above.count())].into_iter().flatten()
        {
            if above.child(first) == above.child(first + 1) {
                return Err(self.corrupt(store, parent.id().page, Malformed("two children are the same page")));
            }
            let left: Exclusive<'_> = self.latch_child(store, above, first)?;
            let right: Exclusive<'_> = self.latch_child(store, above, first + 1)?;
            if !is_sparse(Node(if first == index { &left } else { &right }).used_words()) {
                break;
            }
            let Some(mut joined) = join(Node(&left), Node(&right)) else { continue };
            let release = self.space.release(&room, right.id().page)?;
            let mut mtr = Mtr::start(room);
            mtr.edit(parent).apply(PageOp::Remove { slot: first + 1 });
            mtr.edit(left).become_node(&mut joined);
            mtr.edit(right).retire();
            release.apply(&mut mtr);
            mtr.commit();
            return Ok(Outcome::Merged);
        }
        Ok(if is_sparse(above.used_words()) { Outcome::Alone } else { Outcome::Stays })
    }

    /// Moves the entries of the root's only child into the root.
    fn shrink<'a>(&self, room: Room<'a>, root: Exclusive<'a>) -> Result<Outcome> {
        let store = room.store;
        let child: Exclusive<'_> = self.latch_child(store, Node(&root), 0)?;
        let page = child.id().page;
        let mut copy = NodeBuilder::copy_of(Node(&child)).map_err(|damage| self.corrupt(store, page, damage))?;
        let release = self.space.release(&room, page)?;
        let mut mtr = Mtr::start(room);
        mtr.edit(root).become_node(&mut copy);
        mtr.edit(child).retire();
        release.apply(&mut mtr);
        mtr.commit();
        Ok(Outcome::Merged)
    }
}

enum Outcome {
    Merged,
    /// Nothing more can be done at this level, but the parent is sparse.
    Alone,
    Stays,
}

/// Both nodes as one, unless that would be so full that it might soon split again.
fn join(left: Node<'_>, right: Node<'_>) -> Option<NodeBuilder> {
    let is_roomy = left.free_words() + right.free_words() > Node::CAPACITY / 16 * 17;
    if !is_roomy && left.count().min(right.count()) > usize::from(left.level() > 0) {
        return None;
    }
    let mut joined =
        NodeBuilder::part_of(left, 0..left.count(), &left.lower_fence(), right.upper_fence().as_deref()).ok()?;
    joined.push_all(right, 0..right.count()).ok()?;
    Some(joined)
}
