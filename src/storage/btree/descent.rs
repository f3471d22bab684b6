//! From the root to a node, without a latch on the way.

use super::Tree;
use super::adaptive_hash::Place;
use crate::base::codec::Malformed;
use crate::base::error::Result;
use crate::base::ids::PageNo;
use crate::storage::buffer::{Glance, Guard};
use crate::storage::page::{CellBuf, Kind, Node, Page};
use crate::storage::store::Store;

/// Unlatched tries at a leaf before a reader takes its latch.
const TRIES: usize = 3;
/// How many slots of a leaf to prefetch along with its header.
const PREFETCHED_SLOTS: usize = 128;
const MISPLACED: Malformed = Malformed("the page is not the node that its parent names");

/// Which node of a level to go to.
#[derive(Clone, Copy)]
pub(super) enum Target<'k> {
    /// The one where this key belongs.
    At(&'k [u8]),
    /// The last one that can hold a key below this one, or the last of all.
    Below(Option<&'k [u8]>),
}

impl Target<'_> {
    #[inline(always)]
    pub fn child_in(self, node: Node<'_>) -> usize {
        match self {
            Target::At(key) => node.search(key).unwrap_or_else(|after| after.saturating_sub(1)),
            Target::Below(Some(key)) => node.lower_bound(key).saturating_sub(1),
            Target::Below(None) => node.count().saturating_sub(1),
        }
    }
}

/// Where a descent ended.
pub(super) struct Arrival<'a> {
    pub page: PageNo,
    pub node: Glance<'a>,
    pub level: u8,
    /// Absent for the root.
    parent: Option<Glance<'a>>,
}

