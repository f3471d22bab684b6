//! Reading a B+-tree node: sorted cells between two fence keys.
//!
//! ```text
//! | header | hints | slots -> ... free ... <- cells | upper fence | lower fence |
//! ```
//!
//! N1. Every key is at least the lower fence and below the upper one, so all share the fences' common prefix.
//! N2. No key stores that prefix. The next four bytes of a key are its slot's head, and the rest, its
//!     tail, follows the value in the cell.
//! N3. An inner node's cell is a child's lower fence and page number, so its first key is its own lower fence.

use std::cmp::Ordering;
use std::ops::Range;

use super::header::LEVEL;
use super::{CellBuf, Field, Page, WORDS};
use crate::base::codec::{KeyBuf, Malformed, common_prefix};
use crate::base::ids::PageNo;
use crate::base::limits::MAX_KEY_BYTES;

pub(super) const COUNT: Field<u16> = Field::at(32);
pub(super) const HEAP: Field<u16> = Field::at(34); // The first word of the lowest cell.
pub(super) const GARBAGE: Field<u16> = Field::at(36); // Words of removed cells above `HEAP`.
pub(super) const PREFIX_LEN: Field<u16> = Field::at(38);
pub(super) const LOWER_LEN: Field<u16> = Field::at(40);
pub(super) const UPPER_LEN: Field<u16> = Field::at(42); // Zero means that there is no upper fence.
pub(super) const LAST_INSERT: Field<u16> = Field::at(44); // One more than the slot last inserted, or zero.
pub(super) const SHORT_PREFIX: Range<usize> = 48..64; // A copy of a prefix that fits, which spares a far read.
pub(super) const FIRST_HINT: usize = 8; // In words. Hint `i` is the head of slot `(i + 1) * spacing`.
pub(super) const HINTS: usize = 16;
pub(super) const FIRST_SLOT: usize = 16; // In words.

/// The most bytes of key and value in one cell.
pub(crate) const MAX_CELL: usize = 4088;
const _: () = assert!(FIRST_SLOT * 8 + 2 * MAX_KEY_BYTES + 2 * (MAX_CELL + 16) <= WORDS * 8);

pub(super) const HEAD: usize = 4;
/// A slot records at most this suffix length. A suffix that reaches it has its true length before its tail.
pub(super) const LONG_SUFFIX: usize = 511;

/// From the top: 32 bits of head, 9 of suffix length, 12 of value length, and 11 of the cell's first word.
#[derive(Clone, Copy)]
pub(crate) struct Slot(pub u64);

impl Slot {
    #[inline]
    pub(super) fn new(suffix: &[u8], value_len: usize, start: usize) -> Slot {
        let lengths = suffix.len().min(LONG_SUFFIX) << 23 | value_len << 11 | (start % WORDS);
        Slot(u64::from(head_of(suffix)) << 32 | lengths as u64)
    }

    #[inline(always)]
    pub(super) fn head(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    fn short_suffix_len(self) -> usize {
        (self.0 >> 23) as usize & LONG_SUFFIX
    }

    #[inline(always)]
    pub fn value_len(self) -> usize {
        (self.0 >> 11) as usize & 0xfff
    }

    #[inline(always)]
    pub(super) fn start(self) -> usize {
        self.0 as usize % WORDS
    }

    pub(super) fn moved_to(self, start: usize) -> Slot {
        Slot(self.0 - self.start() as u64 + (start % WORDS) as u64)
    }

    /// The cell's shape, given a way to read the long suffix length at an offset within it.
    #[inline(always)]
    pub fn cell(self, long_len: impl FnOnce(usize) -> u16) -> Cell {
        match self.short_suffix_len() {
            LONG_SUFFIX => Cell::new(usize::from(long_len(self.value_len())).max(LONG_SUFFIX), self.value_len()),
            len => Cell::new(len, self.value_len()),
        }
    }

    /// Appends the key's suffix, given a way to read its tail.
    #[inline]
    pub fn append_suffix(self, cell: Cell, out: &mut KeyBuf, read_tail: impl FnOnce(&mut [u8])) {
        let start = out.len();
        out.extend_from_slice(&self.head().to_be_bytes());
        out.resize(start + cell.suffix_len, 0);
        read_tail(out.get_mut(start + HEAD..).unwrap_or_default());
    }
}

/// The shape of a cell: a value, perhaps a long suffix's length, and a tail.
#[derive(Clone, Copy)]
pub(crate) struct Cell {
    suffix_len: usize,
    pub tail_offset: usize,
}

impl Cell {
    #[inline(always)]
    pub(super) fn new(suffix_len: usize, value_len: usize) -> Cell {
        Cell { suffix_len, tail_offset: value_len + if suffix_len >= LONG_SUFFIX { 2 } else { 0 } }
    }

