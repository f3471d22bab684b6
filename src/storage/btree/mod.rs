//! The B+-tree: byte-string keys in `memcmp` order, with byte-string values.
//!
//! T1. The root never moves, and nodes have no sibling links. A scan goes on from a leaf's fence key.
//! T2. A node's fences change only while its parent is latched and changed too. So a reader whose look at the parent is
//!     still valid has reached the right child.
//! T3. A split or merge is a mini-transaction of its own, which latches the parent first and then goes left to right.
//!     The operation that needed it holds nothing meanwhile, and starts again afterwards.

mod adaptive_hash;
mod builder;
mod change_buffer;
mod cursor;
mod dead_runs;
mod descent;
mod frontier;
mod leaf;
mod merge;
mod range;
mod read_ahead;
mod split;
mod verify;

pub(crate) use adaptive_hash::AdaptiveHash;
pub(crate) use builder::TreeBuilder;
pub(crate) use change_buffer::{ChangeBuffer, Guess};
pub(crate) use cursor::Cursor;
pub(crate) use dead_runs::DEAD_STREAK;
pub(crate) use frontier::Next;
pub(crate) use range::{Direction, KeyRange};
pub(crate) use read_ahead::ReadAhead;

use super::mtr::Mtr;
use super::page::NodeBuilder;
use super::space::{Extent, Need, Space};
use super::store::Store;
use crate::base::codec::Malformed;
use crate::base::error::{Error, Result};
use crate::base::ids::{PageNo, TreeId};
use crate::base::sync::{Arc, OnceLock};

/// It keeps state that all its users must share, so each tree is opened once.
pub(crate) struct Tree {
    pub id: TreeId,
    pub root: PageNo,
    pub space: Arc<Space>,
    node_extent: Extent,
    pub(super) blob_extent: Extent,
    hashing: Option<adaptive_hash::Hashing>,
    buffering: OnceLock<change_buffer::Buffering>,
    dead_runs: dead_runs::DeadRuns,
}

impl Tree {
    pub fn open(space: Arc<Space>, id: TreeId, root: PageNo) -> Tree {
        let (node_extent, blob_extent) = (Extent::of(id), Extent::of(id));
        let (hashing, buffering, dead_runs) = Default::default();
        Tree { id, root, space, node_extent, blob_extent, hashing, buffering, dead_runs }
    }

    pub fn create(store: &Store, space: Arc<Space>, id: TreeId) -> Result<Tree> {
        let mut node = NodeBuilder::new(id, 0, &[], None).expect("empty fences fit");
        let room = store.room()?;
        let allocation = space.allocate(&room, &Extent::of(id), Need::Ordinary)?;
        let root = allocation.page();
        let mut mtr = Mtr::start(room);
        allocation.take(&mut mtr).become_node(&mut node);
        mtr.commit();
        Ok(Tree::open(space, id, root))
    }

    #[cold]
    pub fn corrupt(&self, store: &Store, page: PageNo, damage: Malformed) -> Error {
        self.space.corrupt(store, page, damage)
    }
}

#[cfg(test)]
mod tests;
