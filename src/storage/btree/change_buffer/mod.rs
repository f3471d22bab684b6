//! The change buffer: changes to leaves that are not in the pool, kept in a logged tree until one read serves many.
//!
//! C1. An entry is named by its tree and key, never by a page. So a merge is an ordinary write, which may split.
//! C2. A key has at most one change waiting, which says what the key is to hold. A later one replaces it.
//! C3. A key gets a change only while its leaf is seen, under the buffer's latch, to be out of the pool.
//! C4. A frame is marked as merged only once the buffer has been seen, with the leaf latched, to hold none of its keys.
//!     By C3 that stays true until the page leaves the frame or gets other keys, either of which clears the mark.
//! C5. Nothing reads or writes an unmarked leaf as it stands. It is merged first, or if that cannot be done, as on a
//!     full disk, it is seen through its changes.
//! C6. Changes are applied and taken out of the buffer in one mini-transaction.
//!
//! Latch order: a tree's leaf, then the buffer's nodes.

mod change;
mod entry;
mod merge;
mod patch;
mod payoff;
mod sweep;

pub(crate) use entry::Guess;
pub(super) use patch::Readable;

use self::payoff::Payoff;
use super::descent::Target;
use super::{KeyRange, Tree};
use crate::base::codec::{KeyBuf, put_varint};
use crate::base::error::Result;
use crate::base::ids::TreeId;
use crate::base::switch::Switch;
use crate::base::sync::Ordering::{Relaxed, SeqCst};
use crate::base::sync::{Arc, AtomicBool, AtomicU64, CachePadded, Mutex, RwLock, Signal, Weak};
use crate::storage::buffer::Shared;
use crate::storage::page::Node;
use crate::storage::store::Store;

pub(crate) struct ChangeBuffer {
    pub tree: Tree,
    switch: Switch,
    /// The trees that may have changes waiting. Those of any other were dropped with it.
    users: RwLock<foldhash::HashMap<TreeId, Weak<Tree>>>,
    /// Where the background merge goes on.
    sweep: Mutex<KeyBuf>,
    /// Wakes whoever runs that.
    pub merger: Signal,
    pub counters: CachePadded<Counters>,
}

#[derive(Default)]
pub(crate) struct Counters {
    /// The buffer's leaves.
    pub pages: AtomicU64,
    pub buffered: AtomicU64,
    pub merged: AtomicU64,
    /// The leaves that those went into.
    pub merges: AtomicU64,
}

/// One tree's use of the buffer.
pub(super) struct Buffering {
    buffer: Arc<ChangeBuffer>,
    /// What its keys start with there. No tree's is the start of another's.
    prefix: KeyBuf,
    /// Held shared for a merge, which must not write to a tree that has been dropped.
    is_retired: RwLock<bool>,
    /// Whether the root is known to be a leaf. It changes only while the root is latched.
    has_one_leaf: AtomicBool,
    payoff: Payoff,
}

impl ChangeBuffer {
    pub fn open(store: &Store, tree: Tree, switch: Switch) -> Result<Arc<ChangeBuffer>> {
        let (users, sweep, merger, counters) = Default::default();
        let buffer = ChangeBuffer { tree, switch, users, sweep, merger, counters };
        buffer.count_pages(store).map(|()| Arc::new(buffer))
    }

    /// Lets changes to `tree` wait here. It must come before the first use of a tree that may have some already.
    pub fn serve(self: &Arc<Self>, tree: &Arc<Tree>) {
        tree.buffering.get_or_init(|| {
            self.users.write().insert(tree.id, Arc::downgrade(tree));
            let (mut prefix, (is_retired, has_one_leaf, payoff)) = (Vec::new(), Default::default());
            put_varint(&mut prefix, tree.id.0);
            Buffering { buffer: self.clone(), prefix: prefix[..].into(), is_retired, has_one_leaf, payoff }
        });
    }

    /// The most leaves that it may have. It pays only while they stay in the pool.
    pub fn capacity(&self, store: &Store) -> u64 {
        store.pool.frames() as u64 * 3 / 8
    }

    fn count_pages(&self, store: &Store) -> Result<()> {
        let (mut from, mut pages) = (Some(KeyBuf::new()), 0);
        while let Some(key) = from {
            let parent: Shared<'_> = self.tree.latch(store, Target::At(&key), 1)?;
            let parent = Node(&parent);
            pages += if parent.level() == 0 { 1 } else { parent.count() as u64 };
            from = parent.upper_fence().filter(|fence| *fence > key);
        }
        self.counters.pages.store(pages, Relaxed);
        Ok(())
    }
}

impl Buffering {
    fn name(&self, key: &[u8]) -> KeyBuf {
        let mut name = self.prefix.clone();
        name.extend_from_slice(key);
        name
    }

    /// What the buffer calls some keys of the tree.
    fn names(&self, keys: &KeyRange) -> KeyRange {
        let after_all = || {
            let mut end = self.prefix.clone();
            end[self.prefix.len() - 1] += 1; // The last byte of a varint is below 128.
            end
        };
        KeyRange {
            start: self.name(&keys.start),
            end: Some(keys.end.as_ref().map_or_else(after_all, |end| self.name(end))),
        }
    }

    pub(super) fn note_root_grows(&self) {
        self.has_one_leaf.store(false, SeqCst);
    }
}

impl Tree {
    /// Drops the tree's waiting changes. Once this returns, no merge writes to its pages.
    pub fn retire(&self) {
        if let Some(buffering) = self.buffering.get() {
            *buffering.is_retired.write() = true;
            buffering.buffer.users.write().remove(&self.id);
        }
    }
}
