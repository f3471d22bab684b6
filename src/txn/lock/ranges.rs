//! Locks on ranges of keys: gaps, and the rows of a transaction that is past its budget.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};

use super::locker::Locker;
use super::mode::LockMode;
use super::queue::LockName;
use crate::base::codec::KeyBuf;
use crate::base::ids::{TreeId, TrxId};
use crate::base::sync::{Arc, AtomicBool, CachePadded, Mutex, Ordering::Relaxed};
use crate::storage::btree::KeyRange;

const SHARDS: usize = 64;

/// Ranges that neither overlap nor touch: each one's end, by its start.
#[derive(Default)]
pub(super) struct RangeSet(BTreeMap<KeyBuf, Option<KeyBuf>>);

impl RangeSet {
    fn contains(&self, key: &[u8]) -> bool {
        let before = self.0.range::<[u8], _>((Unbounded, Included(key))).next_back();
        before.is_some_and(|(_, end)| end.as_ref().is_none_or(|end| key < &end[..]))
    }

    /// Returns whether that made one more range.
    fn add(&mut self, KeyRange { mut start, mut end }: KeyRange) -> bool {
        let count = self.0.len();
        loop {
            let last = self.0.range::<KeyBuf, _>((Unbounded, end.as_ref().map_or(Unbounded, Included))).next_back();
            let touching = last.filter(|(_, its_end)| its_end.as_ref().is_none_or(|its_end| *its_end >= start));
            let Some((its_start, its_end)) =
                touching.map(|(key, _)| key.clone()).and_then(|key| self.0.remove_entry(&key))
            else {
                break;
            };
            start = start.min(its_start);
            end = end.zip(its_end).map(|(a, b)| a.max(b));
        }
        self.0.insert(start, end);
        self.0.len() > count
    }

    /// Fills in what lies between its ranges.
    fn coalesce(&mut self) {
        if let (Some((start, _)), Some((_, end))) = (self.0.first_key_value(), self.0.last_key_value()) {
            self.0 = [(start.clone(), end.clone())].into();
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = KeyRange> {
        self.0.iter().map(|(start, end)| KeyRange { start: start.clone(), end: end.clone() })
    }
}

/// One transaction's ranges in one tree.
pub(super) struct Holding {
    owner: Arc<Locker>,
    tree: TreeId,
    /// No key may be inserted here.
    pub gaps: RangeSet,
    /// Every key here counts as locked. Each has at most one range.
    pub shared: RangeSet,
    pub exclusive: RangeSet,
}

/// What a request wants of a key, as far as ranges have a say.
#[derive(Clone, Copy)]
pub(super) struct Passage {
    /// The mode of a lock that it does not have yet.
    pub locks: Option<LockMode>,
    pub inserts: bool,
}

impl Holding {
    fn bars(&self, key: &[u8], Passage { locks, inserts }: Passage) -> bool {
        inserts && self.gaps.contains(key)
            || locks.is_some() && self.exclusive.contains(key)
            || locks == Some(LockMode::Exclusive) && self.shared.contains(key)
    }
}

#[derive(Default)]
struct Shard {
    /// A leaf's latch orders the locking of a range within it against a writer's look at this.
    occupied: AtomicBool,
    holdings: Mutex<Vec<Holding>>,
}

pub(super) struct Ranges(Box<[CachePadded<Shard>]>);

impl Default for Ranges {
    fn default() -> Ranges {
        Ranges((0..SHARDS).map(|_| CachePadded::default()).collect())
    }
}

impl Ranges {
    #[inline]
    fn shard(&self, tree: TreeId) -> &Shard {
        &self.0[tree.0 as usize % SHARDS]
    }

    #[inline]
    pub fn may_have(&self, tree: TreeId) -> bool {
        self.shard(tree).occupied.load(Relaxed)
    }

    /// The other transactions whose ranges are in the way.
    #[inline]
    pub fn blockers(&self, me: TrxId, name: &LockName, passage: Passage) -> Vec<Arc<Locker>> {
        if !self.may_have(name.tree) {
            return Vec::new();
        }
        let holdings = self.shard(name.tree).holdings.lock();
        let others = holdings.iter().filter(|holding| holding.tree == name.tree && holding.owner.id != me);
        others.filter(|holding| holding.bars(&name.key, passage)).map(|holding| holding.owner.clone()).collect()
    }

    pub fn lock_gap(&self, me: &Arc<Locker>, tree: TreeId, gap: KeyRange) {
        let key_len = gap.start.len();
        self.edit(me, tree, |holding| {
            if holding.gaps.add(gap) && !me.state.lock().spend(key_len) {
                holding.gaps.coalesce();
            }
        });
    }

    /// Stretches the one range of `mode` to take in a key, which nobody else has locked against that.
    pub fn stretch(&self, me: &Arc<Locker>, name: &LockName, mode: LockMode) {
        self.edit(me, name.tree, |holding| {
            let rows = if mode == LockMode::Exclusive { &mut holding.exclusive } else { &mut holding.shared };
            if !rows.contains(&name.key) {
                rows.add(KeyRange::only(&name.key));
                rows.coalesce();
            }
        });
    }

    fn edit(&self, me: &Arc<Locker>, tree: TreeId, edit: impl FnOnce(&mut Holding)) {
        let shard = self.shard(tree);
        let mut holdings = shard.holdings.lock();
        let at = holdings.iter().position(|holding| holding.tree == tree && holding.owner.id == me.id).unwrap_or_else(
            || {
                me.state.lock().ranges_in.push(tree);
                shard.occupied.store(true, Relaxed);
                let (gaps, shared, exclusive) = Default::default();
                holdings.push(Holding { owner: me.clone(), tree, gaps, shared, exclusive });
                holdings.len() - 1
            },
        );
        edit(&mut holdings[at]);
    }

    pub fn inspect(&self, owner: TrxId, tree: TreeId, look: impl FnOnce(&Holding)) {
        self.shard(tree)
            .holdings
            .lock()
            .iter()
            .find(|holding| holding.tree == tree && holding.owner.id == owner)
            .map(look);
    }

    pub fn release(&self, me: TrxId, tree: TreeId) {
        let shard = self.shard(tree);
        let mut holdings = shard.holdings.lock();
        holdings.retain(|holding| holding.owner.id != me);
        shard.occupied.store(!holdings.is_empty(), Relaxed);
    }
}
