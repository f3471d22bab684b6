//! Changing a node. Replay runs this code too, so each change depends on the page and its arguments alone.

use std::ops::Range;

use zerocopy::FromZeros;

use super::node::*;
use super::{CellBuf, Field, Kind, Page, PageMut, PageOp, WORDS};
use crate::base::codec::{KeyBuf, Malformed, common_prefix};
use crate::base::ids::TreeId;
use crate::base::limits::MAX_KEY_BYTES;

const NO_ROOM: Malformed = Malformed("a cell does not fit its node");
const NO_SLOT: Malformed = Malformed("a change names a slot that its node lacks");

impl PageMut<'_> {
    fn node(&self) -> Node<'_> {
        Node(self)
    }

    pub(super) fn set_len(&mut self, field: Field<u16>, value: usize) {
        self.set(field, value as u16);
    }

    /// Makes the node empty, between these fences.
    fn set_fences(&mut self, lower: &[u8], upper: &[u8]) -> Result<(), Malformed> {
        if lower.len().max(upper.len()) > MAX_KEY_BYTES {
            return Err(Malformed("a fence is too long"));
        }
        self.clear_from(Page::BODY / 8);
        self.write_fences(lower, upper);
        Ok(())
    }

    /// The page's body must be zeros.
    pub(super) fn write_fences(&mut self, lower: &[u8], upper: &[u8]) {
        self.set_len(LOWER_LEN, lower.len());
        self.set_len(UPPER_LEN, upper.len());
        let prefix = &lower[..common_prefix(lower, upper)];
        self.set_len(PREFIX_LEN, prefix.len());
        if prefix.len() <= SHORT_PREFIX.len() {
            self.write(SHORT_PREFIX.start, prefix);
        }
        let heap = self.node().upper_start();
        self.set_len(HEAP, heap);
        self.write(heap * 8, upper);
        self.write((heap + upper.len().div_ceil(8)) * 8, lower);
    }

    #[inline]
    pub(super) fn insert(&mut self, index: usize, suffix: &[u8], value: &[u8]) -> Result<(), Malformed> {
        let count = self.node().count();
        if index > count {
            return Err(NO_SLOT);
        }
        let slot = self.add_cell(suffix, value)?;
        self.shift_up(FIRST_SLOT + index, FIRST_SLOT + count);
        self.set_word(FIRST_SLOT + index, slot.0);
        self.set_len(COUNT, count + 1);
        self.set_len(LAST_INSERT, index + 1);
        self.refresh_hints();
        Ok(())
    }

    /// Writes a cell, leaving room for one more slot.
    #[inline]
    fn add_cell(&mut self, suffix: &[u8], value: &[u8]) -> Result<Slot, Malformed> {
        let cell = Cell::new(suffix.len(), value.len());
        if suffix.len() + value.len() > MAX_CELL || cell.words() >= self.node().free_words() {
            return Err(NO_ROOM);
        }
        let place = |page: &Page| usize::from(page.get(HEAP)).checked_sub(cell.words());
        let first_free = FIRST_SLOT + self.node().count() + 1;
        if place(self).is_none_or(|start| start < first_free) {
            self.compact()?;
        }
        let start = place(self).filter(|&start| start >= first_free).ok_or(NO_ROOM)?;
        self.set_len(HEAP, start);
        self.write(start * 8, value);
        if suffix.len() >= LONG_SUFFIX {
            self.write(start * 8 + value.len(), &(suffix.len() as u16).to_le_bytes());
        }
        self.write(start * 8 + cell.tail_offset, suffix.get(HEAD..).unwrap_or_default());
        Ok(Slot::new(suffix, value.len(), start))
    }

    #[inline]
    pub(super) fn remove(&mut self, index: usize) -> Result<(), Malformed> {
        let count = self.node().count();
        if index >= count {
            return Err(NO_SLOT);
        }
        self.set_len(GARBAGE, usize::from(self.get(GARBAGE)) + self.node().words_of(index) - 1);
        self.shift_down(FIRST_SLOT + index, FIRST_SLOT + count);
        self.set_len(COUNT, count - 1);
        self.set_len(LAST_INSERT, 0);
        self.refresh_hints();
        Ok(())
    }

    /// Keeps the first `keep` entries, under a lower upper fence.
    pub(super) fn truncate(&mut self, keep: usize, upper: &[u8]) -> Result<(), Malformed> {
        if keep > self.node().count() {
            return Err(NO_SLOT);
        }
        let old = self.snapshot();
        self.set_fences(&Node(&old).lower_fence(), upper)?;
        self.push_all(Node(&old), 0..keep)
    }

    fn snapshot(&self) -> Page {
        let mut copy = Page::new_zeroed();
        copy.edit().copy_from(self);
        copy
    }

    /// Packs the cells in key order, which is also the order in which a scan reads them.
    #[cold]
    fn compact(&mut self) -> Result<(), Malformed> {
        let old = self.snapshot();
        self.set_len(COUNT, 0);
        self.set_len(GARBAGE, 0);
        self.set_len(HEAP, self.node().upper_start());
        self.push_all(Node(&old), 0..Node(&old).count())
    }

    /// Appends entries of `source`, whose keys lie within this node's fences and after its own.
    fn push_all(&mut self, source: Node<'_>, entries: Range<usize>) -> Result<(), Malformed> {
        let (mut key, mut value) = (KeyBuf::new(), CellBuf::default());
        for index in entries {
            let count = self.node().count();
            let slot = if source.prefix_len() == self.node().prefix_len() {
                self.copy_cell(source, source.slot(index))?
            } else {
                source.key(index, &mut key);
                source.value(index, &mut value);
                let prefix_len = self.node().prefix_len();
                self.add_cell(key.get(prefix_len..).ok_or(NO_ROOM)?, &value)?
            };
            self.set_word(FIRST_SLOT + count, slot.0);
            self.set_len(COUNT, count + 1);
        }
        self.refresh_hints();
        Ok(())
    }

    fn copy_cell(&mut self, source: Node<'_>, slot: Slot) -> Result<Slot, Malformed> {
        let words = source.cell(slot).words();
        if words >= self.node().free_words() {
            return Err(NO_ROOM);
        }
        let start = usize::from(self.get(HEAP)) - words;
        (0..words).for_each(|word| self.set_word(start + word, source.0.word(slot.start() + word)));
        self.set_len(HEAP, start);
        Ok(slot.moved_to(start))
    }

    #[inline]
    pub(super) fn refresh_hints(&mut self) {
        let spacing = self.node().hint_spacing();
        if spacing == 0 {
            return;
        }
        for pair in 0..HINTS / 2 {
            let head = |hint: usize| u64::from(self.node().slot((hint + 1) * spacing).head());
            let word = head(2 * pair) | head(2 * pair + 1) << 32;
            self.set_word(FIRST_HINT + pair, word);
        }
    }
}

