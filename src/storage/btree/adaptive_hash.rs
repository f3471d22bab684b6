//! The adaptive hash index: a short cut from a key that is often read to its place in a leaf.
//!
//! H1. It is a fixed array of words, each a hint that may be stale or another key's. Nothing is ever invalidated.
//! H2. A hint is followed only to a live leaf of the same tree whose entries prove the key's place, under that frame's
//!     version.
//! H3. A read that follows a hint writes to no shared line, unless it is one of the few that are sampled.

use std::cell::Cell;
use std::hash::{BuildHasher, Hasher};

use zerocopy::FromZeros;

use super::Tree;
use crate::base::switch::Switch;
use crate::base::sync::{Arc, AtomicBool, AtomicU32, AtomicU64, CachePadded, Ordering::Relaxed, thread_number};
use crate::storage::buffer::Glance;
use crate::storage::page::{Kind, Node, WORDS};
use crate::storage::store::Store;

/// More hints than this would miss the processor's cache as often as the descents that they replace.
const MAX_HINTS: usize = 1 << 17;
/// One read in so many tries the hash even where it is off, and has a say in that.
const SAMPLE: u32 = 64;
/// Where it is on, one miss in so many leaves a hint. So a key that is seldom read seldom displaces another.
const FILL: u32 = 8;
/// The samples after which a tree's setting is decided again, and the hits that they need for it to be on.
const WINDOW: u32 = 256;
const HITS_TO_PAY: u32 = WINDOW * 5 / 16;
const STRIPES: usize = 16;

pub(crate) struct AdaptiveHash {
    hints: Box<[AtomicU64]>,
    switch: Switch,
    /// Misses and hits in trees where the hash was on. Threads that share a stripe may lose some.
    counts: [CachePadded<[AtomicU64; 2]>; STRIPES],
}

/// One tree's use of the hash.
pub(super) struct Hashing {
    hash: Arc<AdaptiveHash>,
    is_on: AtomicBool,
    /// The samples of this window, and above them the hits. Updates may race, and be lost.
    window: Box<CachePadded<AtomicU32>>,
}

/// From the top: 14 bits of the key's hash, 28 of frame, 11 of slot, and 11 of its cell, to prefetch.
#[derive(Clone, Copy)]
struct Hint(u64);

impl Hint {
    const TAG: u64 = !0 << 50;

    fn new(hash: u64, frame: u32, leaf: Node<'_>, slot: usize) -> Hint {
        let cell = leaf.value_offset(slot) / 8;
        Hint(hash & Hint::TAG | u64::from(frame % (1 << 28)) << 22 | (slot % WORDS * WORDS + cell) as u64)
    }

    fn frame(self) -> u32 {
        (self.0 >> 22) as u32 % (1 << 28)
    }

    fn slot(self) -> usize {
        self.0 as usize / WORDS % WORDS
    }

    fn cell(self) -> usize {
        self.0 as usize % WORDS
    }
}

/// The slot that has a key, or else the one that it would take.
pub(super) type Place = Result<usize, usize>;

/// One read's look at the hash.
pub(super) struct Probe<'a> {
    hashing: &'a Hashing,
    hash: u64,
    roll: u32,
}

impl AdaptiveHash {
    /// Its memory is touched only as it is used.
    pub fn new(store: &Store, switch: Switch) -> Arc<AdaptiveHash> {
        let len = (store.pool.frames() * 8).next_power_of_two().min(MAX_HINTS);
        let hints = <[AtomicU64]>::new_box_zeroed_with_elems(len).expect("1 MiB can be allocated");
        Arc::new(AdaptiveHash { hints, switch, counts: Default::default() })
    }

    pub fn misses_and_hits(&self) -> [u64; 2] {
        [0, 1].map(|outcome| self.counts.iter().map(|stripe| stripe[outcome].load(Relaxed)).sum())
    }