impl Tree {
    /// Goes down to `level`, or only to the root if the tree is lower than that.
    #[inline(always)]
    pub(super) fn descend<'a>(&self, store: &'a Store, target: Target<'_>, level: u8) -> Result<Arrival<'a>> {
        let (pool, map) = (&store.pool, &*self.space.map);
        'restart: loop {
            let root = pool.glance(map, self.root, |_| ())?;
            let mut at = Arrival { page: self.root, node: root, level: Node(root.page()).level(), parent: None };
            loop {
                let node = Node(at.node.page());
                if !node.0.is(Kind::Node, self.id) || node.level() != at.level {
                    if at.node.is_valid() {
                        return Err(self.corrupt(store, at.page, MISPLACED));
                    }
                    continue 'restart;
                }
                if at.level <= level {
                    return Ok(at);
                }
                at.node.touch();
                let page = node.child(target.child_in(node));
                if !at.node.is_valid() {
                    continue 'restart;
                }
                let prefetch = |child: &Page| (at.level == 1).then(|| Node(child).prefetch_front(PREFETCHED_SLOTS));
                let child = pool.glance(map, page, |child| _ = prefetch(child));
                if !at.node.is_valid() {
                    continue 'restart;
                }
                // Only now does an error count: a child that has been freed may have been cut off its file.
                at = Arrival { page, node: child?, level: at.level - 1, parent: Some(at.node) };
            }
        }
    }

    /// Latches the node of `level` that holds the target, or the root if the tree is lower than that.
    #[inline]
    pub(super) fn latch<'a, G: Guard<'a>>(&self, store: &'a Store, target: Target<'_>, level: u8) -> Result<G> {
        self.latch_in_passing(store, target, level).inspect(G::touch)
    }

    /// Like [`latch`](Self::latch), for a use that is no reason to keep the node in the pool.
    #[inline]
    pub(super) fn latch_in_passing<'a, G: Guard<'a>>(
        &self,
        store: &'a Store,
        target: Target<'_>,
        level: u8,
    ) -> Result<G> {
        loop {
            let at = self.descend(store, target, level)?;
            if let Some(guard) = at.node.latch::<G>()
                && at.parent.map_or_else(|| Node(&guard).level() == at.level, |parent| parent.is_valid())
            {
                return Ok(guard);
            }
        }
    }

    /// Latches a child of a latched node.
    pub(super) fn latch_child<'a, G: Guard<'a>>(&self, store: &'a Store, parent: Node<'_>, index: usize) -> Result<G> {
        let page = parent.child(index);
        // Checking before latching keeps a damaged pointer from leading to a page that this thread has latched.
        let child: G = match page == parent.0.id().page {
            true => return Err(self.corrupt(store, page, MISPLACED)),
            false => self.space.latch(store, page, Kind::Node, self.id)?,
        };
        let fits = Node(&child).level().checked_add(1) == Some(parent.level());
        if fits { Ok(child) } else { Err(self.corrupt(store, page, MISPLACED)) }
    }

    /// Runs `read` on a leaf until it has seen one state of it. Its earlier runs may have seen anything.
    #[inline(always)]
    pub(super) fn read_leaf<T>(
        &self,
        store: &Store,
        target: Target<'_>,
        touch: bool,
        mut read: impl FnMut(Node<'_>) -> T,
    ) -> Result<(T, PageNo)> {
        self.read_hinted_leaf(store, target, touch, |leaf, _| read(leaf))
    }

    /// `read` is also given the target's place in the leaf, if the adaptive hash knew it.
    #[inline(always)]
    fn read_hinted_leaf<T>(
        &self,
        store: &Store,
        target: Target<'_>,
        touch: bool,
        mut read: impl FnMut(Node<'_>, Option<Place>) -> T,
    ) -> Result<(T, PageNo)> {
        let probe = match target {
            Target::At(key) if touch => self.probe(key).map(|probe| (probe, key)),
            _ => None,
        };
        let mut hinted = probe.as_ref().and_then(|(probe, key)| probe.follow(store, self, key));
        for _ in 0..TRIES {
            let (leaf, place) = match hinted.take() {
                Some((leaf, place)) => (leaf, Some(place)),
                None => (self.descend(store, target, 0)?.node, None),
            };
            if !leaf.mark().is_set() && self.buffering.get().is_some() {
                break;
            }
            let (result, page) = (read(Node(leaf.page()), place), leaf.page().id().page);
            if leaf.is_valid() {
                touch.then(|| leaf.touch());
                match &probe {
                    Some((probe, _)) if place.is_some() => probe.hit(),
                    Some((probe, key)) => probe.missed(store, key, &leaf, page == self.root),
                    None => {}
                }
                return Ok((result, page));
            }
        }
        self.read_latched_leaf(store, target, touch, &mut |leaf| read(leaf, None))
    }

    #[cold]
    fn read_latched_leaf<T>(
        &self,
        store: &Store,
        target: Target<'_>,
        touch: bool,
        read: &mut dyn FnMut(Node<'_>) -> T,
    ) -> Result<(T, PageNo)> {
        let leaf = self.readable(store, target, touch)?;
        Ok((read(leaf.node()), leaf.page()))
    }

    /// Copies the value of `key` into `value`, and returns the leaf that holds it.
    #[inline]
    pub fn get(&self, store: &Store, key: &[u8], value: &mut CellBuf) -> Result<Option<PageNo>> {
        let (found, page) = self.read_hinted_leaf(
            store,
            Target::At(key),
            true,
            #[inline(always)]
            |leaf, place| {
                place
                    .unwrap_or_else(
                        #[inline(always)]
                        || leaf.search(key),
                    )
                    .map(|slot| leaf.value(slot, value))
                    .is_ok()
            },
        )?;
        Ok(found.then_some(page))
    }

    /// About how many keys lie in `range`, from the paths to its two ends. Only the leaves there are merged.
    pub fn estimate(&self, store: &Store, range: &super::KeyRange) -> Result<u64> {
        let (first, last) = (Target::At(&range.start), Target::Below(range.end.as_deref()));
        [first, last].into_iter().try_for_each(|end| self.readable(store, end, false).map(drop))?;
        let height = self.descend(store, first, u8::MAX)?.level;
        // At each level: how many of its nodes lie wholly between the two paths, until the paths have parted.
        let mut between: Option<f64> = None;
        for level in (0..=height).rev().take_while(|_| !range.is_empty()) {
            let (left, right) = (self.descend(store, first, level)?, self.descend(store, last, level)?);
            let (left_node, right_node) = (Node(left.node.page()), Node(right.node.page()));
            let (from, to) = match level {
                0 => (
                    left_node.lower_bound(&range.start),
                    range.end.as_ref().map_or(right_node.count(), |end| right_node.lower_bound(end)),
                ),
                _ => (first.child_in(left_node) + 1, last.child_in(right_node)),
            };
            let (left_count, right_count) = (left_node.count() as f64, right_node.count() as f64);
            between = match between {
                None if level > 0 && to < from => None,
                None => Some(to.saturating_sub(from) as f64),
                // The last node of a level is often nearly empty, and says little about the rest.
                Some(nodes) => Some(nodes * left_count.max(right_count) + (left_count - from as f64) + to as f64),
            };
        }
        Ok(between.unwrap_or(0.0) as u64)
    }
}
