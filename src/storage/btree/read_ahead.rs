//! Asking for nodes before they are needed, so that their reads overlap.
//!
//! Only the disk hears of them. A node enters the pool when a descent reaches it, so a wrong guess harms nothing, and
//! what a guess is made from need not be validated.

use smallvec::SmallVec;

use super::descent::Target;
use super::{Direction, KeyRange, Tree};
use crate::base::codec::KeyBuf;
use crate::base::error::Result;
use crate::base::ids::PageNo;
use crate::storage::buffer::{HotPages, InPassing};
use crate::storage::page::Node;
use crate::storage::store::Store;

/// A scan that visits no more leaves than this reads nothing ahead.
const SHORT_SCAN: usize = 3;
const MAX_WINDOW: usize = 128;

/// Follows a scan from leaf to leaf, and keeps up to as many leaves coming as it has passed.
#[derive(Default)]
pub(crate) struct ReadAhead {
    leaf: Option<PageNo>,
    passed: usize,
    /// How many of the next leaves have been asked for.
    asked: usize,
}

impl ReadAhead {
    pub fn has_started(&self) -> bool {
        self.leaf.is_some()
    }

    pub fn is_at(&self, leaf: PageNo) -> bool {
        self.leaf == Some(leaf)
    }

    /// The scan has jumped to `leaf`, unless it was there already.
    #[inline]
    pub fn jump_to(&mut self, leaf: PageNo) {
        if !self.is_at(leaf) {
            (self.passed, self.asked) = (0, 0);
        }
    }

    /// The scan has read from `leaf`, and has `rest` to go.
    #[inline]
    pub fn follow(&mut self, store: &Store, tree: &Tree, leaf: PageNo, rest: &KeyRange, direction: Direction) {
        let Some(last) = self.leaf.replace(leaf).filter(|&last| last != leaf) else { return };
        if self.passed > store.pool.frames() {
            // The scan cannot stay in the pool, so it may as well reuse frames that the processor has cached.
            store.pool.hurry_out(&tree.space.map, last);
        }
        store.pool.touch_by_scan(&tree.space.map, leaf);
        (self.passed, self.asked) = (self.passed + 1, self.asked.saturating_sub(1));
        let window = self.passed.min(MAX_WINDOW);
        if self.passed >= SHORT_SCAN && self.asked <= window / 2 && !rest.is_empty() {
            self.ask_up_to(window, store, tree, rest, direction);
        }
    }

    /// It goes by one parent's children, and with the last of them asks for the next parent.
    fn ask_up_to(&mut self, window: usize, store: &Store, tree: &Tree, rest: &KeyRange, direction: Direction) {
        let _passing = InPassing::start();
        let Ok(parent) = tree.descend(store, rest.target(direction), 1) else { return };
        let node = Node(parent.node.page());
        let in_range = rest.children_in(node);
        let mut leaves = SmallVec::<[PageNo; MAX_WINDOW]>::new();
        leaves.extend((self.asked..window.min(in_range.len())).map(|nth| match direction {
            Direction::Forward => node.child(in_range.start + nth),
            Direction::Backward => node.child(in_range.end - 1 - nth),
        }));
        let fence = if direction == Direction::Forward { node.upper_fence() } else { Some(node.lower_fence()) };
        if parent.level != 1 || leaves.is_empty() || !parent.node.is_valid() {
            return;
        }
        self.asked += leaves.len();
        store.pool.read_ahead(&tree.space.map, leaves);
        if let Some(fence) = fence.filter(|fence| self.asked == in_range.len() && rest.contains(fence)) {
            let next = if direction == Direction::Forward { Target::At(&fence) } else { Target::Below(Some(&fence)) };
            if let Some(above) = tree.descend(store, next, 2).ok().filter(|above| above.level == 2) {
                let above = Node(above.node.page());
                store.pool.read_ahead(&tree.space.map, [above.child(next.child_in(above))]);
            }
        }
    }
}

impl KeyRange {
    /// The children that can hold keys of the range, of the node where a walk goes on.
    fn children_in(&self, node: Node<'_>) -> std::ops::Range<usize> {
        let first = if self.start > node.lower_fence() { Target::At(&self.start).child_in(node) } else { 0 };
        let end = self.end.as_deref().filter(|&end| node.upper_fence().is_none_or(|fence| *end < *fence));
        first..Target::Below(end).child_in(node) + 1
    }
}

impl Tree {
    /// Gets ready for lookups of `keys`: warms the processor's cache, and starts to read the nodes that are not in the
    /// pool. Each round starts one miss for every key before it waits for any.
    pub fn prefetch<'k>(&self, store: &Store, keys: impl Iterator<Item = &'k [u8]>) {
        let peek = |page| store.pool.peek(&self.space.map, page).map(Node);
        let Some(root) = peek(self.root) else { return };
        let mut paths: SmallVec<[_; 32]> = keys.map(|key| (key, root)).collect();
        let mut absent = Vec::new();
        for _ in 0..root.level().min(8) {
            for (key, node) in &mut paths {
                let child = node.child(Target::At(key).child_in(*node));
                match peek(child) {
                    Some(child) => *node = child,
                    None => absent.push(child),
                }
                node.prefetch_front(0);
            }
        }
        if absent.len() > 1 {
            store.pool.read_ahead(&self.space.map, absent);
        }
        paths.iter().for_each(|(key, leaf)| leaf.prefetch_slots(key));
        paths.iter().for_each(|(key, leaf)| leaf.prefetch_cell(leaf.lower_bound(key)));
    }

    /// Brings into the pool the node of `level` where `key` belongs, or the root if the tree is lower. Returns the level
    /// below, and the first keys of those of its children that are `listed`.
    pub fn load_node(
        &self,
        store: &Store,
        (level, key): (u8, &[u8]),
        listed: &HotPages,
    ) -> Result<Option<(u8, Vec<KeyBuf>)>> {
        let map = &self.space.map;
        loop {
            let at = self.descend(store, Target::At(key), level)?;
            (listed.get(&map.id(at.page)) == Some(&true)).then(|| at.node.make_warm());
            let Some(below) = at.level.checked_sub(1) else { return Ok(None) };
            let node = Node(at.node.page());
            let first_key = |index| {
                let mut key = KeyBuf::new();
                node.key(index, &mut key);
                key
            };
            let keys = (0..node.count())
                .filter(|&index| listed.contains_key(&map.id(node.child(index))))
                .map(first_key)
                .collect();
            if at.node.is_valid() {
                return Ok(Some((below, keys)));
            }
        }
    }
}