    #[inline(always)]
    pub fn words(self) -> usize {
        (self.tail_offset + self.suffix_len.saturating_sub(HEAD)).div_ceil(8)
    }
}

#[inline(always)]
fn head_of(suffix: &[u8]) -> u32 {
    match *suffix {
        [a, b, c, d, ..] => u32::from_be_bytes([a, b, c, d]),
        [a, b, c] => u32::from_be_bytes([a, b, c, 0]),
        [a, b] => u32::from_be_bytes([a, b, 0, 0]),
        [a] => u32::from_be_bytes([a, 0, 0, 0]),
        [] => 0,
    }
}

/// A page read as a node. The keys that its methods take must share its prefix.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a>(pub &'a Page);

impl Node<'_> {
    /// The words that slots, cells and fences share.
    pub const CAPACITY: usize = WORDS - FIRST_SLOT;

    #[inline(always)]
    fn field(self, field: Field<u16>) -> usize {
        self.0.get(field).into()
    }

    #[inline(always)]
    pub fn level(self) -> u8 {
        self.0.get(LEVEL)
    }

    #[inline(always)]
    pub fn count(self) -> usize {
        self.field(COUNT) % WORDS
    }

    #[inline(always)]
    pub fn prefix_len(self) -> usize {
        self.field(PREFIX_LEN)
    }

    pub fn last_insert(self) -> Option<usize> {
        self.field(LAST_INSERT).checked_sub(1)
    }

    #[inline(always)]
    pub fn slot(self, index: usize) -> Slot {
        Slot(self.0.word(FIRST_SLOT + index))
    }

    #[inline(always)]
    pub fn cell(self, slot: Slot) -> Cell {
        slot.cell(|offset| self.0.unaligned(slot.start() * 8 + offset) as u16)
    }

    /// The byte offset of a slot's value.
    pub fn value_offset(self, index: usize) -> usize {
        self.slot(index).start() * 8
    }

    #[inline(always)]
    pub fn value(self, index: usize, out: &mut CellBuf) {
        let slot = self.slot(index);
        out.fill(self.0, slot.start(), slot.value_len());
    }

    /// Lends the first eight bytes of a slot's value, or all of a shorter one.
    #[inline]
    pub fn with_value_start<T>(self, index: usize, look: impl FnOnce(&[u8]) -> T) -> T {
        let slot = self.slot(index);
        look(&self.0.word(slot.start()).to_le_bytes()[..slot.value_len().min(8)])
    }

    /// Appends a slot and its cell.
    #[inline(always)]
    pub fn append_entry(self, index: usize, out: &mut Vec<u64>) {
        let slot = self.slot(index);
        out.push(slot.0);
        self.0.append_words(slot.start(), self.cell(slot).words(), out);
    }

    #[inline(always)]
    pub fn child(self, index: usize) -> PageNo {
        PageNo(self.0.word(self.slot(index).start()) as u32)
    }

    pub fn key(self, index: usize, out: &mut KeyBuf) {
        self.read_into(self.lower_start(), self.prefix_len(), out);
        self.append_suffix(index, out);
    }

    #[inline]
    pub fn append_suffix(self, index: usize, out: &mut KeyBuf) {
        let slot = self.slot(index);
        let cell = self.cell(slot);
        slot.append_suffix(cell, out, |tail| self.0.read(slot.start() * 8 + cell.tail_offset, tail));
    }

    fn lower_start(self) -> usize {
        WORDS.saturating_sub(self.field(LOWER_LEN).div_ceil(8))
    }

    pub(super) fn upper_start(self) -> usize {
        self.lower_start().saturating_sub(self.field(UPPER_LEN).div_ceil(8))
    }

    fn read_into(self, start: usize, len: usize, out: &mut KeyBuf) {
        out.resize(len, 0);
        self.0.read(start * 8, out);
    }

    pub fn lower_fence(self) -> KeyBuf {
        let mut fence = KeyBuf::new();
        self.read_into(self.lower_start(), self.field(LOWER_LEN), &mut fence);
        fence
    }

    pub fn upper_fence(self) -> Option<KeyBuf> {
        let mut fence = KeyBuf::new();
        self.read_into(self.upper_start(), self.field(UPPER_LEN), &mut fence);
        (!fence.is_empty()).then_some(fence)
    }

    /// The free words, garbage included.
    #[inline]
    pub fn free_words(self) -> usize {
        (self.field(HEAP) + self.field(GARBAGE)).saturating_sub(FIRST_SLOT + self.count())
    }