    pub fn serve(self: &Arc<Self>, tree: &mut Tree) {
        let is_on = AtomicBool::new(self.switch == Switch::On);
        tree.hashing =
            (self.switch != Switch::Off).then(|| Hashing { hash: self.clone(), is_on, window: Box::default() });
    }
}

/// Sixteen random bits. A plain count would fall into step with a program that reads two trees in turn.
#[inline(always)]
fn roll() -> u32 {
    thread_local! {
        static STATE: Cell<u32> = const { Cell::new(0) };
    }
    STATE.set(STATE.get().wrapping_mul(747_796_405).wrapping_add(2_891_336_453));
    STATE.get() >> 16
}

impl Tree {
    /// Nothing, if this read is to leave the hash alone.
    #[inline(always)]
    pub(super) fn probe(&self, key: &[u8]) -> Option<Probe<'_>> {
        let (hashing, roll) = (self.hashing.as_ref()?, roll());
        (hashing.is_on.load(Relaxed) || roll.is_multiple_of(SAMPLE)).then(|| {
            let mut hasher = foldhash::quality::FixedState::with_seed(self.id.0).build_hasher();
            hasher.write(key);
            Probe { hashing, hash: hasher.finish(), roll }
        })
    }
}

impl Probe<'_> {
    #[inline(always)]
    fn hint(&self) -> &AtomicU64 {
        let hints = &self.hashing.hash.hints;
        &hints[self.hash as usize & (hints.len() - 1)]
    }

    /// The leaf of `key` and its place there, as far as the leaf's version then proves that it did not change meanwhile.
    #[inline(always)]
    pub fn follow<'a>(&self, store: &'a Store, tree: &Tree, key: &[u8]) -> Option<(Glance<'a>, Place)> {
        let hint = Hint(self.hint().load(Relaxed));
        if (hint.0 ^ self.hash) & Hint::TAG != 0 {
            return None;
        }
        let leaf = store.pool.glance_at(hint.frame(), |page| Node(page).prefetch_entry(hint.slot(), hint.cell()))?;
        let node = Node(leaf.page());
        let is_its_leaf = node.0.is(Kind::Node, tree.id) && node.level() == 0;
        node.confirm(hint.slot(), key).filter(|_| is_its_leaf).map(|place| (leaf, place))
    }

    #[inline(always)]
    pub fn hit(&self) {
        self.count(true);
    }

    /// A descent has found the leaf. If that is the root, a hint would save nothing.
    #[inline(always)]
    pub fn missed(&self, store: &Store, key: &[u8], leaf: &Glance<'_>, is_root: bool) {
        let is_forced = self.hashing.hash.switch == Switch::On;
        if is_forced || self.roll.is_multiple_of(FILL) && !is_root {
            let (node, frame) = (Node(leaf.page()), store.pool.number_of(leaf));
            self.hint().store(Hint::new(self.hash, frame, node, node.lower_bound(key)).0, Relaxed);
        }
        self.count(false);
    }

    #[inline(always)]
    fn count(&self, is_hit: bool) {
        if self.hashing.is_on.load(Relaxed) {
            let count = &self.hashing.hash.counts[thread_number() % STRIPES][usize::from(is_hit)];
            count.store(count.load(Relaxed) + 1, Relaxed);
        }
        self.roll.is_multiple_of(SAMPLE).then(|| self.hashing.sample(is_hit));
    }
}

impl Hashing {
    #[cold]
    fn sample(&self, is_hit: bool) {
        let was_on = self.is_on.load(Relaxed);
        let window = self.window.load(Relaxed) + 1 + (u32::from(is_hit) << 16);
        let is_over = window % (1 << 16) >= WINDOW;
        self.window.store(if is_over { 0 } else { window }, Relaxed);
        if is_over && self.hash.switch == Switch::Auto && was_on != (window >> 16 >= HITS_TO_PAY) {
            self.is_on.store(!was_on, Relaxed);
        }
    }
}