/// A node put together outside the pool, so that a change that does not fit is known before any page is touched.
pub(crate) struct NodeBuilder(Box<Page>);

impl NodeBuilder {
    pub fn new(owner: TreeId, level: u8, lower: &[u8], upper: Option<&[u8]>) -> Result<NodeBuilder, Malformed> {
        let mut page = Page::boxed();
        page.edit().init(Kind::Node, owner, level);
        page.edit().set_fences(lower, upper.unwrap_or_default())?;
        Ok(NodeBuilder(page))
    }

    /// Some entries of `source`, between new fences.
    pub fn part_of(
        source: Node<'_>,
        entries: Range<usize>,
        lower: &[u8],
        upper: Option<&[u8]>,
    ) -> Result<Self, Malformed> {
        let mut builder = NodeBuilder::new(source.0.owner(), source.level(), lower, upper)?;
        builder.push_all(source, entries)?;
        Ok(builder)
    }

    /// A node that has no fences, such as a root, as it is.
    pub fn copy_of(source: Node<'_>) -> Result<NodeBuilder, Malformed> {
        let mut builder = NodeBuilder::part_of(source, 0..source.count(), &[], None)?;
        builder.0.edit().set(LAST_INSERT, source.0.get(LAST_INSERT));
        Ok(builder)
    }

    pub fn push_all(&mut self, source: Node<'_>, entries: Range<usize>) -> Result<(), Malformed> {
        self.0.edit().push_all(source, entries)
    }

    pub fn push(&mut self, key: &[u8], value: &[u8]) -> Result<(), Malformed> {
        let (count, suffix) = (self.node().count(), self.node().suffix_of(key));
        self.0.edit().insert(count, suffix, value)
    }

    pub fn node(&self) -> Node<'_> {
        Node(&self.0)
    }

    /// The changes that turn any page into this node.
    pub fn ops(&mut self) -> [PageOp<'_>; 3] {
        let init = PageOp::Init { kind: Kind::Node, owner: self.0.owner(), level: self.node().level() };
        let (front, heap) = ((FIRST_SLOT + self.node().count()) * 8, usize::from(self.0.get(HEAP)).min(WORDS) * 8);
        let bytes = zerocopy::IntoBytes::as_mut_bytes(&mut *self.0);
        let front = PageOp::Write { offset: Page::BODY, bytes: &bytes[Page::BODY..front] };
        [init, front, PageOp::Write { offset: heap, bytes: &bytes[heap..] }]
    }
}