    /// The words that slots and cells take. Fences do not count.
    #[inline]
    pub fn used_words(self) -> usize {
        self.upper_start().saturating_sub(FIRST_SLOT + self.free_words())
    }

    /// Whether the header, and the cell of slot `index` if given, lie where a change can rely on them.
    #[inline]
    pub fn is_editable(self, index: Option<usize>) -> bool {
        let heap = self.field(HEAP)..self.upper_start();
        let holds = |index| {
            let (start, words) = (self.slot(index).start(), self.words_of(index) - 1);
            words == 0 || heap.start <= start && start + words <= heap.end
        };
        FIRST_SLOT + self.field(COUNT) <= heap.start
            && heap.start + self.field(GARBAGE) <= heap.end
            && index.is_none_or(holds)
    }

    /// Whether an entry fits, once the one in slot `replaced` has gone. If so, inserting it cannot fail.
    #[inline]
    pub fn has_room(self, key_len: usize, value_len: usize, replaced: Option<usize>) -> bool {
        let needed = Node::words_for(key_len.saturating_sub(self.prefix_len()), value_len);
        let freed = replaced.map_or(0, |index| self.words_of(index));
        // Compaction would find out too late that the count of garbage is damaged, so the cells are measured too.
        let used = || (0..self.count()).map(|index| self.words_of(index)).sum::<usize>();
        FIRST_SLOT + self.count() + needed <= self.field(HEAP)
            || needed <= self.free_words() + freed && FIRST_SLOT + used() + needed <= self.upper_start() + freed
    }

    /// The words that an entry would take, with its slot.
    #[inline(always)]
    pub fn words_for(suffix_len: usize, value_len: usize) -> usize {
        1 + Cell::new(suffix_len, value_len).words()
    }

    /// The words that an entry takes, with its slot.
    #[inline]
    pub fn words_of(self, index: usize) -> usize {
        1 + self.cell(self.slot(index)).words()
    }

    #[inline(always)]
    pub fn suffix_of(self, key: &[u8]) -> &[u8] {
        key.get(self.prefix_len()..).unwrap_or_default()
    }

    #[inline(always)]
    pub(super) fn hint_spacing(self) -> usize {
        self.count() / (HINTS + 1)
    }

    /// The slots that the hints leave for a head.
    #[inline(always)]
    fn candidates(self, head: u32) -> Range<usize> {
        let spacing = self.hint_spacing();
        if spacing == 0 {
            return 0..self.count();
        }
        let (mut below, mut up_to) = (0, 0);
        for word in FIRST_HINT..FIRST_HINT + HINTS / 2 {
            let pair = self.0.word(word);
            for hint in [pair as u32, (pair >> 32) as u32] {
                below += usize::from(hint < head);
                up_to += usize::from(hint <= head);
            }
        }
        below * spacing..if up_to == HINTS { self.count() } else { (up_to + 1) * spacing }
    }

    /// The slot that holds `key`, or else the one that it would take.
    #[inline(always)]
    pub fn search(self, key: &[u8]) -> Result<usize, usize> {
        let suffix = self.suffix_of(key);
        let head = head_of(suffix);
        let Range { start: mut at, end } = self.candidates(head);
        let mut len = end.saturating_sub(at);
        while len > 0 {
            let half = len.div_ceil(2);
            at = std::hint::select_unpredictable(self.slot(at + half - 1).head() < head, at + half, at);
            len /= 2;
        }
        if at == end || self.slot(at).head() != head {
            return Err(at);
        }
        match self.compare_tail(self.slot(at), suffix) {
            Ordering::Equal => Ok(at),
            Ordering::Greater => Err(at),
            Ordering::Less => self.search_ties(suffix, at + 1..end),
        }
    }

    fn search_ties(self, suffix: &[u8], mut range: Range<usize>) -> Result<usize, usize> {
        let head = head_of(suffix);
        while !range.is_empty() {
            let middle = range.start + range.len() / 2;
            let slot = self.slot(middle);
            match slot.head().cmp(&head).then_with(|| self.compare_tail(slot, suffix)) {
                Ordering::Equal => return Ok(middle),
                Ordering::Less => range.start = middle + 1,
                Ordering::Greater => range.end = middle,
            }
        }
        Err(range.start)
    }

    /// Orders a slot's key against a suffix with the same head.
    #[inline(always)]
    fn compare_tail(self, slot: Slot, suffix: &[u8]) -> Ordering {
        let cell = self.cell(slot);
        let shared = suffix.get(HEAD..cell.suffix_len.min(suffix.len())).unwrap_or_default();
        self.compare(slot.start() * 8 + cell.tail_offset, shared).then(cell.suffix_len.cmp(&suffix.len()))
    }

    /// Orders as many bytes from `offset` against `bytes`.
    #[inline(always)]
    fn compare(self, mut offset: usize, bytes: &[u8]) -> Ordering {
        for chunk in bytes.chunks(8) {
            let theirs = match chunk.try_into() {
                Ok(word) => u64::from_be_bytes(word),
                Err(_) => chunk.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)),
            };
            let ours = self.0.unaligned(offset).swap_bytes() >> (64 - 8 * chunk.len());
            if ours != theirs {
                return ours.cmp(&theirs);
            }
            offset += 8;
        }
        Ordering::Equal
    }

    /// What [`search`](Self::search) would give for any key at all, if that is `slot` and the entries there prove it.
    #[inline(always)]
    pub fn confirm(self, slot: usize, key: &[u8]) -> Option<Result<usize, usize>> {
        let (prefix, suffix) = key.split_at_checked(self.prefix_len())?;
        let order = |index: usize| {
            let slot = self.slot(index);
            slot.head().cmp(&head_of(suffix)).then_with(|| self.compare_tail(slot, suffix))
        };
        if slot >= self.count() || self.compare(self.prefix_offset(), prefix).is_ne() {
            return None;
        }
        match order(slot) {
            Ordering::Equal => Some(Ok(slot)),
            Ordering::Greater => (slot > 0 && order(slot - 1).is_lt()).then_some(Err(slot)),
            Ordering::Less => None,
        }
    }

    #[inline(always)]
    fn prefix_offset(self) -> usize {
        if self.prefix_len() <= SHORT_PREFIX.len() { SHORT_PREFIX.start } else { self.lower_start() * 8 }
    }

    /// The first slot whose key is at least `key`.
    #[inline(always)]
    pub fn lower_bound(self, key: &[u8]) -> usize {
        self.search(key).unwrap_or_else(|at| at)
    }

    /// Prefetches the header, the hints and the first `slots` slots.
    #[inline(always)]
    pub fn prefetch_front(self, slots: usize) {
        self.0.prefetch(0, FIRST_SLOT + slots);
    }

    /// Prefetches the slots that a search for `key` will read.
    #[inline]
    pub fn prefetch_slots(self, key: &[u8]) {
        let slots = self.candidates(head_of(self.suffix_of(key)));
        self.0.prefetch(FIRST_SLOT + slots.start, slots.len().min(64) + 1);
    }

    /// Prefetches the header, a slot, and its cell, which is thought to start at word `cell`.
    #[inline(always)]
    pub fn prefetch_entry(self, slot: usize, cell: usize) {
        for word in [0, FIRST_SLOT + slot, cell, cell + 8, cell + 16] {
            self.0.prefetch(word, 1);
        }
    }

    /// Prefetches where the next cell will go.
    #[inline(always)]
    pub fn prefetch_free_space(self) {
        self.0.prefetch(self.field(HEAP).saturating_sub(16), 16);
    }

    /// Prefetches the start of a cell.
    #[inline(always)]
    pub fn prefetch_cell(self, index: usize) {
        let slot = self.slot(index);
        self.0.prefetch(slot.start(), (slot.value_len() + slot.short_suffix_len()).div_ceil(8).min(32));
    }

    /// Checks the node against itself: its space accounting, order, fences and hints.
    pub fn verify(self) -> Result<(), Malformed> {
        let ensure = |holds: bool, damage| if holds { Ok(()) } else { Err(Malformed(damage)) };
        let (lower, upper) = (self.lower_fence(), self.upper_fence());
        ensure(self.is_editable(None), "slots and cells overlap")?;
        ensure(self.prefix_len() == common_prefix(&lower, upper.as_deref().unwrap_or(&[])), "the prefix is wrong")?;
        ensure(self.compare(self.prefix_offset(), &lower[..self.prefix_len()]).is_eq(), "the prefix is wrong")?;
        ensure(self.level() == 0 || self.count() > 0, "an inner node has no children")?;
        let (mut previous, mut key, mut used) = (lower, KeyBuf::new(), self.field(GARBAGE));
        for index in 0..self.count() {
            ensure(self.is_editable(Some(index)), "a cell lies outside the heap")?;
            used += self.words_of(index) - 1;
            self.key(index, &mut key);
            let ordered =
                if index > 0 { previous < key } else { previous == key || self.level() == 0 && previous < key };
            ensure(ordered && upper.as_ref().is_none_or(|upper| key < *upper), "keys are out of order")?;
            ensure(self.search(&key) == Ok(index), "a search misses a key")?;
            std::mem::swap(&mut previous, &mut key);
        }
        ensure(used == self.upper_start() - self.field(HEAP), "the free space is miscounted")
    }
}
